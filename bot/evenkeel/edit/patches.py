"""Kustomize patches that hold only the fields which change."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from evenkeel.edit.kustomizations import KustomizationEdits
from evenkeel.edit.trace.layers import SCALED_KINDS, TracedObject, selects
from evenkeel.edit.values import GONE, FieldPath, item_names, pointer_to, value_at
from evenkeel.edit.yamledit.file import dump
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, dig

Versions = tuple[Manifest, Manifest]
"""An object as it is rendered, and as it should be."""
PatchStyle = Literal["replicas", "merge", "json", "transformers"]
"""`replicas` is `merge` for any other field. A custom resource's lists need `json`, and only `transformers`
run after all of a kustomization's fields."""


def add_patch(
    edits: KustomizationEdits, item: TracedObject, pair: Versions, paths: list[FieldPath], style: PatchStyle
) -> None:
    """Add a patch for these fields to the outermost kustomization that builds the object."""
    old, new = pair
    layer = next((entry.layer for entry in reversed([*item.include_path()]) if entry.layer.file), None)
    if layer is None or layer.file is None:
        raise Refusal(f"{item.root.folder} has no kustomization to hold a patch.")
    if style == "transformers" and any(each.key == "replacements" for each in item.settings):
        raise Refusal(f"{layer.file}: a transformer would run after its replacements, too late for them.")
    # A kustomization patches before it applies its own prefix, suffix and namespace.
    namespace, name = item.names[-1] if style == "transformers" else layer.names.get(item, item.names[-1])
    count = dig(new, "spec", "replicas") if item.kind in SCALED_KINDS else None
    if style == "replicas" and paths == [("spec", "replicas")] and count is not None:
        edits.append(layer.file, "replicas", {"name": name, "count": count})
        return
    target = {"kind": item.kind, "name": re.sub(r"[.]", r"\\.", name)}
    if any(other is not item and selects(target, other) for other in layer.names):
        target["namespace"] = namespace or "default"
    head = {"apiVersion": old["apiVersion"], "kind": item.kind, "metadata": {"name": name}}
    body = [*_operations(old, new, paths)] if style == "json" else with_patched(head, new, paths)
    entry = {"target": target, "patch": dump(body).decode()}
    if style == "transformers":
        number = len(dig(edits.yaml(layer.file).documents[0], "transformers", default=())) + 1
        metadata = {"name": f"place-{item.kind.lower()}-{number}"}
        plugin = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": metadata, **entry}
        edits.append(layer.file, "transformers", dump(plugin).decode())
    else:
        edits.append(layer.file, "patches", entry)


def with_patched(patch: Any, new: Manifest, paths: Iterable[FieldPath]) -> Any:
    """A strategic merge patch that also gives these fields their values in `new`."""
    for path in paths:
        patch = _with_field(patch, new, path)
    return patch


def _with_field(patch: Any, new: Any, path: FieldPath) -> Any:
    if not path:
        return None if new is GONE else new
    part, rest = path[0], path[1:]
    if isinstance(part, str):
        return {**(patch or {}), part: _with_field(dig(patch, part), value_at(new, [part]), rest)}
    if not (names := item_names(new)):
        return new
    # Kustomize puts the items that a patch names first, so those before this one are named too.
    items = {name: {"name": name} for name in names[: part + 1]}
    items |= zip(item_names(patch), patch or (), strict=False)
    items[names[part]] = _with_field(items[names[part]], new[part], rest)
    return list(items.values())


def _operations(old: Manifest, new: Manifest, paths: Iterable[FieldPath]) -> Iterator[Manifest]:
    tested = set()
    for path in paths:
        # The build then fails, rather than patch another item, if the base reorders the list.
        for item in (path[: depth + 1] for depth, part in enumerate(path) if isinstance(part, int)):
            if (at := (*item, "name")) not in tested and item_names(value_at(old, item[:-1])):
                tested.add(at)
                yield {"op": "test", "path": pointer_to(at), "value": value_at(old, at)}
        yield operation(path, value_at(old, path), value_at(new, path))


def operation(path: FieldPath, old: Any, new: Any) -> Manifest:
    """The step of a JSON patch that changes one field. `GONE` stands for a field that is not set."""
    if new is GONE:
        return {"op": "remove", "path": pointer_to(path)}
    return {"op": "add" if old is GONE else "replace", "path": pointer_to(path), "value": new}
