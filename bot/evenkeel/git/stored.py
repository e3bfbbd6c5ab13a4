"""One commit's files, read from git's object store as they are needed."""

import os
import sys
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from evenkeel.git.listing import Listing, is_plain
from evenkeel.git.objects import OBJECT_ID, GitObject, read_objects, remembered
from evenkeel.model.documents import MAX_BYTES
from evenkeel.model.errors import BadInput, OutsideFailure


class StoredCommit(Listing):
    commit: str

    def __init__(self, root: Path, commit: str) -> None:
        import git

        self._git, self._lock = git.Git(root), threading.Lock()
        self._blobs: dict[str, str] = {}
        self._stored: dict[str, GitObject] = {}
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
        if (blob := self._blobs[path]) not in self._stored:
            self.read_ahead([path])
        kind, content = self._stored[blob]
        if kind == "too large":
            raise BadInput(f"{path}: is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        if kind == "missing":
            raise BadInput(f"{path}: its content is missing from this clone.")
        return content

    def read_ahead(self, paths: Iterable[str]) -> None:
        # Threads take turns, so that one process serves them all.
        with self._lock:
            wanted = [blob for blob in {self._blobs[path] for path in paths} if blob not in self._stored]
            self._stored.update(zip(wanted, read_objects(self.root, wanted), strict=True))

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
