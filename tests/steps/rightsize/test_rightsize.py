import json
import subprocess
from copy import deepcopy
from datetime import timedelta

import pytest

from evenkeel.model.errors import BadInput
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.text.markdown import body
from evenkeel.reports.reader import parse_report
from tests.builders.clusters import deployment, manifest
from tests.builders.in_place import WEB, Shared, hpa, unscaled
from tests.builders.scenes import opened, said
from tests.rigs.prometheus import running_prometheus, write_series

MIB = 2**20


def scan(cpu="?", memory="?", name="web", container="web", cluster="east"):
    about = {
        "cluster": cluster,
        "namespace": "shop",
        "kind": "Deployment",
        "name": name,
        "container": container,
    }
    advice = {"cpu": {"value": cpu}, "memory": {"value": memory}}
    return {"object": about, "recommended": {"requests": advice, "info": {}}}


def krr(*scans, **settings):
    return parse_report(json.dumps({"scans": list(scans), "strategy": {"settings": settings}}), "krr.json")


def web(replicas=2, **resources):
    made = deployment("web", replicas, "2", "1Gi")
    made["spec"]["template"]["spec"]["containers"][0]["resources"] |= resources
    return made


def resources(scene, branch, cluster="east"):
    return scene.field(branch, cluster, "spec", "template", "spec", "containers")[0]["resources"]


def left_out(decision):
    return " ".join(each.reason for each in decision.exclusions)


def answering(scene, report, asked):
    request, accepted = PlanRequest(objective="rightsize"), [each.id for each in asked.questions]
    return lifecycle.submit(scene.context(), request, reports=[report], accepted=accepted)


def killed(pod):
    pod["status"]["containerStatuses"] = [
        {"name": "web", "lastState": {"terminated": {"reason": "OOMKilled"}}}
    ]


def test_requests_are_rounded_up_proposed_verified_and_rolled_back(tmp_path):
    scene = Shared(tmp_path, web())
    decision = scene.rightsize(krr(scan(0.412, 300 * MIB)))
    assert resources(scene, decision) == {"requests": {"cpu": "450m", "memory": "320Mi"}}, said(decision)
    assert (resources(scene, decision, "west"), scene.edited(decision)) == (
        resources(scene, "main"),
        ["clusters/east/kustomization.yaml"],
    )
    assert all(each in body(decision) for each in ("2 → 450m", "p95 0.412 CPU", "3.1 CPU"))
    assert decision.loads[0].after["cpu"] == pytest.approx(100 * 0.9 / 16, abs=0.01)
    scene.merged(decision)
    assert scene.reconcile()[decision.branch].state == "merged"
    scene.sync()
    assert scene.reconcile()[decision.branch].state == "completed"
    assert scene.rightsize(krr(scan(0.43, 290 * MIB))).decision == "nothing_to_do"
    back = scene.merged(scene.order("rollback", decision))
    scene.sync()
    assert (resources(scene, "main")["requests"]["cpu"], scene.reconcile()[back.branch].state) == (
        "2",
        "completed",
    )
    assert "rolled back before" in left_out(scene.rightsize(krr(scan(0.412, 300 * MIB))))


def test_an_oom_kill_after_the_merge_fails_the_step_and_opens_the_way_back(tmp_path):
    scene = Shared(tmp_path, web())
    decision = scene.merged(scene.rightsize(krr(scan(memory=300 * MIB))))
    scene.sync()
    scene.alter = killed
    seen = scene.reconcile()
    assert seen[decision.branch].state == "failed" and "lack of memory" in seen[decision.branch].detail
    assert resources(scene, opened(seen))["requests"]["memory"] == "1Gi"


def test_a_guaranteed_pod_s_memory_limit_falls_only_when_asked_and_is_watched(tmp_path):
    scene = Shared(tmp_path, web(limits={"cpu": "2", "memory": "1Gi"}))
    report = krr(scan(0.5, 300 * MIB))
    asked = scene.rightsize(report)
    assert ([each.rule for each in asked.questions], asked.branch) == (["memory-limit"], None)
    decision = answering(scene, report, asked)
    assert resources(scene, decision) == {
        key: {"cpu": "2", "memory": "320Mi"} for key in ("requests", "limits")
    }
    assert "would throttle it" in left_out(decision)
    scene.merged(decision)
    scene.sync()
    assert "watched for OOM kills" in scene.reconcile()[decision.branch].detail
    scene.wait(minutes=16)
    assert scene.reconcile()[decision.branch].state == "completed"


