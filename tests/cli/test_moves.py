"""`check` and `move` as scripts see them: the JSON, the exit codes, and the Python API."""

import json

import jsonschema
import pytest

import evenkeel as package
from scripts.schemas import FOLDER
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, kubectl_list, namespace, node, running
from tests.builders.repos import commit, git, git_repo, kustomization

WEB = deployment("web", replicas=2, cpu="1", memory="1Gi")
API = deployment("api", replicas=2, cpu="1", memory="1Gi")


def fleet(root, **cpus):
    """`web` and `api` run on east. Every other cluster is one empty node of the given size."""
    clusters = {name: {"overlay": name, "snapshot": f"{name}.json"} for name in ("east", *cpus)}
    files = {
        "evenkeel.yaml": {"version": 1, "clusters": clusters, "policy": {"reserve": 0}},
        "east/kustomization.yaml": kustomization("web.yaml", "api.yaml"),
        "east/web.yaml": WEB,
        "east/api.yaml": API,
        "east.json": kubectl_list(node("e"), namespace(), running(WEB, "e"), running(API, "e")),
    }
    for name, cpu in cpus.items():
        files[f"{name}/kustomization.yaml"] = kustomization()
        files[f"{name}.json"] = kubectl_list(node(name, cpu=cpu), namespace())
    return git_repo(root, files)


def run(repo, command, *arguments):
    return evenkeel(command, *arguments, "--repo", repo, "--local", "--output", "json")


def branches(repo):
    return git(repo, "branch", "--format=%(refname:short)").split()


def test_the_decision_keeps_its_contract(tmp_path):
    repo = fleet(tmp_path, west=8)
    result = run(repo, "move", "shop/web", "--from", "east", "--to", "west")
    decision, workload = result.json, {"kind": "Deployment", "namespace": "shop", "name": "web"}
    assert result.code == 0
    jsonschema.validate(decision, json.loads((FOLDER / "decision.schema.json").read_text()))
    top = {
        "schema": "evenkeel.decision/v1",
        "decision": "proceed",
        "from": "east",
        "to": "west",
        "pr_url": None,
    }
    assert (
        decision.items()
        >= (top | {"questions": [], "exclusions": [], "findings": [], "unscanned": []}).items()
    )
    assert branches(repo) == [decision["branch"], "main"]
    [move] = decision["moves"]
    assert move.items() >= {"workload": workload, "from": "east", "to": "west"}.items()
    host = {"can_host": True, "workload": workload, "constraints": []}
    assert move["can_host"].items() >= (host | {"headroom_after": {"cpu_vcpu": 6, "memory_gib": 14}}).items()
    leave = {
        "safe_to_evacuate": True,
        "blockers": [],
        "pdb_ok": True,
        "stateful": False,
        "in_flight_work": False,
    }
    assert move["safe_to_evacuate"].items() >= leave.items()


def test_a_blocked_move_shows_both_cards_and_writes_nothing(tmp_path):
    repo = fleet(tmp_path, west=1)
    result = run(repo, "move", "shop/web", "--from", "east", "--to", "west")
    [move] = result.json["moves"]
    assert (result.code, result.json["decision"]) == (3, "blocked")
    assert (move["can_host"]["can_host"], move["safe_to_evacuate"]["safe_to_evacuate"]) == (False, True)
    assert (branches(repo), git(repo, "status", "--porcelain")) == (["main"], "")


def test_workloads_named_together_share_the_room(tmp_path):
    repo = fleet(tmp_path, west=3)
    assert run(repo, "check", "shop/api", "--from", "east", "--to", "west").code == 0
    assert run(repo, "check", "shop/web", "shop/api", "--from", "east", "--to", "west").code == 3


def test_an_open_proposal_keeps_its_room(tmp_path):
    repo = fleet(tmp_path, west=3)
    assert run(repo, "move", "shop/web", "--from", "east", "--to", "west").code == 0
    assert run(repo, "move", "shop/api", "--from", "east", "--to", "west").code == 3


def test_checks_run_on_the_targets_render(tmp_path):
    repo = fleet(tmp_path, west=3)
    commit(repo, {"west/kustomization.yaml": kustomization(patches=[_scale_all_to(4)])})
    decision = run(repo, "check", "shop/web", "--from", "east", "--to", "west").json
    assert decision["decision"] == "blocked"
    assert any("spec.replicas" in difference for difference in decision["proofs"][0]["differences"])


