import pytest

from evenkeel.graph.pods import PREFERRED
from evenkeel.model.config.planning import DriftSettings
from evenkeel.planning.drift.templates import rewriter, without_zone_pin
from tests.builders.clusters import ZONE, deployment, node, state
from tests.builders.drift import node_affinity, one_of

PIN, DISK, GPU = one_of(ZONE, "a"), one_of("disk", "ssd"), one_of("gpu", "true")


@pytest.mark.parametrize(
    ("terms", "left"),
    [
        ([[PIN, DISK]], [[DISK]]),
        ([[PIN | {"operator": "NotIn"}, DISK], [GPU]], [[DISK], [GPU]]),
        ([[PIN], [GPU]], [[one_of(ZONE, "a", "b")], [GPU]]),
        ([[DISK]], [[DISK]]),
    ],
)
def test_unrelated_terms_stay(terms, left):
    assert without_zone_pin({"affinity": node_affinity(*terms)}, "ba") == {"affinity": node_affinity(*left)}


def test_nothing_empty_is_left_and_other_affinity_stays():
    assert without_zone_pin({"affinity": node_affinity([PIN]), "nodeSelector": {ZONE: "a"}}, "ab") == {}
    affinity = node_affinity([PIN]) | {"podAntiAffinity": {PREFERRED: [{"weight": 1}]}}
    spec = {"affinity": affinity, "nodeSelector": {ZONE: "a", "disk": "ssd"}}
    assert without_zone_pin(spec, "ab") == {
        "affinity": {"podAntiAffinity": {PREFERRED: [{"weight": 1}]}},
        "nodeSelector": {"disk": "ssd"},
    }


@pytest.mark.parametrize(
    ("kind", "version", "keys"),
    [
        ("Deployment", "v1.31.2-gke.1", ["pod-template-hash"]),
        ("Deployment", "v1.26.9", None),
        ("StatefulSet", "v1.31.2", None),
    ],
)
def test_a_rollout_counts_only_its_own_pods_where_the_cluster_can(kind, version, keys):
    worker = node("a1", zone="a")
    worker["status"]["nodeInfo"] = {"kubeletVersion": version}
    spec = rewriter("spread", deployment("web") | {"kind": kind}, state("east", worker), DriftSettings())({})
    assert spec["topologySpreadConstraints"][0].get("matchLabelKeys") == keys
