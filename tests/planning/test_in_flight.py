"""A plan beside other proposals, and workloads that no pod shows: neither may hide what is left to do."""

import pytest

from evenkeel.model.cache import Declared
from evenkeel.model.objects import Ref, ref_of
from evenkeel.model.plan import PlanRequest
from evenkeel.planning.candidates import whole_apps
from evenkeel.proposals import lifecycle
from tests.builders.addons import ingress
from tests.builders.clusters import container, deployment, manifest, service
from tests.builders.in_place import POOL, Shared, hpa, unscaled
from tests.builders.neighbours import config_map
from tests.builders.repos import kustomization
from tests.builders.scenes import AS_SHIPPED, Scene, app, overlay, said


def plan(scene, objective, **fields):
    return lifecycle.submit(scene.context(), PlanRequest(objective=objective, clusters=("east",), **fields))


def reasons(decision):
    return " ".join(each.reason for each in decision.exclusions)


@pytest.mark.parametrize(("west", "replicas"), [(None, None), (2, 1)], ids=["move", "shift"])
def test_an_open_proposal_hides_nothing_from_a_failover(tmp_path, west, replicas):
    scene = Shared(tmp_path, deployment("web"), east=10, west=west)
    assert scene.ask(target="west", replicas=replicas).decision == "proceed"
    scene.down.add("east")
    failover = plan(scene, "failover")
    assert failover.decision == "proceed", said(failover)
    scene.merged(failover)
    assert scene.field("main", "west", "spec", "replicas") == 10 + (west or 0)


def test_nor_does_a_shift_that_is_merged_and_can_no_longer_be_verified(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=10, west=2)
    scene.merged(scene.ask(target="west", replicas=1))
    scene.sync("west")
    scene.down.add("east")
    assert scene.field(plan(scene, "failover"), "west", "spec", "replicas") == 12


def test_a_drain_is_not_complete_while_only_some_replicas_are_on_their_way(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=10, west=2)
    scene.ask(target="west", replicas=1)
    drain = plan(scene, "drain")
    assert not drain.plan.complete and "on their way to west" in reasons(drain)


def test_a_drain_does_not_slip_past_a_question_with_fewer_replicas(tmp_path):
    objects = deployment("web"), service("web"), ingress("web", class_name=None)
    drain = plan(Shared(tmp_path, *objects, east=4, west=2, policy={"mesh": True}), "drain")
    assert not drain.moves and [each.rule for each in drain.open_questions] == ["traffic-share"]


def test_a_failover_is_not_complete_without_a_custom_resource_that_may_run_pods(tmp_path):
    database = manifest("postgresql.cnpg.io/v1", "Cluster", "orders", spec={"instances": 2})
    scene = Shared(tmp_path, deployment("web"), database, west=None)
    scene.down.add("east")
    failover = plan(scene, "failover")
    assert not failover.plan.complete and "An operator runs its pods" in reasons(failover)


def test_one_that_a_survivor_has_too_is_not_stranded(tmp_path):
    database = manifest("postgresql.cnpg.io/v1", "Cluster", "orders", spec={"instances": 2})
    scene = Shared(tmp_path, deployment("web"), database)
    scene.down.add("east")
    assert plan(scene, "failover").plan.complete


def test_a_pools_drain_takes_along_what_has_no_pod_now(tmp_path):
    scene = Shared(tmp_path, deployment("web", 0, nodeSelector={POOL: "old"}), west=None)
    assert [each.pool for each in plan(scene, "drain", pools=("old",)).moves] == ["new"]


def test_an_app_with_an_autoscaler_on_both_clusters_is_restored(tmp_path):
    scene = Shared(tmp_path, unscaled(deployment("web")), hpa(2, 10))
    scene.counts = {"east": 2, "west": 2}
    scene.merged(plan(scene, "drain"))
    scene.counts["west"] = 4
    scene.sync()
    scene.reconcile()
    restore = plan(scene, "restore")
    assert restore.decision == "proceed", said(restore) + reasons(restore)


def test_a_restore_names_what_a_later_commit_changed(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=2, west=2)
    scene.merged(plan(scene, "drain"))
    raised = kustomization("../../base", "../../apps/web", replicas=[{"name": "web", "count": 6}])
    scene.push({"clusters/west/kustomization.yaml": raised})
    scene.sync()
    scene.reconcile()
    restore = plan(scene, "restore")
    assert not restore.plan.complete and "changed by a later commit" in reasons(restore)


def test_apps_under_one_host_leave_together():
    apps = [(deployment(name), service(name), ingress(name, "shop.example.com")) for name in ("web", "api")]
    declared = Declared({ref_of(each): each for app in apps for each in app})
    groups = [{ref_of(workload): workload} for workload, *_ in apps]
    assert len(whole_apps(groups, declared, mesh=True)) == 1


