"""The second half of a staged move: the source lets go only once the copy on the target is ready."""

from collections.abc import Iterator

from evenkeel.checks.host.replicas import hpa_of, whole
from evenkeel.checks.host.rules import Hearing
from evenkeel.model.objects import Manifest, condition, dig
from evenkeel.model.verdict import Remark

WAIT = "Wait until it is ready there, then recheck."


def copy_is_ready(hearing: Hearing) -> Iterator[Remark]:
    target, workload = hearing.target, hearing.workload
    if not (live := target.live(workload)):
        yield from target.lacks("arrived", workload.kind_key, f"{workload} yet", WAIT)
    elif problem := _problem(hearing, live):
        yield Remark("red", "arrived", f"{workload} on {target.name} {problem}. {WAIT}")
    elif workload.group:
        text = f"{workload} is on {target.name}, but evenkeel cannot tell its health. Is it ready?"
        yield Remark("unknown", "arrived", text)
    else:
        yield Remark("note", "arrived", f"{workload} is ready on {target.name}.")


def _problem(hearing: Hearing, live: Manifest) -> str:
    kind, status = hearing.workload.kind, dig(live, "status", default={})
    generation = dig(live, "metadata", "generation")
    if dig(live, "metadata", "deletionTimestamp"):
        return "is being deleted"
    if generation is not None and whole(status.get("observedGeneration"), generation) < generation:
        return "has a change that its controller has not seen yet"
    if kind in ("HelmRelease", "Pod"):
        return "" if condition(live, "Ready") == "True" else "is not ready"
    if kind in ("Job", "CronJob") or hearing.workload.group:
        return "has failed" if condition(live, "Failed") == "True" else ""
    if kind == "DaemonSet":
        ready, wanted = whole(status.get("numberReady"), 0), whole(status.get("desiredNumberScheduled"), 1)
    else:
        ready, wanted = whole(status.get("readyReplicas"), 0), whole(dig(live, "spec", "replicas"), 1)
        declared = dig(hpa_of(hearing.case), "spec", "minReplicas") or dig(
            hearing.case.arriving, "spec", "replicas"
        )
        wanted = max(wanted, whole(declared, 1))
    return f"has {ready} of {wanted} replicas ready" if ready < wanted else ""
