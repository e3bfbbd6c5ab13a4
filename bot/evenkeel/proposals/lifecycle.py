"""The life of a proposal, driven alike by the command line, the Action and the App.

Git and the pull request are the only state. Every call looks at them afresh, so it can be repeated, and it
carries on what another began.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evenkeel.fleet.workspace import Workspace
from evenkeel.forge.interface import Forge
from evenkeel.model.config import Config
from evenkeel.model.decision import Decision, Evidence, Rehearsal
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure
from evenkeel.model.ledger import Ledger
from evenkeel.model.plan import Request
from evenkeel.proposals import permission, rehearsal
from evenkeel.proposals.commands import pull_requests
from evenkeel.proposals.commands import reconcile as reconciling
from evenkeel.proposals.commands import submit as submitting
from evenkeel.proposals.commands.comments import handle_comment as handle_comment
from evenkeel.proposals.commands.dispatch import dispatch
from evenkeel.proposals.commands.recheck import unknown_notes, with_diff
from evenkeel.proposals.context import RepoContext as RepoContext
from evenkeel.proposals.context import RepoView, read_view, restarting
from evenkeel.proposals.drafting.from_intent import empty_draft
from evenkeel.proposals.drafting.requests import base_tree, draft_request
from evenkeel.proposals.drafting.stages import draft_first
from evenkeel.proposals.intents import Invocation as Invocation
from evenkeel.proposals.intents import Submission
from evenkeel.proposals.record import Intent
from evenkeel.reports.reader import Report
from evenkeel.steps.draft import Draft

log = logging.getLogger(__name__)


def open_repo(
    ws: Workspace,
    *,
    local: bool = False,
    forge: Forge | None = None,
    config_file: Path | None = None,
    restrict: Callable[[Config], Config] | None = None,
) -> RepoContext:
    """Without `local` or `forge`, the forge is that of the git remote. `config_file` is the --config.

    The config that is read from the default branch goes through `restrict`, which narrows or refuses it.
    """
    return RepoContext(ws, local, forge, config_file, restrict)


@restarting
def submit(
    context: RepoContext,
    request: Request,
    *,
    reports: Sequence[Report] = (),
    accepted: Iterable[str] = (),
    requester: str | None = None,
    answered_by: str | None = None,
    dry_run: bool = False,
) -> Decision:
    """Open or update the request's one proposal. `requester` defaults to whoever owns the token.

    `answered_by` is a requester who gave the answers too. Those in a workflow's file were reviewed with it.
    """
    intent, accepted = Intent(request=request), tuple(accepted)
    try:
        view = read_view(context, own_config=intent.policy is None, dry_run=dry_run)
    except EvenkeelError:
        if dry_run:
            return preview(context, request, reports=reports, accepted=accepted, diff=True)
        # A mistyped name is the more useful thing to hear first.
        _draft_alone(context.ws, intent, accepted, reports)
        raise
    _warn_of_uncommitted(view)
    if accepted and (answered_by or not requester) and (objections := _may_not_answer(view, answered_by)):
        return Decision().blocked("permission", *objections)
    requester = requester or view.token_owner()
    submission = Submission(intent, dict.fromkeys(accepted, requester), requester, bool(reports))
    decision = submitting.submit(view, submission, reports)
    if not dry_run and (own := view.open_for(intent)) and (merged := reconciling.merge_unattended(view, own)):
        decision = decision.amended(proposals=merged.proposals).noting(merged.rationale, *merged.blockers)
    view.dashboard.write()
    return decision


def preview(
    context: RepoContext | Workspace,
    request: Request,
    *,
    reports: Sequence[Report] = (),
    accepted: Iterable[str] = (),
    local: bool = False,
    diff: bool = False,
) -> Decision:
    """What `submit` would decide. Writes nothing, and does without the ledger where none can be read."""
    context = context if isinstance(context, RepoContext) else open_repo(context, local=local)
    intent, (view, notes) = Intent(request=request), _any_view(context)
    if view:
        stored = own.answers if (own := view.open_for(intent)) else {}
        draft, unknown = submitting.draft_answered(view, intent, stored, [*accepted], reports)
        notes = unknown_notes(unknown)
    else:
        draft = _draft_alone(context.ws, intent, accepted, reports)
    draft = draft.adding(Evidence(notes=notes))
    return with_diff(draft, (view or context).ws.config) if diff else draft.decision


def rehearse(
    context: RepoContext, clusters: Sequence[str], zones: Sequence[str], *, accepted: Iterable[str] = ()
) -> Rehearsal:
    """Open proposals and drained clusters count, where they can be read."""
    view, notes = _any_view(context)
    for note in notes:
        log.warning("%s", note)
    if view:
        return rehearsal.rehearse(view.ws, rehearsal.start_of(view, accepted), clusters, zones)
    ws = context.ws
    start = empty_draft(ws.config, base_tree(ws), rehearsal.FAILOVER, accepted, Ledger())
    return rehearsal.rehearse(ws, start, clusters, zones)


@restarting
def run(context: RepoContext, proposal: str, invocation: Invocation) -> Decision:
    """Approve, abort, recheck or roll back. `proposal` is a number, an address or a branch."""
    view = read_view(context, proposal, dry_run=invocation.dry_run)
    decision = dispatch(view, view.find(proposal), invocation)
    view.dashboard.write()
    return decision


@restarting
def reconcile(context: RepoContext, *, accepted: Iterable[str] = (), dry_run: bool = False) -> Decision:
    view = read_view(context, dry_run=dry_run)
    answers = {answer: view.token_owner() for answer in accepted}
    if answers and (objections := _may_not_answer(view)):
        return Decision().blocked("permission", *objections)
    return reconciling.reconcile(view, answers)


@restarting
def check_pull_request(context: RepoContext, number: int, *, dry_run: bool = False) -> Decision:
    assert context.forge is not None
    view = read_view(context, dry_run=dry_run)
    decision = pull_requests.check_pull_request(view, context.forge, number)
    if decision.proposals:
        view.dashboard.write()
    return decision


@restarting
def check_merge_queue(context: RepoContext, *, dry_run: bool = False) -> Decision:
    assert context.forge is not None
    return pull_requests.check_merge_groups(read_view(context, dry_run=dry_run), context.forge)


def _may_not_answer(view: RepoView, login: str | None = None) -> list[str]:
    """Why this person, or else the token's owner, may not answer. An App's token does not tell who does."""
    forge, settings = view.forge, view.ws.config.review
    if view.dry_run or not forge or not settings.approvers or (not login and forge.me().bot):
        return []
    return permission.objections(forge, settings, login or forge.me().login, "answer")


def _warn_of_uncommitted(view: RepoView) -> None:
    if paths := view.git.uncommitted():
        named = ", ".join(paths[:3]) + (", …" if len(paths) > 3 else "")
        where = f"{view.base.branch} at {view.base.commit[:8]}"
        log.warning("Manifests are read from %s, without your uncommitted changes (%s).", where, named)


def _any_view(context: RepoContext) -> tuple[RepoView | None, list[str]]:
    """The forge's proposals where one is set up, else the local ones, else none. A failure gives a note."""
    for each in (context, replace(context, local=True)):
        try:
            view = read_view(each, own_config=True)
        except BadInput as error:
            log.debug("No ledger: %s", error)
        except OutsideFailure as error:
            return None, [f"Open proposals could not be read, so their claims are not counted: {error}"]
        else:
            _warn_of_uncommitted(view)
            return view, []
    return None, []


def _draft_alone(ws: Workspace, intent: Intent, accepted: Iterable[str], reports: Sequence[Report]) -> Draft:
    start = empty_draft(ws.config, base_tree(ws), intent, accepted, Ledger())
    return draft_first(ws, draft_request(ws, start, intent.request, reports))
