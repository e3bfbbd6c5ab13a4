"""The Services that an edited workload or its ConfigMap newly calls: their names, ports and DNS."""

import re

from evenkeel.checks.cluster import ChangedCluster
from evenkeel.checks.rule import Impacts, cluster_rule
from evenkeel.checks.serving.backends import no_backend
from evenkeel.graph.addresses import Address, addresses_in, settings_of
from evenkeel.graph.cluster import Graph
from evenkeel.model.objects import Ref, dig, pod_spec, pod_template, values_at
from evenkeel.model.wording import sorted_list


@cluster_rule()
def new_addresses_resolve(cluster: ChangedCluster) -> Impacts:
    """The rules for calls ask this of a workload that comes from another cluster."""
    before, after = cluster.before, cluster.graph
    for cause in () if cluster.takes_over or not cluster.sees("Service") else cluster.written:
        for ref in sorted(cluster.users_of(cause)) if cause.kind_key == "ConfigMap" else [cause]:
            had, has = _dialled(before, ref), _dialled(after, ref)
            if missing := sorted_list(each for each, _ in has - had if not cluster.will_have(each)):
                fault = f"would call {missing}, which is not there"
            elif closed := sorted_list(
                f"{each}:{port}" for each, port in has - had if _lacks(after, each, port)
            ):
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
    return policy == "Default" or (policy == "ClusterFirst" and bool(spec.get("hostNetwork")))


def _dialled(graph: Graph, ref: Ref) -> set[tuple[Ref, str]]:
    """What can only be a Service, with its port if one is given.

    That is a name in `.svc`, or a host without a dot in a setting that is one URL.
    """
    workload = graph.find(ref) or {}
    return {
        (Ref("Service", *address), port)
        for each in (settings_of(workload, graph.find) if pod_template(workload) else ())
        for address in addresses_in(each.text, ref.namespace, each.key)
        if str(address) in each.text
        or re.fullmatch(rf"https?://{re.escape(address.name)}([:/]\S*)?", each.text)
        if address.name not in ("localhost", "kubernetes", "metadata")
        for port in _ports_after(address, each.text) or [""]
    }


def _ports_after(address: Address, text: str) -> list[str]:
    host = rf"(?<![\w.-]){re.escape(address.name)}(?:\.{re.escape(address.namespace)}\.svc[\w.]*)?"
    return re.findall(rf"{host}:(\d{{1,5}})\b", text)
