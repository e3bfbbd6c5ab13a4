"""The target must start with as many pods, and as large, as serve the load on the source."""

from evenkeel.checks.facts import crosses, leaves, relocates, sees_source
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.checks.scheduler.arrivals import arrivals, autoscaler_of, running_replicas, whole
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.ownership import parts_of_release, scaled_by
from evenkeel.graph.pods import Resources, amounts, containers_of, raise_to
from evenkeel.graph.replicas import HPA, bounds_of
from evenkeel.graph.transition import Handover, running_count, stated_count
from evenkeel.model.objects import Manifest, Ref, dig, is_scalable, pod_spec, ref_of, replicas_of
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import sorted_list

# An autoscaler's usual target leaves each pod room for about half as much load again.
_TOLERATED_LOAD = 1.5


@handover_rule(crosses, leaves, sees_source, lambda move: is_scalable(move.ref))
def starts_at_size(move: Handover) -> Remarks:
    if not (running := running_replicas(move)) and not move.source.running(move.ref):
        return
    autoscaler, follows = autoscaler_of(move), move.target.autoscaler_of(ref_of(move.arriving))
    start = max(whole(replicas_of(move.arriving), 1), bounds_of(follows)[0] if follows else 0)
    if move.has_arrived:
        start = whole(running_count(move.target, move.arriving), start)
    # An autoscaler explains any count but none, and KEDA that too.
    is_automatic = bool(autoscaler and (running or bounds_of(autoscaler)[0] == 0))
    if is_automatic or running != whole(replicas_of(move.leaving), 1):
        yield from _other_count(move, move.ref, running, start, is_automatic)


@handover_rule(crosses, leaves, sees_source, lambda move: move.ref.kind == "HelmRelease")
def release_starts_at_size(move: Handover) -> Remarks:
    live = parts_of_release(move.source.seen, move.ref)
    installed = live if move.installs is None else move.installs.values()
    autoscalers = {scaled_by(each).name: each for each in installed if each["kind"] == HPA}
    for part, twin in move.twins:
        ref, running = ref_of(part), whole(replicas_of(part), 0)
        rendered = is_scalable(ref) and move.source.running(ref) and (move.uninstalls or {}).get(ref)
        if autoscaler := autoscalers.get(ref_of(twin).name):
            yield from _other_count(move, ref, running, bounds_of(autoscaler)[0], is_automatic=True)
        elif rendered and running != whole(replicas_of(rendered), 1):
            yield from _other_count(move, ref, running, whole(replicas_of(twin), 1), is_automatic=False)


def _other_count(move: Handover, ref: Ref, running: int, start: int, is_automatic: bool) -> Remarks:
    """The count that runs was set by an autoscaler, or else by hand."""
    text = f"{ref} runs {running} on {move.source.name}, and would have {start} on {move.target.name}."
    if is_automatic and start < running:
        text += " It takes the whole load before an autoscaler reacts."
        text += f" Raise its minimum to {running} for the move, or confirm that it can start that small."
        key = f"{ref} {magnitude(running)} {magnitude(start)}"
        yield Remark("unknown" if running > start * _TOLERATED_LOAD else "risk", "cold-start", text, key)
    elif not is_automatic and start != running:
        text += " It was scaled outside the repo. Commit that, or confirm that the repo is right."
        yield ask("live-differs", text, f"source {ref} {magnitude(running)} {start}")


@handover_rule(crosses, lambda move: move.stop and (move.start or move.leaves))
def as_many_pods(move: Handover) -> Remarks:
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
                yield ask("fewer-replicas", f"{text} Can it take the load?", key)


@handover_rule(crosses, leaves)
def scales_as_far(move: Handover) -> Remarks:
    ours = move.transition.before[move.source.name].autoscaler_of(move.ref)
    theirs = move.target.autoscaler_of(ref_of(move.arriving))
    had = bounds_of(ours)[1] if ours else 0
    gets = bounds_of(theirs)[1] if theirs else stated_count(move.arriving)
    if gets and had > gets * _TOLERATED_LOAD:
        text = f"{move.ref} may scale to {had} on {move.source.name}, and only to {gets}"
        yield ask("cannot-scale", f"{text} on {move.target.name}. Is that enough?", f"bounds {had} {gets}")


@handover_rule(relocates, lambda move: move.start)
def same_pod_size(move: Handover) -> Remarks:
    """A LimitRange or a vertical autoscaler sizes pods beyond their template, and only in its own cluster."""
    template, running = pod_spec(move.source.running(move.ref) or move.leaving), Resources()
    # Each pod can be resized in place, by itself.
    for pod in (pods := move.source.pods_of(move.leaving)):
        raise_to(running, _sizes(pod["spec"]))
    written, stated = _sizes(template), _sizes(pod_spec(move.arriving))
    if not pods or (running.items() <= written.items() and not move.target.of_kinds("LimitRange")):
        return
    names = {str(each.get("name")) for each in containers_of(template)}

    def shrinks(place: str, admitted: int | None) -> bool:
        is_limit, size = " limits." in place, running.get(place)
        if is_limit and admitted is None:
            return False
        is_new_limit = is_limit and place not in stated and (size is None or (admitted or 0) < size)
        return is_new_limit or (size or 0) > _TOLERATED_LOAD * max(admitted or 0, written.get(place, 0))

    for admitted in (_sizes(each.spec) for each in arrivals(move, Target(move))):
        own = sorted(place for place in running | admitted if place.partition(" ")[0] in names)
        if smaller := [place for place in own if shrinks(place, admitted.get(place))]:
            text = f"The pods of {move.ref} would get less on {move.target.name} than they have"
            key = str([(each, magnitude(running.get(each, 0)), admitted.get(each)) for each in smaller])
            yield ask("smaller-pods", f"{text}: {sorted_list(smaller)}. Is that enough?", key)


@handover_rule(crosses, lambda move: move.stop)
def requests_are_as_large(move: Handover) -> Remarks:
    """Each cluster sizes its own copy, and one with little to do may have been right-sized for that."""
    ours, theirs = (_sizes(pod_spec(each)) for each in (move.leaving, move.arriving))
    requests = (place for place in ours if " requests." in place and place in theirs)
    if smaller := sorted_list(place for place in requests if 2 * theirs[place] < ours[place]):
        text = f"The pods of {move.ref} on {move.target.name} have less than half of those on"
        yield ask(
            "smaller-pods", f"{text} {move.source.name}: {smaller}. Is that enough?", f"declared {smaller}"
        )


def _sizes(spec: Manifest) -> dict[str, int]:
    return {
        f"{each.get('name')} {field}.{name}": size
        for each in containers_of(spec)
        for field in ("requests", "limits")
        for name, size in amounts(dig(each, "resources", field)).items()
        if name in ("cpu", "memory")
    }
