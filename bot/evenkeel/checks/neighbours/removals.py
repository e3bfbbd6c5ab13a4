"""Who still depends on what an edit deletes, or on what is deleted with it."""

import re
from collections.abc import Iterator

from evenkeel.checks.cluster import CRD, ChangedCluster, Impact
from evenkeel.checks.neighbours.additions import acts_on_everything
from evenkeel.checks.rule import cluster_rule
from evenkeel.graph.addresses import cluster_ip
from evenkeel.graph.catalog import EXTENSIONS
from evenkeel.graph.ownership import (
    controller_of,
)
from evenkeel.graph.references import keys_needed_by
from evenkeel.model.annotations import owner_annotations
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_harmless,
    is_workload,
    labels_of,
    ref_of,
    workload_kinds,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_OFFERS = re.compile(
    r"secret-type|credential|/sync$|replicate-to|reflection-(?:allowed|auto)|replication-allowed"
)


@cluster_rule()
def still_used(cluster: ChangedCluster) -> Iterator[Impact]:
    for cause, ref, manifest in cluster.lost:
        if ref.kind in (CRD, "Namespace") or not (users := _dependents(cluster, ref, manifest)):
            continue
        what = f"deletes {ref}" if ref == cause else f"deletes {cause}, and so takes away {ref},"
        text = (
            f"The edit {what} on {cluster.name}, where {sorted_list(users)} would stay and depend on it. "
            "Can they do without?"
        )
        # A Service is of no use without its pods.
        avoidable = not is_workload(cause) and (ref.kind_key != "Service" or cluster.graph.serving(manifest))
        yield Impact(cause, Remark("unknown", "still-used", text, f"{ref} {sorted(users)}"), avoidable)


@cluster_rule()
def serves_unnamed_users(cluster: ChangedCluster) -> Iterator[Impact]:
    """Some objects act on all of a cluster or namespace, and nothing names them."""
    for cause, ref, manifest in cluster.lost:
        grants = ref.kind in ("ReferenceGrant", "ServiceEntry") or any(
            dig(each, "kind") != "ServiceAccount" for each in manifest.get("subjects") or ()
        )
        if (
            acts_on_everything(ref, manifest)
            or _is_collected(ref, manifest)
            or (grants and (not ref.namespace or cluster.bystanders(ref.namespace)))
        ):
            text = (
                f"The edit deletes {ref}, which serves more of {cluster.name} than what goes. Is that meant?"
            )
            # A webhook that stayed would call a Service that has gone.
            avoidable = ref == cause and ref.kind_key not in EXTENSIONS
            yield Impact(cause, Remark("unknown", "still-used", text, str(ref)), avoidable)


@cluster_rule()
def custom_resources_lost(cluster: ChangedCluster) -> Iterator[Impact]:
    """Deleting a CRD deletes every object of its kind."""
    for cause, ref, crd in cluster.lost:
        if ref.kind_key != CRD:
            continue
        api = {"apiVersion": f"{dig(crd, 'spec', 'group')}/v1", "kind": dig(crd, "spec", "names", "kind")}
        kind, state = ref_of(api).kind_key, cluster.graph.state
        instances = cluster.graph.of_kinds(kind).values()
        what = f"{'Pruning' if ref == cause else f'Uninstalling {cause} deletes'} {ref}"
        if staying := [ref_of(each) for each in instances if cluster.graph.stays(ref_of(each), each)]:
            text = (
                f"{what} on {cluster.name}, which takes {sorted_list(staying)} with it. "
                "Declare the CRD apart from the workload, or annotate it with helm.sh/resource-policy: keep."
            )
            yield Impact(cause, Remark("red", "prune-crd", text), ref == cause)
        elif ref != cause and not (state and kind in state.objects):
            text = f"{what} on {cluster.name}, and all such objects with it. Are there none?"
            yield Impact(cause, Remark("unknown", "prune-crd", text, str(ref)))