def _scale_all_to(count):
    patch = json.dumps([{"op": "replace", "path": "/spec/replicas", "value": count}])
    return {"target": {"kind": "Deployment"}, "patch": patch}


def test_an_unread_cluster_is_a_question_that_a_person_can_answer(tmp_path):
    repo = fleet(tmp_path, west=8)
    clusters = {"east": {"overlay": "east", "snapshot": "east.json"}, "west": {"overlay": "west"}}
    commit(repo, {"evenkeel.yaml": {"version": 1, "clusters": clusters}})
    route = ("shop/web", "--from", "east", "--to", "west")
    asked = run(repo, "check", *route)
    assert (asked.code, asked.json["unscanned"]) == (4, ["west"])
    assert asked.json["moves"][0]["can_host"]["can_host"] is None
    answered = run(repo, "move", *route, *(f"--accept={each['id']}" for each in asked.json["questions"]))
    assert answered.code == 0
    assert [each["id"] for each in answered.json["accepted"]] == [
        each["id"] for each in asked.json["questions"]
    ]


def test_without_a_target_the_roomiest_cluster_is_chosen(tmp_path):
    repo = fleet(tmp_path, north=1, south=4, west=16)
    decision = run(repo, "move", "shop/web", "--from", "east", "--dry-run").json
    assert (decision["decision"], decision["to"], branches(repo)) == ("proceed", "west", ["main"])
    assert "rename to west/web.yaml" in decision["diff"]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("shop/wbe --from east --to west", "Did you mean 'shop/web'?"),
        ("web --from east --to west", "Did you mean 'shop/web'?"),
        ("shop/StatefulSet/web --from east --to west", "Did you mean 'shop/Deployment/web'?"),
        ("shop/web --from esat --to west", "Did you mean 'east'?"),
        ("shop/web --from east --to wset", "Did you mean 'west'?"),
        ("shop/web --from east --to east", "both name east"),
    ],
)
@pytest.mark.parametrize("local", [["--local"], []])
def test_a_wrong_name_is_bad_input_with_the_nearest_right_one(tmp_path, arguments, hint, local):
    repo = fleet(tmp_path, west=8)
    result = evenkeel("move", *arguments.split(), "--repo", repo, *local)
    assert (result.code, result.out, branches(repo)) == (2, "", ["main"])
    assert hint in result.err


def test_the_python_api(tmp_path):
    repo = fleet(tmp_path, west=8)
    checked = package.check("shop/web", source="east", target="west", repo=str(repo))
    assert isinstance(checked, package.Decision)
    assert (checked.decision, checked.moves[0].can_host.can_host, branches(repo)) == (
        "proceed",
        True,
        ["main"],
    )
    moved = package.move(["shop/deployment/web"], source="east", repo=repo, local=True)
    assert branches(repo) == [moved.branch, "main"]
    with pytest.raises(package.BadInput, match="at least one workload"):
        package.move([], source="east", repo=repo, local=True)


@pytest.mark.parametrize(("state", "asked"), [("./east.json", True), ("west.json", False)])
def test_two_clusters_that_name_one_snapshot_are_pointed_out(tmp_path, state, asked):
    repo = fleet(tmp_path, west="8")
    both = {name: {"overlay": name, "snapshot": state} for name in ("east", "west")}
    commit(repo, {"evenkeel.yaml": {"version": 1, "clusters": both}})
    result = run(repo, "check", "shop/web", "--from", "east", "--to", "west").json
    assert any(each["id"].startswith("same-state") for each in result["questions"]) == asked
    assert any("both name the snapshot west.json" in each for each in result["risks"]) != asked


@pytest.mark.parametrize(
    "arguments",
    [
        ("migrate", "--from", "a", "--to", "b", "--count", "0"),
        ("migrate", "--from", "a", "--to", "b", "--stage-timeout", "soon"),
        ("plan", "--selector", "a=("),
    ],
)
def test_a_bad_flag_is_named_as_it_was_typed(tmp_path, arguments):
    result = run(tmp_path, *arguments)
    assert result.code == 2 and result.err.startswith(f"error: {arguments[-2]}: ")
