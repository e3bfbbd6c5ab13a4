"""`diff` with cluster state, on the small commits that a team makes every day.

Each commit goes through one way of delivery, in turn. `EVERY_WAY=1` sends each through all of them.
"""

import copy
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from evenkeel.graph.dependencies import dependencies_of
from evenkeel.model.objects import with_field
from tests.builders.charts import chart, under
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, kubectl_list, manifest, namespace, node, running
from tests.builders.placements import application, flux_sync
from tests.builders.repos import git_repo, kustomization, write_files

SHOP, COMMITS = (
    yaml.safe_load(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("shop.yaml", "commits.yaml")
)
APIS = {
    "apps/v1": "Deployment StatefulSet DaemonSet",
    "batch/v1": "CronJob Job",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "policy/v1": "PodDisruptionBudget",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "gateway.networking.k8s.io/v1": "Gateway HTTPRoute",
    "example.com/v1": "Widget",
}
WAYS = ("kustomize", "flux", "argocd", "release", "argocd-chart")
SOURCE = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}


def blank(key):
    kind, *space, name = key.split("/")
    api = next((api for api, kinds in APIS.items() if kind in kinds.split()), "v1")
    is_global = kind.endswith(("Namespace", "Class", "Definition"))
    made = manifest(api, kind, name, None if is_global else [*space, "shop"][0])
    spec = deployment(name)["spec"]
    if kind == "CronJob":
        spec["template"]["spec"]["restartPolicy"] = "Never"
        made["spec"] = {"jobTemplate": {"spec": {"template": spec["template"]}}}
    elif kind == "Job":
        spec["template"]["spec"]["restartPolicy"] = "Never"
        made["spec"] = {"template": spec["template"]}
    elif api == "apps/v1":
        made["spec"] = {key: spec[key] for key in ("selector", "template")}
    return made


def edited(objects, edits):
    objects = copy.deepcopy(objects)
    for key, fields in copy.deepcopy(edits).items():
        if fields is None:
            del objects[key]
            continue
        made = objects.setdefault(key, blank(key))
        pod = f"{'spec.jobTemplate.' if made['kind'] == 'CronJob' else ''}spec.template.spec"
        for path, value in fields.items():
            *parents, last = path.replace("APP", "POD.containers.0").replace("POD", pod).split(".")
            at = made
            for part in parents:
                at = at[int(part)] if part.isdigit() else at.setdefault(part, {})
            if last == "+":
                at.append(value)
            elif value is None:
                del at[int(last) if last.isdigit() else last]
            else:
                at[int(last) if last.isdigit() else last] = value
    return objects


def delivered(way, objects):
    """The repo's files, and the syncs among them."""
    if way == "kustomize":
        return {"east/kustomization.yaml": kustomization("all.yaml"), "east/all.yaml": objects}, []
    is_chart = way in ("release", "argocd-chart")
    files = under("shop", chart(templates={"all.yaml": objects}) if is_chart else {"all.yaml": objects})
    if way.startswith("argocd"):
        syncs = [application("shop", "shop", "https://kubernetes.default.svc")]
    elif way == "flux":
        syncs = [flux_sync("flux-system", "./east"), flux_sync("shop", "./shop")]
    else:
        spec = {"chart": {"spec": {"chart": "./shop", "sourceRef": SOURCE, "reconcileStrategy": "Revision"}}}
        release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=spec)
        syncs = [flux_sync("flux-system", "./east"), release]
    return files | {"east/syncs.yaml": syncs}, syncs


def live(objects, way):
    nodes = [node(name, cpu=8) for name in ("n1", "n2")]
    for each in nodes:
        each["status"]["conditions"][0]["lastHeartbeatTime"] = datetime.now(UTC).isoformat()
    found = [nodes, namespace("flux-system"), namespace("argocd")]
    for each in copy.deepcopy(objects):
        if way == "release" and each["kind"] not in ("HelmRelease", "Kustomization"):
            labels = each["metadata"].setdefault("labels", {})
            labels |= {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "shop"}
        if each["kind"] == "Namespace":
            found.append(manifest("v1", "ServiceAccount", "default", each["metadata"]["name"]))
        if each["kind"] in ("Deployment", "StatefulSet"):
            each["spec"].setdefault("replicas", 1)
        status = {
            "HelmRelease": {"conditions": [{"type": "Ready", "status": "True"}]},
            "PodDisruptionBudget": {"disruptionsAllowed": 1, "currentHealthy": 2, "expectedPods": 2},
            "PersistentVolumeClaim": {"phase": "Bound", "capacity": {"storage": "10Gi"}},
            "ResourceQuota": {"used": {"requests.cpu": "800m", "pods": "8"}},
        }.get(each["kind"], {})
        is_running = each["apiVersion"] == "apps/v1"
        found.append(running(each, "n1", "n2") if is_running else each | {"status": status})
    return kubectl_list(found)


