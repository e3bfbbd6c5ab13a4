"""From events to the use case that they ask for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from evenkeel.app.events import TIMER, Event
from evenkeel.app.settings import Grant
from evenkeel.app.work.checkout import checkout
from evenkeel.app.work.confinement import confine, confined_config
from evenkeel.app.work.missed import answer_missed_comments
from evenkeel.forge import connect_to
from evenkeel.forge.interface import Forge, Status
from evenkeel.forge.location import Location
from evenkeel.model.config import Config
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.workspace import Workspace
from evenkeel.reports import Report

log = logging.getLogger(__name__)

CONFIG_STATUS = "evenkeel/config"


@dataclass(frozen=True)
class Job:
    events: tuple[Event, ...]
    """Of one repo and kind."""
    location: Location
    grant: Grant
    folder: Path
    token: str = field(repr=False)


def carry_out(job: Job) -> tuple[str, str]:
    """The decision, and a sentence for the log."""
    first, forge = job.events[0], connect_to(job.location, lambda: job.token)
    with checkout(forge, job.folder) as (root, commit):
        config = _config_at(root, commit, job.grant, forge)
        if config.forge.auto_merge is not None:
            forge = connect_to(job.location, lambda: job.token, auto_merge=config.forge.auto_merge)
        # The life cycle reads the config again whenever the default branch has moved.
        within_grant = partial(confine, root=root, grant=job.grant)
        desk = lifecycle.open_desk(Workspace(root, config), forge=forge, confine=within_grant)
        if first.kind == "comment":
            decision = lifecycle.handle_comment(desk, first.number, first.comment_id)
        elif first.kind == "reconcile":
            if any(event.key.startswith(TIMER) for event in job.events):
                answer_missed_comments(desk, forge, job.folder / "comments-read")
            decision = lifecycle.reconcile(desk)
        else:
            signals = dict.fromkeys(signal for event in job.events for signal in event.signals)
            decision = _propose(desk, [signal.as_report() for signal in signals])
    return str(decision.decision), " ".join(filter(None, (decision.rationale, decision.pr_url)))


def _config_at(root: Path, commit: str, grant: Grant, forge: Forge) -> Config:
    """The repo's people cannot read the server's log, so a refused config shows on their commit."""
    try:
        config = confined_config(root, grant)
    except BadInput as error:
        forge.set_status(commit, Status(CONFIG_STATUS, "error", str(error).replace(f"{root}/", "")))
        raise
    if CONFIG_STATUS in forge.statuses(commit):
        forge.set_status(commit, Status(CONFIG_STATUS, "success", "The server accepts the config."))
    return config


def _propose(desk: lifecycle.Desk, reports: Sequence[Report]) -> Decision:
    def is_usable(report: Report) -> bool:
        try:
            lifecycle.preview(desk, PlanRequest(), reports=[report])
        except BadInput as error:
            log.error("Left out: %s", error)
            return False
        return True

    try:
        return lifecycle.submit(desk, PlanRequest(), reports=reports)
    except BadInput:
        # One sender's mistake, such as a report that is too old, must not cost the others theirs.
        usable = list(filter(is_usable, reports)) if len(reports) > 1 else []
        if len(usable) in (0, len(reports)):
            raise
        return lifecycle.submit(desk, PlanRequest(), reports=usable)
