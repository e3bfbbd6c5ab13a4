"""All that an object of any kind names or selects, in a form that a snapshot can hold without its values.

Any field of a custom resource may hold a credential, and one that looks like a name may be one. So a name
is kept as its digest, and only if some object has that name. Selectors are no secrets, and are kept whole.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from evenkeel.graph.addresses import addresses_in
from evenkeel.graph.digests import SUMMARY, digest, domains_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.references import bound_namespaces, fields_of, named, needed_by, served_by
from evenkeel.kinds.table import kind_at, kinds_where, known_annotations, known_fields
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_cluster_scoped,
    is_descriptive,
    is_harmless,
    pod_spec,
    pod_template,
    ref_of,
)
from evenkeel.model.selectors import is_selector, parse_selector

_NAME = re.compile(r"(?:k8s://)?(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.-]{0,252})")
_ACCOUNT = re.compile(
    r"(?:system:serviceaccount:|\.svc\.id\.goog\[|/ns/)([a-z0-9-]+)(?::|/sa/|/)([a-z0-9.-]+)\]?$"
)
_SELECTING_FIELD = re.compile(r"labels|selector|expressions|annotations|namespace$", re.IGNORECASE)
_HOST_FIELD = re.compile(r"(?:host(?:name)?|addr(?:ess)?|server|endpoint|upstream)s?$", re.IGNORECASE)
_NAMING_SETTING = re.compile(r"(?:(secret)[-_]?name|config[-_]?map(?:[-_]?name)?)$", re.IGNORECASE)
_NAMING_ANNOTATION = re.compile(r"secret|credential|config-?map", re.IGNORECASE)
_REF_FIELD = re.compile(r"(\w*?)Refs?")
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_SETTINGS = ("Secret", "ConfigMap")
_SYNC_GROUPS = ("argoproj.io", "fluxcd.io", "configsync.gke.io", "elotl.co")
_WITHOUT_REFERENCES = {"ConfigMap", "Secret", "CustomResourceDefinition", "SealedSecret", "Namespace", "Node"}
_SELECTS = re.compile(r"selectors?$|^podlabels$")
_LISTS_NAMESPACES = re.compile(r"^(?:included?|target|watch|allowed)?namespaces$|^matchnames$")
# These are about where its own pods run, or about what it leaves alone.
_BESIDE_THE_POINT = re.compile(r"^node|affinity$|^topologyspread|^exclude|^patches$|^destination")
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


class Reference(NamedTuple):
    kind: str
    """Empty where the field does not say."""
    namespace: str
    name_digest: str
    serves: bool
    """The object is there for the other, as an autoscaler is. Otherwise it needs the other."""


@lru_cache(maxsize=2**16)
def name_digest(name: str) -> str:
    return digest(name, size=6)


def references_of(manifest: Manifest) -> set[Reference]:
    if (stored := dig(manifest, SUMMARY, "references")) is not None:
        return {Reference(*each) for each in stored}
    ref = ref_of(manifest)
    texts = list(_texts(_content(manifest))) if ref.group else []
    accounts = (Ref("ServiceAccount", *found.groups()) for text in texts if (found := _ACCOUNT.search(text)))
    namespaces = (Ref("Namespace", "", name) for name in bound_namespaces(ref, manifest))
    served = {*served_by(ref, manifest), *accounts, *namespaces}
    # Nothing says what the fields of an unknown kind mean, so any of them may be a name.
    is_known = is_harmless(ref, ()) or kind_at(ref.kind_key).sync
    homes = _namespaces_in(ref, manifest) if texts and not is_known else ()
    guessed = (each for home in homes for each in _qualified(texts, "", home))
    needed = list(dependencies_of(manifest))
    if ref.group and not dig(manifest, "metadata", "namespace"):
        # What belongs to the whole cluster reads from its controller's namespace, which may be any.
        needed += [each._replace(namespace="") for each in needed if each.kind in _SETTINGS]
        names = [str(value) for key, value in fields_of(_content(manifest)) if key == "name"] if homes else []
        needed += (each for kind in _SETTINGS for each in _qualified(names, kind, ""))
    return {
        Reference(other.kind, other.namespace, name_digest(other.name), other in served)
        for other in (*served, *guessed, *needed)
        if other.kind or not any(other[1:] == each[1:] for each in served)
    }


def dependencies_of(manifest: Manifest) -> Iterator[Ref]:
    """Candidates, without groups: a guess is a reference only where such an object exists.

    They include what belongs to a cluster and never moves, such as classes, stores and Gateways.
    """
    ref, template = ref_of(manifest), pod_template(manifest) or {}
    yield from needed_by(ref, manifest)
    for key, text in (annotations_of(manifest) | annotations_of(template)).items():
        yield from _in_annotation(ref, key, str(text))
    yield from _in_settings(ref, manifest)
    if ref.kind in _WITHOUT_REFERENCES:
        return
    for rule in manifest.get("rules") or () if ref.kind == "Role" else ():
        resources = {str(each).partition("/")[0] for each in dig(rule, "resources", default=())}
        for kind in kinds_where(lambda kind: kind.workload):
            if kind.plural in resources:
                yield from named(dig(rule, "resourceNames"), kind.name, ref.namespace)
    for key, value in fields_of(_content(manifest)):
        if (known := known_fields().get(key.lower())) and not known.moves:
            yield from named(value, known.needs or ref.kind, ref.namespace)
            if key == "service" and isinstance(value, str):
                yield from _called(value, ref.namespace, key)
        elif ref.kind == "StorageClass" and key.endswith("-secret-name"):
            yield Ref("Secret", "", str(value))
        elif ref.group or key == "server":
            yield from _in_custom_field(key, value, ref.namespace)


def _in_settings(ref: Ref, manifest: Manifest) -> Iterator[Ref]:
    """Controllers take `namespace/name` in a flag or a ConfigMap, which may also hold a Service's address."""
    containers = containers_of(pod_spec(manifest))
    words = [str(word) for each in containers for word in each.get("args") or ()]
    variables = [(dig(v, "name"), dig(v, "value")) for each in containers for v in each.get("env") or ()]
    for key, value in (*(word.partition("=")[::2] for word in words), *variables):
        if value and (found := _NAMING_SETTING.search(str(key))):
            kind = "Secret" if found[1] else "ConfigMap"
            yield from _qualified([str(value).removeprefix("$(POD_NAMESPACE)/")], kind, ref.namespace)
    texts = [word.rpartition("=")[2] for word in words]
    if ref.kind == "ConfigMap":
        texts = [str(each) for each in dig(manifest, "data", default={}).values()]
        is_system = ref.namespace == "kube-system"
        addressing = (text for text in texts if ".svc" in text or domains_of(manifest))
        called = (each for text in addressing for each in _called(text, ref.namespace, ""))
        yield from (each for each in called if is_system or each.namespace != ref.namespace)
    names = [text.partition(":")[0] for text in texts if "/" in text[:64].partition(":")[0]]
    yield from _qualified(names, "", "")


