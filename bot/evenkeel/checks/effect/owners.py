"""Whether another controller owns a workload's count or its rollout, and overrules the edit."""

from collections.abc import Iterator

from evenkeel.checks.rule import crosses, handover_rule, replaces, starts
from evenkeel.checks.scheduler.arrivals import running_replicas
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import controller_of, marked, number_in, template_holder, tracked_by
from evenkeel.graph.replicas import live_autoscalers
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.kinds.entries import Meaning
from evenkeel.kinds.table import kind_at
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_scalable,
    ref_of,
    replicas_of,
    values_at,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

# In any other phase, Flagger's primary runs an older version than the repo declares.
_PROMOTED = (None, "Initializing", "Initialized", "Succeeded")


@handover_rule()
def count_takes_effect(move: Handover) -> Iterator[Remark]:
    for graph, change in ((move.source, move.stop), (move.target, move.start)):
        if not change or not change.after or not is_scalable(change.ref) or graph.is_lost:
            continue
        ref, wanted = change.ref, stated_count(change.after)
        if not change.before:
            reasons = _pauses(
                graph, ref, running_replicas(move) if move.leaves else wanted, "scale-out-paused"
            )
        elif wanted is None or wanted == (had := stated_count(change.before) or 0):
            continue
        else:
            pause: Meaning = "scale-out-paused" if wanted > had else "scale-in-paused"
            reasons = _other_owners(graph, ref, move.replaces) or _pauses(graph, ref, wanted, pause)
        if reasons:
            text = f"{ref} may not get the replicas that this gives it on {graph.name}: {'; '.join(reasons)}."
            yield Remark(
                "unknown", "count-overruled", f"{text} Will you see to that?", f"{graph.name} {reasons}"
            )


def _pauses(graph: Graph, workload: Ref, wanted: int | None, one_way: Meaning) -> list[str]:
    reasons: list[str] = []
    for ref, scaler in graph.indexed(lambda catalog: catalog.autoscalers, workload).items():
        # Applying an object keeps an annotation that was put on it by hand.
        declared = annotations_of(graph.in_base(ref) or {})
        by_hand = {
            key: each for key, each in annotations_of(graph.running(ref) or {}).items() if key not in declared
        }
        scaler = {"metadata": {"annotations": by_hand | annotations_of(scaler)}}
        pauses = marked(scaler, "fixed-replicas", "paused", one_way)
        is_at_size = wanted is not None and number_in(scaler, "fixed-replicas") == wanted
        if ref not in graph.gone and not is_at_size:
            reasons += (f"{ref} is paused by {key}: {value[:20]!r}" for key, value in pauses.items())
    return reasons


def _other_owners(graph: Graph, workload: Ref, rolls_out: bool) -> list[str]:
    """All but an autoscaler that the repo declares, whose bounds the transition has taken into account."""
    reasons, live = [], graph.running(workload) or {}
    for ref, owner in _owners(graph, workload).items():
        scales = kind_at(ref.kind_key).scales
        if template_holder(owner):
            # Scaling the Deployment down is how a Rollout takes over.
            if replicas_of(graph.declared(workload)):
                reasons.append(f"it only holds the pod template of {ref}, which has the count")
        elif not scales or not scales.runs_as:
            reasons.append(f"{ref} sets its count")
        elif not rolls_out:
            name = f"{workload.name}{scales.runs_as}"
            reasons.append(f"{ref} runs its pods as {name}, which gets a new count only with a new version")
    scaler = live_autoscalers(graph.state).get(workload) if graph.state else None
    if scaler and not graph.autoscaler_of(workload) and graph.stays(ref_of(scaler), scaler):
        reasons.append(f"{ref_of(scaler)}, which the repo does not declare, sets its count")
    if controller := controller_of(live):
        reasons.append(f"it belongs to the {controller.get('kind')} {controller.get('name')}")
    if marked(live, "replicas-before-downscaling"):
        reasons.append("a downscaler has put it to sleep, and will restore the count that it had")
    for ref, manifest, reference in graph.referrers(workload, pods=False):
        kind = kind_at(ref.kind_key)
        if reference.serves and ref.group and not (kind.addon or kind.scales) and graph.stays(ref, manifest):
            reasons.append(f"{ref} targets it, and evenkeel does not know what that kind does")
    return sorted(set(reasons))


def _owners(graph: Graph, workload: Ref) -> dict[Ref, Manifest]:
    found = graph.indexed(lambda catalog: catalog.owners, workload)
    return {ref: each for ref, each in found.items() if ref not in graph.gone}


