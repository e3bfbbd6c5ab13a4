"""Whom a new or changed object reaches, besides the workloads that it comes with."""

from collections import defaultdict
from functools import cache
from operator import itemgetter

from evenkeel.checks.accepted.admission import is_admission_rule
from evenkeel.checks.cluster import BINDINGS, NAMESPACE_WIDE, ChangedCluster, Impact
from evenkeel.checks.facts import was_listed
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.checks.scheduler.fit import required_terms
from evenkeel.checks.serving.routes import route_paths
from evenkeel.checks.works.network_policies import MESH_ROOT, loses_traffic, policy_types
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.differences import differences
from evenkeel.graph.digests import digests_of, without_defaults
from evenkeel.graph.pods import containers_of, pod_labels
from evenkeel.graph.references import bound_namespaces, ingress_class, pod_selector, produced_by, served_by
from evenkeel.graph.replicas import HPA
from evenkeel.model.cache import grouped
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_workload,
    labels_of,
    pod_spec,
    pod_template,
    ref_of,
    replicas_of,
    values_at,
)
from evenkeel.model.quantity import parse_quantity
from evenkeel.model.selectors import matches
from evenkeel.model.wording import sorted_list

_NODE = "kubernetes.io/hostname"
# Any other object without a namespace may act on the whole cluster.
_INERT_UNTIL_NAMED = (
    *("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PersistentVolume"),
    *("PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "GatewayClass"),
    *("ClusterIssuer", "ClusterSecretStore"),
)
_CLUSTER_SETTINGS = ("coredns", "coredns-custom", "kube-dns", "kube-proxy", "aws-auth")
_BESIDE_THE_PATH = ("headers", "queryParams", "method")
_LISTENER = ("name", "sectionName", "port")
_FOR_ALL_PODS = ("GlobalNetworkPolicy", "AdminNetworkPolicy")


@cluster_rule()
def reaches_bystanders(cluster: ChangedCluster) -> Impacts:
    relabelled = defaultdict[Ref, set[Ref]](set)
    for workload in cluster.relabelled:
        for ref in cluster.before.selecting(cluster.modified[workload][0]):
            relabelled[ref].add(workload)
    for ref, (old, new) in cluster.applied.items():
        if is_workload(ref) or is_monitor(ref):
            continue
        had = cluster.governed_by(ref, old) if old else set()
        had |= relabelled.get(ref, set())
        if not (reached := _reached(cluster, ref, had)):
            continue
        names, key = sorted_list(reached), f"{ref} {sorted(reached)}"
        if ref.kind_key == "Service" and all(map(cluster.graph.declared, reached)):
            text = f"On {cluster.name}, {ref} would also select the pods of {names}. Is that intended?"
            yield Impact(ref, ask("selector-overlaps", text, key))
        else:
            verb = "may allow less to" if reached <= had else "would also apply to"
            remark = ask("reaches-others", f"On {cluster.name}, {ref} {verb} {names}. Is that intended?", key)
            yield Impact(ref, remark, ref.kind_key in NAMESPACE_WIDE and not _gives_defaults(cluster, new))


def _reached(cluster: ChangedCluster, ref: Ref, had: set[Ref]) -> set[Ref]:
    """The bystanders that the object newly affects, or may allow less. It `had` these before."""
    old, new = cluster.applied[ref]
    reached = cluster.governed_by(ref, new)
    if ref.kind_key == "NetworkPolicy" and not cluster.arrivals:
        return {each for each in reached | had if loses_traffic(cluster, each)}
    if old:
        return reached if _may_restrict(cluster, ref, old, new) else reached - had
    if not cluster.arrivals and _is_for_one(cluster, ref, new, reached):
        reached = set()
    # Pods that run without an optional one would get it at their next start.
    if cluster.arrivals and ref.kind_key in ("ConfigMap", "Secret") and was_listed(cluster.graph, ref.kind):
        reached |= cluster.users_of(ref)
    if (secret := produced_by(ref, new)) and cluster.graph.running(secret):
        reached |= cluster.users_of(secret)
    return reached


def _may_restrict(cluster: ChangedCluster, ref: Ref, old: Manifest, new: Manifest) -> bool:
    """Whether the new version may allow less to the pods that the old one reached."""
    if ref.kind_key == "ResourceQuota":
        was, now = (dig(each, "spec", "hard", default={}) for each in (old, new))
        is_lower = any(key not in was or parse_quantity(now[key]) < parse_quantity(was[key]) for key in now)
        scopes = [values_at(each, "spec.scopes", "spec.scopeSelector") for each in (old, new)]
        return is_lower or scopes[0] != scopes[1]
    if ref.group:
        is_policy = ref in cluster.modified and pod_selector(ref, new) is not None
        return is_policy and old.get("spec") != new.get("spec")
    # Edits of the other kinds have rules of their own.
    is_judged = ref in cluster.modified and ref.kind_key not in ("LimitRange", "NetworkPolicy")
    return not is_judged and ref.kind != HPA and _rules(old) != _rules(new)


def _rules(manifest: Manifest) -> object:
    """What decides how the object treats the pods that it reaches."""
    ref = ref_of(manifest)
    limits = without_defaults(manifest.get("spec")) if ref.kind_key in NAMESPACE_WIDE else None
    kinds = policy_types(manifest) if ref.kind_key == "NetworkPolicy" else None
    return limits, digests_of(manifest), pod_selector(ref, manifest), set(served_by(ref, manifest)), kinds


def _is_for_one(cluster: ChangedCluster, ref: Ref, new: Manifest, reached: set[Ref]) -> bool:
    """A binding names its accounts. A workload's first budget or scaler, or its Service, hits no other."""
    if ref.kind_key in BINDINGS:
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


def _gives_defaults(cluster: ChangedCluster, limit_range: Manifest) -> bool:
    """Whether the arriving pods would be of another size without it."""
    return any(
        defaults.keys() - dig(container, "resources", field, default={}).keys()
        for workload in cluster.added.values()
        for container in containers_of(pod_spec(workload))
        for field, sources in (("limits", ("default", "max")), ("requests", ("defaultRequest", "min")))
        for defaults in values_at(limit_range, *(f"spec.limits.{each}" for each in sources))
    )


@cluster_rule()
def acts_on_the_cluster(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.applied.items():
        is_local = _is_policy(ref) and ref.kind.startswith(("Policy", "Namespaced"))
        if is_local and not cluster.bystanders(ref.namespace):
            continue
        scope = f"{ref.namespace} on {cluster.name}" if is_local else cluster.name
        did, does = is_for_all(ref, old), is_for_all(ref, new)
        if does and not (old and _rules(old) == _rules(new)):
            text = f"{ref} would apply to all of {scope}, not only to what it comes with."
        elif ref in cluster.modified and (did != does or (does and _acts_otherwise(ref, old, new))):
            text = f"The edit changes how {ref} acts on all of {scope}."
        else:
            continue
        yield Impact(ref, ask("reaches-others", f"{text} Is that meant?", str(ref)))


def _is_policy(ref: Ref) -> bool:
    """Most of these have no namespace, though the table does not list them."""
    return is_admission_rule(ref.kind_key) or ref.kind.endswith(_FOR_ALL_PODS)


def is_for_all(ref: Ref, manifest: Manifest) -> bool:
    """Whether it acts on a whole cluster or namespace, without being named."""
    return _is_policy(ref) or acts_on_everything(ref, manifest)


def _acts_otherwise(ref: Ref, old: Manifest, new: Manifest) -> bool:
    """A webhook's certificate and a node pool's size are no rules."""
    ignored = ("apiVersion", "metadata.", "spec.limits", "spec.replicas")
    fields = (one.field for one in differences(old, new) if one.path[-1] != "caBundle")
    return ref.kind not in _INERT_UNTIL_NAMED and any(not each.startswith(ignored) for each in fields)


def acts_on_everything(ref: Ref, manifest: Manifest) -> bool:
    is_default = manifest.get("globalDefault") or any(
        key.endswith("/is-default-class") and str(value) == "true"
        for key, value in annotations_of(manifest).items()
    )
    aggregates = any("/aggregate-to-" in key for key in labels_of(manifest))
    if ref.namespace == MESH_ROOT and ref.group.endswith(".istio.io"):
        return pod_selector(ref, manifest) in ({}, {"matchLabels": {}})
    if ref.namespace == "kube-system":
        return ref.kind == "ConfigMap" and ref.name in _CLUSTER_SETTINGS
    return not ref.namespace and bool(is_default or aggregates or ref.kind not in _INERT_UNTIL_NAMED)


@cluster_rule()
def selects_the_newcomer(cluster: ChangedCluster) -> Impacts:
    """A Service would send it another's traffic. A pod under two budgets cannot be evicted at all."""
    graph = cluster.graph
    bare = graph.gather(lambda catalog: catalog.replica_sets) if cluster.added else {}
    replica_sets = [(ref, dig(each, "spec", "selector")) for ref, each in bare.items()]
    for ref, workload in {**cluster.added, **cluster.relabelled}.items():
        if not pod_template(workload):
            continue
        old = cluster.modified[ref][0] if ref in cluster.modified else {}
        had = graph.selectors_of(ref.namespace, pod_labels(old)) if old else {}
        services = graph.services_of(workload).items()
        found = [each[0] for each in services if cluster.governed_by(*each) - {ref}]
        budgets = [each for each in graph.selecting(workload) if each.kind == "PodDisruptionBudget"]
        found += budgets if len(budgets) > 1 else ()
        adopting = (one for one, selector in replica_sets if matches(selector, pod_labels(workload)))
        found += (each for each in adopting if each.namespace == ref.namespace)
        if found := sorted(each for each in found if each not in cluster.added and each not in had):
            text = f"On {cluster.name}, {sorted_list(found)} would also select the pods of {ref}."
            yield Impact(ref, ask("selector-overlaps", f"{text} Is that meant?", str(found)))


@cluster_rule()
def repels_bystanders(cluster: ChangedCluster) -> Impacts:
    """The scheduler keeps it away from pods that run now. A cron job's come later, and may find no node."""
    for ref, workload in cluster.added.items():
        if repelled := {
            other
            for term in required_terms(pod_spec(workload), "podAntiAffinity", {})
            if term.get("topologyKey") != _NODE
            for other, job in cluster.bystanders(ref.namespace).items()
            if other.kind == "CronJob" and matches(term.get("labelSelector"), pod_labels(job))
        }:
            text = f"On {cluster.name}, {ref} would repel the pods of {sorted_list(repelled)}. May it?"
            yield Impact(ref, ask("reaches-others", text, f"{ref} {sorted(repelled)}"))


@cluster_rule()
def takes_a_host(cluster: ChangedCluster) -> Impacts:
    """Of two routes for one host and path, a controller serves one."""
    graph = cluster.graph

    @cache
    def holders(kind: str) -> dict[object, list[tuple[object, Ref]]]:
        # A snapshot does not keep the paths of a Gateway's routes.
        routes = graph.of_kinds(kind, live=kind == "Ingress").items()
        return grouped(((path, ref) for ref, each in routes for path in _paths(each)), itemgetter(0))

    for ref, route in cluster.written.items():
        paths = _paths(route) - _paths(cluster.modified[ref][0] if ref in cluster.modified else {})
        rivals = {one for path in paths for _, one in holders(ref.kind_key).get(path, ())}
        if taken := {one for one in rivals if one != ref and one not in cluster.added} - graph.gone:
            text = f"On {cluster.name}, {sorted_list(taken)} has the host and path of {ref}. Is that meant?"
            yield Impact(ref, ask("host-taken", text, f"{ref} {sorted(taken)}"))


def _paths(route: Manifest) -> set[tuple[object, ...]]:
    """Each with what serves it. A canary, and a match on more than the path, take only some requests."""
    is_canary = str(annotations_of(route).get("nginx.ingress.kubernetes.io/canary")).lower() == "true"
    if is_canary or values_at(route, *(f"spec.rules.matches.{each}" for each in _BESIDE_THE_PATH)):
        return set()
    if route.get("kind") == "Ingress":
        return {(ingress_class(route), *each) for each in route_paths(route)}
    parents = (
        str([dig(each, "namespace", default=ref_of(route).namespace), *values_at(each, *_LISTENER)])
        for each in values_at(route, "spec.parentRefs")
    )
    return {(parent, host, path) for parent in parents for host, path in route_paths(route) if host}


@cluster_rule()
def budget_allows_a_drain(cluster: ChangedCluster) -> Impacts:
    for ref, budget in cluster.in_place.items():
        is_rigid = ref.kind_key == "PodDisruptionBudget" and _is_rigid(cluster.graph, ref, budget)
        if is_rigid and not _is_rigid(cluster.before, ref, cluster.before.find(ref) or {}):
            text = f"On {cluster.name}, {ref} would allow no disruption, so node drains would hang."
            yield Impact(ref, ask("reaches-others", f"{text} Is that meant?", f"{ref} rigid"))


def _is_rigid(graph: Graph, ref: Ref, budget: Manifest) -> bool:
    selector = pod_selector(ref, budget)
    workloads = {} if selector is None else graph.selected(ref.namespace, selector)
    counts = [replicas_of(each) for each in workloads.values()]
    least, most = (str(dig(budget, "spec", key)) for key in ("minAvailable", "maxUnavailable"))
    total, number = sum(filter(None, counts)), least.removesuffix("%")
    # A percentage is rounded up.
    needed = int(number) * (total / 100 if "%" in least else 1) if number.isdecimal() else 0
    needs_all = None not in counts and round(needed, 2) > total - 1 >= 0
    return bool(workloads) and (needs_all or least == "100%" or most in ("0", "0%"))
