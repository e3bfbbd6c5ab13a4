"""Every line of the server's stderr is JSON, whichever process writes it and whenever the server dies."""

import json
import subprocess
import sys

import pytest

SERVER = """
import os, sys
from multiprocessing import forkserver, reduction
from pathlib import Path

from evenkeel.app.events import QueuedEvent
from evenkeel.app.settings import Secrets
from evenkeel.app.settings import ServerSettings
from evenkeel.app.worker import Worker

def die(*arguments):
    os._exit(9)

moment, url = sys.argv[1:]
if moment == "before the pipes are sent":
    reduction.sendfds = die
elif moment == "before the job is sent":
    connect = forkserver.connect_to_new_process
    forkserver.connect_to_new_process = lambda fds: die(connect(fds))
else:
    forkserver.read_signed = die
settings = ServerSettings(version=1, forge={"url": url}, repos={"acme/fleet": None})
secrets = Secrets("", {}, {"acme/fleet": lambda: "token"}, None, ())
Worker(settings, secrets, Path.cwd()).run([QueuedEvent(repo="acme/fleet", kind="reconcile", key="1")])
"""
STRAY = """
import threading
from evenkeel.app.logs import log_as_json, stderr_as_log

log_as_json(["the\\nsecret key"])
with stderr_as_log():
    thread = threading.Thread(target=lambda: exec("raise ValueError('the\\\\nsecret key')"))
    thread.start()
    thread.join()
"""


def log_of(script, folder, *arguments):
    """The pipe stays open until the last of the script's processes has ended."""
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert all(line.startswith("{") for line in done.stderr.splitlines()), done.stderr
    return done.returncode, [json.loads(line)["message"] for line in done.stderr.splitlines()]


@pytest.mark.parametrize("moment", ["before the pipes are sent", "before the job is sent", "once it is sent"])
def test_a_server_that_dies_while_it_starts_a_job_leaves_only_json(github, tmp_path, moment):
    assert log_of(SERVER, tmp_path, moment, github.server.url)[0] == 9


def test_a_threads_traceback_is_logged_without_secrets(tmp_path):
    _, messages = log_of(STRAY, tmp_path)
    assert "Traceback (most recent call last):" in messages
    assert not any("secret key" in message for message in messages)
