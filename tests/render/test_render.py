import json
import os
import shutil
import subprocess
import time

import pytest
from pydantic import ValidationError

from evenkeel.git.tree import Tree
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.model.errors import OutsideFailure
from evenkeel.render import process
from evenkeel.render.disk import forget_renders
from evenkeel.render.folders import reach, render, render_all
from evenkeel.render.manifests import RenderError
from tests.builders.clusters import deployment, manifest, service
from tests.builders.repos import git_repo, kustomization, write_files

DEFAULTS = KustomizeSettings()
WEB = {"app/kustomization.yaml": kustomization("web.yaml"), "app/web.yaml": deployment("web")}


@pytest.fixture(autouse=True)
def empty_cache():
    forget_renders()


@pytest.fixture
def rendered(tmp_path):
    def run(files, **settings):
        tree = Tree.of_folder(write_files(tmp_path / "repo", files))
        return {str(ref): each for ref, each in render(tree, "app", KustomizeSettings(**settings)).items()}

    return run


@pytest.fixture
def instead(tmp_path, monkeypatch):
    """Puts a shell script in kustomize's place. `$REAL` is the real one, and `$NOTES` a file to write to."""

    def install(script):
        head = f"#!/bin/sh\nREAL='{shutil.which('kustomize')}'\nNOTES='{tmp_path}/notes'\n"
        write_files(tmp_path, {"bin/kustomize": f"{head}{script}\n"})
        (tmp_path / "bin/kustomize").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=os.pathsep)
        return tmp_path / "notes"

    return install


def test_every_kind_of_input_is_reached_and_nothing_else(tmp_path):
    slow = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}}
    rule = {
        "source": {"kind": "Deployment", "name": "web"},
        "targets": [{"select": {"kind": "Service"}, "fieldPaths": ["spec.selector.app"]}],
    }
    plugin = {
        "apiVersion": "builtin",
        "kind": "PatchTransformer",
        "metadata": {"name": "a"},
        "path": "late.yaml",
    }
    files = {
        "app/kustomization.yml": {
            "Resources": ["../base"],
            "components": ["../part"],
            "patches": [{"path": "p/slow.yaml"}],
            "configMapGenerator": [{"name": "conf", "files": ["key=a b.ini"], "envs": [".env"]}],
            "replacements": [{"path": "rule.yaml"}],
            "transformers": ["plugins"],
        },
        "app/p/slow.yaml": {**slow, "spec": {"minReadySeconds": 9}},
        "app/late.yaml": {**slow, "spec": {"paused": True}},
        "app/plugins/kustomization.yaml": kustomization("patch.yaml"),
        "app/plugins/patch.yaml": plugin,
        "app/a b.ini": "x",
        "app/.env": "A=1\n",
        "app/rule.yaml": json.dumps(rule),
        "base/Kustomization": kustomization("web.json"),
        "base/web.json": json.dumps(deployment("web")),
        "part/kustomization.yaml": {"kind": "Component", "resources": ["service.yaml"]},
        "part/service.yaml": service("other"),
    }
    tree = Tree.of_folder(write_files(tmp_path, files | {"app/README.md": "", "base/unused.yaml": ""}))
    assert reach(tree, "app") == files.keys()
    by_kind = {ref.kind: each for ref, each in render(tree, "app", DEFAULTS).items()}
    assert by_kind["Deployment"]["spec"].keys() >= {"minReadySeconds", "paused"}
    assert by_kind["ConfigMap"]["data"] == {"A": "1", "key": "x"}
    assert by_kind["Service"]["spec"]["selector"] == {"app": "web"}


def test_a_plain_folder(rendered):
    local = manifest("v1", "ConfigMap", "local", annotations={"config.kubernetes.io/local-config": "true"})
    files = {
        "app/list.yaml": {"apiVersion": "v1", "kind": "List", "items": [service("a"), local]},
        "app/deep/b.json": json.dumps(service("b"), indent="\t"),
        "app/values.yaml": "replicas: 1\n",
        "app/.github/c.yaml": service("hidden"),
        "app/sub/kustomization.yaml": kustomization("d.yaml", namePrefix="sub-"),
        "app/sub/d.yaml": service("d"),
        "app/sub/unlisted.yaml": service("unlisted"),
    }
    assert rendered(files).keys() == {f"shop/Service/{name}" for name in ("a", "b", "sub-d")}


def test_an_object_declared_twice_names_both_files(rendered):
    with pytest.raises(RenderError, match=r"app/b\.yaml: declares shop/Service/a, and so does app/a\.yaml"):
        rendered({"app/a.yaml": service("a"), "app/b.yaml": service("a", type="NodePort")})


@pytest.mark.parametrize("text", ["one\n", "one", "one\n\n\n", "a\n---\nb\n"])
def test_text_at_the_end_of_a_document_is_kept(rendered, text):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": n}, "zzz": text} for n in "ab"]
    assert [each["zzz"] for each in rendered(WEB | {"app/web.yaml": maps}).values()] == [text, text]


def test_a_build_is_reused_until_a_file_that_it_reads_changes(tmp_path, instead):
    notes = instead('echo run >> "$NOTES"; exec "$REAL" "$@"')
    tree = Tree.at(git_repo(tmp_path / "repo", WEB))
    trees = [tree, tree, tree.edited({"app/README.md": b"new"}), Tree.of_folder(tmp_path / "repo")]
    render_all([(each, "app") for each in trees], DEFAULTS)
    assert notes.read_text() == "run\n"
    changed = tree.edited({"app/web.yaml": json.dumps(deployment("other")).encode()})
    assert [ref.name for ref in render(changed, "app", DEFAULTS)] == ["other"]


