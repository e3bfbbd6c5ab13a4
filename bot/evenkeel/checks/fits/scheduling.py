"""Does every replica get a node, in whatever order the scheduler takes them and their competitors?

The extra pods of a rolling update need room too, and so does an autoscaler's maximum.
"""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from evenkeel.checks.accepted.quota import pods_within_quota
from evenkeel.checks.facts import arrives, needs_room, replaces
from evenkeel.checks.fits.unknowns import scheduling_is_modelled
from evenkeel.checks.rule import Remarks, ask, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import autoscaler_of, surge_of
from evenkeel.checks.scheduler.bounds import at_least, at_most, crowded_out, shortage, worst_and_best
from evenkeel.checks.scheduler.claims import bound_claims
from evenkeel.checks.scheduler.contention import Contention, PodGroup, PodGroups
from evenkeel.checks.scheduler.context import HostContext, declared_ahead, sees_room
from evenkeel.checks.scheduler.fit import Pods, index_of
from evenkeel.checks.scheduler.node_groups import node_autoscaler, node_groups
from evenkeel.checks.scheduler.pod_filters import attracts
from evenkeel.graph.node_filters import cordon, health
from evenkeel.graph.pods import Resources, add_into, matches_a_term
from evenkeel.graph.pools import is_virtual
from evenkeel.graph.replicas import bounds_of
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached, grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import dig
from evenkeel.model.quantity import show_amount
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import counted, listed, sized, sorted_list

_RESERVED = ("cpu", "memory")


@host_rule(replaces, sees_room)
def update_can_surge(end: HostContext) -> Remarks:
    """Where no old pod may go first, one extra pod must fit beside the old ones, and beside the new ones."""
    move, start = end.move, HostContext(end.move, before_rollout=True)
    for index, pods in enumerate(start.pods):
        if not pods.replicas or surge_of(pods.manifest, pods.replicas)[1]:
            continue
        final = _fit(end, index, pods.count) if move.needs_room else None
        if final and final.level == "red":
            continue
        stalls = f"The update of {pods.workload} on {move.target.name} needs room for one extra pod"
        stalls, advice = f"{stalls}, as none may go first.", "Setting maxUnavailable to 1 would avoid that."
        # That nodes will come is asked once.
        asked = {"autoscaler"} if final and final.rule == "autoscaler" else set()
        if pods_within_quota(end, end.pods[index]) <= (pods.replicas if move.needs_room else 0):
            yield refuse("rollout", f"{stalls} The namespace's quota has none. {advice}")
        elif (opening := _fit(start, index, 1)).level != "note" and opening.rule not in asked:
            yield replace(opening, rule="rollout", text=f"{stalls} {advice} {opening.text}")
        elif move.needs_room and not _fits_beside_old_pods(start, end, index):
            closing = _fit(end, index, pods.replicas + 1)
            if closing.level != "note" and closing.rule not in asked:
                text = f"{stalls} There may be none for its last step. {advice} Go ahead without?"
                yield ask("rollout", text, "last step")


def _fits_beside_old_pods(start: HostContext, end: HostContext, index: int) -> bool:
    """Whether the new pods need none of the room that the old ones give up, so that no step can stall.

    An old pod that stops only frees room, unless a spread counts it or the new pods must run near it.
    """
    first, last = start.own[index].fit, end.own[index].fit
    counts = [[each.counts for each in fit.limits if each.floats] for fit in (first, last)]
    if counts[0] != counts[1] or first.anchors != last.anchors:
        return False
    return first.slots == last.slots or _fit(start, index, start.pods[index].replicas).level == "note"


@host_rule(arrives, sees_room)
def room_to_grow(context: HostContext) -> Remarks:
    cluster = context.target.name
    for contention in context.contentions:
        pods = contention.pods
        surge, unavailable = surge_of(pods.manifest, pods.replicas)
        maximum = bounds_of(autoscaler)[1] if (autoscaler := autoscaler_of(context.move)) else 0
        if not (extra := max(surge, maximum - pods.replicas)):
            continue
        room = min(at_least(contention.fit, contention, pods.count + extra), pods_within_quota(context, pods))
        if (spare := room - pods.count) < 0:
            continue
        if maximum > pods.replicas + spare:
            text = f"{cluster} has sure room for {pods.replicas + spare:,} replicas of {pods.workload}"
            text += f", but its HPA may ask for {maximum:,}."
            if spare or node_autoscaler(context.target.state):
                yield Remark("risk", "hpa-headroom", text)
            else:
                yield ask("cannot-scale", f"{text} May it stay that small?", "room")
        elif maximum > pods.replicas:
            text = f"{cluster} has room for the HPA's maximum of {maximum:,} replicas of {pods.workload}."
            yield Remark("note", "hpa-headroom", text)
        update = f"the {counted(surge, 'extra pod')} of a rolling update of {pods.workload}"
        if surge > spare:
            outcome = "be slower" if spare or unavailable else "stall, since no replica may go first"
            text = f"{cluster} has sure room for {spare:,} of {update}. The next update may {outcome}."
            yield Remark("risk", "rollout-headroom", text)
        elif surge:
            yield Remark("note", "rollout-headroom", f"{cluster} has room for {update}.")


