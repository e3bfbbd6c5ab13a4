"""The target's policies may cut off traffic that flows on the source. Nobody knows which of it is needed."""

import json
from collections.abc import Iterator

from evenkeel.checks.accepted.admission_policies import is_new
from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.checks.works.services import called_services
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import without_defaults
from evenkeel.graph.pods import containers_of, pod_labels
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

NETWORK_POLICY = "NetworkPolicy"
_PEERS = {"Ingress": "from", "Egress": "to"}
# Their selectors are not read, so each is taken to select every pod.
_CLUSTER_WIDE = (
    "CiliumClusterwideNetworkPolicy.cilium.io",
    "GlobalNetworkPolicy.crd.projectcalico.org",
    "AdminNetworkPolicy.policy.networking.k8s.io",
    "BaselineAdminNetworkPolicy.policy.networking.k8s.io",
)
_NAMESPACE_WIDE = ("EgressFirewall.k8s.ovn.org", "EgressNetworkPolicy.network.openshift.io")
_MESH_ROOT = "istio-system"
_MESH_WIDE = ("AuthorizationPolicy.security.istio.io", "PeerAuthentication.security.istio.io")


@handover_rule(relocates, sees_target)
def traffic_is_allowed(move: Handover) -> Iterator[Remark]:
    if move.target.state and NETWORK_POLICY in move.target.state.unreadable:
        text = f"NetworkPolicy could not be listed on {move.target.name}. Does none cut {move.ref} off there?"
        yield Remark("unknown", "network-policy", text, "unseen")
    for part, twin in move.twins:
        for direction in _PEERS if _listens(move, twin) else ["Egress"]:
            theirs = _isolating(move.target, twin, direction)
            if not theirs or _allows_all(allowed := _rules(theirs, direction)):
                continue
            ours = _isolating(move.source, part, direction)
            if not ours or not _rules(ours, direction) <= allowed:
                yield Remark(
                    "unknown",
                    "network-policy",
                    f"On {move.target.name}, {sorted_list(theirs)} may allow {ref_of(twin)} less "
                    f"{direction.lower()} than it has on {move.source.name}. Is that enough?",
                    f"{direction} {sorted(theirs)}",
                )


@handover_rule(lambda move: relocates(move) if move.crosses else move.start, sees_target)
def callees_admit_it(move: Handover) -> Iterator[Remark]:
    source = move.source if move.crosses else move.transition.before[move.target.name]
    for part, twin in move.twins:
        for service in called_services(move.target, twin):
            closed = _closed_to(move.target, service, twin)
            original = source.find(move.on_source(ref_of(service)))
            is_new_call = not move.crosses and (move.arrives or original not in called_services(source, part))
            if closed and (is_new_call or not (original and _closed_to(source, original, part))):
                yield Remark(
                    "unknown",
                    "network-policy",
                    f"{ref_of(twin)} calls {ref_of(service)}, and on {move.target.name} "
                    f"{sorted_list(closed)} does not let that through. Can it do without?",
                    f"{ref_of(service)} {sorted(closed)}",
                )


@handover_rule(relocates, sees_target)
def other_policies(move: Handover) -> Iterator[Remark]:
    """Those of Cilium, Calico and Istio are not evaluated. They are only compared with the source's."""
    for part, twin in move.twins:
        ours = {(ref.kind_key, ref.name): ref for ref in _custom_on_its_paths(move.source, part)}
        theirs = _custom_on_its_paths(move.target, twin) - move.added.keys()
        if new := [ref for ref in theirs if is_new(move, ours.get((ref.kind_key, ref.name)), ref)]:
            text = (
                f"On {move.target.name}, unlike on {move.source.name}, {sorted_list(new)} "
                f"may apply to {ref_of(twin)} or its calls. Does all that it needs get through?"
            )
            yield Remark("unknown", "network-policy", text, sorted_list(new, most=1000))


def _custom_on_its_paths(objects: Graph, workload: Manifest) -> set[Ref]:
    callees = (ref for each in called_services(objects, workload) for ref in objects.backends_of(each))
    return {ref for each in (workload, *map(objects.workload, callees)) for ref in _custom(objects, each)}


def _custom(graph: Graph, workload: Manifest) -> set[Ref]:
    home, in_mesh_root = ref_of(workload).namespace, graph.selectors_of(_MESH_ROOT, pod_labels(workload))
    return {
        *(ref for ref in graph.selecting(workload) if ref.group and not is_monitor(ref)),
        *graph.of_kinds(*_CLUSTER_WIDE),
        *(ref for ref in graph.of_kinds(*_NAMESPACE_WIDE) if ref.namespace == home),
        *(ref for ref in in_mesh_root if ref.kind_key in _MESH_WIDE),
    }


def _listens(move: Handover, workload: Manifest) -> bool:
    containers = containers_of(dig(pod_template(workload), "spec", default={}))
    return any(each.get("ports") for each in containers) or bool(move.target.services_of(workload))


def _isolating(objects: Graph, workload: Manifest, direction: str) -> dict[Ref, Manifest]:
    return {
        ref: policy
        for ref, policy in objects.selecting(workload).items()
        if ref.kind_key == NETWORK_POLICY and direction in policy_types(policy)
    }


def policy_types(policy: Manifest) -> list[str]:
    """An older snapshot has only a policy's name, so that one may deny everything."""
    implied = ["Ingress", "Egress"] if "spec" not in policy or dig(policy, "spec", "egress") else ["Ingress"]
    return dig(policy, "spec", "policyTypes") or implied


def _rules(policies: dict[Ref, Manifest], direction: str) -> set[str]:
    rules = (rule for each in policies.values() for rule in dig(each, "spec", direction.lower(), default=()))
    return {json.dumps(without_defaults(rule), sort_keys=True, default=str) for rule in rules}


def _allows_all(rules: set[str]) -> bool:
    return "null" in rules


def _closed_to(objects: Graph, service: Manifest, caller: Manifest) -> set[Ref]:
    """The policies at either end of a call, where none of them lets it through."""
    closed: set[Ref] = set()
    ports = {
        dig(each, "targetPort") or dig(each, "port") for each in dig(service, "spec", "ports", default=())
    }
    for callee in map(objects.workload, objects.backends_of(service)):
        for direction, own, other in (("Ingress", callee, caller), ("Egress", caller, callee)):
            policies = _isolating(objects, own, direction)
            rules = (
                rule
                for each in policies.values()
                for rule in dig(each, "spec", direction.lower(), default=())
            )
            peers = (
                peer
                for rule in rules
                if _opens(rule, ports)
                for peer in dig(rule, _PEERS[direction]) or [None]
            )
            if not any(
                peer is None or _is_peer(objects, peer, ref_of(own).namespace, other) for peer in peers
            ):
                closed |= policies.keys()
    return closed


def _opens(rule: Manifest, ports: set[object]) -> bool:
    """A port that either side gives by name is taken to match."""
    ranges = [
        (dig(each, "port"), dig(each, "endPort") or dig(each, "port"))
        for each in dig(rule, "ports", default=())
    ]
    return not ranges or any(
        not (isinstance(port, int) and isinstance(low, int)) or low <= port <= high
        for low, high in ranges
        for port in ports
    )


def _is_peer(objects: Graph, peer: Manifest, home: str, caller: Manifest) -> bool:
    namespace, selector = ref_of(caller).namespace, dig(peer, "namespaceSelector")
    in_scope = (
        namespace == home if selector is None else matches(selector, objects.namespace_labels(namespace))
    )
    return (
        "ipBlock" not in peer
        and in_scope
        and matches(dig(peer, "podSelector", default={}), pod_labels(caller))
    )
