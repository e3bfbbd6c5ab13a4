import pytest

from evenkeel.model.objects import Ref
from tests.builders.charts import release_in_a_base
from tests.builders.cli import evenkeel
from tests.builders.clusters import container, deployment, manifest, pod, service
from tests.builders.in_place import Shared, hpa, unscaled
from tests.builders.neighbours import crd
from tests.builders.repos import kustomization
from tests.builders.scenes import AS_SHIPPED, opened, said
from tests.builders.traffic import route

HPA = Ref("HorizontalPodAutoscaler", "shop", "web")


def counts(scene, branch="main"):
    return [scene.field(branch, name, "spec", "replicas") for name in ("east", "west")]


def bounds(scene, branch, cluster, ref=HPA, keys=("minReplicas", "maxReplicas")):
    return tuple(scene.field(branch, cluster, "spec", key, ref=ref) for key in keys)


def shift(scene, replicas, **options):
    return scene.ask(target="west", replicas=replicas, **options)


def rules(decision):
    return [each.id.rpartition("-")[0] for each in decision.questions]


def test_a_shift_is_proposed_verified_and_rolled_back(tmp_path):
    scene = Shared(tmp_path, deployment("web", 1, "1"), east=10, west=2)
    decision = shift(scene, 4)
    assert (decision.decision, counts(scene, decision)) == ("proceed", [6, 6]), said(decision)
    assert scene.edited(decision) == [f"clusters/{name}/kustomization.yaml" for name in ("east", "west")]
    assert [(each.before["cpu"], each.after["cpu"]) for each in decision.loads] == [
        (62.5, 37.5),
        (12.5, 37.5),
    ]
    assert (decision.source, decision.target, decision.moves[0].replicas) == ("east", "west", 4)
    scene.merged(decision)
    assert scene.reconcile()[decision.branch].state == "merged"
    scene.sync("west")
    assert "still has 10 pods on east" in scene.reconcile()[decision.branch].detail
    scene.sync()
    assert scene.reconcile()[decision.branch].state == "completed"
    back = scene.merged(scene.order("rollback", decision))
    scene.sync()
    assert (counts(scene), scene.reconcile()[back.branch].state) == ([10, 2], "completed")


def test_a_rollback_keeps_a_later_change_of_the_count(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=10, west=2)
    decision = scene.merged(shift(scene, 4))
    own = [{"name": "web", "count": 7}]
    scene.push(
        {"clusters/west/kustomization.yaml": kustomization("../../base", "../../apps/web", replicas=own)}
    )
    scene.sync()
    assert counts(scene, scene.order("rollback", decision)) == [10, 3]


def test_a_target_without_a_copy_gets_one_of_that_size(tmp_path):
    scene = Shared(tmp_path, deployment("web", 1, "3"), east=4, west=None)
    scene.extra["west"] = [pod("batch", "old", "8", namespace="batch")]
    decision = shift(scene, 2)
    assert (decision.decision, counts(scene, decision)) == ("proceed", [2, 2]), said(decision)
    assert "apps/web/app.yaml" not in scene.edited(decision) and len(decision.proofs) == 1
    assert "fits 2 of 3 replicas" in said(shift(scene, 3))
    scene.merged(shift(scene, 2))
    scene.sync()
    assert scene.reconcile()[decision.branch].state == "completed"
    assert counts(scene, scene.order("rollback", decision)) == [4, None]


def test_only_the_further_replicas_need_room(tmp_path):
    scene = Shared(tmp_path, deployment("web", 1, "4"), east=4, west=2)
    assert shift(scene, 2).decision == "proceed"
    assert "fits 2 of 3 further replicas" in said(shift(scene, 3))


def test_an_open_shift_keeps_its_room(tmp_path):
    scene = Shared(tmp_path, deployment("web", 1, "4"), deployment("api", 2, "4"), east=2, west=0)
    assert shift(scene, 2).decision == "proceed"
    assert "promised to 2 pods of shop/Deployment/web" in said(shift(scene, 1, name="shop/api"))


def test_under_an_hpa_the_bounds_shift_and_replicas_stays_unset(tmp_path):
    scene = Shared(tmp_path, unscaled(deployment("web")), hpa(3, 10))
    scene.counts = {"east": 8, "west": 3}
    decision = shift(scene, 4)
    assert counts(scene, decision) == [None, None], said(decision)
    assert [bounds(scene, decision, name) for name in ("east", "west")] == [(1, 6), (7, 14)]
    scene.merged(decision)
    scene.sync()
    assert "3 of 7 replicas are ready" in scene.reconcile()[decision.branch].detail
    scene.counts = {"east": 5, "west": 7}
    assert scene.reconcile()[decision.branch].state == "completed"
    back = scene.order("rollback", decision)
    assert [bounds(scene, back, name) for name in ("east", "west")] == [(3, 10), (3, 10)]


