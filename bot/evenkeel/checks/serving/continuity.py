"""The worst moment of a transition: no pod behind a Service, or two copies of what must run once."""

from collections.abc import Sequence

from evenkeel.checks.allowed import singleton
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.data.stores import has_copied_data, stateful, stores_of
from evenkeel.checks.facts import (
    crosses,
    empties,
    new_parts,
    old_services,
    rolls_out,
    sees_source,
    still_runs,
    was_listed,
)
from evenkeel.checks.rule import RULES, Impacts, Remarks, ask, cluster_rule, handover_rule, refuse, stop_rule
from evenkeel.checks.scheduler.arrivals import down_at_once
from evenkeel.checks.serving.backends import METRICS_PORT, no_backend, published_as
from evenkeel.checks.serving.budgets import budgets
from evenkeel.checks.serving.exposure import entrances_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import scaled_by
from evenkeel.graph.references import route_kinds
from evenkeel.graph.replicas import bounds_of, is_autoscaler
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.kinds.table import kind_at
from evenkeel.model.annotations import owner_annotations
from evenkeel.model.objects import Manifest, Ref, dig, ref_of, values_at, workload_kinds
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import sorted_list


@handover_rule(empties, lambda move: move.may_pause and not move.had)
def no_gap(move: Handover) -> Remarks:
    source, target = move.source.name, move.target.name
    if not (services := _services_with_traffic(move)):
        return
    if move.may_overlap:
        text = f"The clusters sync in any order, so {move.ref} may stop on {source} before it is ready on"
        text += f" {target}. {services} then has no ready pod on either. Stages avoid that."
        yield ask("gap", text, services)
    # Whoever marks data as copied has chosen to stop its workload, and the callers that are named with it.
    elif still_runs(move) and not any(map(has_copied_data, move.transition.handovers)):
        text = f"{move.ref} stops on {source} before it starts on {target}, so {services} has no ready pod"
        yield ask("gap", f"{text} in between. May it be down that long?", f"{services} stops first")


@handover_rule(crosses, lambda move: move.stop and (move.ref.kind != "HelmRelease" or move.installs))
def services_follow(move: Handover) -> Remarks:
    """Where nothing starts, the target's Services have to be there already."""
    target = move.target
    theirs = {ref for twin in new_parts(move) for ref in target.services_of(twin)} - target.gone
    if move.has_arrived and was_listed(target, "Service"):
        theirs = set(filter(target.running, theirs))
    # Other rules ask about a further Service that gives the workload an address outside.
    declared = filter(None, map(move.source.was_declared, _with_traffic(move)))
    ours = {ref_of(each) for each in declared if not (theirs and published_as(each))}
    missing = (ref for ref in ours if move.on_target(ref) not in theirs)
    if len(theirs) < len(ours) and (names := sorted_list(missing)):
        text = f"{target.name} has no Service like {names} that selects the pods of {ref_of(move.arriving)}."
        yield ask("copies-differ", f"{text} Can its callers do without?", f"{names} missing")


@stop_rule(rolls_out, lambda move: move.ref.kind != "HelmRelease")
def rollout_keeps_a_pod(move: Handover) -> Remarks:
    name, count = f"{move.ref} on {move.source.name}", len(move.source.pods_of(move.leaving))
    stop_together = count and down_at_once(move.arriving, count) >= count
    together = " They all stop before the new ones start." if stop_together else ""
    yield Remark("risk", "restart", f"Merging replaces every pod of {name}.{together}")
    if stop_together and (services := _services_with_traffic(move)):
        text = f"All pods of {name} stop before any starts, so {services} has no ready pod for a while."
        yield ask("outage", f"{text} May it be down that long?", services)


@handover_rule(lambda move: move.may_overlap and not move.source.is_lost)
def runs_once(move: Handover) -> Remarks:
    source, target = move.source.name, move.target.name
    if singleton(move.leaving) and move.leaves:
        text = f"{move.ref} is a singleton, and one commit may start it on {target} before it stops"
        yield ask("singleton", f"{text} on {source}. A staged move stops it first. Is a short overlap safe?")
    elif singleton(move.leaving):
        text = f"{move.ref} is a singleton, so it cannot run on two clusters. Move it whole."
        yield refuse("singleton", text)
    elif jobs := _schedules(move):
        text = f"{jobs} may be on both {source} and {target} when it is due, and then runs twice."
        yield ask("singleton", f"{text} Alone, a CronJob is stopped first. Is a double run safe?", "schedule")


@handover_rule(lambda move: move.start and not move.crosses and singleton(move.arriving))
def stays_single(move: Handover) -> Remarks:
    if move.had <= 1 < (count := stated_count(move.arriving) or 0):
        text = f"{move.ref} is a singleton, and would have {count} pods on {move.target.name}."
        yield ask("singleton", f"{text} Can they run at the same time?", "replicas")


@cluster_rule()
def rolls_out_singly(cluster: ChangedCluster) -> Impacts:
    """A new strategy alone replaces no pod, and the next release would ask nothing."""
    for ref, (old, new) in cluster.modified.items():
        if kind_at(ref.kind_key).surges and singleton(new) and down_at_once(old, 1) > down_at_once(new, 1):
            text = f"{ref} is a singleton, and its rollouts on {cluster.name} would start the new pod before"
            yield Impact(ref, ask("singleton", f"{text} the old one stops. Is that safe?", "strategy"))


