"""Tries the ways to add objects to the target, and picks one by what it renders to.

An object may differ between the two clusters by their own labels, names and settings, and by no more.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from evenkeel.delivery.overlay.cluster_overlay import Overlay
from evenkeel.delivery.overlay.strategies import Addition, Items, add_objects
from evenkeel.edit.kustomizations import KustomizationEdits
from evenkeel.edit.patches import operation
from evenkeel.edit.trace.layers import GENERATORS, PATCHES, OverlaySetting, TracedObject, split_image
from evenkeel.edit.trace.tracing import match_render
from evenkeel.edit.values import GONE, parts_of
from evenkeel.edit.yamledit.file import dump
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import quotes_a_secret
from evenkeel.graph.pairing import stem
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import BUILT_IN_GROUPS, Manifest, Objects, Ref, dig, group_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render
from evenkeel.render.manifests import RenderError

T = TypeVar("T")
_REWRITES = (*PATCHES, "replacements", "transformers")


class _Named(NamedTuple):
    """The element of a list that has this name."""

    name: object


_Path = tuple[Any, ...]
_ANY = _Named(None)
_LABEL_FIELDS = ("labels", "matchLabels", "selector", "annotations")
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


@dataclass(frozen=True)
class _Built:
    addition: Addition
    objects: Objects
    """The target's render."""
    differing: Mapping[TracedObject, list[_Path]]
    """Where an object differs from the source's, and no cluster's setting explains it."""
    remarks: tuple[Remark, ...] = ()


def best_addition(source: Overlay, target: Overlay, items: Items) -> tuple[Tree, tuple[Remark, ...]]:
    """The first edit that leaves the objects unchanged, or the first that builds, with a question."""
    first, reasons = None, list[str]()
    for built in _candidates(source, target, items, reasons):
        if not built.differing:
            return built.addition.tree, (*built.remarks, *_on_settings_left(source, built.addition))
        first = first or built
    if not first:
        raise Refusal(reasons[0])
    return first.addition.tree, (*first.remarks, *_on_differences(target, first.differing))