def repo_running(root, files, objects, way):
    clusters = {"east": {"overlay": "east", "snapshot": "state.json"}}
    config = {"version": 1, "clusters": clusters, "kustomize": {"remote_bases": False}}
    return git_repo(root, files | {"evenkeel.yaml": config, "state.json": live(objects, way)})


def objections(root):
    answer = evenkeel("diff", "--base", "main", "--repo", root, "--local", "-o", "json").json
    assert answer["changes"]
    return [*answer["blockers"], *(f"{each['id']}: {each['text']}" for each in answer["questions"])]


def objections_to(root, edits, way):
    before = edited({}, SHOP)
    files, syncs = delivered(way, list(before.values()))
    repo_running(root, files, [*before.values(), *syncs], way)
    return objections(write_files(root, delivered(way, list(edited(before, edits).values()))[0]))


def through_the_ways(commits):
    return [
        (name, way)
        for index, name in enumerate(commits)
        for way in (WAYS if os.environ.get("EVERY_WAY") else [WAYS[index % len(WAYS)]])
    ]


@pytest.mark.parametrize(("name", "way"), through_the_ways(COMMITS["harmless"]))
def test_a_harmless_commit_is_green(tmp_path, name, way):
    assert objections_to(tmp_path, COMMITS["harmless"][name], way) == []


@pytest.mark.parametrize(("name", "way"), through_the_ways(COMMITS["harmful"]))
def test_a_harmful_commit_is_not_green(tmp_path, name, way):
    word, edits = COMMITS["harmful"][name]
    assert word.lower() in " ".join(objections_to(tmp_path, edits, way)).lower()


def test_a_generated_config_map_gets_a_new_name_without_a_question(tmp_path):
    def generating(mode):
        generator = [
            {"name": "web", "namespace": "shop", "literals": [f"MODE={mode}", "API=http://api:8080"]}
        ]
        return {"east/kustomization.yaml": kustomization("all.yaml", configMapGenerator=generator)}

    files = generating("fast") | {
        "east/all.yaml": list(edited(edited({}, SHOP), {"ConfigMap/web": None}).values())
    }
    built = subprocess.check_output(["kustomize", "build", write_files(tmp_path, files) / "east"])
    repo_running(tmp_path, files, list(yaml.safe_load_all(built)), "kustomize")
    assert objections(write_files(tmp_path, generating("slow"))) == []


