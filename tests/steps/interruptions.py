"""A staged move that is aborted or rolled back at some stage, by a person who approves whatever is offered.

The judge looks only at what the clusters run, after each of them has synced.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from evenkeel.model.objects import Ref, dig
from evenkeel.model.plan import MoveRequest
from evenkeel.proposals import lifecycle
from tests.builders.clusters import deployment
from tests.builders.scenes import CLUSTERS, Scene, opened
from tests.builders.traffic import DNS, on_north, route, weighted_dns
from tests.steps.data.test_stages import shop as with_a_database

WEB = Ref("Deployment", "shop", "web")


def by_dns(live):
    ingress = Ref("Ingress", "shop", "web")
    weights = {
        name: dig(live[name].get(ingress), "metadata", "annotations", DNS + "aws-weight") for name in live
    }
    # Where every record has the weight 0, Route 53 shares equally.
    records = {name for name, weight in weights.items() if weight is not None}
    return {name for name in records if int(weights[name])} or records


def by_route(live):
    (front,) = (each for ref, each in live["north"].items() if ref.name == "front")
    backends = front["spec"]["rules"][0]["backendRefs"]
    return {each["name"].removeprefix("web-") for each in backends if each["weight"]}


@dataclass
class Story:
    scene: Callable
    stages: int
    receivers: Callable = lambda live: set(CLUSTERS)
    """The clusters that requests are sent to."""
    request: dict = field(default_factory=dict)
    stops: bool = False
    """Its first stage stops the workload, so only that one begins with a serving copy."""


def staged(files, *percents):
    return lambda folder: Scene(folder, files=files, review={"traffic": [*percents, 100]})


STORIES = {
    "move": Story(Scene, 2),
    "shift": Story(Scene, 2, request={"replicas": 2}),
    "dns": Story(staged(weighted_dns(), 50), 4, by_dns),
    "route": Story(staged(on_north(route("HTTPRoute", web_east=100, web_west=0))), 3, by_route),
    "singleton": Story(
        staged({"apps/web/app.yaml": [deployment("web", annotations={"evenkeel.dev/singleton": "true"})]}),
        1,
        stops=True,
    ),
    "data": Story(with_a_database, 1, request={"workloads": ("shop/db", "shop/web")}, stops=True),
}


class Interruption(NamedTuple):
    story: str
    stage: int
    verb: str
    when: str
    """The stage's pull request is `open`, `merged` and not yet synced, or `done`."""
    fault: str = ""
    """From then on the `source` runs no ready pod, or the `edge` with the route does not sync."""

    def __str__(self):
        return " ".join(map(str, self)).strip()


def every_interruption():
    for name, story in STORIES.items():
        for stage in range(story.stages):
            moments = [("abort", "open"), ("rollback", "merged"), ("rollback", "done")]
            if not story.stops:
                moments.append(("abort", "merged"))
                # With weights, the first stage gives the target no traffic.
                moments += [("rollback", "done", "source")] * (stage > 0 or story.stages == 2)
                moments += [("rollback", "done", "edge")] * (name == "route")
            yield from (Interruption(name, stage, *each) for each in moments)


class World:
    def __init__(self, story, folder):
        self.story, self.scene = story, story.scene(folder)
        self.broken, self.stuck, self.gaps, self.merged = set(), set(), [], []

    def serving(self):
        live, unready = self.scene.live, self.scene.unready
        return {
            name for name in self.story.receivers(live) if WEB in live[name] and (name, "web") not in unready
        }

    def sync(self):
        """A copy that arrives is not ready yet. Clusters that lose theirs go first."""
        scene, declared = self.scene, self.scene.declared()
        for name in sorted(set(CLUSTERS) - self.stuck, key=lambda name: WEB in declared[name]):
            if WEB in declared[name] and WEB not in scene.live[name]:
                scene.unready.add((name, "web"))
            scene.sync(name)
            if not self.serving():
                self.gaps.append(f"once {name} has synced {self.merged}")

    def let_pods_start(self):
        self.scene.unready = {(name, "web") for name in self.broken}

    def approve(self, proposal):
        decision = self.scene.order("approve", proposal)
        if decision.decision == "proceed":
            self.merged.append(proposal.branch)
        return decision.decision == "proceed"

    def finish(self, stage):
        """Lets a merged stage take effect. Gives the proposals as `reconcile` saw them last."""
        self.sync()
        self.let_pods_start()
        seen = self.scene.reconcile()
        if seen[stage.branch].state == "merged":
            self.scene.wait(minutes=10)
            seen = self.scene.reconcile()
        return seen

    def carry_on(self, first, *, impatient):
        """Until nothing more happens. An impatient person also keeps asking to undo the first stage."""
        for _ in range(12):
            self.sync()
            seen = self.scene.reconcile().values()
            offered = [each for each in seen if each.state == "open"]
            if (
                impatient
                and not offered
                and (back := self.scene.order("rollback", first)).decision == "proceed"
            ):
                offered.append(back)
            if not any(map(self.approve, offered)):
                self.let_pods_start()
                self.scene.wait(minutes=20)
                if not any(each.state == "merged" for each in seen):
                    return
        raise AssertionError(f"It does not end: {seen}")


def interrupted(case, folder):
    """The moments at which no copy served, and the clusters that serve in the end."""
    story = STORIES[case.story]
    world = World(story, folder)
    scene, asked = world.scene, {"workloads": ("shop/web",), "source": "east", "target": "west"}
    request = MoveRequest(**asked | story.request, staged=True)
    # A shift asks whether its traffic will follow.
    accepted = [each.id for each in lifecycle.preview(scene.context(), request).questions]
    first = stage = lifecycle.submit(scene.context(), request, accepted=accepted)
    for _ in range(case.stage):
        assert world.approve(stage)
        stage = opened(world.finish(stage))
    if case.when != "open":
        assert world.approve(stage)
    if case.when == "done":
        world.finish(stage)
    world.broken, world.stuck = {"source": ({"east"}, set()), "edge": (set(), {"north"})}.get(
        case.fault, (set(), set())
    )
    world.let_pods_start()

    decision = scene.order(case.verb, stage)
    assert decision.decision == "proceed" or case.fault, decision
    if case.verb == "rollback" and decision.decision == "proceed":
        assert world.approve(decision)
    world.carry_on(first, impatient=case.verb == "rollback")
    return [] if story.stops else world.gaps, world.serving()


def problem_with(case, folder):
    gaps, serving = interrupted(case, folder)
    if gaps or not serving:
        return f"No copy serves {gaps[0] if gaps else 'in the end'}."
    if case.verb == "rollback" and not case.fault and serving != {"east"}:
        return f"It is not back on the source alone, but on {sorted(serving)}."
    return ""
