"""Moves what is in a folder: between two clusters' folders, or by handing over the sync that deploys it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from evenkeel.delivery.desired import declared, deliveries
from evenkeel.delivery.links import companions
from evenkeel.delivery.moves.argocd import target_fields, with_cluster_files
from evenkeel.delivery.moves.flags import by_its_flag, chart_edits
from evenkeel.delivery.moves.flux import hub_sync_edit
from evenkeel.delivery.moves.generators import generator_edits
from evenkeel.delivery.moves.handover import SyncMove, renamed, replaced
from evenkeel.delivery.moves.preflight import preflight
from evenkeel.delivery.moves.settings import with_settings
from evenkeel.delivery.overlay import placement as overlay
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.delivery.syncs.discovery import feeds, syncs_to
from evenkeel.delivery.syncs.flux.kustomization import FLUX
from evenkeel.delivery.syncs.sync import Feed, Sync, own_kustomization
from evenkeel.edit.fields import Fields, set_fields
from evenkeel.edit.values import value_at
from evenkeel.git.tree import Tree, inside, join
from evenkeel.graph.cluster_names import object_name_for
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref, is_workload, ref_of
from evenkeel.model.steps import Stage

NAME = overlay.NAME
Edits = Iterator[MoveEdit]
Names = Mapping[Ref, Ref]


def edits(move: MoveScope) -> Edits:
    """Moves the workload alone if the target has a folder for it, or else all that its sync delivers."""
    ways = [(between_folders, move), (with_its_sync, _with_all_of_its_syncs(move))]
    # After an `add`, the target has a folder too. An app's own sync still goes, and is not left empty.
    if not move.adds and _has_its_own_syncs(move):
        ways.reverse()
    refusals = []
    for way, scope in ((by_its_flag, move), *ways):
        try:
            for candidate in way(scope):
                try:
                    yield preflight(scope, candidate)
                except Refusal as refusal:
                    refusals.append(refusal)
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


def _has_its_own_syncs(move: MoveScope) -> bool:
    """Each sync of the workloads is named for one of them, and holds no other."""
    return all(
        each.via
        and all(ref in move.workloads for ref in each.objects if is_workload(ref))
        and any(ref.name in ref_of(each.via).name or ref.name in each.folder for ref in move.workloads)
        for each in move.homes
    )


def _with_all_of_its_syncs(move: MoveScope) -> MoveScope:
    """The move with the other workloads of its syncs, which go along, and with their companions."""
    syncs = {each.sync.ref for each in move.homes if each.sync}
    folders = [each for each in deliveries(move.before, move.config, move.source) if each.placement == NAME]
    held = (ref for each in folders if each.sync and each.sync.ref in syncs for ref in each.objects)
    if (workloads := move.workloads.union(filter(is_workload, held))) == move.workloads:
        return move
    leaving, shared = companions(declared(move.before, move.config, move.source), workloads, move.kept)
    shared -= {*move.left_out}
    holders = tuple(each for each in folders if not (leaving | shared).isdisjoint(each.objects))
    return replace(move, workloads=workloads, leaving=leaving, shared=shared, deliveries=holders)


def between_folders(move: MoveScope) -> Edits:
    """Edit the kustomizations, then keep whatever points at a folder that came or went in step."""
    homes = [each for each in move.deliveries if not move.leaving.isdisjoint(each.objects)]
    move = replace(move, deliveries=tuple(each for each in move.deliveries if not each.source.chart))
    # A release moves whole or not at all. The proof tells if a companion is missed for being in one.
    if not move.deliveries or any(each.source.chart for each in homes):
        return
    syncs, pairs = [each.sync for each in move.deliveries if each.sync], None
    is_named = all(each.is_overlay for each in move.deliveries) and move.config.clusters[move.target].overlay
    if not is_named or _told_apart_by_syncs(move):
        found = {each.folder: other for each in move.deliveries if (other := _counterpart(move, each))}
        if move.adds and not all(each.folder in found for each in homes):
            if syncs:
                return
            raise Refusal(f"{move.target} has no `overlay` in the config, so there is no folder to write to.")
        pairs = dict.fromkeys(each.folder for each in homes) | found
        move = replace(move, deliveries=tuple(each for each in move.deliveries if each.folder in pairs))
    origins = {ref: each.origins.get(ref, ref) for each in move.deliveries for ref in each.objects}
    for plain in _overlay_edits(move, origins, pairs):
        for candidate in with_settings(move, plain):
            yield from _followed(move, candidate, syncs)


def _told_apart_by_syncs(move: MoveScope) -> bool:
    """Whether other folders render the same names, and only their syncs' namespaces keep them apart."""
    names = ((ref, each.origins.get(ref, ref)) for each in move.deliveries for ref in move.leaving)
    plain = {origin for ref, origin in names if origin != ref}
    ours = {each.folder for each in move.deliveries}
    return any(
        not plain.isdisjoint(move.built(move.before, feed.folder))
        for cluster in (move.source, move.target)
        for feed in feeds(move.before, move.config, cluster)
        if plain and feed.folder not in ours and not feed.source.chart
    )


