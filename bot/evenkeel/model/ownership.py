"""Which live pods belong to which workload, by owner references where they exist and by selector otherwise."""

from collections import defaultdict
from collections.abc import Sequence

from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, labels_of, pod_template, ref_of
from evenkeel.model.resources import holds_room
from evenkeel.model.selectors import matches


def pods_by_namespace(state: ClusterState) -> dict[str, list[Manifest]]:
    """Pods that hold or wait for room. Use it through `state.derived`."""
    index = defaultdict(list)
    for pod in state.of("Pod"):
        if holds_room(pod):
            index[pod["metadata"].get("namespace") or "default"].append(pod)
    return dict(index)


def owner_of(state: ClusterState, manifest: Manifest) -> Ref:
    """The top of the object's chain of controllers; itself where it has none."""
    ref = ref_of(manifest)
    for _ in range(5):
        owners = dig(manifest, "metadata", "ownerReferences", default=())
        owner = next((entry for entry in owners if entry.get("controller", True)), None)
        if owner is None:
            break
        template_hash = labels_of(manifest).get("pod-template-hash")
        ref = ref_of({**owner, "metadata": {"namespace": ref.namespace, "name": owner.get("name")}})
        if parent := state.get(ref):
            manifest = parent
        elif ref.kind == "ReplicaSet" and template_hash:
            return Ref("Deployment", ref.namespace, ref.name.removesuffix(f"-{template_hash}"))
        else:
            break
    return ref


def helm_release_of(manifest: Manifest) -> Ref | None:
    """The HelmRelease that installed a live object, from the labels that Flux puts on it."""
    marks = annotations_of(manifest) | labels_of(manifest)
    name, namespace = (marks.get(f"helm.toolkit.fluxcd.io/{part}") for part in ("name", "namespace"))
    return Ref("HelmRelease", namespace, name) if name and namespace else None


def installed_by(state: ClusterState, release: Ref) -> list[Manifest]:
    """The live workloads that a HelmRelease installed."""
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "Rollout")
    return [live for kind in kinds for live in state.of(kind) if helm_release_of(live) == release]


def pods_of(state: ClusterState, workload: Manifest) -> Sequence[Manifest]:
    """The workload's pods that hold or wait for room. `workload` may be rendered or live."""
    ref = ref_of(workload)
    if ref.kind == "HelmRelease":
        return [pod for live in installed_by(state, ref) for pod in pods_of(state, live)]
    selector = dig(workload, "spec", "selector")
    if selector is None and ref.kind != "Pod" and (labels := labels_of(pod_template(workload) or {})):
        selector = {"matchLabels": labels}

    def belongs(pod: Manifest) -> bool:
        if not pod["metadata"].get("ownerReferences"):
            return ref_of(pod) == ref or matches(selector, labels_of(pod))
        return (selector is None or matches(selector, labels_of(pod))) and owner_of(state, pod) == ref

    return [pod for pod in state.derived(pods_by_namespace).get(ref.namespace, ()) if belongs(pod)]
