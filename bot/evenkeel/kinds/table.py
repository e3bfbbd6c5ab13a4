"""The table of kinds: the built-in entries, and those of the config that is in use.

A process works for one config at a time: a command and each job of the App have their own, and calls of the
Python API take turns. A cache that outlives a `Workspace` has `table()` in its key.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path

import yaml

from evenkeel.kinds.entries import BUILT_IN_GROUPS, Addon, Key, Kind, KindEntry, Meaning, Purpose

# Records and snapshots store these two without their group, like Kubernetes' own kinds.
_STORED_WITHOUT_GROUP = (("Rollout", "argoproj.io"), ("HelmRelease", "helm.toolkit.fluxcd.io"))


def key_of(name: str, group: str) -> str:
    """`Deployment`, or `Gateway.networking.istio.io`."""
    return name if group in BUILT_IN_GROUPS or (name, group) in _STORED_WITHOUT_GROUP else f"{name}.{group}"


@cache
def addons() -> dict[str, Addon]:
    """The built-in add-ons, by the name of each one's file."""
    files = sorted(Path(__file__).with_name("addons").glob("*.yaml"))
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return {file.stem: Addon.model_validate(yaml.load(file.read_bytes(), loader)) for file in files}


@cache
def known_annotations() -> dict[str, Key]:
    return {key: each for addon in addons().values() for key, each in addon.annotations.items()}


@cache
def known_fields() -> dict[str, Key]:
    """The field names that the add-ons describe, in lower case."""
    return {key.lower(): each for addon in addons().values() for key, each in addon.fields.items()}


def annotations_meaning(meaning: Meaning) -> list[str]:
    return [key for key, each in known_annotations().items() if each.means == meaning]


def plural_of(name: str) -> str:
    """The regular plural of a kind, in lower case. `Endpoints` is one already."""
    stem = re.sub(r"(?<![aeiou])y$", "ie", re.sub(r"(ss|x|ch|sh|us)$", r"\1e", name.lower()))
    return f"{stem.removesuffix('s')}s"


def _completed(kind: Kind, name_and_group: str, addon: str) -> Kind:
    name, _, group = name_and_group.partition(".")
    derived = {
        "plural": kind.plural or plural_of(name),
        "workload": bool(kind.pod_template) if kind.workload is None else kind.workload,
    }
    return kind.model_copy(update=dict(derived, name=name, group=group, key=key_of(name, group), addon=addon))


def _purpose(entry: KindEntry) -> Purpose | None:
    if entry.pod_template or entry.workload or entry.scales:
        return "room, budgets and drift"
    return "calls and exposure" if entry.routes else None


class Table:
    """It never changes. Other entries in the config make another table."""

    def __init__(self, configured: Mapping[str, KindEntry]) -> None:
        self.configured = configured
        self._found: dict[tuple[str, str], Kind] = {}

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """By `Ref.kind_key`. An entry of the config is laid over the built-in one, key by key."""
        written = {
            name: (kind, addon.title) for addon in addons().values() for name, kind in addon.kinds.items()
        }
        for name, entry in self.configured.items():
            kind, addon = written.get(name, (Kind(), ""))
            stated = {field: getattr(entry, field) for field in entry.model_fields_set}
            read = entry.read or kind.read or _purpose(entry)
            editable = kind.editable if addon else bool(entry.pod_template)
            written[name] = kind.model_copy(update=stated | {"read": read, "editable": editable}), addon
        completed = (_completed(kind, name, addon) for name, (kind, addon) in written.items())
        return {kind.key: kind for kind in completed}

    @cached_property
    def cluster_scoped(self) -> frozenset[str]:
        """Names alone, since few references give a group. Of kinds that share a name, the first counts."""
        scopes = {kind.name: kind.scope for kind in reversed(self.kinds.values())}
        return frozenset(name for name, scope in scopes.items() if scope == "Cluster")

    @cached_property
    def staying(self) -> frozenset[str]:
        """The names of the kinds that never move along with a workload."""
        return frozenset(kind.name for kind in self.kinds.values() if kind.stays)

    def find(self, name: str, api_version: str) -> Kind:
        if (kind := self._found.get((name, api_version))) is None:
            group = api_version.rpartition("/")[0]
            kind = self.kinds.get(key_of(name, group)) or self._unlisted(name, group)
            self._found[name, api_version] = kind
        return kind

    def _unlisted(self, name: str, group: str) -> Kind:
        """So as not to be overlooked, it is taken to select and serve as a listed kind of its name does."""
        namesakes = [kind for kind in self.kinds.values() if kind.name == name]
        return Kind(
            name=name,
            group=group,
            key=key_of(name, group),
            scope="Cluster" if name in self.cluster_scoped else "Namespaced",
            selects=next((kind.selects for kind in namesakes if kind.selects), None),
            serves=next((kind.serves for kind in namesakes if kind.serves), {}),
        )


_table = Table({})


def table() -> Table:
    return _table


def use_kinds(configured: Mapping[str, KindEntry]) -> None:
    """From now on, the table of this process is the built-in one with these entries of a config."""
    global _table
    if configured != _table.configured:
        _table = Table(configured)


def kind_at(key: str) -> Kind:
    """The entry for a `Ref.kind_key`."""
    if (kind := _table.kinds.get(key)) is None:
        name, _, group = key.partition(".")
        return _table.find(name, f"{group}/")
    return kind


def kinds_where(test: Callable[[Kind], object]) -> list[Kind]:
    return [kind for kind in _table.kinds.values() if test(kind)]


def keys_where(test: Callable[[Kind], object]) -> list[str]:
    return [key for key, kind in _table.kinds.items() if test(kind)]
