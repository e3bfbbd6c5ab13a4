"""Which clusters may receive work: boundaries, cordons, `--to` and prices."""

import pytest

from evenkeel.git.tree import Tree
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import MoveRequest
from evenkeel.proposals.drafting.requests import draft_request
from evenkeel.steps.draft import Draft
from tests.builders.fleets import Cluster, app, planned, reasons, routes, workspace


def full(**fields):
    return Cluster([app("web", 20, 2)], taken=70, **fields)


def asked(ws, target=None):
    request = MoveRequest(workloads=("shop/web",), source="east", target=target)
    return draft_request(ws, Draft.on(Tree.of_folder(ws.root)), request).decision


@pytest.mark.parametrize("label", ["env", "environment"])
def test_a_move_to_another_environment_is_never_planned_and_is_a_question(tmp_path, label):
    ws = workspace(
        tmp_path, {"east": full(labels={"env": "prod"}), "west": Cluster(labels={label: "staging"})}
    )

    assert planned(ws).moves == () and "in env=prod" in reasons(planned(ws))["web"]
    assert [each.id[:8] for each in asked(ws, "west").questions] == ["boundary"]


def test_the_config_names_the_boundaries(tmp_path):
    clusters = {
        "east": full(labels={"env": "prod", "tenant": "a"}),
        "north": Cluster(labels={"env": "prod", "tenant": "b"}),
        "west": Cluster(taken=30, labels={"env": "staging", "tenant": "a"}),
    }
    ws = workspace(tmp_path, clusters, policy={"boundaries": "tenant"})

    assert routes(planned(ws)) == routes(asked(ws)) == [("web", "east", "west")]


def test_balance_takes_the_mean_within_an_environment(tmp_path):
    prod = {name: Cluster([app(name, 10)], taken=50, labels={"env": "prod"}) for name in ("east", "west")}
    ws = workspace(tmp_path, prod | {"test": Cluster(labels={"env": "test"})})

    assert planned(ws, objective="balance").plan.complete


def test_a_cordoned_cluster_receives_nothing(tmp_path):
    clusters = {"east": full(), "north": Cluster(config={"cordoned": True}), "west": Cluster(taken=40)}
    ws = workspace(tmp_path, clusters)

    assert routes(planned(ws)) == routes(asked(ws)) == [("web", "east", "west")]
    assert asked(ws, "north").blockers == ("north has `cordoned: true`, so it receives nothing.",)


def test_to_limits_the_targets(tmp_path):
    ws = workspace(tmp_path, {"east": full(), "north": Cluster(), "west": Cluster(taken=40)})

    assert routes(planned(ws, targets=["west"])) == [("web", "east", "west")]
    with pytest.raises(BadInput, match="Did you mean 'west'"):
        planned(ws, targets=["wset"])


def priced(cpu):
    return {"price": {"cpu": cpu, "memory_gib": 3}}


def test_of_equal_targets_the_cheaper_is_chosen_and_the_change_in_cost_is_shown(tmp_path):
    clusters = {
        "east": full(config=priced(24)),
        "north": Cluster(config=priced(30)),
        "south": Cluster(taken=40, config=priced(1)),
        "west": Cluster(taken=2, config=priced(20)),
    }
    decision = planned(workspace(tmp_path, clusters))

    assert (routes(decision), decision.plan.monthly_cost_change) == ([("web", "east", "west")], -80)
    assert "Reservations cost 80.00 a month less, by `price`." in decision.plan.lines


def test_without_a_price_at_both_ends_there_is_no_figure(tmp_path):
    decision = planned(workspace(tmp_path, {"east": full(config=priced(24)), "west": Cluster()}))

    assert decision.plan.monthly_cost_change is None and "cost" not in " ".join(decision.plan.lines)
