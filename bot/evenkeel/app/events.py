"""What the queue stores, version 1, and how each kind of delivery becomes that.

An event is only a hint. Comments, pull requests and clusters are read again when it is worked on.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Literal
from uuid import uuid4

import msgspec
from pydantic import Field

from evenkeel.app.settings import ServerSettings
from evenkeel.forge.interface import forge_class
from evenkeel.model.base import Frozen
from evenkeel.model.documents import decode, parse_json, validate
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.model.reports import CapacityReport, Reading
from evenkeel.proposals.record import BRANCH_PREFIX
from evenkeel.reports.leeway import parse_incident
from evenkeel.reports.reader import Report, parse_report

EventKind = Literal["comment", "reconcile", "propose", "check"]
TIMER = "timer-"
"""Begins the key of the reconciles that the timer asks for."""
_MOVE_KEYS = {"from": "source", "to": "target", "to-pool": "pool"}
_ALERT_FORMS: dict[str, Literal["alert", "loss"]] = {"relieve": "alert", "failover": "loss"}


class Signal(Frozen):
    """A reason to plan, or a move or a failover that is asked for."""

    form: Literal["report", "incident", "alert", "move", "loss"]
    text: str
    """The body as it was sent or, for an alert or a loss, the cluster's name."""

    @property
    def is_report(self) -> bool:
        return self.form not in ("move", "loss")

    def as_request(self) -> MoveRequest | PlanRequest:
        """A move's keys are those of the Action's inputs."""
        if self.form == "loss":
            return PlanRequest(objective="failover", clusters=(self.text,))
        data = parse_json(self.text, "the move")
        if not isinstance(data, dict):
            raise BadInput("the move: must be a JSON object.")
        asked = {_MOVE_KEYS.get(key, key): value for key, value in data.items()}
        if isinstance(names := asked.get("workloads"), str):
            asked["workloads"] = names.replace(",", " ").split()
        return validate(MoveRequest, asked, "the move")

    def as_report(self) -> Report:
        if self.form == "alert":
            return CapacityReport("the alert", (Reading(self.text, alerted=True),))
        if self.form == "incident":
            return parse_incident(parse_json(self.text, "the incident"), "the incident")
        return parse_report(self.text, "the report")


class QueuedEvent(Frozen):
    format: Literal["evenkeel.event/v1"] = Field("evenkeel.event/v1", alias="schema")
    repo: str
    kind: EventKind
    key: str
    """Events of one repo and kind with the same key are repeats."""
    number: int = 0
    """The pull request or issue. A `check` without one is for the merge queue."""
    comment_id: int = 0
    """A `comment` without one is for the pull request's reviews."""
    signals: tuple[Signal, ...] = ()

    @property
    def family(self) -> str:
        return f"{self.repo}:{self.kind}:"

    @property
    def id(self) -> str:
        return self.family + self.key


def event_of(name: str, body: bytes, settings: ServerSettings) -> QueuedEvent | str:
    """The event to store, or why there is none."""
    hook = forge_class(settings.forge.kind).read_webhook(name, body)
    if hook is None:
        return "evenkeel does not act on this kind of event"
    if not (repo := settings.repo_named(hook.repo)):
        return "the server's config does not list this repo"
    # Gitea gives a redelivery a new delivery id, so the body is what tells a repeat.
    key = hashlib.sha256(body).hexdigest()[:32]
    event = partial(QueuedEvent, repo=repo, number=hook.number)
    match hook.kind, hook.branch.startswith(BRANCH_PREFIX):
        case "comment", _ if "/evenkeel" in hook.text.lower():
            return event(kind="comment", key=str(hook.comment_id or key), comment_id=hook.comment_id)
        case ("base_moved", _) | ("closed" | "new_head", True):
            return QueuedEvent(repo=repo, kind="reconcile", key=key)
        # An edit may be a new base branch. evenkeel edits its own proposals all the time.
        case ("opened" | "new_head" | "merge_group", _) | ("edited", False):
            return event(kind="check", key=key)
    return "neither a command nor a change to a pull request's commits"


class _Alert(msgspec.Struct):
    status: str
    labels: dict[str, str]


class _Notification(msgspec.Struct):
    alerts: list[_Alert]


def _from_text(form: Literal["report", "move", "incident"], repo: str, body: bytes) -> QueuedEvent:
    return _proposal(repo, Signal(form=form, text=decode(body, f"the {form}")))


def from_incident_update(repo: str, body: bytes) -> QueuedEvent:
    """A reminder repeats the finding. Anything else, such as `resolved`, is a reason to look again."""
    data = parse_json(decode(body, "the incident"), "the incident")
    if not isinstance(data, dict):
        raise BadInput("the incident: must be a JSON object.")
    if data.get("kind") != "resolved" and (data.get("leeway_finding") or data.get("leeway_rank_finding")):
        return _from_text("incident", repo, body)
    return QueuedEvent(repo=repo, kind="reconcile", key=uuid4().hex)


def from_alerts(
    repo: str, body: bytes, cluster_label: str = "cluster", objective: str = "relieve"
) -> QueuedEvent | str:
    if objective not in _ALERT_FORMS:
        raise BadInput(f"?objective= is {' or '.join(_ALERT_FORMS)}, and not {objective[:60]!r}.")
    try:
        alerts = msgspec.json.decode(body, type=_Notification).alerts
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise BadInput(f"This is not a notification from Alertmanager: {error}.") from None
    firing = {alert.labels.get(cluster_label) for alert in alerts if alert.status == "firing"}
    if not firing:
        return "no alert is firing"
    if not (clusters := sorted(filter(None, firing))):
        label = cluster_label[:60]
        raise BadInput(f"No firing alert has the label {label!r}. Name another with ?cluster_label=.")
    return _proposal(repo, *(Signal(form=_ALERT_FORMS[objective], text=name) for name in clusters))


def _proposal(repo: str, *signals: Signal) -> QueuedEvent:
    """Each is parsed now, so that its sender learns of a mistake. The same report again is no repeat."""
    for signal in signals:
        (signal.as_report if signal.is_report else signal.as_request)()
    return QueuedEvent(repo=repo, kind="propose", key=uuid4().hex, signals=signals)


READERS: dict[str, Callable[..., QueuedEvent | str]] = {
    "reports": partial(_from_text, "report"),
    "moves": partial(_from_text, "move"),
    "incidents": partial(_from_text, "incident"),
    "incidents/{incident}/events": from_incident_update,
    "alerts": from_alerts,
}
"""By the path under a repo. Each takes the repo and the body."""