@handover_rule(crosses, starts)
def stays_awake(move: Handover) -> Iterator[Remark]:
    if not is_scalable(move.ref):
        return
    theirs = _schedule(move.target, move.arriving)
    if theirs and theirs != _schedule(move.source, move.leaving):
        text = (
            f"On {move.target.name}, a downscaler would stop {move.ref} at other hours than today ({theirs})."
        )
        yield Remark("unknown", "downscaled", f"{text} May it be down then?", theirs)


def _schedule(graph: Graph, workload: Manifest) -> str:
    """The workload's own outranks its namespace's, and that the downscaler's default."""
    holders = (workload, graph.namespace(ref_of(workload).namespace))
    if any(marked(each, "downscaling-exempt") for each in holders):
        return ""
    stated = marked(holders[1], "downscaling-schedule") | marked(workload, "downscaling-schedule")
    has_default = graph.state and _has_default_schedule(graph.state)
    own = sorted_list(f"{key}: {value[:60]}" for key, value in stated.items())
    return own or ("its default schedule" if has_default else "")


@cached
def _has_default_schedule(state: ClusterState) -> bool:
    """It shows only in a workload that sleeps without a schedule of its own."""
    return any(
        not marked(each, "downscaling-schedule")
        and not marked(state.get(Ref("Namespace", "", ref_of(each).namespace)) or {}, "downscaling-schedule")
        for each in (*state.of("Deployment"), *state.of("StatefulSet"))
        if marked(each, "replicas-before-downscaling")
    )


@handover_rule(replaces)
def rollout_needs_nobody(move: Handover) -> Iterator[Remark]:
    strategy = dig(move.arriving, "spec", "strategy", default={})
    pauses = values_at(strategy, "canary.steps.pause")
    reasons = [
        f"{ref} is suspended"
        for ref, each in _owners(move.target, move.ref).items()
        if dig(each, "spec", "suspend")
    ]
    if any(dig(each, "duration") is None for each in pauses):
        reasons.append("a canary step pauses until someone promotes it")
    if dig(strategy, "blueGreen", "autoPromotionEnabled") is False:
        reasons.append("the new pods take no traffic until someone promotes them")
    if reasons:
        text = f"{move.ref} on {move.source.name} does not roll out by itself: {reasons[0]}."
        yield Remark("unknown", "rollout-manual", f"{text} Go ahead as it is?")


@handover_rule(crosses, starts)
def version_was_promoted(move: Handover) -> Iterator[Remark]:
    """A first deployment skips every canary step. Further replicas are of the promoted version."""
    graph, workload = (move.source, move.leaving) if move.arrives else (move.target, move.arriving)
    ref, live = ref_of(workload), graph.running(ref_of(workload)) or {}
    status = live.get("status") or {}
    phases = {
        owner: dig(graph.running(owner), "status", "phase")
        for owner in graph.indexed(lambda catalog: catalog.owners, ref)
        if (scales := kind_at(owner.kind_key).scales) and scales.runs_as
    }
    signs = [f"{owner} is in the phase {phase}" for owner, phase in phases.items() if phase not in _PROMOTED]
    if status.get("abort"):
        signs.append("its rollout was aborted")
    # On a cluster that still runs, `in_flight` refuses these two.
    elif graph.is_lost or not move.arrives:
        if status.get("stableRS") and status["stableRS"] != status.get("currentPodHash", status["stableRS"]):
            signs.append("its rollout has not been promoted")
        elif "ProgressDeadlineExceeded" in values_at(status, "conditions.reason") and status.get(
            "updatedReplicas", 0
        ) < status.get("replicas", 0):
            signs.append("its rollout passed the progress deadline")
    if signs:
        outcome = (
            f"{move.target.name} would start the declared version at full size, with no canary"
            if move.arrives
            else "Further replicas would be of that version too"
        )
        text = f"On {graph.name}, {ref} runs an older version than is declared: {signs[0]}. {outcome}."
        yield Remark("unknown", "not-promoted", f"{text} Is that the version to run?", signs[0])


@handover_rule(crosses, lambda move: move.leaves and move.is_first)
def promotions_follow(move: Handover) -> Iterator[Remark]:
    """A Kargo Stage names the Application and the folder to which it promotes, and follows no workload."""
    changed = (each.before or {} for each in move.transition.all_changes)
    live = move.source.running(move.ref) or {}
    applications = (
        each
        for graph in move.transition.graphs.values()
        for ref, each in graph.of_kinds("Application.argoproj.io").items()
        if ref.name == tracked_by(live)
    )
    stages = (stage for each in (*changed, *applications) for stage in marked(each, "promoted-by").values())
    if names := sorted_list(stages):
        text = f"The Kargo Stage {names} promotes new versions of {move.ref} to {move.source.name}."
        yield Remark("unknown", "promoted-by", f"{text} Will they reach it on {move.target.name}?", names)