def test_keda_s_bounds_shift_too(tmp_path):
    keda = manifest("keda.sh/v1alpha1", "ScaledObject", "web", spec={"scaleTargetRef": {"name": "web"}})
    scene = Shared(tmp_path, unscaled(deployment("web")), keda)
    scene.counts = {"east": 8, "west": 1}
    decision, ref = shift(scene, 3), Ref("ScaledObject", "shop", "web", "keda.sh")
    found = [
        bounds(scene, decision, name, ref, ("minReplicaCount", "maxReplicaCount"))
        for name in ("east", "west")
    ]
    assert found == [(None, 97), (3, 103)]


def test_all_replicas_leave_none_and_an_autoscaled_copy_goes_with_them(tmp_path):
    fixed = Shared(tmp_path / "fixed", deployment("web"), east=3, west=2)
    assert counts(fixed, shift(fixed, 3)) == [0, 5]
    scene = Shared(tmp_path / "scaled", unscaled(deployment("web")), hpa(2, 10))
    scene.counts = {"east": 3, "west": 2}
    decision = shift(scene, 3)
    assert decision.decision == "proceed", said(decision)
    assert (scene.homes("web", decision.branch), bounds(scene, decision, "west")) == (["west"], (5, 13))
    scene.merged(decision)
    scene.sync()
    scene.counts = {"west": 5}
    back = scene.order("rollback", decision)
    assert [bounds(scene, back, name) for name in ("east", "west")] == [(2, 10), (2, 10)], said(back)


def test_a_new_autoscaled_copy_gets_the_bounds_that_shift(tmp_path):
    scene = Shared(tmp_path, unscaled(deployment("web")), hpa(4, 10), west=None)
    scene.counts = {"east": 8}
    decision = shift(scene, 2)
    assert decision.decision == "proceed", said(decision)
    assert [bounds(scene, decision, name) for name in ("east", "west")] == [(2, 8), (2, 3)]


def test_a_budget_holds_on_the_source(tmp_path):
    spec = {"minAvailable": 7, "selector": {"matchLabels": {"app": "web"}}}
    scene = Shared(
        tmp_path,
        deployment("web"),
        manifest("policy/v1", "PodDisruptionBudget", "web", spec=spec),
        east=10,
        west=7,
    )
    assert "has 6 healthy pods and needs 7" in said(shift(scene, 4))
    assert shift(scene, 3).decision == "proceed"


def test_a_staged_shift_grows_the_target_first(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=10, west=2, review={"staged": True})
    scene.merged(shift(scene, 4))
    assert counts(scene) == [10, 6]
    assert all(each.state != "open" for each in scene.reconcile().values())
    scene.sync()
    second = opened(scene.reconcile())
    assert counts(scene, second) == [6, 6]


@pytest.mark.parametrize("mesh", [False, True])
def test_the_share_of_traffic_is_said_and_without_a_mesh_asked(tmp_path, mesh):
    scene = Shared(
        tmp_path,
        deployment("web"),
        service("web", type="LoadBalancer"),
        east=10,
        west=2,
        policy={"mesh": mesh},
    )
    decision = shift(scene, 4)
    assert rules(decision) == ([] if mesh else ["traffic-share"])
    assert "share of west must go from 17% to 50%" in " ".join([said(decision), *decision.risks])


@pytest.mark.parametrize(
    ("workload", "reason"),
    [
        (deployment("web", annotations={"evenkeel.dev/pin": "true"}), "is pinned to east"),
        (deployment("web", annotations={"evenkeel.dev/singleton": "true"}), "is a singleton"),
        (deployment("web", volumes=[{"name": "data", "hostPath": {"path": "/data"}}]), "keeps data on east"),
    ],
)
def test_what_must_not_be_spread_is_red(tmp_path, workload, reason):
    decision = shift(Shared(tmp_path, workload, east=3, west=1), 1)
    assert decision.decision == "blocked" and reason in said(decision)


