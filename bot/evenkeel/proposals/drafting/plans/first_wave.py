"""Plans the fleet, drafts the first wave, and says what the plan cannot vouch for.

A move that fails once it is edited goes back to the planner. A drain `--to` one cluster begins with copies of
what the apps need and that cluster lacks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter

from evenkeel import delivery
from evenkeel.checks.serving.routes import route_paths
from evenkeel.delivery.placement import Delivery
from evenkeel.delivery.syncs.argocd import application
from evenkeel.delivery.syncs.argocd.application import IN_CLUSTER, destination_of
from evenkeel.fleet.workspace import Workspace
from evenkeel.graph.cluster import Graph
from evenkeel.graph.references import hosts_of, is_entrance, route_kinds, services_behind
from evenkeel.model.base import show_duration
from evenkeel.model.cache import grouped
from evenkeel.model.decision import Blocker, Evidence, Question
from evenkeel.model.objects import Manifest, Ref, dig, ref_of
from evenkeel.model.plan import Load, PlannedMove, PlanRequest, Wave
from evenkeel.model.reports import CapacityReport
from evenkeel.model.steps import Step
from evenkeel.model.verdict import Remark, stable_id
from evenkeel.model.wording import listed, sorted_list
from evenkeel.planning.candidates import Inhabitants, candidates_of
from evenkeel.planning.context import PlanContext, spec_of
from evenkeel.planning.groundwork import NO_GROUNDWORK, Groundwork, NeedsSurvey, Parcel
from evenkeel.planning.loads import demand_of, in_plain_units, loads_after
from evenkeel.planning.planner import Plan, make_plan, unread
from evenkeel.planning.policies import Allowance, allowance_for
from evenkeel.planning.search.checker import MoveChecker, Verdict
from evenkeel.proposals.drafting.plans.inputs import checker_of, context_of, disagreements, reported_loads
from evenkeel.steps.batches import draft_all
from evenkeel.steps.copy import CopyStep, draft_copy
from evenkeel.steps.draft import Draft
from evenkeel.steps.judging import graph_of
from evenkeel.steps.registry import kind_of
from evenkeel.steps.reroute import with_reroute

# Each failed edit costs renders. Past this many, the plan keeps to the moves that were proved.
MAX_FAILED_EDITS = 40


def draft_plan(ws: Workspace, draft: Draft, request: PlanRequest, reports: Sequence[CapacityReport]) -> Draft:
    spec = spec_of(request, ws.config)
    if not ws.config.clusters:
        return draft
    draft = replace(draft, ledger=draft.ledger.after_loss(spec.lost))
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
    drafted = _with_losses(ws, drafted, context)
    return _with_unknowns(drafted, context, reported.questions, has_work=drafted.steps != draft.steps)


def _plan_and_draft(
    ws: Workspace, draft: Draft, context: PlanContext, allowed: Allowance
) -> tuple[Plan, Draft]:
    ground, with_due_copies, with_all_copies = _draft_groundwork(ws, draft, context)
    if ground.comes_first:
        checker = replace(checker_of(ws, with_all_copies), defers_questions=True)
        starting = (each for each in with_all_copies.handovers if each.needs_room)
        context = replace(context, promised=(*context.promised, *starting))
        return make_plan(context, checker, allowed, ground), with_due_copies
    checker = replace(checker_of(ws, draft), counts_on_room=context.spec.objective != "restore")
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


def _draft_groundwork(ws: Workspace, start: Draft, context: PlanContext) -> tuple[Groundwork, Draft, Draft]:
    """Also a draft with the copies that are due now, and one with all, as the apps will find the target."""
    spec, states = context.spec, context.fleet.states
    if spec.objective != "drain" or len(spec.targets) != 1 or (target := spec.targets[0]) not in states:
        return NO_GROUNDWORK, start, start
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
    return ground, start if awaited else first, last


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


def _with_unknowns(
    draft: Draft, context: PlanContext, from_reports: list[Question], *, has_work: bool
) -> Draft:
    """Questions where nothing moves, and otherwise risks: one cluster never holds up another."""
    stale = _stale(context)
    # Where a move was tried, its checks have asked about old state already.
    found = has_work or draft.evidence.questions or draft.evidence.blockers
    unknowns = [*from_reports, *_missed(context, [] if found else stale)]
    unanswered = [question for question in unknowns if question.id not in draft.accepted]
    accepted = [question for question in unknowns if question.id in draft.accepted]
    notes = [f"The state of {listed(stale)} is older than policy.max_state_age."] if stale else []
    draft = draft.adding(Evidence(accepted=accepted, notes=notes))
    if has_work:
        return draft.adding(Evidence(risks=[question.text for question in unanswered]))
    if context.spec.objective == "drain" and not unanswered:
        # No answer can make a cluster empty.
        unseen = [name for name in context.spec.named if name in context.fleet.unscanned]
        return draft.blocked("unscanned", *(f"{name} cannot be drained unseen." for name in unseen))
    if unanswered and not found:
        rationale = "No move can be chosen without the present state of the cluster."
        draft = replace(draft, evidence=replace(draft.evidence, rationale=rationale))
    return draft.adding(Evidence(questions=unanswered))


def _stale(context: PlanContext) -> list[str]:
    oldest = context.now - context.config.policy.max_state_age
    return [
        name
        for name, state in context.fleet.states.items()
        if state.taken_at and state.taken_at < oldest and name not in context.spec.lost
    ]


def _missed(context: PlanContext, stale: list[str]) -> Iterator[Question]:
    fleet, spec = context.fleet, context.spec
    if context.flagged is not None:
        wanted, matter = sorted(context.flagged), "is above policy.high in the report"
    elif spec.named:
        wanted, matter = list(spec.named), "was named"
    else:
        wanted, matter = [] if fleet.states.keys() - set(stale) else list(spec.clusters), "is in scope"
    limit = show_duration(context.config.policy.max_state_age)
    for name in wanted:
        if name in fleet.unscanned:
            yield unread(context, name, matter)
        elif name in stale:
            yield Question(
                id=stable_id("stale-load", name),
                text=f"{name} {matter}, and its state shows nothing to do, but is older than {limit}. "
                "Take a new snapshot, or accept this to go by the old one.",
            )


def _with_losses(ws: Workspace, draft: Draft, context: PlanContext) -> Draft:
    """Takes traffic off the lost clusters. A lost entrance is a risk, so that the workloads still come up."""
    if (plan := draft.evidence.plan) is None:
        return draft
    unknown = list(plan.unknown)
    for lost in context.spec.lost:
        draft, still_routed = with_reroute(ws, draft, lost)
        unknown += filter(None, [still_routed])
        if cut_off := sorted_list(_synced_from(ws, draft, lost)):
            text = f"The controller that would apply the failover to {cut_off} runs on {lost}."
            question = Remark("unknown", "hub-lost", f"{text} Will you apply it some other way?", cut_off)
            draft = draft.with_remarks([question], lost)
            unknown.append(text)
        if entrances := sorted_list(_only_entrances(ws, draft, context, lost, plan.stranded)):
            text = f"{entrances} lets callers in on {lost}, and no cluster that is left has its like."
            draft = draft.adding(Evidence(risks=[text]))
            unknown.append(text)
    plan = plan.model_copy(update={"unknown": tuple(unknown), "complete": plan.complete and not unknown})
    return replace(draft, evidence=replace(draft.evidence, plan=plan))


def _synced_from(ws: Workspace, draft: Draft, lost: str) -> Iterator[str]:
    """The failover's targets that get their commits from a controller on the lost cluster."""
    config, graph = ws.config, graph_of(ws, draft, lost)
    own, hub = config.cluster(lost), config.management_cluster
    local = [each.sync for each in delivery.deliveries(draft.base, config, lost) if each.sync]
    roots = [sync.root for sync in local if sync.is_local]
    address = own.context, own.snapshot
    is_the_hub = own.server == IN_CLUSTER.server or bool(
        hub and any(address) and (hub.context, hub.snapshot) == address
    )
    applications = graph.live.objects.of(application.KIND)
    served = {destination_of(config, [], each).cluster for each in applications}

    def is_cut_off(target: str, way: Delivery) -> bool:
        if (sync := way.sync) is None:
            return is_the_hub if way.via else target in served
        if sync.is_local or sync.host:
            return sync.host == lost and not sync.is_local
        return is_the_hub or target in served or sync.root in roots

    for target in {move.target.name for move in draft.handovers if move.crosses}:
        arriving = {ref_of(move.arriving) for move in draft.handovers if move.target.name == target}
        ways = delivery.deliveries(draft.tree, config, target)
        holding = [way for way in ways if not arriving.isdisjoint(way.objects)] or ways
        yield from [target] * any(is_cut_off(target, way) for way in holding)


