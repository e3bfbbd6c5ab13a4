"""Advances every proposal by whatever is due. One that fails does not stop the others.

A merged proposal stays `merged` until every move has an outcome and every pull request that must follow
exists. So a run that breaks off, or a rollback that is blocked for now, is taken up by the next run.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from evenkeel.model.decision import Decision, ProposalStatus
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure
from evenkeel.model.plan import Load, PlanRequest
from evenkeel.model.steps import ids_of
from evenkeel.planning.loads import load_of
from evenkeel.proposals.commands.approve import approve
from evenkeel.proposals.commands.comments import post_once
from evenkeel.proposals.commands.gates import unattended_approver
from evenkeel.proposals.commands.pull_requests import check_those_due
from evenkeel.proposals.commands.recheck import fleet_digest, recheck, recheck_unless_unchanged
from evenkeel.proposals.commands.submit import open_parts, rollback, submit
from evenkeel.proposals.context import RepoView, read_view
from evenkeel.proposals.dashboard import MEASURE_EVERY
from evenkeel.proposals.intents import Answers, Invocation, Submission
from evenkeel.proposals.ledger import progress_of
from evenkeel.proposals.proposal import ANY_STATE, MERGED, OPEN, Event, Proposal
from evenkeel.proposals.record import MAX_SENTENCE, Intent, Standing, Waiting
from evenkeel.proposals.rehearsal import rehearse, start_of
from evenkeel.proposals.store.protocol import ConcurrentRun
from evenkeel.proposals.text.escape import code, inline
from evenkeel.proposals.text.rehearsal import summary_of
from evenkeel.steps.registry import kind_of
from evenkeel.steps.unseen import coverage_on

Task = tuple[str, Callable[[], Decision | None]]


def reconcile(view: RepoView, answers: Answers) -> Decision:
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


def _tasks(view: RepoView, answers: Answers) -> Iterator[Task]:
    """Lazy, so that each task sees what the ones before it did."""
    heads, writes = {each.head for each in view.proposals}, not view.dry_run
    may_skip = writes and not answers and any(each.is_open for each in view.proposals)
    fleet = fleet_digest(view.ws) if may_skip else None
    for proposal in [each for each in view.proposals if not each.is_open]:
        is_continued = any(each.is_open for each in view.children(proposal, "stage"))
        has_stray_branch = proposal.state == "closed" and proposal.has_branch and proposal.own
        if proposal.state == "merged":
            yield proposal.name, partial(_verify, view, proposal, answers)
        elif writes and proposal.state == "completed" and is_continued:
            yield proposal.name, partial(_roll_back_broken, view, proposal, answers)
        elif writes and proposal.state == "completed" and _closed_for_nothing(view, proposal):
            yield proposal.name, partial(_reopen_stage, view, proposal, answers)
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


def _ask_again(view: RepoView, waiting: Waiting, answers: Answers) -> Decision:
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


def _verify(view: RepoView, proposal: Proposal, answers: Answers) -> Decision:
    """Follows a merged proposal in the clusters, and opens what must come after it."""
    moves, seen, details = proposal.moves, dict(proposal.standing.seen), []
    undone = view.taken_up(proposal, "rollback")
    for step in proposal.record.steps:
        status = proposal.status_of(step)
        # A failed step can still complete, until its rollback is opened.
        if status == "waiting" or (status == "failed" and undone.isdisjoint(step.ids)):
            progress = progress_of(view, proposal, step)
            moves |= dict.fromkeys(step.ids, progress.status)
            details.append(progress.detail)
            if progress.is_holding or (progress.status == "completed" and proposal.stage_after(step)):
                seen.setdefault(step.ids[0], view.ws.clock())
            elif progress.status != "completed":
                seen.pop(step.ids[0], None)
    detail = " ".join(dict.fromkeys(details)) or proposal.standing.detail
    standing = proposal.after("watch", detail, moves=moves, seen=seen)
    if view.dry_run:
        return Decision(proposals=(replace(proposal, standing=standing).status,))
    proposal = view.save(proposal, standing)
    opened = list(_open_what_follows(view, proposal, answers))
    owed = [each for each in opened if each.decision in ("blocked", "needs_input")]
    if "waiting" not in moves.values() and not owed:
        event: Event = "fail" if "failed" in moves.values() else "complete"
        if event == "complete" and _prepares_a_drain(proposal):
            following = Submission(proposal.intent, answers, proposal.record.requester)
            opened += (owed := [submit(view, following)])
        final = proposal.after(event, detail)
        _announce(view, proposal, final)
        proposal = view.save(proposal, final)
    asked = Decision(questions=tuple(question for each in owed for question in each.questions))
    return asked.with_reds(red for each in owed for red in each.reds).listing(
        proposal.status, *(status for each in opened for status in each.proposals)
    )


def _prepares_a_drain(proposal: Proposal) -> bool:
    """A wave of copies moves nothing yet, so the drain that began with it goes on by itself."""
    record = proposal.record
    has_copies = any(step.keeps_source for step in record.steps)
    return proposal.is_first and isinstance(record.intent.request, PlanRequest) and has_copies


def _roll_back_broken(view: RepoView, proposal: Proposal, answers: Answers) -> Decision | None:
    """A stage that was done is watched until the next is merged, since it can still fail."""
    settled = view.taken_up(proposal, "rollback") | view.taken_up(proposal, "stage", MERGED)
    broken = [
        step
        for step in proposal.record.steps
        if proposal.status_of(step) == "completed"
        and proposal.stage_after(step)
        and step.ids[0] not in settled
        if progress_of(view, proposal, step, may_time_out=False).status == "failed"
    ]
    return rollback(view, proposal, ids_of(*broken), answers) if broken else None


def _closed_for_nothing(view: RepoView, proposal: Proposal) -> set[str]:
    """The moves whose next stage was closed for a rollback that was then refused."""
    refused = view.taken_up(proposal, "rollback") - view.taken_up(proposal, "rollback", OPEN | MERGED)
    going_on = view.taken_up(proposal, "stage", ANY_STATE - {"closed"})
    return refused & view.taken_up(proposal, "stage") - going_on


def _reopen_stage(view: RepoView, proposal: Proposal, answers: Answers) -> Decision:
    intent = proposal.following("stage", _closed_for_nothing(view, proposal))
    return submit(view, Submission(intent, answers, proposal.record.requester))


def _open_what_follows(view: RepoView, proposal: Proposal, answers: Answers) -> Iterator[Decision]:
    record = proposal.record
    failed = {move for move, status in proposal.moves.items() if status == "failed"}
    failed -= view.taken_up(proposal, "rollback")
    if failed and record.intent.kind != "rollback":
        yield rollback(view, proposal, failed, answers)
    if back := _roll_back_broken(view, proposal, answers):
        yield back
    done = [step for step in record.steps if proposal.status_of(step) == "completed"]
    if record.intent.kind == "rollback" and len(done) == len(record.steps):
        yield from _roll_back_earlier_stage(view, proposal, answers)
    # A refused rollback leaves the move standing, and a singleton that it has stopped has to start again.
    undone = view.taken_up(proposal, "rollback", OPEN | MERGED)
    done = [step for step in done if undone.isdisjoint(step.ids)]
    stage = ids_of(*(step for step in done if proposal.stage_after(step)))
    batch = ids_of(*(step for step in done if kind_of(step).follow_up(view.ws, step)))
    for intent in (proposal.following("stage", stage), proposal.following("batch", batch)):
        if owed := set(intent.moves) - view.taken_up(proposal, intent.kind):
            old = view.open_for(intent)
            intent = proposal.following(intent.kind, owed.union(old.intent.moves if old else ()))
            yield submit(view, Submission(intent, answers, record.requester))


def _roll_back_earlier_stage(view: RepoView, undoing: Proposal, answers: Answers) -> Iterator[Decision]:
    """Once a stage is undone, the latest one before it that still has an effect is next."""
    moves = set(undoing.intent.moves)
    for undone, earlier in pairwise(view.ancestors(undoing.intent)):
        if undone.intent.kind != "stage":
            return
        moves -= view.taken_up(earlier, "rollback")
        steps = earlier.steps_named(moves)
        if due := ids_of(*(step for step in steps if progress_of(view, earlier, step).status != "skipped")):
            yield rollback(view, earlier, due, answers, undoing.record.requester)
        moves -= set(due)


def _announce(view: RepoView, proposal: Proposal, final: Standing) -> None:
    """An edit of the body notifies nobody, so the outcome of verification is a comment too."""
    if view.forge is None:
        return
    lines = [f"**Verified: {final.state}.** {inline(final.detail[:2000])}", ""]
    lines += [f"- {code(move)}: {status}" for move, status in list(proposal.all_moves.items())[:500]]
    following = (each for each in view.children(proposal, "stage", "batch", "rollback") if each.is_open)
    lines += [f"\nNext, the {each.intent.kind}: {each.url}" for each in following]
    post_once(view.forge, view.git, proposal.number, "verified", "\n".join(lines))
