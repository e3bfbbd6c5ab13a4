"""The causes of zone skew, each with its category and its right response."""

from dataclasses import dataclass
from typing import Literal

from evenkeel.model.drift import Category
from evenkeel.model.leeway import LeewayFinding

Remedy = Literal["unpin", "spread", "move"]


@dataclass(frozen=True)
class Cause:
    name: str
    category: Category | None
    response: str
    """What a person should do."""
    remedy: Remedy | None = None
    """What evenkeel can do in their place, once the cause is confirmed."""


PIN = Cause(
    "constraint_ignored", "scheduling", "Widen or remove the zone pin, which defeats the spread.", "unpin"
)
NO_SPREAD = Cause("no_spread_constraint", "scheduling", "Add a spread constraint on the zone.", "spread")
RESTART = Cause(
    "constraint_ignored",
    "scheduling",
    "The template already asks for a spread. Restart the rollout, so that the pods are placed again.",
)
VOLUME = Cause(
    "volume_pinning",
    "volume",
    "Use regional storage, or migrate the data. A hard spread would leave pods Pending.",
)
SHORTFALL = Cause(
    "domain_capacity_shortfall",
    "capacity",
    "Add nodes to the zones that lack room, or make the requests smaller. Leave the constraint as it is.",
    "move",
)
TAINT = Cause(
    "taint_exclusion", "capacity", "Uncordon the zone's nodes, or add a toleration for their taint."
)
OUTAGE = Cause(
    "domain_outage", "capacity", "The zone has an outage. No edit to a workload helps until it ends."
)
POOL = Cause(
    "selector_confined",
    "node-pool",
    "Give its node pool more zones. Widening or spreading would leave pods Pending.",
)
ONE_ZONE = Cause(
    "one_zone", "node-pool", "The cluster has one zone, so nothing can spread. Add nodes in another."
)
CHOSEN = Cause(
    "affinity",
    "scheduling",
    "Its own placement rules leave its pods together. Change them if it should outlast a zone's failure.",
)

_BY_NAME = {cause.name: cause for cause in (VOLUME, SHORTFALL, TAINT, OUTAGE, POOL)}
_CONFLICT = "conflicting nodeAffinity/nodeSelector"


def reported_cause(finding: LeewayFinding) -> Cause:
    remediation = finding.remediation.kind
    if remediation == "platform_managed":
        return passed_on(finding)
    if finding.cause == "constraint_ignored":
        if any(line.startswith(_CONFLICT) for line in (*finding.intent.evidence, *finding.factors)):
            return PIN if remediation in ("manifest_patch", "rollout_restart", "") else passed_on(finding)
        if remediation == "rollout_restart":
            return RESTART
    if (finding.cause, finding.intent.source, remediation) == (
        "unknown",
        "cluster-default-assumed",
        "manifest_patch",
    ):
        return NO_SPREAD
    return _BY_NAME.get(finding.cause) or passed_on(finding)


def passed_on(finding: LeewayFinding) -> Cause:
    return Cause(finding.cause, None, finding.remediation.summary or "The report suggests nothing.")
