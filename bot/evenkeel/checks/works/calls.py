"""Names and addresses resolve inside one cluster, so a move must not part a caller from what it calls."""

from collections.abc import Iterator, Mapping
from functools import partial

from evenkeel.checks.facts import companions, crosses, new_parts, pods_in, relocates, sees_target
from evenkeel.checks.rule import Remarks, ask, ask_if_unlisted, handover_rule
from evenkeel.checks.works.services import API_SERVER
from evenkeel.graph.addresses import BY_IP, Address, Setting, addresses_in, mentions, settings_of
from evenkeel.graph.catalog import address_of, stands_for
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import (
    DNS_NAMESPACES,
    SERVICE_ENTRY,
    SUMMARY,
    digests_of,
    domain_digest,
    domains_in,
    domains_of,
)
from evenkeel.graph.ownership import controller_of, helm_release_of
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import keys_where
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, pod_spec, ref_of, values_at
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_EXPORT_GROUPS = ("multicluster.x-k8s.io", "net.gke.io")
_LARGEST_GROUP = 15
_SERVICE_IMPORTS = tuple(f"ServiceImport.{group}" for group in _EXPORT_GROUPS)
_COREDNS = Ref("ConfigMap", "kube-system", "coredns")


@handover_rule(crosses)
def split_calls(move: Handover) -> Remarks:
    source, target = move.source, move.target
    if left := _callers_left_behind(move):
        callers = sorted_list(caller for each in left.values() for caller in each)
        problem = f"is called by {callers} on {source.name}, through {_names(left)}"
        yield _on_split(move, "callers", problem, left, target)
    if lost := _services_left_behind(move):
        problem = f"calls {_names(lost)}, which nothing serves on {target.name}"
        yield _on_split(move, "callees", problem, lost, source)
    if relocates(move) and not move.config.policy.mesh:
        kinds = keys_where(lambda kind: kind.workload and kind.pod_template and kind.key != "ReplicaSet")
        doubt = f"So calls to and from {move.ref} may be missed."
        yield from ask_if_unlisted("calls-unseen", source, ("Service", "ConfigMap", *kinds), doubt)


def _on_split(move: Handover, rule: str, problem: str, split: dict[Address, set[Ref]], home: Graph) -> Remark:
    """`home` is the cluster that will have the Services."""
    if move.config.policy.mesh:
        return Remark("note", rule, f"{move.ref} {problem}. Those calls will cross the mesh.")
    text = f"{move.ref} {problem}. Service names do not resolve across clusters."
    if any(home.find(Ref("ServiceExport", *each, group)) for each in split for group in _EXPORT_GROUPS):
        text += " An exported Service answers only to its clusterset.local name."
    text += f" Can those calls still get through after the move to {move.target.name}?{_suggestion(move)}"
    return ask(rule, text, repr(sorted((str(each), sorted(map(str, split[each]))) for each in split)))


def _callers_left_behind(move: Handover) -> dict[Address, set[Ref]]:
    source = move.source
    return {
        address_of(ref): callers
        for part in move.parts
        for ref, service in source.services_of(part).items()
        if ref in source.gone or not source.serving(service)
        if (callers := source.callers(ref) - source.gone - {ref_of(part)})
    }


def _services_left_behind(move: Handover) -> dict[Address, set[Ref]]:
    """The target's overlay may rename things, so the addresses are those of its render."""
    source, target, namespace = move.source, move.target, ref_of(move.arriving).namespace
    settings = list(arriving_settings(move))
    # A snapshot keeps only the names of its own cluster's Services, so the source's equal entries tell more.
    equal = settings_of(move.arriving, partial(_equal_on_source, move))
    addresses = {one for each in (*settings, *equal) for one in addresses_in(each.text, namespace, each.key)}
    if move.ref.kind == "HelmRelease":
        graph = source if move.installs is None else target
        addresses.update(*(mentions(twin, graph.find) for twin in new_parts(move)))
    addresses.update(*[stands_for(target.service(address)) for address in addresses])
    lost = {}
    for address in (each for each in addresses if not _is_served(target, each)):
        if service := source.service(address) or source.find(move.on_source(Ref("Service", *address))):
            if not _comes_along(move, service):
                lost[address] = source.backends_of(service)
        # Where a kubectl List holds no Services, a name that ends in `.svc` is taken at its word.
        elif source.seen.assumed_empty("Service") and _is_spelled_out(address, settings):
            lost[address] = set()
    return lost


def _is_spelled_out(address: Address, settings: list[Setting]) -> bool:
    is_a_name = address.namespace != BY_IP and address != address_of(API_SERVER)
    return is_a_name and any(str(address) in each.text.lower() for each in settings)


def _comes_along(move: Handover, service: Manifest) -> bool:
    """A release makes its Services anew. An app may label its own pods for one, such as its leader."""
    source, ref, labels = move.source, ref_of(service), dig(service, "spec", "selector")
    if helm_release_of(service) in move.going:
        return True
    if not labels or move.on_target(ref) not in move.added or source.backends_of(service):
        return False
    pods = pods_in(source, ref.namespace)
    return not any(source.stays(ref_of(pod), pod) for pod in pods if labels.items() <= labels_of(pod).items())


def arriving_settings(move: Handover) -> Iterator[Setting]:
    """A ConfigMap that the target lacks is read on the source."""
    return settings_of(move.arriving, lambda ref: move.target.find(ref) or move.source.find(ref))


