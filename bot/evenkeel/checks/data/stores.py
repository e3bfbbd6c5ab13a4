"""Data never moves by itself. A workload that has some stays, unless its owner says why it can do without."""

from collections.abc import Iterator
from typing import NamedTuple

from evenkeel.checks.rule import handover_rule, replaces, stop_rule
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.graph.ownership import installed_by, pods_of
from evenkeel.graph.pods import claim_names, containers_of
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.model.annotations import PREFIX, mistakes_in, owner_annotations
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.quantity import amount
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, sorted_list

_SCRATCH = {"emptyDir", "ephemeral"}
# Any other source, one that we have never heard of included, is taken to hold data.
_WITHOUT_DATA = {
    "name",
    "configMap",
    "secret",
    "projected",
    "downwardAPI",
    "image",
    "gitRepo",
    *_SCRATCH,
}
_CREDENTIAL_DRIVERS = ("secrets-store", "cert-manager", "spiffe")
HOW_TO_MARK = f"{PREFIX}data: disposable or replicated"


class Store(NamedTuple):
    description: str
    claim: Manifest | None = None
    mark: str | None = None
    """What `evenkeel.dev/data` says of it, on its claim or on the workload."""


@handover_rule(lambda move: move.crosses or move.leaves, card="evacuation")
def data(move: Handover) -> Iterator[Remark]:
    stores, mark = list(stores_of(move)), owner_annotations(move.leaving).data
    fate = f"starts on {move.target.name} without" if move.crosses else "is deleted, with"
    for store in (each for each in stores if each.mark not in (None, "copied")):
        text = f"{move.ref} {fate} the data in {store.description}, which is marked as {store.mark}."
        yield Remark("risk", "data", text)
    unmarked = [each for each in stores if not each.mark]
    # Data on a lost cluster is out of reach already. `second-copy` asks about that.
    if unmarked and not move.source.is_lost:
        places = sorted_list(store.description for store in unmarked)
        slips = (mistakes_in(store.claim or {}).items() for store in unmarked)
        yield Remark(
            "red",
            "data",
            f"{move.ref} keeps data on {move.source.name} in {places}, and "
            f"data does not move. If it can start without it, annotate it with {HOW_TO_MARK}, "
            "or with `copied` if you will copy it."
            + "".join(f" {key} on its claim has no effect: {why}" for each in slips for key, why in each),
        )
    elif not mark and not any(template_of(part, move.source) for part in move.parts):
        yield Remark(
            "unknown",
            "data-unseen",
            f"No pod template of {move.ref} was found, in it or among what it installed on "
            f"{move.source.name}. Does it hold data? {HOW_TO_MARK} answers this for good.",
        )
    elif not stores and not mark and stateful(move) and not move.source.is_lost:
        yield Remark(
            "unknown",
            "stateful",
            f"{move.ref} runs a StatefulSet without volumes. Can its members stop together and lose what "
            f"they hold in memory? {HOW_TO_MARK} answers this for good.",
        )
    if scratch := [v.get("name") for part in move.parts for v in volumes_of(part) if v.keys() & _SCRATCH]:
        yield Remark(
            "note", "scratch", f"{move.ref} starts with empty scratch volumes: {sorted_list(scratch)}."
        )


