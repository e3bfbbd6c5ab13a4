"""Two replicas on real PostgreSQL, under repeats and `kill -9`."""

import random
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import requests

from tests.builders.served import BARE, FULL_EAST, answers, full_fleet
from tests.rigs.postgres import postgres

DELIVERIES = 1000
COMMENTS_PER_REPO = 20


@pytest.fixture(scope="module")
def database():
    with postgres() as url:
        yield url


@pytest.mark.parametrize(
    ("path", "cause"), [("missing", "does not exist"), ("postgres", "permission denied")]
)
def test_a_database_that_cannot_be_used_is_named_at_the_start(github, database, app_server, path, cause):
    with psycopg.connect(database) as connection:
        connection.execute("DROP ROLE IF EXISTS guest; CREATE ROLE guest LOGIN")
    url = database.replace("//evenkeel:", "//guest:").removesuffix("postgres") + path
    server = app_server([github], environ={"EVENKEEL_DATABASE_URL": url})
    done = subprocess.run(
        server.command, cwd=server.folder, env=server.environ, capture_output=True, text=True, timeout=120
    )
    last = done.stderr.splitlines()[-1]
    assert (done.returncode, last.startswith("error:"), cause in last) == (1, True, True), done.stderr
    assert "unchecked-password" not in done.stderr


def test_no_acknowledged_event_is_lost_and_nothing_is_done_twice(github, database, app_server):
    repos, chance = [github, github.server.new_repo(), github.server.new_repo()], random.Random(7)
    servers = [
        app_server(repos, environ={"EVENKEEL_DATABASE_URL": database}, burst="2s").launch() for _ in "ab"
    ]
    comments = []
    for repo in repos:
        repo.push("main", full_fleet() if repo is github else BARE)
        repo.as_user("writer").open_issue(title="How?", body="")
        comments += [(repo, repo.comment(1, "/evenkeel help")) for _ in range(COMMENTS_PER_REPO)]
    # Half of the comments come only once, so that no repeat can hide their loss. The timer is off.
    reports = [(github, None)] * 40
    deliveries = (
        comments + reports + chance.choices(comments[::2], k=DELIVERIES - len(comments) - len(reports))
    )
    chance.shuffle(deliveries)
    acknowledged = []

    def deliver(delivery, server):
        repo, comment = delivery
        reply = (
            server.deliver_comment(repo, comment)
            if comment
            else server.post(repo, "reports", FULL_EAST.format(90))
        )
        assert reply.status_code == 202, reply.text
        acknowledged.append(reply.json()["event"])

    def deliver_somewhere(numbered):
        index, delivery = numbered
        try:
            deliver(delivery, servers[index % 2])
        except requests.RequestException:
            deliver(delivery, servers[(index + 1) % 2])

    def rows(query, *values):
        with psycopg.connect(database) as connection:
            return connection.execute(query, values).fetchall()

    def owners():
        return {
            name for (name,) in rows("SELECT executor_id FROM dbos.workflow_status WHERE status = 'PENDING'")
        }

    for server in servers:
        server.wait_until_ready()
    numbered = list(enumerate(deliveries))
    with ThreadPoolExecutor(4) as senders:
        for quarter in range(4):
            sent = senders.map(deliver_somewhere, numbered[quarter * 250 : (quarter + 1) * 250])
            victim = servers[quarter % 2]
            victim.wait_for(lambda quarter=quarter: len(acknowledged) >= quarter * 250 + 100, "deliveries")
            victim.kill()
            list(sent)
            if quarter < 3:
                victim.start()

    # The last victim stays dead, and now the survivor dies in the very moment of an answer.
    survivor, late = servers[0], github.comment(1, "/evenkeel help")
    mark = f"reply {late.id} ".encode()
    crash = github.faults.inject("POST", "/comments$", body=mark, before=survivor.kill)
    deliver((github, late), survivor)
    survivor.wait_for(lambda: crash.times == 0 and survivor.process.poll(), "the crash", 400)
    assert owners()
    servers[1].start().wait_until_idle(400)

    assert len(acknowledged) == DELIVERIES + 1
    states = dict(rows("SELECT workflow_uuid, status FROM dbos.workflow_status"))
    assert {states[event] for event in acknowledged if ":comment:" in event} == {"SUCCESS"}
    assert {states[event] for event in acknowledged if ":propose:" in event} == {"SUCCESS", "CANCELLED"}
    for repo in repos:
        answered = Counter(int(re.search(r"evenkeel:reply (\d+)", c.body)[1]) for c in answers(repo, 1))
        assert answered == {c.id: 1 for c in repo.forge.comments(1) if not c.author.bot}
        stored = rows("SELECT workflow_uuid FROM dbos.workflow_status ORDER BY started_at_epoch_ms")
        started = [
            int(name.rpartition(":")[2]) for (name,) in stored if name.startswith(f"{repo.name}:comment:")
        ]
        assert list(answered) == started
    assert len(github.forge.pull_requests("all")) == 1
    assert "Taking over" in servers[1].log.read_text()
    assert all(
        server.jobs("comment") and "unchecked-password" not in server.log.read_text() for server in servers
    )

    # A replica that loses its session may be taken for dead, so it must not work on.
    rows("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'")
    assert servers[1].process.wait(60) == 1