def vpa(mode="Off", age=timedelta(days=9), now=None, **figures):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    status = {"recommendation": {"containerRecommendations": [{"containerName": "web", **figures}]}}
    made = manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "web", spec=spec, status=status)
    made["metadata"]["creationTimestamp"] = now and (now - age).isoformat()
    return made


def told_its_request():
    made, source = web(), {"resourceFieldRef": {"resource": "requests.cpu"}}
    made["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "THREADS", "valueFrom": source}]
    return made


BY_MEMORY = {"metrics": [{"type": "Resource", "resource": {"name": "memory"}}]}


@pytest.mark.parametrize(
    ("objects", "advice", "reason"),
    [
        ([unscaled(web()), hpa(1, 5)], scan(0.5), "HorizontalPodAutoscaler/web scales on it"),
        ([unscaled(web()), hpa(1, 5, **BY_MEMORY)], scan(memory=300 * MIB), "scales on it"),
        ([web(), vpa("Auto")], scan(0.5), "VerticalPodAutoscaler/web sets its requests"),
        ([told_its_request()], scan(0.5), "the program is told it in THREADS"),
        ([web(limits={"cpu": "3", "memory": "1Gi"})], scan(3), "Guaranteed instead of Burstable"),
        ([web(limits={"cpu": "3"})], scan(4), "above its limit of 3"),
        ([web()], scan(5000), "more than any node has"),
        ([web()], scan(0.5, container="gone"), "the container gone, which it does not have"),
        ([web()], scan(0.5, name="gone"), "the repo declares no pod template for it"),
    ],
)
def test_what_could_do_harm_is_named_and_left(tmp_path, objects, advice, reason):
    decision = Shared(tmp_path, *objects).rightsize(krr(advice))
    assert decision.decision == "nothing_to_do" and reason in left_out(decision)
    assert "worth changing" not in decision.rationale


def test_a_container_with_no_requests_gets_them_and_a_rollback_takes_them_away(tmp_path):
    scene = Shared(tmp_path, web(requests={}))
    decision = scene.merged(scene.rightsize(krr(scan(0.5, 100 * MIB), history_duration="6")))
    assert resources(scene, "main") == {"requests": {"cpu": "500m", "memory": "112Mi"}}
    scene.sync()
    assert not resources(scene, scene.order("rollback", decision)).get("requests")


@pytest.mark.parametrize("cpu", [0.5, 3])
def test_a_few_hours_of_history_change_no_request(tmp_path, cpu):
    scene = Shared(tmp_path, web())
    short = scene.rightsize(krr(scan(cpu), history_duration="6"))
    live = deepcopy(scene.live["east"][WEB])
    live["metadata"]["creationTimestamp"] = (scene.now() - timedelta(hours=6)).isoformat()
    scene.live["east"] = {**scene.live["east"], WEB: live}
    young = scene.rightsize(krr(scan(cpu), history_duration="336"))
    assert all(not each.resizes and "for only 6h" in left_out(each) for each in (short, young))


def test_krr_s_minimum_may_cut_a_request_and_never_raises_one(tmp_path):
    scene = Shared(tmp_path, web(requests={"cpu": "1", "memory": "32Mi"}))
    (resize,) = scene.rightsize(krr(scan(0.01, 100 * MIB))).resizes
    assert (resize.resource, resize.after, resize.use) == ("cpu", "10m", "under 0.01 CPU (KRR)")


def test_without_cluster_state_every_cut_is_named_and_asked_about(tmp_path):
    scene = Shared(tmp_path, web(), deployment("api", 1, "1"))
    scene.down.add("east")
    report = krr(scan(0.5), scan(0.1, name="api", container="api"))
    decision = scene.rightsize(report)
    assert ["was killed for memory" in each.text for each in decision.questions] == [True, True]
    assert [(each.before, each.after) for each in decision.resizes] == [("2", "500m"), ("1", "100m")]
    answered = answering(scene, report, decision)
    assert resources(scene, answered)["requests"]["cpu"] == "500m"


def test_many_workloads_share_their_builds(tmp_path, monkeypatch):
    names = [f"batched-{number}" for number in range(12)]
    scene = Shared(tmp_path, *(deployment(name, 1, "1") for name in names), west=None)
    programs, start = [], subprocess.Popen.__init__

    def counted(self, command, **options):
        programs.append(str(command[0]))
        start(self, command, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", counted)
    decision = scene.rightsize(krr(*(scan(0.1, name=name, container=name) for name in names)))
    assert len(decision.resizes) == 12 and 1 <= sum("kustomize" in each for each in programs) <= 3


def test_no_figures_are_not_taken_for_good_requests(tmp_path):
    scene = Shared(tmp_path, web())
    assert all("no figures" in scene.rightsize(each).rationale for each in (krr(), krr(scan())))
    assert "worth changing" in scene.rightsize(krr(scan(1.95))).rationale


def test_a_container_that_was_killed_for_memory_only_grows(tmp_path):
    scene = Shared(tmp_path, web())
    scene.alter = killed
    decision = scene.rightsize(krr(scan(0.5, 1500 * MIB)))
    assert resources(scene, decision)["requests"] == {"cpu": "2", "memory": "1536Mi"}
    assert "killed for lack of memory" in left_out(decision)


def test_a_raised_request_must_fit_and_does_not_hold_up_the_rest(tmp_path):
    scene = Shared(tmp_path, web(4), deployment("api", 1, "1"))
    alone = scene.rightsize(krr(scan(5)))
    assert alone.decision == "blocked" and "fits 2 of 4 replicas" in said(alone)
    decision = scene.rightsize(krr(scan(5), scan(0.1, name="api", container="api")))
    assert [each.workload.name for each in decision.resizes] == ["api"] and "fits 2 of 4" in left_out(
        decision
    )


def test_a_report_that_names_no_cluster_needs_one(tmp_path):
    scene, report = Shared(tmp_path, web()), krr(scan(0.5, cluster=None))
    with pytest.raises(BadInput, match="--cluster"):
        scene.rightsize(report)
    assert [each.cluster for each in scene.rightsize(report, clusters=("west",)).resizes] == ["west"]


def test_a_report_made_inside_a_cluster_is_placed_by_its_pods_or_its_file_s_name(tmp_path):
    scene, entry = Shared(tmp_path, web(), west=3), scan(0.5, cluster=None)
    named = parse_report(json.dumps({"scans": [entry]}), "reports/krr-east.json")
    entry["object"]["pods"] = [{"name": "web-2"}, {"name": "web-gone"}]
    for report, cluster in ((named, "east"), (krr(entry), "west")):
        decision = lifecycle.preview(scene.context(), PlanRequest(objective="rightsize"), reports=[report])
        assert [each.cluster for each in decision.resizes] == [cluster]


def test_without_figures_it_says_where_they_come_from(tmp_path):
    with pytest.raises(BadInput, match="KRR report"):
        Shared(tmp_path, web()).rightsize()


def test_a_vpa_s_memory_goes_no_lower_than_its_upper_bound(tmp_path):
    scene = Shared(tmp_path, web())
    figures = {"target": {"cpu": "587m", "memory": "262144k"}, "upperBound": {"cpu": "3", "memory": "600Mi"}}
    scene.extra["east"] = [vpa(age=timedelta(hours=1), now=scene.now(), **figures)]
    assert "for only 1h" in left_out(scene.rightsize())
    scene.extra["east"] = [vpa(now=scene.now(), **figures)]
    assert resources(scene, scene.rightsize())["requests"] == {"cpu": "600m", "memory": "640Mi"}


def bounds(lower, target, upper, uncapped=None):
    figures = {
        "lowerBound": lower,
        "target": target,
        "upperBound": upper,
        "uncappedTarget": uncapped or target,
    }
    return {key: {"memory": value} for key, value in figures.items()}


@pytest.mark.parametrize(
    ("figures", "policy", "reason"),
    [
        (bounds("262144k", "262144k", "262144k"), {}, "only its minimum"),
        (bounds("15Mi", "15Mi", "15Mi"), {}, "only its minimum"),
        (bounds("400Mi", "500Mi", "500Mi", "3Gi"), {}, "capped"),
        (bounds("300Mi", "400Mi", "500Mi"), {"maxAllowed": {"memory": "500Mi"}}, "capped"),
        (bounds("2Gi", "2Gi", "3Gi", "900Mi"), {"minAllowed": {"memory": "2Gi"}}, ""),
    ],
)
def test_a_vpa_s_minimums_and_caps_are_no_measurements(tmp_path, figures, policy, reason):
    scene = Shared(tmp_path, web())
    scene.extra["east"] = [made := vpa(now=scene.now(), **figures)]
    made["spec"]["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", **policy}]}
    decision = scene.rightsize(clusters=("east",))
    assert decision.decision == "nothing_to_do" and reason in left_out(decision)


