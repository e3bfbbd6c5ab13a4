"""The move as a kind of step: its stages, how it is recognised in an edit that is made, and its way back.

The stages are add, shift traffic, remove. What must never run twice stops first instead. A shift of traffic
and a phase around a copy of data are steps of their own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from posixpath import dirname
from typing import Literal, Self

from evenkeel import delivery
from evenkeel.checks.data.stores import has_copied_data
from evenkeel.checks.serving.continuity import stops_first
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.transition import Handover
from evenkeel.model.base import Subject
from evenkeel.model.change import StepIntent
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Objects, Ref, ref_of
from evenkeel.model.steps import MoveStep, Stage, Step, TrafficPlan, Transfer
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed, sorted_list
from evenkeel.proof.prove import RenderDiff
from evenkeel.render.folders import reach
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.merge import Merge
from evenkeel.steps.move import drafting
from evenkeel.steps.move.progress import observe_merged, starting_tree
from evenkeel.steps.move.relocation import MoveSpec, arrivals_of, move_intent, relocate, twins_of
from evenkeel.steps.protocol import StepKind, Undo, names_in_title, transfer_title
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
    source = delivery.declared(draft.base, ws.config, step.source)
    if marked := tuple(each.ref for each in moves if has_copied_data(each)):
        together = relocate(draft.base, ws.config, step.model_copy(update={"workloads": marked})).workloads
        stores = tuple(ref_of(leaving) for leaving, _ in together)
        data = DataStep(move=step, stores=stores, callers=tuple(ref for ref in moving if ref not in stores))
        return draft.restaged(step, data, "remove").adding(Evidence(risks=[_AROUND_A_COPY]))
    stage: Stage = "remove" if stops_first(moves) else "add"
    first, risk = step.at_stage(stage), _RISKS[stage]
    workloads = [each.ref for each in moves]
    splits = drafting.splits_in(ws, draft, step, workloads, moves[0].added) if moves else []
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
        return drafting.draft_move(ws, draft, step)
    # A stopped singleton is declared nowhere. Put it back in the draft alone, and move it from there.
    merge, stop = draft.previous, step.at_stage("remove")
    whole = step.unstaged().model_copy(update={"withdrawal": True})
    changes = delivery.changed_objects(merge.after, draft.tree, ws.config)
    others = (each for each in changes if each.ref in step.workloads and each.cluster != step.target)
    if copies := sorted_list(f"{each.ref} on {each.cluster}" for each in others if not each.before):
        text = f"Later commits declare {copies}. May it run on {step.target} as well?"
        draft = draft.with_remarks([Remark("unknown", "singleton", text, copies)], *step.cluster_names)

    def moved_from(tree: Tree) -> Draft:
        return drafting.draft_move(ws, replace(draft, tree=tree), whole).restaged(whole, step, "add")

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
        raise Refusal(
            f"Later commits conflict with what {merge.name} took off {stop.source}, "
            f"so {listed(stop.workloads)} cannot be declared again. Restore it by hand."
        )
    return tree


def _with_files_of(other: Tree, tree: Tree, paths: Iterable[str]) -> Tree:
    return tree.edited({path: other.read(path) if other.exists(path) else None for path in paths})


def found_intent(ws: Workspace, step: MoveStep, diff: RenderDiff) -> StepIntent:
    move, source, target = _expected(ws, step, diff)
    return move_intent(move, twins_of(move, source, target, diff.changes), source, target, diff.changes)


def adopt_move(ws: Workspace, draft: Draft, step: MoveStep, diff: RenderDiff) -> tuple[Draft, StepChanges]:
    move, source, target = _expected(ws, step, diff)
    twins = twins_of(move, source, target, diff.changes)
    pairs = ((ref, twins.get(ref, ref)) for ref in step.workloads if ref in source)
    made = drafting.in_stages(ws, draft, step, StepChanges(diff.changes, diff.after, step.twins(pairs)))
    absent = (ref for ref in step.workloads if ref not in source and step.stage != "add")
    remarks = [Remark("red", "half-move", f"{step.source} does not declare {ref}.") for ref in absent]
    remarks += drafting.weights_left(ws, draft, step, made)
    return draft.with_remarks(remarks, *step.cluster_names, about=step.workloads), made


def _expected(ws: Workspace, step: MoveStep, diff: RenderDiff) -> tuple[MoveSpec, Objects, Objects]:
    """Only the workloads have to move, and one that the target has already only has to leave."""
    source, target = (delivery.declared(diff.before, ws.config, name) for name in step.cluster_names)
    workloads = frozenset(ref for ref in step.workloads if ref in source)
    leaving, shared = delivery.companions(source, workloads)
    stage = "remove" if step.stage == "both" and workloads <= target.keys() else step.stage
    optional = (leaving | shared) - workloads
    move = MoveSpec(step.source, step.target, stage, workloads, leaving, shared, optional=optional)
    return move, source, target


def describe(steps: Sequence[MoveStep], evidence: Evidence) -> str:
    asked = [ref for step in steps for ref in step.workloads]
    return transfer_title("move", names_in_title([move.workload for move in evidence.moves] or asked), steps)


def undo_move(ws: Workspace, step: MoveStep, merge: Merge) -> Undo:
    source, target = (delivery.declared(merge.today, ws.config, name) for name in step.cluster_names)
    lost = sorted_list(ref for ref in step.workloads if ref not in source)
    if merge.is_first and step.stage == "add" and lost:
        reason = f"{step.source} no longer declares {lost}"
        return Undo(wait=f"{reason}, so taking it off {step.target} would leave it nowhere.")
    arrivals, _ = arrivals_of(starting_tree(step, merge), ws.config, step)
    workloads = tuple(ref_of(arrivals[ref]) for ref in step.workloads)
    kept = step.adopted if step.stage != "remove" else ()
    inverse = MoveStep(workloads=workloads, kept=kept, **step.way_back("move"))
    if merge.is_first and step.stage == "remove":
        # A stopped singleton is on no cluster, so there is nothing to move back.
        return Undo(steps=(inverse,), restore=partial(put_back, ws.config, merge, step))
    # A revert would also remove what the target had before, or bring back the copy as it was then.
    is_outdated = step.stage != "add" and any(
        merge.changed_since(ws.config, step.target, ref)
        for old, ref in zip(step.workloads, workloads, strict=True)
        if ref in target or old not in source
    )
    return Undo(revert=not kept and not is_outdated, steps=(inverse,))


KIND = StepKind(
    step_type=MoveStep,
    edit=drafting.edit_move,
    intent=found_intent,
    adopt=adopt_move,
    draft=draft_stage,
    observe=observe_merged,
    undo=undo_move,
    describe=describe,
    preview=drafting.preview_move,
    reserves=drafting.reserved_by_move,
    first_stage=first_stage,
    next_stage=next_stage,
)