def test_more_than_there_are_and_an_undeclared_autoscaler_are_red(tmp_path):
    scene = Shared(tmp_path, deployment("web"), east=3, west=1)
    assert "has 3 replicas on east, so 4 cannot shift" in said(shift(scene, 4))
    scene.extra["west"] = [hpa(1, 5)]
    assert "the repo does not declare it" in said(shift(scene, 1))
    assert not scene.branches()


def test_another_version_on_the_target_is_a_question(tmp_path):
    pin = [{"name": "example.com/web", "newTag": "2"}]
    files = {"clusters/west/kustomization.yaml": kustomization("../../base", "../../apps/web", images=pin)}
    assert rules(shift(Shared(tmp_path, deployment("web"), east=3, files=files), 1)) == ["version-changes"]


def test_a_copy_under_another_name_takes_the_replicas(tmp_path):
    files = {
        "clusters/west/kustomization.yaml": kustomization("../../base", "../../apps/web", namePrefix="eu-")
    }
    scene = Shared(tmp_path, deployment("web"), east=3, files=files)
    decision = shift(scene, 2)
    assert scene.field(decision, "west", "spec", "replicas", ref=Ref("Deployment", "shop", "eu-web")) == 3


@pytest.mark.parametrize("west", [["../../apps/release"], []])
def test_a_helm_release_shifts_in_its_values(tmp_path, west):
    files = {
        path.replace("base/", "apps/release/"): each
        for path, each in release_in_a_base({"replicaCount": 5}, ()).items()
    }
    files |= {
        "clusters/east/kustomization.yaml": kustomization("../../base", "../../apps/release"),
        "clusters/west/kustomization.yaml": kustomization("../../base", *west),
    }
    scene = Shared(tmp_path, deployment("web"), files=files)
    scene.extra["west"].append(crd("helm.toolkit.fluxcd.io/v2/HelmRelease"))
    decision = shift(scene, 2)
    decision = shift(scene, 2, accepted=[each.id for each in decision.questions])
    release = Ref("HelmRelease", "shop", "web")
    assert decision.decision == "proceed", said(decision)
    found = [
        scene.field(decision, name, "spec", "values", "replicaCount", ref=release)
        for name in ("east", "west")
    ]
    assert found == [3, 7 if west else 2]


@pytest.mark.parametrize(
    "flags", [("--replicas", "0"), ("--replicas", "2", "--to-pool", "new"), ("--to-pool", "new")]
)
def test_flags_that_do_not_go_together_are_bad_input(tmp_path, flags):
    root = Shared(tmp_path, deployment("web")).root
    result = evenkeel("move", "shop/web", "--from", "east", "--to", "west", *flags, "--repo", root, "--local")
    assert result.code == 2 and flags[0] in result.err


CALLER = deployment("cart", containers=[container(env=[{"name": "WEB", "value": "http://web.shop.svc"}])])


@pytest.mark.parametrize(
    ("others", "replicas", "asked"),
    [
        ([], 4, []),
        ([], 10, ["traffic-share"]),
        ([CALLER], 4, ["traffic-share"]),
        ([route("HTTPRoute", web_east=100, web_west=0)], 4, ["traffic-share"]),
    ],
    ids=["unused", "none is left", "called", "routed by weight"],
)
def test_the_share_of_traffic_is_asked_only_where_something_sends_some(tmp_path, others, replicas, asked):
    scene = Shared(tmp_path, deployment("web"), service("web"), *others, east=10, west=2)
    assert rules(shift(scene, replicas)) == asked


def test_a_copy_that_a_shift_made_is_taken_back_in_stages_with_no_question(tmp_path):
    budget = {"selector": {"matchLabels": {"app": "web"}}, "minAvailable": 1}
    guard = manifest("policy/v1", "PodDisruptionBudget", "web", spec=budget)
    scene = Shared(tmp_path, deployment("web", 4), service("web"), guard, west=None, review=AS_SHIPPED)
    made = scene.merged(shift(scene, 2))
    scene.sync()
    scene.reconcile()

    scene.merged(scene.order("rollback", made))
    assert counts(scene) == [4, 2]
    scene.sync()
    scene.reconcile()
    assert counts(scene) == [4, None]


@pytest.mark.parametrize(("replicas", "asked"), [(4, []), (10, ["traffic-share"])])
def test_a_mesh_does_not_excuse_a_route_to_a_cluster_that_keeps_no_pod(tmp_path, replicas, asked):
    objects = deployment("web"), service("web"), route("HTTPRoute", web_east=100, web_west=0)
    scene = Shared(tmp_path, *objects, east=10, west=2, policy={"mesh": True})
    assert rules(shift(scene, replicas)) == asked
