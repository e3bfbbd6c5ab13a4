"""The state of a search: what must leave which cluster, the checked moves so far, and the room they leave."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile

from evenkeel.graph.node_filters import eligible_nodes
from evenkeel.graph.pods import Resources, add_into
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, pod_spec
from evenkeel.model.plan import Load
from evenkeel.planning.candidates import Candidates, candidates_of
from evenkeel.planning.context import PlanContext
from evenkeel.planning.loads import demand_of, fits, load_with, monthly_cost, summed, totals_of
from evenkeel.planning.problem import WORKLOADS, Problem, Unit, by_source, remaining
from evenkeel.planning.search.checker import Graphs, MoveChecker, Verdict

MAX_TARGETS_TRIED = 12
MAX_OBJECTIONS = 3
"""Targets that could host a workload and still were refused. The next would most likely be too."""

Levels = Mapping[str, Mapping[str, float]]
"""Percent reserved, by cluster and resource."""


@dataclass(frozen=True)
class ChosenMove:
    unit: Unit
    target: str
    verdict: Verdict
    makes_room_for: Unit | None = None
    waits: bool = False
    """It counts on room that earlier moves free, and so begins a new wave."""


@dataclass
class Refusals:
    """What the checks have had against each candidate, by target."""

    by_unit: defaultdict[Unit, dict[str, Verdict]] = field(default_factory=lambda: defaultdict(dict))
    passed: set[Unit] = field(default_factory=set)
    """Those that some target took."""
    crowded_out: list[Unit] = field(default_factory=list)
    """Those that a target refused only because of this plan's other moves."""
    contested: Counter[str] = field(default_factory=Counter)
    """How often each target did that."""

    def of(self, unit: Unit) -> Mapping[str, Verdict]:
        return self.by_unit.get(unit.candidate, {})

    def closest(self, unit: Unit) -> tuple[str, Verdict]:
        """Of the targets that refused it, the one that had the least against it."""
        return min(self.of(unit).items(), key=lambda pair: (len(pair[1].blockers), len(pair[1].questions)))

    def record(self, unit: Unit, target: str, verdict: Verdict) -> None:
        if verdict.passed or verdict.crowded:
            self.passed.add(unit.candidate)
        if verdict.crowded:
            self.crowded_out.append(unit)
            self.contested[target] += 1
        if not verdict.passed:
            self.by_unit[unit.candidate][target] = verdict

    def forget_crowding(self, unit: Unit) -> None:
        lasting = {target: each for target, each in self.of(unit).items() if not each.crowded}
        self.by_unit[unit.candidate] = lasting

    def rules_out(self, unit: Unit) -> bool:
        verdicts = self.of(unit).values()
        return bool(verdicts) and (
            any(verdict.anywhere for verdict in verdicts)
            or len(verdicts) >= MAX_TARGETS_TRIED
            or sum(verdict.hosted for verdict in verdicts) >= MAX_OBJECTIONS
        )

    def might_move(self, unit: Unit) -> bool:
        """Some other plan could move it, for all that is known."""
        return not self.of(unit) or unit.candidate in self.passed


