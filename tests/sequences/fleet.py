"""A repo and two clusters that sync it. It runs evenkeel's commands, and holds every sync to the invariants.

Every question is answered with yes, so that the clusters show whether it was needed. Harm is a wrong
green unless a question or a red of a step under way names an object that was harmed.
"""

import gc
import json
import os
import random
import re
import socket
from collections import Counter
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from unittest import mock

from tests.builders.cli import evenkeel
from tests.builders.clusters import manifest
from tests.builders.repos import commit, git, git_repo, write_files
from tests.rigs.control_plane import write_kubeconfig
from tests.sequences import invariants, repos
from tests.sequences.clusters import Cluster
from tests.sequences.repos import CLUSTERS, other

CONFIRMATIONS = ("data-copied", "second-copy")
"""These ask whether something has happened. The answer is true, and excuses no harm."""


@dataclass(eq=False)
class Step:
    kind: str
    asked: set = field(default_factory=set)
    """The rules of its questions."""
    reds: set = field(default_factory=set)
    objections: list = field(default_factory=list)
    """The texts of both."""
    merges: list = field(default_factory=list)
    harms: set = field(default_factory=set)


@dataclass
class Played:
    seed: int
    steps: list = field(default_factory=list)
    log: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    wrong_green: set = field(default_factory=set)
    errors: list = field(default_factory=list)


class Harm(Exception):
    pass


