"""Reading YAML and JSON within limits, with errors that name the file and the place."""

import json
import re
import typing
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from pydantic import BaseModel, ValidationError
from yaml.composer import Composer, ComposerError

from evenkeel.model.errors import BadInput, nearest

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
MAX_ALIASED_NODES = 1_000_000
MAX_VALUES = 4_000_000
"""Keys and values in one file. Bytes do not bound memory: `[]` takes twenty times its size."""
MAX_YAML_DOCUMENT_VALUES = 1_000_000

COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Remove the Markdown fence around it.",
    "\u00a0": "This line or the one before holds a non-breaking space: type a plain one.",
    r"^(<{7}|={7}|>{7})": "A merge conflict is not resolved.",
}

Model = TypeVar("Model", bound=BaseModel)

# Keys and short values repeat in every manifest.
_one_copy = lru_cache(maxsize=8192)(str)


class Loader(yaml.CSafeLoader):
    """Reads keys, dates and a lone `=` as text, as Kubernetes and Helm do."""

    resolve = staticmethod(lru_cache(maxsize=8192)(yaml.resolver.Resolver().resolve))

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag == self.DEFAULT_SCALAR_TAG and isinstance(node, yaml.ScalarNode):
            return _one_copy(node.value)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        found = super().construct_mapping(node, deep)
        return {key if type(key) is str else str(key).lower(): each for key, each in found.items()}


for _tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def reusing_anchors(loader: type[Loader]) -> type[Loader]:
    """A slower loader that lets an anchor be defined again, as YAML and kustomize do and libyaml does not."""

    class Reusing(Composer, loader):  # type: ignore[valid-type, misc]
        def __init__(self, text: str) -> None:
            loader.__init__(self, text)
            Composer.__init__(self)

        def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
            if not self.check_event(yaml.AliasEvent):
                self.anchors.pop(self.peek_event().anchor, None)
            return super().compose_node(parent, index)

    return Reusing


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        content = None
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                content = file.read(limit + 1) if not path.is_file() else file.read()
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}.") from None
    if content is None or len(content) > limit:
        raise BadInput(f"{path}: is larger than the limit of {limit // 2**20} MiB.")
    return content


