"""An answer covers the facts that were answered, and no risk hides what can stop serving."""

import pytest

from evenkeel.graph.cluster import Graph
from evenkeel.model.config.review import StandingAnswer
from tests.builders.clusters import deployment, node, running, state
from tests.builders.in_place import hpa, unscaled
from tests.builders.moves import edited, move, objects, raised, remarks_of

WEB = deployment("web")


def test_a_cold_start_is_asked_again_when_the_load_has_grown_and_not_for_noise():
    def asked(pods):
        case = move(unscaled(WEB), along=[hpa(1, 80)], live=running(deployment("web", pods), "e1"))
        (remark,) = remarks_of(case, "cold-start")
        return remark.question_id()

    assert asked(4) == asked(5) != asked(60)


@pytest.mark.parametrize("rule", ["second-copy", "source-healthy"])
def test_a_standing_answer_does_not_say_that_something_has_happened(rule):
    assert not StandingAnswer(rule=rule, reason="It always is.").covers(rule, [], [])


@pytest.mark.parametrize(("gets", "level"), [(8, "risk"), (2, "unknown")])
def test_far_fewer_replicas_are_a_question(gets, level):
    case = move(deployment("web", 10), arriving=deployment("web", gets))
    assert [each.level for each in remarks_of(case, "fewer-replicas")] == [level]


@pytest.mark.parametrize(
    ("left", "decided", "level"), [(3, (), "unknown"), (3, ["author"], "risk"), (2, ["author"], "unknown")]
)
def test_a_quorum_that_shrinks_is_a_question_unless_its_author_keeps_a_majority(left, decided, level):
    old, new = (deployment("db", count) | {"kind": "StatefulSet"} for count in (5, left))
    view = Graph.of("east", state("east", node("e1"), running(old, "e1")), objects(old))
    remarks = edited(view, [(old, new)], move(WEB).config, decided)["db"]
    assert raised(remarks, "risk", "unknown")["quorum"] == level
