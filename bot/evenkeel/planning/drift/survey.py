"""Where one workload's pods are, and what holds them there, from cluster state."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evenkeel.checks.scheduler.fit import index_of
from evenkeel.graph.node_filters import eligible_nodes
from evenkeel.graph.ownership import pods_by_namespace, siblings_in, staying_pods
from evenkeel.graph.pods import SHARED_ACCESS, claim_names, matches_a_term, pod_request, raise_to
from evenkeel.graph.replicas import count_revisions, has_seen_its_spec
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, pod_spec, ref_of
from evenkeel.planning.drift.templates import without_zone_pin
from evenkeel.planning.drift.zones import ZONE_KEYS, ReachableZones, reach, zones_of, zones_with
from evenkeel.planning.loads import fits

_TOLERATED_EXCESS = 0.2
_SHORTAGE = re.compile("Insufficient|Too many pods")
_ZONAL_DISKS = ("gcePersistentDisk", "awsElasticBlockStore", "azureDisk", "cinder")


class VolumePin(NamedTuple):
    certain: bool
    text: str


@dataclass(frozen=True)
class ZoneSpread:
    workload: Manifest
    state: ClusterState
    pods: Sequence[Manifest]
    running: Counter[str]
    """Pods by the zone of their node."""
    pending: int

    @property
    def ref(self) -> Ref:
        return ref_of(self.workload)

    @property
    def spec(self) -> Manifest:
        return pod_spec(self.workload)

    @cached_property
    def reach(self) -> ReachableZones:
        return reach(self.spec, self.state)

    @cached_property
    def unpinned(self) -> ReachableZones:
        """What it would reach without its zone pin."""
        return reach(without_zone_pin(self.spec, zones_of(self.state).census), self.state)

    @cached_property
    def volume_pin(self) -> VolumePin | None:
        return max(_pins(self.workload, self.pods, self.state), key=lambda pin: pin.certain, default=None)

    @property
    def is_pinned(self) -> bool:
        return self.reach.selected < self.unpinned.selected

    @property
    def is_confined(self) -> bool:
        """To a node pool that has one zone."""
        return len(self.unpinned.selected) == 1 < len(zones_of(self.state).census)

    @property
    def is_rolling_out(self) -> bool:
        status = self.workload.get("status") or {}
        return (
            not has_seen_its_spec(self.workload)
            or count_revisions(self.pods) > 1
            or status.get("updatedReplicas", math.inf) < status.get("replicas", 0)
        )

    @property
    def scheduler_messages(self) -> list[str]:
        conditions = (each for pod in self.pods for each in dig(pod, "status", "conditions", default=()))
        scheduling = (each for each in conditions if each.get("type") == "PodScheduled")
        return [each["message"] for each in scheduling if each.get("message")]

    @property
    def shortage(self) -> str | None:
        """The scheduler's words, where a pod waits for room."""
        return next(filter(_SHORTAGE.search, self.scheduler_messages), None)

    @property
    def has_room_elsewhere(self) -> bool:
        """Outside its fullest zone. Live pods count too: admission may have raised their requests."""
        request = pod_request(self.spec) | {"pods": 1}
        for pod in self.pods[:1]:
            raise_to(request, pod_request(pod["spec"]))
        need, free = {name: value for name, value in request.items() if value}, index_of(self.state).free
        nodes = eligible_nodes(self.spec, self.state)
        with_room = zones_with(each for each in nodes if fits(need, free[ref_of(each).name]))
        return bool(with_room - {zone for zone, _ in self.running.most_common(1)})

    def is_skewed(self, zones: int) -> bool:
        return _is_skewed(self.running, zones)


def survey(workload: Manifest, state: ClusterState) -> ZoneSpread:
    pods = staying_pods(state, workload)
    zone_of_node = zones_of(state).of_node
    nodes = [dig(pod, "spec", "nodeName") for pod in pods]
    running = Counter(zone_of_node[node] for node in nodes if node in zone_of_node)
    return ZoneSpread(workload, state, pods, running, sum(not node for node in nodes))


def uneven_namespaces(state: ClusterState) -> set[str]:
    """The only ones in which a workload can be skewed or waiting outside a rollout. Pods alone tell."""
    zones = zones_of(state)

    def is_even(pods: list[Manifest]) -> bool:
        running: dict[str, int] = {}
        for pod in pods:
            if not (node := pod["spec"].get("nodeName")) or pod["metadata"].get("deletionTimestamp"):
                return False
            if zone := zones.of_node.get(node):
                running[zone] = running.get(zone, 0) + 1
        return not _is_skewed(running, len(zones.census))

    siblings = {namespace: siblings_in(state, namespace) for namespace in pods_by_namespace(state)}
    return {name for name, each in siblings.items() if None in each or not all(map(is_even, each.values()))}


def _is_skewed(running: Mapping[str, int], zones: int) -> bool:
    """One pod too many, as any rollout can leave, is not skew unless all pods share the zone."""
    total = sum(running.values())
    excess = max(running.values(), default=0) - math.ceil(total / max(zones, 1))
    if len(running) == 1:
        return excess > 0
    return excess > 1 and excess > _TOLERATED_EXCESS * total


def _pins(workload: Manifest, pods: Sequence[Manifest], state: ClusterState) -> Iterator[VolumePin]:
    ref, spec = ref_of(workload), pod_spec(workload)
    for volume in spec.get("volumes") or ():
        if any(disk in volume for disk in _ZONAL_DISKS):
            yield VolumePin(True, f"the volume {volume.get('name')} is a disk in one zone")
    shared = claim_names(spec)
    own = {claim for pod in pods for claim in claim_names(pod.get("spec") or {})}
    for template in dig(workload, "spec", "volumeClaimTemplates", default=()):
        first = dig(workload, "spec", "ordinals", "start", default=0)
        own.add(f"{dig(template, 'metadata', 'name')}-{ref.name}-{first}")
    for name in sorted(shared | own):
        claim = state.get(Ref("PersistentVolumeClaim", ref.namespace, name)) or {}
        bound = state.get(Ref("PersistentVolume", "", dig(claim, "spec", "volumeName", default="")))
        modes = dig(claim, "spec", "accessModes")
        if bound is None:
            yield VolumePin(False, f"the volume behind the claim {name} is not in the cluster state")
        elif (zones := _zones_of(bound, state)) is not None and not zones >= zones_of(state).usable:
            place = ", ".join(sorted(zones)) or "one place"
            yield VolumePin(True, f"the volume behind the claim {name} is in {place}")
        elif name in shared and modes and not SHARED_ACCESS.intersection(modes):
            yield VolumePin(True, f"all replicas share the claim {name}, which attaches to one node")


def _zones_of(volume: Manifest, state: ClusterState) -> set[str] | None:
    """None where any node can mount it. Drivers have zone keys of their own, so nodes are matched."""
    if terms := dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms"):
        return set(zones_with(node for node in state.of("Node") if matches_a_term(terms, node)))
    label = next(filter(None, map(labels_of(volume).get, ZONE_KEYS)), None)
    return set(label.split("__")) if label else None
