"""The nodes that Karpenter or the cluster autoscaler may still add, within their limits.

Whether the cloud has those machines is not known here, so this room is never more than a question.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evenkeel.graph.node_filters import NODE_FILTERS
from evenkeel.graph.ownership import controller_of
from evenkeel.graph.pods import ZONE, Resources, add_into, amounts, held_by, node_terms
from evenkeel.graph.pools import KARPENTER, NODE_POOL, pools_of
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Ref, condition, dig, labels_of, ref_of, values_at
from evenkeel.model.selectors import expression_holds

# Stands for a limit that is not set. Times a pod's request, it still fits a float.
UNLIMITED = {"cpu": 10**9, "memory": 2**52}
# Karpenter gives a node any value of these that a pod asks for, unless the NodePool narrows them.
_CHOSEN_PER_NODE = (
    "kubernetes.io/",
    "topology.kubernetes.io/",
    "node.kubernetes.io/",
    "karpenter.",
    "eks.amazonaws.com/instance-",
)
_COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
_STATUS = Ref("ConfigMap", "kube-system", "cluster-autoscaler-status")
# The status as the cluster autoscaler wrote it before 1.30.
_GROUP_AS_TEXT = re.compile(
    r"Name: +(\S+)\s+Health: [^\n]*cloudProviderTarget=(\d+) \(minSize=\d+, maxSize=(\d+)"
)


@dataclass(frozen=True)
class NodeGroup:
    name: str
    node: Manifest
    """The labels and taints of a node that it would add."""
    room: Resources
    """What all the nodes that it may add could hold. Empty if it can add none."""
    node_room: Resources | None = None
    """What one of them could. None where the size is chosen for the pod."""
    requirements: Sequence[Manifest] | None = None
    """Its limits on the labels that it chooses for the pod."""

    def holds(self, spec: Manifest, request: Resources, room: Mapping[str, int]) -> int:
        """How many such pods fit in `room`, which is what is left of its own."""
        node = self._node_for(spec)
        if not room or any(refuses(spec, node) for refuses in NODE_FILTERS):
            return 0
        needs = {name: need for name, need in request.items() if need and name != "ephemeral-storage"}
        if self.node_room is None:
            limited = (room[name] // need for name, need in needs.items() if name in room)
            return min(limited, default=UNLIMITED["cpu"])
        nodes = min(room.get(name, 0) // size for name, size in self.node_room.items() if size > 0)
        return nodes * min(self.node_room.get(name, 0) // n for name, n in (needs | {"pods": 1}).items())

    def _node_for(self, spec: Manifest) -> Manifest:
        if self.requirements is None:
            return self.node
        asked = [*(spec.get("nodeSelector") or {}).items()] + [
            (each["key"], value)
            for term in node_terms(spec)
            for each in term.get("matchExpressions") or ()
            for value in (each.get("values") or () if each.get("operator") == "In" else ())
        ]
        choices = (each for each in self.requirements if each.get("operator") == "In" and each.get("values"))
        offered = [(each["key"], each["values"][0]) for each in choices]
        chosen = {key: value for key, value in (*offered, *asked) if self._allows(key, value)}
        return {**self.node, "metadata": {"name": "", "labels": chosen | labels_of(self.node)}}

    def _allows(self, key: str, value: str) -> bool:
        limits = [each for each in self.requirements or () if each.get("key") == key]
        is_known = bool(limits) or key.startswith(_CHOSEN_PER_NODE)
        return is_known and all(expression_holds(each, {key: value}) for each in limits)


@cached
def node_groups(state: ClusterState) -> list[NodeGroup] | None:
    """The autoscaler's node groups, or None if the cluster shows none or only some of their limits."""
    if _makes_pools(state):
        return None
    karpenter = [_node_pool(state, each) for each in state.of(NODE_POOL) if each.get("spec")]
    sizes = list(_group_sizes(str(dig(state.get(_STATUS), "data", "status", default=""))))
    scaled = [_scaling_group(state, name, more) for name, more in sizes if more > 0]
    if None in scaled or not (karpenter or sizes):
        return None
    return [*karpenter, *filter(None, scaled)]


def growth_of(state: ClusterState, resources: Iterable[str], pool: str | None = None) -> Resources:
    """How much of these resources the cluster may add, or one of its pools."""
    total = dict.fromkeys(resources, 0)
    if _makes_pools(state) and pool is None:
        return {name: UNLIMITED.get(name, UNLIMITED["cpu"]) for name in total}
    for group in node_groups(state) or ():
        if group.room and pool in (None, group.name):
            unstated = UNLIMITED["cpu"] if group.node_room is None else 0
            add_into(total, {name: group.room.get(name, unstated) for name in total})
    return total


