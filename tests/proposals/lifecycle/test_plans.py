"""Recurring plans, and policies that run unattended."""

from evenkeel.model.reports import CapacityReport, Reading
from tests.builders.clusters import running, state
from tests.builders.drift import pin_finding, pinned, report, scanned, two_zones
from tests.builders.repos import kustomization
from tests.builders.scenes import Scene, app, config, opened, overlay, said


def crowded(tmp_path, hosted=None, **sections):
    """East is at 15 of 16 CPU. Under `high: 70`, two of its three workloads have to go."""
    scene = Scene(tmp_path, hosted, policy={"high": 70}, **sections)
    scene.other_load["east"] = 4.5
    return scene


def nightly(**fields):
    window = {"hours": "00:00-24:00", "time_zone": "UTC"}
    policy = {"objective": "relieve", "scope": {"namespaces": "shop"}, "window": window}
    return {"policies": {"nightly": policy | {"limits": {"concurrent_moves": 5}} | fields}}


def names(decision):
    return sorted(move.workload.name for move in decision.moves)


def test_a_recurring_plan_keeps_one_proposal_until_it_is_not_needed(tmp_path):
    scene = crowded(tmp_path)
    first = scene.propose()
    scene.other_load["east"] = 3
    second = scene.propose()
    assert (len(first.moves), len(second.moves), scene.branches()) == (2, 1, [first.branch])

    scene.down.add("east")
    scene.propose()
    assert scene.branches() == [first.branch]

    scene.down, scene.other_load["east"] = set(), 0
    assert "no longer needs" in said(scene.order("approve", first))
    assert scene.propose().proposals[0].state == "closed"
    assert scene.branches() == []


def test_an_aborted_move_is_not_planned_again_until_it_is_forgotten(tmp_path):
    scene = crowded(tmp_path)
    scene.other_load["east"] = 3
    first = scene.propose()
    scene.order("abort", first)
    assert not set(names(first)) & set(names(scene.propose(dry_run=True)))
    assert scene.move(*names(first), dry_run=True).decision == "proceed"
    scene.wait(days=91)
    assert names(scene.propose(dry_run=True)) == names(first)


def test_only_the_move_that_failed_is_rolled_back(tmp_path):
    scene = crowded(tmp_path)
    wave = scene.merged(scene.propose())
    good, bad = wave.moves
    scene.sync()
    scene.unready.add((bad.target, bad.workload.name))
    scene.wait(hours=1)
    statuses = scene.reconcile()
    assert statuses[wave.branch].moves == {good.id: "completed", bad.id: "failed"}

    assert scene.order("approve", opened(statuses)).decision == "proceed"
    assert (scene.homes(good.workload.name), scene.homes(bad.workload.name)) == ([good.target], ["east"])
    scene.sync()
    scene.merged(scene.order("rollback", wave, moves=[good.id]))
    assert scene.homes(good.workload.name) == ["east"]


def test_reconcile_opens_a_wave_but_merges_it_only_by_opt_in(tmp_path):
    scene = crowded(tmp_path, planning=nightly())
    base = scene.head()
    canary = opened(scene.reconcile())
    assert (opened(scene.reconcile()).branch, scene.head()) == (canary.branch, base)


def test_an_unattended_policy_goes_wave_by_wave(tmp_path, github):
    scene = crowded(tmp_path, github, planning=nightly(auto_merge=True))
    canary = scene.propose("nightly")
    assert (len(canary.moves), canary.proposals[0].state) == (1, "merged")
    assert list(scene.reconcile()) == [canary.branch]

    scene.sync()
    assert sorted(each.state for each in scene.reconcile().values()) == ["completed", "merged"]
    scene.sync()
    assert [each.state for each in scene.reconcile().values()] == ["completed"]
    assert [pull.state for pull in github.forge.pull_requests("all")] == ["merged", "merged"]


def test_a_failed_canary_halts_the_policy_and_its_rollback_waits_for_a_person(tmp_path):
    scene = crowded(tmp_path, planning=nightly(auto_merge=True))
    (move,) = scene.propose("nightly").moves
    scene.sync()
    scene.unready.add((move.target, move.workload.name))
    scene.wait(hours=1)
    base = scene.head()
    back = opened(scene.reconcile())
    assert (list(scene.reconcile()), scene.head()) == ([back.branch], base)
    assert "halted" in said(scene.propose("nightly"))


def test_only_the_default_branch_can_opt_in(tmp_path, github):
    scene = crowded(tmp_path, github, planning=nightly(auto_merge=True))
    scene.push(config(policy={"high": 70}, planning=nightly()) | app("unused"))
    assert scene.propose("nightly").proposals[0].state == "open"


def test_capacity_and_drift_reports_share_one_proposal_without_undoing_each_other(tmp_path, monkeypatch):
    ledger = pinned("ledger")
    files = {"apps/ledger/kustomization.yaml": kustomization("app.yaml"), "apps/ledger/app.yaml": ledger}
    scene = crowded(tmp_path, files=files | overlay("north", "ledger"))
    usual, north = scene._state, state("north", two_zones(), running(ledger, "a1"), taken_at=scene.now())
    monkeypatch.setattr(scene, "_state", lambda name: north if name == "north" else usual(name))
    drift = report(scanned(pin_finding(ledger), name="north"), time=scene.now())
    capacity = CapacityReport("report.csv", (Reading("east", reserved={"cpu": 94}),))

    first = scene.propose(reports=[capacity])
    both = scene.propose(reports=[drift])
    assert (names(both), [each.action for each in both.findings]) == (names(first), ["edit"])
    head = scene.head(first.branch)
    scene.propose(reports=[capacity])
    scene.reconcile()
    assert (scene.branches(), scene.head(first.branch)) == ([first.branch], head)
    scene.merged(first)
