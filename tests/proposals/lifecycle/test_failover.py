"""Losing a cluster, from the proposal to the way back."""

import pytest

from evenkeel.git.tree import Tree
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.rehearsal import rehearse
from evenkeel.steps.draft import Draft
from tests.builders.clusters import deployment, service
from tests.builders.in_place import POOL, Shared
from tests.builders.repos import kustomization
from tests.builders.scenes import Scene, opened, overlay, said
from tests.builders.traffic import (
    dns_weights,
    ingress,
    on_north,
    route,
    route_weights,
    web_with,
    weighted_dns,
)


def plan(scene, objective, **options):
    request = PlanRequest(objective=objective, clusters=("east",), targets=options.pop("to", ()))
    return lifecycle.submit(scene.context(), request, **options)


def lost(folder, files=None, **sections):
    scene = Scene(folder, files=files, **sections)
    scene.down.add("east")
    return scene


def completed(scene, decision):
    scene.merged(decision)
    scene.sync()
    assert scene.reconcile()[decision.branch].state == "completed"


def replicas(scene):
    return {
        name: each["spec"]["replicas"]
        for name, objects in scene.declared().items()
        for ref, each in objects.items()
        if (ref.kind, ref.name) == ("Deployment", "web")
    }


def test_it_is_unstaged_done_without_the_source_and_undone_by_restore(tmp_path):
    scene = lost(tmp_path, overlay("west", "web"), review={"staged": True}, policy={"mesh": True})
    completed(scene, plan(scene, "failover"))
    assert (replicas(scene), len(scene.homes("cart"))) == ({"east": 0, "west": 4}, 1)
    assert "east" not in scene.homes("cart") + scene.homes("mail")

    scene.down.clear()
    assert "was failed over" in said(scene.move("cart", source=scene.homes("cart")[0], to="east"))
    scene.merged(plan(scene, "restore"))
    scene.sync()
    scene.order("approve", opened(scene.reconcile()))
    assert (replicas(scene), scene.homes("cart"), scene.homes("mail")) == (
        {"east": 2, "west": 2},
        ["east"],
        ["east"],
    )


def test_a_source_that_is_back_before_the_merge_stops_it(tmp_path):
    scene = lost(tmp_path)
    proposed = plan(scene, "failover")
    scene.down.clear()

    assert [each.rule for each in scene.order("approve", proposed).questions] == ["source-healthy"]
    assert scene.homes("web") == ["east"]


@pytest.mark.parametrize("copies", [{}, overlay("west", "web")], ids=["a move", "a shift"])
def test_a_route_sends_nothing_to_the_lost_cluster_until_it_is_rolled_back(tmp_path, copies):
    scene = lost(tmp_path, on_north(route("HTTPRoute", web_east=70, web_west=30)) | copies)
    start, proposed = scene.tree_id(), plan(scene, "failover", to=("west",))
    completed(scene, proposed)
    assert route_weights(scene) == [0, 100]

    scene.down.clear()
    asked = scene.order("rollback", proposed)
    scene.merged(scene.order("rollback", proposed, accepted=tuple(each.id for each in asked.questions)))
    assert scene.tree_id() == start


def with_lone_rule(kind, **backends):
    front = route(kind, **backends)
    if kind == "HTTPRoute":
        front["spec"]["rules"].append({"backendRefs": [{"name": "web-east", "port": 80}]})
    else:
        front["spec"]["http"].append({"route": [{"destination": {"host": "web-east.example.com"}}]})
    return on_north(front)


@pytest.mark.parametrize(
    ("kind", "copies"),
    [("HTTPRoute", {}), ("VirtualService", overlay("west", "web"))],
    ids=["a move", "a shift"],
)
def test_a_rule_with_only_the_lost_backend_gets_the_survivors(tmp_path, kind, copies):
    scene = lost(tmp_path, with_lone_rule(kind, web_east=70, web_west=30) | copies)
    start, proposed = scene.tree_id(), plan(scene, "failover", to=("west",))
    completed(scene, proposed)
    north = str(scene.declared()["north"])
    assert (proposed.plan.complete, north.count("web-east"), north.count("web-west")) == (True, 1, 2)

    scene.down.clear()
    asked = scene.order("rollback", proposed)
    scene.merged(scene.order("rollback", proposed, accepted=tuple(each.id for each in asked.questions)))
    assert scene.tree_id() == start


def test_a_route_that_names_no_survivor_is_asked_about_and_the_loss_is_not_survived(tmp_path):
    front = route("HTTPRoute", web_east=1)
    del front["spec"]["rules"][0]["backendRefs"][0]["weight"]
    scene = lost(tmp_path, on_north(front))
    asked = plan(scene, "failover", to=("west",))
    assert ([each.rule for each in asked.questions], asked.plan.complete) == (["traffic-weights"], False)
    [loss] = rehearse(scene.context().ws, Draft.on(Tree.at(scene.root)), ["east"]).losses
    assert not loss.survives and "edge/HTTPRoute/front on north" in loss.unknown[0]


def test_the_survivors_dns_record_gets_the_weight_and_the_dead_one_is_named(tmp_path):
    west = {
        "clusters/west/kustomization.yaml": kustomization("../../base", "web.yaml"),
        "clusters/west/web.yaml": [
            deployment("web", 2, "1"),
            service("web"),
            ingress(aws_weight=40, set_identifier="web-west"),
        ],
    }
    scene = lost(tmp_path, weighted_dns(60) | west)
    proposed = scene.merged(plan(scene, "failover"))

    assert dns_weights(scene) == {"east": 0, "west": 100}
    assert any("Only the external-dns of east" in each for each in proposed.risks)


def test_a_restore_reuses_the_drains_answers(tmp_path):
    scene = Scene(tmp_path, files=web_with(ingress()) | overlay("east", "web"))
    [question] = plan(scene, "drain", to=("west",)).questions
    completed(scene, plan(scene, "drain", to=("west",), accepted=[question.id]))
    [reused] = plan(scene, "restore", dry_run=True).accepted
    assert reused.rule == "exposure" and "accepted this for the drain" in reused.standing_answer

    scene.push(web_with(ingress(host="other.example.com")))
    scene.sync()
    assert [each.rule for each in plan(scene, "restore").questions] == ["exposure"]


def test_reconcile_keeps_a_rehearsal_on_the_dashboard(tmp_path, github):
    scene = Scene(tmp_path, github, review={"rehearse": True})
    scene.reconcile()
    [issue] = github.forge.find_issues("evenkeel dashboard")
    assert "The loss of east is survived." in issue.body

    scene.other_load |= {"west": 7.5, "north": 7.5}
    scene.wait(hours=1)
    scene.reconcile()
    [issue] = github.forge.find_issues("evenkeel dashboard")
    assert "The loss of east is not survived" in issue.body


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_change_within_the_lost_cluster_does_not_hold_up_its_failover(tmp_path, is_merged):
    scene = Shared(tmp_path, deployment("web", 2, nodeSelector={POOL: "old"}), west=None)
    pool_move = scene.ask(pool="new")
    if is_merged:
        scene.merged(pool_move)
    scene.down.add("east")
    decision = lifecycle.submit(scene.context(), PlanRequest(objective="failover", clusters=("east",)))
    assert decision.decision == "proceed", said(decision)
    assert scene.homes("web", decision.branch) == ["west"]
