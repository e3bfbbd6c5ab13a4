"""Edits a move between two overlays: kustomizations, or folders of plain manifests.

An edit is returned only if its render shows that the objects arrive unchanged, apart from each cluster's own
settings. The proof checks afterwards that nothing else changed on any cluster.
"""

from collections.abc import Iterable, Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from evenkeel.delivery.overlay.cluster_overlay import Overlay, is_named_for
from evenkeel.delivery.overlay.copier import same_component
from evenkeel.delivery.overlay.remove import removal_of
from evenkeel.delivery.overlay.search import best_addition
from evenkeel.delivery.placement import MoveEdit, MoveScope
from evenkeel.edit.trace.layers import TracedObject
from evenkeel.git.tree import parent
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref, is_harmless, pod_template
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render_all

NAME = "overlay"
# Pruning one of these takes data or other objects with it.
_NEVER_PRUNED = (
    *("CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim", "StorageClass"),
    *("PriorityClass", "RuntimeClass"),
)
_FOR_THE_NAMESPACE = ("ResourceQuota", "LimitRange", "NetworkPolicy", "Namespace")


@dataclass(frozen=True)
class _Selection:
    """The objects that one edit adds to the target and removes from the source."""

    added: tuple[TracedObject, ...]
    removed: frozenset[TracedObject]
    along: frozenset[Ref] = frozenset()
    copied: frozenset[Ref] = frozenset()
    remarks: tuple[Remark, ...] = ()


def edits(move: MoveScope) -> Iterator[MoveEdit]:
    source = Overlay(move.after, move.config, move.source, peer=move.target)
    target = Overlay(move.after, move.config, move.target, peer=move.source)
    if move.adds and not move.config.cluster(move.target).overlay:
        raise Refusal(f"{move.target} has no `overlay` in the config, so there is no folder to write to.")
    render_all([(move.after, folder) for folder in (*source.folders, *target.folders)], move.config.kustomize)
    if absent := move.workloads - _refs(source.items):
        raise Refusal(f"{min(absent)} is not in {move.source}'s overlay.")
    plain, refusals = list(_selections(source, move)), []
    options = list(dict.fromkeys([*(_with_whole_components(source, target, each) for each in plain), *plain]))
    for selection in options:
        try:
            yield _edit(source, target, move, selection)
        except Refusal as refusal:
            refusals.append(refusal)
    if len(refusals) == len(options):
        raise refusals[0]


def _edit(source: Overlay, target: Overlay, move: MoveScope, selection: _Selection) -> MoveEdit:
    added = selection.added if move.adds else ()
    removed = selection.removed if move.removes else frozenset()
    # The two halves touch different files, so their builds can run side by side.
    with ThreadPoolExecutor(1) as pool:
        addition = pool.submit(best_addition, source, target, added) if added else None
        removal = removal_of(source, removed)
        tree, remarks = addition.result() if addition else (source.tree, ())
    if files := {file for root in {item.root for item in removed} for file in source.included_by(root)}:
        text = (
            f"{sorted_list(files)} includes {source.name}'s overlay, and is no cluster's in the config. "
            "Whatever applies it loses the workload too. Is that intended?"
        )
        remarks += (Remark("unknown", "overlay-included", text, str(sorted(files))),)
    return MoveEdit(tree.edited(removal), (*remarks, *selection.remarks), selection.along, selection.copied)


def _selections(source: Overlay, move: MoveScope) -> Iterator[_Selection]:
    """The options, best first: other objects in the workload's own folder are moved, are copied, or stay."""
    workloads = [item for item in source.items if item.ref in move.workloads]
    # An entry of `helmCharts` is one release, which moves whole.
    release = _refs(item for each in workloads if each.entry.key == "helmCharts" for item in each.entry.items)
    leaving, shared, homes = move.leaving | release, move.shared - release, {each.root for each in workloads}
    # Workloads come first. Of an object in several roots, the workloads' root wins.
    carried: dict[Ref | None, TracedObject] = {}
    found = (item for item in source.items if item.ref in leaving or item.ref in shared)
    for item in sorted(found, key=lambda item: (not item.is_workload, item.root not in homes)):
        carried.setdefault(item.ref, item)
    added, removed = tuple(carried.values()), frozenset(item for item in source.items if item.ref in leaving)
    beside = [i for i in _colocated(source, workloads) if i not in removed and i.ref not in move.left_out]
    unknown = [item for item in beside if item.ref not in carried and _may_run_or_store(item, source.config)]
    beside = [item for item in beside if item not in unknown]
    extras, question = tuple(item for item in beside if item.ref not in carried), _ask_about(source, unknown)
    if moved := _free_to_leave(source, shared, beside, removed):
        along = _refs(moved) - {item.ref for item in source.items if item not in moved}
        yield _Selection(added + extras, removed | moved, along | release, _refs(extras) - along, question)
    if extras:
        yield _Selection(added + extras, removed, release, _refs(extras), question)
    yield _Selection(added, removed, release, remarks=_ask_about(source, [*unknown, *extras]))


