"""The way from a Service or a probe to a pod's port. An edit can cut it while all objects stay."""

import re
from collections.abc import Iterable

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import empties
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.graph.addresses import PROBES, settings_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import containers_by_name, containers_of
from evenkeel.graph.references import Port, target_ports
from evenkeel.model.objects import Manifest, Ref, dig, pod_spec, pod_template, values_at
from evenkeel.model.wording import sorted_list

METRICS_PORT = re.compile(r"metrics|prometheus|monitoring|telemetry")
_SIDE_PORT = re.compile(rf"{METRICS_PORT.pattern}|health|probe")
_LISTENS = re.compile(r"(?:(?:port|listen)\W{1,4}|(?:\B|0\.0|localhost):)(\d{1,5})\b", re.IGNORECASE)
_OF_ONE_POD = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")


def no_backend(cluster: ChangedCluster, cause: Ref, fault: str, users: str = "") -> Impact:
    text = f"On {cluster.name}, {fault}{f', and {users} depends on it' if users else ''}. Is that meant?"
    return Impact(cause, ask("no-backend", text, fault))


@cluster_rule()
def services_keep_their_pods(cluster: ChangedCluster) -> Impacts:
    before, after = cluster.before, cluster.graph
    causes = {ref: ref for ref in cluster.modified if ref.kind_key == "Service"}
    for ref, (old, _) in cluster.modified.items():
        if pod_template(old) and ref not in cluster.handed_over:
            causes |= dict.fromkeys(before.services_of(old), ref)
        for reader in cluster.users_of(ref) if ref.kind_key == "ConfigMap" else ():
            causes |= dict.fromkeys(before.services_of(before.find(reader) or {}), ref)
    for ref, old in cluster.removed.items():
        # `still-used` asks about a Service that a deletion leaves without any workload.
        for name, service in before.services_of(old).items() if pod_template(old) else ():
            if ref not in cluster.handed_over and after.serving(service):
                causes.setdefault(name, ref)
    # An autoscaler that is paused at 0 stops the pods, and leaves the workload as it is written.
    stopped = {ref: each for ref, each in cluster.handovers.items() if empties(each) and not each.crosses}
    for ref, move in stopped.items():
        for name in before.services_of(move.leaving) if ref not in cluster.removed else ():
            causes.setdefault(name, ref)
    for ref, cause in causes.items():
        old, new = before.find(ref) or {}, after.find(ref) or {}
        is_served, callers = before.serving(old), after.callers(ref) - after.gone
        is_idle = not is_served and before.backends_of(old)
        if ref in after.gone or dig(new, "spec", "type") == "ExternalName" or is_idle:
            continue
        if is_served and after.running_behind(new) <= stopped.keys():
            fault = "would have no pod behind it"
        elif ports := sorted_list(_newly_unserved(cluster, old, new)):
            fault = f"would send to the port {ports}, which its pods do not have"
        elif (lost := _called_ports(old) - _called_ports(new)) and (
            published_as(old) or not all(_follows(cluster, each, {ref.name, *lost}) for each in callers)
        ):
            fault = f"would no longer have the port {sorted_list(lost)}"
        elif is_served and _called_ports(new) and not before.running_behind(new) & after.running_behind(new):
            fault = "would have no pod behind it until new ones are ready"
        else:
            continue
        users = sorted_list({*after.routes_to(ref), *callers} - after.gone)
        yield no_backend(cluster, cause, f"{ref} {fault}", users)


@cluster_rule()
def new_services_have_pods(cluster: ChangedCluster) -> Impacts:
    """A Service often lists a spare port, so one that is served will do. A move compares it with another."""
    graph = cluster.graph
    for ref, new in cluster.in_place.items():
        is_new = ref.kind_key == "Service" and ref in cluster.added
        selector = dig(new, "spec", "selector", default={}) if is_new else {}
        if not (selector := {key: value for key, value in selector.items() if key not in _OF_ONE_POD}):
            continue
        pods = graph.selected(ref.namespace, {"matchLabels": selector}).keys() - graph.gone
        targets, listed = _targets(new), _listed_ports(graph, pods)
        is_proxied = dig(new, "spec", "clusterIP") != "None" and not METRICS_PORT.search(ref.name)
        is_sure = any(not _SIDE_PORT.search(name) for name in listed.values()) or str in map(type, targets)
        if not pods:
            if (graph.state or cluster.handovers) and not cluster.unforeseen_makers:
                yield no_backend(cluster, ref, f"{ref} would select no pod")
        elif targets and is_proxied and is_sure and not targets & (listed.keys() | _set_ports(graph, pods)):
            fault = f"would send to the port {sorted_list(targets)}, which its pods do not have"
            yield no_backend(cluster, ref, f"{ref} {fault}")


