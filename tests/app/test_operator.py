"""The operator's config and secrets, and how they bound a repo."""

import html
import json
import logging
import re
from pathlib import Path

import pytest

from evenkeel.app.grants import granted_config
from evenkeel.app.logs import _JsonLines
from evenkeel.app.queue import database_address
from evenkeel.app.settings import Grant, load_settings, take_secrets
from evenkeel.git.tree import Tree
from evenkeel.model.errors import BadInput
from evenkeel.render.folders import render
from evenkeel.render.manifests import RenderError
from tests.builders.cli import evenkeel
from tests.builders.repos import kustomization, write_files
from tests.rigs.github_description import description

SAMPLE = Path(__file__).parents[1] / "formats/server-v1.yaml"
SECRETS = {
    "EVENKEEL_WEBHOOK_SECRET": "a" * 16,
    "EVENKEEL_REPORT_TOKEN": "b" * 16,
    "FLEET_REPORT_TOKEN": "c" * 16 + "\n",
    "GITHUB_TOKEN": "d",
}


@pytest.fixture
def confined(tmp_path):
    def load(grant=None, **config):
        root = write_files(
            tmp_path / "clone", {"evenkeel.yaml": {"version": 1, "clusters": {"east": {}}, **config}}
        )
        return granted_config(root, Grant.model_validate(grant or {}))

    return load


def test_version_1_is_still_read_however_it_was_saved(tmp_path):
    settings = load_settings(SAMPLE)
    assert settings.location("acme/fleet").api == "https://github.example.com/api/v3"
    assert (settings.limits.body, settings.repos["acme/sandbox"]) == (10 * 2**20, Grant())
    saved = write_files(
        tmp_path, {"my server.yaml": b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n").strip()}
    )
    assert load_settings(saved / "my server.yaml") == settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("repos: {a/b: {context: x}}", "line 2: .*unknown key. Did you mean 'contexts'"),
        ("repos: {a/..: {}}", "line 2: repos.a/.."),
        ("repos: {a/b: {}, A/b: {}}", "twice"),
        ("repos: {a/b: {}}\nforge: {kind: gitea}", "line 3: forge: Gitea needs `url`"),
    ],
)
def test_a_wrong_config_names_its_place(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        load_settings(write_files(tmp_path, {"s.yaml": f"version: 1\n{text}"}) / "s.yaml")


def test_it_does_not_start_without_its_secrets(tmp_path):
    result = evenkeel("serve", "--config", str(SAMPLE), "--data", str(tmp_path / "data"))
    assert result.code == 2 and all(name in result.err for name in SECRETS)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"FLEET_REPORT_TOKEN": "short"}, "FLEET_REPORT_TOKEN .* at least 16"),
        ({"FLEET_REPORT_TOKEN": "a" * 16}, "could sign webhooks"),
        ({"EVENKEEL_APP_ID": "1"}, "both EVENKEEL_APP_ID and"),
        ({"EVENKEEL_APP_ID": "1", "EVENKEEL_APP_PRIVATE_KEY": "key.pem"}, "not an RSA private key"),
    ],
)
def test_weak_or_partial_secrets_are_refused(change, cause):
    with pytest.raises(BadInput, match=cause):
        take_secrets(load_settings(SAMPLE), SECRETS | change)


def test_secrets_leave_the_environment_and_the_log():
    environ = SECRETS | {"PATH": "/bin"}
    secrets = take_secrets(load_settings(SAMPLE), environ)
    assert (environ, secrets.report_tokens) == (
        {"PATH": "/bin"},
        {"acme/fleet": "c" * 16, "acme/sandbox": "b" * 16},
    )
    record = logging.makeLogRecord({"msg": "Got %s\n{}", "args": ("c" * 16,), "levelname": "INFO"})
    assert json.loads(_JsonLines(secrets.values, {}).format(record))["message"] == "Got ***\n{}"


def test_the_database_address(tmp_path):
    assert database_address("postgres://me:p%40ss@db/queue", tmp_path) == "postgresql://me:p%40ss@db/queue"
    for wrong in ("mysql://me:hunter2@db/queue", "hunter2", "postgresql://me:hunter2@db"):
        with pytest.raises(BadInput, match="must be postgresql://") as caught:
            database_address(wrong, tmp_path)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("config", "grant", "too_little"),
    [
        ({"clusters": {"east": {"context": "prod-east"}}}, {"contexts": "prod-*"}, {"contexts": "prod"}),
        ({"hubs": {"hub": {"context": "hub"}}}, {"contexts": ["hub"]}, {}),
        ({"management_cluster": {"context": "in-cluster"}}, {"contexts": "in-cluster"}, {"contexts": "*"}),
        (
            {"kustomize": {"flags": ["--enable-helm", "--helm-command=helm3"]}},
            {"kustomize": {"flags": ["--enable-helm", "--helm-command=helm3"]}},
            {"kustomize": {"flags": "--enable-helm"}},
        ),
        (
            {"planning": {"usage": {"prometheus": "https://Metrics.test/"}}},
            {"prometheus": "https://metrics.test"},
            {"prometheus": ["https://metrics.test/team", "https://metrics.tes"]},
        ),
    ],
)
def test_a_repo_gets_only_what_it_was_granted(confined, config, grant, too_little):
    assert confined(grant, **config).version == 1
    with pytest.raises(BadInput, match="the server does not grant this repo"):
        confined(too_little, **config)


