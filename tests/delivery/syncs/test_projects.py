import pytest

from evenkeel.model.errors import Refusal
from tests.builders.clusters import manifest
from tests.builders.overlays import app, move
from tests.builders.placements import application, hub_config


def test_an_empty_default_project_is_applied_over_the_built_in_one(tmp_path):
    def files(**spec):
        project = manifest("argoproj.io/v1alpha1", "AppProject", "default", "argocd", spec=spec)
        return {
            "apps/web/web.yaml": app("web"),
            "fleet/all.yaml": [project, application("web", "apps/web", "east")],
        }

    assert "argo-project" not in move(tmp_path / "empty", files(), "web", config=hub_config()).rules(
        "unknown"
    )
    with pytest.raises(Refusal, match="destinations"):
        move(tmp_path / "closed", files(destinations=[], sourceRepos=[]), "web", config=hub_config())
