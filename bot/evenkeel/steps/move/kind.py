"""The move as a kind of step: how one is recognised in a revert or a person's edit, and taken back."""

from collections.abc import Sequence
from functools import partial

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.model.change import StepIntent
from evenkeel.model.decision import Evidence
from evenkeel.model.objects import Objects, ref_of
from evenkeel.model.steps import INVERSE_STAGE, MoveStep
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.proof.prove import RenderDiff
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.drafting import (
    edit_move,
    in_stages,
    preview_move,
    reserved_by_move,
    twins_by_place,
    weights_left,
)
from evenkeel.steps.move.progress import arrivals_of, observe_merged, starting_tree
from evenkeel.steps.move.proving import MoveSpec, move_intent, twins_of
from evenkeel.steps.move.stages import draft_stage, first_stage, next_stage, put_back
from evenkeel.steps.protocol import StepKind, Undo, names_in_title, transfer_title


def found_intent(ws: Workspace, step: MoveStep, diff: RenderDiff) -> StepIntent:
    move, source, target = _expected(ws, step, diff)
    return move_intent(move, twins_of(move, source, target, diff.changes), source, target, diff.changes)


def adopt_move(ws: Workspace, draft: Draft, step: MoveStep, diff: RenderDiff) -> tuple[Draft, StepChanges]:
    move, source, target = _expected(ws, step, diff)
    twins = twins_of(move, source, target, diff.changes)
    pairs = twins_by_place(step, ((ref, twins.get(ref, ref)) for ref in step.workloads if ref in source))
    made = in_stages(ws, draft, step, StepChanges(diff.changes, diff.after, pairs))
    absent = (ref for ref in step.workloads if ref not in source and step.stage != "add")
    remarks = [Remark("red", "half-move", f"{step.source} does not declare {ref}.") for ref in absent]
    remarks += weights_left(ws, draft, step, made)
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
    arrivals, _ = arrivals_of(ws, step, starting_tree(step, merge))
    inverse = MoveStep(
        workloads=tuple(ref_of(arrivals[ref]) for ref in step.workloads),
        source=step.target,
        target=step.source,
        stage=INVERSE_STAGE[step.stage],
        withdrawal=True,
        kept=step.adopted if step.stage != "remove" else (),
        reason=f"Takes back the move from {step.source} to {step.target}.",
    )
    if merge.is_first and step.stage == "remove":
        # A stopped singleton is on no cluster, so there is nothing to move back.
        return Undo(steps=(inverse,), restore=partial(put_back, ws.config, merge, step))
    # A revert would also remove what the target had before, or bring back the copy as it was then.
    is_outdated = step.stage != "add" and any(
        merge.changed_since(ws.config, step.target, ref)
        for old, ref in zip(step.workloads, inverse.workloads, strict=True)
        if ref in target or old not in source
    )
    return Undo(revert=not inverse.kept and not is_outdated, steps=(inverse,))


KIND = StepKind(
    step_type=MoveStep,
    edit=edit_move,
    intent=found_intent,
    adopt=adopt_move,
    draft=draft_stage,
    observe=observe_merged,
    undo=undo_move,
    describe=describe,
    preview=preview_move,
    reserves=reserved_by_move,
    first_stage=first_stage,
    next_stage=next_stage,
)
