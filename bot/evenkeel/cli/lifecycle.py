"""`approve`, `abort`, `recheck`, `rollback` and `reconcile`."""

import re
from typing import Annotated

from evenkeel.cli.options import CommonFlags, Names, argument, flag, with_common_flags
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput

Proposal = Annotated[str, argument("PR-OR-BRANCH", "A pull request's number or address, or its branch.")]


@with_common_flags
def approve(
    flags: CommonFlags,
    proposal: Proposal,
    commit: Annotated[str | None, flag("--commit SHA", "Merge only if this is still the head.")] = None,
) -> Decision:
    """Check a proposal again, and merge it if nothing has changed.

    It merges only the commit that was reviewed, and never bypasses branch protection. Where the repo has
    auto-merge or a merge queue, the proposal is queued. The rules reference lists what stops it.
    """
    if commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", commit):
        raise BadInput(f"--commit: {commit[:80]!r} is not a commit's id, of at least 7 characters.")
    return _run("approve", flags, proposal, commit=commit)


@with_common_flags
def abort(flags: CommonFlags, proposal: Proposal) -> Decision:
    """Close a proposal and remember the refusal. After its merge, cancel what remains.

    It deletes the branch. After the merge it restores nothing.
    """
    return _run("abort", flags, proposal)


@with_common_flags
def recheck(flags: CommonFlags, proposal: Proposal) -> Decision:
    """Refresh a proposal's evidence and rebuild its branch.

    A proposal that is no longer needed is closed.
    """
    return _run("recheck", flags, proposal)


@with_common_flags
def rollback(
    flags: CommonFlags,
    proposal: Proposal,
    move: Annotated[Names, flag("--move ID", "Take back only this move. Repeatable.")] = None,
) -> Decision:
    """Propose the way back for a merged proposal."""
    return _run("rollback", flags, proposal, tuple(move or ()))


@with_common_flags
def reconcile(flags: CommonFlags) -> Decision:
    """Advance every proposal: recheck the open ones, verify the merged ones, open what follows.

    Run it on a schedule. It also runs every unattended policy, and keeps the dashboard. The exit code is 0
    whatever state the proposals are in: read `proposals` in its JSON.
    """
    from evenkeel.proposals import lifecycle

    return lifecycle.reconcile(flags.context(), accepted=flags.accepted, dry_run=flags.dry_run)


def _run(
    verb: str, flags: CommonFlags, proposal: str, moves: tuple[str, ...] = (), commit: str | None = None
) -> Decision:
    from evenkeel.proposals.lifecycle import Invocation, run

    invocation = Invocation(verb, None, flags.accepted, moves, commit, dry_run=flags.dry_run)
    return run(flags.context(), proposal, invocation)
