"""What every store of proposals provides, and how runs at the same time take turns.

Checks are slow and hold no lock. So a run that wants to change a proposal takes the lock, reads the
proposal again, and goes on only if it is still as the run saw it. Otherwise the command starts again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime

from evenkeel.forge.interface import MergeMethod, MergeResult
from evenkeel.git.repository import Commit, Git
from evenkeel.git.tree import Tree
from evenkeel.model.decision import Decision
from evenkeel.model.errors import OutsideFailure
from evenkeel.proposals.proposal import Proposal
from evenkeel.proposals.record import Record, Standing, from_trailer

MAX_COMMITS_ON_TOP = 250


class ConcurrentRun(OutsideFailure):
    """A proposal has appeared or changed since this run read them. The command must start again."""

    def __init__(self) -> None:
        super().__init__("Other runs of evenkeel keep opening or changing proposals. Try again.")


@dataclass(frozen=True)
class Base:
    branch: str
    commit: str


class ProposalStore(ABC):
    _compared: set[str] | None = None
    """While this run has the lock, the ids of the proposals that it has read again."""

    @contextmanager
    def locked(self, *unchanged: Proposal, none_new: bool = False) -> Iterator[None]:
        """Keep other runs out. Calls may nest.

        Raises `ConcurrentRun` if one of these proposals has changed or, with `none_new`, if one was opened.
        """
        if self._compared is None:
            with self._lock(self._require_none_new if none_new else lambda: None):
                self._compared = set()
                try:
                    with self.locked(*unchanged, none_new=none_new):
                        yield
                finally:
                    self._compared = None
            return
        if none_new:
            self._require_none_new()
        for proposal in unchanged:
            if proposal.record.id not in self._compared and self._has_changed(proposal):
                raise ConcurrentRun
            self._compared.add(proposal.record.id)
        yield

    @abstractmethod
    def _lock(self, while_waiting: Callable[[], None]) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _has_changed(self, proposal: Proposal) -> bool:
        """Whether it was merged, closed, rebuilt or given another standing since it was read."""

    @abstractmethod
    def _require_none_new(self) -> None:
        """Raises `ConcurrentRun` if a proposal was opened since the listing."""

    @abstractmethod
    def base(self, about: str | None = None) -> Base:
        """Today's base. `about` names the proposal that the command concerns."""

    @abstractmethod
    def proposals(self, base: Base, since: datetime) -> list[Proposal]:
        """All that are open, and those that ended since then; oldest first."""

    @abstractmethod
    def find(self, base: Base, name: str) -> Proposal | None:
        """The proposal with this number, address or branch, however old it is."""

    @abstractmethod
    def names_in_use(self) -> set[str]:
        """Branches that a new proposal must not take, as of the last listing."""

    @abstractmethod
    def publish(self, old: Proposal | None, record: Record, commit: str, evidence: Decision) -> Proposal:
        """Open a proposal, or replace the commit of `old`. If opening fails, no branch is left."""

    @abstractmethod
    def save(self, proposal: Proposal, standing: Standing, evidence: Decision | None = None) -> Proposal: ...

    @abstractmethod
    def withdraw(self, proposal: Proposal, standing: Standing) -> Proposal:
        """Close it and delete its branch. Repeating it finishes what an interrupted run began."""

    @abstractmethod
    def merge(self, proposal: Proposal, base: Base, tree: Tree, method: MergeMethod | None) -> MergeResult:
        """Merge exactly `proposal.head`, which gives `tree` on this base. The caller has the lock."""


def record_under(git: Git, head: str, branch: str) -> Record | None:
    commit = commit_under(git, head, branch)
    return from_trailer(commit.message) if commit else None


def commit_under(git: Git, head: str, branch: str) -> Commit | None:
    """The newest commit below `head` with a record of this branch. People may have added commits on top."""
    commit = git.commit_at(head)
    for _ in range(MAX_COMMITS_ON_TOP):
        if commit is None or ((record := from_trailer(commit.message)) and record.branch == branch):
            return commit
        commit = git.commit_at(commit.parents[0]) if commit.parents else None
    return None


def is_own(git: Git, head: str, record: Record) -> bool:
    commit = git.commit_at(head)
    return commit is not None and (commit.tree, commit.parents) == (record.tree, (record.base,))
