"""What each request becomes. The queue is a list here; the real one is in the other files."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import httpx
import pytest
from fastapi import HTTPException
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.app import routes
from evenkeel.app.events import QueuedEvent, event_of, from_alerts, from_incident_update
from evenkeel.app.routes import build_routes
from evenkeel.app.settings import ServerSettings, take_secrets
from evenkeel.forge.replies import EVENTS
from evenkeel.model.errors import BadInput, OutsideFailure
from tests.builders.served import FULL_EAST
from tests.rigs.app_server import REPORT_TOKEN, WEBHOOK_SECRET, comment_payload, signed
from tests.rigs.github_description import published_payloads

COMMAND = comment_payload("ACME/fleet", 3, 77)
FINDING = {
    "kind": "leeway.placement_drift",
    "subject": {"kind": "Deployment", "namespace": "shop", "name": "web"},
}
INCIDENT = {"cluster": "east", "fingerprint": "f", "uid": "u", "leeway_finding": FINDING}


class Door:
    def __init__(self, **limits):
        repos = {"acme/fleet": {}, "acme/other": {"token_variable": "OTHER_TOKEN"}}
        settings = ServerSettings.model_validate({"version": 1, "repos": repos, "limits": limits})
        environ = {"EVENKEEL_WEBHOOK_SECRET": WEBHOOK_SECRET, "EVENKEEL_REPORT_TOKEN": REPORT_TOKEN}
        environ |= {"OTHER_TOKEN": "the-token-of-another-team", "GITHUB_TOKEN": "unused"}
        self.events, self.up = [], True
        self.app = build_routes(settings, take_secrets(settings, environ), self)

    def add(self, event):
        if not self.up:
            raise OutsideFailure("The event could not be stored.")
        self.events.append(event)

    def is_reachable(self):
        return self.up

    def request(self, verb, path, body=None, headers=None):
        async def send():
            async with httpx.AsyncClient(
                transport=httpx.ASGITransport(self.app), base_url="http://127.0.0.1"
            ) as client:
                return await client.request(verb, path, content=body, headers=headers)

        return asyncio.run(send())

    def hook(self, event, payload, **options):
        return self.request("POST", "/webhook", *signed(event, payload, **options))

    def post(self, route, body, repo="acme/fleet", token=f"Bearer {REPORT_TOKEN}"):
        body = json.dumps(body) if isinstance(body, dict | list) else body
        return self.request("POST", f"/repos/{repo}/{route}", body, {"Authorization": token})


@pytest.fixture
def door():
    return Door()


def test_every_published_payload_of_our_events_parses():
    outcomes = Counter()
    for name in (*EVENTS, "ping"):
        for payload in published_payloads(name):
            repo = payload.get("repository", {"full_name": "a/b"})["full_name"]
            if name == "issue_comment":
                payload["comment"]["body"] += "\n/evenkeel approve"
            if name == "pull_request_review":
                payload["review"]["body"] = "/evenkeel approve"
            if name == "pull_request":
                payload["pull_request"]["head"]["ref"] = "evenkeel/move"
            event = event_of(name, json.dumps(payload).encode(), ServerSettings(version=1, repos={repo: {}}))
            outcomes[name, payload.get("action"), getattr(event, "kind", None)] += 1
    assert outcomes.total() == 55
    assert {outcome for outcome in outcomes if outcome[2]} == {
        ("issue_comment", "created", "comment"),
        ("pull_request_review", "submitted", "comment"),
        ("push", None, "reconcile"),
        *(("pull_request", action, "reconcile") for action in ("closed", "reopened", "synchronize")),
        ("pull_request", "opened", "check"),
        ("merge_group", "checks_requested", "check"),
    }


def test_a_signed_command_is_stored_under_the_comments_id(door):
    assert door.hook("issue_comment", COMMAND).status_code == 202
    assert door.events == [QueuedEvent(repo="acme/fleet", kind="comment", key="77", number=3, comment_id=77)]


@pytest.mark.parametrize(
    ("event", "payload"),
    [
        ("issue_comment", COMMAND | {"action": "edited"}),
        ("issue_comment", comment_payload("acme/fleet", 3, 77, "Looks good")),
        ("issue_comment", comment_payload("stranger/fleet", 3, 77)),
        ("issue_comment", COMMAND | {"comment": COMMAND["comment"] | {"user": {"type": "Bot"}}}),
        ("push", COMMAND | {"ref": "refs/heads/feature"}),
        (
            "pull_request",
            COMMAND | {"action": "closed", "pull_request": {"number": 3, "head": {"ref": "feature"}}},
        ),
        ("star", {}),
    ],
)
def test_what_is_not_ours_is_dropped_with_the_reason(door, event, payload):
    reply = door.hook(event, payload)
    assert (reply.status_code, list(reply.json()), door.events) == (200, ["ignored"], [])


def test_nothing_gets_in_without_its_secret(door):
    body, headers = signed("issue_comment", COMMAND)
    report = FULL_EAST.format(90)
    replies = [
        door.hook("issue_comment", COMMAND, secret=REPORT_TOKEN),
        door.request("POST", "/webhook", body + b" ", headers),
        door.request("POST", "/webhook", body, {"X-GitHub-Event": "issue_comment"}),
        door.request("POST", "/webhook", body, headers | {"X-Hub-Signature-256": "é".encode()}),
        *(
            door.post(route, report, token="")
            for route in ("reports", "alerts", "incidents", "incidents/1/events")
        ),
        door.post("reports", report, token=f"Bearer {WEBHOOK_SECRET}"),
        door.post("reports", report, repo="acme/other"),
        door.post("reports", report, repo="acme/unknown", token="Bearer"),
    ]
    assert ({reply.status_code for reply in replies}, door.events) == ({401}, [])


@pytest.mark.parametrize(
    "text",
    [FULL_EAST.format(90), "\ufeffCluster;CPU reserved\r\neast;90%", "clusters:\n- {name: east, cpu: 90%}\n"],
)
def test_reports_as_people_save_them(door, text):
    assert door.post("reports", text.encode(), repo="Acme/Fleet").status_code == 202
    (reading,) = door.events[0].signals[0].as_report().readings
    assert (reading.cluster, reading.reserved["cpu"]) == ("east", 90)


def test_a_move_is_checked_at_the_door_and_stored(door):
    shift = {"workloads": "shop/web", "from": "east", "to": "west", "replicas": 2}
    assert door.post("moves", shift | {"to-pool": "new"}).status_code == 400
    assert door.post("moves", shift | {"accept": "all"}).status_code == 400
    assert door.post("moves", shift).status_code == 202
    assert door.events[0].signals[0].as_request().replicas == 2


def test_an_incident_from_opening_to_resolution(door):
    events = f"incidents/{door.post('incidents', INCIDENT).json()['id']}/events"
    assert door.post(events, INCIDENT | {"kind": "leeway.placement_drift"}).status_code == 202
    assert door.post(events, INCIDENT | {"kind": "resolved"}).status_code == 202
    assert [event.kind for event in door.events] == ["propose", "propose", "reconcile"]
    assert door.events[0].signals[0].as_report().incident


def test_only_firing_alerts_point_to_clusters(door):
    def alert(status, site):
        return {"status": status, "labels": {"site": site}}

    assert door.post("alerts", {"alerts": [alert("resolved", "west")]}).status_code == 200
    door.post(
        "alerts?cluster_label=site", {"alerts": [alert("firing", "east")] * 2 + [alert("resolved", "west")]}
    )
    assert [signal.text for event in door.events for signal in event.signals] == ["east"]


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("reports", b"", "is empty"),
        ("reports", b'{"clusters": [', "truncated"),
        ("reports", b"cluster,cpu\n\xe9ast,90", "not UTF-8"),
        ("reports", b"[" * 100_000, "nested too deeply"),
        ("incidents", {"leeway_finding": FINDING}, "names no `cluster`"),
        ("incidents/1/events", [], "must be a JSON object"),
        ("alerts", {"alerts": [{"status": "firing", "labels": {}}]}, "label 'cluster'"),
        ("alerts?objective=drain", {"alerts": []}, "relieve or failover"),
        ("alerts", b'{"x": ' + b"[" * 100_000, "not a notification"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_senders_mistake_is_told_at_once(door, route, body, cause):
    reply = door.post(route, body)
    assert (reply.status_code, door.events) == (400, [])
    assert cause in reply.json()["error"]


def test_a_webhook_sent_as_a_form_is_told_so(door):
    assert "content type to JSON" in door.hook("push", b"payload=%7B%7D").json()["error"]


KEYS = st.sampled_from([*COMMAND, *INCIDENT, *FINDING, "alerts", "labels", "status", "clusters", "full_name"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.just("firing"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_body_is_an_event_or_a_message(changes):
    body, settings = (
        json.dumps(COMMAND | INCIDENT | changes).encode(),
        ServerSettings(version=1, repos={"acme/fleet": {}}),
    )
    readers = [lambda name=name: event_of(name, body, settings) for name in EVENTS]
    readers += [
        lambda: from_incident_update("a/b", body),
        lambda: from_alerts("a/b", body, "cluster"),
    ]
    for read in readers:
        try:
            event = read()
        except BadInput:
            continue
        assert isinstance(event, str) or QueuedEvent.model_validate_json(event.model_dump_json()) == event


def test_a_body_past_the_limit_is_refused_before_its_end():
    door, sent = Door(body="1Ki"), []

    async def endless():
        while True:
            sent.append(100)
            yield b"x" * 100

    assert door.post("reports", b"x" * 1025).status_code == door.post("reports", endless()).status_code == 413
    assert sum(sent) == 1100


def test_slow_and_large_bodies_cannot_use_up_the_server(monkeypatch):
    door = Door(body="1Mi")
    monkeypatch.setattr(routes, "READ_SECONDS", 1)

    async def stalled():
        yield b"x" * 2**20
        await asyncio.sleep(60)

    async def crowd():
        body, headers = signed("issue_comment", COMMAND)
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(door.app), base_url="http://127.0.0.1"
        ) as client:
            posts = [
                client.post("/webhook", content=each, headers=headers)
                for each in [*(stalled() for _ in range(5)), body]
            ]
            return [reply.status_code for reply in await asyncio.gather(*posts)]

    assert asyncio.run(crowd()) == asyncio.run(crowd()) == [408, 408, 408, 408, 503, 202]


def test_the_rate_is_each_repos_own_and_strangers_do_not_spend_it():
    door, report = Door(rate=0.001), FULL_EAST.format(90)
    door.post("reports", report, token="Bearer wrong")
    first, second = (door.post("reports", report) for _ in range(2))
    assert (first.status_code, second.status_code, "Retry-After" in second.headers) == (202, 429, True)
    assert door.post("reports", report, "acme/other", "Bearer the-token-of-another-team").status_code == 202
    assert [door.hook("issue_comment", COMMAND).status_code for _ in range(2)] == [202, 429]


def test_the_rate_allows_a_burst_and_refills():
    times = iter([0] * 11 + [1] * 3)
    rates = routes.RateLimiter(2, lambda: next(times))
    for allowed in (10, 2):
        for _ in range(allowed):
            rates.admit("sender")
        with pytest.raises(HTTPException):
            rates.admit("sender")


def test_without_its_queue_the_server_is_alive_but_acknowledges_nothing(door):
    assert door.request("GET", "/readyz").status_code == 200
    door.up = False
    assert (
        door.hook("issue_comment", COMMAND).status_code == door.request("GET", "/readyz").status_code == 503
    )
    assert door.request("GET", "/healthz").status_code == 200
    assert 'evenkeel_requests_total{route="webhook",status="503"}' in door.request("GET", "/metrics").text


def test_stored_events_of_version_1_are_still_read():
    stored = json.loads((Path(__file__).parents[1] / "formats/events-v1.json").read_text())
    events = [QueuedEvent.model_validate(each) for each in stored]
    assert [event.id for event in events] == [
        "acme/fleet:comment:77",
        "acme/fleet:reconcile:timer-1",
        "acme/fleet:propose:0f",
    ]
    assert [signal.as_report().readings[0].cluster for signal in events[2].signals] == ["east", "west"]
