"""The one issue that lists what opened no pull request, with the fleet's load and the open proposals."""

import logging
from functools import cached_property

from evenkeel.forge.interface import ForgeError, Issue
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import Load, PlanRequest
from evenkeel.model.record import Dashboard, Intent, Waiting
from evenkeel.model.record_text import from_marker
from evenkeel.proposals.lifecycle import intents
from evenkeel.proposals.lifecycle.commands.publish import Ask
from evenkeel.proposals.lifecycle.desk import View
from evenkeel.proposals.lifecycle.gates.permission import writes_records
from evenkeel.proposals.lifecycle.talk.dashboard_text import dashboard_text

log = logging.getLogger(__name__)

TITLE = "evenkeel dashboard"
MAX_WAITING = 25
MAX_LISTED = 20
MAX_SENTENCE = 400
# The token may not touch issues, or the repo has none.
_NO_ISSUES = (403, 404, 410)


class Board:
    """Gathers what one run has to say, and writes the issue once. Without a forge it keeps nothing."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._forge = view.forge if view.ws.config.review.dashboard else None

    @cached_property
    def issue(self) -> Issue | None:
        if self._forge is None:
            return None
        try:
            issues = self._forge.find_issues(TITLE)
        except ForgeError as error:
            self._do_without(error)
            return None
        return next((issue for issue in issues if writes_records(self._forge, issue.author)), None)

    @cached_property
    def content(self) -> Dashboard:
        return (from_marker(Dashboard, self.issue.body) if self.issue else None) or Dashboard()

    def waiting_for(self, intent: Intent) -> Waiting | None:
        return next((each for each in self.content.waiting if intents.same(each.intent, intent)), None)

    def answers(self, intent: Intent) -> dict[str, str]:
        waiting = self.waiting_for(intent)
        return waiting.answers if waiting else {}

    def put(self, intent: Intent, waiting: Waiting | None) -> None:
        others = [each for each in self.content.waiting if not intents.same(each.intent, intent)]
        listed = sorted(filter(None, [*others, waiting]), key=lambda each: each.since)
        self.content = self.content.model_copy(update={"waiting": tuple(listed[-MAX_WAITING:])})

    def note(self, ask: Ask, decision: Decision) -> None:
        old = self.waiting_for(ask.intent)
        waiting = Waiting(
            intent=ask.intent,
            title=intents.describe(ask.intent)[:MAX_SENTENCE],
            since=old.since if old else self._view.ws.clock(),
            blockers=tuple(reason[:MAX_SENTENCE] for reason in decision.blockers[:MAX_LISTED]),
            questions=tuple(
                question.model_copy(update={"text": question.text[:MAX_SENTENCE]})
                for question in decision.questions[:MAX_LISTED]
            ),
            answers={question.id: ask.answers.get(question.id, "") for question in decision.accepted},
            requester=ask.requester,
            reported=ask.reported,
        )
        self.put(ask.intent, waiting if decision.blockers or decision.questions else None)
        self._note_fleet(ask, decision)

    def write(self) -> None:
        """The issue is opened only once there is something that no pull request shows."""
        self._drop_what_ended()
        if self._forge is None or not (self.issue or self.content.waiting or self.content.recommendations):
            return
        try:
            body = dashboard_text(self.content, self._view.proposals)
            self.issue = self.issue or self._forge.open_issue(title=TITLE, body=body)
            if self.issue.body != body:
                self._forge.edit_issue(self.issue.number, body=body)
        except ForgeError as error:
            self._do_without(error)
        except BadInput:
            log.warning("The dashboard issue is not kept: it would be too large.")

    def _note_fleet(self, ask: Ask, decision: Decision) -> None:
        loads = {load.cluster: load for load in self.content.loads}
        for load in (*(decision.plan.loads if decision.plan else ()), *decision.loads):
            shares = {resource: float(round(share)) for resource, share in load.before.items()}
            loads[load.cluster] = Load(cluster=load.cluster, before=shares)
        config = self._view.ws.config
        known = config.clusters.keys() | config.hubs.keys()
        advice = dict(self.content.recommendations)
        if ask.intent.kind == "request" and isinstance(ask.intent.request, PlanRequest):
            # Without a report, a plain plan has looked at every cluster that it could read.
            whole_fleet = not ask.reported and ask.intent.request == PlanRequest()
            seen = (
                known - {*decision.unscanned} if whole_fleet else {each.cluster for each in decision.findings}
            )
            advice |= dict.fromkeys(seen, ())
            for finding in decision.findings:
                if finding.action == "recommend" and len(advice.setdefault(finding.cluster, ())) < MAX_LISTED:
                    sentence = f"{finding.subject}: {finding.cause} {finding.response}"
                    advice[finding.cluster] += (sentence[:MAX_SENTENCE],)
        self.content = self.content.model_copy(
            update={
                "loads": tuple(load for name, load in sorted(loads.items()) if name in known),
                "recommendations": {name: lines for name, lines in sorted(advice.items()) if lines},
            }
        )

    def _drop_what_ended(self) -> None:
        view = self._view
        for waiting in self.content.waiting:
            intent, parent = waiting.intent, view.by_id(waiting.intent.parent)
            going_on = parent and (
                parent.state != "rolled_back" if intent.kind == "rollback" else parent.state == "merged"
            )
            if waiting.since < view.ws.clock() - view.ws.config.review.memory or (
                intent.parent and not going_on
            ):
                self.put(intent, None)

    def _do_without(self, error: ForgeError) -> None:
        if error.status not in _NO_ISSUES:
            raise error
        log.warning("The dashboard issue is not kept: %s", error)
        self._forge = None
