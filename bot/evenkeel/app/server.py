"""Starting and stopping the App."""

import fcntl
import gc
import logging
import os
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import uvicorn

from evenkeel.app.logs import log_as_json, stderr_as_log
from evenkeel.app.queue import Queue
from evenkeel.app.routes import build_routes
from evenkeel.app.settings import ServerSettings, take_secrets
from evenkeel.app.worker import Worker
from evenkeel.model.errors import BadInput, OutsideFailure

log = logging.getLogger(__name__)


def run(settings: ServerSettings, data: Path, host: str, port: int) -> None:
    """Ends the process. What is unfinished stays in the queue, for the next start or another replica."""
    secrets = take_secrets(settings, os.environ)
    data = data.resolve()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            fcntl.flock(held.enter_context((data / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"{data}: another server uses this folder. Each needs its own --data.") from None
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = held.enter_context(socket.create_server((host, port), family=family, backlog=1024))
        except OSError as error:
            raise OutsideFailure(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
        # Connections inherit this. Without it a reply's body waits for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        log_as_json(secrets.values)
        held.enter_context(stderr_as_log())
        queue = Queue(settings, secrets.database_url, data, Worker(settings, secrets, data).run)
        config = uvicorn.Config(
            build_routes(settings, secrets, queue),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has stopped, which would end the running jobs.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        queue.start()
        # A full collection would otherwise walk every imported module, in the middle of a reply.
        gc.freeze()
        log.info("Listening on %s:%d for %d repos.", host, port, len(settings.repos))
        server.run([listener])
        log.info("Stopping: running jobs may finish, and no others start.")
        queue.stop()
        log.info("Stopped.")
        # An ordinary exit would wait for the thread of a job that has outstayed the limit.
        os._exit(0)
