"""Applications that a hub files by cluster, and roots that only the control plane shows."""

import pytest

from evenkeel.model.cluster import ClusterState
from tests.builders.overlays import app, built, move
from tests.builders.placements import application, hub_config
from tests.builders.repos import kustomization

WEB = {"apps/web/kustomization.yaml": kustomization("web.yaml"), "apps/web/web.yaml": app("web")}
BY_ANNOTATION = {"annotations": {"argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/web"}}


@pytest.mark.parametrize(
    ("marks", "prune", "asked"),
    [
        (BY_ANNOTATION, True, set()),
        (BY_ANNOTATION, False, {"not-pruned"}),
        ({"labels": {"app.kubernetes.io/instance": "root"}}, False, {"not-pruned"}),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, False, set()),
        ({}, True, {"not-pruned"}),
    ],
)
@pytest.mark.parametrize("host", [None, "east"])
def test_a_root_outside_the_repo_is_judged_as_it_runs(tmp_path, marks, prune, asked, host):
    web = application("web", "apps/web", "east")
    live = [
        web | {"metadata": web["metadata"] | marks},
        application("root", "fleet", "in-cluster", prune=prune),
    ]
    state = ClusterState("hub", {"Application.argoproj.io": live})
    config = hub_config().with_states(lambda name: state if name == host else None)
    assert move(tmp_path, WEB | {"fleet/web.yaml": web}, "web", config=config).rules("unknown") == asked


@pytest.mark.parametrize("has_suffix", [False, True])
def test_an_application_goes_to_the_targets_folder(tmp_path, has_suffix):
    files = WEB | {
        "fleet/east/web.yaml": application("web" if has_suffix else "web-east", "apps/web", "east")
    }
    for name in ("east", "west"):
        listed = ["web.yaml"] * (name == "east")
        suffix = {"nameSuffix": f"-{name}"} if has_suffix else {}
        files[f"fleet/{name}/base.yaml"] = application(f"base-{name}", "elsewhere", name)
        files[f"fleet/{name}/kustomization.yaml"] = kustomization("base.yaml", *listed, **suffix)
    moved = move(tmp_path, files, "web", config=hub_config(["fleet/east", "fleet/west"]))
    assert moved.changes["fleet/east/web.yaml"] is None and not moved.rules("unknown")
    assert built(tmp_path, "fleet/west")["Application", "web-west"]["spec"]["destination"]["name"] == "west"


def test_a_root_that_nothing_shows_is_a_question_for_what_must_not_run_twice(tmp_path):
    store = app("web")[0] | {"kind": "StatefulSet"}
    files = WEB | {"apps/web/web.yaml": store, "fleet/web.yaml": application("web", "apps/web", "east")}
    assert move(tmp_path, files, "web", config=hub_config()).rules("unknown") == {"sync-pruning"}
