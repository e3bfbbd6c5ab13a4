"""What new, changed and moving objects name and do not bring: stores, issuers, Gateways, roles and others."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from evenkeel.checks.cluster import ROLES, ChangedCluster, Impact
from evenkeel.checks.facts import companions, new_parts, relocates, sees_source, sees_target, was_listed
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule, refuse
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.differences import rights_gained
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.pods import is_terminating
from evenkeel.graph.references import (
    hosts_of,
    is_entrance,
    is_route,
    needed_by,
    produced_by,
    required_by_pods,
    served_by,
    services_behind,
)
from evenkeel.graph.replicas import HPA
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    condition,
    dig,
    entry_of,
    is_workload,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.selectors import matches
from evenkeel.model.wording import sorted_list

# Any other reference is a guess from a field's name, and counts only if it holds on the source.
_SURE = {
    *("SecretStore", "ClusterSecretStore", "Issuer", "ClusterIssuer", "Gateway", "SecretProviderClass"),
    *("TriggerAuthentication", "ClusterTriggerAuthentication"),
}
_NAMED_BY_WORKLOADS = ("SecretProviderClass", "AnalysisTemplate", "ClusterAnalysisTemplate")
_SET_UP_A_ROUTE = ("IngressClass", "BackendConfig", "FrontendConfig", "ManagedCertificate")
_READ_SECRETS = ("Middleware", "SecurityPolicy", "TriggerAuthentication")
_GATEWAY_API = "gateway.networking.k8s.io"
BUILT_IN_ROLES = ("view", "edit", "admin", "cluster-admin")
_VOLUME_KINDS = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass")
_CHECKED_WITH_PODS = (*_VOLUME_KINDS, "PriorityClass", "RuntimeClass")
_METRICS_APIS = {"External": "external.", "Pods": "custom.", "Object": "custom."}


@handover_rule(relocates, sees_target)
def providers_work(move: Handover) -> Remarks:
    target, followed = move.target, set(move.added)
    pending = [*new_parts(move), *([move.arriving] if move.ref.kind == "HelmRelease" else ())]
    pending += [each for ref, each in companions(move).items() if not is_workload(ref)]
    # It grows: the target's own ExternalSecret needs its store as much as one that moves.
    for user in pending:
        named = set(dependencies_of(user))
        for needed in _needs(user, named, is_rendered=move.installs is not None):
            if problem := _problem(move, user, needed):
                text = f"{ref_of(user)} needs {needed}, which {problem}."
                if _stops_the_pods(move, user, needed):
                    yield refuse("needs", f"{text} No pod of {move.ref} can start. Declare it there.")
                else:
                    yield ask("provider", f"{text} Will it work on {target.name}?", f"{needed} {problem}")
        backends = filter(None, map(target.find, sorted(services_behind(user))))
        if closed := sorted_list(ref_of(each) for each in backends if not _admits(target, each, user)):
            text = f"{ref_of(user)} leads to {closed}, and {target.name} has no ReferenceGrant for that."
            yield ask("provider", f"{text} Will it work there?", f"{closed} grant")
        for needed in sorted(named):
            yield from _ailments(move, needed)
            found = target.producer_of(needed) if needed.kind == "Secret" else target.resolve(needed)
            if found and (ref := ref_of(found)) not in followed and ref.group and target.declared(ref):
                followed.add(ref)
                if ref.kind != "Gateway" and condition(target.running(ref) or {}, "Ready") != "True":
                    pending.append(found)


def _stops_the_pods(move: Handover, user: Manifest, needed: Ref) -> bool:
    """Whether the target is seen to lack both a Secret that the pods require, and what its writer needs."""
    target, secret = move.target, produced_by(ref_of(user), user)
    is_listed = needed.kind in _SURE and needed.kind in target.live.kind_keys and was_listed(target, "Secret")
    is_required = any(secret in set(required_by_pods(each)) for each in new_parts(move))
    is_missing = secret and is_listed and is_required and not target.find(secret)
    return bool(is_missing) and not ChangedCluster(move.transition, target.name).will_have(needed)


def _needs(user: Manifest, named: set[Ref], *, is_rendered: bool) -> list[Ref]:
    """Those of the objects that it has `named` which no other rule looks for."""
    ref = ref_of(user)
    # `references_exist` looks for what pods need to start, but not for those of an unread chart.
    elsewhere = set(() if helm_release_of(user) and not is_rendered else required_by_pods(user))
    elsewhere.update(served_by(ref, user), [Ref("ServiceAccount", ref.namespace, "default")])
    elsewhere.add(Ref("IngressClass", "", dig(user, "spec", "ingressClassName")))
    skipped = {"", *_CHECKED_WITH_PODS}
    # cert-manager writes the Secret of an Ingress that asks for it.
    if any(key.startswith("cert-manager.io/") or key.endswith("/tls-acme") for key in annotations_of(user)):
        skipped.add("Secret")
    # The rules on calls follow the addresses in a ConfigMap.
    if ref.kind == "ConfigMap":
        skipped.add("Service")
    return sorted(each for each in named - elsewhere if each.kind not in skipped and not is_workload(each))


def _problem(move: Handover, user: Manifest, needed: Ref) -> str:
    source, target = move.source, move.target
    if found := target.resolve(needed):
        live = target.running(ref_of(found)) or {}
        if needed.kind in _SURE and "False" in (condition(live, "Ready"), condition(live, "Programmed")):
            return f"is not ready on {target.name}"
        return "" if _admits(target, found, user) else f"does not accept it on {target.name}"
    original = source.resolve(move.on_source(needed)) or source.producer_of(move.on_source(needed))
    # What a moving release or operator made on the source, it makes again.
    is_left = original is not None and source.stays(ref_of(original), original)
    if target.producer_of(needed) or not (needed.kind in _SURE or is_left):
        return ""
    is_hidden = any(kind.partition(".")[0] == needed.kind for kind in target.seen.unreadable)
    return f"could not be listed on {target.name}" if is_hidden else f"was not found on {target.name}"


def _ailments(move: Handover, needed: Ref) -> Remarks:
    """What the target has may be on its way out. A Secret stays when its writer fails, and grows stale."""
    target = move.target
    candidates = (target.resolve(needed), target.producer_of(needed)) if needed.kind != "Service" else ()
    for found in (each for each in candidates if each and ref_of(each) not in move.added):
        live = target.running(ref := ref_of(found)) or {}
        if ref in target.gone or is_terminating(live):
            problem = "is about to be deleted"
        elif ref.kind != needed.kind and condition(live, "Ready") == "False":
            problem = "is failing"
        elif _grants_less(ref, move.source.find(move.on_source(ref)) or {}, live or found):
            problem = "gives other access"
        else:
            continue
        text = f"{move.ref} needs {ref}, which {problem} on {target.name}."
        yield ask("provider", f"{text} Will it work there?", f"{ref} {problem}")


def _grants_less(ref: Ref, ours: Manifest, theirs: Manifest) -> bool:
    # Each cluster adds the rights for its own custom kinds to the built-in roles.
    if ref.kind in ROLES and ref.name not in BUILT_IN_ROLES:
        return "rules" in theirs and any(rights_gained(ref.kind, theirs, ours))
    lacks_token = [each.get("automountServiceAccountToken") is False for each in (ours, theirs)]
    return ref.kind == "ServiceAccount" and bool(ours) and lacks_token == [False, True]


@handover_rule(relocates, sees_source, sees_target)
def autoscaler_has_metrics(move: Handover) -> Remarks:
    source, target = move.source.seen, move.target.seen
    for ref, autoscaler in companions(move).items():
        types = (values_at(autoscaler, "spec.metrics.type") or ["Resource"]) if ref.kind == HPA else ()
        groups = {f"{_METRICS_APIS.get(each, '')}metrics.k8s.io" for each in types}
        if missing := sorted_list(api for api in groups if _serves(source, api) and not _serves(target, api)):
            text = f"{ref} needs the API {missing}, which {target.name} does not serve. May it stop scaling?"
            yield ask("cannot-scale", text, f"{ref} {missing}")


def _serves(state: ClusterState, group: str) -> bool:
    is_registered = any(ref_of(each).name.partition(".")[2] == group for each in state.of("APIService"))
    return is_registered or any(api.startswith(f"{group}/") for api in state.apis or ())


@cluster_rule()
def new_references_hold(cluster: ChangedCluster) -> Impacts:
    """For an edit in place. An unlisted kind counts if it is sure, or if the old name is declared."""
    graph = cluster.graph
    for ref, new in cluster.in_place.items():
        old = cluster.modified[ref][0] if ref in cluster.modified else {}
        had = _surely_named(graph, old) if old else set()
        for needed in sorted(has := _surely_named(graph, new)):
            found = graph.resolve(needed)
            replaced = (each for each in had - has if each.kind == needed.kind)
            is_known = cluster.sees(needed.kind) or any(map(graph.resolve, replaced))
            is_known |= needed.kind in _SURE and graph.state is not None
            if found and not _admits(graph, found, new) and (needed not in had or _admits(graph, found, old)):
                problem = "does not accept it"
            elif needed not in had and is_known and not cluster.will_have(needed):
                problem = "is not there"
            else:
                continue
            said = problem if found or cluster.sees(needed.kind) else "was not found"
            text = f"On {cluster.name}, {ref} needs {needed}, which {said}. Will it work?"
            yield Impact(ref, ask("provider", text, f"{ref} {needed} {problem}"))


@cluster_rule()
def providers_keep_their_users(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.modified.items():
        users = cluster.users_of(ref, pods=False) if ref.kind in ("Gateway", "ClusterSecretStore") else ()
        had = (each for each in users if _admits(cluster.before, old, cluster.before.find(each) or {}))
        if lost := [each for each in had if not _admits(cluster.graph, new, cluster.graph.find(each) or {})]:
            text = f"On {cluster.name}, {ref} would no longer accept {sorted_list(lost)}. Is that meant?"
            yield Impact(ref, ask("provider", text, f"{ref} {sorted(lost)}"))


def _surely_named(graph: Graph, user: Manifest) -> set[Ref]:
    """What pods need has rules of its own, and a name in any other field is a guess."""
    if is_workload(ref := ref_of(user)):
        needed = needed_by(ref, user) if pod_template(user) else ()
        return {each for each in needed if each.kind in _NAMED_BY_WORKLOADS}
    named = set(dependencies_of(user))
    found = {each for each in named if each.kind in (*_SURE, *ROLES, *_SET_UP_A_ROUTE) and each.name}
    if is_route(ref) or ref.kind in _READ_SECRETS or ref.kind_key == f"Gateway.{_GATEWAY_API}":
        found |= {each for each in _needs(user, named, is_rendered=True) if each.kind == "Secret"}
        # Traefik writes `name@provider` for a middleware that is no object.
        found |= {each for each in needed_by(ref, user) if each.kind == "Middleware" and "@" not in each.name}
    if is_route(ref) or entry_of(user).scales:
        found |= {one for one in served_by(ref, user) if is_workload(one) or _is_service(graph, one, user)}
    built_in = {each for each in found if each.name in BUILT_IN_ROLES or each.name.startswith("system:")}
    return {each for each in found if each.kind != "ClusterRole" or each not in built_in}


def _is_service(graph: Graph, backend: Ref, route: Manifest) -> bool:
    """A mesh's backend may be an outside host, and that of an AWS load balancer an annotated action."""
    home = backend.namespace
    is_inside = home == ref_of(route).namespace or bool(graph.find(Ref("Namespace", "", home)))
    is_action = any(key.endswith(f"/actions.{backend.name}") for key in annotations_of(route))
    return backend.kind == "Service" and is_inside and not is_action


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
    home = ref_of(provider).namespace
    if home != namespace and provider.get("kind") == "Service" and ref_of(user).group == _GATEWAY_API:
        grants = graph.gather(lambda catalog: catalog.in_namespace(f"ReferenceGrant.{_GATEWAY_API}", home))
        # A snapshot does not keep whom a grant is for.
        granted = (values_at(each, "spec.from.namespace") or [namespace] for each in grants.values())
        return not is_entrance(user) or any(namespace in each for each in granted)
    if servers := values_at(provider, "spec.servers.hosts"):
        return _serves_a_host(map(str, servers), home, user)
    listeners = dig(provider, "spec", "listeners") if provider.get("kind") == "Gateway" else None
    return not listeners or all(
        any(_listens(graph, listener, provider, user, dig(parent, "sectionName")) for listener in listeners)
        for parent in dig(user, "spec", "parentRefs", default=())
        if dig(parent, "name") == ref_of(provider).name
    )


def _serves_a_host(served: Iterable[str], home: str, route: Manifest) -> bool:
    """An Istio Gateway writes each as `host` or `namespace/host`, where `.` is its own namespace."""
    namespace, hosts = ref_of(route).namespace, hosts_of(route) or ["*"]
    return any(
        space in ("", "*", namespace) or (space, home) == (".", namespace)
        for space, _, pattern in (each.rpartition("/") for each in served)
        if any(fnmatchcase(host, pattern) or fnmatchcase(pattern, host) for host in hosts)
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
