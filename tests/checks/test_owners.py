"""Controllers that own a workload's count, its rollout or its DNS records."""

from dataclasses import replace

import pytest

from evenkeel.checks.judge import judge
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.replicas import readiness
from evenkeel.model.config import Config
from evenkeel.model.objects import is_workload, ref_of, with_field, with_replicas
from tests.builders.clusters import deployment, manifest, namespace, node, running, service, state
from tests.builders.moves import assess, budget, caller, edited, move, objects, raised, text_of

CONFIG = Config.model_validate({"version": 1, "clusters": {"east": {}}})
WEB = deployment("web", 2)
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
KEDA = "autoscaling.keda.sh/"
NIGHTS = {"downscaler/uptime": "Mon-Fri 08:00-20:00 UTC"}


def edit(pairs, declared, live, decided=("author",)):
    view = Graph.of("east", state("east", node("e1", 16), namespace(), live), objects(declared))
    return [each for some in edited(view, pairs, CONFIG, decided).values() for each in some]


def annotated(workload, annotations):
    return with_field(workload, "metadata.annotations", annotations)


def scaled_object(least=2, most=20, **pauses):
    marks = {KEDA + key.replace("_", "-"): value for key, value in pauses.items()}
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": least, "maxReplicaCount": most}
    return manifest("keda.sh/v1alpha1", "ScaledObject", "web", annotations=marks, spec=spec)


def canary(phase="Succeeded", **spec):
    spec = {"targetRef": TARGET, **spec}
    return manifest("flagger.app/v1beta1", "Canary", "web", spec=spec, status={"phase": phase})


def under_flagger(owner, replicas=2):
    """The declared Deployment at 0, and the primary with its Service."""
    mark = [{"apiVersion": owner["apiVersion"], "kind": "Canary", "name": "web", "controller": True}]
    primary, apex = (
        with_field(each, "metadata.ownerReferences", mark)
        for each in (deployment("web-primary", replicas), service("web", selector={"app": "web-primary"}))
    )
    return [running(with_replicas(WEB, 0)), running(primary, "e1"), apex, owner]


def rollout(strategy=None, **spec):
    spec = {**WEB["spec"], "strategy": strategy or {"canary": {}}, **spec}
    spec = {key: value for key, value in spec.items() if value is not None}
    return manifest("argoproj.io/v1alpha1", "Rollout", "web", spec=spec)


def asleep(workload, marks=NIGHTS):
    marks = marks | {"downscaler/original-replicas": str(workload["spec"]["replicas"])}
    return running(annotated(with_replicas(workload, 0), marks))


@pytest.mark.parametrize(
    ("pauses", "bounds", "is_overruled"),
    [
        ({}, (6, 24), False),
        ({"paused_replicas": "2"}, (6, 24), True),
        ({"paused": "true"}, (6, 24), True),
        ({"paused": "false"}, (6, 24), False),
        ({"paused_scale_out": "true"}, (6, 24), True),
        ({"paused_scale_in": "true"}, (6, 24), False),
        ({"paused_scale_in": "true"}, (1, 1), True),
        ({"paused_scale_out": "true"}, (1, 1), False),
    ],
)
@pytest.mark.parametrize("by_hand", [False, True])
def test_new_bounds_do_nothing_under_a_pause(pauses, bounds, is_overruled, by_hand):
    declared = {} if by_hand else pauses
    old, new = scaled_object(**declared), scaled_object(*bounds, **declared)
    remarks = edit([(old, new)], [WEB, old], [running(WEB, "e1"), scaled_object(**pauses)])

    assert ("count-overruled" in raised(remarks)) == is_overruled


def test_an_edit_that_lifts_the_pause_takes_effect():
    old = scaled_object(paused_replicas="2")

    assert not raised(edit([(old, scaled_object(6))], [WEB, old], [running(WEB, "e1"), old]))


def test_a_pause_at_a_count_is_judged_as_that_count():
    old, new = scaled_object(), scaled_object(paused_replicas="500")

    assert raised(edit([(old, new)], [WEB, old], [running(WEB, "e1"), old]))["fit"] == "red"


def test_a_scaler_that_arrives_paused_is_asked_about():
    assert "paused-replicas" in text_of(
        assess(move(WEB, [scaled_object(paused_replicas="0")])).remarks, "count-overruled"
    )


