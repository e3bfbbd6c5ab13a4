"""Writes one line of the source's kustomizations into one of the target's, with the files that it names."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any

from evenkeel.delivery.overlay.cluster_overlay import Overlay
from evenkeel.edit.kustomizations import KustomizationEdits, Positions, by_line, inline_keeping, keeping
from evenkeel.edit.trace.layers import (
    GENERATORS,
    PATCHES,
    Layer,
    OverlaySetting,
    ResourceEntry,
    TracedObject,
    pins,
    selects,
)
from evenkeel.git.tree import escapes, inside, join, relative
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import dig
from evenkeel.render.inputs import inputs_of, named_paths, with_paths_renamed

BUILD_OPTIONS = ("configurations", "crds", "openapi", "helmGlobals")
_PLUGINS = ("replacements", "transformers", "generators", "helmCharts")
_PLACE = re.compile(
    r"(?:^|[./_-])(?:cluster|region|zone|datacenter|location)(?:[_-]?(?:name|id))?$", re.IGNORECASE
)


@dataclass
class Destination:
    """A kustomization on the target that is being written to. `file` is None for a plain folder."""

    source: Overlay
    edits: KustomizationEdits
    folder: str
    file: str | None
    app: str
    """The name for a folder, where one is needed."""
    existing: Layer | None = None
    copy_of: Layer | None = None
    """The source's layer whose text it started as. Lines that are not put here are removed in the end."""
    kept: set[tuple[str, int | None]] = field(default_factory=set)

    def put(self, line: ResourceEntry | OverlaySetting, value: Any) -> None:
        """Write one of the source's lines here, with this value."""
        origin, key, index = line.layer, line.key, line.index
        if not self.file:
            if key not in ("resources", "bases"):
                raise Refusal(f"{self.folder} has no kustomization that could hold `{key}`.")
            return
        if origin is self.copy_of and (key, index) not in self.kept:
            self.kept.add((key, index))
            self.edits.revise(self.file, key, index, value)
        elif index is not None:
            like = (origin.file, key, index) if origin.file else None
            field = "resources" if key == "bases" else key
            self.edits.append(self.file, field, value, like, in_order=not self.copy_of)

    def add_file(self, origin: Layer, name: str, content: bytes, *, reuse: bool) -> str:
        """Copy a file that `origin` names. Returns the name by which this kustomization loads it."""
        path = join(origin.folder, name)
        new = self.free_name(name, content if reuse else None)
        # A file outside its kustomization's folder shows that the repo is built without the load restrictor.
        if self.file and not inside(path, origin.folder):
            counterpart = self.source.for_peer(path)
            if not self.source.owns(path) and content == self.edits.original(path):
                return relative(path, self.folder)
            if not self.edits.exists(counterpart):
                new = relative(counterpart, self.folder)
        self.edits.write(join(self.folder, new), content)
        return name if new == posixpath.normpath(name) else new

    def free_name(self, name: str, content: bytes | None = None) -> str:
        """`name`, or the same in a subfolder where it is taken. A file with this very content will do."""
        name = posixpath.normpath(name)
        name = posixpath.basename(name) if escapes(name) else name
        for candidate in (join(folder, name) for folder in itertools.chain(["."], _numbered(self.app))):
            path = join(self.folder, candidate)
            if not self.edits.exists(path) or (content is not None and self.edits.content(path) == content):
                return candidate
        raise AssertionError("the count has no end")

    def free_folder(self, name: str) -> str:
        paths = (join(self.folder, each) for each in _numbered(name))
        return next(path for path in paths if not self.edits.exists(path))


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))


def with_files(dest: Destination, origin: Layer, key: str, value: Any, only: Positions | None = None) -> Any:
    """Copy the files that the line names, or `only` these documents. Returns the line for the target."""
    if key not in (*PATCHES, *GENERATORS, *BUILD_OPTIONS, *_PLUGINS):
        return value
    if key == "helmCharts":
        _copy_chart(dest, origin, value)
    edits, renamed = dest.edits, {}
    names = [value] if isinstance(value, str) else named_paths({key: value})
    for name in names:
        path = edits.tree.resolve(join(origin.folder, name)) or ""
        if edits.tree.is_file(path):
            content = keeping(edits.yaml(path), only).content if only else edits.original(path)
            renamed[name] = dest.add_file(origin, name, content, reuse=True)
        elif name and edits.tree.is_dir(path) and escapes(posixpath.normpath(name)):
            renamed[name] = relative(path, dest.folder)
        elif name and edits.tree.is_dir(path):
            renamed[name] = relative(dest.free_folder(posixpath.normpath(name)), dest.folder)
            for file in edits.tree.files_under(path):
                edits.write(join(dest.folder, renamed[name], relative(file, path)), edits.original(file))
    return with_paths_renamed(value, renamed, "path" if isinstance(value, str) else key.casefold())


