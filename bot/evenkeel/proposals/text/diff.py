"""The diff that `--dry-run` shows. Secret values are masked first, so no context line shows them."""

import difflib
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import yaml

from evenkeel.delivery import declared
from evenkeel.delivery.releases import release_objects
from evenkeel.git.tree import Tree, join
from evenkeel.graph.masking import MASK, SecretValues, flag_in
from evenkeel.model.config import Config
from evenkeel.model.documents import COMMENT, Loader, decode, parse_yaml, reusing_anchors
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig
from evenkeel.proof.prove import compare
from evenkeel.render.inputs import named_paths
from evenkeel.render.manifests import KUSTOMIZATION_NAMES, documents

_SECRET_KINDS = ("Secret", "SecretList", "SecretGenerator")
_SECRET_IN_TEXT = re.compile(r"""kind["']?: *["']?Secret(?:List)?\b|/(?:data|stringData)/""")


def masked_diff(base: Tree, tree: Tree, config: Config | None = None) -> str:
    """With `config` the clusters are rendered, which shows the values that a chart puts into a Secret."""
    changes = tree.changes_since(base)
    secrets = SecretValues.of(_rendered(base, tree, config) if config and changes else ())
    deleted = [path for path in sorted(changes) if changes[path] is None]
    lines: list[str] = []
    for path in sorted(changes.keys() - set(deleted)):
        same = (old for old in deleted if not base.exists(path) and base.read(old) == changes[path])
        if origin := next(same, None):
            deleted.remove(origin)
            lines += [f"rename from {origin}", f"rename to {path}"]
        else:
            lines += _file_diff(base, tree, path, secrets)
    for path in deleted:
        lines += _file_diff(base, tree, path, secrets)
    return "".join(f"{line}\n" for line in lines)


def _rendered(base: Tree, tree: Tree, config: Config) -> Iterator[Manifest | None]:
    """All that the touched clusters get, and what the releases named in the edited files install."""
    changes = compare(base, tree, config).changes
    yield from (side for each in changes for side in (each.before, each.after))
    changed = {each.ref for each in changes}
    for side in (base, tree):
        edited = b"\n".join(side.read(path) for path in tree.changes_since(base) if side.exists(path))
        for cluster in {each.cluster for each in changes} & config.clusters.keys():
            for ref, manifest in declared(side, config, cluster).items():
                yield manifest
                if ref.kind_key == "HelmRelease" and (ref in changed or ref.name.encode() in edited):
                    yield from release_objects(side, config, cluster, ref).objects.values()


def _file_diff(base: Tree, tree: Tree, path: str, secrets: SecretValues) -> list[str]:
    old = f"a/{path}" if base.exists(path) else "/dev/null"
    new = f"b/{path}" if tree.exists(path) else "/dev/null"
    before, after = _shown(base, path, secrets), _shown(tree, path, secrets)
    lines = list(difflib.unified_diff(before, after, old, new, lineterm=""))
    return lines or [f"--- {old}", f"+++ {new}", MASK]


def _shown(tree: Tree, path: str, secrets: SecretValues) -> list[str]:
    if not tree.exists(path):
        return []
    if path in _secret_inputs(tree, path):
        return [MASK]
    try:
        text = decode(tree.read(path), path)
        parsed = parse_yaml(text, path)
    except BadInput:
        return [MASK]
    if not all(isinstance(document, dict | list) for document in parsed):
        return [MASK]
    hidden: set[yaml.Node] = set()
    for root in yaml.compose_all(text, reusing_anchors(Loader)):
        is_values = "apiVersion" not in _fields(root) and PurePosixPath(path).name not in KUSTOMIZATION_NAMES
        hidden |= {*_secret_nodes(root), *_reaching(root, ("values",) if is_values else (), secrets)}
    # People note a Secret's plain or former value in a comment beside it.
    has_secrets = bool(hidden or _SECRET_IN_TEXT.search(text)) or secrets.hide((), COMMENT.findall(text))
    pieces, position = [], 0
    for node in sorted(hidden, key=lambda node: node.start_mark.index):
        start, end = node.start_mark.index, node.end_mark.index
        if start >= position:
            pieces += [text[position:start], MASK, "\n" if text[start:end].endswith("\n") else ""]
            position = end
    masked = "".join([*pieces, text[position:]])
    return (COMMENT.sub(f"# {MASK}", masked) if has_secrets else masked).splitlines()


def _secret_nodes(node: yaml.Node, secret: bool = False) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        # An inline patch is YAML inside a string.
        if secret or _SECRET_IN_TEXT.search(node.value):
            yield node
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _secret_nodes(item, secret)
    else:
        hidden: set[str] = set()
        if _is_secret(node):
            hidden = {"data", "stringData", "literals", "items", "<<"}
        elif _is_secret(_fields(node).get("target")):
            hidden = {"patch"}
        for key, value in node.value:
            if key.value == "secretGenerator" and isinstance(value, yaml.SequenceNode):
                for generator in (item for item in value.value if isinstance(item, yaml.MappingNode)):
                    for name, entry in generator.value:
                        yield from _secret_nodes(entry, name.value == "literals")
            else:
                yield from _secret_nodes(value, secret or str(key.value) in hidden)


def _reaching(node: yaml.Node, path: tuple[str, ...], secrets: SecretValues) -> Iterator[yaml.Node]:
    """The values, outside Secrets, that end up in one."""
    if isinstance(node, yaml.ScalarNode) and secrets.hide(path, node.value):
        yield node
    items = node.value if isinstance(node, yaml.SequenceNode) else []
    for before, item in zip(["", *(each.value for each in items)], items, strict=False):
        yield from _reaching(item, (*path, *flag_in(before)), secrets)
    fields = _fields(node)
    for key, value in fields.items():
        named = (str(fields["name"].value),) if key == "value" and "name" in fields else ()
        yield from _reaching(value, (*path, *named, key), secrets)


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _is_secret(node: yaml.Node | None) -> bool:
    kind = _fields(node).get("kind")
    return kind is not None and kind.value in _SECRET_KINDS


def _secret_inputs(tree: Tree, path: str) -> Iterator[str]:
    """Files that a kustomization at or above `path` turns into, or patches into, a Secret."""
    for folder in map(str, PurePosixPath(path).parents):
        files = filter(tree.is_file, (join(folder, name) for name in KUSTOMIZATION_NAMES))
        for fields in (each for file in files for each in documents(tree, file)):
            patches = [*dig(fields, "patches", default=()), *dig(fields, "patchesJson6902", default=())]
            of_secrets = [each for each in patches if dig(each, "target", "kind") == "Secret"]
            yield from (
                join(folder, name) for name in named_paths([dig(fields, "secretGenerator"), of_secrets])
            )