def _counterpart(move: MoveScope, feed: Feed) -> str | None:
    """The target's folder that corresponds to this folder of the source, by its path or its sync's name."""
    ours = {each.folder for each in feeds(move.after, move.config, move.source)}
    theirs = feeds(move.after, move.config, move.target)
    theirs = [each for each in theirs if each.folder not in ours and not each.source.chart]
    folder, sync = move.swapped(feed.folder), feed.sync
    if any(each.folder == folder for each in theirs):
        return str(folder)
    if sync and sync.is_generated and folder != feed.folder:
        # Where a set gives each cluster a folder of its own, any other is a default that clusters share.
        theirs = [each for each in theirs if not (each.sync and each.sync.owner == sync.owner)]
    name = sync.ref.name if sync else ""
    names = (name, object_name_for(move.config, name, move.source, move.target)) if name else ()
    named = [each.folder for each in theirs if each.is_overlay]
    only = named[0] if feed.is_overlay and len(named) == 1 and not inside(folder, named[0]) else None
    return next((each.folder for each in theirs if each.sync and each.sync.ref.name in names), only)


def _overlay_edits(move: MoveScope, origins: Names, pairs: Mapping[str, str | None] | None) -> Edits:
    """The overlay editor's edits. It knows objects as their folders render them, which `origins` tells.

    `pairs` are the source's folders with the target's, to use in place of the overlays in the config.
    """
    config, delivered = move.config, {origin: ref for ref, origin in origins.items()}
    if pairs is not None:
        for name, folders in ((move.source, pairs), (move.target, filter(None, pairs.values()))):
            own = config.clusters[name].model_copy(update={"overlay": tuple(folders)})
            config = config.model_copy(update={"clusters": config.clusters | {name: own}})

    def through(names: Names, refs: frozenset[Ref]) -> frozenset[Ref]:
        return frozenset(names.get(ref, ref) for ref in refs)

    workloads, leaving, shared = map(partial(through, origins), (move.workloads, move.leaving, move.shared))
    plain = replace(move, config=config, workloads=workloads, leaving=leaving, shared=shared)
    for edit in overlay.edits(plain):
        yield replace(edit, along=through(delivered, edit.along), copied=through(delivered, edit.copied))


def _followed(move: MoveScope, edit: MoveEdit, syncs: list[Sync]) -> Edits:
    """The edit with each of these syncs following its folder, where the edit adds or removes that."""
    if not syncs:
        yield edit
        return
    sync, *rest = syncs
    unsynced = [feed.folder for feed in feeds(edit.tree, move.config, move.target) if not feed.sync]
    new, expected = [each for each in unsynced if not move.before.is_dir(each)], move.swapped(sync.folder)
    folder = expected if expected in new else new[0] if len(new) == len(syncs) == 1 else None
    is_gone = not edit.tree.is_dir(sync.folder)
    follows_folders = [each.kind for each in sync.generators] == ["directory"]
    own = SyncMove(**vars(move), sync=sync, folder=expected)
    if follows_folders and sync.generators[0].file == sync.folder and sync.folder != expected:
        edit = replace(edit, tree=with_cluster_files(own, edit.tree))
    if follows_folders or not (folder or is_gone):
        yield from _followed(move, edit, rest)
        return
    stage: Stage = "both" if folder and is_gone else "add" if folder else "remove"
    for handed in _handed(replace(own, after=edit.tree, stage=stage, folder=folder or sync.folder)):
        yield from _followed(move, edit.then(handed), rest)


def with_its_sync(move: MoveScope) -> Edits:
    """Move all that the workloads' sync delivers. A folder that is named for the source is renamed."""
    syncs = {each.sync.ref: each.sync for each in move.homes if each.sync}
    # The sync of a folder that the config gives the source by name would take the whole cluster along.
    is_root = any(
        each.home == each.folder in move.config.cluster(move.source).overlay for each in syncs.values()
    )
    if not syncs or is_root or not all(each.sync for each in move.homes):
        return
    for edit in _each_sync(move, MoveEdit(move.after), list(syncs.values())):
        with suppress(Refusal):  # The proof then says what is missing.
            yield from map(edit.then, _other_companions(move, edit))
        yield edit


