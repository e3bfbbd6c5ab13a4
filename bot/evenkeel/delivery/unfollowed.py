"""Syncs that no render of the config shows. Only the paths that they name tell if an edit reaches one."""

import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

from evenkeel.delivery.releases import read_by_releases
from evenkeel.delivery.syncs.discovery import live_syncs, sync_files, written_syncs
from evenkeel.delivery.syncs.sync import Feed
from evenkeel.delivery.syncs.unread import all_feeds
from evenkeel.git.tree import Tree, inside, join, parent
from evenkeel.model.cache import cached
from evenkeel.model.config import FILE_NAME, Config
from evenkeel.model.documents import COMMENT, decode
from evenkeel.model.errors import BadInput
from evenkeel.render.folders import reach
from evenkeel.render.inputs import inputs_of
from evenkeel.render.manifests import KUSTOMIZATION_NAMES, MANIFEST_ENDINGS, applied_in, is_sample

_MAKES_SYNCS = re.compile(r"^kind: ResourceSet$|chart: argocd-apps$", re.MULTILINE)
_FIXED_PATH = re.compile(r"""\bpath["']?: +["']?([\w./-]+)(<<|\{\{)?""")
_OF_A_BUILD = re.compile(r"(?:^|/)(?:kustomization|Chart|[^/]*values[^/]*)\.ya?ml$")


class Unfollowed(NamedTuple):
    who: str
    """The file or sync that may deploy what an edit changes."""
    folder: str
    files: Set[str]
    """The edited files that it reaches."""


class _Choices(NamedTuple):
    listing: set[str]
    """Folders in which all that is deployed is listed, by a kustomization or by the syncs of its charts."""
    of_bases: set[str]
    unread: set[str]
    """The folders of the kustomizations that no known source reads."""


def edited_unclaimed(before: Tree, after: Tree, config: Config) -> set[str]:
    """The edited files that no known source reads."""
    edited = (each for each in after.changes_since(before) if not each.startswith(".") and each != FILE_NAME)
    return _unclaimed(before, config, _unclaimed(after, config, edited))


def unfollowed(before: Tree, after: Tree, config: Config, unclaimed: Set[str]) -> Iterator[Unfollowed]:
    edited = after.changes_since(before).keys()
    for file, text in _texts(after, sync_files(after)):
        if _MAKES_SYNCS.search(text):
            known = {each.folder for each in written_syncs(after, config)}
            for folder in sorted(_folders_in(after, text) - known):
                within = {each for each in edited if inside(each, folder) and each.endswith(MANIFEST_ENDINGS)}
                if files := within | (edited & reach(after, folder)):
                    yield Unfollowed(file, folder, files)
    if unclaimed:
        for tree in (before, after):
            yield from _deploying(before, tree, config, unclaimed)


def without_deployer(before: Tree, config: Config, unclaimed: Set[str]) -> Iterator[str]:
    """The manifests among them that are not seen to be switched off."""
    paths = [each for each in unclaimed if not is_sample(each)]
    paths = [each for each in paths if before.is_file(each) and not _is_switched_off(before, config, each)]
    for path in set(paths) - read_by_releases(before, config, paths):
        is_template = before.is_file(join(f"./{path}".partition("/templates/")[0], "Chart.yaml"))
        with suppress(BadInput):
            if is_template or _OF_A_BUILD.search(path) or applied_in(before, path):
                yield path


def _is_switched_off(tree: Tree, config: Config, path: str) -> bool:
    choices = _choices(tree, config)
    if any(inside(path, folder) for folder in choices.listing):
        return True
    users = (each for each in choices.unread if each != parent(path) and path in reach(tree, each))
    return parent(parent(path)) in choices.of_bases and not any(users)


@cached
def _choices(tree: Tree, config: Config) -> _Choices:
    lists = tree.named(KUSTOMIZATION_NAMES)
    unread = set(map(parent, _unclaimed(tree, config, lists)))
    read = set(map(parent, lists)) - unread
    feeds = _feeds(tree, config)
    of_charts = {parent(each.folder) for each in feeds if each.sync and each.source.chart} - {".", ""}
    of_bases = set(map(parent, read)) - {parent(each.folder) for each in feeds} - {"."}
    return _Choices(read | of_charts, of_bases, unread)


def _feeds(tree: Tree, config: Config) -> list[Feed]:
    return [each for some in all_feeds(tree, config).values() for each in some]


def _deploying(before: Tree, tree: Tree, config: Config, paths: Set[str]) -> Iterator[Unfollowed]:
    """The signs that files are deployed which no known source reads."""

    def reaching(who: str, text: str) -> list[Unfollowed]:
        reached = ((each, paths & reach(tree, each)) for each in sorted(_folders_in(tree, text)))
        return [Unfollowed(who, folder, files) for folder, files in reached if files]

    for sync in live_syncs(before, tree, config, config.clusters):
        if files := paths & sync.files(tree):
            who = f"{sync.ref} on {sync.host or 'the management cluster'}"
            yield Unfollowed(who, sync.folder or min(files), files)
    # Unlike a Flux Kustomization, an Application that nothing lists is often applied by hand.
    unlisted = _unclaimed(tree, config, filterfalse(is_sample, tree.mentioning(b"repoURL")))
    for file, text in _texts(tree, unlisted - paths):
        yield from reaching(file, text)
    # A chart of Applications takes their folders from its values.
    for feed in _feeds(tree, config):
        if feed.source.chart or (feed.folder and inputs_of(tree, feed.folder).charts):
            inline = [(str(feed.sync.ref), str(feed.sync.options))] if feed.sync else []
            for who, text in (*inline, *_texts(tree, feed.files(tree))):
                if (found := reaching(who, text)) and feed.render(tree, config).unread:
                    yield from found


def _unclaimed(tree: Tree, config: Config, paths: Iterable[str]) -> set[str]:
    left = {each for each in config.kustomize.without_snapshots(paths) if each.endswith(MANIFEST_ENDINGS)}
    for feed in (each for each in _feeds(tree, config) if left):
        left -= left & feed.files(tree)
    return left


def _texts(tree: Tree, files: Iterable[str]) -> Iterator[tuple[str, str]]:
    for file in sorted(each for each in files if each.endswith((*MANIFEST_ENDINGS, ".tpl"))):
        with suppress(BadInput):
            yield file, COMMENT.sub("", decode(tree.read(file), file).replace("\r", ""))


def _folders_in(tree: Tree, text: str) -> set[str]:
    paths = ((parent(path) if is_cut else path).lstrip("/") for path, is_cut in _FIXED_PATH.findall(text))
    return set(filter(tree.is_dir, {join(".", each) for each in paths} - {"."}))
