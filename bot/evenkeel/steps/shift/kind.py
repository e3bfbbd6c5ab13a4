"""A shift of replicas as a kind of step: its checks, its stages, its progress and its way back."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.replicas import bounds_of, live_autoscalers, readiness, scale_of
from evenkeel.model.change import added_to
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Ref, ref_of, replicas_of
from evenkeel.model.steps import INVERSE_STAGE, MoveStep, ShiftStep
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted
from evenkeel.proof.prove import RenderDiff
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import draft_edit, overlaid, restored
from evenkeel.steps.in_place import view_of
from evenkeel.steps.judging import judged
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.drafting import first_cluster, predicted_changes, twins_by_place
from evenkeel.steps.protocol import StepKind, Undo, names_in_title, transfer_title
from evenkeel.steps.shift.edit import (
    Copies,
    bounds_of_copy,
    copies_of,
    declared_range,
    edit_shift,
    require_shiftable,
    shift_intent,
    sized_copy,
    twin_of,
)
from evenkeel.steps.weights import still_routed

_STAGED = (
    "This is the first of two stages. The target grows now, and the source shrinks in a second pull request, "
    "opened once the new replicas are ready."
)


log = logging.getLogger(__name__)


def draft_shift(ws: Workspace, draft: Draft, step: ShiftStep) -> Draft:
    log.info("Checking %d replicas of %s: %s to %s", step.replicas, step.workload, step.source, step.target)
    drafted = draft_edit(edit_shift, ws, draft, step)
    asked = (*drafted.evidence.questions, *drafted.evidence.accepted)
    is_asked = any(each.rule == "traffic-share" and step.workload in each.workloads for each in asked)
    if is_asked or step.stage != "both" or step.withdrawal or step.source_lost or ws.config.policy.mesh:
        return drafted
    # The judge sees the two clusters, and a weighted route may be on any.
    move = MoveStep(workloads=(step.workload,), source=step.source, target=step.target)
    if routes := still_routed(draft.tree, draft.tree, ws.config, move, move.workloads):
        text = f"{routes} sends traffic to {step.workload} on {step.source}. Will you change its weights?"
        return drafted.with_remarks(
            [Remark("unknown", "traffic-share", text, routes)], step.workload, *step.cluster_names
        )
    return drafted


def preview_shift(ws: Workspace, draft: Draft, step: ShiftStep) -> Draft:
    try:
        require_shiftable(copies := copies_of(ws, draft.tree, step))
    except Refusal as refusal:
        return draft.refusing(step, refusal)
    return judged(ws, *_described(ws, draft.with_step(step), copies, _predicted(copies)))


def adopt_shift(ws: Workspace, draft: Draft, step: ShiftStep, diff: RenderDiff) -> tuple[Draft, StepChanges]:
    copies, there = copies_of(ws, diff.before, step), view_of(ws, diff.after, step.target, step.workload)
    new = None if copies.twin else twin_of(ws.config, copies.giver.workload, copies.source, there)
    twins = twins_by_place(step, [(step.workload, ref_of(new) if new else copies.twin or step.workload)])
    return _described(ws, draft, copies, StepChanges(diff.changes, diff.after, twins))


def reserved_by_shift(ws: Workspace, base: Tree, step: ShiftStep) -> StepChanges | None:
    """Once it is merged, the base holds its replicas already, and they are counted twice until they run."""
    return None if step.stage == "remove" else _predicted(copies_of(ws, base, step.at_stage("add")))


def _predicted(copies: Copies) -> StepChanges:
    """A new copy is taken to render as on the source."""
    step, source, changes, ref = copies.step, copies.source.objects, copies.changes(), copies.step.workload
    if copies.removes_copy:
        changes += predicted_changes(copies.as_move("remove", ref), source, {}, [ref])
    if copies.needs_copy:
        added = predicted_changes(copies.as_move("add", ref), source, copies.target.objects, [ref])
        there = Graph.of(step.target, None, added_to(added, step.target))
        changes += overlaid(added, sized_copy(there, copies.giver.workload, copies.giver, step.replicas))
    return StepChanges(changes, twins=twins_by_place(step, [(ref, copies.twin or ref)]))


def _described(ws: Workspace, draft: Draft, copies: Copies, made: StepChanges) -> tuple[Draft, StepChanges]:
    """With the new counts in words. In stages, a shift always grows the target first."""
    step, gave, had = copies.step, copies.giver.replicas, copies.taker.replicas if copies.taker else 0
    if first_cluster(ws, draft, made, *step.cluster_names):
        made = replace(made, first=step.target)
    if step.stage != "remove" and not step.withdrawal:
        draft = draft.receiving_on(ws, step.target)
    shrinks = f"from {gave} to {max(0, gave - step.replicas)} replicas on {step.source}"
    grows = f"from {had} to {had + step.replicas} on {step.target}"
    counts = {"add": grows, "remove": shrinks, "both": f"{shrinks}, and {grows}"}[step.stage]
    return draft.with_remarks(_bounds(copies)).adding(
        Evidence(notes=[f"{step.workload} goes {counts}."])
    ), made


def _bounds(copies: Copies) -> Iterator[Remark]:
    """An autoscaler follows the load, so its bounds alone move few pods."""
    step, giver, taker = copies.step, copies.giver, copies.taker
    if step.withdrawal:
        return
    for name, scale, by in ((step.source, giver, -step.replicas), (step.target, taker, step.replicas)):
        if scale and scale.autoscaler and not (by < 0 and copies.removes_copy):
            old, new = ("–".join(map(str, bounds_of(each))) for each in (scale.autoscaler, scale.shifted(by)))
            text = (
                f"On {name}, the bounds of {ref_of(scale.autoscaler)} go from {old} to {new}. "
                "Within them, its replicas follow its load."
            )
            yield Remark("risk", "shift-bounds", text)
    if giver.autoscaler and copies.needs_copy:
        least, most = bounds_of_copy(giver, step.replicas)
        text = (
            f"On {step.target}, the bounds of {ref_of(giver.autoscaler)} are {least}–{most}, "
            f"so that it can grow by the same factor as on {step.source}."
        )
        yield Remark("risk", "shift-bounds", text)


def observe_shift(ws: Workspace, step: ShiftStep, merge: Merge) -> Progress:
    before, shrinks = copies_of(ws, merge.before, step), step.stage != "add" and not step.source_lost
    sides = [(step.target, _arrival(before, merge))] if step.stage != "remove" else []
    sides += [(step.source, step.workload)] if shrinks else []
    for cluster, ref in sides:
        merged, today = (view_of(ws, tree, cluster, ref) for tree in (merge.after, merge.today))
        (least, most), state, arrived = declared_range(merged, ref), merged.state, cluster == step.source
        if declared_range(today, ref) != (least, most):
            return Progress("skipped", f"A later commit changed the replicas of {ref} on {cluster}.")
        if state is None or {"Pod", ref.kind_key} & state.unreadable.keys():
            return Progress("waiting", f"{cluster} cannot be read.", arrived)
        wanted, live = merged.objects.get(ref), live_autoscalers(state).get(ref)
        if (
            wanted
            and live
            and scale_of(wanted, merged.objects, None).autoscaler
            and bounds_of(live)[1] != most
        ):
            return Progress("waiting", f"The new bounds have not reached {ref} on {cluster} yet.", arrived)
        if cluster == step.target:
            if not (ready := readiness(cluster, state, wanted or before.giver.workload, least)).arrived:
                return ready
        elif (
            max(count := len(pods_of(state, before.giver.workload)), replicas_of(state.get(ref)) or 0) > most
        ):
            text = f"{ref} still has {counted(count, 'pod')} on {cluster}, and should have at most {most}."
            return Progress("waiting", text, arrived)
    if step.stage == "remove":
        return Progress("completed", f"Scaled down on {step.source}.", True)
    shrunk = f" and scaled down on {step.source}" if shrinks else ""
    return Progress("completed", f"Ready on {step.target}{shrunk}.", True)


def _arrival(before: Copies, merge: Merge) -> Ref:
    return before.twin or merge.arrivals.get(before.step.ids[0], before.step.workload)


def describe(steps: Sequence[ShiftStep], evidence: Evidence) -> str:
    replicas = counted(sum(step.replicas for step in steps), "replica")
    names = names_in_title(sorted({step.workload for step in steps}))
    return transfer_title("shift", f"{replicas} of {names}", steps)


def first_stage(ws: Workspace, draft: Draft, step: ShiftStep) -> Draft:
    return draft.restaged(step, step.at_stage("add"), "add").adding(Evidence(risks=[_STAGED]))


def undo(ws: Workspace, step: ShiftStep, merge: Merge) -> Undo:
    before = copies_of(ws, merge.before, step)
    taker, twin = before.taker, _arrival(before, merge)
    inverse = ShiftStep(
        workload=twin,
        source=step.target,
        target=step.source,
        replicas=step.replicas,
        stage=INVERSE_STAGE[step.stage],
        withdrawal=True,
        takes_copy=taker is None,
        reason=f"Takes back the shift from {step.source} to {step.target}.",
    )
    kept, is_there = (
        step.workload in view_of(ws, tree, step.source, step.workload).objects
        for tree in (merge.after, merge.today)
    )
    if kept and not is_there:
        return Undo(wait=f"{step.source} no longer declares {step.workload}, so no replicas can go back.")
    # Bounds may have stopped at 1, so only git knows them. All else is shifted back.
    if taker and (taker.autoscaler or before.giver.autoscaler) and kept:
        return Undo(steps=(inverse,), restore=partial(restored, ws.config, merge, before.keys))
    # Replicas that a later commit took from the target are not there to give back.
    views = (view_of(ws, tree, step.target, twin) for tree in (merge.first.after, merge.today))
    then, now = (declared_range(view, twin)[1] for view in views)
    if (left := step.replicas - max(0, then - now)) < 1:
        return Undo(
            wait=f"Later commits took {inverse.workload} on {step.target} from {then} to {now} replicas, "
            "so none of those that shifted is left. Set the replicas by hand."
        )
    return Undo(revert=then == now, steps=(inverse.model_copy(update={"replicas": left}),))


KIND = StepKind(
    step_type=ShiftStep,
    edit=lambda ws, tree, step: edit_shift(ws, tree, step).edit,
    intent=shift_intent,
    adopt=adopt_shift,
    draft=draft_shift,
    preview=preview_shift,
    observe=observe_shift,
    undo=undo,
    describe=describe,
    reserves=reserved_by_shift,
    first_stage=first_stage,
    next_stage=lambda step, is_first: step.at_stage("remove") if is_first and step.stage == "add" else None,
)