def _other_companions(move: MoveScope, edit: MoveEdit) -> Edits:
    """Edits that move the companions which are not in the sync that moved."""
    there = declared(edit.tree, move.config, move.target)
    shared = move.shared.difference(edit.along, edit.copied, there) if move.adds else frozenset()
    leaving = move.leaving - edit.along
    folders = {feed.folder for feed in feeds(edit.tree, move.config, move.source)}
    staying = (each for each in move.deliveries if each.folder in folders)
    holders = (each for each in staying if (leaving | shared) & each.objects.keys())
    rest = replace(move, workloads=frozenset(), leaving=leaving, shared=shared, deliveries=tuple(holders))
    return between_folders(replace(rest, before=edit.tree, after=edit.tree))


def _each_sync(move: MoveScope, done: MoveEdit, syncs: list[Sync]) -> Edits:
    if not syncs:
        yield done
        return
    tree, (first, *rest) = done.tree, syncs
    # An earlier edit may have shifted a generator's elements, so the sync is looked up again.
    if not (parts := [each.sync for each in move.parts(tree, move.source, first) if each.sync]):
        yield from _each_sync(move, done, rest)
        return
    sync = next((each for each in parts if each.folder == first.folder), parts[0])
    along = frozenset(ref for each in parts for ref in each.render(tree, move.config).objects)
    for folder in dict.fromkeys((move.swapped(sync.folder), sync.folder)):
        moved = renamed(tree, sync.folder, folder, move.stage)
        if move.adds and folder != sync.folder and not _finds_its_bases(moved, folder):
            continue
        own = SyncMove(**vars(replace(move, before=tree, after=moved)), sync=sync, folder=folder)
        candidates: Iterable[MoveEdit] = _handed(own)
        # The target's sync may be waiting for the folder already, as when another repo declares it.
        awaited = (each.folder for each in syncs_to(tree, move.config, move.target))
        if not tree.is_dir(folder) and folder in awaited:
            candidates = _handed(replace(own, stage="remove")) if move.removes else [MoveEdit(moved)]
        for each in candidates:
            yield from _each_sync(move, done.then(replace(each, along=each.along | along)), rest)


def _finds_its_bases(tree: Tree, folder: str) -> bool:
    """Whether a copied folder finds the neighbours that it names, such as `../base`, in its new place."""
    listed = map(str, own_kustomization(tree, folder).get("resources") or ())
    return all(tree.exists(join(folder, each)) for each in listed if each.startswith("../"))


def _handed(move: SyncMove) -> Edits:
    """The edits of the sync's own declaration."""
    sync = move.sync
    if sync.is_in_chart:
        edits: Iterable[MoveEdit] = chart_edits(move)
    elif sync.host and not any(each.file for each in sync.generators):
        edits = _between_hosts(move)
    elif sync.controller is FLUX:
        edits = [hub_sync_edit(move)]
    else:
        edits = generator_edits(move) if sync.is_generated else _on_argo_hub(move)
    for each in edits:
        yield replace(each, tree=with_cluster_files(move, each.tree))


def _refiled(move: SyncMove, home: str, origins: Names) -> Iterator[tuple[MoveEdit, list[Ref]]]:
    """Edits that take the scope from the sync's own folder to `home`, each with what arrives there."""
    had = move.built(move.after, home)
    for edit in _overlay_edits(move, origins, {move.sync.home: home}):
        yield edit, [ref for ref in move.built(edit.tree, home) if ref not in had]


def _on_argo_hub(move: SyncMove) -> Edits:
    """The Application is rewritten. Where the hub has a folder for each cluster, its file moves too."""
    fields, remarks = target_fields(move)
    fields |= move.paths()
    with suppress(Refusal):
        for edit in _in_the_targets_folder(move, fields) if move.adds else ():
            yield replace(edit, remarks=tuple(remarks))
    yield replaced(move, move.sync.home, move.sync.owner, fields, remarks)


