"""One migration with all that was read about it, and how a hub lists its managed clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.migration import CLUSTER_GROUP, MigrationStep, cluster_ref
from evenkeel.model.objects import Manifest, condition

MANAGED_CLUSTER = cluster_ref("").kind_key


@dataclass(frozen=True)
class Hub:
    name: str
    state: ClusterState | None
    """None unless its managed clusters could be listed."""
    unscanned: str = ""
    clusters: Mapping[str, Manifest] = field(default_factory=dict)
    node_load: Mapping[str, float] = field(default_factory=dict)
    """Percent reserved, by resource."""


@dataclass(frozen=True)
class HubCase:
    step: MigrationStep
    source: Hub
    target: Hub
    global_hub: ClusterState | None
    config: Config
    now: datetime
    promised: int = 0
    """Clusters that other proposals bring to the target."""


def hub_of(name: str, state: ClusterState, node_load: Mapping[str, float]) -> Hub:
    if reason := state.unreadable.get(MANAGED_CLUSTER):
        return Hub(name, None, f"its managed clusters could not be listed: {reason}")
    clusters = {each["metadata"]["name"]: each for each in state.of(MANAGED_CLUSTER)}
    if not clusters and state.apis is not None and f"{CLUSTER_GROUP}/v1/ManagedCluster" not in state.apis:
        return Hub(name, None, "it does not serve ManagedCluster, so it does not look like a hub")
    return Hub(name, state, "", clusters, node_load)


def is_available(cluster: Manifest) -> bool:
    return condition(cluster, "ManagedClusterConditionAvailable") == "True"
