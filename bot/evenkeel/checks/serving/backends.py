"""The way from a caller to a pod: host, route, Service and port. An edit can cut it while all stay."""

import re

from evenkeel.checks.cluster import ChangedCluster, Impact, LostObject
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.graph.addresses import addresses_in, settings_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import fields_of, hosts_of, is_entrance, is_route, route_kinds, services_behind
from evenkeel.model.objects import Manifest, Ref, dig, pod_spec, pod_template, values_at
from evenkeel.model.wording import sorted_list

METRICS_PORT = re.compile(r"metrics|prometheus|monitoring|telemetry")
_WHO_CAN_CALL = ("type", "externalName", "loadBalancerSourceRanges")


def _asked(cluster: ChangedCluster, cause: Ref, fault: str, users: str = "") -> Impact:
    text = f"On {cluster.name}, {fault}{f', and {users} depends on it' if users else ''}. Is that meant?"
    return Impact(cause, ask("no-backend", text, fault))


@cluster_rule()
def services_keep_their_pods(cluster: ChangedCluster) -> Impacts:
    before, after = cluster.before, cluster.graph
    causes = {ref: ref for ref in cluster.modified if ref.kind_key == "Service"}
    for ref, (old, _) in cluster.modified.items():
        if pod_template(old) and ref not in cluster.handed_over:
            causes |= dict.fromkeys(before.services_of(old), ref)
    for ref, cause in causes.items():
        old, new = before.find(ref) or {}, after.find(ref) or {}
        if ref in after.gone or not dig(new, "spec", "selector") or not before.serving(old):
            continue
        callers = after.callers(ref) - after.gone
        if not after.serving(new):
            fault = "would have no pod behind it"
        elif ports := sorted_list(_unserved_ports(after, new, old) - _unserved_ports(before, old, old)):
            fault = f"would send to the port {ports}, which its pods do not have"
        elif (ports := sorted_list(_called_ports(old) - _called_ports(new))) and callers - {*cluster.written}:
            fault = f"would no longer have the port {ports}"
        else:
            continue
        users = sorted_list({*after.routes_to(ref), *callers} - after.gone)
        yield _asked(cluster, cause, f"{ref} {fault}", users)


def _called_ports(service: Manifest) -> set[object]:
    ports = values_at(service, "spec.ports")
    return {dig(each, "port") for each in ports if not METRICS_PORT.search(str(dig(each, "name")))}


def _unserved_ports(graph: Graph, service: Manifest, old: Manifest) -> set[object]:
    """A pod need not list its ports. A number counts as missing if it lists others, unless it is added."""
    workloads = map(graph.workload, graph.backends_of(service) - graph.gone)
    containers = (each for workload in workloads for each in containers_of(pod_spec(workload)))
    offered = {port for each in containers for port in values_at(each, "ports.name", "ports.containerPort")}
    had, has = values_at(old, "spec.ports"), values_at(service, "spec.ports")
    is_extended = all(each in has for each in had)
    return {
        target
        for each in has
        if (target := dig(each, "targetPort") or dig(each, "port")) not in offered
        if isinstance(target, str) or (offered and (each in had or not is_extended))
    }


@cluster_rule()
def probes_find_their_ports(cluster: ChangedCluster) -> Impacts:
    for ref, new in () if cluster.takes_over else cluster.written.items():
        had = _unknown_probe_ports(cluster.before.find(ref) or {})
        if ports := sorted_list(_unknown_probe_ports(new) - had):
            yield _asked(cluster, ref, f"a probe of {ref} would fail, as its container has no port {ports}")


def _unknown_probe_ports(workload: Manifest) -> set[str]:
    return {
        port
        for container in containers_of(pod_spec(workload))
        for probe in values_at(container, "startupProbe", "readinessProbe", "livenessProbe")
        for port in values_at(probe, "httpGet.port", "tcpSocket.port")
        if isinstance(port, str) and not port.isdecimal() and port not in values_at(container, "ports.name")
    }


@cluster_rule()
def routes_keep_their_ports(cluster: ChangedCluster) -> Impacts:
    before, after = cluster.before, cluster.graph
    for cause, manifest in cluster.written.items():
        pairs = [(cause, each) for each in services_behind(manifest)]
        pairs += [(each, cause) for each in after.routes_to(cause) if each not in after.gone]
        for route, service in sorted(pairs):
            if ports := _missing_ports(after, route, service) - _missing_ports(before, route, service):
                what = f"the port {sorted_list(ports)} of {service}"
                yield _asked(cluster, cause, f"{route} would lead to {what}, which is not there")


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
def services_stay_reachable(cluster: ChangedCluster) -> Impacts:
    for ref, versions in cluster.modified.items():
        if ref.kind_key == "Service":
            was, now = ({"type": "ClusterIP"} | dig(each, "spec", default={}) for each in versions)
            if fields := sorted_list(key for key in _WHO_CAN_CALL if was.get(key) != now.get(key)):
                yield _asked(cluster, ref, f"another {fields} changes who can reach {ref}, or what answers")


