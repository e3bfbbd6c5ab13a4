import posixpath
from functools import partial
from types import SimpleNamespace

import pytest
import yaml

from evenkeel import delivery
from evenkeel.edit.fields import set_fields, with_fields
from evenkeel.git.tree import Tree
from evenkeel.model.change import Change
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref, dig, pod_spec, ref_of
from evenkeel.planning.drift.templates import with_zone_spread, without_zone_pin
from evenkeel.steps.fields import edit_fields
from tests.builders.clusters import ZONE, deployment, manifest
from tests.builders.drift import node_affinity, one_of, pinned
from tests.builders.repos import as_bytes, kustomization, write_files

WEB = Ref("Deployment", "shop", "web")
POD = ("spec", "template", "spec")
TARGET = {"kind": "Deployment", "name": "web"}
UNPIN = partial(without_zone_pin, zones="ab")
SPREAD = partial(with_zone_spread, selector={"matchLabels": {"app": "web"}}, revision_label=None)
CONFIG = Config.model_validate(
    {"version": 1, "clusters": {name: {"overlay": name} for name in ("east", "west")}}
)
PIN_OPERATION = {
    "op": "add",
    "path": "/spec/template/spec/affinity",
    "value": node_affinity([one_of(ZONE, "a")]),
}
SCALE_OPERATION = {"op": "replace", "path": "/spec/replicas", "value": 3}


def edit(root, files, rewrite=UNPIN, workload=WEB, config=CONFIG):
    return change(root, files, lambda old: {POD: rewrite(pod_spec(old))}, workload, config)


def change(root, files, fields, ref=WEB, config=CONFIG):
    tree = Tree.of_folder(write_files(root, {"west/kustomization.yaml": kustomization()} | files))
    old = delivery.declared(tree, config, "east")[ref]
    new = with_fields(old, fields(old) if callable(fields) else fields)
    edited = edit_fields(tree, config, [Change("east", ref, old, new)]).diff.after
    updated = delivery.declared(edited, config, "east")[ref]
    return SimpleNamespace(tree=edited, files=tuple(sorted(edited.changes_since(tree))), updated=updated)


def shared_base(workload, **east):
    return {
        "base/kustomization.yaml": kustomization("web.yaml"),
        "base/web.yaml": workload,
        "east/kustomization.yaml": kustomization("../base", **east),
        "west/kustomization.yaml": kustomization("../base"),
    }


def patch(replicas=None, **spec):
    header = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}}
    return header | {"spec": ({"replicas": replicas} if replicas else {}) | {"template": {"spec": spec}}}


def is_pinned(workload):
    return ZONE in str([dig(pod_spec(workload), key) for key in ("affinity", "nodeSelector")])


