"""Fields in which what runs is not what the repo declares. Only images are ever quoted."""

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import crosses, relocates, sees_source, sees_target
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.checks.same.companions import with_companions
from evenkeel.graph.digests import digests_of, keys_of, leaves_of
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import needed_by
from evenkeel.graph.replicas import HPA, live_autoscalers
from evenkeel.graph.transition import Handover, running_count
from evenkeel.kinds.table import kind_at
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, condition, is_workload, pod_template, ref_of, replicas_of
from evenkeel.model.wording import sorted_list

# All that a snapshot without digests keeps unchanged.
_NEVER_DROPPED = (".image", ".resources", ".envFrom", "serviceAccountName", "suspend", "paused", "Replicas")
_SHARED = ("Namespace", "ServiceAccount")
"""Controllers add to these, each cluster in its own way."""
_COMMIT_IT = "Commit what runs, or confirm that the repo is right."

Facts = dict[str, str]
"""A value or its digest for each place, such as `app.image` or `app.env.MODE`."""


def differing_fields(declared: Manifest, state: ClusterState) -> list[str]:
    """The places where the live object is not as declared."""
    return _unlike(*_comparable(declared, state))


@cluster_rule()
def drift_undone(cluster: ChangedCluster) -> Impacts:
    """A sync applies the whole object, so an edit of one field also undoes what was changed by hand."""
    graph, state = cluster.graph, cluster.graph.seen
    for ref, (_, new) in () if graph.is_lost else cluster.modified.items():
        # The cluster cannot show earlier changes that are not merged, so it is held against the base.
        if not (is_workload(ref) or kind_at(ref.kind_key).scales) or not (declared := graph.in_base(ref)):
            continue
        live, written = _comparable(declared, state)
        is_autoscaled = graph.autoscaler_of(ref) or ref in live_autoscalers(state)
        if None not in (replicas_of(state.get(ref)), replicas_of(declared)) and not is_autoscaled:
            live = live | {"replicas": str(running_count(graph, declared))}
            written = written | {"replicas": str(replicas_of(declared))}
        coming = _facts(new) | leaves_of(new) | {"replicas": str(replicas_of(new))}
        if places := _unlike(live, written, coming):
            shown, key = _described(places, live, written)
            text = f"{ref} on {cluster.name} is not as declared, and this edit would apply the repo's version"
            yield Impact(ref, ask("live-differs", f"{text}: {shown}. {_COMMIT_IT}", f"undone {ref} {key}"))


@handover_rule(crosses, sees_source)
def drift(move: Handover) -> Remarks:
    """What was changed by hand on the source does not follow the workload."""
    twins = {ref_of(part): twin for part, twin in move.twins} | {move.ref: move.arriving}
    for ref, declared in _carried(move).items():
        live, written = _comparable(declared, move.source.seen)
        # What the source keeps and changes is for `drift_undone`.
        if live == written or move.source.written(ref):
            continue
        twin = twins.get(ref) or move.target.find(move.on_target(ref)) or declared
        if places := _unlike(live, written, coming := _facts(twin) | leaves_of(twin)):
            shown, key = _described(places, live, coming)
            text = f"{ref} on {move.source.name} is not what {move.target.name} would get: {shown}."
            yield ask("live-differs", f"{text} {_COMMIT_IT}", f"source {ref} {key}")


@handover_rule(crosses, sees_target, lambda move: not move.arrives)
def copy_runs_as_declared(move: Handover) -> Remarks:
    """What the transition writes is applied anew, and `drift_undone` asks about that."""
    target, workload = move.target, ref_of(move.arriving)
    for ref, declared in with_companions(target, {workload: move.arriving}).items():
        is_own_and_kept = ref.kind not in _SHARED and not target.written(ref)
        is_compared = move.has_arrived if ref == workload else is_own_and_kept
        live, written = _comparable(declared, target.seen) if is_compared else ({}, {})
        # A controller may add keys to a companion, such as a bundle of certificates.
        if places := [each for each in _unlike(live, written) if ref == workload or each in written]:
            shown, key = _described(places, written, live)
            name, key = (move.ref, key) if ref == workload else (ref, f"{ref} {key}")
            text = f"The copy of {name} on {target.name} does not run as declared: {shown}."
            yield ask("copies-differ", f"{text} It would take over as it is. Is it the right one?", key)


