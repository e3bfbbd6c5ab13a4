import codecs
import json
import os
import shutil
import subprocess

import pytest
import yaml

from evenkeel.git.tree import Tree
from evenkeel.model.config.root import Config
from evenkeel.model.objects import Ref
from evenkeel.render import process
from evenkeel.render.helm.chart import Chart, InlineValues, Parameter, ValuesFile
from evenkeel.render.helm.template import RANDOM
from evenkeel.render.source import Source
from tests.builders.charts import archive, chart, config_map, under
from tests.builders.clusters import manifest, node, state
from tests.builders.repos import as_bytes, shared_data, write_files

CONFIG = Config(version=1, clusters={"east": {}})
WEB = under("charts/web", chart())


def with_data(values=None, **data):
    return under("charts/web", chart(templates={"map.yaml": config_map("map", **data)}, values=values))


def data_of(render):
    assert not render.unread
    return render.objects[Ref("ConfigMap", "default", "map")]["data"]


def test_later_values_win_and_parameters_win_over_all(rendered):
    files = with_data(**{key: f"{{{{ toJson .Values.{key} | quote }}}}" for key in "abcde"})
    files |= {"env/east.yaml": {"a": 1, "b": 1, "c": 1}, "env/text": "from a file"}
    values = (
        Parameter("c", "3"),
        ValuesFile("env/east.yaml"),
        ValuesFile("env/none.yaml", optional=True),
        InlineValues.of({"b": 2, "c": 2}),
        Parameter("d", "4", "set-string"),
        Parameter("e", "env/text", "set-file"),
    )
    found = data_of(rendered(files, values=values))
    assert found == {"a": "1", "b": "2", "c": "3", "d": '"4"', "e": '"from a file"'}


def test_crds_and_hooks_are_applied_and_tests_are_not(rendered):
    def hook(name, event):
        return manifest("batch/v1", "Job", name, annotations={"helm.sh/hook": event})

    templates = {"a.yaml": hook("migrate", "pre-install, pre-upgrade"), "b.yaml": hook("smoke", "test")}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "queues.example.com")
    files = under("charts/web", chart(templates=templates) | {"crds/queue.yaml": crd})
    assert {ref.name for ref in rendered(files).objects} == {"migrate", "queues.example.com"}
    assert rendered(files, crds=False, hooks=False).objects == {}


def test_a_chart_sees_its_clusters_version_and_apis(rendered):
    has = '{{ .Capabilities.APIVersions.Has "%s" | quote }}'
    files = with_data(
        minor="{{ .Capabilities.KubeVersion.Minor | quote }}",
        group=has % "example.com/v1",
        kind=has % "example.com/v1/Queue",
        other=has % "example.com/v2",
    )
    old = node("n1")
    old["status"]["nodeInfo"] = {"kubeletVersion": "v1.29.4-eks-1"}
    east = state("east", old, apis=frozenset({"example.com/v1/Queue"}))
    assert data_of(rendered(files, state=east)) == {
        "minor": "29",
        "group": "true",
        "kind": "true",
        "other": "false",
    }
    assert data_of(rendered(files, state=east, kube_version="1.31.0"))["minor"] == "31"
    too_new = under("charts/web", chart(kubeVersion=">=1.30.0"))
    assert "requires kubeVersion: >=1.30.0" in rendered(too_new, state=east).unread


def test_other_charts_need_no_cluster(tmp_path):
    config = CONFIG.with_states(lambda name: pytest.fail(f"{name} was read"))
    tree = Tree.of_folder(write_files(tmp_path, WEB))
    assert Source("charts/web", Chart("web", cluster="east")).render(tree, config).objects


