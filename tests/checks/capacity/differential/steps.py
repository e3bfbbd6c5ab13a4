"""Shifts, pool moves and raised requests, carried out on a real API server and scheduler.

Pods are made and deleted as a Deployment's controller would, so that a step that cannot end is seen at once.
"""

import math
import time
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import yaml

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.cluster import Fleet
from evenkeel.model.config import Config
from evenkeel.model.objects import ref_of
from evenkeel.model.reports import Resize
from evenkeel.model.steps import PoolStep, ShiftStep
from evenkeel.steps.draft import Draft
from evenkeel.steps.registry import kind_of
from evenkeel.steps.rightsize.kind import ResizeStep
from tests.builders.clusters import NOW, manifest, namespace, node, running, state
from tests.builders.in_place import POOL
from tests.builders.repos import as_bytes
from tests.checks.capacity.differential.features import scenario_of, taint
from tests.checks.capacity.differential.oracle import build, clear, count_placed
from tests.rigs.control_plane import ApiError

KINDS = ("shift", "pool", "raise")
PACES = (("25%", "25%"), ("25%", "25%"), (1, 0), (0, 1))
MOST = 12
OWN = {"replica-of": "web"}
CLUSTERS = {name: {"overlay": name, "context": name} for name in ("east", "west")}
CONFIG = Config.model_validate({"version": 1, "clusters": CLUSTERS, "policy": {"reserve": 0}})


@dataclass(frozen=True)
class Trial:
    kind: str
    seed: int
    verdict: str
    ends: bool
    """Whether every pod of the step got a node."""
    reasons: str

    @property
    def is_false_green(self):
        return self.verdict == "proceed" and not self.ends


def trials(plane, seed):
    """Several steps of each kind on one random cluster. None where the workload cannot run to begin with."""
    s = scenario_of(seed)
    s.kind, s.claim_templates, s.waiting, s.labels = "Deployment", [], [], s.labels | OWN
    s.spec.pop("resources", None)
    new = s.random.sample(s.nodes, s.random.randint(1, len(s.nodes) - 1))
    for each in s.nodes:
        each["metadata"]["labels"][POOL] = "new" if each in new else "old"
    for each in new if s.chance(0.3) else ():
        taint(each, "pool", "new")
    try:
        run = _Run(plane, s, build(plane, s))
        shifts = list(run.shifts())
        return [*shifts, *(each for kind in KINDS[1:] * 2 if shifts for each in run.rollout(kind))]
    finally:
        clear(plane, s)


