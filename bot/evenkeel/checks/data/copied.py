"""Data that a person copies. Its workload stops first, and its claims must outlive it on the source."""

import math
from collections.abc import Iterator
from datetime import timedelta

from evenkeel.checks.data.prune import mounting
from evenkeel.checks.data.stores import claims_of, data_bytes, stores_of, volumes_of
from evenkeel.checks.rule import handover_rule
from evenkeel.graph.ownership import helm_release_of, is_kept_by_helm, pods_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, owner_annotations
from evenkeel.model.base import show_duration
from evenkeel.model.objects import Manifest, Objects, Ref, dig, pod_template, ref_of
from evenkeel.model.quantity import show_amount
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list


def is_copied(workload: Manifest, declared: Objects) -> bool:
    claims = [declared[ref] for ref in claims_of(workload) if ref in declared]
    templates = dig(workload, "spec", "volumeClaimTemplates", default=())
    return any(owner_annotations(each).data == "copied" for each in (workload, *claims, *templates))


def still_runs(move: Handover) -> bool:
    """Whether the workload still runs on the source, as far as can be seen."""
    state = move.source.state
    return state is None or bool(state.get(move.ref) or pods_of(state, move.leaving))


def has_copied_data(move: Handover) -> bool:
    return "copied" in (owner_annotations(move.leaving).data, *(each.mark for each in stores_of(move)))


@handover_rule(
    has_copied_data, lambda move: (move.crosses or move.leaves) and not move.source.is_lost, card="evacuation"
)
def copied_data(move: Handover) -> Iterator[Remark]:
    source, target = move.source.name, move.target.name or "any other cluster"
    if move.may_overlap or not move.leaves:
        text = f"{move.ref} has to stop while its data is copied ({PREFIX}data: copied). Move it whole."
        yield Remark("red", "data", text)
        return
    claims = {ref: lost for part in move.parts for ref, lost in _claims(move, part)}
    deleted = sorted_list(f"{ref} ({why})" for ref, why in claims.items() if why)
    if deleted:
        text = f"Stopping {move.ref} on {source} would delete {deleted} before the copy."
        yield Remark("red", "data", text, "copy-deleted")
    copy_job = (owner_annotations(move.leaving).copy_job or "").rpartition("/")[2]
    for claim in claims:
        users = mounting(move.source, claim).items()
        staying = (ref for ref, each in users if move.source.stays(ref, each) and _writes(each, claim))
        if writers := sorted_list(ref for ref in staying if ref.name != copy_job):
            text = (
                f"{writers} stays on {source} and can write to {claim}, during the copy and after it. "
                "Name it in the move too, or mount the claim read-only there."
            )
            yield Remark("red", "data", text, f"{claim} other-writer")
    if not still_runs(move):
        return
    text = (
        f"{move.ref} may have taken writes on {source}, which {target} lacks. "
        + (f"This also deletes {deleted} there. " if deleted else "")
        + "Are they copied there, or can they be lost?"
    )
    yield Remark("unknown", "data-written", text, deleted)
    if claims and not deleted:
        text = (
            f"{sorted_list(claims, most=20)} stays on {source}. Delete it yourself once the move is proven."
        )
        yield Remark("risk", "data", text)
    if move.start:
        yield Remark("risk", "data", f"{move.ref} is down until you have copied {_amount(move)} to {target}.")


def _writes(workload: Manifest, claim: Ref) -> bool:
    containers = containers_of(dig(pod_template(workload), "spec", default={}))
    mounts = [mount for each in containers for mount in each.get("volumeMounts") or ()]
    for volume in volumes_of(workload):
        source = volume.get("persistentVolumeClaim")
        modes = {bool(each.get("readOnly")) for each in mounts if each.get("name") == volume.get("name")}
        if dig(source, "claimName") == claim.name and not dig(source, "readOnly") and modes != {True}:
            return True
    return False


def _claims(move: Handover, workload: Manifest) -> Iterator[tuple[Ref, str]]:
    """Each claim, and what would delete it."""
    state = move.source.state
    for ref in claims_of(workload):
        live = state.get(ref) if state else None
        if live and not is_kept_by_helm(live) and helm_release_of(live) == move.ref:
            yield ref, "Helm uninstalls it; annotate it with helm.sh/resource-policy: keep"
        else:
            yield ref, "the repo would no longer declare it" if ref in move.removed else ""
    policy = dig(workload, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    for ref in claims_from_templates(workload):
        yield ref, "its persistentVolumeClaimRetentionPolicy is Delete" if policy == "Delete" else ""


def claims_from_templates(workload: Manifest) -> Iterator[Ref]:
    own, first = ref_of(workload), dig(workload, "spec", "ordinals", "start", default=0)
    for template in dig(workload, "spec", "volumeClaimTemplates", default=()):
        for ordinal in range(first, first + dig(workload, "spec", "replicas", default=1)):
            name = f"{dig(template, 'metadata', 'name')}-{own.name}-{ordinal}"
            yield Ref("PersistentVolumeClaim", own.namespace, name)


def _amount(move: Handover) -> str:
    state, bandwidth = move.source.state, move.config.planning.bandwidth
    if not state or not (size := data_bytes(move.leaving, state)):
        return "its data, of unknown size,"
    shown = f"its data, up to {show_amount('memory', size)}"
    if not bandwidth:
        return f"{shown},"
    time = show_duration(timedelta(minutes=math.ceil(size / bandwidth / 60)))
    return f"{shown} and about {time} at `planning.bandwidth`,"
