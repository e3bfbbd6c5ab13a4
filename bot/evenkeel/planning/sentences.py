"""A plan in words: what is wrong, what each wave does, and what is left. Nothing here changes what moves."""

from collections.abc import Iterable, Iterator, Sequence

from evenkeel.graph.pods import Resources
from evenkeel.model.cache import grouped
from evenkeel.model.plan import Load, PlanSummary
from evenkeel.model.quantity import show_amount
from evenkeel.model.wording import counted, listed, resource_name, sized
from evenkeel.planning.context import PlanSpec
from evenkeel.planning.groundwork import Groundwork
from evenkeel.planning.loads import load_of, percent, percents, plain_amount, shares, totals_of
from evenkeel.planning.problem import WORKLOADS, Unit
from evenkeel.planning.search.making_room import MissingRoom
from evenkeel.planning.search.state import ChosenMove, Search

MAX_CLUSTERS_NAMED = 3
# For an objective that takes everything: why the plan is made, and why one workload moves.
_CAUSES = {
    "drain": ("{sources} {are} to be drained.", "{source} is being drained."),
    "failover": ("{sources} {are} lost.", "{source} is lost."),
    "consolidate": (
        "{sources} can be emptied into {targets}, without passing policy.high.",
        "{source} can be emptied.",
    ),
    "restore": (
        "Workloads that were drained from {targets} are to go back.",
        "It was drained from {target}.",
    ),
}


def rationale_of(search: Search, wave: Sequence[ChosenMove], summary: PlanSummary) -> str:
    """The few sentences from which a reviewer decides."""
    sentences, short = list(_cause(search)), shortfalls(search, summary)
    if not wave:
        stuck = "No workload can move as things stand; the exclusions say why."
        return " ".join([*sentences, stuck] if short else sentences)
    sentences += _effect(search, wave)
    if (count := len(summary.waves)) > 1:
        canary = ", the canary" if summary.waves[0].canary else ""
        sentences.append(f"This is wave 1 of {count}{canary}; the plan has {summary.moves} moves.")
    sentences.append(_bound_line(summary))
    for name, more in summary.autoscaled.items():
        sentences.append(
            f"The plan relies on the autoscaler of {name} to add nodes for {plain_amount(more)}."
        )
    if nodes := summary.emptied_nodes:
        named = listed(nodes, most=20)
        sentences.append(f"{counted(len(nodes), 'node')} would empty: {named}. The plan retires none.")
    if short:
        kind = "relief" if summary.objective == "relieve" else "plan"
        left = listed(short.values(), most=MAX_CLUSTERS_NAMED + 1)
        sentences.append(f"The {kind} is partial: after the last wave, {left}.")
    return " ".join(sentences)


def groundwork_rationale(spec: PlanSpec, ground: Groundwork, summary: PlanSummary) -> str:
    opening = f"{spec.targets[0]} is to take over from {listed(spec.named)}."
    if ground.awaited:
        return f"{opening} The next wave waits for what the apps need there. {' '.join(ground.awaited)}"
    copied = listed(move.workloads[0] for move in ground.waves[0].moves)
    return (
        f"{opening} It lacks what the apps need, so this copies {copied}. "
        f"This is wave 1 of {len(summary.waves)}; the next is proposed once the copies are ready."
    )


def shortfalls(search: Search, summary: PlanSummary) -> dict[str, str]:
    """By source, what the last wave leaves undone."""
    loads, found = {load.cluster: load.after for load in summary.loads}, {}
    fate = "cannot be brought up in place of" if search.context.spec.lost else "cannot leave"
    for name, left in search.left_of(search.excess).items():
        if WORKLOADS in left:
            found[name] = (
                f"{counted(left[WORKLOADS], 'workload')} {fate} {name} ({listed(search.unmoved(name))})"
            )
        elif left.keys() <= loads[name].keys():
            found[name] = (
                f"{name} stays at {shares(loads[name], left)}, above {_threshold(search, name, left)}"
            )
        else:
            found[name] = f"the cordoned nodes of {name} still hold {sized(left)} that no open node can take"
    return found


