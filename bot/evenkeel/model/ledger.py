"""What earlier proposals mean for the next one. It is read back from git and the forge."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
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
        """Neither what is only proposed for a lost cluster, nor a shift off it, can end as it was meant."""
        shifts = (
            each
            for each in self.promised
            if any(one.replicas and one.source in lost for one in each.transfers)
        )
        void = [
            each
            for each in (*self.unmerged, *shifts)
            if not each.lost_cluster and {*lost} & {*each.cluster_names}
        ]
        return replace(self, promised=tuple(each for each in self.promised if each not in void))

    def cordon(self, config: Config, cluster: str) -> str:
        """Why the cluster receives nothing. Empty where it may."""
        cordoned = config.clusters[cluster].cordoned if cluster in config.clusters else False
        if cordoned is None and (emptied := self.emptied.get(cluster)):
            return f"{cluster} {emptied}. Restore it, or set `cordoned: false`, to give it work again."
        return f"{cluster} has `cordoned: true`, so it receives nothing." if cordoned else ""
