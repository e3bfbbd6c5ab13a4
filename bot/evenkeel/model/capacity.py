"""What a capacity report says. It tells where to look; cluster state decides."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Reading:
    cluster: str | None
    """As the report spells it. None for kube-capacity, whose `nodes` tell the cluster."""
    nodes: tuple[str, ...] = ()
    reserved: dict[str, float] = field(default_factory=dict)
    """Percent of `cpu` and `memory` that pods request."""
    used: dict[str, float] = field(default_factory=dict)
    time: datetime | None = None
    alerted: bool = False
    """An alert points to the cluster, without figures."""


@dataclass(frozen=True)
class CapacityReport:
    where: str
    readings: tuple[Reading, ...]
    """The newest for each cluster."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out in reading it, for the user to see."""