def _threshold(search: Search, source: str, resources: Resources) -> str:
    context = search.context
    if context.spec.objective == "balance":
        return f"the level that would be even ({shares(search.levels[source], resources)})"
    return f"policy.high ({percent(context.config.policy.high)})"


def _cause(search: Search) -> Iterator[str]:
    context, sources = search.context, list(search.excess)
    if not sources:
        yield _all_is_well(search)
    elif cause := _CAUSES.get(context.spec.objective):
        are, targets = "is" if len(sources) == 1 else "are", listed(search.targets) or "a cluster"
        yield cause[0].format(sources=listed(sources), are=are, targets=targets)
    else:
        for source in sources[:MAX_CLUSTERS_NAMED]:
            state, over = context.fleet.states[source], search.excess[source]
            if displaced := totals_of(state).displaced:
                held = f"The cordoned nodes of {source} hold {sized(displaced)}"
                yield f"{held}, more than its open nodes can take."
            else:
                level = _threshold(search, source, over)
                yield f"{source} has {shares(load_of(state), over)} reserved, above {level}."
        if more := sources[MAX_CLUSTERS_NAMED:]:
            yield f"The same holds for {listed(more)}."


def _all_is_well(search: Search) -> str:
    context = search.context
    looked_at = "that the report points to" if context.flagged is not None else "that was read"
    if search.left_alone and not context.spec.takes_everything:
        least = f"the policy's min_gain of {context.spec.min_gain:g} points"
        return f"Moves off {listed(search.left_alone)} would gain less than {least}."
    if unread := [name for name in context.spec.named if name not in context.fleet.states]:
        return f"{listed(unread)} could not be read, so what runs there is not known."
    promised = ", counting the moves that are under way" if context.ledger.promised else ""
    high, tolerance = context.config.policy.high, context.config.planning.tolerance
    return {
        "relieve": f"No cluster {looked_at} is above policy.high ({percent(high)}){promised}.",
        "balance": f"No cluster {looked_at} is more than {tolerance:g} points above the mean{promised}.",
        "consolidate": "No further cluster can be emptied.",
        "drain": f"Nothing is left to move off {listed(context.spec.named)}{promised}.",
        "failover": f"The repo gives {listed(context.spec.named)} nothing that another cluster must take on.",
        "restore": "No completed drain has left a workload away from its cluster.",
    }[context.spec.objective]


def _effect(search: Search, wave: Sequence[ChosenMove]) -> Iterator[str]:
    routes = grouped(wave, lambda choice: (choice.unit.source, choice.target))
    loads = search.loads_after(wave)
    touched = dict.fromkeys(name for route in routes for name in route)
    changes = listed((change for name in touched if (change := _change(search, loads[name]))), most=5)
    if len(routes) > MAX_CLUSTERS_NAMED:
        moving = counted(sum(choice.unit.cost for choice in wave), "workload")
    else:
        moving = listed(f"{_workloads(c.unit for c in some)} to {to}" for (_, to), some in routes.items())
    yield f"Moving {moving} takes {changes}." if changes else f"This moves {moving}."
    if waiting := list(dict.fromkeys(choice.makes_room_for for choice in wave if choice.makes_room_for)):
        yield f"That makes room for {_workloads(waiting)}, which fits nowhere now."


def _change(search: Search, load: Load) -> str:
    """In the resource that presses a source most, or that ends fullest elsewhere."""
    changed = [name for name in load.before if load.before[name] != load.after[name]]
    pressed = [name for name in changed if name in search.excess.get(load.cluster, ())]
    if not changed:
        return ""
    name = max(pressed or changed, key=lambda each: max(load.before[each], load.after[each]))
    before, after = percent(load.before[name]), percent(load.after[name])
    return f"{load.cluster} from {before} to {after} of {resource_name(name)}"