def test_a_loss_is_not_survived_on_a_copy_without_a_ready_pod(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=2, west=2)
    assert lifecycle.rehearse(scene.context(), ["east"], []).losses[0].survives
    scene.alter = lambda pod: pod["status"].update(conditions=[{"type": "Ready", "status": "False"}])
    assert not lifecycle.rehearse(scene.context(), ["east"], []).losses[0].survives


def test_a_loss_is_not_survived_where_a_path_of_a_host_is_served_nowhere(tmp_path):
    door = ingress("api", "shop.example.com", class_name=None)
    door["spec"]["rules"][0]["http"]["paths"][0]["path"] = "/api"
    files = {
        "clusters/east/kustomization.yaml": kustomization("../../base", "../../apps/web", "api.yaml"),
        "clusters/east/api.yaml": door,
    }
    home = ingress("web", "shop.example.com", class_name=None)
    apps = deployment("web"), service("web"), deployment("api"), service("api"), home
    [loss] = lifecycle.rehearse(Shared(tmp_path, *apps, files=files).context(), ["east"], []).losses
    assert not loss.survives and "lets callers in on east" in " ".join(loss.unknown)


def test_the_last_stage_waits_while_the_new_pods_could_not_start_again(tmp_path):
    web = deployment("web", containers=[container(envFrom=[{"configMapRef": {"name": "web"}}])])
    others = {"base/namespace.yaml": [manifest("v1", "Namespace", "shop", None), config_map("other", a="b")]}
    scene = Shared(tmp_path, web, config_map("web", a="b"), west=None, files=others, review=AS_SHIPPED)
    scene.merged(scene.ask(target="west", staged=True))
    scene.sync()
    gone = Ref("ConfigMap", "shop", "web")
    scene.live["west"] = {ref: each for ref, each in scene.live["west"].items() if ref != gone}
    assert "could not start again" in " ".join(lifecycle.reconcile(scene.context()).notes)
    assert scene.homes("web") == ["east", "west"]


def test_a_singleton_is_not_started_beside_a_copy_that_came_between_its_stages(tmp_path):
    single = deployment("web", annotations={"evenkeel.dev/singleton": "true"})
    scene = Scene(tmp_path, files={"apps/web/app.yaml": single}, review=AS_SHIPPED)
    scene.merged(scene.move("web", staged=True))
    scene.sync()
    scene.push({"clusters/north/kustomization.yaml": kustomization("../../base", "../../apps/web")})
    assert "Later commits declare" in " ".join(lifecycle.reconcile(scene.context()).notes)
    assert scene.homes("web") == ["north"]


@pytest.mark.parametrize("staged", [False, True])
def test_a_merged_move_to_a_cluster_that_is_then_lost_does_not_block_its_failover(tmp_path, staged):
    scene = Scene(tmp_path, review=AS_SHIPPED)
    move = scene.merged(scene.move("web", staged=staged))
    scene.unready.add(("west", "web"))
    scene.sync()
    scene.down.add("west")
    failover = lifecycle.submit(scene.context(), PlanRequest(objective="failover", clusters=("west",)))
    assert failover.decision == "proceed", said(failover)
    scene.merged(failover)
    scene.sync()
    assert set(scene.reconcile()[move.branch].moves.values()) == {"skipped"}
    assert set(scene.homes("web")) - {"west"}


@pytest.mark.parametrize(
    "workflow",
    [{"templates": [{"script": {"image": "python:3"}}]}, {"workflowTemplateRef": {"name": "report"}}],
)
def test_a_loss_is_not_survived_by_a_workflow_between_its_runs(tmp_path, workflow):
    nightly = manifest("argoproj.io/v1alpha1", "CronWorkflow", "nightly", spec={"workflowSpec": workflow})
    scene = Shared(tmp_path, deployment("web"), nightly, west=None)
    [loss] = lifecycle.rehearse(scene.context(), ["east"], []).losses
    assert [each.workload.name for each in loss.stranded] == ["nightly"]


def test_a_stopped_singleton_starts_on_a_cluster_that_was_cordoned_meanwhile_only_if_asked(tmp_path):
    single = deployment("web", annotations={"evenkeel.dev/singleton": "true"})
    files = {"apps/web/app.yaml": single} | app("blog") | overlay("west", "blog")
    scene = Scene(tmp_path, files=files, review=AS_SHIPPED)
    scene.merged(scene.move("web", staged=True))
    scene.sync()
    scene.merged(lifecycle.submit(scene.context(), PlanRequest(objective="drain", clusters=("west",))))
    notes = " ".join(lifecycle.reconcile(scene.context()).notes)
    assert "west was drained" in notes and "there even so?" in notes
    assert scene.homes("web") == []
