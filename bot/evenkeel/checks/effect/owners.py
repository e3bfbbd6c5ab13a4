"""Whether another controller owns a workload's count or its version, and overrules the edit."""

from collections.abc import Iterator

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import crosses, replaces, starts
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.checks.scheduler.arrivals import rolls_by_itself, running_replicas
from evenkeel.checks.scheduler.fit import healthy
from evenkeel.checks.serving.in_flight import awaits_promotion
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import controller_of, marked, number_in, scaled_by, template_holder, tracked_by
from evenkeel.graph.pods import default_sizes
from evenkeel.graph.replicas import HPA, live_autoscalers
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
    pod_spec,
    ref_of,
    values_at,
)
from evenkeel.model.wording import listed, sorted_list

# In any other phase, Flagger's primary runs an older version than the repo declares.
_PROMOTED = (None, "Initializing", "Initialized", "Succeeded")


@handover_rule()
def count_takes_effect(move: Handover) -> Remarks:
    for graph, change in ((move.source, move.stop), (move.target, move.start)):
        if not change or not change.after or not is_scalable(change.ref) or graph.is_lost:
            continue
        ref, wanted = change.ref, stated_count(change.after)
        if not change.before:
            size = running_replicas(move) if move.leaves else wanted
            reasons = _pauses(graph, ref, size, "scale-out-paused")
        elif wanted is None or wanted == (had := stated_count(change.before) or 0):
            continue
        else:
            pause: Meaning = "scale-out-paused" if wanted > had else "scale-in-paused"
            reasons = _other_owners(graph, ref, move.replaces) or _pauses(graph, ref, wanted, pause)
        if reasons:
            text = f"{ref} may not get the replicas that this gives it on {graph.name}: {'; '.join(reasons)}."
            yield ask("count-overruled", f"{text} Will you see to that?", f"{graph.name} {reasons}")


def _pauses(graph: Graph, workload: Ref, wanted: int | None, one_way: Meaning) -> list[str]:
    reasons: list[str] = []
    for ref, scaler in graph.indexed(lambda catalog: catalog.autoscalers, workload).items():
        # Applying an object keeps an annotation that was put on it by hand.
        declared, live = annotations_of(graph.in_base(ref) or {}), annotations_of(graph.running(ref) or {})
        by_hand = {key: value for key, value in live.items() if key not in declared}
        scaler = {"metadata": {"annotations": by_hand | annotations_of(scaler)}}
        is_at_size = wanted is not None and number_in(scaler, "fixed-replicas") == wanted
        if ref not in graph.gone and not is_at_size:
            pauses = marked(scaler, "fixed-replicas", "paused", one_way)
            reasons += (f"{ref} is paused by {key}: {value[:20]!r}" for key, value in pauses.items())
    return reasons


def _other_owners(graph: Graph, workload: Ref, rolls_out: bool) -> list[str]:
    """All but an autoscaler that the repo declares, whose bounds the transition has taken into account."""
    reasons, live = [], graph.running(workload) or {}
    for ref, owner in _owners(graph, workload).items():
        scales = kind_at(ref.kind_key).scales
        if template_holder(owner):
            # Scaling the Deployment down is how a Rollout takes over.
            if stated_count(graph.declared(workload) or {}):
                reasons.append(f"it only holds the pod template of {ref}, which has the count")
        elif not scales or not scales.runs_as:
            reasons.append(f"{ref} sets its count")
        elif not rolls_out:
            name = f"{workload.name}{scales.runs_as}"
            reasons.append(f"{ref} runs its pods as {name}, which gets a new count only with a new version")
    scaler = live_autoscalers(graph.seen).get(workload)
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


@cluster_rule()
def autoscaler_can_measure(cluster: ChangedCluster) -> Impacts:
    """Utilization is a share of the request. One container without a request stops the whole HPA."""
    for cause, manifest in cluster.in_place.items():
        ref = scaled_by(manifest) if cause.kind_key == HPA else cause
        if is_scalable(ref) and (names := _unmeasured(cluster.graph, ref) - _unmeasured(cluster.before, ref)):
            text = f"On {cluster.name}, the autoscaler of {ref} needs {sorted_list(names)}, and cannot scale"
            text += " without. Does something set that?"
            yield Impact(ref, ask("count-overruled", text, f"{sorted(names)}"))


@cluster_rule()
def autoscaler_finds_its_target(cluster: ChangedCluster) -> Impacts:
    """The HPA controller looks its target up by group and kind, and needs a `scale` subresource."""
    for ref, (old, new) in cluster.applied.items():
        target = dig(new, "spec", "scaleTargetRef") if ref.kind_key == HPA else None
        if target and target != dig(old, "spec", "scaleTargetRef"):
            version, kind = str(dig(target, "apiVersion", default="apps/v1")), dig(target, "kind")
            if kind in ("DaemonSet", "Job", "CronJob") or version.startswith("extensions/"):
                text = f"On {cluster.name}, {ref} cannot scale a {kind} of {version}. Is that meant?"
                yield Impact(ref, ask("count-overruled", text, f"{ref} {version} {kind}"))


@cluster_rule()
def owners_exist(cluster: ChangedCluster) -> Impacts:
    """An owner is named by its UID, which differs on each cluster."""
    for ref, (old, new) in cluster.applied.items():
        had, has = (set(map(str, values_at(each, "metadata.ownerReferences.uid"))) for each in (old, new))
        if has - had:
            text = f"{ref} states `ownerReferences`, so {cluster.name} deletes it unless it has that very"
            yield Impact(ref, ask("provider", f"{text} owner. Does it?", f"{ref} {sorted(has)}"))


