"""The edit that undoes a merged proposal, or some of its moves: the revert, or else the inverse steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from evenkeel import delivery
from evenkeel.checks.decided import Decided, is_failing
from evenkeel.checks.serving.continuity import harm_without_stages
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import differences
from evenkeel.graph.pairing import pair
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence, LaterStage
from evenkeel.model.errors import Refusal
from evenkeel.model.steps import Step, Transfer, ids_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.drafting.requests import draft_steps
from evenkeel.proposals.drafting.stages import draft_first, edited, shown_stage
from evenkeel.proposals.ledger import progress_of
from evenkeel.proposals.proposal import MERGED, Proposal
from evenkeel.steps.draft import Draft
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import Undo
from evenkeel.steps.registry import kind_of
from evenkeel.steps.revert import draft_revert


def draft_back(view: RepoView, start: Draft, parent: Proposal, steps: tuple[Step, ...]) -> Draft:
    """A rollback. That of a move in one commit is cut into stages where one commit could do harm."""
    ws, back = view.ws, draft_rollback(view, replace(start, staged_if_needed=False), parent, steps)
    if parent.record.intent.kind == "stage" and not back.evidence.blockers:
        try:
            later = earlier_rollbacks(view, parent, ids_of(*steps), back.tree)
            return back.adding(Evidence(later_stages=list(later)))
        except Refusal as refusal:
            if stopped := _declared_nowhere(ws.config, back.tree, steps):
                advice = "Use `evenkeel move` to take it back from where it runs now."
                return back.blocked("no-way-back", f"{stopped} would run nowhere. {refusal} {advice}")
    were_whole = all(step.transfers and step == step.unstaged() for step in steps)
    # A copy that is seen to fail has nothing to keep serving.
    harm = (
        harm_without_stages(each) - ({"gap", "pdb"} if is_failing(each) else set()) for each in back.handovers
    )
    if not (start.staged_if_needed and were_whole and any(harm)) or back.evidence.blockers:
        return back
    start = replace(start, changed_since=back.changed_since)
    start = start.with_rationale(f"Takes back {parent.record.branch} in stages.")
    first = draft_first(ws, draft_steps(ws, start, back.steps))
    if not first.evidence.later_stages:
        return back
    marked = (step.model_copy(update={"starts_rollback": True}) for step in first.steps)
    return replace(first, steps=tuple(marked))


def _declared_nowhere(config: Config, tree: Tree, steps: Sequence[Step]) -> str:
    """The workloads that were stopped first, which only the rollback of that stage starts again."""
    moves = (each for step in steps for each in step.transfers)
    return sorted_list(
        each.workload for each in moves if each.workload not in delivery.declared(tree, config, each.source)
    )


def earlier_rollbacks(
    view: RepoView, undone: Proposal, ids: tuple[str, ...], tree: Tree
) -> Iterator[LaterStage]:
    """Once a stage is rolled back, those before it follow. One that cannot be foreseen ends the list."""
    ws = view.ws
    for later, earlier in pairwise([undone, *view.ancestors(undone.record.intent)]):
        if later.record.intent.kind != "stage":
            return
        steps, merge = earlier.steps_named(ids), replace(view.merge_of(earlier), today=tree)
        undos = [kind_of(step).undo(ws, earlier.record.in_full(step), merge) for step in steps]
        if any(undo.wait for undo in undos):
            return
        is_revert = steps == earlier.record.steps and all(undo.revert for undo in undos)
        if not (after := is_revert and merge.reverted(ws.config, tree)):
            after = tree
            for undo in reversed(undos):
                after = undo.restore(after) if undo.restore else edited(ws, after, undo.steps).tree
        if after.changes_since(tree):
            yield shown_stage(ws.config, f"roll back {earlier.name}", tree, after, steps)
        tree = after


def draft_rollback(view: RepoView, start: Draft, parent: Proposal, steps: tuple[Step, ...]) -> Draft:
    _require_last_stage(view, parent, steps)
    ws, merge = view.ws, view.merge_of(parent)
    undos = [kind_of(step).undo(ws, parent.record.in_full(step), merge) for step in steps]
    if reasons := [undo.wait for undo in undos if undo.wait]:
        return start.blocked("no-way-back", *reasons)
    start = replace(start, changed_since=_changed_since(ws.config, merge, undos))
    draft = _undone(view, start, parent, steps, undos)
    for transfer in (each for step in steps for each in step.transfers):
        draft = _asking_about_later_changes(ws, draft, merge, transfer)
    return draft


def _asking_about_later_changes(ws: Workspace, draft: Draft, merge: Merge, transfer: Transfer) -> Draft:
    """A rollback to the old copy drops what only the new copy has been given since."""
    ref, source, target = transfer.workload, transfer.source, transfer.target
    twin = merge.arrivals.get(transfer.id, ref)
    kept, new = (delivery.declared(merge.today, ws.config, name) for name in (source, target))
    still_serves = transfer.replicas and twin in delivery.declared(draft.tree, ws.config, target)
    if merge.previous and ref not in delivery.declared(draft.tree, ws.config, source):
        # It was stopped first, and returns as the revert of that stage will have it.
        returned = merge.first.reverted(ws.config, draft.tree) or merge.first.before
        kept = delivery.declared(returned, ws.config, source)
    if ref not in kept or twin not in new or still_serves or draft.evidence.blockers:
        return draft
    changed = merge.changed_since(ws.config, target, twin)
    twins = pair({twin: ref}, changed.keys() - {twin}, (), kept)
    # The judge has asked about some fields already, and the stages themselves set the weights.
    asked = " ".join(each.text for each in (*draft.evidence.questions, *draft.evidence.accepted))
    lost: list[str] = []
    for each, later in changed.items():
        apart = {one.field for one in differences(new.get(each, {}), kept.get(twins.get(each, each), {}))}
        fields = apart.intersection(one.field for one in later)
        lost += (f"{field} of {each}" for field in fields if field not in asked and "weight" not in field)
    if not lost:
        return draft
    text = f"Later commits changed {sorted_list(lost, most=4)} on {target}, and not on {source}."
    remark = Remark("unknown", "later-change", f"{text} May the rollback drop that?", str(sorted(lost)))
    return draft.with_remarks([remark], twin, target, source)


def _undone(
    view: RepoView, start: Draft, parent: Proposal, steps: tuple[Step, ...], undos: Sequence[Undo]
) -> Draft:
    ws, branch, merge = view.ws, parent.record.branch, view.merge_of(parent)
    revertible = steps == parent.record.steps and all(undo.revert for undo in undos)
    if revertible and (tree := merge.reverted(ws.config, view.tree)):
        if not tree.changes_since(view.tree):
            return start.with_rationale(f"{branch} is reverted already.")
        inverse = [step for undo in undos for step in undo.steps]
        draft = start.with_rationale(f"Takes back {branch} by reverting its merge.")
        return draft_revert(ws, draft, inverse, tree)
    draft = start.with_rationale(f"Takes back {branch} with the inverse steps, which keep later changes.")
    for undo in reversed(undos):
        if undo.restore:
            draft = draft_revert(ws, draft, undo.steps, undo.restore(draft.tree))
        else:
            draft = draft_steps(ws, draft, undo.steps)
    return draft


def _changed_since(config: Config, merge: Merge, undos: Sequence[Undo]) -> frozenset[Decided]:
    """Of the copies that the way back stops. Their replicas are compared by rules of their own."""
    places = (place for undo in undos for step in undo.steps for place in step.subjects)
    found = (one for place in places for some in merge.changed_since(config, *place).values() for one in some)
    return frozenset(
        "other-version" if one.is_version else "other-settings" for one in found if one.path[-1] != "replicas"
    )


def _moved_on(view: RepoView, stage: Proposal, step: Step) -> str:
    """What was stopped first, and has since gone from the target to a third cluster, would run twice."""
    config, workloads = view.ws.config, {each.workload for each in step.transfers}
    if not _declared_nowhere(config, view.tree, [step]):
        return ""
    changes = delivery.changed_objects(view.merge_of(stage).after, view.tree, config)
    return sorted_list(
        f"{one.ref} on {one.cluster}" for one in changes if one.ref in workloads and not one.before
    )


def _require_last_stage(view: RepoView, parent: Proposal, steps: tuple[Step, ...]) -> None:
    """Undoing a stage under a later one would leave the workload nowhere, or in both places."""
    for later in reversed(view.later_stages(parent)):
        for step in later.steps_named(ids_of(*steps)) if later.is_merged else ():
            is_undone = step.ids[0] in view.taken_up(later, "rollback", MERGED)
            if not is_undone and progress_of(view, later, step).status != "skipped":
                raise Refusal(f"A later stage is merged. Roll back {later.name}, and this one follows.")
            if not is_undone and (onward := _moved_on(view, later, step)):
                raise Refusal(f"Later commits declare {onward}. Use `evenkeel move` to bring it back.")
        # One that has timed out or was aborted has not taken effect either.
        for back in (each for each in view.children(later, "rollback") if each.is_merged):
            for step in (each for each in back.record.steps if back.status_of(each) != "completed"):
                if (progress := progress_of(view, back, step)).status in ("waiting", "failed"):
                    raise Refusal(f"{back.name} has to take effect first. {progress.detail}")
