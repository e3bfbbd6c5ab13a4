"""Builds a move for the judge, with no repo: a workload on `east`, bound for `west`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from evenkeel.checks.judge import judge
from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import ChartRenders, Transition
from evenkeel.model.change import Change
from evenkeel.model.config import Config
from evenkeel.model.objects import ref_of
from tests.builders.clusters import (
    NOW,
    container,
    deployment,
    flatten,
    manifest,
    namespace,
    node,
    running,
    state,
)
from tests.builders.scenes import BY_HAND


@dataclass(frozen=True)
class Scenario:
    """`source` and `target` declare what they do once the move is merged."""

    leaving: dict
    arriving: dict
    source: Graph
    target: Graph
    config: Config
    removed: dict
    added: dict
    earlier: tuple = ()
    stage: str = "both"
    """`add` is a move in stages that adds first. `remove` is its last stage."""
    withdrawal: bool = False
    uninstalls: dict | None = None
    installs: dict | None = None

    def transition(self):
        source, target, old, new = self.source.name, self.target.name, self.leaving, self.arriving
        removed = {**(self.removed or self.added), ref_of(old): old}
        is_there = self.stage == "remove" and ref_of(new) in self.target.objects
        added = {} if is_there else {**self.added, ref_of(new): new}
        stop = [Change(source, ref, each, None) for ref, each in removed.items()]
        start = [Change(target, ref, None, each) for ref, each in added.items()]
        stages = {"both": [stop + start], "add": [start, stop], "remove": [stop, start]}[self.stage]
        there = {ref: each for ref, each in self.target.objects.items() if ref not in added}
        graphs = {
            source: graph(self.source, {**self.source.objects, **removed}),
            target: graph(self.target, there),
        }
        for each in self.earlier:
            graphs = {name: each.alone.applied_to(one) for name, one in graphs.items()}
        twins = (source, ref_of(old)), (target, ref_of(new))
        charts = {twins[0]: ChartRenders(self.uninstalls, {}), twins[1]: ChartRenders({}, self.installs)}
        return Transition(
            graphs, stages, self.config, NOW, [twins], charts if old["kind"] == "HelmRelease" else {}
        )

    @cached_property
    def alone(self):
        return replace(self, earlier=()).transition()

    @property
    def handover(self):
        return self.transition().handovers[0]


def graph(cluster, declared=None):
    return Graph.of(
        cluster.name, cluster.state, cluster.objects if declared is None else declared, cluster.unscanned
    )


def assess(scenario):
    """What the judge says of the scenario's own workload."""
    judgement = judge(scenario.transition(), ["rollback"] if scenario.withdrawal else [])
    return next(iter(judgement.workloads.values()))


def safe_to_evacuate(scenario):
    """The card, and the remarks that it shows."""
    card, remarks = (found := assess(scenario)).safe_to_evacuate, found.remarks
    return card, tuple(each for each in remarks if each.text in card.blockers or each.text in card.notes)


def remarks_of(scenario, rules):
    return tuple(each for each in assess(scenario).remarks if each.rule in rules.split())


def will_work(scenario):
    """The remarks on calls, entrances and what is bound to one cluster."""
    calls, entrances = (
        "callers callees calls-unseen undeclared-service",
        "exposure exposure-unseen api-extension",
    )
    return remarks_of(scenario, f"{calls} {entrances} followers identity identity-unseen sealed names-source")


def edited(view, pairs, config, decided=("author",)):
    """All remarks on `(old, new)` versions of objects on one cluster, by the name of what they are about."""
    changes = [Change(view.name, ref_of(old or new), old, new) for old, new in pairs]
    judgement = judge(Transition({view.name: graph(view)}, [changes], config, NOW), decided)
    found = defaultdict(list)
    for each, assessment in judgement.workloads.items():
        found[each.ref.name] += assessment.remarks
    for (_, ref), remarks in judgement.others.items():
        found[ref.name] += remarks
    return found


def objects(*manifests):
    return {ref_of(each): each for each in flatten(manifests)}


def move(workload, along=(), staying=(), there=(), live=None, live_there=(), settings=None, **fields):
    """`along` moves with it. `staying` and `there` are declared on the two sides."""
    live = running(workload, "e1") if live is None else live
    config = {"version": 1, "clusters": {"east": {}, "west": {}}, "review": BY_HAND, **(settings or {})}
    defaults = {
        "leaving": workload,
        "arriving": workload,
        "source": Graph.of("east", state("east", node("e1"), namespace(), live), objects(staying)),
        "target": Graph.of(
            "west", state("west", node("w1"), namespace(), live_there), objects(there, workload, along)
        ),
        "config": Config.model_validate(config),
        "removed": objects(workload, along),
        "added": objects(workload, along),
    }
    return Scenario(**defaults | fields)


def caller(name, namespace="shop", **variables):
    env = [{"name": key, "value": value} for key, value in variables.items()]
    return deployment(name, namespace=namespace, containers=[container(name, env=env)])


def budget(name, selector, status=None, **spec):
    made = manifest("policy/v1", "PodDisruptionBudget", name, spec={"selector": selector, **spec})
    return made | ({"status": status} if status else {})


def raised(remarks, *levels):
    """The rules that blocked or asked, or that spoke at the given levels."""
    return {each.rule: each.level for each in remarks if each.level in (levels or ("red", "unknown"))}


def text_of(remarks, rule):
    return " ".join(each.text for each in remarks if each.rule == rule)
