"""The operator's config, version 1, and secrets: which repos are served, and what each may reach."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from evenkeel.forge.interface import forge_class
from evenkeel.forge.location import KINDS, REPO_NAME, Location, token_for
from evenkeel.model.base import Duration, Frozen, OneOrMany
from evenkeel.model.config import MAX_BYTES
from evenkeel.model.config.forge import ForgeKind, WebAddress
from evenkeel.model.config.planning import Names, Size
from evenkeel.model.documents import parse_settings, read_text
from evenkeel.model.errors import BadInput

_RepoName = Annotated[str, StringConstraints(pattern=f"^{REPO_NAME}$")]
WEBHOOK_SECRET = "EVENKEEL_WEBHOOK_SECRET"
APP_ID = "EVENKEEL_APP_ID"
APP_KEY = "EVENKEEL_APP_PRIVATE_KEY"
DATABASE_URL = "EVENKEEL_DATABASE_URL"
MIN_LENGTH = 16


class HostedAt(Frozen):
    kind: ForgeKind = "github"
    """A repo's own `forge.kind` and `forge.url` are ignored."""
    url: WebAddress = "https://github.com"
    """The forge's home page."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if "url" not in self.model_fields_set and self.url != forge_class(self.kind).PUBLIC_SERVER:
            raise ValueError(f"{forge_class(self.kind).__name__} needs `url`")
        return self


class KustomizeGrant(Frozen):
    flags: Names = ()
    """The words that the repo's `kustomize.flags` may hold. One that enables plugins or lifts the load
    restrictor lets the repo run code or read files on the server."""
    remote_bases: bool = False
    """Whether builds may fetch bases, files and charts, from any address that the server can reach."""
    only_charts_from: Annotated[tuple[str, ...], OneOrMany] = ()
    """Without `remote_bases`, charts may still be fetched from under these addresses, with the server's
    Helm logins."""


class Grant(Frozen):
    contexts: Names = ()
    """The kubeconfig contexts that the repo may read, or globs of them. `in-cluster` must be named."""
    prometheus: Annotated[tuple[WebAddress, ...], OneOrMany] = ()
    """The addresses that the repo's config may name as a `prometheus`. They get
    `EVENKEEL_PROMETHEUS_TOKEN`."""
    kustomize: KustomizeGrant = Field(default_factory=KustomizeGrant)
    repos: Annotated[tuple[str, ...], OneOrMany] = ()
    """The addresses under the config's `repos` that may be fetched, with the server's git credentials."""
    token_variable: str = Field("EVENKEEL_REPORT_TOKEN", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The environment variable with this repo's bearer token, to keep teams apart."""


class ServerLimits(Frozen):
    body: Size = Field(25 * 2**20, ge=1024, le=64 * 2**20)
    """The largest request, such as `25Mi`. A body must arrive within 30 s."""
    rate: float = Field(200, gt=0)
    """Events a second for one repo on one replica, from webhooks and from the token routes each. Five
    seconds' worth may come at once."""
    workers: int = Field(4, gt=0, le=256)
    """Repos that one replica works on at once."""
    job_time: Duration = Field(timedelta(minutes=15), ge=timedelta(seconds=1), le=timedelta(minutes=30))
    """How long one job may take, up to `30m`."""
    shutdown: Duration = timedelta(seconds=45)
    """How long running jobs get to finish after SIGTERM."""


_OrNothing = BeforeValidator(
    lambda value: {} if value is None else value, json_schema_input_type=Grant | None
)