def decode(content: bytes, where: str) -> str:
    """UTF-8, or the UTF-16 that a redirection writes in PowerShell."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{where}, line {line}: is not UTF-8. Save the file as UTF-8.") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def check_value_count(text: str, separators: str, where: str) -> None:
    """A quick upper bound, before anything is built: each value follows one of `separators`."""
    if len(text) > MAX_VALUES and sum(map(text.count, separators)) > MAX_VALUES:
        raise BadInput(f"{where}: holds more than the limit of {MAX_VALUES:,} values.")


def parse_json(text: str, where: str, *, any_size: bool = False) -> Any:
    if not any_size:
        check_value_count(text, "[{,:", where)
    # msgspec shares equal keys between files, which saves a third of the memory. Its errors name no line.
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the JSON ends early; the file may be truncated" if cut else f"not valid JSON: {error.msg}"
        raise BadInput(f"{where}, line {error.lineno}, column {error.colno}: {cause}.") from None
    except (RecursionError, ValueError):
        cause = "the JSON is nested too deeply, or holds a number that is too long"
        raise BadInput(f"{where}: {cause}.") from None


def parse_yaml(text: str, where: str, loader: type[Loader] = Loader) -> list[Any]:
    """Every non-empty document in a user's text."""
    try:
        check_yaml_limits(text, where)
        try:
            found = list(yaml.load_all(text, loader))
        except ComposerError:
            found = list(yaml.load_all(text, reusing_anchors(loader)))
        return [document for document in found if document is not None]
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a Secret's value.
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        hint = _likely_cause(text, mark.line) if mark else ""
        raise BadInput(f"{where}{place}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, KeyError):
        cause = "it holds a control character or a malformed value"
        raise BadInput(f"{where}: not valid YAML: {cause}.") from None


def _likely_cause(text: str, line: int) -> str:
    """Slips that are hard to see, which the parser describes only by their effect."""
    near = text.split("\n")[max(0, line - 1) : line + 1]
    for pattern, hint in _SLIPS.items():
        if any(re.search(pattern, each) for each in near):
            return f" {hint}"
    return ""


def check_yaml_limits(text: str, where: str) -> None:
    """Walk the events before anything is built: libyaml's composer recurses on the C stack."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    nodes = aliased = document_start = 0
    for count, event in enumerate(yaml.parse(text, Loader)):
        if count - document_start > MAX_YAML_DOCUMENT_VALUES or count > MAX_VALUES:
            limits = f"{MAX_YAML_DOCUMENT_VALUES:,} values in a document, or {MAX_VALUES:,} in all"
            raise BadInput(f"{where}: holds more than the limit of {limits}.")
        if isinstance(event, yaml.DocumentStartEvent):
            document_start = count
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 64
            nodes += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
            # An alias to a node that is still open would expand without end.
            sizes[event.anchor] = MAX_ALIASED_NODES + 1
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = nodes - start
        elif isinstance(event, yaml.AliasEvent):
            nodes += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
        if len(open_nodes) > MAX_DEPTH or aliased > MAX_ALIASED_NODES:
            cause = f"nesting is deeper than the limit of {MAX_DEPTH} levels"
            if aliased > MAX_ALIASED_NODES:
                cause = f"aliases expand past the limit of {MAX_ALIASED_NODES:,} values"
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise BadInput(f"{where}, line {line}: {cause}.")


def parse_settings(model: type[Model], text: str, where: str) -> Model:
    """One hand-written YAML document as `model`. A key given twice is an error: one would be lost."""
    documents = parse_yaml(text, where)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadInput(f"{where}: must hold exactly one YAML mapping.")
    root = next(node for node in nodes_of(text) if isinstance(node, yaml.MappingNode))
    for key, _ in repeated_keys(root):
        raise BadInput(f"{where}, line {key.start_mark.line + 1}: {key.value!r} is given twice.")
    return validate(model, documents[0], where, root)


def nodes_of(text: str) -> Iterator[yaml.Node]:
    """The root of each document. Only for text that `parse_yaml` has taken, since it has no limits."""
    return yaml.compose_all(text, reusing_anchors(Loader))


def validate(model: type[Model], data: object, where: str, root: yaml.Node | None = None) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        # A misspelt key also shows as a missing one; the misspelling is the better lead.
        for problem in sorted(error.errors(), key=lambda found: found["type"] != "extra_forbidden")[:5]:
            path, message = problem["loc"], problem["msg"].removeprefix("Value error, ").rstrip(".?")
            message += "?" if problem["msg"].endswith("?") else "."
            if problem["type"] == "extra_forbidden":
                message = "unknown key." + nearest(str(path[-1]), _keys_at(model, path[:-1]))
            line = f", line {_line_of(root, path)}" if root and path else ""
            place = f" {'.'.join(map(str, path))}:" if path else ""
            problems.append(f"{where}{line}:{place} {message}")
        raise BadInput("\n".join(problems)) from None


def repeated_keys(node: yaml.Node) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """Each key that its mapping has had before, with its value."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from repeated_keys(item)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                yield key, value
            seen.add(str(key.value))
            yield from repeated_keys(value)


def _line_of(node: yaml.Node, path: Sequence[str | int]) -> int:
    marked = node
    for part in path:
        if isinstance(node, yaml.MappingNode):
            marked, node = next(((k, v) for k, v in node.value if k.value == str(part)), (marked, node))
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            marked = node = node.value[part]
    return int(marked.start_mark.line) + 1


def _keys_at(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    def model_in(annotation: Any) -> type[BaseModel] | None:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation
        return next(filter(None, map(model_in, typing.get_args(annotation))), None)

    for part in path:
        if field := model.model_fields.get(str(part)):
            model = model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]
