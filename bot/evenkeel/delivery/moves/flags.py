"""Moving an app that a chart emits: it is switched off in the source's values, and on in the target's.

The switch is a flag, an item of a list, or an entry under the app's name. Only the chart knows which, so the
likely ones are tried, and a render decides.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

from evenkeel.delivery.desired import declared
from evenkeel.delivery.moves.handover import SyncMove
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.delivery.syncs.discovery import found_on, root_source
from evenkeel.edit.values import GONE, FieldPath, value_at, walk
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.git.tree import Tree, join
from evenkeel.graph.cluster_names import names_of, replace_names
from evenkeel.graph.differences import differences
from evenkeel.model.cache import cached
from evenkeel.model.change import changes_between
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref, is_workload, labels_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.helm.chart import ValuesFile
from evenkeel.render.helm.files import merged
from evenkeel.render.source import Source, render_sources

MAX_TRIES = 12


@dataclass(frozen=True)
class _App:
    emitted: Ref
    """The app's Application, or the workload itself."""
    names: Collection[str]
    """What the values may call it."""
    ours: Source
    """The release that emits it for the source."""
    theirs: Source


@dataclass(frozen=True)
class _Switch:
    kind: Literal["flag", "item", "entry"]
    path: FieldPath
    value: Any

    def width(self) -> tuple[bool, bool, int]:
        """How much else may go with it. The narrowest is tried first."""
        return self.kind == "entry", self.kind == "item" and isinstance(self.value, dict), len(self.path)

    def __str__(self) -> str:
        return "`" + ".".join(map(str, self.path[:-1] if self.kind == "item" else self.path)) + "`"


def chart_edits(move: SyncMove) -> Iterator[MoveEdit]:
    """Moves a sync that a chart emits, by that chart's values."""
    sync = move.sync
    if ours := sync.parent.source if sync.parent else root_source(move.config, str(sync.host)):
        bare = replace_names(sync.owner.name, dict.fromkeys(names_of(move.config, move.source), ""))
        release = sync.source.chart.release if sync.source.chart else ""
        names = (sync.owner.name, bare, release, *sync.folder.split("/")[1:][-2:], sync.folder)
        yield _edit(move, _App(sync.owner, _plain_names(names), ours, _counterpart(move, ours)))


def by_its_flag(move: MoveScope) -> Iterator[MoveEdit]:
    """Moves a workload of a chart that both clusters get, such as a root chart or an umbrella chart."""
    homes = move.homes
    if len(homes) != 1 or not (ours := homes[0].source).chart:
        return
    first, theirs = min(move.workloads), _counterpart(move, ours)
    labels = labels_of(homes[0].objects[first])
    named = map(labels.get, ("app.kubernetes.io/name", "app.kubernetes.io/component", "app"))
    names = _plain_names((first.name, first.name.removeprefix(f"{ours.chart.release}-"), *named))
    if not homes[0].sync:
        yield _edit(move, _App(first, names, ours, theirs))
    # Any other release moves whole, with its sync.
    elif theirs != ours and theirs.chart and theirs.chart.release == move.swapped(ours.chart.release):
        with suppress(Refusal):
            yield _edit(move, _App(first, names, ours, theirs))


def _counterpart(move: MoveScope, ours: Source) -> Source:
    """The target's release of the same chart. Where it has none, the source's may serve the whole fleet."""
    tree, config, target = move.after, move.config, move.target
    hosted = [each for host in (target, None) for each in found_on(tree, config, host).syncs]
    files = move.swapped(_values_files(tree, ours))
    named = (each.source for each in hosted if _values_files(tree, each.source) == files)
    own = (each.source for each in hosted if target in (each.cluster, each.host))
    parents = (each.parent.source for each in hosted if each.parent and each.cluster == target)
    alike = (
        each
        for each in (*named, root_source(config, target), *own, *parents)
        if each and each.chart and each != ours and each.path in (ours.path, move.swapped(ours.path))
        if ours.chart and (each.path or each.chart.remote == ours.chart.remote)
        if _values_files(tree, each) != _values_files(tree, ours)
    )
    return next(alike, ours)