class _Run:
    def __init__(self, plane, s, objects):
        self.plane, self.s, self.objects, self.names = plane, s, objects, count()

    def shifts(self):
        """At the exact number of replicas that fit beside those that run, and at one more."""
        if had := self.fill(self.s.spec, "old", self.s.random.randint(1, 3)):
            workload = self.workload(self.s.spec, had, PACES[0])
            seen, more = self.snapshot(workload), self.fill(self.s.spec, "old", MOST)
            for replicas in (each for each in (more, more + 1) if 0 < each <= MOST):
                step = ShiftStep(workload=ref_of(workload), source="east", target="west", replicas=replicas)
                yield self.trial("shift", self.drafted(workload, seen, step), replicas <= more)

    def rollout(self, kind):
        s, spec, pace = self.s, self.s.spec, self.s.pick(PACES)
        self.plane.call(
            "DELETE", self.plane.path("Pod", s.home), {"gracePeriodSeconds": 0}, labelSelector="replica-of"
        )
        self.await_quota()
        if kind == "pool":
            spec = spec | {"nodeSelector": spec.get("nodeSelector", {}) | {POOL: "old"}}
        if had := self.fill(spec, "old", s.random.randint(1, 5)):
            workload = self.workload(spec, had, pace)
            draft = self.drafted(workload, self.snapshot(workload), self.step(kind, workload))
            if draft.tree.changes_since(draft.base):
                edited = yaml.safe_load(draft.tree.read("west/web.yaml"))["spec"]["template"]["spec"]
                yield self.trial(kind, draft, self.rolls_out(edited, had, pace))

    def workload(self, spec, replicas, pace):
        made = deepcopy(self.s.workload(replicas))
        made["spec"]["template"]["spec"] = deepcopy(spec)
        strategy = {"rollingUpdate": dict(zip(("maxSurge", "maxUnavailable"), pace, strict=True))}
        made["spec"] |= {"selector": {"matchLabels": dict(OWN)}, "strategy": strategy}
        return made

    def step(self, kind, workload):
        about = {"cluster": "west", "workload": ref_of(workload)}
        if kind == "pool":
            return PoolStep(pool="new", **about)
        resource = self.s.pick(["cpu", "cpu", "memory"])
        before = (
            self.pods("old")[0]["spec"]["containers"][0]["resources"].get("requests", {}).get(resource, "0")
        )
        after = self.s.pick(["1600m", "2", "2500m", "3"] if resource == "cpu" else ["3500Mi", "4Gi", "6Gi"])
        resize = Resize(container="app", resource=resource, before=before, after=after, **about)
        return ResizeStep(resizes=[resize], **about)

    def trial(self, kind, draft, ends):
        decision = draft.decision
        reasons = " ".join([*decision.blockers, *(each.text for each in decision.questions)])
        return Trial(kind, self.s.seed, decision.decision, ends, reasons)

    def drafted(self, workload, seen, step):
        giver = deepcopy(workload)
        giver["spec"]["replicas"] = 2 * MOST
        east = state("east", namespace(self.s.home), node("large", 999, "999Gi"), running(giver, "large"))
        fleet = {"east": east, "west": seen}
        ws = Workspace(
            Path(), CONFIG, lambda: NOW, lambda names, _: Fleet({name: fleet[name] for name in names})
        )
        tree = Tree.holding({"east/web.yaml": as_bytes(giver), "west/web.yaml": as_bytes(workload)})
        return kind_of(step).draft(ws, Draft.on(tree), step)

    def snapshot(self, workload):
        self.await_quota()
        objects = [
            self.plane.get("ResourceQuota", self.s.home, "quota") if each["kind"] == "ResourceQuota" else each
            for each in self.objects
        ]
        ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        return state(
            "west", objects, running(workload, "any")[0], [each | ready for each in self.pods("old")]
        )

    def pods(self, revision):
        return self.plane.list("Pod", self.s.home, labelSelector=f"pod-template-hash={revision}")

    def fill(self, spec, revision, wanted):
        """How many further pods got a node. The others are deleted, as if they would be tried again later."""
        before = len(self.pods(revision))
        for _ in range(wanted):
            name = f"web-{next(self.names)}"
            labels = self.s.labels | {"pod-template-hash": revision}
            try:
                self.plane.create(manifest("v1", "Pod", name, self.s.home, labels, spec=spec))
            except ApiError as error:
                if error.status not in (403, 422):
                    raise
                break
        count_placed(self.plane, self.s.home, "replica-of")
        made = self.pods(revision)
        waiting = [each for each in made if not each["spec"].get("nodeName")]
        self.remove(waiting)
        return len(made) - len(waiting) - before

    def remove(self, pods):
        self.plane.delete(pods)
        if pods:
            self.await_quota()

    def await_quota(self):
        """Its controller frees a deleted pod's share a little later."""
        if any(each["kind"] == "ResourceQuota" for each in self.objects):
            time.sleep(0.3)

    def rolls_out(self, spec, replicas, pace):
        surge, away = (
            each if isinstance(each, int) else rounding(replicas / 4)
            for each, rounding in zip(pace, (math.ceil, math.floor), strict=True)
        )
        old, new = self.pods("old"), 0
        while new < replicas:
            placed = self.fill(spec, "new", min(replicas - new, replicas + surge - new - len(old)))
            new += placed
            going = self.s.random.sample(old, min(len(old), max(0, len(old) + new - (replicas - away))))
            if not placed and not going:
                return False
            self.remove(going)
            old = [each for each in old if each not in going]
        return True