def _unmeasured(graph: Graph, workload: Ref) -> set[str]:
    scaler, spec = graph.autoscaler_of(workload) or {}, pod_spec(graph.find(workload) or {})
    if scaler.get("kind") != HPA or spec.get("resources"):
        return set()
    metrics = values_at(scaler, "spec.metrics.resource")
    shares = {dig(each, "name") for each in metrics if dig(each, "target", "type") == "Utilization"}
    wanted = shares if dig(scaler, "spec", "metrics") else {"cpu"}
    for each in graph.gather(lambda catalog: catalog.in_namespace("LimitRange", workload.namespace)).values():
        wanted -= default_sizes(each)["requests"].keys()
    sidecars = [each for each in values_at(spec, "initContainers") if each.get("restartPolicy") == "Always"]
    named = set(values_at(scaler, "spec.metrics.containerResource.container"))
    absent = named.difference(values_at(spec, "containers.name", "initContainers.name")) if spec else ()
    return {f"the container {name}" for name in absent} | {
        f"a {name} request of the container {each.get('name')}"
        for each in values_at(spec, "containers") + sidecars
        for name in wanted
        if not any(name in sizes for sizes in values_at(each, "resources.requests", "resources.limits"))
    }


@handover_rule(crosses, starts, lambda move: is_scalable(move.ref))
def stays_awake(move: Handover) -> Remarks:
    theirs = _schedule(move.target, move.arriving)
    if theirs and theirs != _schedule(move.source, move.leaving):
        text = f"On {move.target.name}, a downscaler would stop {move.ref} at other hours than today"
        yield ask("downscaled", f"{text} ({theirs}). May it be down then?", theirs)


def _schedule(graph: Graph, workload: Manifest) -> str:
    """The workload's own outranks its namespace's, and that the downscaler's default."""
    namespace = graph.namespace(ref_of(workload).namespace)
    if marked(workload, "downscaling-exempt") or marked(namespace, "downscaling-exempt"):
        return ""
    stated = marked(namespace, "downscaling-schedule") | marked(workload, "downscaling-schedule")
    own = sorted_list(f"{key}: {value[:60]}" for key, value in stated.items())
    return own or ("its default schedule" if _has_default_schedule(graph.seen) else "")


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
def rollout_needs_nobody(move: Handover) -> Remarks:
    strategy, owners = dig(move.arriving, "spec", "strategy", default={}), _owners(move.target, move.ref)
    reasons = [f"{ref} is suspended" for ref, each in owners.items() if dig(each, "spec", "suspend")]
    if not rolls_by_itself(move.arriving):
        reasons.append("its pods stay until someone acts")
    is_parallel = dig(move.arriving, "spec", "podManagementPolicy") == "Parallel"
    is_ordered = move.ref.kind == "StatefulSet" and not is_parallel
    if is_ordered and not all(map(healthy, move.source.pods_of(move.leaving))):
        reasons.append("it waits for a pod that is not ready, so delete that one after the merge")
    if any(dig(each, "duration") is None for each in values_at(strategy, "canary.steps.pause")):
        reasons.append("a canary step pauses until someone promotes it")
    if dig(strategy, "blueGreen", "autoPromotionEnabled") is False:
        reasons.append("the new pods take no traffic until someone promotes them")
    if reasons:
        text = f"{move.ref} on {move.source.name} does not roll out by itself: {listed(reasons)}."
        yield ask("rollout-manual", f"{text} Go ahead as it is?")


@handover_rule(crosses, starts)
def version_was_promoted(move: Handover) -> Remarks:
    """A first deployment skips every canary step. Further replicas are of the promoted version."""
    graph, ref = (move.source, move.ref) if move.arrives else (move.target, ref_of(move.arriving))
    # Where the old copy stops on a cluster that still runs, `in_flight` refuses an unfinished rollout.
    if sign := next(_signs_of_older_version(graph, ref, graph.is_lost or not move.arrives), None):
        at_once = f"{move.target.name} would start the declared version at full size, with no canary"
        outcome = at_once if move.arrives else "Further replicas would be of that version too"
        text = f"On {graph.name}, {ref} runs an older version than is declared: {sign}. {outcome}."
        yield ask("not-promoted", f"{text} Is that the version to run?", sign)


def _signs_of_older_version(graph: Graph, ref: Ref, counts_unfinished: bool) -> Iterator[str]:
    for owner in graph.indexed(lambda catalog: catalog.owners, ref):
        phase, scales = dig(graph.running(owner), "status", "phase"), kind_at(owner.kind_key).scales
        if scales and scales.runs_as and phase not in _PROMOTED:
            yield f"{owner} is in the phase {phase}"
    status = dig(live := graph.running(ref) or {}, "status", default={})
    if status.get("abort"):
        yield "its rollout was aborted"
    if counts_unfinished and awaits_promotion(live):
        yield "its rollout has not been promoted"
    is_behind = counts_unfinished and status.get("updatedReplicas", 0) < status.get("replicas", 0)
    if is_behind and "ProgressDeadlineExceeded" in values_at(status, "conditions.reason"):
        yield "its rollout passed the progress deadline"


@handover_rule(crosses, lambda move: move.leaves and move.is_first)
def promotions_follow(move: Handover) -> Remarks:
    """A Kargo Stage names the Application and the folder to which it promotes, and follows no workload."""
    name = tracked_by(move.source.running(move.ref) or {})
    holders = [each.before or {} for each in move.transition.all_changes]
    for graph in move.transition.graphs.values():
        applications = graph.of_kinds("Application.argoproj.io")
        holders += (each for ref, each in applications.items() if ref.name == name)
    if names := sorted_list(stage for each in holders for stage in marked(each, "promoted-by").values()):
        text = f"The Kargo Stage {names} promotes new versions of {move.ref} to {move.source.name}."
        yield ask("promoted-by", f"{text} Will they reach it on {move.target.name}?", names)
