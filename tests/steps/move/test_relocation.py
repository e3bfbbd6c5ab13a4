import logging

import pytest

from evenkeel.delivery.desired import changed_objects
from evenkeel.delivery.moves import syncs
from evenkeel.delivery.placement import MoveEdit
from evenkeel.delivery.registry import PLACEMENTS
from evenkeel.git.tree import Tree
from evenkeel.model.errors import Refusal
from evenkeel.render.disk import forget_renders
from tests.builders.clusters import deployment, manifest, service
from tests.builders.overlays import app, config_of, move
from tests.builders.repos import as_bytes, kustomization, write_files

THREE = config_of(clusters=("east", "west", "north"))
FILES = {
    "base/kustomization.yaml": kustomization("api.yaml"),
    "base/api.yaml": app("api"),
    "clusters/east/kustomization.yaml": kustomization("web.yaml"),
    "clusters/east/web.yaml": app("web"),
    "clusters/west/kustomization.yaml": kustomization(),
    "clusters/north/kustomization.yaml": kustomization("../../base"),
}


def test_a_cluster_that_the_edit_cannot_reach_is_not_rendered(tmp_path, caplog):
    forget_renders()
    with caplog.at_level(logging.INFO):
        move(tmp_path, FILES, "web", config=THREE)
    assert "Rendering clusters/west" in caplog.text and "north" not in caplog.text


def test_an_edit_to_a_base_shows_on_the_clusters_that_use_it(tmp_path):
    before = Tree.of_folder(write_files(tmp_path, FILES))
    changed = changed_objects(before, before.edited({"base/api.yaml": as_bytes(app("api", "api:2"))}), THREE)
    assert [(each.cluster, str(each.ref)) for each in changed] == [("north", "shop/Deployment/api")]


def offering(monkeypatch, *extras):
    """Edits that no placement would make, to see that they are not taken on trust."""
    moved = {
        "clusters/east/kustomization.yaml": kustomization(),
        "clusters/west/kustomization.yaml": kustomization("web.yaml"),
    }

    def edits(scope):
        tree = scope.before
        for edit in extras:
            yield MoveEdit(tree.edited({path: as_bytes(content) for path, content in (moved | edit).items()}))

    monkeypatch.setitem(PLACEMENTS, syncs.NAME, edits)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (
            {"clusters/west/web.yaml": app("web"), "base/api.yaml": app("api", "api:2")},
            "change shop/Deployment/api on north",
        ),
        (
            {"clusters/west/web.yaml": [app("web")[0], service("web", selector={"app": "x"})]},
            "no longer refer to each other",
        ),
        ({}, "After the edit, .*web.yaml"),
    ],
)
def test_a_wrong_offer_is_refused(tmp_path, monkeypatch, edit, reason):
    offering(monkeypatch, edit)
    with pytest.raises(Refusal, match=reason):
        move(tmp_path, FILES, "web", config=THREE)


def test_an_offer_without_doubts_is_preferred(tmp_path, monkeypatch):
    offering(
        monkeypatch, {"clusters/west/web.yaml": app("web", "web:0")}, {"clusters/west/web.yaml": app("web")}
    )
    assert move(tmp_path, FILES, "web").image == "web:1"


def test_a_workload_that_the_target_already_has_is_refused(tmp_path):
    files = FILES | {"clusters/west/kustomization.yaml": kustomization("../../base")}
    with pytest.raises(Refusal, match="already declares shop/Deployment/api on west"):
        move(tmp_path, files, "api", source="north", config=THREE)


def test_a_namespace_wide_policy_that_stays_behind_is_a_risk(tmp_path):
    deny = manifest("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": {}})
    moved = move(
        tmp_path, FILES | {"clusters/east/web.yaml": [deployment("web"), deployment("api"), deny]}, "web"
    )
    assert moved.rules("risk") == {"policy-stays"}


def test_a_shared_route_that_loses_a_backend_is_a_risk(tmp_path):
    route = manifest(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        "all",
        spec={"rules": [{"backendRefs": [{"name": "web"}, {"name": "api"}]}]},
    )
    moved = move(tmp_path, FILES | {"clusters/east/web.yaml": [*app("web"), *app("api"), route]}, "web")
    assert moved.rules("unknown") == {"route-split"}


@pytest.mark.parametrize("stages", [["both"], ["add", "remove"]])
def test_a_companion_from_a_base_that_both_clusters_use_stays_in_it(tmp_path, stages):
    files = FILES | {
        "base/api.yaml": manifest("v1", "ConfigMap", "fleet"),
        "clusters/east/web.yaml": app("web", volumes=[{"name": "v", "configMap": {"name": "fleet"}}]),
        "clusters/east/kustomization.yaml": kustomization("../../base", "web.yaml"),
        "clusters/west/kustomization.yaml": kustomization("../../base"),
    }
    for stage in stages:
        moved, files = move(tmp_path, files, "web", stage=stage), {}
    assert moved.data("clusters/east/kustomization.yaml") == kustomization("../../base")
    assert [ref.name for ref in moved.relocation.proof.shared] == ["fleet"]


def test_a_placeholder_that_only_the_source_fills_in_is_a_question(tmp_path):
    fill = {
        "source": {"kind": "ConfigMap", "name": "values", "fieldPath": "data.account"},
        "targets": [
            {"select": {"kind": "Deployment"}, "fieldPaths": ["spec.template.spec.serviceAccountName"]}
        ],
    }
    files = {
        "clusters/east/kustomization.yaml": kustomization("all.yaml", replacements=[fill]),
        "clusters/east/all.yaml": [
            *(deployment(name, serviceAccountName="placeholder") for name in ("web", "api")),
            manifest("v1", "ConfigMap", "values", data={"account": "shop"}),
        ],
        "clusters/west/kustomization.yaml": kustomization(),
    }
    assert move(tmp_path, files, "web", config=config_of("clusters/{}")).rules("unknown") == {"setting-stays"}
