"""The filters that look at other pods (affinity and spread), and the order in which all filters run.

Each narrows a `Fit`. The first to close a node gives the reason for it.
"""

from collections.abc import Iterator, Mapping, Sequence

from evenkeel.checks.scheduler.fit import (
    UNBOUNDED,
    Fit,
    Index,
    Limit,
    Pods,
    index_of,
    node_of,
    required_terms,
)
from evenkeel.checks.scheduler.sharing_filters import access_modes, attach_limits, free_ports, topology
from evenkeel.graph.node_filters import Reason, node_affinity, node_selector, refusals, rules_key, taints
from evenkeel.graph.pods import REQUIRED, is_terminating
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, labels_of
from evenkeel.model.selectors import matches
from evenkeel.model.wording import resource_name

NAMESPACE_NAME = "kubernetes.io/metadata.name"

Repeller = tuple[str, Manifest, set[str]]
"""A namespace, an anti-affinity term of pods in it, and the nodes that those pods are on."""


def repelled_by_residents(fit: Fit, pods: Pods, state: ClusterState) -> None:
    for namespace, term, nodes in repellers_of(pods, state):
        text = f"are near pods in {namespace} whose anti-affinity repels it"
        _close(fit, term.get("topologyKey", ""), nodes, Reason(text, "relax the anti-affinity of those pods"))


def anti_affinity(fit: Fit, pods: Pods, state: ClusterState) -> None:
    for term in pods.anti_affinity_terms:
        key = term.get("topologyKey", "")
        reason = Reason(f"are ruled out by its anti-affinity on {key}", f"add nodes with another {key}")
        _close(fit, key, set(_nodes_with([term], pods, state)), reason)
        if selects(term, pods.namespace, pods.namespace_labels, pods.labels):
            fit.add_limit(Limit(reason, fit.domains(key)))


def affinity(fit: Fit, pods: Pods, state: ClusterState) -> None:
    """Only a pod that matches all the terms counts. Without one, a pod that matches itself may start."""
    if not (terms := pods.affinity_terms):
        return
    nodes = set(_nodes_with(terms, pods, state))
    keys = [term.get("topologyKey", "") for term in terms]
    near = {(key, fit.index.domain(node, key)) for key in keys for node in nodes}
    near -= {(key, None) for key in keys}
    reason = Reason("are not near a pod that its affinity requires", "move that pod's workload along")
    is_first = not near and attracts(pods, pods)
    for key in keys:
        fit.keep([node for node, name in fit.domains(key).items() if is_first or (key, name) in near], reason)
    if is_first:
        fit.anchors += keys


def attracts(other: Pods, pods: Pods) -> bool:
    met = [selects(one, pods.namespace, other.namespace_labels, other.labels) for one in pods.affinity_terms]
    return bool(met) and all(met)


def selects(
    term: Manifest, home: str, namespace_labels: Mapping[str, str], labels: Mapping[str, str]
) -> bool:
    """Whether the term of a pod in the namespace `home` means a pod with these labels."""
    return _covers(term, home, namespace_labels) and matches(term.get("labelSelector"), labels)


def repellers_of(pods: Pods, state: ClusterState) -> list[Repeller]:
    namespace_labels = pods.namespace_labels
    nearby = state.remembered(
        ("repellers", repr(namespace_labels)),
        lambda: [each for each in _repellers(state) if _covers(each[1], each[0], namespace_labels)],
    )
    return [each for each in nearby if matches(each[1].get("labelSelector"), pods.labels)]


def live_namespace_labels(state: ClusterState, name: str) -> dict[str, str]:
    return labels_of(state.get(Ref("Namespace", "", name)) or {}) | {NAMESPACE_NAME: name}


@cached
def _repellers(state: ClusterState) -> list[Repeller]:
    found: dict[tuple[str, str], list[Repeller]] = {}
    last_terms, last = None, list[Repeller]()
    for pod in index_of(state).repelling:
        namespace = pod["metadata"].get("namespace") or "default"
        # Replicas are listed together, and comparing is cheaper than making a key.
        terms = (namespace, pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED], labels_of(pod))
        if terms != last_terms:
            merged = required_terms(pod["spec"], "podAntiAffinity", labels_of(pod))
            last = found.setdefault((namespace, repr(merged)), [(namespace, term, set()) for term in merged])
            last_terms = terms
        for _, _, nodes in last:
            nodes.add(node_of(pod))
    return [repeller for repellers in found.values() for repeller in repellers]


def _covers(term: Manifest, home: str, namespace_labels: Mapping[str, str]) -> bool:
    names, selector = term.get("namespaces") or (), term.get("namespaceSelector")
    if not names and selector is None:
        return namespace_labels[NAMESPACE_NAME] == home
    return namespace_labels[NAMESPACE_NAME] in names or matches(selector, namespace_labels)


