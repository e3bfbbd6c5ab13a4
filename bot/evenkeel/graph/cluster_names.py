"""Finds cluster names in text, and replaces one cluster's names with another's.

A name counts only as a whole word, and never as part of a longer known name or of a cloud region. So `east`
is found in `db.east.example.com`, but not in `least`, `us-east-1`, or the name of a cluster `east-2`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from evenkeel.model.config import Config

# Regions and zones as AWS, Google, Alibaba, Oracle and Linode write them.
REGION = re.compile(
    r"(?:af|ap|ca|cn|eu|il|me|mx|sa|uk|us|africa|asia|australia|europe|(?:north|south)america)(?:-gov)?"
    r"-(?:north|south|east|west|central)+-?\d+(?:-?[a-f])?(?![^\W_])",
    re.IGNORECASE,
)


def names_of(config: Config, cluster: str) -> tuple[str, ...]:
    """The cluster's name, then its aliases."""
    return (cluster, *config.clusters[cluster].aliases) if cluster in config.clusters else (cluster,)


def all_names(config: Config) -> list[str]:
    return [name for cluster, own in config.clusters.items() for name in (cluster, *own.aliases)]


def cluster_named(config: Config, name: object) -> str | None:
    """The cluster that has exactly this name or alias."""
    if isinstance(name, str) and name in config.clusters:
        return name
    return next((cluster for cluster, own in config.clusters.items() if name in own.aliases), None)


def find_names(text: str, names: Iterable[str]) -> list[re.Match[str]]:
    """Where the names occur in the text. Pass every known name, so that the longer of two wins."""
    if not (present := {name for name in names if name and name in text}):
        return []
    longest_first = sorted({*present, *REGION.findall(text)}, key=len, reverse=True)
    words = re.finditer(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])", text)
    return [word for word in words if word[0] in present]


def cluster_within(config: Config, text: str) -> str | None:
    """The cluster that the text names. Of several, the one with the longest name."""
    found = (word[0] for word in find_names(text, all_names(config)))
    return cluster_named(config, max(found, key=lambda name: (len(name), name), default=None))


def respelled(config: Config, name: str, source: str, target: str) -> str:
    """The target's name that corresponds to `name`: the first alias for the first alias, and so on."""
    ours, theirs = names_of(config, source), names_of(config, target)
    return theirs[min(ours.index(name), len(theirs) - 1)] if name in ours else target


def replacements(config: Config, source: str, target: str) -> dict[str, str]:
    """What each known name becomes in a move. The names of other clusters stay as they are."""
    ours = [name for name in names_of(config, source) if cluster_named(config, name) == source]
    unchanged = {name: name for name in all_names(config)}
    return unchanged | {name: respelled(config, name, source, target) for name in ours}


def replace_names(value: Any, new_names: Mapping[str, str]) -> Any:
    """A string, or all the strings in a list or mapping, with the names replaced."""
    if isinstance(value, dict):
        return {key: replace_names(item, new_names) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_names(item, new_names) for item in value]
    for word in reversed(find_names(value, new_names)) if isinstance(value, str) else ():
        value = value[: word.start()] + new_names[word[0]] + value[word.end() :]
    return value


def swapped(config: Config, value: Any, source: str, target: str) -> Any:
    """The value as it would read for the target."""
    return replace_names(value, replacements(config, source, target))


def object_name_for(config: Config, name: str, source: str, target: str) -> str:
    """A valid object name for the target's copy, which differs from `name`."""
    new = swapped(config, name, source, target)
    return re.sub(r"[^a-z0-9.]+", "-", (f"{name}-{target}" if new == name else new).lower()).strip("-")
