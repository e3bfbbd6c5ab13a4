"""Hosted repos for tests: one server of each kind for the run, and a fresh repo for each test."""

import pytest


@pytest.fixture(scope="session")
def github_server(tmp_path_factory):
    from tests.rigs.github import GitHubServer

    server = GitHubServer(tmp_path_factory.mktemp("github"))
    yield server
    server.stop()
    server.reset()


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    from tests.rigs.gitea import GiteaServer

    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.stop()


@pytest.fixture
def github(github_server):
    yield github_server.new_repo()
    github_server.reset()


@pytest.fixture
def gitea(gitea_server):
    yield gitea_server.new_repo()
    gitea_server.reset()


@pytest.fixture(params=["github", "gitea"])
def any_forge(request):
    return request.getfixturevalue(request.param)
