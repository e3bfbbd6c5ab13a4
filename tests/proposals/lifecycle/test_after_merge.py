"""Verification and the way back."""

import pytest

from evenkeel.model.errors import BadInput
from tests.builders.clusters import deployment, manifest
from tests.builders.repos import git, kustomization
from tests.builders.scenes import Scene, app, opened, overlay, said


def test_a_move_completes_once_it_is_ready_on_the_target_and_gone_from_the_source(scene):
    moved = scene.merged(scene.move("web"))
    (move,) = moved.moves
    assert "not on west yet" in scene.reconcile()[moved.branch].detail
    scene.sync("west")
    assert "still on east" in scene.reconcile()[moved.branch].detail
    scene.sync("east")
    status = scene.reconcile()[moved.branch]
    assert (status.state, status.moves) == ("completed", {move.id: "completed"})
    assert scene.reconcile() == {}


def test_a_timeout_opens_one_rollback_which_the_broken_copy_does_not_block(scene):
    start = scene.tree_id()
    moved = scene.merged(scene.move("web"))
    scene.sync()
    scene.unready.add(("west", "web"))
    scene.wait(minutes=29)
    assert scene.reconcile()[moved.branch].state == "merged"

    scene.wait(minutes=2)
    statuses = scene.reconcile()
    assert (statuses[moved.branch].state, "0 of 2" in statuses[moved.branch].detail) == ("failed", True)
    back = opened(statuses)
    assert list(scene.reconcile()) == [back.branch]

    scene.order("approve", back)
    scene.sync()
    statuses = scene.reconcile()
    assert (statuses[moved.branch].state, statuses[back.branch].state) == ("rolled_back", "completed")
    assert scene.tree_id() == start
    assert scene.order("rollback", moved).decision == "nothing_to_do"


def test_a_cluster_that_cannot_be_read_neither_completes_nor_fails_a_move(scene):
    moved = scene.merged(scene.move("web"))
    scene.sync()
    scene.down.add("west")
    scene.wait(days=1)
    assert [each.state for each in scene.reconcile().values()] == ["merged"]
    scene.down.clear()
    assert scene.reconcile()[moved.branch].state == "completed"


def test_the_way_back_is_checked_and_taken_up_once_it_is_clear(scene):
    moved = scene.merged(scene.move("web"))
    scene.sync()
    scene.unready.add(("west", "web"))
    scene.other_load["east"] = 5.5
    scene.wait(hours=1)
    assert scene.order("rollback", moved).decision == "blocked"
    assert [each.state for each in scene.reconcile().values()] == ["merged"]
    scene.other_load["east"] = 0
    assert scene.homes("web", opened(scene.reconcile()).branch) == ["east"]


def test_a_move_that_a_later_commit_overtook_is_skipped(scene):
    moved = scene.merged(scene.move("web"))
    git(scene.root, "revert", "--no-edit", "HEAD")
    scene.wait(hours=1)
    assert [list(each.moves.values()) for each in scene.reconcile().values()] == [["skipped"]]
    assert scene.order("rollback", moved).decision == "nothing_to_do"


def test_abort_after_the_merge_cancels_and_restores_nothing(scene):
    moved = scene.merged(scene.move("web"))
    base = scene.head()
    (status,) = scene.order("abort", moved).proposals
    assert (status.state, list(status.moves.values())) == ("canceled", ["canceled"])
    scene.wait(hours=1)
    assert (scene.reconcile(), scene.head()) == ({}, base)


@pytest.mark.parametrize("how", ["merge", "squash", "squash with another message", "rebase"])
def test_a_merge_by_hand_is_noticed_and_can_be_rolled_back(scene, how):
    moved = scene.move("web")
    scene.push({"before.md": "One"})
    if how == "merge":
        git(scene.root, "merge", "--no-edit", moved.branch)
    elif how == "rebase":
        git(scene.root, "cherry-pick", moved.branch)
    else:
        git(scene.root, "merge", "--squash", moved.branch)
        git(scene.root, "commit", *(["--no-edit"] if how == "squash" else ["-m", "Move web"]))
    if how != "squash with another message":
        git(scene.root, "branch", "-D", moved.branch)
    scene.push({"after.md": "Two"})
    scene.sync()
    assert scene.reconcile()[moved.branch].state == "completed"

    back = scene.order("rollback", moved)
    assert git(scene.root, "diff", "--name-only", "main~3", back.branch).split() == ["after.md", "before.md"]