def _only_entrances(
    ws: Workspace, draft: Draft, context: PlanContext, lost: str, stranded: tuple[Ref, ...]
) -> Iterator[Ref]:
    """Those of apps. One without host names has its like wherever an entrance leads to the same Services."""
    there = Inhabitants(context, lost, context.declared([lost])[lost])
    if not (ours := _entrances(there.graph)):
        return
    left = [graph_of(ws, draft, name) for name in context.peers(lost) if name not in context.spec.lost]
    open_ones = [
        [each for each in _entrances(graph).values() if _is_served(graph, each, there.graph)]
        for graph in left
    ]
    served = [{place for each in some for place in _places(each)} for some in open_ones]
    reached = {service.name for some in open_ones for each in some for service in _services(each)}
    by_host = grouped({place for each in ours.values() for place in _places(each)}, itemgetter(0))
    for ref, entrance in ours.items():
        services = filter(None, map(there.graph.find, _services(entrance)))
        backends = {each for service in services for each in there.graph.backends_of(service)}
        if backends and all(each in stranded or there.why_addon(each) for each in backends):
            continue
        named = set(hosts_of(entrance))
        # A DNS name leads to one cluster, which must then serve all its paths.
        is_kept = all(any(_serves_all(by_host[host], each) for each in served) for host in named)
        if not (is_kept if named else {each.name for each in _services(entrance)} <= reached):
            yield ref


