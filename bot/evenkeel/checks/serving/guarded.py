"""Fields on which callers rely. Any edit of them is asked about, unless the kind's entry calls it safe."""

import re
from typing import Any

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.checks.serving.backends import no_backend
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import without_defaults
from evenkeel.graph.references import ingress_class, is_entrance, is_route
from evenkeel.kinds.entries import Guards
from evenkeel.model.objects import Manifest, annotations_of, dig, entry_of, field_at
from evenkeel.model.wording import sorted_list

RESERVED_ADDRESS = re.compile(
    r"load-?balancer-?(ips?|ipv4|eip-allocations)$|/ips$|static-ip-name$", re.IGNORECASE
)
# Most annotations only describe or tune. These choose an address, who may call, or what a backend is sent.
_LISTENING = re.compile(
    rf"{RESERVED_ADDRESS.pattern}|source-ranges?$|inbound-cidrs$"
    r"|load-?balancer-?(internal|scheme|type|ssl-cert|ssl-ports|proxy-protocol)$"
    r"|ingress\.kubernetes\.io/(scheme|group\.name|listen-ports|certificate-arn|router\.entrypoints"
    r"|auth-url|auth-type|backend-protocol|ssl-passthrough|rewrite-target|use-regex|router\.middlewares)$"
    r"|konghq\.com/plugins$",
    re.IGNORECASE,
)
_IS_DEFAULT = "ingressclass.kubernetes.io/is-default-class"
_ANOTHER_ENTRY = "another entry"


@cluster_rule()
def guarded_fields_hold(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.modified.items():
        fields, is_called = altered_fields(old, new), is_route(ref) or ref.kind in ("Service", "Gateway")
        if is_called:
            fields |= other_listening(old, new)
            had, has = class_of(cluster.graph, old), class_of(cluster.graph, new)
            fields |= {"ingress class"} if had not in ("", has) else set()
        if (names := sorted_list(each.removeprefix("spec.") for each in fields)) and is_called:
            fault = f"another {names} changes who can reach {ref}, or what answers"
            yield no_backend(cluster, ref, fault)
        elif names:
            text = f"On {cluster.name}, the edit changes {names} of {ref}."
            text += " Can what relies on that do without?"
            yield Impact(ref, ask("still-used", text, f"{ref} {names}"))


def other_listening(old: Manifest, new: Manifest) -> set[str]:
    was, now = annotations_of(old), annotations_of(new)
    return {key for key in was | now if _LISTENING.search(key) and was.get(key) != now.get(key)}


def class_of(graph: Graph, route: Manifest) -> str:
    """The ingress class that it names, or else the default one."""
    if (name := ingress_class(route)) or route.get("kind") != "Ingress":
        return name
    classes = graph.of_kinds("IngressClass").items()
    return next((ref.name for ref, each in classes if annotations_of(each).get(_IS_DEFAULT) == "true"), "")


def altered_fields(old: Manifest, new: Manifest) -> set[str]:
    """The guarded fields that differ. A list may gain entries."""
    kind = entry_of(old)
    if not (guards := kind.guards or (kind.routes and Guards())):
        return set()
    if routes := kind.routes:
        hosts = routes.hosts if is_entrance(old) else ()
        more = {"but": (*guards.but, *routes.backends), "entries_by": (*guards.entries_by, *hosts)}
        guards = guards.model_copy(update=more)
    was, now = ({path: field_at(each, path) for path in guards.fields} for each in (old, new))
    return _altered(guards, without_defaults(was), without_defaults(now), "") - {_ANOTHER_ENTRY}


def _altered(guards: Guards, old: Any, new: Any, path: str) -> set[str]:
    was_unset = old in (None, guards.defaults.get(path))
    if old == new or path in guards.but or (was_unset and path in guards.may_add):
        return set()
    found = set[str]()
    if isinstance(old, list) and isinstance(new, list):
        return found.union(*(_closest(guards, each, new, path) for each in old if each not in new))
    if not isinstance(old or {}, dict) or not isinstance(new or {}, dict):
        return {_ANOTHER_ENTRY if old and path in guards.entries_by else path}
    for key in {*(old or ()), *(new or ())}:
        inner = f"{path}.{key}".lstrip(".")
        was, now = (dig(each, key, default=guards.defaults.get(inner)) for each in (old, new))
        found |= _altered(guards, was, now, inner)
    return found


def _closest(guards: Guards, entry: Any, candidates: list[Any], path: str) -> set[str]:
    """How a list's entry differs from its successor. Another rule follows a host, path or port that goes."""
    found = (_altered(guards, entry, each, path) for each in candidates)
    return min((each for each in found if _ANOTHER_ENTRY not in each), key=len, default=set())
