"""A person's commits to how things are delivered, which no rendered object shows to be harmful."""

import pytest

from evenkeel.model.objects import with_field
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, manifest, namespace
from tests.builders.neighbours import config_map
from tests.builders.placements import application, flux_sync
from tests.builders.repos import git_repo, kustomization, write_files

HERE = "https://kubernetes.default.svc"
GIT = manifest(
    "source.toolkit.fluxcd.io/v1",
    "GitRepository",
    "flux-system",
    "flux-system",
    spec={"url": "https://git.example.com/acme/config.git", "ref": {"branch": "main"}},
)
SHOP = flux_sync("shop", "./shop", postBuild={"substitute": {"HOST": "a"}}, dependsOn=[{"name": "base"}])
ROOT = flux_sync("flux-system", "./east")
FILES = {
    "evenkeel.yaml": {"version": 1, "clusters": {name: {"overlay": name} for name in ("east", "west")}},
    "east/flux.yaml": [GIT, ROOT],
    "east/base.yaml": flux_sync("base", "./base"),
    "east/shop.yaml": SHOP,
    "east/worker.yaml": deployment("worker"),
    "base/all.yaml": config_map("base", a="b"),
    "shop/kustomization.yaml": kustomization("all.yaml"),
    "shop/all.yaml": config_map("web", host="${HOST}"),
    "west/kustomization.yaml": kustomization("namespace.yaml"),
    "west/namespace.yaml": namespace(),
}
BLOG = {"blog/all.yaml": config_map("blog", a="b")}
NO_NAMESPACE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "blog"}}
EDITS = {
    "another value": ({"east/shop.yaml": with_field(SHOP, "spec.postBuild.substitute.HOST", "b")}, ""),
    "misspelt variable": ({"shop/all.yaml": config_map("web", host="${HSOT}")}, "variable-unset"),
    "no substitution": ({"east/shop.yaml": with_field(SHOP, "spec.postBuild", {})}, "variable-unset"),
    "no namespace": ({"base/more.yaml": NO_NAMESPACE}, "sync-held"),
    "dependency goes": ({"east/base.yaml": None, "base/all.yaml": None}, "sync-stalls"),
    "circle": ({"east/base.yaml": flux_sync("base", "./base", dependsOn=[{"name": "shop"}])}, "sync-stalls"),
    "chain": ({"east/base.yaml": flux_sync("base", "./base", dependsOn=[{"name": "flux-system"}])}, ""),
    "ignored file": (
        {"east/flux.yaml": [with_field(GIT, "spec.ignore", "/shop/all.yaml"), ROOT]},
        "sync-held",
    ),
    "another repo": (
        {"east/flux.yaml": [with_field(GIT, "spec.url", "https://git.example.com/acme/cnofig.git"), ROOT]},
        "sync-field",
    ),
    "new sync": (BLOG | {"east/blog.yaml": flux_sync("blog", "./blog")}, ""),
    "new sync with a misspelt field": (
        BLOG | {"east/blog.yaml": flux_sync("blog", "./blog", targetNamespce="shop")},
        "sync-field",
    ),
    "new Application of another branch": (
        BLOG
        | {
            "east/blog.yaml": with_field(
                application("blog", "blog", HERE), "spec.source.targetRevision", "try"
            )
        },
        "revision-changed",
    ),
    "moved and not listed": (
        {"east/worker.yaml": None, "west/worker.yaml": deployment("worker")},
        "sync-held",
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_only_the_harmful_edit_is_asked_about(tmp_path, name):
    files, rule = EDITS[name]
    write_files(git_repo(tmp_path, FILES), files)
    answer = evenkeel("diff", "--base", "main", "--repo", tmp_path, "--local", "-o", "json").json
    asked = {each["rule"] for each in answer["questions"]} - {"source-unscanned", "prune-unseen"}
    assert rule in asked if rule else not asked
