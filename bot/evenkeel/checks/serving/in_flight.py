"""Reasons not to stop pods now: work in progress, unwell replicas, and their owners' annotations."""

from collections.abc import Iterator
from datetime import datetime

from evenkeel.checks.rule import crosses, leaves, stop_rule
from evenkeel.checks.scheduler.fit import healthy
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.replicas import count_revisions, has_seen_its_spec
from evenkeel.graph.transition import Handover
from evenkeel.model.base import parse_duration
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    annotations_of,
    condition,
    dig,
    entry_of,
    field_at,
    pod_template,
    ref_of,
    replicas_of,
)
from evenkeel.model.verdict import Remark

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_KEEP_RUNNING = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-evict": "true",
    _DO_NOT_DISRUPT: "true",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": None,
}


_BATCH = ("Job", "CronJob", "ScaledJob")


def _stops_pods(move: Handover) -> bool:
    """A new template leaves a cron job's running pods alone."""
    return not (move.replaces and move.ref.kind == "CronJob")


@stop_rule(_stops_pods)
def in_flight(move: Handover) -> Iterator[Remark]:
    name, state = move.source.name, move.source.state
    if state is None:
        return
    release = state.get(move.ref) if move.ref.kind == "HelmRelease" else None
    if release and (condition(release, "Reconciling") == "True" or condition(release, "Ready") == "Unknown"):
        yield Remark(
            "red",
            "rollout",
            f"{move.ref} is being installed or upgraded on {name}. Let it finish.",
            "in-flight",
        )
    for part in move.parts:
        ref = ref_of(part)
        live = state.get(ref) or {}
        if ref.kind not in _BATCH:
            if sign := _rolling(live) if live else _mixed(state, part):
                yield Remark(
                    "red", "rollout", f"{ref} is rolling out on {name}: {sign}. Let it finish.", "in-flight"
                )
        elif dig(live, "status", "active") or pods_of(state, part):
            text = f"{ref} has a run in progress on {name}, which a move would cut short. Let it finish."
            yield Remark("red", "running-job", text)
        elif ref.kind == "Job" and move.crosses and dig(live, "status", "succeeded"):
            text = f"{ref} has run on {name}, and will run again on {move.target.name}. Is that safe?"
            yield Remark("unknown", "job-repeats", text)


def _mixed(state: ClusterState, workload: Manifest) -> str:
    """For a kubectl List that holds only the pods."""
    count = count_revisions(pods_of(state, workload))
    return f"its pods are of {count} revisions" if count > 1 else ""


def _rolling(live: Manifest) -> str:
    status = live.get("status") or {}
    if status.get("stableRS") and status["stableRS"] != status.get("currentPodHash", status["stableRS"]):
        return "the new version is not yet promoted"
    if not has_seen_its_spec(live):
        return "its controller has not yet seen the latest change"
    if live.get("kind") == "DaemonSet":
        total, updated = status.get("desiredNumberScheduled"), status.get("updatedNumberScheduled")
    else:
        total, updated = status.get("replicas"), status.get("updatedReplicas")
    if (
        updated is None
        and str(status.get("observedGeneration")).isdecimal()
        and live.get("kind") != "ReplicaSet"
    ):
        updated = 0  # The API leaves out zeroes.
    if isinstance(total, int) and isinstance(updated, int) and updated < total:
        return f"{updated} of {total} pods are up to date"
    return ""


@stop_rule(leaves, crosses)
def unready(move: Handover) -> Iterator[Remark]:
    name, state = move.source.name, move.source.state
    if state is None:
        return
    for part in move.parts:
        ref = ref_of(part)
        if ref.kind in _BATCH:
            continue
        wanted, ready, waiting = replica_counts(state, part)
        if ready + waiting < wanted:
            yield Remark(
                "red",
                "unready",
                f"{ref} has {ready} of {wanted} replicas ready on {name}. Repair it first: "
                "a move would hide the cause, and could not be verified.",
            )
        elif waiting:
            # A lack of room is the reason to move, so it must not stand in the way.
            text = f"{ref} has {waiting} of {wanted} replicas waiting for a node on {name}."
            yield Remark("risk", "unready", text)


def replica_counts(state: ClusterState, workload: Manifest) -> tuple[int, int, int]:
    """How many are wanted, ready, and waiting for a node."""
    live = state.get(ref_of(workload)) or {}
    status = live.get("status") or {}
    pods = [pod for pod in pods_of(state, workload) if not pod["metadata"].get("deletionTimestamp")]
    waiting = sum(not healthy(pod) and not dig(pod, "spec", "nodeName") for pod in pods)
    wanted, path = replicas_of(live), entry_of(live).ready.replicas
    ready = field_at(live, path)
    if wanted is None or path is None or (ready is None and "observedGeneration" not in status):
        return len(pods), sum(map(healthy, pods)), waiting
    unwell = sum(not healthy(pod) for pod in pods)
    return wanted, max(0, min(ready if isinstance(ready, int) else 0, wanted - unwell)), waiting


@stop_rule(_stops_pods)
def do_not_evict(move: Handover) -> Iterator[Remark]:
    state = move.source.state
    templates = [pod_template(part) or {} for part in move.parts]
    for holder in (move.leaving, *templates, *(pods_of(state, move.leaving) if state else ())):
        annotations = annotations_of(holder)
        for key in sorted(annotations.keys() & _KEEP_RUNNING.keys()):
            value = str(annotations[key]).lower()
            if _KEEP_RUNNING[key] in (None, value) or (
                key == _DO_NOT_DISRUPT and _is_young(holder, value, move.transition.now)
            ):
                yield Remark(
                    "red",
                    "do-not-evict",
                    f"{move.ref} asks not to be stopped on {move.source.name}, with {key}: {value[:20]!r}. "
                    "Its owner can remove the annotation.",
                )


def _is_young(pod: Manifest, duration: str, now: datetime) -> bool:
    """Karpenter also takes a duration, which protects a pod for that long after its start."""
    try:
        started = datetime.fromisoformat(dig(pod, "status", "startTime", default=""))
        return now.timestamp() < started.timestamp() + parse_duration(duration).total_seconds()
    except ValueError:
        return False
