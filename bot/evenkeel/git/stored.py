"""One commit's files, read from git's object store as they are needed."""

import atexit
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from evenkeel.git.listing import Listing, is_plain
from evenkeel.model.cache import Cache
from evenkeel.model.documents import MAX_BYTES
from evenkeel.model.errors import BadInput, OutsideFailure

# The ids of one request must fit in the smallest pipe, or git and this process would wait for each other.
_BLOBS_PER_REQUEST = 60
# A commit that caches hold may live long, so its process is kept here. One that is dropped ends.
_idle_readers: dict[object, Any] = {}
_MAX_IDLE_READERS = 16
# GitPython cannot end a process once the interpreter has begun to take its modules apart.
atexit.register(_idle_readers.clear)
_answers = Cache(2**22)

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def remembered(question: Hashable, ask: Callable[[], bytes]) -> bytes:
    """What git says of commits that are named by id never changes, and each call costs a process."""
    return _answers.get(question, ask, lambda answer: len(answer) + 1000)


class StoredCommit(Listing):
    commit: str

    def __init__(self, root: Path, commit: str) -> None:
        import git

        self._git, self._lock = git.Git(root), threading.Lock()
        self._token = object()
        self._blobs: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        try:
            if not OBJECT_ID.fullmatch(commit):
                commit = self._git.rev_parse(
                    "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}"
                )
            self.commit = commit
            listing = remembered(
                (root, commit), lambda: self._git.ls_tree("-r", "-z", commit, stdout_as_string=False)
            )
        except git.CommandError:
            raise BadInput(f"{root}: is not a git repository with the commit {commit!r}.") from None
        modes, submodules = {}, {}
        for line in os.fsdecode(listing).split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, kind, blob = facts.split()
            if kind == "blob" and is_plain(path):
                modes[path], self._blobs[path] = sys.intern(mode), blob
            elif kind == "commit":
                submodules[path] = blob
        super().__init__(root, modes)
        self.submodules = submodules

    @cached_property
    def remotes(self) -> tuple[str, ...]:
        lines = self._git.config("--get-regexp", r"^remote\..*\.url$", with_exceptions=False).splitlines()
        return tuple(line.partition(" ")[2] for line in lines)

    @cached_property
    def default_branches(self) -> tuple[str, ...]:
        """`origin`'s default. A clone that does not record it may be on another branch for the moment."""
        origin, current = (
            self._git.symbolic_ref("--quiet", ref, with_exceptions=False)
            for ref in ("refs/remotes/origin/HEAD", "HEAD")
        )
        if origin:
            return (origin.removeprefix("refs/remotes/origin/"),)
        return (current.removeprefix("refs/heads/"), *super().default_branches)

    def read(self, path: str) -> bytes:
        blob = self._blobs[path]
        if blob not in self._contents:
            self.read_ahead([path])
        if blob in self._faults:
            raise BadInput(f"{path}: {self._faults[blob]}.")
        return self._contents[blob]

    def read_ahead(self, paths: Iterable[str]) -> None:
        # One `git cat-file` process serves all threads.
        with self._lock:
            blobs = {self._blobs[path] for path in paths}
            wanted = [blob for blob in blobs if blob not in self._contents and blob not in self._faults]
            while wanted:
                del wanted[: self._fetch(wanted[:_BLOBS_PER_REQUEST])]

    def _fetch(self, blobs: Sequence[str]) -> int:
        """How many were dealt with. A process that has answers left unread is not used again."""
        reader = _idle_readers.pop(self._token, None) or self._git.cat_file(
            "--batch", istream=subprocess.PIPE, as_process=True
        )
        reader.stdin.write("\n".join((*blobs, "")).encode())
        reader.stdin.flush()
        answers = reader.stdout
        for done, blob in enumerate(blobs, 1):
            size = answers.readline().rpartition(b" ")[2].strip()
            if not size.isdigit():
                self._faults[blob] = "its content is missing from this clone"
                return done
            if (length := int(size)) > MAX_BYTES:
                self._faults[blob] = f"is larger than the limit of {MAX_BYTES // 2**20} MiB"
                return done
            content = answers.read(length)
            if answers.read(1) != b"\n":
                raise OutsideFailure(f"git stopped while reading the commit {self.commit[:12]}.")
            self._contents[blob] = content
        _idle_readers[self._token] = reader
        for oldest in list(_idle_readers)[:-_MAX_IDLE_READERS]:
            _idle_readers.pop(oldest, None)
        return len(blobs)

    def digest(self, path: str) -> str:
        return self._blobs[path]

    def _search(self, texts: tuple[bytes, ...]) -> Iterable[str]:
        found = remembered((self.root, self.commit, texts), lambda: self._grep(texts))
        paths = (each.partition(":")[2] for each in os.fsdecode(found).split("\0")[:-1])
        return filter(self.modes.__contains__, paths)

    def _grep(self, texts: tuple[bytes, ...]) -> bytes:
        # On many small files, git's threads cost more than they save.
        options = ("-l", "-z", "-F", "--text", "--threads=1", "--no-color", "--no-full-name")
        patterns = [part for text in texts for part in ("-e", os.fsdecode(text))]
        status, found, _ = self._git.grep(
            *options,
            "--no-recurse-submodules",
            *patterns,
            self.commit,
            "--",
            stdout_as_string=False,
            with_extended_output=True,
            with_exceptions=False,
        )
        if status not in (0, 1):
            raise OutsideFailure(f"git could not search the commit {self.commit[:12]}.")
        return bytes(found)
