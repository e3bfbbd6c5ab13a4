"""What a person or an event asked for, and what a plan shows besides the moves of its first wave.

A request is stored with its proposal, to be asked again.
"""

import operator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenkeel.model.base import Frozen, Subject
from evenkeel.model.config.clusters import SelectorText
from evenkeel.model.config.planning import BatchSize, Objective, Scope, StageTimeout

# The names are stored in the pull request's body, which a forge limits.
MAX_NAMED_CLUSTERS = 300


class Load(Frozen):
    """Percent reserved by resource (`cpu`, `memory`, a GPU's name; `clusters` for a hub)."""

    cluster: str
    before: dict[str, float]
    after: dict[str, float] = Field(default_factory=dict)


class PlannedMove(Frozen):
    workloads: tuple[Subject, ...]
    """More than one for a group."""
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    reason: str
    headroom: dict[str, float]
    """What must be free on the target: `cpu_vcpu`, `memory_gib`, and GPUs by name."""
    data_bytes: int = 0
    """The size of the volumes that the workloads claim. Data is never copied."""
    replicas: int | None = None
    """How many shift. Null where the workloads move whole."""
    is_copy: bool = Field(False, alias="copy", exclude_if=operator.not_)
    """The source keeps its own. `workloads` then also names objects such as classes and CRDs."""


class Wave(Frozen):
    moves: tuple[PlannedMove, ...]
    canary: bool = False
    """Whether it is a policy's canary."""


class RoomNeeded(Frozen):
    cluster: str
    """The cluster that waits for the room."""
    amount: dict[str, float]
    """Below `policy.high`, in the units of a move's `headroom`."""
    temporary: bool
    """Whether the room is free again once the moves are done."""


class PlanSummary(Frozen):
    objective: str
    policy: str | None = None
    complete: bool = True
    """Whether the last wave is sure to meet the objective. What is not known counts against that."""
    unknown: tuple[str, ...] = ()
    """Beside the stranded workloads and the loads, what keeps the plan from being complete."""
    moves: int = 0
    """Workloads in all waves."""
    bound: int = 0
    """Proven: no plan gains as much with fewer moves, of the workloads that are not excluded."""
    data_bytes: int = 0
    waves: tuple[Wave, ...] = ()
    """The first is the pull request. Each later one is planned and checked again when its turn comes."""
    loads: tuple[Load, ...] = ()
    """Every cluster in scope, now and after the last wave."""
    room_needed: tuple[RoomNeeded, ...] = ()
    coverage: dict[str, float] = Field(default_factory=dict)
    """For each cluster whose workloads were looked at, the percent of running pods that the repo declares."""
    monthly_cost_change: float | None = None
    """Of reservations, after the last wave. Null unless every cluster that changes has a `price`."""
    stranded: tuple[Subject, ...] = ()
    """What the objective wants moved, and no wave moves. The decision's exclusions say why."""
    to_supply: tuple[str, ...] = ()
    """In a drain `--to` one cluster, what a person must create or answer before the apps can follow."""
    autoscaled: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By target, the room that the plan expects an autoscaler to add."""
    emptied_nodes: tuple[str, ...] = ()
    """In a plan over node pools, the nodes that would hold only their own pods."""
    lines: tuple[str, ...] = ()
    """The waves, the bound and the rest as sentences, for the PR and the terminal."""


class PlanRequest(Frozen):
    kind: Literal["plan"] = "plan"
    policy: str | None = None
    """The unattended policy to run. It sets the objective, the clusters and the scope."""
    objective: Objective = "relieve"
    clusters: tuple[str, ...] = ()
    """The clusters to take work from or, for `restore`, to bring it back to."""
    scope: Scope = Field(default_factory=Scope)
    targets: tuple[str, ...] = ()
    """The only clusters that may receive work."""
    pools: tuple[str, ...] = Field((), exclude_if=operator.not_)
    """Names or globs. With any, the plan is about the node pools of its one cluster."""


class MoveRequest(Frozen):
    kind: Literal["move"] = "move"
    workloads: tuple[str, ...] = Field(min_length=1)
    """As typed: `NS/NAME` or `NS/KIND/NAME`."""
    source: str
    target: str | None = None
    replicas: int | None = Field(None, gt=0, le=1_000_000)
    """Shift so many, and leave the others."""
    pool: str | None = Field(None, min_length=1, max_length=253)
    """Move to this node pool of `source`."""
    staged: bool | None = Field(None, exclude_if=lambda value: value is None)
    """In place of `review.staged`."""
    is_copy: bool = Field(False, alias="copy", exclude_if=operator.not_)
    """The source keeps its own."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.pool and (self.replicas or self.target not in (None, self.source)):
            raise ValueError("--to-pool moves all replicas within one cluster. Leave out --to and --replicas")
        if self.is_copy and (not self.target or self.replicas or self.pool or self.staged is not None):
            raise ValueError("a copy needs --to, and takes no --replicas, --to-pool or --staged")
        return self


class MigrateRequest(Frozen):
    """With no `clusters`, `selector`, `count` or `everything`, it evens out the two hubs."""

    kind: Literal["migrate"] = "migrate"
    source: str
    target: str
    clusters: tuple[str, ...] = Field((), max_length=MAX_NAMED_CLUSTERS)
    selector: SelectorText | None = None
    count: int | None = Field(None, gt=0)
    everything: bool = False
    batch_size: BatchSize | None = None
    stage_timeout: StageTimeout | None = None
    placement: bool = False


Request = Annotated[MoveRequest | MigrateRequest | PlanRequest, Field(discriminator="kind")]
