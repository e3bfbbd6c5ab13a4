"""What one object names: the objects that it needs, serves or routes to, and the Secret that it produces.

These decide what moves with a workload. `dependencies` adds what belongs to a cluster and never moves.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from evenkeel.graph.pods import account_name, account_of, config_sources, keys_read_from
from evenkeel.kinds.table import keys_where, kind_at, known_annotations, known_fields
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    entry_of,
    field_at,
    is_cluster_scoped,
    pod_spec,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.selectors import is_selector

Port = int | str

# Field names that many add-ons share, in lower case. Empty where the reference states its kind.
_CONVENTIONS = {
    r".*secret(name|ref|keyref|targetref|s)?|basicauth|username|password": "Secret",
    r".*configmap(name|ref|keyref|targetref|s)?": "ConfigMap",
    r"existingclaim": "PersistentVolumeClaim",
    r"serviceaccount(name|ref)?": "ServiceAccount",
    r"sourceref|chartref|valuesfrom|substitutefrom|roleref|extensionref": "",
}
_TARGETS = dict.fromkeys(("spec.scaleTargetRef", "spec.targetRef", "spec.targetRefs"), "Deployment")
_BINDINGS = ("RoleBinding", "ClusterRoleBinding")


def needed_by(ref: Ref, manifest: Manifest) -> Iterator[Ref]:
    """Refs have no group here, since few references give one."""
    entry = kind_at(ref.kind_key)
    if ref.kind == "Role":
        yield from _granted(ref, manifest)
    if entry.opaque:
        return
    yield from _named_at(manifest, entry.needs)
    for key, value in fields_of({key: value for key, value in manifest.items() if key != "metadata"}):
        kind = _kind_under(key)
        if kind is not None and not (kind == "Service" and entry.routes):
            yield from named(value, kind, ref.namespace)
    if (spec := pod_spec(manifest)) and account_name(spec) == "default":
        yield Ref("ServiceAccount", ref.namespace, "default")
    annotations = annotations_of(manifest)
    for key, text in annotations.items():
        if (known := known_annotations().get(key)) and known.needs and known.moves:
            yield from named(str(text).replace(" ", "").split(","), known.needs, ref.namespace)
    if ref.kind == "Service":
        configs = re.findall(r':\s*"([^"]+)"', str(dig(annotations, "cloud.google.com/backend-config")))
        yield from named(configs, "BackendConfig", ref.namespace)


def keys_needed_by(workload: Manifest) -> Iterator[tuple[Ref, str]]:
    """The ConfigMaps and Secrets that pods read, each with a key that it must have, or with none."""
    for ref, source, _ in config_sources(workload):
        keys = [] if source.get("optional") else keys_read_from(source)
        yield from ((ref, str(key)) for key in keys or [""])


def required_by_pods(workload: Manifest) -> Iterator[Ref]:
    """The objects without which its pods do not start."""
    if template := pod_template(workload):
        yield account_of(workload)
        yield from (ref for ref, source, _ in config_sources(workload) if not source.get("optional"))
        drivers = values_at(template, "spec.volumes.csi.driver")
        yield from (Ref("CSIDriver", "", str(driver)) for driver in drivers if driver)


def _granted(role: Ref, manifest: Manifest) -> Iterator[Ref]:
    """What a pod reads through the API is named nowhere but in its Role."""
    for rule in manifest.get("rules") or ():
        for resource, kind in (("configmaps", "ConfigMap"), ("secrets", "Secret")):
            if resource in dig(rule, "resources", default=()):
                yield from named(dig(rule, "resourceNames"), kind, role.namespace)


def bound_namespaces(ref: Ref, manifest: Manifest) -> set[str]:
    """Namespaces in which a binding covers every account."""
    subjects = manifest.get("subjects") or () if ref.kind in _BINDINGS else ()
    found = (re.fullmatch(r"system:serviceaccounts:(.+)", str(dig(each, "name"))) for each in subjects)
    return {match[1] for match in found if match}


def served_by(ref: Ref, manifest: Manifest) -> Iterator[Ref]:
    """What the object is there for, where it says so by name."""
    entry = kind_at(ref.kind_key)
    scaled = {entry.scales.target: "Deployment"} if entry.scales else {}
    yield from _named_at(manifest, _TARGETS | scaled | entry.serves)
    yield from backends_of(manifest)
    if ref.kind in _BINDINGS:
        for subject in named(manifest.get("subjects"), "ServiceAccount", ref.namespace):
            as_user = re.fullmatch(r"system:serviceaccount:([^:]+):(.+)", subject.name)
            yield Ref("ServiceAccount", as_user[1], as_user[2]) if as_user else subject
    elif ref.kind == "Secret":
        account = dig(manifest, "metadata", "annotations", "kubernetes.io/service-account.name")
        yield from named(account, "ServiceAccount", ref.namespace)


def backends_of(route: Manifest) -> Iterator[Ref]:
    """What a route sends requests to: Services, unless a backend states another kind."""
    if routes := entry_of(route).routes:
        yield from _named_at(route, dict.fromkeys(routes.backends, "Service"))


def _named_at(manifest: Manifest, kinds_by_path: Mapping[str, str]) -> Iterator[Ref]:
    home = ref_of(manifest).namespace
    for path, kind in kinds_by_path.items():
        for ref in named(values_at(manifest, path), kind, home):
            if ref.kind == "Service" and "." in ref.name:
                # A host name. That of a single pod has one more label in front: `db-0.db.shop.svc`.
                labels = ref.name.split(".")
                name, namespace, *_ = labels[1:] if labels[3:4] == ["svc"] else labels
                yield Ref("Service", namespace, name)
            else:
                yield ref


def produced_by(ref: Ref, manifest: Manifest) -> Ref | None:
    path = kind_at(ref.kind_key).produces
    return Ref("Secret", ref.namespace, str(field_at(manifest, path, ref.name))) if path else None


def secrets_written_by(ref: Ref, manifest: Manifest) -> list[Ref]:
    """As `produced_by`, with those that are written for a CSI mount or a Service's serving certificate."""
    names, annotations = values_at(manifest, "spec.secretObjects.secretName"), annotations_of(manifest)
    names += [name for key, name in annotations.items() if key.endswith("/serving-cert-secret-name")]
    return [*filter(None, [produced_by(ref, manifest)]), *named(names, "Secret", ref.namespace)]


