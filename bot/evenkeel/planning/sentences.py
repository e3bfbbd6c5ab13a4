"""A plan in words: what is wrong, what each wave does, and why the rest stays. It chooses no move."""

from collections.abc import Iterable, Iterator, Sequence

from evenkeel.graph.pods import Resources
from evenkeel.model.cache import grouped
from evenkeel.model.decision import Evidence, Exclusion
from evenkeel.model.plan import Load, PlanSummary
from evenkeel.model.quantity import show_amount
from evenkeel.model.wording import counted, listed, resource_name, sized
from evenkeel.planning.context import PlanContext, PlanSpec
from evenkeel.planning.groundwork import Groundwork
from evenkeel.planning.loads import fits, load_of, percent, percents, plain_amount, shares, totals_of
from evenkeel.planning.problem import WORKLOADS, Unit, cost_of, helps
from evenkeel.planning.search.checker import Verdict
from evenkeel.planning.search.making_room import MissingRoom
from evenkeel.planning.search.state import ChosenMove, Refusals, Search

MAX_CLUSTERS_NAMED = 3
MAX_UNNEEDED_CHECKED = 500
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
    sentences, short = list(_cause(search)), search.left_of(search.excess)
    if not wave:
        stuck = "No workload can move as things stand; the exclusions say why."
        return " ".join([*sentences, stuck] if short else sentences)
    sentences += _effect(search, wave)
    if (count := len(summary.waves)) > 1:
        canary = ", the canary" if summary.waves[0].canary else ""
        sentences.append(f"This is wave 1 of {count}{canary}; the plan has {summary.moves} moves.")
    sentences.append(_bound_line(summary))
    for name, more in summary.autoscaled.items():
        room = plain_amount(more)
        sentences.append(f"The plan relies on the autoscaler of {name} to add nodes for {room}.")
    if nodes := summary.emptied_nodes:
        named = listed(nodes, most=20)
        sentences.append(f"{counted(len(nodes), 'node')} would empty: {named}. The plan retires none.")
    if short:
        kind = "relief" if summary.objective == "relieve" else "plan"
        left = listed((shortfall(search, *each, summary) for each in short.items()), MAX_CLUSTERS_NAMED + 1)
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


def shortfall(search: Search, source: str, left: Resources, summary: PlanSummary) -> str:
    """What the last wave leaves undone on this source."""
    if WORKLOADS in left:
        fate = "cannot be brought up in place of" if search.context.spec.lost else "cannot leave"
        return f"{counted(left[WORKLOADS], 'workload')} {fate} {source} ({listed(search.unmoved(source))})"
    after = next(load.after for load in summary.loads if load.cluster == source)
    if left.keys() <= after.keys():
        return f"{source} stays at {shares(after, left)}, above {_threshold(search, source, left)}"
    return f"the cordoned nodes of {source} still hold {sized(left)} that no open node can take"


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
        moving = counted(cost_of(choice.unit for choice in wave), "workload")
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
    return f"{lack.source} could give up more if other clusters had room for {room}{_ceiling(spec)}."


def coverage_line(summary: PlanSummary) -> str:
    parts = (f"{percent(share)} on {name}" for name, share in summary.coverage.items())
    advice = " `evenkeel inventory` lists the rest." if min(summary.coverage.values()) < 100 else ""
    return f"Of the running pods, the repo declares {listed(parts)}.{advice}"


def exclusions_of(search: Search) -> Evidence:
    """Candidates that were not needed are left out, unless their source could not release them either."""
    is_consolidation = search.context.spec.objective == "consolidate"
    sources = dict.fromkeys((*search.excess, *(search.left_alone if is_consolidation else ())))
    reasons = {unit: why for source in sources for unit, why in _staying(search, source)}
    # The target makes no difference, and one that the plan uses is rendered already.
    in_use = {choice.unit.source: choice.target for choice in search.choices if choice.unit.source in sources}
    seen = {unit.candidate for unit in search.chosen()} | search.refusals.passed | reasons.keys()
    unneeded = [unit for name in in_use for unit in search.units[name] if unit not in seen]
    unneeded = [] if search.context.spec.lost else unneeded
    for unit in unneeded[:MAX_UNNEEDED_CHECKED]:
        if held := search.checker.held_by_source(search.context.step_for(unit, in_use[unit.source])):
            reasons[unit] = " ".join(held)
    exclusions: list[Exclusion] = []
    for source in sources:
        for unit in filter(reasons.__contains__, search.units[source]):
            closest = search.refusals.closest(unit)[1] if search.refusals.of(unit) else Verdict()
            asked = () if closest.blockers else closest.questions
            for ref in unit.workloads:
                exclusions += [Exclusion(workload=ref, reason=reasons[unit], cluster=source, questions=asked)]
        exclusions += search.candidates[source].exclusions
    unchecked = cost_of(unneeded[MAX_UNNEEDED_CHECKED:])
    note = f"The exclusions do not cover {counted(unchecked, 'further workload')} that the plan never needed."
    return Evidence(exclusions=tuple(exclusions), notes=[note] if unchecked else [])


def _staying(search: Search, source: str) -> Iterator[tuple[Unit, str]]:
    left = search.left_of(search.excess).get(source, {})
    for unit in search.unchosen(source):
        wanted = helps(unit, left)
        if unit.part_of:
            if WORKLOADS in left and any(each.only_asks for each in search.refusals.of(unit).values()):
                yield unit.part_of, _objections(search.refusals, unit)
            elif WORKLOADS in left:
                rest = f"the last {counted(unit.replicas, 'replica')} of {unit.part_of.replicas}"
                yield unit.part_of, f"No cluster can take {rest}, for which it needs {sized(unit.needs)}."
        elif search.refusals.of(unit) and (wanted or unit not in search.refusals.passed):
            yield unit, _objections(search.refusals, unit)
        elif source in search.excess:
            room, least = search.room if wanted else search.first_room, unit.part(min(1, unit.replicas))
            if not any(name in unit.targets and fits(least.needs, room[name]) for name in search.targets):
                yield unit, _no_room(search.context, unit)


def _objections(refusals: Refusals, unit: Unit) -> str:
    (target, verdict), more = refusals.closest(unit), len(refusals.of(unit)) - 1
    if verdict.anywhere:
        return " ".join(verdict.blockers)
    others = f" {counted(more, 'other cluster')} did no better." if more else ""
    if verdict.blockers:
        return f"It cannot move to {target}. {' '.join(verdict.blockers)}{others}"
    asked = " ".join(f"{question.text} (--accept {question.id})" for question in verdict.questions)
    return f"A move to {target} needs an answer. {asked}{others}"


def _no_room(context: PlanContext, unit: Unit) -> str:
    readable = sorted(unit.targets & context.fleet.states.keys())
    if not readable:
        unread = f" {listed(sorted(unit.targets))} could not be read." if unit.targets else ""
        return f"No cluster is open to it.{unread}"
    where = f"{_ceiling(context.spec)} on {listed(readable)}"
    return f"It needs {sized(unit.needs)}, for which there is no room{where}."


def _ceiling(spec: PlanSpec) -> str:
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