COMMENTED = """\
# The shop's front page.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: topology.kubernetes.io/zone, operator: In, values: [a]}
              - {key: disk, operator: In, values: [ssd]}  # Its cache is on disk.
      containers:
      - {name: web, image: "example.com/web:1"}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_in_its_own_manifest_only_the_pin_s_line_goes(tmp_path, newline):
    lines = [line + newline for line in COMMENTED.splitlines()]
    files = {
        "east/kustomization.yaml": kustomization("wéb app.yaml"),
        "east/wéb app.yaml": "".join(lines).encode(),
    }
    done = edit(tmp_path, files)
    assert done.files == ("east/wéb app.yaml",)
    assert done.tree.read(done.files[0]).decode() == "".join(line for line in lines if ZONE not in line)


def test_its_neighbours_in_a_file_stay_pinned(tmp_path):
    neighbours = [pinned("web"), pinned("web-admin"), pinned("web-admin", namespace="test")]
    files = {"east/all.yaml": {"apiVersion": "v1", "kind": "List", "items": neighbours}}
    done = edit(tmp_path, files, workload=WEB._replace(name="web-admin"))
    assert list(map(is_pinned, yaml.safe_load(done.tree.read("east/all.yaml"))["items"])) == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("rewrite", [UNPIN, SPREAD])
def test_a_base_of_its_own_is_edited(tmp_path, rewrite):
    workload = deployment("web", 2, nodeSelector={ZONE: "a"})
    files = shared_base(workload, namePrefix="east-") | {"west/kustomization.yaml": kustomization()}
    assert edit(tmp_path, files, rewrite, WEB._replace(name="east-web")).files == ("base/web.yaml",)


@pytest.mark.parametrize(
    ("workload", "rewrite"),
    [
        (pinned("web"), UNPIN),
        (deployment("web", nodeSelector={ZONE: "a"}), UNPIN),
        (pinned("web", affinity=node_affinity([one_of(ZONE, "a"), one_of("disk", "ssd")])), UNPIN),
        (deployment("web"), SPREAD),
    ],
)
def test_a_shared_base_is_patched_for_this_cluster_alone(tmp_path, workload, rewrite):
    files = shared_base(workload, namePrefix="east-", namespace="store")
    done = edit(tmp_path, files, rewrite, Ref("Deployment", "store", "east-web"))
    assert done.files == ("east/kustomization.yaml",)
    assert delivery.declared(done.tree, CONFIG, "west")[WEB] == workload
    assert not is_pinned(done.updated)
    assert ("disk" in str(done.updated)) == ("disk" in str(workload))
    assert "topologySpreadConstraints" in pod_spec(done.updated) or rewrite is UNPIN


def test_an_overlay_that_the_config_does_not_name_also_shares_the_base(tmp_path):
    east_only = Config.model_validate({"version": 1, "clusters": {"east": {"overlay": "east"}}})
    assert edit(tmp_path, shared_base(pinned("web")), config=east_only).files == ("east/kustomization.yaml",)


@pytest.mark.parametrize("key", ["patches", "patchesStrategicMerge", "patchesJson6902"])
@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize("scales", [True, False])
def test_a_pin_in_a_patch_is_taken_out_of_that_patch(tmp_path, key, inline, scales):
    if key == "patchesJson6902":
        text = yaml.safe_dump([PIN_OPERATION, SCALE_OPERATION][: 1 + scales])
        entry = {"target": TARGET | {"group": "apps", "version": "v1"}}
    else:
        text, entry = as_bytes(patch(3 if scales else None, nodeSelector={ZONE: "a"})).decode(), {}
    entry |= {"patch": text} if inline else {"path": "pin.yaml"}
    entry = next(iter(entry.values())) if key == "patchesStrategicMerge" else entry
    files = shared_base(deployment("web"), **{key: [entry]}) | ({} if inline else {"east/pin.yaml": text})
    done = edit(tmp_path, files)
    left = b"".join(done.tree.read(path) for path in done.tree.files_under("east")).decode()
    assert done.updated == deployment("web", 3 if scales else 1)
    assert ZONE not in left
    assert (key in left) == scales
    assert done.tree.exists("east/pin.yaml") == (scales and not inline)


def test_a_pin_written_twice_goes_from_both_places(tmp_path):
    files = {
        "east/kustomization.yaml": kustomization("web.yaml", patches=[{"path": "pin.yaml"}]),
        "east/web.yaml": deployment("web", nodeSelector={ZONE: "b"}),
        "east/pin.yaml": patch(3, nodeSelector={ZONE: "a"}),
    }
    done = edit(tmp_path, files)
    assert (done.files, done.updated) == (("east/pin.yaml", "east/web.yaml"), deployment("web", 3))


def test_a_patch_that_pins_other_workloads_too_stays(tmp_path):
    pin = {"target": {"kind": "Deployment"}, "patch": yaml.safe_dump([PIN_OPERATION])}
    files = {
        "east/kustomization.yaml": kustomization("all.yaml", patches=[pin]),
        "east/all.yaml": [deployment("web"), deployment("api"), deployment("web", namespace="test")],
    }
    declared = delivery.declared(edit(tmp_path, files).tree, CONFIG, "east")
    assert [ref for ref, workload in declared.items() if not is_pinned(workload)] == [WEB]


def test_a_pin_that_is_a_yaml_anchor_is_not_taken_from_its_other_users(tmp_path):
    first, second = pinned("web"), pinned("api")
    pod_spec(second)["affinity"] = pod_spec(first)["affinity"]
    text = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [first, second]})
    assert "&id" in text
    done = edit(tmp_path, {"east/kustomization.yaml": kustomization("all.yaml"), "east/all.yaml": text})
    declared = delivery.declared(done.tree, CONFIG, "east")
    assert [ref for ref, workload in declared.items() if not is_pinned(workload)] == [WEB]


def test_a_folder_that_two_clusters_get_is_refused(tmp_path):
    both = Config.model_validate(
        {"version": 1, "clusters": {name: {"overlay": "all"} for name in ("east", "west")}}
    )
    files = {"all/kustomization.yaml": kustomization("web.yaml"), "all/web.yaml": pinned("web")}
    with pytest.raises(
        Refusal, match=r"cannot be edited for east alone\. The edit would also change .* on west"
    ):
        edit(tmp_path, files, config=both)


def test_an_edit_that_the_build_would_alter_is_refused(tmp_path):
    copy = {
        "source": {"kind": "Deployment", "fieldPath": "spec.template.spec.nodeSelector"},
        "targets": [
            {
                "select": {"kind": "Deployment"},
                "fieldPaths": ["metadata.annotations"],
                "options": {"create": True},
            }
        ],
    }
    files = shared_base(deployment("web", nodeSelector={ZONE: "a", "disk": "ssd"}), replacements=[copy])
    with pytest.raises(Refusal, match="changes another"):
        edit(tmp_path, files)


@pytest.mark.parametrize("shared", [True, False])
def test_a_folder_that_argo_cd_sends_to_a_namespace_is_edited_under_its_own_names(tmp_path, shared):
    spec = {
        "source": {"repoURL": "https://example.com/config.git", "path": "east"},
        "destination": {"name": "east", "namespace": "shop"},
    }
    application = manifest("argoproj.io/v1alpha1", "Application", "web", "argocd", spec=spec)
    files = shared_base(pinned("web", namespace=None)) | {"fleet/web.yaml": application}
    files |= {} if shared else {"west/kustomization.yaml": kustomization()}
    config = Config.model_validate({"version": 1, "clusters": {"east": {}}, "management": "fleet"})
    done = edit(tmp_path, files, config=config)
    assert done.files == ("east/kustomization.yaml" if shared else "base/web.yaml",)
    assert not is_pinned(done.updated)


@pytest.mark.parametrize(
    ("folder", "edited"), [("east/tuning", "east/tuning/dns.yaml"), ("tuning", "east/kustomization.yaml")]
)
def test_a_new_field_joins_a_patch_only_in_the_cluster_s_own_folder(tmp_path, folder, edited):
    component = {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "patches": [{"path": "dns.yaml"}],
    }
    files = shared_base(deployment("web"), components=[posixpath.relpath(folder, "east")])
    files |= {f"{folder}/kustomization.yaml": component, f"{folder}/dns.yaml": patch(dnsPolicy="Default")}
    assert edit(tmp_path, files, SPREAD).files == (edited,)


def written(done, file="east/kustomization.yaml"):
    return yaml.safe_load(done.tree.read(file))


def with_sidecar(workload):
    proxy = {"name": "proxy", "image": "example.com/proxy:1", "resources": {"requests": {"cpu": "1"}}}
    return with_fields(workload, {(*POD, "containers"): [*pod_spec(workload)["containers"], proxy]})


PROXY_CPU = (*POD, "containers", 1, "resources", "requests", "cpu")


def test_a_cpu_patch_holds_no_image_and_keeps_the_order_of_containers(tmp_path):
    done = change(tmp_path, shared_base(with_sidecar(deployment("web"))), {PROXY_CPU: "250m"})
    first, second = pod_spec(yaml.safe_load(written(done)["patches"][0]["patch"]))["containers"]
    assert ([*first], second) == (["name"], {"name": "proxy", "resources": {"requests": {"cpu": "250m"}}})
    assert pod_spec(done.updated)["containers"][1]["name"] == "proxy"


def test_a_custom_resource_s_container_is_patched_by_its_place(tmp_path):
    rollout = with_sidecar(deployment("web")) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    done = change(tmp_path, shared_base(rollout), {PROXY_CPU: "250m"}, WEB._replace(kind="Rollout"))
    test, replacement = yaml.safe_load(written(done)["patches"][0]["patch"])
    assert (test["value"], replacement["value"]) == ("proxy", "250m")


def test_a_request_in_the_cluster_s_patch_is_changed_there(tmp_path):
    own = patch(containers=[{"name": "proxy", "resources": {"requests": {"cpu": "2"}}}])
    files = shared_base(with_sidecar(deployment("web")), patches=[{"path": "size.yaml"}]) | {
        "east/size.yaml": own
    }
    requests = (*POD, "containers", 0, "resources", "requests")
    done = change(tmp_path, files, {requests: {"cpu": "3", "memory": "1Gi"}})
    assert done.files == ("east/size.yaml",)
    assert pod_spec(written(done, "east/size.yaml"))["containers"] == [
        {"name": "proxy", "resources": {"requests": {"cpu": "3", "memory": "1Gi"}}}
    ]


@pytest.mark.parametrize("own", [{}, {"replicas": [{"name": "web", "count": 3}]}])
@pytest.mark.parametrize("count", [0, 7])
def test_replicas_are_set_in_the_cluster_s_kustomization_and_not_in_a_shared_base(tmp_path, own, count):
    done = change(tmp_path, shared_base(deployment("web", 2), **own), {("spec", "replicas"): count})
    assert done.files == ("east/kustomization.yaml",)
    assert written(done)["replicas"] == [{"name": "web", "count": count}] and "patches" not in written(done)


def test_setting_fields_of_a_folder_leaves_a_shared_base_alone(tmp_path):
    tree = Tree.of_folder(write_files(tmp_path, shared_base(deployment("web", 2))))
    edited = set_fields(tree, CONFIG, "east", {WEB: {("spec", "replicas"): 7}})
    assert [*edited.changes_since(tree)] == ["east/kustomization.yaml"]


def test_a_weight_in_an_unnamed_list_is_changed_on_its_own_line(tmp_path):
    backends = [{"name": "web", "port": 80, "weight": 90}, {"name": "next", "port": 80, "weight": 10}]
    route = manifest(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        "web",
        "shop",
        spec={"rules": [{"backendRefs": backends}]},
    )
    weight = ("spec", "rules", 0, "backendRefs", 1, "weight")
    done = change(tmp_path, {"east/route.yaml": route}, {weight: 50}, ref_of(route))
    assert done.tree.read("east/route.yaml") == as_bytes(route).replace(b"weight: 10", b"weight: 50")
