"""Fetching, pushing, and reading other repos. A token goes in git's environment, never in its arguments."""

import logging
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evenkeel.git.repository import HEADS, Git
from evenkeel.git.stored import StoredCommit
from evenkeel.git.tree import Tree
from evenkeel.model.config.clusters import OtherRepo
from evenkeel.model.errors import BadInput, OutsideFailure

TIMEOUT_SECONDS = 600
log = logging.getLogger(__name__)

_FETCH_SECONDS = 120


def remote_url(git: Git) -> str | None:
    """The address of `origin`, or of the only remote."""
    names = git.run("remote").split()
    name = "origin" if "origin" in names else names[0] if len(names) == 1 else None
    return git.run("remote", "get-url", "--", name) if name else None


@dataclass(frozen=True)
class Remote:
    git: Git
    url: str
    environ: Mapping[str, str] = field(repr=False)

    def tips(self, *patterns: str) -> dict[str, str]:
        """The commit at the tip of each matching branch, by the branch's name."""
        found = self.refs(*(HEADS + each for each in patterns))
        return {ref.removeprefix(HEADS): sha for ref, sha in found.items()}

    def refs(self, *patterns: str) -> dict[str, str]:
        # With `--heads` the server leaves out the refs of every pull request.
        only_heads = ["--heads"] * all(each.startswith(HEADS) for each in patterns)
        listing = self._run("ls-remote", *only_heads, "--", self.url, *patterns)
        return {ref: sha for sha, ref in (line.split("\t") for line in listing.split("\n") if line)}

    def fetch(self, commits: Iterable[str]) -> None:
        """Brings the objects that are missing, and moves no ref."""
        if missing := sorted({sha for sha in commits if not self.git.commit_at(sha)}):
            self._fetch(missing)

    def fetch_history(self, tip: str) -> None:
        """A shallow clone can push, but cannot tell what a merge changed."""
        if self.git.is_shallow():
            self._fetch([tip], "--unshallow")

    def push(self, branch: str, commit: str | None, expected: str | None) -> None:
        """Pushes only if the branch is still at `expected`. None stands for no branch, on either side."""
        self.set_ref(HEADS + branch, commit, expected)

    def set_ref(self, ref: str, commit: str | None, expected: str | None) -> None:
        options = (
            # The user's pre-push hook is for branches.
            "--verify" if ref.startswith(HEADS) else "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
            f"--force-with-lease={ref}:{expected or ''}",
        )
        try:
            self._run("push", "--quiet", *options, "--", self.url, f"{commit or ''}:{ref}")
        except OutsideFailure:
            # The push may have been taken, and only its reply lost.
            if self.refs(ref).get(ref) != commit:
                raise

    def _fetch(self, commits: list[str], *options: str) -> None:
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--no-auto-gc")
        self._run("fetch", *quietly, *options, "--stdin", "--", self.url, feed="\n".join(commits).encode())

    def _run(self, *arguments: str, feed: bytes = b"") -> str:
        return self.git.run(*arguments, feed=feed, environ=self.environ, timeout=TIMEOUT_SECONDS)


def read_other(root: Path, repo: OtherRepo, revision: str) -> Tree:
    """`root` is this repo's checkout. Raises `BadInput` or `OutsideFailure` with the reason."""
    if repo.refusal:
        raise BadInput(repo.refusal)
    if not re.fullmatch(r"\w[\w./+-]*", revision):
        raise BadInput(f"{revision[:60]!r} is not a branch, a tag or a commit")
    return _from_clone(root / repo.path, revision) if repo.path else _fetched(repo.url, revision)


def _from_clone(clone: Path, revision: str) -> Tree:
    """A branch is read as `origin` has it, since no cluster sees a commit that is not pushed."""
    if not (clone / ".git").exists() and not (clone / "objects").is_dir():
        raise BadInput(f"{clone} is not a git clone")
    pushed = f"refs/remotes/origin/{revision}"
    return Tree.at(clone, pushed if pushed in Git(clone).refs(pushed) else revision)


def _fetched(url: str, revision: str) -> Tree:
    import git

    log.info("Fetching %s of %s", revision, url.rpartition("/")[2])
    folder = Path(tempfile.mkdtemp(prefix="evenkeel-"))
    try:
        git.Git(folder).init("--bare", "--quiet")
        options = ("--quiet", "--depth=1", "--no-tags", "--recurse-submodules=no")
        code, _, reason = Git(folder).attempt("fetch", *options, "--", url, revision, timeout=_FETCH_SECONDS)
        if code:
            raise OutsideFailure(f"git fetch failed: {reason.partition(chr(10))[0]}")
        files = StoredCommit(folder, "FETCH_HEAD")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(files, shutil.rmtree, folder, ignore_errors=True)
    return Tree(files)
