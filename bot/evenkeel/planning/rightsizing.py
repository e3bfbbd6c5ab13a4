"""From recommendations to new requests: rounded up, and left out wherever a change could do harm."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import borrowers, pods_of, scaled_by
from evenkeel.graph.pods import containers_by_name, containers_of
from evenkeel.graph.replicas import HPA, live_autoscalers
from evenkeel.kinds.table import kind_at
from evenkeel.model.base import show_duration
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, dig, pod_spec, ref_of, values_at, with_field, with_pod_spec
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

# Up to each amount, a request is a multiple of the step beside it.
_STEPS = {
    "cpu": ((100, 10), (1000, 50), (4000, 250), (math.inf, 500)),
    "memory": ((256 * _MIB, 16 * _MIB), (GIB, 64 * _MIB), (4 * GIB, 256 * _MIB), (math.inf, 512 * _MIB)),
}


class _Size(NamedTuple):
    """One container's quantities, by resource."""

    requests: Manifest
    limits: Manifest


class Sizing(NamedTuple):
    resizes: tuple[Resize, ...]
    left_out: tuple[str, ...]
    """Why each other recommendation is not followed, unless the request is about right."""


def resizes_for(workload: Manifest, view: Graph, advice: Sequence[Recommendation], now: datetime) -> Sizing:
    """Where several recommendations speak of one request, the largest counts."""
    ref, pods = ref_of(workload), view.pods_of(workload)
    largest = {(each.container, each.resource): each for each in sorted(advice, key=lambda each: each.wanted)}
    killed = {each.container for each in advice if each.was_killed}
    sizes = _sizes(workload, pods)
    replicas = len(pods) if pods or ref.kind == "CronJob" else dig(workload, "spec", "replicas", default=1)
    is_guaranteed = _qos_class(sizes) == "Guaranteed"
    age = age_of(view.running(ref), now)
    found: list[Resize] = []
    left_out = []
    for (name, resource), one in sorted(largest.items()):
        if name not in sizes:
            left_out.append(f"{one.origin} names the container {name}, which it does not have.")
            continue
        current = sizes[name].requests.get(resource)
        old, wanted = amount(resource, current or 0), _rounded(resource, one.wanted)
        if wanted < old:
            floor = max(each.floor for each in advice if (each.container, each.resource) == (name, resource))
            wanted = min(old, max(wanted, _rounded(resource, floor)))
        only_rounds_up = 0 < old < wanted and (one.is_minimum or one.wanted <= old)
        if only_rounds_up or abs(wanted - old) < MIN_CHANGE * old:
            continue
        after = _written(resource, wanted)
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
            _doubt(one, old, age, view.seen)
            or (_KILLED if wanted < old and name in killed else "")
            or objection(workload, view, view.state, [*found, resize])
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
    offers = (dig(node, "status", "allocatable", one.resource, default=0) for node in state.of("Node"))
    if one.wanted > max((amount(one.resource, each) for each in offers), default=math.inf):
        return f"{show_amount(one.resource, one.wanted)} is more than any node has"
    return ""


def _may_be_a_scaler(kind_key: str) -> bool:
    return "scal" in kind_key.partition(".")[0].lower() and not kind_at(kind_key).addon


def objection(workload: Manifest, view: Graph, state: ClusterState | None, resizes: Sequence[Resize]) -> str:
    """Why the last of these must not be made, on top of the others. Empty if it may."""
    ref, last, state, pods = ref_of(workload), resizes[-1], state or view.seen, view.pods_of(workload)
    sizes = _sizes(workload, pods)
    wanted = amount(last.resource, last.after)
    limit = sizes[last.container].limits.get(last.resource)
    shrinks = wanted < amount(last.resource, last.before)
    if hidden := sorted({"Pod", HPA, VPA} & state.unreadable.keys()):
        return f"{hidden[0]} could not be listed"
    if pod_spec(workload).get("resources"):
        return "its pod sets resources of its own"
    for vpa in (*state.of(VPA), *view.of_kinds(VPA, live=False).values()):
        # A bare `Off` reads as false in YAML.
        if scaled_by(vpa) == ref and dig(vpa, "spec", "updatePolicy", "updateMode") not in ("Off", False):
            return f"{ref_of(vpa)} sets its requests"
    # A Rollout may take its pod template from this workload.
    scaled = ref_of(borrowers(state).get(ref, workload))
    for autoscaler in filter(None, (view.autoscaler_of(scaled), live_autoscalers(state).get(scaled))):
        if {(last.resource, ""), (last.resource, last.container)} & set(_targets(autoscaler)):
            return f"{ref_of(autoscaler)} scales on it"
    unknown_scalers = view.custom_resources(_may_be_a_scaler)
    for other, _, reference in view.referrers(ref, pods=False) if unknown_scalers else ():
        if reference.serves and other in unknown_scalers:
            return f"{other} targets it, and may scale on it"
    if variable := next(_variables_from(workload, last), None):
        return f"the program is told it in {variable}"
    if shrinks and any(oom_kills(pods, last.container)):
        return _KILLED
    if shrinks and last.limit and last.resource == "cpu":
        return "its limit would have to fall too, to keep its pods Guaranteed, and would throttle it"
    if limit and not last.limit and wanted > amount(last.resource, limit):
        return f"{last.after} is above its limit of {limit}"
    before, after = _qos_class(sizes), _qos_class(_sizes(with_resizes(workload, resizes), pods))
    return "" if before in (after, "BestEffort") else f"its pods would be {after} instead of {before}"


