"""Commands, pushes, cluster changes, repeats and crashes in any order, against the GitHub stand-in.

The walk is seeded and weighted, so that a short one reaches merges. STATEFUL_SEEDS=40 makes a long run.
"""

import itertools
import os
import random
import re
from collections import Counter
from contextlib import suppress

import pytest

from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Ref
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from tests.builders.crashes import Crash, crashing
from tests.builders.repos import git
from tests.builders.scenes import CLUSTERS, Scene, app, number_of
from tests.proposals.test_answers import exposed

SEEDS = int(os.environ.get("STATEFUL_SEEDS", 1))
STEPS = 30
APPS = ("web", "cart")
# For each state in the JSON: the words that the heading may have, the commit status, and the forge's state.
STATES = {
    "open": ({"Proceed"}, "success", "open"),
    "held": ({"Blocked", "Needs input"}, "failure", "open"),
    "merged": ({"Merged"}, None, "merged"),
    "completed": ({"Completed"}, None, "merged"),
    "failed": ({"Failed"}, None, "merged"),
    "canceled": ({"Canceled"}, None, "merged"),
    "rolled_back": ({"Rolled back"}, None, "merged"),
    "aborted": ({"Aborted"}, None, "closed"),
    "closed": ({"Closed"}, None, "closed"),
}


