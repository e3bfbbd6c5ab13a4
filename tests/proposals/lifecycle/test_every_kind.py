"""The whole life of each kind of step, of stages and of a policy, under crashes and concurrent runs.

Each command is crashed once, after a seeded choice among its outside calls. On its second try a rival runs
the same command to its end in the middle of it. CRASH_AFTER=write crashes it after each call that writes,
and CRASH_AFTER=call after every call.
"""

import os
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from evenkeel.git.locks import LOCK_REF
from evenkeel.model.plan import MigrateRequest, MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.record import from_trailer
from evenkeel.steps.registry import kinds
from tests.builders import drift
from tests.builders.clusters import deployment, running, state
from tests.builders.crashes import Crash, crashing
from tests.builders.hubs import ENDED, Hubs, many
from tests.builders.in_place import POOL, WEB, Shared
from tests.builders.repos import git
from tests.builders.scenes import Scene, overlay
from tests.builders.traffic import dns_weights, on_north, route, route_weights, weighted_dns
from tests.steps.data.test_stages import shop as with_a_database
from tests.steps.rightsize.test_rightsize import krr, scan

CRASH_AFTER = os.environ.get("CRASH_AFTER")
WRITES = re.compile(r"push|merge|react|set_status|request_review|(open|edit|close|add|cancel)_.*")
POD = ("spec", "template", "spec")
WINDOW = {"hours": "00:00-24:00", "time_zone": "UTC"}
NIGHTLY = {
    "objective": "relieve",
    "scope": {"namespaces": "shop"},
    "window": WINDOW,
    "limits": {"concurrent_moves": 1},
    "auto_merge": True,
}


@dataclass
class Story:
    kinds: set
    scene: Callable
    request: object
    merges: int
    is_done: Callable
    reports: Callable = lambda scene: ()
    reverts: bool = True
    """Whether the way back from its last pull request restores the tree."""
    keeps_serving: bool = False
    """Whether the repo must at all times keep a copy of web that runs and gets traffic."""


def move(*names, **fields):
    return MoveRequest(workloads=tuple(f"shop/{name}" for name in names), source="east", **fields)


def crowded(folder):
    scene = Scene(folder, planning={"policies": {"nightly": NIGHTLY}}, review={"staged": True})
    scene.other_load["east"] = 4
    return scene


def east_lost(folder):
    scene = Scene(folder, files=on_north(route("HTTPRoute", web_east=100, web_west=0)))
    scene.down.add("east")
    return scene


class Zoned(Shared):
    """Its pods spread over both zones once no affinity holds them in one."""

    def _state(self, name):
        workloads = [each for ref, each in self.live[name].items() if ref.kind == "Deployment"]
        pods = [
            running(each, *(["a1"] if each == drift.pinned("web") else ["a1", "b1"])) for each in workloads
        ]
        return state(name, drift.two_zones(), pods, taken_at=self.now())


class Migrating(Hubs):
    def sync(self):
        super().sync()
        if any(each["status"]["phase"] not in ENDED for each in self.migrations.values()):
            self.sync = super().sync
            self.run()
            del self.sync


