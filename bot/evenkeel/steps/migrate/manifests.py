"""Declares a ManagedClusterMigration in `management`, and its Placement on the source hub.

Each edit is proved by rendering: the objects come out as they were written, and nothing else changes.
"""

from collections.abc import Iterator
from dataclasses import replace

from evenkeel.delivery.management import (
    MANAGEMENT,
    management_objects,
    management_renders,
    require_management,
)
from evenkeel.delivery.moves.handover import applying
from evenkeel.edit.fields import annotation, remove_object, set_fields
from evenkeel.edit.kustomizations import KustomizationEdits
from evenkeel.edit.values import GONE
from evenkeel.edit.yamledit.file import dump
from evenkeel.git.tree import Tree, join
from evenkeel.model.change import StepIntent
from evenkeel.model.config import FILE_NAME, Config
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.migration import CLUSTER_GROUP, GROUP, RETRY_ANNOTATION, MigrationStep, migration_ref
from evenkeel.model.objects import Manifest, Objects, Ref, annotations_of, ref_of
from evenkeel.model.selectors import parse_selector
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.proof.prove import Proved, RenderDiff, compare, prove
from evenkeel.render.folders import render
from evenkeel.render.manifests import kustomization_file


def declared_migrations(tree: Tree, config: Config) -> Objects:
    objects = management_objects(tree, config)
    return {ref: one for ref, one in objects.items() if ref == migration_ref(ref.namespace, ref.name)}


def edit_migration(tree: Tree, config: Config, step: MigrationStep) -> Proved:
    """Raises `Refusal` where the edit cannot be made or proved."""
    edited, held = tree, list[Remark]()
    for place, manifest in _written(config, step).items():
        folder = _folder(tree, config, step) if place == MANAGEMENT else hub_overlay(tree, config, place)
        edited = _edited(edited, config, folder, manifest, step)
        held += _not_applied(tree, config, folder, ref_of(manifest), step)
    diff = compare(tree, edited, config)
    proved = prove(diff, migration_intent(config, step, diff))
    return replace(proved, remarks=(*proved.remarks, *held))


def _not_applied(tree: Tree, config: Config, folder: str, ref: Ref, step: MigrationStep) -> Iterator[Remark]:
    sync = applying(tree, config, folder, None)
    if sync and (reason := sync.held or (sync.keeps_removed if step.action == "withdraw" else "")):
        text = f"{sync.ref} will not apply the change to {ref} on merge: {reason}. Will you see to that?"
        yield Remark("unknown", "sync-held", text, str(sync.ref))


def migration_intent(config: Config, step: MigrationStep, diff: RenderDiff) -> StepIntent:
    """Only its own objects change. One that is already as the step wants it needs no change."""
    refs = {place: ref_of(manifest) for place, manifest in _written(config, step).items()}
    verb = {"migrate": "reached", "withdraw": "left"}.get(step.action, "changed in")
    action = {"migrate": "add", "withdraw": "remove"}.get(step.action, "change")
    own = tuple(each for each in diff.changes if each.key in refs.items() and each.action == action)
    return StepIntent(" and ".join(f"{ref} {verb} {place}" for place, ref in refs.items()), own)


def _written(config: Config, step: MigrationStep) -> dict[str, Manifest]:
    written = {MANAGEMENT: _migration(config, step)}
    if step.placement is not None and step.action in ("migrate", "withdraw"):
        written[step.source] = _placement(config, step, step.placement)
    return written


def hub_overlay(tree: Tree, config: Config, hub: str) -> str:
    folder = config.hub(hub).overlay
    if folder is None:
        raise BadInput(f"{FILE_NAME}: a Placement goes to the source hub. Set `hubs.{hub}.overlay`.")
    if not tree.glob(folder):
        raise BadInput(f"{FILE_NAME}: `hubs.{hub}.overlay` names {folder!r}, which is no folder in the repo.")
    return folder


