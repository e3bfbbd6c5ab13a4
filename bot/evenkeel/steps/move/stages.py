"""Cuts a move into stages: add, shift traffic, remove. What must never run twice stops first instead.

A shift of traffic and a phase around a copy of data are steps of their own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from posixpath import dirname
from typing import Literal, Self

from evenkeel import delivery
from evenkeel.checks.data.stores import is_copied
from evenkeel.checks.serving.continuity import stops_first
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.transition import Handover
from evenkeel.model.base import Subject
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Objects, Ref, ref_of
from evenkeel.model.steps import MoveStep, Stage, Step, TrafficPlan, Transfer
from evenkeel.model.wording import listed
from evenkeel.render.folders import reach
from evenkeel.steps.draft import Draft
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.drafting import draft_move, splits_in
from evenkeel.steps.move.relocation import relocate
from evenkeel.steps.weights import Split, shifted, splits_of

_RISKS: dict[Stage, str] = {
    "add": "This is the first of two stages. Both copies run until a second pull request, opened once the "
    "target's is ready, removes the source's.",
    "remove": "What must not run twice stops first. It runs nowhere until a second pull request, opened "
    "once the source's copy is gone, starts it on the target.",
}
_AROUND_A_COPY = (
    "This stops the workloads, and they run nowhere while the data is copied. Once that is confirmed, one "
    "pull request starts those with data on the target, and the next starts the others."
)


class MoveStage(Step):
    """A stage is reported and rolled back as the move that it belongs to."""

    move: MoveStep

    @property
    def ids(self) -> tuple[str, ...]:
        return self.move.ids

    @property
    def cluster_names(self) -> tuple[str, ...]:
        return self.move.cluster_names

    @property
    def transfers(self) -> tuple[Transfer, ...]:
        return self.move.transfers


class TrafficStep(MoveStage):
    kind: Literal["traffic"] = "traffic"
    plan: TrafficPlan
    percent: int
    """Of the traffic, on the target. 0 is the way back."""

    @property
    def claims(self) -> set[str]:
        return self.move.including(self.plan.workloads).claims

    def splits(self, tree: Tree, config: Config) -> list[Split]:
        return splits_of(tree, config, self.move, self.plan.workloads)


def stage_after(move: MoveStep, plan: TrafficPlan | None, percent: int = 0) -> Step:
    """The next shift, or else the removal of the source's copy."""
    removal = move.unstaged().at_stage("remove")
    later = [each for each in plan.percents if each > percent] if plan else []
    return TrafficStep(move=removal, plan=plan, percent=later[0]) if plan and later else removal


class DataStep(MoveStage):
    kind: Literal["data"] = "data"
    stores: tuple[Subject, ...]
    """The workloads with copied data, and any that the repo places together with them."""
    callers: tuple[Subject, ...]
    phase: Literal["stop", "stores", "callers"] = "stop"

    @property
    def claims(self) -> set[str]:
        return self.part((*self.stores, *self.callers), "both").claims

    @property
    def current(self) -> MoveStep:
        """What this stage does, as half of a move."""
        if self.phase == "stop":
            return self.move.at_stage("remove")
        return self.part(self.stores if self.phase == "stores" else self.callers, "add")

    def part(self, workloads: tuple[Ref, ...], stage: Stage) -> MoveStep:
        return self.move.model_copy(update={"workloads": workloads, "stage": stage})

    def unstaged(self) -> MoveStep:
        return self.move

    def including(self, workloads: tuple[Ref, ...]) -> Self:
        return self.model_copy(update={"move": self.move.including(workloads)})


def first_stage(ws: Workspace, draft: Draft, step: MoveStep) -> Draft:
    moving = (*step.workloads, *draft.along.get(step.ids[0], ()))
    moves = [each for each in draft.handovers if each.source.name == step.source and each.ref in moving]
    if data := data_step(ws, draft.base, step, moving):
        return draft.restaged(step, data, "remove").adding(Evidence(risks=[_AROUND_A_COPY]))
    stage: Stage = "remove" if stops_first(moves) else "add"
    first, risk = step.at_stage(stage), _RISKS[stage]
    source = delivery.declared(draft.base, ws.config, step.source)
    splits = splits_in(ws, draft, step, [each.ref for each in moves], moves[0].added) if moves else []
    if stage == "add" and splits and (plan := _traffic_plan(ws.config, source, moves, splits)):
        first = first.model_copy(update={"traffic": plan})
        shares = listed((f"{percent}%" for percent in plan.percents), most=100)
        risk = (
            "This is the first stage, and adds a copy that takes no traffic. Later pull requests send it "
            f"{shares}, and the last removes the source's."
        )
    return draft.restaged(step, first, stage).adding(Evidence(risks=[risk]))


