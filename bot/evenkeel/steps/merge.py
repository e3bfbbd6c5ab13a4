"""A merged proposal as git shows it, and its revert."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from evenkeel import delivery
from evenkeel.edit.yamledit.merging import with_lists_joined
from evenkeel.git.merge import three_way
from evenkeel.git.repository import Git
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import Difference, differences
from evenkeel.model.change import removed_from
from evenkeel.model.config import Config
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import Ref, is_workload


@dataclass(frozen=True)
class Merge:
    name: str
    git: Git
    before: Tree
    after: Tree
    today: Tree
    """The base as it is now."""
    merged_at: datetime | None
    arrivals: Mapping[str, Ref]
    """Each workload's name on its target, by move id."""
    seen: Mapping[str, datetime]
    """Since when each step has been seen in effect, by its first id."""
    is_first: bool
    """It was asked for, and neither continues nor undoes another proposal."""
    previous: "Merge | None" = None
    """The stage that it continues."""

    @property
    def first(self) -> "Merge":
        return self.previous.first if self.previous else self

    def changed_since(self, config: Config, cluster: str, workload: Ref) -> dict[Ref, list[Difference]]:
        """What later commits did to a workload, and to the objects that go with it."""
        then, now = (
            delivery.declared_with(tree, config, cluster, workload) for tree in (self.after, self.today)
        )
        sides = (each for each in (then, now) if workload in each and then is not now)
        refs = {ref for each in sides for some in delivery.companions(each, [workload]) for ref in some}
        found = {ref: differences(then.get(ref, {}), now.get(ref, {})) for ref in sorted(refs)}
        return {ref: some for ref, some in found.items() if some}

    def reverted(self, config: Config, today: Tree, *, guess: bool = False) -> Tree | None:
        """`today` without this merge. None where later commits conflict, in their text or their effect."""
        tree = three_way(self.git, self.after, today, self.before, guess=guess)
        if tree is None or not today.changes_since(self.after):
            return tree
        try:
            for path, content in tree.changes_since(today).items():
                if content and today.is_file(path) and content != self.before.read(path):
                    tree = tree.edited({path: with_lists_joined(content, today.read(path), path)})
            return None if any(_harm(config, self.before, self.after, today, tree)) else tree
        except (BadInput, Refusal):  # It does not render, or one side's lines would hide the other's.
            return None


def _harm(config: Config, before: Tree, after: Tree, today: Tree, tree: Tree) -> Iterator[bool]:
    merged = delivery.changed_objects(before, after, config)
    made = {each.key: each.after for each in merged}
    changes = delivery.changed_objects(today, tree, config)
    # A later patch overrides what it sets back, so that only a part of the merge would be undone.
    reached = {each.key for each in changes}
    for each in (each for each in merged if each.before and each.after and each.key not in reached):
        yield delivery.declared(today, config, each.cluster).get(each.ref, each.before) != each.before
    # It touches an object that the merge did not, or withdraws a copy that was changed since.
    yield any(each.key not in made or (not each.after and each.before != made[each.key]) for each in changes)
    for cluster in config.clusters:
        removed = removed_from(changes, cluster).keys()
        if workloads := [ref for ref in removed if is_workload(ref)]:
            # It withdraws something that a newer workload has come to use.
            _, shared = delivery.companions(delivery.declared(today, config, cluster), workloads)
            _, shared_then = delivery.companions(delivery.declared(after, config, cluster), workloads)
            yield bool(removed & (shared - shared_then))
