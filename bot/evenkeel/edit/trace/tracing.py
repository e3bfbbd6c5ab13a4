"""Traces each rendered object back to the line that declares it, without asking kustomize again.

Of what a kustomization does, only names, labels and images are followed, since they decide what later
settings select. This guides an edit; it proves nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from evenkeel.edit.trace.layers import (
    GENERATORS,
    PATCHES,
    SCALED_KINDS,
    Layer,
    Name,
    OverlaySetting,
    ResourceEntry,
    TracedObject,
    images_in,
    pins,
    selects,
    spelled,
    split_image,
)
from evenkeel.edit.yamledit.file import dump
from evenkeel.git.tree import Tree, join, relative
from evenkeel.graph.pairing import stem
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, Objects, Ref, dig, group_of, is_cluster_scoped, labels_of, ref_of
from evenkeel.render.folders import reach, render
from evenkeel.render.inputs import is_remote
from evenkeel.render.manifests import (
    MANIFEST_ENDINGS,
    documents,
    is_manifest,
    kustomization,
    kustomization_file,
    plain_members,
    positioned,
)

_NEVER_PREFIXED = ("Namespace", "CustomResourceDefinition", "APIService")
_MAX_DEPTH = 60
_SOURCES = ("resources", "bases", *GENERATORS, "helmCharts", "generators", "components")
_RENAMING = ("namespace", "namePrefix", "nameSuffix")
_WHOLE_FIELDS = (*_RENAMING, "commonLabels", "commonAnnotations", "generatorOptions")
# In the order in which kustomize applies them.
_SETTINGS = (
    *("patchesStrategicMerge", "patches", *_RENAMING, "labels", "commonLabels", "commonAnnotations"),
    *("generatorOptions", "patchesJson6902", "replicas", "images", "replacements", "vars", "transformers"),
)
_FIELDS = (*_SOURCES, *_SETTINGS, "kind", "apiVersion")


def trace(tree: Tree, folder: str, settings: KustomizeSettings) -> Layer:
    return _read(tree, tree.resolve(folder) or folder, settings, None, [])


def matched_trace(tree: Tree, folder: str, settings: KustomizeSettings) -> Layer:
    """The trace with each object's name in the render. It is shared, so never change it."""

    def build() -> Layer:
        match_render(root := trace(tree, folder, settings), render(tree, folder, settings))
        return root

    # A batch holds on to the tree of each of its steps, so keeping their traces would fill the memory.
    return build() if tree.predictions else tree.cache.get((matched_trace, folder, settings), build)


def match_render(root: Layer, rendered: Objects) -> None:
    """Set each item's `ref`. An object that no item explains gets an item of its own, with an empty entry."""
    items = {item.final: item for item in root.alive()}
    strangers = defaultdict(list)
    for ref in rendered:
        if item := items.pop(ref, None) or items.pop(stem(ref), None):
            item.ref = ref
        else:
            strangers[ref.kind_key].append(ref)
    # A replacement or a plugin may have renamed them.
    for kind, refs in strangers.items():
        spare = [item for item in items.values() if item.final.kind_key == kind]
        for ref in refs:
            alike = [item for item in spare if item.final.name == stem(ref).name]
            alike = alike or [item for item in spare if item.names[0].name in ref.name or len(refs) == 1]
            if len(alike) == 1:
                spare.remove(item := alike[0])
            else:
                root.entries.append(entry := ResourceEntry(root, "", 0, None))
                entry.items.append(item := _item(rendered[ref], entry))
            item.ref = ref


