"""Data never moves by itself. A workload that has some stays, unless its owner says what becomes of it."""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from evenkeel.checks.facts import pods_in, replaces, sees_source, still_runs
from evenkeel.checks.rule import Remarks, ask, handover_rule, refuse, stop_rule
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import (
    helm_release_of,
    installed_by,
    is_kept_by_helm,
    owner_of,
    owners_of,
    pods_of,
)
from evenkeel.graph.pods import claim_names, containers_by_name
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.model.annotations import PREFIX, mistakes_in, owner_annotations
from evenkeel.model.base import show_duration
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    dig,
    leaves,
    pod_spec,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.quantity import amount, show_amount
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, sorted_list

_SCRATCH = {"emptyDir", "ephemeral"}
# Any other source, one that we have never heard of included, is taken to hold data.
_WITHOUT_DATA = _SCRATCH | {"name", "configMap", "secret", "projected", "downwardAPI", "image", "gitRepo"}
_CREDENTIAL_DRIVERS = ("secrets-store", "cert-manager", "spiffe")
_OF_THE_NODE = ("/dev/", "/proc/", "/sys/", "/run/", "/var/run/", "/etc/localtime/")
_PATHS = ("mountPath", "subPath", "subPathExpr")
HOW_TO_MARK = f"{PREFIX}data: disposable or replicated"


class Store(NamedTuple):
    description: str
    claim: Manifest | None = None
    mark: str | None = None
    """What `evenkeel.dev/data` says of it, on its claim or on the workload."""

    @property
    def is_needed(self) -> bool:
        """Its owner has not said that the workload can start without it."""
        return self.mark in (None, "copied")


@handover_rule(lambda move: move.crosses or move.leaves, card="evacuation")
def data(move: Handover) -> Remarks:
    stores, mark, source = stores_of(move), owner_annotations(move.leaving).data, move.source
    fate = f"starts on {move.target.name} without" if move.crosses else "is deleted, with"
    for store in (each for each in stores if not each.is_needed):
        text = f"{move.ref} {fate} the data in {store.description}, which is marked as {store.mark}."
        yield Remark("risk", "data", text)
    unmarked = [each for each in stores if not each.mark and not _stays_in_use(move, each)]
    for_good = f"{HOW_TO_MARK} answers this for good."
    # Data on a lost cluster is out of reach already. `second-copy` asks about that.
    if unmarked and not source.is_lost:
        places = sorted_list(store.description for store in unmarked)
        slips = (slip for store in unmarked for slip in mistakes_in(store.claim or {}).items())
        text = (
            f"{move.ref} keeps data on {source.name} in {places}, and data does not move. If it can start "
            f"without it, annotate it with {HOW_TO_MARK}, or with `copied` if you will copy it."
        )
        text += "".join(f" {key} on its claim has no effect: {why}" for key, why in slips)
        yield refuse("data", text)
    elif not mark and not any(template_of(part, source) for part in move.parts):
        text = f"No pod template of {move.ref} was found, in it or among what it installed on {source.name}."
        yield ask("data-unseen", f"{text} Does it hold data? {for_good}")
    elif not stores and not mark and stateful(move) and not source.is_lost:
        text = f"{move.ref} runs a StatefulSet without volumes. Can its members stop together and lose what"
        yield ask("stateful", f"{text} they hold in memory? {for_good}")
    volumes = (each for part in move.parts for each in volumes_of(part))
    if names := sorted_list(each.get("name") for each in volumes if each.keys() & _SCRATCH):
        yield Remark("note", "scratch", f"{move.ref} starts with empty scratch volumes: {names}.")


def _stays_in_use(move: Handover, store: Store) -> bool:
    """A workload that is only deleted or renamed takes nothing from a claim that others go on mounting."""
    graph, claim = move.source, ref_of(store.claim or {})
    if claim not in claims_of(move.leaving) or claim in graph.gone:
        return False
    is_local = all(each.target is graph for each in move.transition.handovers if each.start)
    return (
        is_local and not move.crosses and any(graph.stays(*each) for each in mounting(graph, claim).items())
    )