STORIES = {
    "stages": Story(
        {"move"},
        Scene,
        move("web", target="west", staged=True),
        2,
        lambda s: s.homes("web") == ["west"],
        keeps_serving=True,
    ),
    "copy": Story(
        {"copy"},
        Scene,
        move("web", target="west", is_copy=True),
        1,
        lambda s: s.homes("web") == ["east", "west"],
        keeps_serving=True,
    ),
    "policy": Story(
        {"move"},
        crowded,
        PlanRequest(policy="nightly"),
        2,
        lambda s: (
            [len(s.homes(name)) for name in ("web", "cart", "mail")] == [1] * 3
            and len(s.declared()["east"]) == 5
        ),
        keeps_serving=True,
    ),
    "traffic": Story(
        {"move", "traffic"},
        lambda folder: Scene(folder, files=weighted_dns(), review={"traffic": [100]}),
        move("web", target="west", staged=True),
        3,
        lambda s: dns_weights(s) == {"west": 100},
        keeps_serving=True,
    ),
    "failover": Story(
        {"move", "reroute"},
        east_lost,
        PlanRequest(objective="failover", clusters=("east",), targets=("west",)),
        1,
        lambda s: s.homes("web") == ["west"] and route_weights(s) == [0, 100],
    ),
    "data": Story(
        {"data"},
        with_a_database,
        move("db", "web", target="west"),
        3,
        lambda s: s.homes("db") == s.homes("web") == ["west"],
    ),
    "shift": Story(
        {"shift"},
        lambda folder: Shared(folder, deployment("web", 1, "1"), east=10, west=2),
        move("web", target="west", replicas=4),
        1,
        lambda s: [s.field("main", name, "spec", "replicas") for name in ("east", "west")] == [6, 6],
    ),
    "pool": Story(
        {"pool"},
        lambda folder: Shared(folder, deployment("web", 2, nodeSelector={POOL: "old"})),
        move("web", pool="new"),
        1,
        lambda s: s.field("main", "east", *POD, "nodeSelector", POOL) == "new",
    ),
    "rightsize": Story(
        {"rightsize"},
        lambda folder: Shared(folder, deployment("web", 2, "2")),
        PlanRequest(objective="rightsize"),
        1,
        lambda s: s.field("main", "east", *POD, "containers")[0]["resources"]["requests"]["cpu"] == "450m",
        reports=lambda scene: [krr(scan(0.412))],
    ),
    "spread": Story(
        {"fix"},
        lambda folder: Zoned(folder, drift.pinned("web"), west=None),
        PlanRequest(),
        1,
        lambda s: s.field("main", "east", *POD) != drift.pinned("web")["spec"]["template"]["spec"],
        reports=lambda scene: [
            drift.report(drift.scanned(drift.pin_finding(drift.pinned("web"))), time=scene.now())
        ],
    ),
    "migration": Story(
        {"migration"},
        lambda folder: Migrating(folder, {"hub-a": many("a", 4), "hub-b": []}),
        MigrateRequest(source="hub-a", target="hub-b", everything=True, batch_size=2),
        2,
        lambda s: s.counts() == [0, 4],
        reverts=False,
    ),
}


class Life:
    """The judge knows only what the forge shows, and what the hosted repo declares."""

    def __init__(self, scene, seed, keeps_serving):
        self.keeps_serving = keeps_serving
        self.scene, self.hosted, self.forge = scene, scene.hosted, scene.hosted.forge
        self.random, self.seen = random.Random(seed), Counter()

    def run(self, command):
        crashed = set()

        def is_new(*call):
            is_wanted = CRASH_AFTER == "call" or WRITES.fullmatch(call[0])
            return is_wanted and call not in crashed and not crashed.add(call)

        def once_at(place):
            calls = iter(range(place, -1000, -1))
            return lambda *_: next(calls) == 0

        if CRASH_AFTER:
            while self.attempt(command, is_new) is None:
                pass
        else:
            self.attempt(command, once_at(self.random.randrange(8, 30)))
        is_due, rivals = once_at(self.random.randrange(4, 24)), []

        def let_a_rival_run(*call):
            if is_due(*call) and LOCK_REF not in git(self.hosted.bare, "for-each-ref", LOCK_REF):
                rivals.append(command(self.scene.context()))

        decision = self.attempt(command, let_a_rival_run)
        self.seen["rivals"] += len(rivals)
        return decision

    def attempt(self, command, due):
        try:
            with crashing(self.scene, self.forge, due) as context:
                return command(context)
        except Crash:
            self.seen["crashes"] += 1
            return None
        finally:
            assert sum(pull.state == "open" for pull in self.hosted.state.pulls()) <= 1, (
                "a second pull request"
            )
            assert not self.keeps_serving or self.serving(), "no serving copy"

    def serving(self):
        """The copies that run already, and that the next sync leaves with traffic."""
        weights = dns_weights(self.scene)
        return [
            name for name in self.scene.homes("web") if WEB in self.scene.live[name] and weights.get(name, 1)
        ]

    def say(self, number, text):
        comment = self.hosted.comment(number, text)
        self.run(lambda context: lifecycle.handle_comment(context, number, comment.id))
        answers = [each for each in self.forge.comments(number) if f"reply {comment.id} " in each.body]
        assert len(answers) == 1, "not answered once"
        return answers[0].body

    def carry_on(self, *, approving):
        """Until nothing is open or being verified. A person confirms that the data is copied."""
        accepted = []
        for _ in range(12):
            for pull in self.forge.pull_requests() if approving else ():
                answer = self.say(pull.number, "/evenkeel approve")
                assert self.forge.pull_request(pull.number).state == "merged", answer
            self.scene.sync()
            self.scene.wait(minutes=16)
            seen = self.run(
                lambda context, accepted=accepted: lifecycle.reconcile(context, accepted=accepted)
            )
            accepted = re.findall(r"\bdata-copied-\w+", " ".join(seen.notes))
            if not {each.state for each in seen.proposals} & {"open", "held", "merged"}:
                return
        raise AssertionError(seen)


