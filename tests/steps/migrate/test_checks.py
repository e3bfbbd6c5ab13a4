"""What stops a migration, and what is asked first."""

from datetime import timedelta

import pytest

from evenkeel.checks.hubs.case import MANAGED_CLUSTER, POLICY
from evenkeel.model.objects import with_field
from tests.builders.clusters import manifest, pod
from tests.builders.hubs import IS_HUB, Hubs, managed, many, policy
from tests.builders.placements import application
from tests.builders.scenes import said


@pytest.fixture
def hubs(tmp_path):
    return Hubs(tmp_path, {"hub-a": many("a", 6), "hub-b": many("b", 6)}, {"hub-b": {"capacity": 10}})


def test_the_whole_move_must_fit_and_not_only_its_first_batch(hubs):
    assert "room for 4, not 5" in hubs.migrate(count=5, batch_size=1).blockers[0]
    assert "ends at 100%" in hubs.migrate(count=4, batch_size=1).risks[0]


def test_a_target_whose_nodes_are_full_is_red(hubs):
    hubs.objects["hub-b"].append(pod("search", "hub-b-1", cpu=7))
    assert "88% of cpu" in hubs.migrate(count=1).blockers[0]


@pytest.mark.parametrize(
    "entries", [[], [managed("hub-b")], [managed("hub-b", None, IS_HUB, available=False)]]
)
def test_the_global_hub_must_have_both_as_available_hubs(hubs, entries):
    hubs.objects["management"] = [managed("hub-a", annotations=IS_HUB), *entries]
    (blocker,) = hubs.migrate(count=1).blockers
    assert "hub-b" in blocker


@pytest.mark.parametrize("on_target", [[], policy("audit", disabled=True)])
def test_a_policy_that_the_target_lacks_is_a_question(hubs, on_target):
    hubs.objects["hub-a"] += policy("audit", {"a-000": "Compliant"}) + policy("other", {"a-005": "Compliant"})
    hubs.objects["hub-b"] += on_target
    (question,) = hubs.migrate(count=2).questions
    assert "policies.audit governs a-000" in question.text
    assert hubs.migrate(count=2, accepted=[question.id]).decision == "proceed"


@pytest.mark.parametrize(
    ("name", "fields", "rule"),
    [
        ("hub-b", {"unreadable": {MANAGED_CLUSTER: "forbidden"}}, "hub-unscanned"),
        ("hub-b", {"unreadable": {POLICY: "forbidden"}}, "policies-unreadable"),
        ("hub-a", {"unreadable": {POLICY: "forbidden"}}, "policies-unreadable"),
        ("hub-b", {"unreadable": {"Pod": "forbidden"}}, "hub-load-unknown"),
        ("management", {"unreadable": {MANAGED_CLUSTER: "forbidden"}}, "global-hub-unscanned"),
    ],
)
def test_what_cannot_be_read_is_a_question(hubs, name, fields, rule):
    hubs.fields[name] = fields
    decision = hubs.migrate(count=1)
    assert (decision.decision, [each.id[:-9] for each in decision.questions]) == ("needs_input", [rule])


def test_old_state_is_a_question(hubs):
    hubs.fields["hub-a"] = {"taken_at": hubs.now() - timedelta(days=2)}
    assert "max_state_age" in hubs.migrate(count=1).questions[0].text


def test_an_answer_cannot_stand_in_for_the_list_to_choose_from(hubs):
    hubs.down.add("hub-a")
    answers = [each.id for each in hubs.migrate(count=1).questions]
    assert hubs.migrate(count=1, accepted=answers).decision == "blocked"
    named = hubs.migrate(clusters=("a-000",))
    assert named.decision == "needs_input"
    assert (
        hubs.migrate(clusters=("a-000",), accepted=[each.id for each in named.questions]).decision
        == "proceed"
    )