def _read(
    tree: Tree,
    folder: str,
    settings: KustomizeSettings,
    parent: ResourceEntry | None,
    items: list[TracedObject],
) -> Layer:
    """Adds the layer's objects to `items`, which for a component already holds those of its parent."""
    depth = parent.layer.depth + 1 if parent else 0
    if depth > _MAX_DEPTH:
        raise Refusal(f"{folder}: kustomizations are nested deeper than the limit of {_MAX_DEPTH}.")
    file = kustomization_file(tree, folder)
    fields = {spelled(key, _FIELDS): each for key, each in kustomization(tree, file).items()} if file else {}
    layer = Layer(folder, file, fields, parent, depth)
    for key, index, value in _lines(tree, layer, settings):
        entry = ResourceEntry(layer, key, index, value)
        path = tree.resolve(written := join(folder, str(value))) or ""
        if key in GENERATORS:
            if not _generate(entry, items):
                continue
        elif key in ("helmCharts", "generators") or is_remote(str(value)):
            entry.items = _probe(tree, entry, settings) if key != "components" else []
        elif tree.is_file(path):
            entry.file = written
            entry.items = [each.traced(entry) for each in _declarations(tree, path)]
        else:
            seen = list(items) if key == "components" else []
            entry.child = _read(tree, path, settings, entry, seen)
            entry.items = entry.child.alive()
        layer.entries.append(entry)
        items += entry.items
    _apply_settings(tree, layer, items)
    return layer


def _lines(tree: Tree, layer: Layer, settings: KustomizeSettings) -> Iterator[tuple[str, int, Any]]:
    if not layer.file:
        files, folders = plain_members(tree, layer.folder)
        members = (*settings.without_snapshots(files), *folders)
        yield from (("resources", 0, relative(path, layer.folder)) for path in members)
    for key in _SOURCES:
        yield from ((key, index, value) for index, value in enumerate(layer.listed(key)) if value)


class _Declaration(NamedTuple):
    """What is known of an object before any kustomization acts on it."""

    manifest: Manifest
    ref: Ref
    name: Name
    position: tuple[int, ...]
    images: frozenset[str]

    @classmethod
    def of(cls, manifest: Manifest, position: tuple[int, ...] = ()) -> "_Declaration":
        name = Name(*(str(dig(manifest, "metadata", key, default="")) for key in ("namespace", "name")))
        return cls(manifest, ref_of(manifest), name, position, frozenset(images_in(manifest)))

    def traced(self, entry: ResourceEntry) -> TracedObject:
        labels = labels_of(self.manifest)
        return TracedObject(self.manifest, self.ref, entry, [self.name], self.position, labels, self.images)


def _declarations(tree: Tree, path: str) -> list[_Declaration]:
    """Each move of a wave traces its clusters anew, and leaves nearly all their files as they were."""

    def read() -> list[_Declaration]:
        return [
            _Declaration.of(each, at) for at, each in positioned(documents(tree, path)) if is_manifest(each)
        ]

    return tree.shared_cache.get((_declarations, path, tree.read(path)), read)


def _item(manifest: Manifest, entry: ResourceEntry) -> TracedObject:
    return _Declaration.of(manifest).traced(entry)


def _generate(entry: ResourceEntry, items: list[TracedObject]) -> bool:
    """False for a generator that only merges into an earlier one, which makes it a setting."""
    kind, name = GENERATORS[entry.key], dig(entry.value, "name")
    if dig(entry.value, "behavior") in ("merge", "replace"):
        merged = (item for item in items if item.kind == kind and item.has_had(name))
        _note(OverlaySetting(entry.layer, entry.key, entry.index, entry.value, entry.value, own=True), merged)
        return False
    metadata = {"name": name, "namespace": dig(entry.value, "namespace")}
    entry.items = [_item({"apiVersion": "v1", "kind": kind, "metadata": metadata}, entry)]
    return True


def _probe(tree: Tree, entry: ResourceEntry, settings: KustomizeSettings) -> list[TracedObject]:
    """What a remote base, a chart or a plugin holds is known only by rendering it alone."""
    layer = entry.layer
    alone = {entry.key: [entry.value]} | {key: layer.fields[key] for key in {"helmGlobals"} & {*layer.fields}}
    rendered = render(tree.edited({str(layer.file): dump(alone)}), layer.folder, settings)
    items = [_item(manifest, entry) for manifest in rendered.values()]
    for item in items:
        item.names = [item.names[0]._replace(name=stem(item.declared).name)]
    return items


