"""A proposal in stages: each is a pull request, which opens once the one before is seen to have worked.

The first shows the edits of the later ones, and approves them.
"""

import difflib
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.decision import Evidence, LaterStage
from evenkeel.model.errors import Refusal
from evenkeel.model.steps import Step
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.drafting.requests import draft_steps
from evenkeel.proposals.ledger import progress_of
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.text.diff import masked_diff
from evenkeel.steps.batches import draft_in_batches
from evenkeel.steps.draft import Draft
from evenkeel.steps.registry import kind_of


def draft_first(ws: Workspace, whole: Draft) -> Draft:
    """The edit of the first stage, with the evidence of all stages, so that none begins that cannot end."""
    cut = [step for step in whole.steps if whole.is_in_stages(step)]
    if not cut or whole.evidence.blockers:
        return whole
    draft = whole
    try:
        for step in cut:
            draft = kind_of(step).first_stage(ws, draft, step)
        first = edited(ws, whole.base, draft.steps)
        evidence = replace(draft.evidence, proofs=first.evidence.proofs)
        draft = replace(draft, tree=first.tree, evidence=evidence)
        return draft.adding(Evidence(later_stages=list(later_stages(ws, draft))))
    except Refusal as refusal:
        reason = f"The move cannot be made in stages: {refusal}"
    if whole.staged:
        return whole.blocked("edit-refused", reason)
    blank = replace(whole, tree=whole.base, steps=(), transitions=(), graphs={}, evidence=Evidence())
    at_once = draft_steps(ws, replace(blank, staged_if_needed=False), whole.steps)
    evidence = replace(whole.evidence, moves=()) + at_once.evidence
    return replace(at_once, evidence=evidence).with_rationale(reason)


def draft_next(view: RepoView, start: Draft, parent: Proposal, steps: tuple[Step, ...]) -> Draft:
    """The stage after `steps` of `parent`. It is blocked unless the clusters still show those as done."""
    seen = (progress_of(view, parent, step) for step in steps)
    which = "first" if parent.is_first else "previous"
    undone = [
        f"The {which} stage does not hold. {each.detail}" for each in seen if each.status != "completed"
    ]
    draft = replace(start, previous=view.merge_of(parent)).blocked("stage-order", *undone)
    draft = draft.with_rationale(f"The stage after {parent.record.branch}, which is seen done.")
    return draft_steps(view.ws, draft, list(filter(None, map(parent.stage_after, steps))))


def edited(ws: Workspace, tree: Tree, steps: Sequence[Step]) -> Draft:
    """The edits and their proofs, unjudged. Raises `Refusal`."""

    def edit(draft: Draft, step: Step) -> Draft:
        tree, proof = kind_of(step).edit(ws, draft.tree, step)
        return replace(draft, tree=tree, evidence=Evidence(proofs=(*draft.evidence.proofs, proof)))

    return draft_in_batches(ws.config, Draft.on(tree), steps, edit)


def later_stages(ws: Workspace, first: Draft) -> Iterator[LaterStage]:
    """Raises `Refusal` if one of them cannot be made."""
    # What stops first is then declared nowhere, so it is moved whole from a tree that still has it.
    stopping = {move.id for move in first.evidence.moves if move.stage == "remove"}
    stopped = [step for step in first.steps if step.ids[0] in stopping]
    others = [step for step in first.steps if step not in stopped]
    before, tree = first.tree, edited(ws, first.base, others).tree if stopped else first.tree
    due, restarts = _after(others, is_first=True), _after(stopped, is_first=True)
    while due or restarts:
        tree = edited(ws, tree, due).tree
        after = edited(ws, tree, [step.unstaged() for step in stopped]).tree
        steps = (*due, *restarts)
        yield shown_stage(
            ws.config, Draft(before, before, steps=steps).decision.headline, before, after, steps
        )
        before, due, restarts = after, _after(due, is_first=False), []


def shown_stage(config: Config, title: str, before: Tree, after: Tree, steps: Sequence[Step]) -> LaterStage:
    return LaterStage(
        title=title,
        diff=masked_diff(before, after, config),
        digest=edit_digest(config, before, after),
        automatic=not needs_a_person(config, steps),
    )


def needs_a_person(config: Config, steps: Sequence[Step]) -> bool:
    return config.review.approve_each_stage or any(kind_of(step).needs_a_person for step in steps)


def edit_digest(config: Config, before: Tree, after: Tree) -> str:
    """A digest of the lines and objects that change. Commits that touch neither leave it as it is."""
    changes = delivery.changed_objects(before, after, config)
    facts = sorted(f"{each.action} {each.ref} on {each.cluster}" for each in changes)
    for path in sorted(after.changes_since(before)):
        old, new = (tree.read(path).splitlines() if tree.exists(path) else [] for tree in (before, after))
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, n=0)
        facts += [path, *(repr(line) for line in lines if not line.startswith(b"@@"))]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _after(steps: Sequence[Step], *, is_first: bool) -> list[Step]:
    return list(filter(None, (kind_of(step).next_stage(step, is_first) for step in steps)))
