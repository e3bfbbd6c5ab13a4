"""Istio answers 503 on a route to a subset that no DestinationRule defines, or that has no pod."""

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.references import served_by
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import Ref, dig, pod_template, values_at
from evenkeel.model.wording import sorted_list

_PROTOCOLS = ("http", "tcp", "tls")


@cluster_rule()
def subsets_have_pods(cluster: ChangedCluster) -> Impacts:
    """Other rules ask about a Service whose pods go to another cluster."""
    rules = ((ref, each) for ref, each in cluster.written.items() if kind_at(ref.kind_key).steers_calls)
    causes = {service: ref for ref, each in rules for service in served_by(ref, each)}
    for ref, old in (*cluster.removed.items(), *((ref, old) for ref, (old, _) in cluster.modified.items())):
        if pod_template(old) and ref not in cluster.handed_over:
            causes |= dict.fromkeys(cluster.before.services_of(old), ref)
    for service, cause in sorted(causes.items()):
        had, has = (_empty_subsets(each, service) for each in (cluster.before, cluster.graph))
        if names := sorted_list(has - had):
            text = f"On {cluster.name}, the subset {names} of {service} would be undefined, or have no pod."
            yield Impact(cause, ask("provider", f"{text} Will its routes work?", f"{service} {names}"))


def _empty_subsets(graph: Graph, service: Ref) -> set[str]:
    """A snapshot does not keep a rule's subsets, so one that the repo lacks may define any."""
    routes = (each for ref, each in graph.routes_to(service).items() if ref not in graph.gone)
    ways = (way for each in routes for way in values_at(each, *(f"spec.{key}.route" for key in _PROTOCOLS)))
    own = [each for each in ways if str(dig(each, "destination", "host")).partition(".")[0] == service.name]
    used = {
        str(name)
        for each in own
        if dig(each, "weight") != 0
        for name in values_at(each, "destination.subset")
    }
    naming = graph.referrers(service, pods=False) if used else ()
    refs = {each.ref for each in naming if each.ref.kind == "DestinationRule"} - graph.gone
    rules = [graph.declared(ref) for ref in refs]
    found = graph.find(service) or {}
    pods = [pod_labels(graph.workload(ref)).items() for ref in graph.running_behind(found)] if used else []
    served = {
        str(dig(subset, "name"))
        for rule in rules
        for subset in values_at(rule, "spec.subsets")
        if not pods or any(dig(subset, "labels", default={}).items() <= each for each in pods)
    }
    return used - served if all(rules) else set()
