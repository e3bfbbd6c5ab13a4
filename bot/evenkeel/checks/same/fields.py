"""Fields in which what runs on the source is not what the target gets. Only images are ever quoted."""

from collections.abc import Iterator

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import cluster_rule, crosses, handover_rule, relocates, sees_source, sees_target
from evenkeel.graph.digests import digests_of, keys_of, leaves_of
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import needed_by
from evenkeel.graph.replicas import live_autoscalers
from evenkeel.graph.transition import Handover, running_count
from evenkeel.kinds.table import kind_at
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    condition,
    is_workload,
    pod_template,
    ref_of,
    replicas_of,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

# All that a snapshot without digests keeps unchanged.
_NEVER_DROPPED = (".image", ".resources", ".envFrom", "serviceAccountName", "suspend", "paused", "Replicas")


def differing_fields(declared: Manifest, state: ClusterState) -> list[str]:
    """Where the live object is not as declared, such as `app.image` or `app.env.MODE`."""
    live, written = _comparable(declared, state)
    return sorted(place for place in live.keys() | written.keys() if live.get(place) != written.get(place))


@cluster_rule()
def drift_undone(cluster: ChangedCluster) -> Iterator[Impact]:
    """A sync applies the whole object, so an edit of one field also undoes what was changed by hand."""
    graph, state = cluster.graph, cluster.graph.state
    for ref, (_, new) in cluster.modified.items() if state and not graph.is_lost else ():
        # The cluster cannot show earlier changes that are not merged, so it is held against the base.
        is_scaled = is_workload(ref) or kind_at(ref.kind_key).scales
        if not state or not is_scaled or not (declared := graph.in_base(ref)):
            continue
        live, written = _comparable(declared, state)
        running = None if replicas_of(state.get(ref)) is None else running_count(graph, declared)
        counts = [running, replicas_of(declared), replicas_of(new)]
        coming = _facts(new) | leaves_of(new) | {"replicas": str(counts[2])}
        if None not in counts[:2] and not graph.autoscaler_of(ref) and ref not in live_autoscalers(state):
            live, written = live | {"replicas": str(counts[0])}, written | {"replicas": str(counts[1])}
        if places := sorted(
            place
            for place in {*live, *written}
            if live.get(place) not in (written.get(place), coming.get(place))
        ):
            text = (
                f"{ref} on {cluster.name} is not as declared, and this edit would apply the repo's version: "
                f"{_shown(places, live, written)}. Commit what runs, or confirm that the repo is right."
            )
            key = f"undone {ref} {[(place, live.get(place), written.get(place)) for place in places]}"
            yield Impact(ref, Remark("unknown", "live-differs", text, key))


@handover_rule(crosses, sees_source)
def drift(move: Handover) -> Iterator[Remark]:
    """What was changed by hand on the source does not follow the workload."""
    state = move.source.state
    twins = {ref_of(part): twin for part, twin in move.twins} | {move.ref: move.arriving}
    assert state
    for ref, declared in _carried(move).items():
        # What the source keeps and changes is for `drift_undone`.
        if move.source.written(ref) or not (places := differing_fields(declared, state)):
            continue
        live = _comparable(declared, state)[0]
        twin = twins.get(ref) or move.target.find(move.on_target(ref))
        coming = _facts(twin or declared) | leaves_of(twin or declared)
        if places := [place for place in places if live.get(place) != coming.get(place)]:
            yield Remark(
                "unknown",
                "live-differs",
                f"{ref} on {move.source.name} is not what {move.target.name} would get: "
                f"{_shown(places, live, coming)}. Commit what runs, or confirm that the repo is right.",
                f"source {ref} {[(place, live.get(place), coming.get(place)) for place in places]}",
            )


@handover_rule(sees_target, lambda move: move.has_arrived)
def copy_runs_as_declared(move: Handover) -> Iterator[Remark]:
    assert move.target.state
    if places := differing_fields(move.arriving, move.target.state):
        theirs, ours = _comparable(move.arriving, move.target.state)
        text = (
            f"The copy of {move.ref} on {move.target.name} does not run as declared: "
            f"{_shown(places, ours, theirs)}. It would take over as it is. Is it the right one?"
        )
        key = [(place, ours.get(place), theirs.get(place)) for place in places]
        yield Remark("unknown", "copies-differ", text, str(key))


@handover_rule(relocates, sees_source)
def release_has_failed(move: Handover) -> Iterator[Remark]:
    """After a failed upgrade the source runs the last good version, and the target would get the bad one."""
    state = move.source.state
    if state and move.ref.kind == "HelmRelease" and condition(state.get(move.ref) or {}, "Ready") == "False":
        text = f"{move.ref} is not Ready on {state.name}, so it may run an older version than is declared."
        yield Remark("unknown", "live-differs", f"{text} Will that install?", f"source {move.ref} failed")


def _carried(move: Handover) -> dict[Ref, Manifest]:
    """The workload and, once for a move, its companions, as the source declares them."""
    found = {move.ref: move.leaving}
    # A hook's Job keeps the template of the upgrade that ran it.
    found |= {
        ref: each for ref, each in (move.uninstalls or {}).items() if is_workload(ref) and ref.kind != "Job"
    }
    if move.is_first:
        shared = (ref._replace(namespace=move.ref.namespace) for ref in move.added if ref.namespace)
        for ref in (*move.removed, *shared, *needed_by(move.ref, move.leaving)):
            declared = move.source.was_declared(ref)
            if declared and not is_workload(ref) and ref.kind not in ("Namespace", "ServiceAccount"):
                found[ref] = declared
    return found


def _comparable(declared: Manifest, state: ClusterState) -> tuple[dict[str, str], dict[str, str]]:
    """The facts of the live object and of the declared one, as far as the state shows them."""
    ref, written = ref_of(declared), _facts(declared)
    if not (live := state.get(ref)):
        pods = pods_of(state, declared) if pod_template(declared) and state.assumed_empty(ref.kind) else ()
        images = {
            f"{each.get('name')}.image": str(each.get("image"))
            for pod in pods
            for each in containers_of(pod["spec"])
        }
        return written | {place: image for place, image in images.items() if place in written}, written
    running = _facts(live)
    if ref.kind == "Secret":
        # Other controllers may add keys, and the declared ones may be encrypted. Only extra keys matter.
        return written | running, written
    if ref.kind == "Pod":
        return written | {place: running[place] for place in written.keys() & running.keys()}, written
    if not state.has_digests:
        is_whole = is_workload(ref) or ref.kind == "HorizontalPodAutoscaler"
        running, written = (
            {
                place: value if place.endswith(_NEVER_DROPPED) else ""
                for place, value in facts.items()
                if (is_whole and place.endswith(_NEVER_DROPPED))
                or ".env." in place
                or place.startswith("data.")
            }
            for facts in (running, written)
        )
    elif seen := leaves_of(live):
        stated = leaves_of(declared)
        return running | {place: seen.get(place, "") for place in stated}, written | stated
    return running, written


def _facts(manifest: Manifest) -> dict[str, str]:
    if manifest.get("kind") == "Secret":
        return {f"data.{key}": "" for key in keys_of(manifest) or ()}
    return digests_of(manifest)


def _shown(places: list[str], ours: dict[str, str], theirs: dict[str, str]) -> str:
    return sorted_list(
        f"{place} ({ours.get(place, 'none')} → {theirs.get(place, 'none')})"
        if place.endswith(".image")
        else place
        for place in places
    )
