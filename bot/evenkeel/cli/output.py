"""Prints results in the format that `--output` asks for."""

import codecs
import io
import os
import sys
from collections.abc import Iterable
from typing import Literal

from evenkeel.model.base import Frozen
from evenkeel.model.decision import Decision

Format = Literal["text", "json", "markdown", "html"]
_STAND_INS = str.maketrans(
    {"→": "->", "…": "...", "█": "#", "▒": ":", "░": ".", "─": "-", "×": "x", "–": "-"}
)


def suit_locale() -> None:
    """Where the locale lacks a character, print an ASCII stand-in or an escape."""

    def stand_in(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        lacking = error.object[error.start : error.end].translate(_STAND_INS)
        return lacking.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("evenkeel", stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="evenkeel")


def print_as_utf8() -> None:
    """For JSON, Markdown and HTML, which are read by programs whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def print_decision(decision: Decision, output: Format, limit: float | None = None) -> None:
    """A page marks `limit` on its bars."""
    from evenkeel.proposals import text

    match output:
        case "json":
            print(decision.model_dump_json(indent=2))
        case "markdown":
            sys.stdout.write(text.body(decision, local=not decision.pr_url))
        case "html":
            from evenkeel.proposals.text.page import draw
            from evenkeel.proposals.text.view import view_of

            sys.stdout.write(draw(view_of(decision, "page", limit=limit)))
        case "text":
            wanted = sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
            sys.stdout.write(text.summary(decision, colour=wanted and not os.environ.get("NO_COLOR")))


def print_result(result: Frozen, lines: Iterable[str], output: Format) -> None:
    """For a result that is no decision. `lines` are its text form."""
    from evenkeel.proposals.text.escape import fenced, indented

    if output == "json":
        print(result.model_dump_json(indent=2))
    else:
        text = "\n".join(map(indented, lines))
        print(fenced(text) if output == "markdown" else text)
