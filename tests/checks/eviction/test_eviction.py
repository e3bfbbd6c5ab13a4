from dataclasses import replace
from datetime import timedelta

import pytest

from evenkeel.checks.data.stores import data_bytes
from evenkeel.graph.cluster import Graph
from evenkeel.model.quantity import GIB
from tests.builders.clusters import (
    NOW,
    container,
    deployment,
    manifest,
    namespace,
    pod,
    running,
    service,
    state,
)
from tests.builders.moves import assess, budget, move, raised, safe_to_evacuate, text_of

WEB = deployment("web", replicas=3)
OF_WEB = {"matchLabels": {"app": "web"}}
DISPOSABLE = {"evenkeel.dev/data": "disposable"}
MOUNT = {"name": "data", "persistentVolumeClaim": {"claimName": "files"}}


def judged(*arguments, **fields):
    return safe_to_evacuate(move(*arguments, **fields))


def rules(*arguments, **fields):
    return raised(judged(*arguments, **fields)[1])


def claim(name="files", annotations=None, size="5Gi"):
    spec = {"resources": {"requests": {"storage": size}}}
    return manifest("v1", "PersistentVolumeClaim", name, annotations=annotations, spec=spec)


def stateful_set(annotations=None, **spec):
    made = deployment("db", replicas=2, annotations=annotations)
    return made | {"kind": "StatefulSet", "spec": made["spec"] | spec}


def with_status(workload, **status):
    live, *pods = running(workload, "e1")
    return [live | {"status": live["status"] | status}, *pods]


def batch(kind, **status):
    template = {"spec": {"containers": [container()]}}
    spec = {"template": template} if kind == "Job" else {"jobTemplate": {"spec": {"template": template}}}
    declared = manifest("batch/v1", kind, "report", spec=spec)
    return declared, [declared | {"status": status}]


def test_a_plain_stateless_app_is_green_and_raises_no_question():
    account = manifest("v1", "ServiceAccount", "default")
    result = assess(move(WEB, along=[service("web")], live_there=[account]))
    card = result.safe_to_evacuate
    assert (card.safe_to_evacuate, card.pdb_ok, card.stateful, card.in_flight_work) == (
        True,
        True,
        False,
        False,
    )
    assert result.can_host.can_host is True
    assert raised(result.remarks) == {}


@pytest.mark.parametrize(
    ("terms", "ok"),
    [
        ({"minAvailable": 2}, True),
        ({"minAvailable": 3}, False),
        ({"minAvailable": "66%"}, True),
        ({"minAvailable": "67%"}, False),
        ({"maxUnavailable": 0}, False),
        ({"maxUnavailable": "1%"}, True),
        ({"minAvailable": 1, "status": {"disruptionsAllowed": 0}}, False),
    ],
)
def test_a_budget_that_allows_no_disruption_is_red(terms, ok):
    card, _ = judged(WEB, live=[running(WEB, "e1"), budget("web", OF_WEB, **terms)])
    assert (card.safe_to_evacuate, card.pdb_ok) == (ok, ok)


def test_a_budget_counts_when_only_declared_and_not_when_it_selects_others():
    assert rules(WEB, along=[budget("web", OF_WEB, maxUnavailable=0)]) == {"pdb": "red"}
    assert rules(WEB, staying=[budget("api", {"matchLabels": {"app": "api"}}, maxUnavailable=0)]) == {}


def test_a_shared_budget_counts_what_stays_after_this_move_and_earlier_ones():
    api, jobs = deployment("api", replicas=2), deployment("jobs", replicas=2)
    live = [*(running(each, "e1") for each in (WEB, api, jobs)), budget("all", {}, minAvailable=3)]
    assert rules(WEB, live=live) == {}
    _, remarks = judged(WEB, live=live, earlier=(move(api, live=live),))
    assert "2 healthy pods remain and it needs 3" in text_of(remarks, "pdb-shared")
    assert rules(WEB, along=[api], live=live) == {"pdb-shared": "red"}
    assert rules(WEB, along=[api, jobs], live=live) == {}