class Life:
    """The judge knows only what it did itself, and what the hosted repo declares."""

    def __init__(self, scene, seed, seen):
        self.scene, self.hosted, self.seen, self.random = scene, scene.hosted, seen, random.Random(seed)
        self.hosted.allow(methods=[("merge", "squash", "rebase")[seed % 3]])
        self.replicas = dict.fromkeys(APPS, 2)
        self.comments, self.shown, self.theirs = [], {}, {}
        self.counter = itertools.count()
        self.open, self.drains, self.questions = [], {}, []

    def step(self):
        weights = {self.move: 2 if self.open else 12, self.reconcile: 2, self.push: 1, self.change_cluster: 1}
        weights[self.drain] = 1 if self.open else 6
        if self.questions:
            weights[self.answer] = 2
        if self.open:
            weights |= {self.approve: 4, self.approve_after_a_change: 6, self.order: 3}
        if self.comments:
            weights |= {self.deliver_again: 2, self.roll_back: 1}
        self.random.choices(list(weights), list(weights.values()))[0]()
        self.each_workload_is_whole_and_on_one_cluster()
        self.no_workload_has_a_second_pull_request()

    def move(self):
        name = self.random.choice(APPS)
        (source,) = self.scene.homes(name)
        target = self.random.choice([each for each in CLUSTERS if each != source])
        request = MoveRequest(workloads=(f"shop/{name}",), source=source, target=target)
        if not self.open:
            self.heal()
        self.run(lambda context: lifecycle.submit(context, request))

    def drain(self):
        """Only of one namespace, so that the cluster still takes moves."""
        (cluster,) = self.scene.homes(self.random.choice(APPS))
        request = PlanRequest(objective="drain", clusters=(cluster,), scope={"namespaces": ["shop"]})
        self.heal()
        self.run(lambda context: lifecycle.submit(context, request), drained=cluster)

    def answer(self):
        (issue,) = self.hosted.forge.own_issues()
        text = f"/evenkeel accept {self.questions.pop()}"
        self.deliver((self.hosted.comment(issue.number, text), None))

    def approve(self):
        by = self.random.choice(["maintainer", "maintainer", "reader"])
        self.deliver(self.comment(self.random.choice(self.open), "approve", by))

    def approve_after_a_change(self):
        """Between the comment and its delivery, something happens to what it is about."""
        pull = self.random.choice(self.open)
        comment = self.comment(pull, "approve")
        moves, _ = self.shown[pull.head_sha]
        name, _, target = moves[0] if moves else ("web", "east", "west")
        what = self.random.choice(["full", "down", "replicas", "rebuilt", "rebuilt", "branch", "unrelated"])
        if what in ("full", "down"):
            self.change_cluster(what, target)
        else:
            self.push("replicas" if what == "rebuilt" else what, name, pull)
        if what == "rebuilt":
            self.reconcile()
        self.deliver(comment)

    def order(self):
        pull = self.random.choice(self.open)
        self.heal()
        self.deliver(self.comment(pull, "abort" if pull.number in self.theirs else "recheck"))

    def roll_back(self):
        pull = self.random.choice(self.hosted.forge.pull_requests("all"))
        self.deliver(self.comment(pull, self.random.choice(["rollback", "rollback", "abort"])))

    def deliver_again(self):
        self.deliver(self.random.choice(self.comments[-3:]))

    def reconcile(self):
        if self.random.random() < 0.7:
            self.scene.sync()
        self.scene.wait(hours=self.random.randrange(2))
        self.run(lifecycle.reconcile)

    def push(self, what=None, name=None, pull=None):
        what, name = what or self.random.choice(["replicas", "unrelated"]), name or self.random.choice(APPS)
        if what == "replicas":
            self.replicas[name] = 3 - self.replicas[name]
            self.scene.push(app(name, replicas=self.replicas[name]))
        elif what == "branch":
            sha = self.scene.push(app("mail", replicas=3 + next(self.counter)), pull.head)
            self.theirs[pull.number], self.shown[sha] = sha, self.shown[pull.head_sha]
            self.open = self.hosted.forge.pull_requests()
        else:
            self.scene.push({"notes.md": f"Note {next(self.counter)}"})

    def change_cluster(self, what=None, cluster=None):
        scene, cluster = self.scene, cluster or self.random.choice(CLUSTERS)
        what = what or self.random.choice(["full", "down", "unready", "well"])
        scene.other_load = {name: 7.5 if (name, what) == (cluster, "full") else 0 for name in CLUSTERS}
        scene.down = {cluster} if what == "down" else set()
        scene.unready = {(cluster, name) for name in APPS if what == "unready"}

    def heal(self):
        self.change_cluster("well")
        self.scene.sync()

    def comment(self, pull, verb, by="maintainer"):
        self.comments.append((self.hosted.comment(pull.number, f"/evenkeel {verb}", by=by), pull.head_sha))
        return self.comments[-1]

    def deliver(self, written):
        comment, _ = written
        self.run(lambda context: lifecycle.handle_comment(context, comment.number, comment.id), written)
        marks = [
            each.body.split()[-2]
            for each in self.hosted.forge.comments(comment.number)
            if "<!--" in each.body
        ]
        assert len(marks) == len(set(marks)), "answered twice"

    def run(self, command, written=None, drained=None):
        scene, forge, calls = self.scene, self.hosted.forge, itertools.count()
        crash = self.random.randrange(25) if self.seen["commands"] and self.random.random() < 0.4 else None
        base, waiting = scene.head(), {pull.number for pull in self.open}
        decision, has_crashed = None, False
        try:
            with crashing(scene, forge, lambda *_: next(calls) == crash) as context, suppress(BadInput):
                decision = command(context)
        except Crash:
            has_crashed = True
        self.seen.update(commands=1, crashes=has_crashed)
        self.look_at_pull_requests()
        if scene.head() != base:
            (merged,) = [each for each in forge.pull_requests("closed") if each.number in waiting]
            self.judge(merged, written)
        if has_crashed:
            # What a killed run left half written is put right by the next reconcile.
            base, drained, decision = scene.head(), None, lifecycle.reconcile(scene.context())
            self.look_at_pull_requests()
            assert scene.head() == base, "merged with no approval"
        if decision:
            self.every_account_agrees(decision)
            self.every_workload_of_a_drain_is_moved_or_named(decision, drained, base)

    def look_at_pull_requests(self):
        self.open = self.hosted.forge.pull_requests()
        for pull in self.open:
            if pull.head_sha not in self.shown:
                self.shown[pull.head_sha] = self.moves_of(pull.head_sha), dict(self.replicas)

    def every_account_agrees(self, decision):
        forge = self.hosted.forge
        dashboard = "".join(issue.body for issue in forge.own_issues())
        in_json = {each["url"]: each["state"] for each in decision.model_dump(mode="json")["proposals"]}
        for pull in forge.pull_requests("all"):
            verdict = re.match(r"## \S+ ([^:]+):", pull.body)[1]
            (state,) = [name for name, each in STATES.items() if verdict.removesuffix(", in part") in each[0]]
            _, status, on_forge = STATES[state]
            assert (pull.state, in_json.get(pull.url, state)) == (on_forge, state)
            assert ("`/evenkeel approve`" in pull.body) == (state == "open")
            posted = forge.statuses(pull.head_sha).get("evenkeel")
            # A person's push has no status until a run has looked at it.
            if status and (posted or pull.number not in self.theirs):
                assert posted.state == status
            listed = re.findall(rf"(?m)^- \*\*\S+ (.+)\*\* {pull.url} ", dashboard)
            assert listed == [verdict] or (not listed and state not in ("open", "held", "merged", "failed"))
            if pull.url == decision.pr_url and decision.plan and decision.decision == "proceed":
                assert verdict.endswith(", in part") != decision.plan.complete
            self.seen[state] += 1
        for question in decision.open_questions if decision.decision != "blocked" else ():
            assert question.id in dashboard
        self.questions = re.findall(r"(?m)^  - `([\w-]+)` (?!is accepted)", dashboard)

    def every_workload_of_a_drain_is_moved_or_named(self, decision, drained, base):
        if drained and decision.pr_url:
            self.drains[decision.pr_url] = drained
        cluster = self.drains.get(decision.pr_url)
        if not cluster or decision.decision != "proceed" or not decision.moves:
            return
        pull = self.hosted.forge.pull_request(number_of(decision))
        reasons = {each.workload.name: each.reason for each in decision.exclusions}
        waves = decision.plan.waves[1:]
        later = {ref.name for wave in waves for move in wave.moves for ref in move.workloads}
        for name in (name for name in (*APPS, "mail") if cluster in self.scene.homes(name, base)):
            if name in {move.workload.name for move in decision.moves}:
                assert cluster not in self.scene.homes(name, pull.head_sha)
            else:
                assert name in later or (reasons.get(name) and f"shop/Deployment/{name}" in pull.body)
                self.seen["named"] += 1

    def moves_of(self, head):
        """(app, source, target) for what evenkeel's commit changes."""
        parent = git(self.hosted.bare, "rev-parse", f"{head}^")
        homes = {name: (self.scene.homes(name, parent), self.scene.homes(name, head)) for name in APPS}
        assert all(len(after) == 1 for _, after in homes.values()), "a half move"
        return [(name, *before, *after) for name, (before, after) in homes.items() if before != after]

    def judge(self, merged, written):
        self.seen["merges"] += 1
        assert written, "merged with no approval"
        comment, reviewed = written
        assert (comment.number, comment.body) == (merged.number, "/evenkeel approve")
        assert comment.author.login == "maintainer", "unauthorised"
        assert merged.head_sha == reviewed, "not the commit that was reviewed"
        assert merged.number not in self.theirs, "an edit that was never proved"
        moves, replicas = self.shown[merged.head_sha]
        for name, _, target in moves:
            assert replicas[name] == self.replicas[name], "stale evidence"
            assert target not in self.scene.down, "unknown"
            runs_there = Ref("Deployment", "shop", name) in self.scene.live[target]
            assert runs_there or not self.scene.other_load[target], "red"

    def each_workload_is_whole_and_on_one_cluster(self):
        for name in APPS:
            homes = self.scene.homes(name)
            assert (len(homes), self.scene.homes(name, kind="Service")) == (1, homes), "a half move"

    def no_workload_has_a_second_pull_request(self):
        claims = [move[:2] for pull in self.open for move in self.shown[pull.head_sha][0]]
        assert len(claims) == len(set(claims)), "a second pull request"
        assert len(self.hosted.forge.own_issues()) <= 1, "a second dashboard"
        for pull in self.open:
            assert self.theirs.get(pull.number, pull.head_sha) == pull.head_sha, "a person's commit is lost"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_order_of_events_gives_a_second_pull_request_a_half_move_or_a_wrong_merge(tmp_path, github, seed):
    seen = Counter()
    life = Life(Scene(tmp_path, github, exposed("mail")), seed, seen)
    life.drain()
    assert seen["named"]
    for _ in range(STEPS):
        life.step()
    # A walk that has not yet merged and crashed has shown too little, so it goes on.
    while not (seen["merges"] and seen["crashes"]):
        assert seen["commands"] < 5 * STEPS, seen
        life.step()


