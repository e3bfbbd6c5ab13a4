"""Callers that no commit redirects: clients outside the cluster, and the source's own API server."""

import re
from collections.abc import Iterable, Iterator

from evenkeel.checks.facts import companions, crosses, empties, leaves, new_parts, old_services
from evenkeel.checks.rule import Remarks, ask, ask_if_unlisted, handover_rule
from evenkeel.checks.scheduler.fit import host_ports
from evenkeel.checks.serving.backends import published_as
from evenkeel.checks.serving.guarded import RESERVED_ADDRESS
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import installed_by
from evenkeel.graph.references import hosts_of, is_entrance, named, route_kinds
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_descriptive,
    pod_spec,
    ref_of,
    values_at,
)
from evenkeel.model.wording import sorted_list

# These tune a Service, or the route in front of it, and publish nothing by themselves.
_LOCAL_ANNOTATION = re.compile(
    r"service\.(?:alpha\.|beta\.)?(?:kubernetes|openshift)\.io/|(?:beta\.)?cloud\.google\.com/(?:neg|backend-config"
    r"|app-protocols)$|[a-z.]*(?:ingress\.kubernetes\.io|linkerd\.io|istio\.io|konghq\.com|projectcontour\.io)/"
)


@handover_rule(crosses, leaves)
def exposure(move: Handover) -> Remarks:
    source, target = move.source, move.target
    found = entrances_of(source, move.parts).items()
    named = [f"{ref} ({detail})" for ref, detail in found if ref not in source.idle]
    if named and move.has_arrived:
        addresses = sorted_list(_addresses_on_target(move))
        there = f"is at {addresses}" if addresses else "shows no address yet"
        text = f"This removes {sorted_list(named)} from {source.name}."
        text += f" On {target.name}, {ref_of(move.arriving)} {there}."
        text += " Has all traffic moved there, and have DNS caches expired?"
        yield ask("traffic-moved", text, sorted_list(named, most=1000))
    elif named:
        text = f"{move.ref} is reached from outside {source.name} through {sorted_list(named)}."
        text += f" On {target.name} it gets another address. Will DNS and clients follow it?"
        yield ask("exposure", text, sorted_list(named, most=1000))
    # Without a mesh, hidden Services are asked about with the calls.
    kinds = (["Service"] if move.config.policy.mesh else []) + (route_kinds() if old_services(move) else [])
    question = f"Can {move.ref} do without its outside address?"
    yield from ask_if_unlisted("exposure-unseen", source, kinds, question)


@handover_rule(crosses, lambda move: move.arrives)
def newly_exposed(move: Handover) -> Remarks:
    """A route or a load balancer that was left on the target would publish what is internal today."""
    names = sorted_list(entrances_of(move.target, new_parts(move)).keys() - move.coming)
    if names and not entrances_of(move.source, move.parts):
        text = f"On {move.target.name}, {names} would open {move.ref} to callers outside the cluster."
        yield ask("newly-exposed", f"{text} Is that meant?", names)


@handover_rule(crosses, lambda move: not move.leaves and not move.source.is_lost)
def address_is_free(move: Handover) -> Remarks:
    """Only one load balancer can hold a reserved address."""
    for ref, new in companions(move).items():
        original = move.source.declared(move.on_source(ref)) or {}
        if taken := sorted_list(_reserved_addresses(new) & _reserved_addresses(original)):
            text = f"{ref} would ask for {taken} on {move.target.name}, and keeps that on {move.source.name}."
            yield ask("fixed-address", f"{text} Can both have it?", f"{ref} {taken}")


def _reserved_addresses(manifest: Manifest) -> set[str]:
    named = (value for key, value in annotations_of(manifest).items() if RESERVED_ADDRESS.search(key))
    return set(map(str, (*named, *values_at(manifest, "spec.loadBalancerIP", "spec.externalIPs"))))


def entrances_of(graph: Graph, workloads: Iterable[Manifest]) -> dict[Ref, str]:
    """Each object through which clients outside reach the workloads, with its hosts or kind of address."""
    entrances = {}
    for part in workloads:
        if host_ports(pod_spec(part)):
            entrances[ref_of(part)] = "a host port"
        for ref, service in graph.services_of(part).items():
            if how := published_as(service) or sorted_list(_publishing_annotations(service, part), most=3):
                entrances[ref] = how
            # A snapshot drops filters, which may mirror requests. Their references are kept.
            routes = [each.manifest for each in graph.referrers(ref, pods=False) if each.reference.serves]
            for route in filter(is_entrance, (*routes, *graph.routes_to(ref).values())):
                entrances[ref_of(route)] = sorted_list(hosts_of(route), most=3) or "any host"
    return entrances


def _publishing_annotations(service: Manifest, workload: Manifest) -> list[str]:
    """Any that is not known to be local may have a controller publish the Service, as external-dns does."""
    own = annotations_of(service).keys() - annotations_of(workload).keys()
    # A standalone endpoint group feeds a load balancer that was made outside the cluster.
    standalone = [key for key in own if "exposed_ports" in str(annotations_of(service)[key])]
    return standalone + [key for key in own if not is_descriptive(key) and not _LOCAL_ANNOTATION.match(key)]


def _addresses_on_target(move: Handover) -> Iterator[str]:
    target, arrival = move.target, ref_of(move.arriving)
    parts = installed_by(target.seen, arrival) if arrival.kind == "HelmRelease" else [move.arriving]
    for ref in entrances_of(target, parts):
        points = values_at(live := target.running(ref), "status.loadBalancer.ingress")
        for parent in named(values_at(live, "spec.parentRefs"), "Gateway", ref.namespace):
            gateway = target.running(parent._replace(group="gateway.networking.k8s.io"))
            points += values_at(gateway, "status.addresses")
        found = [dig(each, "hostname") or dig(each, "ip") or dig(each, "value") for each in points]
        ports = [f"node port {port}" for port in values_at(live, "spec.ports.nodePort")]
        yield from (f"{each} ({ref})" for each in [*filter(None, found)] or ports)


@handover_rule(crosses, empties)
def extensions(move: Handover) -> Remarks:
    source = move.source
    calling = (source.indexed(lambda catalog: catalog.extensions, each) for each in old_services(move))
    if served := [ref for each in calling for ref in each]:
        text = f"The API server of {source.name} calls {move.ref} for {sorted_list(served)}. After the move,"
        text += f" those calls fail or stop, and may begin on {move.target.name}. Is that meant?"
        yield ask("api-extension", text, sorted_list(served, most=1000))
