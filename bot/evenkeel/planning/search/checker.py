"""Runs the full checks on one move, given the moves before it, and remembers the answer."""

import gc
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial

from evenkeel.checks.judge import held_by_source
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import without_pods_of
from evenkeel.graph.pods import Resources
from evenkeel.graph.transition import Handover, Transition, stated_count
from evenkeel.model.cache import Cache, forget
from evenkeel.model.decision import Evidence, Question
from evenkeel.model.errors import Refusal
from evenkeel.model.steps import MoveStep, Step
from evenkeel.planning.loads import demand_of, fits

Graphs = Mapping[str, Graph]
"""The clusters that earlier moves have changed."""

# Checking a refused move again on its real edit renders two clusters. That stops after this many in vain.
MAX_FRUITLESS_RENDERS = 6


@dataclass(frozen=True)
class Verdict:
    blockers: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    transition: Transition | None = None
    needs: Resources = field(default_factory=dict)
    """What the move adds to the target's load."""
    anywhere: bool = False
    """It would fail whatever the target."""
    hosted: bool = True
    """The target can host it."""
    crowded: bool = False
    """The target lacks room only because of earlier moves."""
    previewed: bool = True
    lacks_only_room: bool = False
    deferred: tuple[Question, ...] = ()
    """Questions that are not due yet, since the move is in a later wave."""

    @property
    def passed(self) -> bool:
        return not self.blockers and not self.questions

    @property
    def only_asks(self) -> bool:
        return bool(self.questions) and not self.blockers

    def passes_in(self, room: Resources) -> bool:
        return self.passed and fits(self.needs, room)

    @property
    def handovers(self) -> Sequence[Handover]:
        return self.transition.handovers if self.transition else ()


def verdict_on(evidence: Evidence, transition: Transition | None) -> Verdict:
    """From what a draft found against one step."""
    rules = {each.rule for each in evidence.blockers} | {each.rule for each in evidence.questions}
    return Verdict(
        tuple(dict.fromkeys(each.text for each in evidence.blockers)),
        tuple(evidence.questions),
        transition,
        demand_of(transition.handovers if transition else ()),
        anywhere=any(move.safe_to_evacuate.safe_to_evacuate is False for move in evidence.moves),
        hosted=evidence.is_green or all(move.can_host.can_host for move in evidence.moves),
        lacks_only_room=rules <= {"fit", "promised"},
    )


def _if_pods_leave(step: Step, verdict: Verdict) -> Verdict:
    """A plan counts on the replicas that a shift names. An autoscaler keeps those within its new bounds."""
    wanted = sum(each.replicas for each in step.transfers)
    stopping = (move for move in verdict.handovers if move.crosses and move.stop)
    if not wanted or verdict.blockers or any(_pods_leave(move, wanted) for move in stopping):
        return verdict
    text = "Its autoscaler would keep pods that a shift is meant to take: they are within the new bounds."
    return replace(verdict, blockers=(text,), lacks_only_room=False)


def _pods_leave(move: Handover, count: int) -> bool:
    return not move.remaining or (stated_count(move.leaving) or 0) - move.remaining >= count


