"""What a plan shows besides its moves."""

from typing import Literal

from pydantic import Field

from evenkeel.model.base import Frozen


class Load(Frozen):
    """Percent reserved by resource (`cpu`, `memory`, a GPU's name; `clusters` for a hub)."""

    cluster: str
    before: dict[str, float]
    after: dict[str, float] = Field(default_factory=dict)


class PlanSummary(Frozen):
    objective: str
    lines: tuple[str, ...] = ()
    """The waves, the bound and the rest as sentences, for the PR and the terminal."""


class PlanRequest(Frozen):
    kind: Literal["plan"] = "plan"
    policy: str | None = None
    """The unattended policy to run."""