@pytest.mark.parametrize(
    "volume",
    [
        MOUNT,
        {"hostPath": {"path": "/srv/db"}},
        {"nfs": {"server": "n", "path": "/"}},
        {"csi": {"driver": "file.csi.azure.com"}},
        {"newKindOfDisk": {}},
    ],
)
def test_data_is_red_unless_marked(volume):
    volumes = [{"name": "data", **volume}]
    card, remarks = judged(deployment("web", volumes=volumes))
    assert (card.safe_to_evacuate, card.stateful, raised(remarks)) == (False, True, {"data": "red"})
    card, remarks = judged(deployment("web", volumes=volumes, annotations=DISPOSABLE))
    assert (card.safe_to_evacuate, card.stateful, raised(remarks, "risk")) == (True, True, {"data": "risk"})


def test_a_mark_on_a_claim_covers_that_claim_alone():
    other = {"name": "more", "persistentVolumeClaim": {"claimName": "more"}}
    assert rules(deployment("web", volumes=[MOUNT]), along=[claim(annotations=DISPOSABLE)]) == {}
    assert rules(deployment("web", volumes=[MOUNT, other]), along=[claim(annotations=DISPOSABLE)]) == {
        "data": "red"
    }


def test_a_volume_that_only_the_running_copy_has_is_still_data():
    assert rules(WEB, live=running(deployment("web", volumes=[MOUNT]), "e1")) == {"data": "red"}


def test_an_empty_dir_is_a_note():
    card, _ = judged(
        deployment(
            "web",
            volumes=[
                {"name": "cache", "emptyDir": {}},
                {"name": "keys", "csi": {"driver": "secrets-store.csi.k8s.io"}},
            ],
        )
    )
    assert (card.safe_to_evacuate, card.stateful) == (True, False)
    assert "cache" in card.notes


def test_stateful_sets():
    assert rules(stateful_set(volumeClaimTemplates=[claim()])) == {"data": "red"}
    assert rules(stateful_set()) == {"stateful": "unknown"}
    assert rules(stateful_set({"evenkeel.dev/data": "replicated"}, volumeClaimTemplates=[claim()])) == {}


def test_data_bytes():
    cluster = state("east", claim() | {"status": {"capacity": {"storage": "8Gi"}}})
    assert data_bytes(deployment("web", replicas=3, volumes=[MOUNT]), cluster) == 8 * GIB
    assert data_bytes(stateful_set(volumeClaimTemplates=[claim("d")]), cluster) == 10 * GIB
    assert data_bytes(WEB, cluster) == 0


def test_a_nodes_device_is_a_question_and_a_counted_one_a_risk():
    camera = deployment("web", volumes=[{"name": "camera", "hostPath": {"path": "/dev/video0"}}])
    assert rules(camera) == {"node-bound": "unknown"}
    gpu = deployment("web", containers=[container(resources={"limits": {"nvidia.com/gpu": 1}})])
    assert raised(judged(gpu)[1], "red", "unknown", "risk") == {"devices": "risk"}


@pytest.mark.parametrize(
    ("kind", "status", "expected"),
    [
        ("Job", {"active": 1}, {"running-job": "red"}),
        ("Job", {"succeeded": 1}, {"job-repeats": "unknown"}),
        ("CronJob", {"active": [{"name": "report-1"}]}, {"running-job": "red"}),
        ("CronJob", {}, {}),
    ],
)
def test_jobs(kind, status, expected):
    declared, live = batch(kind, **status)
    card, remarks = judged(declared, live=live)
    assert (raised(remarks), card.in_flight_work) == (expected, "active" in status)


@pytest.mark.parametrize(
    ("status", "rule"),
    [
        ({"updatedReplicas": 1}, "rollout"),
        ({"replicas": 4}, "rollout"),
        ({"observedGeneration": 0}, "rollout"),
        ({"readyReplicas": 2}, "unready"),
    ],
)
def test_rollouts_and_unready_replicas_are_red(status, rule):
    assert rules(WEB, live=with_status(WEB, **status)) == {rule: "red"}


