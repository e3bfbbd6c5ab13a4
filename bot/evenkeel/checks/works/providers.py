"""What new, changed and moving objects name and do not bring: stores, issuers, Gateways, roles and others."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import cluster_rule, handover_rule, relocates, sees_target
from evenkeel.checks.works.needs import ALWAYS_THERE, is_inhabited
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.references import is_route, required_by_pods, served_by
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    condition,
    dig,
    entry_of,
    is_workload,
    ref_of,
)
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark

# Any other reference is a guess from a field's name, and counts only if it holds on the source.
_SURE = {
    *("SecretStore", "ClusterSecretStore", "Issuer", "ClusterIssuer", "Gateway", "SecretProviderClass"),
    *("TriggerAuthentication", "ClusterTriggerAuthentication"),
}
BUILT_IN_ROLES = ("view", "edit", "admin", "cluster-admin")
_CHECKED_WITH_CAPACITY = {
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass"),
    *("PriorityClass", "RuntimeClass"),
}


@handover_rule(relocates, sees_target)
def providers_work(move: Handover) -> Iterator[Remark]:
    pending = [workload for _, workload in move.twins] + [move.arriving]
    pending += [each for ref, each in move.added.items() if move.is_first and not is_workload(ref)]
    followed = set(move.added)
    # It grows: the target's own ExternalSecret needs its store as much as one that moves.
    for user in pending:
        for needed in _needs(user, is_rendered=move.installs is not None):
            found = move.target.resolve(needed)
            if problem := _problem(move, user, needed, found):
                text = f"{ref_of(user)} needs {needed}, which {problem}. Will it work on {move.target.name}?"
                yield Remark("unknown", "provider", text, f"{needed} {problem}")
        for needed in dependencies_of(user):
            found = (
                move.target.producer_of(needed) if needed.kind == "Secret" else move.target.resolve(needed)
            )
            if found and (ref := ref_of(found)) not in followed and ref.group and move.target.declared(ref):
                followed.add(ref)
                pending += [found] if ref.kind != "Gateway" and not _is_ready(move, ref) else []


@handover_rule(relocates, sees_target)
def needs_stay(move: Handover) -> Iterator[Remark]:
    """What the target has today may be on its way out, or may not be written any more."""
    target = move.target
    users = [*(twin for _, twin in move.twins), *(move.added.values() if move.is_first else ())]
    for needed in sorted(
        {each for user in users for each in dependencies_of(user) if each.kind not in ("", "Service")}
    ):
        # A Secret stays when its writer fails, and then grows stale.
        for found in filter(None, (target.resolve(needed), target.producer_of(needed))):
            if (ref := ref_of(found)) not in move.added and (problem := _ailment(move, needed, found)):
                text = f"{move.ref} needs {ref}, which {problem} on {move.target.name}."
                yield Remark("unknown", "provider", f"{text} Will it work there?", f"{ref} {problem}")


@cluster_rule()
def new_references_hold(cluster: ChangedCluster) -> Iterator[Impact]:
    """For an edit in place. A kind that was not listed counts where the name that it replaces is declared."""
    graph = cluster.graph
    for ref, new in cluster.written.items() if not cluster.takes_over else ():
        old = cluster.modified[ref][0] if ref in cluster.modified else {}
        had = _surely_named(graph, old) if old else set()
        for needed in sorted(has := _surely_named(graph, new)):
            found = graph.resolve(needed)
            is_known = cluster.sees(needed.kind) or any(
                each.kind == needed.kind and graph.resolve(each) for each in had - has
            )
            if found and not _admits(graph, found, new) and (needed not in had or _admits(graph, found, old)):
                problem = "does not accept it"
            elif needed not in had and is_known and not cluster.will_have(needed):
                problem = "is not there"
            else:
                continue
            text = f"On {cluster.name}, {ref} needs {needed}, which {problem}. Will it work?"
            yield Impact(ref, Remark("unknown", "provider", text, f"{ref} {needed} {problem}"))


@cluster_rule()
def objects_have_a_namespace(cluster: ChangedCluster) -> Iterator[Impact]:
    """Where a workload comes too, the rule for its pods says this."""
    if not (state := cluster.graph.state) or not cluster.sees("Namespace"):
        return
    if any(each.arrives for each in cluster.transition.handovers if each.target is cluster.graph):
        return
    for name, ref in {each.namespace: each for each in cluster.added if each.namespace}.items():
        is_there = ("Namespace", name) in ALWAYS_THERE or cluster.will_have(Ref("Namespace", "", name))
        if not is_there and not is_inhabited(state, name):
            text = f"{cluster.name} has no namespace {name} for {ref}. Will something else create it?"
            yield Impact(ref, Remark("unknown", "provider", text, f"namespace {name}"))


def _surely_named(graph: Graph, user: Manifest) -> set[Ref]:
    """Pods have rules of their own, and a name in any other field is a guess."""
    ref = ref_of(user)
    if is_workload(ref):
        return set()
    kinds = {*_SURE, "IngressClass", "Role", "ClusterRole"}
    found = {each for each in dependencies_of(user) if each.kind in kinds and each.name}
    if ref.kind_key == "Ingress":
        found |= {each for each in _needs(user, is_rendered=True) if each.kind == "Secret"}
    if is_route(ref) or entry_of(user).scales:
        found |= {
            each for each in served_by(ref, user) if is_workload(each) or _is_service(graph, each, user)
        }
    return {each for each in found if each.kind != "ClusterRole" or not _is_built_in(each.name)}


def _is_service(graph: Graph, backend: Ref, route: Manifest) -> bool:
    """A mesh's backend may be an outside host, and that of an AWS load balancer an annotated action."""
    is_inside = backend.namespace == ref_of(route).namespace or graph.find(
        Ref("Namespace", "", backend.namespace)
    )
    is_action = any(key.endswith(f"/actions.{backend.name}") for key in annotations_of(route))
    return backend.kind == "Service" and bool(is_inside) and not is_action


