"""Each thing that a leeway report can show: the right response is made, and the wrong one is not."""

import pytest

from evenkeel import delivery
from evenkeel.graph.pods import REGION
from evenkeel.model.objects import pod_spec, ref_of
from tests.builders.clusters import ZONE, deployment, namespace, node, pod, running, state
from tests.builders.drift import (
    database,
    drafted,
    finding,
    node_affinity,
    one_of,
    pin_finding,
    pinned,
    report,
    scanned,
    spread,
    spread_finding,
    starved,
    two_zones,
    workspace,
)

WEB, API = deployment("web", 2), pinned("api")
POOLED = deployment("ledger", 2, nodeSelector={"pool": "finance"})


@pytest.fixture
def respond(tmp_path):
    def run(workload, *findings, live=None, nodes=None, **cluster):
        east = state("east", nodes or two_zones(), live or running(workload, "a1"))
        ws = workspace(tmp_path, {"east": [workload]}, east)
        draft = drafted(ws, report(scanned(*findings, **cluster)))
        return draft, delivery.declared(draft.tree, ws.config, "east")[ref_of(workload)]

    return run


def recommendation(draft, name=None):
    """The finding, of a draft that changes nothing."""
    assert not draft.steps and not draft.tree.changes_since(draft.base)
    assert draft.decision.decision == "nothing_to_do"
    [found] = [each for each in draft.evidence.findings if name in (None, each.subject.name)]
    assert found.action == "recommend"
    return found


def test_a_conflicting_pin_is_lifted_and_the_report_s_yaml_is_not_applied(respond):
    suggestion = {
        "kind": "manifest_patch",
        "yaml": "spec: {replicas: 99}",
        "command": "kubectl delete ns shop",
    }
    draft, after = respond(API, pin_finding(API) | {"remediation": suggestion})
    assert after == deployment("api", 2, topologySpreadConstraints=spread("api"))
    [found] = draft.evidence.findings
    assert (found.category, found.action, found.blast_radius) == (
        "scheduling",
        "edit",
        "2/2 running in a (100%)",
    )
    assert draft.decision.decision == "proceed"
    assert "spec.template.spec.affinity" in draft.evidence.proofs[0].summary
    assert any("counts old pods" in risk for risk in draft.evidence.risks)
    assert "kubectl" not in draft.decision.model_dump_json()


def test_a_restart_is_recommended_and_not_brought_about(respond):
    workload = deployment("web", 2, topologySpreadConstraints=spread("web"))
    found = recommendation(respond(workload, finding(workload, "constraint_ignored", "rollout_restart"))[0])
    assert found.category == "scheduling"
    assert "Restart" in found.response


def test_a_missing_constraint_is_built_from_the_real_selector(respond):
    workload = deployment("web", 2)
    selector = {
        "matchLabels": {"name": "site"},
        "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}],
    }
    workload["spec"]["selector"], workload["spec"]["template"]["metadata"]["labels"] = (
        selector,
        {"name": "site"},
    )
    draft, after = respond(workload, spread_finding(workload))
    added = spread("web", labelSelector=selector, matchLabelKeys=["pod-template-hash"])
    assert pod_spec(after) == pod_spec(workload) | {"topologySpreadConstraints": added}
    assert [(each.category, each.action) for each in draft.evidence.findings] == [("scheduling", "edit")]


def test_no_constraint_is_added_where_the_template_has_one(respond):
    workload = deployment(
        "web", 2, topologySpreadConstraints=spread("web", topologyKey="kubernetes.io/hostname")
    )
    assert "already has" in recommendation(respond(workload, spread_finding(workload))[0]).response


