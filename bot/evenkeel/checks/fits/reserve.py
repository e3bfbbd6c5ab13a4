"""The room that a target has left: in all, and for an autoscaler's maximum and a rolling update."""

from collections.abc import Iterator

from evenkeel.checks.accepted.quota import pods_within_quota
from evenkeel.checks.rule import arrives, host_rule
from evenkeel.checks.scheduler import node_filters
from evenkeel.checks.scheduler.arrivals import autoscaler_of, surge_of
from evenkeel.checks.scheduler.bounds import at_least
from evenkeel.checks.scheduler.context import HostContext, sees_room
from evenkeel.checks.scheduler.fit import index_of
from evenkeel.checks.scheduler.node_groups import node_autoscaler
from evenkeel.graph.pods import Resources, add_into
from evenkeel.graph.pools import is_virtual
from evenkeel.graph.replicas import bounds_of
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted

RESERVED = ("cpu", "memory")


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
    working = [
        name
        for name, node in index.nodes.items()
        if not (node_filters.health({}, node) or node_filters.cordon({}, node) or is_virtual(node))
    ]
    allocatable, free = (
        {name: sum(max(0, table[node].get(name, 0)) for node in working) for name in RESERVED}
        for table in (index.allocatable, index.free)
    )
    return allocatable, free


@host_rule(arrives, sees_room)
def room_to_grow(context: HostContext) -> Iterator[Remark]:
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
                yield Remark("unknown", "cannot-scale", f"{text} May it stay that small?", "room")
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
