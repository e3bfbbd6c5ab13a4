"""An immutable view of the repo's files. Edits are made and rendered here, never in the user's work tree.

Paths are posix paths from the root, which is `.`. A symbolic link is a file that holds its target.
"""

import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from evenkeel.model.documents import read_bytes
from evenkeel.model.errors import BadInput
from evenkeel.repo.stored import StoredCommit

T = TypeVar("T")

FILE, PROGRAM, LINK = "100644", "100755", "120000"
_MAX_LINKS = 40


class _Entry(NamedTuple):
    mode: str
    blob: str | None
    """Git's id of the content, where it is known without reading the file."""
    load: Callable[[], bytes]
    is_stored: bool = False


def join(folder: str, *parts: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *parts))


def parent(path: str) -> str:
    return posixpath.dirname(path) or "."


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def inside(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def escapes(path: str) -> bool:
    return path.split("/")[0] in ("", "..")


def is_glob(pattern: str) -> bool:
    return any(sign in pattern for sign in "*?[")


class Tree:
    def __init__(self, entries: Mapping[str, _Entry], stored: StoredCommit | None = None) -> None:
        self._entries, self._stored = entries, stored
        self._derived: dict[object, Any] = {}
        self.commit = stored.sha if stored else None
        """The commit that the tree was read from, or that its edits started from."""

    @classmethod
    def at(cls, root: Path, commit: str = "HEAD") -> "Tree":
        stored = StoredCommit(root, commit)
        entries = {
            path: _Entry(mode, blob, partial(stored.read, path, blob, size), is_stored=True)
            for path, mode, blob, size in stored.files()
            if _is_plain(path)
        }
        return cls(entries, stored)

    @classmethod
    def of_folder(cls, root: Path) -> "Tree":
        """Each file is read when it is first asked for."""

        def entry(file: Path) -> _Entry:
            if file.is_symlink():
                return _holding(os.fsencode(os.readlink(file)), LINK)
            return _Entry(
                PROGRAM if file.stat().st_mode & 0o100 else FILE, None, cache(lambda: read_bytes(file))
            )

        entries = {}
        for folder, folders, files in os.walk(root):
            folders[:] = [name for name in folders if name != ".git"]
            for file in (Path(folder, name) for name in (*folders, *files) if name != ".git"):
                if file.is_symlink() or file.is_file():
                    entries[file.relative_to(root).as_posix()] = entry(file)
        return cls(entries)

    def paths(self) -> Collection[str]:
        return self._entries.keys()

    def is_file(self, path: str) -> bool:
        return path in self._entries

    def is_dir(self, path: str) -> bool:
        return path in self._children

    def exists(self, path: str) -> bool:
        return self.is_file(path) or self.is_dir(path)

    def read(self, path: str) -> bytes:
        if path not in self._entries:
            raise BadInput(f"{path}: no such file in the repo.")
        return self._entries[path].load()

    def mode(self, path: str) -> str:
        return self._entries[path].mode

    def digest(self, path: str) -> str:
        """Equal for equal content, so that a render can be reused without reading its files."""
        return self._entries[path].blob or _blob_id(self.read(path))

    def mentioning(self, *texts: bytes) -> frozenset[str]:
        """The files that hold any of these texts. For a commit git searches, so that few files are read."""
        return self.derived(Tree._mentioning, texts)

    def _mentioning(self, texts: tuple[bytes, ...]) -> frozenset[str]:
        stored = self._stored.mentioning(texts) if self._stored else frozenset()

        def holds(entry: _Entry) -> bool:
            with suppress(BadInput):
                return any(text in entry.load() for text in texts)
            return False

        found = self._entries.items()
        return frozenset(
            path for path, entry in found if (path in stored if entry.is_stored else holds(entry))
        )

    def children(self, folder: str) -> list[str]:
        return sorted(self._children.get(folder, ()))

    def files_under(self, folder: str) -> Iterator[str]:
        pending = [folder]
        while pending:
            path = pending.pop()
            if self.is_file(path):
                yield path
            pending += reversed(self.children(path))

    def glob(self, pattern: str) -> list[str]:
        """Folders. `*` stays within one name, and `**` stands for any number of folders."""
        if self.is_dir(pattern):
            return [pattern]
        found = {"."}
        for part in pattern.split("/"):
            if part == "**":
                found = {each for each in self._children for top in found if inside(each, top)}
                continue
            found = {
                child
                for folder in found
                for child in self._children.get(self.resolve(folder) or "", ())
                if fnmatchcase(posixpath.basename(child), part) and self.is_dir(self.resolve(child) or "")
            }
        return sorted(found)

    def resolve(self, path: str, links: set[str] | None = None) -> str | None:
        """The path with its links followed and noted in `links`. None where it leaves the repo, or loops."""
        for _ in range(_MAX_LINKS):
            if escapes(path):
                return None
            link = self._first_link(path)
            if link is None:
                return path
            if links is not None:
                links.add(link)
            path = join(parent(link), os.fsdecode(self.read(link)), relative(path, link))
        return None

    def edited(self, changes: Mapping[str, bytes | None]) -> "Tree":
        """None deletes a file. A changed file keeps its mode; a changed link becomes a file."""
        entries = dict(self._entries)
        for path, content in changes.items():
            if not _is_plain(path):
                raise BadInput(f"{path!r} is not a path inside the repo.")
            old = entries.pop(path, None)
            if content is not None:
                entries[path] = _holding(content, PROGRAM if old and old.mode == PROGRAM else FILE)
        return Tree(entries, self._stored)

    def changes_since(self, base: "Tree") -> dict[str, bytes | None]:
        changes: dict[str, bytes | None] = dict.fromkeys(base._entries.keys() - self._entries.keys())
        for path, entry in self._entries.items():
            old = base._entries.get(path)
            if old is entry or (old and old.blob and old.blob == entry.blob):
                continue
            if old is None or old.load() != entry.load():
                changes[path] = entry.load()
        return dict(sorted(changes.items()))

    def derived(self, build: Callable[..., T], *arguments: object) -> T:
        """`build(self, *arguments)`, computed once for this tree."""
        key = (build, *arguments)
        if key not in self._derived:
            self._derived[key] = build(self, *arguments)
        value: T = self._derived[key]
        return value

    def _first_link(self, path: str) -> str | None:
        if not self._links:
            return None
        parts = path.split("/")
        prefixes = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        return next((prefix for prefix in prefixes if prefix in self._links), None)

    @cached_property
    def _links(self) -> frozenset[str]:
        return frozenset(path for path, entry in self._entries.items() if entry.mode == LINK)

    @cached_property
    def _children(self) -> dict[str, set[str]]:
        children: dict[str, set[str]] = defaultdict(set, {".": set()})
        for path in self._entries:
            known = False
            while not known:
                folder = path.rpartition("/")[0] or "."
                known = folder in children
                children[folder].add(path)
                path = folder
        return dict(children)


def _is_plain(path: str) -> bool:
    return not {"", ".", "..", ".git"} & set(path.lower().split("/"))


def _holding(content: bytes, mode: str) -> _Entry:
    return _Entry(mode, _blob_id(content), lambda: content)


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
