"""A finding with what could be done about it, and how exposed its workload is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from evenkeel.model.drift import Finding
from evenkeel.model.objects import Ref
from evenkeel.planning.drift.causes import Cause, Remedy


@dataclass(frozen=True)
class Advice:
    finding: Finding
    """A recommendation, until the remedy has been edited, proved and checked."""
    remedy: Remedy | None = None
    exposure: tuple[float, int] = (0, 0)
    """The share of the running pods that one zone's failure would take, and the pods then not running."""

    def withheld(self, reason: str) -> "Advice":
        response = f"{self.finding.response} Nothing is changed: {reason.rstrip('.')}."
        return replace(self, finding=self.finding.model_copy(update={"response": response}), remedy=None)

    def disputed(self, reason: str, instead: Cause | None = None) -> "Advice":
        """The reported cause's response is dropped: it may be the wrong one."""
        update: dict[str, str | None] = {"response": f"Not confirmed, so nothing is changed: {reason}."}
        if instead:
            update = {"response": f"{update['response']} {instead.response}", "category": instead.category}
        return replace(self, finding=self.finding.model_copy(update=update), remedy=None)

    def citing(self, line: str) -> "Advice":
        return replace(
            self, finding=self.finding.model_copy(update={"evidence": (*self.finding.evidence, line)})
        )


def advise(
    cluster: str,
    subject: Ref,
    cause: Cause,
    *,
    running: Mapping[str, int] | None = None,
    pending: int = 0,
    usable_zones: int | None = None,
    evidence: Iterable[str] = (),
) -> Advice:
    radius, exposure = "", (0.0, pending)
    if running and (total := sum(running.values())):
        zone = max(sorted(running), key=running.__getitem__)
        radius = f"{running[zone]}/{total} running in {zone} ({running[zone] / total:.0%})"
        if usable_zones is not None and usable_zones < 2:
            radius += "; no other zone is usable, so this is not a measure of drift"
        else:
            exposure = (running[zone] / total, running[zone] + pending)
    finding = Finding(
        cluster=cluster,
        subject=subject,
        category=cause.category,
        action="recommend",
        cause=cause.name,
        blast_radius=radius,
        pending=pending,
        evidence=tuple(dict.fromkeys(filter(None, evidence))),
        response=cause.response,
    )
    return Advice(finding, cause.remedy, exposure)


def ranked(advice: Iterable[Advice]) -> list[Advice]:
    """The most exposed first. Severity plays no part: it says where the expectation came from."""
    return sorted(
        advice,
        key=lambda each: (-each.exposure[0], -each.exposure[1], each.finding.cluster, each.finding.subject),
    )
