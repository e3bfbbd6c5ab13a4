"""A Service of the same name on the target is another Service: it may have other data, or other ports."""

import re
from collections.abc import Iterable, Iterator

from evenkeel.checks.data.readers import STORE_IMAGE
from evenkeel.checks.data.stores import holds_data
from evenkeel.checks.facts import (
    companions,
    crosses,
    new_parts,
    relocates,
    sees_target,
    sees_values,
)
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.graph.addresses import Address, mentions
from evenkeel.graph.catalog import stands_for
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.digests import digests_of
from evenkeel.graph.ownership import controller_of
from evenkeel.graph.pairing import images_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import keys_needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, owner_annotations
from evenkeel.model.cache import cached
from evenkeel.model.objects import Manifest, Ref, dig, entry_of, is_harmless, pod_spec, ref_of, values_at
from evenkeel.model.wording import sorted_list

# The usual ports of databases, caches and brokers, for images of other names.
_STORE_PORTS = {
    *(1433, 1521, 3306, 5432, 9042, 9200, 27017),
    *(2181, 2379, 6379, 11211),
    *(1883, 4222, 5672, 9092, 61616),
}
_ADDRESS_KEY = re.compile(
    r"(?:host(?:name)?|addr(?:ess)?|ur[li]|dsn|server|endpoint|broker|bucket|database|queue|topic|table)s?$"
    r"|(?:db|bucket|database|queue|topic|table)_?name$",
    re.IGNORECASE,
)
API_SERVER = Ref("Service", "default", "kubernetes")


@handover_rule(relocates, sees_target)
def same_data(move: Handover) -> Remarks:
    source, target, other = move.source, move.target, set(_other_instances(move))
    read = {each for twin in new_parts(move) for each in keys_needed_by(twin) if each[0] not in move.added}
    other |= {ref for ref, _ in read if ref.kind == "Secret" and _is_of_an_instance(target.running(ref))}
    other |= {ref for ref, key in read if ref.kind == "ConfigMap" and _has_other_host(move, ref, key)}
    if other:
        text = (
            f"{move.ref} depends on {sorted_list(other)}. On {target.name} that is another instance "
            f"than on {source.name}, with other data. Is that the right one? "
            f"{PREFIX}data: replicated on its workload answers this for good."
        )
        yield ask("other-data", text, sorted_list(other, most=1000))


def _other_instances(move: Handover) -> Iterator[Ref]:
    """Calls are followed through services without data, since those have their own database too."""
    source, target, seen = move.source, move.target, {API_SERVER}
    pending = [service for _, service in calls_on_target(move)]
    along = (each for ref, each in companions(move).items() if ref.group)
    pending += filter(None, map(target.service, sorted(_named_services(along))))
    for service in pending:
        if (ref := ref_of(service)) in seen:
            continue
        seen.add(ref)
        original, backends = source.find(move.on_source(ref)), target.backends_of(service) - move.coming
        if original is None or (not backends and dig(service, "spec", "selector")):
            continue
        if _leads_elsewhere(service, original) or _has_data(target, service) or _has_data(source, original):
            yield ref
        pending += [each for one in backends for each in called_services(target, target.workload(one))]


def _leads_elsewhere(service: Manifest, original: Manifest) -> bool:
    """Without a selector or an external name, its endpoints are written by hand, and are not read."""
    ours, theirs = (dig(each, "spec", "externalName") for each in (original, service))
    return ours != theirs or not (theirs or dig(service, "spec", "selector"))


def _has_data(graph: Graph, service: Manifest) -> bool:
    workloads = map(graph.workload, graph.backends_of(service) - graph.gone)
    has_store_port = not _STORE_PORTS.isdisjoint(values_at(service, "spec.ports.port"))
    return any(
        has_store_port or holds_data(each) or _is_operated(each) or _is_store(each)
        for each in workloads
        if not owner_annotations(each).data
    )


def _is_store(workload: Manifest) -> bool:
    """These hold sessions or queues in memory, even without a volume."""
    return any(STORE_IMAGE.search(str(each.get("image"))) for each in containers_of(pod_spec(workload)))


