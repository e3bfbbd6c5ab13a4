"""The objective `rightsize`: new requests for the workloads that gain most, as far as each is green."""

from collections.abc import Sequence

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.pods import Resources, add_into
from evenkeel.kinds.table import kind_at
from evenkeel.model.cluster import ClusterState, Fleet
from evenkeel.model.decision import Evidence, Exclusion
from evenkeel.model.errors import BadInput, OutsideFailure
from evenkeel.model.objects import pod_template
from evenkeel.model.plan import Load, PlanRequest, PlanSummary
from evenkeel.model.quantity import GIB
from evenkeel.model.reports import Resize, SizingReport
from evenkeel.model.steps import Step
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, sized
from evenkeel.planning.context import PlanSpec, spec_of
from evenkeel.planning.loads import load_with, shares, totals_of
from evenkeel.planning.policies import allowance_for
from evenkeel.planning.rightsizing import VPA, resizes_for
from evenkeel.steps.batches import draft_all
from evenkeel.steps.draft import Draft
from evenkeel.steps.in_place import view_of
from evenkeel.steps.rightsize.kind import ResizeStep
from evenkeel.steps.rightsize.sources import SizingAdvice, measured, reported

# Each costs renders, so a fleet where few edits are possible must not try them all.
MAX_FAILED_EDITS = 40
_USUAL_CLUSTER = {"cpu": 100_000, "memory": 400 * GIB}


def draft_rightsize(
    ws: Workspace, draft: Draft, request: PlanRequest, reports: Sequence[SizingReport]
) -> Draft:
    spec = spec_of(request, ws.config)
    allowed = allowance_for(spec, ws.config, draft.ledger, ws.clock())
    if allowed.hold:
        return draft.held(spec, allowed)
    advice, notes = reported(ws, reports, spec.named)
    fleet = ws.clusters(name for name in spec.named or spec.clusters if name in advice or not reports)
    has_prometheus, states = ws.config.planning.usage.prometheus, fleet.states
    if not reports:
        if states and not has_prometheus and not any(each.of(VPA) for each in states.values()):
            raise BadInput(
                "Right-sizing needs figures of use: a KRR report (--report), a Prometheus "
                "(`planning.usage.prometheus`), or VerticalPodAutoscalers in the clusters."
            )
        advice = {name: measured(ws, name, state) for name, state in states.items()}
    steps, advised = list[ResizeStep](), [name for name in (*states, *fleet.unscanned) if name in advice]
    draft = draft.adding(Evidence(notes=notes, unscanned=[*fleet.unscanned]))
    for name in advised:
        found, left_out = resize_steps(ws, draft.tree, name, advice[name], spec)
        steps, draft = [*steps, *found], draft.adding(Evidence(exclusions=left_out))
    steps.sort(key=lambda step: (-_weight(step, states.get(step.cluster)), step.cluster, step.workload))
    draft, waiting = _with_steps(ws, draft, steps, spec, allowed.canary or allowed.moves)
    gaps = {} if reports else _without_figures(ws, fleet, advice)
    for name, text in gaps.items():
        # A cluster without VPAs is a choice. One that is missing from Prometheus is a fault.
        if draft.steps or not (name in fleet.unscanned or has_prometheus):
            draft = draft.adding(Evidence(notes=[text]))
        else:
            draft = draft.with_remarks([Remark("unknown", "unscanned", f"{text} Go on without it?")], name)
    resizes = draft.evidence.resizes
    resized = {each.cluster for each in resizes}
    loads = tuple(load_once_resized(name, states[name], resizes) for name in states if name in resized)
    is_complete = not waiting and not gaps and bool(advice)
    plan = PlanSummary(objective=spec.objective, policy=spec.policy, complete=is_complete, loads=loads)
    if resizes:
        rationale = _rationale(resizes, waiting)
    elif draft.evidence.exclusions:
        rationale = "No request is changed. The reason is given for each workload that is left out."
    elif any(spec.covers(ref.namespace) for name in advised for ref in advice[name].by_workload):
        rationale = "No measured request is worth changing."
    else:
        rationale = "There are no figures of use for these workloads, so no request was judged."
    return draft.adding(Evidence(rationale=rationale, loads=loads, plan=plan))


def _without_figures(ws: Workspace, fleet: Fleet, advice: dict[str, SizingAdvice]) -> dict[str, str]:
    """Why each cluster for which nothing was measured is so."""
    gaps = {name: f"{name} cannot be read ({why.rstrip('.')})" for name, why in fleet.unscanned.items()}
    usage = ws.config.planning.usage
    for name in (name for name, found in advice.items() if not found.by_workload and not found.left_out):
        gaps[name] = (
            f"Prometheus has no series of the workloads of {name} with its name or an alias in the label "
            f"`{usage.cluster_label}`"
            if usage.prometheus
            else f"No VerticalPodAutoscaler on {name} has a recommendation"
        )
    return {name: f"{why}, so it is not right-sized." for name, why in gaps.items()}


def resize_steps(
    ws: Workspace, tree: Tree, cluster: str, advice: SizingAdvice, spec: PlanSpec
) -> tuple[list[ResizeStep], list[Exclusion]]:
    """What the advice comes to on a cluster, before any edit or check of room."""
    steps, reasons = [], [(ref, why) for ref, why in advice.left_out.items() if spec.covers(ref.namespace)]
    for ref, some in sorted(advice.by_workload.items()):
        if not spec.covers(ref.namespace):
            continue
        view = view_of(ws, tree, cluster, ref)
        if not kind_at(ref.kind_key).editable:
            reasons.append((ref, f"A {ref.kind} is not right-sized."))
        elif not pod_template(view.objects.get(ref, {})):
            reasons.append((ref, f"{some[0].origin} names it, and the repo declares no pod template for it."))
        else:
            sizing = resizes_for(view.objects[ref], view, some, ws.clock())
            reasons += ((ref, why) for why in sizing.left_out)
            if sizing.resizes:
                steps.append(ResizeStep(cluster=cluster, workload=ref, resizes=sizing.resizes))
    return steps, [Exclusion(workload=ref, reason=why, cluster=cluster) for ref, why in reasons]


