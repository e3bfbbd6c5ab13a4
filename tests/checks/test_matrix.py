"""Each harm, through each route that can cause it.

The first part spoils real clusters in known ways. The second needs no list: it makes every rule object to
whatever it is shown, so a rule is in it as soon as it is defined. A new kind of step must have a route, and
`test_harms.py` holds that a new rule has a harm.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from evenkeel.checks import judge
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.model.reports import Recommendation, SizingReport
from evenkeel.model.verdict import Remark
from evenkeel.proposals import diffing, lifecycle
from evenkeel.steps.registry import kinds
from tests.apiserver.test_review import policy as denying
from tests.builders import drift
from tests.builders.clusters import container, deployment, flatten, manifest, node, running, service, state
from tests.builders.in_place import POOL, WEB, Shared
from tests.builders.neighbours import account, policy, secret
from tests.builders.repos import git, kustomization
from tests.builders.scenes import said

PASSWORD = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
SETTINGS = [PASSWORD, {"name": "API", "value": "http://api"}]
URGENT = manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", None, value=10)
# These change weights, a hub or nothing at all, and no pod.
WITHOUT_PODS = {"traffic", "reroute", "data", "migration"}


def web(image="example.com/web:1.0", **pod_spec):
    containers = [container("web", "1", image=image, env=SETTINGS)]
    own = {"serviceAccountName": "web", "priorityClassName": "urgent"}
    return deployment("web", 4, containers=containers, **own, **pod_spec)


class Fleet(Shared):
    """Both clusters have, outside the repo, all that web needs. `spoilt` changes what one of them shows."""

    def __init__(self, folder, workload=None, west=None):
        zones = {"old": "a", "new": "b"}
        nodes = [node(name, 16, "32Gi", zone, {POOL: name}) for name, zone in zones.items()]
        self.spoilt = {}
        super().__init__(folder, workload or web(), west=west, nodes=nodes, policy={"reserve": 0})
        needed = [secret("db", "password"), account("web"), URGENT, service("api")]
        self.extra = {name: [*needed, *running(deployment("api"), "old")] for name in self.extra}
        for each in self.extra.values():
            each[-1]["metadata"]["annotations"] = {"evenkeel.dev/data": "replicated"}

    def _state(self, name):
        whole = super()._state(name)
        return self.spoilt[name](whole) if name in self.spoilt else whole

    def tried(self, request, *reports):
        return lifecycle.submit(self.context(), request, reports=reports)

    def by_hand(self, branch):
        return diffing.diff(self.context().ws, "main", branch).decision

    def committed(self, files):
        git(self.root, "branch", "change")
        self.push(files, "change")
        return lambda: self.by_hand("change")


def move(**fields):
    return MoveRequest(workloads=("shop/web",), source="east", **fields)


def asking(request, *reports, **scene):
    def prepare(folder):
        fleet = Fleet(folder, **scene)
        return fleet, lambda: fleet.tried(request, *(each(fleet) for each in reports))

    return prepare


def rollback(folder):
    fleet = Fleet(folder)
    moved = fleet.merged(fleet.tried(move(target="west")))
    fleet.sync()
    fleet.reconcile()
    return fleet, lambda: fleet.order("rollback", moved)


def last_stage(folder):
    fleet = Fleet(folder)
    fleet.merged(fleet.tried(move(target="west", staged=True)))
    fleet.sync()
    (last,) = (branch for branch, each in fleet.reconcile().items() if each.state == "open")
    return fleet, lambda: fleet.order("recheck", last)


def failover(folder):
    fleet = Fleet(folder)
    fleet.down.add("east")
    return fleet, lambda: fleet.tried(
        PlanRequest(objective="failover", clusters=("east",), targets=("west",))
    )


def moved_by_hand(folder):
    fleet = Fleet(folder)
    files = {
        "clusters/east/kustomization.yaml": kustomization("../../base"),
        "clusters/west/kustomization.yaml": kustomization("../../base", "../../apps/web"),
    }
    return fleet, fleet.committed(files)


def released_by_hand(folder):
    fleet = Fleet(folder)
    return fleet, fleet.committed({"apps/web/app.yaml": web("example.com/web:2.0")})


def less_cpu(_):
    return SizingReport("krr.json", (Recommendation(WEB, "web", "cpu", 300, "KRR", "", cluster="east"),))


def zone_drift(fleet):
    fleet.alter = lambda pod: pod["spec"].update(nodeName="old")
    return drift.report(drift.scanned(drift.spread_finding(web())), time=fleet.now())


@dataclass(frozen=True)
class Route:
    kind: str | None
    """The kind of step. A person's commit has none."""
    prepare: Callable
    source: str
    target: str
    facts: str
    """What it does to pods. `stops` leaves out those that are lost already, or that stop in a later stage."""


