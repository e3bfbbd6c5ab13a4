"""The way from outside to a Service: DNS name, host, path and port. An edit can cut it while all stay."""

from itertools import product
from typing import Any

from evenkeel.checks.cluster import ChangedCluster, LostObject
from evenkeel.checks.rule import Impacts, cluster_rule
from evenkeel.checks.serving.backends import no_backend, published_as
from evenkeel.checks.serving.guarded import altered_fields
from evenkeel.graph.addresses import records_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.references import fields_of, hosts_of, is_entrance, is_route, route_kinds, services_behind
from evenkeel.model.objects import Manifest, Ref, dig, entry_of, values_at
from evenkeel.model.wording import sorted_list

_ANSWER_THEMSELVES = ("filters", "redirect", "directResponse", "delegate")


@cluster_rule()
def routes_keep_their_ports(cluster: ChangedCluster) -> Impacts:
    before, after = cluster.before, cluster.graph
    for cause, manifest in cluster.written.items():
        pairs = [(cause, each) for each in services_behind(manifest)]
        pairs += [(each, cause) for each in after.routes_to(cause) if each not in after.gone]
        for route, service in sorted(pairs):
            if ports := _missing_ports(after, route, service) - _missing_ports(before, route, service):
                what = f"the port {sorted_list(ports)} of {service}"
                yield no_backend(cluster, cause, f"{route} would lead to {what}, which is not there")


def _missing_ports(graph: Graph, route: Ref, service: Ref) -> set[str]:
    """Each kind of route names a backend's port in its own way: as a number, a name, or a mapping of one."""
    offered = set(map(str, values_at(graph.find(service), "spec.ports.port", "spec.ports.name")))
    named = {
        str(port)
        for _, value in fields_of(dig(graph.find(route), "spec"))
        for backend in (value if isinstance(value, list) else [value])
        if service.name
        in (str(dig(backend, key)).partition(".")[0] for key in ("name", "serviceName", "host"))
        for port in values_at(backend, "port", "port.number", "port.name", "servicePort")
        if port and not isinstance(port, dict)
    }
    return named - offered if offered else set()


@cluster_rule()
def routes_lead_to_pods(cluster: ChangedCluster) -> Impacts:
    """A move's stages shift weights only to a copy that is ready."""
    graph = cluster.graph
    for ref, (old, new) in () if cluster.crossings else cluster.applied.items():
        had, has = (_given_traffic(each) if is_route(ref) else set() for each in (old, new))
        if ref in cluster.modified and _dead_rules(new) > _dead_rules(old):
            yield no_backend(cluster, ref, f"a rule of {ref} would lead to no backend, or never be reached")
        for name in sorted(has - had):
            service = graph.find(name) or {}
            is_known = dig(service, "spec", "selector") and (graph.state or graph.backends_of(service))
            if is_known and (not graph.serving(service) or graph.is_down(service, cluster.written.keys())):
                yield no_backend(cluster, ref, f"{ref} would send requests to {name}, which has no ready pod")


def _dead_rules(route: Manifest) -> int:
    """How many rules have no backend with a weight, or stand behind one that takes every request."""
    kind, count = entry_of(route), 0
    for path in kind.routes.weighted if kind.routes else ():
        holder, _, key = path.rpartition(".")
        rules = values_at(route, holder)
        for index, rule in enumerate(rules):
            is_fed = any(dig(each, "weight") != 0 for each in values_at(rule, key))
            is_shadowed = kind.steers_calls and not all(dig(each, "match") for each in rules[:index])
            count += bool(is_shadowed or not (is_fed or values_at(rule, *_ANSWER_THEMSELVES)))
    return count


def _given_traffic(route: Manifest) -> set[Ref]:
    def weighted(value: Any) -> Any:
        if isinstance(value, list):
            return [weighted(each) for each in value if dig(each, "weight") != 0]
        return {key: weighted(each) for key, each in value.items()} if isinstance(value, dict) else value

    return services_behind(weighted(route))


