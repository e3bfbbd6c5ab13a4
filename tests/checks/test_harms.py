"""Every rule has a harm to which it really objects, and that harm stops a step and a person's commit alike.

`test_matrix.py` shows that each route faces the rules that the same commit by hand does, so these harms need
no repo. A new rule fails here until `harms.py` has one for it.
"""

import pytest

from evenkeel.checks.cluster import ChangedCluster
from evenkeel.checks.judge import judge, rules
from evenkeel.checks.scheduler.context import HostContext
from tests.checks.harms import HARMS

pytestmark = pytest.mark.slow

# Whoever writes a rollout by hand means to replace what runs with what they wrote, in the way that it says.
MEANT_BY_THE_AUTHOR = {
    "budgets_during_rollout",
    "rollout_needs_nobody",
    "same_tolerations",
    "rollout_keeps_a_pod",
    "drift_undone",
    "host_paths_follow_a_rollout",
    "claims_follow_a_rollout",
    "secrets_stay",
}


def objections_of(rule, transition, contexts):
    if rule.subject is ChangedCluster:
        clusters = (ChangedCluster(transition, name) for name, some in transition.changes.items() if some)
        found = [each.remark for cluster in clusters for each in rule.check(cluster)]
    else:
        covered = [each for each in contexts if rule.applies_to(each.move)]
        subjects = covered if rule.subject is HostContext else [each.move for each in covered]
        found = [each for subject in subjects for each in rule.check(subject)]
    return {each.text for each in found if each.is_objection}


@pytest.fixture(scope="module")
def harms():
    """For each rule, the first harm to which it objects, and what it says."""
    found = {}
    for transition in (make() for make in HARMS.values()):
        contexts = [HostContext(move) for move in transition.handovers]
        for rule in (each for each in rules() if each.check not in found):
            if said := objections_of(rule, transition, contexts):
                found[rule.check] = transition, said
    return found


def overruled(harms, *decided):
    """The rules of whose objections the judge leaves none."""

    def standing(transition):
        judgement = judge(transition, decided)
        remarks = [*(each.remarks for each in judgement.workloads.values()), *judgement.others.values()]
        return {each.text for some in remarks for each in some if each.is_objection}

    return {check.__name__ for check, (transition, said) in harms.items() if not said & standing(transition)}


def test_every_rule_has_a_harm(harms):
    assert [rule.check.__name__ for rule in rules() if rule.check not in harms] == []


def test_each_harm_stops_a_step(harms):
    assert overruled(harms) == set()


def test_each_harm_stops_a_persons_commit_unless_they_meant_it(harms):
    assert overruled(harms, "author") == MEANT_BY_THE_AUTHOR
