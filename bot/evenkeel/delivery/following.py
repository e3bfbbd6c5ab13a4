"""Whether the controllers will follow an edit that is already made: a revert, or a person's own.

It asks what the placements ask about their own edits, so the verdict does not depend on who made the move.
"""

from collections.abc import Iterator, Sequence

from evenkeel.delivery import config_sync
from evenkeel.delivery.desired import HUB, declared, deliveries
from evenkeel.delivery.links import companions
from evenkeel.delivery.moves import flux, syncs
from evenkeel.delivery.moves.preflight import sync_remarks
from evenkeel.delivery.placement import MoveScope
from evenkeel.git.tree import Tree
from evenkeel.graph.transition import Handover
from evenkeel.model.steps import Stage
from evenkeel.model.verdict import Remark


def will_follow(before: Tree, after: Tree, moves: Sequence[Handover]) -> Iterator[Remark]:
    """`moves` remove or add whole workloads, between the same two clusters. Raises `Refusal`."""
    first, config = moves[0], moves[0].config
    source, target = first.source.name, first.target.name
    objects = declared(before, config, source)
    workloads = frozenset(each.ref for each in moves if each.ref in objects)
    leaving, shared = companions(objects, workloads)
    holders = [each for each in deliveries(before, config, source) if not leaving.isdisjoint(each.objects)]
    arrives, leaves = any(each.arrives for each in moves), any(each.leaves for each in moves)
    stage: Stage = "both" if arrives and leaves else "add" if arrives else "remove"
    folders = tuple(each for each in holders if each.placement == syncs.NAME)
    move = MoveScope(config, before, after, source, target, workloads, leaving, shared, folders, stage)
    yield from sync_remarks(move) if folders or not holders else ()
    yield from flux.release_order(move, first.removed, first.added)
    for each in holders:
        if each.placement == config_sync.NAME and move.removes:
            yield from config_sync.not_pruned(move, each.objects)
        for ref in sorted(workloads & each.objects.keys()) if each.placement == HUB else ():
            yield from flux.hub_release_remarks(move, each.folder, each.objects[ref])