def test_one_migration_at_a_time_changes_a_hub(hubs):
    first = hubs.migrate(count=1)
    assert "Finish or abort it first" in said(hubs.migrate("hub-b", "hub-a", count=1))
    hubs.merged(first)
    hubs.run("Deploying")
    hubs.order("abort", first)
    assert "has not ended" in said(hubs.migrate("hub-b", "hub-a", count=1))


def test_approval_checks_the_reviewed_clusters_again(hubs):
    proposed = hubs.migrate(count=2)
    hubs.clusters["hub-a"]["a-001"] = managed("a-001", available=False)
    assert hubs.order("approve", proposed).blockers == (
        "The controller would refuse a-001: it is not available.",
    )


def test_a_policy_that_only_one_hub_enforces_is_a_question(hubs):
    hubs.objects["hub-a"] += policy("audit", {"a-000": "Compliant"}, remediationAction="inform")
    hubs.objects["hub-b"] += policy("audit", remediationAction="Enforce")
    (question,) = hubs.migrate(clusters=("a-000",)).questions
    assert "enforced on hub-b alone" in question.text


def test_a_list_without_policies_is_a_question_only_for_a_cluster_that_runs_their_add_on(hubs):
    addon = {"feature.open-cluster-management.io/addon-governance-policy-framework": "available"}
    hubs.fields["hub-a"], hubs.clusters["hub-a"]["a-000"] = {"origin": "list"}, managed("a-000", addon)
    assert [each.rule for each in hubs.migrate(clusters=("a-000",)).questions] == ["policies-unreadable"]
    assert hubs.migrate(clusters=("a-001",)).decision == "proceed"


@pytest.mark.parametrize(
    ("labels", "marks", "asked"),
    [
        (None, {"evenkeel.dev/pin": "yes"}, ["annotation"]),
        ({"evenkeel.dev/pin": "true"}, None, ["annotation"]),
        (None, {"evenkeel.dev/pin": "false"}, []),
    ],
)
def test_a_pin_that_has_no_effect_is_a_question(hubs, labels, marks, asked):
    hubs.clusters["hub-a"]["a-000"] = managed("a-000", labels, marks)
    assert [each.rule for each in hubs.migrate(count=1).questions] == asked


def test_a_cluster_that_was_pinned_during_the_review_stays(hubs):
    proposed = hubs.migrate(count=2)
    hubs.clusters["hub-a"]["a-001"] = managed("a-001", None, {"evenkeel.dev/pin": "true"})
    assert [each.rule for each in hubs.order("approve", proposed).reds] == ["pinned"]


@pytest.mark.parametrize(("revision", "asked"), [("main", []), ("v1.2.0", ["sync-held"])])
def test_a_migration_that_its_sync_would_not_apply_is_a_question(tmp_path, revision, asked):
    sync = application("fleet", "fleet", "https://kubernetes.default.svc")
    files = {"fleet/sync.yaml": with_field(sync, "spec.source.targetRevision", revision)}
    hubs = Hubs(tmp_path, {"hub-a": many("a", 2), "hub-b": []}, files=files)
    assert [each.rule for each in hubs.migrate(clusters=("a-000",)).questions] == asked


@pytest.mark.parametrize(
    ("selected", "is_on_target", "rules"),
    [("edge", False, ["placement-missing"]), ("edge", True, []), ("other", False, [])],
)
def test_a_placement_that_deploys_to_a_cluster_has_to_be_on_the_target(
    tmp_path, selected, is_on_target, rules
):
    group = "cluster.open-cluster-management.io"
    hubs = Hubs(tmp_path, {"hub-a": [managed("edge"), managed("other")], "hub-b": []})
    decision = manifest(f"{group}/v1beta1", "PlacementDecision", "apps-1", "argocd")
    decision["metadata"]["labels"] = {f"{group}/placement": "apps"}
    hubs.objects["hub-a"].append(decision | {"status": {"decisions": [{"clusterName": selected}]}})
    hubs.objects["hub-b"] += [manifest(f"{group}/v1beta1", "Placement", "apps", "argocd")] * is_on_target
    assert [each.rule for each in hubs.migrate(clusters=("edge",)).questions] == rules