@cluster_rule()
def autoscaler_keeps_a_pod(cluster: ChangedCluster) -> Impacts:
    """No request wakes a workload that is scaled to nothing, unless a proxy holds it meanwhile."""
    graph = cluster.graph
    for ref, new in cluster.in_place.items():
        if is_autoscaler(ref) and _may_idle(new) and (workload := graph.find(scaled_by(new))):
            had = cluster.before.autoscaler_of(scaled_by(new))
            called = (
                name for name, each in graph.services_of(workload).items() if _is_called(graph, name, each)
            )
            if not (had and _may_idle(had)) and (names := sorted_list(called)):
                yield no_backend(cluster, ref, f"{ref} may leave {names} without a pod while it is idle")


def _may_idle(autoscaler: Manifest) -> bool:
    return 0 in (bounds_of(autoscaler)[0], dig(autoscaler, "spec", "idleReplicaCount"))


@handover_rule(crosses, lambda move: move.source.is_lost)
def lost_copy_has_stopped(move: Handover) -> Remarks:
    """No commit reaches a lost cluster, so its copy may run on beside the new one."""
    facts = {"singleton": "is a singleton"} if singleton(move.leaving) else {}
    if any(store.is_needed for store in stores_of(move)):
        facts["data"] = "keeps data there, and would start without it"
    elif stateful(move) and not owner_annotations(move.leaving).data and not stores_of(move):
        facts["stateful"] = "is a StatefulSet"
    question = f"Is that copy stopped for certain, and may another start on {move.target.name}?"
    for key, fact in facts.items():
        text = f"{move.ref} may still be running on {move.source.name}, and {fact}."
        yield ask("second-copy", f"{text} {question}", key)


@handover_rule(crosses, lambda move: move.start and move.stop and not (move.leaves and move.arrives))
def traffic_follows_replicas(move: Handover) -> Remarks:
    gave, gets = (stated_count(each) or 0 for each in (move.leaving, move.arriving))
    if not gave or not (services := _services_with_traffic(move)):
        return
    before, after = 100 * move.had / (gave + move.had), 100 * gets / max(1, gets + (move.remaining or 0))
    shares = (
        f"{move.ref} takes traffic through {services}. Of what {move.source.name} and {move.target.name} "
        f"serve together, the share of {move.target.name} must go from {before:.0f}% to {after:.0f}%."
    )
    # An entrance sends requests only to the pods of its own cluster, with a mesh too.
    is_cut_off = empties(move) and entrances_of(move.source, move.parts).keys() - move.source.idle
    if move.config.policy.mesh and not is_cut_off:
        yield Remark("risk", "traffic-share", f"{shares} The mesh is expected to see to that.")
    elif (move.remaining or move.leaves) and _is_seen_unused(move):
        text = f"{shares} No entrance or caller is seen to use it on {move.source.name}."
        yield Remark("risk", "traffic-share", text)
    else:
        key = f"{services} {magnitude(round(abs(after - before)))}"
        yield ask("traffic-share", f"{shares} Will the traffic follow?", key)


def harm_without_stages(move: Handover) -> set[str]:
    """The rules that object to the clusters syncing in any order."""
    if not move.crosses or move.source.is_lost:
        return set()
    rules = (each for each in RULES if each.check in (no_gap, budgets, runs_once) and each.applies_to(move))
    return {remark.rule for rule in rules for remark in rule.check(move)} - {"pdb-shared"}


def stops_first(moves: Sequence[Handover]) -> bool:
    """A schedule alone is no reason to take down a Service that moves with it."""
    if any(singleton(each.leaving) or has_copied_data(each) for each in moves):
        return True
    return any(map(_schedules, moves)) and not any(map(_services_with_traffic, moves))


def _schedules(move: Handover) -> str:
    """Names the CronJobs that fire, on every cluster that has them."""
    jobs = (each for each in move.parts if dig(each, "spec", "jobTemplate") and dig(each, "spec", "schedule"))
    return sorted_list(ref_of(each) for each in jobs if not dig(each, "spec", "suspend"))


def _services_with_traffic(move: Handover) -> str:
    return sorted_list(_with_traffic(move))


def _with_traffic(move: Handover) -> list[Ref]:
    """A Service that is headless or only serves metrics counts where something calls it."""

    def is_plain(service: Manifest) -> bool:
        names = [str(dig(each, "name")) for each in values_at(service, "spec.ports")]
        is_for_metrics = names and all(map(METRICS_PORT.search, names))
        return dig(service, "spec", "clusterIP") != "None" and not is_for_metrics

    services = old_services(move).items()
    return [ref for ref, each in services if is_plain(each) or _is_called(move.source, ref, each)]


def _is_seen_unused(move: Handover) -> bool:
    source, kinds = move.source, ("Service", "ConfigMap", *route_kinds(), *workload_kinds())
    is_seen = sees_source(move) and source.seen.unreadable.keys().isdisjoint(kinds)
    is_called = any(_is_called(source, *each) for each in old_services(move).items())
    return is_seen and not is_called and not entrances_of(source, move.parts)


def _is_called(graph: Graph, ref: Ref, service: Manifest) -> bool:
    return bool(graph.routes_to(ref) or graph.callers(ref) - graph.backends_of(service))
