import pytest

from tests.builders.charts import DEPLOYMENT, chart, under
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, kubectl_list, manifest, namespace, node, running
from tests.builders.placements import application
from tests.builders.repos import git_repo

SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: shop}
stringData:
  key: {{ .Values.key | default (randAlphaNum 16) }}
"""
CHECKSUM = '      annotations: {sum: "{{ randAlpha 16 | sha256sum }}"}\n      labels:'


def checked(root, templates, **values):
    """The decision on moving the release, which runs on east."""
    helm = {"releaseName": "web", "valuesObject": values}
    files = under("charts/web", chart(templates={"deployment.yaml": DEPLOYMENT} | templates))
    live = deployment("web", replicas=2)
    live["spec"]["template"]["spec"]["containers"][0] |= {"name": "app", "image": "example.com/app:1"}
    clusters = {name: {"snapshot": f"{name}.json"} for name in ("east", "west")}
    files |= {
        "fleet/web.yaml": application("web-east", "charts/web", "east", helm=helm),
        "fleet/root.yaml": application("root", "fleet", "https://kubernetes.default.svc"),
        "evenkeel.yaml": {"version": 1, "clusters": clusters, "management": "fleet"},
        "east.json": kubectl_list(node("n1"), namespace(), running(live, "n1")),
        "west.json": kubectl_list(node("n1"), namespace()),
    }
    arguments = ("shop/web", "--from", "east", "--to", "west", "--local", "--output", "json")
    return evenkeel("check", *arguments, "--repo", git_repo(root, files)).json


def test_a_secret_that_is_drawn_anew_is_the_same_question_each_time(tmp_path):
    first, second = (checked(tmp_path / each, {"secret.yaml": SECRET}, unused=each) for each in "ab")
    assert (first["decision"], first["questions"]) == ("needs_input", second["questions"])
    (question,) = first["questions"]
    assert "draws stringData.key of shop/Secret/web at random" in question["text"]


def test_a_secret_from_the_values_and_a_random_checksum_ask_nothing(tmp_path):
    templates = {"secret.yaml": SECRET, "deployment.yaml": DEPLOYMENT.replace("      labels:", CHECKSUM)}
    decision = checked(tmp_path, templates, key="fixed")
    assert (decision["decision"], decision["questions"]) == ("proceed", [])
    assert any("shop/Deployment/web is random" in each for each in decision["notes"])


@pytest.mark.parametrize(("event", "asked"), [("pre-install", []), ("pre-delete", ["delete-hook"])])
def test_a_hook_that_runs_on_deletion_is_a_question(tmp_path, event, asked):
    pods = deployment("tidy", restartPolicy="Never")["spec"]["template"]
    job = manifest("batch/v1", "Job", "tidy", annotations={"helm.sh/hook": event}, spec={"template": pods})
    decision = checked(tmp_path, {"job.yaml": job})
    assert ([each["id"].rpartition("-")[0] for each in decision["questions"]], decision["blockers"]) == (
        asked,
        [],
    )
