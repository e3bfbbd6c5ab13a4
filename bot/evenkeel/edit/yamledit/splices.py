"""Where each value of one YAML document is in its text, and how to set, add or remove one there.

libyaml only finds the positions. Each change touches as few characters as it can. None checks its own
result; `YamlFile` does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import yaml

from evenkeel.edit.values import GONE, Path, value_at
from evenkeel.edit.yamledit import writing

_GAP = r"(?>(?:\s|#[^\n]*\n)*)"
_DASH = re.compile(rf"{_GAP}(?>(?:[&!]\S*+{_GAP})*)-")
_COLON = re.compile(rf"{_GAP}:")
_PROPERTIES = re.compile(r"(?>(?:[&!][^\s,\[\]{}]*+\s*+)*)")
_REST_OF_FLOW_LINE = re.compile(r"[ \t]*(,?)[ \t]*(?:#[^\n]*)?\r?\n")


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
    events = yaml.parse(text, yaml.CSafeLoader)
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


def style_of(text: str, root: Node | None) -> writing.Style:
    offsets: dict[str, int] = {}
    for node in root.walk() if root else ():
        for entry in node.entries:
            if entry.key and entry.value.is_block:
                offset = column(text, entry.value.entries[0].start) - column(text, entry.start)
                offsets.setdefault(entry.value.kind, offset)
    indent = offsets.get("mapping", 2)
    return writing.Style(indent, offsets.get("sequence", indent))


@dataclass(frozen=True)
class Page:
    """One document's text, which ends in a line break, and its habits."""

    text: str
    root: Node | None
    newline: str = "\n"
    style: writing.Style = field(default_factory=writing.Style)

    def spliced(self, *changes: tuple[int, int, str]) -> str:
        text = self.text
        for start, end, new in sorted(changes, key=lambda change: change[:2])[::-1]:
            text = text[:start] + new.replace("\n", self.newline) + text[end:]
        return text

    def trail(self, path: Path) -> list[Node]:
        """The nodes from the root along `path`, as far as the text has them."""
        trail = [self.root] if self.root else []
        for part in path if self.root else ():
            if (index := trail[-1].index_of(part)) is None:
                break
            trail.append(trail[-1].entries[index].value)
        return trail

    def node_at(self, path: Path) -> Node | None:
        return next(iter(self.trail(path)[len(path) :]), None)


def assign(page: Page, path: Path, wanted: Any, *, in_order: bool = False) -> str:
    """Write what `wanted` holds at `path`, at the deepest place that the text spells out."""
    trail = page.trail(path)
    node, depth = trail[-1] if trail else None, len(trail) - 1
    if node and depth < len(path) and node.kind == "mapping" and node.entries:
        value = value_at(wanted, path[: depth + 1])
        index = _sorted_place(node, str(path[depth])) if in_order else len(node.entries)
        return page.text if value is GONE else _add_pair(page, node, index, path[depth], value)
    if depth > 0:
        entry = next(entry for entry in trail[-2].entries if entry.value is node)
        return _replace_value(page, trail[-2], entry, value_at(wanted, path[:depth]))
    new = writing.block(wanted, 0, page.style)
    if node is None or node.start == node.end:
        return page.spliced((len(page.text), len(page.text), new + "\n"))
    return page.spliced((node.start, node.end, ("\n" if column(page.text, node.start) else "") + new))


def insert(page: Page, path: Path, wanted: Any, index: int) -> str:
    """Add the item that the list at `path` has at `index` in `wanted`."""
    if not (sequence := page.node_at(path)) or not sequence.entries:
        return assign(page, path, wanted)
    value = value_at(wanted, path)[index]
    neighbour = sequence.entries[min(index, len(sequence.entries) - 1)].value
    if not sequence.is_block:
        new = writing.flow(value, neighbour.quote, _key_quote(neighbour))
        return _insert_in_flow(page, sequence, index, new)
    at = column(page.text, sequence.entries[0].start)
    line = f"{' ' * at}-{writing.after_dash(value, at, page.style, neighbour.quote)}\n"
    return _insert_lines(page, sequence, index, line)


