"""A field edit lands in the values, or the sync, of one cluster."""

import pytest
import yaml

from evenkeel import delivery
from evenkeel.edit.fields import with_fields
from evenkeel.edit.values import GONE
from evenkeel.git.tree import Tree
from evenkeel.model.change import Change
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref, dig
from evenkeel.steps.fields import edit_fields
from tests.builders.charts import config_map, release_in_a_base, tunable_chart, under
from tests.builders.clusters import deployment, manifest
from tests.builders.repos import kustomization, shared_data, write_files

WEB = Ref("Deployment", "shop", "web")
POD = ("spec", "template", "spec")
REPLICAS, CPU = ("spec", "replicas"), (*POD, "containers", 0, "resources", "requests", "cpu")
CONFIG = Config.model_validate({"version": 1, "clusters": {"east": {}, "west": {}}, "management": "fleet"})


def application(cluster, path="charts/web", automated=True, **source):
    spec = {
        "project": "default",
        "source": {"repoURL": "https://example.com/config.git", "path": path, **source},
        "destination": {"name": cluster, "namespace": "shop"},
        "syncPolicy": {"automated": {"prune": True}} if automated else {},
    }
    return manifest("argoproj.io/v1alpha1", "Application", f"web-{cluster}", "argocd", spec=spec)


def released(east, west=None, chart=None):
    """Each cluster's `helm` settings."""
    helm = {"east": east, "west": west or {}}
    return under("charts/web", chart or tunable_chart()) | {
        f"fleet/{name}.yaml": application(name, helm={"releaseName": "web", **own})
        for name, own in helm.items()
    }


class Edit:
    def __init__(self, root, files, fields, config=CONFIG, ref=WEB):
        before = Tree.of_folder(write_files(root, files))
        old = delivery.declared_with(before, config, "east", ref)[ref]
        self.proved = edit_fields(before, config, [Change("east", ref, old, with_fields(old, fields))])
        self.tree = self.proved.diff.after
        (self.file,) = self.tree.changes_since(before)
        self.text = self.tree.read(self.file).decode()
        self.data = yaml.safe_load(self.text)


def test_the_cluster_s_values_file_gets_only_the_values_that_set_the_fields(tmp_path):
    files = released({"valueFiles": ["values.yaml", "values-east.yaml"]})
    files["charts/web/values-east.yaml"] = "# Busy.\nreplicaCount: 5  # At noon.\n"
    done = Edit(tmp_path, files, {REPLICAS: 3, CPU: "2"})
    assert done.file == "charts/web/values-east.yaml"
    assert done.text == '# Busy.\nreplicaCount: 3  # At noon.\nresources:\n  requests:\n    cpu: "2"\n'


def test_a_file_that_another_cluster_reads_is_left_alone(tmp_path):
    both = {"valueFiles": ["prod.yaml"]}
    done = Edit(tmp_path, released(both, both) | {"charts/web/prod.yaml": {"replicaCount": 5}}, {REPLICAS: 3})
    assert (done.file, done.data["spec"]["source"]["helm"]["valuesObject"]) == (
        "fleet/east.yaml",
        {"replicaCount": 3},
    )


def test_an_optional_file_is_made(tmp_path):
    done = Edit(
        tmp_path, released({"valueFiles": ["east.yaml"], "ignoreMissingValueFiles": True}), {REPLICAS: 3}
    )
    assert (done.file, done.data) == ("charts/web/east.yaml", {"replicaCount": 3})


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("valuesObject", {"replicaCount": 5}, {"replicaCount": 3}),
        ("values", "# Busy.\nreplicaCount: 5\n", "# Busy.\nreplicaCount: 3\n"),
        ("parameters", [{"name": "replicaCount", "value": "5"}], [{"name": "replicaCount", "value": "3"}]),
    ],
)
def test_a_value_in_the_application_is_changed_there(tmp_path, key, before, after):
    files = released({key: before, "valueFiles": ["east.yaml"]}) | {"charts/web/east.yaml": {"tag": "2"}}
    done = Edit(tmp_path, files, {REPLICAS: 3})
    assert (done.file, done.data["spec"]["source"]["helm"][key]) == ("fleet/east.yaml", after)


@pytest.mark.parametrize(
    ("default", "left"), [({}, {"tag": "2"}), ({"zone": "a"}, {"tag": "2", "nodeSelector": {"zone": None}})]
)
def test_a_field_is_removed_with_its_value_or_by_a_null(tmp_path, default, left):
    files = released({"valueFiles": ["east.yaml"]}, chart=tunable_chart(nodeSelector=default))
    files["charts/web/east.yaml"] = {"tag": "2", "nodeSelector": {"zone": "a"}}
    assert Edit(tmp_path, files, {(*POD, "nodeSelector"): GONE}).data == left


def test_a_field_that_no_value_sets_is_refused_with_the_chart_s_name(tmp_path):
    with pytest.raises(Refusal, match=r"No value of the chart charts/web .* spec\.minReadySeconds"):
        Edit(tmp_path, released({}), {("spec", "minReadySeconds"): 3})


