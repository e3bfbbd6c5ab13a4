"""The worker of shop.yaml goes to a cluster that has all else, and one thing differs."""

import json

import pytest
import yaml

from evenkeel.checks.judge import judge
from evenkeel.model.objects import ref_of
from tests.builders.moves import raised
from tests.checks.everyday.test_commits import SHOP, edited, live
from tests.checks.harms import cluster, transition

WORKER = "Deployment/worker"
# `worker` edits it on both clusters and `copy` on the target. `west` edits the target's other objects.
CASES = yaml.safe_load("""
nothing: {}
callee of another version:
  worker: &calls {APP.env: [{name: API, value: "http://unused:80"}]}
  west: {Deployment/unused: {APP.image: "mirror.example.com/unused:0.9"}}
callee that is another program:
  worker: *calls
  west: {Deployment/unused: {APP.image: "nginx:1"}}
  objects: callees
callee on another protocol:
  worker: *calls
  west: {Service/unused: {spec.ports.0.protocol: UDP}}
  objects: other-ports
smaller requests: {copy: {APP.resources.requests.cpu: 60m}}
far smaller requests: {copy: {APP.resources.requests.cpu: 1m}, objects: smaller-pods}
no memory limit: {worker: {APP.resources.limits: {memory: 1Gi}}, copy: {APP.resources.limits: null}}
no GPU:
  worker: {APP.resources.limits: {example.com/gpu: 1}}
  copy: {APP.resources.limits: null}
  objects: field-dropped
no Recreate: {worker: {spec.strategy.type: Recreate}, copy: {spec.strategy: null}, objects: field-dropped}
""")


def side(name, before, after):
    items = json.loads(live([*before.values()], "kustomize"))["items"]
    nodes = [each for each in items if ref_of(each).kind == "Node"]
    return cluster(name, [*before.values()], [*after.values()], nodes=nodes, runs=items[len(nodes) :])


@pytest.mark.parametrize("name", CASES)
def test_a_move_meets_only_the_expected_objection(name):
    case = CASES[name]
    given = {"HorizontalPodAutoscaler/worker": None, WORKER: case.get("worker", {})}
    east = edited(edited({}, SHOP), given)
    rest = edited(east, {WORKER: None})
    west, copy = edited(rest, case.get("west", {})), edited(east, {WORKER: case.get("copy", {})})[WORKER]
    judgement = judge(transition(side("east", east, rest), side("west", west, west | {WORKER: copy})))
    found = (each for one in judgement.workloads.values() for each in one.remarks)
    assert sorted(raised(found)) == case.get("objects", "").split()
