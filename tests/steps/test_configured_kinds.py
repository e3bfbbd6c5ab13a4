"""The steps that change a pod template, on a kind of workload that only the config knows."""

import json

import pytest

from evenkeel.kinds.table import use_kinds
from evenkeel.model.objects import ref_of
from evenkeel.reports.reader import parse_report
from tests.builders.clusters import ZONE, deployment, manifest, node, running, state
from tests.builders.in_place import POOL, Shared
from tests.builders.scenes import said

KINDS = {"Herd.apps.example.com": {"pod_template": "spec.member", "replicas": "spec.size"}}
MEMBER = deployment("web", cpu="2", nodeSelector={POOL: "old"})["spec"]["template"]
HERD = manifest("apps.example.com/v1", "Herd", "web", spec={"member": MEMBER, "size": 2})


@pytest.fixture(autouse=True)
def _built_in_afterwards():
    yield
    use_kinds({})


class Herded(Shared):
    def __init__(self, folder, herd=HERD, **sections):
        super().__init__(folder, herd, kinds=KINDS, **sections)

    def _state(self, name):
        herd = self.live[name][ref_of(HERD)]
        host = herd["spec"]["member"]["spec"].get("nodeSelector", {}).get(POOL, "old")
        _, *pods = running(herd | {"spec": herd["spec"] | {"replicas": 2}}, host)
        return state(name, self.nodes, list(self.live[name].values()), pods, taken_at=self.now())

    def member(self, *path):
        return self.field("main", "east", "spec", "member", "spec", *path, ref=ref_of(HERD))

    def carry_out(self, decision):
        assert decision.decision == "proceed", said(decision)
        self.merged(decision)
        assert self.reconcile()[decision.branch].state == "merged"
        self.sync()
        assert self.reconcile()[decision.branch].state == "completed"


def test_it_moves_to_another_pool(tmp_path):
    scene = Herded(tmp_path)
    scene.carry_out(scene.ask(pool="new"))
    assert scene.member("nodeSelector") == {POOL: "new"}


def test_it_is_right_sized_from_a_report_that_names_no_group(tmp_path):
    scene = Herded(tmp_path)
    about = {"cluster": "east", "namespace": "shop", "kind": "Herd", "name": "web", "container": "web"}
    scan = {"object": about, "recommended": {"requests": {"cpu": {"value": 0.5}}, "info": {}}}
    scene.carry_out(scene.rightsize(parse_report(json.dumps({"scans": [scan]}), "krr.json")))
    assert scene.member("containers")[0]["resources"]["requests"]["cpu"] == "500m"


def test_it_is_spread_over_zones(tmp_path):
    herd = HERD | {"spec": {"member": deployment("web")["spec"]["template"], "size": 2}}
    scene = Herded(tmp_path, herd, nodes=[node("old", 8, "32Gi", "a"), node("new", 8, "32Gi", "b")])
    scene.merged(scene.propose())
    assert [each["topologyKey"] for each in scene.member("topologySpreadConstraints")] == [ZONE]
