"""Parses leeway's reports and webhook incidents. The planner confirms them against cluster state."""

from datetime import UTC, datetime, timedelta
from typing import Any

from evenkeel.model.base import show_duration
from evenkeel.model.documents import validate
from evenkeel.model.errors import BadInput
from evenkeel.model.reports import SCHEMA_VERSION, LeewayReport


def parse_leeway(data: Any, where: str) -> LeewayReport:
    version = data.get("schema_version") if isinstance(data, dict) else None
    if version != SCHEMA_VERSION:
        raise BadInput(
            f"{where}: schema_version is {str(version)[:80]!r}, and this evenkeel reads {SCHEMA_VERSION!r}. "
            "Upgrade evenkeel, or make the report with a leeway that writes that version."
        )
    if "clusters" not in data:
        raise BadInput(f"{where}: has no `clusters`. Pass the whole output of `leeway report`.")
    return validate(LeewayReport, {**data, "where": where}, where)


def parse_incident(data: Any, where: str = "leeway incident") -> LeewayReport:
    """Convert what `leeway watch` posts for an incident into a report of that one finding."""
    if not isinstance(data, dict) or not isinstance(data.get("cluster"), str) or not data["cluster"]:
        raise BadInput(f"{where}: names no `cluster`. Start `leeway watch` with --cluster-name.")
    findings = {
        key: [data[field]]
        for field, key in (("leeway_finding", "topology_findings"), ("leeway_rank_finding", "rank_findings"))
        if data.get(field)
    }
    if not findings:
        raise BadInput(f"{where}: has neither `leeway_finding` nor `leeway_rank_finding`.")
    # An incident's own `source` names the sender, not the cluster, so it is left out.
    cluster = {"cluster": data["cluster"], "status": "ok", **findings}
    report = {"generated_at": data.get("last_seen"), "clusters": [cluster], "incident": True, "where": where}
    return validate(LeewayReport, report, where)


def generated_at(report: LeewayReport) -> datetime | None:
    time = report.generated_at
    return time.replace(tzinfo=UTC) if time and not time.tzinfo else time


def require_fresh(report: LeewayReport, now: datetime, limit: timedelta | None) -> None:
    if limit is None:
        return
    allowed = f"policy.max_report_age is {show_duration(limit)}"
    if (time := generated_at(report)) is None:
        raise BadInput(f"{report.where}: has no `generated_at`, so its age is unknown, and {allowed}.")
    if now - time > limit:
        raise BadInput(
            f"{report.where}: is {show_duration(now - time)} old, and {allowed}. Run `leeway report` again."
        )