def reason_for(search: Search, choice: ChosenMove) -> str:
    source = choice.unit.source
    if choice.makes_room_for:
        follower = _workloads([choice.makes_room_for])
        return f"Makes room on {source} for {follower}, which follows in a later wave."
    if cause := _CAUSES.get(search.context.spec.objective):
        return cause[1].format(source=source, target=choice.target)
    if totals_of(state := search.context.fleet.states[source]).displaced:
        return f"{source} has no room for the pods on its cordoned nodes."
    pressed = [name for name in search.excess[source] if choice.unit.frees.get(name)]
    freed = shares(percents(state, choice.unit.frees), pressed)
    return f"{source} has {shares(load_of(state), pressed)} reserved, and this frees {freed}."


def plan_lines(summary: PlanSummary, choices: Sequence[ChosenMove], room: Iterable[str]) -> Iterator[str]:
    """The whole plan, for the pull request and the terminal. `room` has the lines on missing room."""
    if summary.moves:
        policy = f" (policy {summary.policy})" if summary.policy else ""
        data = show_amount("storage", summary.data_bytes) if summary.data_bytes else "no volumes"
        size = f"{counted(summary.moves, 'move')} in {counted(len(summary.waves), 'wave')}"
        yield f"Objective: {summary.objective}{policy}. {size}, affecting {data}. {_bound_line(summary)}"
    if change := summary.monthly_cost_change:
        yield f"Reservations cost {abs(change):,.2f} a month {'more' if change > 0 else 'less'}, by `price`."
    elif change is not None:
        yield "The cost of reservations stays the same."
    in_order = iter(choices)
    for number, wave in enumerate(summary.waves, 1):
        for move in wave.moves:
            if move.is_copy:
                yield f"Wave {number}: a copy of {listed(move.workloads)} for {move.target}. {move.reason}"
                continue
            choice, canary = next(in_order), " (canary)" if wave.canary else ""
            data = f" It claims {show_amount('storage', move.data_bytes)}." if move.data_bytes else ""
            yield (
                f"Wave {number}{canary}: {_workloads([choice.unit])} from {move.source} to {move.target}, "
                f"where it needs {sized(choice.verdict.needs)}. {move.reason}{data}"
            )
    yield from (*room, *summary.unknown, *(f"To supply: {each}" for each in summary.to_supply))
    for load in summary.loads:
        if load.after != load.before:
            yield f"{load.cluster}: {shares(load.before)} now; {shares(load.after)} after the last wave."
        elif load.before:
            yield f"{load.cluster}: {shares(load.before)}, unchanged."


def _bound_line(summary: PlanSummary) -> str:
    if summary.moves <= summary.bound:
        return "No plan gains as much with fewer moves."
    bound = counted(summary.bound, "move")
    return f"The proven bound is {bound}, so at most {summary.moves - summary.bound} could be saved."


def missing_room_line(lack: MissingRoom, spec: PlanSpec) -> str:
    room = sized(lack.amount)
    if lack.exchange_with:
        return (
            f"{lack.source} could trade workloads with {lack.exchange_with}, but neither can go first. "
            f"Temporary room for {room} would unlock that."
        )
    return f"{lack.source} could give up more if other clusters had room for {room}{ceiling(spec)}."


def coverage_line(summary: PlanSummary) -> str:
    parts = (f"{percent(share)} on {name}" for name, share in summary.coverage.items())
    advice = " `evenkeel inventory` lists the rest." if min(summary.coverage.values()) < 100 else ""
    return f"Of the running pods, the repo declares {listed(parts)}.{advice}"


def ceiling(spec: PlanSpec) -> str:
    """How full the objective lets a target get, as words that follow `room`."""
    if spec.objective == "balance":
        return " below the level that would be even"
    return "" if spec.objective in ("restore", "failover") else " below policy.high"


def _workloads(units: Iterable[Unit]) -> str:
    return listed(
        f"{counted(unit.replicas, 'replica')} of {ref}" if unit.replicas else ref
        for unit in units
        for ref in unit.workloads
    )
