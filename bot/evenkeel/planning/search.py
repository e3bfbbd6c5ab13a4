"""Solves by sums, puts each chosen move to the checks, and solves again without the ones that fail.

Checking every workload against every cluster would cost far more than reading the fleet. So only the chosen
moves are checked, and the largest candidates, about which a reviewer would ask.
"""

import itertools
import logging
import operator
from collections import Counter, defaultdict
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
from evenkeel.planning.solving import fewest_possible, room_after, solve
from evenkeel.planning.solving.problem import (
    Assignment,
    Problem,
    Unit,
    by_source,
    cost_of,
    helps,
    remaining,
    without_spare,
)

log = logging.getLogger(__name__)

SURVEYED = 30
"""Of the largest candidates, shared among the sources, checked before any is chosen."""
MAX_TARGETS_TRIED = 12
MAX_OBJECTIONS = 3
"""Targets that could host a workload and still were refused. The next would most likely be too."""
THOROUGH_ROUNDS = 2
MAX_ATTEMPTS = 4
FAVOURED = 2
PROGRESS_EVERY = 50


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
    _crowded: defaultdict[Unit, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The targets that refused a unit while other moves of this plan were going there."""
    _contested: Counter[str] = field(default_factory=Counter)
    _favour: Counter[Unit] = field(default_factory=Counter)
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
            {name: dict(self.room[name]) for name in targets if totals_of(states[name]).capacity},
            {name: totals_of(state).capacity for name, state in states.items()},
            self.failed,
            pack,
        )

    def settle(self, excess: Mapping[str, Resources], targets: Sequence[str], pack: bool = False) -> None:
        """Add checked moves that remove as much of the excess as can be removed."""
        self.meet(excess)
        mark, whole = len(self.choices), self.problem(excess, targets, pack)
        attempts: list[tuple[tuple[float, int], list[Choice]]] = []
        while True:
            self.rewind(mark)
            self._contested.clear()
            as_solved = self._fill(excess, targets, pack)
            units = [choice.unit for choice in self.choices[mark:]]
            attempts.append((whole.merit(units), self.choices[mark:]))
            # Moves that were added around a failure may be more than a fresh start needs.
            if as_solved or len(attempts) == MAX_ATTEMPTS or self._is_best(whole, units):
                break
            self._favour_crowded_out(whole, set(units))
        self.keep([*self.choices[:mark], *min(attempts, key=lambda attempt: attempt[0])[1]])

    def _is_best(self, problem: Problem, chosen: list[Unit]) -> bool:
        units = {source: list(filter(self.might_move, each)) for source, each in problem.units.items()}
        bound = fewest_possible(replace(problem, units=units, barred={}), chosen)
        return not problem.shortfall(chosen) and cost_of(chosen) <= bound

    def might_move(self, unit: Unit) -> bool:
        """Nothing is known against it, but for other moves of this plan being in its way."""
        return not self.failed.get(unit) or unit in self.passed or unit in self._crowded

    def _favour_crowded_out(self, problem: Problem, chosen: set[Unit]) -> None:
        """The largest that lost their place to other moves get the first pick next time."""
        losers = (unit for unit in self._crowded if unit not in chosen and unit.source in problem.excess)
        for unit in sorted(losers, key=problem.bulk, reverse=True)[:FAVOURED]:
            self._favour[unit] += 1
            for target in self._crowded[unit]:
                self.failed[unit].pop(target, None)

    def _fill(self, excess: Mapping[str, Resources], targets: Sequence[str], pack: bool) -> bool:
        """Solve and check until nothing fails. True if the first solution passed as it was."""
        mark, left, surveyed = len(self.choices), dict(excess), max(1, SURVEYED // max(1, len(excess)))
        self._survey(self.problem(left, targets, pack), surveyed)
        for rounds in itertools.count():
            problem, before = self.problem(left, targets, pack), len(self.choices)
            failing = self._take_all(problem, solve(problem, thorough=rounds < THOROUGH_ROUNDS))
            moved = by_source(choice.unit for choice in self.choices[mark:])
            if not failing:
                break
            left = {
                source: remaining(excess[source], moved[source]) for source in excess if source in failing
            }
            if len(self.choices) == before:
                # Where most candidates fail, finding them one solution at a time would take too long.
                surveyed *= 2
                self._survey(self.problem(left, targets, pack), surveyed)
        needed = {unit for source in excess for unit in without_spare(moved[source], excess[source])}
        self.keep([*self.choices[:mark], *(each for each in self.choices[mark:] if each.unit in needed)])
        return rounds == 0

    def _survey(self, problem: Problem, count: int) -> None:
        for source, excess in problem.excess.items():
            units = (unit for unit in self.candidates[source].units if helps(unit, excess))
            largest = set(sorted(units, key=problem.size, reverse=True)[:count]) - self._surveyed
            for unit in (unit for unit in problem.units[source] if unit in largest):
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

    def _take_all(self, problem: Problem, wanted: Assignment) -> set[str]:
        """The largest first, since small pods fit around them. Returns the sources whose moves failed."""
        spare, failing = room_after(problem, wanted), set()
        in_order = sorted(wanted, key=lambda unit: (self._favour[unit], problem.bulk(unit)), reverse=True)
        for done, unit in enumerate(in_order, 1):
            add_into(spare[wanted[unit]], unit.needs)
            targets = self._targets_to_try(problem, unit, wanted[unit], spare)
            if choice := self._first_passing(unit, targets, spare):
                self.take(choice)
                add_into(spare[choice.target], choice.verdict.needs, -1)
            else:
                failing.add(unit.source)
            if done % PROGRESS_EVERY == 0:
                log.info("Checked %d of %d planned moves", done, len(wanted))
        return failing

    def _targets_to_try(
        self, problem: Problem, unit: Unit, solved: str, room: Mapping[str, Resources]
    ) -> Iterator[str]:
        """The solver's first. A target whose nodes are already contested is likely to refuse again."""
        if not self._contested[solved]:
            yield solved
        ranked = problem.ranked(unit, room)
        if solved not in ranked and solved not in self.failed.get(unit, ()):
            ranked.append(solved)
        yield from sorted(ranked, key=self._contested.__getitem__)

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
            if verdict.crowded:
                self._crowded[unit].add(target)
                self._contested[target] += 1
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

    def keep(self, choices: Sequence[Choice]) -> None:
        """Have these choices and no others. Leaving one out only gives the rest more room."""
        same = sum(1 for _ in itertools.takewhile(bool, map(operator.is_, self.choices, choices)))
        self.rewind(same)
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
            if not verdict.passed or not fits(verdict.needs, self.room[choice.target]):
                self.keep(old)
                return
            self.take(replace(choice, verdict=verdict))

    def moved(self) -> defaultdict[str, list[Unit]]:
        return by_source(choice.unit for choice in self.choices)


def too_large(target: str) -> Verdict:
    return Verdict((f"As {target} would run it, it would take that cluster over its ceiling.",), hosted=False)
