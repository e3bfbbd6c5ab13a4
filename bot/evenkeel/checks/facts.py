"""Facts about a handover that many rules share. Those that are true or false say what a rule covers."""

from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.objects import Manifest, Objects, Ref, dig


def crosses(move: Handover) -> bool:
    return move.crosses


def replaces(move: Handover) -> bool:
    return move.replaces


def leaves(move: Handover) -> bool:
    return move.leaves


def empties(move: Handover) -> bool:
    """The source keeps none of its pods."""
    return move.remaining == 0


def sees_source(move: Handover) -> bool:
    return move.source.state is not None


def sees_target(move: Handover) -> bool:
    return move.target.state is not None


def starts(move: Handover) -> bool:
    """Pods start, on a cluster that was read."""
    return move.start is not None and sees_target(move)


def arrives(move: Handover) -> bool:
    return move.arrives and sees_target(move)


def needs_room(move: Handover) -> bool:
    return move.needs_room and sees_target(move)


def relocates(move: Handover) -> bool:
    """The work goes to another cluster, and no pods that go on serving beside it show that it works there."""
    return move.crosses and (move.arrives or not move.had or empties(move))


def stops_pods(move: Handover) -> bool:
    """A new template leaves a cron job's running pods alone."""
    return not (move.replaces and move.ref.kind == "CronJob")


def companions(move: Handover) -> Objects:
    """All that arrives on the target. Only the first workload gets these, so that each is judged once."""
    return move.added if move.is_first else {}


def new_parts(move: Handover) -> list[Manifest]:
    """What holds the pod templates on the target: the workload, or those that its chart installs."""
    return [twin for _, twin in move.twins]


@cached
def old_services(move: Handover) -> Objects:
    """The source's Services that select the workload's pods."""
    return {ref: each for part in move.parts for ref, each in move.source.services_of(part).items()}


def still_runs(move: Handover) -> bool:
    """Whether the workload runs on the source, or may, since that was not read."""
    return not sees_source(move) or bool(move.source.running(move.ref) or move.source.pods_of(move.leaving))


def was_listed(graph: Graph, kind: str) -> bool:
    """Whether an object of this kind that the cluster's state lacks is known to be missing."""
    return (
        graph.state is not None and kind not in graph.seen.unreadable and not graph.seen.assumed_empty(kind)
    )


def nodes_running(graph: Graph, workload: Manifest) -> list[Manifest]:
    names = {dig(pod, "spec", "nodeName", default="") for pod in graph.pods_of(workload)}
    return list(filter(None, (graph.running(Ref("Node", "", name)) for name in names)))
