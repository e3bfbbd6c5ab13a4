"""Follows a merged proposal in the clusters, and opens what must come after it.

It stays `merged` until every move has an outcome and every pull request that must follow exists. So a run
that breaks off, or a rollback that is blocked for now, is taken up by the next run.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from evenkeel.model.decision import Decision
from evenkeel.model.plan import PlanRequest
from evenkeel.model.steps import ids_of
from evenkeel.proposals.commands.comments import post_once
from evenkeel.proposals.commands.submit import rollback, submit
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.intents import Submission
from evenkeel.proposals.ledger import progress_of
from evenkeel.proposals.proposal import Event, Proposal
from evenkeel.proposals.record import Standing
from evenkeel.proposals.text.escape import code, inline
from evenkeel.steps.registry import kind_of


def verify(view: RepoView, proposal: Proposal, answers: Mapping[str, str]) -> Decision:
    moves, seen, details = proposal.moves, dict(proposal.standing.seen), []
    undone = _taken_up(view, proposal, "rollback")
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
            following = Submission(proposal.intent, dict(answers), proposal.record.requester)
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


def roll_back_broken(view: RepoView, proposal: Proposal, answers: Mapping[str, str]) -> Decision | None:
    """A stage that was done is watched until the next is merged, since it can still fail."""
    settled = _taken_up(view, proposal, "rollback")
    settled.update(*(each.intent.moves for each in view.children(proposal, "stage") if each.is_merged))
    broken = [
        step
        for step in proposal.record.steps
        if proposal.status_of(step) == "completed"
        and proposal.stage_after(step)
        and step.ids[0] not in settled
        if progress_of(view, proposal, step, may_time_out=False).status == "failed"
    ]
    return rollback(view, proposal, ids_of(*broken), answers) if broken else None


def _open_what_follows(view: RepoView, proposal: Proposal, answers: Mapping[str, str]) -> Iterator[Decision]:
    record = proposal.record
    failed = {move for move, status in proposal.moves.items() if status == "failed"}
    failed -= _taken_up(view, proposal, "rollback")
    if failed and record.intent.kind != "rollback":
        yield rollback(view, proposal, failed, answers)
    if back := roll_back_broken(view, proposal, answers):
        yield back
    done = [step for step in record.steps if proposal.status_of(step) == "completed"]
    if record.intent.kind == "rollback" and len(done) == len(record.steps):
        yield from _roll_back_earlier_stage(view, proposal, answers)
    done = [step for step in done if not _taken_up(view, proposal, "rollback") & {*step.ids}]
    stage = ids_of(*(step for step in done if proposal.stage_after(step)))
    batch = ids_of(*(step for step in done if kind_of(step).follow_up(view.ws, step)))
    for intent in (proposal.following("stage", stage), proposal.following("batch", batch)):
        if owed := set(intent.moves) - _taken_up(view, proposal, intent.kind):
            old = view.open_for(intent)
            intent = proposal.following(intent.kind, owed.union(old.intent.moves if old else ()))
            yield submit(view, Submission(intent, answers, record.requester))


def _roll_back_earlier_stage(
    view: RepoView, undoing: Proposal, answers: Mapping[str, str]
) -> Iterator[Decision]:
    """Once a stage is undone, the latest one before it that still has an effect is next."""
    moves = set(undoing.intent.moves)
    for undone, earlier in pairwise(view.ancestors(undoing.intent)):
        if undone.intent.kind != "stage":
            return
        moves -= _taken_up(view, earlier, "rollback")
        steps = earlier.steps_named(moves)
        if due := ids_of(*(step for step in steps if progress_of(view, earlier, step).status != "skipped")):
            yield rollback(view, earlier, due, answers, undoing.record.requester)
        moves -= set(due)


def _taken_up(view: RepoView, proposal: Proposal, kind: str) -> set[str]:
    """Moves that have such a pull request, even one that a person has refused."""
    return {move for child in view.children(proposal, kind) for move in child.intent.moves}


def _announce(view: RepoView, proposal: Proposal, final: Standing) -> None:
    """An edit of the body notifies nobody, so the outcome of verification is a comment too."""
    if view.forge is None or proposal.number is None:
        return
    lines = [f"**Verified: {final.state}.** {inline(final.detail[:2000])}", ""]
    lines += [f"- {code(move)}: {status}" for move, status in list(proposal.all_moves.items())[:500]]
    following = (each for each in view.children(proposal, "stage", "batch", "rollback") if each.is_open)
    lines += [f"\nNext, the {each.intent.kind}: {each.url}" for each in following]
    post_once(view.forge, view.git, proposal.number, "verified", "\n".join(lines))
