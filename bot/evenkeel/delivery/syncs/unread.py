"""The sources that evenkeel cannot render, and the questions about an edit that reaches one."""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from evenkeel.delivery.management import management_folders, overlay_folders
from evenkeel.delivery.syncs.argocd.sources import ELSEWHERE, values_sources
from evenkeel.delivery.syncs.discovery import covers, feeds, found_on, sync_files, syncs_to
from evenkeel.delivery.syncs.sync import Feed, Sync
from evenkeel.delivery.this_repo import other_revision
from evenkeel.edit.values import value_at
from evenkeel.git.tree import Tree, inside, parent, root_of
from evenkeel.model.cache import cached
from evenkeel.model.config import Config
from evenkeel.model.objects import Ref, dig
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.manifests import RenderError, kustomization_file
from evenkeel.render.source import Source

SUBMODULE = "it is a git submodule"


def unread_reached(before: Tree, after: Tree, config: Config) -> list[Remark]:
    """A question for each unread source whose files or whose declaration differ between the trees."""
    edited = frozenset(after.changes_since(before))
    old, new = (all_feeds(tree, config) for tree in (before, after))
    questions: dict[tuple[str, str], Remark] = {}

    def is_unread(tree: Tree, feed: Feed) -> bool:
        """A sync of another repo comes before its folder and goes after it. `deployers` asks about that."""
        is_elsewhere = feed.sync and root_of(feed.sync.home) != "."
        is_pending = not tree.is_dir(feed.folder) and before.is_dir(feed.folder) != after.is_dir(feed.folder)
        return not (is_elsewhere and is_pending) and bool(feed.render(tree, config).unread)

    for tree, ours, theirs in ((before, old, new), (after, new, old)):
        for key, found in ours.items():
            is_redeclared = found != theirs.get(key)
            reached = (
                each
                for each in found
                if is_redeclared
                or _sees_edit(tree, config, key[0], each, edited)
                or (edited and _may_hide_syncs(tree, config, key[0], each))
            )
            if unread := [each for each in reached if is_unread(tree, each)]:
                question = unread_question(tree, config, unread, key[0])
                sync = unread[0].sync
                sides = ([each.source for each in side.get(key, ())] for side in (old, new))
                for each in (question, *(chart_replaced(sync.ref, key[0], *sides) if sync else ())):
                    questions.setdefault((each.rule, each.key), each)
    return list(questions.values())


def _sees_edit(tree: Tree, config: Config, cluster: str | None, feed: Feed, edited: Set[str]) -> bool:
    """Whether the merge may change what the source deploys, or what the cluster is believed to get."""
    if not (files := edited & feed.files(tree)) or cluster is None:
        return bool(files)
    others, sync = feeds(tree, config, cluster), feed.sync
    if sync is None and not feed.chart and not kustomization_file(tree, feed.folder):
        # A plain folder takes in its subfolders, but one with a sync of its own is delivered by that.
        inner = [each.sync for each in others if each.sync]
        return not all(any(covers(tree, each, parent(file)) for each in inner) for file in files)
    if sync and _follows_other_history(tree, sync):
        return any(files & each.files(tree) for each in others if each.is_overlay)
    return True


def _follows_other_history(tree: Tree, sync: Sync) -> bool:
    """Another URL may be a mirror or an old name of this repo. At another revision it still sees no merge."""
    is_apart = sync.source.unread == ELSEWHERE and other_revision(tree, sync.options.get("targetRevision"))
    return bool(is_apart) and not values_sources(sync.manifest, sync.options)


def broken_in_both(before: Tree, after: Tree, config: Config) -> dict[str, str]:
    """The clusters' folders that fail in the same way with and without the edit, each with its fault."""

    def faults(tree: Tree) -> Iterator[tuple[str, str]]:
        for feed in (each for name in config.clusters for each in feeds(tree, config, name)):
            try:
                if feed.is_overlay:
                    feed.render(tree, config)
            except RenderError as error:
                yield feed.folder, str(error)

    def without_lines(fault: str) -> str:
        return re.sub(r"line \d+", "", fault)

    old = {(folder, without_lines(fault)) for folder, fault in faults(before)}
    return {folder: fault for folder, fault in faults(after) if (folder, without_lines(fault)) in old}


def _may_hide_syncs(tree: Tree, config: Config, cluster: str | None, feed: Feed) -> bool:
    """Whether the source may declare syncs whose paths only its render would show."""
    is_opaque = (feed.source.chart or feed.source.unread) and (feed.sync is None or feed.sync.is_local)
    if not is_opaque or feed.files(tree).isdisjoint(sync_files(tree)):
        return False
    # A folder that the config names is rendered anyway, so it hides none even where its own sync is unread.
    is_named = cluster is not None and feed.folder in overlay_folders(tree, config, cluster)
    return bool(not is_named or feed.source.chart or Feed(feed.folder).render(tree, config).unread)


