"""Who still depends on what an edit takes away: an object, what goes with it, a key, a right or a pod."""

import re

from evenkeel.checks.cluster import BINDINGS, CRD, ROLES, ChangedCluster, Impact
from evenkeel.checks.facts import marks_of, pods_in
from evenkeel.checks.neighbours.additions import acts_on_everything
from evenkeel.checks.rule import Impacts, ask, cluster_rule, refuse
from evenkeel.checks.seen import staleness
from evenkeel.checks.works.needs import known_keys, produced_keys
from evenkeel.graph.addresses import cluster_ip
from evenkeel.graph.catalog import EXTENSIONS, is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import scope_of
from evenkeel.graph.differences import rights_gained
from evenkeel.graph.digests import keys_of
from evenkeel.graph.ownership import controller_of, owned_by, owners_of
from evenkeel.graph.pairing import stem
from evenkeel.graph.pods import account_of, containers_of
from evenkeel.graph.references import keys_needed_by, pod_selector, produced_by
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import (
    Manifest,
    Ref,
    dig,
    is_harmless,
    is_workload,
    labels_of,
    pod_spec,
    pod_template,
    values_at,
    workload_kinds,
)
from evenkeel.model.wording import sorted_list

_OFFERS = re.compile(
    r"secret-type|credential|/sync$|replicate-to|reflection-(?:allowed|auto)|replication-allowed"
)


@cluster_rule()
def still_used(cluster: ChangedCluster) -> Impacts:
    for cause, ref, manifest in cluster.lost:
        if ref.kind in (CRD, "Namespace") or not (users := _dependents(cluster, ref, manifest)):
            continue
        verb = "changes" if cause in cluster.modified else "deletes"
        what = f"deletes {ref}" if ref == cause else f"{verb} {cause}, and so takes away {ref},"
        text = f"The edit {what} on {cluster.name}, where {sorted_list(users)} would stay and depend on it."
        # A Service is of no use without its pods.
        avoidable = not is_workload(cause) and (ref.kind_key != "Service" or cluster.graph.serving(manifest))
        remark = ask("still-used", f"{text} Can they do without?", f"{ref} {sorted(users)}")
        yield Impact(cause, remark, avoidable and cause not in cluster.modified)


def _dependents(cluster: ChangedCluster, ref: Ref, manifest: Manifest) -> set[Ref]:
    graph = cluster.graph
    if ref.kind_key in ("Endpoints", "EndpointSlice"):
        name = labels_of(manifest).get("kubernetes.io/service-name", ref.name)
        service = graph.find(own := Ref("Service", ref.namespace, name))
        return {own} - graph.gone if service and not dig(service, "spec", "selector") else set()
    if ref.kind_key != "Service":
        users = cluster.users_of(ref)
        if ref in cluster.handed_over:
            return {each for each in users if not graph.declared(each)}
        is_needless = is_workload(ref) or _has_successor(cluster, ref, manifest)
        return users if is_needless else users | cluster.governed_by(ref, manifest)
    # The rules for calls and for entrances ask about a Service whose pods another cluster takes over.
    is_followed = not cluster.handed_over.isdisjoint(graph.backends_of(manifest))
    users = cluster.users_of(ref, serving=not is_followed)
    if number := cluster_ip(cluster.graph.running(ref) or manifest):
        users |= cluster.users_of(Ref("Service", *number), pods=False)
    # Pods that mount such a ConfigMap are its callers. A controller reads its own through the API.
    users -= {each for each in users if _is_mounted(cluster, each)}
    users |= set() if is_followed else graph.callers(ref) - graph.gone
    return users | cluster.governed_by(ref, manifest)


def _has_successor(cluster: ChangedCluster, ref: Ref, old: Manifest) -> bool:
    """A budget, a policy or a binding does the same for its pods under any name."""
    alike = cluster.graph.gather(
        lambda catalog: catalog.in_namespace(ref.kind_key, ref.namespace), live=False
    )
    new = (each for other, each in alike.items() if other in cluster.added)
    return any(each | {"metadata": None} == old | {"metadata": None} for each in new)


def _is_mounted(cluster: ChangedCluster, ref: Ref) -> bool:
    readers = cluster.bystanders(ref.namespace).values() if ref.kind_key == "ConfigMap" else ()
    return any(each == ref for reader in readers for each, _ in keys_needed_by(reader))


