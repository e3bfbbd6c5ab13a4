"""What a pod reserves, by the scheduler's arithmetic. Defaulting and admission are the caller's job."""

from collections.abc import Mapping
from typing import Any

from evenkeel.model.objects import Manifest, dig
from evenkeel.model.quantity import amount

Resources = dict[str, int]


def amounts(quantities: Mapping[str, Any] | None) -> Resources:
    return {name: amount(name, value) for name, value in (quantities or {}).items()}


def add_into(total: Resources, more: Mapping[str, int], times: int = 1) -> None:
    for name, value in more.items():
        total[name] = total.get(name, 0) + value * times


def pod_request(spec: Manifest, field: str = "requests") -> Resources:
    """The effective `requests` (or `limits`) of a pod spec, with init containers, sidecars and overhead."""
    total: Resources = {}
    for container in spec.get("containers") or ():
        add_into(total, amounts(dig(container, "resources", field)))
    sidecars: Resources = {}
    peak: Resources = {}
    for container in spec.get("initContainers") or ():
        need = amounts(dig(container, "resources", field))
        if container.get("restartPolicy") == "Always":
            add_into(total, need)
            add_into(sidecars, need)
            continue
        add_into(need, sidecars)
        peak.update({name: value for name, value in need.items() if value > peak.get(name, 0)})
    total.update({name: value for name, value in peak.items() if value > total.get(name, 0)})
    total.update(amounts(dig(spec, "resources", field)))
    overhead = amounts(spec.get("overhead"))
    # Overhead raises a limit only where there is one.
    add_into(total, overhead if field == "requests" else {n: v for n, v in overhead.items() if total.get(n)})
    return total


def holds_room(pod: Manifest) -> bool:
    return dig(pod, "status", "phase") not in ("Succeeded", "Failed")