@host_rule(needs_room, sees_room)
def room(context: HostContext) -> Remarks:
    """Where the pods cannot fit at all, the reserve and other moves' room are beside the point."""
    yield from (remarks := list(_every_replica_fits(context)))
    if not any(each.level == "red" or each.rule == "autoscaler" for each in remarks):
        yield from () if context.move.replaces else _reserve_stays_free(context)
        yield from _promises_are_kept(context)
        yield from _fits_after_the_next_sync(context)


def _fits_near_its_volumes(context: HostContext, own: PodGroup) -> Remarks:
    """Room in another zone is of no use to a StatefulSet's pod whose volume is made already."""
    pods, slots, nodes = own.pods, own.fit.slots, own.fit.index.nodes
    for template in dig(pods.manifest, "spec", "volumeClaimTemplates", default=()):
        bound = bound_claims(template, pods.manifest, pods.replicas, context.target)
        starting = (claim for member, claim in bound.items() if member >= pods.replicas - pods.count)
        for claims in grouped(starting, lambda claim: repr(claim.node_terms)).values():
            terms = claims[0].node_terms
            near = sum(
                slots[name] for name in slots if all(matches_a_term(each, nodes[name]) for each in terms)
            )
            if near < len(claims):
                text = f"The nodes of {context.target.name} that reach {listed(each.name for each in claims)}"
                text += f" fit {near:,} of {counted(len(claims), 'replica')} of {pods.workload}."
                yield _short_of_room(context, "fit", text, pods, len(claims) - near)


def unschedulable(move: Handover) -> list[Remark]:
    """For a rehearsal: why pods that were admitted before, and have lost their nodes, may find no others."""
    checks = (scheduling_is_modelled, _every_replica_fits, _promises_are_kept) if sees_room(move) else ()
    context = HostContext(move)
    return [each for check in checks for each in check(context) if each.is_objection]


def _every_replica_fits(context: HostContext) -> Remarks:
    for index, own in enumerate(context.own):
        if own.pods.count:
            yield (remark := _fit(context, index, own.pods.count))
            if remark.level != "red" and remark.rule != "autoscaler":
                yield from _fits_near_its_volumes(context, own)


def _fit(context: HostContext, index: int, wanted: int) -> Remark:
    """A note if `wanted` of the pods fit in any order, a red if they fit in none, and else a question."""
    own, contention = context.own[index], context.contentions[index]
    pods, fit, cluster, rivals = own.pods, own.fit, context.target.name, contention.competitors
    noun = "further replica" if wanted < pods.replicas else "replica"
    replicas = f"{counted(wanted, noun)} of {pods.workload}"
    others = context.against(own) if pods.affinity_terms else ()
    awaited = [each for each in others if each.count and attracts(each.pods, pods)]
    worst = 0 if awaited and fit.anchors else at_least(fit, contention, wanted)
    best = wanted if worst >= wanted else at_most(fit, fit.slots)
    if worst < wanted <= best and len(fit.limits) > 1 and (ends := worst_and_best(fit, wanted)):
        best = ends[1]
        if not rivals and not fit.volume_zones and not awaited:
            worst = ends[0]
    if worst >= wanted:
        beside = f", beside {_named(rivals)}" if rivals else ""
        text = f"{cluster} fits {replicas}, each requesting {sized(pods.request)}, on "
        return Remark("note", "fit", f"{text}{counted(len(fit.slots), 'possible node')}{beside}.")
    if awaited and sum(fit.reach.values()) >= wanted:
        names = _named(PodGroups.of(awaited))
        text = f"{pods.workload} must run near {names}, which {cluster} has yet to place."
        return ask("order", f"{text} Will there be room for {replicas} beside them?", "affinity")
    if best < wanted:
        text = f"{cluster} fits {best:,} of {replicas}: {shortage(fit, wanted - best)}"
        return _short_of_room(context, "fit", text, pods, wanted - best)
    # Without the limits: under them, the node where a competitor costs the fewest slots may be the worst.
    if rivals and (left := sum(contention.slots_at_best().values())) < wanted:
        text = f"{cluster} fits {left:,} of {replicas}, since its room is promised to {_named(rivals)}."
        text += f" Add room for {counted(wanted - left, 'more pod')} of {sized(pods.request)}"
        text += ", or try another cluster."
        return _short_of_room(context, "promised", text, pods, wanted - left)
    causes = {
        f"the placing of {_named(rivals)}": rivals,
        "the zone in which its volumes are made": fit.volume_zones,
        "where the first replica lands, which the others must follow": fit.anchors,
        "the order in which its spread and anti-affinity rules fill the nodes": len(fit.limits) > 1,
    }
    text = f"{cluster} may fit {replicas}, but is sure to fit only {worst:,}. That depends on"
    text += f" {listed(cause for cause, applies in causes.items() if applies)}. More room would settle it."
    return ask("order", f"{text} Go ahead without?", f"{pods.workload} {magnitude(wanted - worst)}")


