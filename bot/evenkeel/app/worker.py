"""Runs the command that a batch of queued events calls for, as a job in a process of its own.

Planning then never holds up a reply, a job can be ended at its time limit, and one repo's job sees
neither another's token nor its cached renders.
"""

import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from prometheus_client import Counter, Histogram

from evenkeel.app.events import TIMER, QueuedEvent, Signal
from evenkeel.app.grants import granted_config, restrict
from evenkeel.app.logs import log_as_json
from evenkeel.app.settings import Grant, Secrets, ServerSettings
from evenkeel.fleet.workspace import Workspace
from evenkeel.forge.interface import Forge, ForgeError, Status
from evenkeel.forge.location import Location, connect_to
from evenkeel.model.base import show_duration
from evenkeel.model.config import Config
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure, Refusal
from evenkeel.proposals import intents, lifecycle, triggers
from evenkeel.proposals.commands.pull_requests import pass_without_config
from evenkeel.proposals.record import Intent
from evenkeel.render.disk import keeping

log = logging.getLogger(__name__)

# `/metrics` needs no token, so no label names a repo.
_JOBS = Counter("evenkeel_jobs", "Attempts at a job, by kind and outcome.", ["kind", "outcome"])
_JOB_SECONDS = Histogram(
    "evenkeel_job_seconds", "Time of an attempt.", ["kind"], buckets=(1, 3, 10, 30, 100, 300, 900, 1800)
)

Result = tuple[str, str]
"""The outcome, which is a decision, `refused`, `failed` or `interrupted`, and a sentence about it."""

_PRELOADED = ["evenkeel.app.preload", __name__, "evenkeel.forge.api", "git", "markdown_it"]
CONFIG_STATUS = "evenkeel/config"
CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Job:
    events: tuple[QueuedEvent, ...]
    """Of one repo and kind."""
    location: Location
    grant: Grant
    folder: Path
    token: str = field(repr=False)


class Worker:
    def __init__(self, settings: ServerSettings, secrets: Secrets, data: Path) -> None:
        self._settings, self._secrets, self._data = settings, secrets, data
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload([*_PRELOADED, f"evenkeel.forge.{settings.forge.kind}"])

    def run(self, events: Sequence[QueuedEvent]) -> str:
        first, started = events[0], time.monotonic()
        try:
            outcome, message = self._in_process(self._job(events))
        except (EvenkeelError, OSError) as error:
            outcome, message = _result_of(error)
        seconds = time.monotonic() - started
        _JOBS.labels(first.kind, outcome).inc()
        _JOB_SECONDS.labels(first.kind).observe(seconds)
        fields = {"repo": first.repo, "event": first.id, "outcome": outcome, "seconds": round(seconds, 2)}
        went_wrong = outcome in ("refused", "failed", "interrupted")
        log.log(logging.ERROR if went_wrong else logging.INFO, "%s", message, extra=fields)
        # The timer's next turn is a reconcile's second try.
        if outcome == "interrupted" and not (first.kind == "reconcile" and self._settings.reconcile_every):
            raise OutsideFailure(f"{first.id} was interrupted.")
        return outcome

    def _job(self, events: Sequence[QueuedEvent]) -> Job:
        repo = events[0].repo
        if repo not in self._settings.repos:
            raise EvenkeelError("The server's config no longer lists this repo.")
        grant, token = self._settings.repos[repo], self._secrets.forge_tokens[repo]()
        return Job(tuple(events), self._settings.location(repo), grant, self._data / "repos" / repo, token)

    def _in_process(self, job: Job) -> Result:
        limit = self._settings.limits.job_time
        ours, theirs = self._processes.Pipe()
        process = self._processes.Process(target=_child, args=(job, theirs))
        with ours:
            with theirs:
                process.start()
            try:
                if not ours.poll(limit.total_seconds()):
                    return "failed", f"The job took longer than `limits.job_time`, {show_duration(limit)}."
                result: Result = ours.recv()
                return result
            except EOFError:
                return "interrupted", "The job's process died. It may have run out of memory."
            finally:
                assert process.pid is not None
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.join()


def _child(job: Job, server: Connection) -> None:
    os.setsid()
    os.nice(10)
    watcher = threading.Thread(target=_end_with, args=(server,), daemon=True)
    watcher.start()
    log_as_json([job.token], repo=job.location.repo, event=job.events[0].id)
    try:
        outcome, message = _run(job)
    except (EvenkeelError, OSError) as error:
        outcome, message = _result_of(error)
    except Exception:
        log.exception("A bug in evenkeel ended the job.")
        outcome, message = "failed", "The job ended with a bug."
    with suppress(ConnectionError):
        server.send((outcome, message.replace(job.token, "***")))
    watcher.join()


