"""The edit of a shift: the counts or bounds of the two copies, and the target's copy if it has none."""

import math
from dataclasses import dataclass, replace
from itertools import chain

from evenkeel import delivery
from evenkeel.delivery.charts.releases import release_of
from evenkeel.delivery.placement import Relocation
from evenkeel.edit.trace.layers import split_image
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pairing import earlier_copies, images_of, is_copy_of, pair_workloads
from evenkeel.graph.replicas import Scale, bounds_of, scale_of, with_bounds
from evenkeel.model.change import Change, Place, StepIntent
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, Ref, is_scalable, ref_of, replicas_of
from evenkeel.model.steps import MoveStep, ShiftStep, Stage
from evenkeel.model.wording import counted, sorted_list
from evenkeel.proof.prove import Proved, RenderDiff, compare, prove
from evenkeel.steps.fields import edit_fields, field_intent, way_back_intent
from evenkeel.steps.in_place import declared_in, view_of
from evenkeel.steps.move.relocation import relocate
from evenkeel.steps.protocol import names_in_title


@dataclass(frozen=True)
class Copies:
    """As they are before the shift."""

    step: ShiftStep
    source: Graph
    target: Graph
    giver: Scale
    taker: Scale | None
    """None where the target has no copy."""

    @property
    def needs_copy(self) -> bool:
        return self.taker is None and self.step.stage != "remove"

    @property
    def removes_copy(self) -> bool:
        """An autoscaler would start the last replica again, so the copy goes with it."""
        step, autoscaler = self.step, self.giver.autoscaler
        if step.stage == "add" or not (autoscaler or step.takes_copy):
            return False
        # A copy whose minimum is above what goes back was there before the shift, or was raised since.
        return step.replicas >= (
            bounds_of(autoscaler)[0] if autoscaler and step.withdrawal else self.giver.replicas
        )

    @property
    def keys(self) -> list[Place]:
        """The workloads and their autoscalers."""
        sides = ((self.source.name, self.giver), (self.target.name, self.taker))
        found = ((name, (scale.workload, scale.autoscaler)) for name, scale in sides if scale)
        return [(name, ref_of(each)) for name, objects in found for each in objects if each]

    @property
    def twin(self) -> Ref | None:
        return ref_of(self.taker.workload) if self.taker else None

    def as_move(self, stage: Stage, workload: Ref) -> MoveStep:
        move = MoveStep(workloads=(workload,), source=self.step.source, target=self.step.target, stage=stage)
        return move.model_copy(update={"withdrawal": self.step.withdrawal})

    def changes(self) -> list[Change]:
        """The new counts or bounds of the copies that exist already and stay."""
        found = []
        if self.taker and self.step.stage != "remove":
            found += changed(self.target, self.taker.shifted(self.step.replicas))
            # An HPA leaves a workload with no replicas alone, whatever its bounds.
            if self.taker.autoscaler and replicas_of(self.taker.workload) == 0:
                found += changed(self.target, self.taker.resized(self.step.replicas))
        if self.step.stage != "add" and not self.removes_copy:
            found += changed(self.source, self.giver.shifted(-self.step.replicas))
        return found


def copies_of(ws: Workspace, tree: Tree, step: ShiftStep) -> Copies:
    source, target = (view_of(ws, tree, name, step.workload) for name in step.cluster_names)
    workload = declared_in(source, step.workload)
    twin = twin_of(ws.config, workload, source, target)
    taker = scale_of(twin, target.objects, target.state) if twin else None
    return Copies(step, source, target, scale_of(workload, source.objects, source.state), taker)


def require_shiftable(copies: Copies) -> None:
    step, giver = copies.step, copies.giver
    if not is_scalable(step.workload):
        raise Refusal(f"{step.workload} has no replicas to shift. Without --replicas it moves whole.")
    for name, scale in ((step.source, giver), (step.target, copies.taker)):
        if scale and scale.undeclared:
            raise Refusal(
                f"On {name}, {scale.undeclared} sets the replicas of {ref_of(scale.workload)}, and the repo "
                "does not declare it. Declare it, so that its bounds can shift."
            )
    # An autoscaler may have scaled down since the shift that a rollback takes back.
    if step.replicas > giver.replicas and not (step.withdrawal and giver.autoscaler):
        has = counted(giver.replicas, "replica")
        raise Refusal(f"{step.workload} has {has} on {step.source}, so {step.replicas} cannot shift.")
    shrinks = step.stage != "add" and not copies.removes_copy
    if shrinks and giver.autoscaler and bounds_of(giver.autoscaler)[1] <= step.replicas:
        scaler = ref_of(giver.autoscaler)
        raise Refusal(f"{scaler} on {step.source} allows no more than {step.replicas} replicas.")
    if copies.taker is None and step.stage == "remove":
        raise Refusal(f"{step.target} no longer declares {step.workload}, so it cannot take its replicas.")


