"""The folders that the config names: each cluster's `overlay`, and what is applied to `management`."""

from collections.abc import Iterator
from contextlib import suppress

from evenkeel.delivery.this_repo import mounted
from evenkeel.git.tree import Tree, is_glob, join, parent
from evenkeel.model.cache import cached
from evenkeel.model.config import FILE_NAME, Config
from evenkeel.model.errors import BadInput, nearest
from evenkeel.model.objects import Objects
from evenkeel.render.manifests import SourceUnread
from evenkeel.render.source import Source, render_sources

MANAGEMENT = "management"
_NESTED = frozenset({dict, list})


@cached
def management_folders(tree: Tree, config: Config) -> list[str]:
    """The folders that `management` names, except those in a repo that cannot be read."""
    found = set()
    for entry in config.management:
        with suppress(SourceUnread):
            found.update(tree.glob(_pattern(tree, config, entry)))
    return sorted(found)


def unread_management(tree: Tree, config: Config) -> Iterator[tuple[str, str]]:
    """Each entry that is in a repo which cannot be read, with the reason."""
    for entry in config.management:
        try:
            _pattern(tree, config, entry)
        except SourceUnread as reason:
            yield entry, str(reason)


def _pattern(tree: Tree, config: Config, entry: str) -> str:
    name, colon, folder = entry.partition(":")
    return join(mounted(tree, config, name), folder.lstrip("/")) if colon and name in config.repos else entry


@cached
def management_renders(tree: Tree, config: Config) -> dict[str, Objects]:
    folders = management_folders(tree, config)
    renders = render_sources(((tree, Source(folder)) for folder in folders), config)
    return {folder: well_marked(folder, each.objects) for folder, each in zip(folders, renders, strict=True)}


def well_marked(folder: str, objects: Objects) -> Objects:
    """Placements read labels and annotations, which nothing has checked in a plain folder."""
    for ref, manifest in objects.items():
        if not isinstance(metadata := manifest.get("metadata"), dict):
            raise BadInput(f"{folder}: a {ref.kind} has no `metadata` with a name.")
        for key in ("labels", "annotations"):
            if (marks := metadata.get(key)) is None:
                continue
            if not isinstance(marks, dict) or not _NESTED.isdisjoint(map(type, marks.values())):
                raise BadInput(f"{folder}: {ref}: `metadata.{key}` must map names to text.")
    return objects


@cached
def management_objects(tree: Tree, config: Config) -> Objects:
    return {ref: one for objects in management_renders(tree, config).values() for ref, one in objects.items()}


def require_management(tree: Tree, config: Config) -> None:
    unread = dict(unread_management(tree, config))
    for entry in config.management:
        if not is_glob(entry) and entry not in unread and not tree.glob(_pattern(tree, config, entry)):
            name, colon, _ = entry.partition(":")
            hint = f" Add {name} to `repos`." if colon and name not in config.repos else ""
            problem = f"`management` names {entry!r}, which is no folder in the repo"
            raise BadInput(f"{FILE_NAME}: {problem}.{hint}")


def overlay_folders(tree: Tree, config: Config, cluster: str) -> list[str]:
    """The cluster's overlay, with globs expanded. A glob may match nothing; a plain name must exist."""
    found: list[str] = []
    for pattern in config.cluster(cluster).overlay:
        matched = tree.glob(pattern)
        if not matched and not is_glob(pattern):
            hint = nearest(pattern, {parent(path) for path in tree.paths()})
            raise BadInput(f"clusters.{cluster}.overlay: the repo has no committed folder {pattern!r}.{hint}")
        found += matched
    return list(dict.fromkeys(found))
