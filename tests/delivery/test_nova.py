from dataclasses import replace

import pytest
import yaml

from evenkeel.delivery.nova import scheduled_on
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.cluster import Fleet
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Ref
from evenkeel.model.plan import MoveRequest
from evenkeel.model.steps import MoveStep
from evenkeel.proposals.drafting.requests import draft_request
from evenkeel.steps.draft import Draft
from evenkeel.steps.move.relocation import relocate
from tests.builders.clusters import NOW, deployment, manifest, namespace, node, running, state
from tests.builders.overlays import app, move, patch_of
from tests.builders.placements import hub_config, moved_with_diff, running_on
from tests.builders.repos import kustomization, write_files

KEY, NAME = "nova.elotl.co/cluster", "kubernetes.io/metadata.name"
CONFIG = hub_config()
SWAP = [f"+{KEY}: west", f"-{KEY}: east"]


def on(cluster, *objects):
    return [each | {"metadata": each["metadata"] | {"annotations": {KEY: cluster}}} for each in objects]


def policy(selector, name="shop", **spec):
    spec = {
        "namespaceSelector": {"matchLabels": {NAME: "shop"}},
        "resourceSelectors": {"labelSelectors": [{"matchExpressions": []}]},
        **({"clusterSelector": selector} if selector else {}),
        **spec,
    }
    return manifest("policy.elotl.co/v1alpha1", "SchedulePolicy", name, None, spec=spec)


def among(*names):
    return {"matchExpressions": [{"key": NAME, "operator": "In", "values": list(names)}]}


def test_the_annotation_changes_on_the_workload_and_its_companions(tmp_path):
    files = {"fleet/apps.yaml": on("east", *app("web"), *app("api"))}
    _, diff = moved_with_diff(tmp_path, files, "web", CONFIG)
    assert diff == sorted(SWAP * 2)
    assert running_on(tmp_path, CONFIG) == {"east": ["api"], "west": ["web"]}


JSON_PATCH = [{"op": "add", "path": "/metadata/annotations", "value": {KEY: "east"}}]
MERGE_PATCH = patch_of("web") | {"metadata": on("east", patch_of("web"))[0]["metadata"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"commonAnnotations": {KEY: "east"}},
        {"patches": [{"path": "merge.yaml"}]},
        {"patchesStrategicMerge": ["merge.yaml"]},
        {"patches": [{"path": "json.yaml", "target": {"kind": "Deployment"}}]},
    ],
)
def test_the_annotation_changes_where_it_is_set(tmp_path, fields):
    files = {
        "fleet/kustomization.yaml": kustomization("web.yaml", **fields),
        "fleet/web.yaml": deployment("web"),
        "fleet/merge.yaml": MERGE_PATCH,
        "fleet/json.yaml": [JSON_PATCH],
    }
    assert moved_with_diff(tmp_path, files, "web", CONFIG)[1] == SWAP


def test_an_inline_patch_keeps_its_other_lines(tmp_path):
    text = f"""
        resources: [web.yaml]
        patches:
        - target: {{kind: Deployment, name: web}}
          patch: |-
            # Close to the database.
            - op: add
              path: /metadata/annotations
              value:
                {KEY}: east
        """
    files = {"fleet/kustomization.yaml": text, "fleet/web.yaml": deployment("web")}
    assert moved_with_diff(tmp_path, files, "web", CONFIG)[1] == SWAP


@pytest.mark.parametrize("top", ["fleet", "base"])
def test_common_annotations_that_cover_others_are_overridden_for_the_workload_alone(tmp_path, top):
    files = {
        "fleet/kustomization.yaml": kustomization("../base"),
        f"{top}/kustomization.yaml": kustomization("apps.yaml", commonAnnotations={KEY: "east"}),
        f"{top}/apps.yaml": [*app("web"), *app("api")],
    }
    move(tmp_path, files, "web", config=CONFIG)
    assert running_on(tmp_path, CONFIG) == {"east": ["api"], "west": ["web"]}
    _, diff = moved_with_diff(tmp_path, {}, "web", CONFIG, source="west", target="north")
    assert diff == sorted([f"+{KEY}: north", f"-{KEY}: west"] * 2)


def test_what_others_still_use_is_put_on_both_clusters(tmp_path):
    uses = {"volumes": [{"name": "c", "configMap": {"name": "settings"}}]}
    objects = [
        namespace(),
        manifest("v1", "ConfigMap", "settings"),
        deployment("web", **uses),
        deployment("api", **uses),
    ]
    moved = move(tmp_path, {"fleet/apps.yaml": on("east", *objects)}, "web", config=CONFIG)
    both = {"nova.elotl.co/spread-onto": "east,west::Duplicate"}
    written = [each["metadata"]["annotations"] for each in yaml.safe_load_all(moved.text("fleet/apps.yaml"))]
    assert written == [both, both, {KEY: "west"}, {KEY: "east"}]


def test_a_namespace_that_holds_nothing_else_goes_along(tmp_path):
    moved, diff = moved_with_diff(
        tmp_path, {"fleet/a.yaml": on("east", namespace(), deployment("web"))}, "web", CONFIG
    )
    assert diff == sorted(SWAP * 2)
    assert moved.rules("risk") == {"namespace-leaves"}


def test_aliases_are_written_as_aliases(tmp_path):
    config = hub_config(east={"aliases": ["wl-1"]}, west={"aliases": ["wl-2"]})
    _, diff = moved_with_diff(tmp_path, {"fleet/a.yaml": on("wl-1", deployment("web"))}, "web", config)
    assert diff == [f"+{KEY}: wl-2", f"-{KEY}: wl-1"]