def test_no_constraint_is_added_where_no_other_zone_is_usable(respond):
    nodes = two_zones(taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert "no other zone" in recommendation(respond(WEB, spread_finding(WEB), nodes=nodes)[0]).response


@pytest.mark.parametrize(("workload", "reported"), [(WEB, spread_finding), (API, pin_finding)])
def test_nothing_is_edited_where_the_other_zone_is_full(respond, workload, reported):
    nodes = [*two_zones(), pod("hog", "b1", cpu="4")]
    assert "room" in recommendation(respond(workload, reported(workload), nodes=nodes)[0]).response


def test_zonal_volumes_get_no_spread_whatever_the_report_calls_them(respond):
    workload, live = database("db", "a", "a1")
    found = recommendation(
        respond(workload, finding(workload, "volume_pinning", "storage_topology"), live=live)[0]
    )
    assert found.category == "volume"
    assert "regional storage" in found.response
    assert (
        "data-db-0 is in a"
        in recommendation(respond(workload, spread_finding(workload), live=live)[0]).response
    )


def shortfall(workload):
    factors = ["3 pods Pending with FailedScheduling: 1 Insufficient cpu"]
    return finding(
        workload, "domain_capacity_shortfall", "cluster_capacity", counts=(1, 0), contributingFactors=factors
    )


def test_a_shortfall_leaves_the_constraint_alone(respond):
    workload, live = starved("batch", "a1")
    found = recommendation(respond(workload, shortfall(workload), live=live)[0])
    assert (found.category, found.blast_radius, found.pending) == ("capacity", "1/1 running in a (100%)", 3)
    assert "Add nodes" in found.response


def test_pods_that_wait_for_something_else_are_no_shortfall(respond):
    workload, live = starved("batch", "a1")
    for waiting in live[2:]:
        waiting["status"]["conditions"][0]["message"] = "1 node(s) didn't have free ports."
    assert "other than room" in recommendation(respond(workload, shortfall(workload), live=live)[0]).response


def test_pods_that_are_spread_as_far_as_their_pin_allows_get_no_constraint(respond):
    workload = deployment("web", 4, affinity=node_affinity([one_of(ZONE, "a", "b")]))
    nodes, live = [*two_zones(), node("c1", zone="c")], running(workload, "a1", "b1")
    draft, _ = respond(workload, spread_finding(workload), live=live, nodes=nodes)
    assert "already spread" in recommendation(draft).response


@pytest.mark.parametrize("cpu", ["16", "4"])
def test_a_shortfall_moves_only_to_a_cluster_with_room(tmp_path, cpu):
    workload, live = starved("batch", "a1")
    east = state("east", two_zones(cpu="1"), live)
    west = state("west", namespace(), node("a1", cpu, zone="a"), node("b1", cpu, zone="b"))
    ws = workspace(tmp_path, {"east": [workload], "west": []}, east, west)
    draft = drafted(ws, report(scanned(shortfall(workload))))
    if cpu == "4":
        assert "a move fails its checks" in recommendation(draft).response
        assert not draft.evidence.moves
    else:
        assert [each.action for each in draft.evidence.findings] == ["move"], draft.evidence.findings
        assert draft.decision.decision == "proceed"
        assert delivery.declared(draft.tree, ws.config, "west") == {ref_of(workload): workload}
        assert not delivery.declared(draft.tree, ws.config, "east")


@pytest.mark.parametrize(
    ("cause", "second", "words"),
    [("taint_exclusion", {"unschedulable": True}, "Uncordon"), ("domain_outage", {"ready": False}, "outage")],
)
def test_a_lost_zone_is_reported_and_its_workloads_are_not_edited(respond, cause, second, words):
    zone = finding("b", cause, "cluster_nodes", counts=())
    draft, _ = respond(WEB, zone, spread_finding(WEB), nodes=two_zones(**second), usable=(1, 0))
    assert (recommendation(draft, "b").category, recommendation(draft, "web").category) == (
        "capacity",
        "capacity",
    )
    assert words in recommendation(draft, "b").response
    assert "not a measure of drift" in recommendation(draft, "web").blast_radius


def test_a_zone_that_has_recovered_since_the_report_still_brings_no_edit(respond):
    draft, _ = respond(WEB, finding("b", "domain_outage", "cluster_nodes", counts=()), spread_finding(WEB))
    assert "b has ready nodes" in recommendation(draft, "b").response


@pytest.mark.parametrize("findings", [[finding(POOLED, "selector_confined", "cluster_nodes")], []])
def test_a_one_zone_pool_is_neither_widened_nor_spread_even_where_the_report_is_silent(respond, findings):
    found = recommendation(respond(POOLED, *findings)[0])
    assert (found.category, found.blast_radius) == ("node-pool", "2/2 running in a (100%)")
    assert "more zones" in found.response


@pytest.mark.parametrize(
    ("workload", "reported"),
    [(POOLED, spread_finding), (pinned("api", nodeSelector={"pool": "finance"}), pin_finding)],
)
def test_a_one_zone_pool_is_not_edited_where_the_report_takes_it_for_another_cause(
    respond, workload, reported
):
    found = recommendation(respond(workload, reported(workload))[0])
    assert found.category == "node-pool"
    assert "Not confirmed" in found.response


@pytest.mark.parametrize(
    ("cause", "remediation"),
    [
        ("consolidation", "manifest_patch"),
        ("rollout_bias", "rollout_restart"),
        ("unknown", "platform_managed"),
        ("unknown", "something_new"),
        ("solar_flare", "manifest_patch"),
    ],
)
def test_anything_else_is_passed_on_and_no_edit_is_guessed(respond, cause, remediation):
    found = recommendation(
        respond(WEB, finding(WEB, cause, remediation, intent="cluster-default-assumed"))[0]
    )
    assert (found.category, found.cause, found.response) == (
        None,
        cause,
        f"What leeway suggests for {cause}.",
    )


def test_an_unscanned_cluster_is_not_clean_and_its_findings_are_not_read(respond):
    draft, after = respond(WEB, spread_finding(WEB), status="error", error="i/o timeout")
    assert (after, draft.evidence.unscanned, draft.evidence.findings) == (WEB, ("east",), ())
    assert "i/o timeout" in draft.evidence.notes[0]


def test_with_one_zone_in_the_census_nothing_is_spread(respond):
    assert "one zone" in recommendation(respond(WEB, spread_finding(WEB), usable=(1,))[0]).response


def test_skew_between_regions_means_nothing_in_a_regional_cluster(respond):
    census = {REGION: {"us-east1": {"usable": 2}}, ZONE: scanned()["domains"][ZONE]}
    draft, after = respond(WEB, spread_finding(WEB, topologyKey=REGION), domains=census)
    assert (after, draft.evidence.findings) == (WEB, ())
    assert "one region" in draft.evidence.notes[0]


def test_skew_on_another_key_or_in_a_passing_state_brings_no_edit(respond):
    assert recommendation(respond(WEB, spread_finding(WEB, topologyKey="rack"))[0]).category is None
    assert (
        "node-drain" in recommendation(respond(WEB, spread_finding(WEB, transient="node-drain"))[0]).response
    )


def test_a_finding_about_a_compute_class_is_passed_on(respond):
    rank = {
        "subject": {"kind": "PreferenceAxis", "name": "gold"},
        "rule": "last-rank",
        "reason": "on spot nodes",
    }
    assert recommendation(respond(WEB, rank_findings=[rank])[0]).response == "on spot nodes"
