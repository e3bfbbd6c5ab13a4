"""The clusters that a selection means on a hub today: the least critical first, and why others stay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from evenkeel.checks.hubs.case import Hub
from evenkeel.checks.hubs.controller import why_never, why_refused
from evenkeel.model.annotations import PREFIX
from evenkeel.model.config import Config
from evenkeel.model.migration import Purpose, Selection
from evenkeel.model.objects import Manifest, annotations_of, labels_of
from evenkeel.model.selectors import matches, parse_selector

_parsed = lru_cache(maxsize=1024)(parse_selector)


@dataclass(frozen=True)
class Choice:
    movable: tuple[str, ...]
    """In the order in which they go."""
    excluded: dict[str, str]
    """Those that the selection means and that cannot move, each with the reason."""
    held_up: frozenset[str]
    """Of the excluded, those that may be able to move later."""


def choose(selection: Selection, source: Hub, target: Hub, config: Config) -> Choice:
    is_meant = _meaning(selection, source.name, target.name, config)
    meant = {name: cluster for name, cluster in source.clusters.items() if is_meant(name, cluster)}
    movable, excluded, held_up = [], {}, set()
    for name, cluster in sorted(meant.items()):
        if reason := why_never(cluster) or _why_kept(cluster, selection.purpose):
            excluded[name] = reason
        elif reason := why_refused(name, source, target):
            excluded[name] = reason
            held_up.add(name)
        else:
            movable.append(name)
    movable.sort(key=lambda name: criticality(meant[name], config))
    return Choice(tuple(movable), excluded, frozenset(held_up))


def criticality(cluster: Manifest, config: Config) -> tuple[bool, ...]:
    """Sorts the least critical first."""
    return tuple(_has(selector, cluster) for selector in config.migration.critical)


def homes(cluster: Manifest, config: Config, without: str | None = None) -> set[str]:
    """The hubs that take it by its labels; failing those, the hubs that take any cluster."""
    open_hubs = {name: hub for name, hub in config.hubs.items() if not hub.retiring and name != without}
    claiming = {name for name, hub in open_hubs.items() if hub.takes and _has(hub.takes, cluster)}
    return claiming or {name for name, hub in open_hubs.items() if not hub.takes}


def _meaning(
    selection: Selection, source: str, target: str, config: Config
) -> Callable[[str, Manifest], bool]:
    names, purpose = set(selection.names), selection.purpose

    def is_meant(name: str, cluster: Manifest) -> bool:
        if (names and name not in names) or not _has(selection.selector, cluster):
            return False
        if purpose in ("asked", "return"):
            return True
        fitting = homes(cluster, config, source if purpose == "empty" else None)
        return target in fitting and not (purpose == "home" and source in fitting)

    return is_meant


def _why_kept(cluster: Manifest, purpose: Purpose) -> str:
    pinned = annotations_of(cluster).get(f"{PREFIX}pin", "").strip().lower() == "true"
    return f"it is pinned by {PREFIX}pin" if pinned and purpose != "return" else ""


def _has(selector: str, cluster: Manifest) -> bool:
    return matches(_parsed(selector), labels_of(cluster))
