"""Finds the weights that steer a move's traffic, and what they mean for its checks and its first edit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evenkeel import delivery
from evenkeel.delivery.placement import Relocation
from evenkeel.git.tree import Tree
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import kinds_where
from evenkeel.model.change import Change
from evenkeel.model.config import Config
from evenkeel.model.objects import Objects, Ref, ref_of
from evenkeel.model.steps import MoveStep, TrafficPlan
from evenkeel.model.wording import sorted_list
from evenkeel.steps.fields import edit_fields, overlaid
from evenkeel.steps.weights.routes import route_splits, routes_to_source
from evenkeel.steps.weights.splits import Split, dns_splits, shifted, with_own_records


def splits_of(
    tree: Tree, config: Config, move: MoveStep, workloads: Sequence[Ref], target: Objects | None = None
) -> list[Split]:
    """`target` stands in for the target's render, where `tree` does not give it the workloads yet."""
    source = delivery.declared(tree, config, move.source)
    leaving, _ = delivery.companions(source, [ref for ref in workloads if ref in source])
    target = delivery.declared(tree, config, move.target) if target is None else target
    found = list(dns_splits(move, leaving, source, target))
    for cluster, objects in _with_routes(tree, config, leaving).items():
        found += route_splits(config, move, leaving, source, cluster, objects)
    return found


def _with_routes(tree: Tree, config: Config, leaving: Iterable[Ref]) -> dict[str, Objects]:
    """A weighted route to these may be on any cluster. All are rendered, if some file could hold one."""
    services = [ref.name.encode() for ref in leaving if ref.kind_key == "Service"]
    kinds = {kind.name.encode() for kind in kinds_where(lambda kind: kind.routes and kind.routes.weighted)}
    texts = map(tree.read, tree.mentioning(*sorted(kinds)) if services else ())
    if any(b"weight" in text and any(name in text for name in services) for text in texts):
        return delivery.declared_on_each(tree, config, list(config.clusters))
    return {}


def still_routed(before: Tree, edited: Tree, config: Config, move: MoveStep, workloads: Sequence[Ref]) -> str:
    """The routes that send traffic to the source's copy after the edit. Weighted DNS is not among them."""
    source = delivery.declared(before, config, move.source)
    leaving, _ = delivery.companions(source, [ref for ref in workloads if ref in source])
    services = [ref for ref in leaving if ref.kind_key == "Service"]
    return sorted_list(
        f"{ref} on {cluster}"
        for cluster, objects in _with_routes(edited, config, leaving).items()
        for ref in routes_to_source(config, move, services, source, cluster, objects)
        if ref not in leaving
    )


def record_changes(config: Config, move: MoveStep, source: Objects, added: Objects) -> dict[Ref, Change]:
    """What gives the target's new objects weighted DNS records of their own."""
    workloads = [ref for ref in move.workloads if ref in source]
    splits = dns_splits(move, delivery.companions(source, workloads)[0], source, added)
    copies = {each.target.ref: source[each.source.ref] for each in splits}
    return {
        ref: Change(move.target, ref, added[ref], wanted)
        for ref, original in copies.items()
        if (wanted := with_own_records(config, move, original, added[ref])) != added[ref]
    }


def added_without_traffic(before: Tree, added: Relocation, config: Config, move: MoveStep) -> Relocation:
    """The edit that gives the target its copy, with DNS records of its own: at weight 0, or a lost one's."""
    whole = move.model_copy(update={"workloads": tuple(ref_of(each) for each, _ in added.workloads)})
    changes = record_changes(config, whole, delivery.declared(before, config, move.source), added.added)
    if not changes:
        return added
    what = "a set identifier of its own" if move.source_lost else "weight 0"
    summary = f"{added.proof.summary} {sorted_list(changes)} arrives with {what}."
    return replace(
        added,
        tree=edit_fields(added.tree, config, list(changes.values())).diff.after,
        proof=added.proof.model_copy(update={"summary": summary}),
        added={**added.added, **{ref: each.after for ref, each in changes.items() if each.after}},
        changes=tuple(overlaid(added.changes, changes.values())),
    )


def plan_for(
    config: Config, source: Objects, moves: Sequence[Handover], splits: Sequence[Split]
) -> TrafficPlan | None:
    """Leaves out each percent at which weights that are small would stay as they are."""
    start = [
        replace(each, target=replace(each.target, value=0), total=each.source.value)
        if each.target.is_annotation
        else each
        for each in splits
    ]
    by_weights = {frozenset(shifted(start, percent).items()): percent for percent in config.review.traffic}
    if not (percents := tuple(percent for weights, percent in by_weights.items() if weights)):
        return None
    entrances = {ref for split in splits for ref in split.entrances}
    serving = (
        move for move in moves if any(entrances & refs for refs in delivery.companions(source, [move.ref]))
    )
    return TrafficPlan(
        percents=percents,
        ttl=max(split.ttl for split in splits),
        workloads=tuple(move.ref for move in moves),
        arrivals=tuple(ref_of(move.arriving) for move in moves),
        serving=tuple(ref_of(move.arriving) for move in serving),
    )
