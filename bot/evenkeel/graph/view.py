"""A cluster as an edit sees it, before any change is made."""

from dataclasses import dataclass, field

from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Objects


@dataclass(frozen=True)
class ClusterView:
    name: str
    state: ClusterState | None
    """None where the cluster could not be read; `unscanned` then says why."""
    declared: Objects = field(default_factory=dict)
    """What the repo puts on the cluster, with the chart that installs the workload."""
    unscanned: str = ""

    @property
    def objects(self) -> Objects:
        return self.declared
