"""Moves in two pull requests."""

import pytest

from tests.builders.clusters import deployment
from tests.builders.scenes import Scene, app, opened, overlay, said


@pytest.fixture
def staged(tmp_path):
    return Scene(tmp_path, review={"staged": True})


@pytest.fixture
def singleton(tmp_path):
    files = {"apps/web/app.yaml": [deployment("web", 1, "1", annotations={"evenkeel.dev/singleton": "true"})]}
    return Scene(tmp_path, files=files | overlay("west", namePrefix="w-"), review={"staged": True})


def second_stage(scene):
    first = scene.merged(scene.move("web"))
    scene.sync()
    return first, opened(scene.reconcile())


def test_the_source_lets_go_only_once_the_target_is_ready_and_while_it_is(staged):
    first = staged.merged(staged.move("web"))
    assert (staged.homes("web"), first.moves[0].stage) == (["east", "west"], "add")
    staged.sync()
    staged.unready.add(("west", "web"))
    assert list(staged.reconcile()) == [first.branch]

    staged.unready.clear()
    second = opened(staged.reconcile())
    assert staged.move("web", to="north").decision == "blocked"
    staged.unready.add(("west", "web"))
    assert "first stage does not hold" in said(staged.order("approve", second))

    staged.unready.clear()
    assert staged.order("approve", second).decision == "proceed"
    staged.sync()
    assert (staged.reconcile()[second.branch].state, staged.homes("web")) == ("completed", ["west"])


def test_a_failed_first_stage_is_taken_off_the_target(staged):
    start = staged.tree_id()
    staged.merged(staged.move("web"))
    staged.sync()
    staged.unready.add(("west", "web"))
    staged.wait(hours=1)
    assert staged.order("approve", opened(staged.reconcile())).decision == "proceed"
    assert staged.tree_id() == start


def test_aborting_the_first_stage_closes_the_second_for_good(staged):
    first, second = second_stage(staged)
    staged.order("abort", first)
    assert (staged.reconcile(), second.branch in staged.branches()) == ({}, False)
    assert staged.homes("web") == ["east", "west"]


def test_stages_are_rolled_back_in_reverse_order(staged):
    start = staged.tree_id()
    first, second = second_stage(staged)
    staged.order("approve", second)
    staged.sync()
    assert second.branch in said(staged.order("rollback", first))

    staged.merged(staged.order("rollback", second))
    assert staged.homes("web") == ["east", "west"]
    staged.sync()
    assert staged.order("approve", opened(staged.reconcile())).decision == "proceed"
    assert staged.tree_id() == start


def test_a_singleton_starts_only_once_it_has_stopped(singleton):
    first = singleton.merged(singleton.move("web"))
    assert singleton.homes("web") + singleton.homes("w-web") == []
    assert any("stops first" in risk for risk in first.risks)
    assert list(singleton.reconcile()) == [first.branch]

    singleton.push(app("blog") | overlay("east", "blog", "cart", "mail"))
    singleton.sync()
    second = opened(singleton.reconcile())
    assert singleton.order("approve", second).decision == "proceed"
    assert (singleton.homes("web"), singleton.homes("w-web"), singleton.homes("blog")) == (
        [],
        ["west"],
        ["east"],
    )
    singleton.sync()
    assert singleton.reconcile()[second.branch].state == "completed"


def test_a_singleton_does_not_stop_unless_the_target_can_host_it(singleton):
    singleton.other_load["west"] = 7.5
    assert singleton.move("web").decision == "blocked"


def test_a_singleton_that_fails_to_start_stops_again_before_it_returns(singleton):
    start = singleton.tree_id()
    _, second = second_stage(singleton)
    singleton.order("approve", second)
    singleton.sync()
    singleton.unready.add(("west", "w-web"))
    singleton.wait(hours=1)
    assert singleton.order("approve", opened(singleton.reconcile())).decision == "proceed"
    assert "open" not in [each.state for each in singleton.reconcile().values()]

    singleton.sync()
    assert singleton.order("approve", opened(singleton.reconcile())).decision == "proceed"
    assert singleton.tree_id() == start


def test_a_stopped_singleton_starts_although_a_rollback_was_asked_for_and_aborted(singleton):
    first = singleton.merged(singleton.move("web"))
    singleton.order("abort", singleton.order("rollback", first))
    singleton.sync()
    assert singleton.order("approve", opened(singleton.reconcile())).decision == "proceed"
    assert singleton.homes("w-web") == ["west"]


def test_a_stage_that_was_closed_for_a_rollback_opens_again_once_that_is_aborted(singleton):
    first, _ = second_stage(singleton)
    singleton.order("abort", singleton.order("rollback", first))
    again = opened(singleton.reconcile())
    assert singleton.order("approve", again).decision == "proceed"
    assert singleton.homes("w-web") == ["west"]


def test_a_stage_that_a_person_aborted_stays_closed_after_an_aborted_rollback(singleton):
    first, second = second_stage(singleton)
    singleton.order("abort", second)
    singleton.order("abort", singleton.order("rollback", first))
    assert "open" not in [each.state for each in singleton.reconcile().values()]
