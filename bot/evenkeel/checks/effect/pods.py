"""Whether the pods that are to take over will run, or run already."""

import re
from collections import Counter
from collections.abc import Iterator

from evenkeel.apiserver.review import is_hook
from evenkeel.checks.data.stores import stores_by_volume
from evenkeel.checks.facts import crosses, leaves, sees_target, starts, was_listed
from evenkeel.checks.rule import Remarks, ask, handover_rule, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import autoscaler_of, whole
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.fit import healthy
from evenkeel.graph.cluster import Graph
from evenkeel.graph.differences import Difference, differences
from evenkeel.graph.ownership import (
    installed_by,
    is_kept_by_helm,
    is_remote_release,
    live_count,
    staying_pods,
)
from evenkeel.graph.pods import amounts, containers_of
from evenkeel.graph.replicas import as_it_runs, bounds_of, readiness
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, pod_spec, ref_of, replicas_of, values_at
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import counted, sorted_list

_STOPPED: dict[tuple[str, ...], object] = {
    ("spec", "parallelism"): 0,
    ("spec", "jobTemplate", "spec", "parallelism"): 0,
    ("spec", "suspend"): True,
    ("spec", "paused"): True,
}
_IMAGE = re.compile(r"([-\w.]+(:\d+)?/)?[a-z0-9][-a-z0-9._/]*(:\w[-\w.]{0,127})?(@\w+:[0-9a-fA-F]{32,})?")
_LEAST_MEMORY = 2**20
_WAIT = "Wait until it is ready there, then recheck."


@host_rule(sees_target, lambda move: move.has_arrived and move.stop)
def copy_is_ready(context: HostContext) -> Remarks:
    """Where no pod starts, the source lets go only once the target's copy is ready."""
    move, target, workload = context.move, context.target, context.workload
    if is_remote_release(move.arriving):
        target.consulted.update(("Deployment", "StatefulSet"))
        parts = installed_by(target.state, workload)
    else:
        target.consulted.add(workload.kind_key)
        parts = [live] if (live := as_it_runs(target.state, move.arriving)) else []
    least = bounds_of(autoscaler)[0] if (autoscaler := autoscaler_of(move)) else replicas_of(move.arriving)
    sizes = ((each, whole(least, int(each["kind"] == workload.kind))) for each in parts)
    states = (readiness(target.name, target.state, each, size) for each, size in sizes)
    if parts and (missing := sorted_list(_missing_parts(move))):
        yield refuse("arrived", f"{workload} is on {target.name} without {missing}. {_WAIT}")
    elif not parts:
        yield from target.lacks("arrived", workload.kind_key, f"{workload} yet", _WAIT)
    elif not is_workload(workload):
        text = f"{workload} is on {target.name}, but evenkeel cannot tell its health."
        yield ask("arrived", f"{text} Is it ready?")
    elif problems := [each.detail for each in states if not each.arrived]:
        yield refuse("arrived", f"{problems[0]} {_WAIT}")
    else:
        yield Remark("note", "arrived", f"{workload} is ready on {target.name}.")


def _missing_parts(move: Handover) -> Iterator[str]:
    """A release stays Ready when one of its workloads is deleted or stopped by hand."""
    graph = move.target
    for ref, part in (move.installs or {}).items():
        is_due = kind_at(ref.kind_key).keeps_running and replicas_of(part) != 0 and not is_hook(part)
        if is_due and was_listed(graph, ref.kind_key) and not graph.running(ref):
            yield str(ref)
        elif is_due and replicas_of(part) and live_count(graph.seen, ref) == 0:
            is_asleep = graph.indexed(lambda catalog: catalog.autoscalers, ref)
            yield from () if is_asleep else [f"any pod of {ref}"]


@handover_rule(crosses, starts, lambda move: not move.arrives, card="host")
def copy_runs(move: Handover) -> Remarks:
    """Further replicas are no better than those that the copy has."""
    ref, target = ref_of(move.arriving), move.target
    if not target.running(ref) and was_listed(target, ref.kind_key):
        yield ask("copy-absent", f"The repo gives {target.name} {ref}, where it does not run. Will it?")
    # A pod that only waits for a node is a matter of room.
    placed = [pod for pod in staying_pods(target.seen, move.arriving) if dig(pod, "spec", "nodeName")]
    if 2 * (ready := sum(map(healthy, placed))) < len(placed):
        text = f"Only {ready} of the {counted(len(placed), 'pod')} of {ref} on {target.name} are ready."
        key = f"{magnitude(ready)} {magnitude(len(placed))}"
        yield ask("copy-unready", f"{text} Will further replicas work there?", key)