def _end_with(server: Connection) -> None:
    """A job that outlived its server would run beside its own second try. git goes with it."""
    server.poll(None)
    os.killpg(0, signal.SIGKILL)


def _result_of(error: Exception) -> Result:
    if isinstance(error, ForgeError) and error.lasting:
        return "failed", str(error)
    return "interrupted" if isinstance(error, OutsideFailure | OSError) else "refused", str(error)


def _run(job: Job) -> Result:
    """Runs the command that the job's events call for."""
    first, forge = job.events[0], connect_to(job.location, lambda: job.token)
    with _checkout(forge, job.folder) as (root, commit), keeping(job.folder / "renders"):
        config = _config_at(root, commit, job.grant, forge)
        forge.auto_merge = config.forge.auto_merge
        # The life cycle reads the config again whenever the default branch has moved.
        within_grant = partial(restrict, root=root, grant=job.grant)
        context = lifecycle.open_repo(Workspace(root, config), forge=forge, restrict=within_grant)
        if first.kind == "comment":
            decision = lifecycle.handle_comment(context, first.number, first.comment_id)
        elif first.kind == "check":
            # The merge queue has the number 0, and goes first: its entries time out.
            for number in sorted({event.number for event in job.events}):
                if number:
                    decision = lifecycle.check_pull_request(context, number)
                else:
                    decision = lifecycle.check_merge_queue(context)
        elif first.kind == "reconcile":
            if any(event.key.startswith(TIMER) for event in job.events):
                _answer_missed_comments(context, forge, job.folder / "comments-read")
            decision = lifecycle.reconcile(context)
        else:
            signals = dict.fromkeys(signal for event in job.events for signal in event.signals)
            decision = _propose(context, [*signals])
    return str(decision.decision), " ".join(filter(None, (decision.rationale, decision.pr_url)))


def _propose(context: lifecycle.RepoContext, signals: list[Signal]) -> Decision:
    """Each sender finds the outcome on the dashboard. One's mistake does not cost the others theirs."""
    requests = [each.as_request() for each in signals if not each.is_report]
    tasks = [
        (intents.title(Intent(request=each)), partial(lifecycle.submit, context, each)) for each in requests
    ]
    if reports := [each.as_report() for each in signals if each.is_report]:
        tasks.append(("the latest reports and alerts", partial(triggers.propose, context, reports)))
    decision, outcomes, mistakes = Decision(), {}, []
    for title, task in tasks:
        try:
            decision = outcomes[title] = task()
        except (BadInput, Refusal) as error:
            outcomes[title] = Decision().blocked("bad-input", str(error).replace(f"{context.ws.root}/", ""))
            mistakes.append(str(error))
    triggers.note_outcomes(context, outcomes)
    if mistakes:
        raise BadInput("\n".join(mistakes))
    return decision


def _config_at(root: Path, commit: str, grant: Grant, forge: Forge) -> Config:
    """The repo's people cannot read the server's log, so a refused config shows on their commit."""
    try:
        config = granted_config(root, grant)
    except BadInput as error:
        forge.set_status(commit, Status(CONFIG_STATUS, "error", str(error).replace(f"{root}/", "")))
        pass_without_config(forge)
        raise
    if CONFIG_STATUS in forge.statuses(commit):
        forge.set_status(commit, Status(CONFIG_STATUS, "success", "The server accepts the config."))
    return config


def _answer_missed_comments(context: lifecycle.RepoContext, forge: Forge, bookmark: Path) -> None:
    """`bookmark` is dated to the last scan. Losing it costs only requests: no comment is answered twice."""
    started = time.time()
    since = datetime.fromtimestamp(bookmark.stat().st_mtime, UTC) - CLOCK_SKEW if bookmark.exists() else None
    triggers.answer_commands(context, forge, since)
    bookmark.touch()
    os.utime(bookmark, (started, started))


@contextmanager
def _checkout(forge: Forge, folder: Path) -> Iterator[tuple[Path, str]]:
    """The root and commit of the clone that is kept between jobs. Temporary files go into `folder` too."""
    root, in_use = folder / "clone", folder / "in-use"
    # A job that was killed may have left git's lock files or half a checkout.
    if in_use.exists():
        shutil.rmtree(folder)
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(folder / "tmp")
    in_use.touch()
    commit = triggers.update_clone(forge, root)
    try:
        yield root, commit
    except EvenkeelError:
        in_use.unlink()
        raise
    in_use.unlink()
