"""Requests through real Traefik during a move, with real Argo CD, Gitea, Prometheus and control planes."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, manifest, node, service
from tests.builders.repos import git, git_repo, kustomization
from tests.rigs.argocd import application
from tests.rigs.control_plane import wait_for
from tests.rigs.prometheus import running_prometheus
from tests.rigs.traefik import API, running_backend, running_traefik, steady_requests

_REQUESTS = 'traefik_service_requests_total{service=~"edge-$workload-$cluster-.*"%s}'
ERRORS = "(sum(increase({}[5s])) or vector(0)) / sum(increase({}[5s]))".format(
    _REQUESTS % ',code=~"5.."', _REQUESTS % ""
)


def edge(ports, **weights):
    backends = [
        {"name": f"web-{name}", "port": port, "weight": weights[name]} for name, port in ports.items()
    ]
    rule = {
        "kind": "Rule",
        "match": "PathPrefix(`/`)",
        "services": [{"name": "web", "kind": "TraefikService"}],
    }
    outside = [
        {"type": "ExternalName", "externalName": "127.0.0.1", "ports": [{"port": port}]}
        for port in ports.values()
    ]
    return {
        "edge/edge.yaml": [
            *(
                manifest("v1", "Service", f"web-{name}", "edge", spec=spec)
                for name, spec in zip(ports, outside, strict=True)
            ),
            manifest(API, "TraefikService", "web", "edge", spec={"weighted": {"services": backends}}),
            manifest(API, "IngressRoute", "web", "edge", spec={"entryPoints": ["web"], "routes": [rule]}),
        ]
    }


def fleet_files(url, ports):
    config = {"management": ["argocd"], "clusters": {name: {"context": name} for name in ports}}
    files = {"evenkeel.yaml": {"version": 1, **config}}
    for name, path, namespace in (("web", "apps/web", "shop"), ("edge", "edge", "edge")):
        files[f"argocd/{name}.yaml"] = application(name, url, path, "east", namespace)
        files[f"argocd/{name}.yaml"]["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
    web = {
        "apps/web/kustomization.yaml": kustomization("app.yaml"),
        "apps/web/app.yaml": [deployment("web", 2), service("web")],
    }
    return files | web | edge(ports, east=100, west=0)


@pytest.fixture
def fleet(tmp_path, monkeypatch, gitea, argocd):
    for name, value in {**gitea.environ, "KUBECONFIG": str(argocd.kubeconfig)}.items():
        monkeypatch.setenv(name, value)

    def run(*arguments):
        result = evenkeel(*arguments, "--repo", root, "--output", "json")
        assert result.code in (0, 4), result.out + result.err
        return result.json

    def sync(*starting):
        """Pods become ready only on the clusters that are named, by default on both."""
        argocd.stalled = argocd.planes.keys() - starting if starting else set()
        argocd.sync()
        assert argocd.problems() == {}
        argocd.run_kubelets()

    def after(url):
        """Approve it, and give the pull request that evenkeel opens next."""
        assert run("approve", url)["decision"] == "proceed"
        sync()
        found = wait_for(
            lambda: [each for each in run("reconcile")["proposals"] if each["state"] == "open"], "a PR", 240
        )
        return found[0]["url"]

    with ExitStack() as running:
        backends = {
            name: running.enter_context(running_backend(plane, "shop", "web"))
            for name, plane in argocd.planes.items()
        }
        ports = {name: server.server_port for name, server in backends.items()}
        url, metrics = running.enter_context(running_traefik(tmp_path, argocd.planes["east"]))
        prometheus = running.enter_context(running_prometheus(tmp_path, scraping=metrics))
        root = gitea.publish(git_repo(tmp_path / "repo", fleet_files(gitea.git_url, ports)))
        for plane in argocd.planes.values():
            plane.apply(node("one"), node("two"))
        argocd.register_repo(gitea.git_url, username="reader", password=gitea.server.tokens["reader"])
        argocd.apply(application("root", gitea.git_url, "argocd"))
        sync()
        answers = running.enter_context(steady_requests(url))
        yield SimpleNamespace(
            run=run,
            sync=sync,
            after=after,
            answers=answers,
            backends=backends,
            ports=ports,
            prometheus=prometheus,
        )


def failures(answers):
    return sum(count for (status, _), count in list(answers.items()) if status != 200)


def only_from(cluster, answers):
    """Waits for 40 answers in a row from this cluster."""

    def is_steady():
        before = answers.copy()
        wait_for(lambda: answers.total() >= before.total() + 40, "requests")
        return (answers.copy() - before).keys() == {(200, cluster)}

    return wait_for(is_steady, f"all answers to come from {cluster}")


def title(gitea, url):
    return gitea.forge.pull_request(int(url.rpartition("/")[2])).title


MOVE = ("move", "shop/web", "--from", "east", "--to", "west")


def test_with_default_settings_and_one_approval_no_request_fails(fleet, gitea, argocd):
    first = fleet.run(*MOVE)["pr_url"]
    assert fleet.run("approve", first)["decision"] == "proceed"
    fleet.sync("east")
    assert [each["state"] for each in fleet.run("reconcile")["proposals"]] == ["merged"]
    merged = []
    for _ in range(4):
        fleet.sync()
        (stage,) = [each for each in fleet.run("reconcile")["proposals"] if each["state"] != "completed"]
        merged.append((title(gitea, stage["url"]), stage["state"]))
    fleet.sync()

    shifts = [f"Send {percent}% of the traffic of shop/web to west" for percent in (10, 50, 100)]
    assert merged == [(each, "merged") for each in (*shifts, "Remove shop/web from east")]
    assert argocd.objects("east", ["Deployment"]) == [] and only_from("west", fleet.answers)
    print(f"staged: {dict(fleet.answers)}")
    assert failures(fleet.answers) == 0 < fleet.answers[200, "east"]


def test_requests_fail_in_the_same_move_unstaged(fleet, gitea):
    (question,) = fleet.run(*MOVE, "--no-staged")["questions"]
    fleet.run("approve", fleet.run(*MOVE, "--no-staged", "--accept", question["id"])["pr_url"])
    gitea.push("main", edge(fleet.ports, east=0, west=100))
    fleet.sync("east")
    wait_for(lambda: failures(fleet.answers), "a request to fail")
    fleet.sync()
    assert only_from("west", fleet.answers)
    print(f"unstaged: {dict(fleet.answers)}")


def test_the_guard_stops_a_broken_target_at_the_first_step_and_the_weights_come_back(fleet, gitea):
    guard = {"prometheus": fleet.prometheus, "query": ERRORS, "max": 0.01, "for": "2s"}
    config = fleet_files(gitea.git_url, fleet.ports)["evenkeel.yaml"]
    gitea.push(
        "main", {"evenkeel.yaml": config | {"review": {"traffic_guard": guard, "approve_each_stage": True}}}
    )
    start = git(gitea.bare, "rev-parse", "main^{tree}")
    fleet.backends["west"].broken = True
    back = fleet.after(fleet.after(fleet.run(*MOVE)["pr_url"]))
    assert title(gitea, back) == "Roll back: Send 100% of the traffic of shop/web to east"

    last = fleet.after(back)
    assert only_from("east", fleet.answers)
    failed = failures(fleet.answers)
    fleet.run("approve", last)
    fleet.sync()
    assert git(gitea.bare, "rev-parse", "main^{tree}") == start
    print(f"broken: {dict(fleet.answers)}")
    assert 0 < failed == failures(fleet.answers) < fleet.answers.total() * 0.11
