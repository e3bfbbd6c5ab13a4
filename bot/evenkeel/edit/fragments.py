"""Where a rendered object's fields are written: its manifest, and each setting that acts on it.

The trace guides an edit and proves nothing, so a render has to confirm what is done with these.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from evenkeel.edit.kustomizations import KustomizationEdits
from evenkeel.edit.trace.layers import GENERATORS, PATCHES, OverlaySetting, TracedObject, spelled
from evenkeel.edit.trace.tracing import matched_trace
from evenkeel.edit.values import GONE, FieldPath, parts_of, path_in, value_at
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.git.tree import Tree, parent
from evenkeel.model.cache import cached
from evenkeel.model.config import Config
from evenkeel.model.documents import parse_yaml
from evenkeel.model.objects import Manifest, Ref, dig
from evenkeel.render.folders import reach
from evenkeel.render.manifests import KUSTOMIZATION_NAMES, kustomization, kustomization_file

ANNOTATIONS = ("metadata", "annotations")


@dataclass(frozen=True)
class Fragment:
    """A piece of YAML that holds some of an object's fields."""

    file: str
    doc: int
    """Among the documents that are not empty."""
    at: FieldPath
    """Where in the document it starts."""
    data: Any = field(compare=False)
    stands_for: FieldPath = ()
    """The part of the object that it holds."""
    inline: tuple[FieldPath, ...] = ()
    """For a patch written as a string, where that string is, and where within it a further one is."""
    setting: OverlaySetting | None = None
    """None for the object's own declaration."""

    @property
    def is_merge_patch(self) -> bool:
        return self.setting is not None and self.setting.key in PATCHES and not self.at

    @property
    def is_operation(self) -> bool:
        return self.at[-1:] == ("value",)

    def covers(self, path: FieldPath) -> bool:
        return path[: len(self.stands_for)] == self.stands_for

    def value(self, rendered: Manifest, path: FieldPath) -> Any:
        """What it writes for the rendered object's field; `GONE` if nothing."""
        if not self.covers(path):
            return GONE
        part, rest = value_at(rendered, self.stands_for), path[len(self.stands_for) :]
        return value_at(self.data, path_in(self.data, part, rest))

    def write(self, edits: KustomizationEdits, data: Any) -> None:
        at = self.at[:-1] if data is GONE and self.is_operation else self.at

        def within(file: YamlFile, inline: tuple[FieldPath, ...]) -> YamlFile:
            docs = file.filled
            if not inline:
                return file.update(docs[self.doc], at, data)
            patch = YamlFile.parse(value_at(file.documents[docs[0]], inline[0]).encode(), self.file)
            return file.set(docs[0], inline[0], within(patch, inline[1:]).content.decode())

        edits.write(self.file, within(edits.yaml(self.file), self.inline))


@cached
def traced(tree: Tree, config: Config, folder: str) -> dict[Ref, TracedObject]:
    """Each object of the folder's render, with its way there."""
    return {item.ref: item for item in matched_trace(tree, folder, config.kustomize).alive() if item.ref}


def fragments_of(tree: Tree, item: TracedObject, rendered: Manifest) -> list[Fragment]:
    """In the order in which the build applies them."""
    entry, found = item.entry, []
    if entry.file:
        at = tuple(part for index in item.position[1:] for part in ("items", index))
        found.append(Fragment(entry.file, item.position[0], at, item.manifest))
    elif entry.key in GENERATORS:
        at = (entry.key, entry.index, "options", "annotations")
        found.append(Fragment(str(entry.layer.file), 0, at, dig(entry.value, *at[2:]), ANNOTATIONS))
    found += (each for setting in item.settings for each in _of_setting(tree, setting, rendered))
    return [replace(each, file=tree.resolve(each.file) or each.file) for each in found]


def is_shared(tree: Tree, folder: str, file: str) -> bool:
    """Whether another kustomization builds on the file, be it one of a cluster in the config or not."""
    ours, top = reach(tree, folder), kustomization_file(tree, folder)
    others = (reach(tree, parent(path)) for path in tree.named(KUSTOMIZATION_NAMES) - ours)
    # One that builds on the whole folder changes with it, whichever file is edited.
    return any(file in theirs and top not in theirs for theirs in others)


def _of_setting(tree: Tree, setting: OverlaySetting, rendered: Manifest) -> Iterator[Fragment]:
    file, value = str(setting.layer.file), setting.value
    key = spelled(setting.key, kustomization(tree, file))
    line: FieldPath = (key,) if setting.index is None else (key, setting.index)
    own = Fragment(file, 0, line, value, setting=setting)
    if setting.key == "replicas":
        yield replace(own, at=(*line, "count"), data=dig(value, "count"), stands_for=("spec", "replicas"))
    elif setting.key == "commonAnnotations":
        yield replace(own, stands_for=ANNOTATIONS)
    elif setting.key == "generatorOptions" and (annotations := dig(value, "annotations")):
        yield replace(own, at=(*line, "annotations"), data=annotations, stands_for=ANNOTATIONS)
    elif setting.key in PATCHES:
        inline = () if setting.file else (line if isinstance(value, str) else (*line, "patch"),)
        patch = Fragment(setting.file or file, setting.part, (), setting.effect, (), inline, setting)
        yield from _of_patch(patch, rendered)
    elif setting.key == "transformers" and "PatchTransformer" in str(value) and setting.effect:
        for doc, body in enumerate(parse_yaml(str(dig(setting.effect[0], "patch", default="")), file)):
            yield from _of_patch(Fragment(file, doc, (), body, (), (line, ("patch",)), setting), rendered)


def _of_patch(patch: Fragment, rendered: Manifest) -> Iterator[Fragment]:
    """A strategic merge patch is one fragment, and so is each operation of a JSON patch."""
    if isinstance(patch.data, dict):
        yield patch
    for index, operation in enumerate(patch.data if isinstance(patch.data, list) else ()):
        if dig(operation, "op") not in ("add", "replace"):
            continue
        value, path = operation.get("value"), list[str | int]()
        for text in parts_of(operation.get("path")):
            if not isinstance(items := value_at(rendered, path), list):
                path.append(text)
            else:
                path.append(int(text) if text.isdecimal() else items.index(value) if value in items else -1)
        yield replace(patch, at=(index, "value"), data=value, stands_for=tuple(path))
