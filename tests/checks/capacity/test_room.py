"""Room on the target: refusals in words, room that is promised, the reserve, headroom and autoscalers."""

from dataclasses import replace

import pytest

from evenkeel.checks.scheduler.arrivals import demand, down_at_once, pod_count
from evenkeel.graph.node_filters import eligible_nodes
from evenkeel.graph.pods import REQUIRED
from evenkeel.model.objects import with_field
from evenkeel.model.verdict import verdict_of
from tests.builders.clusters import ZONE, container, deployment, manifest, node, pod, running, state
from tests.builders.moves import assess, edited, graph
from tests.checks.capacity.cases import HOST, apart, beside, card, move, said, spread, verdict

GPU_TAINT = [{"key": "gpu", "value": "true", "effect": "NoSchedule"}]


def hpa(least, most):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": least,
        "maxReplicas": most,
    }
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


def test_a_plain_app_raises_no_question():
    result = card(deployment("web", 2, cpu=1, memory="1Gi"), node("a"), reserve=10)
    assert (result.can_host, result.constraints, result.confidence) == (True, (), "high")
    assert (result.headroom_after.cpu_vcpu, result.headroom_after.memory_gib) == (2, 14)


def test_a_refusal_counts_nodes_by_reason_and_says_what_would_fix_it():
    nodes = [node(name) for name in "abcd"] + [node(name, taints=GPU_TAINT) for name in "ef"]
    busy = [pod(name, name, cpu=cpu) for name, cpu in zip("abcd", ["1200m", "1200m", 2, 4], strict=True)]
    assert card(deployment("web", 5, cpu=2), nodes, busy).constraints == (
        "west fits 3 of 5 replicas of shop/Deployment/web: 4 nodes lack CPU, 2 carry the taint gpu=true. "
        "Free 1.2 CPU on each of 2 nodes, or tolerate gpu=true, or try another cluster.",
    )


def test_a_stray_pod_with_its_labels_is_not_one_of_the_arriving_replicas():
    stray = pod("stray", "a", cpu=1, labels={"app": "web"})
    assert "fits 3 of 4 replicas" in said(card(deployment("web", 4, cpu=1), node("a"), stray))


def test_a_full_zone_holds_the_others_back():
    web = deployment("web", 4, cpu=1, topologySpreadConstraints=[spread(ZONE)])
    result = card(web, node("a", 8, zone="a"), node("b", 1, zone="b"))
    assert "fits 3 of 4" in said(result)
    assert f"1 node would break its spread over {ZONE}, 1 lacks CPU" in said(result)


def test_spread_over_zones_and_nodes_is_settled_on_a_larger_cluster():
    web = deployment("web", 40, topologySpreadConstraints=[spread(ZONE), spread(HOST)])
    assert verdict(web, [node(f"n{index}", zone="abc"[index % 3]) for index in range(30)]) is True


def test_only_healthy_nodes_count():
    pressed = node("pressed")
    pressed["status"]["conditions"].append({"type": "DiskPressure", "status": "True"})
    nodes = [node("down", ready=False), pressed, node("drained", unschedulable=True)]
    assert "1 node is not ready, 1 is cordoned, 1 reports DiskPressure" in said(
        card(deployment("web"), nodes)
    )
    assert eligible_nodes({}, state("west", nodes, node("fine"))) == [node("fine")]
    assert verdict(deployment("web", nodeName="gone"), node("a")) is False


@pytest.mark.parametrize(("waiting", "expected"), [(1, True), (2, False), (64, True)])
def test_pending_pods_take_room_unless_they_fit_nowhere(waiting, expected):
    assert verdict(deployment("web", 3, cpu=1), node("a"), pod("waiting", cpu=waiting)) is expected


def test_no_green_where_the_order_decides():
    nodes = [node("large", 4), node("small", 1)]
    result = card(deployment("web", cpu=4), nodes, pod("waiting", cpu=1))
    assert result.can_host is None
    assert "depends on the placing of 1 Pending pod" in said(result)


def test_no_red_where_a_rival_could_leave_the_spread_alone():
    web = deployment("web", 5, cpu=1, topologySpreadConstraints=[spread(ZONE)])
    assert verdict(web, node("a", 2, zone="a"), node("b", 8, zone="b"), pod("waiting", cpu=1)) is None