def _equal_on_source(move: Handover, config_map: Ref) -> Manifest:
    """The entries that the source's ConfigMap shares with the target's, of which only digests are known."""
    ours, theirs = move.source.find(move.on_source(config_map)) or {}, move.target.find(config_map) or {}
    same = digests_of(ours).items() & digests_of(theirs).items() if SUMMARY in theirs else set()
    keys = (place.removeprefix("data.") for place, _ in same)
    return {"data": {key: dig(ours, "data", key) for key in keys}}


def _is_served(graph: Graph, address: Address) -> bool:
    if (service := graph.service(address)) is None or ref_of(service) in graph.gone:
        return False
    return not dig(service, "spec", "selector") or graph.serving(service)


def _names(split: Mapping[Address, object]) -> str:
    return f"the Service{'s' if len(split) > 1 else ''} {sorted_list('/'.join(address) for address in split)}"


def _suggestion(move: Handover) -> str:
    """Names all that is tied to the workload by calls, in either direction."""
    graph, group, queue = move.source, {move.ref}, [move.ref, *map(ref_of, move.parts)]
    for ref in queue:
        for index in (each for each in graph.catalogs if ref in each.workloads):
            callees = map(graph.backends_of, filter(None, map(graph.service, index.calls(ref))))
            near = set().union(*callees, *map(graph.callers, graph.services_of(index.workloads[ref])))
            queue += (new := {each for each in near - group if each in move.going or each not in graph.gone})
            group |= new
            if len(group) > _LARGEST_GROUP:
                return f" More than {_LARGEST_GROUP} workloads are tied to it by calls."
    others = group - move.going
    return f" Or move it together with {sorted_list(others, _LARGEST_GROUP)}." if others else ""


@handover_rule(relocates)
def undeclared_services(move: Handover) -> Remarks:
    """The repo cannot move a Service that it does not declare. An operator or a chart makes its own anew."""
    behind = [
        ref
        for ref, service in move.source.services_of(move.leaving).items()
        if not move.source.was_declared(ref)
        and not (controller_of(service) or helm_release_of(service) or move.target.find(ref))
    ]
    if behind:
        names = sorted_list(behind)
        text = f"The repo does not declare {names}, which selects {move.ref} on {move.source.name}."
        question = f"{move.target.name} will have no such Service. Can its callers do without?"
        yield ask("undeclared-service", f"{text} {question}", str(sorted(behind)))


@handover_rule(relocates, sees_target)
def fixed_addresses(move: Handover) -> Remarks:
    """A cluster IP is valid in one cluster, and whoever wrote it down dials it there."""
    fixed = {ref for ref, each in companions(move).items() if ref.kind_key == "Service" and _address(each)}
    for twin in new_parts(move):
        dialled = set(values_at(pod_spec(twin), "dnsConfig.nameservers", "hostAliases.ip"))
        dialled |= {each.name for each in mentions(twin, move.target.find) if each.namespace == BY_IP}
        for ref, service in move.source.live.of_kinds("Service") if dialled else ():
            if _address(service) in dialled - {_address(move.target.find(ref))}:
                fixed.add(ref)
    if fixed:
        text = f"{move.ref} relies on the cluster IP of {sorted_list(fixed)} on {move.source.name}."
        question = "Will it, and whoever dials that address, work after the move?"
        yield ask("fixed-address", f"{text} {question}", sorted_list(fixed, most=1000))


def _address(service: Manifest | None) -> str:
    address = str(dig(service, "spec", "clusterIP", default=""))
    return "" if address == "None" else address


@handover_rule(relocates, sees_target)
def names_resolve(move: Handover) -> Remarks:
    """A host name may resolve only through a rule of the source's own DNS."""
    source, target = move.source, move.target
    if not (only_ours := _domains(source.seen) - _domains(target.seen)):
        return
    # Where the provider runs DNS, no ConfigMap shows the cluster's domain. It is then the usual one.
    if not domains_of(target.running(_COREDNS) or {}):
        only_ours.discard(domain_digest("cluster.local"))
    only_ours.difference_update(*map(domains_of, move.added.values()))
    workloads = (move.arriving, *new_parts(move))
    texts = [each.text for workload in workloads for each in settings_of(workload, target.find)]
    texts += [str(dig(pod_spec(each), "dnsConfig", "searches")) for each in workloads]
    texts += [str(dig(each, "spec", "externalName")) for each in move.added.values()]
    used = (each for text in texts for each in domains_in(text))
    if names := sorted_list(each for each in used if domain_digest(each) in only_ours):
        text = f"{move.ref} uses {names}, for which {source.name} has a DNS or mesh rule"
        yield ask("dns", f"{text}, unlike {target.name}. Will that resolve there?", names)


@cached
def _domains(state: ClusterState) -> set[str]:
    config_maps = (each for each in state.of("ConfigMap") if ref_of(each).namespace in DNS_NAMESPACES)
    found = {domain for each in (*config_maps, *state.of(SERVICE_ENTRY)) for domain in domains_of(each)}
    imports = (ref_of(each) for kind in _SERVICE_IMPORTS for each in state.of(kind))
    return found | {domain_digest(f"{ref.name}.{ref.namespace}.svc.clusterset.local") for ref in imports}