def _may_run_or_store(item: TracedObject, config: Config) -> bool:
    return bool(pod_template(item.manifest)) or not is_harmless(item.final, config.policy.harmless_kinds)


def _ask_about(source: Overlay, items: list[TracedObject]) -> tuple[Remark, ...]:
    """Ask about what stays, since leaving part of an app behind may break it."""
    names = sorted_list(_refs(items))
    text = (
        f"The workload's own folder also declares {names}, which evenkeel cannot safely move and leaves on "
        f"{source.name}. Will both still work when they are apart?"
    )
    return (Remark("unknown", "left-in-folder", text, str(sorted(_refs(items)))),) if items else ()


def _refs(items: Iterable[TracedObject]) -> frozenset[Ref]:
    return frozenset(item.ref for item in items if item.ref)


def _free_to_leave(
    source: Overlay, shared: Set[Ref], colocated: list[TracedObject], removed: frozenset[TracedObject]
) -> frozenset[TracedObject]:
    elsewhere = _refs({*source.items} - removed - {*colocated})
    in_use = {ref.namespace for ref in elsewhere | shared}
    in_use |= {item.final.namespace for item in colocated if item.kind in _NEVER_PRUNED}

    def is_free(item: TracedObject) -> bool:
        if item.ref in elsewhere:
            return True
        if item.kind in _FOR_THE_NAMESPACE:
            return (item.final.namespace or item.final.name) not in in_use
        return item.ref not in shared and item.kind not in _NEVER_PRUNED

    return frozenset(filter(is_free, colocated))


def _colocated(source: Overlay, workloads: list[TracedObject]) -> list[TracedObject]:
    """The objects of each folder or file that holds no other workload, and is named for one that moves."""
    moving = set(workloads)
    # A Job beside an app, such as its migration, is a part of it.
    apps = (each for each in source.items if each.is_workload and each.ref and each.ref.kind != "Job")
    others = {unit for each in apps if each not in moving for unit in _units(source, each)}
    own = {
        unit
        for item in workloads
        for unit in _units(source, item)
        if unit not in others and (is_named_for(unit, item) or unit == item.root.folder)
    }
    return [item for item in source.items if own & _units(source, item)]


def _units(source: Overlay, item: TracedObject) -> set[str]:
    root, file = item.root, item.entry.file
    units = {entry.layer.folder for entry in item.include_path()} | ({file, parent(file)} if file else set())
    return units if source.is_per_app(root) else units - {root.folder}


def _with_whole_components(source: Overlay, target: Overlay, selection: _Selection) -> _Selection:
    """A component that the target needs a part of is listed whole: the shared one, or its own version."""
    parts = [
        item for item in selection.added if any(each.key == "components" for each in item.include_path())
    ]
    there = {item.ref for item in target.items} if parts else set()
    entries = (entry for item in parts if item.ref not in there for entry in item.include_path())
    rest = tuple(
        item
        for entry in dict.fromkeys(entries)
        if entry.key == "components" and entry.child
        if not source.owns(str(entry.child.file)) or same_component(source, target, entry.child)
        if not any(each.is_workload or _may_run_or_store(each, source.config) for each in entry.items)
        for item in entry.items
        if item.ref and item not in selection.added
    )
    added = selection.added + tuple(dict.fromkeys(rest))
    return replace(selection, added=added, copied=selection.copied | _refs(rest))
