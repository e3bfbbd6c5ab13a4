"""From an intent, or from a record, to a draft on today's base. It writes nothing."""

from collections.abc import Iterable, Sequence

from evenkeel.model.decision import Decision
from evenkeel.model.errors import Refusal
from evenkeel.model.record import Intent
from evenkeel.proposals import drafting
from evenkeel.proposals.drafting import Draft
from evenkeel.proposals.lifecycle.desk import View
from evenkeel.proposals.lifecycle.drafts import stages, way_back
from evenkeel.proposals.lifecycle.gates import claims
from evenkeel.proposals.lifecycle.ledger import ledger_for
from evenkeel.proposals.lifecycle.proposal import Proposal
from evenkeel.reports import Report


def draft_intent(
    view: View, intent: Intent, own: Proposal | None, accepted: Iterable[str], reports: Sequence[Report] = ()
) -> Draft:
    """Ask afresh. `own` is the open proposal that the result would replace."""
    start = Draft.on(view.tree, accepted, ledger_for(view, intent, own))
    if intent.kind == "request":
        whole = drafting.draft_request(view.ws, start, intent.request, reports)
        return _unclaimed(view, stages.first(view.ws, start, whole))
    return _unclaimed(view, _following(view, start, intent))


def redraft(view: View, proposal: Proposal, accepted: Iterable[str]) -> Draft:
    """Make and check the recorded steps again."""
    record = proposal.record
    start = Draft.on(view.tree, accepted, ledger_for(view, record.intent, proposal, in_turn=True))
    if record.intent.kind in ("stage", "rollback"):
        return _unclaimed(view, _following(view, start, record.intent))
    whole = drafting.draft_steps(view.ws, start, [stages.whole(step) for step in record.steps])
    return _unclaimed(view, stages.first(view.ws, start, whole))


def decision_of(draft: Draft) -> Decision:
    """A revert may have no step, and a step may need no edit: the tree says whether there is work."""
    return draft.evidence.settled(has_work=bool(draft.tree.changes_since(draft.base)))


def _following(view: View, start: Draft, intent: Intent) -> Draft:
    try:
        parent = view.parent_of(intent)
        steps = parent.steps_named(intent.moves)
        if intent.kind == "stage":
            return stages.second(view, start, parent, steps)
        if intent.kind == "rollback":
            return way_back.draft(view, start, parent, steps)
    except Refusal as refusal:
        return start.adding(blockers=[str(refusal)])
    later = [each for step in steps for each in drafting.following(view.ws, step)]
    draft = drafting.draft_steps(view.ws, start, later)
    return draft.stating(rationale=f"Follows {parent.record.branch}. {draft.evidence.rationale}".strip())


def _unclaimed(view: View, draft: Draft) -> Draft:
    return draft.adding(blockers=claims.objections(view, draft))
