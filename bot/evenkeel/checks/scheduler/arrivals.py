"""The pods that a handover starts: what they are, how many, and how many more during a rolling update."""

import math
import re
from collections.abc import Sequence

from evenkeel.checks.scheduler.claims import resolve_claims
from evenkeel.checks.scheduler.fit import Pods, index_of, slots_in
from evenkeel.checks.scheduler.pod_admission import admit
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.node_filters import eligible_nodes, health, rules_key
from evenkeel.graph.ownership import installed_by, owners_of, pods_of, template_holder
from evenkeel.graph.pods import Resources, add_into, containers_of, is_terminating, pod_request
from evenkeel.graph.replicas import bounds_of, live_autoscalers
from evenkeel.graph.shapes import faults_in
from evenkeel.graph.transition import Handover, running_count
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    dig,
    entry_of,
    labels_of,
    pod_spec,
    pod_template,
    ref_of,
    replicas_of,
    with_field,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed, sized


def arrivals(move: Handover, target: Target) -> list[Pods]:
    """The pods that start. Empty where they cannot be known; `fits.unknowns` says why."""
    ref = ref_of(move.arriving)
    if ref.kind == "HelmRelease":
        return [pods for part in _release_parts(move) for pods in arrivals(part, target)]
    template, kind = template_of(move.arriving, move.target), entry_of(move.arriving)
    if not template or not kind.workload or faults_in(template, move.arriving):
        return []
    before = template_of(move.leaving, move.source) or template
    spec, injected = with_sidecars(template["spec"], before, live_pods(move.source.seen, move.leaving), move)
    spec, admitted = admit(spec, ref, target)
    # A DaemonSet's pods are not counted, and are admitted like any other.
    replicas = 0 if kind.uncounted else pod_count(move)
    claims, stored = resolve_claims(spec, move.arriving, replicas, target, move.source.seen)
    placed = [pod for pod in held_already(move, target) if _has_a_working_node(pod, target.state)]
    # Further replicas are of the revision that runs. `matchLabelKeys` may name its labels.
    running = labels_of(placed[0]) if placed and not move.arrives else {}
    labels = labels_of(template) | {key: running.get(key, f"new:{ref}") for key in kind.revision_labels}
    if ref.kind == "Job":
        labels |= dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), ref.name)
    count = max(0, replicas - len(placed))
    remarks = (*injected, *admitted, *stored)
    namespace_labels = target.namespace_labels(ref.namespace)
    return [Pods(ref, labels, namespace_labels, spec, replicas, count, move.arriving, claims, remarks)]


def template_of(workload: Manifest, graph: Graph) -> Manifest | None:
    """An Argo Rollout may borrow the template of a Deployment."""
    holder = template_holder(workload)
    return pod_template(workload) or pod_template((holder and graph.was_declared(holder)) or {})


def live_pods(state: ClusterState, workload: Manifest) -> Sequence[Manifest]:
    key = ("pods of", ref_of(workload), repr(dig(workload, "spec", "selector")))
    return state.remembered(key, lambda: pods_of(state, workload))


def held_already(move: Handover, target: Target) -> list[Manifest]:
    """The pods that the target runs for the workload, and that stay."""
    pods = () if move.replaces else live_pods(target.state, move.arriving)
    if move.arrives:
        # A stray pod may have its labels, and will never be one of its replicas.
        pods = [pod for pod in pods if ref_of(move.arriving) in owners_of(target.state, pod)]
    return [pod for pod in pods if not is_terminating(pod)]


def _has_a_working_node(pod: Manifest, state: ClusterState) -> bool:
    node = state.get(Ref("Node", "", dig(pod, "spec", "nodeName", default="")))
    return node is not None and not health({}, node)


def _release_parts(move: Handover) -> list[Handover]:
    """The chart's workloads on the target. Of an unread chart, the live ones, sized as their pods are."""
    if move.installs is not None:
        return [move.of_part(old, new) for old, new in move.twins if pod_template(new)]
    parts = installed_by(move.source.seen, move.ref)
    return [move.of_part(live, _sized_like(live, move.source.pods_of(live))) for live in parts]


def _sized_like(workload: Manifest, pods: Sequence[Manifest]) -> Manifest:
    if not pods or not dig(workload, "spec", "template"):
        return workload
    sizes = {each.get("name"): each.get("resources") for each in containers_of(pods[0]["spec"])}
    containers = [
        {**each, "resources": sizes.get(each.get("name")) or each.get("resources")}
        for each in pod_spec(workload).get("containers", ())
    ]
    return with_field(workload, "spec.template.spec.containers", containers)


