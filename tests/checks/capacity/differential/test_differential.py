"""Our verdict against the real API server and scheduler. They are asked once, and each test replays that."""

import pytest

from evenkeel.checks import judge
from evenkeel.checks.accepted import pod_security, quota
from evenkeel.checks.scheduler import pod_admission, pod_filters
from evenkeel.checks.works import needs
from evenkeel.graph import node_filters
from tests.checks.capacity.differential.features import FEATURES, scenario_of
from tests.checks.capacity.differential.oracle import observe

SCENARIOS = 5 * len(FEATURES)
# The scheduler leaves health to taints, no controller sets `nodeName`, and the namespace's selector needs a
# plugin that is off by default. Those three have tests of their own.
NOT_IN_SCENARIOS = (node_filters.health, node_filters.node_name, pod_admission.namespace_selector)
OBJECT_RULES = (needs.references_exist, pod_security.meets_pod_security, quota.within_quota)
REMOVABLE = [
    pytest.param(module, table, step, id=f"{step.__module__.rpartition('.')[2]}.{step.__name__}")
    for module, table, steps in (
        (node_filters, "NODE_FILTERS", node_filters.NODE_FILTERS),
        (pod_filters, "FIRM_FILTERS", pod_filters.FIRM_FILTERS),
        (pod_filters, "LOOSE_FILTERS", pod_filters.LOOSE_FILTERS),
        (pod_admission, "STEPS", pod_admission.STEPS),
    )
    for step in steps
    if step not in NOT_IN_SCENARIOS
]


@pytest.fixture(scope="module")
def outcomes(start_control_plane):
    plane = start_control_plane("east")
    try:
        return [observe(plane, scenario_of(seed), read_live=seed % 6 == 0) for seed in range(SCENARIOS)]
    finally:
        plane.reset()


def false_greens(outcomes):
    return [outcome.scenario.seed for outcome in outcomes if outcome.is_false_green()]


def test_one_replica_more_than_fits_is_never_green(outcomes):
    assert len(outcomes) >= 100
    assert false_greens(outcomes) == []


def test_as_many_as_fit_are_green_and_never_red(outcomes):
    verdicts = {each.scenario.seed: each.verdict_at_capacity() for each in outcomes if each.capacity}
    assert len(verdicts) > len(outcomes) / 2
    assert [seed for seed, verdict in verdicts.items() if verdict is False] == []
    assert list(verdicts.values()).count(True) >= 0.98 * len(verdicts)


@pytest.mark.parametrize("check", OBJECT_RULES)
def test_leaving_out_a_rule_about_objects_gives_a_false_green(outcomes, monkeypatch, check):
    others = [each for each in judge.rules() if each.check is not check]
    monkeypatch.setattr(judge, "rules", lambda: others)
    assert false_greens(outcomes)


@pytest.mark.parametrize(("module", "table", "step"), REMOVABLE)
def test_leaving_out_any_one_filter_gives_a_false_green(outcomes, monkeypatch, module, table, step):
    monkeypatch.setattr(module, table, tuple(each for each in getattr(module, table) if each is not step))
    assert false_greens(outcomes)
