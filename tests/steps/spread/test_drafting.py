import re
from datetime import timedelta

import pytest

from evenkeel import delivery
from evenkeel.model.errors import BadInput
from evenkeel.model.ledger import Ledger
from evenkeel.model.objects import ref_of
from evenkeel.model.steps import MoveStep
from evenkeel.proposals.drafting.requests import base_tree
from evenkeel.reports.leeway import parse_incident
from evenkeel.steps.draft import Draft
from evenkeel.steps.move.drafting import draft_move
from evenkeel.steps.spread.drift import draft_drift
from evenkeel.steps.spread.kind import FixStep, draft_fix, observe_fix
from tests.builders.clusters import NOW, deployment, running, state
from tests.builders.drift import (
    drafted,
    pin_finding,
    pinned,
    report,
    scanned,
    spread,
    spread_finding,
    two_zones,
    workspace,
)

WEB, API = deployment("web", 2), pinned("api")
SPREAD_WEB = deployment("web", 2, topologySpreadConstraints=spread("web"))
FIX = FixStep(cluster="east", workload=ref_of(WEB), fix="spread")
MOVE = MoveStep(workloads=(ref_of(WEB),), source="east", target="west")
REPORT = report(scanned(spread_finding(WEB)))


def east(*live, **fields):
    return state("east", two_zones(), live or running(WEB, "a1"), **fields)


def response(draft):
    [found] = draft.evidence.findings
    assert (found.action, draft.steps, draft.decision.decision) == ("recommend", (), "nothing_to_do")
    assert not draft.tree.changes_since(draft.base)
    return found.response


@pytest.mark.parametrize(
    ("declared", "states", "words"),
    [
        ([SPREAD_WEB], [east()], "as the repo declares it, its template already has a spread constraint"),
        ([API], [east()], "the repo does not declare shop/Deployment/web"),
        ([WEB], [east(running(SPREAD_WEB, "a1"))], "in the cluster, its template already has"),
        ([WEB], [east(running(WEB, "a1", "b1"))], "already spread over a, b"),
        ([WEB], [east(running(WEB, "a1", None))], "Pending"),
        ([WEB], [east(running(API, "a1"))], "the cluster has no shop/Deployment/web"),
        ([WEB], [east(unreadable={"Pod": "forbidden"})], "Pods cannot be read"),
        ([WEB], [], "east cannot be read (connection refused)"),
    ],
)
def test_what_the_repo_or_cluster_does_not_confirm_is_not_edited(tmp_path, declared, states, words):
    assert words in response(drafted(workspace(tmp_path, {"east": declared}, *states), REPORT))


def test_a_fix_in_doubt_waits_for_an_answer_without_holding_up_the_plan(tmp_path):
    ws = workspace(tmp_path, {"east": [WEB]}, east(taken_at=NOW - timedelta(days=3)))
    answers = re.findall(r"--accept ([\w-]+)", response(drafted(ws, REPORT)))
    answered = drafted(ws, REPORT, accepted=answers)
    assert (answered.steps, answered.decision.decision) == ((FIX,), "proceed")
    assert [question.id for question in answered.evidence.accepted] == answers


def test_a_rollout_that_cannot_start_is_a_recommendation_in_a_plan_and_a_blocker_in_a_record(tmp_path):
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "pods", "namespace": "shop"},
        "spec": {"hard": {"pods": "2"}},
        "status": {"hard": {"pods": "2"}, "used": {"pods": "2"}},
    }
    ws = workspace(tmp_path, {"east": [WEB]}, east(running(WEB, "a1"), quota))
    assert "fails its checks" in response(drafted(ws, REPORT))
    assert draft_fix(ws, Draft.on(base_tree(ws)), FIX).decision.decision == "blocked"


def test_a_recorded_fix_is_rebuilt_to_the_same_files_or_blocked(tmp_path):
    ws = workspace(tmp_path, {"east": [WEB]}, east())
    planned, rebuilt = drafted(ws, REPORT), draft_fix(ws, Draft.on(base_tree(ws)), FIX)
    assert rebuilt.tree.changes_since(rebuilt.base) == planned.tree.changes_since(planned.base) != {}
    assert [found.action for found in rebuilt.evidence.findings] == ["edit"]
    assert "already has" in draft_fix(ws, Draft.on(planned.tree), FIX).decision.blockers[0]


@pytest.mark.parametrize(
    ("ledger", "words"),
    [
        (Ledger(refused=(FIX,)), "aborted or rolled back"),
        (Ledger(promised=(FIX,)), "another proposal"),
        (Ledger(promised=(MOVE,)), "another proposal"),
    ],
)
def test_earlier_proposals_are_honoured(tmp_path, ledger, words):
    assert words in response(drafted(workspace(tmp_path, {"east": [WEB]}, east()), REPORT, ledger=ledger))


def test_a_workload_that_the_draft_moves_is_not_edited(tmp_path):
    ws = workspace(tmp_path, {"east": [WEB], "west": []}, east(), state("west", two_zones()))
    draft = draft_drift(ws, draft_move(ws, Draft.on(base_tree(ws)), MOVE), [REPORT])
    assert (draft.steps, [found.action for found in draft.evidence.findings]) == ((MOVE,), ["move"])


def test_a_workload_is_edited_once_however_often_it_is_reported(tmp_path):
    again = report(scanned(spread_finding(WEB), spread_finding(WEB, kind="leeway.baseline_breach")))
    draft = drafted(workspace(tmp_path, {"east": [WEB]}, east()), REPORT, again)
    assert (draft.steps, [found.action for found in draft.evidence.findings]) == ((FIX,), ["edit", "edit"])


