"""Who has already decided. Only this table may lower a finding, after the rules have run."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal

from evenkeel.checks.serving.in_flight import replica_counts
from evenkeel.graph.replicas import readiness
from evenkeel.graph.transition import Handover
from evenkeel.model.change import Change
from evenkeel.model.verdict import Remark

Decided = Literal["author", "rollback", "data-copy", "one-commit", "other-settings", "other-version"]
"""A person wrote the edit; asked to take an earlier one back; will confirm a copy between two stages; or
asked for no stages. The last two say what later commits have changed, of what a rollback takes back."""


@dataclass(frozen=True)
class Waiver:
    reason: str
    holds: Callable[[Handover, Collection[Decided]], object]
    lowers: str = ""
    """Rules whose reds and questions become risks. `rule:word` is only those whose key begins with it."""
    asks: str = ""
    """Rules whose reds become questions."""
    settles: str = ""
    """Rules of which nothing is left to say."""


def is_failing(move: Handover) -> bool:
    """The copy that stops is seen not to serve: it is not ready, and none of its pods is."""
    state = move.source.state
    if state is None or {"Pod", "Deployment", "StatefulSet", move.ref.kind_key} & state.unreadable.keys():
        return False
    serves = any(replica_counts(state, part)[1] for part in move.parts)
    return not serves and not readiness(move.source.name, state, move.leaving).arrived


def _withdraws_failure(move: Handover, decided: Collection[Decided]) -> bool:
    return "rollback" in decided and is_failing(move)


def _is_later(move: Handover, change: Change | None) -> bool:
    return change is not None and any(move.transition.stages[: move.transition.stage_of(change)])


_OF_THE_STOPPING_PODS = "pdb pdb-shared unready rollout:in-flight running-job do-not-evict"
_OF_THE_SOURCES_STATE = "source-unscanned source-unreadable source-stale calls-unseen list-incomplete:source"
_UNSEEN_ON_THE_SOURCE = "exposure-unseen identity-unseen bindings-unseen"

WAIVERS = (
    Waiver(
        "The pods stop in a later stage, which is judged again when it is due.",
        lambda move, _: _is_later(move, move.stop),
        lowers="pdb unready rollout:in-flight running-job",
    ),
    Waiver(
        "A rollback goes stage by stage, so what the workload calls may return with it in a later one.",
        lambda move, decided: "rollback" in decided and _is_later(move, move.start),
        lowers="callees",
    ),
    Waiver(
        "`review.staged: false` and `--no-staged` accept that the clusters sync in any order.",
        lambda move, decided: (
            ("one-commit" in decided or move.config.review.staged is False)
            and move.may_pause
            and move.may_overlap
        ),
        lowers="gap singleton:schedule",
    ),
    Waiver(
        "The author of a pull request meant to restart or resize what they edited.",
        lambda move, decided: "author" in decided and not move.crosses and not move.leaves,
        lowers="pdb:rollout replaced:pods outage live-differs quorum:majority data:on-node storage:on-node "
        "drawn-anew:upgrade",
        settles="restart rollout:in-flight do-not-evict toleration rollout-manual",
    ),
    Waiver(
        "A person confirms the copy of the data before the next stage starts anything.",
        lambda _, decided: "data-copy" in decided,
        settles="data-written",
    ),
    Waiver(
        "A rollback is often asked for because the copy that it stops is unwell, so that cannot block it.",
        lambda _, decided: "rollback" in decided,
        lowers="unready rollout:in-flight reserve storage:on-node",
        asks="pdb pdb-shared running-job do-not-evict",
        settles="region boundary data:copy-deleted",
    ),
    Waiver(
        "The copy that a rollback returns to has to be ready already, so the other's budget guards nothing.",
        lambda move, decided: "rollback" in decided and move.has_arrived and move.leaves,
        lowers="pdb",
    ),
    Waiver(
        "A rollback returns the workload to where it was trusted to run, with the settings that it had then.",
        lambda _, decided: "rollback" in decided and "other-settings" not in decided,
        lowers="identity sealed controller names-source api-extension node-bound local-image toleration "
        "overwrites webhook:other",
        settles="name-clash:live",
    ),
    Waiver(
        "The copy that a rollback stops is seen to fail, so it serves nobody and is no model for the other.",
        _withdraws_failure,
        lowers=f"{_OF_THE_STOPPING_PODS} {_UNSEEN_ON_THE_SOURCE} calls-unseen replicas-unseen gap outage "
        "exposure traffic-share live-differs:source cold-start fewer-replicas cannot-scale smaller-pods "
        "not-injected namespace-differs other-data regenerated drawn-anew quorum data-unseen",
        settles="traffic-moved",
    ),
    Waiver(
        "The copy that fails has the settings that the move gave it, so none that came later is lost.",
        lambda move, decided: _withdraws_failure(move, decided) and "other-settings" not in decided,
        lowers="copies-differ field-dropped namesake-differs left-behind",
    ),
    Waiver(
        "The copy that fails has the version that the move gave it, so no later release is lost.",
        lambda move, decided: _withdraws_failure(move, decided) and "other-version" not in decided,
        lowers="version-changes",
    ),
    Waiver(
        "Nothing on a lost cluster can be kept from stopping, and waiting would only make the outage longer.",
        lambda move, _: move.source.is_lost,
        lowers="exposure traffic-share reserve live-differs:source left-behind copy-unready fewer-replicas "
        "cannot-scale smaller-pods:declared undeclared-service route-split webhook:other",
        settles=f"{_OF_THE_STOPPING_PODS} {_OF_THE_SOURCES_STATE} {_UNSEEN_ON_THE_SOURCE} not-running gap "
        "followers still-used callers no-backend data-written quorum",
    ),
)


def as_decided(remarks: list[Remark], move: Handover, decided: Collection[Decided]) -> list[Remark]:
    for waiver in (each for each in WAIVERS if remarks and each.holds(move, decided)):
        remarks = [_lowered(each, waiver) for each in remarks if not _is_among(each, waiver.settles)]
    return remarks


def _lowered(remark: Remark, waiver: Waiver) -> Remark:
    if remark.is_objection and _is_among(remark, waiver.lowers):
        return replace(remark, level="risk")
    if remark.level == "red" and _is_among(remark, waiver.asks):
        text = f"{remark.text} Roll back even so?"
        return replace(remark, level="unknown", text=text, key=remark.key or remark.text)
    return remark


def _is_among(remark: Remark, names: str) -> bool:
    return not {remark.rule, f"{remark.rule}:{remark.key.partition(' ')[0]}"}.isdisjoint(names.split())