@stop_rule(lambda move: move.remaining is not None and not move.leaves and not move.source.is_lost)
def volumes_outlive_a_scale_down(move: Handover) -> Remarks:
    policy = dig(move.stop and move.stop.after, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
    made = (each for each in stores_of(move) if each.claim in _claim_templates(move.leaving))
    if policy == "Delete" and (lost := sorted_list(each.description for each in made if each.is_needed)):
        pods = counted((stated_count(move.leaving) or 0) - (move.remaining or 0), "pod")
        text = (
            f"Scaling {move.ref} down on {move.source.name} deletes {lost} for {pods}, as its "
            f"persistentVolumeClaimRetentionPolicy says. If that is fine, annotate it with {HOW_TO_MARK}."
        )
        yield refuse("data", text)


@stop_rule(lambda move: move.remaining and move.ref.kind == "StatefulSet")
def members_keep_their_quorum(move: Handover) -> Remarks:
    """Members that vote still count those that were scaled away, and pods on another cluster do not join."""
    had, left = stated_count(move.leaving) or 0, move.remaining or 0
    marks = {each.mark for each in stores_of(move)} or {owner_annotations(move.leaving).data}
    if marks != {"disposable"} and not move.source.autoscaler_of(move.ref):
        kept = "majority" if 2 * left > had else "minority"
        text = (
            f"{move.ref} goes from {had} to {left} members on {move.source.name}. If they form a quorum, "
            f"it {'bears fewer failures' if kept == 'majority' else 'is lost'}. Can it do with {left}?"
        )
        yield ask("quorum", text, f"{kept} {had} {left}")


@stop_rule(replaces)
def volumes_stay_mounted(move: Handover) -> Remarks:
    """New pods that mount another volume, none, or another part of it, miss what the old ones wrote."""
    old, new = containers_by_name(move.leaving).keys(), containers_by_name(move.arriving).keys()
    writers, kept = (old & new) or old, _mounts(move.source, move.arriving, new)
    dropped = {
        store for mount, store in _mounts(move.source, move.leaving, writers).items() if mount not in kept
    }
    if names := sorted_list(dropped & {each.description for each in stores_of(move) if each.is_needed}):
        text = f"The new pods of {move.ref} on {move.source.name} no longer mount {names} as the old ones do."
        yield ask("data", f"{text} Can they start without its data?", names)


def _mounts(graph: Graph, workload: Manifest, containers: Iterable[str]) -> dict[tuple[str, ...], str]:
    """The description of each store, by its source alone and by each place where these containers write."""
    stores = {ref_of(each).name: (_made_from(each),) * 2 for each in _claim_templates(workload)}
    read_only = {
        each.get("name") for each in volumes_of(workload) if dig(each, "persistentVolumeClaim", "readOnly")
    }
    for volume in volumes_of(workload):
        fields = leaves({key: each for key, each in volume.items() if key != "name" and each})
        address = sorted(repr(each) for each in fields if each[0][-1:] not in (("readOnly",), ("type",)))
        description = store.description if (store := _store_in(graph, workload, volume)) else ""
        stores.setdefault(str(volume.get("name")), (repr(address), description))
    found: dict[tuple[str, ...], str] = {(source,): description for source, description in stores.values()}
    by_name = containers_by_name(workload)
    for mount in (each for name in containers for each in values_at(by_name[name], "volumeMounts")):
        volume_name = str(dig(mount, "name"))
        if volume_name in stores and not (volume_name in read_only or mount.get("readOnly")):
            source, description = stores[volume_name]
            paths = (str(dig(mount, key, default="")).strip("/") for key in _PATHS)
            found[source, *paths] = description
    return found


@handover_rule(lambda move: (move.crosses or move.leaves) and not move.source.is_lost, card="evacuation")
def copied_data(move: Handover) -> Remarks:
    """Where a person copies the data, its workload stops first, and its claims must outlive it."""
    source, target = move.source.name, move.target.name or "any other cluster"
    if not has_copied_data(move):
        return
    if move.may_overlap or not move.leaves:
        text = f"{move.ref} has to stop while its data is copied ({PREFIX}data: copied). Move it whole."
        yield refuse("data", text)
        return
    claims = {ref: why for part in move.parts for ref, why in _fate_of_claims(move, part)}
    if deleted := sorted_list(f"{ref} ({why})" for ref, why in claims.items() if why):
        text = f"Stopping {move.ref} on {source} would delete {deleted} before the copy."
        yield refuse("data", text, "copy-deleted")
    copy_job = (owner_annotations(move.leaving).copy_job or "").rpartition("/")[2]
    for claim in claims:
        users = mounting(move.source, claim).items()
        staying = (ref for ref, each in users if move.source.stays(ref, each) and _writes(each, claim))
        if writers := sorted_list(ref for ref in staying if ref.name != copy_job):
            text = f"{writers} stays on {source} and can write to {claim}, during the copy and after it."
            advice = "Name it in the move too, or mount the claim read-only there."
            yield refuse("data", f"{text} {advice}", f"{claim} other-writer")
    if not still_runs(move):
        return
    text = f"{move.ref} may have taken writes on {source}, which {target} lacks."
    text += f" This also deletes {deleted} there." if deleted else ""
    yield ask("data-written", f"{text} Are they copied there, or can they be lost?", deleted)
    if not deleted and (names := sorted_list(claims, most=20)):
        text = f"{names} stays on {source}. Delete it yourself once the move is proven."
        yield Remark("risk", "data", text)
    if move.start:
        yield Remark("risk", "data", f"{move.ref} is down until you have copied {_amount(move)} to {target}.")


def _writes(workload: Manifest, claim: Ref) -> bool:
    return any(
        dig(volume, "persistentVolumeClaim", "claimName") == claim.name
        and not dig(volume, "persistentVolumeClaim", "readOnly")
        and not _is_mounted_read_only(workload, volume)
        for volume in volumes_of(workload)
    )


def _fate_of_claims(move: Handover, workload: Manifest) -> Iterator[tuple[Ref, str]]:
    """Each claim, with the reason why it is deleted with the workload, if it is."""
    for ref in claims_of(workload):
        live = move.source.running(ref) or {}
        if helm_release_of(live) == move.ref and not is_kept_by_helm(live):
            yield ref, "Helm uninstalls it; annotate it with helm.sh/resource-policy: keep"
        else:
            yield ref, "the repo would no longer declare it" if ref in move.removed else ""
    policy = dig(workload, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    for ref in claims_from_templates(workload):
        yield ref, "its persistentVolumeClaimRetentionPolicy is Delete" if policy == "Delete" else ""


def _amount(move: Handover) -> str:
    if not sees_source(move) or not (size := data_bytes(move.leaving, move.source.seen)):
        return "its data, of unknown size,"
    shown = f"its data, up to {show_amount('memory', size)}"
    if not (bandwidth := move.config.planning.bandwidth):
        return f"{shown},"
    time = show_duration(timedelta(minutes=math.ceil(size / bandwidth / 60)))
    return f"{shown} and about {time} at `planning.bandwidth`,"


@cached
def stores_of(move: Handover) -> list[Store]:
    """Where the workload keeps data on the source. What runs may have a volume that the repo has dropped."""
    found: list[Store] = []
    for part in move.parts:
        for template in _claim_templates(part):
            found.append(Store(_made_from(template), template))
        borrowed = template_of(part, move.source) if not pod_template(part) else None
        as_pod = borrowed and {**borrowed, "kind": "Pod", "metadata": part["metadata"]}
        for workload in filter(None, (part, as_pod, move.source.running(ref_of(part)))):
            stores = (_store_in(move.source, workload, each) for each in volumes_of(workload))
            found += (each for each in stores if each and each not in found)
    mark = owner_annotations(move.leaving).data
    return [each._replace(mark=owner_annotations(each.claim or {}).data or mark) for each in found]


def _made_from(template: Manifest) -> str:
    return f"the claims made from {dig(template, 'metadata', 'name')}"


def _store_in(graph: Graph, workload: Manifest, volume: Manifest) -> Store | None:
    stated = {key for key, value in (volume or {}).items() if value is not None}
    source = min(stated - _WITHOUT_DATA, default=None)
    if source is None or any(name in str(dig(volume, "csi", "driver")) for name in _CREDENTIAL_DRIVERS):
        return None
    if source == "persistentVolumeClaim":
        ref = Ref("PersistentVolumeClaim", ref_of(workload).namespace, str(dig(volume, source, "claimName")))
        return Store(str(ref), graph.find(ref))
    if source != "hostPath":
        return Store(f"the {source} volume {volume.get('name')}")
    return (
        None if borrows_from_node(workload, volume) else Store(f"the hostPath {dig(volume, source, 'path')}")
    )


def stateful(move: Handover) -> bool:
    return any(part.get("kind") == "StatefulSet" for part in move.parts) or bool(stores_of(move))


def has_copied_data(move: Handover) -> bool:
    return "copied" in (owner_annotations(move.leaving).data, *(each.mark for each in stores_of(move)))


def is_copied(workload: Manifest, declared: Objects) -> bool:
    claims = (declared[ref] for ref in claims_of(workload) if ref in declared)
    holders = (workload, *claims, *_claim_templates(workload))
    return any(owner_annotations(each).data == "copied" for each in holders)


def holds_data(workload: Manifest) -> bool:
    """For any workload, such as the one behind a Service. A read-only hostPath is the node's data."""
    volumes = (each for each in volumes_of(workload) if not borrows_from_node(workload, each))
    sources = (each.keys() - _WITHOUT_DATA - {"csi"} for each in volumes)
    return workload.get("kind") == "StatefulSet" or any(sources)


def volumes_of(workload: Manifest) -> list[Manifest]:
    return values_at(pod_spec(workload), "volumes")


def stores_by_volume(graph: Graph, workload: Manifest) -> dict[str, Store]:
    """By the names that its containers mount."""
    stated = {each.get("name"): _store_in(graph, workload, each) for each in volumes_of(workload)}
    made = {ref_of(each).name: Store(_made_from(each), each) for each in _claim_templates(workload)}
    return {str(name): each for name, each in (stated | made).items() if each}


def _claim_templates(workload: Manifest) -> list[Manifest]:
    return values_at(workload, "spec.volumeClaimTemplates")


def claims_of(workload: Manifest) -> set[Ref]:
    names = claim_names(pod_spec(workload))
    return {Ref("PersistentVolumeClaim", ref_of(workload).namespace, name) for name in names}


def claims_from_templates(workload: Manifest) -> Iterator[Ref]:
    own, first = ref_of(workload), dig(workload, "spec", "ordinals", "start", default=0)
    for template in dig(workload, "spec", "volumeClaimTemplates", default=()):
        for ordinal in range(first, first + dig(workload, "spec", "replicas", default=1)):
            name = f"{dig(template, 'metadata', 'name')}-{own.name}-{ordinal}"
            yield Ref("PersistentVolumeClaim", own.namespace, name)


def mounting(graph: Graph, claim: Ref) -> dict[Ref, Manifest]:
    """The workloads that mount a claim, as declared or as their pods run. Some may be about to go."""
    workloads = graph.selected(claim.namespace, {})
    users = {ref: each for ref, each in workloads.items() if claim in claims_of(each)}
    for pod in pods_in(graph, claim.namespace):
        if claim in claims_of(pod) and graph.gone.isdisjoint(owners_of(graph.seen, pod)):
            owner = owner_of(graph.seen, pod)
            # Where a change takes the claim from the template, the pods that have it are replaced.
            if owner in users or claim not in claims_of(graph.in_base(owner) or {}):
                users[owner] = pod
    return users


def borrows_from_node(workload: Manifest, volume: Manifest) -> bool:
    """Whether a hostPath is the node's own device, socket or file, and not the workload's data."""
    path, kind = (str(dig(volume, "hostPath", field, default="")) for field in ("path", "type"))
    is_system = kind != "BlockDevice" and f"{path}/".startswith(_OF_THE_NODE)
    is_read = bool(path) and _is_mounted_read_only(workload, volume)
    return kind in ("Socket", "CharDevice") or is_system or is_read


def _is_mounted_read_only(workload: Manifest, volume: Manifest) -> bool:
    mounts = values_at(pod_spec(workload), "initContainers.volumeMounts", "containers.volumeMounts")
    return {bool(each.get("readOnly")) for each in mounts if each.get("name") == volume.get("name")} == {True}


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