def restyle_last(page: Page, path: Path, wanted: Any, source: str, source_path: Path) -> str:
    """Write a list's last item as `source` writes the same item, where both lists are in block style."""
    ours, theirs = page.node_at(path), Page(source, locate(source)).node_at(source_path[:-1])
    if not (ours and theirs and ours.is_block and theirs.is_block):
        return page.text
    last, index = ours.entries[-1], int(source_path[-1])
    at, depth = column(page.text, last.start), column(source, theirs.entries[index].start)
    start, end = _lines_of(source, theirs, index)
    lines = source[start:end].replace("\r\n", "\n").removesuffix("\n").split("\n")
    shifted = "".join(re.sub(rf"^ {{0,{depth}}}(?=.)", " " * at, line) + "\n" for line in lines)
    return page.spliced((last.start - at, line_end(page.text, last.value.end), shifted))


def without_aliases_into(page: Page, path: Path, data: Any) -> str:
    """Spell out the aliases whose anchors an edit at `path` would change, so that they keep their values."""
    trail = page.trail(path)
    touched = [*trail, *(trail[-1].walk() if len(trail) > len(path) else ())]
    anchors = {node.anchor for node in touched if node.anchor and node.kind != "alias"}
    values: dict[str | None, Any] = {}
    changes = []

    def visit(node: Node, value: Any) -> None:
        if node.kind == "alias" and node.anchor in anchors and values.get(node.anchor, GONE) is not GONE:
            changes.append((node.start, node.end, writing.flow(values[node.anchor])))
        elif node.anchor and node.kind != "alias":
            values[node.anchor] = value
        for index, entry in enumerate(node.entries):
            visit(entry.value, value_at(value, [entry.key.text if entry.key else index]))

    if page.root:
        visit(page.root, data)
    return page.spliced(*changes)


def _replace_value(page: Page, parent: Node, entry: NodeEntry, value: Any) -> str:
    text, old, is_nested = page.text, entry.value, isinstance(value, dict | list)
    start = content_start(text, old)
    has_tag = "!" in text[old.start : start]
    if not parent.is_block or (old.style == "flow" and old.entries and is_nested):
        gap = " " if entry.key and old.start == entry.opening else ""
        return page.spliced((old.start, old.end, gap + writing.flow(value, old.quote, _key_quote(parent))))
    at = column(text, entry.start)
    new = (writing.after_key if entry.key else writing.after_dash)(value, at, page.style, old.quote)
    if old.style in ("|", ">"):
        body = line_end(text, start)
        depth = re.compile(r"(?: *\r?\n)*( *)").match(text, body)
        if depth and len(depth[1]) > at and (same_style := writing.literal(value, len(depth[1]))):
            header, _, lines = same_style.partition("\n")
            indicator = text[start:body].split()[0]
            return page.spliced((start, start + len(indicator), header), (body, old.end, lines))
    elif old.kind == "scalar" and start < old.end and not (is_nested or has_tag or "\n" in new):
        return page.spliced((start, old.end, new[1:]))
    # A comment on the entry's first line stays on that line.
    first, newline, rest = new.partition("\n")
    end = _before_break(text, old.end)
    comment = text[old.end : end]
    if old.is_block:
        beside_key = text[entry.opening : _before_break(text, entry.opening)]
        comment = beside_key if beside_key.lstrip().startswith("#") else ""
    return page.spliced((entry.opening, end, first + comment + newline + rest))


def _add_pair(page: Page, mapping: Node, index: int, key: str | int, value: Any) -> str:
    quote = _key_quote(mapping)
    if not mapping.is_block:
        pair = f"{writing.flow(key, quote)}: {writing.flow(value, quote, quote)}"
        return _insert_in_flow(page, mapping, index, pair)
    at = column(page.text, mapping.entries[0].start)
    line = f"{' ' * at}{writing.scalar(key, quote)}:{writing.after_key(value, at, page.style)}\n"
    return _insert_lines(page, mapping, index, line)


