"""Fast-forwards the user's branch. This is the only code that changes checked-out files.

git writes a checkout file by file, so a full disk or a kill leaves it half done. A note in the git folder
names the checkout that is under way, and whoever finds one puts its files back.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from evenkeel.git.repository import DETACHED, HEADS, Git
from evenkeel.git.tree import Tree
from evenkeel.model.errors import OutsideFailure, Refusal

_NOTE = "evenkeel-checkout"
_CHECKOUT_SECONDS = 60
_ORPHAN_SECONDS = 3
_BLOCK = 512


def advance(git: Git, branch: str, new: str, expected: str) -> None:
    """Fast-forward a branch, and the files with it where it is checked out here. Hold `clone_lock`."""
    if branch != git.current_branch():
        if branch == DETACHED or git.checked_out(branch):
            raise Refusal(f"{branch} is checked out elsewhere. Run the command there.")
        git.set_ref(HEADS + branch, new, expected)
        return
    _recover(git)
    if git.tip(branch) != expected:
        raise Refusal(f"{branch} moved while the checks ran. Run the command again.")
    paths = git.changed_paths(expected, new)
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored", "--")
    listed = git.run(*status, *paths, environ={"GIT_OPTIONAL_LOCKS": "0"})
    if dirty := [line[3:] for line in listed.split("\0")[:-1]]:
        raise Refusal(f"The merge would overwrite your changes to {', '.join(dirty)}. Commit or stash them.")
    note = git.own_folder / _NOTE
    # A lock that is there already is another program's, and must not be taken for this checkout's.
    if locks := [lock for lock in _lock_files(git) if lock.exists()]:
        raise OutsideFailure(f"{locks[0]} exists. Another git is running; if none is, delete the file.")
    note.write_text(f"{expected} {new}")
    try:
        git.run("merge", "--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", new)
    finally:
        _recover(git)


def _recover(git: Git) -> None:
    note = git.own_folder / _NOTE
    if not note.exists():
        return
    _remove_locks_left(git, note.stat().st_mtime)
    old, _, new = note.read_text().partition(" ")
    if git.tip(DETACHED) == old and git.commit_at(new):
        before, after = Tree.at(git.root, old), Tree.at(git.root, new)
        paths = [path for path in git.changed_paths(old, new) if _is_gits_work(git.root, path, before, after)]
        _put_back(git, paths, before)
    note.unlink()


def _remove_locks_left(git: Git, started: float) -> None:
    """git may have outlived the run that started it, and then removes its own locks in a moment."""
    deadline = time.monotonic() + _ORPHAN_SECONDS
    for lock in _lock_files(git):
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        with suppress(FileNotFoundError):
            if started <= lock.stat().st_mtime < started + _CHECKOUT_SECONDS:
                lock.unlink()


def _is_gits_work(root: Path, path: str, *trees: Tree) -> bool:
    """Whether the file is missing, or is one of the two versions or a start of one. Else it is the user's."""
    file = root / path
    if not file.is_symlink() and not file.is_file():
        return True
    found = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
    # git may write other line ends than it stores.
    versions = [tree.read(path).replace(b"\r", b"") for tree in trees if tree.is_file(path)]
    # git writes whole blocks, so a file that was cut short anywhere else was cut by its user.
    is_cut = len(found) % _BLOCK == 0
    found = found.replace(b"\r", b"")
    return any(each == found or (is_cut and each.startswith(found)) for each in versions)


def _put_back(git: Git, paths: list[str], old: Tree) -> None:
    if not paths:
        return
    for path in paths:
        if not old.is_file(path):
            with suppress(OSError):
                (git.root / path).unlink()
    git.attempt("reset", "--quiet", "--", *paths)
    git.attempt("checkout-index", "--force", "--index", "--", *filter(old.is_file, paths))


def _lock_files(git: Git) -> list[Path]:
    own = [git.own_folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
    return [*own, git.common_folder / f"{HEADS}{git.current_branch()}.lock"]
