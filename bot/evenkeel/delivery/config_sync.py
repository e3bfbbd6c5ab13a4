"""Config Sync: several clusters read one folder, and an annotation says which of them get an object.

A Namespace's selector also holds for every object in it.
"""

from collections.abc import Iterator

from evenkeel.delivery.cluster_selectors import names_in, picked, without_annotations
from evenkeel.delivery.management import management_renders, overlay_folders
from evenkeel.delivery.placement import Delivery, MoveEdit, MoveScope, is_active
from evenkeel.delivery.syncs.sync import Feed
from evenkeel.edit.fields import Fields, annotation, set_fields
from evenkeel.edit.values import GONE
from evenkeel.git.tree import Tree, join
from evenkeel.graph.cluster_names import cluster_named, respelled
from evenkeel.model.cache import cached
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, Objects, Ref, annotations_of, dig, labels_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import render
from evenkeel.render.manifests import kustomization_file

NAME = "Config Sync"
BY_NAME = "configsync.gke.io/cluster-name-selector"
_BY_LABEL = "configmanagement.gke.io/cluster-selector"
_KEYS = (BY_NAME, _BY_LABEL)
_NEVER_DELETED = (
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("configmanagement.gke.io/managed", "disabled"),
)
_CLUSTER, _SELECTOR = "Cluster.clusterregistry.k8s.io", "ClusterSelector.configmanagement.gke.io"
_OWN_KINDS = (_CLUSTER, _SELECTOR)

Selections = dict[Ref, list[str]]
"""Cluster names, by object."""


def with_selector(objects: Objects) -> set[Ref]:
    """The objects that Config Sync places: those with a selector of their own or on their Namespace."""
    selecting = {ref for ref, manifest in objects.items() if _has_selector(manifest)}
    return selecting | {ref for ref in objects if _namespace_of(ref) in selecting} if selecting else selecting


def _namespace_of(ref: Ref) -> Ref:
    return Ref("Namespace", "", ref.namespace)


def _has_selector(manifest: Manifest) -> bool:
    return not annotations_of(manifest).keys().isdisjoint(_KEYS)


def feeds(tree: Tree, config: Config, cluster: str) -> list[Feed]:
    """Config Sync reads no chart, though Argo CD may sync one that is a cluster's `overlay`."""
    own = overlay_folders(tree, config, cluster)
    plain = (
        each for each in own if kustomization_file(tree, each) or not tree.is_file(join(each, "Chart.yaml"))
    )
    return list(map(Feed, (*plain, *_common_folders(tree, config))))


def deliveries(tree: Tree, config: Config, cluster: str) -> Iterator[Delivery]:
    common = _common_folders(tree, config)
    for folder in (feed.folder for feed in feeds(tree, config, cluster) if feed.folder not in config.broken):
        rendered = render(tree, folder, config.kustomize)
        selections = _effective(config, rendered, _selections(tree, config, folder))
        chosen = {ref for ref, names in selections.items() if cluster in _clusters(config, names)}
        if folder in common:
            chosen |= {ref for ref in rendered.keys() - selections if ref.kind_key not in _OWN_KINDS}
        if objects := {ref: without_annotations(rendered[ref], *_KEYS) for ref in rendered if ref in chosen}:
            yield Delivery(folder, placement=NAME, objects=objects)


def edits(move: MoveScope) -> Iterator[MoveEdit]:
    edit = MoveEdit(move.after)
    for delivery in move.deliveries:
        rendered, remarks = move.built(move.before, delivery.folder), []
        changes: dict[Ref, Fields] = {}
        for ref, names in _new_selectors(move, delivery.folder):
            annotations = annotations_of(rendered[ref])
            comma = ", " if ", " in str(annotations.get(BY_NAME)) else ","
            changes[ref] = {annotation(BY_NAME): comma.join(names), annotation(_BY_LABEL): GONE}
            if name := annotations.get(_BY_LABEL):
                text = (
                    f"A list of cluster names replaces the ClusterSelector {name}, "
                    "so clusters that match it later are left out."
                )
                remarks.append(Remark("risk", "selector-replaced", text))
        if kept := sorted_list(changes.keys() - move.leaving - move.shared):
            text = f"Its Namespace now selects {move.target} too, so a selector keeps {kept} away from it."
            remarks.append(Remark("note", "selector-added", text))
        remarks += not_pruned(move, delivery.objects) if move.removes else ()
        edited = set_fields(edit.tree, move.config, delivery.folder, changes)
        # So named, an object may change under `management`, and is still proved on each cluster.
        edit = edit.then(MoveEdit(edited, tuple(remarks), renamed={ref: ref for ref in changes}))
    yield edit