@pytest.mark.parametrize(
    ("way", "fields", "rule"),
    [
        ("flux", {"interval": "5m", "dependsOn": [{"name": "flux-system"}]}, None),
        ("flux", {"dependsOn": [{"name": "absent"}]}, "sync-stalls"),
        ("flux", {"sourceRef": SOURCE | {"name": "absent"}}, "sync-stalls"),
        ("flux", {"serviceAccountName": "absent"}, "sync-stalls"),
        ("flux", {"decryption": {"provider": "sops", "secretRef": {"name": "absent"}}}, "sync-stalls"),
        ("flux", {"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "absent"}]}}, "sync-stalls"),
        ("argocd", {"project": "absent"}, "sync-stalls"),
        ("release", {"dependsOn": [{"name": "absent"}]}, "sync-stalls"),
        ("release", {"releaseName": "shop"}, None),
        ("release", {"releaseName": "other"}, "reinstall"),
    ],
)
def test_an_edit_of_the_sync_itself(tmp_path, way, fields, rule):
    objects = list(edited({}, SHOP).values())
    files, syncs = delivered(way, objects)
    repo_running(tmp_path, files, [*objects, *syncs], way)
    syncs[-1]["spec"] |= fields
    found = objections(write_files(tmp_path, {"east/syncs.yaml": syncs}))
    assert [each.partition(":")[0].rpartition("-")[0] for each in found] == ([rule] if rule else [])


@pytest.mark.parametrize(
    ("kind", "path", "value", "named"),
    [
        ("HelmRelease", "spec.chart.spec.chart", "other", "charts.example.com/other"),
        ("HelmRelease", "spec.chart.spec.version", "1.0.1", ""),
        ("HelmRepository", "spec.url", "https://other.example.com", "other.example.com/shop"),
        ("Application", "spec.source.chart", "other", "charts.example.com/other"),
        ("Application", "spec.source.repoURL", "https://other.example.com", "other.example.com/shop"),
        ("Application", "spec.source.targetRevision", "1.0.1", ""),
    ],
)
def test_another_unread_chart_is_not_taken_for_a_new_version(tmp_path, kind, path, value, named):
    url, source = "https://charts.example.com", {"kind": "HelmRepository", "name": "charts"}
    spec = {"chart": {"spec": {"chart": "shop", "version": "1.0.0", "sourceRef": source}}}
    remote = {"repoURL": url, "chart": "shop", "targetRevision": "1.0.0"}
    objects = [
        manifest("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", spec={"url": url}),
        manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=spec),
        with_field(application("shop", "shop", "https://kubernetes.default.svc"), "spec.source", remote),
    ]
    repo_running(tmp_path, {"east/all.yaml": objects}, objects, "flux")
    edits = [with_field(each, path, value) if each["kind"] == kind else each for each in objects]
    found = objections(write_files(tmp_path, {"east/all.yaml": edits}))
    said = " ".join(each for each in found if each.startswith("chart-replaced"))
    assert named in said and bool(said) == bool(named)


def test_flux_installs_a_chart_of_another_name_anew(tmp_path):
    objects = list(edited({}, SHOP).values())
    files, syncs = delivered("release", objects)
    repo_running(tmp_path, files, [*objects, *syncs], "release")
    write_files(tmp_path, {"shop/Chart.yaml": {"apiVersion": "v2", "name": "store", "version": "0.2.0"}})
    answer = evenkeel("diff", "--base", "main", "--repo", tmp_path, "--local", "-o", "json").json
    assert [each["rule"] for each in answer["questions"]] == ["reinstall"]


def test_keys_that_yaml_takes_for_numbers_are_text(tmp_path):
    def settings(annotations):
        metadata = f"{{name: ports, {annotations}}}"
        return {"east/ports.yaml": f"{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}}}"}

    repo_running(tmp_path, settings("annotations: {5432: db}"), [], "kustomize")
    write_files(tmp_path, settings("annotations: {5432: db, 6379: cache}"))
    answer = evenkeel("diff", "--base", "main", "--repo", tmp_path, "--local", "-o", "json").json
    assert [each["path"] for each in answer["changes"][0]["fields"]] == ["metadata.annotations.6379"]


@pytest.mark.parametrize(
    ("key", "path", "value", "place"),
    [
        ("Ingress/web", "spec.ingressClassName", ["nginx"], "ingressClassName"),
        ("Deployment/web", "APP.env.0.valueFrom.configMapKeyRef", ["web"], "configMapKeyRef"),
        ("Gateway/edge", "spec.listeners", 80, "listeners"),
        ("HTTPRoute/old", "spec.rules.0.matches", 80, "matches"),
    ],
)
def test_a_field_of_the_wrong_type_is_named(tmp_path, key, path, value, place):
    before = edited({}, SHOP)
    repo_running(tmp_path, {"east/all.yaml": [*before.values()]}, [*before.values()], "kustomize")
    write_files(tmp_path, {"east/all.yaml": [*edited(before, {key: {path: value}}).values()]})
    error = evenkeel("diff", "--base", "main", "--repo", tmp_path, "--local").err
    assert f"east: shop/{key}: " in error
    assert place in error


def test_metadata_that_is_no_mapping_is_named_under_argo_cd(tmp_path):
    settings = manifest("v1", "ConfigMap", "web")
    repo_running(tmp_path, delivered("argocd", [settings])[0], [], "argocd")
    write_files(tmp_path, {"shop/all.yaml": settings | {"metadata": "web"}})
    assert "metadata" in evenkeel("diff", "--base", "main", "--repo", tmp_path, "--local").err


def test_a_variable_without_a_name_is_read_like_any_other():
    web = edited(edited({}, SHOP), {"Deployment/web": {"APP.env.+": {"value": "a"}}})["Deployment/web"]
    assert ("ConfigMap", "web") in {(each.kind, each.name) for each in dependencies_of(web)}
