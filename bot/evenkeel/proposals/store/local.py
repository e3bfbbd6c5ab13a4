"""Proposals as branches of the user's own repo.

The commits say what is proposed and what is merged. A ref under `refs/evenkeel/` adds what they cannot:
refusals, and how verification went.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from functools import cache

from evenkeel.forge.interface import MergeMethod, MergeOutcome, MergeResult
from evenkeel.git.checkout import advance
from evenkeel.git.locks import clone_lock
from evenkeel.git.repository import HEADS, Git
from evenkeel.git.tree import Tree
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.proposals.proposal import MERGED, OPEN, WITHDRAWN, Fact, Proposal, updated_from
from evenkeel.proposals.record import (
    BRANCH_PREFIX,
    TRAILER,
    Entry,
    Record,
    Standing,
    from_trailer,
    pack,
    unpack,
)
from evenkeel.proposals.store.protocol import Base, ConcurrentRun, ProposalStore, is_own, record_under

ENTRIES = "refs/evenkeel/"


class BranchStore(ProposalStore):
    def __init__(self, git: Git, clock: Callable[[], datetime]) -> None:
        self.git, self.clock = git, clock
        self._base_branch = ""
        self._refs: dict[str, str] = {}
        """As they were last read or written."""
        self._listed: dict[str, str] = {}
        """The branches that this run's drafts know of."""
        # These are asked only about object ids, so their answers do not change.
        self._mainline = cache(self._first_parents)
        self._entry = cache(lambda blob: unpack(Entry, git.load(blob).decode(errors="replace")))

    def base(self, about: str | None = None) -> Base:
        branch, refs = self.git.current_branch(), self._read_refs()
        tip = self._branches().get(about or "")
        record = record_under(self.git, tip, about) if about and tip else None
        # A proposal belongs to the branch that it was made from, whatever is checked out by now.
        if record and (about == branch or HEADS + record.base_branch in refs):
            branch = record.base_branch
        if (commit := self._tip(branch)) is None:
            raise BadInput(f"{self.git.root}: the branch {branch} has no commit. Commit the config first.")
        return Base(branch, commit)

    def proposals(self, base: Base, since: datetime) -> list[Proposal]:
        self._base_branch, self._listed = base.branch, self._branches()
        return [
            proposal
            for proposal in self._all(base)
            if (proposal.standing.since or since) >= since
            and (proposal.is_merged or proposal.record.base_branch == base.branch)
        ]

    def find(self, base: Base, name: str) -> Proposal | None:
        return next((each for each in reversed(self._all(base)) if each.record.branch == name), None)

    def names_in_use(self) -> set[str]:
        return {*self._branches(), *(entry.record.branch for entry in self._entries().values())}

    def publish(self, old: Proposal | None, record: Record, commit: str, evidence: Decision) -> Proposal:
        if old and self.git.checked_out(record.branch):
            raise BadInput(
                f"{record.branch} is checked out, so it cannot be rebuilt. Switch to another branch."
            )
        with self.locked(*filter(None, [old]), none_new=True):
            self._set_ref(HEADS + record.branch, commit, old.head if old else None)
        self._listed[record.branch] = commit
        return Proposal(record, Standing(head=commit), commit, own=True, stored=Standing(head=commit))

    def _require_none_new(self) -> None:
        self._read_refs()
        if self._branches().items() - self._listed.items():
            raise ConcurrentRun

    def _lock(self, while_waiting: Callable[[], None]) -> AbstractContextManager[None]:
        return clone_lock(self.git)

    def _has_changed(self, proposal: Proposal) -> bool:
        self._read_refs()
        base = Base(self._base_branch, self._tip(self._base_branch) or proposal.record.base)
        today = (each for each in self._all(base) if each.record.id == proposal.record.id)
        seen = (proposal.stored, proposal.is_open, proposal.is_merged)
        return seen not in ((each.stored, each.is_open, each.is_merged) for each in today)

    def save(self, proposal: Proposal, standing: Standing, evidence: Decision | None = None) -> Proposal:
        if standing != proposal.stored:
            ref = ENTRIES + proposal.record.id
            blob = self.git.store(pack(Entry(record=proposal.record, standing=standing)).encode())
            with self.locked(proposal):
                self._set_ref(ref, blob, self._refs.get(ref))
        return replace(proposal, standing=standing, stored=standing)

    def withdraw(self, proposal: Proposal, standing: Standing) -> Proposal:
        proposal = self.save(proposal, standing.model_copy(update={"head": proposal.head}))
        branch = proposal.record.branch
        # No pull request keeps a person's commits here, so their branch has to.
        if proposal.has_branch and proposal.own and not self.git.checked_out(branch):
            self._set_ref(HEADS + branch, None, proposal.head)
            return replace(proposal, has_branch=False)
        return proposal

    def merge(self, proposal: Proposal, base: Base, tree: Tree, method: MergeMethod | None) -> MergeResult:
        git, commit = self.git, proposal.head
        is_on_base = proposal.own and proposal.record.base == base.commit
        if not is_on_base and not git.is_ancestor(base.commit, commit):
            merged = git.write_tree(Tree.at(git.root, base.commit), tree)
            commit = git.write_commit(merged, [base.commit, commit], f"Merge {proposal.record.branch}\n")
        try:
            advance(git, base.branch, commit, base.commit)
        except Refusal as refusal:
            return MergeResult(MergeOutcome.CONFLICT, reason=str(refusal))
        return MergeResult(MergeOutcome.MERGED, commit)

    def _read_refs(self) -> dict[str, str]:
        self._refs = self.git.refs("refs/")
        return self._refs

    def _set_ref(self, ref: str, new: str | None, expected: str | None) -> None:
        self.git.set_ref(ref, new, expected)
        self._refs = {name: sha for name, sha in (self._refs | {ref: new}).items() if sha}

    def _tip(self, branch: str) -> str | None:
        return self._refs.get(HEADS + branch) or self.git.tip(branch)

    def _branches(self) -> dict[str, str]:
        ours = (ref for ref in self._refs if ref.startswith(HEADS + BRANCH_PREFIX))
        return {ref.removeprefix(HEADS): self._refs[ref] for ref in ours}

    def _entries(self) -> dict[str, Entry]:
        entries = (self._entry(blob) for ref, blob in self._refs.items() if ref.startswith(ENTRIES))
        return {entry.record.id: entry for entry in entries if entry}

    def _all(self, base: Base) -> list[Proposal]:
        git, entries, branches = self.git, self._entries(), self._branches()
        records = {each: entry.record for each, entry in entries.items()}
        heads, landings = {}, {}
        for branch, tip in branches.items():
            if record := record_under(git, tip, branch):
                records[record.id], heads[record.id] = record, tip
        for sha in git.history("--reverse", "--fixed-strings", f"--grep={TRAILER}", base.commit):
            commit = git.commit_at(sha)
            if commit and (record := from_trailer(commit.message)):
                records[record.id], landings[record.id] = record, sha
        for record in (records[each] for each in heads.keys() - landings.keys()):
            is_in_doubt = record.base_branch == base.branch and record.base not in self._mainline(base.commit)
            if is_in_doubt and not git.is_ancestor(record.base, base.commit) and git.is_shallow():
                raise BadInput(
                    f"{git.root}: is a shallow clone, and lacks where {record.branch} began. "
                    "Run `git fetch --unshallow`."
                )
        proposals = [
            self._proposal(base, record, entries.get(each), heads.get(each), landings.get(each))
            for each, record in records.items()
            if record.branch != base.branch
        ]
        return sorted(filter(None, proposals), key=self._age)

    def _proposal(
        self, base: Base, record: Record, entry: Entry | None, tip: str | None, landing: str | None
    ) -> Proposal | None:
        git, mainline = self.git, self._mainline(base.commit)
        stored = entry.standing if entry else Standing()
        own = tip is not None and is_own(git, tip, record)
        if own and stored.state in OPEN and stored.head != tip:
            stored = Standing(head=tip)
        if tip and not landing:
            landing = self._copy_on(base, record, tip)
        if not landing and stored.state in MERGED and not tip:
            return None
        landed = landing and (
            mainline.get(tip or "") or mainline.get(landing) or self._brought_in_by(base, landing)
        )
        kept = stored.state in WITHDRAWN and stored.head == tip
        fact: Fact = "merged" if landed else "open" if tip and not kept else "closed"
        # A fast-forward leaves no date, so a merge that nobody noted counts from when it is first seen.
        commit = git.commit_at(landed) if landed and not (tip and stored.state in OPEN) else None
        standing = updated_from(fact, stored, since=commit.committed if commit else self.clock())
        head = tip or landing or stored.head or record.base
        return Proposal(record, standing, head, own, tip is not None, stored, landed)

    def _copy_on(self, base: Base, record: Record, tip: str) -> str | None:
        """A commit of the base with the same diff: the branch was squashed under another message."""
        if record.base == base.commit:
            return None
        marked = self.git.history("--cherry-mark", "--left-only", "--no-merges", f"{base.commit}...{tip}")
        return next((sha[1:] for sha in marked if sha.startswith("=")), None)

    def _first_parents(self, tip: str) -> dict[str, str]:
        """The base's own commits and the heads that they merged, each with the commit that brought it in."""
        listing = self.git.run("rev-list", "--first-parent", "--parents", tip, "--")
        commits = [row.split() for row in listing.splitlines()]
        return {each: commit[0] for commit in commits for each in (commit[0], *commit[2:])}

    def _brought_in_by(self, base: Base, sha: str) -> str | None:
        """The oldest commit on the base's first-parent history that is `sha` or descends from it."""
        commit = self.git.commit_at(sha)
        bounds = [f"^{parent}" for parent in commit.parents if self.git.commit_at(parent)] if commit else []
        descendants = {sha, *self.git.history("--ancestry-path", f"{sha}..{base.commit}")}
        mainline = self.git.history("--first-parent", "--reverse", base.commit, *bounds)
        return next((each for each in mainline if each in descendants), None)

    def _age(self, proposal: Proposal) -> tuple[float, str]:
        commit = self.git.commit_at(proposal.head)
        return commit.authored.timestamp() if commit else 0, proposal.record.branch