def _places(entrance: Manifest) -> set[tuple[str, str]]:
    """Each host with each of its paths. A snapshot keeps only those of an Ingress."""
    is_ingress = entrance.get("kind") == "Ingress"
    return route_paths(entrance) if is_ingress else {(host, "") for host in hosts_of(entrance)}


def _serves_all(wanted: list[tuple[str, str]], served: set[tuple[str, str]]) -> bool:
    hosts = {host for host, _ in served}
    return all(
        (host, path) in served or (host, "") in served or (not path and host in hosts)
        for host, path in wanted
    )


def _entrances(graph: Graph) -> dict[Ref, Manifest]:
    return {
        ref: each
        for ref, each in graph.of_kinds("Service", *route_kinds()).items()
        if ref not in graph.gone and (is_entrance(each) or dig(each, "spec", "type") == "LoadBalancer")
    }


def _services(entrance: Manifest) -> set[Ref]:
    return services_behind(entrance) if is_entrance(entrance) else {ref_of(entrance)}


def _is_served(graph: Graph, entrance: Manifest, lost: Graph) -> bool:
    """An Ingress that names no class needs some controller, where the lost cluster is seen to have one."""
    is_ingress = ref_of(entrance).kind == "Ingress"
    return not is_ingress or bool(graph.of_kinds("IngressClass")) or not lost.of_kinds("IngressClass")
