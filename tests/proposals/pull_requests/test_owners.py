"""Each pull request reaches its owners: labels, requested reviews, and a wave in parts."""

import pytest

from evenkeel.forge.interface import forge_class
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.objects import Ref
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.code_owners import declaring_files, owners_of
from tests.builders.charts import release_in_a_base, tunable_chart, under
from tests.builders.clusters import deployment, namespace, service
from tests.builders.crashes import Crash, crashing
from tests.builders.repos import as_bytes, kustomization
from tests.builders.scenes import Scene, app, number_of, overlay
from tests.rigs.argocd import application

DRAIN = PlanRequest(objective="drain", clusters=("east",), targets=("west",))
OWNERS = {
    "github": "* @admin\n/apps/web/ @writer @stranger @acme/platform\n/apps/cart/ @maintainer\n",
    "gitea": "apps/web/.* @writer @stranger @acme/platform\napps/cart/.* @maintainer\n",
}


def tree_of(files):
    return Tree.holding({path: as_bytes(content) for path, content in files.items()})


@pytest.mark.parametrize(
    ("forge", "rules", "owners"),
    [
        ("github", "* @all\n*.yaml @yaml # not @this", ["yaml"]),
        ("github", "apps/ @a\n/web/ @rooted", ["a"]),
        ("github", "web/ @anywhere a@example.com", ["anywhere"]),
        ("github", "apps/* @only-its-files", []),
        ("github", "apps/web/* @its-files", ["its-files"]),
        ("github", "* @all\n[a]pps/ @no-ranges\n!apps/ @no-negation", ["all"]),
        ("github", "**/web @deep\napps/**/app.yaml @org/deeper", ["org/deeper"]),
        ("github", "/apps/ @a\n/apps/web", []),
        ("gitea", ".* @all\napps/.*\\\\.yaml @yaml\napps @whole-path-only", ["all", "yaml"]),
        ("gitea", "!docs/.* @not-docs\n( @unreadable", ["not-docs"]),
    ],
)
def test_codeowners_is_read_as_the_forge_does(forge, rules, owners):
    assert owners_of(tree_of({"CODEOWNERS": rules}), forge_class(forge), ["apps/web/app.yaml"]) == owners


def synced_chart():
    helm = {"releaseName": "web", "valueFiles": ["east.yaml"]}
    sync = application("web", "https://example.com/fleet.git", "charts/web", "east", "shop", helm=helm)
    return under("charts/web", tunable_chart() | {"east.yaml": {"tag": "2"}}) | {"root/web.yaml": sync}


RENAMED = {
    "east/kustomization.yaml": kustomization("../team", "other.yaml", namespace="shop"),
    "east/other.yaml": deployment("other"),
    "team/kustomization.yaml": kustomization("b.yaml", namePrefix="we"),
    "team/b.yaml": deployment("b", namespace="team"),
}


@pytest.mark.parametrize(
    ("files", "config", "written"),
    [
        (RENAMED, {"clusters": {"east": {"overlay": "east"}}}, {"team/b.yaml"}),
        (release_in_a_base(), {"clusters": {"east": {"overlay": "east"}}}, {"base/web.yaml"}),
        (
            synced_chart(),
            {"clusters": {"east": {}}, "management": "root"},
            {"charts/web/Chart.yaml", "charts/web/east.yaml"},
        ),
    ],
    ids=["overlay", "release", "chart"],
)
def test_a_workloads_own_files(files, config, written):
    config, web = Config.model_validate({"version": 1, **config}), Ref("Deployment", "shop", "web")
    assert declaring_files(tree_of(files), config, "east", web) == written


def test_the_workloads_owners_are_asked_although_the_diff_leaves_their_files_alone(tmp_path, any_forge):
    files = {"CODEOWNERS": OWNERS[any_forge.kind]}
    scene = Scene(tmp_path, any_forge, files, review={"labels": ["evenkeel", "area: fleet"]})
    moved = scene.move("web")
    assert sorted(any_forge.reviewers(number_of(moved))) == ["platform", "writer"]
    assert sorted(any_forge.labels(number_of(moved))) == ["area: fleet", "evenkeel"]
    assert "Rendering shows that for shop/web, " in any_forge.forge.pull_request(number_of(moved)).body

    any_forge.faults.clear()
    scene.move("web", to="north")
    assert not any_forge.faults.count("POST", "/labels|/requested_reviewers")


