"""Edits a move between two overlays: kustomizations, or folders of plain manifests.

An edit is returned only if its render shows that the objects arrive unchanged, apart from each cluster's own
settings. The proof checks afterwards that nothing else changed on any cluster.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from evenkeel.delivery.links import may_run_or_store
from evenkeel.delivery.overlay.add.copier import same_component
from evenkeel.delivery.overlay.add.search import AdditionSearch
from evenkeel.delivery.overlay.cluster_overlay import Overlay, is_named_for
from evenkeel.delivery.overlay.remove import removal_of
from evenkeel.delivery.placement import MoveEdit, MoveScope, MoveTask
from evenkeel.edit.trace.layers import TracedObject
from evenkeel.git.tree import parent
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render_all

# Pruning one of these takes data or other objects with it.
_NEVER_PRUNED = (
    *("CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim", "StorageClass"),
    *("PriorityClass", "RuntimeClass"),
)
_FOR_THE_NAMESPACE = ("ResourceQuota", "LimitRange", "NetworkPolicy", "Namespace")


@dataclass(frozen=True)
class MovedObjects:
    """The objects that one edit adds to the target and removes from the source."""

    added: tuple[TracedObject, ...]
    removed: frozenset[TracedObject]
    along: frozenset[Ref] = frozenset()
    copied: frozenset[Ref] = frozenset()
    remarks: tuple[Remark, ...] = ()


def _selections(source: Overlay, scope: MoveScope) -> Iterator[MovedObjects]:
    """The options, best first: other objects in the workload's own folder are moved, are copied, or stay."""
    # An entry of `helmCharts` is one release, which moves whole.
    entries = {item.entry for item in source.items if item.ref in scope.workloads}
    release = _refs(item for entry in entries if entry.key == "helmCharts" for item in entry.items)
    whole = replace(scope, leaving=scope.leaving | release, shared=scope.shared - release)
    return (replace(each, along=each.along | release) for each in _options(source, whole))


def _options(source: Overlay, scope: MoveScope) -> Iterator[MovedObjects]:
    carried = scope.leaving | scope.shared
    workloads = [item for item in source.items if item.ref in scope.workloads]
    added = _deduplicated([item for item in source.items if item.ref in carried], workloads)
    removed = frozenset(item for item in source.items if item.ref in scope.leaving)
    colocated = [
        item
        for item in _colocated(source, workloads)
        if item not in removed and item.ref not in scope.left_out
    ]
    unknown = [
        item
        for item in colocated
        if item.ref not in carried and may_run_or_store(item.final, item.manifest, source.config)
    ]
    colocated = [item for item in colocated if item not in unknown]
    extras = tuple(item for item in colocated if item.ref not in carried)
    if moved := _free_to_leave(source, scope, colocated, removed):
        along = _refs(moved) - {item.ref for item in source.items if item not in moved}
        yield MovedObjects(
            added + extras, removed | moved, along, _refs(extras) - along, _ask_about(source, unknown)
        )
    if extras:
        yield MovedObjects(added + extras, removed, copied=_refs(extras), remarks=_ask_about(source, unknown))
    yield MovedObjects(added, removed, remarks=_ask_about(source, [*unknown, *extras]))


def _deduplicated(items: list[TracedObject], workloads: list[TracedObject]) -> tuple[TracedObject, ...]:
    """Without duplicates, workloads first. Of an object in several roots, the workloads' root wins."""
    homes = {item.entry.layer.root for item in workloads}
    by_ref: dict[Ref | None, TracedObject] = {}
    for item in sorted(items, key=lambda item: (not item.is_workload, item.entry.layer.root not in homes)):
        by_ref.setdefault(item.ref, item)
    return tuple(by_ref.values())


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
    source: Overlay, scope: MoveScope, colocated: list[TracedObject], removed: frozenset[TracedObject]
) -> frozenset[TracedObject]:
    going = removed | set(colocated)
    outside = [item for item in source.items if item not in going]
    elsewhere = {item.ref for item in outside}
    in_use = {ref.namespace for ref in elsewhere if ref}
    in_use |= {item.final.namespace for item in colocated if item.kind in _NEVER_PRUNED}
    in_use |= {ref.namespace for ref in scope.shared}

    def is_free(item: TracedObject) -> bool:
        if item.ref in elsewhere:
            return True
        if item.kind in _FOR_THE_NAMESPACE:
            return (item.final.namespace or item.final.name) not in in_use
        return item.ref not in scope.shared and item.kind not in _NEVER_PRUNED

    return frozenset(filter(is_free, colocated))


