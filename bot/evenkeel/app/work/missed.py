"""Commands whose webhook never arrived. Neither forge sends a failed delivery again by itself."""

import logging
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evenkeel.forge.interface import Forge, ForgeError
from evenkeel.proposals import lifecycle
from evenkeel.proposals.lifecycle.talk.syntax import parse

log = logging.getLogger(__name__)

MAX_AGE = timedelta(days=1)
"""An older command is no longer taken to be somebody's wish."""
OVERLAP = timedelta(minutes=5)
"""The forge's clock may differ from ours."""


def answer_missed_comments(desk: lifecycle.Desk, forge: Forge, bookmark: Path) -> None:
    """The time of the file `bookmark` only saves requests: a comment that has its answer gets no other."""
    now = datetime.now(UTC)
    since = now - MAX_AGE
    if bookmark.exists():
        since = max(since, datetime.fromtimestamp(bookmark.stat().st_mtime, UTC) - OVERLAP)
    for comment in forge.recent_comments(since):
        if parse(comment.body):
            try:
                lifecycle.handle_comment(desk, comment.number, comment.id)
            except ForgeError as error:
                # Such as a locked conversation, which must not stop every later turn of the timer.
                if not error.lasting:
                    raise
                log.error("%s cannot be answered: %s", comment.url, error)
    bookmark.touch()
    os.utime(bookmark, (now.timestamp(), now.timestamp()))
