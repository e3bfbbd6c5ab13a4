"""A step that only sets fields is judged against the clusters too, as a move is."""

from datetime import timedelta

import pytest

from evenkeel.model.reports import Recommendation, SizingReport
from tests.builders.clusters import container, deployment
from tests.builders.in_place import POOL, WEB, Shared, hpa, unscaled
from tests.builders.scenes import said

HPA = WEB._replace(kind="HorizontalPodAutoscaler")
LESS_CPU = SizingReport("krr.json", (Recommendation(WEB, "web", "cpu", 300, "KRR", "", cluster="east"),))
STEPS = {
    "shift": lambda scene: scene.ask(target="west", replicas=2),
    "pool": lambda scene: scene.ask(pool="new"),
    "rightsize": lambda scene: scene.rightsize(LESS_CPU),
}


def web(replicas=4, **fields):
    return deployment("web", replicas, "1", nodeSelector={POOL: "old"}, **fields)


def asked(decision):
    return [each.rule for each in decision.questions]


def hotfixed():
    return web(containers=[container("web", cpu="1", image="example.com/web:7")])


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("live", "named"), [(hotfixed(), "web:7"), (web(6), "replicas")])
def test_a_change_by_hand_that_the_sync_would_undo_is_a_question(tmp_path, step, live, named):
    scene = Shared(tmp_path, web())
    scene.live["east"] = scene.live["east"] | {WEB: live}
    decision = STEPS[step](scene)
    assert asked(decision) == ["live-differs"] and named in said(decision), decision
    scene.sync()
    assert STEPS[step](scene).decision == "proceed"


def test_a_shift_asks_about_a_change_by_hand_on_its_target_too(tmp_path):
    scene = Shared(tmp_path, web())
    scene.live["west"] = scene.live["west"] | {WEB: hotfixed()}
    assert "on west is not as declared" in said(STEPS["shift"](scene))


def test_an_autoscaler_explains_the_count_and_its_own_bounds_are_compared(tmp_path):
    scene = Shared(tmp_path, unscaled(web()), hpa(2, 10))
    scene.counts = {"east": 6, "west": 3}
    scene.live["east"] = scene.live["east"] | {HPA: hpa(2, 30)}
    assert "maxReplicas" in said(STEPS["shift"](scene))
    scene.sync()
    assert STEPS["shift"](scene).decision == "proceed"


@pytest.mark.parametrize("step", STEPS)
def test_budgets_that_could_not_be_listed_are_a_question(tmp_path, step):
    scene = Shared(tmp_path, web())
    scene.read_as["east"] = {"unreadable": {"PodDisruptionBudget": "forbidden"}}
    assert asked(STEPS[step](scene)) == ["source-unreadable"]


def test_a_shift_from_stale_state_is_a_question(tmp_path):
    scene = Shared(tmp_path, web())
    scene.read_as["east"] = {"taken_at": scene.now() - timedelta(days=30)}
    assert asked(STEPS["shift"](scene)) == ["source-stale"]


def test_a_shift_to_a_copy_that_is_not_ready_is_a_question(tmp_path):
    scene = Shared(tmp_path, web(), east=4, west=1)
    scene.alter = lambda pod: pod["status"].update(conditions=[{"type": "Ready", "status": "False"}])
    assert asked(STEPS["shift"](scene)) == ["copy-unready"]


def test_a_copy_without_replicas_must_find_what_its_pods_need(tmp_path):
    reads = [container(envFrom=[{"configMapRef": {"name": "settings"}}])]
    decision = STEPS["shift"](Shared(tmp_path, web(containers=reads), west=0))
    assert decision.decision == "blocked" and "west has no ConfigMap shop/settings" in said(decision)


def test_a_shift_stops_no_pod_that_asks_to_stay(tmp_path):
    scene = Shared(tmp_path, web(annotations={"karpenter.sh/do-not-disrupt": "true"}))
    assert [each.rule for each in STEPS["shift"](scene).reds] == ["do-not-evict"]
