"""How the nodes that pods go to differ from those that they leave, in ways that the scheduler ignores."""

from collections.abc import Callable, Iterator

from evenkeel.checks.rule import handover_rule, sees_source, starts
from evenkeel.checks.scheduler.arrivals import live_pods, template_of
from evenkeel.checks.scheduler.node_filters import eligible_nodes
from evenkeel.checks.works.identity import IDENTITIES
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import account_of
from evenkeel.graph.pools import is_virtual
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, labels_of, ref_of, values_at
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_METADATA_SERVER = "iam.gke.io/gke-metadata-server-enabled"
_NO_LOAD_BALANCER = "node.kubernetes.io/exclude-from-external-load-balancers"
_SPOT = {
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}


@handover_rule(starts, sees_source, lambda move: move.changes_nodes)
def nodes_are_alike(move: Handover) -> Iterator[Remark]:
    ours, theirs = move.source.state, move.target.state
    assert ours and theirs
    for part, twin in move.twins:
        old_spec, new_spec = (
            dig(template_of(each, graph), "spec")
            for each, graph in ((part, move.source), (twin, move.target))
        )
        if not old_spec or not new_spec:
            continue
        names = {dig(pod, "spec", "nodeName", default="") for pod in live_pods(ours, part)}
        old = [*filter(None, (ours.get(Ref("Node", "", name)) for name in names))]
        for has, effect in _traits(move, twin):
            # Most clusters have no such node, and are not searched again.
            if _any_node(theirs, has) and any(map(has, eligible_nodes(new_spec, theirs))):
                hosts = old or eligible_nodes(old_spec, ours)
                if hosts and not any(map(has, hosts)):
                    text = f"{ref_of(twin)} could newly land on nodes of {move.target.name} that {effect}."
                    yield Remark("unknown", "node-differs", f"{text} Does it work there?", effect)


def _traits(move: Handover, workload: Manifest) -> Iterator[tuple[Callable[[Manifest], bool], str]]:
    """What a node may have that matters to this workload, and what follows from it."""
    yield is_virtual, "are virtual, with no DaemonSets and few kinds of volume"
    if move.replaces:
        yield _is_spot, "are spot instances, which the cloud may take back at any time"
        yield (
            _has_metadata_server,
            "run GKE's metadata server, so that it no longer acts as its node's account",
        )
    if has_own_identity(move.target, workload):
        yield _lacks_metadata_server, "do not run GKE's metadata server, which grants its Google identity"
    balancers = (
        ref
        for ref, each in move.target.services_of(workload).items()
        if values_at(each, "spec.type", "spec.externalTrafficPolicy") == ["LoadBalancer", "Local"]
    )
    if names := sorted_list(balancers):
        yield _is_excluded, f"are excluded from load balancers, while {names} sends only to nodes that run it"


def has_own_identity(graph: Graph, workload: Manifest) -> bool:
    """A cloud can grant rights to an account by its name alone, so any but the default one may have some."""
    account = account_of(workload)
    holders = (*graph.versions(account), template_of(workload, graph) or {})
    return account.name != "default" or any(
        key in annotations_of(each) or key in labels_of(each) for each in holders for key in IDENTITIES
    )


def _any_node(state: ClusterState, has: Callable[[Manifest], bool]) -> bool:
    return state.cache.get(has, lambda: any(map(has, state.of("Node"))))


def _is_spot(node: Manifest) -> bool:
    return not _SPOT.isdisjoint(labels_of(node).items())


def _has_metadata_server(node: Manifest) -> bool:
    return labels_of(node).get(_METADATA_SERVER) == "true"


def _lacks_metadata_server(node: Manifest) -> bool:
    return "cloud.google.com/gke-nodepool" in labels_of(node) and not _has_metadata_server(node)


def _is_excluded(node: Manifest) -> bool:
    return _NO_LOAD_BALANCER in labels_of(node)
