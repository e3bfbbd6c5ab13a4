"""The fewest moves with which any plan could gain as much, if each workload arrives as it runs now."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenkeel.checks.scheduler.arrivals import places_for, shape_of
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest
from evenkeel.planning.problem import Places, Unit, cost_of
from evenkeel.planning.search.state import Search
from evenkeel.planning.solver import MAX_VARIABLES, fewest_possible


def bound_of(search: Search) -> int:
    units = {
        name: [_at_best(unit) for unit in search.units[name] if search.refusals.might_move(unit)]
        for name in search.excess
    }
    chosen = [choice.unit for choice in search.choices if not choice.makes_room_for]
    # Where moves free room for others, or nodes are added, the room at the start limits nothing.
    chained = search.grown or any(choice.waits for choice in search.choices)
    room = {} if chained else {name: search.first_room[name] for name in search.targets}
    problem = replace(search.problem(search.excess, ()), units=units, room=room, barred={})
    bound, movable = fewest_possible(problem, chosen), [unit for each in units.values() for unit in each]
    if bound >= cost_of(chosen) or not room or len(movable) > MAX_VARIABLES:
        return bound
    # Sums do not show that the targets' nodes have room for only so many large pods.
    places = _places(movable, [search.context.fleet.states[name] for name in room], chosen)
    return max(bound, fewest_possible(replace(problem, places=tuple(places)), chosen))


def _at_best(unit: Unit) -> Unit:
    """A shift can be cut to fit any room, so for the bound it takes none."""
    return replace(unit, frees=(unit.whole or unit).frees, needs={}) if unit.replicas else unit


def _places(
    units: Sequence[Unit], targets: Sequence[ClusterState], chosen: Sequence[Unit]
) -> Iterator[Places]:
    specs: dict[object, Manifest] = {}
    taken: defaultdict[object, Counter[Unit]] = defaultdict(Counter)
    for unit in units:
        for pod in unit.pods:
            spec = pod["spec"] | {"nodeName": None}
            specs.setdefault(shape := shape_of(spec), spec)
            taken[shape][unit] += 1
    for shape, by_unit in taken.items():
        most, wanted = 0, by_unit.total()
        for state in targets:
            most += places_for(specs[shape], state) if most < wanted else 0
        # A person may have vouched for room that the nodes do not show, such as an autoscaler's.
        most = max(most, sum(by_unit[unit] for unit in chosen))
        if most < wanted:
            yield Places(by_unit, most)
