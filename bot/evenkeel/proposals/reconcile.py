"""Advances every proposal by whatever is due. One that fails does not stop the others."""

from collections.abc import Callable, Iterator
from functools import partial

from evenkeel.forge.client import Forge
from evenkeel.model.decision import Decision, ProposalStatus
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import states
from evenkeel.proposals.chatops.dashboard import DashboardIssue
from evenkeel.proposals.commands.approve import Approval, approve
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.commands.submit import open_parts, submit
from evenkeel.proposals.commands.verify import roll_back_broken, verify
from evenkeel.proposals.context import RepoView, read_view
from evenkeel.proposals.gates import unattended
from evenkeel.proposals.intents import Submission
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.pull_requests.check import check_those_due
from evenkeel.proposals.pull_requests.merge_queue import check_merge_groups
from evenkeel.proposals.record import Intent, Waiting
from evenkeel.proposals.store.protocol import ConcurrentRun

Task = tuple[str, Callable[[], Decision | None]]


def reconcile(
    view: RepoView, dashboard: DashboardIssue, answers: dict[str, str], *, dry_run: bool
) -> Decision:
    statuses: dict[str, ProposalStatus] = {}
    notes, errors = [], []
    before = {proposal.record.id: (proposal.head, proposal.stored) for proposal in view.proposals}
    merged = [step for each in view.proposals if each.state == "merged" for step in each.record.steps]
    changing = {name for step in merged for name in step.cluster_names}
    for name, task in _tasks(view, dashboard, answers, dry_run):
        try:
            result = task() or Decision()
        except ConcurrentRun:
            raise
        except EvenkeelError as error:
            errors.append(f"{name}: {error}")
            continue
        statuses |= {status.branch: status for status in result.proposals}
        if not any(status.state == "held" for status in result.proposals):
            notes += [f"{name}: {reason}" for reason in result.blockers]
            notes += [f"{name}: {question.id}: {question.text}" for question in result.questions]
    if not dry_run:
        dashboard.measure(changing)
        dashboard.write()
    if errors:
        raise OutsideFailure("\n".join(errors))
    advanced = sum(before.get(each.record.id) != (each.head, each.stored) for each in view.proposals)
    return Decision(
        decision="proceed" if advanced else "nothing_to_do",
        rationale=f"Proposals looked at: {len(statuses)}. Advanced: {advanced}.",
        proposals=tuple(statuses.values()),
        notes=tuple(notes),
    )


def merge_unattended(view: RepoView, proposal: Proposal) -> Decision | None:
    """Reads the repo again, since an earlier merge of this run has moved the base."""
    if proposal.state != "open" or not (approver := unattended.approver(view, proposal)):
        return None
    fresh = read_view(view.context)
    approval = Approval(approver, commit=proposal.head, unattended=True)
    decision = approve(fresh, fresh.find(proposal.record.branch), approval)
    proposal = view.note(fresh.find(proposal.record.branch))
    if proposal.state != "open" or proposal.is_first:
        return decision
    detail = f"It waits for a person. {' '.join(decision.blockers) or decision.rationale}"
    if detail != proposal.standing.detail:
        proposal = view.save(proposal, states.after(proposal.standing, "confirm", detail))
    return Decision(proposals=(proposal.status,))


def _tasks(
    view: RepoView, dashboard: DashboardIssue, answers: dict[str, str], dry_run: bool
) -> Iterator[Task]:
    """Lazy, so that each task sees what the ones before it did."""
    heads = {each.head for each in view.proposals}
    for proposal in [each for each in view.proposals if not each.is_open]:
        if proposal.state == "merged":
            yield proposal.name, partial(verify, view, dashboard, proposal, answers, dry_run=dry_run)
        elif (
            not dry_run
            and proposal.state == "completed"
            and any(each.is_open for each in view.children(proposal, "stage"))
        ):
            yield proposal.name, partial(roll_back_broken, view, dashboard, proposal, answers)
        elif not dry_run and (proposal.standing != proposal.stored or _left_its_branch(proposal)):
            yield proposal.name, partial(_catch_up, view, proposal)
    # What this run has published was drafted on this very base and these very clusters.
    for proposal in [each for each in view.proposals if each.is_open and each.head in heads]:
        yield proposal.name, partial(recheck, view, proposal, answers, rebase=False, dry_run=dry_run)
    for waiting in [] if dry_run else dashboard.content.waiting:
        # A policy and a merged proposal ask again by themselves, and a report has to be sent again.
        if waiting.intent.kind == "request" and not (waiting.intent.policy or waiting.reported):
            yield waiting.title, partial(_ask_again, view, dashboard, waiting, answers)
    for name, policy in view.ws.config.planning.policies.items():
        intent = Intent(request=PlanRequest(policy=name))
        # A wave that is under review is not replaced.
        if policy.auto_merge or not (view.open_for(intent) or open_parts(view, intent)):
            yield (
                f"policy {name}",
                partial(submit, view, dashboard, Submission(intent, answers), dry_run=dry_run),
            )
    for proposal in [] if dry_run else list(view.proposals):
        yield proposal.name, partial(merge_unattended, view, proposal)
    if view.forge and not dry_run:
        yield "pull requests", partial(_check_pull_requests, view, view.forge)


def _check_pull_requests(view: RepoView, forge: Forge) -> Decision:
    check_merge_groups(view, forge)
    return check_those_due(view, forge)


def _left_its_branch(proposal: Proposal) -> bool:
    return proposal.state == "closed" and proposal.has_branch and proposal.own


def _catch_up(view: RepoView, proposal: Proposal) -> Decision:
    """Store merges and closings that people made on the forge, and finish an interrupted closing."""
    write = view.close if proposal.state == "closed" else view.save
    return Decision(proposals=(write(proposal, proposal.standing).status,))


def _ask_again(
    view: RepoView, dashboard: DashboardIssue, waiting: Waiting, answers: dict[str, str]
) -> Decision:
    try:
        return submit(view, dashboard, Submission(waiting.intent, answers, waiting.requester))
    except BadInput as error:
        dashboard.put(waiting.intent, None)
        dashboard.note_outcome(waiting.title, Decision().blocked("bad-input", f"{error} It is dropped."))
        return Decision()
