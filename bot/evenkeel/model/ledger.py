"""What earlier proposals mean for the next one. It is read back from git and the forge."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import filterfalse
from typing import Literal

from evenkeel.model.config import Config
from evenkeel.model.objects import Ref
from evenkeel.model.steps import Step


@dataclass(frozen=True)
class Progress:
    """How far a merged step has come in the clusters."""

    status: Literal["waiting", "completed", "failed", "skipped"]
    """`skipped` where a later commit has overtaken it."""
    detail: str
    arrived: bool = False
    """The workload is ready on the target, whether or not it has left the source."""
    is_holding: bool = False
    """It is in effect, and is done once it has been so for long enough."""


@dataclass(frozen=True)
class PastMove:
    workload: Ref
    source: str
    target: str
    merged_at: datetime
    status: Literal["waiting", "completed", "skipped", "failed", "canceled", "rolled_back"]
    proposal: str
    policy: str | None = None
    objective: str | None = None
    arrived_as: Ref | None = None
    replicas: int = 0
    """How many shifted. None did where the workload moved whole."""


@dataclass(frozen=True)
class Ledger:
    promised: tuple[Step, ...] = ()
    """Steps of other proposals that are open, or merged and not yet verified."""
    refused: tuple[Step, ...] = ()
    """Steps that a person aborted or rolled back. A plan does not offer them again."""
    history: tuple[PastMove, ...] = ()
    emptied: Mapping[str, str] = field(default_factory=dict)
    """Clusters that a drain or a failover has emptied or is emptying, and that were not restored since.
    Each with the words for that, such as "was drained"."""
    drain_answers: Mapping[str, str] = field(default_factory=dict)
    """For a restore, who accepted each question of the drains that it undoes."""
    unmerged: tuple[Step, ...] = ()
    """Those of `promised` that are only proposed."""

    def after_loss(self, lost: Collection[str]) -> "Ledger":
        """Without the steps that cannot end as they were meant, and so must not hold up a failover."""

        def is_void(step: Step) -> bool:
            moves, clusters = step.transfers, set(step.cluster_names)
            if clusters.issubset(lost) or any(each.target in lost for each in moves):
                return True
            is_undone = step in self.unmerged or any(each.replicas for each in moves)
            return is_undone and not step.lost_cluster and not clusters.isdisjoint(lost)

        return replace(self, promised=tuple(filterfalse(is_void, self.promised))) if lost else self

    def cordon(self, config: Config, cluster: str) -> str:
        """Why the cluster receives nothing. Empty where it may."""
        cordoned = config.clusters[cluster].cordoned if cluster in config.clusters else False
        if cordoned is None and (emptied := self.emptied.get(cluster)):
            return f"{cluster} {emptied}. Restore it, or set `cordoned: false`, to give it work again."
        return f"{cluster} has `cordoned: true`, so it receives nothing." if cordoned else ""
