"""Declares objects on the target in the form that they have on the source.

A base is referred to. A folder of the source's own is merged into its counterpart, or copied where there is
none. Of a base that holds much else, only the wanted documents are copied.
"""

import itertools
import posixpath
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any

from evenkeel.delivery.overlay.cluster_overlay import Overlay, localized
from evenkeel.edit.kustomizations import HEADER, KustomizationEdits, Positions, by_line, inline_keeping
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
from evenkeel.edit.yamledit.file import YamlFile, dump
from evenkeel.git.tree import escapes, inside, join, relative
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import dig
from evenkeel.render.inputs import inputs_of, is_remote, named_paths, with_paths_renamed
from evenkeel.render.manifests import KUSTOMIZATION_NAMES

_Items = list[TracedObject]
_BUILD_OPTIONS = ("configurations", "crds", "openapi", "helmGlobals")
_PLUGINS = ("replacements", "transformers", "generators", "helmCharts")
_ALWAYS_KEPT = ("apiVersion", "kind", "metadata", "sortOptions", "buildMetadata")
# Up to this many unwanted objects, delete patches are shorter than a copy of a base's files.
_MAX_DELETE_PATCHES = 3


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
        names = (join(folder, name) for folder in itertools.chain(["."], _numbered(self.app)))
        return next(each for each in names if self._is_free(join(self.folder, each), content))

    def free_folder(self, name: str) -> str:
        return next(filter(self._is_free, (join(self.folder, each) for each in _numbered(name))))

    def _is_free(self, path: str, content: bytes | None = None) -> bool:
        return not self.edits.exists(path) or (content is not None and self.edits.content(path) == content)

    def with_files(self, origin: Layer, key: str, value: Any, only: Positions | None = None) -> Any:
        """Copy the files that the line names, or `only` these documents. Returns the line for the target."""
        if key not in (*PATCHES, *GENERATORS, *_BUILD_OPTIONS, *_PLUGINS):
            return value
        if key == "helmCharts":
            self._copy_chart(origin, value)
        edits, renamed = self.edits, {}
        for name in [value] if isinstance(value, str) else named_paths({key: value}):
            path = edits.tree.resolve(join(origin.folder, name)) or ""
            if edits.tree.is_file(path):
                renamed[name] = self.add_file(origin, name, edits.excerpt(path, only), reuse=True)
            elif name and edits.tree.is_dir(path) and escapes(posixpath.normpath(name)):
                renamed[name] = relative(path, self.folder)
            elif name and edits.tree.is_dir(path):
                renamed[name] = relative(self.free_folder(posixpath.normpath(name)), self.folder)
                for file in edits.tree.files_under(path):
                    edits.write(join(self.folder, renamed[name], relative(file, path)), edits.original(file))
        return with_paths_renamed(value, renamed, "path" if isinstance(value, str) else key.casefold())

    def _copy_chart(self, origin: Layer, entry: Any) -> None:
        """A vendored chart goes to where the target's kustomization looks for it, unless one is there."""
        ours = dig(origin.fields, "helmGlobals", "chartHome")
        theirs = dig(self.existing and self.existing.fields, "helmGlobals", "chartHome")
        if self.copy_of and ours:
            return  # It comes with `helmGlobals`.
        tree, home = self.edits.tree, join(origin.folder, str(ours or "charts"))
        for chart in inputs_of(tree, origin.folder).charts:
            new = join(self.folder, str(theirs or "charts"), relative(chart.folder, home))
            if (chart.file, chart.name) == (origin.file, dig(entry, "name")) and not self.edits.exists(new):
                for file in tree.files_under(chart.folder):
                    self.edits.write(join(new, relative(file, chart.folder)), self.edits.original(file))

    def copy_settings(self, settings: Iterable[OverlaySetting], wanted: Set[TracedObject]) -> None:
        """Write the settings so that they act on `wanted`, and on nothing that is already there."""
        for setting, parts in by_line(settings):
            if setting.key == "images" and not self._can_add_pin(setting.value):
                continue
            only = [(part,) for part in parts] if len(parts) < setting.parts else None
            if only and not setting.file:
                value = inline_keeping(setting.value, only)
            else:
                value = self.with_files(setting.layer, setting.key, setting.value, only)
            target = dig(value, "target")
            if isinstance(target, dict) and any(selects(target, item) for item in self._existing_objects()):
                for item, name in setting.matched.items():
                    narrow = {"kind": item.kind, "name": name.name}
                    if any(selects(narrow, other) for other in self._existing_objects()):
                        narrow["namespace"] = name.namespace or "default"
                    if item in wanted:
                        self.put(setting, {**value, "target": narrow})
            else:
                self.put(setting, value)

    def _existing_objects(self) -> list[TracedObject]:
        """What the target has here already, under the names that a patch here would see."""
        return [
            replace(item, names=[item.names[0], name])
            for item, name in (self.existing.names.items() if self.existing else ())
            if not item.deleted_by
        ]

    def _can_add_pin(self, pin: Any) -> bool:
        """False if the image pin exists or would affect other workloads. An unused pin is overwritten."""
        if not self.existing:
            return True
        for theirs in self.existing.settings:
            if theirs.key == "images" and dig(theirs.value, "name") == pin.get("name"):
                if not theirs.matched:
                    self.edits.revise(str(self.file), "images", theirs.index, pin)
                return False
        existing = (item for item in self.existing.names if not item.deleted_by)
        return not any(pins(pin, image) for item in existing for image in item.images)