@handover_rule(lambda move: move.start)
def containers_can_start(move: Handover) -> Remarks:
    for old, new in move.twins:
        had = () if move.arrives and not move.crosses else _never_starts(move.source, old)
        is_paused = move.arrives and not move.crosses and dig(new, "spec", "paused")
        has = {*_never_starts(move.target, new), *(["it is paused"] if is_paused else [])}
        if faults := sorted_list(has - {*had}):
            text = f"The new pods of {ref_of(new)} on {move.target.name} would not start: {faults}."
            yield ask("never-starts", f"{text} Does something correct that on the way?", faults)


def _never_starts(graph: Graph, workload: Manifest) -> Iterator[str]:
    """What the API server accepts, and the kubelet does not."""
    spec = pod_spec(workload)
    ports = Counter[tuple[int, str]]()
    for listed in (values_at(each, "ports") for each in values_at(spec, "containers")):
        ports.update({(one.get("containerPort"), one.get("protocol") or "TCP") for one in listed})
    yield from (f"two containers listen on {port}" for (port, _), count in ports.items() if count > 1)
    for each in containers_of(spec):
        name, limit = each.get("name"), amounts(dig(each, "resources", "limits")).get("memory")
        context = dig(spec, "securityContext", default={}) | dig(each, "securityContext", default={})
        # Flux may substitute a variable, and OpenShift fills in a blank.
        image = str(each.get("image") or "").strip()
        if image and "${" not in image and not _IMAGE.fullmatch(image):
            yield f"the image of {name} is no valid reference"
        if each.get("imagePullPolicy") == "Never":
            yield f"{image} is never pulled, so each node must have it"
        if limit and limit < _LEAST_MEMORY:
            yield f"the memory limit of {name} is {counted(limit, 'byte')}"
        if context.get("runAsNonRoot") and context.get("runAsUser") == 0:
            yield f"{name} has both runAsNonRoot and runAsUser: 0"
    yield from _in_the_wrong_mode(graph, workload)


def _in_the_wrong_mode(graph: Graph, workload: Manifest) -> Iterator[str]:
    spec = pod_spec(workload)
    for name, store in stores_by_volume(graph, workload).items():
        mode = dig(store.claim, "spec", "volumeMode") or "Filesystem"
        field = "volumeMounts" if mode == "Block" else "volumeDevices"
        if store.claim and any(name in values_at(each, f"{field}.name") for each in containers_of(spec)):
            yield f"{name} has volumeMode {mode}, and is in {field}"


def is_stopped(ref: Ref, one: Difference) -> bool:
    count = kind_at(ref.kind_key).replicas or "spec.replicas"
    stopped = _STOPPED | {tuple(count.split(".")): 0}
    return one.path in stopped and one.after == stopped[one.path]


@handover_rule(crosses)
def copy_is_not_stopped(move: Handover) -> Remarks:
    ref, target = move.ref, move.target.name
    for one in (each for each in differences(move.leaving, move.arriving) if is_stopped(ref, each)):
        text = f"{ref} would run no pods on {target} ({one}). Is that intended?"
        yield ask("arrives-stopped", text, f"{ref} {one.field}")
    was_suspended, is_suspended = (dig(each, "spec", "suspend") for each in (move.leaving, move.arriving))
    if ref.kind == "CronJob" and was_suspended and not is_suspended:
        text = f"{ref} is suspended on {move.source.name}, and would run on {target}. Is that intended?"
        yield ask("copies-differ", text, f"{ref} resumed")
    # These two run on where they are, and never start anywhere else.
    if ref.kind == "HelmRelease" and dig(move.leaving, "spec", "suspend"):
        fact = f"is suspended, so Flux neither uninstalls it from {move.source.name} nor installs it on"
    elif ref.kind == "Deployment" and move.arrives and dig(move.leaving, "spec", "paused"):
        fact = "is paused, so it starts no pods on"
    else:
        return
    text = f"{ref} {fact} {target}. Resume it first. Go ahead as it is?"
    yield ask("arrives-stopped", text, str(ref))


@handover_rule(leaves)
def release_is_uninstalled(move: Handover) -> Remarks:
    installed = (move.uninstalls or {}).items()
    if names := sorted_list(ref for ref, each in installed if is_workload(ref) and is_kept_by_helm(each)):
        text = f"Helm will not delete {names} from {move.source.name}: an annotation forbids it. The old copy"
        text += " would keep running. Change that first, or accept and delete it by hand."
        yield ask("not-pruned", text, names)
