"""Whom a new or changed object reaches, besides the workloads that it comes with."""

from collections.abc import Iterator

from evenkeel.checks.cluster import NAMESPACE_WIDE, ChangedCluster, Impact
from evenkeel.checks.neighbours.restrictions import loses_traffic, lowers_a_quota
from evenkeel.checks.rule import cluster_rule
from evenkeel.checks.scheduler.fit import required_terms
from evenkeel.checks.serving.backends import ingress_paths
from evenkeel.checks.works.network_policies import policy_types
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.digests import digests_of, keys_of, without_defaults
from evenkeel.graph.pods import containers_of, pod_labels
from evenkeel.graph.references import bound_namespaces, keys_needed_by, pod_selector, produced_by, served_by
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_workload,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_NODE = "kubernetes.io/hostname"
# Any other object without a namespace may act on the whole cluster.
_INERT_UNTIL_NAMED = (
    *("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PersistentVolume"),
    *("PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "GatewayClass"),
    *("ClusterIssuer", "ClusterSecretStore"),
)


@cluster_rule()
def reaches_bystanders(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, new, old in _written(cluster):
        if is_workload(ref) or is_monitor(ref):
            continue
        reached = cluster.governed_by(ref, new)
        had = cluster.governed_by(ref, old) if old else set()
        if old and not _may_restrict(cluster, ref, old, new):
            reached -= had
        if not cluster.arrivals and ref.kind_key == "NetworkPolicy":
            reached = {each for each in reached | had if loses_traffic(cluster, each)}
        elif not cluster.arrivals and not old and _is_for_one(cluster, ref, new, reached):
            reached = set()
        if not old and cluster.arrivals and ref.kind_key in ("ConfigMap", "Secret"):
            # Pods that run without an optional one would get it at their next start.
            reached |= cluster.users_of(ref) if _is_known_absent(cluster, ref) else set()
        if (secret := produced_by(ref, new)) and not old and cluster.live(secret):
            reached |= cluster.users_of(secret)
        if reached and ref.kind_key == "Service" and all(map(cluster.graph.declared, reached)):
            text = f"On {cluster.name}, {ref} would also select the pods of {sorted_list(reached)}."
            yield Impact(
                ref,
                Remark(
                    "unknown", "selector-overlaps", f"{text} Is that intended?", f"{ref} {sorted(reached)}"
                ),
            )
        elif reached:
            verb = "may allow less to" if reached <= had else "would also apply to"
            text = f"On {cluster.name}, {ref} {verb} {sorted_list(reached)}. Is that intended?"
            remark = Remark("unknown", "reaches-others", text, f"{ref} {sorted(reached)}")
            yield Impact(ref, remark, ref.kind_key in NAMESPACE_WIDE and not _gives_defaults(cluster, new))


def _may_restrict(cluster: ChangedCluster, ref: Ref, old: Manifest, new: Manifest) -> bool:
    """Whether the new version may allow less to the pods that the old one reached."""
    if ref.kind_key == "ResourceQuota":
        return lowers_a_quota(old, new)
    if ref.group:
        is_policy = ref in cluster.modified and pod_selector(ref, new) is not None
        return is_policy and old.get("spec") != new.get("spec")
    # Edits of the other kinds have rules of their own.
    is_judged = ref in cluster.modified and ref.kind_key not in ("LimitRange", "NetworkPolicy")
    return not is_judged and ref.kind != "HorizontalPodAutoscaler" and _rules(old) != _rules(new)


def _is_for_one(cluster: ChangedCluster, ref: Ref, new: Manifest, reached: set[Ref]) -> bool:
    """A binding names its accounts. A workload's first budget or scaler, or its Service, hits no other."""
    if ref.kind_key in ("RoleBinding", "ClusterRoleBinding"):
        return not bound_namespaces(ref, new)
    if ref.kind_key == "Service":
        return len(cluster.graph.backends_of(new)) <= 1
    if len(reached) != 1:
        return False
    graph, [workload] = cluster.graph, reached
    if ref.kind_key == "PodDisruptionBudget":
        rivals = {each for each in graph.selecting(graph.workload(workload)) if each.kind == ref.kind}
    else:
        rivals = set(graph.indexed(lambda catalog: catalog.autoscalers, workload))
    return rivals - graph.gone == {ref}


@cluster_rule()
def acts_on_the_cluster(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, new, old in _written(cluster):
        if acts_on_everything(ref, new) and not (old and _rules(old) == _rules(new)):
            text = (
                f"{ref} would apply to all of {cluster.name}, not only to what it comes with. Is that meant?"
            )
            yield Impact(ref, Remark("unknown", "reaches-others", text, str(ref)))


def acts_on_everything(ref: Ref, manifest: Manifest) -> bool:
    is_default = manifest.get("globalDefault") or any(
        key.endswith("/is-default-class") and str(value) == "true"
        for key, value in annotations_of(manifest).items()
    )
    aggregates = any("/aggregate-to-" in key for key in labels_of(manifest))
    return not ref.namespace and bool(is_default or aggregates or ref.kind not in _INERT_UNTIL_NAMED)


@cluster_rule()
def selects_the_newcomer(cluster: ChangedCluster) -> Iterator[Impact]:
    """A Service would send it another's traffic. A pod under two budgets cannot be evicted at all."""
    for ref, workload in cluster.added.items():
        if not pod_template(workload):
            continue
        services = cluster.graph.services_of(workload).items()
        found = [service for service, each in services if cluster.governed_by(service, each)]
        budgets = [each for each in cluster.graph.selecting(workload) if each.kind == "PodDisruptionBudget"]
        found += [each for each in budgets if len(budgets) > 1 and each not in cluster.added]
        found += [
            other
            for other, theirs in cluster.graph.gather(lambda catalog: catalog.replica_sets).items()
            if other.namespace == ref.namespace
            and matches(dig(theirs, "spec", "selector"), pod_labels(workload))
        ]
        if found := [each for each in found if each not in cluster.added]:
            text = f"On {cluster.name}, {sorted_list(found)} would also select the pods of {ref}."
            yield Impact(
                ref, Remark("unknown", "selector-overlaps", f"{text} Is that meant?", str(sorted(found)))
            )


@cluster_rule()
def repels_bystanders(cluster: ChangedCluster) -> Iterator[Impact]:
    """The scheduler keeps it away from pods that run now. A cron job's come later, and may find no node."""
    for ref, workload in cluster.added.items():
        spec = dig(pod_template(workload), "spec", default={})
        terms = [
            each for each in required_terms(spec, "podAntiAffinity", {}) if each.get("topologyKey") != _NODE
        ]
        jobs = cluster.bystanders(ref.namespace).items() if terms else ()
        repelled = [
            other
            for other, job in jobs
            if other.kind == "CronJob"
            and any(matches(each.get("labelSelector"), pod_labels(job)) for each in terms)
        ]
        if repelled:
            text = f"On {cluster.name}, {ref} would repel the pods of {sorted_list(repelled)}. May it?"
            yield Impact(ref, Remark("unknown", "reaches-others", text, f"{ref} {sorted(repelled)}"))


@cluster_rule()
def takes_a_host(cluster: ChangedCluster) -> Iterator[Impact]:
    """Of two Ingresses for one host and path, a controller serves one."""
    for ref, ingress in cluster.written.items():
        had = (
            _paths(cluster.modified[ref][0])
            if ref.kind_key == "Ingress" and ref in cluster.modified
            else set()
        )
        if ref.kind_key != "Ingress" or not (paths := _paths(ingress) - had):
            continue
        others = cluster.graph.of_kinds("Ingress").values()
        taken = (
            {ref_of(each) for each in others if paths & _paths(each)}
            - {ref, *cluster.added}
            - cluster.graph.gone
        )
        if taken:
            text = f"On {cluster.name}, {sorted_list(taken)} has the host and path of {ref}. Is that meant?"
            yield Impact(ref, Remark("unknown", "host-taken", text, f"{ref} {sorted(taken)}"))


def _paths(ingress: Manifest) -> set[tuple[object, ...]]:
    return {(dig(ingress, "spec", "ingressClassName"), *each) for each in ingress_paths(ingress)}


@cluster_rule()
def takes_a_key_away(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, (old, new) in cluster.modified.items():
        if ref.kind_key not in ("ConfigMap", "Secret"):
            continue
        lost, users = (keys_of(old) or set()) - (keys_of(new) or set()), cluster.users_of(ref)
        for user in sorted(users) if lost else ():
            needed = keys_needed_by(cluster.graph.find(user) or {})
            if keys := lost.intersection(key for holder, key in needed if holder == ref):
                text = f"The edit takes the key {sorted_list(keys)} from {ref} on {cluster.name}"
                yield Impact(ref, Remark("red", "needs-key", f"{text}, and {user} cannot start without it."))


def _written(cluster: ChangedCluster) -> Iterator[tuple[Ref, Manifest, Manifest | None]]:
    """Each object that the edit applies, with what was there before."""
    yield from ((ref, new, cluster.live(ref)) for ref, new in cluster.added.items())
    yield from ((ref, new, old) for ref, (old, new) in cluster.modified.items())


def _rules(manifest: Manifest) -> object:
    """What decides how the object treats the pods that it reaches."""
    ref = ref_of(manifest)
    limits = without_defaults(manifest.get("spec")) if ref.kind_key in NAMESPACE_WIDE else None
    kinds = policy_types(manifest) if ref.kind_key == "NetworkPolicy" else None
    return limits, digests_of(manifest), pod_selector(ref, manifest), set(served_by(ref, manifest)), kinds


def _is_known_absent(cluster: ChangedCluster, ref: Ref) -> bool:
    state = cluster.graph.state
    return bool(state and ref.kind not in state.unreadable and not state.assumed_empty(ref.kind))


def _gives_defaults(cluster: ChangedCluster, limit_range: Manifest) -> bool:
    """Whether the arriving pods would be of another size without it."""
    specs = (dig(pod_template(each), "spec", default={}) for each in cluster.added.values())
    return any(
        name not in dig(container, "resources", field, default={})
        for spec in specs
        for container in containers_of(spec)
        for item in dig(limit_range, "spec", "limits", default=())
        for field, sources in (("limits", ("default", "max")), ("requests", ("defaultRequest", "min")))
        for source in sources
        for name in item.get(source) or ()
    )
