"""An overlay as a tree of kustomizations: where each object comes from, and what acts on it on the way up."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    group_of,
    is_cluster_scoped,
    is_workload,
)
from evenkeel.model.selectors import matches, parse_selector

GENERATORS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
PATCHES = ("patchesStrategicMerge", "patches", "patchesJson6902")
_PLAIN = re.compile(r"[\w:/-]*")
# A repeated group can make Python's matcher take exponential time, where Go's takes linear time.
_COSTLY = re.compile(r"\)[*+{]|(?:[*+?{].*?){5}")
SCALED_KINDS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")


def spelled(key: str, keys: Iterable[str]) -> str:
    """The key as it is spelled among `keys`. Kustomize reads its fields in any letter case."""
    return next((each for each in keys if str(each).casefold() == str(key).casefold()), key)


def images_in(value: Any) -> Iterator[str]:
    pending = [value]
    for each in pending:
        if type(each) is dict:
            image = each.get("value") if str(each.get("path")).endswith("/image") else each.get("image")
            if isinstance(image, str):
                yield image
            pending += each.values()
        elif type(each) is list:
            pending += each


class Name(NamedTuple):
    namespace: str
    """Empty where none is set."""
    name: str


@dataclass(eq=False)
class TracedObject:
    """One object, from its declaration to the render."""

    manifest: Manifest
    """As declared."""
    written: Ref
    entry: "ResourceEntry"
    names: list[Name]
    """Every name that it has had, the declared one first. A generator's hash is not among them."""
    position: tuple[int, ...] = ()
    """Among the file's non-empty documents, and then within a `List`."""
    labels: Mapping[str, Any] = field(default_factory=dict)
    images: frozenset[str] = frozenset()
    settings: list["OverlaySetting"] = field(default_factory=list)
    deleted_by: "OverlaySetting | None" = None
    ref: Ref | None = None
    """Its name in the render."""

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def is_workload(self) -> bool:
        return is_workload(self.written)

    @property
    def declared(self) -> Ref:
        return self.called(self.names[0])

    @property
    def final(self) -> Ref:
        return self.called(self.names[-1])

    @property
    def root(self) -> "Layer":
        return self.entry.layer.root

    def has_had(self, name: object) -> bool:
        return any(each.name == name for each in self.names)

    def called(self, name: Name) -> Ref:
        namespace = "" if is_cluster_scoped(self.kind) else name.namespace or "default"
        return Ref(self.written.kind, namespace, name.name, self.written.group)

    def include_path(self) -> Iterator["ResourceEntry"]:
        """The entries that bring it to the root, innermost first."""
        entry: ResourceEntry | None = self.entry
        while entry:
            yield entry
            entry = entry.layer.parent


@dataclass(eq=False)
class ResourceEntry:
    """A line of a kustomization that brings objects: a file, a folder, a remote base or a generator."""

    layer: "Layer"
    key: str
    index: int
    value: Any
    file: str | None = None
    child: "Layer | None" = None
    items: list[TracedObject] = field(default_factory=list)
    """Those alive when the entry has been read. A later patch may delete them."""


@dataclass(eq=False)
class OverlaySetting:
    """Something in a kustomization that changes objects. A patch of several documents is one setting each."""

    layer: "Layer"
    key: str
    index: int | None
    """None where the setting is the whole field, as with `namespace`."""
    value: Any
    effect: Any
    """What it does, wherever it is written and whatever it selects."""
    matched: dict[TracedObject, Name] = field(default_factory=dict)
    """What it acts on, each under the name that it has at that point."""
    own: bool = False
    """It singles out what it acts on, so it belongs to those objects and not to the cluster."""
    deletes: bool = False
    part: int = 0
    parts: int = 1
    file: str | None = None
    """The file that holds the patch or the plugin; None where it is written inline."""

    @property
    def pairs(self) -> dict[str, Any]:
        """The labels or annotations that it adds."""
        keys = {"labels": ["pairs"], "generatorOptions": ["labels", "annotations"]}.get(self.key, [])
        found = [self.value] if self.key.startswith("common") else [dig(self.value, key) for key in keys]
        return {key: value for each in found if isinstance(each, dict) for key, value in each.items()}

    def __str__(self) -> str:
        return f"{self.layer.file}: {self.key}" + ("" if self.index is None else f"[{self.index}]")


@dataclass(eq=False)
class Layer:
    """A kustomization, or a folder of plain manifests. A base that is included twice is two layers."""

    folder: str
    file: str | None
    fields: dict[str, Any]
    parent: ResourceEntry | None = None
    depth: int = 0
    entries: list[ResourceEntry] = field(default_factory=list)
    settings: list[OverlaySetting] = field(default_factory=list)
    names: dict[TracedObject, Name] = field(default_factory=dict)
    """What its patches can see, each under the name that a patch here would use."""

    @property
    def is_component(self) -> bool:
        return self.fields.get("kind") == "Component"

    @property
    def root(self) -> "Layer":
        return self.parent.layer.root if self.parent else self

    def listed(self, key: str) -> list[Any]:
        return value if isinstance(value := self.fields.get(key), list) else []

    def layers(self) -> Iterator["Layer"]:
        yield self
        for entry in self.entries:
            yield from entry.child.layers() if entry.child else ()

    def all_settings(self) -> list[OverlaySetting]:
        """Its own, and those of its bases and components."""
        return [setting for layer in self.layers() for setting in layer.settings]

    def declared(self) -> list[TracedObject]:
        """Every object that it or its bases declare, deleted ones included."""
        return [item for layer in self.layers() for e in layer.entries if not e.child for item in e.items]

    def alive(self) -> list[TracedObject]:
        return [item for item in self.declared() if not item.deleted_by]

    def affected(self) -> set[TracedObject]:
        """A component also acts on the objects of the kustomization that lists it."""
        return set(self.declared()).union(*(setting.matched for setting in self.all_settings()))


def _fits(pattern: object, text: str) -> bool:
    if not pattern or pattern == text:
        return True
    expression = _compiled(str(pattern))
    return bool(expression and expression.fullmatch(text))


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str] | None:
    try:
        return None if _PLAIN.fullmatch(pattern) or _COSTLY.search(pattern) else re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return None


def selects(target: Mapping[str, Any], item: TracedObject) -> bool:
    if not _fits(target.get("kind"), item.kind):
        return False
    names = {item.names[0], item.names[-1]}
    return (
        any(_fits(target.get("name"), name.name) for name in names)
        and any(_fits(target.get("namespace"), name.namespace or "default") for name in names)
        and _fits(target.get("group"), group_of(item.manifest))
        and _fits(target.get("version"), str(item.manifest.get("apiVersion")).rpartition("/")[2])
        and _labelled(target.get("labelSelector"), item.labels)
        and _labelled(target.get("annotationSelector"), annotations_of(item.manifest))
    )


def _labelled(selector: object, labels: Mapping[str, Any]) -> bool:
    try:
        return not selector or matches(parse_selector(str(selector)), labels)
    except BadInput:
        return False


def split_image(image: str) -> tuple[str, str]:
    """The name, and the tag and digest with their separators."""
    version = re.search(r"(:[^/:@]*)?(@.*)?$", image)
    assert version
    return image[: version.start()], version[0]


def pins(pin: Mapping[str, Any], image: str) -> bool:
    forms = (split_image(image)[0], image, image.split("@")[0])
    return bool(pin.get("name")) and any(_fits(pin["name"], form) for form in forms)