def _candidates(source: Overlay, target: Overlay, items: Items, reasons: list[str]) -> Iterator[_Built]:
    """The edits that build, the neatest first. `reasons` gains why each other one fails."""

    def tried(step: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return step(source, target, *arguments)
        except (Refusal, RenderError) as refusal:
            reasons.append(str(refusal))
            return None

    inline, altered = tried(add_objects, items, "inline"), []
    for item, copy in inline.present.items() if inline else ():
        if item.is_workload:
            raise Refusal(f"The repo already declares it on {target.name}, as {copy.ref}.")
    for is_inline in (True, False) if inline and inline.looks_unchanged else (False, True):
        if addition := inline if is_inline else tried(add_objects, items, "separate"):
            _predict(source, target, addition)
            if built := tried(_built, addition):
                altered.append(built)
                yield built
    yield from filter(None, (tried(_corrected, each) for each in altered))
    if (plain := tried(add_objects, items, "rendered")) and (built := tried(_built, plain)):
        yield replace(built, remarks=tuple(_on_rendered_copy(source, plain)))


def _built(source: Overlay, target: Overlay, addition: Addition) -> _Built:
    try:
        after = target.rendered(addition.tree)
    except RenderError as error:
        raise Refusal(f"With it added, {error}") from None
    # Objects that vanish are left to the proof: a new kustomization may hide a folder with its own sync.
    if changed := [ref for ref, manifest in target.objects.items() if after.get(ref, manifest) != manifest]:
        raise Refusal(f"Adding it would change {sorted_list(changed)} on {target.name}.")
    for root in addition.roots:
        match_render(root, render(addition.tree, root.folder, target.config.kustomize))
    copies = {**addition.present, **addition.arrivals}
    if missing := [item.ref for item, copy in copies.items() if not copy.ref]:
        raise Refusal(f"{target.name}'s overlay would not render {sorted_list(missing)}.")
    renamed, differing = {_ref(item): _ref(copy) for item, copy in copies.items()}, {}
    for item, copy in addition.arrivals.items():
        is_component = any(entry.key == "components" for entry in copy.include_path())
        if is_component and (file := copy.entry.file or "") in target.files and target.owns(file):
            continue  # The target's own version of a component may differ.
        ours, theirs = source.objects[_ref(item)], after[_ref(copy)]
        if paths := _unexplained(ours, theirs, addition.cluster_settings(item), renamed):
            differing[item] = paths
    return _Built(addition, after, differing)


def _corrected(source: Overlay, target: Overlay, built: _Built) -> _Built | None:
    """Patch the target's copies to the values that they had on the source."""
    addition, edits = built.addition, KustomizationEdits(built.addition.tree)
    for item, paths in built.differing.items():
        copy, root = addition.arrivals[item], addition.arrivals[item].root
        steps = _corrections(source.objects[_ref(item)], built.objects[_ref(copy)], paths)
        # A patch would spell out a value that the repo may only hold encrypted.
        is_secret = item.kind == "Secret" and any(path[0] != "metadata" for path in paths)
        is_secret |= quotes_a_secret(steps, source.objects.values())
        if is_secret or not root.file or copy not in root.names:
            return None
        namespace, name = root.names[copy]
        selector = {"kind": copy.kind, "name": name}
        if sum(other.kind == copy.kind and each.name == name for other, each in root.names.items()) > 1:
            selector["namespace"] = namespace or "default"
        edits.append(root.file, "patches", {"target": selector, "patch": dump(steps).decode().rstrip("\n")})
        if ("metadata", "namespace") in paths:
            copy.names.append(copy.names[-1]._replace(namespace=_ref(item).namespace))
    # The trace stays that of the edit without the patches, so that they cannot explain their own effect.
    corrected = _built(source, target, replace(addition, tree=addition.tree.edited(edits.changes())))
    fields = sorted_list({_show(path) for paths in built.differing.values() for path in paths})
    text = f"A patch on {target.name} keeps {fields} as {source.name} rendered it."
    return replace(corrected, remarks=(Remark("risk", "values-patched", text),))


def _ref(item: TracedObject) -> Ref:
    return item.ref or item.final


def _on_settings_left(source: Overlay, addition: Addition) -> Iterator[Remark]:
    """Name the source's settings that do not follow. Ask about those that act only on what moves."""
    lost = {each for item in addition.arrivals for each in addition.lost(item) if each.key in _REWRITES}
    replaced = any(each.key in _REWRITES for item in addition.arrivals for each in addition.gained(item))
    left = lost & addition.left_behind
    doubtful = {each for each in left if not replaced and each.matched.keys() <= addition.arrivals.keys()}
    if names := sorted_list(doubtful):
        text = (
            f"{names} names no workload, so it stays on {source.name}, though it acts only on what moves. "
            "Is it the cluster's? If it is the workload's, add `name` to its target."
        )
        yield Remark("unknown", "setting-stays", text, names)
    # What a replacement overwrites is a placeholder, which is of no use on any cluster.
    unfilled = {each for each in left - doubtful if not replaced and each.key == "replacements"}
    if names := sorted_list(unfilled):
        text = (
            f"{names} fills in values on {source.name}, and {source.peer} has nothing like it. "
            "Will the workload work with the values that its manifests hold?"
        )
        yield Remark("unknown", "setting-stays", text, names)
    if names := sorted_list(left - doubtful - unfilled):
        yield Remark("risk", "setting-stays", f"These are for all of {source.name}, and stay: {names}.")


def _on_rendered_copy(source: Overlay, addition: Addition) -> Iterator[Remark]:
    text = f"{source.peer} gets the manifests as {source.name} rendered them; they no longer follow a base."
    yield Remark("risk", "written-out", text)
    settings = (each for item in addition.arrivals for each in item.settings if not each.layer.parent)
    if baked := {str(each) for each in settings if not each.own and each.key != "namespace"}:
        text = f"The manifests hold the effects of {sorted_list(baked)}. Are those right for {source.peer}?"
        yield Remark("unknown", "written-out", text, str(sorted(baked)))


def _on_differences(target: Overlay, differing: Mapping[TracedObject, list[_Path]]) -> Iterator[Remark]:
    for item, paths in differing.items():
        fields = {_show(path) for path in paths}
        text = (
            f"On {target.name}, {item.ref} would differ in {sorted_list(fields)}, and no setting of either "
            "cluster accounts for that. Is the difference acceptable?"
        )
        yield Remark("unknown", "arrives-altered", text, f"{item.ref} {sorted(fields)}")


def _predict(source: Overlay, target: Overlay, addition: Addition) -> None:
    """An object arrives as the source renders it, unless a real build has shown otherwise."""
    predictions = addition.tree.predictions
    if not (predictions and predictions.are_wanted) or addition.affects_existing:
        return
    for root in (root for root in addition.roots if root.folder in target.folders):
        objects = dict(render(target.tree, root.folder, target.config.kustomize))
        built = predictions.seen.get(root.folder, {})
        seen = {stem(ref): (ref, each) for ref, each in built.items() if ref not in objects}
        for item, copy in addition.arrivals.items():
            if item.ref and copy.root is root:
                ref, manifest = seen.get(copy.final) or _renamed(item.ref, source.objects, copy.final)
                objects[ref] = manifest
        target.predict(addition.tree, root, objects)


def _renamed(ref: Ref, objects: Objects, name: Ref) -> tuple[Ref, Manifest]:
    if name in (ref, stem(ref)):
        return ref, objects[ref]
    name = name._replace(name=name.name + ref.name.removeprefix(stem(ref).name))
    metadata = {"name": name.name} | ({"namespace": name.namespace} if name.namespace else {})
    return name, {**objects[ref], "metadata": objects[ref]["metadata"] | metadata}


def _unexplained(
    ours: Manifest, theirs: Manifest, settings: list[OverlaySetting], renamed: Mapping[Ref, Ref]
) -> list[_Path]:
    """The fields that differ, except those that `settings` or a new name account for."""
    touched = [path for setting in settings for path in _fields(setting, group_of(ours) in BUILT_IN_GROUPS)]
    plugins = [config for each in settings if each.key == "transformers" for config in each.effect]
    labels = {key for each in settings for key in each.pairs}
    labels.update(*(dig(each, key, default={}) for each in plugins for key in ("labels", "annotations")))
    pins = [each.value for each in settings if each.key == "images"]
    pins += filter(None, (each.get("imageTag") for each in plugins))
    renames: set[tuple[object, object]] = {(a.name, b.name) for a, b in renamed.items()}
    kinds = {each.key for each in settings} | {each.get("kind") for each in plugins}
    if kinds & {"namespace", "NamespaceTransformer"}:
        renames |= {(old, b.namespace) for a, b in renamed.items() for old in (a.namespace, GONE)}
    names, before, after = {_Named(old): _Named(new) for old, new in renames}, {}, dict(_leaves(theirs))
    for path, value in _leaves(ours):
        # An element such as an image pull secret is known by a name that the target may have changed.
        new = tuple(names.get(step, step) for step in path)
        before[new if new in after and path not in after else path] = value

    def explained(path: _Path) -> bool:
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


def _corrections(ours: Manifest, theirs: Manifest, paths: list[_Path]) -> list[dict[str, Any]]:
    """A JSON patch that gives `theirs` our values at these paths."""
    steps: dict[_Path, dict[str, Any]] = {}
    for path in paths:
        old, new = ours, theirs
        pointer: _Path = ()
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


def _show(path: _Path) -> str:
    return "".join(f"[{step.name}]" if isinstance(step, _Named) else f".{step}" for step in path).lstrip(".")


def _leaves(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if value and isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif value and isinstance(value, list):
        names = [str(dig(each, "name", default="")) for each in value]
        by_name = all(names) and len(set(names)) == len(names)
        for index, inner in enumerate(value):
            yield from _leaves(inner, (*path, _Named(names[index]) if by_name else index))
    else:
        yield path, value


def _child(value: Any, step: Any) -> tuple[Any, Any]:
    if isinstance(value, dict):
        return step, value.get(step, GONE)
    items = enumerate(value if isinstance(value, list) else ())
    return next(((index, each) for index, each in items if _Named(dig(each, "name")) == step), ("-", GONE))


def _overlap(path: _Path, touched: _Path) -> bool:
    steps = zip(path, touched, strict=False)
    return all(ours == theirs or (theirs == _ANY and not isinstance(ours, str)) for ours, theirs in steps)


def _repinned(old: str, new: str, pins: list[Any]) -> bool:
    (old_name, old_version), (new_name, new_version) = split_image(old), split_image(new)
    versioned = any(pin.get(key) for pin in pins for key in ("newTag", "digest", "tagSuffix"))
    renamed = any(pin.get("newName") for pin in pins)
    return (old_name == new_name or renamed) and (old_version == new_version or versioned)


def _fields(setting: OverlaySetting, merges_by_name: bool) -> Iterator[_Path]:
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


def _patched(body: Any, merges_by_name: bool) -> Iterator[_Path]:
    if isinstance(body, list):
        for step in body:
            parts = parts_of(dig(step, "path"))
            path = tuple(_ANY if part == "-" or part.isdigit() else part for part in parts)
            name = dig(step, "value", "name") if dig(step, "op") == "add" and parts[-1:] == ["-"] else None
            yield (*path[:-1], _Named(name)) if name else path
        return
    for path, _ in _leaves(body):
        # A list without merge keys is replaced as a whole.
        whole = (
            n for n, step in enumerate(path) if isinstance(step, int if merges_by_name else int | _Named)
        )
        if path and path not in _IDENTITY:
            yield tuple(step for step in path[: next(whole, len(path))] if step != "$patch")