def limit_questions(resizes: Sequence[Resize]) -> Iterator[Remark]:
    """No measurement shows what a program may still allocate, such as a heap of a fixed size."""
    for each in (each for each in resizes if each.resource == "memory"):
        if each.limit and amount("memory", each.limit) < amount("memory", each.before):
            text = (
                f"To keep the pods of {each.workload} Guaranteed on {each.cluster}, the memory limit of "
                f"{each.container} would fall from {each.before} to {each.limit}. It is killed if it takes "
                "more, as a heap or a cache of a fixed size may. Can it live within that?"
            )
            yield Remark("unknown", "memory-limit", text, f"{each.container} {each.limit}")


def with_resizes(workload: Manifest, resizes: Sequence[Resize]) -> Manifest:
    def resized(container: Manifest) -> Manifest:
        for each in (each for each in resizes if each.container == container.get("name")):
            # A request that is left out follows its limit by itself.
            if not each.limit or each.resource in dig(container, "resources", "requests", default=()):
                container = with_field(container, f"resources.requests.{each.resource}", each.after)
            if each.limit:
                container = with_field(container, f"resources.limits.{each.resource}", each.limit)
        return container

    spec = pod_spec(workload)
    lists = {key: [*map(resized, spec[key])] for key in ("initContainers", "containers") if spec.get(key)}
    return with_pod_spec(workload, spec | lists)


def request_of(workload: Manifest, state: ClusterState | None, resize: Resize) -> str | None:
    """What the container requests now. None if there is no such container."""
    size = _sizes(workload, pods_of(state, workload) if state else ()).get(resize.container)
    return None if size is None else str(size.requests.get(resize.resource) or "0")


def _rounded(resource: Resource, value: int) -> int:
    step = next(step for most, step in _STEPS[resource] if value <= most)
    return -(-value // step) * step


def _written(resource: Resource, value: int) -> str:
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    return f"{value // _MIB}Mi" if value % GIB else f"{value // GIB}Gi"


def _qos_class(sizes: Mapping[str, _Size]) -> str:
    pairs = [
        [amount(name, each.get(name) or 0) for each in size] for size in sizes.values() for name in RESOURCES
    ]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def oom_kills(pods: Sequence[Manifest], container: str = "") -> Iterator[str]:
    """The pods in which the container, or any, last ended for lack of memory."""
    for pod in pods:
        for status in values_at(pod, "status.containerStatuses", "status.initContainerStatuses"):
            reasons = values_at(status, "state.terminated.reason", "lastState.terminated.reason")
            if container in ("", status.get("name")) and "OOMKilled" in reasons:
                yield ref_of(pod).name


def _variables_from(workload: Manifest, resize: Resize) -> Iterator[str]:
    """The environment variables that the downward API sets to this request."""
    for container in containers_of(pod_spec(workload)):
        for variable in container.get("env") or ():
            source = dig(variable, "valueFrom", "resourceFieldRef", default={})
            name = source.get("containerName") or container.get("name")
            if (name, source.get("resource")) == (resize.container, f"requests.{resize.resource}"):
                yield str(variable.get("name"))


def _sizes(workload: Manifest, pods: Sequence[Manifest]) -> dict[str, _Size]:
    """By container, with what a LimitRange has filled in, as a running pod shows it."""
    live, found = containers_by_name(pods[0] if pods else None), {}
    for name, each in containers_by_name(workload).items():
        own, given = (
            _Size(*(dig(one, "resources", field, default={}) for field in _Size._fields))
            for one in (each, live.get(name))
        )
        found[name] = _Size(given.requests | own.limits | own.requests, given.limits | own.limits)
    return found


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
