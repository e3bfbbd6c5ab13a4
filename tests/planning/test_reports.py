from datetime import timedelta

import pytest

from evenkeel.model.errors import BadInput
from evenkeel.model.reports import CapacityReport, Reading
from tests.builders.clusters import NOW
from tests.builders.fleets import Cluster, app, planned, routes, workspace

FULL = {"cpu": 92}


def report(*readings):
    return [CapacityReport("report.json", readings)]


@pytest.fixture
def ws(tmp_path):
    clusters = {
        "dark": Cluster(readable=False),
        "east": Cluster([app("a", 15)], taken=70),
        "north": Cluster([app("b", 15)], taken=70),
        "west": Cluster([app("c", 15)]),
    }
    return workspace(tmp_path, clusters, policy={"max_report_age": "1d"})


def test_without_a_report_every_full_cluster_is_relieved(ws):
    assert routes(planned(ws)) == [("a", "east", "west"), ("b", "north", "west")]


def test_a_report_says_where_to_look(ws):
    decision = planned(
        ws, reports=report(Reading("east", reserved=FULL), Reading("other", reserved={"cpu": 5}))
    )

    assert routes(decision) == [("a", "east", "west")]
    assert any("does not point to north" in note for note in decision.notes)
    assert any("also covers other" in note for note in decision.notes)


@pytest.mark.parametrize("said", [{"reserved": FULL}, {"used": FULL}])
def test_cluster_state_overrules_the_report(ws, said):
    decision = planned(ws, reports=report(Reading("west", **said)))

    assert decision.decision == "nothing_to_do"
    assert any("its state shows 15% of CPU" in note for note in decision.notes)


def test_the_newest_of_several_reports_counts(ws):
    older = report(Reading("east", reserved=FULL, time=NOW - timedelta(hours=2)))
    newer = report(Reading("east", reserved={"cpu": 40}, time=NOW - timedelta(hours=1)))

    assert planned(ws, reports=newer + older).moves == ()


def test_a_report_without_a_name_is_matched_by_its_nodes(ws):
    decision = planned(ws, reports=report(Reading(None, ("north-1", "replaced-since"), FULL)))

    assert routes(decision) == [("b", "north", "west")]


@pytest.mark.parametrize("reading", [Reading("dark", reserved=FULL), Reading(None, ("unknown-1",), FULL)])
def test_a_report_with_no_state_behind_it_needs_input(ws, reading):
    decision = planned(ws, reports=report(reading))

    assert (decision.decision, decision.moves, decision.unscanned) == ("needs_input", (), ("dark",))


def test_a_reported_cluster_that_cannot_be_read_does_not_stop_another(ws):
    decision = planned(ws, reports=report(Reading("dark", reserved=FULL), Reading("east", reserved=FULL)))

    assert (decision.decision, routes(decision)) == ("proceed", [("a", "east", "west")])
    assert any(risk.startswith("dark is above policy.high in the report") for risk in decision.risks)


def test_a_fleet_that_cannot_be_read_is_not_called_calm(tmp_path):
    ws = workspace(tmp_path, {"east": Cluster(readable=False), "west": Cluster(readable=False)})

    assert planned(ws).decision == "needs_input"


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        (
            Reading("eats", reserved=FULL),
            "report.json: the config has no cluster 'eats'. Did you mean 'east'",
        ),
        (Reading("east", reserved=FULL, time=NOW - timedelta(days=2)), "older than policy.max_report_age"),
        (Reading(None, ("east-1", "north-1"), FULL), "fit east and north alike"),
    ],
)
def test_a_report_that_cannot_be_used_is_bad_input(ws, reading, message):
    with pytest.raises(BadInput, match=message):
        planned(ws, reports=report(reading))


@pytest.mark.parametrize(
    "seen",
    [{"taken_at": NOW - timedelta(days=2)}, {"unreadable": {"Pod": "RBAC forbids it"}}],
    ids=["old", "hidden"],
)
def test_state_that_is_old_or_hidden_does_not_overrule_a_report(tmp_path, seen):
    ws = workspace(tmp_path, {"east": Cluster(state=seen), "west": Cluster()})
    reports = report(Reading("east", reserved=FULL))
    asked = planned(ws, reports=reports)

    assert asked.decision == "needs_input"
    assert planned(ws, reports=reports, accepted=[asked.questions[0].id]).decision == "nothing_to_do"


def test_an_alert_points_to_its_cluster_without_figures(ws):
    calm = report(Reading("east", reserved={"cpu": 10}, time=NOW))
    alerts = report(Reading("east", alerted=True), Reading("west", alerted=True))
    decision = planned(ws, reports=alerts + calm)

    assert routes(decision) == [("a", "east", "west")]
    assert any(note.startswith("An alert points to west") for note in decision.notes)
