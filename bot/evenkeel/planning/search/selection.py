"""Solves by sums, checks each chosen move, and solves again around the ones that fail.

Checking every workload against every cluster would cost far more than reading the fleet. So only the chosen
moves are checked, and the largest candidates, about which a reviewer would ask.
"""

import logging
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from evenkeel.graph.pods import Resources, add_into
from evenkeel.planning.problem import WORKLOADS, Problem, Unit, attained, cost_of, helps, remaining
from evenkeel.planning.search.state import ChosenMove, Search
from evenkeel.planning.solver import fewest_possible, solve

log = logging.getLogger(__name__)

LARGEST_CHECKED = 30
"""Of the largest candidates, shared among the sources, checked before any is chosen."""
THOROUGH_ROUNDS = 2
MAX_ATTEMPTS = 4
FAVOURED_PER_ATTEMPT = 2
PROGRESS_EVERY = 50


def select_steps(search: Search, excess: Mapping[str, Resources], targets: Sequence[str]) -> None:
    """Add checked moves and shifts that remove as much of the excess as can be removed.

    Copies stay where they are, and only replicas shift, unless moving copies whole takes fewer steps.
    """
    search.load_candidates(excess)
    mark, offered = len(search.choices), {source: search.units[source] for source in excess}
    _shifts_first(search, excess, targets)
    has_choice = any(unit.whole for units in offered.values() for unit in units)
    if not has_choice or search.context.spec.takes_everything or len(search.choices) - mark <= 1:
        return
    first, first_offer, shifts = list(search.choices), dict(search.units), search.chosen(mark)
    search.rewind(mark)
    search.units |= {name: _as_whole(units, set(units)) for name, units in offered.items()}
    select_moves(search, excess, targets)
    chosen = set(search.chosen(mark))
    for name, units in offered.items():
        search.units[name] = _as_whole(units, {unit for unit in units if unit.whole in chosen})
    if left := search.left_of(excess, mark):
        _shifts_first(search, left, targets)
    merit = search.problem(excess, targets).merit
    if merit(shifts) <= merit(search.chosen(mark)):
        search.keep(first)
        search.units = first_offer


def _as_whole(units: Sequence[Unit], which: Container[Unit]) -> list[Unit]:
    """With each of those shifts replaced by the move of its whole workload, if it has one."""
    return [unit.whole if unit.whole and unit in which else unit for unit in units]


def _shifts_first(search: Search, excess: Mapping[str, Resources], targets: Sequence[str]) -> None:
    """Unlike a move, a shift can be cut to the size that is needed, and to the room that there is."""
    mark, stuck = len(search.choices), {}
    select_moves(search, excess, targets)
    shifting = {name: over for name, over in excess.items() if any(u.replicas for u in search.units[name])}
    for source in shifting:
        for unit in search.unchosen(source):
            if unit.replicas and helps(unit, left := search.left_of(shifting, mark).get(source, {})):
                _shift_what_fits(search, unit, left, targets)
    for source, left in search.left_of(shifting, mark).items():
        # Where no copy took any replica, the workload may still move to a cluster that has none.
        if unshifted := {unit for unit in search.unchosen(source) if unit.whole and not unit.part_of}:
            search.units[source], stuck[source] = _as_whole(search.units[source], unshifted), left
    if stuck:
        select_moves(search, stuck, targets)
    for source, over in shifting.items():
        if WORKLOADS not in over:
            _trim(search, mark, source, over)


def select_moves(search: Search, excess: Mapping[str, Resources], targets: Sequence[str]) -> None:
    """Add checked moves that remove as much of the excess as can be removed.

    Moves that were added around a failure may be more than a fresh start needs. So it starts again, with
    the first pick for the largest units that other moves crowded out, and keeps its best attempt.
    """
    search.load_candidates(excess)
    mark, refusals, whole = len(search.choices), search.refusals, search.problem(excess, targets)
    favour: Counter[Unit] = Counter()
    attempts: list[list[ChosenMove]] = []
    while True:
        search.rewind(mark)
        refusals.contested.clear()
        refusals.crowded_out.clear()
        as_solved = _fill(search, whole, favour)
        attempts.append(search.choices[mark:])
        chosen = search.chosen(mark)
        if as_solved or len(attempts) == MAX_ATTEMPTS:
            break
        units = {source: list(filter(refusals.might_move, each)) for source, each in whole.units.items()}
        relaxed = replace(whole, units=units, barred={})
        if not whole.shortfall(chosen) and cost_of(chosen) <= fewest_possible(relaxed, chosen):
            break
        losers = dict.fromkeys(unit for unit in refusals.crowded_out if unit not in chosen)
        for unit in sorted(losers, key=whole.bulk, reverse=True)[:FAVOURED_PER_ATTEMPT]:
            favour[unit] += 1
            refusals.forget_crowding(unit)
    search.keep(min(attempts, key=lambda choices: whole.merit([each.unit for each in choices])), mark)


