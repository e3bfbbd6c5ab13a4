"""A host name may resolve only through a rule of the source's own DNS."""

from collections.abc import Iterator

from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.graph.addresses import settings_of
from evenkeel.graph.digests import DNS_NAMESPACES, SERVICE_ENTRY, domain_digest, domains_in, domains_of
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Ref, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_SERVICE_IMPORTS = ("ServiceImport.multicluster.x-k8s.io", "ServiceImport.net.gke.io")
_COREDNS = Ref("ConfigMap", "kube-system", "coredns")


@handover_rule(relocates, sees_target)
def names_resolve(move: Handover) -> Iterator[Remark]:
    source, target = move.source.state, move.target.state
    if source is None or target is None or not (only_ours := _domains(source) - _domains(target)):
        return
    # Where the provider runs DNS, no ConfigMap shows the cluster's domain. It is then the usual one.
    if not domains_of(target.get(_COREDNS) or {}):
        only_ours = only_ours - {domain_digest("cluster.local")}
    only_ours = only_ours.difference(*map(domains_of, move.added.values()))
    if names := sorted_list(each for each in _used(move) if domain_digest(each) in only_ours):
        text = (
            f"{move.ref} uses {names}, for which {source.name} has a DNS or mesh rule, unlike {target.name}."
        )
        yield Remark("unknown", "dns", f"{text} Will that resolve there?", names)


def _used(move: Handover) -> set[str]:
    workloads = (move.arriving, *(twin for _, twin in move.twins))
    texts = [each.text for workload in workloads for each in settings_of(workload, move.target.find)]
    texts += [str(dig(pod_template(each), "spec", "dnsConfig", "searches")) for each in workloads]
    texts += [str(dig(each, "spec", "externalName")) for each in move.added.values()]
    return {domain for text in texts for domain in domains_in(text)}


@cached
def _domains(state: ClusterState) -> set[str]:
    config_maps = (
        each for each in state.of("ConfigMap") if each["metadata"].get("namespace") in DNS_NAMESPACES
    )
    found = {domain for each in (*config_maps, *state.of(SERVICE_ENTRY)) for domain in domains_of(each)}
    imports = (ref_of(each) for kind in _SERVICE_IMPORTS for each in state.of(kind))
    return found | {domain_digest(f"{ref.name}.{ref.namespace}.svc.clusterset.local") for ref in imports}