CROSSING = "starts adds crosses"
ROUTES = {
    "move": Route("move", asking(move(target="west")), "east", "west", f"{CROSSING} stops unasked"),
    "first stage": Route("move", asking(move(target="west", staged=True)), "east", "west", CROSSING),
    "copy": Route("copy", asking(move(target="west", is_copy=True)), "east", "west", CROSSING),
    "last stage": Route("move", last_stage, "east", "west", "crosses stops unasked relies"),
    "shift": Route(
        "shift", asking(move(target="west", replicas=4), west=2), "east", "west", f"{CROSSING} stops unasked"
    ),
    "failover": Route("move", failover, "east", "west", "starts adds"),
    "rollback": Route("move", rollback, "west", "east", f"{CROSSING} stops"),
    "move by hand": Route(None, moved_by_hand, "east", "west", f"{CROSSING} stops unasked"),
    "pool": Route(
        "pool",
        asking(move(pool="new"), workload=web(nodeSelector={POOL: "old"})),
        "east",
        "east",
        "starts stops unasked",
    ),
    "resize": Route(
        "rightsize",
        asking(PlanRequest(objective="rightsize"), less_cpu),
        "east",
        "east",
        "starts stops unasked",
    ),
    "zone fix": Route("fix", asking(PlanRequest(), zone_drift), "east", "east", "starts stops unasked"),
    "release by hand": Route(None, released_by_hand, "east", "east", "starts stops"),
}


def changing(change):
    def spoil(whole):
        objects = flatten([change(each) or [] for some in whole.objects.values() for each in some])
        return state(whole.name, objects, taken_at=whole.taken_at)

    return spoil


def editing(kind, name, change):
    """Every object of that kind whose name starts so."""
    return changing(lambda each: change(each) if _is(each, kind, name) else each)


def _is(each, kind, name):
    return each["kind"] == kind and each["metadata"]["name"].startswith(name)


def without(kind, name):
    return editing(kind, name, lambda _: None)


def adding(*objects):
    return editing("Namespace", "shop", lambda each: [each, *objects])


def marked(field, **values):
    return lambda each: each | {"metadata": each["metadata"] | {field: values}}


def with_status(**status):
    return lambda each: each | {"status": each["status"] | status}


def patched_by_hand(live):
    return live | {"spec": live["spec"] | {"template": web("example.com/web:hotfix")["spec"]["template"]}}


def aged(whole):
    return replace(whole, taken_at=whole.taken_at - timedelta(days=2))


NOT_READY = with_status(conditions=[{"type": "Ready", "status": "False"}])
RESTRICTED = marked("labels", **{"pod-security.kubernetes.io/enforce": "restricted"})
SMALL = manifest("v1", "LimitRange", "small", spec={"limits": [{"type": "Container", "max": {"cpu": "50m"}}]})
NO_PODS = manifest(
    "v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}}, status={"used": {"pods": "4"}}
)
PROTECTED = marked("annotations", **{"karpenter.sh/do-not-disrupt": "true"})
PINNED = marked("annotations", **{"evenkeel.dev/pin": "true"})