HPA = manifest(
    "autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": TARGET, "maxReplicas": 3}
)
WATERMARK = manifest("scaling.example.com/v1", "Watermark", "web", spec={"scaleTargetRef": TARGET})
OPERATED = with_field(
    WEB, "metadata.ownerReferences", [{"apiVersion": "x.example.com/v1", "kind": "Shop", "name": "s"}]
)
BORROWER = rollout(template=None, workloadRef=TARGET)
BORROWED = [
    running(with_replicas(WEB, 0)),
    BORROWER | {"status": {"readyReplicas": 2}},
    running(rollout(), "e1")[1:],
]


@pytest.mark.parametrize(
    ("live", "named"),
    [
        (under_flagger(canary()), "Canary/web"),
        ([running(WEB, "e1"), HPA], "HorizontalPodAutoscaler/web"),
        ([running(WEB, "e1"), WATERMARK], "Watermark/web"),
        (running(OPERATED, "e1"), "Shop s"),
        (asleep(WEB), "downscaler"),
        (BORROWED, "Rollout/web"),
    ],
)
def test_a_count_that_another_controller_owns_is_a_question_and_no_drift(live, named):
    remarks = edit([(WEB, with_replicas(WEB, 4))], [WEB], live, decided=())

    assert named in text_of(remarks, "count-overruled")
    assert "live-differs" not in raised(remarks)


def test_a_workload_under_flagger_moves_whole_and_is_ready_when_its_primary_is():
    live = under_flagger(canary())

    assert "live-differs" not in raised(assess(move(WEB, [canary()], live=live)).remarks)
    assert readiness("east", state("east", live), WEB, at_least=2).arrived
    assert not readiness("east", state("east", live), WEB, at_least=3).arrived


def test_the_primarys_budget_and_callers_hold_a_move_back():
    strict = budget(
        "web", {"matchLabels": {"app": "web-primary"}}, {"disruptionsAllowed": 0}, maxUnavailable=0
    )
    front = caller("front", WEB_URL="http://web:80")
    live = [under_flagger(canary()), strict, running(front, "e1")]

    assert {"pdb", "callers"} <= raised(
        assess(move(WEB, [canary()], [front, strict], live=live)).remarks
    ).keys()


@pytest.mark.parametrize("phase", ["Failed", "Progressing", "WaitingPromotion"])
def test_a_version_that_flagger_has_not_promoted_does_not_start_elsewhere(phase):
    remarks = assess(move(WEB, [canary()], live=under_flagger(canary(phase)))).remarks

    assert phase in text_of(remarks, "not-promoted")


STALLED = {
    "updatedReplicas": 1,
    "conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}],
}


@pytest.mark.parametrize(
    ("workload", "status", "asks"),
    [
        (rollout(), {"stableRS": "a", "currentPodHash": "a"}, False),
        (rollout(), {"stableRS": "a", "currentPodHash": "b"}, True),
        (rollout(), {"abort": True}, True),
        (WEB, STALLED, True),
    ],
)
def test_a_failover_asks_before_it_ships_a_version_that_never_ran(workload, status, asks):
    live = running(workload, "e1")
    live[0]["status"] |= status
    transition = move(workload, live=live).transition()
    graphs = transition.graphs | {"east": replace(transition.graphs["east"], is_lost=True)}
    [found] = judge(replace(transition, graphs=graphs)).workloads.values()

    assert ("not-promoted" in raised(found.remarks)) == asks


def bigger(workload, cpu="200m"):
    return with_field(workload, "spec.template", deployment("web", cpu=cpu)["spec"]["template"])


@pytest.mark.parametrize(
    ("workload", "others", "waits"),
    [
        (rollout({"canary": {"steps": [{"pause": {}}]}}), [], True),
        (rollout({"canary": {"steps": [{"pause": {"duration": "1m"}}]}}), [], False),
        (rollout({"blueGreen": {"autoPromotionEnabled": False}}), [], True),
        (rollout({"blueGreen": {}}), [], False),
        (WEB, [canary(suspend=True)], True),
    ],
)
def test_a_rollout_that_waits_for_a_person(workload, others, waits):
    remarks = edit([(workload, bigger(workload))], [workload, others], running(workload, "e1"), decided=())

    assert ("rollout-manual" in raised(remarks)) == waits