def _effective(config: Config, objects: Objects, own: Selections) -> Selections:
    """The clusters that each object reaches: those of its own selector that its Namespace selects too."""
    found = dict(own)
    for ref in objects if own else ():
        if (outer := own.get(_namespace_of(ref))) is not None:
            allowed = _clusters(config, outer)
            found[ref] = [name for name in own.get(ref, outer) if _clusters(config, [name])[0] in allowed]
    return found


def _clusters(config: Config, names: list[str]) -> list[str]:
    return [cluster_named(config, name) or name for name in names]


def _new_selectors(move: MoveScope, folder: str) -> Iterator[tuple[Ref, list[str]]]:
    """Each object whose selector must change, even one that stays and that its Namespace would let in."""
    objects, own = move.built(move.before, folder), _selections(move.before, move.config, folder)
    wanted = _effective(move.config, objects, own)
    for ref in (move.leaving | move.shared) & wanted.keys():
        wanted[ref] = list(_names_after(move, wanted[ref], leaves=ref in move.leaving))
    namespaces = {ref: names for ref, names in wanted.items() if ref.kind_key == "Namespace"}
    unedited = _effective(move.config, objects, own | namespaces)
    for ref, names in sorted(wanted.items()):
        if set(names) != set(own[ref] if ref in namespaces else unedited[ref]):
            if not names:
                raise Refusal(f"{ref} would select no cluster; add it to {move.target} first.")
            yield ref, names


def _names_after(move: MoveScope, names: list[str], *, leaves: bool) -> Iterator[str]:
    clusters = _clusters(move.config, names)
    for name, cluster in zip(names, clusters, strict=True):
        if not (cluster == move.source and leaves and move.removes):
            yield name
        if cluster == move.source and move.adds and move.target not in clusters:
            yield respelled(move.config, name, move.source, move.target)


def not_pruned(move: MoveScope, objects: Objects) -> Iterator[Remark]:
    for ref in sorted(move.leaving & objects.keys()):
        for key, value in (each for each in _NEVER_DELETED if each in annotations_of(objects[ref]).items()):
            text = (
                f"Config Sync will not delete {ref} from {move.source}: it has `{key}: {value}`. "
                "Change that first, or accept and delete it by hand."
            )
            yield Remark("unknown" if is_active(ref) else "risk", "not-pruned", text, str(ref))


@cached
def _common_folders(tree: Tree, config: Config) -> list[str]:
    """Folders under `management` that use a selector. What has none there goes to every cluster."""
    renders = management_renders(tree, config)
    return [folder for folder, objects in renders.items() if any(map(_has_selector, objects.values()))]


@cached
def _selections(tree: Tree, config: Config, folder: str) -> Selections:
    """The cluster names of each object that has a selector."""
    objects = render(tree, folder, config.kustomize)
    labels = {ref.name: labels_of(each) for ref, each in objects.items() if ref.kind_key == _CLUSTER}
    labels = labels or {name: cluster.labels for name, cluster in config.clusters.items()}
    selectors = {ref.name: each for ref, each in objects.items() if ref.kind_key == _SELECTOR}

    def names(annotations: dict[str, str]) -> list[str]:
        if BY_NAME in annotations:
            return names_in(annotations[BY_NAME])
        return sorted(picked(dig(selectors.get(annotations[_BY_LABEL]), "spec", "selector"), labels))

    return {ref: names(annotations_of(each)) for ref, each in objects.items() if _has_selector(each)}