def declared_range(view: Graph, ref: Ref) -> tuple[int, int]:
    """The fewest and the most replicas that the repo allows."""
    if ref not in view.objects:
        return 0, 0
    scale = scale_of(view.objects[ref], view.objects, None)
    return bounds_of(scale.autoscaler) if scale.autoscaler else (scale.replicas, scale.replicas)


def bounds_of_copy(giver: Scale, replicas: int) -> tuple[int, int]:
    """A new copy's autoscaler may grow by the same factor as the source's, so that it still can scale."""
    most = bounds_of(giver.autoscaler)[1] if giver.autoscaler else 0
    return replicas, max(replicas, math.ceil(replicas * most / max(1, giver.replicas)))


def sized_copy(target: Graph, copy: Manifest, giver: Scale, replicas: int) -> list[Change]:
    """What gives a copy that is new on the target just the replicas that shift."""
    scale = scale_of(copy, target.objects, None)
    if scale.autoscaler is None:
        return changed(target, scale.resized(replicas))
    found = changed(target, with_bounds(scale.autoscaler, *bounds_of_copy(giver, replicas)))
    return found + (changed(target, scale.resized(replicas)) if replicas_of(copy) is not None else [])


def changed(view: Graph, wanted: Manifest) -> list[Change]:
    ref = ref_of(wanted)
    return [Change(view.name, ref, view.objects[ref], wanted)] if view.objects[ref] != wanted else []


def twin_of(config: Config, workload: Manifest, source: Graph, target: Graph) -> Manifest | None:
    """Under another name, a copy is only on the target, selects alike and runs the same images."""
    ref = ref_of(workload)
    if ref in target.objects:
        return target.objects[ref]

    def images(manifest: Manifest) -> list[str]:
        return [split_image(each)[0] for each in images_of(manifest).values()]

    alike = {
        other: each
        for other, each in earlier_copies([ref], source.objects, target.objects).items()
        if other not in source.objects and images(each) == images(workload)
        if is_copy_of(config, workload, each, source.name, target.name)
    }
    return next((alike[twin] for twin in pair_workloads({ref: workload}, alike).values()), None)


def edit_shift(ws: Workspace, tree: Tree, step: ShiftStep) -> Proved:
    """Raises `Refusal`."""
    require_shiftable(copies := copies_of(ws, tree, step))
    edited, changes, parts = tree, copies.changes(), list[Relocation]()
    if not copies.needs_copy and not copies.removes_copy:
        return edit_fields(tree, ws.config, changes)
    if copies.needs_copy:
        parts.append(_relocated(ws, edited, copies, "add"))
        edited = parts[-1].tree
        if (taker := copies_of(ws, edited, step).taker) is None:
            raise Refusal(f"The copy that {step.target} would get cannot be told to be {step.workload}.")
        there = view_of(ws, edited, step.target, ref_of(taker.workload))
        changes += sized_copy(there, taker.workload, copies.giver, step.replicas)
    sized = [edit_fields(edited, ws.config, changes)] if changes else []
    edited = sized[0].diff.after if sized else edited
    if copies.removes_copy:
        parts.append(_relocated(ws, edited, copies, "remove"))
        edited = parts[-1].tree
    # Each part is proved. Together they must come to no more than their sum.
    final, fields = delivery.declared(edited, ws.config, step.target), field_intent(copies.changes())
    added = [Change(step.target, ref, None, final[ref]) for part in parts for ref in part.added]
    removed = [Change(step.source, *each, None) for part in parts for each in part.removed.items()]
    moved = ((added, f"reached {step.target}"), (removed, f"left {step.source}"))
    done = [*(f"{counted(len(some), 'object')} {went}" for some, went in moved if some), fields.summary]
    summary = f"for {names_in_title([step.workload])}, {'; '.join(filter(None, done))}"
    made = chain(*(each.diff.changes for each in sized), *(each.changes for each in parts))
    intent = StepIntent(summary, (*added, *removed, *fields.required), frozenset(each.key for each in made))
    proved = prove(compare(tree, edited, ws.config), intent)
    remarks = chain(proved.remarks, *(each.remarks for each in sized), *(each.remarks for each in parts))
    proof = proved.proof.model_copy(update={"differences": parts[0].proof.differences if added else ()})
    return replace(proved, proof=proof, remarks=tuple(dict.fromkeys(remarks)))


def shift_intent(ws: Workspace, step: ShiftStep, diff: RenderDiff) -> StepIntent:
    before = copies_of(ws, diff.before, step)
    if step.withdrawal:
        return way_back_intent(diff, (*before.keys, (step.target, step.workload)))
    return field_intent(before.changes())


def _relocated(ws: Workspace, tree: Tree, copies: Copies, stage: Stage) -> Relocation:
    step = copies.step
    moved = release_of(tree, ws.config, step.source, step.workload) or step.workload
    relocation = relocate(tree, ws.config, copies.as_move(stage, moved))
    if along := sorted_list({ref_of(each) for each, _ in relocation.workloads} - {moved}):
        what = f"give {step.target} a copy of" if stage == "add" else f"take from {step.source} all of"
        raise Refusal(f"{step.workload} is placed together with {along}, so no edit can {what} it alone.")
    return relocation
