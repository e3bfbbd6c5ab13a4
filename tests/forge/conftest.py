"""A push costs Gitea a second, so the tests of one file share a repo where they leave its settings alone."""

from itertools import count

import pytest

_numbers = count(1)


@pytest.fixture(scope="module", params=["github", "gitea"])
def _shared(request):
    hosted = request.getfixturevalue(f"{request.param}_server").new_repo()
    hosted.push("main", {"README.md": "The fleet\n"})
    return hosted


@pytest.fixture
def hosted(_shared):
    _shared.faults.clear()
    yield _shared
    _shared.server.reset()


@pytest.fixture
def branch():
    return f"evenkeel/move-{next(_numbers)}"


@pytest.fixture
def pull(hosted, branch):
    """The bot's pull request, which adds one file."""
    return hosted.open_pull_request(branch, {f"{branch}.yaml": "a: 1\n"}, by=hosted.server.bot)


@pytest.fixture
def issue(hosted, branch):
    return hosted.forge.open_issue(title=f"About {branch}", body="Nothing yet")
