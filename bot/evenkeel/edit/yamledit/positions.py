"""Where each value of one YAML document is in its text. ruamel.yaml reads; nothing here writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

_GAP = r"(?>(?:\s|#[^\n]*\n)*)"
_DASH = re.compile(rf"{_GAP}(?>(?:[&!]\S*+{_GAP})*)-")
_COLON = re.compile(rf"{_GAP}:")
_PROPERTIES = re.compile(r"(?>(?:[&!][^\s,\[\]{}]*+\s*+)*)")


@dataclass
class Node:
    kind: Literal["scalar", "mapping", "sequence", "alias"]
    start: int
    """Of the anchor or tag, where there is one."""
    end: int
    """Just after the last character that belongs to the value."""
    anchor: str | None = None
    style: str = ""
    """A scalar's quote or block indicator; `flow` for a collection in brackets."""
    text: str = ""
    entries: list["NodeEntry"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "sequence") and self.style != "flow"

    @property
    def quote(self) -> str:
        return self.style if self.style in ("'", '"') else ""

    def index_of(self, part: str | int) -> int | None:
        if self.kind == "sequence":
            return part if isinstance(part, int) and 0 <= part < len(self.entries) else None
        found = [i for i, entry in enumerate(self.entries) if entry.key and entry.key.text == str(part)]
        return found[-1] if found else None

    def walk(self) -> Iterator["Node"]:
        yield self
        for entry in self.entries:
            yield from entry.value.walk()


@dataclass
class NodeEntry:
    """A mapping's pair or a sequence's item."""

    start: int
    opening: int
    """Just after the colon or the dash."""
    key: Node | None
    value: Node


def locate(text: str) -> Node | None:
    """The root of the one document in `text`."""
    from ruamel.yaml import YAML

    events = YAML(typ="safe", pure=True).parse(text)
    for event in events:
        if type(event).__name__ == "DocumentStartEvent":
            return _node(text, next(events), events)
    return None


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Just after the line's break."""
    return text.find("\n", position) + 1 or len(text)


def column(text: str, position: int) -> int:
    return position - line_start(text, position)


def starts_line(text: str, position: int) -> bool:
    return not text[line_start(text, position) : position].strip()


def content_start(text: str, node: Node) -> int:
    """After the node's anchor and tag."""
    properties = _PROPERTIES.match(text, node.start, node.end)
    return properties.end() if properties else node.start


def _node(text: str, event: Any, events: Iterator[Any]) -> Node:
    name, start, end = type(event).__name__, event.start_mark.index, event.end_mark.index
    if name == "AliasEvent":
        return Node("alias", start, end, event.anchor)
    if name == "ScalarEvent":
        node = Node("scalar", start, end, event.anchor, event.style or "", event.value)
        if node.style in ("|", ">"):
            node.end = _block_scalar_end(text, node)
        return node
    kind: Literal["mapping", "sequence"] = "mapping" if name == "MappingStartEvent" else "sequence"
    node = Node(kind, start, start, event.anchor, "flow" if event.flow_style else "")
    while not type(event := next(events)).__name__.endswith("EndEvent"):
        node.entries.append(entry := _entry(text, node, event, events))
        node.end = entry.value.end
    if not node.is_block and event.end_mark.index > event.start_mark.index:
        node.end = event.end_mark.index
    return node


def _entry(text: str, parent: Node, event: Any, events: Iterator[Any]) -> NodeEntry:
    key, value = None, _node(text, event, events)
    start = opening = value.start
    if parent.kind == "mapping":
        key, value = value, _node(text, next(events), events)
        opening = colon.end() if (colon := _COLON.match(text, key.end)) else key.end
    elif parent.is_block and (dash := _DASH.match(text, parent.end)):
        start, opening = dash.end() - 1, dash.end()
    if value.start == value.end:
        value.start = value.end = opening
    return NodeEntry(start, opening, key, value)


def _block_scalar_end(text: str, node: Node) -> int:
    """The parser's own end takes in the blank lines that follow."""
    end = line_end(text, content_start(text, node))
    if node.text.strip("\n"):
        written = text[end : node.end].rstrip()
        end = line_end(text, end + len(written))
    if "+" in text[content_start(text, node) :][:3]:
        end = max(end, line_start(text, node.end))
    return end - (2 if text.endswith("\r\n", 0, end) else 1 if text.endswith("\n", 0, end) else 0)
