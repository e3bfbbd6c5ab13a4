"""Each cluster has a folder for each namespace, which lists one Kustomization for each app."""

import pytest

from tests.builders.clusters import manifest, namespace
from tests.builders.overlays import app, config_of, move
from tests.builders.placements import flux_sync, running_on
from tests.builders.repos import as_bytes, kustomization

COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
SETS_NAMESPACE = {
    "source": {"kind": "Namespace", "fieldPath": "metadata.name"},
    "targets": [
        {
            "select": {"kind": "Kustomization"},
            "fieldPaths": ["spec.targetNamespace"],
            "options": {"create": True},
        }
    ],
}


def listing(*files):
    return kustomization(
        *files,
        namespace="shop",
        components=["../../../components/namespace"],
        replacements=[{"path": "../../../components/target.yaml"}],
    )


def repo(**web):
    files = {
        "components/namespace/kustomization.yaml": COMPONENT | {"resources": ["all.yaml"]},
        "components/namespace/all.yaml": [
            namespace("unused"),
            manifest("notification.toolkit.fluxcd.io/v1beta3", "Provider", "chat"),
        ],
        "components/target.yaml": SETS_NAMESPACE,
        "apps/east/shop/kustomization.yaml": listing("./api.yaml", "./web.yaml"),
        "apps/west/other.yaml": namespace("other"),
    }
    for name in ("east", "west"):
        variables = {"substitute": {"CLUSTER": name}}
        files[f"clusters/{name}/apps.yaml"] = flux_sync("apps", f"./apps/{name}", postBuild=variables)
    for name, spec in (("web", web), ("api", {})):
        files[f"apps/base/{name}/all.yaml"] = app(name, namespace=None)
        files[f"apps/east/shop/{name}.yaml"] = flux_sync(
            name, spec.pop("path", f"./apps/base/{name}"), **spec
        )
    return files


def test_the_file_moves_to_the_targets_folder_for_that_namespace(tmp_path):
    files = repo() | {"apps/west/shop/kustomization.yaml": listing()}
    assert move(tmp_path, files, "web").changes == {
        "apps/east/shop/kustomization.yaml": as_bytes(listing("./api.yaml")),
        "apps/east/shop/web.yaml": None,
        "apps/west/shop/kustomization.yaml": as_bytes(listing("./web.yaml")),
        "apps/west/shop/web.yaml": as_bytes(files["apps/east/shop/web.yaml"]),
    }


@pytest.mark.parametrize("stages", [["both"], ["add", "remove"]])
def test_a_new_folder_lists_the_same_component_and_gets_the_variables(tmp_path, stages):
    files = repo(postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "web-vars"}]}) | {
        "apps/east/shop/kustomization.yaml": listing("./api.yaml", "./vars.yaml", "./web.yaml"),
        "apps/east/shop/vars.yaml": manifest("v1", "ConfigMap", "web-vars", data={"A": "b"}),
    }
    for stage in stages:
        moved, files = move(tmp_path, files, "web", stage=stage), {}
        assert not moved.rules("unknown") and "written-out" not in moved.rules("risk")
    assert moved.data("apps/west/shop/kustomization.yaml") == listing("./vars.yaml", "./web.yaml")
    assert moved.data("apps/east/shop/kustomization.yaml") == listing("./api.yaml")
    assert running_on(tmp_path, config_of()) == {"east": ["api"], "west": ["web"]}


def test_a_path_with_a_variable_stays_as_written(tmp_path):
    files = repo(path="./web/${CLUSTER}") | {"web/east/all.yaml": app("web", namespace=None)}
    moved = move(tmp_path, files, "web")
    assert moved.data("apps/west/shop/web.yaml")["spec"]["path"] == "./web/${CLUSTER}"
    assert "web/west/all.yaml" in moved.written and "web/east/all.yaml" in moved.deleted