@cluster_rule()
def data_lost_with_its_owner(cluster: ChangedCluster) -> Iterator[Impact]:
    """Claims that its own pods mount, and what the edit itself deletes, are the data rules' concern."""
    for cause, ref, manifest in cluster.lost:
        if ref in cluster.removed or ref.kind_key not in (
            "Namespace",
            "PersistentVolumeClaim",
            "PersistentVolume",
        ):
            continue
        is_mounted = any(each.ref in cluster.graph.gone for each in cluster.graph.referrers(ref))
        if not is_mounted and not owner_annotations(manifest).data and not controller_of(manifest):
            text = f"Deleting {cause} on {cluster.name} also deletes {ref}, with all that it holds. May it?"
            yield Impact(cause, Remark("unknown", "prune-along", text, str(ref)))


@cluster_rule()
def unknown_kinds_lost(cluster: ChangedCluster) -> Iterator[Impact]:
    for cause, ref, manifest in cluster.lost:
        if controller_of(manifest):
            continue
        # A workload has rules of its own.
        if ref in cluster.handovers or is_harmless(ref, cluster.config.policy.harmless_kinds):
            continue
        if cluster.handed_over and ref == cause:
            text = (
                f"{ref} goes too, and may run pods, hold data or own a cloud resource. "
                f"It is deleted on {cluster.name}, and starts empty elsewhere. Is that safe?"
            )
            yield Impact(cause, Remark("unknown", "unchecked-along", text, str(ref)))
        else:
            text = (
                f"The edit deletes {ref} on {cluster.name}. Its operator may then delete data or a cloud "
                f"resource. Is that safe? If it always is, list {ref.kind_key} under `policy.harmless_kinds`."
            )
            yield Impact(cause, Remark("unknown", "unknown-kind", text, str(ref)))


@cluster_rule()
def users_unseen(cluster: ChangedCluster) -> Iterator[Impact]:
    state = cluster.graph.state
    shared = sorted(ref for ref in cluster.removed if not is_workload(ref))
    # Where pods are handed over, the rules for calls and for the source ask this already.
    if not shared or (cluster.handed_over and not (state and cluster.config.policy.mesh)):
        return
    hidden = sorted_list(state.unreadable.keys() & set(workload_kinds())) if state else "Its workloads"
    if hidden:
        text = f"{hidden} could not be listed on {cluster.name}. Does nothing else use {sorted_list(shared)}?"
        yield Impact(shared[0], Remark("unknown", "prune-unseen", text, hidden))


def _is_collected(ref: Ref, manifest: Manifest) -> bool:
    """Controllers find their credentials and settings by a label, and copy what an annotation offers."""
    keys = (
        (*labels_of(manifest), *annotations_of(manifest)) if ref.kind_key in ("Secret", "ConfigMap") else ()
    )
    return any(_OFFERS.search(key) for key in keys)


def _is_mounted(cluster: ChangedCluster, ref: Ref) -> bool:
    readers = cluster.bystanders(ref.namespace).values() if ref.kind_key == "ConfigMap" else ()
    return any(each == ref for reader in readers for each, _ in keys_needed_by(reader))


def _dependents(cluster: ChangedCluster, ref: Ref, manifest: Manifest) -> set[Ref]:
    graph = cluster.graph
    if ref.kind_key != "Service":
        users = cluster.users_of(ref)
        if ref in cluster.handed_over:
            return {each for each in users if not graph.declared(each)}
        return users if is_workload(ref) else users | cluster.governed_by(ref, manifest)
    # The rules for calls and for entrances ask about a Service whose pods another cluster takes over.
    is_followed = not cluster.handed_over.isdisjoint(graph.backends_of(manifest))
    users = cluster.users_of(ref, serving=not is_followed)
    if number := cluster_ip(cluster.live(ref) or manifest):
        users |= cluster.users_of(Ref("Service", *number), pods=False)
    # Pods that mount such a ConfigMap are its callers. A controller reads its own through the API.
    users -= {each for each in users if _is_mounted(cluster, each)}
    users |= set() if is_followed else graph.callers(ref) - graph.gone
    return users | cluster.governed_by(ref, manifest)