def _colocated(source: Overlay, workloads: list[TracedObject]) -> list[TracedObject]:
    """The objects of each folder or file that holds no other workload, and is named for one that moves."""
    moving = set(workloads)
    others = Counter(
        unit for i in source.items if i.is_workload and i not in moving for unit in _units(source, i)
    )
    own = {
        unit
        for item in workloads
        for unit in _units(source, item)
        if not others[unit] and (is_named_for(unit, item) or unit == item.entry.layer.root.folder)
    }
    return [item for item in source.items if own & _units(source, item)]


def _units(source: Overlay, item: TracedObject) -> set[str]:
    root, file = item.entry.layer.root, item.entry.file
    units = {entry.layer.folder for entry in item.include_path()} | ({file, parent(file)} if file else set())
    return units if source.is_per_app(root) else units - {root.folder}


NAME = "overlay"


def edits(scope: MoveTask) -> Iterator[MoveEdit]:
    tree, config = scope.after, scope.config
    source = Overlay(tree, config, scope.source, peer=scope.target)
    target = Overlay(tree, config, scope.target, peer=scope.source)
    if scope.stage != "remove" and not config.cluster(scope.target).overlay:
        raise Refusal(f"{scope.target} has no `overlay` in the config, so there is no folder to write to.")
    render_all([(tree, folder) for folder in (*source.folders, *target.folders)], config.kustomize)
    if absent := scope.workloads - {item.ref for item in source.items}:
        raise Refusal(f"{min(absent)} is not in {scope.source}'s overlay.")
    plain, refusals = list(_selections(source, scope)), []
    options = list(dict.fromkeys([*(_with_whole_components(source, target, each) for each in plain), *plain]))
    for selection in options:
        try:
            yield _edit(source, target, scope, selection)
        except Refusal as refusal:
            refusals.append(refusal)
    if len(refusals) == len(options):
        raise refusals[0]


def _with_whole_components(source: Overlay, target: Overlay, selection: MovedObjects) -> MovedObjects:
    """A component that the target needs a part of is listed whole: the shared one, or its own version."""
    there = {item.ref for item in target.items}
    entries = (entry for item in selection.added if item.ref not in there for entry in item.include_path())
    rest = tuple(
        item
        for entry in dict.fromkeys(entries)
        if entry.key == "components" and entry.child
        if not source.owns(str(entry.child.file)) or same_component(source, target, entry.child)
        if not any(
            each.is_workload or may_run_or_store(each.final, each.manifest, source.config)
            for each in entry.items
        )
        for item in entry.items
        if item.ref and item not in selection.added
    )
    copied = selection.copied | {item.ref for item in rest if item.ref}
    return replace(selection, added=selection.added + tuple(dict.fromkeys(rest)), copied=copied)


def _edit(source: Overlay, target: Overlay, scope: MoveScope, selection: MovedObjects) -> MoveEdit:
    added = selection.added if scope.stage != "remove" else ()
    removed = selection.removed if scope.stage != "add" else frozenset()
    # The two halves touch different files, so their builds can run side by side.
    with ThreadPoolExecutor(1) as pool:
        addition = pool.submit(AdditionSearch(source, target, added).best) if added else None
        removal = removal_of(source, removed)
        tree, remarks = addition.result() if addition else (source.tree, ())
    remarks = (*remarks, *selection.remarks, *_on_inclusion(source, removed))
    return MoveEdit(tree.edited(removal), remarks, selection.along, selection.copied)


def _on_inclusion(source: Overlay, removed: Set[TracedObject]) -> Iterator[Remark]:
    roots = {item.entry.layer.root for item in removed}
    if files := {file for root in roots for file in source.included_by(root)}:
        text = (
            f"{sorted_list(files)} includes {source.name}'s overlay, and is no cluster's in the config. "
            "Whatever applies it loses the workload too. Is that intended?"
        )
        yield Remark("unknown", "overlay-included", text, str(sorted(files)))