# What a route must do for the harm to arise; the cluster that is spoilt, and how; and the words to expect.
HARMS = {
    "no Secret": ("starts", "target", without("Secret", "db"), "Secret shop/db"),
    "no key": ("starts", "target", editing("Secret", "db", lambda _: secret("db", "other")), "password"),
    "no account": ("starts", "target", without("ServiceAccount", "web"), "ServiceAccount"),
    "no priority class": ("starts", "target", without("PriorityClass", "urgent"), "urgent"),
    "Pod Security": ("starts", "target", editing("Namespace", "shop", RESTRICTED), "restricted"),
    "LimitRange": ("starts", "target", adding(SMALL), "LimitRange"),
    "quota": ("starts", "target", adding(NO_PODS), "uota"),
    "policy on the workload": ("starts", "target", adding(denying("false")), "denied request"),
    "policy on its pods": ("starts", "target", adding(denying("false", ["pods"])), "denied request"),
    "API not served": ("starts", "target", lambda whole: replace(whole, apis=frozenset()), "no matches"),
    "no ready node": ("starts", "target", editing("Node", "", NOT_READY), ""),
    "old state": ("starts", "target", aged, "max_state_age"),
    "no callee": ("adds crosses", "target", without("Service", "api"), "shop/api"),
    "network policy": ("adds crosses", "target", adding(policy("closed", types=("Egress",))), "closed"),
    "copy not ready": (
        "relies",
        "target",
        editing("Deployment", "web", with_status(readyReplicas=0)),
        "ready",
    ),
    "copy patched": ("relies", "target", editing("Deployment", "web", patched_by_hand), "hotfix"),
    "hot fix": ("stops unasked", "source", editing("Deployment", "web", patched_by_hand), "hotfix"),
    "hot fix left behind": ("crosses", "source", editing("Deployment", "web", patched_by_hand), "hotfix"),
    "in rollout": (
        "stops unasked",
        "source",
        editing("Deployment", "web", with_status(updatedReplicas=1)),
        "roll",
    ),
    "protected pod": ("stops unasked", "source", editing("Pod", "web", PROTECTED), "do-not-disrupt"),
    "pinned": ("crosses unasked", "source", editing("Deployment", "web", PINNED), "evenkeel.dev/pin"),
    "old source": ("stops unasked", "source", aged, "max_state_age"),
}


def objections(decision):
    """A plan leaves out what would be red, and says why."""
    return decision.model_dump_json(exclude={"moves", "changes", "proofs", "diff"})


@pytest.mark.parametrize("name", ROUTES)
def test_each_harm_stops_each_route_that_can_cause_it(tmp_path, name):
    route = ROUTES[name]
    fleet, take = route.prepare(tmp_path)
    missed = {}
    for harm, (needs, side, spoil, words) in HARMS.items():
        if set(needs.split()) <= set(route.facts.split()):
            fleet.spoilt = {getattr(route, side): spoil}
            decision = take()
            if decision.decision == "proceed" or words not in objections(decision):
                missed[harm] = decision.decision, said(decision)
    assert not missed, "\n".join(map(str, missed.items()))
    fleet.spoilt = {}
    decision = take()
    assert decision.decision == "proceed", said(decision)


def test_every_kind_of_step_that_touches_pods_has_a_route():
    known = {each.model_fields["kind"].default for each in kinds()}
    assert {each.kind for each in ROUTES.values()} - {None} == known - WITHOUT_PODS


def name_of(rule):
    return f"{rule.check.__module__}.{rule.check.__name__}"


def objecting(rule, heard):
    def check(subject):
        heard.add(name_of(rule))
        remark = Remark("red", "probe", f"{name_of(rule)} objects.")
        is_of_a_cluster = isinstance(subject, ChangedCluster)
        return [Impact(WEB, remark) if is_of_a_cluster else remark]

    return replace(rule, check=check)


@pytest.mark.parametrize("name", [name for name, each in ROUTES.items() if each.kind])
def test_a_step_faces_every_rule_that_the_same_commit_by_hand_does(tmp_path, monkeypatch, name):
    fleet, take = ROUTES[name].prepare(tmp_path)
    branch, rules = take().branch, judge.rules()
    by_step, by_hand = set(), set()
    monkeypatch.setattr(judge, "rules", lambda: [objecting(each, by_step) for each in rules])
    assert take().decision != "proceed"
    monkeypatch.setattr(judge, "rules", lambda: [objecting(each, by_hand) for each in rules])
    decision = fleet.by_hand(branch)
    assert {each for each in by_hand if f"{each} objects." in said(decision)} == by_hand != set()
    # To a person's commit, a cluster that does not answer is unread and not lost.
    assert by_hand - by_step == set() or name == "failover"