@handover_rule(relocates, lambda move: move.ref.kind == "HelmRelease")
def release_has_failed(move: Handover) -> Remarks:
    """After a failed upgrade the source runs the last good version, and the target would get the bad one."""
    if condition(move.source.running(move.ref) or {}, "Ready") == "False":
        text = f"{move.ref} is not Ready on {move.source.name}, so it may run an older version than is"
        yield ask("live-differs", f"{text} declared. Will that install?", f"source {move.ref} failed")


def _carried(move: Handover) -> dict[Ref, Manifest]:
    """The workload and, once for a move, its companions, as the source declares them."""
    # A hook's Job keeps the template of the upgrade that ran it.
    installed = (move.uninstalls or {}).items()
    found = {ref: each for ref, each in installed if is_workload(ref) and ref.kind != "Job"}
    shared = (ref._replace(namespace=move.ref.namespace) for ref in move.added if ref.namespace)
    for ref in (*move.removed, *shared, *needed_by(move.ref, move.leaving)) if move.is_first else ():
        declared = move.source.was_declared(ref)
        if declared and not is_workload(ref) and ref.kind not in _SHARED:
            found[ref] = declared
    return {move.ref: move.leaving} | found


def _comparable(declared: Manifest, state: ClusterState) -> tuple[Facts, Facts]:
    """The facts of the live object and of the declared one, as far as the state shows them."""
    ref, written = ref_of(declared), _facts(declared)
    if not (live := state.get(ref)):
        pods = pods_of(state, declared) if pod_template(declared) and state.assumed_empty(ref.kind) else ()
        containers = (each for pod in pods for each in containers_of(pod["spec"]))
        images = {f"{each.get('name')}.image": str(each.get("image")) for each in containers}
        return written | {place: image for place, image in images.items() if place in written}, written
    running = _facts(live)
    if ref.kind == "Secret":
        # Other controllers may add keys, and the declared ones may be encrypted. Only extra keys matter.
        return written | running, written
    if ref.kind == "Pod":
        return written | {place: running[place] for place in written.keys() & running.keys()}, written
    if not state.has_digests:
        return _without_digests(ref, running), _without_digests(ref, written)
    stated = leaves_of(declared) if (seen := leaves_of(live)) else {}
    return running | {place: seen.get(place, "") for place in stated}, written | stated


def _without_digests(ref: Ref, facts: Facts) -> Facts:
    """What an older snapshot shows: a few values, and the names of variables and keys."""
    names = {place: "" for place in facts if ".env." in place or place.startswith("data.")}
    values = {place: value for place, value in facts.items() if place.endswith(_NEVER_DROPPED)}
    is_whole = is_workload(ref) or ref.kind == HPA
    return names | {place: value for place, value in values.items() if is_whole or place in names}


def _facts(manifest: Manifest) -> Facts:
    if manifest.get("kind") == "Secret":
        return {f"data.{key}": "" for key in keys_of(manifest) or ()}
    return digests_of(manifest)


def _unlike(live: Facts, written: Facts, *others: Facts) -> list[str]:
    """The places where the live object is neither as declared nor as any other version."""
    places, versions = live.keys() | written.keys(), (written, *others)
    return sorted(place for place in places if all(live.get(place) != each.get(place) for each in versions))


def _described(places: list[str], old: Facts, new: Facts) -> tuple[str, str]:
    """For a question's text, and for its key."""
    values = [(place, old.get(place), new.get(place)) for place in places]
    shown = (f"{at} ({a or 'none'} → {b or 'none'})" if at.endswith(".image") else at for at, a, b in values)
    return sorted_list(shown), str(values)
