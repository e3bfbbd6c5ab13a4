"""Links, executable files, submodules and shallow clones, through a move and its rollback."""

import os

import pytest

from evenkeel.delivery import unread_sources
from evenkeel.git.merge import three_way
from evenkeel.git.repository import Git
from evenkeel.git.tree import Tree
from evenkeel.model.errors import BadInput
from evenkeel.proof.prove import compare
from tests.builders.clusters import deployment, service
from tests.builders.repos import commit, git, kustomization
from tests.builders.scenes import Scene, said

HERE = "clusters/east/own"
OWN = [deployment("own"), service("own")]


def plain(tmp_path, files):
    """east and west are plain folders."""
    scene = Scene(tmp_path)
    git(scene.root, "rm", "-rq", "clusters")
    folders = {
        f"clusters/{name}/ns.yaml": (scene.root / "base/namespace.yaml").read_bytes()
        for name in scene.config.clusters
    }
    commit(scene.root, folders | files)
    return scene


def kustomized(tmp_path, files):
    east = kustomization("../../base", "own")
    own = {"clusters/east/kustomization.yaml": east, f"{HERE}/kustomization.yaml": kustomization("app.yaml")}
    scene = Scene(tmp_path, kustomize={"flags": ["--load-restrictor=LoadRestrictionsNone"]})
    commit(scene.root, own | files)
    return scene


def modes(scene, folder):
    listed = git(scene.root, "ls-tree", "-r", "main", folder).splitlines()
    return {line.split()[-1].rpartition("/")[2]: line.split()[0] for line in listed}


def there_and_back(scene):
    commit(scene.root, {})
    scene.sync()
    start, before = scene.tree_id(), modes(scene, HERE)
    moved = scene.merged(scene.move("own"))
    assert scene.homes("own") == ["west"]
    assert modes(scene, "clusters/west").items() >= {"app.yaml": before["app.yaml"]}.items()
    assert git(scene.root, "status", "--porcelain") == ""
    scene.sync()
    scene.merged(scene.order("rollback", moved))
    assert scene.tree_id() == start


@pytest.mark.parametrize("layout", [plain, kustomized])
def test_an_executable_file_stays_executable(tmp_path, layout):
    scene = layout(tmp_path, {f"{HERE}/app.yaml": OWN})
    (scene.root / HERE / "app.yaml").chmod(0o755)
    there_and_back(scene)


@pytest.mark.parametrize("layout", [plain, kustomized])
def test_a_link_to_a_file_stays_a_link(tmp_path, layout):
    scene = layout(tmp_path, {"shared/own.yaml": OWN})
    (scene.root / HERE).mkdir(exist_ok=True)
    os.symlink("../../../shared/own.yaml", scene.root / HERE / "app.yaml")
    there_and_back(scene)
    assert (scene.root / "shared/own.yaml").is_file()


@pytest.mark.parametrize("layout", [plain, kustomized])
def test_a_link_to_a_folder_never_becomes_a_copy(tmp_path, layout):
    scene = layout(
        tmp_path, {"shared/own/app.yaml": OWN, "shared/own/kustomization.yaml": kustomization("app.yaml")}
    )
    git(scene.root, "rm", "-rq", "--ignore-unmatch", HERE)
    os.symlink("../../shared/own", scene.root / HERE)
    commit(scene.root, {})
    scene.sync()
    start = scene.tree_id()
    moved = scene.move("own")
    if layout is plain:
        assert "shared/own/app.yaml is also used outside" in said(moved) and scene.branches() == []
        return
    scene.merged(moved)
    assert scene.homes("own") == ["west"]
    assert "app.yaml" not in modes(scene, "clusters/west") and "app.yaml" in modes(scene, "shared")
    scene.sync()
    scene.merged(scene.order("rollback", moved))
    assert scene.tree_id() == start


def test_a_submodule_in_a_plain_folder_is_named_when_its_folder_changes(tmp_path):
    scene = plain(tmp_path, {f"{HERE}/app.yaml": OWN})
    git(scene.root, "update-index", "--add", "--cacheinfo", f"160000,{scene.head()},{HERE}/vendor")
    git(scene.root, "commit", "-qm", "Add a submodule")
    scene.sync()
    (question,) = scene.move("own").questions
    assert f"{HERE}/vendor is a git submodule" in question.text
    assert [each.folder for each in unread_sources(Tree.at(scene.root), scene.config, "east")] == [
        f"{HERE}/vendor"
    ]

    # A new commit of it is a change too, also on a base that has moved on.
    start = Tree.at(scene.root)
    git(scene.root, "update-index", "--cacheinfo", f"160000,{scene.head()},{HERE}/vendor")
    git(scene.root, "commit", "-qm", "Update the submodule")
    base = start.edited({"README.md": b"Hello"})
    merged = three_way(Git(scene.root), start, base, Tree.at(scene.root))
    assert (
        len(compare(start, base, scene.config).unread),
        len(compare(base, merged, scene.config).unread),
    ) == (0, 1)


@pytest.mark.parametrize("later", [0, 2])
def test_a_shallow_clone_works_or_says_how_to_deepen_it(tmp_path, later):
    scene = Scene(tmp_path)
    waiting, merged = scene.move("cart", to="north"), scene.merged(scene.move("web"))
    for index in range(later):
        commit(scene.root, {"notes.md": str(index)})
    scene.sync()
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", scene.root.as_uri(), "shallow")
    scene.root = tmp_path / "shallow"
    scene.reconcile()
    own = scene.move("mail")
    assert scene.order("approve", own, dry_run=True).decision == "proceed"
    if not later:
        assert "git fetch --unshallow" in said(scene.order("rollback", merged))

    git(scene.root, "branch", waiting.branch, f"origin/{waiting.branch}")
    with pytest.raises(BadInput, match="git fetch --unshallow"):
        scene.reconcile()
    git(scene.root, "fetch", "-q", "--unshallow")
    assert scene.reconcile()[waiting.branch].state == "open"
    assert scene.order("rollback", merged).decision == "proceed"
