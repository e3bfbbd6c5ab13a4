"""One commit's files, read from git's object store as they are needed."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from evenkeel.model.documents import MAX_BYTES
from evenkeel.model.errors import BadInput, OutsideFailure


class StoredCommit:
    def __init__(self, root: Path, commit: str) -> None:
        import git

        self._git, self._lock = git.Git(root), threading.Lock()
        self._contents: dict[str, bytes] = {}
        self._searches: dict[tuple[bytes, ...], frozenset[str]] = {}
        try:
            self.sha: str = self._git.rev_parse(
                "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}"
            )
            self._listing = self._git.ls_tree("-r", "-z", "--long", self.sha, stdout_as_string=False)
        except git.CommandError:
            raise BadInput(f"{root}: is not a git repository with the commit {commit!r}.") from None

    def files(self) -> Iterator[tuple[str, str, str, str]]:
        """Path, mode, blob id and size. Submodules are left out."""
        for line in os.fsdecode(self._listing).split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, kind, blob, size = facts.split()
            if kind == "blob":
                yield path, mode, blob, size

    def read(self, path: str, blob: str, size: str) -> bytes:
        if not size.isdigit():
            raise BadInput(f"{path}: its content is missing from this clone.")
        if int(size) > MAX_BYTES:
            raise BadInput(f"{path}: is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        # One `git cat-file` process serves all threads.
        with self._lock:
            if blob not in self._contents:
                self._contents[blob] = self._git.get_object_data(blob)[3]
            return self._contents[blob]

    def mentioning(self, texts: tuple[bytes, ...]) -> frozenset[str]:
        if texts not in self._searches:
            options = ("-l", "-z", "-F", "--text", "--no-color", "--no-full-name", "--no-recurse-submodules")
            patterns = [part for text in texts for part in ("-e", os.fsdecode(text))]
            status, found, _ = self._git.grep(
                *options,
                *patterns,
                self.sha,
                "--",
                stdout_as_string=False,
                with_extended_output=True,
                with_exceptions=False,
            )
            if status not in (0, 1):
                raise OutsideFailure(f"git could not search the commit {self.sha[:12]}.")
            self._searches[texts] = frozenset(
                each.partition(":")[2] for each in os.fsdecode(found).split("\0")[:-1]
            )
        return self._searches[texts]
