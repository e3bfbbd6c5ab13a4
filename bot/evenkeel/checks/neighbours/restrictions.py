"""Edits that leave running pods less than they have: fewer rights, less traffic, a budget with no slack."""

import json
from collections.abc import Iterator
from itertools import product

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import cluster_rule
from evenkeel.checks.works.network_policies import policy_types
from evenkeel.graph.cluster import Graph
from evenkeel.graph.differences import rights_gained
from evenkeel.graph.digests import without_defaults
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import pod_selector
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, replicas_of
from evenkeel.model.quantity import parse_quantity
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_ANY = "null"


@cluster_rule()
def takes_rights_away(cluster: ChangedCluster) -> Iterator[Impact]:
    """A new version of a program may need fewer rights, so one that gets a new image is left out."""
    for ref, (old, new) in cluster.modified.items():
        if ref.kind_key in ("Role", "ClusterRole") and (
            lost := sorted_list(rights_gained(ref.kind, new, old))
        ):
            bindings = ((each, cluster.graph.find(each) or {}) for each in cluster.users_of(ref))
            users = {user for each in bindings for user in cluster.governed_by(*each)}
            what = f"no longer {lost}"
        elif ref.kind_key in ("RoleBinding", "ClusterRoleBinding"):
            users = cluster.governed_by(ref, old) - cluster.governed_by(ref, new)
            what = f"no longer gives {dig(old, 'roleRef', 'name')} to all its accounts"
        else:
            continue
        if names := sorted_list(each for each in users if not _gets_an_image(cluster, each)):
            text = f"On {cluster.name}, {ref} {what}. Can {names} do without?"
            yield Impact(ref, Remark("unknown", "still-used", text, f"{ref} {what} {sorted(users)}"))


def _gets_an_image(cluster: ChangedCluster, workload: Ref) -> bool:
    specs = (dig(pod_template(each), "spec", default={}) for each in cluster.modified.get(workload, ()))
    return len({frozenset(str(each.get("image")) for each in containers_of(spec)) for spec in specs}) > 1


@cluster_rule()
def budget_allows_a_drain(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, budget in cluster.written.items():
        is_new = ref.kind_key == "PodDisruptionBudget" and not cluster.takes_over
        is_rigid = is_new and _is_rigid(cluster.graph, ref, budget)
        if is_rigid and not _is_rigid(cluster.before, ref, cluster.before.find(ref) or {}):
            text = f"On {cluster.name}, {ref} would allow no disruption, so node drains would hang."
            yield Impact(ref, Remark("unknown", "reaches-others", f"{text} Is that meant?", f"{ref} rigid"))


def _is_rigid(graph: Graph, ref: Ref, budget: Manifest) -> bool:
    selector = pod_selector(ref, budget)
    workloads = {} if selector is None else graph.selected(ref.namespace, selector)
    counts = [replicas_of(each) for each in workloads.values()]
    least, most = (str(dig(budget, "spec", key)) for key in ("minAvailable", "maxUnavailable"))
    needs_all = least.isdecimal() and None not in counts and int(least) >= sum(filter(None, counts)) > 0
    return bool(workloads) and (needs_all or least == "100%" or most in ("0", "0%"))


def lowers_a_quota(old: Manifest, new: Manifest) -> bool:
    was, now = (dig(each, "spec", "hard", default={}) for each in (old, new))
    is_lower = any(key not in was or parse_quantity(now[key]) < parse_quantity(was[key]) for key in now)
    return is_lower or any(
        dig(old, "spec", key) != dig(new, "spec", key) for key in ("scopes", "scopeSelector")
    )


def loses_traffic(cluster: ChangedCluster, workload: Ref) -> bool:
    """Whether its NetworkPolicies, taken together, allow a peer or port today that they will not."""
    for direction in ("Ingress", "Egress"):
        old, new = (_allowed(graph, workload, direction) for graph in (cluster.before, cluster.graph))
        if any(new.isdisjoint(product((peer, _ANY), (port, _ANY))) for peer, port in old):
            return True
    return False


def _allowed(graph: Graph, workload: Ref, direction: str) -> set[tuple[str, ...]]:
    def items(rule: Manifest, key: str) -> list[str]:
        found = dig(rule, key) or [None]
        return [json.dumps(without_defaults(each), sort_keys=True, default=str) for each in found]

    policies = [
        each
        for ref, each in graph.selecting(graph.workload(workload)).items()
        if ref.kind_key == "NetworkPolicy" and ref not in graph.gone and direction in policy_types(each)
    ]
    rules = [rule for each in policies for rule in dig(each, "spec", direction.lower(), default=())]
    peers = "from" if direction == "Ingress" else "to"
    return {
        each
        for rule in (rules if policies else [{}])
        for each in product(items(rule, peers), items(rule, "ports"))
    }
