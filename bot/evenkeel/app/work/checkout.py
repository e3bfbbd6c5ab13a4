"""The App's clone of a repo, kept between jobs and always on the tip of the default branch."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenkeel.forge.interface import Forge
from evenkeel.model.errors import BadInput, EvenkeelError, OutsideFailure
from evenkeel.repo.git import HEADS, Git
from evenkeel.repo.git_remote import Remote


@contextmanager
def checkout(forge: Forge, folder: Path) -> Iterator[tuple[Path, str]]:
    """The clone's root and commit. For a job's own process: it also moves temporary files into `folder`."""
    root, unsound = folder / "clone", folder / "in-use"
    # A job that was killed may have left git's lock files or half a checkout.
    if unsound.exists():
        shutil.rmtree(folder)
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(folder / "tmp")
    unsound.touch()
    commit = _update(forge, root)
    try:
        yield root, commit
    except EvenkeelError:
        unsound.unlink()
        raise
    unsound.unlink()


def _update(forge: Forge, root: Path) -> str:
    if not root.exists() and subprocess.run(["git", "init", "-q", "--template=", root]).returncode:
        raise OutsideFailure(f"{root}: git init failed.")
    git, repo, access = Git(root), forge.repository(), forge.git_access()
    remote = Remote(git, access.url, access.environ)
    tip = remote.tips(repo.default_branch).get(repo.default_branch)
    if tip is None:
        raise BadInput(f"{repo.name} has no commit on its default branch.")
    remote.fetch([tip])
    git.run("update-ref", "--", HEADS + repo.default_branch, tip)
    git.run("symbolic-ref", "HEAD", HEADS + repo.default_branch)
    git.run("reset", "--quiet", "--hard")
    git.run("-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
    return tip
