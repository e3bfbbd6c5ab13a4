"""Plans the fleet and drafts the first wave. A move that fails once it is edited goes back to the planner.

A drain `--to` one cluster begins with copies of what the apps need and that cluster lacks.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.model.decision import Blocker, Evidence
from evenkeel.model.plan import Load, PlannedMove, PlanRequest, Wave
from evenkeel.model.reports import CapacityReport
from evenkeel.model.steps import Step
from evenkeel.model.wording import listed
from evenkeel.planning.candidates import candidates_of
from evenkeel.planning.context import PlanContext, spec_of
from evenkeel.planning.groundwork import NO_GROUNDWORK, Groundwork, NeedsSurvey, Parcel
from evenkeel.planning.inhabitants import Inhabitants
from evenkeel.planning.loads import demand_of, in_plain_units, loads_after
from evenkeel.planning.planner import Plan, make_plan
from evenkeel.planning.policies import Allowance, allowance_for
from evenkeel.planning.search.checker import MoveChecker, Verdict
from evenkeel.proposals.drafting.plans.inputs import checker_of, context_of, disagreements, reported_loads
from evenkeel.proposals.drafting.plans.unknowns import with_losses, with_unknowns
from evenkeel.steps.batches import draft_all
from evenkeel.steps.copy import CopyStep, draft_copy
from evenkeel.steps.draft import Draft
from evenkeel.steps.registry import kind_of

# Each failed edit costs renders. Past this many, the plan keeps to the moves that were proved.
MAX_FAILED_EDITS = 40


def draft_plan(ws: Workspace, draft: Draft, request: PlanRequest, reports: Sequence[CapacityReport]) -> Draft:
    spec = spec_of(request, ws.config)
    if not ws.config.clusters:
        return draft
    allowed = allowance_for(spec, ws.config, draft.ledger, ws.clock())
    if allowed.hold:
        return draft.held(spec, allowed)

    reported, high = reported_loads(reports, ws), ws.config.policy.high
    context = context_of(ws, draft, spec, reported.notes)
    if reports and spec.objective == "relieve":
        context = replace(context, flagged=reported.above(high))
        reported.notes.extend(disagreements(reported, context.fleet, high))
    elif reports:
        reported.notes.append(
            f"Reports say where to relieve. The objective {spec.objective} does not use them."
        )

    plan, drafted = _plan_and_draft(ws, draft, context, allowed)
    loads, unscanned = _loads_shown(drafted, plan, high), [*context.fleet.unscanned]
    drafted = drafted.adding(Evidence(notes=reported.notes, unscanned=unscanned, loads=loads) + plan.evidence)
    drafted = with_losses(ws, drafted, context)
    return with_unknowns(drafted, context, reported.questions, has_work=drafted.steps != draft.steps)


def _plan_and_draft(
    ws: Workspace, draft: Draft, context: PlanContext, allowed: Allowance
) -> tuple[Plan, Draft]:
    copies = draft_groundwork(ws, draft, context)
    if (ground := copies.groundwork).comes_first:
        checker = replace(checker_of(ws, copies.last), defers_questions=True)
        starting = (each for each in copies.last.handovers if each.needs_room)
        context = replace(context, promised=(*context.promised, *starting))
        return make_plan(context, checker, allowed, ground), copies.first
    checker = checker_of(ws, draft)
    proved, waiting = set[Step](), list[Blocker]()
    while True:
        plan = make_plan(context, checker, allowed, ground)
        if drafted := _draft_wave(ws, draft, plan, checker, proved, waiting):
            return plan, drafted.adding(Evidence(blockers=waiting if drafted.steps == draft.steps else ()))
        if len(checker.refuted) >= MAX_FAILED_EDITS:
            checker.only = proved


def _draft_wave(
    ws: Workspace, draft: Draft, plan: Plan, checker: MoveChecker, proved: set[Step], waiting: list[Blocker]
) -> Draft | None:
    """None where an edit showed something that the planner did not know. It is recorded in the checker.

    `waiting` gets the diffs that a person has to merge in another repo, of moves that nothing else holds up.
    """
    planned = {each.step.model_copy(update={"reason": each.reason}): each for each in plan.first_wave}
    start, surprises = len(draft.transitions), []

    def take(draft: Draft, step: Step) -> Draft:
        moved = (move for each in draft.transitions[start:] for move in each.handovers if move.leaves)
        gone = {(move.ref, move.source.name) for move in moved}
        if step.transfers and gone.issuperset(each[:2] for each in step.transfers):
            return draft  # A placement that moves several workloads at once has taken these along.
        return kind_of(step).draft(ws, draft, step)

    def settle(draft: Draft, taken: Step, tried: Draft) -> Draft:
        step = planned[taken].step
        if tried is draft:
            return draft
        if not (new := tried.objections_since(draft)).is_green:
            checker.refuted[step] = Verdict(tuple(each.text for each in new.blockers), tuple(new.questions))
            surprises.append(step)
            if not new.questions and all(each.rule == "other-repo" for each in new.blockers):
                waiting.extend(new.blockers)
            return draft
        needs = demand_of(chain(*(each.handovers for each in tried.transitions[len(draft.transitions) :])))
        known = checker.measured.get(step, {})
        if needs != planned[taken].needs and any(size > known.get(name, 0) for name, size in needs.items()):
            checker.measured[step] = needs
            surprises.append(step)
        return tried

    drafted = draft_all(ws, draft, [*planned], take, settle)
    proved.update(each.step for each in plan.first_wave if each.step not in checker.refuted)
    return None if surprises else drafted


def _loads_shown(drafted: Draft, plan: Plan, high: float) -> list[Load]:
    """The clusters that this wave touches, and the full ones that it does not."""
    touched = {load.cluster: load for load in loads_after(drafted.handovers)}
    full = [
        Load(cluster=load.cluster, before=load.before, after=load.before)
        for load in (plan.evidence.plan.loads if plan.evidence.plan else ())
        if load.cluster not in touched and max(load.before.values(), default=0) > high
    ]
    return [*touched.values(), *full]


class DraftedCopies(NamedTuple):
    groundwork: Groundwork
    first: Draft
    """With the copies that are due now."""
    last: Draft
    """With all of them, as the apps will find the target."""


def draft_groundwork(ws: Workspace, start: Draft, context: PlanContext) -> DraftedCopies:
    spec, states = context.spec, context.fleet.states
    if spec.objective != "drain" or len(spec.targets) != 1 or (target := spec.targets[0]) not in states:
        return DraftedCopies(NO_GROUNDWORK, start, start)
    first, last, waves = start, start, list[Wave]()
    awaited, to_supply = list[str](), list[str]()
    for source in (name for name in spec.named if name in states):
        declared = context.declared([source, target])
        ours, theirs = (Inhabitants(context, name, declared[name]) for name in (source, target))
        survey = NeedsSurvey(ours, theirs)
        for unit in candidates_of(context, source, declared[source]).units:
            survey.follow(unit.workloads)
        awaited += survey.awaited
        to_supply += survey.to_supply.values()
        for _, parcels in groupby(sorted(survey.depths, key=survey.depths.__getitem__), survey.depths.get):
            moves = []
            for step in filter(None, (_step(ws, last, survey, each) for each in parcels)):
                tried = draft_copy(ws, last, step)
                if reason := _why_not(survey, step, last, tried):
                    to_supply.append(f"Give {target} {listed(step.workloads)}. No copy is made. {reason}")
                    continue
                if waves or awaited:
                    due = tried.objections_since(last)
                    to_supply += [each.text for each in due.blockers]
                    to_supply += [f"Answer {each.id}: {each.text}" for each in due.questions]
                needs = in_plain_units(demand_of(tried.transitions[-1].handovers))
                ends = {"workloads": step.workloads, "from": source, "to": target, "copy": True}
                moves.append(PlannedMove.model_validate(ends | {"reason": step.reason, "headroom": needs}))
                last = tried
            first = first if waves or awaited else last
            waves += [Wave(moves=tuple(moves))] * bool(moves)
    ground = Groundwork(tuple(waves), tuple(awaited), tuple(to_supply))
    return DraftedCopies(ground, start if awaited else first, last)


def _step(ws: Workspace, draft: Draft, survey: NeedsSurvey, parcel: Parcel) -> CopyStep | None:
    """Without what an earlier copy has brought along, from the same folder or sync."""
    source, target = survey.source.source, survey.target.source
    there = delivery.declared(draft.tree, ws.config, target)
    workloads, objects = (tuple(ref for ref in refs if ref not in there) for refs in parcel)
    if not workloads and not objects:
        return None
    reason = f"{survey.users[parcel]} needs it."
    return CopyStep(
        workloads=workloads + objects, podless=objects, source=source, target=target, reason=reason
    )


def _why_not(survey: NeedsSurvey, step: CopyStep, before: Draft, tried: Draft) -> str:
    if any(each.kind == step.kind and each.ids == step.ids for each in before.ledger.refused):
        return "One was aborted or rolled back."
    # A copy that a person has to merge in another repo keeps its place in the order.
    blockers = tried.objections_since(before).blockers
    if reasons := [each.text for each in blockers if each.rule != "other-repo"]:
        return " ".join(reasons)
    moves = tried.transitions[-1].handovers
    copied = (each.ref for each in moves if each.ref.kind not in ("DaemonSet", "Job"))
    apps = [ref for ref in copied if ref not in step.workloads and not survey.source.why_addon(ref)]
    return f"It is placed together with {listed(apps)}, which would then run twice." if apps else ""
