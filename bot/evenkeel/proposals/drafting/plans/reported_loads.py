"""Which clusters the capacity reports point to. They never decide a move: cluster state does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from evenkeel.fleet.workspace import Workspace
from evenkeel.model.base import show_duration
from evenkeel.model.capacity import CapacityReport, Reading
from evenkeel.model.cluster import Fleet
from evenkeel.model.config import Config
from evenkeel.model.decision import Question
from evenkeel.model.errors import BadInput, nearest
from evenkeel.model.verdict import stable_id
from evenkeel.model.wording import listed
from evenkeel.planning.loads import load_of, shares
from evenkeel.reports.cluster_names import match_cluster


@dataclass(frozen=True)
class ReportedLoads:
    readings: dict[str, Reading] = field(default_factory=dict)
    """The newest for each cluster."""
    alerted: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def above(self, high: float) -> frozenset[str]:
        full = (name for name, reading in self.readings.items() if _peak(reading) > high)
        return frozenset((*full, *self.alerted))


def reported_loads(reports: Sequence[CapacityReport], ws: Workspace) -> ReportedLoads:
    reported, now = ReportedLoads(), ws.clock()
    for report in reports:
        reported.notes.extend(report.notes)
        unnamed = []
        for reading in report.readings:
            _refuse_if_old(report, reading, ws.config, now)
            if reading.cluster is None:
                name = _by_nodes(report, reading, ws.clusters(ws.config.clusters), reported)
            elif (name := match_cluster(reading.cluster, ws.config)) is None:
                unnamed.append(reading)
            if name and reading.alerted:
                reported.alerted.add(name)
            elif name and (name not in reported.readings or _newer(reading, reported.readings[name], now)):
                reported.readings[name] = reading
        for reading in unnamed:
            # A report may cover more than this repo does, but a full cluster must not be skipped.
            is_full = reading.alerted or _peak(reading) > ws.config.policy.high
            if is_full or len(unnamed) == len(report.readings):
                hint = nearest(str(reading.cluster), ws.config.clusters)
                raise BadInput(f"{report.where}: the config has no cluster {reading.cluster!r}.{hint}")
        if unnamed:
            names = listed(str(reading.cluster) for reading in unnamed)
            reported.notes.append(f"{report.where} also covers {names}, which the config does not name.")
    return reported


def disagreements(reported: ReportedLoads, fleet: Fleet, high: float) -> list[str]:
    notes, flagged = [], reported.above(high)
    for name, state in fleet.states.items():
        load = load_of(state)
        over = [resource for resource, share in load.items() if share > high]
        if name in flagged and load and not over:
            notes.append(
                f"{_claim(reported, name)}, but its state shows {shares(load)} reserved. "
                "Reservations in the cluster decide."
            )
        elif over and name not in flagged:
            notes.append(
                f"The report does not point to {name}, but its state shows {shares(load, over)} reserved. "
                "Run without --report to relieve it."
            )
    return notes


def _claim(reported: ReportedLoads, name: str) -> str:
    if name in reported.alerted:
        return f"An alert points to {name}"
    figures = {"reserved": reported.readings[name].reserved, "used": reported.readings[name].used}
    said = (f"{shares(each)} {word}" for word, each in figures.items() if each)
    return f"The report has {name} at {', and '.join(said)}"


def _peak(reading: Reading) -> float:
    return max((*reading.reserved.values(), *reading.used.values()), default=0)


def _newer(reading: Reading, other: Reading, now: datetime) -> bool:
    return (reading.time or now, _peak(reading)) > (other.time or now, _peak(other))


def _refuse_if_old(report: CapacityReport, reading: Reading, config: Config, now: datetime) -> None:
    limit = config.policy.max_report_age
    if limit is not None and reading.time is not None and now - reading.time > limit:
        raise BadInput(
            f"{report.where}: the reading of {reading.time:%Y-%m-%d %H:%M} is older than "
            f"policy.max_report_age ({show_duration(limit)}). Make a new report."
        )


def _by_nodes(report: CapacityReport, reading: Reading, fleet: Fleet, reported: ReportedLoads) -> str | None:
    """The cluster that has most of the report's nodes. Some may have been replaced since."""
    nodes = set(reading.nodes)
    shared = {
        name: sum(node["metadata"]["name"] in nodes for node in state.of("Node"))
        for name, state in fleet.states.items()
    }
    most = max(shared.values(), default=0)
    best = [name for name, count in shared.items() if count == most > 0]
    if len(best) == 1:
        return best[0]
    if best:
        raise BadInput(
            f"{report.where}: its node names fit {listed(best)} alike. "
            "Use a report that names its cluster, or none."
        )
    names = listed(sorted(nodes), most=4) or "it lists none"
    text = (
        f"{report.where} names no cluster, and no cluster that could be read has its nodes ({names}). "
        "Give that cluster a `context` or a `snapshot`."
    )
    reported.questions.append(Question(id=stable_id("report-nodes", *sorted(nodes)), text=text))
    return None
