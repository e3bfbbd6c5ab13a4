"""Room beyond the replicas: for the extra pods of a rolling update, and for an autoscaler's maximum."""

from dataclasses import replace

from evenkeel.checks.accepted.quota import pods_within_quota
from evenkeel.checks.facts import arrives, replaces
from evenkeel.checks.fits.scheduling import fit_remark
from evenkeel.checks.rule import Remarks, ask, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import autoscaler_of, surge_of
from evenkeel.checks.scheduler.bounds import at_least
from evenkeel.checks.scheduler.context import HostContext, sees_room
from evenkeel.checks.scheduler.node_groups import node_autoscaler
from evenkeel.graph.replicas import bounds_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted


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


def _fit(context: HostContext, index: int, wanted: int) -> Remark:
    return fit_remark(context, context.own[index], context.contentions[index], wanted)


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
