"""Renders and fetched charts, kept between runs in a folder that is private to its user.

An entry is encrypted with a digest of all that went into it, and filed under another. So only a run that has
the same inputs can read it, the folder shows no Secret's value, and a damaged entry is a miss.

Nothing is kept or read outside `keeping`. Whatever lets a change merge runs in `rendering_afresh`.
"""

import hashlib
import marshal
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TypeVar

from evenkeel.git.listing import blob_id
from evenkeel.kinds.table import table
from evenkeel.model.cache import Cache
from evenkeel.model.errors import BadInput, OutsideFailure
from evenkeel.model.quantity import parse_quantity
from evenkeel.render.manifests import SourceUnread
from evenkeel.render.process import OverLimit, ProgramFailed, environment, run, scratch_folder

_MAX_BYTES = 128 * 2**20
_LEAST_BYTES = _MAX_BYTES // 8192
_REMOTE_SECONDS = 600
_STARTED = time.monotonic()

_results, _versions = Cache(_MAX_BYTES), Cache()
has_fetched = threading.Event()
"""Set once this process has used what a server holds, which no key covers."""
T = TypeVar("T")

SIZE_VARIABLE = "EVENKEEL_CACHE_SIZE"
DEFAULT_SIZE = "512Mi"
_NONCE = 12


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def content_digest(files: Mapping[str, bytes]) -> str:
    return digest(sorted((name, blob_id(content)) for name, content in files.items()))


def once(key: str, produce: Callable[[], T], *, remote: bool = False) -> T:
    """`produce()`, remembered in memory. So is a failure, so that a silent server is waited for only once.

    What a server holds is not in the key, so a process that runs for long asks again for what is `remote`.
    """

    def attempt() -> T | SourceUnread | ProgramFailed:
        try:
            return produce()
        except (SourceUnread, ProgramFailed) as failure:
            # A copy holds no traceback, and so none of the files.
            return type(failure)(str(failure))

    def size(made: object) -> int:
        return min(len(made if isinstance(made, bytes) else repr(made)) + _LEAST_BYTES, _MAX_BYTES // 4)

    if remote:
        has_fetched.set()
    period = (time.monotonic() - _STARTED) // _REMOTE_SECONDS if remote else None
    result = _results.get((key, period, table()), attempt, size)
    if isinstance(result, SourceUnread | ProgramFailed):
        raise type(result)(str(result))
    return result


def forget_renders() -> None:
    _results.clear()
    _versions.clear()


@dataclass
class _Store:
    folder: Path
    limit: int
    has_grown: bool = False
    is_read_only: bool = False


_open: list[_Store | None] = [None]
_was_read = threading.Event()
"""Set while the renders in memory may include some that came from the folder."""


def users_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return Path(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "evenkeel", "renders")


@contextmanager
def _using(store: _Store | None) -> Iterator[None]:
    _open.append(store)
    try:
        yield
    finally:
        _open.pop()


@contextmanager
def keeping(folder: Path) -> Iterator[None]:
    """Keeps renders in the folder. At the end, the least recently used go until the rest fit the limit."""
    size = os.environ.get(SIZE_VARIABLE) or DEFAULT_SIZE
    try:
        store = _Store(folder, int(parse_quantity(size)))
    except BadInput:
        raise BadInput(
            f"{SIZE_VARIABLE}: {size[:40]!r} is not a size, such as 512Mi, or 0 for no cache."
        ) from None
    _versions.clear()
    try:
        with _using(store):
            yield
    finally:
        if store.has_grown:
            _trim(store)


def keeping_nothing_new() -> AbstractContextManager[None]:
    """Stores no render meanwhile: the author of a pull request must not decide what later runs read."""
    return _using(_open[-1] and replace(_open[-1], is_read_only=True))


@contextmanager
def rendering_afresh() -> Iterator[None]:
    """Use nothing that an earlier run wrote. Trees remember their renders, so read them again inside."""
    if _was_read.is_set():
        forget_renders()
        _was_read.clear()
    with _using(None):
        yield


def kept(key: str, programs: Sequence[Sequence[str]], produce: Callable[[], T]) -> T:
    """`produce()`, which gives plain data. Each of `programs` prints the version of one that it runs."""
    if not (store := _open[-1]) or not _is_usable(store):
        return produce()
    versions = [version_of(each) for each in programs]
    if not all(versions):
        return produce()
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    secret = hashlib.sha512(ascii((key, versions, sys.version, _own_code())).encode()).digest()
    file, cipher = store.folder / secret[:32].hex(), AESGCM(secret[32:])
    with suppress(OSError, ValueError, EOFError, InvalidTag):
        content = file.read_bytes()
        found: T = marshal.loads(cipher.decrypt(content[:_NONCE], content[_NONCE:], None))
        os.utime(file)
        _was_read.set()
        return found
    made, nonce = produce(), os.urandom(_NONCE)
    if store.is_read_only:
        return made
    # A full disk costs only time.
    with suppress(OSError, ValueError):
        if len(content := marshal.dumps(made)) <= store.limit // 4:  # type: ignore[arg-type]
            store.has_grown = True
            with tempfile.NamedTemporaryFile(dir=store.folder, delete=False) as unfinished:
                unfinished.write(nonce + cipher.encrypt(nonce, content, None))
            os.replace(unfinished.name, file)
    return made


def version_of(command: Sequence[str]) -> bytes:
    """Empty if it fails. The program is asked, since a version manager's shim is one file for all."""

    def ask() -> bytes:
        with suppress(ProgramFailed, OverLimit, OutsideFailure), scratch_folder(command[0]) as scratch:
            return run(command, scratch, environment(("PATH", "HOME"), scratch), timedelta(seconds=10))
        return b""

    return _versions.get(tuple(command), ask)


def _is_usable(store: _Store) -> bool:
    if store.limit <= 0 or not store.folder.is_absolute():
        return False
    try:
        store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        facts = store.folder.stat()
    except OSError:
        return False
    return facts.st_uid == os.getuid() and not facts.st_mode & 0o077


@cache
def _own_code() -> str:
    """This package decides what an entry holds, so a change to it starts afresh."""
    package = Path(__file__).parent
    code = b"".join(each.read_bytes() for each in sorted([*package.rglob("*.py"), *package.glob("*.yaml")]))
    return hashlib.sha256(code).hexdigest()


def _trim(store: _Store) -> None:
    with suppress(OSError):
        size = 0
        for entry in sorted(os.scandir(store.folder), key=lambda each: -each.stat().st_mtime_ns):
            if (size := size + entry.stat().st_size) > store.limit:
                os.unlink(entry)
