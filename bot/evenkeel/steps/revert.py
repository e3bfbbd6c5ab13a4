"""Judges an edit that is already made: a revert, or a person's own."""

from collections import defaultdict
from collections.abc import Sequence

from evenkeel import delivery
from evenkeel.checks.decided import Decided
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import differences
from evenkeel.graph.pairing import pair
from evenkeel.model.change import StepIntent
from evenkeel.model.evidence import Evidence
from evenkeel.model.objects import Ref
from evenkeel.model.steps import MoveStep, Step, Transfer
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.proof.diff import RenderDiff, compare
from evenkeel.proof.prove import Proved, prove
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.judging import judged, transition_of
from evenkeel.steps.merge import Merge
from evenkeel.steps.registry import kind_of
from evenkeel.steps.summary import summed_up


def draft_revert(ws: Workspace, draft: Draft, steps: Sequence[Step], edited: Tree) -> Draft:
    """`edited` is said to carry out `steps`. Whatever else it changes is listed as a risk."""
    diff = compare(draft.tree, edited, ws.config)
    proved = _proved(ws, steps, diff)
    return _adopted(ws, draft.with_remarks(proved.remarks), steps, proved, "rollback")


def asking_about_later_changes(ws: Workspace, draft: Draft, merge: Merge, transfer: Transfer) -> Draft:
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


def draft_found(ws: Workspace, draft: Draft, diff: RenderDiff) -> Draft:
    """Judges a person's edit. Workloads that it takes whole to another cluster are shown as a move."""
    by_ends: dict[tuple[str, str], list[Ref]] = defaultdict(list)
    for move in transition_of(ws, draft, StepChanges(diff.changes, diff.after)).handovers:
        if move.leaves and move.arrives:
            by_ends[move.source.name, move.target.name].append(move.ref)
    steps = [
        MoveStep(workloads=tuple(refs), source=ends[0], target=ends[1]) for ends, refs in by_ends.items()
    ]
    proved = _proved(ws, steps, diff)
    # Its other changes are what its author set out to make.
    draft = draft.with_remarks(each for each in proved.remarks if each.rule != "side-effect")
    return _adopted(ws, draft, steps, proved, "author")


def _proved(ws: Workspace, steps: Sequence[Step], diff: RenderDiff) -> Proved:
    intents = [kind_of(step).intent(ws, step, diff) for step in steps]
    together = StepIntent(
        "; ".join(each.summary for each in intents),
        tuple(change for each in intents for change in each.required),
        frozenset(key for each in intents for key in each.allowed),
    )
    return prove(diff, together, exact=False)


def _adopted(ws: Workspace, draft: Draft, steps: Sequence[Step], proved: Proved, decided: Decided) -> Draft:
    made = StepChanges(proved.diff.changes, proved.diff.after)
    for step in steps:
        draft, own = kind_of(step).adopt(ws, draft.with_step(step), step, proved.diff)
        made += own
    draft = draft.adding(Evidence(proofs=[proved.proof] if steps else []))
    return summed_up(ws, judged(ws, draft, made, decided))
