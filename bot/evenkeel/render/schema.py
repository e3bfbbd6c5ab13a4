"""A small stand-in for the schema of Kubernetes that is built into kustomize.

For its first strategic merge patch, kustomize parses that whole schema, which takes five times as long as
a small build. It needs only the lists that merge, so it is given just those as the folder's `openapi`.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from evenkeel.git.tree import Tree, join
from evenkeel.model.documents import Loader
from evenkeel.model.objects import dig
from evenkeel.render.inputs import inputs_of
from evenkeel.render.manifests import KUSTOMIZATION_NAMES, as_json, kustomization_file

KNOWN_VERSIONS = re.compile(rb"^(Kustomize Version: )?v5\.[0-8]\.", re.MULTILINE)
"""What `version` prints for those whose own schema `merged_lists.yaml` describes."""

_FILE = ".evenkeel-schema.json"
_OWN_SCHEMA_OR_TEXT = re.compile(rb"openapi|kustomization\.ya?ml|\0")  # UTF-16 would hide those words.
_SCHEMA_IN_COMMENT = re.compile(rb'#\s*\{.*"\$ref"')


def with_small_schema(tree: Tree, folder: str, added: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that make the folder's build use it. Empty if that saves nothing, or may change the build."""
    inputs, file = inputs_of(tree, folder), str(kustomization_file(tree, folder))
    layers = (tree.resolve(path) or path for path in inputs.files if path.endswith(KUSTOMIZATION_NAMES))
    words = b"\n".join(map(tree.read, filter(tree.is_file, layers))).lower()
    if b"patches" not in words or inputs.remote or inputs.charts or tree.is_link(file):
        return {}
    # A generator may read the edited text, and a comment may refer to a part of the whole schema.
    if _OWN_SCHEMA_OR_TEXT.search(words) or any(
        _SCHEMA_IN_COMMENT.search(tree.read(each)) for each in inputs.files
    ):
        return {}
    edited = _naming_the_schema(added.get(file) or tree.read(file))
    return {file: edited, join(folder, _FILE): _schema()} if edited else {}


def _naming_the_schema(text: bytes) -> bytes | None:
    """The kustomization's own text with `openapi` added. None unless it is otherwise read as before."""
    field = b'"openapi": {"path": "%s"}' % _FILE.encode()
    edited = b"{%s, %s" % (field, text[1:]) if text.startswith(b"{") else b"%s%s\n" % (text, field)
    try:
        before, after, addition = (yaml.load(each, Loader) for each in (text, edited, field))
    except yaml.YAMLError:
        return None
    # Kustomize refuses an empty kustomization, and must still do so.
    has_objects = any(dig(before, key) for key in ("resources", "bases", "components"))
    return edited if has_objects and after == before | addition else None


@cache
def _schema() -> bytes:
    shapes = yaml.load(Path(__file__).with_name("merged_lists.yaml").read_bytes(), Loader)["shapes"]
    definitions = {}
    for number, shape in enumerate(shapes):
        kinds = [{"version": api, "kind": kind} for api, names in shape["kinds"].items() for kind in names]
        definitions[f"shape{number}"] = _openapi(shape["fields"]) | {"x-kubernetes-group-version-kind": kinds}
    return as_json({"definitions": definitions})


def _openapi(shape: dict[str, Any] | list[Any]) -> dict[str, Any]:
    if isinstance(shape, dict):
        return {"type": "object", "properties": {name: _openapi(inner) for name, inner in shape.items()}}
    schema = {
        "type": "array",
        "items": _openapi(next((each for each in shape if isinstance(each, dict)), {})),
        "x-kubernetes-patch-strategy": "merge",
    }
    if keys := [each for each in shape if isinstance(each, str)]:
        schema |= {"x-kubernetes-patch-merge-key": keys[0], "x-kubernetes-list-map-keys": keys}
    return schema