def selector_of(ref: Ref, manifest: Manifest, of: str) -> Any:
    """The selector by which the object picks a `Pod` or a `Service`, in the structured form, or None."""
    if (selects := kind_at(ref.kind_key).selects) is None:
        selector = dig(manifest, "spec", "podSelector")
        return selector if of == "Pod" and ref.group and is_selector(selector) else None
    if selects.of != of:
        return None
    selector = field_at(manifest, selects.selector, {} if selects.when_absent == "all" else None)
    if selects.plain:
        return {"matchLabels": selector} if selector or selects.when_absent == "all" else None
    return selector


def pod_selector(ref: Ref, manifest: Manifest) -> Any:
    return selector_of(ref, manifest, "Pod")


@lru_cache(maxsize=4096)
def _kind_under(key: object) -> str | None:
    """The kind that a field of this name refers to; empty where the reference gives its own."""
    name = str(key).lower()
    if (known := known_fields().get(name)) and known.moves:
        return known.needs
    return next((kind for names, kind in _CONVENTIONS.items() if re.fullmatch(names, name)), None)


def fields_of(value: Any) -> list[tuple[Any, Any]]:
    found: list[tuple[Any, Any]] = []
    pending = [value]
    # It grows as it is walked.
    for each in pending:
        if type(each) is dict:
            found += _cluster_template(each) if "clusterScope" in each else each.items()
            pending += each.values()
        elif type(each) is list:
            pending += each
    return found


def _cluster_template(reference: Manifest) -> list[tuple[Any, Any]]:
    """Argo Rollouts says in a second field that `templateName` is that of a cluster-wide kind."""
    renamed = {"templateName": "clusterTemplateName"} if reference["clusterScope"] is True else {}
    return [(renamed.get(key, key), value) for key, value in reference.items()]


def named(value: Any, kind: str, namespace: str) -> Iterator[Ref]:
    for each in value if isinstance(value, list) else [value]:
        name = each if isinstance(each, str) else dig(each, "name")
        if isinstance(name, str):
            its_kind = str(dig(each, "kind", default=kind))
            its_namespace = "" if is_cluster_scoped(its_kind) else dig(each, "namespace", default=namespace)
            yield Ref(its_kind, str(its_namespace), name)


def route_kinds() -> list[str]:
    """The `Ref.kind_key` of every kind of route."""
    return keys_where(lambda kind: kind.routes)


def is_route(ref: Ref) -> bool:
    return kind_at(ref.kind_key).routes is not None


def is_entrance(manifest: Manifest) -> bool:
    """Whether it is a route for callers outside the cluster, and not one that steers calls in a mesh."""
    if (routes := entry_of(manifest).routes) is None:
        return False
    parents = [dig(each, "kind", default=each) for each in values_at(manifest, routes.parents)]
    return any(each not in routes.inner_parents for each in parents) if parents else routes.entrance


def ingress_class(ingress: Manifest) -> str:
    """By the field, or by the annotation that came before it. Empty for the cluster's default."""
    annotated = annotations_of(ingress).get("kubernetes.io/ingress.class")
    return str(dig(ingress, "spec", "ingressClassName") or annotated or "")


def hosts_of(manifest: Manifest) -> list[str]:
    """The hosts that a route serves. Empty if it serves any host, or if the object is no route."""
    routes = entry_of(manifest).routes
    return [str(host) for host in values_at(manifest, *routes.hosts) if host] if routes else []


def services_behind(route: Manifest) -> set[Ref]:
    """A backend of another kind, such as a ServiceImport, counts as the Service of its name."""
    return {each._replace(kind="Service") for each in backends_of(route)}


def target_ports(service: Manifest) -> dict[Port, str]:
    """The ports of its pods that a Service sends to, each with the Service's own name for it."""
    ports = (
        (dig(each, "targetPort") or dig(each, "port"), each) for each in values_at(service, "spec.ports")
    )
    return {to: str(dig(each, "name")) for to, each in ports if isinstance(to, int | str)}
