"""One random sequence: steps of every kind, rollbacks, lost clusters, and people's commits among them."""

import json

from tests.sequences import invariants, repos
from tests.sequences.fleet import Fleet, Step
from tests.sequences.repos import CLUSTERS, other


class Sequence(Fleet):
    is_calm = False
    """Nothing interrupts a step."""

    def play(self):
        is_crowded = self.chance(0.2)
        acts = {self.move: 8, self.shift: 3, self.copy: 1, self.pool: 2, self.rightsize: 2}
        acts |= {self.drain: 2, self.balance: 1, self.lose: 2}
        with self.running(is_crowded):
            if is_crowded:
                self.carry_out("spread", "propose")
            for act in self.dice.choices([*acts], [*acts.values()], k=2):
                act()
            if self.chance(0.3):
                self.risky_commit()
        return self.played

    def interrupts(self, share):
        return not self.is_calm and not self.lost and self.chance(share)

    def carry_out(self, kind, *arguments):
        """One step, through all its stages unless something interrupts it. Returns the first reply."""
        step = Step(kind)
        said = self.run(step, *arguments)
        if said["decision"] in ("blocked", "error", "needs_input"):
            step.reds = {each["rule"] for each in said.get("reds", ())} or {said["decision"]}
            self.played.steps.append(step)
        if said["decision"] != "proceed":
            return {}
        self.played.steps.append(step)
        self.under_way.append(step)
        if self.interrupts(0.1):
            self.usual_commit()
            self.sync()
        if not self.approve(step, said["branch"]):
            return {}
        may_go_back = kind not in ("rollback", "failover")
        for _ in range(8):
            self.sync(step)
            if self.interrupts(0.25):
                self.played.counts["commits during a step"] += 1
                self.usual_commit()
                self.sync()
            if may_go_back and self.interrupts(0.08):
                return self.carry_out("rollback", "rollback", step.merges[-1]) and {}
            if may_go_back and self.interrupts(0.04):
                return self.lose(step.merges[-1])
            before = self.head
            waiting, is_verifying = self.reconcile(step)
            for branch in waiting:
                self.approve(step, branch)
            if self.head == before:
                break
        if is_verifying:
            # It waits for a TTL to pass, or for an address. Later steps would only meet its claim.
            self.played.counts["steps left waiting"] += 1
        else:
            self.rest()
        if may_go_back and (is_verifying or self.interrupts(0.25)):
            if self.interrupts(0.5):
                self.usual_commit()
                self.sync()
            self.carry_out("rollback", "rollback", step.merges[-1])
        return said

    def pick(self, kinds=("Deployment",)):
        return self.dice.choice([(name, each) for name in self.seen() for each in self.apps(name, kinds)])

    def move_of(self, app, source, *flags):
        ends = ("--from", source, "--to", other(source))
        kind = "shift" if "--replicas" in flags else "move"
        return self.carry_out(kind, "move", f"{self.space}/{app}", *ends, *flags)

    def on_one_cluster(self):
        """An app that the other cluster lacks, and its cluster. None if there is no such app."""
        has = {name: set(self.apps(name, ("Deployment", "CronJob"))) for name in CLUSTERS}
        alone = [(app, name) for name in CLUSTERS for app in sorted(has[name] - has[other(name)])]
        return self.dice.choices(alone, [3 if app == "web" else 1 for app, _ in alone])[0] if alone else None

    def move(self):
        if place := self.on_one_cluster():
            self.move_of(*place, *["--staged"] * self.chance(0.3))

    def copy(self):
        if place := self.on_one_cluster():
            app, source = place
            self.carry_out("copy", "copy", f"{self.space}/{app}", "--from", source, "--to", other(source))

    def shift(self):
        source, app = self.pick()
        if "cart" in self.apps(source) and self.chance(0.6):
            app = "cart"
        if (has := self.declared(source)["Deployment", app]["spec"]["replicas"]) > 1:
            self.move_of(app, source, "--replicas", self.dice.randint(1, has - 1))

    def pool(self):
        source, app = self.pick()
        self.carry_out("pool", "move", f"{self.space}/{app}", "--from", source, "--to-pool", "green")

    def rightsize(self):
        """Nothing here has the day of history that a change needs, so it sets a request that is missing."""
        source, app = self.pick()
        pods = [
            {"name": each["metadata"]["name"], "deleted": False}
            for each in invariants.ready_pods(self.seen()[source], app)
        ]
        subject = {
            "cluster": source,
            "namespace": self.space,
            "kind": "Deployment",
            "name": app,
            "container": app,
            "pods": pods,
        }
        subject["allocations"] = {"requests": {"cpu": 0.5}, "limits": {}}
        advice = {"cpu": {"value": "?"}, "memory": {"value": self.dice.choice([1, 4, 40]) * 2**30}}
        scans = [
            {"object": subject, "recommended": {"requests": advice, "limits": {}}, "severity": "WARNING"}
        ]
        report = self.folder / "krr.json"
        report.write_text(json.dumps({"scans": scans, "strategy": {"settings": {"history_duration": 336}}}))
        self.carry_out("rightsize", "propose", "--objective", "rightsize", "--report", report)

    def drain(self):
        self.carry_out("drain", "propose", "--objective", "drain", "--cluster", self.pick()[0])

    def balance(self):
        self.carry_out("balance", "propose", "--objective", "balance")

    def lose(self, unfinished=None):
        """A failover that an `unfinished` proposal holds up is tried again without it."""
        name, services = self.dice.choice(("east", *CLUSTERS)), set(self.expected.services)
        self.played.log.append(f"{name} is lost")
        self.played.counts["lost clusters"] += 1
        with self.unreachable(name):
            # Its own entrances are down too, though nobody can list them.
            dead = self.seen() | {name: self.clusters[name].seen | {"Pod": {}}}
            self.known = self.faults() | invariants.at_any_moment(dead, self.expected)
            failover = ("failover", "propose", "--objective", "failover", "--cluster", name)
            said = self.carry_out(*failover)
            if not said and unfinished:
                self.run(Step("abort"), "abort", unfinished)
                said = self.carry_out(*failover)
            self.under_way = self.played.steps[-1:]
            if said and said["plan"]["complete"]:
                self.known -= set(map(invariants.no_ready_pod, services))
                self.known = {each for each in self.known if "of the route" not in each}
                self.hold()
        self.played.log.append(f"{name} is back")
        # Had it come back before the other cluster synced, the loss would only have lasted longer.
        self.at_commit = self.seen()
        self.sync()
        self.known &= self.faults()
        if said:
            self.carry_out("restore", "propose", "--objective", "restore", "--cluster", name)

    # People's commits

    def usual_commit(self):
        """A release, a setting or a new size, most often for an app that has moved or is moving."""
        cluster, app = self.pick()
        branches = " ".join(each for step in self.under_way or self.played.steps for each in step.merges)
        app = self.dice.choice([each for each in self.apps(cluster) if f"-{each}-" in branches] or [app])
        where, roll = self.dice.choice([[cluster], CLUSTERS]), self.dice.random()
        if roll < 0.3 and app in ("web", "cart", "mail"):
            self.scale(app, cluster, self.dice.randint(1, 6))
        elif roll < 0.5 and ("ConfigMap", app) in self.declared(cluster):
            level = f"level-{len(self.played.log)}"
            repos.edit_manifests(
                self.root, "ConfigMap", app, lambda each: each.update(data={"level": level}), where
            )
            self.commit_setting(app, "level", level)
        else:
            self.release(app, where, in_overlay=self.chance(0.3))

    def scale(self, app, cluster, count):
        repos.override(self.root, cluster, "replicas", {"name": app, "count": count})
        self.merge_edit("commit", f"scales {app} on {cluster} to {count}")
        self.expected.replicas[app] = self.declared(cluster)["Deployment", app]["spec"]["replicas"]

    def release(self, app, clusters, in_overlay):
        name, tag = f"example.com/{app}", str(len(self.played.log))
        if in_overlay:
            for cluster in (each for each in clusters if app in self.apps(each)):
                repos.override(self.root, cluster, "images", {"name": name, "newTag": tag})
        else:
            repos.edit_manifests(
                self.root, "Deployment", app, repos.in_container(image=f"{name}:{tag}"), clusters
            )
        copies = (self.declared(each).get(("Deployment", app), {"spec": {}}) for each in CLUSTERS)
        if any("strategy" in each["spec"] for each in copies):
            self.restarting = self.faults_without(app)
        self.commit_setting(app, "image", f"{name}:{tag}")

    def commit_setting(self, app, setting, value):
        self.merge_edit("commit", f"gives {app} the {setting} {value}")
        # An overlay may override what was edited, and a copy may have no pods.
        for declared in map(self.declared, CLUSTERS):
            if (
                f'"{value}"' in json.dumps([*declared.values()])
                and declared["Deployment", app]["spec"]["replicas"]
            ):
                self.expected.settings[app, setting] = value

    def risky_commit(self):
        cluster, app = self.pick()
        next_settings = repos.in_container(envFrom=[{"configMapRef": {"name": "next"}}])
        too_large = repos.in_container(resources={"requests": {"cpu": "40"}})
        edits = [
            ("deletes", "ConfigMap", self.dice.choice([app, "common"]), None),
            ("deletes", "PersistentVolumeClaim", "store", None),
            ("deletes", "Service", self.dice.choice(["web-east", "web-west"]), None),
            (
                "changes the selector of",
                "Service",
                app,
                lambda each: each["spec"].update(selector={"a": "b"}),
            ),
            ("names a missing ConfigMap in", "Deployment", app, next_settings),
            ("asks for 40 CPUs in", "Deployment", app, too_large),
        ]
        for what, kind, name, change in self.dice.sample(edits, len(edits)):
            repos.edit_manifests(self.root, kind, name, change, [cluster])
            if self.merge_edit("risky commit", f"{what} {kind} {name}"):
                self.rest()
                break