def test_a_conflict_with_later_commits_gives_the_inverse_move_and_keeps_their_changes(scene):
    moved = scene.merged(scene.move("web"))
    scene.push(app("blog") | overlay("west", "web", "blog", replicas=[{"name": "web", "count": 3}]))
    scene.sync()
    back = scene.merged(scene.order("rollback", moved))
    assert "inverse" in back.rationale
    assert (scene.homes("web"), scene.homes("blog")) == (["east"], ["west"])
    (web,) = [each for ref, each in scene.declared()["east"].items() if ref[:3:2] == ("Deployment", "web")]
    assert web["spec"]["replicas"] == 3


def test_a_clean_revert_is_not_used_where_it_takes_what_a_newer_workload_needs(tmp_path):
    uses = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}
    files = {
        **app("web", **uses),
        "apps/settings/kustomization.yaml": kustomization("map.yaml"),
        "apps/settings/map.yaml": manifest("v1", "ConfigMap", "settings", data={"a": "b"}),
        **overlay("east", "web", "settings"),
        "apps/extra/kustomization.yaml": kustomization("app.yaml"),
        "apps/extra/app.yaml": deployment("extra"),
        **overlay("west", "extra"),
    }
    scene = Scene(tmp_path, files=files)
    moved = scene.merged(scene.move("web"))
    scene.push({"apps/extra/app.yaml": deployment("extra", **uses)})
    scene.sync()
    scene.merged(scene.order("rollback", moved))
    assert (scene.homes("web"), scene.homes("settings", kind="ConfigMap")) == (["east"], ["east", "west"])


def test_rollback_needs_a_merge_and_a_known_move(scene):
    moved = scene.move("web")
    assert "not merged" in said(scene.order("rollback", moved))
    scene.merged(moved)
    with pytest.raises(BadInput, match=moved.moves[0].id):
        scene.order("rollback", moved, moves=[moved.moves[0].id[:-1]])


def test_the_revert_restores_a_deleted_files_mode(tmp_path):
    east = {"clusters/east/kustomization.yaml": kustomization("../../base", "solo.yaml")}
    scene = Scene(tmp_path, files={**east, "clusters/east/solo.yaml": deployment("solo")})
    (scene.root / "clusters/east/solo.yaml").chmod(0o755)
    scene.push({})
    start = scene.tree_id()
    moved = scene.merged(scene.move("solo"))
    assert not (scene.root / "clusters/east/solo.yaml").exists()
    scene.merged(scene.order("rollback", moved))
    assert scene.tree_id() == start


def test_a_workload_that_comes_along_is_claimed_and_reported_under_its_own_id(tmp_path):
    spec = {
        "source": {"repoURL": "https://forge.example/acme/fleet", "path": "store"},
        "destination": {"name": "east"},
        "syncPolicy": {"automated": {"prune": True}},
    }
    files = {
        "store/kustomization.yaml": kustomization("../apps/web", "../apps/cart"),
        "argo/store.yaml": manifest("argoproj.io/v1alpha1", "Application", "store", "argocd", spec=spec),
    }
    scene = Scene(tmp_path, files=files | overlay("east"), management="argo")
    moved = scene.move("web", accepted=[each.id for each in scene.move("web").questions])
    assert moved.branch, said(moved)
    assert moved.branch in said(scene.move("cart", to="north"))
    scene.merged(moved)
    scene.sync()
    web, cart = (move.id for move in sorted(moved.moves, key=lambda move: move.workload.name != "web"))
    assert scene.reconcile()[moved.branch].moves == {web: "completed", cart: "completed"}
    back = scene.order("rollback", moved, moves=[cart], dry_run=True)
    assert sorted((move.workload.name, move.target) for move in back.moves) == [
        ("cart", "east"),
        ("web", "east"),
    ]


def test_a_copy_that_breaks_while_its_rollback_waits_does_not_hold_it_up(scene):
    moved = scene.merged(scene.move("web"))
    scene.sync()
    back = scene.order("rollback", moved)
    scene.unready.add(("west", "web"))
    scene.merged(back)
    assert scene.homes("web") == ["east"]
