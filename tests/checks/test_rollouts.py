"""What a new pod template costs beside a restart. Only a person who wrote the edit has decided on that."""

import pytest

from evenkeel.checks.judge import judge
from evenkeel.graph.masking import LOOKED_UP, RANDOM
from evenkeel.graph.transition import ChartRenders
from evenkeel.model.objects import ref_of
from tests.builders.clusters import deployment, running
from tests.builders.moves import raised
from tests.checks.harms import (
    DISK,
    MOUNTS_FILES,
    NEW_IMAGE,
    ON_A_DISK,
    READY,
    RELEASE,
    cluster,
    everyday,
    installed,
    objects,
    transition,
    upgrade,
)

ON_THE_NODE = {"POD.volumes": [{"name": "v", "hostPath": {"path": "/srv"}}]}
UNREADY = {"Pod/db-0": {"status.conditions": [{"type": "Ready", "status": "False"}]}}


def objections(made, *decided):
    found = judge(made, decided).workloads.values()
    return sorted(raised(remark for each in found for remark in each.remarks))


@pytest.mark.parametrize(
    ("edit", "given", "live", "rules"),
    [
        (NEW_IMAGE, {"Deployment/unused": ON_THE_NODE}, {}, ["data"]),
        (
            NEW_IMAGE,
            {"Deployment/unused": ON_THE_NODE | {"POD.nodeSelector": {"kubernetes.io/hostname": "n1"}}},
            {},
            [],
        ),
        (NEW_IMAGE, ON_A_DISK, DISK, ["storage"]),
        (
            NEW_IMAGE,
            ON_A_DISK | {"Deployment/unused": MOUNTS_FILES | {"spec.strategy.type": "Recreate"}},
            DISK,
            ["outage"],
        ),
        ({"StatefulSet/db": {"APP.image": "db:2"}}, {}, UNREADY, ["outage", "rollout-manual"]),
    ],
    ids=["hostPath", "hostPath on one node", "attached disk", "attached disk and Recreate", "unready member"],
)
def test_new_pods_may_miss_their_data_or_never_come(edit, given, live, rules):
    assert objections(everyday(edit, given, live)) == rules
    assert objections(everyday(edit, given, live), "author") == []


def test_privileged_pods_that_leave_their_nodes_are_asked_about():
    privileged = {"Deployment/unused": {"APP.securityContext.privileged": True}}
    for node, rules in (("n1", []), ("n2", ["node-bound"])):
        moved = {"Deployment/unused": {"POD.nodeSelector": {"kubernetes.io/hostname": node}}}
        assert objections(everyday(moved, privileged)) == rules


@pytest.mark.parametrize(("password", "rules"), [("fixed", []), (LOOKED_UP, []), (RANDOM, ["drawn-anew"])])
def test_an_upgrade_draws_a_charts_random_secret_again(password, rules):
    assert objections(upgrade(password)) == rules


@pytest.mark.parametrize(("count", "rules"), [(2, []), (1, ["arrived"])])
def test_a_release_has_not_arrived_without_one_of_its_workloads(count, rules):
    parts, ref = installed(deployment("web"), deployment("worker")), ref_of(RELEASE)
    live = [running(each, "n") for each in parts]
    east = cluster("east", [RELEASE], [], runs=[READY, *live])
    west = cluster("west", [RELEASE], [RELEASE], runs=[READY, *live[:count]])
    chart, places = objects(*parts), (("east", ref), ("west", ref))
    charts = dict(zip(places, (ChartRenders(chart, {}), ChartRenders(chart, chart)), strict=True))
    assert objections(transition(east, west, twins=[places], charts=charts)) == rules
