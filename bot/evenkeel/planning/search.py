"""Solves by sums, puts each chosen move to the checks, and solves again without the ones that fail.

Checking every workload against every cluster would cost far more than reading the fleet. So only the chosen
moves are checked, and the largest candidates, about which a reviewer would ask.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evenkeel.checks import host
from evenkeel.model.case import Case
from evenkeel.model.objects import pod_template
from evenkeel.model.resources import Resources, add_into
from evenkeel.model.steps import MoveStep
from evenkeel.planning.candidates import Candidates, candidates_of
from evenkeel.planning.judging import Judge, Verdict
from evenkeel.planning.loads import fits, totals_of
from evenkeel.planning.situation import Situation
from evenkeel.planning.solving import room_after, solve
from evenkeel.planning.solving.problem import Assignment, Problem, Unit, by_source, helps

log = logging.getLogger(__name__)

SURVEYED = 30
"""Of the largest candidates, shared among the sources, checked before any is chosen."""
MAX_TARGETS_TRIED = 12
MAX_OBJECTIONS = 3
"""Targets that could host a workload and still were refused. The next would most likely be too."""
THOROUGH_ROUNDS = 3


@dataclass(frozen=True)
class Choice:
    unit: Unit
    target: str
    verdict: Verdict
    makes_room_for: Unit | None = None
    waits: bool = False
    """It counts on room that earlier moves free, and so begins a new wave."""


@dataclass
class Search:
    situation: Situation
    judge: Judge
    room: dict[str, Resources]
    """Below each cluster's ceiling, less what the choices take."""
    choices: list[Choice] = field(default_factory=list)
    candidates: dict[str, Candidates] = field(default_factory=dict)
    failed: defaultdict[Unit, dict[str, Verdict]] = field(default_factory=lambda: defaultdict(dict))
    passed: set[Unit] = field(default_factory=set)
    vacated: defaultdict[str, list[Case]] = field(default_factory=lambda: defaultdict(list))
    _surveyed: set[Unit] = field(default_factory=set)
    _touching: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def meet(self, sources: Iterable[str]) -> None:
        if new := [name for name in sources if name not in self.candidates]:
            for name, declared in self.situation.declared(new).items():
                self.candidates[name] = candidates_of(self.situation, name, declared)

    def open_units(self, source: str) -> list[Unit]:
        """Those that are neither chosen nor ruled out."""
        chosen = {self.choices[index].unit for index in self._touching[source]}
        return [
            unit for unit in self.candidates[source].units if unit not in chosen and not self.ruled_out(unit)
        ]

    def ruled_out(self, unit: Unit) -> bool:
        verdicts = self.failed[unit].values() if unit in self.failed else ()
        return bool(verdicts) and (
            any(verdict.anywhere for verdict in verdicts)
            or len(verdicts) >= MAX_TARGETS_TRIED
            or sum(verdict.hosted for verdict in verdicts) >= MAX_OBJECTIONS
        )

    def problem(self, excess: Mapping[str, Resources], targets: Iterable[str], pack: bool = False) -> Problem:
        states = self.situation.fleet.states
        return Problem(
            {source: self.open_units(source) for source in excess},
            excess,
            {name: self.room[name] for name in targets if totals_of(states[name]).capacity},
            {name: totals_of(state).capacity for name, state in states.items()},
            self.failed,
            pack,
        )

    def settle(self, excess: Mapping[str, Resources], targets: Sequence[str], pack: bool = False) -> None:
        """Add checked moves that remove as much of the excess as can be removed."""
        self.meet(excess)
        unsettled, rounds = dict(excess), 0
        while unsettled:
            self._survey(self.problem(unsettled, targets, pack), max(1, SURVEYED // len(excess)) << rounds)
            problem = self.problem(dict(unsettled), targets, pack)
            assignment = solve(problem, thorough=rounds < THOROUGH_ROUNDS)
            spare, chosen = room_after(problem, assignment), by_source(assignment)
            for source in problem.excess:
                units = sorted(chosen[source], key=problem.size, reverse=True)
                if self._take_all(problem, {unit: assignment[unit] for unit in units}, spare):
                    del unsettled[source]
                    log.info("Planned %s (%d of %d)", source, len(excess) - len(unsettled), len(excess))
            rounds = min(rounds + 1, 16)

    def _survey(self, problem: Problem, count: int) -> None:
        for source, excess in problem.excess.items():
            units = (
                unit for unit in problem.units[source] if unit not in self._surveyed and helps(unit, excess)
            )
            for unit in sorted(units, key=problem.size, reverse=True)[:count]:
                self._surveyed.add(unit)
                if targets := problem.ranked(unit, problem.room):
                    self._first_passing(unit, targets, problem.room)
                else:
                    self.check_leaving(unit)

    def check_leaving(self, unit: Unit) -> None:
        """Rule out a unit that has no room anywhere, if room would not help it either."""
        if target := min(unit.targets & self.room.keys(), default=None):
            verdict = self.verdict(unit, target)
            if verdict.anywhere:
                self.failed[unit][target] = verdict

    def _take_all(self, problem: Problem, wanted: Assignment, spare: dict[str, Resources]) -> bool:
        """All of one source's moves or none: without one of them, another set may be shorter."""
        mark, whole = len(self.choices), True
        for unit, target in wanted.items():
            add_into(spare[target], unit.needs)
            if choice := self._first_passing(unit, _first_then_ranked(problem, unit, target, spare), spare):
                self.take(choice)
                add_into(spare[choice.target], choice.verdict.needs, -1)
            else:
                whole = False
        if not whole:
            self.rewind(mark)
        return whole

    def _first_passing(
        self, unit: Unit, targets: Iterable[str], room: Mapping[str, Resources]
    ) -> Choice | None:
        pod: dict[str, object] | None = None
        for target in targets:
            # Once a target has refused it, the tries are not spent on clusters with no node of its kind.
            if pod and not host.eligible_nodes(pod, self.situation.fleet.states[target]):
                continue
            verdict = self.verdict(unit, target)
            if verdict.passed and not fits(verdict.needs, room[target]):
                verdict = too_large(target)
            if verdict.passed:
                self.passed.add(unit)
                return Choice(unit, target, verdict)
            self.failed[unit][target] = verdict
            if self.ruled_out(unit):
                break
            if not verdict.hosted and verdict.cases:
                pod = (pod_template(verdict.cases[0].arriving) or {}).get("spec")
        return None

    def verdict(self, unit: Unit, target: str) -> Verdict:
        indexes = sorted({*self._touching[unit.source], *self._touching[target]})
        earlier = [case for index in indexes for case in self.choices[index].verdict.cases]
        step = MoveStep(workloads=unit.workloads, source=unit.source, target=target)
        return self.judge.verdict(step, earlier, self.vacated[target])

    def take(self, choice: Choice) -> None:
        for name in (choice.unit.source, choice.target):
            self._touching[name].append(len(self.choices))
        self.choices.append(choice)
        add_into(self.room[choice.target], choice.verdict.needs, -1)

    def rewind(self, mark: int) -> None:
        """Give up the choices made since there were `mark` of them."""
        while len(self.choices) > mark:
            choice = self.choices.pop()
            for name in (choice.unit.source, choice.target):
                self._touching[name].pop()
            add_into(self.room[choice.target], choice.verdict.needs)

    def drop(self, sources: Iterable[str]) -> None:
        """Give up these sources' choices. The others only gain room by that."""
        dropped = set(sources)
        kept = [choice for choice in self.choices if choice.unit.source not in dropped]
        self.rewind(0)
        for choice in kept:
            self.take(choice)

    def moved(self) -> defaultdict[str, list[Unit]]:
        return by_source(choice.unit for choice in self.choices)

    def mark_as_making_room(self, mark: int, unit: Unit) -> None:
        self.choices[mark:] = [replace(choice, makes_room_for=unit) for choice in self.choices[mark:]]


def too_large(target: str) -> Verdict:
    return Verdict((f"As {target} would run it, it would take that cluster over its ceiling.",), hosted=False)


def _first_then_ranked(
    problem: Problem, unit: Unit, first: str, room: Mapping[str, Resources]
) -> Iterator[str]:
    yield first
    yield from problem.ranked(unit, room)
