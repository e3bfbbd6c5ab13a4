import pytest

from tests.rigs.app_server import AppServer


@pytest.fixture
def app_server(tmp_path_factory):
    """Makes servers that are not started yet, and ends them after the test."""
    made = []

    def make(repos, **options):
        made.append(AppServer(tmp_path_factory.mktemp("server"), repos, **options))
        return made[-1]

    yield make
    for server in made:
        server.kill()
