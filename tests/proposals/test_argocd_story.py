"""One move from report to rollback, with real Gitea, real Argo CD and real control planes."""

from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, node, service
from tests.builders.repos import git, git_repo, kustomization, write_files
from tests.builders.scenes import BY_HAND
from tests.rigs.argocd import application


def fleet_files(url):
    """An app of apps. On east, web and batch reserve 7 of 8 CPU, and only web fits within west's limit."""
    clusters = {name: {"context": name} for name in ("east", "west")}
    files = {
        "evenkeel.yaml": {"version": 1, "management": ["argocd"], "clusters": clusters, "review": BY_HAND}
    }
    for name, cpu, namespace in (("web", "1", "shop"), ("batch", "2500m", "jobs")):
        objects = [deployment(name, 2, cpu, namespace=namespace), service(name, namespace)]
        files |= {
            f"argocd/{name}.yaml": application(name, url, f"apps/{name}", "east", namespace),
            f"apps/{name}/kustomization.yaml": kustomization("app.yaml"),
            f"apps/{name}/app.yaml": objects,
        }
        files[f"argocd/{name}.yaml"]["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
    return files


def test_a_report_is_proposed_approved_synced_verified_and_rolled_back(tmp_path, monkeypatch, gitea, argocd):
    for name, value in {**gitea.environ, "KUBECONFIG": str(argocd.kubeconfig)}.items():
        monkeypatch.setenv(name, value)
    root = gitea.publish(git_repo(tmp_path / "repo", fleet_files(gitea.git_url)))
    start = git(gitea.bare, "rev-parse", "main^{tree}")
    argocd.planes["east"].apply(node("one", cpu=4), node("two", cpu=4))
    argocd.planes["west"].apply(node("one", cpu=2), node("two", cpu=2))
    argocd.register_repo(gitea.git_url, username="reader", password=gitea.server.tokens["reader"])
    argocd.apply(application("root", gitea.git_url, "argocd"))

    def run(*arguments):
        result = evenkeel(*arguments, "--repo", root, "--output", "json")
        assert result.code == 0, result.out + result.err
        return result.json

    def states():
        return {each["url"]: each["state"] for each in run("reconcile")["proposals"]}

    def sync():
        """The kinds of web's objects on each cluster, once Argo CD and the kubelets have done their part."""
        argocd.sync()
        assert argocd.problems() == {}
        for plane in argocd.planes.values():
            plane.mark_ready()
        live = {name: argocd.objects(name, ["Deployment", "Service"]) for name in argocd.planes}
        return {
            name: [each["kind"] for each in objects if each["metadata"]["name"] == "web"]
            for name, objects in live.items()
        }

    on_east = {"east": ["Deployment", "Service"], "west": []}
    assert sync() == on_east
    write_files(tmp_path, {"report.csv": "cluster,cpu_reserved,memory_reserved\neast,88,2\n"})
    proposed = run("propose", "--report", tmp_path / "report.csv")
    assert [move["workload"]["name"] for move in proposed["moves"]] == ["web"]
    assert sync() == on_east

    url = proposed["pr_url"]
    run("approve", url)
    assert states() == {url: "merged"}
    assert sync() == {"east": [], "west": ["Deployment", "Service"]}
    assert states() == {url: "completed"}

    back = run("rollback", url)["pr_url"]
    run("approve", back)
    assert git(gitea.bare, "rev-parse", "main^{tree}") == start
    assert sync() == on_east
    assert states() == {url: "rolled_back", back: "completed"}
