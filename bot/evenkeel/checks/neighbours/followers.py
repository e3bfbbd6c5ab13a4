"""Workloads that stay, and that need the pods of another on their own node or in their own zone."""

from collections.abc import Iterator

from evenkeel.checks.facts import empties, replaces
from evenkeel.checks.fits.unknowns import is_selected
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.graph.catalog import affinity_terms
from evenkeel.graph.cluster import Graph
from evenkeel.graph.node_filters import eligible_nodes
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, dig, labels_of, pod_spec, ref_of, replicas_of
from evenkeel.model.wording import sorted_list

_HOSTNAME = "kubernetes.io/hostname"


def _may_part(move: Handover) -> bool:
    is_relabelled = pod_labels(move.leaving) != pod_labels(move.arriving)
    return empties(move) or (move.replaces and (move.changes_nodes or is_relabelled))


@handover_rule(_may_part)
def followers(move: Handover) -> Remarks:
    """Pods that must run beside the workload keep running once it has gone, but cannot be scheduled again."""
    graph = move.source

    def partners(follower: Manifest, term: Manifest) -> Iterator[bool]:
        for ref, each in graph.gather(lambda catalog: catalog.workloads).items():
            is_there = ref not in graph.gone and replicas_of(each) != 0
            if is_there and is_selected(graph, term, ref_of(follower).namespace, each):
                yield ref != move.ref or not _is_parted(move, follower, term.get("topologyKey", ""))

    if stranded := {
        ref
        for ref, follower in graph.gather(lambda catalog: catalog.with_pod_affinity).items()
        if ref not in graph.gone and ref != move.ref
        for term in affinity_terms(follower)
        if any(is_selected(graph, term, ref.namespace, each) for each in move.parts)
        if not any(partners(follower, term))
    }:
        text = (
            f"{sorted_list(stranded)} on {graph.name} must be scheduled beside {move.ref}, by required pod "
            "affinity. After the move, new pods would stay Pending. "
            "Move them together, or confirm that this is fine."
        )
        yield ask("followers", text, sorted_list(stranded, most=1000))


def _is_parted(move: Handover, follower: Manifest, key: str) -> bool:
    theirs, old, new = (_domains(move.source, each, key) for each in (follower, move.leaving, move.arriving))
    return bool(theirs & old) and not theirs & new


def _domains(graph: Graph, workload: Manifest, key: str) -> set[str]:
    """The values of a topology key on the nodes that its pods may use."""
    nodes = eligible_nodes(pod_spec(workload), graph.seen)
    return {labels_of(each)[key] for each in nodes if key in labels_of(each)}


@handover_rule(replaces, lambda move: move.changes_nodes)
def local_callers(move: Handover) -> Remarks:
    """With `internalTrafficPolicy: Local`, a call is dropped on a node without a pod of the Service."""
    graph = move.source
    for ref, service in graph.services_of(move.arriving).items():
        if dig(service, "spec", "internalTrafficPolicy") == "Local":
            left = _domains(graph, move.leaving, _HOSTNAME) - _domains(graph, move.arriving, _HOSTNAME)
            callers = (each for each in graph.callers(ref) - {move.ref} if each not in graph.gone)
            if names := sorted_list(
                each for each in callers if left & _domains(graph, graph.workload(each), _HOSTNAME)
            ):
                text = f"{ref} answers only on nodes with a pod of {move.ref}, which leaves those of {names}."
                yield ask("followers", f"{text} Can they do without it on {graph.name}?", f"{ref} {names}")