def room_gained(resizes: Sequence[Resize]) -> Resources:
    total: Resources = {}
    for each in resizes:
        add_into(total, {each.resource: round(each.gained * (1000 if each.resource == "cpu" else GIB))})
    return total


def _with_steps(
    ws: Workspace, draft: Draft, steps: Sequence[ResizeStep], spec: PlanSpec, most: int
) -> tuple[Draft, int]:
    """The draft, and how many steps wait for a later run. One in doubt does not hold up the others."""
    start, doubtful, excluded = len(draft.steps), list[Draft](), list[Exclusion]()

    def settle(before: Draft, step: Step, after: Draft) -> Draft:
        assert isinstance(step, ResizeStep)
        new = after.objections_since(before)
        # Without the cluster's state no step can be green, so all are shown, with their questions.
        if new.is_green or (not new.blockers and ws.clusters([step.cluster]).unscanned):
            return after
        doubtful.append(after)
        reason = after.reasons_since(before)
        excluded.append(Exclusion(workload=step.workload, reason=reason, cluster=step.cluster))
        return before

    waiting = []
    for step in steps:
        if reason := _held_back(ws, draft, step, spec):
            excluded.append(Exclusion(workload=step.workload, reason=reason, cluster=step.cluster))
        else:
            waiting.append(step)
    while waiting and (room := start + most - len(draft.steps)) > 0 and len(doubtful) < MAX_FAILED_EDITS:
        draft, waiting = draft_all(ws, draft, waiting[:room], settle=settle), waiting[room:]
    # With nothing green to propose, the result is that of the step that came nearest.
    if len(draft.steps) == start and doubtful:
        draft = min(doubtful, key=lambda each: len(each.evidence.blockers))
    return draft.adding(Evidence(exclusions=excluded)), len(waiting)


def _held_back(ws: Workspace, draft: Draft, step: ResizeStep, spec: PlanSpec) -> str:
    ledger = draft.ledger
    if any(not step.claims.isdisjoint(each.claims) for each in ledger.promised):
        return "Another proposal already changes it."
    refused = (each for each in ledger.refused if isinstance(each, ResizeStep) and each.ids == step.ids)
    if _sizes(step) in map(_sizes, refused):
        return "The same requests were aborted or rolled back before."
    earlier = (each for each in ledger.history if (each.target, each.workload) in step.subjects)
    if any(ws.clock() - each.merged_at < spec.cooldown for each in earlier):
        return "It was moved or resized a short while ago, so its figures are not settled."
    return ""


def _sizes(step: ResizeStep) -> set[tuple[str, str, str]]:
    return {(each.container, each.resource, each.after) for each in step.resizes}


def _weight(step: ResizeStep, state: ClusterState | None) -> float:
    """The largest share of the cluster that it gains, or that it lacks."""
    capacity = totals_of(state).capacity if state else _USUAL_CLUSTER
    return max(abs(value) / (capacity.get(name) or 1) for name, value in room_gained(step.resizes).items())


def load_once_resized(name: str, state: ClusterState, resizes: Sequence[Resize]) -> Load:
    gained = room_gained([each for each in resizes if each.cluster == name])
    return load_with(name, state, {resource: -value for resource, value in gained.items()})


def _rationale(resizes: Sequence[Resize], waiting: int) -> str:
    gained = room_gained(resizes)
    freed, taken = (
        {name: sign * value for name, value in gained.items() if sign * value > 0} for sign in (1, -1)
    )
    effects = [f"{verb} {sized(some)}" for verb, some in (("frees", freed), ("takes", taken)) if some]
    count = counted(len({(each.cluster, each.workload) for each in resizes}), "workload")
    later = f" {counted(waiting, 'more workload')} can follow in a later run." if waiting else ""
    return f"Right-sizing {count} {' and '.join(effects) or 'leaves the load as it is'}.{later}"


def with_hint(ws: Workspace, draft: Draft, request: PlanRequest, reports: Sequence[SizingReport]) -> Draft:
    """Tells a plan for relief if smaller requests would do its job. No edit is made or checked."""
    spec, plan, high = spec_of(request, ws.config), draft.evidence.plan, ws.config.policy.high
    loads = {each.cluster: each.before for each in (plan.loads if plan else ())}
    full = [name for name, load in loads.items() if max(load.values(), default=0) > high]
    try:
        advice = reported(ws, reports, spec.named or full)[0] if full else {}
        for name, state in ws.clusters(name for name in full if name in ws.config.clusters).states.items():
            found = advice.get(name, SizingAdvice()) if reports else measured(ws, name, state)
            steps, _ = resize_steps(ws, draft.base, name, found, spec)
            resizes = [each for step in steps for each in step.resizes]
            if resizes and max((after := load_once_resized(name, state, resizes).after).values()) <= high:
                draft = draft.with_rationale(
                    f"Right-sizing would do the job with no move, and leave {name} at {shares(after)}: "
                    f"see `evenkeel plan --objective rightsize --cluster {name}`."
                )
    except (BadInput, OutsideFailure) as error:
        return draft.adding(Evidence(notes=[f"Whether right-sizing would do the job is not known. {error}"]))
    return draft
