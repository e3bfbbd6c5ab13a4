"""What a live workload's status says of its health, read one way wherever a step waits for it."""

from collections.abc import Iterable

from evenkeel.model.objects import Manifest, condition, dig, labels_of
from evenkeel.model.ownership import controller_of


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
