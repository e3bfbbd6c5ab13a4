"""Short digests of an object's settings, so that live and declared can be compared without keeping values.

What is read from a cluster carries them under `SUMMARY`. For any other object they are computed. Fields at
the API server's default are left out, so both give the same result.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evenkeel.graph.pods import account_name, containers_by_name, containers_of
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Manifest,
    annotations_of,
    dig,
    entry_of,
    field_at,
    is_descriptive,
    is_harmless,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.quantity import parse_quantity

SUMMARY = "evenkeel"
"""The top-level field for what is kept in place of dropped values: digests, references and key names."""

_DEFAULTS: dict[str, object] = {
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "enableServiceLinks": True,
    "protocol": "TCP",
    "scheme": "HTTP",
    "path": "/",
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
    "defaultMode": 0o644,
    "expirationSeconds": 3600,
    "apiVersion": "v1",
    "divisor": "0",
    "volumeMode": "Filesystem",
    "apiGroup": "rbac.authorization.k8s.io",
    "minReplicas": 1,
    "concurrencyPolicy": "Allow",
    "type": "ClusterIP",
}
# The server derives these from other fields.
_DERIVED = {"imagePullPolicy", "pullPolicy", "serviceAccount", "resizePolicy", "creationTimestamp"}
_MAY_BE_FALSE = {
    *("automountServiceAccountToken", "enableServiceLinks", "allowPrivilegeEscalation", "hostUsers"),
    *("runAsUser", "runAsGroup", "fsGroup", "terminationGracePeriodSeconds"),
}
# Reloader sets these in the cluster, to restart pods.
_RESTART_VARIABLES = "STAKATER_"
SERVICE_ENTRY = "ServiceEntry.networking.istio.io"
DNS_NAMESPACES = ("kube-system", "openshift-dns")
_DOMAIN = re.compile(r"(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,63}(?![\w-])")
# A server block may be for a domain of one label, such as `consul:53 {`.
_ZONE = re.compile(r"^[ \t]*([a-z]{2,63})\.?:53\b", re.MULTILINE)
# Controllers write durations back in another form, and shift weights during a release.
_REWRITTEN = re.compile(
    r"interval|duration|timeout|period|before|after|ttl|^weight$|^caBundle$", re.IGNORECASE
)


def digest(value: object, size: int = 2) -> str:
    """A hash, by default of 16 bits: enough to notice a change, and too few to recover a token from."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def digests_of(manifest: Manifest) -> dict[str, str]:
    """A digest of each value, by its place, such as `app.env.MODE`. An image stands for itself."""
    if (stored := dig(manifest, SUMMARY, "digests")) is not None:
        return dict(stored)
    found = {place: digest(value) for place, value in _settings(manifest) if value is not None}
    containers = containers_by_name(manifest)
    return found | {f"{name}.image": str(each.get("image")) for name, each in containers.items()}


def keys_of(manifest: Manifest) -> set[str] | None:
    """The key names of a ConfigMap or Secret. None for a Secret that was read without them."""
    holders = [dig(manifest, field) for field in ("data", "binaryData", "stringData")]
    known = [each for each in (*holders, dig(manifest, SUMMARY, "keys")) if each is not None]
    if not known and manifest.get("kind") != "ConfigMap":
        return None
    return {str(key) for each in known for key in each}


def is_default(manifest: Manifest, key: str, value: object) -> bool:
    """Whether the API server gives the object's fields of this name that value."""
    if key != "imagePullPolicy":
        return value is not None and value == _DEFAULTS.get(key)
    images = (str(each.get("image")) for each in containers_by_name(manifest).values())
    return value == "IfNotPresent" and all(re.search(r":(?!latest$)[^/]+$", each) for each in images)


def without_defaults(value: Any, key: str = "") -> Any:
    """The value without its fields that hold a default, or None if nothing else is left."""
    if isinstance(value, dict):
        inner = {name: without_defaults(each, name) for name, each in value.items() if name not in _DERIVED}
        if key in ("requests", "limits"):
            inner = {name: _quantity(each) for name, each in value.items()}
        kept = {str(name): each for name, each in inner.items() if each is not None}
        # An empty selector selects everything, unlike a missing one.
        return kept or ({} if key in ("podSelector", "namespaceSelector") else None)
    if isinstance(value, list):
        return [without_defaults(each) for each in value] or None
    if key in ("sizeLimit", "divisor") and value is not None:
        value = _quantity(value)
    is_unset = value == _DEFAULTS.get(key) or (not value and key not in _MAY_BE_FALSE)
    return None if is_unset else value


def _quantity(value: object) -> str:
    with suppress(BadInput):
        value = parse_quantity(value)
    return str(value)


