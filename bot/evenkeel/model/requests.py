"""What a person or an event asked for. It is stored with the proposal, to be asked again."""

from typing import Annotated, Literal

from pydantic import Field

from evenkeel.model.base import Frozen
from evenkeel.model.plan import PlanRequest


class MoveRequest(Frozen):
    kind: Literal["move"] = "move"
    workloads: tuple[str, ...] = Field(min_length=1)
    """As typed: `NS/NAME` or `NS/KIND/NAME`."""
    source: str
    target: str | None = None


class MigrateRequest(Frozen):
    kind: Literal["migrate"] = "migrate"
    source: str
    target: str
    clusters: tuple[str, ...] = ()
    selector: str | None = None
    count: int | None = None
    everything: bool = False
    stage_timeout: str | None = None
    placement: bool = False


Request = Annotated[MoveRequest | MigrateRequest | PlanRequest, Field(discriminator="kind")]
