"""Moving managed clusters from one hub to another."""

from typing import Literal

from pydantic import Field

from evenkeel.model.base import Frozen


class MigrationStep(Frozen):
    kind: Literal["migration"] = "migration"
    name: str
    source: str
    target: str
    clusters: tuple[str, ...]


class Migration(Frozen):
    name: str
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    clusters: tuple[str, ...]