def test_every_kind_of_step_has_a_story():
    registered = {step_type.model_fields["kind"].default for step_type in kinds()}
    assert set().union(*(story.kinds for story in STORIES.values())) == registered


@pytest.mark.parametrize("name", STORIES)
def test_a_whole_life_loses_and_doubles_nothing(tmp_path, github, name):
    story = STORIES[name]
    scene = story.scene(tmp_path)
    scene.hosted = github
    github.publish(scene.root)
    github.protect(checks=["evenkeel"])
    life = Life(scene, f"{name} {os.environ.get('STATEFUL_SEED', 0)}", story.keeps_serving)

    life.run(lambda context: lifecycle.submit(context, story.request, reports=story.reports(scene)))
    life.carry_on(approving=name != "policy")
    pulls = github.forge.pull_requests("all")
    assert story.is_done(scene) and [pull.state for pull in pulls] == ["merged"] * story.merges
    records = [from_trailer(git(github.bare, "log", "-1", "--format=%B", pull.head_sha)) for pull in pulls]
    assert {step.kind for record in records for step in record.steps} == story.kinds
    assert all(pull.body.startswith("## ✅ Completed") for pull in pulls)
    assert [
        sum("reply verified" in each.body for each in github.forge.comments(pull.number)) for pull in pulls
    ] == [1] * len(pulls)

    scene.down.clear()
    answer = life.say(pulls[0].number, "/evenkeel rollback")
    if name == "data":
        # Its way back stops the callers before they start again, which is a question.
        answer = life.say(pulls[0].number, re.search(r"/evenkeel accept gap-\w+", answer)[0])
    assert len(github.forge.pull_requests()) == 1, answer
    if story.reverts:
        (back,) = github.forge.pull_requests()
        assert scene.tree_id(back.head) == git(
            github.bare, "rev-parse", f"{pulls[0].merge_commit}^1^{{tree}}"
        )
    assert life.seen["crashes"] and life.seen["rivals"]
    print(name, dict(life.seen))


def test_the_rollback_of_a_zone_fix_is_done_only_once_it_has_synced(tmp_path):
    story = STORIES["spread"]
    scene = story.scene(tmp_path)
    fix = scene.merged(lifecycle.submit(scene.context(), story.request, reports=story.reports(scene)))
    scene.sync()
    back = scene.merged(scene.order("rollback", fix))
    assert scene.reconcile()[back.branch].state == "merged"
    scene.sync()
    assert scene.reconcile()[back.branch].state == "completed"


def test_a_zone_fix_is_not_waited_for_once_its_workload_has_left(tmp_path):
    story = STORIES["spread"]
    scene = story.scene(tmp_path)
    fix = scene.merged(lifecycle.submit(scene.context(), story.request, reports=story.reports(scene)))
    scene.push(overlay("east"))
    assert set(scene.reconcile()[fix.branch].moves.values()) == {"skipped"}
