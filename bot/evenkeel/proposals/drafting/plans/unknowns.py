"""What a plan cannot vouch for: clusters that were not read, and what is lost with a cluster but pods."""

from collections.abc import Iterator
from dataclasses import replace

from evenkeel import delivery
from evenkeel.delivery.placement import Delivery
from evenkeel.delivery.syncs.argocd import application
from evenkeel.delivery.syncs.argocd.application import IN_CLUSTER, destination_of
from evenkeel.fleet.workspace import Workspace
from evenkeel.graph.cluster import Graph
from evenkeel.graph.references import hosts_of, is_entrance, route_kinds, services_behind
from evenkeel.model.base import show_duration
from evenkeel.model.decision import Evidence, Question
from evenkeel.model.objects import Manifest, Ref, dig, ref_of
from evenkeel.model.verdict import Remark, stable_id
from evenkeel.model.wording import listed, sorted_list
from evenkeel.planning.context import PlanContext
from evenkeel.planning.inhabitants import Inhabitants
from evenkeel.planning.planner import unread
from evenkeel.steps.draft import Draft
from evenkeel.steps.judging import graph_of
from evenkeel.steps.reroute import with_reroute


def with_unknowns(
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


def with_losses(ws: Workspace, draft: Draft, context: PlanContext) -> Draft:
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
        each for graph in left for each in _entrances(graph).values() if _is_served(graph, each, there.graph)
    ]
    hosts = {host for each in open_ones for host in hosts_of(each)}
    reached = {service.name for each in open_ones for service in _services(each)}
    for ref, entrance in ours.items():
        services = filter(None, map(there.graph.find, _services(entrance)))
        backends = {each for service in services for each in there.graph.backends_of(service)}
        if backends and all(each in stranded or there.why_addon(each) for each in backends):
            continue
        named = set(hosts_of(entrance))
        if not (named <= hosts if named else {each.name for each in _services(entrance)} <= reached):
            yield ref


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