def test_a_folder_is_copied_to_where_the_targets_variables_lead(tmp_path):
    files = repo(path="./web/${TIER}") | {"web/gold/all.yaml": app("web", namespace=None)}
    for name, tier in (("east", "gold"), ("west", "silver")):
        files[f"clusters/{name}/apps.yaml"]["spec"]["postBuild"]["substitute"]["TIER"] = tier
    moved = move(tmp_path, files, "web")
    assert moved.text("web/silver/all.yaml") == moved.text("web/gold/all.yaml")
    assert running_on(tmp_path, config_of()) == {"east": ["api"], "west": ["web"]}


def test_a_folder_whose_copy_would_lack_its_neighbour_is_named_where_it_is(tmp_path):
    files = repo(path="./web/${TIER}/app") | {
        "web/gold/app/kustomization.yaml": kustomization("../base"),
        "web/gold/base/kustomization.yaml": kustomization("all.yaml"),
        "web/gold/base/all.yaml": app("web", namespace=None),
    }
    for name, tier in (("east", "gold"), ("west", "silver")):
        files[f"clusters/{name}/apps.yaml"]["spec"]["postBuild"]["substitute"]["TIER"] = tier
    moved = move(tmp_path, files, "web")
    assert moved.data("apps/west/shop/web.yaml")["spec"]["path"] == "./web/gold/app"
    assert running_on(tmp_path, config_of()) == {"east": ["api"], "west": ["web"]}


def test_a_cluster_with_its_own_version_of_the_component_lists_that(tmp_path):
    files = {}
    for name, space in (("east", "shop"), ("west", "other")):
        files |= {
            f"clusters/{name}/apps.yaml": flux_sync("apps", f"./{name}/apps"),
            f"{name}/common/kustomization.yaml": COMPONENT | {"resources": ["all.yaml"]},
            f"{name}/common/all.yaml": [
                namespace("unused"),
                manifest("v1", "ConfigMap", "site", data={"at": name}),
            ],
            f"{name}/apps/{space}/kustomization.yaml": kustomization(
                namespace=space, components=["../../common"]
            ),
        }
    files["east/apps/shop/kustomization.yaml"]["resources"] = ["./web/sync.yaml"]
    files["east/apps/shop/web/sync.yaml"] = flux_sync("web", "./east/apps/shop/web/app")
    files["east/apps/shop/web/app/all.yaml"] = app("web")
    moved = move(tmp_path, files, "web")
    assert {path for path in moved.written if path.startswith("west/")} == {
        f"west/apps/shop/{name}" for name in ("kustomization.yaml", "web/sync.yaml", "web/app/all.yaml")
    }
    assert moved.data("west/apps/shop/kustomization.yaml") == files["east/apps/shop/kustomization.yaml"]


def test_variables_from_a_secret_that_the_target_lacks_are_a_question(tmp_path):
    files = repo(postBuild={"substituteFrom": [{"kind": "Secret", "name": "web-vars"}]})
    assert move(tmp_path, files, "web").rules("unknown") == {"flux-input"}


def test_workloads_that_go_along_bring_their_companions_from_the_folder_above(tmp_path):
    names = ("web", "api", "other")
    readers = {name: app(name, volumes=[{"name": "v", "configMap": {"name": name}}]) for name in names}
    files = {f"clusters/{name}/apps.yaml": flux_sync("apps", f"./apps/{name}") for name in ("east", "west")}
    files |= {
        "apps/east/kustomization.yaml": kustomization("all.yaml", "sync.yaml"),
        "apps/east/all.yaml": [*(manifest("v1", "ConfigMap", name) for name in names), *readers["other"]],
        "apps/east/sync.yaml": flux_sync("releases", "./apps/east/releases"),
        "apps/east/releases/all.yaml": [*readers["web"], *readers["api"]],
        "apps/west/kustomization.yaml": kustomization(),
    }
    moved = move(tmp_path, files, "web")
    assert running_on(tmp_path, config_of()) == {"east": ["other"], "west": ["api", "web"]}
    for objects in (moved.relocation.removed, moved.relocation.added):
        assert {ref.name for ref in objects if ref.kind == "ConfigMap"} == {"api", "web"}
    assert "moves-along" in moved.rules("risk")
