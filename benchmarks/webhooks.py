"""How fast the App acknowledges webhooks, beside its health route in the same seconds.

A real server takes 100 distinct commands a second, in GitHub's published payload, while it works on them.
Each request is sent on time whether or not the last was answered, so a stall counts against all that it
delays.
"""

import asyncio
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.builders.served import BARE
from tests.rigs.app_server import AppServer, signed
from tests.rigs.github import GitHubServer
from tests.rigs.github_description import published_payloads
from tests.rigs.postgres import postgres

RATE = 100
SECONDS = 20
WARM_UP_SECONDS = 3
TARGET = 5


def deliveries(repo):
    payload = next(each for each in published_payloads("issue_comment") if each["action"] == "created")
    payload["repository"]["full_name"], payload["comment"]["body"] = repo, "/evenkeel help"
    for number in range(1, RATE * (WARM_UP_SECONDS + SECONDS) + 1):
        payload["comment"]["id"] = number
        body, headers = signed("issue_comment", json.dumps(payload).encode())
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        yield f"POST /webhook HTTP/1.1\r\nHost: app\r\nContent-Length: {len(body)}\r\n{lines}".encode(), body


async def reply_time(port, head, body, status):
    """On a new connection, as a forge sends them."""
    started = time.perf_counter()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(head + b"Connection: close\r\n\r\n" + body)
    reply = await reader.read()
    seconds = time.perf_counter() - started
    writer.close()
    assert reply.split()[1] == status, reply
    return seconds


async def send(port, requests):
    tasks, started = [], time.perf_counter()
    health = (b"GET /healthz HTTP/1.1\r\nHost: app\r\n", b"", b"200")
    for index, (head, body) in enumerate(requests):
        for offset, request in ((0, (head, body, b"202")), (0.5, health)):
            await asyncio.sleep(started + (index + offset) / RATE - time.perf_counter())
            tasks.append(asyncio.create_task(reply_time(port, *request)))
    times = (await asyncio.gather(*tasks))[2 * RATE * WARM_UP_SECONDS :]
    return times[::2], times[1::2]


def load(port, repo):
    return asyncio.run(send(port, list(deliveries(repo))))


def measure(name, folder, repo, environ):
    server = AppServer(folder / name, [repo], environ)
    try:
        server.start()
        # The stand-in for GitHub runs in this process, and must not hold up the sender.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sender:
            webhook, health = sender.submit(load, server.port, repo.name).result()
        jobs = len(server.jobs())
    finally:
        server.kill()
    ours, floor = (statistics.quantiles(times, n=100) for times in (webhook, health))
    if floor[49] > 1 / RATE:
        # Both routes then wait in one line, and any ratio would look good.
        print(f"{name}: no result. The server fell behind, with {floor[49]:.2f} s for /healthz.")
        return
    print(
        f"{name}: {len(webhook)} deliveries, {jobs} jobs meanwhile. "
        f"Median {ours[49] * 1000:.1f} ms beside {floor[49] * 1000:.1f} ms for /healthz; "
        f"99th percentile {ours[98] * 1000:.1f} ms beside {floor[98] * 1000:.1f} ms: "
        f"{ours[98] / floor[98]:.1f} times (target: {TARGET} at most)."
    )


def main():
    os.environ["PATH"] = f"{Path(__file__).resolve().parents[1] / '.tools/bin'}:{os.environ['PATH']}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        github = GitHubServer(folder)
        stack.callback(github.stop)
        repo = github.new_repo()
        repo.push("main", BARE)
        measure("SQLite", folder, repo, {})
        measure("PostgreSQL", folder, repo, {"EVENKEEL_DATABASE_URL": stack.enter_context(postgres())})


if __name__ == "__main__":
    main()
