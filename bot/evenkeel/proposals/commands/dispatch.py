"""Checks that a person may give a command about a proposal, and runs it.

The command line and comments both come through here, so they cannot differ in what they allow.
"""

from contextlib import nullcontext
from dataclasses import replace

from evenkeel.model.decision import Decision
from evenkeel.proposals import permission
from evenkeel.proposals.commands.approve import approve
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.commands.submit import rollback
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.intents import Invocation
from evenkeel.proposals.permission import Right
from evenkeel.proposals.proposal import Proposal


def dispatch(view: RepoView, proposal: Proposal, invocation: Invocation) -> Decision:
    actor = invocation.actor or view.token_owner()
    if objections := _objections(view, proposal, invocation, actor):
        return proposal.refused("permission", *objections)
    invocation = replace(invocation, actor=actor)
    match invocation.verb:
        case "approve":
            return approve(view, proposal, invocation)
        case "abort":
            return abort(view, proposal, actor)
        case "rollback":
            return rollback(view, proposal, invocation.moves, invocation.answers, actor)
    return recheck(view, proposal, invocation.answers, rebase=True)


def _objections(view: RepoView, proposal: Proposal, invocation: Invocation, actor: str) -> list[str]:
    forge, settings, approves = view.forge, view.ws.config.review, invocation.verb == "approve"
    if forge is None:
        return []
    # The forge has no permission to report for an App's token, and enforces the token's rights itself.
    if invocation.actor is None and forge.me().bot and not (approves and settings.approvers):
        unknown = "`review.self_approval` is off, and this token does not tell who approves. Comment instead."
        return [unknown] if approves and not settings.self_approval else []
    right: Right = "approve" if approves else "answer" if invocation.accepted else "steer"
    return permission.objections(forge, settings, actor, right, proposal.record.requester)


def abort(view: RepoView, proposal: Proposal, by: str) -> Decision:
    """Closes it and remembers the refusal. After a merge it stops what remains, and restores nothing."""
    stages = view.later_stages(proposal)
    later = [*stages, *view.children(proposal, "batch")]
    remaining = [each for each in later if each.is_open]
    # A last stage that is merged has nothing after it to cancel, and is still verified.
    going_on = [
        each for each in stages if each.state == "merged" and any(map(each.stage_after, each.record.steps))
    ]
    # A stage that another run opens or merges meanwhile would go on after the abort.
    with nullcontext() if view.dry_run else view.store.locked(proposal, *later, none_new=proposal.is_merged):
        if not (proposal.is_open or proposal.state == "merged" or remaining or going_on):
            if proposal.state == "aborted":
                proposal = view.close(proposal, proposal.standing)
            return proposal.unchanged(f"It is {proposal.state}, so nothing remains to abort.")
        if view.dry_run:
            return proposal.done(
                "It would be closed." if proposal.is_open else "What remains would be canceled."
            )
        if proposal.is_open:
            detail = f"Aborted by {by}. A plan will not propose it again."
            if proposal.intent.kind == "stage":
                detail += " The stage before it stays merged: roll that back to undo it."
            elif proposal.intent.kind == "rollback":
                detail += " The move stands, and `reconcile` goes on with any stage that is left."
            return view.withdraw(proposal, "abort", detail).done(detail)
        detail = f"Aborted by {by} after the merge. Nothing is restored: roll back for that."
        if proposal.state == "merged":
            proposal = _cancel(view, proposal, detail)
        along = f"Aborted by {by}, with {proposal.record.branch}."
        closed = [_cancel(view, each, detail) for each in going_on]
        closed += [view.withdraw(each, "abort", along) for each in remaining]
        return proposal.done(detail).listing(*(each.status for each in closed))


def _cancel(view: RepoView, proposal: Proposal, detail: str) -> Proposal:
    moves = {move: "canceled" if status == "waiting" else status for move, status in proposal.moves.items()}
    return view.save(proposal, proposal.after("abort", detail, moves=moves))
