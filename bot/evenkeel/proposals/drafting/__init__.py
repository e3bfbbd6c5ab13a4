"""Everything up to the edited tree and its evidence. It reads the repo and clusters, and writes nothing."""

from collections.abc import Callable, Sequence

from evenkeel.model.ledger import Progress
from evenkeel.model.requests import MoveRequest, Request
from evenkeel.model.steps import MoveStep, Step
from evenkeel.proposals.drafting.combined import combine
from evenkeel.proposals.drafting.draft import Draft, Undo
from evenkeel.proposals.drafting.found import draft_found, draft_revert
from evenkeel.proposals.drafting.moves import draft_move
from evenkeel.proposals.drafting.progress import observe_move, undo_move
from evenkeel.proposals.drafting.requested import draft_requested_move, with_loads
from evenkeel.proposals.workspace import Workspace
from evenkeel.repo.tree import Tree
from evenkeel.reports import Report

__all__ = [
    "Draft",
    "Undo",
    "base_tree",
    "draft_found",
    "draft_request",
    "draft_revert",
    "draft_steps",
    "following",
    "observe",
    "undo",
]


def base_tree(ws: Workspace) -> Tree:
    return Tree.at(ws.root) if (ws.root / ".git").exists() else Tree.of_folder(ws.root)


def draft_request(ws: Workspace, start: Draft, request: Request, reports: Sequence[Report] = ()) -> Draft:
    from evenkeel.model.capacity import CapacityReport
    from evenkeel.model.leeway import LeewayReport
    from evenkeel.model.plan import PlanRequest

    if isinstance(request, MoveRequest):
        return with_loads(ws, draft_requested_move(ws, start, request))
    assert isinstance(request, PlanRequest)
    from evenkeel.proposals.drafting.fixes import draft_drift
    from evenkeel.proposals.drafting.plans import draft_plan

    capacity = [report for report in reports if isinstance(report, CapacityReport)]
    leeway = [report for report in reports if isinstance(report, LeewayReport)]
    own_edits = not reports and request.policy is None
    parts: list[Callable[[Draft], Draft]] = [
        lambda draft: draft_plan(ws, draft, request, capacity) if capacity or not leeway else draft,
        lambda draft: draft_drift(ws, draft, leeway, own_edits=own_edits),
    ]
    return with_loads(ws, combine(start, parts))


def draft_steps(ws: Workspace, start: Draft, steps: Sequence[Step]) -> Draft:
    """Make and check recorded steps again, on today's base and today's clusters."""
    from evenkeel.model.drift import FixStep

    draft = start
    for step in steps:
        if isinstance(step, MoveStep):
            draft = draft_move(ws, draft, step)
        elif isinstance(step, FixStep):
            from evenkeel.proposals.drafting.fixes import draft_fix

            draft = draft_fix(ws, draft, step)
    return with_loads(ws, draft)


def observe(ws: Workspace, step: Step, before: Tree, after: Tree) -> Progress:
    """`before` and `after` are the trees around the merge."""
    if isinstance(step, MoveStep):
        return observe_move(ws, step, before)
    from evenkeel.proposals.drafting.fixes import observe_fix

    return observe_fix(ws, step, before, after)


def undo(ws: Workspace, step: Step, before: Tree, after: Tree) -> Undo:
    return undo_move(ws, step, before) if isinstance(step, MoveStep) else Undo()


def following(ws: Workspace, step: Step) -> tuple[Step, ...]:
    """The steps of the next pull request, once `step` has completed."""
    return ()
