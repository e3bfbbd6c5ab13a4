"""Edits that make an ApplicationSet generate the target's Application in place of the source's.

An entry that names the source, such as a list element or a file, is given the target's name. A cluster
generator gets another selector, or its label moves between the two cluster Secrets. Where each cluster has a
set of its own over the same folders, the folder leaves one set's `directories` and joins the other's.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evenkeel.delivery.cluster_selectors import picked, retargeted
from evenkeel.delivery.moves.argocd import registered, server_of
from evenkeel.delivery.moves.handover import SyncMove, renamed
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.delivery.syncs.argocd.application import registered_clusters
from evenkeel.delivery.syncs.argocd.templates import normalized
from evenkeel.delivery.syncs.discovery import found_on, syncs_to
from evenkeel.delivery.syncs.sync import GeneratorEntry, Sync
from evenkeel.edit.fields import Fields, as_rendered, set_fields
from evenkeel.edit.fragments import traced
from evenkeel.edit.values import GONE, FieldPath, value_at, walk
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.git.tree import Tree, inside, join, parent, relative, root_of
from evenkeel.graph.cluster_names import cluster_named, replace_names
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import Ref, dig


def generator_edits(move: SyncMove) -> Iterator[MoveEdit]:
    sync, fields, selectors = move.sync, dict[FieldPath, Any](), []
    if any(each.kind == "live" for each in sync.generators):
        raise Refusal(
            f"{sync.owner} chooses its clusters by a generator that asks another system, so no edit to this "
            f"repo moves {sync.ref}. Change it there."
        )
    for entry in (each for each in sync.generators if each.file or not sync.host):
        if entry.file:
            move = replace(move, after=_generator_file(move, entry))
        elif entry.kind == "list":
            fields |= _list_element(move, entry.at)
        elif entry.kind == "selector":
            fields |= _post_selector(move, entry.at)
        elif entry.kind == "clusters":
            selectors.append((*entry.at, "selector"))
    if fields and all(map(_is_override_list, fields)):
        with suppress(Refusal, BadInput):
            yield _in_its_base(move, fields)
    if fields or move.after.changes_since(move.before):
        yield _with_fields(move, sync, fields)
    elif not selectors:
        yield from _between_sets(move)
    for at in selectors:
        yield from _other_clusters(move, at, fields)


def _with_fields(move: MoveScope, sync: Sync, fields: Fields) -> MoveEdit:
    changes = {sync.owner: fields} if fields else {}
    edited = set_fields(move.after, move.config, sync.home, changes)
    return MoveEdit(edited, placement_objects=frozenset(changes))


def _between_sets(move: SyncMove) -> Iterator[MoveEdit]:
    """Take the folder out of the source's set, and put it into each of the target's in turn."""
    sync = move.sync
    folder = next((each.file for each in sync.generators if each.kind == "directory"), "")
    peers = {
        (each.owner, each.home): each
        for each in syncs_to(move.before, move.config, move.target)
        if any(entry.kind == "directory" for entry in each.generators)
        if (each.owner, each.home) != (sync.owner, sync.home) and not each.is_in_chart
    }
    if not folder or not peers:
        raise Refusal(f"No entry in the generators of {sync.owner} names {move.source}, so none can change.")
    edit = _with_fields(move, sync, _directories(move, sync, folder, finds=False) if move.removes else {})
    move = replace(move, after=edit.tree)
    for peer in sorted(peers.values(), key=lambda each: each.owner != sync.owner):
        fields = _directories(move, peer, folder, finds=True) if move.adds else {}
        yield edit.then(_with_fields(move, peer, fields))


def _directories(move: MoveScope, sync: Sync, folder: str, *, finds: bool) -> Fields:
    """New `directories` for the sync's set, with which it finds the folder or does not."""
    root, fields = root_of(folder), dict[FieldPath, Any]()
    for at, rules in walk(sync.written):
        if at[-2:] != ("git", "directories") or (finds and fields):
            continue
        kept = [each for each in rules if join(root, each["path"]) != folder]
        matching = (each for each in kept if folder in move.before.glob(join(root, each["path"])))
        # It is found if a rule matches, and none that matches excludes.
        if ({bool(each.get("exclude")) for each in matching} == {False}) != finds:
            kept.append({"path": relative(folder, root)} | ({} if finds else {"exclude": True}))
        fields[at] = kept
    return fields


def _is_override_list(at: FieldPath) -> bool:
    """Whether these are the elements of a merge's later generator, which add no Application."""
    return at[-5:-3] == ("merge", "generators") and at[-3] != 0 and at[-2:] == ("list", "elements")


def _in_its_base(move: SyncMove, fields: Fields) -> MoveEdit:
    """Edit a set in a base that several Argo CDs share. An override counts only for its own cluster."""
    tree, config, sync = move.after, move.config, move.sync
    owner = as_rendered(move.built(tree, sync.home), sync.owner, sync.home)
    base = parent(traced(tree, config, sync.home)[owner].entry.file or "")
    written = move.built(tree, base)
    own = written[as_rendered(written, owner, base)]
    if base == sync.home or any(value_at(own, at) != value_at(sync.written, at) for at in fields):
        raise Refusal(f"{base} does not write the generators of {owner}.")
    everywhere = found_on(tree, config, None).objects
    copies = frozenset(ref for ref in everywhere if ref._replace(namespace=owner.namespace) == owner)
    return MoveEdit(set_fields(tree, config, base, {owner: fields}), placement_objects=copies)


