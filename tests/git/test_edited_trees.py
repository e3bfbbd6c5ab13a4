"""An edited tree reuses what was worked out before. It must still answer as one read afresh would."""

import json
import posixpath
import random

import pytest

from evenkeel.git.tree import Tree
from evenkeel.model.config.clusters import KustomizeSettings
from evenkeel.render.folders import reach, render
from evenkeel.render.manifests import RenderError
from tests.builders.clusters import manifest
from tests.builders.repos import as_bytes, kustomization, write_files

SETTINGS = KustomizeSettings()
FOLDERS = ("east", "east/apps", "east/apps/web", "west", "base", "base/extra")
LINKS = {"east/common": "../base", "west/one.json": "../base/a.json"}


def settings(dice):
    return json.dumps(manifest("v1", "ConfigMap", f"c{dice.random()}")).encode()


def random_change(dice, with_kustomizations):
    folder = dice.choice(FOLDERS)
    if with_kustomizations and dice.random() < 0.4:
        names = [posixpath.relpath(each, folder) for each in (*FOLDERS, "base/a.json", f"{folder}/b.json")]
        listed = kustomization(*dice.sample(names, 2), patches=[{"path": dice.choice(names)}])
        return f"{folder}/kustomization.yaml", dice.choice((as_bytes(listed), as_bytes(listed), None))
    if dice.random() < 0.1:
        return dice.choice(list(LINKS)), None
    return f"{folder}/{dice.choice('ab')}.json", dice.choice((settings(dice), None))


def on_disk(root, files, links):
    write_files(root, files)
    for link, target in links.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(target)
    root.mkdir(exist_ok=True)
    return Tree.of_folder(root)


def rendered(tree, folder):
    try:
        return render(tree, folder, SETTINGS)
    except RenderError as error:
        return str(error)


def answers(tree, with_renders):
    return {
        "paths": sorted(tree.paths()),
        "children": {folder: tree.children(folder) for folder in (".", *FOLDERS)},
        "globs": (tree.glob("**"), tree.glob("*/*")),
        "named": tree.named(("kustomization.yaml",)),
        "mentioning": tree.mentioning(b"ConfigMap"),
        "reach": {folder: reach(tree, folder) for folder in (".", *FOLDERS)},
        "renders": with_renders and {folder: rendered(tree, folder) for folder in FOLDERS},
    }


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("seed", range(15))
def test_any_edits_answer_as_a_fresh_tree_does(tmp_path, seed, plain):
    dice = random.Random(seed)
    files = {f"{folder}/a.json": settings(dice) for folder in FOLDERS}
    history = [(on_disk(tmp_path / "start", files, LINKS), files, LINKS)]
    for step in range(20):
        tree, files, links = dice.choice(history[-3:])
        answers(tree, plain)
        changes = dict(random_change(dice, not plain) for _ in range(dice.randint(1, 3)))
        edited = tree.edited(changes)
        files = {path: content for path, content in (files | changes).items() if content}
        links = {link: target for link, target in links.items() if link not in changes}
        fresh = on_disk(tmp_path / str(step), files, links)

        assert answers(edited, plain) == answers(fresh, plain)
        assert edited.changes_since(fresh) == {}
        for earlier, *_ in history:
            assert edited.changes_since(earlier) == fresh.changes_since(earlier)
        history.append((edited, files, links))


def test_an_edit_keeps_the_renders_that_it_cannot_reach(tmp_path):
    dice = random.Random(0)
    files = {f"{folder}/a.json": settings(dice) for folder in ("east", "west", "base")}
    tree = on_disk(tmp_path, files, {"east/common": "../base"})
    east, west = (render(tree, folder, SETTINGS) for folder in ("east", "west"))
    edited = tree.edited({"base/b.json": settings(dice)})

    assert render(edited, "west", SETTINGS) is west
    assert len(render(edited, "east", SETTINGS)) == len(east) + 1


def test_a_plain_folder_reaches_its_link_to_another_folder(tmp_path):
    tree = on_disk(tmp_path, {"base/a.json": settings(random.Random(0))}, {"east/common": "../base"})
    assert reach(tree, "east") == {"east/common", "base/a.json"}
