"""What other proposals mean for this one: their claims, refusals and past moves, and how far each is."""

from collections.abc import Iterator

from evenkeel.model.base import show_duration
from evenkeel.model.config.planning import UnattendedPolicy
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Ledger, PastMove, Progress
from evenkeel.model.plan import PlanRequest
from evenkeel.model.steps import Step, workload_claim
from evenkeel.proposals.context import RepoView
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.record import Intent, MoveStatus
from evenkeel.steps.draft import Draft
from evenkeel.steps.registry import kind_of


def ledger_for(view: RepoView, intent: Intent, own: Proposal | None, *, in_turn: bool = False) -> Ledger:
    """Leaves out the proposal's own claims, and those on the same moves by the proposals that it continues.

    With `in_turn`, open proposals that came after `own` do not count. They left room for it; and where
    two runs raced and did not, the older one goes first instead of each blocking the other.
    """
    line = {each.record.id for each in view.ancestors(intent)}
    promised: list[Step] = []
    later = False
    for proposal in view.proposals:
        if own and proposal.record.id == own.record.id:
            later = in_turn
        elif not (later and proposal.state in ("open", "held")):
            related = proposal.record.id in line or proposal.intent.parent in line
            shared = set(intent.moves if related else ())
            promised += [step for step in _claimed(view, proposal) if shared.isdisjoint(step.ids)]
    refused = [step for proposal in view.proposals for step in _refused(proposal)]
    history = [move for proposal in view.proposals for move in _past_moves(view, proposal)]
    history.sort(key=lambda move: move.merged_at)
    unmerged = tuple(step for each in view.proposals if each.is_open for step in each.record.steps)
    return Ledger(tuple(promised), tuple(refused), tuple(history), *_drains(view, intent), unmerged)


def _plan_of(view: RepoView, intent: Intent) -> PlanRequest | UnattendedPolicy | None:
    if not isinstance(intent.request, PlanRequest):
        return None
    return view.ws.config.planning.policies.get(intent.policy or "", intent.request)


def _drains(view: RepoView, intent: Intent) -> tuple[dict[str, str], dict[str, str]]:
    """The clusters that count as cordoned. A restore ends that, and gets the drains' answers instead."""
    emptied: dict[str, str] = {}
    answers: dict[str, str] = {}
    for proposal in view.proposals:
        stands = proposal.is_open or (proposal.is_merged and proposal.state != "rolled_back")
        if not (stands and proposal.is_first and (plan := _plan_of(view, proposal.intent))):
            continue
        transfers = [each for step in proposal.record.steps for each in step.transfers]
        whole = all(each == "*" for each in plan.scope.namespaces)
        if plan.objective in ("drain", "failover") and whole:
            done = "drained" if plan.objective == "drain" else "failed over"
            words = f"was {done}" if proposal.is_merged else f"is being {done}"
            emptied |= {each.source: words for each in transfers if each.source in plan.clusters}
        if plan.objective == "drain":
            answers |= proposal.record.answers
        elif plan.objective == "restore" and proposal.is_merged:
            for each in transfers:
                emptied.pop(each.target, None)
    if (own := _plan_of(view, intent)) and own.objective == "restore":
        return {}, answers
    return emptied, {}


def _claimed(view: RepoView, proposal: Proposal) -> Iterator[Step]:
    if proposal.is_open:
        yield from proposal.record.steps
    elif proposal.state == "merged":
        for step in proposal.record.steps:
            if _status_today(view, proposal, step) == "waiting" and not _next_stages(view, proposal, step):
                yield step


def _refused(proposal: Proposal) -> Iterator[Step]:
    if proposal.intent.kind == "rollback":
        return
    for step in proposal.record.steps:
        if proposal.state == "aborted" or proposal.status_of(step) in ("failed", "canceled", "rolled_back"):
            yield proposal.record.in_full(step)


def _past_moves(view: RepoView, proposal: Proposal) -> Iterator[PastMove]:
    record, merged_at = proposal.record, proposal.standing.since
    if not proposal.is_merged or merged_at is None or record.intent.kind in ("stage", "rollback"):
        return
    for step in record.steps:
        for transfer in record.in_full(step).history:
            yield PastMove(
                *transfer[:3],
                merged_at,
                _status_today(view, proposal, step),
                record.branch,
                record.intent.policy,
                record.objective,
                record.arrivals.get(transfer.id),
                transfer.replicas,
            )


def _status_today(view: RepoView, proposal: Proposal, step: Step) -> MoveStatus:
    """Asks the clusters, so that a finished move frees its claim even where nobody runs `reconcile`."""
    status = proposal.status_of(step)
    if status == "waiting" and proposal.state == "merged":
        status = progress_of(view, proposal, step).status
    if status != "completed" or not proposal.stage_after(step):
        return status
    for later in _next_stages(view, proposal, step):
        if later.is_merged:
            return _status_today(view, later, later.steps_named(step.ids)[0])
        return "waiting" if later.is_open else "canceled"
    return "waiting" if proposal.state == "merged" else "canceled"


def _next_stages(view: RepoView, proposal: Proposal, step: Step) -> list[Proposal]:
    return [each for each in view.children(proposal, "stage") if each.steps_named(step.ids)][::-1]


def claimed_by(draft: Draft) -> set[str]:
    along = {workload_claim(move.workload, move.source) for move in draft.evidence.moves}
    return along.union(*(step.claims for step in draft.steps))


def blocked_if_claimed(view: RepoView, draft: Draft) -> Draft:
    """Adds a red for each other proposal that claims a workload or managed cluster which it changes."""
    wanted, lost = claimed_by(draft), {step.lost_cluster for step in draft.steps}
    promised = draft.ledger.after_loss([*filter(None, lost)]).promised
    reasons = [
        f"{other.name} already claims {', '.join(sorted(both))}. "
        + ("Approve or abort it first." if other.is_open else "Wait until it is verified, or abort it.")
        for other in view.proposals
        for step in other.record.steps
        if (other.is_open or other.state == "merged")
        and (both := wanted & other.record.in_full(step).claims)
        and any(step is each for each in promised)
    ]
    return draft.blocked("claimed", *reasons)


def progress_of(view: RepoView, proposal: Proposal, step: Step, *, may_time_out: bool = True) -> Progress:
    ws, kind = view.ws, kind_of(step)
    try:
        merge = view.merge_of(proposal)
    except Refusal as refusal:
        # The merge may be newer than this run's view of the base.
        return Progress("waiting", str(refusal))
    try:
        deadline = kind.deadline(ws, step)
    except Refusal as refusal:
        return Progress("skipped", str(refusal))
    progress = kind.observe(ws, step, merge)
    due = (merge.merged_at or ws.clock()) + deadline.timeout
    # Only state that was read after the deadline shows that it was missed.
    missed = ws.clock() >= due and all(
        state and (state.origin == "live" or (state.taken_at and state.taken_at >= due))
        for state in deadline.states
    )
    # A step that is in effect and only has to hold for a while is not late.
    if may_time_out and missed and progress.status == "waiting" and not progress.is_holding:
        late = f"Not done {show_duration(deadline.timeout)} after the merge."
        return Progress("failed", f"{late} {progress.detail}")
    return progress