@cluster_rule()
def serves_unnamed_users(cluster: ChangedCluster) -> Impacts:
    """Some objects act on all of a cluster or namespace, and nothing names them."""
    regenerated = {stem(ref) for ref in cluster.added if stem(ref) != ref}
    for cause, ref, manifest in (each for each in cluster.lost if stem(each.ref) not in regenerated):
        is_for_people = any(dig(each, "kind") != "ServiceAccount" for each in values_at(manifest, "subjects"))
        grants = ref.kind in ("ReferenceGrant", "ServiceEntry") or is_for_people
        is_granted = grants and (not ref.namespace or cluster.bystanders(ref.namespace))
        # Controllers find their credentials and settings by a label, and copy what an annotation offers.
        marks = marks_of(manifest) if ref.kind_key in ("Secret", "ConfigMap") else ()
        if is_granted or acts_on_everything(ref, manifest) or any(map(_OFFERS.search, marks)):
            text = f"The edit deletes {ref}, which serves more of {cluster.name} than what goes."
            # A webhook that stayed would call a Service that has gone.
            avoidable = ref == cause and ref.kind_key not in EXTENSIONS
            yield Impact(cause, ask("still-used", f"{text} Is that meant?", str(ref)), avoidable)


@cluster_rule()
def unknown_kinds_lost(cluster: ChangedCluster) -> Impacts:
    for cause, ref, manifest in cluster.lost:
        # A workload has rules of its own.
        is_judged = controller_of(manifest) or ref in cluster.handovers
        if is_judged or is_harmless(ref, cluster.transition.config.policy.harmless_kinds):
            continue
        if cluster.handed_over and ref == cause:
            text = f"{ref} goes too, and may run pods, hold data or own a cloud resource. It is deleted on"
            text += f" {cluster.name}, and starts empty elsewhere. Is that safe?"
            yield Impact(cause, ask("unchecked-along", text, str(ref)))
        else:
            text = f"The edit deletes {ref} on {cluster.name}. Its operator may then delete data or a cloud"
            text += f" resource. Is that safe? If it always is, list {ref.kind_key} under"
            text += " `policy.harmless_kinds`."
            yield Impact(cause, ask("unknown-kind", text, str(ref)))


@cluster_rule()
def users_unseen(cluster: ChangedCluster) -> Impacts:
    state = cluster.graph.state
    shared = sorted(ref for ref in cluster.removed if not is_workload(ref))
    # Where pods are handed over, the rules for calls and for the source ask this already.
    if not shared or (cluster.handed_over and not (state and cluster.transition.config.policy.mesh)):
        return
    hidden = sorted_list(state.unreadable.keys() & set(workload_kinds())) if state else "Its workloads"
    if hidden:
        text = f"{hidden} could not be listed on {cluster.name}. Does nothing else use {sorted_list(shared)}?"
        yield Impact(shared[0], ask("prune-unseen", text, hidden))
    if state and not cluster.handovers:
        doubts = staleness("source", cluster.name, state, cluster.transition.config, cluster.transition.now)
        yield from (Impact(shared[0], each) for each in doubts if each.is_objection)


@cluster_rule()
def selectors_keep_their_pods(cluster: ChangedCluster) -> Impacts:
    """A budget or a policy protects only the pods that it selects. `still_used` asks where it is deleted."""
    before, after = cluster.before, cluster.graph
    causes = {ref: ref for ref in cluster.relabelled}
    for ref, (old, new) in cluster.modified.items():
        if ref.kind_key != "Service" and pod_selector(ref, old) != pod_selector(ref, new):
            causes |= dict.fromkeys(cluster.governed_by(ref, old), ref)
    for ref, cause in causes.items():
        had, has = (each.selecting(each.workload(ref)).keys() - after.gone for each in (before, after))
        lost = (each for each in had if each.kind not in {one.kind for one in has} and not is_monitor(each))
        if names := sorted_list(lost):
            text = f"On {cluster.name}, {names} would no longer select the pods of {ref}. Is that meant?"
            yield Impact(cause, ask("still-used", text, f"{ref} {names}"))