def _for_target(move: SyncMove, value: Any) -> Any:
    """The parameters with the target's name, address and folder where they have the source's."""
    sync = move.sync
    if isinstance(value, dict):
        return {key: _for_target(move, item) for key, item in value.items()}
    if value and value == dig(sync.manifest, "spec", "destination", "server") and "://" in value:
        if server := server_of(move):
            return server
        raise Refusal(f"{sync.owner} lists clusters by address. Give {move.target} a `server` in the config.")
    if value == relative(sync.folder, root_of(sync.folder)):
        return relative(move.folder, root_of(move.folder))
    new = move.swapped(value)
    return new if new != value else replace_names(value, {normalized(move.source): normalized(move.target)})


def _staged(move: MoveScope, items: list[Any], index: int, new: Any) -> list[Any]:
    kept = [] if move.removes else [items[index]]
    added = [new] if move.adds and new not in items else []
    return [*items[:index], *kept, *added, *items[index + 1 :]]


def _list_element(move: SyncMove, at: FieldPath) -> Fields:
    elements, index = value_at(move.sync.written, at[:-1]), int(at[-1])
    if (new := _for_target(move, elements[index])) == elements[index]:
        return {}
    # In a merge, the target may have an element of its own already, which then stays as it is.
    keys = value_at(move.sync.written, (*at[:-5], "mergeKeys")) if at[-6:-5] == ("merge",) else ()
    own = (each for each in elements if keys and all(each.get(key) == new.get(key) for key in keys))
    new = next((each for each in own if each is not elements[index]), new)
    return {at[:-1]: _staged(move, elements, index, new)}


def _post_selector(move: SyncMove, at: FieldPath) -> Fields:
    """A selector over a generator's results changes if it lists clusters by name."""
    selector = value_at(move.sync.written, at)
    names = (registered(move, each).name for each in (move.source, move.target))
    source, target = ({"name": name, "nameNormalized": normalized(name)} for name in names)
    new = retargeted(selector, source, target, move)
    return {at: new or GONE} if new != selector else {}


def _generator_file(move: SyncMove, entry: GeneratorEntry) -> Tree:
    """A file or folder that a git generator found is renamed, and a file's content names the target."""
    tree, sync, old, new = move.after, move.sync, entry.file, move.swapped(entry.file)
    if entry.kind == "directory":
        return renamed(tree, old, new, move.stage)
    file = YamlFile.parse(move.before.read(old), old)
    content = file.documents[0]
    if entry.at and new == old:
        index = int(entry.at[0])
        if (theirs := _for_target(move, content[index])) == content[index]:
            return tree
        return tree.edited({old: file.update(0, (), _staged(move, content, index, theirs)).content})
    text = file.update(0, (), _for_target(move, content)).content if content else file.content
    if new == old:
        if text != file.content and move.stage != "both":
            raise Refusal(f"{old} names one cluster, so a move by that file cannot be staged.")
        return tree.edited({old: text})
    changes: dict[str, bytes | None] = {old: None} if move.removes else {}
    if move.adds and sync.folder != move.folder and inside(old, sync.folder):
        changes[join(move.folder, relative(old, sync.folder))] = None  # It was copied with that folder.
    if move.adds and not move.before.is_file(new):
        changes[new] = text
    return tree.edited(changes)


def _other_clusters(move: SyncMove, at: FieldPath, fields: Fields) -> Iterator[MoveEdit]:
    """Change the selector; or, where clusters opt in with a label, move that label between their Secrets."""
    tree, sync, config = move.after, move.sync, move.config
    if (selector := value_at(sync.written, at)) is GONE or not selector:
        return
    clusters = registered_clusters(config, found_on(tree, config, None).objects, sync.root)
    labels = {each.name: each.labels for each in clusters}
    source, target = (registered(move, name, sync.root) for name in (move.source, move.target))
    wanted = picked(selector, labels) - ({source.name} if move.removes else set())
    new = retargeted(selector, source.labels, target.labels, move)
    if picked(new, labels) == wanted | ({target.name} if move.adds else set()):
        yield _with_fields(move, sync, {**fields, at: new})
    keys = [
        key
        for key in dig(selector, "matchLabels", default={})
        if key not in target.labels or not move.adds
        if not key.startswith("argocd.argoproj.io/") and not cluster_named(config, source.labels.get(key))
    ]
    if keys and source.secret and target.secret:
        _refuse_unseen_followers(move, keys)
        changes: dict[Ref, Fields] = {sync.owner: fields} if fields else {}
        if move.removes:
            changes[source.secret] = {("metadata", "labels", key): GONE for key in keys}
        if move.adds:
            changes[target.secret] = {("metadata", "labels", key): source.labels[key] for key in keys}
        if changes.keys() <= move.built(tree, sync.home).keys():
            yield MoveEdit(set_fields(tree, config, sync.home, changes), placement_objects=frozenset(changes))
    raise Refusal(
        f"No change to the cluster selector of {sync.owner} picks {move.target} in place of "
        f"{move.source} and nothing else. Give the clusters a label that tells them apart."
    )


def _refuse_unseen_followers(move: SyncMove, keys: list[str]) -> None:
    """Refuses to move a cluster label by which an unread set selects too, since the proof would miss it."""
    owner = move.sync.owner
    for sync in found_on(move.after, move.config, None).syncs:
        generators = repr(dig(sync.written, "spec", "generators"))
        follows = sync.owner != owner and any(repr(key) in generators for key in keys)
        if follows and sync.render(move.after, move.config).unread:
            raise Refusal(
                f"{sync.owner} selects clusters by the same label as {owner}, and what it deploys cannot be "
                "rendered. Moving the label would move that too, unchecked. Give each a label of its own."
            )
