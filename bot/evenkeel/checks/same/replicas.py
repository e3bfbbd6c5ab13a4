"""The target must start with as many pods, and as large, as serve the load on the source."""

from collections.abc import Iterator

from evenkeel.checks.rule import crosses, handover_rule, leaves, relocates, sees_source
from evenkeel.checks.scheduler.arrivals import arrivals, autoscaler_of, live_pods, running_replicas, whole
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.ownership import parts_of_release
from evenkeel.graph.pods import amounts, containers_of, raise_to
from evenkeel.graph.replicas import HPA, bounds_of
from evenkeel.graph.transition import Handover, running_count, stated_count
from evenkeel.model.objects import Manifest, Ref, dig, is_scalable, pod_template, ref_of, replicas_of
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import sorted_list

# An autoscaler's usual target leaves each pod room for about half as much load again.
_TOLERATED_LOAD = 1.5


@handover_rule(crosses, leaves, sees_source)
def release_starts_at_size(move: Handover) -> Iterator[Remark]:
    state = move.source.state
    if state is None or move.ref.kind != "HelmRelease":
        return
    installed = parts_of_release(state, move.ref) if move.installs is None else move.installs.values()
    autoscalers = {
        dig(each, "spec", "scaleTargetRef", "name"): each for each in installed if each["kind"] == HPA
    }
    for part, twin in move.twins:
        ref, running = ref_of(part), whole(replicas_of(part), 0)
        if autoscaler := autoscalers.get(ref_of(twin).name):
            yield from _cold_start(move, ref, running, whole(dig(autoscaler, "spec", "minReplicas"), 1))
        elif is_scalable(ref) and state.get(ref) and (rendered := (move.uninstalls or {}).get(ref)):
            written, start = (whole(replicas_of(each), 1) for each in (rendered, twin))
            if running not in (written, start):
                yield _scaled_outside(move, ref, running, start)


@handover_rule(relocates, sees_source)
def same_pod_size(move: Handover) -> Iterator[Remark]:
    """A LimitRange or a vertical autoscaler sizes pods beyond their template, and only in its own cluster."""
    state = move.source.state
    template = dig(pod_template((state and state.get(move.ref)) or move.leaving), "spec")
    pods = live_pods(move.source.state, move.leaving)
    if not pods or not template or move.has_arrived:
        return
    written, running = _sizes(template), dict[str, int]()
    # Each pod can be resized in place, by itself.
    for pod in pods:
        raise_to(running, _sizes(pod["spec"]))
    limit_ranges = move.target.of_kinds("LimitRange")
    if running.items() <= written.items() and not limit_ranges:
        return
    for arriving in arrivals(move, Target(move)):
        admitted, stated = _sizes(arriving.spec), _sizes(dig(pod_template(move.arriving), "spec", default={}))
        names = {str(each.get("name")) for each in containers_of(template)}
        smaller = [
            place
            for place, size in running.items()
            if (" requests." in place or place in admitted)
            and size > _TOLERATED_LOAD * max(admitted.get(place, 0), written.get(place, 0))
        ]
        smaller += [
            place
            for place, size in admitted.items()
            if " limits." in place and place not in stated and size < running.get(place, size + 1)
        ]
        smaller = sorted(place for place in smaller if place.partition(" ")[0] in names)
        key = str([(each, magnitude(running.get(each, 0)), admitted.get(each)) for each in smaller])
        if places := sorted_list(smaller):
            text = f"The pods of {move.ref} would get less on {move.target.name} than they have: {places}."
            yield Remark("unknown", "smaller-pods", f"{text} Is that enough?", key)


def _sizes(spec: Manifest) -> dict[str, int]:
    return {
        f"{each.get('name')} {field}.{name}": size
        for each in containers_of(spec)
        for field in ("requests", "limits")
        for name, size in amounts(dig(each, "resources", field)).items()
        if name in ("cpu", "memory")
    }


def _cold_start(move: Handover, ref: Ref, running: int, start: int) -> Iterator[Remark]:
    if start < running:
        yield Remark(
            "unknown" if running > start * _TOLERATED_LOAD else "risk",
            "cold-start",
            f"{ref} runs {running} on {move.source.name}, and would have {start} on "
            f"{move.target.name}. It takes the whole load before an autoscaler reacts. "
            f"Raise its minimum to {running} for the move, or confirm that it can start that small.",
            f"{ref} {magnitude(running)} {magnitude(start)}",
        )


@handover_rule(crosses, leaves, sees_source)
def starts_at_size(move: Handover) -> Iterator[Remark]:
    state = move.source.state
    if state is None or not is_scalable(move.ref):
        return
    running = running_replicas(move)
    if not running and not state.get(move.ref):
        return
    autoscaler, follows = autoscaler_of(move), move.target.autoscaler_of(ref_of(move.arriving))
    start = max(whole(replicas_of(move.arriving), 1), bounds_of(follows)[0] if follows else 0)
    if move.has_arrived and move.target.state:
        start = whole(running_count(move.target, move.arriving), start)
    if autoscaler and start < running:
        yield from _cold_start(move, move.ref, running, start)
        return
    # An autoscaler explains any count but none, and KEDA that too.
    is_automatic = autoscaler and (running or bounds_of(autoscaler)[0] == 0)
    if not is_automatic and running not in (start, whole(replicas_of(move.leaving), 1)):
        yield _scaled_outside(move, move.ref, running, start)


def _scaled_outside(move: Handover, ref: Ref, running: int, start: int) -> Remark:
    text = (
        f"{ref} runs {running} on {move.source.name}, and would have {start} on "
        f"{move.target.name}. It was scaled outside the repo. "
        "Commit that, or confirm that the repo is right."
    )
    return Remark("unknown", "live-differs", text, f"source {ref} {magnitude(running)} {start}")


@handover_rule(crosses, lambda move: move.stop and (move.start or move.leaves))
def as_many_pods(move: Handover) -> Iterator[Remark]:
    """Where no pod starts, the target's copy takes over with those that it has."""
    for part, twin in move.twins:
        # A count that was changed by hand is asked about as such.
        declared = (move.uninstalls or {}).get(ref_of(part), part)
        gave, gets = stated_count(declared), stated_count(twin)
        if gave is None or gets is None or (move.has_arrived and autoscaler_of(move)):
            continue
        if move.ref.kind != "HelmRelease":
            gave, gets = gave - (move.remaining or 0), gets - (move.had if move.start else 0)
        if 0 < gets < gave:
            text = f"{ref_of(part)} will be smaller on {move.target.name} (spec.replicas: {gave} → {gets})."
            if gave <= gets * _TOLERATED_LOAD or autoscaler_of(move):
                yield Remark("risk", "fewer-replicas", text)
            else:
                key = f"{ref_of(part)} {magnitude(gave)} {magnitude(gets)}"
                yield Remark("unknown", "fewer-replicas", f"{text} Can it take the load?", key)


@handover_rule(crosses, leaves)
def scales_as_far(move: Handover) -> Iterator[Remark]:
    ours = move.transition.before[move.source.name].autoscaler_of(move.ref)
    theirs = move.target.autoscaler_of(ref_of(move.arriving))
    had = bounds_of(ours)[1] if ours else 0
    gets = bounds_of(theirs)[1] if theirs else stated_count(move.arriving)
    if gets and had > gets * _TOLERATED_LOAD:
        text = (
            f"{move.ref} may scale to {had} on {move.source.name}, and only to {gets} on {move.target.name}."
        )
        yield Remark("unknown", "cannot-scale", f"{text} Is that enough?", f"bounds {had} {gets}")
