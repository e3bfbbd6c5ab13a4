"""A manifest with one field of the wrong type ends in a move or a message, never in a traceback."""

from contextlib import suppress

import pytest

from evenkeel.delivery.desired import declared
from evenkeel.edit.values import with_value
from evenkeel.git.tree import Tree
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import Ref
from evenkeel.model.steps import MoveStep
from evenkeel.steps.move.relocation import relocate
from tests.builders.clusters import manifest
from tests.builders.overlays import app
from tests.builders.placements import application, application_set, flux_sync, hub_config
from tests.builders.repos import as_bytes

WEB, SERVICE = app("web")
SELECTOR = {
    "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["east"]}]
}
POLICY = {"clusterSelector": SELECTOR, "namespaceSelector": {}, "resourceSelectors": {"labelSelectors": [{}]}}
EAST = {"list": {"elements": [{"c": "east"}]}}
MERGE = {
    "merge": {
        "mergeKeys": ["c"],
        "generators": [EAST, {"list": {"elements": []}, "selector": {"matchLabels": {"a": "b"}}}],
    }
}
NESTED = {"matrix": {"generators": [MERGE, {"git": {"directories": [{"path": "web"}]}}]}}
PROJECT = {
    "destinations": [{"name": "*", "namespace": "*"}],
    "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}],
    "syncWindows": [{"kind": "deny", "clusters": ["north"]}],
}
FLEETS = {
    "nova": [
        with_value(SERVICE, ("metadata", "annotations"), {"nova.elotl.co/cluster": "east"}),
        with_value(WEB, ("metadata", "annotations"), {"nova.elotl.co/cluster": "east"}),
    ],
    "policy": [manifest("policy.elotl.co/v1alpha1", "SchedulePolicy", "it", None, spec=POLICY), WEB],
    "config sync": [
        with_value(WEB, ("metadata", "annotations"), {"configsync.gke.io/cluster-name-selector": "east"})
    ],
    "application": [application("web", "web", "east")],
    "set": [application_set({"list": {"elements": [{"c": "east"}]}}, "web-{{c}}", "web", "{{c}}")],
    "nested set": [application_set(NESTED, "web-{{c}}", "web", "{{c}}", templatePatch="spec: {}")],
    "project": [
        manifest("argoproj.io/v1alpha1", "AppProject", "default", "argocd", spec=PROJECT),
        application("web", "web", "east"),
    ],
    "flux": [
        flux_sync("web", "web", "east", dependsOn=[{"name": "x"}], postBuild={"substitute": {"a": "b"}})
    ],
}


def paths(value, path=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for part, inner in parts:
        yield (*path, part)
        yield from paths(inner, (*path, part))


@pytest.mark.parametrize("wrong", [None, 7, ["text"]], ids=repr)
@pytest.mark.parametrize("fleet", FLEETS.values(), ids=FLEETS)
def test_a_field_of_the_wrong_type(fleet, wrong):
    config, web = hub_config(), Ref("Deployment", "shop", "web")
    for path in paths(fleet[0], (0,)):
        files = {"fleet/a.yaml": with_value(fleet, path, wrong), "web/web.yaml": WEB}
        tree = Tree.holding({name: as_bytes(content) for name, content in files.items()})
        with suppress(BadInput, Refusal):
            after = relocate(tree, config, MoveStep(workloads=(web,), source="east", target="west")).tree
            assert [web in declared(after, config, name) for name in ("east", "west")] == [False, True], path