def _migration(config: Config, step: MigrationStep) -> Manifest:
    spec: Manifest = {"from": step.source, "to": step.target}
    if step.placement is None:
        spec["includedManagedClusters"] = list(step.clusters)
    else:
        spec["includedManagedClustersPlacementRef"] = step.name
    if step.stage_timeout:
        # The controller reads Go's durations, which have no days.
        minutes, seconds = divmod(int(step.stage_timeout.total_seconds()), 60)
        spec["supportedConfigs"] = {"stageTimeout": f"{minutes}m" + (f"{seconds}s" if seconds else "")}
    metadata = {"name": step.name, "namespace": config.migration.namespace}
    api = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "ManagedClusterMigration"}
    return {**api, "metadata": metadata, "spec": spec}


def _placement(config: Config, step: MigrationStep, selector: str) -> Manifest:
    return {
        "apiVersion": f"{CLUSTER_GROUP}/v1beta1",
        "kind": "Placement",
        "metadata": {"name": step.name, "namespace": config.migration.agent_namespace},
        "spec": {"predicates": [{"requiredClusterSelector": {"labelSelector": parse_selector(selector)}}]},
    }


def _folder(tree: Tree, config: Config, step: MigrationStep) -> str:
    """The one that holds this migration, else the one set in the config, else the one that holds others."""
    require_management(tree, config)
    renders, ref = management_renders(tree, config), migration_ref(config.migration.namespace, step.name)
    if not renders:
        raise Refusal(f"{FILE_NAME}: set `management` to the folder that is applied to the Global Hub.")
    chosen = config.migration.folder
    if chosen is not None and chosen not in renders:
        raise BadInput(
            f"{FILE_NAME}: `migration.folder` must be one of `management`: {sorted_list(renders)}."
        )
    folders = (
        [folder for folder, objects in renders.items() if ref in objects]
        or ([chosen] if chosen else [])
        or [folder for folder, objects in renders.items() if any(each.group == GROUP for each in objects)]
        or list(renders)
    )
    if len(folders) > 1:
        raise Refusal(
            f"`management` has several folders ({sorted_list(folders)}). "
            "Set `migration.folder` to the one that is applied to the Global Hub."
        )
    return folders[0]


def _edited(tree: Tree, config: Config, folder: str, manifest: Manifest, step: MigrationStep) -> Tree:
    ref = ref_of(manifest)
    present = render(tree, folder, config.kustomize).get(ref)
    if step.action == "migrate":
        edited = tree if present else _added(tree, folder, manifest)
        _require_as_written(render(edited, folder, config.kustomize), manifest, folder)
        return edited
    if present is None:
        if step.action == "retry":
            raise Refusal(f"{folder} no longer declares {ref}, so it cannot be annotated. Restore it first.")
        return tree
    if step.action == "withdraw":
        edited = remove_object(tree, config, folder, ref)
        if ref in render(edited, folder, config.kustomize):
            raise Refusal(f"{folder} would still declare {ref}.")
        return edited
    marks = annotations_of(present)
    if step.action == "retry":
        return set_fields(tree, config, folder, {ref: {annotation(RETRY_ANNOTATION): "rollback"}})
    if RETRY_ANNOTATION not in marks:
        return tree
    path = annotation(RETRY_ANNOTATION) if len(marks) > 1 else ("metadata", "annotations")
    return set_fields(tree, config, folder, {ref: {path: GONE}})


def _added(tree: Tree, folder: str, manifest: Manifest) -> Tree:
    # Not in a subfolder: Argo CD reads those only when told to.
    real, ref = tree.resolve(folder) or folder, ref_of(manifest)
    name = f"{ref.name}{'-placement' if ref.kind == 'Placement' else ''}.yaml"
    if tree.exists(path := join(real, name)):
        raise Refusal(f"{path} exists already, and is not overwritten.")
    edits = KustomizationEdits(tree)
    edits.write(path, dump(manifest))
    if listing := kustomization_file(tree, real):
        edits.append(tree.resolve(listing) or listing, "resources", name)
    return tree.edited(edits.changes())


def _require_as_written(objects: Objects, manifest: Manifest, folder: str) -> None:
    ref = ref_of(manifest)
    if ref not in objects:
        raise Refusal(
            f"{folder} would give {ref} another name or namespace, where the controller does not look. "
            "Use a folder whose kustomization sets neither."
        )
    if objects[ref].get("spec") != manifest["spec"] or RETRY_ANNOTATION in annotations_of(objects[ref]):
        raise Refusal(f"{folder} would render {ref} otherwise than it was checked. Look at its patches.")
