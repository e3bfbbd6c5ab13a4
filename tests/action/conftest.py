import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from evenkeel.action.inputs import variable_of
from tests.builders.cli import evenkeel
from tests.builders.repos import git_repo
from tests.builders.served import full_fleet


@dataclass
class Step:
    code: int
    log: str
    outputs: dict
    summary: str

    @property
    def decision(self):
        assert self.code == 0, self.log
        return json.loads(Path(self.outputs["decision-file"]).read_text())


@pytest.fixture
def fleet(github, tmp_path):
    github.publish(git_repo(tmp_path / "repo", full_fleet()))
    return github


@pytest.fixture
def action(fleet, tmp_path, monkeypatch):
    """Runs `evenkeel action` in this process, with what a runner would give it."""

    def run(event, payload=None, **inputs):
        files = {
            name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_EVENT_PATH")
        }
        for file in files.values():
            file.write_text("")
        sent = {"sender": {"login": "maintainer"}, "ref": "refs/heads/main", **(payload or {})}
        files["GITHUB_EVENT_PATH"].write_text(json.dumps(sent))
        environ = {
            **files,
            "GITHUB_API_URL": fleet.server.api,
            "GITHUB_SERVER_URL": fleet.server.url,
            "GITHUB_TOKEN": fleet.server.tokens["github-actions[bot]"],
            "GITHUB_REPOSITORY": fleet.name,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_WORKSPACE": tmp_path / "workspace",
            "RUNNER_TEMP": tmp_path,
            **{variable_of(name): value for name, value in inputs.items()},
        }
        with monkeypatch.context() as patch:
            for name, value in environ.items():
                patch.setenv(name, str(value))
            result = evenkeel("action")
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return Step(result.code, result.out + result.err, outputs, files["GITHUB_STEP_SUMMARY"].read_text())

    return run
