"""Callers that no commit redirects: clients outside the cluster, and the source's own API server."""

import re
from collections.abc import Iterable, Iterator

from evenkeel.checks.rule import crosses, empties, handover_rule, leaves
from evenkeel.checks.scheduler.fit import host_ports
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import installed_by
from evenkeel.graph.references import hosts_of, is_entrance, route_kinds
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, is_descriptive, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

# These tune a Service, or the route in front of it, and publish nothing by themselves.
_LOCAL_ANNOTATION = re.compile(
    r"service\.(?:alpha\.|beta\.)?(?:kubernetes|openshift)\.io/|(?:beta\.)?cloud\.google\.com/(?:neg|backend-config"
    r"|app-protocols)$|[a-z.]*(?:ingress\.kubernetes\.io|linkerd\.io|istio\.io|konghq\.com|projectcontour\.io)/"
)


@handover_rule(crosses, leaves)
def exposure(move: Handover) -> Iterator[Remark]:
    if not move.has_arrived and (named := _unsteered(move)):
        yield Remark(
            "unknown",
            "exposure",
            f"{move.ref} is reached from outside {move.source.name} through {sorted_list(named)}. "
            f"On {move.target.name} it gets another address. Will DNS and clients follow it?",
            sorted_list(named, most=1000),
        )


@handover_rule(crosses, lambda move: move.arrives)
def newly_exposed(move: Handover) -> Iterator[Remark]:
    """A route or a load balancer that was left on the target would publish what is internal today."""
    if entrances_of(move.source, move.parts):
        return
    theirs = entrances_of(move.target, (twin for _, twin in move.twins))
    if names := sorted_list(theirs.keys() - move.coming):
        text = f"On {move.target.name}, {names} would open {move.ref} to callers outside the cluster."
        yield Remark("unknown", "newly-exposed", f"{text} Is that meant?", names)


@handover_rule(crosses, leaves)
def traffic_moved(move: Handover) -> Iterator[Remark]:
    """Before one of two copies goes."""
    if not move.has_arrived or not (named := _unsteered(move)):
        return
    state, arrival = move.target.state, ref_of(move.arriving)
    parts = installed_by(state, arrival) if state and arrival.kind == "HelmRelease" else [move.arriving]
    addresses = [
        f"{address} ({ref})"
        for ref in entrances_of(move.target, parts)
        if state
        for address in _addresses(state, ref)
    ]
    there = f"is at {sorted_list(addresses)}" if addresses else "shows no address yet"
    yield Remark(
        "unknown",
        "traffic-moved",
        f"This removes {sorted_list(named)} from {move.source.name}. "
        f"On {move.target.name}, {arrival} {there}. "
        "Has all traffic moved there, and have DNS caches expired?",
        sorted_list(named, most=1000),
    )


def _unsteered(move: Handover) -> list[str]:
    found = entrances_of(move.source, move.parts)
    return [f"{ref} ({detail})" for ref, detail in found.items() if ref not in move.source.idle]


def entrances_of(cluster: Graph, workloads: Iterable[Manifest]) -> dict[Ref, str]:
    entrances = {}
    for part in workloads:
        if host_ports(dig(pod_template(part), "spec", default={})):
            entrances[ref_of(part)] = "a host port"
        for service in cluster.services_of(part).values():
            kind = dig(service, "spec", "type")
            if kind in ("LoadBalancer", "NodePort") or dig(service, "spec", "externalIPs"):
                entrances[ref_of(service)] = kind if kind in ("LoadBalancer", "NodePort") else "external IPs"
            elif publishers := _publishing_annotations(service, part):
                entrances[ref_of(service)] = sorted_list(publishers, most=3)
            # A snapshot drops filters, which may mirror requests. Their references are kept.
            naming = cluster.referrers(ref_of(service), pods=False)
            routes = [each.manifest for each in naming if each.reference.serves]
            for route in filter(is_entrance, (*routes, *cluster.routes_to(ref_of(service)).values())):
                entrances[ref_of(route)] = sorted_list(hosts_of(route), most=3) or "any host"
    return entrances


def _addresses(state: ClusterState, entrance: Ref) -> list[str]:
    live = state.get(entrance)
    points = list(dig(live, "status", "loadBalancer", "ingress", default=()))
    for parent in dig(live, "spec", "parentRefs", default=()):
        namespace = dig(parent, "namespace", default=entrance.namespace)
        gateway = state.get(Ref("Gateway", namespace, dig(parent, "name"), "gateway.networking.k8s.io"))
        points += dig(gateway, "status", "addresses", default=())
    found = [dig(each, "hostname") or dig(each, "ip") or dig(each, "value") for each in points]
    ports = [
        f"node port {port}"
        for each in dig(live, "spec", "ports", default=())
        if (port := each.get("nodePort"))
    ]
    return [str(each) for each in found if each] or ports


@handover_rule(crosses, leaves)
def exposure_unseen(move: Handover) -> Iterator[Remark]:
    source = move.source
    unreadable = source.state.unreadable if source.state else {}
    # Without a mesh, hidden Services are asked about with the calls.
    hidden = ["Service"] if "Service" in unreadable and move.config.policy.mesh else []
    if unreadable and any(map(move.source.services_of, move.parts)):
        hidden += [kind for kind in route_kinds() if kind in unreadable]
    if hidden:
        kinds = sorted_list(hidden)
        text = f"{kinds} could not be listed on {source.name}. Can {move.ref} do without its outside address?"
        yield Remark("unknown", "exposure-unseen", text, kinds)


def _publishing_annotations(service: Manifest, workload: Manifest) -> list[str]:
    """Any that is not known to be local may have a controller publish the Service, as external-dns does."""
    own = annotations_of(service).keys() - annotations_of(workload).keys()
    # A standalone endpoint group feeds a load balancer that was made outside the cluster.
    standalone = [key for key in own if "exposed_ports" in str(annotations_of(service)[key])]
    return standalone + [key for key in own if not is_descriptive(key) and not _LOCAL_ANNOTATION.match(key)]


@handover_rule(crosses, empties)
def extensions(move: Handover) -> Iterator[Remark]:
    view = move.source
    services = (ref for part in move.parts for ref in view.services_of(part))
    served = [ref for each in services for ref in view.indexed(lambda catalog: catalog.extensions, each)]
    if served:
        yield Remark(
            "unknown",
            "api-extension",
            f"The API server of {move.source.name} calls {move.ref} for {sorted_list(served)}. After the "
            f"move, those calls fail or stop, and may begin on {move.target.name}. Is that meant?",
            sorted_list(served, most=1000),
        )
