"""A Service of the same name on the target is another Service: it may have other data, or other ports."""

import re
from collections.abc import Iterable, Iterator

from evenkeel.checks.data.stores import holds_data
from evenkeel.checks.rule import crosses, handover_rule, relocates, sees_target
from evenkeel.graph.addresses import Address, mentions
from evenkeel.graph.catalog import stands_for
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.digests import digests_of
from evenkeel.graph.ownership import controller_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import keys_needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, owner_annotations
from evenkeel.model.objects import Manifest, Ref, dig, entry_of, is_harmless, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_STORE_IMAGE = re.compile(
    r"(?:^|/)(?:redis|valkey|keydb|dragonfly|memcached|hazelcast|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|etcd"
    r"|rabbitmq|nats|kafka|redpanda|activemq|artemis|mosquitto|emqx|nsq|minio|elasticsearch|opensearch)"
    r"(?:-[a-z]+)?(?:[:@]|$)"
)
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
def same_data(move: Handover) -> Iterator[Remark]:
    """Calls are followed through services without data, since those have their own database too."""
    pending = [service for _, twin in move.twins for service in called_services(move.target, twin)]
    along = (each for ref, each in move.added.items() if ref.group and move.is_first)
    pending += filter(None, map(move.target.service, sorted(_named_services(along))))
    seen, other = {API_SERVER}, set()
    for service in pending:
        if (ref := ref_of(service)) in seen:
            continue
        seen.add(ref)
        original = move.source.find(move.on_source(ref))
        backends = move.target.backends_of(service) - move.coming
        if original is None or (not backends and dig(service, "spec", "selector")):
            continue
        if (
            _leads_elsewhere(service, original)
            or _has_data(move.target, service)
            or _has_data(move.source, original)
        ):
            other.add(ref)
        pending += [
            each for ref in backends for each in called_services(move.target, move.target.workload(ref))
        ]
    for secret in {ref for _, twin in move.twins for ref, _ in keys_needed_by(twin) if ref not in move.added}:
        live = move.target.state and move.target.state.get(secret)
        if live and _is_operated(live) and secret.kind == "Secret" and not _only_syncs(live):
            other.add(secret)
    if all(side.state and side.state.has_digests for side in (move.source, move.target)):
        read = (
            each for _, twin in move.twins for each in keys_needed_by(twin) if each[0].kind == "ConfigMap"
        )
        other |= {ref for ref, key in read if ref not in move.added and _other_address(move, ref, key)}
    if other:
        yield Remark(
            "unknown",
            "other-data",
            f"{move.ref} depends on {sorted_list(other)}. On {move.target.name} that is another instance "
            f"than on {move.source.name}, with other data. Is that the right one? "
            f"{PREFIX}data: replicated on its workload answers this for good.",
            sorted_list(other, most=1000),
        )


@handover_rule(crosses, sees_target)
def same_ports(move: Handover) -> Iterator[Remark]:
    for _, twin in move.twins:
        for service in called_services(move.target, twin):
            ref = ref_of(service)
            original = move.source.find(move.on_source(ref))
            is_alias = dig(service, "spec", "externalName")
            if ref not in move.added and not is_alias and (missing := _ports(original) - _ports(service)):
                text = (
                    f"{ref_of(twin)} calls {ref}, which lacks port {sorted_list(missing)} on "
                    f"{move.target.name}. Does it use another?"
                )
                yield Remark("unknown", "other-ports", text, f"{ref} {sorted(missing)}")


@handover_rule(crosses, sees_target)
def still_headless(move: Handover) -> Iterator[Remark]:
    """A client that finds its peers by DNS, or balances its own calls, gets one address in place of all."""
    for _, twin in move.twins:
        for service in called_services(move.target, twin):
            pair = (move.source.find(move.on_source(ref := ref_of(service))), service)
            if [dig(each, "spec", "clusterIP") == "None" for each in pair] == [True, False]:
                text = f"{ref_of(twin)} calls {ref}, which is not headless on {move.target.name}."
                yield Remark("unknown", "callees", f"{text} Will that do?", f"{ref} headless")


@handover_rule(crosses, sees_target)
def callees_are_ready(move: Handover) -> Iterator[Remark]:
    for _, twin in move.twins:
        for service in called_services(move.target, twin):
            if move.target.is_down(service, move.coming):
                text = f"{move.ref} calls {ref_of(service)}, which is not ready on {move.target.name}."
                yield Remark("unknown", "callees", f"{text} Can it do without?", f"{ref_of(service)} unready")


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


def _leads_elsewhere(service: Manifest, original: Manifest) -> bool:
    """Without a selector or an external name, its endpoints are written by hand, and are not read."""
    ours, theirs = (dig(each, "spec", "externalName") for each in (original, service))
    return ours != theirs or not (theirs or dig(service, "spec", "selector"))


def _has_data(objects: Graph, service: Manifest) -> bool:
    workloads = map(objects.workload, objects.backends_of(service) - objects.gone)
    ports = {dig(each, "port") for each in dig(service, "spec", "ports", default=())}
    return any(
        (holds_data(each) or _is_operated(each) or _is_store(each) or ports & _STORE_PORTS)
        and not owner_annotations(each).data
        for each in workloads
    )


def _is_store(workload: Manifest) -> bool:
    """These hold sessions or queues in memory, even without a volume."""
    containers = containers_of(dig(pod_template(workload), "spec", default={}))
    return any(_STORE_IMAGE.search(str(each.get("image"))) for each in containers)


def _other_address(move: Handover, config_map: Ref, key: str) -> bool:
    """The target's own ConfigMap gives another value for a host. Another rule compares those in the repo."""
    original = move.on_source(config_map)
    if move.target.declared(config_map) and move.source.was_declared(original):
        return False
    ours, theirs = (
        digests_of(each or {}) for each in (move.source.find(original), move.target.find(config_map))
    )
    places = [place for place in ours.keys() & theirs.keys() if _ADDRESS_KEY.search(place)]
    return any(ours[place] != theirs[place] for place in places if not key or place == f"data.{key}")


def _is_operated(live: Manifest | None) -> bool:
    """An operator made it, for a custom resource that may be a database or a bucket."""
    owner = controller_of(live or {})
    return owner is not None and not is_harmless(ref_of(owner), ())


def _only_syncs(secret: Manifest) -> bool:
    """A kind such as VaultSecret copies a value from a store, and so does not stand for an instance."""
    return bool(entry_of(controller_of(secret) or {}).produces)


def _ports(service: Manifest | None) -> set[str]:
    return {str(dig(port, "port")) for port in dig(service, "spec", "ports", default=())}
