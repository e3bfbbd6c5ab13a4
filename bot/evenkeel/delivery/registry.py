"""The ways in which a repo can say where a workload runs, and the edits by which each makes a move."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

from evenkeel.delivery import config_sync, nova
from evenkeel.delivery.desired import HUB
from evenkeel.delivery.moves import flux, syncs
from evenkeel.delivery.other_repos import in_order
from evenkeel.delivery.overlay.placement import NAME
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.objects import Ref


@dataclass(frozen=True)
class Placement:
    edits: Callable[[Tree, Config, MoveScope], Iterator[MoveEdit]]
    """Edits that should make the move, the neatest first. Raises `Refusal` with a reason."""
    left_alone: Callable[[Tree, Config, Ref], str | None] = lambda tree, config, ref: None
    """Why it will not move a workload that it is in charge of."""


@cache
def placements() -> Mapping[str, Placement]:
    """Every placement, under the name that `Delivery.placement` gives it."""
    return {
        config_sync.NAME: Placement(partial(in_order, config_sync.edits)),
        HUB: Placement(partial(in_order, flux.hub_release_edits)),
        NAME: Placement(partial(in_order, syncs.edits)),
        nova.BY_ANNOTATION: Placement(partial(in_order, nova.annotation_edits)),
        nova.BY_POLICY: Placement(partial(in_order, nova.policy_edits), nova.left_alone),
    }
