"""From recommendations to new requests: rounded up, and left out wherever a change could do harm."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import pods_of, scaled_by
from evenkeel.graph.pods import containers_of
from evenkeel.graph.replicas import HPA, declared_autoscalers, live_autoscalers
from evenkeel.model.base import show_duration
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, dig, pod_template, ref_of, with_pod_spec
from evenkeel.model.quantity import GIB, amount, show_amount
from evenkeel.model.reports import RESOURCES, Recommendation, Resize, Resource
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import resource_name

VPA = "VerticalPodAutoscaler.autoscaling.k8s.io"

# A smaller change is not worth replacing every pod, and would come and go with the load.
MIN_CHANGE = 0.1
# A shorter time may miss the daily peak.
MIN_HISTORY = timedelta(days=1)
_MIB = 2**20
_KILLED = "it was killed for lack of memory"
_UNREAD = ClusterState("", {})
# Up to each amount, a request is a multiple of the step beside it.
_STEPS = {
    "cpu": ((100, 10), (1000, 50), (4000, 250), (math.inf, 500)),
    "memory": ((256 * _MIB, 16 * _MIB), (GIB, 64 * _MIB), (4 * GIB, 256 * _MIB), (math.inf, 512 * _MIB)),
}


@dataclass(frozen=True)
class Sizing:
    resizes: tuple[Resize, ...]
    left_out: tuple[str, ...]
    """Why each other recommendation is not followed, unless the request is about right."""


def resizes_for(workload: Manifest, view: Graph, advice: Sequence[Recommendation], now: datetime) -> Sizing:
    """Where several recommendations speak of one request, the largest counts."""
    ref, state = ref_of(workload), view.state or _UNREAD
    largest = {(each.container, each.resource): each for each in sorted(advice, key=lambda each: each.wanted)}
    floors = {
        (each.container, each.resource): each.floor for each in sorted(advice, key=lambda each: each.floor)
    }
    killed = {each.container for each in advice if each.was_killed}
    containers, pods = _containers(workload, state), pods_of(state, workload)
    replicas = len(pods) if pods or ref.kind == "CronJob" else dig(workload, "spec", "replicas", default=1)
    is_guaranteed = qos_class(list(containers.values())) == "Guaranteed"
    age = age_of(state.get(ref), now)
    found: list[Resize] = []
    left_out = []
    for (name, resource), one in sorted(largest.items()):
        if name not in containers:
            left_out.append(f"{one.origin} names the container {name}, which it does not have.")
            continue
        current = _request(containers[name], resource)
        old, wanted = amount(resource, current or 0), rounded(resource, one.wanted)
        if wanted < old:
            wanted = min(old, max(wanted, rounded(resource, floors[name, resource])))
        if abs(wanted - old) < MIN_CHANGE * old or (
            0 < old < wanted and (one.is_minimum or one.wanted <= old)
        ):
            continue
        after = written(resource, wanted)
        resize = Resize(
            cluster=view.name,
            workload=ref,
            container=name,
            resource=resource,
            before=str(current or "0"),
            after=after,
            limit=after if is_guaranteed else None,
            use=f"{one.use} ({one.origin})",
            gained=round((old - wanted) * replicas / (1000 if resource == "cpu" else GIB), 3),
        )
        reason = (
            _doubt(one, old, age, state)
            or (_KILLED if wanted < old and name in killed else "")
            or objection(workload, view, state, [*found, resize])
        )
        if reason:
            subject = f"The {resource_name(resource)} request of {name}"
            left_out.append(f"{subject} stays at {current or 'none'}: {reason}.")
        else:
            found.append(resize)
    return Sizing(tuple(found), tuple(dict.fromkeys(left_out)))


def age_of(live: Manifest | None, now: datetime) -> timedelta | None:
    try:
        return now - datetime.fromisoformat(dig(live, "metadata", "creationTimestamp"))
    except (TypeError, ValueError):
        return None


def _doubt(one: Recommendation, request: int, age: timedelta | None, state: ClusterState) -> str:
    """Why the figure cannot be relied on. Empty if it can."""
    history = min(each for each in (one.history, age, MIN_HISTORY) if each is not None)
    # For a container with no request, a rough figure is better than none.
    if request and history < MIN_HISTORY:
        minutes = timedelta(minutes=max(0, history // timedelta(minutes=1)))
        return f"{one.origin} has measured it for only {show_duration(minutes)}, and a day is needed"
    # A report has no date. One that saw another request would undo whatever was decided since.
    if one.requested and abs(one.requested - request) > MIN_CHANGE * request:
        return f"it has changed since {one.origin} saw {show_amount(one.resource, one.requested)}"
    if one.wanted > _largest_node(state, one.resource):
        return f"{show_amount(one.resource, one.wanted)} is more than any node has"
    return ""


def objection(workload: Manifest, view: Graph, state: ClusterState | None, resizes: Sequence[Resize]) -> str:
    """Why the last of these must not be made, on top of the others. Empty if it may."""
    state = state or _UNREAD
    ref, last, containers = ref_of(workload), resizes[-1], _containers(workload, state)
    wanted = amount(last.resource, last.after)
    limit = dig(containers[last.container], "resources", "limits", last.resource)
    shrinks = wanted < amount(last.resource, last.before)
    if hidden := sorted({"Pod", HPA, VPA} & state.unreadable.keys()):
        return f"{hidden[0]} could not be listed"
    if dig(pod_template(workload), "spec", "resources"):
        return "its pod sets resources of its own"
    if vpa := next(
        (each for each in _vpas(view, state) if scaled_by(each) == ref and _is_active(each)), None
    ):
        return f"{ref_of(vpa)} sets its requests"
    for autoscaler in filter(
        None, (declared_autoscalers(view.objects).get(ref), live_autoscalers(state).get(ref))
    ):
        if {(last.resource, ""), (last.resource, last.container)} & set(_targets(autoscaler)):
            return f"{ref_of(autoscaler)} scales on it"
    if variable := next(_variables_from(workload, last), None):
        return f"the program is told it in {variable}"
    if shrinks and any(oom_kills(pods_of(state, workload), last.container)):
        return _KILLED
    if shrinks and last.limit and last.resource == "cpu":
        return "its limit would have to fall too, to keep its pods Guaranteed, and would throttle it"
    if limit and not last.limit and wanted > amount(last.resource, limit):
        return f"{last.after} is above its limit of {limit}"
    before, after = (
        qos_class(list(each.values()))
        for each in (containers, _containers(with_resizes(workload, resizes), state))
    )
    return "" if before in (after, "BestEffort") else f"its pods would be {after} instead of {before}"


def limit_questions(resizes: Sequence[Resize]) -> Iterator[Remark]:
    """No measurement shows what a program may still allocate, such as a heap of a fixed size."""
    for each in resizes:
        if (
            each.resource == "memory"
            and each.limit
            and amount("memory", each.limit) < amount("memory", each.before)
        ):
            text = (
                f"To keep the pods of {each.workload} Guaranteed on {each.cluster}, the memory limit of "
                f"{each.container} would fall from {each.before} to {each.limit}. It is killed if it takes "
                "more, as a heap or a cache of a fixed size may. Can it live within that?"
            )
            yield Remark("unknown", "memory-limit", text, f"{each.container} {each.limit}")


def with_resizes(workload: Manifest, resizes: Sequence[Resize]) -> Manifest:
    def resized(container: Manifest) -> Manifest:
        for each in (each for each in resizes if each.container == container.get("name")):
            resources = dict(container.get("resources") or {})
            for field, value in (("requests", each.after), ("limits", each.limit)):
                # A request that is left out follows its limit by itself.
                if value and (
                    field == "limits" or not each.limit or each.resource in (resources.get(field) or ())
                ):
                    resources[field] = (resources.get(field) or {}) | {each.resource: value}
            container = {**container, "resources": resources}
        return container

    spec = dig(pod_template(workload), "spec")
    lists = {key: [*map(resized, spec[key])] for key in ("initContainers", "containers") if spec.get(key)}
    return with_pod_spec(workload, spec | lists)


def request_of(workload: Manifest, state: ClusterState | None, resize: Resize) -> str | None:
    """What the container requests now. None if there is no such container."""
    container = _containers(workload, state or _UNREAD).get(resize.container)
    return None if container is None else str(_request(container, resize.resource) or "0")


def rounded(resource: Resource, value: int) -> int:
    step = next(step for most, step in _STEPS[resource] if value <= most)
    return -(-value // step) * step


def written(resource: Resource, value: int) -> str:
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    return f"{value // _MIB}Mi" if value % GIB else f"{value // GIB}Gi"


def qos_class(containers: Sequence[Manifest]) -> str:
    pairs = [
        tuple(
            amount(resource, each or 0)
            for each in (_request(one, resource), dig(one, "resources", "limits", resource))
        )
        for one in containers
        for resource in RESOURCES
    ]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def oom_kills(pods: Sequence[Manifest], container: str = "") -> Iterator[str]:
    """The pods in which the container, or any, last ended for lack of memory."""
    for pod in pods:
        for status in (
            each
            for key in ("containerStatuses", "initContainerStatuses")
            for each in dig(pod, "status", key, default=())
        ):
            reasons = (dig(status, key, "terminated", "reason") for key in ("state", "lastState"))
            if container in ("", status.get("name")) and "OOMKilled" in reasons:
                yield ref_of(pod).name


def _variables_from(workload: Manifest, resize: Resize) -> Iterator[str]:
    """The environment variables that the downward API sets to this request."""
    for container in containers_of(dig(pod_template(workload), "spec", default={})):
        for variable in container.get("env") or ():
            source = dig(variable, "valueFrom", "resourceFieldRef", default={})
            name = source.get("containerName") or container.get("name")
            if (name, source.get("resource")) == (resize.container, f"requests.{resize.resource}"):
                yield str(variable.get("name"))


def _containers(workload: Manifest, state: ClusterState) -> dict[str, Manifest]:
    """By name, with what a LimitRange has filled in, as a running pod shows it."""
    pod = next(iter(pods_of(state, workload)), {})
    live = {each.get("name"): each for each in containers_of(pod.get("spec") or {})}
    found = {}
    for each in containers_of(dig(pod_template(workload), "spec", default={})):
        own, given = (dig(one, "resources", default={}) for one in (each, live.get(each.get("name"))))
        limits = own.get("limits") or {}
        requests = (given.get("requests") or {}) | limits | (own.get("requests") or {})
        found[str(each.get("name"))] = {
            "resources": {"requests": requests, "limits": (given.get("limits") or {}) | limits}
        }
    return found


def _request(container: Manifest, resource: str) -> Any:
    return dig(container, "resources", "requests", resource)


def _largest_node(state: ClusterState, resource: str) -> float:
    sizes = (dig(node, "status", "allocatable", resource, default=0) for node in state.of("Node"))
    return max((amount(resource, each) for each in sizes), default=math.inf)


def _vpas(view: Graph, state: ClusterState) -> list[Manifest]:
    return [*state.of(VPA), *(each for ref, each in view.objects.items() if ref.kind_key == VPA)]


def _is_active(vpa: Manifest) -> bool:
    """A bare `Off` reads as false in YAML."""
    return "spec" in vpa and dig(vpa, "spec", "updatePolicy", "updateMode") not in ("Off", False)


def _targets(autoscaler: Manifest) -> Iterator[tuple[str, str]]:
    """Each resource that it scales on, with the container if it names one. An HPA's default is CPU."""
    spec = autoscaler.get("spec") or {}
    if autoscaler.get("kind") == HPA and not spec.get("metrics"):
        yield "cpu", ""
    for metric in spec.get("metrics") or ():
        if measured := dig(metric, "resource") or dig(metric, "containerResource"):
            yield str(measured.get("name")), str(measured.get("container") or "")
    for trigger in spec.get("triggers") or ():
        yield str(dig(trigger, "type")), str(dig(trigger, "metadata", "containerName", default=""))