def _note(setting: OverlaySetting, items: Iterable[TracedObject]) -> OverlaySetting:
    setting.matched = {item: item.names[-1] for item in items if not item.deleted_by}
    setting.layer.settings.append(setting)
    for item in setting.matched:
        item.settings.append(setting)
    return setting


def _apply_settings(tree: Tree, layer: Layer, items: list[TracedObject]) -> None:
    """Follow what the kustomization's fields do to its objects, in kustomize's order."""
    layer.names = {item: item.names[-1] for item in items}
    for key, index, value in _settings(layer):
        setting = OverlaySetting(layer, key, index, value, value, file=_file_of(tree, layer, value, key))
        setting.own = key in ("generatorOptions", "replicas", "images", "vars")
        if key in PATCHES:
            _patches(tree, setting, items)
        elif key in _RENAMING:
            _rename(_note(setting, items), key, str(value))
        elif key in ("labels", "commonLabels", "commonAnnotations"):
            _label(_note(setting, items), setting.pairs if key != "commonAnnotations" else None)
        elif key == "generatorOptions":
            _note(setting, (i for entry in layer.entries if entry.key in GENERATORS for i in entry.items))
        elif key == "replicas":
            _note(setting, (i for i in items if i.kind in SCALED_KINDS and i.has_had(dig(value, "name"))))
        elif key == "images":
            _pin(setting, value, items)
        elif key == "vars":
            _note_targets(setting, [{part: dig(value, "objref", part) for part in ("kind", "name")}], items)
        elif key == "replacements":
            found = documents(tree, setting.file) if setting.file else [value]
            setting.effect = [rule for each in found for rule in (each if isinstance(each, list) else [each])]
            targets = (each for rule in setting.effect for each in dig(rule, "targets", default=()))
            _note_targets(setting, [dig(each, "select", default={}) for each in targets], items)
        else:
            _transformer(tree, setting, items)


def _settings(layer: Layer) -> Iterator[tuple[str, int | None, Any]]:
    for key in _SETTINGS:
        if key not in _WHOLE_FIELDS:
            yield from ((key, index, value) for index, value in enumerate(layer.listed(key)))
        elif value := layer.fields.get(key):
            yield key, None, value


def _note_targets(setting: OverlaySetting, targets: list[Any], items: list[TracedObject]) -> None:
    setting.own = setting.own or all(map(_singles_out, targets))
    _note(setting, (item for item in items if any(selects(target, item) for target in targets)))


def _file_of(tree: Tree, layer: Layer, value: Any, key: str) -> str | None:
    name = value.get("path") if isinstance(value, dict) else value
    file = join(layer.folder, name) if isinstance(name, str) and name and key not in _WHOLE_FIELDS else None
    return file if file and tree.is_file(tree.resolve(file) or "") else None


def _bodies(tree: Tree, setting: OverlaySetting) -> list[Any]:
    text = dig(setting.value, "patch", default="") if isinstance(setting.value, dict) else setting.value
    return documents(tree, setting.file) if setting.file else parse_yaml(str(text), str(setting.layer.file))


def _label(setting: OverlaySetting, pairs: object) -> None:
    for item in setting.matched:
        item.labels = {**item.labels, **pairs} if isinstance(pairs, dict) else item.labels


def _patches(tree: Tree, line: OverlaySetting, items: list[TracedObject]) -> None:
    bodies, target = _bodies(tree, line), dig(line.value, "target")
    for part, body in enumerate(bodies):
        setting = replace(line, effect=body, part=part, parts=len(bodies), own=True)
        if isinstance(target, dict):
            _note(setting, (item for item in items if selects(target, item)))
            named = {name.name for name in setting.matched.values()} == {dig(body, "metadata", "name")}
            setting.own = _singles_out(target) or named
        else:
            _note(setting, (item for item in items if isinstance(body, dict) and _is_named_by(body, item)))
        _patch(setting, body)


