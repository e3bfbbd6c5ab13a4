import json
import shutil

import pytest

from evenkeel.git.tree import Tree
from evenkeel.model.config.root import Config
from evenkeel.render import kustomize
from evenkeel.render.helm.template import RANDOM
from evenkeel.render.manifests import RenderError
from evenkeel.render.source import Source
from tests.builders.charts import chart, config_map, under
from tests.builders.repos import as_bytes, kustomization


def built(fields, files=None, **settings):
    files = {"app/kustomization.yaml": fields} | (files or {})
    tree = Tree.holding({name: as_bytes(content) for name, content in files.items()})
    return Source("app").render(tree, Config(version=1, clusters={"east": {}}, kustomize=settings))


def entry(**fields):
    return {"helmCharts": [{"name": "web", "releaseName": "web", "namespace": "shop", **fields}]}


@pytest.mark.parametrize("kind", ["url", "registry"])
def test_a_remote_chart_is_fetched_once_and_needs_no_flag(server, kind):
    server.publish(chart())

    def replicas(count, **settings):
        found = built(
            entry(repo=getattr(server, kind), version="1.0.0", valuesInline={"replicas": count}), **settings
        )
        return found.unread or [each["spec"]["replicas"] for each in found.objects.values()]

    assert replicas(3) == [3]
    server.requests.clear()
    assert (replicas(4), server.requests) == ([4], [])
    assert "app/kustomization.yaml: the chart web 1.0.0" in replicas(4, remote_bases=False)


def test_a_vendored_chart_with_a_random_value_a_test_and_a_remote_schema(server):
    test = "apiVersion: v1\nkind: Pod\nmetadata: {name: smoke, annotations: {helm.sh/hook: test}}\n"
    files = chart(templates={"a.yaml": config_map("map", salt="{{ randAlpha 20 }}"), "b.yaml": test})
    files["values.schema.json"] = json.dumps({"$ref": f"{server.url}/schema.json"})
    found = built(
        entry(repo=server.url, version="1.0.0"), under("app/charts/web-1.0.0/web", files), remote_bases=False
    )
    assert ([each["data"] for each in found.objects.values()], server.requests) == ([{"salt": RANDOM}], [])


def test_a_broken_chart_names_its_file():
    files = under("app/charts/web", chart(templates={"bad.yaml": "{{ .Values.no.such }}"}))
    with pytest.raises(
        RenderError, match=r"the chart web: helm cannot render it: .*web/templates/bad\.yaml:1"
    ):
        built(entry(), files)


def test_a_release_name_is_never_an_option():
    with pytest.raises(RenderError, match="a name in helmCharts is an option"):
        built(entry(releaseName="--output-dir=out"), under("app/charts/web", chart()))


def test_a_remote_base_that_cannot_or_may_not_be_fetched_is_unread(tmp_path, server):
    for address in (f"file://{tmp_path}/gone.git//app", f"{server.url}/gone.yaml"):
        assert "a remote base or file cannot be fetched" in built(kustomization(address)).unread
    server.requests.clear()
    for settings in ({"remote_bases": False}, {"only_charts_from": server.url}):
        assert "not allowed here" in built(kustomization(address), **settings).unread
    assert server.requests == []


@pytest.mark.slow
def test_the_older_kustomize_inside_kubectl_renders_with_helm_4(monkeypatch):
    monkeypatch.setattr(kustomize, "command", lambda: [shutil.which("kubectl"), "kustomize"])
    found = built(entry(valuesInline={"replicas": 17}), under("app/charts/web", chart()))
    assert [each["spec"]["replicas"] for each in found.objects.values()] == [17]
