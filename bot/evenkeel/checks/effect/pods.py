"""Whether the pods that are to take over will run, or run already."""

from collections.abc import Iterator

from evenkeel.checks.rule import crosses, handover_rule, host_rule, leaves, replaces, sees_target, starts
from evenkeel.checks.scheduler.arrivals import autoscaler_of, rolls_by_itself, whole
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.fit import healthy
from evenkeel.checks.scheduler.target import is_remote_release
from evenkeel.graph.differences import Difference, differences
from evenkeel.graph.ownership import installed_by, is_kept_by_helm, pods_of
from evenkeel.graph.replicas import as_it_runs, bounds_of, readiness
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, replicas_of
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import counted, sorted_list

_STOPPED: dict[tuple[str, ...], object] = {
    ("spec", "parallelism"): 0,
    ("spec", "jobTemplate", "spec", "parallelism"): 0,
    ("spec", "suspend"): True,
    ("spec", "paused"): True,
}
_WAIT = "Wait until it is ready there, then recheck."


@host_rule(sees_target, lambda move: move.has_arrived and move.stop)
def copy_is_ready(context: HostContext) -> Iterator[Remark]:
    """Where no pod starts, the source lets go only once the target's copy is ready."""
    target, workload = context.target, context.workload
    if is_remote_release(context.move.arriving):
        target.consulted.update(("Deployment", "StatefulSet"))
        parts = installed_by(target.state, workload)
    else:
        target.consulted.add(workload.kind_key)
        parts = [live] if (live := as_it_runs(target.state, context.move.arriving)) else []
    states = (readiness(target.name, target.state, part, _least_replicas(context, part)) for part in parts)
    problems = [each.detail for each in states if not each.arrived]
    if not parts:
        yield from target.lacks("arrived", workload.kind_key, f"{workload} yet", _WAIT)
    elif not is_workload(workload):
        text = f"{workload} is on {target.name}, but evenkeel cannot tell its health. Is it ready?"
        yield Remark("unknown", "arrived", text)
    elif problems:
        yield Remark("red", "arrived", f"{problems[0]} {_WAIT}")
    else:
        yield Remark("note", "arrived", f"{workload} is ready on {target.name}.")


def _least_replicas(context: HostContext, live: Manifest) -> int:
    autoscaler = autoscaler_of(context.move)
    declared = bounds_of(autoscaler)[0] if autoscaler else replicas_of(context.move.arriving)
    return whole(declared, int(live.get("kind") == context.workload.kind))


@host_rule(crosses, starts, lambda move: not move.arrives)
def copy_runs(context: HostContext) -> Iterator[Remark]:
    """Further replicas are no better than those that the copy has."""
    move, ref, state = context.move, context.workload, context.target.state
    if not (state.get(ref) or state.assumed_empty(ref.kind_key) or ref.kind_key in state.unreadable):
        yield Remark(
            "unknown", "copy-absent", f"The repo gives {state.name} {ref}, where it does not run. Will it?"
        )
    # A pod that only waits for a node is a matter of room.
    placed = [pod for pod in pods_of(state, move.arriving) if dig(pod, "spec", "nodeName")]
    staying = [pod for pod in placed if not dig(pod, "metadata", "deletionTimestamp")]
    if 2 * (ready := sum(map(healthy, staying))) < len(staying):
        text = (
            f"Only {ready} of the {counted(len(staying), 'pod')} of {ref} on {state.name} are ready. "
            "Will further replicas work there?"
        )
        yield Remark("unknown", "copy-unready", text, f"{magnitude(ready)} {magnitude(len(staying))}")


def is_stopped(ref: Ref, one: Difference) -> bool:
    count = kind_at(ref.kind_key).replicas or "spec.replicas"
    stopped = _STOPPED | {tuple(count.split(".")): 0}
    return one.path in stopped and one.after == stopped[one.path]


@handover_rule(crosses)
def copy_is_not_stopped(move: Handover) -> Iterator[Remark]:
    ref, target = move.ref, move.target.name
    for one in (each for each in differences(move.leaving, move.arriving) if is_stopped(ref, each)):
        text = f"{ref} would run no pods on {target} ({one}). Is that intended?"
        yield Remark("unknown", "arrives-stopped", text, f"{ref} {one.field}")
    # These two run on where they are, and never start anywhere else.
    if ref.kind == "HelmRelease" and dig(move.leaving, "spec", "suspend"):
        fact = f"is suspended, so Flux neither uninstalls it from {move.source.name} nor installs it on"
    elif ref.kind == "Deployment" and move.arrives and dig(move.leaving, "spec", "paused"):
        fact = "is paused, so it starts no pods on"
    else:
        return
    text = f"{ref} {fact} {target}. Resume it first. Go ahead as it is?"
    yield Remark("unknown", "arrives-stopped", text, str(ref))


@handover_rule(replaces)
def rolls_out(move: Handover) -> Iterator[Remark]:
    if not rolls_by_itself(move.arriving):
        text = (
            f"{move.ref} on {move.source.name} does not roll out by itself: its pods stay until someone acts."
        )
        yield Remark("unknown", "rollout-manual", f"{text} Go ahead as it is?")


@handover_rule(leaves)
def release_is_uninstalled(move: Handover) -> Iterator[Remark]:
    installed = (move.uninstalls or {}).items()
    if names := sorted_list(ref for ref, each in installed if is_workload(ref) and is_kept_by_helm(each)):
        text = (
            f"Helm will not delete {names} from {move.source.name}: an annotation forbids it. The old copy "
            "would keep running. Change that first, or accept and delete it by hand."
        )
        yield Remark("unknown", "not-pruned", text, names)
