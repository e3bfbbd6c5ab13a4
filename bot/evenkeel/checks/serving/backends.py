"""The way from a Service or a probe to a pod's port. An edit can cut it while all objects stay."""

import re

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import empties
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.graph.addresses import PROBES, settings_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import containers_of
from evenkeel.model.objects import Manifest, Ref, dig, pod_spec, pod_template, values_at
from evenkeel.model.wording import sorted_list

METRICS_PORT = re.compile(r"metrics|prometheus|monitoring|telemetry")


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
        if ref in after.gone or dig(new, "spec", "type") == "ExternalName" or not before.serving(old):
            continue
        callers = after.callers(ref) - after.gone
        if after.running_behind(new) <= stopped.keys():
            fault = "would have no pod behind it"
        elif ports := sorted_list(_unserved_ports(after, new, old) - _unserved_ports(before, old, old)):
            fault = f"would send to the port {ports}, which its pods do not have"
        elif (lost := _called_ports(old) - _called_ports(new)) and (
            published_as(old) or not all(_follows(cluster, each, {ref.name, *lost}) for each in callers)
        ):
            fault = f"would no longer have the port {sorted_list(lost)}"
        elif _called_ports(new) and before.running_behind(new).isdisjoint(after.running_behind(new)):
            fault = "would have no pod behind it until new ones are ready"
        else:
            continue
        users = sorted_list({*after.routes_to(ref), *callers} - after.gone)
        yield no_backend(cluster, cause, f"{ref} {fault}", users)


@cluster_rule()
def new_services_have_pods(cluster: ChangedCluster) -> Impacts:
    """A move holds a Service against its original."""
    graph = cluster.graph
    for ref, new in () if cluster.takes_over else cluster.added.items():
        if ref.kind_key != "Service" or not dig(new, "spec", "selector"):
            continue
        if not graph.backends_of(new) - graph.gone:
            if graph.state or cluster.handovers:
                yield no_backend(cluster, ref, f"{ref} would select no pod")
        elif ports := sorted_list(_unserved_ports(graph, new, {})):
            yield no_backend(
                cluster, ref, f"{ref} would send to the port {ports}, which its pods do not have"
            )


def _follows(cluster: ChangedCluster, caller: Ref, words: set[object]) -> bool:
    """Whether the caller is edited, in a setting that has one of these words."""
    settings = (
        settings_of(graph.find(caller) or {}, graph.find) for graph in (cluster.before, cluster.graph)
    )
    old, new = ({each.text for each in some} for some in settings)
    return caller in cluster.written and any(str(word) in text for text in old ^ new for word in words)


def _called_ports(service: Manifest) -> set[object]:
    ports = values_at(service, "spec.ports")
    return {dig(each, "port") for each in ports if not METRICS_PORT.search(str(dig(each, "name")))}


def _unserved_ports(graph: Graph, service: Manifest, old: Manifest) -> set[object]:
    """Pods that list no ports have those that `old` sent to, and any that is added to them."""
    workloads = list(map(graph.workload, graph.backends_of(service) - graph.gone))
    containers = (each for workload in workloads for each in containers_of(pod_spec(workload)))
    offered = {port for each in containers for port in values_at(each, "ports.name", "ports.containerPort")}
    if not offered and not _targets(old) <= _targets(service):
        offered = {target for target in _targets(old) if isinstance(target, int)}
    return {
        target
        for target in _targets(service) - offered
        if isinstance(target, str)
        or (offered and not any(_is_set(graph, each, target) for each in workloads))
    }


def _targets(service: Manifest) -> set[object]:
    """The metrics port of a pod is often not listed, and no caller depends on it."""
    ports = (
        (each, dig(each, "targetPort") or dig(each, "port")) for each in values_at(service, "spec.ports")
    )
    return {
        to for each, to in ports if isinstance(to, str) or not METRICS_PORT.search(str(dig(each, "name")))
    }


def _is_set(graph: Graph, workload: Manifest, port: object) -> bool:
    """A program can listen on a port that is not listed. A setting such as `PORT=9000` shows that."""
    number = re.compile(rf"(?:^|[\s=]|(?:\B|0|localhost):){port}\b")
    return any(number.search(each.text) for each in settings_of(workload, graph.find))


@cluster_rule()
def probes_find_their_ports(cluster: ChangedCluster) -> Impacts:
    for ref, new in () if cluster.takes_over else cluster.written.items():
        old = cluster.before.find(ref) or {}
        had, has = _port_numbers(old), _port_numbers(new)
        # A number need not be listed, so it counts only where the edit brings it, or lists another for it.
        brought = _unlisted_probe_ports(new) - _unlisted_probe_ports(old)
        numbers = {each for each in brought if each.isdecimal()}
        is_doubted = old and has and (has - had or not numbers <= had)
        unset = {each for each in numbers if is_doubted and not _is_set(cluster.graph, new, each)}
        if ports := sorted_list(brought - numbers | unset):
            yield no_backend(
                cluster, ref, f"a probe of {ref} would fail, as its container has no port {ports}"
            )


def _port_numbers(workload: Manifest) -> set[str]:
    return set(map(str, values_at(pod_spec(workload), "containers.ports.containerPort")))


def _unlisted_probe_ports(workload: Manifest) -> set[str]:
    return {
        port
        for container in containers_of(pod_spec(workload))
        for probe in values_at(container, *PROBES, "lifecycle.postStart")
        for port in map(str, values_at(probe, "httpGet.port", "tcpSocket.port", "grpc.port"))
        if port not in {*_port_numbers(workload), *values_at(container, "ports.name")}
    }


def published_as(service: Manifest) -> str:
    """How the Service gets an address outside its cluster. Empty if it has none."""
    if (kind := str(dig(service, "spec", "type"))) in ("LoadBalancer", "NodePort"):
        return kind
    return "external IPs" if dig(service, "spec", "externalIPs") else ""