def test_replicas_that_only_wait_for_room_do_not_block_the_move_that_gives_it():
    live = [*with_status(WEB, readyReplicas=2)[:-1], pod("web-9", labels={"app": "web"})]
    assert raised(judged(WEB, live=live)[1], "red", "unknown", "risk") == {"unready": "risk"}


@pytest.mark.parametrize(
    ("key", "value", "blocks"),
    [
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false", True),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "true", False),
        ("karpenter.sh/do-not-disrupt", "true", True),
        ("karpenter.sh/do-not-evict", "true", True),
    ],
)
def test_eviction_annotations_on_a_live_pod(key, value, blocks):
    live = running(WEB, "e1")
    live[-1]["metadata"]["annotations"] = {key: value}
    assert rules(WEB, live=live) == ({"do-not-evict": "red"} if blocks else {})


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (manifest("v1", "ConfigMap", "kube-root-ca.crt"), {}),
        (pod("debug", "e1", namespace="elsewhere"), {}),
        (pod("debug", "e1"), {"prune-namespace": "red"}),
        (claim(), {"prune-namespace": "red"}),
        (manifest("v1", "Secret", "made-by-hand"), {"prune-namespace": "unknown"}),
    ],
)
def test_pruning_a_namespace(other, expected):
    assert rules(WEB, along=[namespace()], live=[running(WEB, "e1"), other]) == expected


def test_pruning_a_claim_that_others_mount_or_that_nobody_marked():
    web = deployment("web", volumes=[MOUNT], annotations=DISPOSABLE)
    backup = deployment("backup", volumes=[MOUNT])
    assert rules(web, along=[claim()]) == {}
    assert rules(web, along=[claim()], live=[running(web, "e1"), running(backup, "e1")]) == {
        "prune-claim": "red"
    }
    assert rules(WEB, along=[claim()]) == {"prune-claim": "red"}


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        (None, "source-unscanned"),
        (state("east", running(WEB, "e1"), taken_at=NOW - timedelta(days=2)), "source-stale"),
        (state("east", running(WEB, "e1"), unreadable={"PodDisruptionBudget": "403"}), "source-unreadable"),
    ],
)
def test_what_was_not_seen_is_unknown(source, rule):
    card, remarks = judged(WEB, source=Graph.of("east", source))
    assert (card.safe_to_evacuate, card.pdb_ok, card.in_flight_work) == (None, None, None)
    assert raised(remarks) == {rule: "unknown"}
    assert judged(WEB, source=Graph.of("east", source), withdrawal=True)[0].safe_to_evacuate is None


def test_a_list_says_what_was_assumed():
    card, _ = judged(
        WEB, source=Graph.of("east", state("east", running(WEB, "e1"), origin="list", taken_at=None))
    )
    assert card.safe_to_evacuate is True
    assert "no PodDisruptionBudget; it was assumed" in card.notes
    assert "no node heartbeat" in card.notes


def test_a_broken_copy_can_be_withdrawn_or_joined_by_a_second_but_not_removed():
    live = [with_status(WEB, readyReplicas=0), budget("web", OF_WEB, status={"disruptionsAllowed": 0})]
    case = move(WEB, live=live)
    assert raised(safe_to_evacuate(replace(case, stage="remove"))[1]) == {"unready": "red"}
    assert raised(safe_to_evacuate(replace(case, stage="add"))[1]) == {}
    assert raised(safe_to_evacuate(replace(case, withdrawal=True))[1]) == {}


def test_data_blocks_the_first_stage_too():
    assert rules(deployment("web", volumes=[MOUNT]), stage="add", removed={}) == {"data": "red"}


def test_a_helm_release_is_judged_by_what_it_installed():
    release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", spec={})
    installed = stateful_set(volumeClaimTemplates=[claim()])
    installed["metadata"]["labels"] = {
        "helm.toolkit.fluxcd.io/name": "db",
        "helm.toolkit.fluxcd.io/namespace": "shop",
    }
    assert rules(release, live=[release, running(installed, "e1")]) == {"data": "red"}
    assert rules(release, live=[release]) == {"data-unseen": "unknown"}
    assert rules(release, live=[release], stage="add") == {"data-unseen": "unknown"}