def _edit(move: MoveScope, app: _App) -> MoveEdit:
    tree, config = move.after, move.config
    # The proof will ask what every cluster's root emits, one after the other.
    roots = (root_source(config, name) for name in config.clusters)
    render_sources(((tree, each) for each in roots if each), config)
    switch, file, without = _find_switch(move, app)
    edited = without if move.removes else tree
    edited = _turned_on(move, app, edited, switch, file) if move.adds else edited
    gone = _emitted(tree, config, app.ours) - _emitted(without, config, app.ours)
    arrived = _emitted(edited, config, app.theirs) - _emitted(tree, config, app.theirs)
    if _key(app.emitted) in _emitted(edited, config, app.ours) and move.removes:
        raise Refusal(
            f"The chart {app.ours.path} would keep the name {app.emitted.name} for {move.target}, "
            f"so the copy on {move.source} would go on running. Put the cluster's name into it first."
        )
    owners = (sync.owner for host in (None, move.target) for sync in found_on(edited, config, host).syncs)
    syncs = {app.emitted, *(each for each in owners if _key(each) in arrived)}
    placement = frozenset(() if is_workload(app.emitted) else syncs)
    along = frozenset(ref for ref in declared(tree, config, move.source) if _key(ref) in gone) - placement
    text = f"{switch} in the values of {app.ours.path} decides where {app.emitted} runs."
    changed, questions = _side_effects(move, app, edited, switch)
    remarks = (Remark("note", "values-switch", text), *questions)
    return MoveEdit(edited, remarks, along, placement_objects=placement | changed)


def _find_switch(move: MoveScope, app: _App) -> tuple[_Switch, str, Tree]:
    """The switch, the file in which it is turned off, and the tree in which it is."""
    tree, clusters = move.after, names_of(move.config, move.source)
    files, own = _values_files(tree, app.ours), _own_files(tree, app.ours, app.theirs)
    switches = sorted(_switches(_values(tree, files), app.names, clusters), key=_Switch.width)
    for switch in switches[:MAX_TRIES] if own else ():
        file = _holder(tree, own, switch.path)
        with suppress(Refusal):
            edited = _turned_off(_parsed(tree, file), switch, _values(tree, files[: files.index(file)]))
            without = tree.edited({file: edited.content})
            if _key(app.emitted) not in _emitted(without, move.config, app.ours):
                return switch, file, without
    where = ", ".join(own) or f"a values file of {move.source}'s own"
    raise Refusal(
        f"{app.emitted} comes from the chart {app.ours}, and no flag or entry named for it in {where} "
        "switches it off."
    )


def _switches(values: Any, names: Collection[str], clusters: Collection[str]) -> Iterator[_Switch]:
    """The values that may switch on an app with one of these names."""
    named: set[FieldPath] = set()
    for at, value in walk(values):
        in_list = isinstance(value_at(values, at[:-1]), list)
        label = (value.get("name") if isinstance(value, dict) else value) if in_list else at[-1]
        is_named, is_under = isinstance(label, str) and _plain(label) in names, at[:-1] in named
        if is_named or is_under:
            named.add(at)
        if value is True and not in_list and at in named:
            yield _Switch("flag", at, value)
        elif in_list and (is_named or (is_under and label in clusters)):
            yield _Switch("item", at, value)
        elif is_named and value is not False:
            yield _Switch("entry", at, value)


def _turned_off(file: YamlFile, switch: _Switch, inherited: Any) -> YamlFile:
    """`inherited` is what the files before this one give."""
    if switch.kind != "flag":
        return file.delete(0, switch.path)
    # Where a file lists only what is on, and the chart's default is off, the line goes.
    flags = value_at(file.documents[0], switch.path[:-1])
    are_all_on = isinstance(flags, dict) and len(flags) > 1 and all(each is True for each in flags.values())
    if are_all_on and switch.path[-1] in flags and value_at(inherited, switch.path) is False:
        return file.delete(0, switch.path)
    return file.set(0, switch.path, False)


def _turned_on(move: MoveScope, app: _App, tree: Tree, switch: _Switch, our_file: str) -> Tree:
    path, value = tuple(move.swapped(list(switch.path))), move.swapped(switch.value)
    ours = _parsed(move.after, our_file)
    if app.theirs == app.ours and path == switch.path:
        return move.after.edited({our_file: _repointed(move, app, ours, switch).content})
    if not (own := _own_files(tree, app.theirs, app.ours)):
        raise Refusal(f"{move.target} has no values file of its own for the chart {app.theirs}.")
    file = _parsed(tree, _holder(tree, own, path[:-1] if switch.kind == "item" else path))
    if switch.kind == "flag":
        file = file.set(0, path, True, in_order=True)
    elif switch.kind == "item":
        # A list replaces the one before it, so a file that had none must repeat that.
        inherited = value_at(_values(tree, _values_files(tree, app.theirs)), path[:-1])
        file = _with_missing(file, path[:-1], inherited) if isinstance(inherited, list) else file
        if value == switch.value:
            file = file.copy_item(0, path[:-1], ours, 0, switch.path)
        else:
            file = file.append(0, path[:-1], value)
    else:
        file = _with_missing(file, path, value)
    for each in _own_files(move.after, app.ours, app.theirs) if app.theirs != app.ours else ():
        for at, settings in _app_settings(_parsed(move.after, each).documents[0], app.names):
            file = _with_missing(file, tuple(move.swapped(list(at))), move.swapped(settings))
    return tree.edited({file.where: file.content})


