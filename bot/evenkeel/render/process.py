"""Runs kustomize or helm in a temporary folder, without the caller's tokens, and within limits."""

import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from evenkeel.model.base import show_duration
from evenkeel.model.errors import OutsideFailure

T = TypeVar("T")

MAX_OUTPUT = 128 * 2**20
MAX_MEMORY = 4 * 2**30
WORKERS = min(os.cpu_count() or 1, 8)

FOR_FETCHING = (
    *("PATH", "HOME", "USER", "LANG", "XDG_CONFIG_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)
"""The environment variables that any program needs to reach a server as the user would."""

_running = threading.BoundedSemaphore(WORKERS)
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""In a thread of `in_parallel`, the event that ends the program which that thread runs."""


class ProgramFailed(Exception):
    """Holds the program's own words, which may quote a Secret. They are never shown as they are."""

    def __init__(self, words: str, output: bytes = b"") -> None:
        super().__init__(words)
        self.output = output


class OverLimit(Exception):
    """The program ran out of time or memory. The message continues a sentence that begins with its name."""


def in_parallel(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The jobs' results. The first failure, or Ctrl-C, ends the programs that are still running."""
    if len(jobs) < 2:
        return [job() for job in jobs]
    stop = threading.Event()
    pool = ThreadPoolExecutor(WORKERS + 1, initializer=_stop.set, initargs=(stop,))
    try:
        futures = [pool.submit(job) for job in jobs]
        done, _ = wait(futures, return_when=FIRST_EXCEPTION)
        return [future.result() for future in futures if future in done]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def environment(inherited: Collection[str], scratch: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name.upper() in inherited}
    return kept | {"KUBECONFIG": str(scratch / "none"), "TMPDIR": str(scratch)}


def run(command: Sequence[str], folder: Path, variables: Mapping[str, str], timeout: timedelta) -> bytes:
    """The program's standard output."""
    with _running, _started(command, folder, variables) as process:
        try:
            if hasattr(resource, "prlimit"):
                with suppress(OSError, ValueError):
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
            output, errors = _collect(process, timeout)
        finally:
            # The whole group: kustomize starts git, helm and plugins.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode < 0 or b"fatal error: " in errors[:200]:
        raise OverLimit(f"was killed, or needed more than {MAX_MEMORY // 2**30} GiB of memory.")
    if process.returncode:
        raise ProgramFailed(errors.decode(errors="replace"), output)
    return output


def _started(command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise OutsideFailure(f"{Path(command[0]).name} cannot be started: {error.strerror}.") from None
    except ValueError:
        raise ProgramFailed("a name or a parameter holds a null character") from None


def _collect(process: "subprocess.Popen[bytes]", timeout: timedelta) -> tuple[bytes, bytes]:
    deadline, stop = time.monotonic() + timeout.total_seconds(), _stop.get()
    while not (stop and stop.is_set()):
        try:
            output, errors = process.communicate(timeout=0.1)
        except subprocess.TimeoutExpired as so_far:
            output, errors = so_far.stdout or b"", so_far.stderr or b""
        if len(output) + len(errors) > MAX_OUTPUT:
            raise ProgramFailed(f"its output is larger than the limit of {MAX_OUTPUT // 2**20} MiB")
        if process.returncode is not None:
            return output, errors
        if time.monotonic() > deadline:
            raise OverLimit(
                f"did not finish within {show_duration(timeout)}. Look for a server that does not answer, "
                "or raise `kustomize.timeout` or `helm.timeout`."
            )
    raise OutsideFailure("The render was interrupted.")


@contextmanager
def scratch_folder(subject: str) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="evenkeel-") as scratch:
            yield Path(scratch).resolve()
    except OSError as error:
        raise OutsideFailure(
            f"{subject}: cannot be copied to a temporary folder: {error.strerror}."
        ) from None


def write_files(root: Path, files: Mapping[str, bytes]) -> None:
    for folder in {(root / path).parent for path in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (root / path).write_bytes(content)