def test_random_values_are_held_constant_and_the_rest_is_kept(rendered):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\ndata:\n"
    secret += "  drawn: {{ randAscii 24 | b64enc }}\n  fixed: {{ b64enc .Values.tag }}\n"
    job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: init-{{ randAlphaNum 12 | lower }}\n"
    conf = config_map("map", ini='"port: 80, salt: {{ randAlpha 20 }}"', at="{{ now | unixEpoch | quote }}")
    found = rendered(under("charts/web", chart(templates={"a.yaml": secret, "b.yaml": job, "c.yaml": conf})))
    assert found.objects[Ref("Secret", "default", "keys")]["data"] == {"drawn": RANDOM, "fixed": "MQ=="}
    assert Ref("Job", "default", f"init-{RANDOM}") in found.objects
    assert data_of(found) == {"ini": f"port: 80, salt: {RANDOM}", "at": RANDOM}


def test_files_as_windows_saves_them(rendered):
    files = {name: as_bytes(each) for name, each in (WEB | {"east.yaml": {"tag": "7"}}).items()}
    saved = {name: codecs.BOM_UTF8 + each.replace(b"\n", b"\r\n") for name, each in files.items()}
    clean, windows = (rendered(each, values=(ValuesFile("east.yaml"),)) for each in (files, saved))
    assert clean.objects and windows == clean


def test_output_that_only_gos_parser_would_take(rendered):
    files = under("charts/web", chart(templates={"map.yaml": config_map("map", a="!=", b="1") + "  b: x\n"}))
    assert data_of(rendered(files)) == {"a": "", "b": "x"}


LIBRARY = chart("lib", templates={"map.yaml": config_map("{{ .Chart.Name }}", tag="v{{ .Values.tag }}")})


def test_a_local_dependency_is_packaged_for_each_alias(rendered):
    needs = [
        {
            "name": "lib",
            "version": "1.x",
            "repository": "file://../lib",
            "alias": name,
            "condition": f"{name}.on",
        }
        for name in ("one", "two", "three")
    ]
    values = {"one": {"tag": "7"}, "three": {"on": False}}
    files = under("charts/web", chart(templates={}, values=values, dependencies=needs)) | under(
        "charts/lib", LIBRARY
    )
    found = {ref.name: each["data"]["tag"] for ref, each in rendered(files).objects.items()}
    assert found == {"one": "v7", "two": "v1"}
    files["charts/lib/Chart.yaml"] = LIBRARY["Chart.yaml"] | {"version": "2.0.0"}
    assert rendered(files).unread.startswith("charts/web: helm cannot package the dependency lib: ")


@pytest.mark.parametrize(
    "vendored", [under("charts/lib", LIBRARY), {"charts/lib-1.0.0.tgz": archive(LIBRARY)}]
)
def test_a_vendored_dependency_is_not_fetched(rendered, server, vendored):
    needs = [{"name": "lib", "version": "1.0.0", "repository": server.url}]
    found = rendered(under("charts/web", chart(templates={}, dependencies=needs) | vendored))
    assert ([ref.name for ref in found.objects], server.requests) == (["lib"], [])


