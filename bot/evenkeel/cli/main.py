"""Puts the commands together, and turns errors into a message and an exit code."""

import atexit
import gc
import importlib
import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from evenkeel.model.errors import BadInput, EvenkeelError, Refusal

COMMAND_MODULES = (
    "demo",
    "onboarding",
    "snapshot",
    "moves",
    "migrate",
    "planning",
    "lifecycle",
    "serve",
    "action",
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"evenkeel {version('evenkeel')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Rebalance a Kubernetes fleet with one proven pull request. Clusters are only ever read."""


def build_app() -> typer.Typer:
    # Typer's own tracebacks print local variables, which may hold a token.
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in COMMAND_MODULES:
        importlib.import_module(f"evenkeel.cli.{name}").register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    logger, handler = logging.getLogger("evenkeel"), logging.StreamHandler(sys.stderr)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    # Freeing the state of a fleet object by object would add seconds to the exit.
    atexit.register(gc.freeze)
    try:
        build_app()(args=arguments, prog_name="evenkeel")
    except (EvenkeelError, OSError) as error:
        from evenkeel.proposals.text.escape import printable

        print("error:", "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 3 if isinstance(error, Refusal) else 1)
    finally:
        logger.removeHandler(handler)