def _fill(search: Search, whole: Problem, favour: Counter[Unit]) -> bool:
    """Solve and check until nothing fails. True if the first solution passed as it was."""
    mark, left, targets = len(search.choices), whole.excess, list(whole.room)
    largest, rounds, stalled = max(1, LARGEST_CHECKED // max(1, len(left))), 0, True
    while left:
        if stalled:
            _check_largest(search, search.problem(left, targets), largest)
            # Where most candidates fail, finding them one solution at a time would take too long.
            largest *= 2
        problem, before = search.problem(left, targets), len(search.choices)
        failing = _take_all(search, problem, solve(problem, thorough=rounds < THOROUGH_ROUNDS), favour)
        left = search.left_of({name: whole.excess[name] for name in left if name in failing}, mark)
        rounds, stalled = rounds + 1, len(search.choices) == before
    needed = set(whole.without_spare(search.chosen(mark)))
    search.keep([each for each in search.choices[mark:] if each.unit in needed], mark)
    return rounds <= 1


def _check_largest(search: Search, problem: Problem, count: int) -> None:
    """Learns early which of the largest candidates cannot move, so that the solver leaves them out."""
    for source, excess in problem.excess.items():
        units = (unit for unit in search.units[source] if helps(unit, excess))
        largest = set(sorted(units, key=problem.size, reverse=True)[:count]) - search.refusals.passed
        for unit in (unit for unit in problem.units[source] if unit.candidate in largest):
            if targets := problem.ranked(unit, problem.room):
                search.first_passing(unit, targets, problem.room)
            else:
                search.can_leave(unit)


def _take_all(search: Search, problem: Problem, wanted: dict[Unit, str], favour: Counter[Unit]) -> set[str]:
    """The largest first, since small pods fit around them. Returns the sources whose moves failed."""
    # The checks would render these one after another.
    search.context.declared(sorted(set(wanted.values())))
    spare, failing = problem.room_after(wanted), set()
    in_order = sorted(wanted, key=lambda unit: (favour[unit], problem.bulk(unit)), reverse=True)
    for done, unit in enumerate(in_order, 1):
        add_into(spare[wanted[unit]], unit.needs)
        targets = _targets_to_try(search.refusals.contested, problem, unit, wanted[unit], spare)
        if choice := search.first_passing(unit, targets, spare):
            search.take(choice)
            add_into(spare[choice.target], choice.verdict.needs, -1)
        else:
            failing.add(unit.source)
        if done % PROGRESS_EVERY == 0:
            log.info("Checked %d of %d planned moves", done, len(wanted))
    return failing


def _targets_to_try(
    contested: Counter[str], problem: Problem, unit: Unit, solved: str, room: Mapping[str, Resources]
) -> Iterator[str]:
    """The solver's first, unless this plan's pods compete for its nodes: it is likely to refuse again."""
    if not contested[solved]:
        yield solved
    yield from sorted(problem.ranked(unit, room), key=contested.__getitem__)


def _shift_what_fits(search: Search, unit: Unit, excess: Resources, targets: Sequence[str]) -> None:
    """For replicas that no one target could take: give each target as many as pass its checks."""
    shifted: dict[str, int] = {}
    parts: list[Unit] = []
    open_to = (name for name in targets if name in unit.targets)
    for target in sorted(open_to, key=lambda name: -unit.replicas_within(search.room[name])):
        if (rest := unit.rest(shifted) if shifted else unit) is None:
            return
        most = min(rest.replicas_to_free(remaining(excess, parts)), rest.replicas_within(search.room[target]))
        if choice := _largest_passing(search, rest, target, most):
            search.take(choice)
            shifted[target] = choice.unit.replicas
            parts.append(choice.unit)


def _largest_passing(search: Search, unit: Unit, target: str, most: int) -> ChosenMove | None:
    def fails(count: int) -> bool:
        return not search.verdict(unit.part(count), target).passes_in(search.room[target])

    if not most:
        return None
    count = bisect_left(range(1, most), True, key=fails) if fails(most) else most
    part = unit.part(max(count, 1))
    search.refusals.record(part, target, verdict := search.verdict(part, target))
    # A question can be answered, so it is the better reason for what stays.
    if count < most and (whole := search.verdict(unit.part(most), target)).only_asks:
        search.refusals.record(part, target, whole)
        # Unless it is about room, fewer replicas would only slip past it. A failover takes what it can.
        count = 0 if whole.hosted and not search.context.spec.lost else count
    return ChosenMove(part, target, verdict) if count else None


def _trim(search: Search, mark: int, source: str, excess: Resources) -> None:
    """Take off each shift the replicas that the other steps have made needless."""
    for choice in [each for each in search.choices[mark:] if each.unit.source == source][::-1]:
        old = list(search.choices)
        others = [each.unit for each in old[mark:] if each.unit.source == source and each is not choice]
        needed = remaining(attained(excess, [*others, choice.unit]), others)
        if (count := choice.unit.replicas_to_free(needed)) == choice.unit.replicas:
            continue
        search.keep([each for each in old if each is not choice])
        if count and (verdict := search.verdict(choice.unit.part(count), choice.target)).passed:
            search.take(ChosenMove(choice.unit.part(count), choice.target, verdict))
        elif count:
            search.keep(old)
