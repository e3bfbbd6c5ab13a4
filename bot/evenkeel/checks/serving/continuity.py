"""The worst moment of a transition: no pod behind a Service, or two copies of what must run once."""

from collections.abc import Iterable, Iterator

from evenkeel.checks.allowed import singleton
from evenkeel.checks.data.copied import has_copied_data, still_runs
from evenkeel.checks.data.stores import stateful, stores_of
from evenkeel.checks.rule import crosses, empties, handover_rule, replaces, stop_rule
from evenkeel.checks.scheduler.arrivals import down_at_once, rolls_by_itself
from evenkeel.checks.serving.backends import METRICS_PORT
from evenkeel.checks.serving.exposure import entrances_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.references import route_kinds
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.model.annotations import owner_annotations
from evenkeel.model.objects import Manifest, Ref, dig, ref_of, workload_kinds
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import sorted_list


def services_with_traffic(graph: Graph, workloads: Iterable[Manifest]) -> list[Ref]:
    """A Service that is headless or only serves metrics counts where something is seen to call it."""

    def takes_traffic(ref: Ref, service: Manifest) -> bool:
        names = [str(dig(each, "name")) for each in dig(service, "spec", "ports", default=())]
        is_for_metrics = names and all(map(METRICS_PORT.search, names))
        is_plain = dig(service, "spec", "clusterIP") != "None" and not is_for_metrics
        return is_plain or _is_called(graph, ref, service)

    services = {ref: each for workload in workloads for ref, each in graph.services_of(workload).items()}
    return sorted(ref for ref, each in services.items() if takes_traffic(ref, each))


def schedules_of(move: Handover) -> list[Ref]:
    """The CronJobs that fire, on every cluster that has them."""
    jobs = (each for each in move.parts if dig(each, "spec", "jobTemplate") and dig(each, "spec", "schedule"))
    return [ref_of(each) for each in jobs if not dig(each, "spec", "suspend")]


@handover_rule(empties, lambda move: move.may_pause and not move.had)
def no_gap(move: Handover) -> Iterator[Remark]:
    if not (services := sorted_list(services_with_traffic(move.source, move.parts))):
        return
    if move.may_overlap:
        text = (
            f"The clusters sync in any order, so {move.ref} may stop on {move.source.name} before it is "
            f"ready on {move.target.name}. {services} then has no ready pod on either. Stages avoid that."
        )
        yield Remark("unknown", "gap", text, services)
    # Whoever marks data as copied has chosen to stop its workload, and the callers that are named with it.
    elif still_runs(move) and not any(map(has_copied_data, move.transition.handovers)):
        text = (
            f"{move.ref} stops on {move.source.name} before it starts on {move.target.name}, so {services} "
            "has no ready pod in between. May it be down that long?"
        )
        yield Remark("unknown", "gap", text, f"{services} stops first")


@stop_rule(replaces)
def rollout_keeps_a_pod(move: Handover) -> Iterator[Remark]:
    name, state = f"{move.ref} on {move.source.name}", move.source.state
    if move.ref.kind in ("CronJob", "HelmRelease") or not rolls_by_itself(move.arriving):
        return
    count = len(pods_of(state, move.leaving)) if state else 0
    stop_together = count and down_at_once(move.arriving, count) >= count
    together = " They all stop before the new ones start." if stop_together else ""
    yield Remark("risk", "restart", f"Merging replaces every pod of {name}.{together}")
    if stop_together and (services := sorted_list(services_with_traffic(move.source, move.parts))):
        text = f"All pods of {name} stop before any starts, so {services} has no ready pod for a while."
        yield Remark("unknown", "outage", f"{text} May it be down that long?", services)


@handover_rule(lambda move: move.may_overlap and not move.source.is_lost)
def runs_once(move: Handover) -> Iterator[Remark]:
    if not singleton(move.leaving):
        if jobs := sorted_list(schedules_of(move)):
            text = (
                f"{jobs} may be on both {move.source.name} and {move.target.name} when it is due, and then "
                "runs twice. Alone, a CronJob is stopped first. Is a double run safe?"
            )
            yield Remark("unknown", "singleton", text, "schedule")
    elif move.leaves:
        text = (
            f"{move.ref} is a singleton, and one commit may start it on {move.target.name} before it stops "
            f"on {move.source.name}. A staged move stops it first. Is a short overlap safe?"
        )
        yield Remark("unknown", "singleton", text)
    else:
        yield Remark(
            "red", "singleton", f"{move.ref} is a singleton, so it cannot run on two clusters. Move it whole."
        )


@handover_rule(crosses, lambda move: move.source.is_lost)
def lost_copy_has_stopped(move: Handover) -> Iterator[Remark]:
    """No commit reaches a lost cluster, so its copy may run on beside the new one."""
    facts = {"singleton": "is a singleton"} if singleton(move.leaving) else {}
    if any(store.mark in (None, "copied") for store in stores_of(move)):
        facts["data"] = "keeps data there, and would start without it"
    elif stateful(move) and not owner_annotations(move.leaving).data and not any(stores_of(move)):
        facts["stateful"] = "is a StatefulSet"
    for key, fact in facts.items():
        text = (
            f"{move.ref} may still be running on {move.source.name}, and {fact}. "
            f"Is that copy stopped for certain, and may another start on {move.target.name}?"
        )
        yield Remark("unknown", "second-copy", text, key)


@handover_rule(crosses, lambda move: move.start and move.stop and not (move.leaves and move.arrives))
def traffic_follows_replicas(move: Handover) -> Iterator[Remark]:
    services = sorted_list(services_with_traffic(move.source, move.parts))
    gave, gets = (stated_count(each) or 0 for each in (move.leaving, move.arriving))
    if not services or not gave:
        return
    before, after = 100 * move.had / (gave + move.had), 100 * gets / max(1, gets + (move.remaining or 0))
    shares = (
        f"{move.ref} takes traffic through {services}. Of what {move.source.name} and {move.target.name} "
        f"serve together, the share of {move.target.name} must go from {before:.0f}% to {after:.0f}%."
    )
    if move.config.policy.mesh:
        yield Remark("risk", "traffic-share", f"{shares} The mesh is expected to see to that.")
    elif move.remaining and _is_seen_unused(move):
        text = f"{shares} No entrance or caller is seen to use it on {move.source.name}."
        yield Remark("risk", "traffic-share", text)
    else:
        yield Remark(
            "unknown",
            "traffic-share",
            f"{shares} Will the traffic follow?",
            f"{services} {magnitude(round(abs(after - before)))}",
        )


def _is_seen_unused(move: Handover) -> bool:
    source, kinds = move.source, ("Service", "ConfigMap", *route_kinds(), *workload_kinds())
    if not source.state or not source.state.unreadable.keys().isdisjoint(kinds):
        return False
    services = (each for part in move.parts for each in source.services_of(part).items())
    return not entrances_of(source, move.parts) and not any(_is_called(source, *each) for each in services)


def _is_called(graph: Graph, ref: Ref, service: Manifest) -> bool:
    return bool(graph.routes_to(ref) or graph.callers(ref) - graph.backends_of(service))