def _namespaces_in(ref: Ref, manifest: Manifest) -> set[str]:
    """Its own, and any that it names. A sync names the one that it fills, and depends on nothing there."""
    fields = () if ref.group.endswith(_SYNC_GROUPS) else fields_of(_content(manifest))
    stated = (value for key, value in fields if key.lower().endswith("namespace"))
    return {ref.namespace, *(each for each in stated if isinstance(each, str))}


def _content(manifest: Manifest) -> Manifest:
    return {key: value for key, value in manifest.items() if key not in _NOT_CONTENT}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif isinstance(value, dict):
        yield from _texts([each for key, each in value.items() if not _SELECTING_FIELD.search(key)])


def _in_annotation(ref: Ref, key: str, text: str) -> Iterator[Ref]:
    if (known := known_annotations().get(key)) and known.needs is not None and not known.moves:
        kind = known.needs or ref.kind
        try:
            yield from named(json.loads(text), kind, ref.namespace)
        except (ValueError, RecursionError):
            yield from _qualified([each.partition("@")[0] for each in text.split(",")], kind, ref.namespace)
    elif ref.kind not in _WITHOUT_REFERENCES and not key.endswith("last-applied-configuration"):
        yield from _called(text, ref.namespace, "")
        may_name = ref.kind == "Ingress" or (ref.group and _NAMING_ANNOTATION.search(key))
        if may_name and not is_descriptive(key):
            # Each controller has annotations of its own. Traefik writes `namespace-name@kubernetescrd`.
            yield from _qualified(re.split(r"[^\w./-]+", text), "", ref.namespace)
            for joined in re.findall(r"([a-z0-9-]{1,317})@kubernetescrd", text):
                cuts = (found.start() for found in re.finditer("-", joined))
                yield from (Ref("Middleware", joined[:cut], joined[cut + 1 :]) for cut in cuts)


