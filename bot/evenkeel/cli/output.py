"""Prints a decision and ends the command with its exit code."""

import sys
from typing import TYPE_CHECKING, NoReturn

import typer

from evenkeel.cli.options import Format

if TYPE_CHECKING:
    from evenkeel.model.decision import Decision


def finish(decision: "Decision", output: Format) -> NoReturn:
    from evenkeel.model.decision import EXIT_CODES
    from evenkeel.proposals import text

    match output:
        case Format.json:
            sys.stdout.write(decision.model_dump_json(indent=2) + "\n")
        case Format.markdown:
            proposed = bool(decision.branch)
            sys.stdout.write(text.body(decision, local=not decision.pr_url, commands=proposed))
        case Format.text:
            sys.stdout.write(text.summary(decision))
    raise typer.Exit(EXIT_CODES[decision.decision])
