"""`check` and `move`."""

from pathlib import Path
from typing import Annotated

import typer

from evenkeel.cli.options import Accept, ConfigFile, DryRun, Format, Local, Output, Repo
from evenkeel.cli.output import finish

Workloads = Annotated[
    list[str], typer.Argument(metavar="NS/NAME...", help="NS/KIND/NAME where kinds share a name.")
]
Source = Annotated[str, typer.Option("--from", metavar="CLUSTER", help="Where the workloads run now.")]


def register(app: typer.Typer) -> None:
    app.command()(check)
    app.command()(move)


def check(
    workloads: Workloads,
    source: Source,
    target: Annotated[str, typer.Option("--to", metavar="CLUSTER", help="Where they would go.")],
    repo: Repo = Path("."),
    config: ConfigFile = None,
    output: Output = Format.text,
    dry_run: DryRun = False,
    accept: Accept = None,
    local: Local = False,
) -> None:
    """Check that the target can host the workloads and the source can release them."""
    from evenkeel import api

    decision = api.check(
        workloads,
        source=source,
        target=target,
        repo=repo,
        config=config,
        accept=accept or (),
        local=local,
        dry_run=dry_run,
    )
    finish(decision, output)


def move(
    workloads: Workloads,
    source: Source,
    target: Annotated[
        str | None, typer.Option("--to", metavar="CLUSTER", help="Where they go. Left out, the best cluster.")
    ] = None,
    repo: Repo = Path("."),
    config: ConfigFile = None,
    output: Output = Format.text,
    dry_run: DryRun = False,
    accept: Accept = None,
    local: Local = False,
) -> None:
    """Check, edit, prove, and open one pull request."""
    from evenkeel import api

    decision = api.move(
        workloads,
        source=source,
        target=target,
        repo=repo,
        config=config,
        accept=accept or (),
        local=local,
        dry_run=dry_run,
    )
    finish(decision, output)