def test_a_small_move_may_not_crowd_out_an_earlier_large_one():
    result = card(
        deployment("web", cpu=1),
        node("large", 4),
        node("small", 1),
        earlier=(move(deployment("big", cpu=4)),),
    )
    assert result.can_host is None
    assert "promised to shop/Deployment/big" in said(result)


def test_many_small_promises_do_not_rule_out_a_large_pod():
    earlier = tuple(move(deployment(f"small-{index}", 5)) for index in range(20))
    assert (
        verdict(deployment("web", cpu=2), [node(f"n{index}") for index in range(10)], earlier=earlier) is True
    )


def test_a_promise_that_has_arrived_is_counted_once():
    first = deployment("first", cpu=2)
    assert verdict(deployment("web", cpu=2), node("a"), running(first, "a"), earlier=(move(first),)) is True


def test_workloads_that_move_together_share_the_room():
    assert verdict(deployment("web", cpu=3), node("a"), brings=[deployment("cache", cpu=3)]) is False


def test_affinity_to_a_workload_that_moves_along_is_a_question():
    web = deployment("web", affinity=beside("cache"))
    assert verdict(web, node("a")) is False
    assert verdict(web, node("a"), brings=[deployment("cache")]) is None


def test_replicas_that_follow_the_first_need_room_wherever_it_lands():
    web = deployment("web", 3, cpu=1, affinity=beside("web"))
    assert verdict(web, node("a", 3), node("b", 4)) is True
    assert verdict(web, node("a", 2), node("b", 4)) is None
    assert verdict(web, node("a", 2), node("b", 2)) is False


@pytest.mark.parametrize(("cpu", "expected"), [("3600m", True), ("3601m", False)])
def test_the_reserve_stays_free(cpu, expected):
    assert verdict(deployment("web", cpu=cpu), node("a"), node("down", ready=False), reserve=10) is expected


def test_the_reserve_does_not_block_a_rollback_but_a_lack_of_room_does():
    result = card(deployment("web", cpu=4), node("a"), reserve=10, withdrawal=True)
    assert (result.can_host, "under its 10% reserve" in said(result)) == (True, True)
    assert verdict(deployment("web", cpu=5), node("a"), reserve=10, withdrawal=True) is False


def test_an_autoscaler_is_a_question_and_not_room():
    status = manifest("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system")
    result = card(deployment("web", 5, cpu=1), node("a"), status)
    assert result.can_host is None
    assert "west runs the cluster autoscaler" in result.constraints[0]


def test_an_hpa_brings_the_live_count_and_shows_its_headroom():
    web = deployment("web", cpu=1)
    del web["spec"]["replicas"]
    assert pod_count(move(web).handover) == 1
    assert pod_count(move(web, brings=[hpa(2, 9)]).handover) == 2
    case = move(web, node("a"), brings=[hpa(2, 9)], source=running(deployment("web", 4), "x"))
    assert demand(case.handover)["cpu"] == 4000
    result = assess(case).can_host
    assert result.can_host is None
    assert "sure room for 4 replicas of shop/Deployment/web, but its HPA may ask for 9" in said(result)
    assert "sure room for 0 of the 1 extra pod of a rolling update" in said(result)


def test_sidecars_on_the_sources_pods_are_counted():
    web = deployment("web", 2, cpu=2)
    live = running(web, "x")
    live[1]["spec"]["containers"] = [*live[1]["spec"]["containers"], container("proxy")]
    assert verdict(web, node("a")) is True
    result = card(web, node("a"), source=live)
    assert result.can_host is False
    assert "also run proxy" in said(result)


def test_the_second_stage_waits_for_a_ready_copy():
    web = deployment("web", 2, cpu=2)
    live, *pods = running(web, "a")
    assert verdict(web, node("a"), live, pods, stage="remove") is True
    assert verdict(web, node("a"), stage="remove") is False
    starting = live | {"status": {"readyReplicas": 1}}
    assert "1 of 2 replicas are ready" in said(card(web, node("a"), starting, pods, stage="remove"))