def _settings(manifest: Manifest) -> Iterator[tuple[str, Any]]:
    kind = str(manifest.get("kind"))
    for path in entry_of(manifest).compare:
        if path == "metadata.annotations":
            yield from _annotation_settings(manifest)
        else:
            place = path.removeprefix("spec.")
            yield place, without_defaults(field_at(manifest, path), place)
    if kind == "HelmRelease":
        yield "chart.version", str(dig(manifest, "spec", "chart", "spec", "version", default="*"))
    elif kind == "ConfigMap":
        for field in ("data", "binaryData"):
            yield from ((f"data.{key}", str(text)) for key, text in dig(manifest, field, default={}).items())
    elif kind not in ("Pod", "ReplicaSet") and (template := pod_template(manifest)):
        yield from _pod_settings(template["spec"])
        # A label without a domain may be what a policy selects. A Job's controller adds two of its own.
        for key, text in labels_of(template).items():
            if not (is_descriptive(key) and "/" in key) and key not in ("controller-uid", "job-name"):
                yield f"labels.{key}", str(text)
        yield from _annotation_settings(template)
    elif kind == "Service":
        yield "ports", sorted(str(dig(each, "port")) for each in dig(manifest, "spec", "ports", default=()))


def _annotation_settings(holder: Manifest) -> Iterator[tuple[str, str]]:
    annotations = annotations_of(holder).items()
    return ((f"annotations.{key}", str(text)) for key, text in annotations if not is_descriptive(key))


def _pod_settings(spec: Manifest) -> Iterator[tuple[str, Any]]:
    yield "serviceAccountName", account_name(spec)
    for field in spec.keys() - {"containers", "initContainers", "serviceAccountName", "restartPolicy"}:
        yield field, None if field in _DERIVED else without_defaults(spec[field], field)
    for container in containers_of(spec):
        name = container.get("name")
        for field in container.keys() - _DERIVED - {"name", "image", "env"}:
            yield f"{name}.{field}", without_defaults(container[field], field)
        for variable in container.get("env") or ():
            if not str(variable.get("name")).startswith(_RESTART_VARIABLES):
                value = without_defaults(variable.get("valueFrom")) or str(dig(variable, "value", default=""))
                yield f"{name}.env.{variable.get('name')}", value


def domains_of(manifest: Manifest) -> set[str]:
    """Digests of the domains that a cluster's DNS has rules for, or that a mesh lets pods reach."""
    ref = ref_of(manifest)
    is_dns = ref.kind == "ConfigMap" and ref.namespace in DNS_NAMESPACES and "dns" in ref.name
    if not is_dns and ref.kind_key != SERVICE_ENTRY:
        return set()
    if (stored := dig(manifest, SUMMARY, "domains")) is not None:
        return set(stored)
    texts = (*dig(manifest, "data", default={}).values(), *dig(manifest, "spec", "hosts", default=()))
    text = "\n".join(map(str, texts)).lower().replace("*.", " ")
    return {domain_digest(each) for each in (*_DOMAIN.findall(text), *_ZONE.findall(text))}


def domains_in(text: str) -> set[str]:
    """Each host name in the text, with the domains above it."""
    hosts = (each.split(".") for each in _DOMAIN.findall(text.lower()))
    return {".".join(labels[start:]) for labels in hosts for start in range(len(labels))}


def domain_digest(domain: str) -> str:
    return digest(domain, size=6)


def leaves_of(manifest: Manifest) -> dict[str, str]:
    """A digest of each value in a companion's spec, by place, such as `spec.rules[0].host`.

    The server's defaults for a custom kind are not known, so callers compare only what the repo states.
    Empty for a kind that never moves without a question.
    """
    if (stored := dig(manifest, SUMMARY, "leaves")) is not None:
        return dict(stored)
    ref, spec = ref_of(manifest), dig(manifest, "spec", default={})
    if ref.kind_key == "Service":
        ports = ((dig(each, "port"), dig(each, "targetPort")) for each in spec.get("ports") or ())
        return {f"spec.ports[{port}].targetPort": digest(str(target or port)) for port, target in ports}
    # Of a custom resource in an older snapshot, only a few fields are left.
    is_whole = ref.kind_key == "Ingress" or (ref.group and is_harmless(ref, ()) and SUMMARY not in manifest)
    return dict(_leaves(spec, "spec")) if is_whole else {}


def _leaves(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from () if _REWRITTEN.search(key) else _leaves(inner, f"{place}.{key}")
    elif isinstance(value, list) and value:
        yield place, str(len(value))
        for index, item in enumerate(value):
            yield from _leaves(item, f"{place}[{index}]")
    # A variable that a Secret sets is left as written.
    elif value and "${" not in str(value):
        yield place, digest(str(value))


def spec_digest(manifest: Manifest) -> str:
    """A digest that tells two live custom resources of one name apart. Older snapshots have none."""
    if SUMMARY in manifest or "spec" not in manifest:
        return str(dig(manifest, SUMMARY, "spec", default=""))
    return digest(manifest["spec"])


def are_different(one: Manifest | None, other: Manifest | None) -> bool:
    ours, theirs = (each and spec_digest(each) for each in (one, other))
    return bool(ours and theirs and ours != theirs)
