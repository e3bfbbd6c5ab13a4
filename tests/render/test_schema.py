"""A build with the small schema gives what kustomize gives with its own."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from evenkeel.git.tree import Tree
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.render import schema
from evenkeel.render.disk import forget_renders
from evenkeel.render.folders import render
from evenkeel.render.manifests import RenderError
from tests.builders.repos import write_files

PATCHED = "resources: [all.yaml]\npatches: [{path: patch.yaml, target: {name: web}}]\n"


def body(side, *, whole):
    """Lists that merge and lists that do not, wherever any kind has one. `whole` adds a pod's many lists."""

    def items(key="name", second="other", **inner):
        return [{key: "both", side: "here", **inner}, {key: "one", second: side}, {key: side}]

    metadata = {"name": "web", "finalizers": [side], "ownerReferences": items("uid")}
    container = {
        **{name: items() for name in ("env", "envFrom")},
        "ports": items("containerPort", "protocol"),
        "volumeMounts": items("mountPath"),
        "volumeDevices": items("devicePath"),
    }
    pod = {
        **{name: items(**container) for name in ("containers", "initContainers", "ephemeralContainers")},
        **{name: items() for name in ("imagePullSecrets", "tolerations", "resourceClaims")},
        "hostAliases": items("ip"),
        "topologySpreadConstraints": items("topologyKey", "whenUnsatisfiable"),
        "volumes": items(ephemeral={"volumeClaimTemplate": {"metadata": metadata}}),
    }
    template = {"metadata": {"finalizers": [side]}, "spec": {"containers": items()}}
    spec = {"ports": items("port", "protocol"), "drivers": items(), "podCIDRs": [side], "template": template}
    return {
        "metadata": metadata,
        **{name: items() for name in ("secrets", "imagePullSecrets", "webhooks")},
        "conditions": items("type"),
        "template": template,
        "data": {"apiVersion": "v1", "kind": "ServiceAccount", "secrets": items()},
        "spec": pod if whole else spec | {"jobTemplate": {"spec": {"template": template}}},
        "status": {"conditions": items("type"), "addresses": items("type"), "podIPs": items("ip")},
    }


def both_builds(root, files):
    forget_renders()
    tree = Tree.of_folder(write_files(root, files))
    real = subprocess.run(["kustomize", "build", root / "app"], capture_output=True, check=True).stdout
    ours = list(render(tree, "app", KustomizeSettings()).values())
    return ours, list(yaml.load_all(real, yaml.CSafeLoader)), schema.with_small_schema(tree, "app", {})


def files_for(kinds, kustomization=PATCHED, head="", *, whole=False):
    objects = [{"apiVersion": api, "kind": kind, **body("base", whole=whole)} for api, kind in kinds]
    patch = {"apiVersion": "v1", "kind": "Any", **body("patch", whole=whole)}
    return {
        "app/kustomization.yaml": kustomization,
        "app/all.yaml": head + "\n---\n".join(map(json.dumps, objects)),
        "app/patch.yaml": json.dumps(patch),
    }


def test_every_shape_merges_as_with_the_whole_schema(tmp_path):
    shapes = yaml.safe_load(Path(schema.__file__).with_name("merged_lists.yaml").read_text())["shapes"]
    kinds = [next((api, names[0]) for api, names in shape["kinds"].items()) for shape in shapes]
    kinds += [
        ("apps/v1", "Deployment"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("a.example/v1", "Herd"),
    ]
    ours, real, small = both_builds(tmp_path, files_for(kinds, f"{PATCHED}namespace: shop\n"))
    assert small
    assert ours == real


def test_every_list_of_a_pod_merges_as_with_the_whole_schema(tmp_path):
    ours, real, small = both_builds(tmp_path, files_for([("v1", "Pod")], whole=True))
    assert small
    assert ours == real


@pytest.mark.parametrize(
    ("kustomization", "head", "is_used"),
    [
        (
            '{"resources": ["all.yaml"], "patches": [{"path": "patch.yaml", "target": {"name": "web"}}]}',
            "",
            1,
        ),
        (f"---\n{PATCHED}# the end\n", "", 1),
        (f"{PATCHED}commonAnnotations:\n  note: |\n    no newline", "", 0),
        (f"{PATCHED}---\n", "", 0),
        (f"{PATCHED}openapi: {{version: v1.21.2}}\n", "", 0),
        (f"{PATCHED}configMapGenerator: [{{name: own, files: [kustomization.yaml]}}]\n", "", 0),
        (PATCHED, '# {"$ref": "#/definitions/io.k8s.api.core.v1.Pod"}\n', 0),
    ],
)
def test_it_is_used_only_where_it_changes_nothing(tmp_path, kustomization, head, is_used):
    ours, real, small = both_builds(tmp_path, files_for([("v1", "Service")], kustomization, head))
    assert (ours, bool(small)) == (real, is_used)


def test_an_empty_kustomization_still_fails():
    tree = Tree.holding({"app/kustomization.yaml": b"resources:\npatches:\n"})
    with pytest.raises(RenderError, match="is empty"):
        render(tree, "app", KustomizeSettings())


@pytest.mark.parametrize(
    ("printed", "is_known"),
    [
        (b"v5.8.1\n", True),
        (b"Client Version: v1.34.0\nKustomize Version: v5.7.1\n", True),
        (b"v5.10.0\n", False),
        (b"{Version:kustomize/v4.5.7 GitCommit:56d82a8}\n", False),
    ],
)
def test_other_versions_keep_their_own_schema(printed, is_known):
    assert bool(schema.KNOWN_VERSIONS.search(printed)) == is_known
