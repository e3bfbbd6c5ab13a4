from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, kubectl_list, namespace, node, running
from tests.builders.placements import application
from tests.builders.repos import git_repo

URL = "https://git.example.com/acme/apps.git"


def test_a_drain_shows_the_diff_that_another_repo_needs(tmp_path):
    root, web = application("root", "argocd", "in-cluster", repoURL=URL), deployment("web")
    git_repo(tmp_path / "apps", {"argocd/all.yaml": [root, application("web-east", "web", "east")]})
    config = {
        "version": 1,
        "clusters": {name: {"snapshot": f"{name}.json"} for name in ("east", "west")},
        "management": "apps:argocd",
        "repos": {"apps": {"url": URL, "path": "../apps"}},
    }
    states = {
        "east.json": kubectl_list(node("n"), namespace(), running(web, "n")),
        "west.json": kubectl_list(node("n"), namespace()),
    }
    here = git_repo(tmp_path / "config", {"evenkeel.yaml": config, "web/web.yaml": web} | states)

    drain = ("propose", "--objective", "drain", "--cluster", "east", "--local", "--dry-run")
    decision = evenkeel(*drain, "--repo", here, "--output", "json").json

    assert any("\n+++ b/argocd/" in each for each in decision["blockers"]), decision
