"""Policies and allow lists may cut off traffic that flows today. Nobody knows which of it is needed."""

import json
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import product

from evenkeel.checks.accepted.admission import new_policies
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import companions, crosses, new_parts, relocates, sees_target
from evenkeel.checks.rule import Impacts, Remarks, ask, ask_if_unlisted, cluster_rule, handover_rule
from evenkeel.checks.works.services import API_SERVER, called_services, calls_on_target
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import without_defaults
from evenkeel.graph.pods import containers_of, pod_labels
from evenkeel.graph.references import Port, fields_of, services_behind, target_ports
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    annotations_of,
    dig,
    labels_of,
    pod_spec,
    ref_of,
    values_at,
)
from evenkeel.model.selectors import matches
from evenkeel.model.wording import sorted_list

Network = IPv4Network | IPv6Network
NETWORK_POLICY = "NetworkPolicy"
_PEERS = {"Ingress": "from", "Egress": "to"}
_ANY = "null"
# Their selectors are not read, so each is taken to select every pod.
_CLUSTER_WIDE = (
    "CiliumClusterwideNetworkPolicy.cilium.io",
    "GlobalNetworkPolicy.crd.projectcalico.org",
    "AdminNetworkPolicy.policy.networking.k8s.io",
    "BaselineAdminNetworkPolicy.policy.networking.k8s.io",
)
_NAMESPACE_WIDE = ("EgressFirewall.k8s.ovn.org", "EgressNetworkPolicy.network.openshift.io")
MESH_ROOT = "istio-system"
_MESH_WIDE = ("AuthorizationPolicy.security.istio.io", "PeerAuthentication.security.istio.io")
# Of Kubernetes, Cilium, Calico, Istio and Traefik.
_RANGE_FIELDS = {"cidr", "fromCIDR", "toCIDR", "nets", "ipBlocks", "sourceRange", "loadBalancerSourceRanges"}
_RANGE_ANNOTATIONS = ("list-source-range", "load-balancer-source-ranges", "inbound-cidrs")


@handover_rule(crosses, sees_target)
def traffic_is_allowed(move: Handover) -> Remarks:
    """Pods that are ready show nothing, since a kubelet's probes pass every policy."""
    source, target = move.transition.before[move.source.name], move.target
    question = f"Does none cut {move.ref} off there?"
    yield from ask_if_unlisted("network-policy", target, [NETWORK_POLICY], question)
    for part, twin in move.twins:
        listens = any(each.get("ports") for each in containers_of(pod_spec(twin))) or target.services_of(twin)
        for direction in _PEERS if listens else ["Egress"]:
            ours, theirs = _isolating(source, part, direction), _isolating(target, twin, direction)
            # Pods that serve on both clusters show that each has the address ranges that it needs.
            if theirs and _allow_less(theirs, ours, direction, by_range=relocates(move)):
                text = f"On {target.name}, {sorted_list(theirs)} may allow {ref_of(twin)} less"
                text += f" {direction.lower()} than it has on {source.name}. Is that enough?"
                yield ask("network-policy", text, f"{direction} {sorted(theirs)}")
            elif names := sorted_list(_unselected_namespaces(source, target, theirs, direction)):
                text = (
                    f"On {target.name}, the namespace {names} lacks the labels by which "
                    f"{sorted_list(theirs)} allows the {direction.lower()} of {ref_of(twin)}. "
                    "Can it do without?"
                )
                yield ask("network-policy", text, f"{direction} {names}")


def _unselected_namespaces(source: Graph, target: Graph, policies: Objects, direction: str) -> Iterator[str]:
    """Those of both clusters that a peer selects on the source, where it selects none on the target."""
    for rule in _rules(policies, direction):
        for selector in values_at(rule, f"{_PEERS[direction]}.namespaceSelector"):
            for ref in () if _namespaces(target.seen, selector) else _namespaces(source.seen, selector):
                if target.find(ref) and not matches(selector, target.namespace_labels(ref.name)):
                    yield ref.name


def _namespaces(state: ClusterState, selector: Manifest) -> list[Ref]:
    selected = (ref_of(each) for each in state.of("Namespace") if matches(selector, labels_of(each)))
    return state.cache.get(("namespaces", repr(selector)), lambda: list(selected))


@cluster_rule()
def labels_keep_their_traffic(cluster: ChangedCluster) -> Impacts:
    for ref, direction in product(cluster.relabelled, _PEERS):
        was, now = cluster.modified[ref]
        old, new = _isolating(cluster.before, was, direction), _isolating(cluster.graph, now, direction)
        if old.keys() != new.keys() and _allow_less(new, old, direction):
            text = (
                f"On {cluster.name}, the new labels of {ref} would allow it less {direction.lower()}, "
                f"under {sorted_list({*old, *new})}. Is that enough?"
            )
            yield Impact(ref, ask("network-policy", text, f"{ref} {direction} {sorted(new)}"))


