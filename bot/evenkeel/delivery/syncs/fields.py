"""Fail closed: a controller's field or annotation that nobody has classified is a question.

A name is a dotted path, in which a list stands for its items. One that ends in `*` covers all below it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evenkeel.model.objects import Manifest, annotations_of, labels_of, ref_of, values_at
from evenkeel.model.verdict import Remark

_OF_EVERY_KIND = ("apiVersion", "kind", "metadata.*", "status.*")


def under(prefix: str, names: str) -> frozenset[str]:
    """Names that are separated by white space, each after the prefix."""
    return frozenset(prefix + name for name in names.split())


@dataclass(frozen=True)
class FieldTable:
    modelled: frozenset[str] = frozenset()
    """evenkeel applies it, or lists the source as unread because of it."""
    harmless: frozenset[str] = frozenset()
    """It changes neither what is deployed, nor where, nor what is deleted."""
    asked: Mapping[str, str] = field(default_factory=dict)
    """It matters and cannot be predicted. Each has a clause that says what it does."""

    def entry_for(self, name: str) -> str | None:
        if name in self._entries:
            return name
        covering = (each for each in self._wide if f"{name}.".startswith(each[:-1]))
        return max(covering, key=len, default=None)

    def has_below(self, name: str) -> bool:
        return any(each.startswith(f"{name}.") and each != f"{name}.*" for each in self._entries)

    @cached_property
    def _entries(self) -> frozenset[str]:
        return self.modelled.union(self.harmless, self.asked, _OF_EVERY_KIND)

    @cached_property
    def _wide(self) -> list[str]:
        return [each for each in self._entries if each.endswith("*")]


@dataclass(frozen=True)
class KnownFields:
    """All that evenkeel knows of one controller's API."""

    kinds: Mapping[str, FieldTable] = field(default_factory=dict)
    """By `Ref.kind_key`."""
    domains: tuple[str, ...] = ()
    """The controller reads the annotations and labels of these domains, and of their subdomains."""
    annotations: FieldTable = FieldTable()
    """The controller's annotations and labels."""


def field_questions(known: KnownFields, manifest: Manifest) -> Iterator[Remark]:
    """A question for each of the object's fields, labels and annotations whose effect is not known."""
    ref = ref_of(manifest)
    table = known.kinds.get(ref.kind_key)
    found = dict(_unsettled(table, manifest, "")) if table else {}
    for key in map(str, {**labels_of(manifest), **annotations_of(manifest)}):
        if "/" in key and any(f".{key.partition('/')[0]}".endswith(f".{each}") for each in known.domains):
            found |= _unsettled(known.annotations, True, key)
    for name, effect in found.items():
        yield field_question(manifest, name, effect)


def changed_unsettled(known: KnownFields, old: Manifest, new: Manifest) -> dict[str, str]:
    """The fields that differ and whose effect no render shows, each with that effect if it is known."""
    if not (table := known.kinds.get(ref_of(new).kind_key)):
        return {}
    found = (each for manifest in (old, new) for each in _unsettled(table, manifest, ""))
    return {name: effect for name, effect in found if values_at(old, name) != values_at(new, name)}


def field_question(manifest: Manifest, name: str, effect: str = "") -> Remark:
    ref = ref_of(manifest)
    text = f"{ref} sets `{name}`, {effect_clause(effect)}. Will the move still go as the renders show?"
    return Remark("unknown", "sync-field", text, f"{ref} {name}")


def effect_clause(effect: str) -> str:
    return f"which {effect}" if effect else "and evenkeel does not know what that does"


def _unsettled(table: FieldTable, value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each field that is unknown or asked about, with its effect if that is known."""
    if name and not table.has_below(name):
        entry = table.entry_for(name)
        if entry is None or (entry in table.asked and value):
            yield name, table.asked.get(entry or "", "")
    elif isinstance(value, list):
        for item in value:
            yield from _unsettled(table, item, name)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _unsettled(table, item, f"{name}.{key}" if name else key)
