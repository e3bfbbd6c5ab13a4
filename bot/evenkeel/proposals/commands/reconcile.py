"""Advances every proposal by whatever is due. One that fails does not stop the others."""

from collections.abc import Callable, Iterator
from functools import partial

from evenkeel.model.decision import Decision, ProposalStatus
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure
from evenkeel.model.plan import Load, PlanRequest
from evenkeel.planning.loads import load_of
from evenkeel.proposals.commands.approve import approve
from evenkeel.proposals.commands.gates import unattended_approver
from evenkeel.proposals.commands.pull_requests import check_those_due
from evenkeel.proposals.commands.recheck import recheck
from evenkeel.proposals.commands.submit import open_parts, submit
from evenkeel.proposals.commands.unchanged import fleet_digest, recheck_unless_unchanged
from evenkeel.proposals.commands.verify import roll_back_broken, verify
from evenkeel.proposals.context import RepoView, read_view
from evenkeel.proposals.dashboard import MEASURE_EVERY
from evenkeel.proposals.intents import Invocation, Submission
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.record import MAX_SENTENCE, Intent, Waiting
from evenkeel.proposals.rehearsal import rehearse, start_of
from evenkeel.proposals.store.protocol import ConcurrentRun
from evenkeel.proposals.text.rehearsal import summary_of
from evenkeel.steps.unseen import coverage_on

Task = tuple[str, Callable[[], Decision | None]]


def reconcile(view: RepoView, answers: dict[str, str]) -> Decision:
    statuses: dict[str, ProposalStatus] = {}
    notes, errors = [], []
    before = {proposal.record.id: (proposal.head, proposal.stored) for proposal in view.proposals}
    merged = [step for each in view.proposals if each.state == "merged" for step in each.record.steps]
    changing = {name for step in merged for name in step.cluster_names}
    for name, task in _tasks(view, answers):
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
    if view.dashboard.forge and not view.dry_run:
        _measure(view, changing)
    view.dashboard.write()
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
    if proposal.state != "open" or not (approver := unattended_approver(view, proposal)):
        return None
    fresh = read_view(view.context)
    approval = Invocation("approve", approver, commit=proposal.head)
    decision = approve(fresh, fresh.find(proposal.record.branch), approval, unattended=True)
    proposal = view.note(fresh.find(proposal.record.branch))
    if proposal.state != "open" or proposal.is_first:
        return decision
    detail = f"It waits for a person. {' '.join(decision.blockers) or decision.rationale}"
    if detail != proposal.standing.detail:
        proposal = view.save(proposal, proposal.after("confirm", detail))
    return Decision(proposals=(proposal.status,))


def _tasks(view: RepoView, answers: dict[str, str]) -> Iterator[Task]:
    """Lazy, so that each task sees what the ones before it did."""
    heads, writes = {each.head for each in view.proposals}, not view.dry_run
    may_skip = writes and not answers and any(each.is_open for each in view.proposals)
    fleet = fleet_digest(view.ws) if may_skip else None
    for proposal in [each for each in view.proposals if not each.is_open]:
        is_continued = any(each.is_open for each in view.children(proposal, "stage"))
        has_stray_branch = proposal.state == "closed" and proposal.has_branch and proposal.own
        if proposal.state == "merged":
            yield proposal.name, partial(verify, view, proposal, answers)
        elif writes and proposal.state == "completed" and is_continued:
            yield proposal.name, partial(roll_back_broken, view, proposal, answers)
        elif writes and (proposal.standing != proposal.stored or has_stray_branch):
            yield proposal.name, partial(_catch_up, view, proposal)
    # What this run has published was drafted on this very base and these very clusters.
    for proposal in [each for each in view.proposals if each.is_open and each.head in heads]:
        if fleet:
            yield proposal.name, partial(recheck_unless_unchanged, view, proposal, fleet)
        else:
            yield proposal.name, partial(recheck, view, proposal, answers, rebase=False)
    for waiting in view.dashboard.content.waiting if writes else ():
        # A policy and a merged proposal ask again by themselves, and a report has to be sent again.
        if waiting.intent.kind == "request" and not (waiting.intent.policy or waiting.reported):
            yield waiting.title, partial(_ask_again, view, waiting, answers)
    for name, policy in view.ws.config.planning.policies.items():
        intent = Intent(request=PlanRequest(policy=name))
        # A wave that is under review is not replaced.
        if policy.auto_merge or not (view.open_for(intent) or open_parts(view, intent)):
            yield f"policy {name}", partial(submit, view, Submission(intent, answers))
    for proposal in list(view.proposals) if writes else ():
        yield proposal.name, partial(merge_unattended, view, proposal)
    if view.forge and writes:
        yield "pull requests", partial(check_those_due, view, view.forge)


def _catch_up(view: RepoView, proposal: Proposal) -> Decision:
    """Store merges and closings that people made on the forge, and finish an interrupted closing."""
    write = view.close if proposal.state == "closed" else view.save
    return Decision(proposals=(write(proposal, proposal.standing).status,))


def _ask_again(view: RepoView, waiting: Waiting, answers: dict[str, str]) -> Decision:
    try:
        return submit(view, Submission(waiting.intent, answers, waiting.requester))
    except BadInput as error:
        view.dashboard.put(waiting.intent, None)
        view.dashboard.note_outcome(waiting.title, Decision().blocked("bad-input", f"{error} It is dropped."))
        return Decision()


def _measure(view: RepoView, changing: set[str]) -> None:
    """For the dashboard, reads the `changing` clusters. The whole fleet is costly, and is read hourly."""
    ws, last = view.ws, view.dashboard.content.measured
    is_due = last is None or ws.clock() - last >= MEASURE_EVERY
    fleet = ws.clusters(ws.config.clusters if is_due else ws.config.clusters.keys() & changing)
    loads = [Load(cluster=name, before=load_of(state)) for name, state in fleet.states.items()]
    view.dashboard.note_loads([*loads, *(Load(cluster=name, before={}) for name in fleet.unscanned)])
    if is_due:
        states = fleet.states.items()
        coverage = {name: coverage_on(view.tree, ws.config, name, state).percent for name, state in states}
        rehearses = ws.config.review.rehearse and ws.config.clusters
        found = rehearse(ws, start_of(view)).losses if rehearses else ()
        losses = {loss.lost: summary_of(loss)[:MAX_SENTENCE] for loss in found}
        view.dashboard.update(measured=ws.clock(), coverage=coverage, losses=losses)
