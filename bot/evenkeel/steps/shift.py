"""A shift of some of a workload's replicas to another cluster: its edit, checks, progress and way back.

The edit sets the counts or bounds of the two copies, and gives the target a copy if it has none.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from evenkeel import delivery
from evenkeel.checks.facts import empties
from evenkeel.delivery.placement import Relocation
from evenkeel.delivery.releases import release_of
from evenkeel.edit.trace.layers import split_image
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pairing import earlier_copies, images_of, is_copy_of, pair_workloads
from evenkeel.graph.replicas import Scale, bounds_of, live_autoscalers, readiness, scale_of, with_bounds
from evenkeel.model.change import Change, Place, StepIntent, added_to
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, Ref, is_scalable, ref_of, replicas_of
from evenkeel.model.steps import MoveStep, ShiftStep, Stage
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, sorted_list
from evenkeel.proof.prove import Proved, RenderDiff, compare, prove
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import draft_edit, edit_fields, field_intent, overlaid, restored, way_back_intent
from evenkeel.steps.in_place import declared_in, view_of
from evenkeel.steps.judging import judged
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.drafting import first_cluster, predicted_changes
from evenkeel.steps.move.relocation import relocate
from evenkeel.steps.protocol import StepKind, Undo, names_in_title, transfer_title
from evenkeel.steps.weights import still_routed

log = logging.getLogger(__name__)

_STAGED = (
    "This is the first of two stages. The target grows now, and the source shrinks in a second pull request, "
    "opened once the new replicas are ready."
)


@dataclass(frozen=True)
class Copies:
    """The workload's copies on the source and the target, as they are before the shift."""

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
        if step.stage == "add" or step.keeps_copy or not (autoscaler or step.takes_copy):
            return False
        # A copy whose minimum is above what goes back was there before the shift, or was raised since.
        held = bounds_of(autoscaler)[0] if autoscaler and step.withdrawal else self.giver.replicas
        return step.replicas >= held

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
    # An autoscaler may have scaled down since the first stage, or the shift that a rollback takes back.
    is_later = step.withdrawal or step.stage == "remove"
    if step.replicas > giver.replicas and not (is_later and giver.autoscaler):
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


def draft_shift(ws: Workspace, draft: Draft, step: ShiftStep) -> Draft:
    log.info("Checking %d replicas of %s: %s to %s", step.replicas, step.workload, step.source, step.target)
    drafted = draft_edit(edit_shift, ws, draft, step)
    asked = (*drafted.evidence.questions, *drafted.evidence.accepted)
    is_asked = any(each.rule == "traffic-share" and step.workload in each.workloads for each in asked)
    moves = (move for each in drafted.transitions[len(draft.transitions) :] for move in each.handovers)
    # A mesh balances the calls to a Service, and overrules no route that names a cluster without pods.
    is_emptied = any(map(empties, moves))
    changes_shares = step.stage == "both" and not (step.withdrawal or ws.config.policy.mesh)
    if is_asked or step.source_lost or not (is_emptied or changes_shares):
        return drafted
    # The judge sees the two clusters, and a weighted route may be on any.
    move = MoveStep(workloads=(step.workload,), source=step.source, target=step.target)
    if routes := still_routed(draft.tree, draft.tree, ws.config, move, move.workloads):
        text = f"{routes} sends traffic to {step.workload} on {step.source}. Will you change its weights?"
        question = Remark("unknown", "traffic-share", text, routes)
        return drafted.with_remarks([question], step.workload, *step.cluster_names)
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
    twins = step.twins([(step.workload, ref_of(new) if new else copies.twin or step.workload)])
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
    return StepChanges(changes, twins=step.twins([(ref, copies.twin or ref)]))


def _described(ws: Workspace, draft: Draft, copies: Copies, made: StepChanges) -> tuple[Draft, StepChanges]:
    """Notes the new counts, and orders the stages: a shift always grows the target first."""
    step, gave, had = copies.step, copies.giver.replicas, copies.taker.replicas if copies.taker else 0
    if first_cluster(ws, draft, made, *step.cluster_names):
        made = replace(made, first=step.target)
    if step.stage != "remove" and not step.withdrawal:
        draft = draft.receiving_on(ws, step.target)
    shrinks = f"from {gave} to {max(0, gave - step.replicas)} replicas on {step.source}"
    grows = f"from {had} to {had + step.replicas} on {step.target}"
    counts = {"add": grows, "remove": shrinks, "both": f"{shrinks}, and {grows}"}[step.stage]
    draft = draft.with_remarks(_bounds(copies))
    return draft.adding(Evidence(notes=[f"{step.workload} goes {counts}."])), made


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
        is_scaled = wanted and scale_of(wanted, merged.objects, None).autoscaler
        if is_scaled and live and bounds_of(live)[1] != most:
            return Progress("waiting", f"The new bounds have not reached {ref} on {cluster} yet.", arrived)
        if cluster == step.target:
            if not (ready := readiness(cluster, state, wanted or before.giver.workload, least)).arrived:
                return ready
            continue
        count = len(pods_of(state, before.giver.workload))
        if max(count, replicas_of(state.get(ref)) or 0) > most:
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
    own = (each for each in draft.handovers if (each.source.name, each.ref) in step.subjects)
    leaves = any(each.leaves and each.target.name == step.target for each in own)
    first = step.at_stage("add").model_copy(update={} if step.withdrawal else {"keeps_copy": not leaves})
    return draft.restaged(step, first, "add").adding(Evidence(risks=[_STAGED]))


def undo(ws: Workspace, step: ShiftStep, merge: Merge) -> Undo:
    before = copies_of(ws, merge.before, step)
    taker, twin = before.taker, _arrival(before, merge)
    inverse = ShiftStep(workload=twin, replicas=step.replicas, takes_copy=not taker, **step.way_back("shift"))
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
            wait=f"Later commits took {twin} on {step.target} from {then} to {now} replicas, "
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