@dataclass
class MoveChecker:
    graph_of: Callable[[str], Graph]
    """A cluster before the plan's first move."""
    preview: Callable[[Step, Graphs], Verdict]
    """Cheap: the source's render stands for the target's."""
    proved: Callable[[MoveStep, Graphs], Verdict]
    """From an edit and its renders. Raises `Refusal`."""
    predicted: Callable[[MoveStep], Transition]
    accepted: frozenset[str] = frozenset()
    refuted: dict[Step, Verdict] = field(default_factory=dict)
    """Moves that passed here, and then failed when their wave was drafted."""
    measured: dict[Step, Resources] = field(default_factory=dict)
    """What a move adds to its target, where the target's own render showed another size."""
    only: set[Step] | None = None
    """When set, no other move is tried."""
    defers_questions: bool = False
    """Every move is in a later wave, and is planned even if it will need an answer."""
    counts_on_room: bool = True
    """The plan needs the room that a shift frees, and not only the bounds that it sets."""
    _known: Cache = field(default_factory=Cache)
    _indexed: dict[str, list[Graph]] = field(default_factory=dict)
    """By cluster, the graphs that checks have built indexes over."""
    _fruitless_renders: int = 0

    def verdict(self, step: Step, graphs: Graphs, vacated: Sequence[Handover] = ()) -> Verdict:
        """`vacated` are moves off the target that will have completed before this one starts."""
        if step in self.refuted:
            return self.refuted[step]
        if self.only is not None and step not in self.only:
            anywhere = all(other.claims.isdisjoint(step.claims) for other in self.only)
            reason = "It was not tried, since too many other moves failed once edited."
            return Verdict((reason,), anywhere=anywhere, hosted=False)
        key = step, *graphs.values(), *vacated
        verdict = self._known.get(key, lambda: self._lightened(self._check(step, graphs, vacated)))
        if self.defers_questions and verdict.only_asks:
            verdict = replace(verdict, questions=(), deferred=verdict.questions, hosted=True)
        return replace(verdict, needs=self.measured[step]) if step in self.measured else verdict

    def after(self, verdict: Verdict, graphs: Graphs) -> Graphs:
        """The same choices give the very same graphs again, so that the verdicts on them are found again."""
        changed = dict(graphs)
        if transition := verdict.transition:
            for name in transition.graphs:
                before = graphs.get(name) or self.graph_of(name)
                changed[name] = self._known.get((transition, before), partial(transition.applied_to, before))
        return changed

    def held_by_source(self, step: Step) -> list[str]:
        """Why the source cannot release it, whatever the target. Far cheaper than a verdict."""
        moves = self.predicted(whole).handovers if (whole := step.whole_move()) else ()
        return list(dict.fromkeys(each.text for move in moves for each in held_by_source(move)))

    def release(self, keeping: Set[str]) -> None:
        """Frees the indexes of all other clusters."""
        for name in self._indexed.keys() - keeping:
            for graph in self._indexed.pop(name):
                graph.seen.release()
                forget(*graph.catalogs, *graph.layers, graph)
        # Drafting pauses the collector. This visits only what is new since the last time.
        gc.collect(0)

    def _lightened(self, verdict: Verdict) -> Verdict:
        """Without what the rules worked out for it, since it is kept until the plan ends."""
        if transition := verdict.transition:
            transition.cache.clear()
            forget(*transition.handovers)
            for name, graph in transition.after.items():
                forget(*graph.layers[:1], graph)
                self._indexed.setdefault(name, []).append(graph)
        return verdict

    def _check(self, any_step: Step, graphs: Graphs, vacated: Sequence[Handover]) -> Verdict:
        if not (step := any_step.whole_move()):
            verdict = self.preview(any_step, graphs)
            return _if_pods_leave(any_step, verdict) if self.counts_on_room else verdict
        target = graphs.get(step.target)
        if vacated and (graph := target or self.graph_of(step.target)).state:
            later = without_pods_of(graph.state, (each.leaving for each in vacated))
            graphs = {**graphs, step.target: replace(graph, state=later)}
        verdict = self.preview(step, graphs)
        if verdict.hosted or verdict.anywhere:
            return verdict
        if target and any(layer.starts for layer in target.layers):
            alone = self.verdict(step, {}, vacated)
            if alone.passed and alone.previewed:
                return replace(verdict, crowded=True)
            if not alone.passed:
                return alone
        elif self._fruitless_renders >= MAX_FRUITLESS_RENDERS:
            return verdict
        # The target's overlay may give the workload another namespace, size or selector.
        try:
            verdict = replace(self.proved(step, graphs), previewed=False)
        except Refusal as refusal:
            verdict = replace(verdict, blockers=(*verdict.blockers, str(refusal)))
        self._fruitless_renders += not verdict.hosted
        return verdict
