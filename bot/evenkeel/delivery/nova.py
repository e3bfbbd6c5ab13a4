"""Nova: an object under `management` names its cluster in an annotation, or a SchedulePolicy picks one.

A move edits the annotations, or the policy's `clusterSelector`. All that a policy places moves together.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from evenkeel.delivery.cluster_selectors import (
    is_well_formed,
    names_in,
    picked,
    retargeted,
    without_annotations,
)
from evenkeel.delivery.management import management_objects, management_renders
from evenkeel.delivery.placement import Delivery, MoveEdit, MoveScope
from evenkeel.edit.fields import Fields, annotation, set_fields
from evenkeel.edit.values import GONE
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster_names import cluster_named, names_of, respelled
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_cluster_scoped,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

BY_ANNOTATION, BY_POLICY = "Nova annotation", "Nova policy"
CLUSTER = "nova.elotl.co/cluster"
SPREAD = "nova.elotl.co/spread-onto"
NAME_LABEL = "kubernetes.io/metadata.name"
_POLICY = "SchedulePolicy.policy.elotl.co"
_SELECTOR = ("spec", "clusterSelector")
_ONE_STEP = "Nova reschedules a workload in one step, so the move cannot be staged."


def scheduled_on(control_plane: ClusterState, config: Config, workload: Ref) -> str | None:
    """Where Nova says that it put the workload, by the config's name for that cluster if it has one."""
    name = labels_of(control_plane.get(workload) or {}).get("nova.elotl.co/target-cluster")
    return cluster_named(config, name) or name


def is_scheduled_by_nova(tree: Tree, config: Config, workload: Ref) -> bool:
    manifest = management_objects(tree, config).get(workload, {})
    return bool(annotated_clusters(manifest)) or workload in _policies_by_object(tree, config)


def annotated_clusters(manifest: Manifest) -> list[str]:
    annotations = annotations_of(manifest)
    return names_in(annotations.get(CLUSTER) or str(annotations.get(SPREAD) or "").partition("::")[0])


@cached
def deliveries(tree: Tree, config: Config) -> list[tuple[Collection[str | None], Delivery]]:
    """Each delivery, with the clusters that get it. An annotation counts before a policy."""
    annotated = defaultdict[tuple[str | None, str], dict[Ref, Manifest]](dict)
    selected = defaultdict[tuple[Ref, str], dict[Ref, Manifest]](dict)
    policies = _policies_by_object(tree, config)
    for folder, objects in management_renders(tree, config).items():
        for ref, manifest in objects.items():
            for name in (names := annotated_clusters(manifest)):
                annotated[cluster_named(config, name), folder][ref] = manifest
            for policy_ref in () if names else policies.get(ref, ()):
                selected[policy_ref, folder][ref] = manifest
    found: list[tuple[Collection[str | None], Delivery]] = []
    for (cluster, folder), own in annotated.items():
        bare = {ref: without_annotations(each, CLUSTER, SPREAD) for ref, each in own.items()}
        found.append(({cluster}, Delivery(folder, placement=BY_ANNOTATION, objects=bare)))
    for (policy_ref, folder), own in selected.items():
        policy = management_objects(tree, config)[policy_ref]
        is_spread = bool(dig(policy, "spec", "spreadConstraints"))
        clusters = _allowed(config, _selector(policy)) if _selector(policy) or is_spread else set()
        is_choice = len(clusters) > 1 and not is_spread
        delivery = Delivery(folder, placement=BY_POLICY, objects=own, via=policy, is_choice=is_choice)
        found.append((clusters, delivery))
    return found