def _is_built_in(role: str) -> bool:
    return role in BUILT_IN_ROLES or role.startswith("system:")


def _ailment(move: Handover, needed: Ref, found: Manifest) -> str:
    ref, state = ref_of(found), move.target.state
    live = (state and state.get(ref)) or {}
    if ref in move.target.gone or dig(live, "metadata", "deletionTimestamp"):
        return "is about to be deleted"
    if ref.kind != needed.kind and condition(live, "Ready") == "False":
        return "is failing"
    return "gives other access" if _grants_less(move, ref, live or found) else ""


def _grants_less(move: Handover, ref: Ref, theirs: Manifest) -> bool:
    ours = move.source.find(move.on_source(ref))
    # Each cluster adds the rights for its own custom kinds to the built-in roles.
    if not ours or ref.kind not in ("Role", "ClusterRole", "ServiceAccount") or ref.name in BUILT_IN_ROLES:
        return False
    if ref.kind == "ServiceAccount":
        return [each.get("automountServiceAccountToken") is False for each in (ours, theirs)] == [False, True]
    return "rules" in ours and "rules" in theirs and not _rights(ours) <= _rights(theirs)


def _rights(role: Manifest) -> set[tuple[str, ...]]:
    fields = ("apiGroups", "resources", "verbs", "resourceNames")
    rules = role.get("rules") or ()
    return {
        each for rule in rules for each in product(*(map(str, dig(rule, name) or [""]) for name in fields))
    }


def _needs(user: Manifest, *, is_rendered: bool) -> list[Ref]:
    ref = ref_of(user)
    ingress_class = Ref("IngressClass", "", dig(user, "spec", "ingressClassName"))
    # The capacity rules ask for what pods need to start, but not for those of an unread chart.
    required = () if helm_release_of(user) and not is_rendered else required_by_pods(user)
    elsewhere = {
        *served_by(ref, user),
        *required,
        ingress_class,
        Ref("ServiceAccount", ref.namespace, "default"),
    }
    # cert-manager writes the Secret of an Ingress that asks for it.
    is_issued = any(
        key.startswith("cert-manager.io/") or key.endswith("/tls-acme") for key in annotations_of(user)
    )
    return sorted(
        each
        for each in set(dependencies_of(user)) - elsewhere
        if each.kind
        and each.kind not in _CHECKED_WITH_CAPACITY
        and not (each.kind == "Secret" and is_issued)
        and not is_workload(each)
        # The rules on calls follow the addresses in a ConfigMap.
        and (ref.kind, each.kind) != ("ConfigMap", "Service")
    )


def _problem(move: Handover, user: Manifest, needed: Ref, found: Manifest | None) -> str:
    name, state = move.target.name, move.target.state
    if found:
        live = (state and state.get(ref_of(found))) or {}
        if needed.kind in _SURE and "False" in (condition(live, "Ready"), condition(live, "Programmed")):
            return f"is not ready on {name}"
        return "" if _admits(move.target, found, user) else f"does not accept it on {name}"
    if move.target.producer_of(needed) or not (needed.kind in _SURE or _stays_on_source(move, needed)):
        return ""
    hidden = state and any(kind.partition(".")[0] == needed.kind for kind in state.unreadable)
    return f"could not be listed on {name}" if hidden else f"was not found on {name}"


def _stays_on_source(move: Handover, needed: Ref) -> bool:
    """What a moving release or operator made on the source, it makes again."""
    original = move.on_source(needed)
    found = move.source.resolve(original) or move.source.producer_of(original)
    return found is not None and move.source.stays(ref_of(found), found)


def _is_ready(move: Handover, ref: Ref) -> bool:
    state = move.target.state
    return condition((state and state.get(ref)) or {}, "Ready") == "True"


def _admits(graph: Graph, provider: Manifest, user: Manifest) -> bool:
    namespace = ref_of(user).namespace
    if provider.get("kind") == "ClusterSecretStore" and (conditions := dig(provider, "spec", "conditions")):
        labels = graph.namespace_labels(namespace)
        return any(
            namespace in dig(each, "namespaces", default=())
            or matches(dig(each, "namespaceSelector"), labels)
            or dig(each, "namespaceRegexes")
            for each in conditions
        )
    listeners = dig(provider, "spec", "listeners") if provider.get("kind") == "Gateway" else None
    return not listeners or all(
        any(_listens(graph, listener, provider, user, dig(parent, "sectionName")) for listener in listeners)
        for parent in dig(user, "spec", "parentRefs", default=())
        if dig(parent, "name") == ref_of(provider).name
    )


def _listens(graph: Graph, listener: Manifest, gateway: Manifest, route: Manifest, section: object) -> bool:
    namespace, allowed = ref_of(route).namespace, dig(listener, "allowedRoutes", "namespaces")
    match dig(allowed, "from", default="Same"):
        case "Same":
            is_allowed = namespace == ref_of(gateway).namespace
        case "Selector":
            is_allowed = matches(dig(allowed, "selector"), graph.namespace_labels(namespace))
        case other:
            is_allowed = other == "All"
    served = str(dig(listener, "hostname", default="*"))
    hosts = map(str, dig(route, "spec", "hostnames") or ["*"])
    has_host = any(fnmatchcase(host, served) or fnmatchcase(served, host) for host in hosts)
    return is_allowed and has_host and section in (None, dig(listener, "name"))