def test_remote_bases_and_the_forges_address_are_not_the_repos_to_choose(confined, tmp_path):
    config = confined(kustomize={"remote_bases": True}, forge={"url": "https://elsewhere.test"})
    assert config.forge.url is None
    root = write_files(
        tmp_path / "clone", {"east/kustomization.yaml": kustomization(f"file://{tmp_path}/base")}
    )
    with pytest.raises(RenderError, match="not allowed here"):
        render(Tree.of_folder(root), "east", config.kustomize)
    assert confined({"kustomize": {"remote_bases": True}}).kustomize.remote_bases


@pytest.mark.parametrize(
    "path", ["../other.json", "{}/other.json", "link.json", "up/other.json", "loop", ".git/config"]
)
def test_snapshots_stay_inside_the_checkout(confined, tmp_path, path):
    root = (
        write_files(tmp_path, {"other.json": "{}", "clone/state/east.json": "{}", "clone/.git/config": ""})
        / "clone"
    )
    for name, target in {
        "link.json": "../other.json",
        "up": "..",
        "loop": "loop",
        "own.json": "state/east.json",
    }.items():
        (root / name).symlink_to(target)
    assert confined(clusters={"east": {"snapshot": "own.json"}}).clusters["east"].snapshot == "own.json"
    with pytest.raises(BadInput, match="leads out of the repo"):
        confined(clusters={"east": {"snapshot": path.format(tmp_path)}})


def test_the_config_itself_cannot_be_a_link_to_the_servers_files(tmp_path):
    root = (
        write_files(tmp_path, {"other.yaml": {"version": 1, "clusters": {"a": {}}}, "clone/README": ""})
        / "clone"
    )
    (root / "evenkeel.yaml").symlink_to("../other.yaml")
    with pytest.raises(BadInput, match="is not a file on the default branch"):
        granted_config(root, Grant())


def test_the_manifest_asks_for_permissions_and_events_that_github_has():
    page = evenkeel("serve", "--config", str(SAMPLE), "--manifest", "https://bot.example.com/").out
    assert 'action="https://github.example.com/organizations/acme/settings/apps/new"' in page
    manifest = json.loads(html.unescape(re.search(r"<textarea.*?>(.*)</textarea>", page, re.S)[1]))
    assert manifest["hook_attributes"] == {"url": "https://bot.example.com/webhook"}
    known = description()["components"]["schemas"]["app-permissions"]["properties"]
    assert all(level in known[name]["enum"] for name, level in manifest["default_permissions"].items())
    hooks = [hook["post"]["x-github"] for hook in description()["x-webhooks"].values()]
    for_apps = {
        hook["subcategory"].replace("-", "_")
        for hook in hooks
        if "app" in hook.get("supported-webhook-types", ())
    }
    assert manifest["default_events"] and set(manifest["default_events"]) <= for_apps


@pytest.mark.parametrize(
    ("own", "fetched"),
    [
        ({}, ["acme/web", "acme/shop/web"]),
        ({"only_charts_from": "oci://charts.test"}, ["acme/web", "acme/shop/web"]),
        (
            {"only_charts_from": ["oci://charts.test/acme/shop", "oci://charts.test/acme-2"]},
            ["acme/shop/web"],
        ),
        ({"only_charts_from": "oci://charts.test/acme-2"}, []),
        ({"remote_bases": False}, []),
    ],
)
def test_a_repo_fetches_only_the_charts_that_both_it_and_the_operator_allow(confined, own, fetched):
    settings = confined(
        {"kustomize": {"only_charts_from": "oci://charts.test/acme"}}, kustomize=own
    ).kustomize
    names = ("acme/web", "acme/shop/web", "acme-2/web", "acme/../other/web")
    assert [each for each in names if settings.may_fetch_chart(f"oci://charts.test/{each}")] == fetched
    assert not settings.may_fetch_anything


@pytest.mark.parametrize(
    ("granted", "is_refused"), [([], True), (["https://git.example.com/acme/apps"], False)]
)
def test_another_repo_is_fetched_only_if_granted_and_never_read_from_the_servers_disk(
    confined, granted, is_refused
):
    listed = {"apps": {"url": "https://git.example.com/acme/apps.git", "path": "../neighbour"}}
    repo = confined({"repos": granted}, repos=listed).repos["apps"]
    assert (repo.path, bool(repo.refusal)) == (None, is_refused)
