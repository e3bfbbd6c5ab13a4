"""The Services that an edited workload or its ConfigMap newly calls: their names, ports and DNS."""

import re
from typing import NamedTuple

from evenkeel.checks.cluster import ChangedCluster
from evenkeel.checks.rule import Impacts, cluster_rule
from evenkeel.checks.serving.backends import no_backend
from evenkeel.graph.addresses import addresses_in, settings_of
from evenkeel.graph.cluster import Graph
from evenkeel.model.objects import Ref, dig, pod_spec, pod_template, values_at
from evenkeel.model.wording import sorted_list


class _Call(NamedTuple):
    service: Ref
    port: str
    """Empty where the setting gives none."""
    place: str
    is_sure: bool
    """The Service exists, or nothing else can be meant: a name in `.svc`, or a URL whose host has no dot."""


@cluster_rule()
def new_addresses_resolve(cluster: ChangedCluster) -> Impacts:
    """The rules for calls ask this of a workload that comes from another cluster."""
    before, after = cluster.before, cluster.graph
    for cause in cluster.in_place if cluster.sees("Service") else ():
        for ref in sorted(cluster.users_of(cause)) if cause.kind_key == "ConfigMap" else [cause]:
            was, now = _dialled(before, ref), _dialled(after, ref)
            # A setting that named a Service, and names it no more, is taken to name another.
            places = {each.place for each in was - now if each.is_sure}
            had = {(each.service, each.port) for each in was if each.is_sure}
            has = {(each.service, each.port) for each in now if each.is_sure or each.place in places}
            has -= {(each.service, each.port) for each in was} - had
            if missing := sorted_list(each for each, _ in has - had if not cluster.will_have(each)):
                fault = f"would call {missing}, which is not there"
            elif closed := sorted_list(f"{to}:{port}" for to, port in has - had if _lacks(after, to, port)):
                fault = f"would call {closed}, and that Service has no such port"
            elif has and _uses_node_dns(after, ref) and not (had and _uses_node_dns(before, ref)):
                fault = "would use its node's DNS, which does not know the Services that it calls"
            else:
                continue
            yield no_backend(cluster, cause, f"{ref} {fault}")


def _lacks(graph: Graph, ref: Ref, port: str) -> bool:
    """A name that resolves to pods, or to an outside host, can be called on any port."""
    spec = dig(graph.find(ref), "spec", default={})
    is_proxied = spec.get("ports") and spec.get("clusterIP") != "None" and not spec.get("externalName")
    return bool(port and is_proxied) and int(port) not in values_at(spec, "ports.port")


def _uses_node_dns(graph: Graph, workload: Ref) -> bool:
    spec = pod_spec(graph.find(workload) or {})
    policy = spec.get("dnsPolicy") or "ClusterFirst"
    if policy == "None":
        return not any(".svc." in f".{each}." for each in values_at(spec, "dnsConfig.searches"))
    return policy == "Default" or (policy == "ClusterFirst" and bool(spec.get("hostNetwork")))


def _dialled(graph: Graph, ref: Ref) -> set[_Call]:
    workload, found = graph.find(ref) or {}, set()
    for each in settings_of(workload, graph.find) if pod_template(workload) else ():
        for address in addresses_in(each.text, ref.namespace, each.key):
            service, name = Ref("Service", *address), re.escape(address.name)
            host = rf"{name}(?:\.{re.escape(address.namespace)}(?:\.svc[\w.]*)?)?"
            is_url = re.fullmatch(rf"https?://{name}([:/]\S*)?", each.text)
            is_sure = bool(is_url or str(address) in each.text or graph.find(service))
            namespace = Ref("Namespace", "", address.namespace)
            is_inside = namespace.name == ref.namespace or graph.find(namespace)
            if (is_sure or is_inside) and address.name not in ("localhost", "kubernetes", "metadata"):
                implied = "80" if re.fullmatch(rf"http://{host}(/\S*)?", each.text) else ""
                ports = re.findall(rf"(?<![\w./-]){host}:(\d{{1,5}})\b", each.text.replace("//", " "))
                found |= {_Call(service, port, each.place, is_sure) for port in ports or [implied]}
    return found
