"""An edit that needs another repo to change too. A proposal changes one repo, so a person does the rest.

What the target needs from the other repo is merged there first, and the move waits for it. What only takes
the old copy away is merged there last.
"""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from evenkeel.delivery.desired import declared
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.delivery.syncs.discovery import feeds
from evenkeel.git.tree import Tree, relative, root_of
from evenkeel.graph.masking import MASK, SecretValues
from evenkeel.model.errors import Refusal
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_SERVES = "is ready and has the traffic"
_DECLARES = re.compile(r"^(?:apiVersion|resources):", re.MULTILINE)
_HOLDS_SECRET = re.compile(r"""kind["']?: *["']?Secret\b|secretGenerator|/(?:data|stringData)/""")


def in_order(edits: Callable[[MoveScope], Iterator[MoveEdit]], move: MoveScope) -> Iterator[MoveEdit]:
    """A placement's edits. One that reaches another repo says what to merge there, and when."""
    tree = move.before
    for edit in edits(move):
        if not (theirs := _elsewhere(tree, edit.tree)):
            yield edit
            continue
        ours = {path: each for path, each in edit.tree.changes_since(tree).items() if path not in theirs}
        own = tree.edited(ours, {path: edit.tree.mode(path) for path in ours if edit.tree.is_file(path)})
        if ours and _deploy_alike(own, edit.tree, move):
            text = f"Afterwards, once the new copy {_SERVES}, merge this in {_diff(tree, edit.tree)}"
            yield replace(edit, tree=own, remarks=(*edit.remarks, Remark("risk", "other-repo", text)))
            continue
        first = edit.tree
        with suppress(Refusal):
            if move.stage == "both":
                first = next(edits(replace(move, stage="add")), edit).tree
        steps = [f"Merge this in {_diff(tree, first)}"] if _elsewhere(tree, first) else []
        steps += ["Run this command again, and merge its proposal."] if ours and steps else []
        if _elsewhere(first, edit.tree):
            steps.append(f"Once the new copy {_SERVES}, merge this in {_diff(first, edit.tree)}")
        order = "".join(f"\n{number}. {step}" for number, step in enumerate(steps, 1))
        remark = Remark("red", "other-repo", f"The move waits for another repo. The order is:{order}")
        yield replace(edit, remarks=(*edit.remarks, remark))


def edit_elsewhere(before: Tree, after: Tree) -> Iterator[Remark]:
    """What a person has to merge for an edit of fields, which needs no order."""
    if _elsewhere(before, after):
        yield Remark("red", "other-repo", f"To make the change, merge this in {_diff(before, after)}")


def only_this_repo(before: Tree, after: Tree) -> Iterator[Remark]:
    """Holds up any edit of another repo, whichever step made it."""
    if paths := sorted_list(_elsewhere(before, after)):
        yield Remark("red", "other-repo", f"A proposal changes only this repo, and the edit needs {paths}.")


def _elsewhere(before: Tree, after: Tree) -> list[str]:
    return [path for path in after.changes_since(before) if root_of(path) != "."]


def _deploy_alike(one: Tree, other: Tree, move: MoveScope) -> bool:
    config, clusters = move.config, (move.source, move.target)
    is_synced_alike = feeds(one, config, move.target) == feeds(other, config, move.target)
    return is_synced_alike and all(declared(one, config, e) == declared(other, config, e) for e in clusters)


def _diff(before: Tree, after: Tree) -> str:
    """The repo's name, and its diff. The lines of a file that may hold a secret are left out."""
    paths, lines = _elsewhere(before, after), []
    for path in paths:
        old, new = (
            tree.read(path).decode(errors="replace") if tree.is_file(path) else "" for tree in (before, after)
        )
        left, right = (
            f"{side}/{relative(path, root_of(path))}" if tree.is_file(path) else "/dev/null"
            for side, tree in (("a", before), ("b", after))
        )
        diff = list(difflib.unified_diff(old.splitlines(), new.splitlines(), left, right, lineterm=""))
        is_shown = _DECLARES.search(f"{old}\n{new}") and not _HOLDS_SECRET.search(old + new)
        lines += diff if is_shown and not SecretValues().hide((), "\n".join(diff)) else [*diff[:2], MASK]
    repos = sorted_list({root_of(path).removesuffix(":") for path in paths})
    return f"the repo {repos}:\n" + "\n".join(lines)
