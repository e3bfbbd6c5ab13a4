"""Pods that must run beside the workload keep running once it has gone, but cannot be scheduled again."""

from collections.abc import Iterator

from evenkeel.checks.rule import empties, handover_rule
from evenkeel.checks.scheduler.pod_filters import NAMESPACE_NAME, selects
from evenkeel.graph.catalog import affinity_terms
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, labels_of, ref_of, replicas_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list


@handover_rule(empties)
def followers(move: Handover) -> Iterator[Remark]:
    view = move.source
    stranded = {
        follower
        for follower, workload in view.gather(lambda catalog: catalog.with_pod_affinity).items()
        for term in affinity_terms(workload)
        if follower not in view.gone
        and follower != move.ref
        and any(_attracts(part, term, follower, view) for part in move.parts)
        and not any(_attracts(other, term, follower, view) for other in _staying(view))
    }
    if stranded:
        yield Remark(
            "unknown",
            "followers",
            f"{sorted_list(stranded)} on {move.source.name} must be scheduled beside {move.ref}, by "
            "required pod affinity. After the move, new pods would stay Pending. "
            "Move them together, or confirm that this is fine.",
            sorted_list(stranded, most=1000),
        )


def _staying(view: Graph) -> Iterator[Manifest]:
    workloads = view.gather(lambda catalog: catalog.workloads).items()
    return (each for ref, each in workloads if ref not in view.gone and replicas_of(each) != 0)


def _attracts(workload: Manifest, term: Manifest, follower: Ref, view: Graph) -> bool:
    name = ref_of(workload).namespace
    namespace_labels = labels_of(view.find(Ref("Namespace", "", name)) or {}) | {NAMESPACE_NAME: name}
    return selects(term, follower.namespace, namespace_labels, pod_labels(workload))
