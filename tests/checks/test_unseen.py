"""What is hidden, left out of a List or about to change must not pass as green."""

from dataclasses import replace
from datetime import timedelta

import pytest

from evenkeel.checks.scheduler.arrivals import pod_count
from evenkeel.fleet.scrub import scrub
from evenkeel.kinds.table import kind_at
from tests.builders.clusters import NOW, container, deployment, manifest, namespace, node, running, service
from tests.builders.moves import assess, caller, move, raised
from tests.checks.capacity import cases

WEB = deployment("web")


def seen_as(case, side, **fields):
    changed = replace(getattr(case, side), state=replace(getattr(case, side).state, **fields))
    return replace(case, **{side: changed})


def rules(case, *levels):
    return raised(assess(case).remarks, *levels)


@pytest.mark.parametrize(
    ("side", "kind", "rule"),
    [
        ("target", "MutatingWebhookConfiguration", "target-unreadable"),
        ("target", "ValidatingWebhookConfiguration", "target-unreadable"),
        ("source", "HorizontalPodAutoscaler", "replicas-unseen"),
        ("source", "Ingress", "exposure-unseen"),
        ("source", "HTTPRoute.gateway.networking.k8s.io", "exposure-unseen"),
        ("source", "ServiceAccount", "identity-unseen"),
    ],
)
def test_a_hidden_kind_that_could_object_is_a_question(side, kind, rule):
    case = move(WEB, along=[service("web")])
    assert rules(case) == {}
    assert rules(seen_as(case, side, unreadable={kind: "forbidden"})) == {rule: "unknown"}


def test_a_hidden_kind_that_could_not_object_is_no_question():
    assert rules(seen_as(move(WEB), "source", unreadable={"Ingress": "forbidden"})) == {}
    case = seen_as(
        move(WEB, stage="add"), "target", unreadable={"ValidatingWebhookConfiguration": "forbidden"}
    )
    assert rules(case, "red", "unknown", "risk") == {"webhook": "risk"}


def test_a_mesh_does_not_excuse_hidden_load_balancers():
    case = move(WEB, settings={"policy": {"mesh": True}})
    assert rules(seen_as(case, "source", unreadable={"Service": "forbidden"})) == {
        "exposure-unseen": "unknown"
    }


def test_an_api_whose_discovery_failed_is_unknown_and_not_missing():
    case = move(WEB, along=[manifest("cert-manager.io/v1", "Certificate", "web")])
    case = seen_as(case, "target", apis=frozenset({"apps/v1/Deployment"}))
    assert rules(case) == {"api": "red"}
    failed = {"Certificate.cert-manager.io": "discovery failed"}
    assert rules(seen_as(case, "target", unreadable=failed)) == dict.fromkeys(
        ("api", "target-unreadable"), "unknown"
    )


def test_a_list_of_pods_alone_shows_callers_and_what_a_namespace_holds():
    pods = [*running(WEB, "e1")[1:], *running(caller("cart", WEB_ADDR="web:80"), "e1")[1:]]
    case = seen_as(move(WEB, along=[service("web"), namespace()], live=pods), "source", origin="list")
    assert rules(case) == {"callers": "unknown", "prune-namespace": "red"}


def test_a_scaled_object_brings_the_live_count_along():
    scaled = manifest("keda.sh/v1alpha1", "ScaledObject", "web", spec={"scaleTargetRef": {"name": "web"}})
    live = running(deployment("web", replicas=7), "e1")
    assert pod_count(move(WEB, live=live).handover) == 1
    assert pod_count(move(WEB, along=[scaled], live=live).handover) == 7


def test_a_workload_that_must_run_beside_it_is_asked_about():
    cache = deployment("cache", affinity=cases.beside("web"))
    twin = deployment("web-2")
    twin["spec"]["template"]["metadata"]["labels"] = {"app": "web"}
    assert rules(move(WEB, staying=[cache])) == {"followers": "unknown"}
    assert rules(move(WEB, staying=[cache, twin])) == {}
    assert "followers" not in rules(move(WEB, along=[cache]))


def test_an_affinity_to_pods_that_another_move_takes_away_is_a_question():
    case = move(deployment("cache", affinity=cases.beside("web")), live_there=running(WEB, "w1"))
    away = replace(move(WEB), source=case.target, target=replace(case.source, name="north"))
    assert rules(case) == {}
    assert rules(replace(case, earlier=(away,))) == {"order": "unknown"}


def test_an_openshift_project_keeps_its_pods_to_its_nodes():
    project = manifest("v1", "Namespace", "shop", None, None, {"openshift.io/node-selector": "pool=shop"})
    project = scrub(project, kind_at("Namespace"), ())
    assert cases.verdict(WEB, node("a"), project) is False
    assert cases.verdict(WEB, node("a", labels={"pool": "shop"}), project) is True