def with_sidecars(
    spec: Manifest, source_template: Manifest, live: Sequence[Manifest], move: Handover
) -> tuple[Manifest, list[Remark]]:
    """Adds the containers that webhooks inject into the source's live pods. The target's may too."""
    declared = {dig(each, "name") for each in containers_of(spec) + containers_of(source_template["spec"])}
    injected: dict[str, dict[str, Manifest]] = {"initContainers": {}, "containers": {}}
    for pod in live:
        for kind, found in injected.items():
            for container in dig(pod, "spec", kind, default=()):
                if (name := container.get("name")) not in declared:
                    found[name] = max(found.get(name, container), container, key=_size)
    extra = {kind: list(found.values()) for kind, found in injected.items()}
    if not any(extra.values()):
        return spec, []
    names = listed(each.get("name") for each in containers_of(extra))
    text = f"On {move.source.name} the pods also run {names}, injected at admission and requesting"
    text += f" {sized(pod_request(extra))}. The same is counted on {move.target.name}."
    note = Remark("note", "sidecars", text)
    # Injected sidecars go first, where they weigh on every init container.
    return spec | {kind: [*added, *(spec.get(kind) or ())] for kind, added in extra.items()}, [note]


def _size(container: Manifest) -> tuple[int, int]:
    request = pod_request({"containers": [container]})
    return request.get("cpu", 0), request.get("memory", 0)


def pod_count(move: Handover) -> int:
    """Where an autoscaler owns the count, or none is stated, what runs on the source comes along."""
    spec = move.arriving.get("spec")
    if move.arriving.get("kind") in ("Job", "CronJob"):
        job = dig(spec, "jobTemplate", "spec", default=spec)
        at_once = whole(dig(job, "parallelism"), 1)
        return min(at_once, whole(dig(job, "completions"), at_once))
    declared, autoscaler = replicas_of(move.arriving), autoscaler_of(move)
    is_scaled = move.start is not None and not (move.arrives or move.replaces)
    if declared is not None and (is_scaled or not autoscaler):
        return max(0, declared)
    least = max(whole(declared, 1), bounds_of(autoscaler)[0] if autoscaler else 1)
    wanted = whole(dig(autoscaler, "status", "desiredReplicas"), 0)
    return max(least, running_replicas(move), wanted) if _takes_all_load(move) else least


def _takes_all_load(move: Handover) -> bool:
    return move.replaces or move.remaining == 0


def running_replicas(move: Handover) -> int:
    is_counted = move.leaving.get("kind") not in ("HelmRelease", "DaemonSet")
    return running_count(move.source, move.leaving) or 0 if is_counted else 0


def autoscaler_of(move: Handover) -> Manifest | None:
    """The target's, or else the source's live one, which an operator may have made."""
    declared = move.target.autoscaler_of(ref_of(move.arriving))
    return declared or (live_autoscalers(move.source.seen).get(move.ref) if _takes_all_load(move) else None)


def rolls_by_itself(workload: Manifest) -> bool:
    strategy = dig(workload, "spec", "updateStrategy")
    is_held = dig(strategy, "type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition")
    return not is_held and not dig(workload, "spec", "paused")


def down_at_once(workload: Manifest, pods: int) -> int:
    """How many of its pods a rollout may have missing. Nothing tells how a kind of the config rolls out."""
    kind = entry_of(workload)
    if kind.key in ("DaemonSet", "StatefulSet"):
        stated = dig(workload, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable", default=1)
        rounded = math.ceil if kind.key == "DaemonSet" else math.floor
        return min(pods, max(1, rounded(_share(stated, pods))))
    return min(pods, 1) if kind.addon and not kind.surges else surge_of(workload, pods)[1]


def surge_of(workload: Manifest, replicas: int) -> tuple[int, int]:
    """How many pods a rolling update may add, and how many it may take away first."""
    strategy = dig(workload, "spec", "strategy", default={})
    if not entry_of(workload).surges or dig(strategy, "type") == "Recreate":
        return 0, replicas
    if dig(strategy, "blueGreen") is not None:
        return replicas, 0
    pace = dig(strategy, "rollingUpdate") or dig(strategy, "canary")
    surge = math.ceil(_share(dig(pace, "maxSurge"), replicas))
    unavailable = math.floor(_share(dig(pace, "maxUnavailable"), replicas))
    return surge, unavailable if surge or unavailable else 1


def _share(value: object, replicas: int) -> float:
    if isinstance(value, int):
        return value
    percent = re.fullmatch(r"([0-9]{1,9})%", str(value))
    return replicas * (int(percent[1]) if percent else 25) / 100


def whole(value: object, default: int) -> int:
    return value if isinstance(value, int) and value >= 0 else default


def shape_of(spec: Manifest) -> object:
    """Equal for pods of one size that may use the same nodes."""
    return rules_key(spec), frozenset(pod_request(spec).items())


def places_for(spec: Manifest, state: ClusterState) -> int:
    """Rules about other pods are left out. They could only lower it."""
    need = {name: value for name, value in pod_request(spec).items() if value > 0} | {"pods": 1}
    free = index_of(state).free
    return sum(slots_in(free[node["metadata"]["name"]], need) for node in eligible_nodes(spec, state))


def demand(move: Handover) -> Resources:
    """What the pods that are still to start request, as the target would admit them."""
    total: Resources = {}
    for pods in arrivals(move, Target(move)) if move.start else ():
        further = pods.count if move.arrives or move.replaces else min(pods.count, pods.replicas - move.had)
        add_into(total, pods.request, further)
    return total
