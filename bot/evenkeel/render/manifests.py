"""Reading the repo's own YAML and JSON files: kustomizations, manifests, and folders of plain manifests."""

import codecs
import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from evenkeel.git.tree import Tree, join
from evenkeel.kinds.table import Table, table
from evenkeel.model.documents import decode, parse_json, parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, dig, group_of, ref_of

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MANIFEST_ENDINGS = (".yaml", ".yml", ".json")
_SAMPLES = frozenset({"tests", "testdata", "examples", "docs", "hack", "vendor", "node_modules"})


class RenderError(BadInput):
    """A folder does not render. The message holds no Secret's value."""


class SourceUnread(RenderError):
    """A source's objects cannot be known, for a reason that need not stop work on other sources."""


def kustomization_file(tree: Tree, folder: str) -> str | None:
    return next(filter(tree.is_file, (join(folder, name) for name in KUSTOMIZATION_NAMES)), None)


def is_sample(path: str) -> bool:
    """Whether the path is hidden, or among tests and examples, and so is not deployed."""
    return any(part in _SAMPLES or part.startswith(".") for part in path.split("/"))


def documents(tree: Tree, path: str) -> list[Any]:
    """The file's non-empty documents. They are shared between callers: never change them."""
    return _file(tree, path).documents


def applied_in(tree: Tree, path: str) -> list[tuple[Ref, Manifest]]:
    """The objects that the file gives a cluster, when no kustomization stands between them."""
    return _file(tree, path).applied


class _File(NamedTuple):
    documents: list[Any]
    applied: list[tuple[Ref, Manifest]]


def _file(tree: Tree, path: str) -> _File:
    real = tree.resolve(path)
    if real is None:
        raise RenderError(f"{path}: is a link that leads out of the repo.")
    try:
        # A large repo has more files than `_parse` remembers, and each edit would parse them all again.
        content = tree.read(real)
        return tree.shared_cache.get((content, path), lambda: _parse(content, path, table()))
    except BadInput as error:
        raise RenderError(str(error)) from None


@lru_cache(maxsize=2**15)
def _parse(content: bytes, path: str, kinds: Table) -> _File:
    """`kinds` is in the cache's key, since it decides which objects have a namespace."""
    text = decode(content, path)
    # JSON may be indented with tabs, and may escape characters in pairs. YAML allows neither.
    is_json = path.endswith(".json") and text.lstrip().startswith(("{", "["))
    found = [parse_json(text, path)] if is_json else parse_yaml(text, path)
    manifests = (each for _, each in positioned(found) if is_manifest(each) and is_applied(each))
    return _File(found, [(name_of(each), each) for each in manifests])


def name_of(manifest: Manifest) -> Ref:
    ref = ref_of(manifest)
    return ref if ref.name else ref._replace(name=str(dig(manifest, "metadata", "generateName", default="")))


def kustomization(tree: Tree, path: str) -> dict[str, Any]:
    fields: Any = next(iter(documents(tree, path)), {})
    if not isinstance(fields, dict):
        raise RenderError(f"{path}: a kustomization must be a YAML mapping.")
    return fields


def is_list(document: Any) -> bool:
    return str(dig(document, "kind")).endswith("List") and isinstance(document.get("items", 0), list | None)


def positioned(found: list[Any], at: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each document with its index. A `List` gives its items, each with a further index."""
    for index, document in enumerate(found):
        if is_list(document):
            yield from positioned(document["items"] or [], (*at, index))
        else:
            yield (*at, index), document


def is_manifest(document: Any) -> bool:
    """False for what is no Kubernetes object, such as a file of Helm values."""
    return isinstance(document, dict) and all(map(document.get, ("apiVersion", "kind", "metadata")))


def manifests_in(document: Any) -> Iterator[Manifest]:
    return (each for _, each in positioned([document]) if is_manifest(each))


def is_applied(manifest: Manifest) -> bool:
    local = dig(manifest, "metadata", "annotations", "config.kubernetes.io/local-config", default="false")
    return str(local).lower() == "false" and group_of(manifest) != "kustomize.config.k8s.io"


def plain_members(
    tree: Tree, folder: str, follow: Callable[[str], str | None] | None = None
) -> tuple[list[str], list[str]]:
    """What a folder without a kustomization delivers, as Flux reads it: files, and kustomized folders."""
    files, kustomized, pending, seen = [], [], tree.children(folder), {folder}
    while pending:
        path = pending.pop()
        if path.rpartition("/")[2].startswith("."):
            continue
        real = ((follow or tree.resolve)(path) or path) if tree.is_link(path) else path
        if real in seen:
            continue
        if not tree.is_dir(real):
            files += [path] if path.endswith(MANIFEST_ENDINGS) else []
            continue
        seen.add(real)
        if not (file := kustomization_file(tree, real)):
            pending += tree.children(real)
        elif kustomization(tree, file).get("kind") != "Component":
            kustomized.append(real)
    return sorted(files), sorted(kustomized)


def in_utf_16(tree: Tree) -> frozenset[str]:
    """The manifests and scripts that may be in UTF-16, in which a search for a word finds nothing."""
    marked = tree.mentioning(codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return frozenset(path for path in marked if path.endswith((*MANIFEST_ENDINGS, ".ps1")))


def as_json(document: Any) -> bytes:
    """The content of a file that only kustomize will read."""
    return json.dumps(document, ensure_ascii=False, default=str).encode()


def as_kustomization(folder: str, objects: Objects, fields: Manifest) -> dict[str, bytes]:
    """The files of a folder whose build applies the kustomization's `fields` to the objects."""
    return {
        f"{folder}/objects.json": as_json({"apiVersion": "v1", "kind": "List", "items": [*objects.values()]}),
        f"{folder}/kustomization.yaml": as_json({"resources": ["objects.json"], **fields}),
    }
