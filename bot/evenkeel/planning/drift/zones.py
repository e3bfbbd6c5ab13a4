"""A cluster's zones, and which of them a pod spec can reach."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from evenkeel.graph.node_filters import eligible_nodes, node_affinity, node_name, node_selector, rules_key
from evenkeel.graph.pods import REGION, ZONE
from evenkeel.model.cache import cached, grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, condition, dig, labels_of
from evenkeel.model.reports import Census

ZONE_KEYS = (ZONE, "failure-domain.beta.kubernetes.io/zone")


class ReachableZones(NamedTuple):
    selected: frozenset[str]
    """Zones with a node that the spec selects, whatever its health and taints."""
    usable: frozenset[str]


@dataclass(frozen=True)
class Zones:
    of_node: dict[str, str]
    census: dict[str, Census]
    """A usable node is ready and not cordoned. Taints depend on the pod, so `reach` judges them."""
    regions: frozenset[str]

    @property
    def usable(self) -> frozenset[str]:
        return frozenset(zone for zone, nodes in self.census.items() if nodes.usable)

    @property
    def unavailable(self) -> list[str]:
        return sorted(zone for zone, nodes in self.census.items() if not nodes.usable)


def _zone_of(node: Manifest) -> str | None:
    labels = labels_of(node)
    return next((labels[key] for key in ZONE_KEYS if labels.get(key)), None)


def reach(spec: Manifest, state: ClusterState) -> ReachableZones:
    """Worked out once for each set of rules: most of a cluster's workloads share a few."""

    def reachable() -> ReachableZones:
        rules = (node_name, node_selector, node_affinity)
        selected = [node for node in state.of("Node") if not any(rule(spec, node) for rule in rules)]
        return ReachableZones(zones_with(selected), zones_with(eligible_nodes(spec, state)))

    return state.remembered(("zones", rules_key(spec)), reachable)


def zones_with(nodes: Iterable[Manifest]) -> frozenset[str]:
    return frozenset(filter(None, map(_zone_of, nodes)))


@cached
def zones_of(state: ClusterState) -> Zones:
    by_zone = {zone: nodes for zone, nodes in grouped(state.of("Node"), _zone_of).items() if zone}
    census = {}
    for zone, nodes in by_zone.items():
        ready = [node for node in nodes if condition(node, "Ready") == "True"]
        usable = [node for node in ready if not dig(node, "spec", "unschedulable")]
        census[zone] = Census(nodes=len(nodes), ready=len(ready), usable=len(usable))
    of_node = {node["metadata"]["name"]: zone for zone, nodes in by_zone.items() for node in nodes}
    regions = frozenset(filter(None, (labels_of(node).get(REGION) for node in state.of("Node"))))
    return Zones(of_node, census, regions)
