"""How an object names its clusters, in an annotation or by a label selector, and how to pick the target."""

from collections.abc import Iterator, Mapping
from typing import Any

from evenkeel.delivery.placement import MoveScope
from evenkeel.edit.values import GONE, with_value
from evenkeel.model.objects import Manifest, dig
from evenkeel.model.selectors import is_selector, matches

Labels = Mapping[str, str]
_WITH_METADATA = (
    (),
    ("spec", "template"),
    ("spec", "jobTemplate"),
    ("spec", "jobTemplate", "spec", "template"),
)


def names_in(annotation: object) -> list[str]:
    return [name.strip() for name in str(annotation or "").split(",") if name.strip()]


def without_annotations(manifest: Manifest, *keys: str) -> Manifest:
    """The object apart from the annotations that place it, which `commonAnnotations` also put on its pods."""
    for top in _WITH_METADATA:
        annotations = dig(manifest, *top, "metadata", "annotations", default={})
        if not annotations.keys().isdisjoint(keys):
            rest = {key: value for key, value in annotations.items() if key not in keys}
            manifest = with_value(manifest, (*top, "metadata", "annotations"), rest or GONE)
    return manifest


def is_well_formed(selector: Any) -> bool:
    """Stricter than `is_selector`: every key and value is text."""
    if not is_selector(selector):
        return False
    terms = selector.get("matchExpressions") or ()
    lists = [[*dig(selector, "matchLabels", default={}).values()], [term.get("key") for term in terms]]
    lists += (dig(term, "values", default=[]) for term in terms)
    return all(isinstance(each, list) and all(isinstance(one, str) for one in each) for each in lists)


def picked(selector: Any, labels: Mapping[str, Labels]) -> set[str]:
    """The clusters whose labels match."""
    return {cluster for cluster, own in labels.items() if matches(selector, own)}


def retargeted(selector: Any, source: Labels, target: Labels, move: MoveScope) -> dict[str, Any]:
    """The selector with the target's label values where it has the source's. Check what it picks."""
    keep_source, add_target = not move.removes, move.adds

    def values_for(key: str, values: list[str]) -> list[str]:
        ours, theirs = source.get(key), target.get(key)
        if ours == theirs:
            return values
        new = [ours] * keep_source + [theirs] * (add_target and theirs not in values)
        return [each for value in values for each in (new if value == ours else [value]) if each is not None]

    def terms() -> Iterator[dict[str, Any]]:
        for term in dig(selector, "matchExpressions", default=()):
            key, values = term.get("key"), term.get("values") or []
            if term.get("operator") == "In":
                yield {**term, "values": values_for(key, values) or values}
            elif term.get("operator") == "NotIn" and source.get(key) != target.get(key):
                kept = [value for value in values if not add_target or value != target.get(key)]
                barred = kept + [source[key]] * (key in source and not keep_source)
                yield from [{**term, "values": barred}] if barred else []
            else:
                yield term

    exact, expressions = {}, list(terms())
    for key, value in dig(selector, "matchLabels", default={}).items():
        values = values_for(key, [value]) or [value]
        if len(values) == 1:
            exact[key] = values[0]
        else:
            expressions.append({"key": key, "operator": "In", "values": values})
    return {key: value for key, value in (("matchLabels", exact), ("matchExpressions", expressions)) if value}
