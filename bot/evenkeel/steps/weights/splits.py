"""A pair of weights that divides a workload's traffic between two clusters: reading and setting it.

Weighted Route 53 records are here too. external-dns makes them from annotations on each cluster's own copy.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from evenkeel import delivery
from evenkeel.delivery.links import links_of
from evenkeel.edit.fields import annotation, with_fields
from evenkeel.edit.merge import FieldPath
from evenkeel.edit.yamledit.values import GONE, value_at
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.dns import IDENTIFIER, WEIGHT, DnsRecord, records_of
from evenkeel.kinds.table import kind_at
from evenkeel.model.base import parse_duration
from evenkeel.model.change import Change
from evenkeel.model.cluster_names import swapped
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Objects, Ref, dig
from evenkeel.model.steps import MoveStep
from evenkeel.model.wording import listed

DEFAULT_TTL = timedelta(minutes=5)
# By default external-dns looks for changes once a minute.
SYNC_INTERVAL = timedelta(minutes=1)


@dataclass(frozen=True)
class Weight:
    cluster: str
    ref: Ref
    path: FieldPath
    value: int

    @property
    def is_annotation(self) -> bool:
        return self.path[0] == "metadata"


@dataclass(frozen=True)
class Split:
    source: Weight
    target: Weight
    total: int
    """What the two add up to after a shift. It stays as it is where other backends may share the traffic."""
    entrances: frozenset[Ref]
    """The Services and routes on the source whose traffic it steers."""
    ttl: timedelta = timedelta()
    """How long clients may go by the old weights."""
    backends: tuple[Ref, ...] = ()
    """The Services that a route names for the source and for the target, on the route's cluster."""

    def at(self, percent: int) -> dict[Weight, int]:
        """The weights with `percent` on the target, rounded down. Only 0 takes traffic off the target."""
        now = self.total * self.target.value // (self.source.value + self.target.value)
        share = max(now, self.total * percent // 100) if percent else 0
        return {} if share == now else {self.source: self.total - share, self.target: share}


def shifted(splits: Iterable[Split], percent: int) -> dict[Weight, int]:
    return {weight: value for split in splits for weight, value in split.at(percent).items()}


def weight_changes(tree: Tree, config: Config, values: Mapping[Weight, int]) -> list[Change]:
    fields: dict[tuple[str, Ref], dict[FieldPath, object]] = {}
    for weight, value in values.items():
        written = str(value) if weight.is_annotation else value
        fields.setdefault((weight.cluster, weight.ref), {})[weight.path] = written
    objects = {key: delivery.declared(tree, config, key[0])[key[1]] for key in fields}
    return [Change(*key, each, with_fields(each, fields[key])) for key, each in objects.items()]


def default_weight(route: Ref) -> int:
    routes = kind_at(route.kind_key).routes
    return routes.default_weight if routes else 1


def has_value(manifest: Manifest | None, weight: Weight) -> bool:
    value = value_at(manifest, weight.path) if manifest else None
    if value is GONE and not weight.is_annotation:
        value = default_weight(weight.ref)
    return str(value) == str(weight.value)


def not_live(ws: Workspace, weights: Iterable[Weight]) -> str:
    """Sentences on the weights that their clusters do not show."""

    def why(weight: Weight) -> str:
        state = ws.state_of(weight.cluster)
        if state is None or weight.ref.kind_key in state.unreadable:
            return f"{weight.ref.kind} cannot be read on {weight.cluster}."
        is_live = has_value(state.get(weight.ref), weight)
        return "" if is_live else f"{weight.ref} on {weight.cluster} does not have its new weights yet."

    return " ".join(dict.fromkeys(filter(None, map(why, weights))))


def in_words(values: Mapping[Weight, int]) -> str:
    lines = (f"{each.ref} on {each.cluster}: weight {each.value} to {new}" for each, new in values.items())
    return f"{listed(lines)}." if values else ""


def dns_splits(move: MoveStep, leaving: Collection[Ref], source: Objects, target: Objects) -> Iterator[Split]:
    """The splits in the DNS records of what leaves. A route that also serves others is left alone."""
    for ref in sorted(leaving):
        if not (ours := _weighted(source[ref])):
            continue
        names = {each.names for each in ours.values()}
        twins = [
            (other, theirs)
            for other, each in target.items()
            if other.kind == ref.kind and (theirs := _weighted(each))
            if {record.names for record in theirs.values()} == names
        ]
        if len(twins) != 1:
            continue
        [(twin, theirs)] = twins
        # The two clusters may use different prefixes, but each weight must have its counterpart.
        if ours.keys() != theirs.keys() and not len(ours) == len(theirs) == 1:
            continue
        # A load balancer that a controller makes for a route reaches the pods through node ports.
        behind = (each for each in links_of(source).held_by.get(ref, ()) if each.kind_key == "Service")
        ports = [each for each in behind if dig(source.get(each), "spec", "type") == "NodePort"]
        for old, new in zip(ours, theirs, strict=True):
            giver = Weight(move.source, ref, annotation(old + WEIGHT), ours[old].weight or 0)
            taker = Weight(move.target, twin, annotation(new + WEIGHT), theirs[new].weight or 0)
            if total := giver.value + taker.value:
                yield Split(giver, taker, total, frozenset((ref, *ports)), _ttl(ours[old]) + SYNC_INTERVAL)


def with_own_records(config: Config, move: MoveStep, original: Manifest, copy: Manifest) -> Manifest:
    """A new copy needs a set identifier of its own to get a record of its own.

    It starts with weight 0, unless it takes over from a lost cluster.
    """
    taken = {each.identifier for each in records_of(original).values()}
    fields: dict[FieldPath, object] = {}
    for prefix, record in _weighted(copy).items():
        if (old := record.identifier) in taken:
            new = swapped(config, old, move.source, move.target)
            fields[annotation(prefix + IDENTIFIER)] = f"{old}-{move.target}" if new == old else new
        if not move.source_lost:
            fields[annotation(prefix + WEIGHT)] = "0"
    return with_fields(copy, fields)


def _weighted(manifest: Manifest) -> dict[str, DnsRecord]:
    """Empty unless each prefix has a weight, since the one without may be the one that is read."""
    records = records_of(manifest)
    return records if all(each.names and each.weight is not None for each in records.values()) else {}


def _ttl(record: DnsRecord) -> timedelta:
    """In seconds or as a duration. external-dns ignores any other value, and 0."""
    with suppress(ValueError):
        return parse_duration(f"{record.ttl}s" if record.ttl.isdecimal() else record.ttl) or DEFAULT_TTL
    return DEFAULT_TTL