@pytest.mark.slow
def test_prometheus_gives_the_peak_of_any_pod_of_a_day_or_more(tmp_path):
    with running_prometheus(tmp_path) as url:
        others = (deployment(name, 1, "2") for name in ("api", "cache"))
        scene = Shared(tmp_path, web(), *others, planning={"usage": {"prometheus": url}})
        times = [scene.now() - timedelta(minutes=2 * ago) for ago in range(900, -1, -1)]
        series = []
        for pod, name, seen, spike in (
            ("web-5d8f7c9b4-x2k9p", "web", times[:450], 500),
            ("web-0", "web", times[450:], 0),
            *((f"api-5d8f7c9b4-x2k9{last}", "api", times[-180:], 0) for last in "bcdfg"),
            ("cache-0", "cache", times, 0),
        ):
            labels = {"cluster": "east", "namespace": "shop", "pod": pod, "container": name}
            cpu = [(at, 0.3 * 120 * index) for index, at in enumerate(seen)]
            memory = [(at, MIB * (spike if index == 4 and spike else 100)) for index, at in enumerate(seen)]
            series += [
                ({"__name__": "container_cpu_usage_seconds_total", **labels}, cpu),
                ({"__name__": "container_memory_working_set_bytes", **labels}, memory),
            ]
        # As kube-state-metrics is scraped without honor_labels.
        kill = {f"exported_{key}": labels[key] for key in ("namespace", "pod", "container")} | {
            "__name__": "kube_pod_container_status_last_terminated_reason",
            "cluster": "east",
            "reason": "OOMKilled",
            "namespace": "metrics",
            "pod": "k",
            "container": "k",
        }
        write_series(url, [*series, (kill, [(times[9], 1)])])
        decision, unmeasured = scene.rightsize(), scene.rightsize(clusters=("west",))
    assert resources(scene, decision)["requests"] == {"cpu": "300m", "memory": "576Mi"}, left_out(decision)
    reasons = {each.workload.name: each.reason for each in decision.exclusions}
    assert "for only 6h" in reasons.pop("api") and "killed" in reasons.pop("cache") and not reasons
    assert "no series of the workloads of west" in unmeasured.questions[0].text


def test_a_report_from_before_the_last_change_of_a_request_does_not_undo_it(tmp_path):
    old = scan(0.2)
    old["object"]["allocations"] = {"requests": {"cpu": 1.0}}
    assert "has changed since KRR saw 1 CPU" in left_out(Shared(tmp_path, web()).rightsize(krr(old)))


@pytest.mark.parametrize(("cpu", "suffices"), [(0.5, True), (1.7, False)])
def test_relief_says_when_right_sizing_would_do_the_job(tmp_path, cpu, suffices):
    scene = Shared(tmp_path, web(8), west=None)
    decision = lifecycle.preview(scene.context(), PlanRequest(), reports=[krr(scan(cpu))])

    assert ("Right-sizing would do the job" in decision.rationale) is suffices


def test_a_request_stays_under_a_scaler_that_is_not_known(tmp_path):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = manifest(
        "autoscaling.gke.io/v1beta1", "MultidimPodAutoscaler", "web", spec={"scaleTargetRef": target}
    )
    assert "may scale on it" in left_out(Shared(tmp_path, web(), scaler).rightsize(krr(scan(cpu=0.2))))
