"""A workload whose pods are replaced: can its rolling update get from the first step to the last?"""

from collections.abc import Iterator
from dataclasses import replace

from evenkeel.checks.accepted.quota import pods_within_quota
from evenkeel.checks.fits.scheduling import fit_remark
from evenkeel.checks.rule import host_rule, replaces
from evenkeel.checks.scheduler.arrivals import surge_of
from evenkeel.checks.scheduler.context import HostContext, sees_room
from evenkeel.model.verdict import Remark


@host_rule(replaces, sees_room)
def update_can_surge(end: HostContext) -> Iterator[Remark]:
    """Where no old pod may go first, one extra pod must fit beside the old ones, and beside the new ones."""
    move, start = end.move, HostContext(end.move, before_rollout=True)
    for index, pods in enumerate(start.pods):
        if not pods.replicas or surge_of(pods.manifest, pods.replicas)[1]:
            continue
        stalls = f"The update of {pods.workload} on {move.target.name} needs room for one extra pod"
        stalls, advice = f"{stalls}, as none may go first.", "Setting maxUnavailable to 1 would avoid that."
        opening = fit_remark(start, start.own[index], start.contentions[index], 1)
        quota = pods_within_quota(end, end.pods[index]) - (pods.replicas if move.needs_room else 0)
        final = (
            fit_remark(end, end.own[index], end.contentions[index], pods.count) if move.needs_room else None
        )
        if final and final.level == "red":
            continue
        # That nodes will come is asked once.
        asked = {"autoscaler"} if final and final.rule == "autoscaler" else set()
        if quota < 1:
            yield Remark("red", "rollout", f"{stalls} The namespace's quota has none. {advice}")
        elif opening.level != "note" and opening.rule not in asked:
            yield replace(opening, rule="rollout", text=f"{stalls} {advice} {opening.text}")
        elif move.needs_room and not _fits_beside_old_pods(start, end, index):
            closing = fit_remark(end, end.own[index], end.contentions[index], pods.replicas + 1)
            if closing.level != "note" and closing.rule not in asked:
                text = f"{stalls} There may be none for its last step. {advice} Go ahead without?"
                yield Remark("unknown", "rollout", text, "last step")


def _fits_beside_old_pods(start: HostContext, end: HostContext, index: int) -> bool:
    """Whether the new pods need none of the room that the old ones give up, so that no step can stall.

    An old pod that stops only frees room, unless a spread counts it or the new pods must run near it.
    """
    own, last = start.own[index], end.own[index].fit
    counts = [[each.counts for each in fit.limits if each.floats] for fit in (own.fit, last)]
    if counts[0] != counts[1] or own.fit.anchors != last.anchors:
        return False
    is_apart = own.fit.slots == last.slots
    return is_apart or fit_remark(start, own, start.contentions[index], own.pods.replicas).level == "note"
