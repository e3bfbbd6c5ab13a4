import random

import pytest

from evenkeel.model.config.planning import DriftSettings
from evenkeel.model.objects import ref_of
from evenkeel.planning.drift.advice import ranked
from evenkeel.planning.drift.findings import observed_drift
from tests.builders.clusters import ZONE, deployment, manifest, node, running, state
from tests.builders.drift import REQUIRED, database, pinned, spread, starved, two_zones


def observed(*objects, nodes=None):
    return ranked(observed_drift(state("east", nodes or two_zones(), *objects), DriftSettings()))


def summary(advice):
    return [(each.finding.subject.name, each.finding.category, each.remedy) for each in advice]


@pytest.mark.parametrize(
    "objects",
    [
        running(deployment("web", 1), "a1"),
        running(deployment("web", 1, nodeSelector={"pool": "finance"}), "a1"),
        running(deployment("web", 0), "a1"),
        running(deployment("web", 4), "a1", "b1"),
        running(deployment("web", 3), "a1", "b1"),
        running(deployment("web", 4), "a1", "a1", "a1", "b1"),
        running(deployment("web", 2), "a1", None),
        running(deployment("web", 3, topologySpreadConstraints=spread("web", maxSkew=3)), "a1"),
        running(deployment("dns", 2, namespace="kube-system"), "a1"),
    ],
)
def test_it_is_calm(objects):
    assert observed(objects) == []


def test_a_cluster_with_one_zone_or_none_gives_nothing():
    web = running(deployment("web", 4), "a1")
    assert observed(web, nodes=[node("a1", zone="a"), node("a2", zone="a")]) == []
    assert observed(web, nodes=[node("a1"), node("a2")]) == []


def test_a_rollout_under_way_gives_nothing():
    live, *pods = running(deployment("web", 4), "a1")
    live["status"]["updatedReplicas"] = 2
    assert observed(live, pods) == []


def test_a_pool_with_two_of_four_zones_is_judged_on_those():
    nodes = [node(zone, zone=zone, labels={"pool": "web"} if zone < "c" else {}) for zone in "abcd"]
    assert observed(running(deployment("web", 12, nodeSelector={"pool": "web"}), "a", "b"), nodes=nodes) == []


def follower():
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "cache"}}}
    return deployment("web", 2, affinity={"podAffinity": {REQUIRED: [term]}})


@pytest.mark.parametrize(
    ("objects", "category", "remedy"),
    [
        (running(deployment("web", 2), "a1"), "scheduling", "spread"),
        (running(deployment("web", 6), *["a1"] * 5, "b1"), "scheduling", "spread"),
        (running(pinned("web"), "a1"), "scheduling", "unpin"),
        (running(deployment("web", 2, nodeSelector={ZONE: "a"}), "a1"), "scheduling", None),
        (running(deployment("web", 2, topologySpreadConstraints=spread("web")), "a1"), "scheduling", None),
        (running(follower(), "a1"), "scheduling", None),
        (running(deployment("web", 2, nodeSelector={"pool": "finance"}), "a1"), "node-pool", None),
        (running(pinned("web", nodeSelector={"pool": "finance"}), "a1"), "node-pool", None),
        (database("web", "a", "a1")[1], "volume", None),
        (starved("web", "a1")[1], "capacity", "move"),
    ],
)
def test_each_cause_is_told_from_state(objects, category, remedy):
    assert summary(observed(objects)) == [("web", category, remedy)]


@pytest.mark.parametrize(
    ("second", "cause"), [({"ready": False}, "domain_outage"), ({"unschedulable": True}, "taint_exclusion")]
)
def test_a_lost_zone_explains_the_workloads_around_it(second, cause):
    [advice] = observed(
        running(deployment("web", 4), "a1"), running(pinned("api"), "a1"), nodes=two_zones(**second)
    )
    assert (advice.finding.subject.name, advice.finding.cause, advice.remedy) == ("b", cause, None)


def test_a_taint_counts_only_where_it_is_not_tolerated():
    nodes = two_zones(taints=[{"key": "gpu", "effect": "NoSchedule"}])
    tolerant = deployment("api", 2, tolerations=[{"key": "gpu", "operator": "Exists"}])
    advice = observed(running(deployment("web", 2), "a1"), running(tolerant, "a1"), nodes=nodes)
    assert summary(advice) == [("api", "scheduling", "spread"), ("web", "capacity", None)]


@pytest.mark.parametrize(
    ("mode", "remedy"), [("ReadWriteMany", "spread"), ("ReadWriteOnce", None), (None, None)]
)
def test_only_a_volume_known_to_mount_anywhere_allows_a_spread(mode, remedy):
    web = deployment("web", 2, volumes=[{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}])
    storage = [
        manifest("v1", "PersistentVolumeClaim", "files", spec={"accessModes": [mode], "volumeName": "nfs"}),
        manifest("v1", "PersistentVolume", "nfs", None, spec={}),
    ]
    [advice] = observed(running(web, "a1"), storage if mode else [])
    assert advice.remedy == remedy


def test_pods_without_a_known_owner_are_found_by_selector():
    live, *pods = running(deployment("web", 2), "a1")
    del pods[0]["metadata"]["ownerReferences"]
    pods[1]["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-x"}
    ]
    assert observed(live, pods)[0].finding.blast_radius == "2/2 running in a (100%)"


def test_the_most_exposed_comes_first():
    partly = running(deployment("partly", 12), *["a1"] * 5, "b1")
    advice = observed(partly, running(deployment("few", 2), "a1"), running(deployment("many", 5), "a1"))
    assert [each.finding.subject.name for each in advice] == ["many", "few", "partly"]


def test_the_repo_stands_in_for_workloads_that_a_list_leaves_out():
    web = deployment("web", 4)
    pods_alone = state("east", two_zones(), running(web, "a1")[1:], origin="list")
    advice = observed_drift(pods_alone, DriftSettings(), lambda: {ref_of(web): web})
    assert summary(advice) == [("web", "scheduling", "spread")]


@pytest.mark.parametrize("seed", range(40))
def test_the_namespaces_that_are_passed_over_hold_no_finding(seed, monkeypatch):
    dice, objects = random.Random(seed), []
    for space in map(str, range(6)):
        count = dice.randint(2, 5)
        live = running(deployment("web", count, namespace=space), *dice.choices(("a1", "b1", None), k=count))
        for pod in (each for each in live if each["kind"] == "Pod"):
            if dice.random() < 0.15:
                pod["metadata"]["deletionTimestamp"] = "2026-01-05T09:30:00Z"
            if seed % 4 == 0:
                del pod["metadata"]["ownerReferences"]
        objects.append(live)
    objects.append(running(deployment("skewed", 4), "a1"))
    found = observed(*objects)
    monkeypatch.setattr("evenkeel.planning.drift.findings.uneven_namespaces", lambda _: {"shop", *"012345"})

    assert found
    assert found == observed(*objects)