def why_left_alone(tree: Tree, config: Config, ref: Ref) -> str | None:
    """Why an object under `management` has no one cluster that a move could change."""
    objects, policies = management_objects(tree, config), _policies_by_object(tree, config).get(ref)
    names = annotated_clusters(objects.get(ref, {}))
    if len(names) > 1:
        return (
            f"Nova spreads {ref} over {sorted_list(names)}, so it has no one cluster to leave. "
            f"Change `{SPREAD}` by hand."
        )
    if names or ref not in objects:
        return None
    if not policies:
        return _unplaced(objects, ref)
    policy = objects[policies[0]]
    if dig(policy, "spec", "spreadConstraints"):
        return (
            f"{policies[0]} spreads {ref} over several clusters, so it has no one cluster to leave. "
            "Change the policy's clusters or percentages by hand."
        )
    if not _selector(policy):
        return (
            f"{policies[0]} lets Nova place {ref} by capacity, and Nova moves it when it no longer fits. "
            "Naming a cluster would switch that off; give the policy a `clusterSelector` if you want that."
        )
    if not _allowed(config, _selector(policy)):
        return (
            f"The `clusterSelector` of {policies[0]}, which places {ref}, matches no cluster in "
            "evenkeel.yaml. Give the clusters the `labels` or `aliases` that Nova knows them by."
        )
    return None


def _unplaced(objects: Objects, ref: Ref) -> str | None:
    if not pod_template(objects[ref]) or not any(other.kind == "SchedulePolicy" for other in objects):
        return None
    text = f"No SchedulePolicy selects {ref} and it has no `{CLUSTER}` annotation, so Nova places it nowhere."
    if not dig(objects[ref], "metadata", "namespace"):
        text += " Its manifest names no namespace: if it is applied to one, set that in a kustomization."
    return text


def annotation_edits(move: MoveScope) -> Iterator[MoveEdit]:
    if move.stage != "both":
        raise Refusal(_ONE_STEP)
    objects, remarks = management_objects(move.before, move.config), []
    for ref in sorted(move.workloads):
        if policies := sorted_list(_policies_by_object(move.before, move.config).get(ref, ())):
            text = (
                f"{ref} has Nova's annotation, and {policies} selects it too. Which applies? "
                "Accept this to move it by the annotation, or remove the annotation to move it by the policy."
            )
            remarks.append(Remark("unknown", "placed-twice", text, f"{ref} {policies}"))
    # A Namespace goes along if it can, and is otherwise put on both clusters.
    namespaces = {ref for ref in move.shared if ref.kind == "Namespace"}
    for going in dict.fromkeys((move.leaving | namespaces, move.leaving)):
        leaving = frozenset(ref for ref in going if len(annotated_clusters(objects[ref])) == 1)
        tree = move.after
        for delivery in move.deliveries:
            refs = sorted((move.leaving | move.shared) & delivery.objects.keys())
            changes = {ref: new for ref in refs if (new := _annotations(move, objects[ref], ref in leaving))}
            tree = set_fields(tree, move.config, delivery.folder, changes)
        yield MoveEdit(tree, tuple(remarks), leaving, move.leaving - leaving)


def _annotations(move: MoveScope, manifest: Manifest, leaves: bool) -> Fields:
    names = annotated_clusters(manifest)
    clusters = [cluster_named(move.config, name) for name in names]
    target = respelled(move.config, names[clusters.index(move.source)], move.source, move.target)
    if leaves and CLUSTER in annotations_of(manifest):
        return {annotation(CLUSTER): target}
    if move.target in clusters:
        return {}
    mode = str(annotations_of(manifest).get(SPREAD, "")).partition("::")[2] or "Duplicate"
    spread = ",".join([target] if leaves else [*names, target])
    return {annotation(SPREAD): f"{spread}::{mode}", annotation(CLUSTER): GONE}


def policy_edits(move: MoveScope) -> Iterator[MoveEdit]:
    if move.stage != "both":
        raise Refusal(_ONE_STEP)
    edit = MoveEdit(move.after)
    for delivery in move.deliveries:
        if dig(delivery.via, "spec", "spreadConstraints"):
            edit = replace(edit, copied=edit.copied | move.leaving.intersection(delivery.objects))
        elif delivery.via and not move.leaving.isdisjoint(delivery.objects):
            edit = edit.then(_repointed(replace(move, after=edit.tree), delivery.via, delivery.objects))
    yield edit


