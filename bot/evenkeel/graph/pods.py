"""What a pod spec names, and what it reserves by the scheduler's arithmetic. Nothing here adds defaults."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evenkeel.model.objects import Manifest, Ref, dig, labels_of, pod_spec, pod_template, ref_of, values_at
from evenkeel.model.quantity import amount
from evenkeel.model.selectors import expression_holds

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage")
SHARED_ACCESS = frozenset({"ReadWriteMany", "ReadOnlyMany"})
"""The access modes with which several nodes can mount one volume."""
_CONFIG_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}

Resources = dict[str, int]


def pod_labels(workload: Manifest) -> dict[str, str]:
    return labels_of(pod_template(workload) or {})


def is_terminating(manifest: Manifest) -> bool:
    return bool(dig(manifest, "metadata", "deletionTimestamp"))


def claim_names(spec: Manifest) -> set[str]:
    """The PersistentVolumeClaims that it mounts by name, so not those made for each pod."""
    names = (dig(volume, "persistentVolumeClaim", "claimName") for volume in spec.get("volumes") or ())
    return {str(name) for name in names if name}


def node_terms(spec: Manifest) -> list[Manifest]:
    """The required node affinity, as terms of which a node must match one."""
    terms: list[Manifest] = dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=[])
    return terms


def matches_a_term(terms: Iterable[Manifest], node: Manifest) -> bool:
    """A term that demands nothing matches no node."""
    labels, fields = labels_of(node), {"metadata.name": node["metadata"]["name"]}
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(expression_holds(each, labels) for each in term.get("matchExpressions") or ())
        and all(expression_holds(each, fields) for each in term.get("matchFields") or ())
        for term in terms
    )


def tolerates(toleration: Manifest, taint: Mapping[str, str]) -> bool:
    operator = toleration.get("operator") or "Equal"
    same_value = (toleration.get("value") or "") == (taint.get("value") or "")
    return all(toleration.get(part) in (None, "", taint.get(part)) for part in ("key", "effect")) and (
        operator == "Exists" or (operator == "Equal" and same_value)
    )


def account_name(spec: Manifest) -> str:
    return str(spec.get("serviceAccountName") or spec.get("serviceAccount") or "default")


def account_of(workload: Manifest) -> Ref:
    return Ref("ServiceAccount", ref_of(workload).namespace, account_name(pod_spec(workload)))


def config_sources(workload: Manifest) -> Iterator[tuple[Ref, Manifest, str]]:
    """Each ConfigMap or Secret that pods read, the field that names it, and the variable that it sets."""
    spec, namespace = pod_spec(workload), ref_of(workload).namespace
    holders = []
    for container in containers_of(spec):
        holders += [(dig(each, "valueFrom"), str(dig(each, "name"))) for each in container.get("env") or ()]
        holders += [(each, "") for each in container.get("envFrom") or ()]
    holders += [(each, "") for each in values_at(spec, "volumes", "volumes.projected.sources")]
    for holder, variable in holders:
        for field in _CONFIG_FIELDS.keys() & (holder if isinstance(holder, dict) else ()):
            if isinstance(source := holder[field], dict):
                name = str(source.get("name") or source.get("secretName"))
                yield Ref(_CONFIG_FIELDS[field], namespace, name), source, variable


def keys_read_from(source: Manifest) -> list[Any]:
    """Empty where one of `config_sources` takes every key."""
    return [source["key"]] if "key" in source else [dig(each, "key") for each in source.get("items") or ()]


def amounts(quantities: Mapping[str, Any] | None) -> Resources:
    return {name: amount(name, value) for name, value in (quantities or {}).items()}


def as_quantities(resources: Resources) -> dict[str, str | int]:
    return {name: f"{value}m" if name == "cpu" else value for name, value in resources.items()}


def add_into(total: Resources, more: Mapping[str, int], times: int = 1) -> None:
    for name, value in more.items():
        total[name] = total.get(name, 0) + value * times


def raise_to(total: Resources, floor: Mapping[str, int]) -> None:
    for name, value in floor.items():
        total[name] = max(value, total.get(name, 0))


def containers_of(spec: Manifest) -> list[Manifest]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def containers_by_name(workload: Manifest | None) -> dict[str, Manifest]:
    found = values_at(pod_template(workload or {}), "spec.initContainers", "spec.containers")
    return {str(each.get("name")): each for each in found if isinstance(each, dict)}


def pod_request(spec: Manifest, field: str = "requests") -> Resources:
    """The effective `requests` (or `limits`) of a pod spec, with init containers, sidecars and overhead."""
    total: Resources = {}
    # Spelled out, since it runs for every pod of a cluster.
    for container in spec.get("containers") or ():
        if (resources := container.get("resources")) and (quantities := resources.get(field)):
            for name, value in quantities.items():
                total[name] = total.get(name, 0) + amount(name, value)
    if "initContainers" not in spec and "resources" not in spec and "overhead" not in spec:
        return total
    sidecars: Resources = {}
    peak: Resources = {}
    for container in spec.get("initContainers") or ():
        need = amounts(dig(container, "resources", field))
        if container.get("restartPolicy") == "Always":
            add_into(total, need)
            add_into(sidecars, need)
            continue
        add_into(need, sidecars)
        raise_to(peak, need)
    raise_to(total, peak)
    total.update(amounts(dig(spec, "resources", field)))
    overhead = amounts(spec.get("overhead"))
    # Overhead raises a limit only where there is one.
    add_into(total, overhead if field == "requests" else {n: v for n, v in overhead.items() if total.get(n)})
    return total


def held_by(pod: Manifest) -> Resources:
    """What a live pod reserves. While it is resized in place, that is the larger of its old and new size."""
    spec, status = pod.get("spec") or {}, pod.get("status") or {}
    total = _held_by_containers(spec, status)
    # A DRA claim may take CPU or memory of the node, beside what the containers request.
    for claim in status.get("nodeAllocatableResourceClaimStatuses") or ():
        for each in (*(claim.get("mapping") or ()), *(claim.get("overhead") or ())):
            times = {"quantity": 1, "perPod": 1, "perContainer": len(claim.get("containers") or ())}
            for field, count in times.items():
                add_into(total, amounts({each["name"]: each.get(field) or 0}), count)
    if "resources" in status or "allocatedResources" in status:
        for size in (dig(status, "resources", "requests"), status.get("allocatedResources")):
            raise_to(total, amounts(size))
    return total


def _held_by_containers(spec: Manifest, status: Manifest) -> Resources:
    granted: dict[str, Resources] = {}
    for kind, reports in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
        for report in status.get(reports) or ():
            if "resources" not in report and "allocatedResources" not in report:
                continue
            name, asked = report.get("name"), None
            for container in spec.get(kind) or ():
                if container.get("name") == name:
                    asked = (container.get("resources") or {}).get("requests")
                    break
            for size in ((report.get("resources") or {}).get("requests"), report.get("allocatedResources")):
                if size and size != asked:
                    raise_to(granted.setdefault(name, amounts(asked)), amounts(size))
    if not granted:
        return pod_request(spec)

    def resized(container: Manifest) -> Manifest:
        if (size := granted.get(container.get("name", ""))) is None:
            return container
        return {**container, "resources": {"requests": as_quantities(size)}}

    lists = {
        kind: [resized(each) for each in spec.get(kind) or ()] for kind in ("containers", "initContainers")
    }
    return pod_request(spec | lists)


def holds_room(pod: Manifest) -> bool:
    return (pod.get("status") or {}).get("phase") not in ("Succeeded", "Failed")


def default_sizes(limit_range: Manifest) -> dict[str, Manifest]:
    """The `requests` and `limits` that it gives a container. The API server derives those that it omits."""
    found: dict[str, Manifest] = {"requests": {}, "limits": {}}
    for item in dig(limit_range, "spec", "limits", default=()):
        if item.get("type") == "Container":
            limits = (item.get("max") or {}) | (item.get("default") or {})
            found["limits"] |= limits
            found["requests"] |= (item.get("min") or {}) | limits | (item.get("defaultRequest") or {})
    return found
