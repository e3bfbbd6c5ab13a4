"""Pods go to a cluster that has a copy already. Each case makes that copy differ in one way."""

import pytest

from evenkeel.model.objects import ref_of, with_field
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from tests.builders.addons import ingress
from tests.builders.clusters import container, deployment, manifest, service
from tests.builders.in_place import Shared, hpa
from tests.builders.neighbours import config_map
from tests.builders.repos import kustomization

RBAC = "rbac.authorization.k8s.io"
APP = container("web", envFrom=[{"configMapRef": {"name": "web"}}])
OBJECTS = {
    "workload": deployment("web", 4, containers=[APP], serviceAccountName="web"),
    "service": service("web"),
    "settings": config_map("web", DB="db.example.com"),
    "account": manifest("v1", "ServiceAccount", "web"),
    "role": manifest(
        f"{RBAC}/v1", "Role", "web", rules=[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    ),
    "binding": manifest(
        f"{RBAC}/v1",
        "RoleBinding",
        "web",
        roleRef={"apiGroup": RBAC, "kind": "Role", "name": "web"},
        subjects=[{"kind": "ServiceAccount", "name": "web", "namespace": "shop"}],
    ),
}
DENY = manifest("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": {}})
DOOR = ingress("web", class_name=None)
LOGIN = {"nginx.ingress.kubernetes.io/auth-url": "https://login.example.com"}


def tokens_of(issuer):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "jwtRules": [{"issuer": issuer}]}
    return {"tokens": manifest("security.istio.io/v1", "RequestAuthentication", "web", spec=spec)}


def scaler(queue):
    triggers = [{"type": "rabbitmq", "metadata": {"queueName": queue}}]
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 4, "triggers": triggers}
    return {"scaler": manifest("keda.sh/v1alpha1", "ScaledObject", "web", spec=spec)}


def other(name, path, value):
    return {name: with_field(OBJECTS[name], path, value)}


def fleet(folder, east=None, west=None, **sections):
    files = {}
    for name, own in (("east", east), ("west", west)):
        files[f"clusters/{name}/kustomization.yaml"] = kustomization("../../base", "app.yaml")
        files[f"clusters/{name}/app.yaml"] = [*filter(None, (OBJECTS | (own or {})).values())]
    return Shared(folder, OBJECTS["workload"], files=files, **sections)


def failover(scene):
    scene.down.add("east")
    request = PlanRequest(objective="failover", clusters=("east",), targets=("west",))
    return lifecycle.submit(scene.context(), request)


def asked(decision):
    assert not decision.blockers
    return " ".join(sorted({each.rule for each in decision.open_questions}))


DIFFERENCES = {
    "none": ({}, {}, ""),
    "a stated default": ({}, other("service", "spec.type", "ClusterIP"), ""),
    "no Service": ({}, {"service": None}, "copies-differ"),
    "a Service for other pods": ({}, other("service", "spec.selector.app", "old"), "copies-differ"),
    "fewer rights": ({}, other("role", "rules", []), "field-dropped"),
    "no Role": ({}, {"role": None}, "copies-differ"),
    "another queue to scale by": (scaler("orders"), scaler("staging"), "copies-differ"),
    "no login at its entrance": (
        {"door": with_field(DOOR, "metadata.annotations", LOGIN)},
        {"door": DOOR},
        "copies-differ",
    ),
    "another host": ({"door": DOOR}, {"door": ingress("web", "other.example.com", class_name=None)}, ""),
    "another issuer of tokens": (tokens_of("prod"), tokens_of("test"), "copies-differ"),
    "a policy that denies all": ({}, {"policy": DENY}, "network-policy"),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_failover_and_a_shift_compare_the_standby_in_full(tmp_path, name):
    east, west, rule = DIFFERENCES[name]
    scene = fleet(tmp_path, east, west, policy={"mesh": True})
    request = MoveRequest(workloads=("shop/web",), source="east", target="west", replicas=2)
    assert rule in (found := asked(lifecycle.preview(scene.context(), request))) and bool(found) == bool(rule)
    assert asked(failover(scene)) == rule


def test_a_standby_that_was_sized_for_no_load_is_a_question_and_in_a_failover_a_risk(tmp_path):
    small = APP | {"resources": {"requests": {"cpu": "10m"}}}
    scene = fleet(
        tmp_path, west=other("workload", "spec.template.spec.containers", [small]), policy={"mesh": True}
    )
    assert asked(scene.ask(target="west", replicas=2)) == "smaller-pods"
    assert not asked(decision := failover(scene)) and "less than half" in " ".join(decision.risks)


def test_a_setting_that_was_changed_by_hand_on_the_standby_is_asked_about(tmp_path):
    scene, staging = fleet(tmp_path), config_map("web", DB="staging.example.com")
    scene.live["west"] = {**scene.live["west"], ref_of(staging): staging}
    assert asked(failover(scene)) == "copies-differ"


def test_an_autoscaled_standby_of_another_version_is_a_question_and_no_red(tmp_path):
    older = deployment(
        "web", 4, containers=[APP | {"image": "example.com/web:0.9"}], serviceAccountName="web"
    )
    scene = fleet(tmp_path, {"scaler": hpa(4, 20)}, {"scaler": hpa(4, 20), "workload": older})
    assert asked(failover(scene)) == "version-changes"


@pytest.mark.parametrize(("replicas", "rule"), [(2, ""), (4, "traffic-share")])
def test_a_mesh_does_not_excuse_an_entrance_that_keeps_no_pod(tmp_path, replicas, rule):
    door = {"door": DOOR}
    assert (
        asked(fleet(tmp_path, door, door, policy={"mesh": True}).ask(target="west", replicas=replicas))
        == rule
    )


def test_a_new_copy_cannot_have_the_address_that_the_source_keeps(tmp_path):
    balancer = {"service": service("web", type="LoadBalancer", loadBalancerIP="192.0.2.1")}
    scene = Shared(tmp_path, *(OBJECTS | balancer).values(), west=None, policy={"mesh": True})
    assert asked(scene.ask(target="west", replicas=2)) == "fixed-address"