@stop_rule(lambda move: move.remaining is not None and not move.leaves)
def volumes_outlive_a_scale_down(move: Handover) -> Iterator[Remark]:
    policy = dig(move.stop and move.stop.after, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
    made = [
        each
        for each in stores_of(move)
        if each.claim in dig(move.leaving, "spec", "volumeClaimTemplates", default=())
    ]
    lost = sorted_list(each.description for each in made if each.mark in (None, "copied"))
    if policy == "Delete" and lost and not move.source.is_lost:
        pods = counted((stated_count(move.leaving) or 0) - (move.remaining or 0), "pod")
        text = (
            f"Scaling {move.ref} down on {move.source.name} deletes {lost} for {pods}, as its "
            f"persistentVolumeClaimRetentionPolicy says. If that is fine, annotate it with {HOW_TO_MARK}."
        )
        yield Remark("red", "data", text)


@stop_rule(lambda move: move.remaining and move.ref.kind == "StatefulSet")
def members_keep_their_quorum(move: Handover) -> Iterator[Remark]:
    """Members that vote still count those that were scaled away, and pods on another cluster do not join."""
    had, left = stated_count(move.leaving) or 0, move.remaining or 0
    marks = {each.mark for each in stores_of(move)} or {owner_annotations(move.leaving).data}
    if marks != {"disposable"} and not move.source.autoscaler_of(move.ref):
        kept = "majority" if 2 * left > had else "minority"
        text = (
            f"{move.ref} goes from {had} to {left} members on {move.source.name}. If they form a quorum, "
            f"it {'bears fewer failures' if kept == 'majority' else 'is lost'}. Can it do with {left}?"
        )
        yield Remark("unknown", "quorum", text, f"{kept} {had} {left}")


@stop_rule(replaces)
def volumes_stay_mounted(move: Handover) -> Iterator[Remark]:
    """New pods that mount another claim, or none, start without what the old ones wrote."""
    dropped = claims_of(move.leaving) - claims_of(move.arriving)
    kept = (each for each in stores_of(move) if each.mark in (None, "copied"))
    if names := sorted_list(each.description for each in kept if each.description in map(str, dropped)):
        text = f"The new pods of {move.ref} on {move.source.name} no longer mount {names}."
        yield Remark("unknown", "data", f"{text} Can they start without its data?", names)


def stateful(move: Handover) -> bool:
    return any(part.get("kind") == "StatefulSet" for part in move.parts) or any(stores_of(move))


def holds_data(workload: Manifest) -> bool:
    """For any workload, such as the one behind a Service. A read-only hostPath is the node's data."""
    volumes = (each for each in volumes_of(workload) if not borrows_from_node(workload, each))
    sources = (each.keys() - _WITHOUT_DATA - {"csi"} for each in volumes)
    return workload.get("kind") == "StatefulSet" or any(sources)


def volumes_of(workload: Manifest) -> list[Manifest]:
    volumes: list[Manifest] = dig(pod_template(workload), "spec", "volumes", default=[])
    return volumes


def claims_of(workload: Manifest) -> set[Ref]:
    names = claim_names(dig(pod_template(workload), "spec", default={}))
    return {Ref("PersistentVolumeClaim", ref_of(workload).namespace, name) for name in names}


def borrows_from_node(workload: Manifest, volume: Manifest) -> bool:
    """Whether a hostPath is the node's own device, socket or file, and not the workload's data."""
    path, kind = (str(dig(volume, "hostPath", field, default="")) for field in ("path", "type"))
    if kind in ("Socket", "CharDevice") or (
        kind != "BlockDevice" and f"{path}/".startswith(("/dev/", "/proc/", "/sys/"))
    ):
        return True
    containers = containers_of(dig(pod_template(workload), "spec", default={}))
    mounts = [
        m
        for each in containers
        for m in each.get("volumeMounts") or ()
        if m.get("name") == volume.get("name")
    ]
    return bool(path and mounts) and all(mount.get("readOnly") for mount in mounts)


def stores_of(move: Handover) -> Iterator[Store]:
    mark = owner_annotations(move.leaving).data
    return (each._replace(mark=owner_annotations(each.claim or {}).data or mark) for each in _stores(move))


def _stores(move: Handover) -> Iterator[Store]:
    state, seen = move.source.state, set()
    for part in move.parts:
        for template in dig(part, "spec", "volumeClaimTemplates", default=()):
            yield Store(f"the claims made from {dig(template, 'metadata', 'name')}", template)
        # What runs may still have a volume that the repo has dropped.
        live = state.get(ref_of(part)) if state else None
        borrowed = template_of(part, move.source) if not pod_template(part) else None
        as_pod = borrowed and {**borrowed, "kind": "Pod", "metadata": part["metadata"]}
        for workload in filter(None, (part, as_pod, live)):
            for volume in volumes_of(workload):
                claim = dig(volume, "persistentVolumeClaim", "claimName")
                if (key := (ref_of(part), volume.get("name"), frozenset(volume), str(claim))) not in seen:
                    seen.add(key)
                    yield from _store_in(move, workload, volume)


def _store_in(move: Handover, workload: Manifest, volume: Manifest) -> Iterator[Store]:
    for source in sorted(volume.keys() - _WITHOUT_DATA):
        driver = str(dig(volume, source, "driver"))
        if volume[source] is None or (
            source == "csi" and any(name in driver for name in _CREDENTIAL_DRIVERS)
        ):
            continue
        if source == "persistentVolumeClaim":
            ref = Ref(
                "PersistentVolumeClaim", ref_of(workload).namespace, str(dig(volume, source, "claimName"))
            )
            yield Store(str(ref), move.source.find(ref))
        elif source != "hostPath":
            yield Store(f"the {source} volume {volume.get('name')}")
        elif not borrows_from_node(workload, volume):
            yield Store(f"the hostPath {dig(volume, source, 'path')}")


def data_bytes(manifest: Manifest, state: ClusterState) -> int:
    """The size of the workload's claims: as bound where they are live, else as requested."""
    if manifest.get("kind") == "HelmRelease":
        return sum(data_bytes(part, state) for part in installed_by(state, ref_of(manifest)))
    templates = dig(manifest, "spec", "volumeClaimTemplates", default=())
    refs = claims_of(manifest)
    named = sum(_size(state.get(ref)) for ref in refs)
    if not templates:
        return named
    made = {ref for pod in pods_of(state, manifest) for ref in claims_of(pod)} - refs
    requested = sum(map(_size, templates)) * int(dig(manifest, "spec", "replicas", default=1))
    return named + max(requested, sum(_size(state.get(ref)) for ref in made))


def _size(claim: Manifest | None) -> int:
    requested = dig(claim, "spec", "resources", "requests", "storage", default=0)
    return amount("storage", dig(claim, "status", "capacity", "storage", default=requested))
