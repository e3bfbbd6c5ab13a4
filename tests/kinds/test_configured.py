"""Kinds that the config adds to the table."""

import json
import threading

import pytest

import evenkeel
from evenkeel.checks.effect.pods import is_stopped
from evenkeel.checks.scheduler.arrivals import down_at_once
from evenkeel.fleet.snapshot import encode_snapshot, load_state
from evenkeel.fleet.workspace import Workspace
from evenkeel.graph.cluster import Graph
from evenkeel.graph.differences import differences
from evenkeel.graph.references import hosts_of, is_entrance, needed_by, services_behind
from evenkeel.graph.replicas import readiness, scale_of
from evenkeel.kinds.table import kind_at, use_kinds
from evenkeel.model.config import parse_config
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Ref,
    is_harmless,
    is_scalable,
    is_workload,
    pod_template,
    ref_of,
    replicas_of,
)
from tests.builders.clusters import container, kubectl_list, manifest, pod, service, state
from tests.rigs.api_server import serving, write_kubeconfig

HERDS = {"Herd.apps.example.com": {"pod_template": "spec.member", "replicas": ".spec.size"}}
MEMBER = {
    "metadata": {"labels": {"app": "web"}},
    "spec": {"containers": [container(env=[{"name": "KEY", "value": "hunter2"}], args=["hunter2"])]},
}
HERD = manifest("apps.example.com/v1", "Herd", "web", spec={"member": MEMBER, "size": 2, "token": "hunter2"})


@pytest.fixture(autouse=True)
def _built_in_afterwards():
    yield
    use_kinds({})


def config(kinds):
    return json.dumps({"version": 1, "clusters": {"east": {"context": "east"}}, "kinds": kinds})


def workspace(root, kinds, kubeconfig=None):
    return Workspace(root, parse_config(config(kinds)), kubeconfig=kubeconfig)


def snapshot_of(tmp_path, *objects):
    file = tmp_path / "east.json"
    file.write_text(kubectl_list(*objects))
    file.write_bytes(encode_snapshot(load_state(file, "east")))
    assert b"hunter2" not in file.read_bytes()
    return load_state(file, "east")


def test_an_entry_holds_for_its_own_config_and_leaves_the_ref_as_it_was(tmp_path):
    ref = Ref("Herd", "shop", "web", "apps.example.com")
    for kinds, is_known in (({}, False), (HERDS, True), ({}, False)):
        workspace(tmp_path, kinds)
        assert ref_of(HERD) == ref
        assert (is_workload(ref), is_scalable(ref), pod_template(HERD) == MEMBER) == (is_known,) * 3
        assert not is_harmless(ref, ())


def test_a_workload_is_read_live_with_its_template_and_count(tmp_path):
    workspace(tmp_path, HERDS)
    with serving({"Herd.apps.example.com": [HERD]}) as server:
        ws = workspace(tmp_path, HERDS, write_kubeconfig(tmp_path / "kubeconfig", east=server.url))
        east = ws.clusters(["east"]).states["east"]
        server.fault = lambda plural, query, request: (403, {}, {}) if plural == "herds" else None
        assert list(ws.fresh().clusters(["east"]).states["east"].unreadable) == ["Herd.apps.example.com"]
    live = east.get(ref_of(HERD))
    assert replicas_of(live) == 2
    assert pod_template(live)["spec"]["containers"][0]["resources"] == container()["resources"]
    assert b"hunter2" not in encode_snapshot(east)


def test_a_path_that_misses_the_template_keeps_nothing_of_it(tmp_path):
    workspace(tmp_path, {"Herd.apps.example.com": {"pod_template": "spec.other"}})
    herd = HERD | {"spec": {"other": {"spec": {"token": "hunter2"}}}}
    assert snapshot_of(tmp_path, herd).get(ref_of(herd))["spec"] == {}


def test_a_malformed_template_is_refused_with_its_place(tmp_path):
    workspace(tmp_path, HERDS)
    with pytest.raises(BadInput, match=r"items\[0\]\.spec\.member\.spec\.containers\[0\]"):
        snapshot_of(tmp_path, HERD | {"spec": {"member": {"spec": {"containers": ["app"]}}}})


def test_its_count_is_set_in_its_own_field_and_its_autoscaler_is_found(tmp_path):
    workspace(tmp_path, HERDS)
    target = {"apiVersion": "apps.example.com/v1", "kind": "Herd", "name": "web"}
    hpa = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target})
    scale = scale_of(HERD, {ref_of(hpa): hpa}, None)
    assert (scale.replicas, scale.autoscaler) == (2, hpa)
    assert scale.resized(5)["spec"] == HERD["spec"] | {"size": 5}


