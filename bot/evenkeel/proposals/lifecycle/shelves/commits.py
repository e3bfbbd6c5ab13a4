"""Finding a proposal's record among the commits of its branch."""

from evenkeel.model.record import Record
from evenkeel.model.record_text import from_trailer
from evenkeel.repo.git import Git

MAX_COMMITS_ON_TOP = 250


def record_under(git: Git, head: str, branch: str) -> Record | None:
    """The newest record below `head` that is about this branch. People may have added commits on top."""
    commit = git.commit_at(head)
    for _ in range(MAX_COMMITS_ON_TOP):
        if commit is None:
            break
        record = from_trailer(commit.message)
        if record and record.branch == branch:
            return record
        commit = git.commit_at(commit.parents[0]) if commit.parents else None
    return None


def is_own(git: Git, head: str, record: Record) -> bool:
    commit = git.commit_at(head)
    return commit is not None and (commit.tree, commit.parents) == (record.tree, (record.base,))
