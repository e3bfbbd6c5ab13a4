"""The Python API. Import its functions, and their types, from `evenkeel` itself."""

import gc
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from evenkeel.fleet.workspace import open_workspace
from evenkeel.model.decision import Decision
from evenkeel.model.documents import validate
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import diffing, lifecycle
from evenkeel.reports.reader import read_report

AnyPath = str | PathLike[str]

_running = threading.RLock()


@contextmanager
def _in_turn() -> Iterator[None]:
    """A config's `kinds` hold for the whole process, so calls from several threads must not overlap."""
    with _running:
        try:
            yield
        finally:
            # Trees and cluster states hold cycles, which `collector_paused` hides from the usual passes.
            gc.collect()


@_in_turn()
def check(
    workloads: str | Iterable[str],
    *,
    source: str,
    target: str | None = None,
    replicas: int | None = None,
    pool: str | None = None,
    staged: bool | None = None,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    accept: str | Iterable[str] = (),
    local: bool = False,
    dry_run: bool = False,
) -> Decision:
    """Say whether the workloads could move. Writes nothing; `dry_run` adds `Decision.diff`.

    A red or unknown result is returned. Bad input raises `BadInput`, and a failure of git, kustomize or
    the forge raises `OutsideFailure`.
    """
    ws = _open(repo, config, local).ws
    request = _request(workloads, source=source, target=target, replicas=replicas, pool=pool, staged=staged)
    return lifecycle.preview(ws, request, accepted=_several(accept), local=local, diff=dry_run)


@_in_turn()
def diff(
    *,
    base: str | None = None,
    head: str | None = None,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    accept: str | Iterable[str] = (),
) -> Decision:
    """Judge what merging `head` into `base` does to each cluster. Writes nothing, and needs no forge.

    Left out, `head` is the working tree, and `base` the commit at which it left the default branch.
    """
    return diffing.diff(_open(repo, config, True).ws, base, head, _several(accept)).decision


@_in_turn()
def move(
    workloads: str | Iterable[str],
    *,
    source: str,
    target: str | None = None,
    replicas: int | None = None,
    pool: str | None = None,
    staged: bool | None = None,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    accept: str | Iterable[str] = (),
    local: bool = False,
    dry_run: bool = False,
) -> Decision:
    """Check, edit and prove the move. If it may proceed, open or update its one pull request.

    `replicas` shifts only so many, and `pool` moves to that node pool of `source`.
    With `local` the proposal is a branch, and with `dry_run` it is only `Decision.diff`.
    """
    request = _request(workloads, source=source, target=target, replicas=replicas, pool=pool, staged=staged)
    return lifecycle.submit(_open(repo, config, local), request, accepted=_several(accept), dry_run=dry_run)


@_in_turn()
def copy(
    workloads: str | Iterable[str],
    *,
    source: str,
    target: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    accept: str | Iterable[str] = (),
    local: bool = False,
    dry_run: bool = False,
) -> Decision:
    """As `move`, but `source` keeps its own."""
    request = _request(workloads, source=source, target=target, copy=True)
    return lifecycle.submit(_open(repo, config, local), request, accepted=_several(accept), dry_run=dry_run)


@_in_turn()
def rightsize(
    reports: AnyPath | Iterable[AnyPath] = (),
    *,
    clusters: str | Iterable[str] = (),
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    accept: str | Iterable[str] = (),
    local: bool = False,
    dry_run: bool = False,
) -> Decision:
    """Fit requests to use, in one pull request. Without KRR's `reports`, Prometheus and VPAs are asked."""
    paths = [reports] if isinstance(reports, str | PathLike) else reports
    request = PlanRequest(objective="rightsize", clusters=tuple(sorted(set(_several(clusters)))))
    context, read = _open(repo, config, local), [read_report(Path(each)) for each in paths]
    return lifecycle.submit(context, request, reports=read, accepted=_several(accept), dry_run=dry_run)


def _open(repo: AnyPath, config: AnyPath | None, local: bool) -> lifecycle.RepoContext:
    config_file = Path(config) if config else None
    return lifecycle.open_repo(open_workspace(Path(repo), config_file), local=local, config_file=config_file)


def _several(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _request(workloads: str | Iterable[str], **asked: object) -> MoveRequest:
    if not (names := _several(workloads)):
        raise BadInput("Name at least one workload, as NS/NAME.")
    return validate(MoveRequest, asked | {"workloads": names}, "The request")
