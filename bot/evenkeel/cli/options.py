"""The flags that commands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from evenkeel.model.errors import BadInput

if TYPE_CHECKING:
    from pydantic import BaseModel

Request = TypeVar("Request", bound="BaseModel")
_FLAGS = {"clusters": "cluster", "regions": "region", "namespaces": "namespace"}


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


def from_flags(model: type[Request], asked: object) -> Request:
    """The request, or an error that names the flag as it is typed."""
    from evenkeel.model.documents import validate

    def as_flag(place: re.Match[str]) -> str:
        return f"--{_FLAGS.get(place[1], place[1]).replace('_', '-')}:"

    try:
        return validate(model, asked, "The flags")
    except BadInput as error:
        raise BadInput(re.sub(r"(?m)^The flags: (?:scope\.)?(\w+)[\w.]*:", as_flag, str(error))) from None