def _copy_chart(dest: Destination, origin: Layer, entry: Any) -> None:
    """A vendored chart goes to where the target's kustomization looks for it, unless one is there."""
    ours, theirs = (dig(each and each.fields, "helmGlobals", "chartHome") for each in (origin, dest.existing))
    if dest.copy_of and ours:
        return  # It comes with `helmGlobals`.
    tree, home = dest.edits.tree, join(origin.folder, str(ours or "charts"))
    for chart in inputs_of(tree, origin.folder).charts:
        new = join(dest.folder, str(theirs or "charts"), relative(chart.folder, home))
        if (chart.file, chart.name) == (origin.file, dig(entry, "name")) and not dest.edits.exists(new):
            for file in tree.files_under(chart.folder):
                dest.edits.write(join(new, relative(file, chart.folder)), dest.edits.original(file))


def copy_settings(dest: Destination, settings: Iterable[OverlaySetting], wanted: Set[TracedObject]) -> None:
    """Write the settings so that they act on `wanted`, and on nothing that is already there."""
    for setting, parts in by_line(settings):
        layer, value = setting.layer, setting.value
        if setting.key == "images" and not _can_add_pin(dest, value):
            continue
        only = [(part,) for part in parts] if len(parts) < setting.parts else None
        if only and not setting.file:
            value = inline_keeping(value, only)
        else:
            value = with_files(dest, layer, setting.key, value, only)
        target = dig(value, "target")
        if isinstance(target, dict) and any(selects(target, item) for item in _existing_objects(dest)):
            for item, name in setting.matched.items():
                narrow = {"kind": item.kind, "name": name.name}
                if any(selects(narrow, other) for other in _existing_objects(dest)):
                    narrow["namespace"] = name.namespace or "default"
                if item in wanted:
                    dest.put(setting, {**value, "target": narrow})
        else:
            dest.put(setting, value)


def _existing_objects(dest: Destination) -> list[TracedObject]:
    """What the target has here already, under the names that a patch here would see."""
    if not dest.existing:
        return []
    return [
        TracedObject(item.manifest, item.entry, [item.names[0], name], labels=item.labels)
        for item, name in dest.existing.names.items()
        if not item.deleted_by
    ]


def _can_add_pin(dest: Destination, pin: Any) -> bool:
    """False if the image pin exists or would affect other workloads. An unused pin is overwritten."""
    if not dest.existing:
        return True
    for theirs in dest.existing.settings:
        if theirs.key == "images" and dig(theirs.value, "name") == pin.get("name"):
            if not theirs.matched:
                dest.edits.revise(str(dest.file), "images", theirs.index, pin)
            return False
    existing = (item for item in dest.existing.names if not item.deleted_by)
    return not any(pins(pin, image) for item in existing for image in item.images)


def localized(setting: OverlaySetting, source: Overlay, target: Overlay) -> Any:
    """The setting's value as the target would have it. None where nothing of it is left."""
    if setting.key in ("namePrefix", "nameSuffix"):
        return source.for_peer(str(setting.value))
    if setting.key == "generatorOptions" or not setting.pairs:
        return setting.value
    theirs = {key: _on_target(str(key), value, source, target) for key, value in setting.pairs.items()}
    if not (pairs := {key: value for key, value in theirs.items() if value is not None}):
        return None
    return {**setting.value, "pairs": pairs} if setting.key == "labels" else pairs


def _on_target(key: str, value: Any, source: Overlay, target: Overlay) -> Any:
    """A label's value on the target. None for one that names a place, where the target's is not known."""
    ours, theirs = (source.config.cluster(overlay.name).labels for overlay in (source, target))
    for label, held in ours.items():
        if held == value and label in theirs and (label == key or _PLACE.search(key)):
            return theirs[label]
    if _PLACE.search(key):
        known = {str(each.pairs[key]) for root in target.roots for each in root.settings if key in each.pairs}
        swapped = source.for_peer(str(value))
        return known.pop() if len(known) == 1 else swapped if swapped != value else None
    return source.new_names.get(value, value) if isinstance(value, str) else value