@cluster_rule()
def entrances_stay(cluster: ChangedCluster) -> Impacts:
    """Nothing in a cluster shows who calls from outside, so this asks even if the whole app goes."""
    edits = ((ref, old, new) for ref, (old, new) in cluster.modified.items() if is_route(ref))
    edited = (LostObject(ref, ref, old) for ref, old, new in edits if old.get("spec") != new.get("spec"))
    for cause, ref, old in () if cluster.graph.is_lost else (*cluster.lost, *edited):
        if ref.kind_key == "Service" and published_as(old) and _had_callers(cluster, {ref}):
            fault = f"{ref} would no longer answer at its address outside the cluster"
            yield no_backend(cluster, cause, fault)
        is_used = is_entrance(old) and _had_callers(cluster, services_behind(old))
        if is_used and (hosts := sorted_list(_given_up(cluster, ref, old))):
            fault = f"{ref} would no longer serve {hosts}, nor would any other route"
            yield no_backend(cluster, cause, fault)


@cluster_rule()
def records_stay(cluster: ChangedCluster) -> Impacts:
    """external-dns deletes a record once no object has its name."""
    for ref, (old, new) in () if cluster.crossings else cluster.modified.items():
        had, has = ({name for one in records_of(each).values() for name in one.names} for each in (old, new))
        if lost := had - has - set(hosts_of(old)):
            others = (one for each in cluster.written.values() for one in records_of(each).values())
            if names := sorted_list(lost.difference(*(each.names for each in others))):
                yield no_backend(cluster, ref, f"{ref} would give up the DNS name {names}")


def _had_callers(cluster: ChangedCluster, services: set[Ref]) -> bool:
    """False for Services that nothing served. `exposure` asks about those that go to another cluster."""
    before = cluster.before
    found = list(filter(None, map(before.find, services)))
    if any(cluster.handed_over & before.backends_of(each) for each in found):
        return False
    is_unseen = len(found) < len(services) and not cluster.sees("Service") and not cluster.handed_over
    return is_unseen or any(before.serving(each) or not dig(each, "spec", "selector") for each in found)


def _given_up(cluster: ChangedCluster, ref: Ref, old: Manifest) -> set[str]:
    """The hosts that no route will serve, or else the paths that none will serve on a host that stays."""
    graph = cluster.graph
    staying = [each for route, each in graph.of_kinds(*route_kinds()).items() if graph.stays(route, each)]
    if not (hosts := set(hosts_of(old))) and ref in cluster.modified:
        # A first host is a change to a guarded field.
        return set() if hosts_of(new := cluster.written[ref]) else _dropped_paths(old, new, [new])
    if not hosts:
        alike = (each for each in staying if each["kind"] == old["kind"] and not altered_fields(old, each))
        is_served = any(services_behind(each) & services_behind(old) for each in filter(is_entrance, alike))
        return set() if is_served else {"its requests for any host"}
    lost = hosts - {host for each in staying for host in hosts_of(each)}
    sharing = [each for each in staying if hosts.intersection(hosts_of(each))]
    if lost or not all(map(route_paths, sharing)):
        return lost
    return _dropped_paths(old, cluster.written.get(ref, {}), sharing)


def _dropped_paths(old: Manifest, new: Manifest, sharing: list[Manifest]) -> set[str]:
    added = route_paths(new) - route_paths(old)
    wider = tuple(f"{host}{path.rstrip('/')}/" for host, path in added)
    dropped = (f"{host}{path}" for host, path in route_paths(old).difference(*map(route_paths, sharing)))
    return {each for each in dropped if not f"{each}/".startswith(wider)}


def route_paths(route: Manifest) -> set[tuple[str, str]]:
    """Each host with each of its paths, for an Ingress or a route with the Gateway API's rules."""
    rules = values_at(route, "spec.rules")
    if route.get("kind") == "Ingress":
        paths = ((rule, each) for rule in rules for each in dig(rule, "http", "paths") or [None])
        return {
            (str(dig(rule, "host", default="")), str(dig(each, "path", default="/"))) for rule, each in paths
        }
    matches = (each for rule in rules for each in dig(rule, "matches") or [None])
    prefixes = {str(dig(each, "path", "value", default="/")) for each in matches}
    return set(product(hosts_of(route) or [""], prefixes))