def test_only_the_operators_flags_and_no_tokens(rendered, instead, monkeypatch):
    notes = instead('{ shift 2; echo "$*"; env; } > "$NOTES"')
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    rendered(WEB, flags=["--enable-helm"])
    assert notes.read_text().startswith("--enable-helm\n")
    assert "hunter2" not in notes.read_text()


def test_a_flag_cannot_send_the_output_elsewhere():
    with pytest.raises(ValidationError, match="standard output"):
        KustomizeSettings(flags=["--output=/tmp/x"])


def test_kubectl_stands_in_and_neither_is_a_clear_message(tmp_path, rendered, monkeypatch):
    (tmp_path / "bin").mkdir()
    kubectl = shutil.which("kubectl")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(OutsideFailure, match="Neither kustomize nor kubectl"):
        rendered(WEB)
    os.symlink(kubectl, tmp_path / "bin/kubectl")
    assert list(rendered(WEB)) == ["shop/Deployment/web"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_a_hanging_build_is_ended_with_its_children(rendered, instead):
    notes = instead('sleep 600 & echo $! > "$NOTES"; wait')
    with pytest.raises(OutsideFailure, match="app: kustomize did not finish within 1s"):
        rendered(WEB, timeout="1s")
    while is_running(notes.read_text().strip()):
        time.sleep(0.05)


def test_a_failure_ends_the_other_builds(tmp_path, instead):
    instead("exec sleep 600")
    tree = Tree.of_folder(write_files(tmp_path / "repo", WEB))
    with pytest.raises(RenderError, match="nowhere: no such folder"):
        render_all([(tree, "app"), (tree, "nowhere")], KustomizeSettings(timeout="1h"))


def test_endless_output_is_cut_off(rendered, instead, monkeypatch):
    instead("exec yes")
    monkeypatch.setattr(process, "MAX_OUTPUT", 2**20)
    with pytest.raises(RenderError, match="larger than the limit of 1 MiB"):
        rendered(WEB)


def test_an_alias_bomb_never_reaches_kustomize(rendered):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    with pytest.raises(RenderError, match=r"app/web\.yaml, line \d+: aliases expand"):
        rendered(WEB | {"app/web.yaml": bomb})


SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: hunter2}\n"


@pytest.mark.parametrize(
    ("fields", "content"),
    [
        ({"resources": ["f.yaml"]}, SECRET.replace("kind: Secret\n", "")),
        ({"resources": ["f.yaml"]}, SECRET.replace("{name: a}", "{}")),
        ({"resources": ["f.yaml"]}, SECRET.replace("hunter2", "*hunter2")),
        ({"resources": ["f.yaml"]}, "hunter2"),
        ({"secretGenerator": [{"name": "a", "literals": ["hunter2"]}]}, ""),
        ({"secretGenerator": [{"name": "a", "envs": ["f.yaml"]}]}, "hunter2=1\nhunter2=2\n"),
        ({"secretGenerator": [{"name": "a", "envs": ["f.yaml"]}]}, b"A=hunter2\xff\n"),
        ({"patches": [{"patch": SECRET + "- ]"}]}, ""),
        ({"patches": [{"patch": "- {op: add, path: /data/a, value: hunter2}"}]}, ""),
        ({"patchesStrategicMerge": [SECRET + "- ]"]}, ""),
    ],
)
def test_an_error_never_quotes_a_secret(rendered, fields, content):
    with pytest.raises(RenderError, match=r"^app") as error:
        rendered({"app/kustomization.yaml": fields, "app/f.yaml": content})
    assert "hunter2" not in str(error.value) and "104 117 110" not in str(error.value)
    assert error.value.__context__ is None or error.value.__suppress_context__


def test_an_error_keeps_its_reason_and_names_no_temporary_folder(rendered):
    with pytest.raises(RenderError, match=r"app/gone\.yaml: no such file") as error:
        rendered(WEB | {"app/kustomization.yaml": kustomization("web.yaml", patches=[{"path": "gone.yaml"}])})
    assert "evenkeel-" not in str(error.value)


@pytest.mark.parametrize("entry", ["../../outside", "link", "{outside}"])
def test_a_base_outside_the_repo_is_refused(tmp_path, rendered, entry):
    outside = write_files(tmp_path / "outside", {"kustomization.yaml": kustomization()})
    os.symlink(outside, write_files(tmp_path / "repo", WEB) / "app/link")
    with pytest.raises(RenderError, match="leads out of the repo"):
        rendered({"app/kustomization.yaml": kustomization(entry.format(outside=outside))})


@pytest.mark.parametrize("key", ["resources", "BASES", "transformers", "patchesStrategicMerge"])
def test_remote_bases_can_be_forbidden(tmp_path, rendered, key):
    url = f"file://{git_repo(tmp_path / 'upstream.git', WEB)}//app"
    if key == "resources":
        assert list(rendered({"app/kustomization.yaml": {key: [url]}})) == ["shop/Deployment/web"]
    with pytest.raises(RenderError, match=r"app/kustomization\.yaml: uses a remote base"):
        rendered({"app/kustomization.yaml": {key: [url]}}, remote_bases=False)


def test_a_folder_with_two_kustomizations_fails_as_it_does_for_the_sync_tool(rendered):
    with pytest.raises(RenderError, match="multiple kustomization files"):
        rendered(WEB | {"app/kustomization.yml": kustomization()})
