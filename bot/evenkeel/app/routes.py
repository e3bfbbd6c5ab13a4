"""The App's routes. A delivery is checked, stored and answered; 202 means that it will not be lost."""

import asyncio
import hmac
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, generate_latest
from starlette.requests import ClientDisconnect

from evenkeel.app.events import READERS, QueuedEvent, event_of
from evenkeel.app.queue import Queue
from evenkeel.app.settings import Secrets, ServerSettings
from evenkeel.forge.interface import forge_class
from evenkeel.model.errors import BadInput, OutsideFailure

log = logging.getLogger(__name__)

# `/metrics` needs no token, so no label names a repo.
_REQUESTS = Counter("evenkeel_requests", "Deliveries, by route and reply.", ["route", "status"])
_REPLY_SECONDS = Histogram("evenkeel_reply_seconds", "Time to check and store a delivery.", ["route"])

_Reader = Callable[[bytes], QueuedEvent | str]
"""Gives the event in a body, or why there is none."""
READ_SECONDS = 30
BODIES_AT_ONCE = 4
"""The memory for bodies, as a multiple of the largest one."""
SMALL_BODY = 128 * 2**10
"""Bodies up to this size are not counted, so that a few large ones cannot shut out every webhook."""
BURST_SECONDS = 5


class BodyReader:
    """Reads bodies within a memory limit. Anybody can send one: its signature is checked only afterwards."""

    def __init__(self, largest: int) -> None:
        self._largest, self._held = largest, 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        self._check(int(request.headers.get("content-length", 0)))
        chunks, size, counted = [], 0, 0
        try:
            async with asyncio.timeout(READ_SECONDS):
                async for chunk in request.stream():
                    chunks.append(chunk)
                    self._check(size := size + len(chunk))
                    if size > SMALL_BODY:
                        counted, self._held = counted + len(chunk), self._held + len(chunk)
                        if self._held > BODIES_AT_ONCE * self._largest:
                            raise HTTPException(503, "Too many large bodies at once.", {"Retry-After": "5"})
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"The whole body did not arrive within {READ_SECONDS} s.") from None
        else:
            body, chunks = b"".join(chunks), []
            yield body
        finally:
            self._held -= counted

    def _check(self, size: int) -> None:
        if size > self._largest:
            raise HTTPException(413, f"The body is larger than the limit of {self._largest:,} bytes.")


class RateLimiter:
    """A token bucket for each sender. Only authenticated requests count."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._size, self._clock = per_second, max(1, per_second * BURST_SECONDS), clock
        self._buckets: dict[Hashable, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def admit(self, sender: Hashable) -> None:
        with self._lock:
            now = self._clock()
            tokens, then = self._buckets.get(sender, (self._size, now))
            tokens = min(self._size, tokens + (now - then) * self._rate)
            if tokens < 1:
                wait = {"Retry-After": str(math.ceil((1 - tokens) / self._rate))}
                raise HTTPException(429, f"More than the limit of {self._rate:g} events a second.", wait)
            self._buckets[sender] = (tokens - 1, now)


def build_routes(settings: ServerSettings, secrets: Secrets, queue: Queue) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    forge = forge_class(settings.forge.kind)
    bodies, rates = BodyReader(settings.limits.body), RateLimiter(settings.limits.rate)

    async def deliver(route: str, admit: Callable[[Request], _Reader], request: Request) -> Response:
        """`admit` sees only the headers, and refuses what it can before the body is read."""
        started, headers = time.perf_counter(), None
        try:
            reader = admit(request)
            async with bodies.read(request) as body:
                status, reply = await asyncio.to_thread(store, reader, body)
        except HTTPException as refusal:
            status, reply, headers = refusal.status_code, {"error": refusal.detail}, refusal.headers
        except BadInput as error:
            status, reply = 400, {"error": str(error).encode(errors="replace").decode()}
        except OutsideFailure as error:
            status, reply, headers = 503, {"error": str(error)}, {"Retry-After": "5"}
        _REQUESTS.labels(route, status).inc()
        _REPLY_SECONDS.labels(route).observe(time.perf_counter() - started)
        if "ignored" not in reply:
            fields = {"route": route, "status": status, "event": reply.get("event")}
            log.info("%s", reply.get("error", "Stored."), extra=fields)
        return JSONResponse(reply, status, headers)

    def store(reader: _Reader, body: bytes) -> tuple[int, dict[str, str]]:
        event = reader(body)
        if isinstance(event, str):
            return 200, {"ignored": event}
        queue.add(event)
        # `leeway watch` puts `id` into the path of what follows, so it holds no slash.
        return 202, {"id": event.key, "event": event.id}

    def signed(request: Request) -> _Reader:
        signature = request.headers.get(forge.SIGNATURE_HEADER)
        if not signature:
            raise HTTPException(401, "The delivery is not signed. Give the webhook the server's secret.")

        def read(body: bytes) -> QueuedEvent | str:
            if not forge.is_signed(body, signature, secrets.webhook):
                raise HTTPException(401, "The signature does not match the server's secret.")
            event = event_of(request.headers.get(forge.EVENT_HEADER, ""), body, settings)
            if isinstance(event, QueuedEvent):
                rates.admit((event.repo, "webhook"))
            return event

        return read

    def with_token(path: str, request: Request) -> _Reader:
        repo = settings.repo_named("{owner}/{name}".format_map(request.path_params))
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        # A repo that is not served gets the same reply as a wrong token, so that names cannot be guessed.
        expected = secrets.report_tokens.get(repo or "", "")
        matches = hmac.compare_digest(token.strip().encode(), expected.encode())
        if repo is None or scheme.lower() != "bearer" or not matches:
            problem = "The bearer token is missing or wrong, or the server's config does not list this repo."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        rates.admit((repo, "token"))
        known = ("cluster_label", "objective") if path == "alerts" else ()
        options = {name: value for name, value in request.query_params.items() if name in known}
        return partial(READERS[path], repo, **options)

    app.add_route("/webhook", partial(deliver, "webhook", signed), ["POST"])
    for path in READERS:
        endpoint = partial(deliver, path.partition("/")[0], partial(with_token, path))
        app.add_route("/repos/{owner}/{name}/" + path, endpoint, ["POST"])

    @app.get("/healthz")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    def readiness() -> Response:
        status = "ok" if queue.is_reachable() else "the queue cannot be reached"
        return JSONResponse({"status": status}, 200 if status == "ok" else 503)

    @app.get("/metrics")
    def measurements() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app
