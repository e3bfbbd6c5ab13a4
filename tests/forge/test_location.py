"""Where the token goes. No request is made here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.forge.location import locate, token_for
from evenkeel.model.config import parse_config
from evenkeel.model.config.forge import ForgeSettings
from evenkeel.model.errors import BadInput

PLAIN = ForgeSettings()


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/acme/fleet.js",
        "https://GitHub.com/acme/fleet.js.git/\n",
        "https://x-access-token:secret@www.github.com/acme/fleet.js.git",
        "http://github.com/acme/fleet.js",
        "git@github.com:acme/fleet.js.git",
        "ssh://git@ssh.github.com:443/acme/fleet.js.git",
    ],
)
def test_remotes_on_github(remote):
    for environ in ({}, {"GITHUB_API_URL": "https://api.github.com/"}, {"GITEA_TOKEN": "t"}):
        found = locate(remote, PLAIN, environ)
        assert (found.server, found.api, found.repo) == (
            "https://github.com",
            "https://api.github.com",
            "acme/fleet.js",
        )


@pytest.mark.parametrize(
    ("remote", "settings", "environ", "api"),
    [
        ("git@acme.ghe.com:a/b", {}, {}, "https://api.acme.ghe.com"),
        ("git@work:a/b", {}, {"GITHUB_API_URL": "https://git.test/api/v3"}, "https://git.test/api/v3"),
        ("https://git.test/a/b", {"kind": "GitHub"}, {}, "https://git.test/api/v3"),
        ("http://git.test:3000/code/a/b.git", {}, {"GITEA_TOKEN": "t"}, "http://git.test:3000/code/api/v1"),
        (
            "git@git.test:a/b",
            {"kind": "gitea", "url": "https://git.test:8443/x/"},
            {},
            "https://git.test:8443/x/api/v1",
        ),
        (
            "git@git.test:a/b",
            {"url": "https://evil.test"},
            {"GITEA_URL": "https://web.test"},
            "https://web.test/api/v1",
        ),
    ],
)
def test_other_hosts(remote, settings, environ, api):
    assert locate(remote, ForgeSettings(**settings), environ).api == api


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://github.com/a/b", "https://evil.test"),
        ("git@github.com:a/b", "https://github.com.evil.test"),
        ("git@git.test:a/b", "http://git.test"),
        ("https://git.test/a/b", "http://git.test"),
        ("https://git.test/a/b", "https://git.test:8443"),
    ],
)
def test_a_repos_config_cannot_send_the_token_elsewhere(remote, url):
    with pytest.raises(BadInput, match="cannot send the token elsewhere"):
        locate(remote, ForgeSettings(kind="gitea", url=url), {})


@pytest.mark.parametrize(
    "url", ["https://git.test@evil.test", r"https://evil.test\.git.test", "git.test", "https://a:x"]
)
def test_an_address_that_parsers_read_differently_is_refused(url):
    with pytest.raises(BadInput, match=r"line 3: forge\.url"):
        parse_config(f"version: 1\nclusters: {{a: {{}}}}\nforge: {{url: '{url}'}}")


@pytest.mark.parametrize(
    ("remote", "environ", "cause"),
    [
        ("/srv/git/acme/fleet.git", {}, "not a repo on a forge"),
        ("file:///srv/acme/fleet", {}, "not a repo on a forge"),
        ("https://me:secret@github.com/fleet", {}, "not a repo on a forge"),
        ("https://github.com/acme/..", {}, "not a repo on a forge"),
        ("https://me:secret@git.test/a/b", {"GITHUB_TOKEN": "t"}, "Cannot tell which forge git.test is"),
        ("https://git.test/a/b", {"GITHUB_API_URL": "https://api.github.com"}, "remote is on git.test"),
        ("https://git.test/a/b", {"GITEA_URL": "https://me:secret@git.test"}, "GITEA_URL must be an address"),
    ],
)
def test_what_cannot_be_placed_is_refused_without_its_password(remote, environ, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        locate(remote, PLAIN, environ)
    assert "secret" not in str(caught.value)


@given(
    st.lists(
        st.sampled_from(["https://", "ssh://", "git@", "git.test", "/a/b", *":/@[]\\#?. 9\n"]), max_size=9
    )
)
def test_any_remote_is_placed_or_refused(parts):
    try:
        found = locate("".join(parts), ForgeSettings(kind="gitea"), {})
    except BadInput:
        return
    assert "@" not in found.server.split("/")[2] and found.repo.count("/") == 1


def test_each_forge_gets_only_its_own_token():
    assert token_for("github", {"GITHUB_TOKEN": "", "GH_TOKEN": "b\n", "GITEA_TOKEN": "c"}) == "b"
    with pytest.raises(BadInput, match="Set GITEA_TOKEN"):
        token_for("gitea", {"GITHUB_TOKEN": "a"})
    with pytest.raises(BadInput, match="GITHUB_TOKEN holds a space"):
        token_for("github", {"GITHUB_TOKEN": "a\nb"})