@cluster_rule()
def ports_stay_open(cluster: ChangedCluster) -> Impacts:
    """A policy names the pod's port, so it has to follow a Service that sends to another."""
    for ref, (old, new) in cluster.modified.items():
        for callee in sorted(cluster.graph.backends_of(new)) if ref.kind_key == "Service" else ():
            policies = _isolating(cluster.graph, cluster.graph.workload(callee), "Ingress")
            rules, had, has = _rules(policies, "Ingress"), target_ports(old).keys(), target_ports(new).keys()
            is_open = [any(_opens(each, ports) for each in rules) for ports in (had - has, has - had)]
            if had - has and has - had and is_open == [True, False]:
                text = f"On {cluster.name}, {sorted_list(policies)} does not open the new port of {ref}."
                key = f"{ref} {sorted_list(has)}"
                yield Impact(ref, ask("network-policy", f"{text} Is that meant?", key))


@cluster_rule()
def new_routes_get_through(cluster: ChangedCluster) -> Impacts:
    """Wherever a route's controller runs, it cannot reach pods whose policies open none of their ports."""
    graph = cluster.graph
    for ref, new in cluster.in_place.items():
        had = services_behind(cluster.before.find(ref) or {})
        for service in filter(None, map(graph.find, sorted(services_behind(new) - had))):
            pods = (graph.workload(each) for each in graph.backends_of(service) - graph.gone)
            for policies in (_isolating(graph, each, "Ingress") for each in pods):
                if not any(
                    _opens(each, target_ports(service).keys()) for each in _rules(policies, "Ingress")
                ):
                    text = f"On {cluster.name}, {sorted_list(policies)} lets nothing through to"
                    text += f" {ref_of(service)}, where {ref} leads. Does another policy?"
                    yield Impact(ref, ask("network-policy", text, f"{ref} {sorted(policies)}"))


def loses_traffic(cluster: ChangedCluster, ref: Ref) -> bool:
    """Whether a workload's policies, taken together, allow a peer or port today that they will not."""
    new, old = (partial(_isolating, graph, graph.workload(ref)) for graph in (cluster.graph, cluster.before))
    return any(_allow_less(new(direction), old(direction), direction) for direction in _PEERS)


def _isolating(graph: Graph, workload: Manifest, direction: str) -> Objects:
    return {
        ref: policy
        for ref, policy in graph.selecting(workload).items()
        if ref.kind_key == NETWORK_POLICY and ref not in graph.gone and direction in policy_types(policy)
    }


def policy_types(policy: Manifest) -> list[str]:
    """An older snapshot has only a policy's name, so that one may deny everything."""
    implied = ["Ingress", "Egress"] if "spec" not in policy or dig(policy, "spec", "egress") else ["Ingress"]
    return dig(policy, "spec", "policyTypes") or implied


def _rules(policies: Objects, direction: str) -> list[Manifest]:
    """A pod that no policy isolates is as open as under one empty rule."""
    rules = [rule for each in policies.values() for rule in values_at(each, f"spec.{direction.lower()}")]
    return rules if policies else [{}]


def _allow_less(new: Objects, old: Objects, direction: str, *, by_range: bool = True) -> bool:
    def allowed(policies: Objects) -> set[tuple[str, ...]]:
        """Each peer with each port."""
        rules, peers = _rules(policies, direction), _PEERS[direction]
        return {each for rule in rules for each in product(texts(rule, peers), texts(rule, "ports"))}

    def texts(rule: Manifest, key: str) -> list[str]:
        items = [
            "a range" if dig(each, "ipBlock") and not by_range else each for each in dig(rule, key) or [None]
        ]
        return [json.dumps(without_defaults(each), sort_keys=True, default=str) for each in items]

    left = allowed(new)
    return any(left.isdisjoint(product((peer, _ANY), (port, _ANY))) for peer, port in allowed(old))


@handover_rule(lambda move: relocates(move) if move.crosses else move.start, sees_target)
def callees_admit_it(move: Handover) -> Remarks:
    today = move.transition.before[move.source.name or move.target.name]
    parts = {ref_of(twin): part for part, twin in move.twins}
    for twin, service in calls_on_target(move):
        if not (closed := _closed_to(move.target, service, twin)):
            continue
        part, original = parts[ref_of(twin)], today.find(move.on_source(ref := ref_of(service)))
        is_new_call = not move.crosses and (move.arrives or original not in called_services(today, part))
        if is_new_call or not (original and _closed_to(today, original, part)):
            text = f"{ref_of(twin)} calls {ref}, and on {move.target.name} {sorted_list(closed)} does not let"
            yield ask("network-policy", f"{text} that through. Can it do without?", f"{ref} {sorted(closed)}")


def _closed_to(graph: Graph, service: Manifest, caller: Manifest) -> set[Ref]:
    """The policies at either end of a call, where none of them lets it through."""
    closed: set[Ref] = set()
    ports = target_ports(service).keys()
    for callee in map(graph.workload, graph.backends_of(service)):
        for direction, own, other in (("Ingress", callee, caller), ("Egress", caller, callee)):
            policies = _isolating(graph, own, direction)
            rules = (rule for rule in _rules(policies, direction) if _opens(rule, ports))
            peers = (peer for rule in rules for peer in dig(rule, _PEERS[direction]) or [None])
            if not any(peer is None or _is_peer(graph, peer, ref_of(own).namespace, other) for peer in peers):
                closed |= policies.keys()
    return closed


