"""Reads git's object store through a few long-lived processes, since starting git costs more than a read."""

import atexit
import re
import subprocess
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evenkeel.model.cache import Cache
from evenkeel.model.documents import MAX_BYTES
from evenkeel.model.errors import OutsideFailure

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# The ids of one request must fit in the smallest pipe, or git and this process would wait for each other.
_IDS_PER_REQUEST = 60
# One for each repo. A reader that is dropped ends.
_idle_readers: dict[tuple[Path, int], Any] = {}
_MAX_IDLE_READERS = 16
# GitPython cannot end a process once the interpreter has begun to take its modules apart.
atexit.register(_idle_readers.clear)
_answers = Cache(2**22)


class GitObject(NamedTuple):
    kind: str
    """git's type of the object, or `missing`, or `too large`."""
    content: bytes = b""


def remembered(question: Hashable, ask: Callable[[], bytes]) -> bytes:
    """What git says of commits that are named by id never changes."""
    return _answers.get(question, ask, lambda answer: len(answer) + 1000)


def read_objects(root: Path, ids: Sequence[str]) -> list[GitObject]:
    found: list[GitObject] = []
    try:
        while len(found) < len(ids):
            found += _request(root, ids[len(found) : len(found) + _IDS_PER_REQUEST])
    except OSError as error:
        raise OutsideFailure(f"git could not read {root}: {error.strerror}.") from None
    return found


def _request(root: Path, ids: Sequence[str]) -> list[GitObject]:
    """It ends at an object that is too large. A process that has answers left unread is not used again."""
    import git

    # A folder that was deleted and made again is another repo.
    key = (root.absolute(), root.stat().st_ino)
    reader = _idle_readers.pop(key, None)
    if reader is None or reader.poll() is not None:
        reader = git.Git(root).cat_file("--batch", istream=subprocess.PIPE, as_process=True)
    reader.stdin.write("\n".join((*ids, "")).encode())
    reader.stdin.flush()
    found: list[GitObject] = []
    for _ in ids:
        header = reader.stdout.readline().decode().split()
        if not header:  # A partial clone's git ends when it cannot fetch an object.
            return [*found, GitObject("missing")]
        if len(header) != 3:
            found.append(GitObject("missing"))
        elif int(header[2]) > MAX_BYTES:
            return [*found, GitObject("too large")]
        else:
            found.append(GitObject(header[1], reader.stdout.read(int(header[2]))))
            if reader.stdout.read(1) != b"\n":
                raise OutsideFailure(f"git stopped while reading {root}.")
    _idle_readers[key] = reader
    for oldest in list(_idle_readers)[:-_MAX_IDLE_READERS]:
        _idle_readers.pop(oldest, None)
    return found
