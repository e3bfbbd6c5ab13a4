"""What the filters work on: a set of identical pods, a cluster's nodes, and the slots that those offer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evenkeel.graph.node_filters import Reason
from evenkeel.graph.pods import REQUIRED, Resources, amounts, held_by, holds_room, is_terminating, pod_request
from evenkeel.model.cache import Cache, cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, condition, dig, labels_of
from evenkeel.model.verdict import Remark

Slots = dict[str, int]
"""How many of the pods each node could take. A node that could take none is left out."""

UNBOUNDED = 10**9
HostPort = tuple[str, str, int]
"""Address, protocol and number."""
THE_NODE = ""
"""Stands for a topology key under which each node is a domain of its own."""
DEFAULT_POD_LIMIT = 110


@dataclass(frozen=True)
class Claim:
    """A PersistentVolumeClaim that the pods mount, as far as it decides where they can run."""

    name: str
    per_pod: bool
    access: tuple[str, ...] = ()
    driver: str = ""
    volume: str = ""
    """The PersistentVolume, where it exists already."""
    node_terms: tuple[tuple[Manifest, ...], ...] = ()
    """A node must match one term out of each of these."""
    made_early: bool = False
    """The volume is made before a node is chosen, in a zone that nobody can foresee."""


@dataclass(frozen=True, eq=False)
class Pods:
    workload: Ref
    labels: Mapping[str, str]
    namespace_labels: Mapping[str, str]
    spec: Manifest
    replicas: int
    count: int
    """The replicas that are not on the cluster yet."""
    manifest: Manifest
    """The workload, or one of the waiting pods."""
    claims: tuple[Claim, ...] = ()
    remarks: tuple[Remark, ...] = ()
    """What admission had to say."""

    @property
    def namespace(self) -> str:
        return self.workload.namespace

    @cached_property
    def request(self) -> Resources:
        return {name: value for name, value in pod_request(self.spec).items() if value > 0}

    @cached_property
    def ports(self) -> list[HostPort]:
        return host_ports(self.spec)

    @cached_property
    def affinity_terms(self) -> list[Manifest]:
        return required_terms(self.spec, "podAffinity", self.labels)

    @cached_property
    def anti_affinity_terms(self) -> list[Manifest]:
        return required_terms(self.spec, "podAntiAffinity", self.labels)

    @cached_property
    def has_rules(self) -> bool:
        """Whether more than their size and their choice of nodes decides where they fit."""
        return bool(
            self.ports or self.claims or self.affinity_terms or self.anti_affinity_terms or self.spread
        )

    @cached_property
    def spread(self) -> list[Manifest]:
        return [
            _with_label_keys(constraint, self.labels)
            for constraint in self.spec.get("topologySpreadConstraints") or ()
            if constraint.get("whenUnsatisfiable") != "ScheduleAnyway"
        ]


def required_terms(spec: Manifest, kind: str, labels: Mapping[str, str]) -> list[Manifest]:
    return [_with_label_keys(term, labels) for term in dig(spec, "affinity", kind, REQUIRED, default=())]


def _with_label_keys(term: Manifest, labels: Mapping[str, str]) -> Manifest:
    """`matchLabelKeys` and `mismatchLabelKeys` become part of the selector, with the pod's own values."""
    extra: list[dict[str, Any]] = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in term.get(field) or ()
        if key in labels
    ]
    if not extra or (selector := term.get("labelSelector")) is None:
        return term
    expressions = [*(selector.get("matchExpressions") or ()), *extra]
    return {**term, "labelSelector": {**selector, "matchExpressions": expressions}}