def test_a_value_that_sets_another_field_too_is_not_taken(tmp_path):
    chart = tunable_chart()
    chart["templates/peers.yaml"] = config_map("peers", count="n{{ .Values.replicaCount }}")
    with pytest.raises(Refusal, match="and nothing else"):
        Edit(tmp_path, released({}, chart=chart), {REPLICAS: 3})


SPREAD = [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}]
APP = {
    "controllers": {"web": {"containers": {"app": {"image": {"repository": "example.com/web", "tag": "1"}}}}}
}


@pytest.mark.parametrize(
    ("name", "values"), [("podinfo", {"fullnameOverride": "web"}), ("app-template", APP)]
)
def test_public_charts(tmp_path, name, values):
    folder = shared_data(f"charts/{name}")
    chart = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    files = released({"valueFiles": ["east.yaml"]}, {"valuesObject": values}, chart) | {
        "charts/web/east.yaml": values
    }
    spread = [SPREAD[0] | {"labelSelector": {"matchLabels": {"app": "web"}}}]
    fields = {
        REPLICAS: 3,
        CPU: "250m",
        (*POD, "nodeSelector"): {"pool": "new"},
        (*POD, "topologySpreadConstraints"): spread,
    }
    done = Edit(tmp_path, files, fields)
    assert done.file == "charts/web/east.yaml" and len(done.text.splitlines()) < 25


def shared_folder(**east):
    return {
        "web/kustomization.yaml": kustomization("web.yaml"),
        "web/web.yaml": deployment("web", 2),
        "fleet/east.yaml": application("east", "web", **east),
        "fleet/west.yaml": application("west", "web"),
    }


@pytest.mark.parametrize("own", [{}, {"kustomize": {"replicas": [{"name": "web", "count": 5}]}}])
def test_a_folder_that_two_applications_share_is_changed_in_the_application(tmp_path, own):
    done = Edit(tmp_path, shared_folder(**own), {REPLICAS: 3})
    assert done.data["spec"]["source"]["kustomize"] == {"replicas": [{"name": "web", "count": 3}]}
    assert not done.proved.remarks


def test_a_parameter_of_an_application_set_is_changed_in_the_cluster_s_element(tmp_path):
    made = application(
        "{{cluster}}", helm={"releaseName": "web", "parameters": [{"name": "replicaCount", "value": "{{n}}"}]}
    )
    elements = [{"cluster": "east", "n": "5"}, {"cluster": "west", "n": "5"}]
    spec = {
        "generators": [{"list": {"elements": elements}}],
        "template": {key: made[key] for key in ("metadata", "spec")},
    }
    files = {"fleet/set.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "web", "argocd", spec=spec)}
    done = Edit(tmp_path, under("charts/web", tunable_chart()) | files, {REPLICAS: 3})
    assert [each["n"] for each in done.data["spec"]["generators"][0]["list"]["elements"]] == ["3", "5"]


@pytest.mark.parametrize(
    ("source", "policy"), [({}, None), ({"targetRevision": "v1.2.0"}, {"automated": {}})]
)
def test_a_sync_that_would_not_apply_the_change_is_a_question(tmp_path, source, policy):
    files = shared_folder(**source)
    files["fleet/east.yaml"]["spec"]["syncPolicy"] = policy
    files["fleet/east.yaml"]["spec"]["ignoreDifferences"] = [
        {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    ]
    assert [each.rule for each in Edit(tmp_path, files, {REPLICAS: 3}).proved.remarks] == [
        "sync-held",
        "sync-ignores",
    ]


def flux(cluster, **spec):
    spec = {
        "path": "./web",
        "prune": True,
        "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
        **spec,
    }
    return {
        f"{cluster}/web.yaml": manifest(
            "kustomize.toolkit.fluxcd.io/v1", "Kustomization", "web", "flux-system", spec=spec
        )
    }


FLUX = Config.model_validate(
    {"version": 1, "clusters": {name: {"overlay": name} for name in ("east", "west")}}
)


def test_a_folder_that_two_flux_kustomizations_share_is_patched_in_the_cluster_s_own(tmp_path):
    done = Edit(
        tmp_path, {"web/web.yaml": deployment("web", 2)} | flux("east") | flux("west"), {REPLICAS: 3}, FLUX
    )
    assert done.file == "east/web.yaml"
    assert yaml.safe_load(done.data["spec"]["patches"][0]["patch"])["spec"] == {"replicas": 3}


def test_a_flux_variable_is_changed_where_it_is_set(tmp_path):
    own = {"postBuild": {"substitute": {"COUNT": "5"}}}
    files = {"web/web.yaml": deployment("web", "${COUNT}")} | flux("east", **own) | flux("west", **own)
    done = Edit(tmp_path, files, {REPLICAS: 3}, FLUX)
    assert (done.file, dig(done.data, "spec", "postBuild", "substitute")) == ("east/web.yaml", {"COUNT": "3"})


def test_a_helm_release_in_a_shared_base_gets_its_values_in_the_cluster_s_patch(tmp_path):
    done = Edit(tmp_path, release_in_a_base(), {REPLICAS: 3, CPU: "2"}, FLUX)
    assert done.file == "east/kustomization.yaml"
    assert yaml.safe_load(done.data["patches"][0]["patch"])["spec"] == {
        "values": {"replicaCount": 3, "resources": {"requests": {"cpu": "2"}}}
    }