def test_all_that_a_policy_moves_is_handed_to_the_checks(tmp_path):
    files = {
        "fleet/a.yaml": [
            policy({"matchLabels": {NAME: "east"}}, groupBy={"labelKey": "app"}),
            *app("web"),
            *app("api"),
        ]
    }
    moved, diff = moved_with_diff(tmp_path, files, "web", CONFIG)
    assert diff == [f"+{NAME}: west", f"-{NAME}: east"]
    assert [leaving["metadata"]["name"] for leaving, _ in moved.relocation.workloads] == ["web", "api"]
    assert moved.rules("risk") == {"moves-along"}


@pytest.mark.parametrize(
    ("selector", "lines", "others"),
    [
        (among("east", "north"), ["+- west", "-- east"], ("north",)),
        (among("east", "west"), ["-- east"], ()),
        ({"matchLabels": {f"{KEY}.region": "us"}}, [f"+{KEY}.region: eu", f"-{KEY}.region: us"], ("north",)),
    ],
)
def test_each_cluster_that_nova_may_choose_is_named(tmp_path, selector, lines, others):
    regions = {"east": "us", "west": "eu", "north": "eu"}
    config = hub_config(**{name: {"labels": {"region": region}} for name, region in regions.items()})
    moved, diff = moved_with_diff(tmp_path, {"fleet/a.yaml": [policy(selector), *app("web")]}, "web", config)
    assert (diff, moved.relocation.other_targets) == (lines, others)
    assert ("nova-chooses" in moved.rules("risk")) == bool(others)
    assert {ref.kind for ref in moved.relocation.added} == {"Deployment", "Service"}


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (policy(None), "by capacity"),
        (policy(among("east", "north"), spreadConstraints={"topologyKey": NAME}), "spreads"),
        (policy(among("elsewhere")), "matches no cluster"),
    ],
)
def test_some_policies_are_left_alone_with_the_reason(tmp_path, rule, reason):
    tree = Tree.of_folder(write_files(tmp_path, {"fleet/a.yaml": [rule, *app("web")]}))
    with pytest.raises(Refusal, match=reason):
        relocate(
            tree,
            CONFIG,
            MoveStep(workloads=(Ref("Deployment", "shop", "web"),), source="east", target="west"),
        )


def test_an_annotation_and_a_policy_on_one_workload_is_a_question(tmp_path):
    files = {"fleet/a.yaml": [policy(among("east")), *on("east", deployment("web"))]}
    assert move(tmp_path, files, "web", config=CONFIG).rules("unknown") == {"placed-twice"}


def test_an_overlay_and_an_annotation_is_a_question_whose_answer_changes_both(tmp_path):
    config = hub_config(east={"overlay": "east"}, west={"overlay": "west"})
    files = {
        "fleet/web.yaml": on("east", deployment("web")),
        "east/kustomization.yaml": kustomization("web.yaml"),
        "east/web.yaml": deployment("web"),
        "west/kustomization.yaml": kustomization(),
    }
    assert move(tmp_path, files, "web", config=config).rules("unknown") == {"placed-twice"}
    assert running_on(tmp_path, config) == {"west": ["web"]}


def test_a_move_by_nova_cannot_be_staged(tmp_path):
    with pytest.raises(Refusal, match="cannot be staged"):
        move(tmp_path, {"fleet/a.yaml": on("east", deployment("web"))}, "web", config=CONFIG, stage="add")


def test_novas_label_says_where_the_workload_is():
    labelled = manifest("apps/v1", "Deployment", "web", labels={"nova.elotl.co/target-cluster": "wl-2"})
    control_plane, config = state("nova", labelled, deployment("api")), hub_config(west={"aliases": ["wl-2"]})
    found = [
        scheduled_on(control_plane, config, Ref("Deployment", "shop", name))
        for name in ("web", "api", "gone")
    ]
    assert found == ["west", None, None]


def test_a_workload_that_misses_its_policy_for_want_of_a_namespace_is_told_so(tmp_path):
    web = deployment("web")
    del web["metadata"]["namespace"]
    write_files(tmp_path, {"fleet/all.yaml": [web, policy(among("east"))]})
    step = MoveStep(workloads=(Ref("Deployment", "default", "web"),), source="east", target="west")
    with pytest.raises(
        Refusal, match=r"No SchedulePolicy selects default/Deployment/web.*names no namespace"
    ):
        relocate(Tree.of_folder(tmp_path), CONFIG, step)


@pytest.mark.parametrize(("objects", "asked"), [(app("web"), ["gap"]), ([deployment("web")], [])])
def test_nova_promises_no_order_so_a_served_workload_asks_about_the_gap(tmp_path, objects, asked):
    write_files(tmp_path, {"fleet/apps.yaml": on("east", *objects)})
    room = [node("n1", cpu=64), namespace()]
    live = {"east": [*room, running(objects[0], "n1"), *objects[1:]], "west": room}

    def read(sources, _):
        return Fleet({name: state(name, live.get(name, [])) for name in sources}, {})

    ws = Workspace(tmp_path, CONFIG, lambda: NOW, read)
    request = MoveRequest(workloads=("shop/web",), source="east", target="west")
    start = replace(Draft.on(Tree.of_folder(tmp_path)), staged_if_needed=True)

    found = draft_request(ws, start, request).decision

    assert (found.blockers, [each.rule for each in found.questions]) == ((), asked)