class ServerSettings(Frozen):
    version: Literal[1]
    """Always 1."""
    forge: HostedAt = Field(default_factory=HostedAt)
    repos: dict[_RepoName, Annotated[Grant, _OrNothing]] = Field(min_length=1)
    """By `owner/name`. Events for any other repo are dropped. A repo that is listed with nothing may read
    only its own snapshots."""
    reconcile_every: Duration = timedelta(minutes=5)
    """The timer, which answers commands of the last 24 hours whose webhook was lost, and then runs
    `reconcile`. 0 turns it off."""
    burst: Duration = Field(timedelta(seconds=30), le=timedelta(hours=1))
    """How long a report waits for others to join it in one pull request."""
    limits: ServerLimits = Field(default_factory=ServerLimits)

    @model_validator(mode="after")
    def _names_each_repo_once(self) -> Self:
        if len({name.lower() for name in self.repos}) < len(self.repos):
            raise ValueError("`repos` names one repo twice, in different letter case")
        return self

    def repo_named(self, name: str) -> str | None:
        """The repo's name in the letter case of `repos`, or None if it is not served."""
        return next((known for known in self.repos if known.lower() == name.lower()), None)

    def location(self, repo: str) -> Location:
        return Location(self.forge.kind, self.forge.url, repo)


def load_settings(path: Path) -> ServerSettings:
    return parse_settings(ServerSettings, read_text(path, MAX_BYTES), str(path))


@dataclass(frozen=True, repr=False)
class Secrets:
    """They come from the environment, and the App does not start without them."""

    webhook: str
    report_tokens: Mapping[str, str]
    """By repo, as are `forge_tokens`."""
    forge_tokens: Mapping[str, Callable[[], str]]
    database_url: str | None
    values: tuple[str, ...]
    """What must never be logged."""


def take_secrets(settings: ServerSettings, environ: MutableMapping[str, str]) -> Secrets:
    """Removes them from `environ`, so that no job, and nothing that a job runs, inherits them."""
    shared = sorted({WEBHOOK_SECRET, *(grant.token_variable for grant in settings.repos.values())})
    tokens = (name for kind in KINDS for name in forge_class(kind).TOKEN_VARIABLES)
    names = (*shared, APP_ID, APP_KEY, DATABASE_URL, *tokens)
    taken = {name: environ.pop(name, "").strip() for name in dict.fromkeys(names)}
    problems = [
        f"Set {name} to a random text of at least {MIN_LENGTH} characters, as from `openssl rand -hex 32`."
        for name in shared
        if len(taken[name]) < MIN_LENGTH
    ]
    if not problems and [taken[name] for name in shared].count(taken[WEBHOOK_SECRET]) > 1:
        problems.append(f"A report token equals {WEBHOOK_SECRET}, so whoever reports could sign webhooks.")
    try:
        forge_tokens = _forge_tokens(settings, taken)
    except BadInput as error:
        problems.append(str(error))
    if problems:
        raise BadInput("\n".join(problems))
    return Secrets(
        webhook=taken[WEBHOOK_SECRET],
        report_tokens={repo: taken[grant.token_variable] for repo, grant in settings.repos.items()},
        forge_tokens=forge_tokens,
        database_url=taken[DATABASE_URL] or None,
        values=tuple(value for name, value in taken.items() if value and name != APP_ID),
    )


def _forge_tokens(settings: ServerSettings, taken: Mapping[str, str]) -> dict[str, Callable[[], str]]:
    from evenkeel.forge.github_app import InstallationToken

    kind = settings.forge.kind
    if kind == "github" and taken[APP_ID] and taken[APP_KEY]:
        # Some stores of secrets keep a key on one line.
        app = taken[APP_ID], taken[APP_KEY].replace("\\n", "\n")
        return {repo: InstallationToken(settings.location(repo), *app) for repo in settings.repos}
    variables = forge_class(kind).TOKEN_VARIABLES
    half_an_app = kind == "github" and (taken[APP_ID] or taken[APP_KEY])
    if half_an_app or not any(taken[name] for name in variables):
        as_an_app = f"both {APP_ID} and {APP_KEY}, or only " if kind == "github" else ""
        raise BadInput(f"Set {as_an_app}{variables[0]}.")
    token = token_for(kind, taken)
    return dict.fromkeys(settings.repos, lambda: token)