def _promises_are_kept(context: HostContext) -> Remarks:
    """These pods could be scheduled first, and take the only nodes that suit an earlier move."""
    losers = crowded_out(context.own, context.competitors, context.target.added)
    if crowded := [str(each.pods.workload) for each in losers]:
        text = f"If {context.workload} is scheduled first, it may take room on {context.target.name} that is"
        text += f" promised to {listed(crowded)}. Will that have been placed before this merges?"
        yield ask("promised", text, " ".join(sorted(crowded)))


def _fits_after_the_next_sync(context: HostContext) -> Remarks:
    """Never a refusal: what is declared and not there may be something that the cluster never syncs."""
    target = context.target
    if not (ahead := declared_ahead(context.move, target)):
        return
    for own, today in zip(context.own, context.contentions, strict=True):
        wanted, contention = own.pods.count, Contention(own, context.against(own) + PodGroups.of(ahead))
        if at_least(own.fit, contention, wanted) < wanted <= at_least(own.fit, today, wanted):
            refs = [each.pods.workload for each in set(ahead).intersection(contention.competitors)]
            names, is_asleep = sorted_list(refs), all(map(target.state.get, refs))
            asleep = f"On {target.name}, {names} is only scaled down for now."
            absent = f"The repo gives {target.name} {names}, which its state does not show yet."
            text = asleep if is_asleep else absent
            text += f" Once that runs, will there still be room for {own.pods.workload}?"
            may_be_counted = all(target.state.assumed_empty(ref.kind) for ref in refs)
            yield Remark("risk" if may_be_counted else "unknown", "promised", text, names)


def _named(competitors: PodGroups) -> str:
    pending = [each.count for each, number in competitors.alike if each.is_pending for _ in range(number)]
    moves = list(islice((each for each in competitors if not each.is_pending), 4))
    names = [counted(sum(pending), "Pending pod")] * any(pending)
    names += [f"{counted(each.count, 'pod')} of {each.pods.workload}" for each in moves]
    more = len(competitors) - len(pending) - len(moves) + len(names) - 3
    return listed(names if more <= 1 else [*names[:3], f"{more} more"])


def _short_of_room(
    context: HostContext, rule: str, text: str, pods: Pods | None = None, missing: int = 0
) -> Remark:
    """`missing` of the `pods` have no node."""
    if not (autoscaler := node_autoscaler(context.target.state)):
        return refuse(rule, text)
    if pods and not _within_limits(context, pods, missing):
        limits = "The limits, taints and requirements of its node groups leave no room for them either."
        return refuse(rule, f"{text} {context.target.name} runs {autoscaler}. {limits}")
    question = f"{context.target.name} runs {autoscaler}. Will that add the nodes that are needed?"
    return ask("autoscaler", f"{text} {question}", f"{rule} {magnitude(missing)}")


def _within_limits(context: HostContext, pods: Pods, missing: int) -> bool:
    """All that competes for room is taken to need new nodes too. True where the limits are not known."""
    if (groups := node_groups(context.target.state)) is None:
        return True
    ahead: Resources = {}
    for each in (*context.own, *context.competitors):
        if each.pods is not pods:
            add_into(ahead, each.pods.request, each.count)
    sizes = ((ahead.get(name, 0), size) for name, size in pods.request.items() if size and name != "pods")
    taken = max((-(-total // size) for total, size in sizes), default=0)
    return sum(group.holds(pods.spec, pods.request, group.room) for group in groups) >= missing + taken


def _reserve_stays_free(context: HostContext) -> Remarks:
    """`policy.reserve`: a share of the CPU and memory of the working nodes stays free."""
    percent = context.move.config.policy.reserve
    allocatable, left = working_totals(context.target.state)[0], free_after(context)
    for name in _RESERVED if percent else ():
        reserve = math.ceil(allocatable[name] * Fraction(str(percent)) / 100)
        if left[name] < reserve and any(pods.count and name in pods.request for pods in context.pods):
            has, needs = show_amount(name, max(0, left[name])), show_amount(name, reserve)
            lacks = show_amount(name, reserve - left[name])
            text = f"With {context.workload}, {context.target.name} would have {has} free, under its"
            text += f" {percent:g}% reserve of {needs}. Free {lacks} there, or lower policy.reserve."
            yield _short_of_room(context, "reserve", text)


def free_after(context: HostContext) -> Resources:
    left = dict(working_totals(context.target.state)[1])
    for pods in context.pods:
        add_into(left, pods.request, -pods.count if context.move.needs_room else 0)
    for competitor, number in context.competitors.alike:
        add_into(left, competitor.pods.request, -number * competitor.count)
    return left


@cached
def working_totals(state: ClusterState) -> tuple[Resources, Resources]:
    """Allocatable and free."""
    index = index_of(state)
    nodes = index.nodes.items()
    working = [name for name, node in nodes if not (health({}, node) or cordon({}, node) or is_virtual(node))]
    allocatable, free = (
        {name: sum(max(0, table[node].get(name, 0)) for node in working) for name in _RESERVED}
        for table in (index.allocatable, index.free)
    )
    return allocatable, free
