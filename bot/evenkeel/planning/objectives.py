"""The five objectives. Each says what must leave which cluster, and how full a target may get."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from evenkeel.model.config.planning import Objective
from evenkeel.model.resources import Resources, add_into
from evenkeel.planning.eligibility import homes_of
from evenkeel.planning.loads import totals_of
from evenkeel.planning.room import Levels, arriving_on, departing_from, part_of, room_below
from evenkeel.planning.searching.judging import Judge
from evenkeel.planning.searching.search import Search
from evenkeel.planning.searching.settling import settle
from evenkeel.planning.searching.unlocking import unlock
from evenkeel.planning.situation import Situation
from evenkeel.planning.solving.problem import WORKLOADS, attained, cost_of, remaining


@dataclass(frozen=True)
class Pursuit:
    """An objective's search, once it has ended."""

    search: Search
    levels: Levels
    excess: Mapping[str, Resources]
    """What had to leave each source, the most pressed first."""
    targets: list[str]
    slight: list[str] = field(default_factory=list)
    """Clusters left alone because their moves would gain less than `min_gain`."""
    kept: list[str] = field(default_factory=list)
    """Clusters that `consolidate` tried and could not empty."""


def pursue(situation: Situation, judge: Judge) -> Pursuit:
    return _OBJECTIVES[situation.brief.objective](situation, judge)


def _relieve(situation: Situation, judge: Judge) -> Pursuit:
    return _bring_under(situation, judge, _high(situation))


def _balance(situation: Situation, judge: Judge) -> Pursuit:
    """Relief to the region's mean plus a tolerance. No target crosses that level, so nothing returns."""
    levels: dict[str, dict[str, float]] = {}
    for names in _regions(situation):
        capacity: Resources = {}
        reserved: Resources = {}
        for name in names:
            totals = totals_of(situation.fleet.states[name])
            add_into(capacity, totals.capacity)
            add_into(reserved, totals.reserved)
        high, tolerance = situation.config.policy.high, situation.config.planning.tolerance
        level = {
            each: min(high, 100 * reserved.get(each, 0) / total + tolerance)
            for each, total in capacity.items()
        }
        levels |= dict.fromkeys(names, level)
    return _bring_under(situation, judge, levels)


def _bring_under(situation: Situation, judge: Judge, levels: Levels) -> Pursuit:
    brief, states = situation.brief, situation.fleet.states

    def points(source: str, resources: Resources) -> float:
        capacity = totals_of(states[source]).capacity
        return max((100 * value / capacity[name] for name, value in resources.items()), default=0)

    over = {}
    for name in brief.named or states:
        if name in states and (situation.flagged is None or name in situation.flagged):
            totals, departing = totals_of(states[name]), departing_from(situation, name)
            above = {
                each: totals.reserved.get(each, 0)
                - departing.get(each, 0)
                - part_of(total, levels[name][each])
                for each, total in totals.capacity.items()
            }
            over[name] = {each: value for each, value in above.items() if value > 0}
    pressed = sorted(
        (name for name in over if over[name]), key=lambda name: (-points(name, over[name]), name)
    )
    excess = {name: over[name] for name in pressed if points(name, over[name]) >= brief.min_gain}
    targets = [name for name in states if name not in pressed]
    search = Search(situation, judge, room_below(situation, levels))
    settle(search, excess, targets)
    if brief.objective == "relieve":
        unlock(search, excess, targets)
    moved = search.moved()
    serving = {choice.makes_room_for.source for choice in search.choices if choice.makes_room_for}
    petty = [
        name
        for name in excess
        if moved[name]
        and name not in serving
        and points(name, attained(excess[name], moved[name])) < brief.min_gain
    ]
    search.keep([choice for choice in search.choices if choice.unit.source not in petty])
    slight = [name for name in pressed if name not in excess or name in petty]
    return Pursuit(
        search, levels, {name: excess[name] for name in excess if name not in petty}, targets, slight
    )


def _drain(situation: Situation, judge: Judge) -> Pursuit:
    states, levels = situation.fleet.states, _high(situation)
    sources = [name for name in situation.brief.named if name in states]
    search = Search(situation, judge, room_below(situation, levels))
    search.meet(sources)
    excess = {name: everything for name in sources if (everything := _everything(search, name))}
    targets = [name for name in states if name not in sources]
    settle(search, excess, targets)
    unlock(search, excess, targets)
    return Pursuit(search, levels, excess, targets)


def _consolidate(situation: Situation, judge: Judge) -> Pursuit:
    """Empty whole clusters, those with the fewest workloads first. None is emptied in part."""
    levels, named = _high(situation), situation.brief.named
    search = Search(situation, judge, room_below(situation, levels))
    search.meet(situation.fleet.states)
    arriving = arriving_on(situation)
    excess: dict[str, Resources] = {}
    kept, targets = [], []
    for names in _regions(situation):
        in_use = [name for name in names if _everything(search, name) or name in arriving]
        receiving = set(arriving)

        def effort(name: str) -> tuple[int, int]:
            reserved = totals_of(situation.fleet.states[name]).reserved
            return _everything(search, name).get(WORKLOADS, 0), reserved.get("cpu", 0)

        for source in sorted((name for name in in_use if not named or name in named), key=effort):
            if source in receiving or len(in_use) <= situation.config.planning.min_clusters:
                continue
            everything, mark = _everything(search, source), len(search.choices)
            others = [name for name in in_use if name != source]
            if not search.candidates[source].held and _might_fit(search, source, others):
                settle(search, {source: everything}, others, pack=True)
            if remaining(everything, (choice.unit for choice in search.choices[mark:])):
                search.rewind(mark)
                kept.append(source)
                continue
            excess[source], in_use = everything, others
            receiving |= {choice.target for choice in search.choices[mark:]}
        targets += in_use
    return Pursuit(search, levels, excess, targets, kept=kept)


def _might_fit(search: Search, source: str, targets: list[str]) -> bool:
    left: Resources = {}
    for unit in search.candidates[source].units:
        add_into(left, unit.needs)
    return all(
        value <= sum(max(0, search.room[t].get(name, 0)) for t in targets) for name, value in left.items()
    )


def _restore(situation: Situation, judge: Judge) -> Pursuit:
    """Send back what a drain moved, unless it has been moved on since."""
    states, levels, homes = situation.fleet.states, _high(situation), homes_of(situation)
    search = Search(situation, judge, room_below(situation, levels))
    sources = sorted({on for on, _ in homes} & states.keys())
    search.meet(sources)
    excess = {name: everything for name in sources if (everything := _everything(search, name))}
    targets = sorted(set(homes.values()) & states.keys())
    settle(search, excess, targets)
    return Pursuit(search, levels, excess, targets)


_OBJECTIVES: dict[Objective, Callable[[Situation, Judge], Pursuit]] = {
    "relieve": _relieve,
    "balance": _balance,
    "consolidate": _consolidate,
    "drain": _drain,
    "restore": _restore,
}


def _everything(search: Search, source: str) -> Resources:
    found = search.candidates[source]
    count = cost_of(found.units) + found.held
    return {WORKLOADS: count} if count else {}


def _high(situation: Situation) -> Levels:
    high = situation.config.policy.high
    return {
        name: dict.fromkeys(totals_of(state).capacity, high) for name, state in situation.fleet.states.items()
    }


def _regions(situation: Situation) -> list[list[str]]:
    regions = defaultdict(list)
    for name in situation.fleet.states:
        regions[situation.region(name)].append(name)
    return list(regions.values())