def unread_question(tree: Tree, config: Config, unread: list[Feed], cluster: str | None) -> Remark:
    """The question about the unread sources of one sync, or about one folder that the config names."""
    sync, reason = unread[0].sync, unread[0].render(tree, config).unread.rstrip(".")
    if sync and not sync.path_field:
        text = (
            f"evenkeel cannot follow {sync.ref}: {reason}. "
            "If it syncs what this edit changes, will it follow and prune?"
        )
        return Remark("unknown", "sync-unreadable", text, str(sync.ref))
    names, where = sorted_list(map(_name, unread)), cluster or "the hub or another cluster"
    text = (
        f"The edit may reach {names}, which {f'{sync.ref} deploys' if sync else 'goes'} to {where} and "
        f"evenkeel cannot render: {reason}. What changes there is unchecked, and any data that it holds "
        "may stay behind or be deleted. Is that safe?"
    )
    if unread[0].folder in config.broken:
        text += " A controller deploys nothing from a folder that does not build."
    elif reason == ELSEWHERE:
        text += " If its URL is this repo's, add that as a git remote. If not, list it under `repos`."
    return Remark("unknown", "source-unread", text, names)


def chart_replaced(
    owner: Ref, cluster: str | None, old: Iterable[Source], new: Iterable[Source]
) -> Iterator[Remark]:
    """For charts that are unread. Unlike a new version, another chart or publisher may be another program."""

    def address(source: Source) -> str:
        remote = source.chart.remote if source.chart else None
        url = f"{remote.repository.rstrip('/')}/{remote.name}".rstrip("/") if remote else source.path
        return re.sub(r"(?<=://)[^/]*@", "", url)

    had, has = ({address(each) for each in side if each.chart} for side in (old, new))
    was, now = sorted_list(had - has), sorted_list(has - had or has)
    if was and now:
        text = (
            f"{owner} would install the chart {now} in place of {was}, which cannot be compared. "
            "What only the old one makes is deleted, claims included. Is that meant?"
        )
        yield Remark("unknown", "chart-replaced", text, f"{owner} {cluster} {was} {now}")


def _name(feed: Feed) -> str:
    if (sync := feed.sync) is None:
        return feed.folder
    block = value_at(sync.manifest, sync.path_field[:-1])
    return str(dig(block, "chart") or dig(block, "path") or sync.folder or sync.ref)


@cached
def all_feeds(tree: Tree, config: Config) -> dict[tuple[str | None, object], list[Feed]]:
    """Every source, unread ones too, by its cluster and its sync or folder."""
    found: dict[tuple[str | None, object], list[Feed]] = {}
    for cluster in (None, *config.clusters):
        unlisted = (each for each in syncs_to(tree, config, cluster) if each.source.unread or not cluster)
        listed = feeds(tree, config, cluster) if cluster else map(Feed, management_folders(tree, config))
        for feed in (*listed, *(Feed(each.folder, each) for each in unlisted)):
            found.setdefault((cluster, feed.sync.ref if feed.sync else feed.folder), []).append(feed)
    for sync in (each for host in config.clusters for each in found_on(tree, config, host).syncs):
        if (sync.cluster, sync.ref) not in found and (sync.cluster, sync.folder) not in found:
            reason = (
                sync.source.unread or f"{sync.host} deploys it, and {sync.home} is not under `management`"
            )
            sync = replace(sync, source=replace(sync.source, unread=reason))
            found.setdefault((sync.cluster, (sync.host, sync.ref)), []).append(Feed(sync.folder, sync))
    return found


def submodules_on(tree: Tree, config: Config, cluster: str) -> Iterator[tuple[str, str]]:
    """Each submodule in one of the cluster's plain folders, with that folder."""
    for feed in feeds(tree, config, cluster) if tree.submodules else ():
        if feed.folder and not kustomization_file(tree, feed.folder):
            yield from ((path, feed.folder) for path in tree.submodules if inside(path, feed.folder))


def submodules_reached(before: Tree, after: Tree, config: Config) -> list[Remark]:
    """A question for each submodule whose commit the edit changes, or whose folder it edits."""
    if not before.submodules and not after.submodules:
        return []
    edited = after.changes_since(before)
    reached = {
        (path, cluster)
        for tree in (before, after)
        for cluster in config.clusters
        for path, folder in submodules_on(tree, config, cluster)
        if before.submodules.get(path) != after.submodules.get(path)
        or any(inside(each, folder) for each in edited)
    }
    text = (
        "{} is a git submodule in a folder of {} that this edit changes. evenkeel cannot read it, so it "
        "neither checks nor moves what it holds. Is that safe?"
    )
    return [Remark("unknown", "source-unread", text.format(*each), each[0]) for each in sorted(reached)]
