"""The ways in which a repo can say where a workload runs, and the edits by which each makes a move."""

from collections.abc import Callable, Iterator

from evenkeel.delivery import config_sync, nova
from evenkeel.delivery.desired import HUB
from evenkeel.delivery.moves import flux, syncs
from evenkeel.delivery.placement import MoveEdit, MoveScope

PLACEMENTS: dict[str, Callable[[MoveScope], Iterator[MoveEdit]]] = {
    config_sync.NAME: config_sync.edits,
    HUB: flux.hub_release_edits,
    syncs.NAME: syncs.edits,
    nova.BY_ANNOTATION: nova.annotation_edits,
    nova.BY_POLICY: nova.policy_edits,
}
"""By `Delivery.placement`: edits that should make a move, the neatest first. Each may raise `Refusal`."""