class Fleet:
    def __init__(self, planes, seed, folder, review=None):
        self.dice, self.played, self.space = random.Random(seed), Played(seed), f"shop-{seed}"
        self.planes, self.folder = planes, folder
        self.kubeconfig = write_kubeconfig(folder / "kubeconfig", planes)
        files = repos.random_repo(self.dice, self.space)
        self.clusters = {
            plane.context: Cluster(plane, self.space, plane.context == "east" or self.chance(0.6))
            for plane in planes
        }
        files["evenkeel.yaml"]["review"] |= review or {}
        self.root = git_repo(folder / "repo", files)
        saved = {
            name: {"overlay": f"clusters/{name}", "snapshot": f"{folder}/{name}.json"} for name in CLUSTERS
        }
        write_files(folder, {"saved.yaml": files["evenkeel.yaml"] | {"clusters": saved}})
        self.reads_live, self.saved = seed % 10 == 0, {}
        self.expected = invariants.Expected(files["evenkeel.yaml"]["policy"]["mesh"])
        self.head, self.renders, self.synced = git(self.root, "rev-parse", "HEAD"), {}, {}
        self.lost, self.at_commit, self.under_way = None, {}, []
        self.known, self.restarting = set(), set()
        """The faults that a loss made, and those that a person's own restart may make for a while."""

    def chance(self, share):
        return self.dice.random() < share

    @contextmanager
    def running(self, is_crowded=False):
        """With `is_crowded`, the first pods all start in one zone. Harm ends the block."""
        try:
            self._start(is_crowded)
            with mock.patch.dict(
                os.environ, KUBECONFIG=str(self.kubeconfig), XDG_CACHE_HOME=str(self.folder)
            ):
                yield
        except Harm:
            pass
        finally:
            for cluster in self.clusters.values():
                cluster.clear()
            # This ends the git processes that each command keeps.
            gc.collect()

    def _start(self, is_crowded):
        for name, cluster in self.clusters.items():
            cluster.open_second_zone(not is_crowded)
            cluster.sync(self.declared(name))
            while cluster.start_pods():
                pass
            cluster.open_second_zone(True)
            self.synced[name] = self.head
        self.expected.learn(self.seen())
        for app in self.apps("east"):
            self.expected.replicas[app] = sum(
                len(invariants.ready_pods(each, app)) for each in self.seen().values()
            )
        assert not (faults := invariants.at_any_moment(self.seen(), self.expected)), faults

    # What the clusters do

    def seen(self):
        return {name: each.seen for name, each in self.clusters.items() if name != self.lost}

    def declared(self, cluster):
        if (self.head, cluster) not in self.renders:
            self.renders[self.head, cluster] = repos.rendered(self.root, cluster)
        return self.renders[self.head, cluster]

    def apps(self, cluster, kinds=("Deployment",)):
        return sorted(name for kind, name in self.declared(cluster) if kind in kinds)

    def sync(self, step=None):
        """Until all have the newest commit. With a `step`, `reconcile` may look while pods are starting."""
        while behind := [name for name in self.seen() if self.synced[name] != self.head]:
            name = self.dice.choice(behind)
            cluster, self.synced[name] = self.clusters[name], self.head
            if cluster.applied == self.declared(name):
                continue
            self.played.log.append(f"{name} syncs")
            self.played.counts["syncs"] += 1
            self.hold(name, *cluster.sync(self.declared(name)))
            if step and self.chance(0.2):
                self.reconcile(step)
            while cluster.start_pods():
                self.hold(name)
        self.restarting = set()
        self.hold()

    def hold(self, changed=None, *faults):
        """Also as if the other cluster had done nothing since the commit, which covers the other order."""
        fleet = self.seen()
        found = {*faults, *invariants.at_any_moment(fleet, self.expected)}
        if changed and self.synced[changed] == self.head and (late := other(changed)) in fleet:
            found |= invariants.at_any_moment(fleet | {late: self.at_commit[late]}, self.expected_at_commit)
        self.expected.learn(fleet)
        self.blame(found)

    def blame(self, faults):
        if faults := faults - self.known - self.restarting:
            self.played.log += [f"HARM {each}" for each in sorted(faults)]
            for step in self.under_way:
                step.harms = faults
            told = " ".join(text for step in self.under_way for text in step.objections)
            named = set(re.findall(rf"{self.space}/(?:\w+/)?([\w-]+)", told))
            if named.isdisjoint(" ".join(faults).split()):
                self.played.wrong_green = faults
            raise Harm

    def faults(self):
        fleet = self.seen()
        return invariants.at_any_moment(fleet, self.expected) | invariants.at_rest(fleet, self.expected)

    def faults_without(self, app):
        """What breaks when all of an app's pods stop, as `Recreate` makes them for its author."""
        fleet = {
            name: seen | {"Pod": {key: pod for key, pod in seen["Pod"].items() if not key.startswith(app)}}
            for name, seen in self.seen().items()
        }
        return invariants.at_any_moment(fleet, self.expected)

    def note_commit(self):
        if (head := git(self.root, "rev-parse", "HEAD")) != self.head:
            self.head, self.at_commit = head, {name: each.seen for name, each in self.clusters.items()}
            self.expected_at_commit = deepcopy(self.expected)

    def rest(self):
        self.sync()
        self.blame(invariants.at_rest(self.seen(), self.expected))
        self.under_way = []

    # evenkeel's commands

    def command(self, *arguments):
        """Reading is half of the cost, so most sequences take a snapshot of a cluster when it has changed."""
        common = ["--repo", self.root, "--output", "json"]
        if self.reads_live or self.lost:
            return evenkeel(*arguments, *common)
        for name, seen in self.seen().items():
            if self.saved.get(name) is not seen:
                assert not evenkeel("snapshot", name, "--file", self.folder / f"{name}.json", *common).code
                self.saved[name] = seen
        return evenkeel(*arguments, *common, "--config", self.folder / "saved.yaml")

    def run(self, step, *arguments):
        """Asks again with each question answered. A command that fails counts as red."""
        answers = []
        for _ in range(4):
            result = self.command(*arguments, *answers, "--local")
            self.played.counts["commands"] += 1
            said = (
                json.loads(result.out)
                if result.out
                else {"decision": "error", "blockers": [result.err.strip()]}
            )
            self.note_commit()
            self.note(arguments, said)
            if result.code == 1:
                self.played.errors.append(result.err)
            asked = [(each["id"], each["text"]) for each in said.get("questions", ())]
            if arguments[0] == "reconcile":
                notes = "\n".join(said.get("notes", ()))
                asked += re.findall(r"^\S+: ([a-z-]+-[0-9a-f]{4,}): (.*)", notes, re.M)
            ids = [name for name, _ in asked]
            if not ids or said["decision"] == "blocked":
                break
            step.asked |= {each.rpartition("-")[0] for each in ids} - {*CONFIRMATIONS}
            step.objections += (text for name, text in asked if not name.startswith(CONFIRMATIONS))
            if any(each.startswith("data-copied") for each in ids):
                self.copy_data()
            answers += [word for each in ids for word in ("--accept", each)]
        return said

    def note(self, arguments, said):
        self.played.log.append(
            f"$ {' '.join(map(str, arguments))}: {said['decision']} {said.get('branch') or ''}"
        )
        asked = [f"{each['id']}: {each['text']}" for each in said.get("questions", ())]
        states = [
            f"{each['branch']} {each['state']} {each['detail']} {[*each['moves'].values()]}"
            for each in said.get("proposals", ())
        ]
        notes = said.get("notes", ()) if arguments[0] == "reconcile" or not said.get("branch") else ()
        self.played.log += [f"    {line}" for line in (*said["blockers"], *asked, *states, *notes)]

    def copy_data(self):
        """The person makes the claim on the cluster that lacks it, and copies into that."""
        claims = [each for seen in self.seen().values() for each in seen["PersistentVolumeClaim"].values()]
        for cluster in (
            self.clusters[name] for name, seen in self.seen().items() if not seen["PersistentVolumeClaim"]
        ):
            for claim in claims:
                spec = {key: claim["spec"][key] for key in ("accessModes", "resources")}
                cluster.plane.apply(
                    manifest("v1", claim["kind"], claim["metadata"]["name"], self.space, spec=spec)
                )
            cluster.look()

    def reconcile(self, step):
        """Returns the proposals that wait for a person, and whether any is still being verified."""
        proposals = self.run(step, "reconcile").get("proposals", ())
        merged = (each["branch"] for each in proposals if each["state"] == "merged")
        step.merges += [each for each in merged if each not in step.merges]
        waiting = [each["branch"] for each in proposals if each["state"] in ("open", "held")]
        return waiting, any(each["state"] == "merged" for each in proposals)

    def approve(self, step, branch):
        """A proposal that is held is checked again, read again and approved, or else given up."""
        before = self.head
        self.run(step, "approve", branch)
        if self.head == before and self.run(step, "recheck", branch)["decision"] == "proceed":
            self.run(step, "approve", branch)
        if self.head == before:
            self.run(step, "abort", branch)
            self.played.counts["proposals given up"] += 1
        else:
            step.merges.append(branch)
        return self.head != before

    def merge_edit(self, kind, what):
        """Commits a person's edit whatever `diff` says of it. Returns whether there was one."""
        if not git(self.root, "status", "--porcelain"):
            return False
        step = Step(kind)
        self.played.log.append(f"a person {what}")
        said = json.loads(self.command("diff").out or "null")
        if said:
            self.note(["diff"], said)
            step.asked = {each["id"].rpartition("-")[0] for each in said["questions"]}
            step.reds = {each["rule"] for each in said["reds"]}
            step.objections = [*said["blockers"], *(each["text"] for each in said["questions"])]
            self.played.steps.append(step)
            self.under_way.append(step)
        elif kind == "risky commit":
            # A version without `diff` claims nothing about it.
            git(self.root, "checkout", ".")
            return False
        commit(self.root, {}, what)
        self.note_commit()
        return True

    @contextmanager
    def unreachable(self, name):
        """Its context leads to a port of our own on which nothing listens."""
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            address = f"https://127.0.0.1:{closed.getsockname()[1]}"
            self.kubeconfig.write_text(
                self.kubeconfig.read_text().replace(self.clusters[name].plane.url, address)
            )
            self.lost = name
            yield
        self.lost = None
        write_kubeconfig(self.kubeconfig, self.planes)
