"""How an object may differ between two clusters: by their own labels, names and settings, and no more."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from evenkeel.edit.patches import operation
from evenkeel.edit.trace.layers import GENERATORS, PATCHES, OverlaySetting, split_image
from evenkeel.edit.values import GONE, parts_of
from evenkeel.model.objects import BUILT_IN_GROUPS, Manifest, Ref, dig, group_of


class Named(NamedTuple):
    """The element of a list that has this name."""

    name: object


Path = tuple[Any, ...]
_ANY = Named(None)

_LABEL_FIELDS = ("labels", "matchLabels", "selector", "annotations")
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


def unexplained(
    ours: Manifest, theirs: Manifest, settings: list[OverlaySetting], renamed: Mapping[Ref, Ref]
) -> list[Path]:
    """The fields that differ, except those that `settings` or a new name account for."""
    touched = [path for setting in settings for path in _fields(setting, group_of(ours) in BUILT_IN_GROUPS)]
    plugins = [config for each in settings if each.key == "transformers" for config in each.effect]
    labels = {key for each in settings for key in each.pairs}
    labels.update(*(dig(each, key, default={}) for each in plugins for key in ("labels", "annotations")))
    pins = [each.value for each in settings if each.key == "images"]
    pins += filter(None, (each.get("imageTag") for each in plugins))
    renames: set[tuple[object, object]] = {(a.name, b.name) for a, b in renamed.items()}
    if {"namespace", "NamespaceTransformer"} & {
        *(e.key for e in settings),
        *(e.get("kind") for e in plugins),
    }:
        renames |= {(old, b.namespace) for a, b in renamed.items() for old in (a.namespace, GONE)}
    names, before, after = dict(renames), {}, dict(_leaves(theirs))
    for path, value in _leaves(ours):
        # An element such as an image pull secret is known by a name that the target may have changed.
        new = tuple(
            Named(names.get(step.name, step.name)) if isinstance(step, Named) else step for step in path
        )
        before[new if new in after and path not in after else path] = value

    def explained(path: Path) -> bool:
        old, new = before.get(path, GONE), after.get(path, GONE)
        if old == new or any(_overlap(path, each) for each in touched):
            return True
        if path[-1] in _LABEL_FIELDS or (path[-1] in labels and len(path) > 1 and path[-2] in _LABEL_FIELDS):
            return bool(labels)
        if path[-1] == "namespace" and {old, new} == {GONE, "default"}:
            return True
        if path[-1] == "image" and isinstance(old, str) and isinstance(new, str):
            return _repinned(old, new, pins)
        return isinstance(new, str) and not isinstance(old, dict | list) and (old, new) in renames

    return [path for path in {**before, **after} if not explained(path)]


def corrections(ours: Manifest, theirs: Manifest, paths: list[Path]) -> list[dict[str, Any]]:
    """A JSON patch that gives `theirs` our values at these paths."""
    steps: dict[Path, dict[str, Any]] = {}
    for path in paths:
        old, new = ours, theirs
        pointer: Path = ()
        for step in path:
            if isinstance(step, int) or type(old) is not type(new):
                break
            (_, old), (place, new) = _child(old, step), _child(new, step)
            pointer += (place,)
            if GONE in (old, new):
                break
        steps[(*pointer, str(old) if pointer[-1] == "-" else "")] = operation(pointer, new, old)
    # Items are removed last, and from the end, so that no index shifts.
    removals = [key for key in steps if steps[key]["op"] == "remove"]
    removals.sort(key=lambda pointer: [f"{step:>9}" for step in pointer], reverse=True)
    return [step for step in steps.values() if step["op"] != "remove"] + [steps[key] for key in removals]


def show(path: Path) -> str:
    return "".join(f"[{step.name}]" if isinstance(step, Named) else f".{step}" for step in path).lstrip(".")


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if value and isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, str(key)))
    elif value and isinstance(value, list):
        names = [str(dig(each, "name", default="")) for each in value]
        by_name = all(names) and len(set(names)) == len(names)
        for index, inner in enumerate(value):
            yield from _leaves(inner, (*path, Named(names[index]) if by_name else index))
    else:
        yield path, value


def _child(value: Any, step: Any) -> tuple[Any, Any]:
    if isinstance(value, dict):
        return step, value.get(step, GONE)
    items = enumerate(value if isinstance(value, list) else ())
    return next(((index, each) for index, each in items if Named(dig(each, "name")) == step), ("-", GONE))


def _overlap(path: Path, touched: Path) -> bool:
    steps = zip(path, touched, strict=False)
    return all(ours == theirs or (theirs == _ANY and not isinstance(ours, str)) for ours, theirs in steps)


def _repinned(old: str, new: str, pins: list[Any]) -> bool:
    (old_name, old_version), (new_name, new_version) = split_image(old), split_image(new)
    versioned = any(pin.get(key) for pin in pins for key in ("newTag", "digest", "tagSuffix"))
    renamed = any(pin.get("newName") for pin in pins)
    return (old_name == new_name or renamed) and (old_version == new_version or versioned)


def _fields(setting: OverlaySetting, merges_by_name: bool) -> Iterator[Path]:
    if setting.key in PATCHES:
        yield from _patched(setting.effect, merges_by_name)
    elif setting.key == "replicas":
        yield "spec", "replicas"
    elif setting.key in GENERATORS:
        yield from (("data",), ("binaryData",))
    elif setting.key == "replacements":
        targets = (target for rule in setting.effect for target in dig(rule, "targets", default=()))
        for path in (one for each in targets for one in dig(each, "fieldPaths", default=["metadata.name"])):
            parts = re.findall(r"\[[^\]]*\]|[^.]+", str(path))
            yield tuple(_ANY if re.search(r"=|^(\d+|\*)$", part) else part.strip("[]") for part in parts)


def _patched(body: Any, merges_by_name: bool) -> Iterator[Path]:
    if isinstance(body, list):
        for step in body:
            parts = parts_of(dig(step, "path"))
            path = tuple(_ANY if part == "-" or part.isdigit() else part for part in parts)
            name = dig(step, "value", "name") if dig(step, "op") == "add" and parts[-1:] == ["-"] else None
            yield (*path[:-1], Named(name)) if name else path
        return
    for path, _ in _leaves(body):
        # A list without merge keys is replaced as a whole.
        whole = (n for n, step in enumerate(path) if isinstance(step, int if merges_by_name else int | Named))
        if path and path not in _IDENTITY:
            yield tuple(step for step in path[: next(whole, len(path))] if step != "$patch")
