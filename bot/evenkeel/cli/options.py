"""The flags that commands share, and how a function becomes a command that takes them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from evenkeel.cli.output import Format, print_as_utf8, print_decision
from evenkeel.fleet.workspace import Workspace, open_workspace
from evenkeel.model.base import Frozen
from evenkeel.model.decision import EXIT_CODES, Decision
from evenkeel.model.documents import validate
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import Request
from evenkeel.reports.reader import Report, read_report

if TYPE_CHECKING:
    from evenkeel.proposals.context import RepoContext

Model = TypeVar("Model", bound=Frozen)
Names = list[str] | None
"""The values of a flag that may be repeated."""


def flag(usage: str, meaning: str, **limits: Any) -> Any:
    """`usage` is as the help shows it, such as `--to CLUSTER`."""
    name, _, metavar = usage.partition(" ")
    return typer.Option(name, metavar=metavar or None, help=meaning, **limits)


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning)


_OUTPUT = typer.Option("--output", "-o", case_sensitive=False, help="The form of the result on stdout.")
_FLAG_OF_FIELD = {"clusters": "cluster", "regions": "region", "namespaces": "namespace"}


@dataclass
class CommonFlags:
    repo: Annotated[Path, flag("--repo DIR", "The config repo.")] = Path(".")
    config: Annotated[Path | None, flag("--config FILE", "The config, if not the repo's evenkeel.yaml.")] = (
        None
    )
    output: Annotated[Format, _OUTPUT] = "text"
    dry_run: Annotated[
        bool, flag("--dry-run", "Show the diff, with Secret values masked, and write nothing.")
    ] = False
    accept: Annotated[Names, flag("--accept ID", "Answer a question. Repeatable.")] = None
    local: Annotated[bool, flag("--local", "Use no forge: a proposal is a branch off the current one.")] = (
        False
    )
    own: dict[str, Any] = field(init=False)
    """The values of the command's other parameters, by name."""

    @property
    def accepted(self) -> tuple[str, ...]:
        return tuple(self.accept or ())

    def workspace(self) -> Workspace:
        return open_workspace(self.repo, self.config)

    def context(self) -> "RepoContext":
        from evenkeel.proposals.lifecycle import open_repo

        return open_repo(self.workspace(), local=self.local, config_file=self.config)

    def request(self, model: type[Model], **more: object) -> Model:
        """From the parameters that are named like its fields. An error names the flag as it was typed."""

        def as_flag(place: re.Match[str]) -> str:
            return f"--{_FLAG_OF_FIELD.get(place[1], place[1]).replace('_', '-')}:"

        asked = {name: value for name, value in self.own.items() if name in model.model_fields}
        try:
            return validate(model, asked | more, "The flags")
        except BadInput as error:
            raise BadInput(re.sub(r"(?m)^The flags: (?:scope\.)?(\w+)[\w.]*:", as_flag, str(error))) from None

    def preview(self, request: Request) -> Decision:
        from evenkeel.proposals.lifecycle import preview

        reports, ws = self._reports(), self.workspace()
        return preview(
            ws, request, reports=reports, accepted=self.accepted, local=self.local, diff=self.dry_run
        )

    def submit(self, request: Request) -> Decision:
        from evenkeel.proposals.lifecycle import submit

        reports = self._reports()
        return submit(self.context(), request, reports=reports, accepted=self.accepted, dry_run=self.dry_run)

    def _reports(self) -> Sequence[Report]:
        return [read_report(path) for path in self.own.get("reports") or ()]


def with_common_flags(command: Callable[..., Decision | None], *, html: bool = False) -> Callable[..., None]:
    """Give a command the common flags as `flags`, and print the decision that it returns."""
    common = dict(signature(CommonFlags).parameters)
    if not html:
        fewer = Annotated[Literal["text", "json", "markdown"], _OUTPUT]
        common["output"] = common["output"].replace(annotation=fewer)

    def run(**values: Any) -> None:
        flags = CommonFlags(**{name: values.pop(name) for name in common})
        flags.own = values
        if flags.output != "text":
            print_as_utf8()
        if decision := command(flags, **values):
            limit = flags.workspace().config.policy.high if flags.output == "html" else None
            print_decision(decision, flags.output, limit)
            raise typer.Exit(EXIT_CODES[decision.decision])

    _, *own = signature(command).parameters.values()
    run.__doc__ = command.__doc__
    run.__dict__["__signature__"] = Signature([*own, *common.values()])
    return run