def test_a_new_template_in_the_deployment_is_judged_as_the_rollouts_pods():
    holder = with_replicas(WEB, 0)
    remarks = edit([(holder, bigger(holder, "64"))], [holder, BORROWER], BORROWED)

    assert "0 of 2 replicas of shop/Rollout/web" in text_of(remarks, "fit")
    assert readiness("east", state("east", BORROWED), WEB, at_least=1).arrived


@pytest.mark.parametrize(
    ("scope", "needed"), [(True, "ClusterAnalysisTemplate/errors"), (False, "shop/AnalysisTemplate/errors")]
)
def test_an_analysis_template_may_be_cluster_wide(scope, needed):
    strategy = {"canary": {"analysis": {"templates": [{"templateName": "errors", "clusterScope": scope}]}}}

    assert {str(each) for each in dependencies_of(rollout(strategy)) if "Analysis" in each.kind} == {needed}


@pytest.mark.parametrize(("cpu", "asks"), [("1", True), ("100m", False)])
def test_room_that_is_free_only_for_the_night(cpu, asks):
    billing = deployment("billing", 3, cpu)
    remarks = assess(move(deployment("web", 2, "1"), there=[billing], live_there=asleep(billing))).remarks

    assert ("billing is only scaled down" in text_of(remarks, "promised")) == asks


def test_a_workload_that_is_asleep_moves_at_its_size_by_day():
    sleeper = annotated(WEB, NIGHTS)

    assert "live-differs" not in raised(assess(move(sleeper, live=asleep(WEB))).remarks)


@pytest.mark.parametrize(
    ("workload", "there", "asks"),
    [
        (WEB, [annotated(namespace(), NIGHTS)], True),
        (WEB, asleep(deployment("billing"), {}), True),
        (WEB, asleep(deployment("billing")), False),
        (annotated(WEB, {"downscaler/exclude": "true"}), [annotated(namespace(), NIGHTS)], False),
        (annotated(WEB, NIGHTS), [], False),
    ],
)
def test_a_target_that_would_put_it_to_sleep(workload, there, asks):
    assert ("downscaled" in raised(assess(move(workload, live_there=there)).remarks)) == asks


def test_a_kargo_stage_does_not_follow_the_workload():
    marks = {"kargo.akuity.io/authorized-stage": "shop:prod"}
    application = manifest("argoproj.io/v1alpha1", "Application", "web-east", "argocd", annotations=marks)
    live = running(
        annotated(WEB, {"argocd.argoproj.io/tracking-id": "web-east:apps/Deployment:shop/web"}), "e1"
    )

    assert "shop:prod" in text_of(assess(move(WEB, live=[live, application])).remarks, "promoted-by")


def published(name, prefix, identifier="web-east"):
    marks = {"hostname": f"{name}.example.com", "set-identifier": identifier, "aws-region": "eu-west-1"}
    return annotated(service(name), {prefix + key: value for key, value in marks.items()})


OLD, NEW = "external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"


@pytest.mark.parametrize(("theirs", "asks"), [(OLD, False), (NEW, True)])
def test_a_target_whose_external_dns_reads_another_prefix(theirs, asks):
    scenario = move(WEB, [published("web", OLD)], live_there=[published("mail", theirs)])

    assert ("dns-record" in raised(assess(scenario).remarks)) == asks


@pytest.mark.parametrize(("identifier", "asks"), [("web-east", True), ("web-west", False)])
def test_a_copy_needs_its_own_identifier_while_the_original_stays(identifier, asks):
    copy = published("web", NEW, identifier)
    scenario = move(WEB, [copy], [published("web", NEW)], removed=objects(WEB))

    assert ("dns-record" in raised(assess(scenario).remarks)) == asks


def test_a_scaled_job_is_a_workload_whose_runs_finish_and_whose_room_is_asked_about():
    spec = {"jobTargetRef": {"template": WEB["spec"]["template"]}}
    job = manifest("keda.sh/v1alpha1", "ScaledJob", "web", spec=spec)

    assert is_workload(ref_of(job))
    assert raised(assess(move(job)).remarks).items() >= {("running-job", "red"), ("unmodelled", "unknown")}