def _in_custom_field(key: str, value: Any, namespace: str) -> Iterator[Ref]:
    if key == "gateways" and isinstance(value, list):
        yield from _qualified([str(each) for each in value if each != "mesh"], "Gateway", namespace)
    elif _REF_FIELD.fullmatch(key):
        yield from named(value, "Service" if key.lower().startswith("service") else "", namespace)
    else:
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str):
                yield from _called(each, namespace, key if _HOST_FIELD.search(key) else "")
            elif dig(each, "kind") or (dig(each, "key") and dig(each, "name")):
                yield from named(each, "", namespace)


def _qualified(names: list[str], kind: str, namespace: str) -> Iterator[Ref]:
    """From `name` or `namespace/name`."""
    for found in filter(None, (_NAME.fullmatch(each.strip()) for each in names)):
        yield Ref(kind, "" if is_cluster_scoped(kind) else found[1] or namespace, found[2])


def _called(text: str, namespace: str, key: str) -> Iterator[Ref]:
    return (Ref("Service", *address) for address in addresses_in(text, namespace, key))


class Reach(NamedTuple):
    selectors: list[Manifest]
    namespace_selectors: list[Manifest]


def scope_of(manifest: Manifest) -> Reach:
    """Which pods and namespaces a custom resource applies to, going by the selectors in it."""
    if (stored := dig(manifest, SUMMARY, "scope")) is not None:
        return Reach(*stored)
    scope = Reach([], [])
    for key, selector in _selectors(manifest.get("spec"), "") if ref_of(manifest).group else ():
        if "namespace" in key or key == "matchnames":
            scope.namespace_selectors.append(selector)
        elif any(selector.values()):
            scope.selectors.append(selector)
    return scope


def _selectors(value: Any, key: str) -> Iterator[tuple[str, Manifest]]:
    if isinstance(value, list) and _LISTS_NAMESPACES.search(key):
        if names := [each for each in value if isinstance(each, str) and _NAMESPACE.fullmatch(each)]:
            term = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}
            yield key, {"matchExpressions": [term]}
    elif isinstance(value, list):
        yield from (found for item in value for found in _selectors(item, key))
    elif isinstance(value, str) and _SELECTS.search(key) and "=" in value:
        with suppress(BadInput):
            # Calico quotes its values, and joins terms with `&&`.
            yield key, parse_selector(re.sub("['\"]", "", value).replace("&&", ","))
    elif is_selector(value) and (value or _SELECTS.search(key)):
        if all(each.get("operator") in _OPERATORS for each in value.get("matchExpressions") or ()):
            yield key, value
    elif isinstance(value, dict):
        if _SELECTS.search(key) and all(isinstance(each, str) for each in value.values()):
            yield key, {"matchLabels": value}
        for name, inner in value.items():
            if not _BESIDE_THE_POINT.search(str(name).lower()):
                is_selector_too = name == "labels" and key.endswith(("select", "selector", "match"))
                yield from _selectors(inner, f"{key}selector" if is_selector_too else str(name).lower())