def _traffic_plan(
    config: Config, source: Objects, moves: Sequence[Handover], splits: Sequence[Split]
) -> TrafficPlan | None:
    """Leaves out each percent at which weights that are small would stay as they are."""
    # A new copy's own DNS records begin at 0.
    fresh = (replace(each, target=replace(each.target, value=0), total=each.source.value) for each in splits)
    start = [new if old.target.is_annotation else old for old, new in zip(splits, fresh, strict=True)]
    by_weights = {frozenset(shifted(start, percent).items()): percent for percent in config.review.traffic}
    if not (percents := tuple(percent for weights, percent in by_weights.items() if weights)):
        return None
    entrances = {ref for split in splits for ref in split.entrances}
    serving = (
        move for move in moves if any(entrances & refs for refs in delivery.companions(source, [move.ref]))
    )
    return TrafficPlan(
        percents=percents,
        ttl=max(split.ttl for split in splits),
        workloads=tuple(move.ref for move in moves),
        arrivals=tuple(ref_of(move.arriving) for move in moves),
        serving=tuple(ref_of(move.arriving) for move in serving),
    )


def next_stage(step: MoveStep, is_first: bool) -> Step | None:
    if not is_first or step.stage == "both":
        return None
    return stage_after(step, step.traffic) if step.stage == "add" else step.at_stage("add")


def draft_stage(ws: Workspace, draft: Draft, step: MoveStep) -> Draft:
    if step.stage != "add" or draft.previous is None:
        return draft_move(ws, draft, step)
    # A stopped singleton is declared nowhere. Put it back in the draft alone, and move it from there.
    merge, stop = draft.previous, step.at_stage("remove")
    whole = step.unstaged().model_copy(update={"withdrawal": True})

    def moved_from(tree: Tree) -> Draft:
        return draft_move(ws, replace(draft, tree=tree), whole).restaged(whole, step, "add")

    try:
        return moved_from(put_back(ws.config, merge, stop, draft.tree))
    except Refusal:
        # Lines beside its own have changed, as in any wave. Borrow the source's files as they were.
        stopped = relocate(merge.before, ws.config, stop).tree
        paths = set(stopped.changes_since(merge.before))
        # Those may name files that have left since, with other workloads of the wave.
        named = {file for folder in set(map(dirname, paths)) for file in reach(merge.before, folder)}
        paths |= {file for file in named if merge.before.is_file(file) and not draft.tree.exists(file)}
        moved = moved_from(_with_files_of(merge.before, draft.tree, paths))
        if not moved.evidence.blockers and paths & moved.tree.changes_since(stopped).keys():
            raise
        return replace(moved, tree=_with_files_of(draft.tree, moved.tree, paths))


def put_back(config: Config, merge: Merge, stop: MoveStep, today: Tree) -> Tree:
    """`today` with what one step of the merge took off its source."""
    alone = replace(merge, after=relocate(merge.before, config, stop).tree)
    tree = alone.reverted(config, today) or alone.reverted(config, today, guess=True)
    if tree is None:
        conflict = f"Later commits conflict with what {merge.name} took off {stop.source}"
        raise Refusal(
            f"{conflict}, so {listed(stop.workloads)} cannot be declared again. Restore it by hand."
        )
    return tree


def _with_files_of(other: Tree, tree: Tree, paths: Iterable[str]) -> Tree:
    return tree.edited({path: other.read(path) if other.exists(path) else None for path in paths})


def data_step(ws: Workspace, base: Tree, move: MoveStep, moving: Sequence[Ref]) -> DataStep | None:
    """The first stage, if any of the workloads has data that is copied."""
    source = delivery.declared(base, ws.config, move.source)
    if not (marked := tuple(ref for ref in moving if is_copied(source[ref], source))):
        return None
    together = relocate(base, ws.config, move.model_copy(update={"workloads": marked})).workloads
    stores = tuple(ref_of(leaving) for leaving, _ in together)
    return DataStep(move=move, stores=stores, callers=tuple(ref for ref in moving if ref not in stores))