@cluster_rule()
def takes_a_key_away(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.modified.items():
        held, lost = produced_by(ref, new) or ref, set[str]()
        if ref.kind_key in ("ConfigMap", "Secret"):
            lost = (keys_of(old) or set()) - (keys_of(new) or set())
        elif held != ref and (left := produced_keys(new)):
            lost = (produced_keys(old) or known_keys(cluster.before, held) or set()) - left
        for user in sorted(cluster.users_of(held)) if lost else ():
            needed = [*keys_needed_by(cluster.graph.find(user) or {})]
            if keys := lost.intersection(key for holder, key in needed if holder == held):
                text = f"The edit takes the key {sorted_list(keys)} from {ref} on {cluster.name}"
                text += f", and {user} cannot start without it."
                # An operator may merge its keys with those that another writes.
                asked = ask("needs-key", f"{text} Does something else write it?", f"{held} {sorted(keys)}")
                yield Impact(ref, refuse("needs-key", text) if held == ref else asked)
            elif lost == keys_of(old) and user not in cluster.modified and (held, "") in needed:
                text = f"The edit takes all that {user} reads from {ref} on {cluster.name}."
                yield Impact(ref, ask("needs-key", f"{text} Does it work without?", f"{held} {sorted(lost)}"))


@cluster_rule()
def takes_rights_away(cluster: ChangedCluster) -> Impacts:
    """A new version of a program may need fewer rights, so one that gets a new image is left out."""
    for ref, (old, new) in cluster.modified.items():
        if ref.kind_key in BINDINGS:
            users = cluster.governed_by(ref, old) - cluster.governed_by(ref, new)
            what = f"no longer gives {dig(old, 'roleRef', 'name')} to all its accounts"
        elif _mounts_token(cluster.before, old) and not _mounts_token(cluster.graph, new):
            users = {ref} if pod_template(new) else cluster.users_of(ref)
            users = {each for each in users if _loses_rights(cluster, each)}
            what = "no longer mounts the account's token"
        elif ref.kind_key in ROLES and (lost := sorted_list(rights_gained(ref.kind, new, old))):
            bindings = ((each, cluster.graph.find(each) or {}) for each in cluster.users_of(ref))
            users = {user for each in bindings for user in cluster.governed_by(*each)}
            what = f"no longer {lost}"
        else:
            continue
        if names := sorted_list(each for each in users if not _gets_an_image(cluster, each)):
            text = f"On {cluster.name}, {ref} {what}. Can {names} do without?"
            yield Impact(ref, ask("still-used", text, f"{ref} {what} {sorted(users)}"))


def _mounts_token(graph: Graph, holder: Manifest) -> bool:
    """Of a workload or an account. A pod's own setting outranks its account's."""
    holders = (pod_spec(holder), graph.find(account_of(holder))) if pod_template(holder) else (holder,)
    stated = (dig(each, "automountServiceAccountToken") for each in holders)
    return bool(next((each for each in stated if each is not None), True))


def _loses_rights(cluster: ChangedCluster, ref: Ref) -> bool:
    workload = cluster.graph.find(ref) or {}
    referrers = cluster.graph.referrers(account_of(workload), pods=False)
    is_bound = any(each.ref.kind in BINDINGS for each in referrers)
    return is_bound and not _mounts_token(cluster.graph, workload)


def _gets_an_image(cluster: ChangedCluster, workload: Ref) -> bool:
    versions = map(pod_spec, cluster.modified.get(workload, ()))
    return len({frozenset(str(each.get("image")) for each in containers_of(spec)) for spec in versions}) > 1


def stands_apart(move: Handover, ref: Ref) -> bool:
    """Whether a custom resource that stays in the workload's folder has nothing to do with it.

    It is live, owns and selects nothing, and neither names nor is named by what moves.
    """
    state, manifest = move.source.seen, move.source.declared(ref) or {}
    if state.origin == "list" or not state.get(ref) or is_harmless(ref, ()) or pod_template(manifest):
        return False
    pods = pods_in(move.source, ref.namespace)
    owns = any(owned_by(state, ref)) or any(ref in owners_of(state, pod) for pod in pods)
    is_named = any(_names(manifest, other) or _names(each, ref) for other, each in move.added.items())
    return not (owns or is_named or any(scope_of(manifest)))


def _names(manifest: Manifest, ref: Ref) -> bool:
    metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
    text = repr(manifest | {"metadata": metadata})
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(ref.name)}(?![a-z0-9])", text))