def _patch(setting: OverlaySetting, body: Any) -> None:
    setting.deletes = "delete" in (dig(body, "$patch"), dig(body, "metadata", "$patch"))
    images = set(images_in(body))
    for item in setting.matched:
        item.images |= images
        if setting.deletes:
            item.deleted_by = setting
        elif isinstance(body, dict):
            item.labels = {**item.labels, **labels_of(body)}
            if dig(setting.value, "options", "allowNameChange"):
                item.names.append(item.names[-1]._replace(name=str(dig(body, "metadata", "name"))))
        for step in body if isinstance(body, list) else ():
            path, value = str(dig(step, "path")), str(dig(step, "value", default=""))
            if path == "/metadata/name":
                item.names.append(Name(item.names[-1].namespace, value))
            elif path == "/metadata/namespace":
                item.names.append(Name(value, item.names[-1].name))


def _rename(setting: OverlaySetting, how: str, text: str) -> None:
    for item in setting.matched:
        namespace, name = item.names[-1]
        if how != "namespace":
            if item.kind not in _NEVER_PREFIXED:
                item.names.append(Name(namespace, text + name if how == "namePrefix" else name + text))
        elif item.kind == "Namespace":
            item.names.append(Name("", text))
        elif not is_cluster_scoped(item.kind):
            item.names.append(Name(text, name))


def _pin(setting: OverlaySetting, pin: Any, items: list[TracedObject]) -> None:
    pinned = {image for image in {each for item in items for each in item.images} if pins(pin or {}, image)}
    for item in _note(setting, (item for item in items if item.images & pinned)).matched:
        if new := pin.get("newName"):
            item.images = item.images - pinned | {
                f"{new}{split_image(each)[1]}" for each in item.images & pinned
            }


def _transformer(tree: Tree, setting: OverlaySetting, items: list[TracedObject]) -> None:
    path = join(setting.layer.folder, str(setting.value))
    if tree.is_dir(path):
        files = sorted(reach(tree, path) - {kustomization_file(tree, path)})
        configs = [one for file in files if file.endswith(MANIFEST_ENDINGS) for one in documents(tree, file)]
    else:
        configs = _bodies(tree, setting)
    setting.effect = configs = [config for config in configs if isinstance(config, dict)]
    if len(configs) == 1 and configs[0].get("kind") == "ImageTagTransformer":
        setting.own = True
        _pin(setting, configs[0].get("imageTag"), items)
        return
    _note_targets(setting, [dig(config, "target", default={}) for config in configs], items)
    for config in configs:
        match config.get("kind"):
            case "NamespaceTransformer" if not config.get("unsetOnly"):
                _rename(setting, "namespace", str(dig(config, "metadata", "namespace", default="")))
            case "PrefixSuffixTransformer" | "PrefixTransformer" | "SuffixTransformer":
                _rename(setting, "namePrefix", str(config.get("prefix") or ""))
                _rename(setting, "nameSuffix", str(config.get("suffix") or ""))
            case "LabelTransformer":
                _label(setting, config.get("labels"))


def _singles_out(target: Mapping[str, Any]) -> bool:
    """False for a target such as `kind: Deployment`, which takes whatever the cluster runs."""
    by_name = str(target.get("name") or "").strip("^$") not in ("", ".*", ".+")
    return by_name or bool(target.get("labelSelector") or target.get("annotationSelector"))


def _is_named_by(patch: Manifest, item: TracedObject) -> bool:
    """A strategic merge patch without a target finds its object under any name that it has had."""
    if patch.get("kind") != item.kind or group_of(patch) != group_of(item.manifest):
        return False
    name, namespace = (str(dig(patch, "metadata", key, default="")) for key in ("name", "namespace"))
    return any(
        each.name == name and item.called(each) == item.called(each._replace(namespace=namespace))
        for each in item.names
    )