def _is_operated(live: Manifest | None) -> bool:
    """An operator made it, for a custom resource that may be a database or a bucket."""
    owner = controller_of(live or {})
    return owner is not None and not is_harmless(ref_of(owner), ())


def _is_of_an_instance(secret: Manifest | None) -> bool:
    """An operator made it. A kind such as VaultSecret only copies a value, and stands for no instance."""
    return _is_operated(secret) and not entry_of(controller_of(secret or {}) or {}).produces


def _has_other_host(move: Handover, config_map: Ref, key: str) -> bool:
    """The target's own ConfigMap gives another value for a host. `copies_match` compares declared ones."""
    source, target, original = move.source, move.target, move.on_source(config_map)
    if not sees_values(move) or (target.declared(config_map) and source.was_declared(original)):
        return False
    ours, theirs = digests_of(source.find(original) or {}), digests_of(target.find(config_map) or {})
    places = [place for place in ours.keys() & theirs.keys() if _ADDRESS_KEY.search(place)]
    return any(ours[place] != theirs[place] for place in places if not key or place == f"data.{key}")


@handover_rule(crosses, sees_target)
def callees_are_alike(move: Handover) -> Remarks:
    target = move.target
    for twin, service in calls_on_target(move):
        original = move.source.find(move.on_source(ref := ref_of(service)))
        calls = f"{ref_of(twin)} calls {ref}, which"
        ours, theirs = _ports(original), _ports(service)
        if ref not in move.added and not dig(service, "spec", "externalName") and (missing := ours - theirs):
            text = f"{calls} lacks port {sorted_list(missing)} on {target.name}. Does it use another?"
            yield ask("other-ports", text, f"{ref} {sorted(missing)}")
        # A client that finds its peers by DNS, or balances its own calls, would get one address for all.
        if dig(original, "spec", "clusterIP") == "None" != dig(service, "spec", "clusterIP"):
            text = f"{calls} is not headless on {target.name}. Will that do?"
            yield ask("callees", text, f"{ref} headless")
        if target.is_down(service, move.coming):
            text = f"{calls} is not ready on {target.name}. Can it do without?"
            yield ask("callees", text, f"{ref} unready")
        was, now = _programs(move.source, original or {}), _programs(target, service)
        if was and now and was.isdisjoint(now):
            text = f"{calls} leads to {sorted_list(now)} on {target.name}, in place of {sorted_list(was)}."
            yield ask("callees", f"{text} Will that do?", f"{ref} {sorted(now)}")


def _ports(service: Manifest | None) -> set[str]:
    ports = values_at(service, "spec.ports")
    return {
        f"{dig(each, 'port')}/{dig(each, 'protocol', default='TCP')}".removesuffix("/TCP") for each in ports
    }


def _programs(graph: Graph, service: Manifest) -> set[str]:
    """The images behind it, without the registries and versions that each cluster may choose."""
    images = (
        image for ref in graph.backends_of(service) for image in images_of(graph.workload(ref)).values()
    )
    return {re.split("[:@]", each.rpartition("/")[2])[0] for each in images}


@cached
def calls_on_target(move: Handover) -> list[tuple[Manifest, Manifest]]:
    """Each of the workload's parts, with each Service of the target that it calls."""
    return [(twin, service) for twin in new_parts(move) for service in called_services(move.target, twin)]


def called_services(objects: Graph, workload: Manifest) -> list[Manifest]:
    addresses = mentions(workload, objects.find)
    # The template from which an operator writes its Secret may hold an address.
    producers = filter(None, (objects.producer_of(ref) for ref, _ in keys_needed_by(workload)))
    addresses |= _named_services(producers)
    addresses = addresses.union(*(stands_for(objects.service(each)) for each in addresses))
    return list(filter(None, map(objects.service, sorted(addresses))))


def _named_services(resources: Iterable[Manifest]) -> set[Address]:
    needed = (ref for each in resources for ref in dependencies_of(each))
    return {Address(ref.namespace, ref.name) for ref in needed if ref.kind == "Service"}
