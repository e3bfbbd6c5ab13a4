"""What a live workload's status says of its health, read one way wherever a step waits for it."""

from collections.abc import Iterable

from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, condition, dig, labels_of, ref_of
from evenkeel.model.ownership import controller_of, pods_of


def as_it_runs(state: ClusterState, workload: Manifest) -> Manifest | None:
    """The live object. Where a List has its pods and not its kind, what those pods say of it."""
    ref = ref_of(workload)
    if live := state.get(ref):
        return live
    if ref.kind not in ("Deployment", "StatefulSet", "ReplicaSet") or not state.assumed_empty(ref.kind):
        return None
    pods = [pod for pod in pods_of(state, workload) if not pod["metadata"].get("deletionTimestamp")]
    ready = sum(condition(pod, "Ready") == "True" for pod in pods)
    return {**workload, "status": {"readyReplicas": ready}} if pods else None


def has_seen_its_spec(live: Manifest) -> bool:
    """A Rollout gives the generation as text, and Flux starts from -1."""
    observed = str(dig(live, "status", "observedGeneration", default=""))
    generation = dig(live, "metadata", "generation", default=0)
    return not observed.removeprefix("-").isdecimal() or int(observed) >= generation


def replicas_ready(live: Manifest) -> tuple[int, int]:
    """How many are ready, and how many are wanted."""
    status = live.get("status") or {}
    if live.get("kind") == "DaemonSet":
        return status.get("numberReady") or 0, dig(status, "desiredNumberScheduled", default=1)
    return status.get("readyReplicas") or 0, dig(live, "spec", "replicas", default=1)


def job_is_under_way(live: Manifest) -> bool:
    """Also true of one that is done, or that is suspended and so will start no pod."""
    return bool(
        dig(live, "status", "ready") or condition(live, "Complete") == "True" or dig(live, "spec", "suspend")
    )


def count_revisions(pods: Iterable[Manifest]) -> int:
    """Of the template, among one workload's pods. More than one means that a rollout is not over."""
    revisions = {
        labels_of(pod).get("pod-template-hash")
        or labels_of(pod).get("controller-revision-hash")
        or dig(controller_of(pod), "name")
        for pod in pods
        if not pod["metadata"].get("deletionTimestamp")
    }
    return len(revisions - {None})
