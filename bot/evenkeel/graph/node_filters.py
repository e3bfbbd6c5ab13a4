"""The scheduler's filters that look at one node alone: its health, cordon, taints and labels."""

from collections.abc import Mapping
from typing import NamedTuple

from evenkeel.graph.pods import REQUIRED, is_terminating, matches_a_term, tolerates
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, dig, labels_of

_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


class Reason(NamedTuple):
    """Why nodes take no more pods."""

    text: str
    """Follows `3 nodes`, so it starts with a verb in the plural."""
    fix: str
    resource: str = ""


def health(_: Manifest, node: Manifest) -> Reason | None:
    """Stricter than the scheduler, which waits for a taint: a pod on such a node would not run."""
    if is_terminating(node):
        return Reason("are being deleted", "add nodes")
    for entry in dig(node, "status", "conditions", default=()):
        kind, holds = entry.get("type"), str(entry.get("status")) == "True"
        if kind == "Ready" and not holds:
            return Reason("are not ready", "repair the nodes")
        if holds and kind in _PRESSURES:
            return Reason(f"report {kind}", "repair the nodes")
    return None


def cordon(spec: Manifest, node: Manifest) -> Reason | None:
    tolerations = spec.get("tolerations") or ()
    if dig(node, "spec", "unschedulable") and not any(tolerates(each, CORDON) for each in tolerations):
        return Reason("are cordoned", "uncordon nodes")
    return None


def taints(spec: Manifest, node: Manifest) -> Reason | None:
    tolerations = spec.get("tolerations") or ()
    for taint in dig(node, "spec", "taints", default=()):
        is_hard = taint.get("effect") in ("NoSchedule", "NoExecute")
        if is_hard and not any(tolerates(each, taint) for each in tolerations):
            name = "=".join(str(part) for part in (taint.get("key"), taint.get("value")) if part)
            return Reason(f"carry the taint {name}", f"tolerate {name}")
    return None


def node_name(spec: Manifest, node: Manifest) -> Reason | None:
    if (name := spec.get("nodeName")) and name != node["metadata"]["name"]:
        return Reason(f"are not the node {name}", "leave `nodeName` out")
    return None


def node_selector(spec: Manifest, node: Manifest) -> Reason | None:
    for key, value in (spec.get("nodeSelector") or {}).items():
        if labels_of(node).get(key) != value:
            return Reason(f"lack the label {key}={value}", f"add nodes with {key}={value}")
    return None


def node_affinity(spec: Manifest, node: Manifest) -> Reason | None:
    required = dig(spec, "affinity", "nodeAffinity", REQUIRED)
    if required is not None and not matches_a_term(required.get("nodeSelectorTerms") or (), node):
        return Reason("do not match the node affinity", "widen the node affinity")
    return None


NODE_FILTERS = (health, cordon, taints, node_name, node_selector, node_affinity)


def rules_key(spec: Manifest) -> str:
    fields = (spec.get(field) or None for field in ("tolerations", "nodeName", "nodeSelector"))
    return repr((*fields, dig(spec, "affinity", "nodeAffinity", REQUIRED)))


def refusals(spec: Manifest, state: ClusterState) -> Mapping[str, Reason]:
    def first_reasons() -> dict[str, Reason]:
        found = {}
        for node in state.of("Node"):
            if reason := next(filter(None, (rule(spec, node) for rule in NODE_FILTERS)), None):
                found[node["metadata"]["name"]] = reason
        return found

    return state.remembered(("refusals", rules_key(spec)), first_reasons)


def eligible_nodes(pod_spec: Manifest, state: ClusterState) -> list[Manifest]:
    """The nodes that such a pod could use, were they empty."""
    refused = refusals(pod_spec, state)
    return [node for node in state.of("Node") if node["metadata"]["name"] not in refused]
