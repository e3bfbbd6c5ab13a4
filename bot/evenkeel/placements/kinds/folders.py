"""Clusters that name their folders under `overlay`."""

from collections.abc import Iterable, Iterator

from evenkeel.model.config import Config
from evenkeel.placements import overlay
from evenkeel.placements.placement import Cargo, Delivery, Offer
from evenkeel.repo.tree import Tree

NAME = "overlay"


def deliveries(tree: Tree, config: Config, cluster: str) -> Iterable[Delivery]:
    return overlay.deliveries(tree, config, cluster)


def offers(tree: Tree, config: Config, cargo: Cargo) -> Iterator[Offer]:
    return overlay.offers(tree, config, cargo)


def folders(tree: Tree, config: Config, cluster: str) -> list[tuple[str, object]]:
    return [(folder, None) for folder in overlay.folders(tree, config, cluster)]
