"""A real `evenkeel serve` on loopback, for repos on a test forge."""

import hashlib
import hmac
import json
import os
import subprocess
import sys

import requests

from tests.builders.repos import write_files
from tests.rigs.control_plane import free_port, wait_for

WEBHOOK_SECRET = "the-secret-of-the-webhook"
REPORT_TOKEN = "the-token-for-the-reports"


def signed(event, payload, secret=WEBHOOK_SECRET):
    """The arguments of a POST that delivers a webhook."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return body, {"X-GitHub-Event": event, "X-Hub-Signature-256": signature}


def comment_payload(repo, number, comment_id, body="/evenkeel help"):
    return {
        "action": "created",
        "repository": {"full_name": repo, "default_branch": "main"},
        "issue": {"number": number},
        "comment": {"id": comment_id, "body": body, "user": {"type": "User"}},
    }


class AppServer:
    def __init__(self, folder, repos, environ=None, grant=None, **settings):
        """`repos` are `Hosted`. The timer is off and reports do not wait, unless `settings` say so."""
        self.folder, self.port = folder, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / "serve.log"
        forge = {"kind": repos[0].kind, "url": repos[0].server.url}
        settings = {"version": 1, "forge": forge, "reconcile_every": 0, "burst": 0, **settings}
        write_files(
            folder, {"evenkeel-server.yaml": settings | {"repos": {repo.name: grant for repo in repos}}}
        )
        self.environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "no-kubeconfig"),
            "EVENKEEL_WEBHOOK_SECRET": WEBHOOK_SECRET,
            "EVENKEEL_REPORT_TOKEN": REPORT_TOKEN,
            **repos[0].environ,
            **(environ or {}),
        }
        self.command = [
            sys.executable,
            "-m",
            "evenkeel",
            "serve",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]
        self.process = None

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environ, stdout=log, stderr=log
            )
        return self

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return requests.get(f"{self.url}/readyz", timeout=1).ok
            except requests.RequestException:
                return False

        wait_for(is_ready, "the server to start", 180)
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def deliver(self, event, payload, timeout=60):
        body, headers = signed(event, payload)
        return requests.post(f"{self.url}/webhook", data=body, headers=headers, timeout=timeout)

    def deliver_comment(self, repo, comment, **options):
        payload = comment_payload(repo.name, comment.number, comment.id, comment.body)
        return self.deliver("issue_comment", payload, **options)

    def post(self, repo, route, body):
        headers = {"Authorization": f"Bearer {REPORT_TOKEN}"}
        return requests.post(f"{self.url}/repos/{repo.name}/{route}", data=body, headers=headers, timeout=60)

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def jobs(self, kind=""):
        """The log's line for each finished attempt."""
        return [line for line in self.lines() if "outcome" in line and f":{kind}" in line["event"]]

    def metric(self, name):
        lines = requests.get(f"{self.url}/metrics", timeout=60).text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def wait_for(self, condition, what, seconds=180):
        try:
            return wait_for(condition, what, seconds)
        except TimeoutError as error:
            raise AssertionError(f"{error}\n{self.log.read_text()[-5000:]}") from None

    def wait_until_idle(self, seconds=180):
        self.wait_for(lambda: self.metric("evenkeel_events_waiting") == 0, "the queue to empty", seconds)
