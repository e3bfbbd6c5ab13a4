"""What a pod spec names, and what it reserves by the scheduler's arithmetic. Nothing here adds defaults."""

from collections.abc import Mapping
from typing import Any

from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.quantity import amount

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
SHARED_ACCESS = frozenset({"ReadWriteMany", "ReadOnlyMany"})
"""The access modes with which several nodes can mount one volume."""
Resources = dict[str, int]


def claim_names(spec: Manifest) -> set[str]:
    """The PersistentVolumeClaims that it mounts by name, so not those made for each pod."""
    names = (dig(volume, "persistentVolumeClaim", "claimName") for volume in spec.get("volumes") or ())
    return {str(name) for name in names if name}


def node_terms(spec: Manifest) -> list[Manifest]:
    """The required node affinity, as terms of which a node must match one."""
    terms: list[Manifest] = dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=[])
    return terms


def tolerates(toleration: Manifest, taint: Mapping[str, str]) -> bool:
    operator = toleration.get("operator") or "Equal"
    same_value = (toleration.get("value") or "") == (taint.get("value") or "")
    return all(toleration.get(part) in (None, "", taint.get(part)) for part in ("key", "effect")) and (
        operator == "Exists" or (operator == "Equal" and same_value)
    )


def account_name(spec: Manifest) -> str:
    return str(spec.get("serviceAccountName") or spec.get("serviceAccount") or "default")


def account_of(workload: Manifest) -> Ref:
    spec = dig(pod_template(workload), "spec", default={})
    return Ref("ServiceAccount", ref_of(workload).namespace, account_name(spec))


def amounts(quantities: Mapping[str, Any] | None) -> Resources:
    return {name: amount(name, value) for name, value in (quantities or {}).items()}


def add_into(total: Resources, more: Mapping[str, int], times: int = 1) -> None:
    for name, value in more.items():
        total[name] = total.get(name, 0) + value * times


def raise_to(total: Resources, floor: Mapping[str, int]) -> None:
    for name, value in floor.items():
        total[name] = max(value, total.get(name, 0))


def containers_of(spec: Manifest) -> list[Manifest]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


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
        requests = {name: f"{value}m" if name == "cpu" else value for name, value in size.items()}
        return {**container, "resources": {"requests": requests}}

    lists = {
        kind: [resized(each) for each in spec.get(kind) or ()] for kind in ("containers", "initContainers")
    }
    return pod_request(spec | lists)


def holds_room(pod: Manifest) -> bool:
    return (pod.get("status") or {}).get("phase") not in ("Succeeded", "Failed")