@dataclass
class Search:
    context: PlanContext
    checker: MoveChecker
    levels: Levels
    """How full each target may get."""
    excess: dict[str, Resources] = field(default_factory=dict)
    """What has to leave each source, the most pressed first."""
    targets: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """Sources whose moves would gain less than `min_gain`, or that `consolidate` could not empty."""
    choices: list[ChosenMove] = field(default_factory=list)
    candidates: dict[str, Candidates] = field(default_factory=dict)
    units: dict[str, Sequence[Unit]] = field(default_factory=dict)
    """By source, the candidates that are on offer now."""
    refusals: Refusals = field(default_factory=Refusals)
    vacated: defaultdict[str, list[Handover]] = field(default_factory=lambda: defaultdict(list))
    """By cluster, the moves off it that later waves count on."""
    grown: set[str] = field(default_factory=set)
    """Targets whose room includes the nodes that an autoscaler may add."""
    _graphs: list[Graphs] = field(default_factory=lambda: [{}])
    """At the start, and after each choice."""

    @cached_property
    def arriving(self) -> dict[str, Resources]:
        """What other proposals will put on each cluster, that its state does not show yet."""
        arriving: dict[str, Resources] = {}
        for move in self.context.promised:
            add_into(arriving.setdefault(move.target.name, {}), demand_of([move]))
        return arriving

    @cached_property
    def first_room(self) -> dict[str, Resources]:
        """What each cluster can take below its level. Room that other proposals will free does not count."""
        unreserved = 100 if self.context.spec.lost else 100 - self.context.config.policy.reserve
        room: dict[str, Resources] = {}
        for name, state in self.context.fleet.states.items():
            totals, room[name] = totals_of(state), {}
            taken = summed((totals.reserved, totals.waiting, self.arriving.get(name, {})))
            for each, size in totals.capacity.items():
                level = min(self.levels[name][each], unreserved if each in ("cpu", "memory") else 100)
                room[name][each] = part_of(size, level) - taken.get(each, 0)
        return room

    @cached_property
    def room(self) -> dict[str, Resources]:
        """What the choices leave of `first_room`."""
        return {name: dict(free) for name, free in self.first_room.items()}

    def load_candidates(self, sources: Iterable[str]) -> None:
        if new := [name for name in sources if name not in self.candidates]:
            for name, declared in self.context.declared(new).items():
                self.candidates[name] = candidates_of(self.context, name, declared)
                self.units[name] = self.candidates[name].units
                if self.context.spec.objective == "consolidate":
                    self.context.fleet.states[name].release()  # It lists all clusters, and empties few.

    def chosen(self, mark: int = 0) -> list[Unit]:
        """The units that were chosen since there were `mark` choices."""
        return [choice.unit for choice in self.choices[mark:]]

    def left_of(self, excess: Mapping[str, Resources], mark: int = 0) -> dict[str, Resources]:
        """What the choices since `mark` leave of the excess, for each source that has any left."""
        moved = by_source(self.chosen(mark))
        return {name: left for name, over in excess.items() if (left := remaining(over, moved[name]))}

    def loads_after(self, choices: Sequence[ChosenMove]) -> dict[str, Load]:
        changes, states = reservations(choices), self.context.fleet.states
        return {name: load_with(name, state, changes[name]) for name, state in states.items()}

    def unmoved(self, source: str) -> list[Ref]:
        staying = (ref for unit in self.unchosen(source) for ref in unit.workloads)
        return [*staying, *self.candidates[source].held]

    def unchosen(self, source: str) -> list[Unit]:
        """The candidates that are not chosen, and what is left of those that are chosen in part."""
        chosen: defaultdict[Unit, dict[str, int]] = defaultdict(dict)
        for choice in (each for each in self.choices if each.unit.source == source):
            chosen[choice.unit.candidate][choice.target] = choice.unit.replicas
        left = (unit.rest(chosen[unit]) if unit in chosen else unit for unit in self.units[source])
        return list(filter(None, left))

    def open_units(self, source: str) -> list[Unit]:
        """Those that are neither chosen nor ruled out."""
        return [unit for unit in self.unchosen(source) if not self.refusals.rules_out(unit)]

    def problem(self, excess: Mapping[str, Resources], targets: Iterable[str]) -> Problem:
        """What is still to be chosen, as sums for the solver."""
        capacity = {name: totals_of(state).capacity for name, state in self.context.fleet.states.items()}
        # Of what none of its nodes has yet, a target has only what it may add.
        for name in self.grown:
            capacity[name] = {each: max(1, size) for each, size in self.room[name].items()} | capacity[name]
        room = {name: dict(self.room[name]) for name in targets if capacity[name]}
        units = {
            source: [_sized(unit, over, room) for unit in self.open_units(source)]
            for source, over in excess.items()
        }
        pack = self.context.spec.objective == "consolidate"
        cost_on = partial(monthly_cost, self.context.config)
        return Problem(units, excess, room, capacity, self.refusals.by_unit, pack, cost_on=cost_on)

    def verdict(self, unit: Unit, target: str) -> Verdict:
        """Given the choices that touch either of its clusters."""
        step, changed = self.context.step_for(unit, target), self._graphs[-1]
        graphs = {name: changed[name] for name in step.cluster_names if name in changed}
        return self.checker.verdict(step, graphs, self.vacated[target])

    def first_passing(
        self, unit: Unit, targets: Iterable[str], room: Mapping[str, Resources]
    ) -> ChosenMove | None:
        """The move to the first of the targets that passes the checks. Each refusal is recorded."""
        pod: Manifest | None = None
        for target in targets:
            # Once a target has refused it, the tries are not spent on clusters with no node of its kind.
            if pod and not eligible_nodes(pod, self.context.fleet.states[target]):
                continue
            verdict = self.verdict(unit, target)
            if verdict.passed and not fits(verdict.needs, room[target]):
                too_large = f"As {target} would run it, it needs more room than the plan may take there."
                verdict = Verdict((too_large,), hosted=False)
            self.refusals.record(unit, target, verdict)
            if verdict.passed:
                return ChosenMove(unit, target, verdict)
            if self.refusals.rules_out(unit):
                break
            if not verdict.hosted and verdict.handovers:
                pod = pod_spec(verdict.handovers[0].arriving)
        return None

    def can_leave(self, unit: Unit) -> bool:
        """For a unit that has no room anywhere: False, and ruled out, if room would not help it either."""
        target = min(unit.targets & self.room.keys(), default=None)
        if target and (verdict := self.verdict(unit, target)).anywhere:
            self.refusals.record(unit, target, verdict)
        return not self.refusals.rules_out(unit)

    def take(self, choice: ChosenMove) -> None:
        self._graphs.append(self.checker.after(choice.verdict, self._graphs[-1]))
        self.choices.append(choice)
        add_into(self.room[choice.target], choice.verdict.needs, -1)

    def rewind(self, mark: int) -> None:
        """Give up the choices made since there were `mark` of them."""
        while len(self.choices) > mark:
            choice = self.choices.pop()
            self._graphs.pop()
            add_into(self.room[choice.target], choice.verdict.needs)

    def keep(self, choices: Sequence[ChosenMove], mark: int = 0) -> None:
        """After the first `mark` choices, have these and no others. Leaving one out only gives more room."""
        same = sum(takewhile(bool, map(operator.is_, self.choices[mark:], choices)))
        self.rewind(mark + same)
        for choice in choices[same:]:
            self.take(choice)

    def put_smallest_first(self, count: int) -> None:
        """For a canary. The moves are checked again in the new order, and the old one stays if any fails."""
        old = list(self.choices)
        if len(old) <= count or any(choice.waits for choice in old):
            return
        self.rewind(0)
        for choice in (*reversed(old[-count:]), *old[:-count]):
            verdict = self.verdict(choice.unit, choice.target)
            if not verdict.passes_in(self.room[choice.target]):
                self.keep(old)
                return
            self.take(replace(choice, verdict=verdict))


def _sized(unit: Unit, excess: Resources, room: Mapping[str, Resources]) -> Unit:
    """A shift is offered with no more replicas than would help, or than one target could take."""
    if not unit.replicas or WORKLOADS in excess:
        return unit
    fitting = max((unit.replicas_within(room[name]) for name in unit.targets & room.keys()), default=0)
    return unit.part(max(1, min(unit.replicas_to_free(excess), fitting)))


def part_of(total: int, percent: float) -> int:
    return math.floor(total * percent / 100)


def reservations(choices: Sequence[ChosenMove]) -> defaultdict[str, Resources]:
    """What each cluster reserves more, or less, after these."""
    changes: defaultdict[str, Resources] = defaultdict(dict)
    for choice in choices:
        add_into(changes[choice.unit.source], choice.unit.frees, -1)
        add_into(changes[choice.target], choice.verdict.needs)
    return changes
