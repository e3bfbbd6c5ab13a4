"""What a proposal needs from the place that hosts its repo, the same for GitHub and Gitea.

Every method may raise `ForgeError`. Passing faults are retried inside it, and no write is ever
doubled by a retry. After an error a write may still have happened: read before writing again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Literal, Protocol

from evenkeel.model.errors import OutsideFailure

MAX_BODY = 65_536
"""Characters in the body of a pull request, an issue or a comment."""

MergeMethod = Literal["merge", "squash", "rebase"]
Reaction = Literal["eyes", "+1", "-1", "confused", "rocket"]
StatusState = Literal["success", "pending", "failure", "error"]
Listing = Literal["open", "closed", "all"]


class ForgeError(OutsideFailure):
    """The forge refused, or could not be reached. `status` is None where no reply came."""

    def __init__(self, message: str, status: int | None = None, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """The forge's own words."""

    @property
    def lasting(self) -> bool:
        """Whether the same request would be refused again."""
        return self.status is not None and self.status < 500 and self.status not in (405, 409, 429)


class Permission(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


@dataclass(frozen=True)
class Account:
    login: str
    bot: bool = False
    """A GitHub App or Gitea's Actions user. A token of an ordinary account is not a bot."""


@dataclass(frozen=True)
class Repository:
    name: str
    """`owner/name`."""
    url: str
    default_branch: str
    merge_methods: tuple[MergeMethod, ...]
    """The allowed ones, the preferred first."""
    auto_merge: bool
    """Whether a merge can be left to happen once protection is satisfied."""


@dataclass(frozen=True)
class GitAccess:
    url: str
    """Holds no credentials, so it is safe in argv and logs."""
    environ: Mapping[str, str] = field(repr=False)
    """Add to git's environment. It carries the token, for this URL alone."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    title: str
    body: str
    author: Account
    state: Literal["open", "closed", "merged"]
    base: str
    head: str
    """The branch's name, also after the branch was deleted."""
    head_repo: str | None
    """`owner/name`, which differs from `Repository.name` for a fork. None for a deleted fork."""
    head_sha: str
    merge_commit: str | None
    """Once merged: the merge commit, the squashed commit, or the last of the rebased commits."""
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    merged_at: datetime | None = None
    draft: bool = False


@dataclass(frozen=True)
class Commit:
    sha: str
    message: str


class MergeOutcome(StrEnum):
    MERGED = "merged"
    """Also where that very commit had been merged already."""
    HEAD_MOVED = "head_moved"
    PROTECTED = "protected"
    CONFLICT = "conflict"
    CLOSED = "closed"
    AUTO_MERGE = "auto_merge"
    """The forge will merge once protection is satisfied, even after a later push: cancel it then."""
    QUEUED = "queued"


@dataclass(frozen=True)
class MergeResult:
    outcome: MergeOutcome
    commit: str | None = None
    """As `PullRequest.merge_commit`."""
    reason: str = ""
    """The forge's own words. Outside text: escape it."""


@dataclass(frozen=True)
class Comment:
    id: int
    number: int
    """Of the pull request or issue."""
    author: Account
    body: str
    url: str
    created_at: datetime
    updated_at: datetime
    edited: bool


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    title: str
    body: str
    author: Account
    open: bool


@dataclass(frozen=True)
class Status:
    context: str
    state: StatusState
    description: str = ""
    """Cut to 140 characters."""
    url: str | None = None


@dataclass(frozen=True)
class Right:
    name: str
    granted: bool | None
    """None where the forge will not say without a write."""
    fix: str


class Forge(Protocol):
    """One hosted repo, seen with one token. Logins and repo names compare without letter case."""

    def me(self) -> Account:
        """The author of what this token writes."""

    def repository(self) -> Repository: ...

    def git_access(self) -> GitAccess:
        """Ask before each fetch or push: an App's token expires."""

    def rights(self) -> tuple[Right, ...]:
        """What the token may do, found without changing anything."""

    def pull_requests(
        self, state: Listing = "open", *, branch_prefix: str = "", since: datetime | None = None
    ) -> list[PullRequest]:
        """Highest number first, forks included. `closed` includes merged; `since` is of the last update."""

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """The open one from this repo's own `branch`, or else the newest."""

    def pull_request(self, number: int) -> PullRequest | None:
        """None also where the number is an issue's."""

    def open_pull_request(self, *, head: str, base: str, title: str, body: str) -> PullRequest:
        """Where one is open for `head` already, returns that one as it is."""

    def edit_pull_request(
        self, number: int, *, title: str | None = None, body: str | None = None
    ) -> None: ...

    def close_pull_request(self, number: int) -> None:
        """Leaves the branch. Does nothing to one that is closed or merged."""

    def commits(self, number: int) -> list[Commit]:
        """The pull request's own commits, oldest first, also after a merge."""

    def merge(
        self,
        number: int,
        *,
        sha: str,
        method: MergeMethod,
        title: str | None = None,
        message: str | None = None,
        auto: bool = True,
    ) -> MergeResult:
        """Merge only if the head is `sha`, and never past protection, even with an administrator's token.

        With `auto`, a merge that must wait goes to the merge queue or auto-merge where the repo has them.
        """

    def cancel_auto_merge(self, number: int) -> None:
        """Also leaves the merge queue. Does nothing where no merge is waiting."""

    def comments(self, number: int) -> list[Comment]:
        """Of a pull request or an issue, oldest first."""

    def recent_comments(self, since: datetime) -> list[Comment]:
        """Written or edited since then, anywhere in the repo, oldest first."""

    def comment(self, comment_id: int) -> Comment | None: ...

    def add_comment(self, number: int, body: str) -> Comment: ...

    def edit_comment(self, comment_id: int, body: str) -> None: ...

    def react(self, comment_id: int, reaction: Reaction) -> None:
        """Repeating it changes nothing."""

    def reactions(self, comment_id: int) -> list[tuple[Account, str]]: ...

    def permission(self, login: str) -> Permission:
        """On this repo, from every source: ownership, teams and direct grants."""

    def in_team(self, login: str, team: str) -> bool:
        """`team` is `org/name`, or a name in the repo's organisation. Raises where it cannot be seen."""

    def set_status(self, sha: str, status: Status) -> None:
        """Writes nothing where the commit has that status already."""

    def statuses(self, sha: str) -> dict[str, Status]:
        """The latest of each context."""

    def own_issues(self, state: Listing = "open") -> list[Issue]:
        """Issues that `me()` opened, without pull requests, oldest first."""

    def find_issues(self, title: str) -> list[Issue]:
        """Open issues of exactly that title, oldest first. Anybody can open one: check the author."""

    def issue(self, number: int) -> Issue | None:
        """None also where the number is a pull request's."""

    def open_issue(self, *, title: str, body: str) -> Issue:
        """Where `me()` has an open issue of that title already, returns that one as it is."""

    def edit_issue(
        self, number: int, *, title: str | None = None, body: str | None = None, open: bool | None = None
    ) -> None: ...