def _follows(cluster: ChangedCluster, caller: Ref, words: set[str]) -> bool:
    """Whether the caller is edited, in a setting that has one of these words."""
    settings = (
        settings_of(graph.find(caller) or {}, graph.find) for graph in (cluster.before, cluster.graph)
    )
    old, new = ({each.text for each in some} for some in settings)
    return caller in cluster.written and any(word in text for text in old ^ new for word in words)


def _called_ports(service: Manifest) -> set[str]:
    ports = values_at(service, "spec.ports")
    return {str(dig(each, "port")) for each in ports if not METRICS_PORT.search(str(dig(each, "name")))}


def _newly_unserved(cluster: ChangedCluster, old: Manifest, new: Manifest) -> set[Port]:
    """Pods that list no ports have those that `old` sent to, and any that is added to them."""
    before, after, had, has = cluster.before, cluster.graph, _targets(old), _targets(new)
    was, now = before.backends_of(old), after.backends_of(new) - after.gone
    was_set, is_set = _set_ports(before, was), _set_ports(after, now)
    # A setting that is older than the edit may be of a port that the pods only call.
    given = is_set - (was_set - had)
    listed = _listed_ports(after, now).keys()
    # A port that is no longer listed has gone only if its container has.
    is_unlisted = not listed and had <= has and _containers(before, was) <= _containers(after, now)
    unserved = {each for each in has - listed - given if isinstance(each, str) or not is_unlisted}
    unserved -= had - _listed_ports(before, was).keys() - was_set
    # A program that is told to listen elsewhere does so, whichever port its container lists.
    if is_set - was_set:
        unserved |= has & (was_set - is_set)
    return unserved if now else set()


def _containers(graph: Graph, workloads: Iterable[Ref]) -> set[str]:
    return {name for ref in workloads for name in containers_by_name(graph.workload(ref))}


def _targets(service: Manifest) -> set[Port]:
    """The metrics port of a pod is often not listed, and no caller depends on it."""
    ports = target_ports(service).items()
    return {port for port, name in ports if isinstance(port, str) or not METRICS_PORT.search(name)}


def _listed_ports(graph: Graph, workloads: Iterable[Ref]) -> dict[Port, str]:
    """The numbers and names of their containers' ports, each with its name."""
    containers = (each for ref in workloads for each in containers_of(pod_spec(graph.workload(ref))))
    ports = (port for each in containers for port in values_at(each, "ports"))
    return {key: str(port.get("name")) for port in ports for key in values_at(port, "name", "containerPort")}


def _set_ports(graph: Graph, workloads: Iterable[Ref]) -> set[Port]:
    """A program can listen on a port that is not listed. A setting such as `PORT=9000` shows that."""
    settings = (each for ref in workloads for each in settings_of(graph.workload(ref), graph.find))
    return {int(port) for each in settings for port in _LISTENS.findall(f"{each.key}={each.text}")}


@cluster_rule()
def probes_find_their_ports(cluster: ChangedCluster) -> Impacts:
    for ref, new in cluster.in_place.items():
        old = cluster.before.find(ref) or {}
        had, has = _port_numbers(old), _port_numbers(new)
        # A number need not be listed, so it counts only where the edit brings it, or lists another for it.
        brought = _unlisted_probe_ports(new) - _unlisted_probe_ports(old)
        numbers = {each for each in brought if each.isdecimal()}
        is_doubted = old and has and (has - had or not numbers <= had)
        unset = numbers - set(map(str, _set_ports(cluster.graph, [ref]))) if is_doubted and numbers else set()
        if ports := sorted_list(brought - numbers | unset):
            fault = f"a probe of {ref} would fail, as its container has no port {ports}"
            yield no_backend(cluster, ref, fault)


def _port_numbers(workload: Manifest) -> set[str]:
    return set(map(str, values_at(pod_spec(workload), "containers.ports.containerPort")))


def _unlisted_probe_ports(workload: Manifest) -> set[str]:
    numbers = _port_numbers(workload)
    return {
        port
        for container in containers_of(pod_spec(workload))
        for probe in values_at(container, *PROBES, "lifecycle.postStart")
        for port in map(str, values_at(probe, "httpGet.port", "tcpSocket.port", "grpc.port"))
        if port not in numbers and port not in values_at(container, "ports.name")
    }


def published_as(service: Manifest) -> str:
    """How the Service gets an address outside its cluster. Empty if it has none."""
    if (kind := str(dig(service, "spec", "type"))) in ("LoadBalancer", "NodePort"):
        return kind
    return "external IPs" if dig(service, "spec", "externalIPs") else ""