def _insert_lines(page: Page, parent: Node, index: int, lines: str) -> str:
    text = page.text
    if index == len(parent.entries):
        position = line_end(text, parent.end)
    elif starts_line(text, start := parent.entries[index].start):
        position = _lines_of(text, parent, index)[0]
    else:
        position, lines = start, lines.lstrip(" ") + " " * column(text, start)
    return page.spliced((position, position, lines))


def remove(page: Page, path: Path, wanted: Any) -> str:
    parent = page.node_at(path[:-1])
    if not parent or len(parent.entries) < 2 or (index := parent.index_of(path[-1])) is None:
        return assign(page, path[:-1], wanted)
    text, entry = page.text, parent.entries[index]
    is_last = index == len(parent.entries) - 1
    if parent.is_block:
        if not starts_line(text, entry.start):
            return page.spliced((entry.start, parent.entries[index + 1].start, ""))
        start, end = _lines_of(text, parent, index)
        above = line_start(text, start - 1) if start else start
        if above < start and not text[above:start].strip() and not text[end : line_end(text, end)].strip():
            start = above  # Two blank lines would meet.
        return page.spliced((start, end, ""))
    rest = _REST_OF_FLOW_LINE.match(text, entry.value.end)
    if rest and starts_line(text, entry.start):
        changes = [(line_start(text, entry.start), rest.end(), "")]
        if is_last and not rest[1] and text[comma := parent.entries[index - 1].value.end] == ",":
            changes.append((comma, comma + 1, ""))  # JSON allows no comma after the last entry.
        return page.spliced(*changes)
    if is_last:
        return page.spliced((parent.entries[index - 1].value.end, entry.value.end, ""))
    return page.spliced((entry.start, parent.entries[index + 1].start, ""))


def _lines_of(text: str, parent: Node, index: int) -> tuple[int, int]:
    """The entry's whole lines, and for a list item the comment above it, unless that heads a section."""
    entry = parent.entries[index]
    start, end = line_start(text, entry.start), line_end(text, entry.value.end)
    if entry.key:
        return start, end
    floor = line_end(text, parent.entries[index - 1].value.end) if index else 0
    # `# - name` is an item that was switched off, not a remark on this one.
    remark = re.compile(rf" {{{column(text, entry.start)}}}#(?![ #]*- |  )")
    top = start
    while top > floor and remark.match(text, line_start(text, top - 1)):
        top = line_start(text, top - 1)
    heads_others = any(line_start(text, each.start) == end for each in parent.entries[index + 1 : index + 2])
    name = re.sub(r"\.\w+$", "", entry.value.text.rstrip("/").rpartition("/")[2])
    is_own = not heads_others or name.lower() in text[top:start].lower()
    return top if is_own else start, end


def _insert_in_flow(page: Page, parent: Node, index: int, new: str) -> str:
    text, neighbour = page.text, parent.entries[min(index, len(parent.entries) - 1)]
    margin = " " * column(text, neighbour.start)
    one_a_line = starts_line(text, neighbour.start)
    if index < len(parent.entries):
        comma = f",\n{margin}" if one_a_line else ", "
        return page.spliced((neighbour.start, neighbour.start, new + comma))
    end = neighbour.value.end
    if one_a_line and (rest := _REST_OF_FLOW_LINE.match(text, end)):
        line = (rest.end(), rest.end(), f"{margin}{new}{rest[1]}\n")
        return page.spliced(line, (end, end, "" if rest[1] else ","))
    return page.spliced((end, end, f"{' ' if text[end - 1] == ':' else ''}, {new}"))


def _key_quote(node: Node) -> str:
    key = node.entries[-1].key if node.entries else None
    return key.quote if key else ""


def _before_break(text: str, position: int) -> int:
    end = line_end(text, position)
    return max(position, end - (2 if text.endswith("\r\n", 0, end) else 1))


def _sorted_place(mapping: Node, key: str) -> int:
    """A few keys out of order still count as sorted, as in a list that people keep by hand."""
    keys = [entry.key.text if entry.key else "" for entry in mapping.entries]
    if 4 * sum(one > other for one, other in pairwise(keys)) > len(keys):
        return len(keys)
    smaller = [each for each in keys if each < key]
    return keys.index(max(smaller)) + 1 if smaller else 0