def host_ports(spec: Manifest) -> list[HostPort]:
    """With `hostNetwork`, every container port is one. Init containers that end do not hold theirs."""
    sidecars = [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    return [
        (port.get("hostIP") or "0.0.0.0", port.get("protocol") or "TCP", number)
        for container in (*(spec.get("containers") or ()), *sidecars)
        for port in container.get("ports") or ()
        if (number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")))
    ]


def healthy(pod: Manifest) -> bool:
    ready = condition(pod, "Ready") or str(dig(pod, "status", "phase", default="Running") == "Running")
    return ready == "True" and not is_terminating(pod)


@dataclass(frozen=True)
class Index:
    nodes: dict[str, Manifest]
    labels: dict[str, dict[str, str]]
    allocatable: dict[str, Resources]
    free: dict[str, Resources]
    residents: dict[str, list[Manifest]]
    """By namespace. A pod that has been promised a node by preemption counts as being on it."""
    repelling: list[Manifest]
    """Residents with required anti-affinity."""
    pending: list[Manifest]

    def domain(self, node: str, key: str) -> str | None:
        return self.labels[node].get(key) if key != THE_NODE else node


def node_of(pod: Manifest) -> str:
    return str(pod["spec"].get("nodeName") or dig(pod, "status", "nominatedNodeName", default=""))


@cached
def index_of(state: ClusterState) -> Index:
    nodes = {node["metadata"]["name"]: node for node in state.of("Node")}
    allocatable = {
        name: {"pods": DEFAULT_POD_LIMIT}
        | amounts(dig(node, "status", "allocatable") or dig(node, "status", "capacity"))
        for name, node in nodes.items()
    }
    free = {name: dict(room) for name, room in allocatable.items()}
    residents, repelling, pending = defaultdict(list), [], []
    for pod in state.of("Pod"):
        if not (spec := pod.get("spec")) or not holds_room(pod):
            continue
        node = spec.get("nodeName") or node_of(pod)
        if (room := free.get(node)) is None:
            if not node and not is_terminating(pod):
                pending.append(pod)
            continue
        room["pods"] -= 1
        for name, value in held_by(pod).items():
            room[name] = room.get(name, 0) - value
        residents[pod["metadata"].get("namespace") or "default"].append(pod)
        if "affinity" in spec and dig(spec, "affinity", "podAntiAffinity", REQUIRED):
            repelling.append(pod)
    labels = {name: labels_of(node) for name, node in nodes.items()}
    return Index(nodes, labels, allocatable, free, dict(residents), repelling, pending)


@dataclass(frozen=True, eq=False)
class Limit:
    """A rule under which the pods compete with each other: no domain may get `skew` ahead of the floor."""

    reason: Reason
    domain_of: Mapping[str, str]
    """A node without a domain is not held to the rule."""
    skew: int = 1
    counts: Mapping[str, int] = field(default_factory=dict)
    floats: bool = False
    """Whether the floor is the emptiest domain's count, as in topology spread. Otherwise it is zero."""

    @cached_property
    def is_per_node(self) -> bool:
        return len(set(self.domain_of.values())) == len(self.domain_of)

    @cached_property
    def first_ceiling(self) -> int:
        return self.ceiling({})

    def ceiling(self, added: Mapping[str, int]) -> int:
        """The most pods that a domain may hold, once `added` have come to each."""
        levels = (count + added.get(domain, 0) for domain, count in self.counts.items())
        return self.skew + (min(levels, default=0) if self.floats else 0)

    def takes(self, room: Mapping[str, int]) -> int:
        """How many pods get in when each domain has this much room. No order changes that."""
        ceiling = self.ceiling(room)
        return sum(max(0, min(slots, ceiling - self.counts.get(name, 0))) for name, slots in room.items())

    def clamp(self, slots: Slots, ceiling: int) -> Slots:
        """Each node's slots, cut to what its domain has left under the ceiling."""
        cut = {
            node: min(slots[node], ceiling - self.counts.get(self.domain_of[node], 0))
            for node in slots
            if node in self.domain_of
        }
        return {node: count for node, count in (slots | cut).items() if count > 0}


@dataclass(eq=False)
class Fit:
    """Filled in by the filters, and never changed after that."""

    index: Index
    slots: Slots
    reasons: dict[str, Reason]
    """For each node, what ends its slots."""
    need: Resources
    """Of one pod: its request, its place in the node's pod count, and its volume attachments."""
    free: Mapping[str, Resources]
    reach: Slots = field(default_factory=dict)
    """The slots under only those filters that no other pod's arrival can loosen."""
    spare: Resources = field(default_factory=dict)
    """Attachments that the tightest node has left, once the volumes that the pods share are on it."""
    limits: list[Limit] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    """Topology keys under which all pods must follow the first one."""
    volume_zones: list[frozenset[str]] = field(default_factory=list)
    """Sets of nodes. The pods' volumes may all be made in any one of them."""
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    def cap(self, node: str, most: int, reason: Reason) -> None:
        if most < self.slots.get(node, 0):
            self.reasons[node] = reason
            if most > 0:
                self.slots[node] = most
            else:
                del self.slots[node]

    def keep(self, nodes: Iterable[str], reason: Reason) -> None:
        """Closes every other node."""
        for node in self.slots.keys() - nodes:
            self.cap(node, 0, reason)

    def domains(self, key: str) -> dict[str, str]:
        found = ((node, self.index.domain(node, key)) for node in self.slots)
        return {node: domain for node, domain in found if domain is not None}

    def add_limit(self, limit: Limit) -> None:
        if limit.floats or not limit.is_per_node:
            self.limits.append(limit)
            return
        for node, domain in limit.domain_of.items():
            self.cap(node, limit.skew - limit.counts.get(domain, 0), limit.reason)


def slots_in(free: Mapping[str, int], need: Mapping[str, int]) -> int:
    return max(0, min(free.get(name, 0) // value for name, value in need.items()))