@dataclass
class Copier:
    source: Overlay
    target: Overlay
    edits: KustomizationEdits
    app: str
    wanted: Set[TracedObject]
    separate: bool
    """Whether the objects get a kustomization of their own."""
    left_behind: set[OverlaySetting] = field(default_factory=set)
    """The source's settings that belong to its cluster."""
    localized: list[OverlaySetting] = field(default_factory=list)
    """Those of them that were rewritten with the target's values."""

    def add_root(self, root: Layer) -> None:
        folder, theirs = self._target_root(root)
        dest = self.destination(theirs) if theirs else None
        per_app = self.source.is_per_app(root) or (len(self.source.roots) > 1 and folder is None)
        if dest is None:
            self._copy(root, str(folder), whole=per_app)
        elif root.file and (self.separate or (per_app and folder is None)):
            copy = self._copy(root, dest.free_folder(self.app), whole=per_app)
            self._require_kustomize(dest)
            if dest.file:
                self.edits.append(dest.file, "resources", relative(copy, dest.folder), in_order=True)
        else:
            self._fill(root, dest, whole=False)

    def add_file_for(self, root: Layer, content: YamlFile) -> None:
        """Write a file of manifests into the root's counterpart, and list it there."""
        folder, theirs = self._target_root(root)
        if theirs:
            dest = self.destination(theirs)
        else:
            self.edits.write(file := join(str(folder), "kustomization.yaml"), dump(HEADER))
            dest = Destination(self.source, self.edits, str(folder), file, self.app)
        name = dest.free_name(f"{self.app}.yaml")
        self.edits.write(join(dest.folder, name), content)
        if dest.file:
            self.edits.append(dest.file, "resources", name)

    def destination(self, layer: Layer) -> Destination:
        return Destination(self.source, self.edits, layer.folder, layer.file, self.app, existing=layer)

    def follows(self, setting: OverlaySetting, dest: Destination) -> bool:
        """Whether to copy the setting. Not a selector's patch, if the target has one for that selector."""
        target = dig(setting.value, "target")
        if setting.own and target and not setting.matched.keys() <= self.wanted:
            existing = dest.existing.settings if dest.existing else ()
            return all(dig(each.value, "target") != target for each in existing)
        return setting.own

    def _target_root(self, root: Layer) -> tuple[str | None, Layer | None]:
        """The root's counterpart, if the config gives it one, and the existing root to write to, if any."""
        target, folder = self.target, self.source.folder_for_peer(root, self.app)
        if folder and not target.tree.is_dir(folder):
            return folder, None
        usable = [each for each in target.roots if target.may_edit(each)]
        if not usable:
            shared = "".join(f" {e.folder} also goes to {target.shared_with(e)[0]}." for e in target.roots)
            raise Refusal(f"{target.name} has no overlay of its own to write to.{shared}")
        swapped = self.source.for_peer(root.folder)
        best = max(usable, key=lambda r: (r.folder == folder, len(posixpath.commonpath([r.folder, swapped]))))
        return (folder if best.folder == folder else None), best

    def _fill(self, layer: Layer, dest: Destination, *, whole: bool) -> None:
        """Copy the layer's lines: with `whole` all its settings, else those that name a wanted object."""
        entire = whole and self._is_all_wanted(layer)
        unwanted = {item for entry in layer.entries for item in self._add_entry(entry, dest, whole=whole)}
        taken = []
        for setting in layer.settings:
            if setting.deletes and setting.matched.keys() & unwanted:
                taken.append(setting)
                unwanted -= setting.matched.keys()
            elif not (setting.matched.keys() & self.wanted or (entire and not setting.matched)):
                continue
            elif (value := localized(setting, self.source, self.target)) != setting.value:
                self.left_behind.add(setting)
                if whole and value is not None:
                    dest.put(setting, value)
                    self.localized.append(replace(setting, effect=value))
            elif whole or self.follows(setting, dest):
                taken.append(setting)
            elif setting.key == "namespace":
                taken += [setting] if dest.copy_of else []
            else:
                self.left_behind.add(setting)
        dest.copy_settings(taken, self.wanted)
        for item in layer.names:
            if item in unwanted:
                self.edits.add_deletion(str(dest.file), item, layer.names[item])

    def _add_entry(self, entry: ResourceEntry, dest: Destination, *, whole: bool) -> _Items:
        """Returns the unwanted objects that come with it, which the destination must delete."""
        child, layer = entry.child, entry.layer
        if entry.key == "components":
            self._add_component(entry, dest, whole=whole)
            return []
        # What is never applied, such as a replacement's source, may still be needed by the build.
        needed = dest.copy_of and entry.items and not any(i.ref or i.deleted_by for i in entry.items)
        if self.wanted.isdisjoint(entry.items) and not needed:
            return []
        unwanted = [item for item in entry.items if item not in self.wanted and (item.ref or item.deleted_by)]
        if entry.file:
            self._add_file(entry, dest, unwanted)
        elif child and self._is_private(child):
            self._add_own_folder(entry, child, dest)
        elif child and unwanted and not self._is_mostly_wanted(entry, unwanted):
            return self._add_part_of_base(entry, child, dest, unwanted)
        elif child or is_remote(str(entry.value)):
            return self._refer(entry, dest, unwanted)
        elif unwanted or not entry.key or not dest.file:
            raise Refusal(f"{layer.file or layer.folder}: cannot tell which line declares what is moved.")
        else:
            dest.put(entry, dest.with_files(layer, entry.key, entry.value))
        return []

    def _add_file(self, entry: ResourceEntry, dest: Destination, unwanted: _Items) -> None:
        only = [item.position for item in entry.items if item not in unwanted] if unwanted else None
        content, path = self.edits.excerpt(str(entry.file), only), join(dest.folder, entry.value)
        same_file = [each for each in (dest.existing.entries if dest.existing else ()) if each.file == path]
        # Append only to a file that holds several apps on either side. `deployment.yaml` is one app's.
        several = unwanted or sum(item.is_workload for each in same_file for item in each.items) > 1
        collects = same_file and several and not path.endswith(".json")
        if collects and self.target.may_rewrite(path):
            self.edits.write(path, self.edits.yaml(path).append_document(content))
        else:
            dest.put(entry, dest.add_file(entry.layer, entry.value, content, reuse=False))

    def _add_own_folder(self, entry: ResourceEntry, child: Layer, dest: Destination) -> None:
        folder = _counterpart(self.source, child, dest)
        layers = self.target.layers
        theirs = next((each for each in layers if each.folder == folder and self.target.may_edit(each)), None)
        if theirs and not dest.copy_of and not child.is_component:
            self._fill(child, self.destination(theirs), whole=False)
            return
        folder = dest.free_folder(self.app) if self._is_taken(folder) else folder
        # A folder that has a counterpart is the cluster's, like a root.
        self._put_folder(entry, dest, self._copy(child, folder, whole=not theirs))

    def _add_part_of_base(
        self, entry: ResourceEntry, base: Layer, dest: Destination, unwanted: _Items
    ) -> _Items:
        if dest.copy_of is entry.layer and all(item.deleted_by for item in unwanted):
            return self._refer(entry, dest, unwanted)
        if dest.copy_of is entry.layer and inside(base.folder, entry.layer.folder):
            folder = dest.free_folder(relative(base.folder, entry.layer.folder))
            self._put_folder(entry, dest, self._copy(base, folder, whole=True))
            return []
        acting = any(s.matched.keys() & self.wanted for s in base.settings) or base.fields.get("components")
        if acting or any(key in base.fields for key in _BUILD_OPTIONS) or not dest.file:
            self._put_folder(entry, dest, self._copy(base, dest.free_folder(self.app), whole=True))
        else:
            self._fill(base, dest, whole=False)
        return []

    def _refer(self, entry: ResourceEntry, dest: Destination, unwanted: _Items) -> _Items:
        base = entry.child.folder if entry.child else None
        if dest.file and (not unwanted or dest.copy_of is entry.layer):
            self._put_folder(entry, dest, base)
            return unwanted
        # In a folder of its own, or an unwanted object could collide with the target's before it is deleted.
        folder = dest.free_folder(self.app)
        file = join(folder, "kustomization.yaml")
        resource = relative(base, folder) if base else entry.value
        self.edits.write(file, dump(HEADER | {"resources": [resource]}))
        for item in unwanted:
            self.edits.add_deletion(file, item, entry.layer.names[item])
        self._put_folder(entry, dest, folder)
        return []

    def _add_component(self, entry: ResourceEntry, dest: Destination, *, whole: bool) -> None:
        if (child := entry.child) is None:
            if whole:
                dest.put(entry, entry.value)
            return
        settings = [each for each in child.all_settings() if each.matched.keys() & self.wanted]
        brings = any(item in self.wanted for item in entry.items)
        theirs = dest.existing.root.layers() if dest.existing else ()
        if not brings and any(each.folder == child.folder for each in theirs):
            return
        alone = all(item in self.wanted for item in child.affected())
        whole = whole or (alone and brings)
        if not whole:
            self.left_behind.update(setting for setting in settings if not setting.own)
        if not brings and not any(whole or setting.own for setting in settings):
            return
        singles_out = any(each.own and each.key != "images" for each in child.all_settings())
        harmless = dest.copy_of and not entry.items and not singles_out
        fits = (alone or harmless) and (whole or all(setting.own for setting in settings))
        if fits and not self._is_private(child):
            self._put_folder(entry, dest, child.folder)
        elif fits and (own := same_component(self.source, self.target, child)):
            self._put_folder(entry, dest, own.folder)
        elif not fits and not dest.copy_of and not child.fields.get("components") and not brings:
            self._fill(child, dest, whole=False)
        else:
            folder = _counterpart(self.source, child, dest) if self._is_private(child) else None
            if folder is None or self._is_taken(folder):
                folder = dest.free_folder(f"{self.app}-{posixpath.basename(child.folder)}")
            self._put_folder(entry, dest, self._copy(child, folder, whole=whole))

    def _copy(self, layer: Layer, folder: str, *, whole: bool) -> str:
        """A new kustomization that starts as the layer's text, and loses the lines that are not wanted."""
        file = layer.file and join(folder, posixpath.basename(layer.file))
        dest = Destination(self.source, self.edits, folder, file, self.app, copy_of=layer)
        if file:
            self.edits.write(file, self.edits.original(str(layer.file)))
        self._fill(layer, dest, whole=whole)
        if not file:
            return folder
        for key, value in layer.fields.items():
            if key in _BUILD_OPTIONS:
                self.edits.revise(file, key, None, dest.with_files(layer, key, value))
            elif value and key not in _ALWAYS_KEPT and (key, None) not in dest.kept:
                for index in range(len(value)) if isinstance(value, list) else [None]:
                    if (key, index) not in dest.kept:
                        self.edits.drop(file, key, index)
        if whole and self._is_all_wanted(layer) and self._is_private(layer):
            for path in self.source.tree.files_under(layer.folder):
                is_file = self.source.tree.is_file(self.source.tree.resolve(path) or "")
                new, is_unlisted = join(folder, relative(path, layer.folder)), path not in self.source.files
                if is_file and is_unlisted and self.source.owns(path) and not self.edits.exists(new):
                    self.edits.write(new, self.edits.original(path))
        return folder

    def _put_folder(self, entry: ResourceEntry, dest: Destination, folder: str | None) -> None:
        self._require_kustomize(dest)
        same = folder is None or join(dest.folder, entry.value) == folder
        dest.put(entry, entry.value if same else relative(str(folder), dest.folder))

    def _require_kustomize(self, dest: Destination) -> None:
        """Refuse a kustomization inside a plain folder, unless the repo has one: not every tool builds it."""
        layers = (*self.source.layers, *self.target.layers)
        if not dest.file and not any(layer.parent and not layer.parent.layer.file for layer in layers):
            raise Refusal(f"{dest.folder} holds plain manifests, so a kustomization cannot be added to it.")

    def _is_taken(self, folder: str) -> bool:
        """Whether a new kustomization here would replace one, or hide the manifests of a plain folder."""
        plain = (entry.file for root in self.target.roots if not root.file for entry in root.entries)
        listed = any(self.edits.exists(join(folder, name)) for name in KUSTOMIZATION_NAMES)
        return listed or self.edits.tree.is_file(folder) or any(inside(e, folder) for e in plain if e)

    def _is_mostly_wanted(self, entry: ResourceEntry, unwanted: _Items) -> bool:
        runs = any(item.is_workload and item in self.wanted for item in entry.items)
        return runs and len(unwanted) <= max(_MAX_DELETE_PATCHES, len(entry.items) - len(unwanted))

    def _is_private(self, layer: Layer) -> bool:
        return self.source.owns(str(layer.file))

    def _is_all_wanted(self, layer: Layer) -> bool:
        """Whether all its workloads are wanted or, where it has none, all its objects."""
        workloads = [item for item in layer.alive() if item.is_workload]
        return all(item in self.wanted for item in workloads or layer.alive())


def same_component(source: Overlay, target: Overlay, component: Layer) -> Layer | None:
    """The target's own version of one of the source's components, if it declares the same objects."""
    folder, names = source.for_peer(component.folder), {item.declared for item in component.declared()}
    same = (each for each in target.layers if names and each.folder == folder != component.folder)
    return next((each for each in same if {item.declared for item in each.declared()} == names), None)


def _counterpart(source: Overlay, layer: Layer, dest: Destination) -> str:
    """The folder for one of the source's own layers, whose parent is being written to `dest`."""
    assert layer.parent
    above = layer.parent.layer.folder
    if inside(layer.folder, above):
        return join(dest.folder, relative(layer.folder, above))
    swapped = source.for_peer(layer.folder)
    return swapped if swapped != layer.folder else join(dest.folder, posixpath.basename(layer.folder))


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