# The commands of one life, each with calls that it must be seen to crash after.
CRASHES = {
    "submit": {"read", "push", "open_pull_request"},
    "approve": {"read", "merge", "add_comment"},
    "reconcile": {"read", "push", "open_pull_request"},
    "abort": {"close_pull_request", "add_comment"},
}


@pytest.mark.parametrize("crashed_command", CRASHES)
def test_a_crash_after_every_outside_call_loses_and_doubles_nothing(on_github, crashed_command):
    scene, forge = on_github, on_github.hosted.forge
    start, crashed = scene.tree_id(), Counter()

    def persist(name, command):
        """Run it again and again, each time as far as the first call that it has not crashed at yet."""
        passed = set()

        def is_due(*call):
            return name == crashed_command and call not in passed and not passed.add(call)

        while True:
            try:
                with crashing(scene, forge, is_due) as context:
                    return command(context)
            except Crash as crash:
                crashed[crash.args[0]] += 1
                assert len(forge.pull_requests("open")) <= 1
                assert len(scene.homes("web")) == 1

    def say(number, verb):
        comment = scene.hosted.comment(number, f"/evenkeel {verb}")
        persist(verb, lambda context: lifecycle.handle_comment(context, number, comment.id))

    request = MoveRequest(workloads=("shop/web",), source="east", target="west")
    moved = persist("submit", lambda context: lifecycle.submit(context, request))
    say(number_of(moved), "approve")
    scene.sync()
    scene.unready.add(("west", "web"))
    scene.wait(hours=1)
    persist("reconcile", lifecycle.reconcile)
    (back,) = forge.pull_requests("open")
    assert scene.tree_id(back.head) == start
    say(back.number, "abort")

    assert [pull.state for pull in forge.pull_requests("all")] == ["closed", "merged"]
    assert [len(forge.comments(number)) for number in (number_of(moved), back.number)] == [3, 2]
    assert back.head not in scene.branches()
    assert crashed.keys() >= CRASHES[crashed_command]
