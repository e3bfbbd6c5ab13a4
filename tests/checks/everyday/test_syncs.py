"""A person's commits to how things are delivered, which no rendered object shows to be harmful."""

import pytest

from evenkeel.model.objects import with_field
from tests.builders.charts import chart, under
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
    "new Application": (BLOG | {"east/blog.yaml": application("blog", "blog", HERE)}, ""),
    "new Application of a version that is not served": (
        BLOG | {"east/blog.yaml": application("blog", "blog", HERE) | {"apiVersion": "argoproj.io/v1"}},
        "sync-held",
    ),
    "moved and not listed": (
        {"east/worker.yaml": None, "west/worker.yaml": deployment("worker")},
        "sync-held",
    ),
}


def asked(folder, before, after):
    write_files(git_repo(folder, FILES | before), after)
    answer = evenkeel("diff", "--base", "main", "--repo", folder, "--local", "-o", "json").json
    return {each["rule"] for each in answer["questions"]} - {"source-unscanned", "prune-unseen"}


@pytest.mark.parametrize("name", EDITS)
def test_only_the_harmful_edit_is_asked_about(tmp_path, name):
    files, rule = EDITS[name]
    found = asked(tmp_path, {}, files)
    assert rule in found if rule else not found


@pytest.mark.parametrize(("home", "rules"), [("argocd", set()), ("shop", {"sync-held"})])
def test_an_application_outside_the_namespace_of_the_others_is_asked_about(tmp_path, home, rules):
    first = {"east/docs.yaml": application("docs", "docs", HERE), "docs/all.yaml": config_map("docs", a="b")}
    new = with_field(application("blog", "blog", HERE), "metadata.namespace", home)
    assert asked(tmp_path, first, BLOG | {"east/blog.yaml": new}) == rules


@pytest.mark.parametrize(("kind", "rules"), [("Secret", set()), ("ConfigMap", {"source-unread"})])
def test_a_secret_value_is_asked_about_where_a_chart_puts_it_outside_a_secret(tmp_path, kind, rules):
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    spec = {
        "chart": {"spec": {"chart": "./blog", "sourceRef": source}},
        "valuesFrom": [{"kind": "Secret", "name": "host", "valuesKey": "a", "targetPath": "host"}],
    }
    field = "stringData" if kind == "Secret" else "data"
    made = manifest("v1", kind, "blog", **{field: {"host": "{{ .Values.host }}"}})
    old, new = ({"east/host.yaml": manifest("v1", "Secret", "host", stringData={"a": each})} for each in "xy")
    release = {"east/blog.yaml": manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "blog", spec=spec)}
    assert asked(tmp_path, under("blog", chart(templates={"all.yaml": made})) | release | old, new) == rules
