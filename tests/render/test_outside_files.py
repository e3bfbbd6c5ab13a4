import pytest

from evenkeel.git.tree import Tree
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.render.folders import render
from evenkeel.render.manifests import RenderError
from tests.builders.overlays import app, patch_of
from tests.builders.placements import flux_sync
from tests.builders.repos import kustomization, write_files

FLUX = {"clusters/east/apps.yaml": flux_sync("apps", "./apps/east")}
FILES = {
    "apps/east/kustomization.yaml": kustomization(
        "../web/all.yaml",
        patches=[{"path": "../web/more.yaml"}],
        configMapGenerator=[{"name": "web", "files": ["../web/a.conf", "b=../web/a.conf"]}],
    ),
    "apps/web/all.yaml": app("web"),
    "apps/web/more.yaml": patch_of("web", spec={"replicas": 4}),
    "apps/web/a.conf": "text",
}


def rendered(root, files):
    objects = render(Tree.of_folder(write_files(root, files)), "apps/east", KustomizeSettings())
    return {ref.kind: each for ref, each in objects.items()}


def test_only_a_flux_repo_may_load_files_outside_a_kustomizations_folder(tmp_path):
    objects = rendered(tmp_path / "flux", FILES | FLUX)
    assert objects["Deployment"]["spec"]["replicas"] == 4
    assert objects["ConfigMap"]["data"] == {"a.conf": "text", "b": "text"}
    with pytest.raises(RenderError, match="is not in or below"):
        rendered(tmp_path / "plain", FILES)


def test_a_file_outside_the_repo_stays_out_of_reach(tmp_path):
    (tmp_path / "private.conf").write_text("private")
    generator = [{"name": "web", "files": ["../web/a.conf", str(tmp_path / "private.conf")]}]
    files = FILES | FLUX | {"apps/east/kustomization.yaml": kustomization(configMapGenerator=generator)}
    with pytest.raises(RenderError, match=r"private\.conf.* is not in or below"):
        rendered(tmp_path / "repo", files)