def _nodes_with(terms: Sequence[Manifest], pods: Pods, state: ClusterState) -> Iterator[str]:
    for name, residents in index_of(state).residents.items():
        labels = pods.namespace_labels if name == pods.namespace else live_namespace_labels(state, name)
        if all(_covers(term, pods.namespace, labels) for term in terms):
            for pod in residents:
                if all(matches(term.get("labelSelector"), labels_of(pod)) for term in terms):
                    yield node_of(pod)


def _close(fit: Fit, key: str, beside: set[str], reason: Reason) -> None:
    closed = {fit.index.domain(node, key) for node in beside} - {None}
    fit.keep([node for node in fit.slots if fit.index.domain(node, key) not in closed], reason)


def topology_spread(fit: Fit, pods: Pods, _: ClusterState) -> None:
    """A domain counts even when it has no room, and then holds the others back."""
    if not pods.spread:
        return
    keys = [constraint.get("topologyKey", "") for constraint in pods.spread]
    labelled = {node for node, labels in fit.index.labels.items() if all(key in labels for key in keys)}
    names = " or ".join(keys)
    fit.keep(labelled, Reason(f"lack the label {names} that it spreads over", "label the nodes"))
    for key, constraint in zip(keys, pods.spread, strict=True):
        selector = constraint.get("labelSelector")
        # The scheduler counts no pod for a selector that is absent or empty.
        if not selector or not any(selector.values()):
            continue
        counts = _counts(constraint, pods, labelled, fit.index)
        floats = len(counts) >= max(1, constraint.get("minDomains") or 1)
        fix = f"add a {key}, or lower minDomains"
        if floats:
            fix = f"make room in the emptiest {key}, or raise maxSkew"
        reason = Reason(f"would break its spread over {key}", fix)
        limit = Limit(reason, fit.domains(key), constraint.get("maxSkew") or 1, counts, floats)
        if matches(selector, pods.labels):
            fit.add_limit(limit)
            continue
        for node, domain in limit.domain_of.items():
            if counts.get(domain, 0) > limit.first_ceiling:
                fit.cap(node, 0, reason)


def _counts(constraint: Manifest, pods: Pods, labelled: set[str], index: Index) -> dict[str, int]:
    rules = [node_selector, node_affinity] if constraint.get("nodeAffinityPolicy") != "Ignore" else []
    if constraint.get("nodeTaintsPolicy") == "Honor":
        rules.append(taints)
    domain_of = {
        node: index.labels[node][constraint["topologyKey"]]
        for node in labelled
        if not any(rule(pods.spec, index.nodes[node]) for rule in rules)
    }
    counts = dict.fromkeys(domain_of.values(), 0)
    for pod in index.residents.get(pods.namespace, ()):
        is_counted = not is_terminating(pod) and node_of(pod) in domain_of
        if is_counted and matches(constraint["labelSelector"], labels_of(pod)):
            counts[domain_of[node_of(pod)]] += 1
    return counts


def free_resources(fit: Fit, pods: Pods, _: ClusterState) -> None:
    for name, value in (pods.request | {"pods": 1}).items():
        text = "are at their limit of pods" if name == "pods" else f"lack {resource_name(name)}"
        reason = Reason(text, "add nodes", name)
        for node, count in list(fit.slots.items()):
            if (most := fit.free[node].get(name, 0) // value) < count:
                fit.cap(node, most, reason)


# More pods on the cluster can only tighten these.
FIRM_FILTERS = (
    topology,
    access_modes,
    attach_limits,
    free_ports,
    repelled_by_residents,
    anti_affinity,
    free_resources,
)
# Another pod's arrival can open a node that one of these has closed.
LOOSE_FILTERS = (affinity, topology_spread)


def fit_of(pods: Pods, state: ClusterState) -> Fit:
    rules = (pods.affinity_terms, pods.anti_affinity_terms, pods.spread, pods.ports, pods.claims)
    # Pods of one size share a result, unless some rule looks at who they are.
    is_anonymous = not pods.has_rules and not repellers_of(pods, state)
    identity = None if is_anonymous else (pods.namespace_labels, pods.labels, rules)
    key = ("fit", rules_key(pods.spec), repr((pods.request, identity)))
    return state.remembered(key, lambda: _filtered(pods, state))


def _filtered(pods: Pods, state: ClusterState) -> Fit:
    index, refused = index_of(state), refusals(pods.spec, state)
    slots = {node: UNBOUNDED for node in index.nodes if node not in refused}
    fit = Fit(index, slots, dict(refused), pods.request | {"pods": 1}, index.free)
    for narrow in FIRM_FILTERS:
        narrow(fit, pods, state)
    fit.reach = dict(fit.slots)
    for narrow in LOOSE_FILTERS:
        narrow(fit, pods, state)
    return fit