def _repointed(move: MoveScope, policy: Manifest, placed: Objects) -> MoveEdit:
    ref, labels = ref_of(policy), _labels(move.config, _selector(policy))
    new = retargeted(_selector(policy), labels[move.source], labels[move.target], move)
    allowed = picked(new, labels)
    if move.source in allowed or move.target not in allowed:
        new, allowed = {"matchLabels": {NAME_LABEL: labels[move.target][NAME_LABEL]}}, {move.target}
    home = next(folder for folder, own in management_renders(move.after, move.config).items() if ref in own)
    remarks = [Remark("note", "nova-policy", f"The move changes the `clusterSelector` of {ref}.")]
    if key := dig(policy, "spec", "groupBy", "labelKey"):
        remarks.append(Remark("note", "nova-group", f"{ref} keeps objects with one `{key}` label together."))
    if len(allowed) > 1:
        text = f"{ref} will allow {sorted_list(allowed)}. Nova chooses among them, so each is checked."
        remarks.append(Remark("risk", "nova-chooses", text))
    return MoveEdit(
        set_fields(move.after, move.config, home, {ref: {_SELECTOR: new}}),
        tuple(remarks),
        along=frozenset(placed),
        placement_objects=frozenset({ref}),
        other_targets=tuple(sorted(allowed - {move.target})),
    )


def _selector(policy: Manifest) -> dict[str, Any]:
    return {key: terms for key, terms in dig(policy, *_SELECTOR, default={}).items() if terms}


def _allowed(config: Config, selector: Any) -> set[str]:
    return picked(selector, _labels(config, selector))


def _labels(config: Config, selector: Any) -> dict[str, dict[str, str]]:
    """Nova's own labels follow from the config's. Clusters go by their aliases if the selector uses those."""
    used = set(dig(selector, "matchLabels", default={}).values())
    used.update(*(term.get("values") or () for term in dig(selector, "matchExpressions", default=())))
    names = {cluster: names_of(config, cluster) for cluster in config.clusters}
    place = max((own.index(name) for own in names.values() for name in own if name in used), default=0)
    return {
        cluster: {f"{CLUSTER}.{key}": value for key, value in config.clusters[cluster].labels.items()}
        | {NAME_LABEL: next((name for name in own if name in used), own[min(place, len(own) - 1)])}
        | config.clusters[cluster].labels
        for cluster, own in names.items()
    }


@cached
def _policies_by_object(tree: Tree, config: Config) -> dict[Ref, list[Ref]]:
    objects = management_objects(tree, config)
    policies = {ref: dig(objects[ref], "spec") for ref in sorted(objects) if ref.kind_key == _POLICY}
    for ref, spec in policies.items():
        picking = dig(spec, "resourceSelectors", "labelSelectors", default=[])
        own = [dig(spec, key, default={}) for key in ("namespaceSelector", "clusterSelector")]
        if not isinstance(picking, list) or not all(map(is_well_formed, [*own, *picking])):
            raise BadInput(f"{ref}: a selector is not made of `matchLabels` and `matchExpressions`.")

    @cache
    def covering(namespace: str) -> list[Ref]:
        labels = labels_of(objects.get(Ref("Namespace", "", namespace), {})) | {NAME_LABEL: namespace}
        selectors = {ref: dig(spec, "namespaceSelector", default={}) for ref, spec in policies.items()}
        return [ref for ref, each in selectors.items() if not namespace or matches(each, labels)]

    found = {}
    for ref, manifest in objects.items() if policies else ():
        near = covering(ref.name if ref.kind == "Namespace" else ref.namespace)
        if ref not in policies and (picking := [each for each in near if _picks(policies[each], manifest)]):
            found[ref] = picking
    return found


def _picks(policy_spec: Any, manifest: Manifest) -> bool:
    selectors = dig(policy_spec, "resourceSelectors", "labelSelectors", default=())
    # A selector without terms means "all in these namespaces", which says nothing of cluster-wide objects.
    if manifest["kind"] != "Namespace" and is_cluster_scoped(manifest["kind"]):
        selectors = [each for each in selectors if any((each or {}).values())]
    return any(matches(each, labels_of(manifest)) for each in selectors)
