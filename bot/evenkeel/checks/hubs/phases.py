"""A migration's phase, as the Global Hub reports it. It is never inferred from where the clusters are."""

from dataclasses import dataclass
from typing import Literal

from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.migration import RETRY_ANNOTATION, migration_ref
from evenkeel.model.objects import Manifest, annotations_of, dig, ref_of

MIGRATION = migration_ref("", "").kind_key
ENDED = ("Completed", "Failed")

Stage = Literal["unknown", "absent", "pending", "running", "completed", "failed"]
_RUNNING = ("Validating", "Initializing", "Deploying", "Registering", "Cleaning", "Rollbacking")
_STAGES: dict[str, Stage] = {
    "": "pending",
    "Pending": "pending",
    **dict.fromkeys(_RUNNING, "running"),
    "Completed": "completed",
    "Failed": "failed",
}


@dataclass(frozen=True)
class Phase:
    stage: Stage
    text: str
    last_rollback: str = ""
    """When the controller's own rollback last changed. A retry resets it."""
    retry_asked: bool = False


def migrations_on(global_hub: ClusterState | None, config: Config) -> dict[str, Manifest]:
    found = {ref_of(each): each for each in (global_hub.of(MIGRATION) if global_hub else ())}
    return {ref.name: each for ref, each in found.items() if ref.namespace == config.migration.namespace}


def phase_of(name: str, global_hub: ClusterState | None, config: Config) -> Phase:
    unknown = f"The phase of {name} is not known"
    if config.management_cluster is None:
        return Phase("unknown", f"{unknown}: set `management_cluster` to the Global Hub.")
    if global_hub is None or MIGRATION in global_hub.unreadable:
        return Phase("unknown", f"{unknown}: the Global Hub's migrations cannot be read.")
    if (live := migrations_on(global_hub, config).get(name)) is None:
        return Phase("absent", f"{name} is not on the Global Hub.")
    phase = str(dig(live, "status", "phase", default=""))
    if phase not in _STAGES:
        return Phase("unknown", f"{unknown}: this release does not know {phase[:40]!r}.")
    conditions = dig(live, "status", "conditions", default=())
    causes = [str(each.get("message") or "")[:300] for each in conditions if each.get("status") == "False"]
    cause = f" The controller says: {causes[0]}" if phase == "Failed" and causes and causes[0] else ""
    rollbacks = (each for each in conditions if each.get("type") == "ResourceRolledBack")
    return Phase(
        _STAGES[phase],
        f"{name} is {phase or 'not started'}.{cause}",
        next((str(each.get("lastTransitionTime")) for each in rollbacks), ""),
        RETRY_ANNOTATION in annotations_of(live),
    )