def test_a_singleton_that_stops_first_is_judged_on_room():
    case = move(deployment("web"), node("a"), stage="remove")
    assert assess(replace(case, target=graph(case.target, declared={}))).can_host.can_host is True


def test_a_withdrawal_may_find_its_old_copy():
    web = deployment("web", 2, cpu=2)
    assert verdict(web, node("a"), running(web, "a"), withdrawal=True) is True


@pytest.mark.parametrize(
    ("nodes", "replicas", "expected"),
    [("abc", 2, True), ("ab", 2, False), ("abcd", 4, True), ("abc", 4, False)],
)
def test_a_new_rule_needs_room_for_its_rollout(nodes, replicas, expected):
    """Under four replicas, the default strategy lets no pod go before its successor is ready."""
    current, updated = deployment("web", replicas), deployment("web", replicas, affinity=apart("web"))
    case = move(current, [node(name) for name in nodes], running(current, "a", "b"))
    assert verdict_of(edited(case.target, [(current, updated)], case.config)["web"]) is expected


def recreated(labels=None, **pod_spec):
    web = with_field(deployment("web", **pod_spec), "spec.strategy", {"type": "Recreate"})
    return with_field(web, "spec.template.metadata.labels", {"app": "web", **(labels or {})})


def verdict_on_edit(current, updated, *others, taints=()):
    case = move(current, node("a", taints=list(taints)), running(current, "a"), others)
    return verdict_of(edited(case.target, [(current, updated)], case.config)["web"])


@pytest.mark.parametrize(("tier", "expected"), [("db", False), ("front", True)])
def test_a_new_label_may_be_one_that_a_running_pod_repels(tier, expected):
    term = {"labelSelector": {"matchLabels": {"tier": "db"}}, "topologyKey": HOST}
    guard = pod("guard", "a", affinity={"podAntiAffinity": {REQUIRED: [term]}})
    assert verdict_on_edit(recreated(), recreated({"tier": tier}), guard) is expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"protocol": "UDP"}, False), ({"hostIP": "10.0.0.2"}, False), ({"name": "dns"}, True)],
)
def test_a_host_port_may_be_taken_on_another_protocol_or_address(change, expected):
    def listening(*changes):
        port = {"containerPort": 53, "hostPort": 53, "hostIP": "10.0.0.1"}
        return [container("dns", ports=[port | each for each in changes])]

    other = pod("other", "a", containers=listening({"protocol": "UDP"}, {"hostIP": "10.0.0.2"}))
    current, updated = recreated(containers=listening({})), recreated(containers=listening(change))
    assert verdict_on_edit(current, updated, other) is expected


@pytest.mark.parametrize(("tolerations", "expected"), [([], False), (GPU_TAINT, True)])
def test_a_restarted_pod_cannot_return_to_a_node_that_was_tainted_since(tolerations, expected):
    current, updated = (recreated(labels, tolerations=tolerations) for labels in ({}, {"version": "2"}))
    assert verdict_on_edit(current, updated, taints=GPU_TAINT) is expected


@pytest.mark.parametrize(("selector", "expected"), [({"disk": "ssd"}, False), ({HOST: "a"}, True)])
def test_a_restarted_pod_cannot_return_to_a_node_that_lost_its_label(selector, expected):
    current, updated = (recreated(labels, nodeSelector=selector) for labels in ({}, {"version": "2"}))
    assert verdict_on_edit(current, updated) is expected


@pytest.mark.parametrize(("stated", "expected"), [(None, 1), (2, 2), (9, 3), ("50%", 2), ("100%", 3)])
def test_a_daemon_set_takes_down_as_many_pods_as_its_strategy_allows(stated, expected):
    spec = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": stated}}}
    assert down_at_once(manifest("apps/v1", "DaemonSet", "proxy", spec=spec), 3) == expected


@pytest.mark.parametrize(("stated", "expected"), [(None, 1), (2, 2), ("10%", 1), ("50%", 1), ("100%", 3)])
def test_a_stateful_set_does_too_and_rounds_down(stated, expected):
    spec = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": stated}}}
    assert down_at_once(manifest("apps/v1", "StatefulSet", "db", spec=spec), 3) == expected
