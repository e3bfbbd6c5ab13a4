"""What a move does to the clusters: as its edit renders, or as predicted without one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evenkeel import delivery
from evenkeel.checks.data.copied import has_copied_data
from evenkeel.checks.serving.ordering import harm_without_stages, stops_first
from evenkeel.delivery.placement import Relocation
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.transition import Twins
from evenkeel.model.change import Change, added_to
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Objects, Ref, ref_of
from evenkeel.model.steps import MoveStep, Step, TransferStep
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import overlaid
from evenkeel.steps.judging import transition_of
from evenkeel.steps.move.relocation import relocate
from evenkeel.steps.weights.moves import record_changes, splits_of
from evenkeel.steps.weights.splits import Split


def move_changes(ws: Workspace, draft: Draft, step: MoveStep, relocation: Relocation) -> StepChanges:
    moved = {(step.source, ref) for ref in relocation.removed}
    moved |= {(step.target, ref) for ref in relocation.added}
    changes = [replace(each, only_delivers=each.key not in moved) for each in relocation.changes]
    twins = twins_by_place(step, ((ref_of(old), ref_of(new)) for old, new in relocation.workloads))
    return in_stages(ws, draft, step, StepChanges(changes, relocation.tree, twins))


def predicted_move(ws: Workspace, draft: Draft, step: MoveStep) -> StepChanges:
    """The source's render stands for the target's."""
    source, target = (delivery.declared(draft.tree, ws.config, name) for name in step.cluster_names)
    workloads = [ref for ref in step.workloads if ref in source]
    changes = predicted_changes(step, source, target, workloads)
    if step.source_lost:
        records = record_changes(ws.config, step, source, added_to(changes, step.target))
        changes = overlaid(changes, records.values())
    twins = twins_by_place(step, ((ref, ref) for ref in workloads))
    return in_stages(ws, draft, step, StepChanges(changes, None, twins))


def predicted_changes(
    step: MoveStep, source: Objects, target: Objects, workloads: Sequence[Ref]
) -> list[Change]:
    leaving, shared = delivery.companions(source, workloads)
    going = sorted(leaving) if step.stage != "add" else []
    coming = [ref for ref in sorted(leaving | shared) if ref not in target] if step.stage != "remove" else []
    return [
        *(Change(step.source, ref, source[ref], None) for ref in going),
        *(Change(step.target, ref, None, source[ref]) for ref in coming),
    ]


def reserved_by_move(ws: Workspace, base: Tree, step: MoveStep) -> StepChanges | None:
    """Once a workload is on the target, its pods hold or await the room themselves."""
    state = ws.state_of(step.target)
    if step.stage == "remove" or (state and all(map(state.get, step.workloads))):
        return None
    try:
        return move_changes(ws, Draft.on(base), step, relocate(base, ws.config, step))
    except Refusal:
        # Merged already, or overtaken by other commits: the claim is whatever either side declares.
        source, target = (delivery.declared(base, ws.config, name) for name in step.cluster_names)
        known = {ref: each for ref in step.workloads if (each := target.get(ref) or source.get(ref))}
        changes = [Change(step.source, ref, each, None) for ref, each in known.items()]
        changes += (Change(step.target, ref, None, each) for ref, each in known.items())
        return StepChanges(changes, None, twins_by_place(step, ((ref, ref) for ref in known)))


def twins_by_place(step: TransferStep, pairs: Iterable[tuple[Ref, Ref]]) -> dict[Twins, Step]:
    return {((step.source, old), (step.target, new)): step for old, new in pairs}


def in_stages(ws: Workspace, draft: Draft, step: MoveStep, made: StepChanges) -> StepChanges:
    """Adds to `made` which cluster changes first, and the entrances whose traffic is shifted away."""
    workloads = [old for (_, old), _ in made.twins]
    if not workloads:
        return made
    first = "" if step.stage == "remove" else first_cluster(ws, draft, made, step.source, step.target)
    if step.stage != "remove" and first != step.target:
        return replace(made, first=first)
    source, target = (delivery.declared(draft.tree, ws.config, name) for name in step.cluster_names)
    splits = splits_in(ws, draft, step, workloads, added_to(made.changes, step.target))
    if step.stage == "remove":
        # What stops before it starts elsewhere is on the target only after a later stage.
        absent = [old for (_, old), (_, new) in made.twins if new not in target]
        later = predicted_changes(step.at_stage("add"), source, target, absent)
        made, splits = replace(made, later=later), [each for each in splits if not each.source.value]
    else:
        made = replace(made, first=step.target)
    return replace(made, idle=frozenset((step.source, ref) for each in splits for ref in each.entrances))


def first_cluster(ws: Workspace, draft: Draft, made: StepChanges, source: str, target: str) -> str:
    """The cluster that changes in the first stage. Empty where one commit does it all."""
    if not (draft.staged or draft.staged_if_needed):
        return ""
    moves = [each for each in transition_of(ws, draft, made).handovers if each.crosses]
    if not draft.staged and (
        not any(map(harm_without_stages, moves))
        # A store is stopped only on request, and Nova has no stages.
        or any(map(has_copied_data, moves))
        or any(delivery.is_scheduled_by_nova(draft.tree, ws.config, each.ref) for each in moves)
    ):
        return ""
    return source if stops_first(moves) else target


def splits_in(
    ws: Workspace, draft: Draft, step: MoveStep, workloads: Sequence[Ref], added: Objects
) -> list[Split]:
    """The move's traffic splits, read on the base: the draft's earlier steps have shifted nothing yet."""
    return splits_of(draft.base, ws.config, step, workloads, None if step.stage == "remove" else added)