def _opens(rule: Manifest, ports: Set[Port]) -> bool:
    """A port that either side gives by name is taken to match."""
    ranges = [(dig(each, "port"), dig(each, "endPort")) for each in values_at(rule, "ports")]
    return not ranges or any(
        not (isinstance(port, int) and isinstance(low, int)) or low <= port <= (high or low)
        for (low, high), port in product(ranges, ports)
    )


def _is_peer(graph: Graph, peer: Manifest, home: str, other: Manifest) -> bool:
    namespace, selector = ref_of(other).namespace, dig(peer, "namespaceSelector")
    in_scope = namespace == home if selector is None else matches(selector, graph.namespace_labels(namespace))
    has_labels = matches(dig(peer, "podSelector", default={}), pod_labels(other))
    return in_scope and has_labels and "ipBlock" not in peer


@handover_rule(crosses, sees_target)
def other_policies(move: Handover) -> Remarks:
    """Those of Cilium, Calico and Istio are not evaluated. They are only compared with the source's."""
    for part, twin in move.twins:
        theirs = _custom_policies(move.target, twin) - move.added.keys()
        if theirs and (new := new_policies(move, _custom_policies(move.source, part), theirs)):
            text = f"On {move.target.name}, unlike on {move.source.name}, {sorted_list(new)} may apply to"
            text += f" {ref_of(twin)} or its calls. Does all that it needs get through?"
            yield ask("network-policy", text, sorted_list(new, most=1000))


def _custom_policies(graph: Graph, workload: Manifest) -> set[Ref]:
    found = set(graph.of_kinds(*_CLUSTER_WIDE))
    has_custom_kinds = any(catalog.custom_kinds for catalog in graph.catalogs)
    for each in _with_callees(graph, workload) if has_custom_kinds else ():
        home, in_mesh_root = ref_of(each).namespace, graph.selectors_of(MESH_ROOT, pod_labels(each))
        found.update(ref for ref in graph.selecting(each) if ref.group and not is_monitor(ref))
        found.update(ref for ref in graph.of_kinds(*_NAMESPACE_WIDE) if ref.namespace == home)
        found.update(ref for ref in in_mesh_root if ref.kind_key in _MESH_WIDE)
    return found


def _with_callees(graph: Graph, workload: Manifest) -> list[Manifest]:
    callees = (ref for each in called_services(graph, workload) for ref in graph.backends_of(each))
    return [workload, *map(graph.workload, callees)]


@handover_rule(relocates, sees_target)
def address_ranges(move: Handover) -> Remarks:
    """An allow list that names the addresses of one cluster's pods or nodes does not hold on another."""
    source, target, filters = move.source, move.target, dict(companions(move))
    for workload in (each for twin in new_parts(move) for each in _with_callees(target, twin)):
        filters |= target.selecting(workload)
    for ref, manifest in filters.items():
        allowed = _allowed_by(manifest)
        for what, old in _addresses(source).items() if allowed else ():
            # Where the target does not show its pods' range, its nodes' addresses stand for it.
            new = _addresses(target)[what] or (_addresses(target)["nodes"] if what == "pods" else [])
            named = [each for each in allowed if each.prefixlen and any(map(each.overlaps, old))]
            alike = (each for each in new if each.version in {one.version for one in named})
            is_missed = any(not any(map(each.overlaps, allowed)) for each in alike)
            if named and (is_missed or (not new and what == "pods")):
                text = f"{ref} allows {sorted_list(named)}, which covers the {what} of {source.name}, and is"
                text += f" not seen to cover the {what} of {target.name}. Is that enough?"
                yield ask("network-policy", text, f"{ref} ranges")
                break


def _allowed_by(manifest: Manifest) -> list[Network]:
    values = [value for key, value in fields_of(manifest.get("spec")) if key in _RANGE_FIELDS]
    annotations = annotations_of(manifest)
    values += (str(annotations[key]).split(",") for key in annotations if key.endswith(_RANGE_ANNOTATIONS))
    return _networks(one for each in values for one in (each if isinstance(each, list) else [each]))


def _addresses(graph: Graph) -> dict[str, list[Network]]:
    api_server = _networks(values_at(graph.find(API_SERVER), "spec.clusterIP"))
    return _node_addresses(graph.seen) | {"API server": api_server}


@cached
def _node_addresses(state: ClusterState) -> dict[str, list[Network]]:
    ranges = (each for node in state.of("Node") for each in values_at(node, "spec.podCIDRs", "spec.podCIDR"))
    addresses = (each for node in state.of("Node") for each in values_at(node, "status.addresses"))
    internal = (dig(each, "address") for each in addresses if dig(each, "type") == "InternalIP")
    return {"pods": _networks(ranges), "nodes": _networks(internal)}


def _networks(values: Iterable[object]) -> list[Network]:
    found = []
    for each in values:
        with suppress(ValueError):
            found.append(ip_network(str(each).strip(), strict=False))
    return found
