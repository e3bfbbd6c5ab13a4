"""The flags that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


Repo = Annotated[Path, typer.Option("--repo", metavar="DIR", help="The config repo.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The config, if not the repo's evenkeel.yaml.")
]
Output = Annotated[
    Format, typer.Option("--output", "-o", case_sensitive=False, help="How to print the result.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the diff and write nothing.")]
Accept = Annotated[
    list[str] | None, typer.Option("--accept", metavar="ID", help="Answer a question. Repeatable.")
]
Local = Annotated[bool, typer.Option("--local", help="Use no forge: a proposal is a local branch.")]
Reports = Annotated[
    list[Path] | None,
    typer.Option("--report", metavar="FILE", help="A capacity or leeway report. Repeatable."),
]
