"""What a proposal sets out to do. Steps are stored in its record, and every edit can be rebuilt from them."""

from typing import Annotated, Literal

from pydantic import Field

from evenkeel.model.base import Frozen, Subject
from evenkeel.model.drift import FixStep
from evenkeel.model.migration import MigrationStep
from evenkeel.model.objects import Ref
from evenkeel.model.verdict import stable_id

Stage = Literal["both", "add", "remove"]
"""`add` gives the workload to the target and leaves the source alone; `remove` is the other half."""


class MoveStep(Frozen):
    kind: Literal["move"] = "move"
    workloads: tuple[Subject, ...] = Field(min_length=1)
    """Named as the source renders them. They move together or not at all."""
    source: str
    target: str
    stage: Stage = "both"
    withdrawal: bool = False
    reason: str = ""


Step = Annotated[MoveStep | FixStep | MigrationStep, Field(discriminator="kind")]


def move_id(workload: Ref, source: str, target: str) -> str:
    return stable_id("move", workload, source, target)
