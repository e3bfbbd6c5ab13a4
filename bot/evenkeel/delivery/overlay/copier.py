"""Declares objects on the target in the form that they have on the source.

A base is referred to. A folder of the source's own is merged into its counterpart, or copied where there is
none. Of a base that holds much else, only the wanted documents are copied.
"""

import posixpath
from collections.abc import Set
from dataclasses import dataclass, field, replace

from evenkeel.delivery.overlay.cluster_overlay import Overlay
from evenkeel.delivery.overlay.destination import (
    BUILD_OPTIONS,
    Destination,
    copy_settings,
    localized,
    with_files,
)
from evenkeel.edit.kustomizations import HEADER, KustomizationEdits, keeping
from evenkeel.edit.trace.layers import Layer, OverlaySetting, ResourceEntry, TracedObject
from evenkeel.edit.yamledit.file import dump
from evenkeel.git.tree import inside, join, relative
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import dig
from evenkeel.render.inputs import is_remote
from evenkeel.render.manifests import KUSTOMIZATION_NAMES

_Items = list[TracedObject]
_ALWAYS_KEPT = ("apiVersion", "kind", "metadata", "sortOptions", "buildMetadata")
# Up to this many unwanted objects, delete patches are shorter than a copy of a base's files.
_MAX_DELETE_PATCHES = 3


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
        folder, theirs = target_root(self.source, self.target, root, self.app)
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

    def destination(self, layer: Layer) -> Destination:
        return Destination(self.source, self.edits, layer.folder, layer.file, self.app, existing=layer)

    def follows(self, setting: OverlaySetting, dest: Destination) -> bool:
        """Whether to copy the setting. Not a selector's patch, if the target has one for that selector."""
        target = dig(setting.value, "target")
        if setting.own and target and not setting.matched.keys() <= self.wanted:
            existing = dest.existing.settings if dest.existing else ()
            return all(dig(each.value, "target") != target for each in existing)
        return setting.own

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
        copy_settings(dest, taken, self.wanted)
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
            dest.put(entry, with_files(dest, layer, entry.key, entry.value))
        return []

    def _add_file(self, entry: ResourceEntry, dest: Destination, unwanted: _Items) -> None:
        content, name = self.edits.original(str(entry.file)), posixpath.normpath(entry.value)
        if unwanted:
            positions = [item.position for item in entry.items if item not in unwanted]
            content = keeping(self.edits.yaml(str(entry.file)), positions).content
        path = join(dest.folder, name)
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
        if acting or any(key in base.fields for key in BUILD_OPTIONS) or not dest.file:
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
        child = entry.child
        if child is None:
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
            if key in BUILD_OPTIONS:
                self.edits.revise(file, key, None, with_files(dest, layer, key, value))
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


def target_root(source: Overlay, target: Overlay, root: Layer, app: str) -> tuple[str | None, Layer | None]:
    """The root's counterpart, if the config gives it one, and the existing root to write to, if any."""
    folder = source.folder_for_peer(root, app)
    if folder and not target.tree.is_dir(folder):
        return folder, None
    usable = [each for each in target.roots if target.may_edit(each)]
    if not usable:
        shared = "".join(f" {e.folder} also goes to {target.shared_with(e)[0]}." for e in target.roots)
        raise Refusal(f"{target.name} has no overlay of its own to write to.{shared}")
    swapped = source.for_peer(root.folder)
    best = max(usable, key=lambda r: (r.folder == folder, len(posixpath.commonpath([r.folder, swapped]))))
    return (folder if best.folder == folder else None), best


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