def test_a_request_that_is_lost_is_made_by_the_next_run(tmp_path, github):
    scene = Scene(tmp_path, github, {".github/CODEOWNERS": OWNERS["github"]})
    github.faults.inject("POST", "/labels|/requested_reviewers", status=502, times=99)
    number = number_of(scene.move("cart"))
    assert github.labels(number) == github.reviewers(number) == []
    github.faults.clear()
    scene.reconcile()
    assert (github.labels(number), github.reviewers(number)) == (["evenkeel"], ["maintainer"])


def two_namespaces(folder, hosted=None, files=None, **sections):
    """East runs shop/web, shop/cart and post/mail."""
    mail = {
        "apps/mail/app.yaml": [deployment("mail", 2, "1", namespace="post"), service("mail", "post")],
        "base/namespace.yaml": [namespace(), namespace("post")],
    }
    return Scene(folder, hosted, mail | (files or {}), **sections)


def moved_by(scene, statuses):
    """What each open pull request would take off east."""
    branches = [each.branch for each in statuses if each.state == "open"]
    return sorted(
        [name for name in ("cart", "mail", "web") if "east" not in scene.homes(name, each)]
        for each in branches
    )


def test_a_wave_by_namespace_is_merged_and_rolled_back_part_by_part(tmp_path, github):
    scene = two_namespaces(tmp_path, github, review={"split_by": "namespace"})
    with pytest.raises(Crash), crashing(scene, github.forge, lambda call, _: call == "add_labels") as context:
        lifecycle.submit(context, DRAIN)
    assert len(github.forge.pull_requests()) == 1
    for _ in range(2):
        wave = lifecycle.submit(scene.context(), DRAIN)
        assert (wave.decision, moved_by(scene, wave.proposals)) == ("proceed", [["cart", "web"], ["mail"]])
    assert len(github.forge.pull_requests("all")) == 2

    (post,) = [each for each in wave.proposals if scene.homes("mail", each.branch) == ["west"]]
    (shop,) = [each for each in wave.proposals if each != post]
    assert scene.order("approve", post).decision == "proceed"
    scene.sync()
    scene.reconcile()
    assert scene.order("approve", shop).decision == "proceed"
    scene.sync()
    scene.merged(scene.order("rollback", post))
    assert [scene.homes(name) for name in ("web", "cart", "mail")] == [["west"], ["west"], ["east"]]


def test_a_wave_by_owner_asks_each_owner_about_their_own(tmp_path, github):
    owners = {"CODEOWNERS": "/apps/web/ @writer\n/apps/mail/ @writer\n/apps/cart/ @maintainer\n"}
    scene = two_namespaces(tmp_path, github, owners, review={"split_by": "owner"})
    wave = lifecycle.submit(scene.context(), DRAIN)
    asked = {tuple(github.reviewers(number_of(each))): moved_by(scene, [each]) for each in wave.proposals}
    assert asked == {("writer",): [["mail", "web"]], ("maintainer",): [["cart"]]}
    assert all("of a wave in 2 pull requests" in pull.body for pull in github.forge.pull_requests())


def test_open_parts_are_no_more_than_a_wave_and_close_when_they_are_not_needed(tmp_path):
    sections = {"review": {"split_by": "namespace"}, "policy": {"high": 70}}
    scene = two_namespaces(tmp_path, planning={"moves_per_wave": 1}, **sections)
    scene.push(app("web", cpu="100m") | overlay("east", "web", "cart", "mail"))
    scene.sync()
    scene.other_load["east"] = 5.4
    first = scene.propose()
    assert (first.plan.moves, scene.propose().branch, scene.branches()) == (2, first.branch, [first.branch])
    scene.other_load["east"] = 0
    assert (scene.propose().decision, scene.branches()) == ("nothing_to_do", [])


def test_a_part_that_turns_red_does_not_keep_its_claims(tmp_path):
    scene = two_namespaces(tmp_path, review={"split_by": "namespace"})
    wave = lifecycle.submit(scene.context(), DRAIN)
    pinned = deployment("mail", 2, "1", namespace="post", annotations={"evenkeel.dev/pin": "true"})
    scene.push({"apps/mail/app.yaml": [pinned, service("mail", "post")]})
    scene.sync()
    statuses = scene.reconcile()
    assert len(statuses) == len(wave.proposals) == 2
    assert moved_by(scene, statuses.values()) == [["cart", "web"]]
