"""A real Gitea on loopback, behind the front that records and fails requests."""

import getpass
import http.client
import os
import secrets
import subprocess
from itertools import count

import requests

from tests.builders.repos import git
from tests.rigs.control_plane import free_port, wait_for
from tests.rigs.forge_front import Front
from tests.rigs.hosted import ORGANISATION, PEOPLE, TEAM, Hosted

SETTINGS = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {root}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {root}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {root}/repos
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 5
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
"""
SCOPES = ["write:repository", "write:issue", "read:organization", "read:user"]


class GiteaServer:
    """Its pages hold five items, so that every longer list is paged."""

    bot = "evenkeel"

    def __init__(self, root):
        self.root, self.port, self._numbers = root, free_port(), count(1)
        self._front = Front(self._forward)
        self.url, self.faults = self._front.url, self._front.faults
        self.password = secrets.token_hex(12)
        (root / "app.ini").write_text(
            SETTINGS.format(user=getpass.getuser(), root=root, port=self.port, url=self.url)
        )
        command = ["gitea", "--config", str(root / "app.ini"), "--work-path", str(root)]
        # Gitea runs `git config --global`, which replaces whatever file an inherited GIT_CONFIG_GLOBAL names.
        environ = {"PATH": os.environ["PATH"], "HOME": str(root), "USER": getpass.getuser()}
        # Each push starts Gitea three times as a hook, which spends half its time collecting garbage.
        options = {"env": environ | {"GOGC": "800"}, "cwd": root}
        with (root / "gitea.log").open("wb") as log:
            self._process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        try:
            wait_for(self._is_up, "Gitea to start")
            account = [
                "--username",
                "operator",
                "--password",
                self.password,
                "--email",
                "operator@example.com",
            ]
            create = [
                *command,
                "admin",
                "user",
                "create",
                "--admin",
                "--must-change-password=false",
                *account,
            ]
            subprocess.run(create, check=True, capture_output=True, **options)
            self._add_people()
        except BaseException:
            self.stop()
            raise

    def _is_up(self):
        assert self._process.poll() is None, (self.root / "gitea.log").read_text()
        try:
            return requests.get(f"http://127.0.0.1:{self.port}/api/healthz", timeout=5).ok
        except requests.RequestException:
            return False

    def _add_people(self):
        self.tokens = {}
        for login in (*PEOPLE, self.bot):
            account = {"username": login, "email": f"{login}@example.com", "password": self.password}
            self.call("POST", "/admin/users", **account, must_change_password=False)
            self.tokens[login] = self.new_token(login, SCOPES)
        self.call("POST", "/orgs", username=ORGANISATION)
        reading = {
            "permission": "read",
            "units": ["repo.code", "repo.pulls"],
            "includes_all_repositories": True,
        }
        team = self.call("POST", f"/orgs/{ORGANISATION}/teams", name=TEAM, **reading)
        for login in ("maintainer", self.bot):
            self.call("PUT", f"/teams/{team['id']}/members/{login}")

    def new_token(self, login, scopes):
        return self.call("POST", f"/users/{login}/tokens", name=secrets.token_hex(4), scopes=scopes)["sha1"]

    def call(self, verb, path, by="operator", **body):
        """Past the front, so it is neither recorded nor failed."""
        url = f"http://127.0.0.1:{self.port}/api/v1{path}"
        reply = requests.request(verb, url, json=body or None, auth=(by, self.password), timeout=60)
        assert reply.ok, f"{verb} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def _forward(self, verb, target, headers, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        kept = {name: value for name, value in headers.items() if name.lower() != "transfer-encoding"}
        try:
            connection.request(verb, target, body or None, kept)
            reply = connection.getresponse()
            return reply.status, dict(reply.getheaders()), reply.read()
        finally:
            connection.close()

    def new_repo(self):
        name = f"fleet-{next(self._numbers)}"
        self.call("POST", f"/orgs/{ORGANISATION}/repos", name=name, private=True, default_branch="main")
        for login, permission in (PEOPLE | {self.bot: "admin"}).items():
            if permission != "none":
                self.call("PUT", f"/repos/{ORGANISATION}/{name}/collaborators/{login}", permission=permission)
        return HostedOnGitea(self, name, self.root / f"scratch-{name}")

    def reset(self):
        self.faults.clear()

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._front.stop()


class HostedOnGitea(Hosted):
    kind = "gitea"

    def __init__(self, server, name, scratch):
        super().__init__(server, name, scratch)
        self.bare, self._path = server.root / f"repos/{self.name}.git", f"/repos/{self.name}"
        self.environ = {"GITEA_URL": server.url, "GITEA_TOKEN": server.tokens[server.bot]}

    def after_push(self, branch):
        """Gitea learns of a first push, and of a pull request's new head, from a queue."""
        wait_for(lambda: not self.server.call("GET", self._path)["empty"], "Gitea to see the first push")
        for pull in self.server.call("GET", f"{self._path}/pulls") if branch != "main" else ():
            if pull["head"]["label"] == branch and pull["head"]["repo"]["full_name"] == self.name:
                ref = f"refs/pull/{pull['number']}/head"
                wait_for(
                    lambda ref=ref: git(self.bare, "rev-parse", ref) == self.head(branch), "the new head"
                )

    def protect(self, checks=(), approvals=0, up_to_date=False, signed_commits=False):
        rule = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        rule |= {"required_approvals": approvals, "block_on_outdated_branch": up_to_date, "enable_push": True}
        rule["require_signed_commits"] = signed_commits
        if self.server.call("GET", f"{self._path}/branch_protections"):
            self.server.call("PATCH", f"{self._path}/branch_protections/main", **rule)
        else:
            self.server.call("POST", f"{self._path}/branch_protections", rule_name="main", **rule)

    def allow(self, methods=("merge", "squash", "rebase"), auto_merge=False):
        """Gitea has no setting for auto-merge: it is `forge.auto_merge`, so `forge` is made anew."""
        keys = {"merge": "allow_merge_commits", "squash": "allow_squash_merge", "rebase": "allow_rebase"}
        allowed = {key: method in methods for method, key in keys.items()}
        allowed["allow_fast_forward_only_merge"] = "fast-forward-only" in methods
        self.server.call(
            "PATCH", self._path, has_pull_requests=True, default_merge_style=methods[0], **allowed
        )
        self.forge = self.connect(self.server.bot, auto_merge=auto_merge)

    def review(self, number, by="maintainer", body="", event="APPROVED"):
        return self.server.call("POST", f"{self._path}/pulls/{number}/reviews", by=by, event=event, body=body)

    def labels(self, number):
        return [each["name"] for each in self.server.call("GET", f"{self._path}/pulls/{number}")["labels"]]

    def reviewers(self, number):
        pull = self.server.call("GET", f"{self._path}/pulls/{number}")
        people = [each["login"] for each in pull["requested_reviewers"] or ()]
        return people + [each["name"] for each in pull["requested_reviewers_teams"] or ()]

    def add_webhook(self, url, secret):
        config = {"url": url, "content_type": "json", "secret": secret}
        events = ["push", "issue_comment", "pull_request", "pull_request_review", "pull_request_comment"]
        self.server.call(
            "POST", f"{self._path}/hooks", type="gitea", active=True, config=config, events=events
        )

    def open_from_fork(self, branch, files, title="Change the config", body=""):
        """The reader's pull request from their fork."""
        fork = self.server.call("POST", f"{self._path}/forks", by="reader", name=self.name.partition("/")[2])
        sha = self._commit("main", files, "reader", title)
        url = fork["clone_url"].replace("://", f"://reader:{self.server.tokens['reader']}@")
        git(self._scratch, "push", "-q", url, f"{sha}:refs/heads/{branch}")
        fields = {"head": f"reader:{branch}", "base": "main", "title": title, "body": body}
        return self.forge.pull_request(
            self.server.call("POST", f"{self._path}/pulls", by="reader", **fields)["number"]
        )