@pytest.mark.parametrize(("nodes", "is_ready"), [(["n1", "n2"], True), (["n1", None], False)])
def test_it_is_ready_when_its_pods_are(tmp_path, nodes, is_ready):
    workspace(tmp_path, HERDS)
    pods = [pod(f"web-{index}", node) for index, node in enumerate(nodes)]
    for each in pods:
        each["metadata"]["ownerReferences"] = [
            {"apiVersion": HERD["apiVersion"], "kind": "Herd", "name": "web"}
        ]
    assert readiness("east", state("east", HERD, *pods), HERD).arrived == is_ready


def test_a_copy_of_size_zero_counts_as_stopped(tmp_path):
    workspace(tmp_path, HERDS)
    stopped = HERD | {"spec": HERD["spec"] | {"size": 0}}
    [difference] = differences(HERD, stopped)
    assert is_stopped(ref_of(HERD), difference)


def test_a_route_is_one_entry(tmp_path):
    workspace(
        tmp_path, {"Door.example.com": {"routes": {"backends": "spec.rules.to", "hosts": "spec.rules.host"}}}
    )
    rules = [
        {"host": "a.example.com", "to": "web", "key": "hunter2"},
        {"to": {"name": "api", "key": "hunter2"}},
    ]
    door = manifest("example.com/v1", "Door", "front", spec={"rules": rules})
    for each in (door, snapshot_of(tmp_path, door).get(ref_of(door))):
        assert is_entrance(each)
        assert hosts_of(each) == ["a.example.com"]
        assert services_behind(each) == {Ref("Service", "shop", "web"), Ref("Service", "shop", "api")}


def test_a_scope_holds_for_its_own_group_alone(tmp_path):
    workspace(tmp_path, {"Role.iam.example.com": {"scope": "Cluster"}})
    assert ref_of(manifest("iam.example.com/v1", "Role", "web")).namespace == ""
    binding = manifest(
        "rbac.authorization.k8s.io/v1", "RoleBinding", "web", roleRef={"kind": "Role", "name": "web"}
    )
    assert list(needed_by(ref_of(binding), binding)) == [Ref("Role", "shop", "web")]


def test_an_entry_for_a_built_in_kind_replaces_only_what_it_states(tmp_path):
    workspace(tmp_path, {"ScaledObject.keda.sh": {"prune": "ask"}})
    kind = kind_at("ScaledObject.keda.sh")
    assert (kind.prune, kind.scales.max) == ("ask", "spec.maxReplicaCount")


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        ({"Herd": {}}, "not a kind with its API group"),
        ({"Deployment.apps": {}}, "Kubernetes' own kinds"),
        ({"Herd.example.com": {"podTemplate": "spec.member"}}, "pod_template"),
        ({"Herd.example.com": {"whole": True}}, "whole"),
        ({"Herd.example.com": {"replicas": "spec.pools[0].size"}}, "not field names joined by dots"),
        ({"Herd.example.com": {"pod_template": "member"}}, "not under `spec`"),
        ({"Herd.example.com": {"scales": {"target": "spec.of", "min": "spec.least"}}}, "go together"),
    ],
)
def test_a_bad_entry_is_refused(kinds, words):
    with pytest.raises(BadInput, match=words) as refused:
        parse_config(config(kinds))
    assert "evenkeel.yaml" in str(refused.value)


def test_calls_of_the_api_from_two_threads_each_see_their_own_kinds(tmp_path, monkeypatch):
    seen = {}

    def check(name, kinds):
        (tmp_path / f"{name}.yaml").write_text(config(kinds))
        evenkeel.check(f"shop/{name}", source="east", repo=tmp_path, config=tmp_path / f"{name}.yaml")

    def preview(ws, request, **options):
        if ws.config.kinds:
            other.start()
            other.join(0.3)
        seen[request.workloads] = is_workload(ref_of(HERD))

    other = threading.Thread(target=check, args=("without", {}))
    monkeypatch.setattr("evenkeel.proposals.lifecycle.preview", preview)
    check("with", HERDS)
    other.join()
    assert seen == {("shop/with",): True, ("shop/without",): False}


def test_its_rollout_may_take_every_pod_down_since_nothing_tells_its_strategy(tmp_path):
    workspace(tmp_path, HERDS)
    assert down_at_once(HERD, 4) == 4
    assert down_at_once(manifest("apps/v1", "StatefulSet", "db"), 4) == 1
    assert kind_at("Herd.apps.example.com").editable


def test_a_list_that_lacks_it_shows_it_by_its_pods(tmp_path):
    workspace(tmp_path, HERDS)
    member = pod("web-0", "n1", labels={"app": "web"})
    member["metadata"]["ownerReferences"] = [
        {"apiVersion": HERD["apiVersion"], "kind": "Herd", "name": "web"}
    ]
    graph = Graph.of("east", state("east", member, origin="list"))
    assert graph.backends_of(service("web")) == {ref_of(HERD)}
