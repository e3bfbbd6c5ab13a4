"""Tries the ways to add objects to the target, and picks one by what it renders to."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from evenkeel.delivery.overlay.cluster_overlay import Overlay
from evenkeel.delivery.overlay.comparison import Path, corrections, show, unexplained
from evenkeel.delivery.overlay.strategies import Addition, Items, add_objects
from evenkeel.edit.kustomizations import KustomizationEdits
from evenkeel.edit.trace.layers import PATCHES, TracedObject
from evenkeel.edit.trace.tracing import match_render
from evenkeel.edit.yamledit.file import dump
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import quotes_a_secret
from evenkeel.graph.pairing import stem
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, Objects, Ref
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render
from evenkeel.render.manifests import RenderError

T = TypeVar("T")
_REWRITES = (*PATCHES, "replacements", "transformers")


@dataclass(frozen=True)
class _Built:
    addition: Addition
    objects: Objects
    """The target's render."""
    differing: Mapping[TracedObject, list[Path]]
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
        file, is_component = copy.entry.file or "", any(e.key == "components" for e in copy.include_path())
        if is_component and file in target.files and target.owns(file):
            continue  # The target's own version of a component may differ.
        ours, theirs = source.objects[_ref(item)], after[_ref(copy)]
        if paths := unexplained(ours, theirs, addition.cluster_settings(item), renamed):
            differing[item] = paths
    return _Built(addition, after, differing)


def _corrected(source: Overlay, target: Overlay, built: _Built) -> _Built | None:
    """Patch the target's copies to the values that they had on the source."""
    addition, edits = built.addition, KustomizationEdits(built.addition.tree)
    for item, paths in built.differing.items():
        copy, root = addition.arrivals[item], addition.arrivals[item].root
        steps = corrections(source.objects[_ref(item)], built.objects[_ref(copy)], paths)
        # A patch would spell out a value that the repo may only hold encrypted.
        is_secret = item.kind == "Secret" and any(path[0] != "metadata" for path in paths)
        if (
            is_secret
            or quotes_a_secret(steps, source.objects.values())
            or not root.file
            or copy not in root.names
        ):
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
    fields = sorted_list({show(path) for paths in built.differing.values() for path in paths})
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
    if names := sorted_list(set(map(str, doubtful))):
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
    if names := sorted_list(set(map(str, left - doubtful - unfilled))):
        yield Remark("risk", "setting-stays", f"These are for all of {source.name}, and stay: {names}.")


def _on_rendered_copy(source: Overlay, addition: Addition) -> Iterator[Remark]:
    text = f"{source.peer} gets the manifests as {source.name} rendered them; they no longer follow a base."
    yield Remark("risk", "written-out", text)
    settings = (each for item in addition.arrivals for each in item.settings if not each.layer.parent)
    if baked := {str(each) for each in settings if not each.own and each.key != "namespace"}:
        text = f"The manifests hold the effects of {sorted_list(baked)}. Are those right for {source.peer}?"
        yield Remark("unknown", "written-out", text, str(sorted(baked)))


def _on_differences(target: Overlay, differing: Mapping[TracedObject, list[Path]]) -> Iterator[Remark]:
    for item, paths in differing.items():
        fields = {show(path) for path in paths}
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
                ref, manifest = seen.get(copy.final) or _renamed(
                    item.ref, source.objects[item.ref], copy.final
                )
                objects[ref] = manifest
        target.predict(addition.tree, root, objects.copy)


def _renamed(ref: Ref, manifest: Manifest, name: Ref) -> tuple[Ref, Manifest]:
    if name in (ref, stem(ref)):
        return ref, manifest
    name = name._replace(name=name.name + ref.name.removeprefix(stem(ref).name))
    metadata = {"name": name.name} | ({"namespace": name.namespace} if name.namespace else {})
    return name, {**manifest, "metadata": manifest["metadata"] | metadata}
