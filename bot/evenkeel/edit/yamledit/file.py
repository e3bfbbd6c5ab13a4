"""One YAML file, and the edits that can be made to it.

Loading and dumping would reformat most real files, so the text is changed in place. Each edit reads its
result back, and raises `Refusal` unless the intended value, and only that, has changed.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from yaml import YAMLError

from evenkeel.edit.values import GONE, Path, plain, same, value_at, with_value
from evenkeel.edit.yamledit import splices, writing
from evenkeel.edit.yamledit.splices import Page, content_start, locate
from evenkeel.model.documents import decode, parse_yaml
from evenkeel.model.errors import BadInput, Refusal

Splice = Callable[[Page, Path, Any], str]
"""Writes a change at a path, given the data that the document is to hold."""
_MARKER = re.compile(r"\A((?>(?:[ \t]*(?:#[^\n]*)?\r?\n)*))---(?:[ \t]*\r?\n|[ \t]+|\Z)")
_FILE_HEADER = re.compile(r"(?:(?:#[^\n]*\n)+(?:[ \t]*\r?\n)+)*")


def dump(value: Any) -> bytes:
    """The content of a new file."""
    return (writing.block(plain(value), 0, writing.Style()) + "\n").encode()


@dataclass(frozen=True)
class _Document:
    text: str
    data: Any

    def reads_as(self, text: str, data: Any = GONE) -> bool:
        try:
            return same(parse_yaml(text, "") or [None], [self.data if data is GONE else data])
        except BadInput:
            return False

    def edited(self, path: Path, wanted: Any, splice: Splice, newline: str) -> "_Document | None":
        """The edited document, or None if no way of writing the change gives exactly `wanted`."""
        with suppress(YAMLError):
            for text in self._spellings(path, newline):
                page = Page(text, root := locate(text), newline, splices.style_of(text, root))
                new = splice(page, path, wanted)
                endings = [new] if self.text[-1:] in ("", "\n") else [new.removesuffix(newline), new]
                # A new `|` block would swallow a deeply indented comment that follows it.
                quoted = splice(replace(page, style=replace(page.style, literals=False)), path, wanted)
                for candidate in (*endings, quoted):
                    if self.reads_as(candidate, wanted):
                        return _Document(candidate, wanted)
        return None

    def terminated(self, newline: str) -> str:
        """The text with a final line break, which a closing `|` block must not take into its value."""
        if self.text.endswith("\n") or not self.text:
            return self.text
        text = self.text + newline
        if self.reads_as(text) or not (root := locate(text)):
            return text
        start = content_start(text, [*root.walk()][-1]) + 1
        return text[:start] + "-" + text[start:].removeprefix("+")

    def _spellings(self, path: Path, newline: str) -> Iterator[str]:
        """The same data, written so that ever more edits become possible."""
        yield self.text if self.text.endswith("\n") or not self.text else self.text + newline
        yield (text := self.terminated(newline))
        yield splices.without_aliases_into(Page(text, locate(text)), path, self.data)


@dataclass(frozen=True)
class YamlFile:
    """`doc` is a document's index in the file; a path is a tuple of keys and indexes."""

    where: str
    _parts: tuple[_Document, ...]
    _bom: bytes
    _newline: str

    @classmethod
    def parse(cls, content: bytes, where: str) -> "YamlFile":
        text = decode(content, where)
        parse_yaml(text, where)  # Errors and limits are the whole file's, with its line numbers.
        parts, texts = [], re.split(r"(?m)^(?=---(?:\s|$))", text)
        # Comments before the first `---` go with the first document.
        if not re.search(r"(?m)^(?!%)[ \t]*[^#\s]", texts[0]):
            texts[:2] = ["".join(texts[:2])]
        for part in texts:
            data, *more = parse_yaml(part, where) or [None]
            if more:
                raise Refusal(f"{where}: its lines end in neither LF nor CRLF, so it cannot be edited.")
            parts.append(_Document(part, data))
        bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        return cls(where, tuple(parts), bom, "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n")

    @property
    def documents(self) -> list[Any]:
        """Plain data, not to be changed; None for an empty document. An empty file has one of those."""
        return [part.data for part in self._parts]

    @property
    def filled(self) -> list[int]:
        """The indexes of the documents that are not empty."""
        return [index for index, part in enumerate(self._parts) if part.data is not None]

    @property
    def main(self) -> int:
        """The document that counts, in a file that is read as one."""
        return next(iter(self.filled), 0)

    @property
    def content(self) -> bytes:
        return self._bom + "".join(part.text for part in self._parts).encode()

    def set(self, doc: int, path: Path, value: Any, *, in_order: bool = False) -> "YamlFile":
        """Missing parents are created. With `in_order`, a new key takes its place among sorted ones."""
        if same(value_at(self._parts[doc].data, path), plain(value)):
            return self
        return self._edited(doc, path, plain(value), partial(splices.assign, in_order=in_order))

    def update(self, doc: int, path: Path, value: Any) -> "YamlFile":
        """Like `set`, but only the parts that differ are written, so that the rest keeps its comments.

        `GONE` removes the entry.
        """
        old, file = value_at(self._parts[doc].data, path), self
        if value is GONE:
            return self if old is GONE else self.delete(doc, path)
        if isinstance(old, dict) and isinstance(value, dict):
            for key in value | old:
                file = file.update(doc, (*path, key), value.get(key, GONE))
            return file
        if not (isinstance(old, list) and isinstance(value, list)):
            return self.set(doc, path, value)
        if len(old) == len(value):
            for index, item in enumerate(value):
                file = file.update(doc, (*path, index), item)
            return file
        shorter = min(len(old), len(value))
        at = next((index for index in range(shorter) if old[index] != value[index]), shorter)
        grows = len(old) < len(value)
        file = self.insert(doc, path, at, value[at]) if grows else self.delete(doc, (*path, at))
        return file.update(doc, path, value)

    def delete(self, doc: int, path: Path) -> "YamlFile":
        """The last entry to leave gives `[]` or `{}`."""
        if not path or value_at(self._parts[doc].data, path) is GONE:
            raise self._refusal(path, "there is no such entry")
        return self._edited(doc, path, GONE, splices.remove)

    def append(self, doc: int, path: Path, value: Any) -> "YamlFile":
        """A missing list is created."""
        return self.insert(doc, path, len(self._items(doc, path)), value)

    def insert(self, doc: int, path: Path, index: int, value: Any) -> "YamlFile":
        items = self._items(doc, path)
        index = len(items[:index])
        wanted = [*items[:index], plain(value), *items[index:]]
        return self._edited(doc, path, wanted, partial(splices.insert, index=index))

    def copy_item(
        self, doc: int, path: Path, source: "YamlFile", source_doc: int, source_path: Path
    ) -> "YamlFile":
        """Append another file's list item, with its comments and style where this list can hold them."""
        theirs = source._parts[source_doc]
        if (value := value_at(theirs.data, source_path)) is GONE:
            raise source._refusal(source_path, "there is no such entry")
        appended = self.append(doc, path, value)
        ours = appended._parts[doc]
        splice = partial(splices.restyle_last, source=theirs.terminated("\n"), source_path=source_path)
        return appended._with(doc, ours.edited(path, ours.data, splice, self._newline) or ours)

    def document_text(self, doc: int) -> bytes:
        """The document with its comments and without its `---`, fit to be a file."""
        return _MARKER.sub(r"\1", self._parts[doc].terminated(self._newline)).encode()

    def delete_document(self, *docs: int) -> "YamlFile":
        """A licence or other header at the top of the file stays while any document does."""
        kept = sorted({*range(len(self._parts))} - {*docs})
        if not (parts := [self._parts[index] for index in kept]):
            return replace(self, _parts=(_Document("", None),))
        if 0 in docs:
            marker, header = _MARKER.match(self._parts[0].text), _FILE_HEADER.match(self._parts[0].text)
            keeps_marker = marker or parts[0].data is None
            text = parts[0].text if keeps_marker else _MARKER.sub("", parts[0].text)
            parts[0] = _Document((marker[1] if marker else header[0] if header else "") + text, parts[0].data)
        return self._checked(parts)

    def append_document(self, content: bytes) -> "YamlFile":
        parts, newline = list(self._parts), self._newline
        other = YamlFile.parse(content, self.where)
        for index, data in enumerate(other.documents):
            if data is not None:
                text = re.sub(r"\r?\n", newline, other.document_text(index).decode())
                before = parts[-1].terminated(newline)
                if parts[-1].data is None:
                    parts[-1] = _Document(before + text, data)
                else:
                    parts[-1:] = [_Document(before, parts[-1].data), _Document(f"---{newline}{text}", data)]
        return self._checked(parts)

    def _items(self, doc: int, path: Path) -> list[Any]:
        items = value_at(self._parts[doc].data, path)
        if items is GONE or items is None:
            return []
        if not isinstance(items, list):
            raise self._refusal(path, "it is not a list")
        return items

    def _edited(self, doc: int, path: Path, value: Any, splice: Splice) -> "YamlFile":
        try:
            wanted = with_value(self._parts[doc].data, path, value)
        except LookupError as error:
            raise self._refusal(path, f"there is no place for {error}") from None
        if edited := self._parts[doc].edited(path, wanted, splice, self._newline):
            return self._with(doc, edited)
        reason = "the change would alter other values too. Write that part in plain block style"
        raise self._refusal(path, reason)

    def _with(self, doc: int, part: _Document) -> "YamlFile":
        return replace(self, _parts=(*self._parts[:doc], part, *self._parts[doc + 1 :]))

    def _checked(self, parts: list[_Document]) -> "YamlFile":
        edited = replace(self, _parts=tuple(parts))
        found = parse_yaml(decode(edited.content, self.where), self.where)
        if not same(found, [data for data in edited.documents if data is not None]):
            raise self._refusal((), "adding or removing a document would alter the others")
        return edited

    def _refusal(self, path: Path, reason: str) -> Refusal:
        return Refusal(f"{self.where}: cannot edit {'.'.join(map(str, path)) or 'the file'}: {reason}.")
