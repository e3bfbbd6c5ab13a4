"""Zone drift: what was found, and the two fixes that a manifest can carry."""

from typing import Literal

from evenkeel.model.base import Frozen, Subject


class FixStep(Frozen):
    kind: Literal["fix"] = "fix"
    cluster: str
    workload: Subject
    fix: Literal["unpin", "spread"]


class Finding(Frozen):
    cluster: str
    subject: Subject
    category: str | None
    action: Literal["edit", "move", "recommend"]
    cause: str = ""
    blast_radius: str = ""
    pending: int = 0
    evidence: tuple[str, ...] = ()
    response: str = ""
    """What was done, or what a person should do."""
