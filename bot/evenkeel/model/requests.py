"""What a person or an event asked for. It is stored with the proposal, to be asked again."""

from typing import Annotated, Literal

from pydantic import Field

from evenkeel.model.base import Frozen
from evenkeel.model.config.clusters import SelectorText
from evenkeel.model.config.migration import BatchSize, StageTimeout
from evenkeel.model.plan import PlanRequest

# The names are stored in the pull request's body, which a forge limits.
MAX_NAMED_CLUSTERS = 300


class MoveRequest(Frozen):
    kind: Literal["move"] = "move"
    workloads: tuple[str, ...] = Field(min_length=1)
    """As typed: `NS/NAME` or `NS/KIND/NAME`."""
    source: str
    target: str | None = None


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
