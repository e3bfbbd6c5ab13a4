"""A failover of many workloads is made in few edits, and recorded as one step for each."""

import json

import pytest

from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.commands import gates as evidence
from evenkeel.steps import batches, judging
from tests.builders.scenes import Scene, app, overlay, said

APPS = [f"app-{number}" for number in range(8)]


@pytest.fixture(autouse=True)
def eight_are_many(monkeypatch):
    monkeypatch.setattr(batches, "SMALL_FAILOVER", 2)
    monkeypatch.setattr(judging, "SMALL_FAILOVER", 2)
    monkeypatch.setattr(batches, "LEAST_TOGETHER", 2)
    monkeypatch.setattr(evidence, "_MAX_OF_A_SORT", 2)


def failed_over(folder, cpu="100m", **of_west):
    files = overlay("east", *APPS) | overlay("west", **of_west)
    files |= overlay("north", "large") | app("large", "6")
    for name in APPS:
        files |= app(name, cpu)
    scene = Scene(folder, files=files)
    scene.down.add("east")
    request = PlanRequest(objective="failover", clusters=("east",), targets=("west",))
    return scene, lifecycle.submit(scene.context(), request)


def test_one_edit_moves_them_all_and_each_is_verified_alone(tmp_path):
    scene, proposed = failed_over(tmp_path)
    assert len(proposed.proofs) == 1
    scene.merged(proposed)
    assert [scene.homes(name) for name in APPS] == [["west"]] * len(APPS)

    scene.unready.add(("west", "app-3"))
    scene.sync()
    statuses = scene.reconcile()[proposed.branch].moves
    assert {each.workload.name for each in proposed.moves if statuses[each.id] != "completed"} == {"app-3"}


def test_a_move_that_fails_once_it_is_edited_holds_back_no_other(tmp_path):
    fits_nowhere = [{"op": "add", "path": "/spec/template/spec/nodeSelector", "value": {"disk": "none"}}]
    patch = {"target": {"kind": "Deployment", "name": "app-5"}, "patch": json.dumps(fits_nowhere)}
    scene, proposed = failed_over(tmp_path, patches=[patch])

    assert [name for name in APPS if scene.homes(name, proposed.branch) != ["west"]] == ["app-5"]


def test_facts_that_are_recorded_as_one_digest_still_stop_a_merge_if_one_changes(tmp_path):
    scene, proposed = failed_over(tmp_path)
    scene.push(app("app-2", "200m"))

    assert "have changed" in said(scene.order("approve", proposed))
    assert scene.homes("app-2") == ["east"]


def test_an_open_one_keeps_the_room_for_all_its_moves(tmp_path):
    scene, proposed = failed_over(tmp_path, "500m")
    assert scene.move("large", source="north", dry_run=True).decision != "proceed"

    scene.order("abort", proposed)
    assert scene.move("large", source="north", dry_run=True).decision == "proceed"