@cached
def _makes_pools(state: ClusterState) -> bool:
    """GKE Autopilot and node auto-provisioning make a new pool for a pod that fits none."""
    return any(
        ref_of(node).name.startswith("gk3-")
        or labels_of(node).get("cloud.google.com/gke-nodepool", "").startswith("nap-")
        for node in state.of("Node")
    )


def _node_pool(state: ClusterState, pool: Manifest) -> NodeGroup:
    name, template = ref_of(pool).name, dig(pool, "spec", "template", default={})
    used: Resources = {}
    for node in state.of("Node"):
        if labels_of(node).get(KARPENTER) == name:
            add_into(used, amounts(dig(node, "status", "capacity") or dig(node, "status", "allocatable")))
    used = amounts(dig(pool, "status", "resources")) or used
    limits = UNLIMITED | amounts(dig(pool, "spec", "limits"))
    room = {each: max(0, limit - used.get(each, 0)) for each, limit in limits.items()}
    is_spent = not all(room[each] for each in ("cpu", "memory")) or room.get("nodes") == 0
    # With `replicas` it keeps that many nodes, whatever is Pending.
    is_spent = is_spent or dig(pool, "spec", "replicas") is not None or condition(pool, "Ready") == "False"
    is_auto_mode = dig(template, "spec", "nodeClassRef", "group") == "eks.amazonaws.com"
    labels = labels_of(template) | {KARPENTER: name} | ({_COMPUTE_TYPE: "auto"} if is_auto_mode else {})
    node = {"metadata": {"name": "", "labels": labels}, "spec": {"taints": dig(template, "spec", "taints")}}
    return NodeGroup(name, node, {} if is_spent else room, None, values_at(template, "spec.requirements"))


def _group_sizes(status: str) -> Iterator[tuple[str, int]]:
    """Each of the cluster autoscaler's groups, with the nodes that it may still add."""
    if found := _GROUP_AS_TEXT.findall(status):
        yield from ((name, int(most) - int(target)) for name, target, most in found)
        return
    try:
        documents: list[Any] = parse_yaml(status, "cluster-autoscaler-status")
    except BadInput:
        return
    for group in (each for document in documents for each in dig(document, "nodeGroups", default=())):
        most, target = (dig(group, "health", key, default=0) for key in ("maxSize", "cloudProviderTarget"))
        if isinstance(most, int) and isinstance(target, int):
            yield str(dig(group, "name")), most - target


def _scaling_group(state: ClusterState, name: str, more: int) -> NodeGroup | None:
    """Its new nodes are like those of the pool whose name is part of its own. None without such a node."""
    named = [pool for pool in pools_of(state, None).values() if pool.nodes and pool.name in name]
    if (pool := max(named, key=lambda each: len(each.name), default=None)) is None:
        return None
    sample, sample_name = pool.nodes[0], ref_of(pool.nodes[0]).name
    free = amounts(dig(sample, "status", "allocatable"))
    for pod in state.of("Pod"):
        if dig(pod, "spec", "nodeName") == sample_name and dig(controller_of(pod), "kind") == "DaemonSet":
            add_into(free, held_by(pod), -1)
    # A zonal group has its zone in its name. Any other adds nodes in all the zones of its pool.
    zones = pool.values_of(ZONE)
    own = re.findall(r"/zones/([a-z0-9-]+)/", name) or [one for one in zones if len(one) > 3 and one in name]
    labels = {key: value for key, value in labels_of(sample).items() if key != ZONE}
    node = {"metadata": {"name": "", "labels": labels}, "spec": {"taints": list(pool.taints)}}
    choices = [{"key": ZONE, "operator": "In", "values": own or sorted(zones)}] if zones else None
    return NodeGroup(pool.name, node, {each: size * more for each, size in free.items()}, free, choices)


@cached
def node_autoscaler(state: ClusterState) -> str:
    if _makes_pools(state):
        return "GKE's node auto-provisioning"
    deployments = " ".join(ref_of(each).name for each in state.of("Deployment"))
    has_karpenter_nodes = any(
        KARPENTER in labels_of(node) or labels_of(node).get(_COMPUTE_TYPE) == "auto"
        for node in state.of("Node")
    )
    if state.of(NODE_POOL) or has_karpenter_nodes or "karpenter" in deployments:
        return "Karpenter"
    # Managed clusters hide the autoscaler itself, but it still writes its status.
    return "the cluster autoscaler" if state.get(_STATUS) or "cluster-autoscaler" in deployments else ""