def _repointed(move: MoveScope, app: _App, file: YamlFile, switch: _Switch) -> YamlFile:
    """Where one release serves all clusters, the app's own values name its cluster."""
    if (value := move.swapped(switch.value)) == switch.value:
        raise Refusal(f"{move.target} has no release of the chart {app.ours}, and {switch} names no cluster.")
    if move.stage == "both":
        return file.update(0, switch.path, value)
    if switch.kind != "item":
        raise Refusal(f"{switch} in {file.where} names one cluster, so the app cannot be on two at once.")
    return file.insert(0, switch.path[:-1], int(switch.path[-1]) + 1, value)


def _app_settings(values: Any, names: Collection[str], at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """The values that are filed under the app's name."""
    for key, value in values.items() if isinstance(values, dict) else ():
        yield from [((*at, key), value)] if _plain(key) in names else _app_settings(value, names, (*at, key))


def _with_missing(file: YamlFile, path: FieldPath, value: Any) -> YamlFile:
    """Add what the file lacks of `value`. What it says itself stays."""
    own = value_at(file.documents[0], path)
    if isinstance(own, dict) and isinstance(value, dict):
        return reduce(lambda edited, key: _with_missing(edited, (*path, key), value[key]), value, file)
    return file.set(0, path, value) if own is GONE else file


def _side_effects(move: MoveScope, app: _App, edited: Tree, switch: _Switch) -> tuple[set[Ref], list[Remark]]:
    """The objects that stay where they are and change, and the question about them.

    No move of the app can avoid these changes. The proof refuses one that adds or removes an object.
    """
    fields, places = defaultdict[Ref, set[str]](set), set()
    for cluster, release in ((move.source, app.ours), (move.target, app.theirs)):
        old, new = (declared(tree, move.config, cluster) for tree in (move.after, edited))
        was, now = (release.render(tree, move.config).objects for tree in (move.after, edited))
        for change in (*changes_between(cluster, old, new), *changes_between(cluster, was, now)):
            if change.before and change.after:
                fields[change.ref].update(each.field for each in differences(change.before, change.after))
                places.add(cluster)
    named = "; ".join(f"{ref} ({sorted_list(fields[ref])})" for ref in sorted(fields))
    text = f"{switch} also changes, for {sorted_list(places)}: {named}. Is that intended?"
    return set(fields), [Remark("unknown", "values-side-effect", text, named)] if fields else []


def _values_files(tree: Tree, source: Source) -> list[str]:
    """The chart's defaults, and then the release's own files."""
    layers = source.chart.values if source.chart else ()
    own = (each.path for each in layers if isinstance(each, ValuesFile) and not each.in_chart)
    paths = (tree.resolve(path) for path in (join(source.path, "values.yaml") if source.path else "", *own))
    return list(dict.fromkeys(path for path in paths if path and tree.is_file(path)))


def _own_files(tree: Tree, release: Source, other: Source) -> list[str]:
    shared = _values_files(tree, other) if other != release else []
    return [each for each in _values_files(tree, release) if each not in shared]


def _holder(tree: Tree, files: list[str], path: FieldPath) -> str:
    """The last file that sets the value, or else the last file."""
    setting = [each for each in files if value_at(_parsed(tree, each).documents[0], path) is not GONE]
    return (setting or files)[-1]


@cached
def _parsed(tree: Tree, file: str) -> YamlFile:
    return YamlFile.parse(tree.read(file), file)


def _values(tree: Tree, files: list[str]) -> Any:
    return reduce(merged, (_parsed(tree, file).documents[0] or {} for file in files), {})


def _emitted(tree: Tree, config: Config, release: Source) -> set[tuple[str, str]]:
    if (result := release.render(tree, config)).unread:
        raise Refusal(result.unread)
    return set(map(_key, result.objects))


def _key(ref: Ref) -> tuple[str, str]:
    """Without the namespace, which a controller may fill in."""
    return ref.kind_key, ref.name


def _plain_names(names: Iterable[object]) -> set[str]:
    return {_plain(each) for each in names if each}


def _plain(name: object) -> str:
    """`my-app`, `myApp`, `my_app` and `myAppEnabled` are one name."""
    return re.sub(r"^enable|enabled$", "", re.sub(r"[\W_]", "", str(name)).lower())