def test_the_newer_report_has_the_last_word(tmp_path):
    failed = report({"cluster": "east", "status": "error"}, time=NOW + timedelta(minutes=1))
    draft = drafted(workspace(tmp_path, {"east": [WEB]}, east()), failed, REPORT)
    assert (draft.steps, draft.evidence.unscanned) == ((), ("east",))


def test_an_old_report_is_refused_where_policy_says_so(tmp_path):
    ws = workspace(tmp_path, {"east": [WEB]}, east(), policy={"max_report_age": "1h"})
    with pytest.raises(BadInput, match=r"report\.json: is 2h old"):
        drafted(ws, report(scanned(), time=NOW - timedelta(hours=2)))


def test_an_incident_is_answered_alone_with_the_cluster_s_own_census(tmp_path):
    pooled = deployment("ledger", 2, nodeSelector={"pool": "finance"})
    incident = parse_incident({"cluster": "east", "leeway_finding": spread_finding(WEB)})
    ws = workspace(tmp_path, {"east": [WEB, pooled]}, east(running(WEB, "a1"), running(pooled, "a1")))
    assert [found.action for found in drafted(ws, incident).evidence.findings] == ["edit"]
    down = workspace(tmp_path, {"east": [WEB]}, state("east", two_zones(ready=False), running(WEB, "a1")))
    assert "b has no usable node" in response(drafted(down, incident))


@pytest.mark.parametrize(
    "names",
    [
        {"name": "prod"},
        {"name": "acme/us-east1/prod"},
        {"name": "prod", "source": "gke:acme/us-east1/prod"},
        {"name": "ours", "source": "kubeconfig:east-admin"},
    ],
)
def test_a_cluster_is_known_by_its_aliases_and_context(tmp_path, names):
    clusters = {"east": {"overlay": "east", "aliases": ["acme/us-east1/prod"], "context": "east-admin"}}
    ws = workspace(tmp_path, {"east": [WEB]}, east(), clusters=clusters)
    assert drafted(ws, report(scanned(spread_finding(WEB), **names))).steps == (FIX,)


@pytest.mark.parametrize("names", [{"name": "mars"}, {"name": "east", "source": "gke:other/us-east1/east"}])
def test_an_unknown_cluster_is_listed_with_its_findings(tmp_path, names):
    clusters = {"east": {"overlay": "east", "aliases": ["acme/us-east1/east"]}}
    ws = workspace(tmp_path, {"east": [WEB]}, east(), clusters=clusters)
    draft = drafted(ws, report(scanned(spread_finding(WEB), **names)))
    assert "no such cluster" in response(draft)
    assert f"{names['name']} is not in evenkeel.yaml" in draft.evidence.notes[0]


@pytest.mark.parametrize(
    "entries",
    [
        [scanned(name="prod")],
        [scanned(name="east", source="kubeconfig:west")],
        [scanned(name="east", source=f"gke:{project}/us-east1/east") for project in ("one", "two")],
    ],
)
def test_an_ambiguous_name_is_an_error(tmp_path, entries):
    clusters = {name: {"overlay": name, "aliases": [f"acme/{name}/prod"]} for name in ("east", "west")}
    with pytest.raises(BadInput, match="could be"):
        drafted(workspace(tmp_path, {}, clusters=clusters), report(*entries))


def test_without_a_report_the_same_fixes_are_on_offer(tmp_path):
    ws = workspace(tmp_path, {"east": [WEB, API]}, east(running(WEB, "a1"), running(API, "a1")))
    own, reported = drafted(ws), drafted(ws, report(scanned(spread_finding(WEB), pin_finding(API))))
    assert [step.fix for step in own.steps] == ["unpin", "spread"]
    assert own.tree.changes_since(own.base) == reported.tree.changes_since(reported.base)


def test_own_skew_is_only_recommended_where_the_run_or_the_config_says_so(tmp_path, monkeypatch):
    def configured(**drift):
        return workspace(tmp_path, {"east": [WEB]}, east(), drift=drift)

    monkeypatch.setattr(delivery, "deliveries", lambda *_: pytest.fail("rendered with nothing to edit"))
    assert "Add a spread constraint" in response(drafted(configured(), own_edits=False))
    assert "without_report" in response(drafted(configured(without_report="recommend")))
    assert "drift.ignore" in response(drafted(configured(ignore=["shop/w*"]), REPORT))
    assert drafted(configured(without_report="skip")).evidence.findings == ()
    assert drafted(configured(ignore=["shop/w*"])).evidence.findings == ()


@pytest.mark.parametrize(
    ("states", "status", "words"),
    [
        ([], "waiting", "cannot be read"),
        ([east(running(WEB, "a1", "b1"))], "waiting", "has not reached"),
        ([east(running(SPREAD_WEB, "a1", None))], "waiting", "1 of its pods Pending"),
        ([east(running(SPREAD_WEB, "a1"))], "waiting", "not spread: 2 in a"),
        ([east(running(SPREAD_WEB, "a1", "b1"))], "completed", "1 in a, 1 in b"),
    ],
)
def test_a_fix_is_complete_only_once_its_pods_are_spread(tmp_path, states, status, words):
    ws = workspace(tmp_path, {"east": [SPREAD_WEB]}, *states)
    progress = observe_fix(ws, FIX, base_tree(ws))
    assert progress.status == status
    assert words in progress.detail