def _in_the_targets_folder(move: SyncMove, fields: Fields) -> Edits:
    tree, sync, only = move.after, move.sync, frozenset({move.sync.ref})
    peers = (each for each in syncs_to(tree, move.config, move.target) if not each.host)
    homes = Counter(each.home for each in peers if not (each.is_generated or each.is_in_chart))
    if (home := move.swapped(sync.home)) == sync.home or not tree.is_dir(home):
        home = sync.home if sync.home in homes else max(homes, key=homes.__getitem__, default=sync.home)
    ours = Feed(sync.home, sync.parent).render(tree, move.config)
    if home == sync.home or sync.ref not in ours.objects:
        return
    alone = replace(move, workloads=only, leaving=only, shared=frozenset(), left_out=())
    for edit, new in _refiled(alone, home, ours.origins):
        if len(new) == 1:
            # The folder may give it a name of its own, with a suffix.
            name = fields["metadata", "name"] if new[0].name == sync.ref.name else new[0].name
            changes = {new[0]: {**fields, ("metadata", "name"): name}}
            edited = set_fields(edit.tree, move.config, home, changes)
            yield MoveEdit(edited, placement_objects=only | {sync.ref._replace(name=name)})


def _between_hosts(move: SyncMove) -> Edits:
    """A sync that runs on the source itself is moved like any other object there."""
    tree, sync, config = move.after, move.sync, move.config
    if sync.is_generated:
        problem = f"{sync.owner} runs on {move.source} itself"
        raise Refusal(f"{problem}, and {move.target} has no folder like {sync.folder}.")
    above = (each for each in feeds(tree, config, move.source) if each.folder == sync.home)
    home = _counterpart(move, next(above, Feed(sync.home))) or move.swapped(sync.home)
    if home == sync.home or not tree.is_dir(home):
        raise Refusal(f"{move.target} has no folder like {sync.home}, to hold {sync.ref}.")
    scope, origins = _scope_of_sync(move)
    # The sync's new folder may lie inside `home`, where it would pass for plain manifests until it is listed.
    files = {path: tree.read(path) for path in tree.files_under(move.folder) if not move.before.exists(path)}
    scope = replace(scope, after=tree.edited(dict.fromkeys(files)))
    ref = origins.get(sync.ref, sync.ref)
    written = move.built(scope.after, sync.home).get(ref, {})
    # What a variable spells, such as `./apps/${CLUSTER}`, is the target's to fill in.
    paths = {at: new for at, new in move.paths().items() if "${" not in str(value_at(written, at))}
    for edit, new in _refiled(scope, home, origins):
        arrived = [each for each in new if each.kind_key == ref.kind_key]
        own = [each for each in arrived if each.name == ref.name] or arrived
        edited = set_fields(edit.tree, config, home, dict.fromkeys(own if paths else (), paths))
        along, placed = scope.leaving - scope.workloads, frozenset({ref, sync.ref, *arrived})
        for each in _with_its_folder(move, edited.edited(files), home, own):
            yield edit.then(MoveEdit(each, along=along, copied=scope.shared, placement_objects=placed))


def _with_its_folder(move: SyncMove, tree: Tree, home: str, arrived: list[Ref]) -> Iterator[Tree]:
    """Where the target's variables lead the path elsewhere: copy the folder there, or spell the path out."""
    sync, theirs = move.sync, syncs_to(tree, move.config, move.target) if arrived else ()
    folder = next((e.folder for e in theirs if e.ref == sync.ref and e.path_field == sync.path_field), "")
    if folder in ("", move.folder) or "${" in folder:
        yield tree
        return
    copied = renamed(tree, move.folder, folder, "add")
    if not tree.is_dir(folder) and _finds_its_bases(copied, folder):
        yield copied
    spelled_out = {sync.path_field: f"./{move.folder}"}
    yield set_fields(tree, move.config, home, dict.fromkeys(arrived, spelled_out))


def _scope_of_sync(move: SyncMove) -> tuple[SyncMove, Names]:
    """A move of the sync itself, with what it needs from beside it, and their names in their own folder."""
    sync, config = move.sync, move.config
    ours, theirs = (declared(move.before, config, name) for name in (move.source, move.target))
    home = Feed(sync.home, sync.parent).render(move.after, config)
    if sync.ref not in home.objects:
        home = Feed(sync.home).render(move.after, config)
    namesakes = (each for each in home.objects if each._replace(namespace=sync.ref.namespace) == sync.ref)
    ref = sync.ref if sync.ref in home.objects else next(namesakes, sync.ref)
    leaving, shared = companions(ours, [ref, *filter(is_workload, sync.render(move.before, config).objects)])
    needed = frozenset().union(*companions(ours, [ref])) & home.objects.keys()
    if move.adds:
        needed -= theirs.keys()
    else:
        needed = frozenset(each for each in needed & leaving if theirs.get(each) == ours[each])
    leaving, shared = (leaving & needed) | {ref}, shared & needed
    scope = replace(move, workloads=frozenset({ref}), leaving=leaving, shared=shared, left_out=())
    return scope, home.origins
