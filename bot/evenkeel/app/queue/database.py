"""Where the queue is kept."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from evenkeel.app.secrets import DATABASE_URL
from evenkeel.model.errors import BadInput, OutsideFailure


def database_address(given: str | None, data: Path) -> str:
    if given is None:
        path = data / "queue.sqlite"
        try:
            with closing(sqlite3.connect(path)) as connection:
                # The file remembers this. Without it, storing an event waits for every reader.
                connection.execute("PRAGMA journal_mode=WAL")
        except sqlite3.Error as error:
            raise OutsideFailure(f"{path}: cannot be opened as the queue: {error}.") from None
        return f"sqlite:///{path}"
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql") or not url.database:
        raise BadInput(
            f"{DATABASE_URL} must be postgresql://USER:PASSWORD@HOST/DATABASE, or unset for SQLite."
        )
    return url.set(drivername="postgresql").render_as_string(hide_password=False)
