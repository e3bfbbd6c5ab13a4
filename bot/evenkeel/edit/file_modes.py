"""Gives the files that an edit moved their modes back: a link stays a link, and a program a program.

Edits copy a file's content, and read through links. What is restored here still has to be proved.
"""

import os
import posixpath
from collections.abc import Collection

from evenkeel.git.listing import FILE, LINK, PROGRAM
from evenkeel.git.tree import Tree, inside, join, parent, relative


def with_modes_kept(before: Tree, after: Tree, leaving: Collection[str]) -> Tree:
    """`after` itself where there is nothing to restore. No new link leads into the folders `leaving`."""
    changes = after.changes_since(before)
    contents: dict[str, bytes | None] = {}
    modes = {}
    for path, content in changes.items():
        if content is None or before.is_file(path) or after.mode(path) != FILE:
            continue
        namesakes = sorted(
            each for each in before.named((posixpath.basename(path),)) if before.mode(each) != FILE
        )
        for origin in namesakes:
            is_gone = not after.is_file(origin)
            if not is_gone and not any(inside(origin, folder) for folder in leaving):
                continue
            if before.mode(origin) == PROGRAM and (is_gone or before.read(origin) == content):
                contents[path], modes[path] = content, PROGRAM
            elif before.is_link(origin) and (target := _target_for(path, origin, before, after, leaving)):
                contents[path], modes[path] = os.fsencode(target), LINK
    return after.edited(contents, modes) if contents else after


def _target_for(copy: str, link: str, before: Tree, after: Tree, leaving: Collection[str]) -> str | None:
    """The link's own text where that leads to the same content from the new place, or else the way there."""
    written, old = os.fsdecode(before.read(link)), before.resolve(link)
    for target in (written, *([relative(old, parent(copy))] if old else ())):
        real = after.resolve(join(parent(copy), target))
        is_lasting = real and real != copy and not any(inside(real, folder) for folder in leaving)
        if real and is_lasting and after.is_file(real) and after.read(real) == after.read(copy):
            return target
    return None