@pytest.mark.parametrize(("minutes", "expected"), [(10, {"do-not-evict": "red"}), (40, {})])
def test_do_not_disrupt_with_a_duration_protects_young_pods(minutes, expected):
    live, pod = running(WEB, "e1")
    pod["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "30m"}
    pod["status"]["startTime"] = (NOW - timedelta(minutes=minutes)).isoformat()
    assert rules(move(WEB, live=[live, pod])) == expected


def test_a_live_claim_counts_where_the_repo_has_scratch_of_the_same_name():
    declared = deployment("web", volumes=[{"name": "data", "emptyDir": {}}])
    live = deployment("web", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "files"}}])
    assert rules(move(declared, live=running(live, "e1"))) == {"data": "red", "live-differs": "unknown"}


@pytest.mark.parametrize(
    ("path", "rule"), [("/processed", "data"), ("/system", "data"), ("/proc", "node-bound")]
)
def test_only_the_kernels_own_folders_are_not_data(path, rule):
    app = container(volumeMounts=[{"name": "v", "mountPath": "/v"}])
    web = deployment("web", containers=[app], volumes=[{"name": "v", "hostPath": {"path": path}}])
    assert list(rules(move(web))) == [rule]


@pytest.mark.parametrize(("status", "expected"), [({"active": 1}, False), ({"active": 1, "ready": 1}, True)])
def test_the_second_stage_waits_for_a_jobs_pod(status, expected):
    job = manifest("batch/v1", "Job", "import", spec={"template": WEB["spec"]["template"]})
    assert cases.verdict(job, node("a"), job | {"status": status}, stage="remove") is expected


def test_the_second_stage_waits_for_a_rollouts_controller():
    rollout = WEB | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    live, pod = running(rollout, "a")
    live["metadata"]["generation"], live["status"]["observedGeneration"] = 2, "1"
    assert cases.verdict(rollout, node("a"), live, pod, stage="remove") is False


def listed_by_pods(workload, pods):
    return seen_as(move(workload, live=pods), "source", origin="list")


def test_a_count_that_the_manifest_leaves_open_is_the_live_one():
    open_ended = deployment("web")
    del open_ended["spec"]["replicas"]
    live, *pods = running(deployment("web", replicas=7), "e1")
    assert pod_count(move(open_ended, live=[live, *pods]).handover) == 7
    assert pod_count(listed_by_pods(open_ended, pods).handover) == 7


def test_a_list_of_pods_alone_shows_a_rollout_and_a_namesake():
    web = deployment("web", replicas=2)
    pods = running(web, "e1")[1:]
    assert rules(listed_by_pods(web, pods)) == {}
    case = seen_as(move(web, live_there=running(web, "w1")[1:]), "target", origin="list")
    assert rules(case) == {"name-clash": "red"}
    for pod, revision in zip(pods, "ab", strict=True):
        pod["metadata"]["labels"] = {"app": "web", "pod-template-hash": revision}
    assert rules(listed_by_pods(web, pods)) == {"rollout": "red"}


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("postgres://pg.data.svc.cluster.local/shop", {"callees": "unknown"}),
        ("https://kubernetes.default.svc", {}),
        ("https://api.example.com", {}),
    ],
)
def test_where_a_list_has_no_services_a_full_service_name_is_a_call(address, expected):
    web = caller("web", URL=address)
    assert rules(listed_by_pods(web, running(web, "e1"))) == expected


def test_a_service_without_pods_that_stays_behind_is_asked_about():
    alias = manifest("v1", "Service", "pg", spec={"type": "ExternalName", "externalName": "pg.example.com"})
    assert rules(move(caller("web", DB="pg:5432"), staying=[alias])) == {"callees": "unknown"}


def test_a_live_service_that_the_repo_does_not_declare_is_asked_about():
    live = [running(WEB, "e1"), service("web")]
    assert rules(move(WEB, live=live)) == {"undeclared-service": "unknown"}
    assert rules(move(WEB, along=[service("web")], live=live), "risk") == {"gap": "risk"}


def test_what_the_target_is_yet_to_sync_is_a_question_only_where_room_is_short():
    web = deployment("web", cpu=2)
    assert rules(move(web, there=[deployment("batch", cpu=1)])) == {}
    assert rules(move(web, there=[deployment("batch", cpu=3)])) == {"promised": "unknown"}


def test_calls_are_followed_through_an_external_name():
    alias = manifest("v1", "Service", "www", spec={"type": "ExternalName", "externalName": "web.shop.svc"})
    cart = caller("cart", URL="http://www")
    assert rules(move(WEB, along=[service("web")], staying=[alias, cart])) == {"callers": "unknown"}
    assert rules(move(cart, along=[alias], staying=[WEB, service("web")])) == {"callees": "unknown"}


def test_where_a_list_has_no_crds_an_api_that_the_target_already_uses_is_served():
    monitor, older = (manifest("monitoring.coreos.com/v1", "PodMonitor", name) for name in ("web", "cart"))
    assert rules(seen_as(move(WEB, along=[monitor]), "target", origin="list")) == {"api": "unknown"}
    assert rules(seen_as(move(WEB, along=[monitor], there=[older]), "target", origin="list")) == {}