def test_other_clusters_values_are_inputs_only_where_a_template_can_read_them(tmp_path):
    needs = [{"name": "lib", "version": "1.0.0", "repository": "file://../lib"}]
    files = under("charts/web", chart(dependencies=needs)) | under("charts/lib", LIBRARY)
    files |= {"shared/helpers.tpl": "", "charts/web/values-east.yaml": {}}
    write_files(tmp_path, files | {"charts/web/values-west.yaml": "west"})
    os.symlink("../../../shared/helpers.tpl", tmp_path / "charts/web/templates/_helpers.tpl")
    tree = Tree.of_folder(tmp_path)
    source = Source("charts/web", Chart("web", values=(ValuesFile("charts/web/values-east.yaml"),)))
    assert source.files(tree) == {*files, "charts/web/templates/_helpers.tpl"}
    reader = config_map("map", text='{{ .Files.Get "values-west.yaml" }}').encode()
    tree = tree.edited({"charts/web/templates/map.yaml": reader})
    assert "charts/web/values-west.yaml" in source.files(tree)
    assert data_of(source.render(tree, CONFIG)) == {"text": "west"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"templates/bad.yaml": "{{ .Values.no.such }}"}, "charts/web/templates/bad.yaml:1"),
        ({"templates/bad.yaml": "{{ if }}"}, "charts/web/templates/bad.yaml:1"),
        ({"templates/bad.yaml": "a: b: {{ .Values.password }}"}, "charts/web/templates/bad.yaml"),
        ({"templates/bad.yaml": '{{ required "set a host" .Values.host }}'}, "set a host"),
        ({"templates/bad.yaml": "{{ fail .Values.password }}"}, "charts/web/templates/bad.yaml:1"),
        ({"east.yaml": "password: [hunter2"}, "charts/web/east.yaml"),
        ({"east.yaml": None}, "charts/web/east.yaml: the repo has no such values file"),
        ({"values.yaml": "a: [b"}, "values.yaml"),
        ({"Chart.yaml": "version: 1.0.0"}, "charts/web/Chart.yaml: name is required"),
        ({"Chart.yaml": None}, "charts/web: holds no Chart.yaml"),
        ({"Chart.yaml": "name: [web"}, "charts/web/Chart.yaml, line"),
        ({"values.schema.json": json.dumps({"properties": {"password": {"pattern": "^x"}}})}, "/password"),
    ],
)
def test_a_broken_chart_is_unread_and_names_the_file(rendered, changes, expected):
    files = {
        name: each for name, each in (chart() | {"east.yaml": "password: hunter2"} | changes).items() if each
    }
    found = rendered(under("charts/web", files), values=(ValuesFile("charts/web/east.yaml"),))
    assert found.unread.startswith("charts/web") and expected in found.unread and not found.objects
    assert not any(word in found.unread for word in ("hunter2", "kustomize", "evenkeel-", "--debug"))


def test_a_schema_that_refers_to_an_address_is_not_followed(rendered, server):
    schema = json.dumps({"$ref": f"{server.url}/schema.json"})
    assert rendered(WEB | {"charts/web/values.schema.json": schema}).objects
    assert server.requests == []


def test_a_missing_helm_names_the_chart(rendered, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert rendered(WEB).unread == "charts/web: helm is not on PATH. Install Helm to have this chart read."


def test_a_render_past_its_limits(rendered, monkeypatch):
    endless = with_data(a="{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}")
    found = rendered(endless, config={"helm": {"timeout": "1s"}})
    assert found.unread.startswith("charts/web: helm did not finish within 1s")
    monkeypatch.setattr(process, "MAX_OUTPUT", 2**20)
    found = rendered(with_data(a='{{ repeat 3000000 "x" }}'))
    assert found.unread.startswith("charts/web: ") and "larger than the limit of 1 MiB" in found.unread


def test_a_chart_is_rendered_once_and_sees_no_token(rendered, tmp_path, monkeypatch):
    script = f'#!/bin/sh\n{{ echo run; env; }} >> {tmp_path}/notes\nexec {shutil.which("helm")} "$@"\n'
    (write_files(tmp_path, {"helm": script}) / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    assert rendered(WEB).objects == rendered(WEB | {"charts/web/values-west.yaml": {"tag": "2"}}).objects
    notes = (tmp_path / "notes").read_text()
    assert notes.splitlines().count("run") == 1 and "hunter2" not in notes


@pytest.mark.parametrize("name", ["podinfo", "prometheus-pushgateway", "docker-registry"])
def test_a_public_chart_gives_what_helm_prints(name, tmp_path):
    folder = shared_data("charts")
    found = Source(name, Chart("web", "shop")).render(Tree.of_folder(folder), CONFIG)
    command = ["helm", "template", "web", folder / name, "--namespace=shop", "--skip-tests"]
    printed = subprocess.run(
        command, capture_output=True, check=True, env=os.environ | {"HOME": str(tmp_path)}
    )
    theirs = {each["kind"]: each for each in yaml.safe_load_all(printed.stdout) if each}
    differing = {ref.kind for ref, each in found.objects.items() if each != theirs.pop(ref.kind)}
    assert not theirs and differing == ({"Secret", "Deployment"} if name == "docker-registry" else set())