@cluster_rule()
def entrances_stay(cluster: ChangedCluster) -> Impacts:
    """Nothing in a cluster shows who calls from outside, so this asks even if the whole app goes."""
    edited = (LostObject(ref, ref, old) for ref, (old, _) in cluster.modified.items() if is_route(ref))
    for cause, ref, old in () if cluster.graph.is_lost else (*cluster.lost, *edited):
        if ref.kind_key == "Service" and published_as(old) and _had_callers(cluster, {ref}):
            yield _asked(cluster, cause, f"{ref} would no longer answer at its address outside the cluster")
        is_used = is_entrance(old) and _had_callers(cluster, services_behind(old))
        if is_used and (hosts := sorted_list(_given_up(cluster, ref, old))):
            yield _asked(cluster, cause, f"{ref} would no longer serve {hosts}, nor would any other route")


def published_as(service: Manifest) -> str:
    """How the Service gets an address outside its cluster. Empty if it has none."""
    if (kind := str(dig(service, "spec", "type"))) in ("LoadBalancer", "NodePort"):
        return kind
    return "external IPs" if dig(service, "spec", "externalIPs") else ""


def _had_callers(cluster: ChangedCluster, services: set[Ref]) -> bool:
    """False for Services that nothing served. `exposure` asks about those that go to another cluster."""
    before = cluster.before
    found = list(filter(None, map(before.find, services)))
    if any(cluster.handed_over & before.backends_of(each) for each in found):
        return False
    is_unseen = len(found) < len(services) and not cluster.sees("Service") and not cluster.handed_over
    return is_unseen or any(before.serving(each) or not dig(each, "spec", "selector") for each in found)


def _given_up(cluster: ChangedCluster, ref: Ref, old: Manifest) -> set[str]:
    """The hosts that no route will serve, and the paths of a deleted Ingress on a host that others share."""
    graph = cluster.graph
    staying = [each for route, each in graph.of_kinds(*route_kinds()).items() if graph.stays(route, each)]
    if not (hosts := set(hosts_of(old))):
        is_served = any(services_behind(each) & services_behind(old) for each in filter(is_entrance, staying))
        return set() if is_served or ref in cluster.modified else {"its paths on any host"}
    lost = hosts - {host for each in staying for host in hosts_of(each)}
    sharing = [each for each in staying if hosts.intersection(hosts_of(each))]
    if lost or ref in cluster.modified or any(each["kind"] != "Ingress" for each in sharing):
        return lost
    return {f"{host}{path}" for host, path in ingress_paths(old).difference(*map(ingress_paths, sharing))}


def ingress_paths(ingress: Manifest) -> set[tuple[str, str]]:
    """Each host with each of its paths."""
    return {
        (str(dig(rule, "host", default="")), str(dig(path, "path", default="/")))
        for rule in (dig(ingress, "spec", "rules", default=()) if ingress.get("kind") == "Ingress" else ())
        for path in dig(rule, "http", "paths") or [None]
    }


@cluster_rule()
def new_addresses_resolve(cluster: ChangedCluster) -> Impacts:
    """The rules for calls ask this of a workload that comes from another cluster."""
    before, after = cluster.before, cluster.graph
    for cause in () if cluster.takes_over or not cluster.sees("Service") else cluster.written:
        for ref in sorted(cluster.users_of(cause)) if cause.kind_key == "ConfigMap" else [cause]:
            new = _dialled(after, ref) - _dialled(before, ref)
            if missing := sorted_list(each for each in new if not cluster.will_have(each)):
                yield _asked(cluster, cause, f"{ref} would call {missing}, which is not there")


def _dialled(graph: Graph, ref: Ref) -> set[Ref]:
    """What can only be a Service: a name in `.svc`, or a host without a dot in a setting that is one URL."""
    workload = graph.find(ref) or {}
    return {
        Ref("Service", *address)
        for each in (settings_of(workload, graph.find) if pod_template(workload) else ())
        for address in addresses_in(each.text, ref.namespace, each.key)
        if str(address) in each.text
        or re.fullmatch(rf"https?://{re.escape(address.name)}([:/]\S*)?", each.text)
        if address.name not in ("localhost", "kubernetes", "metadata")
    }
