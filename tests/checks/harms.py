"""Transitions that do harm: the set-ups, the harmful everyday commits, and more for the other rules."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import yaml

from evenkeel.graph.catalog import Catalog
from evenkeel.graph.cluster import Graph
from evenkeel.graph.masking import RANDOM
from evenkeel.graph.transition import ChartRenders, Transition
from evenkeel.model.change import changes_between
from evenkeel.model.config import Config
from evenkeel.model.objects import ref_of, with_field
from tests.builders.clusters import (
    NOW,
    container,
    deployment,
    flatten,
    manifest,
    namespace,
    node,
    running,
    service,
    state,
)
from tests.builders.in_place import POOL, hpa
from tests.builders.moves import budget, objects
from tests.builders.neighbours import account, app, config_map, custom, env, with_pods
from tests.checks.capacity.cases import beside, quota
from tests.checks.everyday.test_commits import COMMITS, SHOP, edited, live
from tests.checks.neighbours.test_edits import EDITS as NEIGHBOURS
from tests.checks.setups.parts import CLAIM, WEB_LABELS, daemon_set, marked, webhook
from tests.checks.setups.test_setups import SETUPS

EDITS = yaml.safe_load((Path(__file__).parent / "everyday/edits.yaml").read_text(encoding="utf-8"))
WEB = deployment("web", 4)
RELEASE = custom("helm.toolkit.fluxcd.io/v2/HelmRelease", "web")
SOCKET = {"volumes": [{"name": "s", "hostPath": {"path": "/run/agent", "type": "Socket"}}]}
RECORD = {f"external-dns.kubernetes.io/{key}": "web.example.com" for key in ("hostname", "set-identifier")}
SPOT = {POOL: "new", "karpenter.sh/capacity-type": "spot"}


def cluster(name, before, after, runs=None, nodes=None, is_lost=False, **seen):
    """Its graph and its changes. Unless `runs` says otherwise, what was declared before runs."""
    nodes = nodes or [node("n", 16, labels={POOL: "old"})]
    found = state(name, nodes, namespace(), with_pods(before, "n") if runs is None else runs, **seen)
    graph = Graph(name, found, (Catalog(objects(before)),), is_lost=is_lost)
    return graph, changes_between(name, objects(before), objects(after))


def transition(*clusters, twins=(), charts=None, settings=({}, {}), **config):
    named = dict(zip(("east", "west"), settings, strict=True))
    changes = [each for _, some in clusters for each in some]
    graphs = {graph.name: graph for graph, _ in clusters}
    return Transition(
        graphs, [changes], Config(version=1, clusters=named, **config), NOW, twins, charts or {}
    )


def edit(before, after, **east):
    return lambda: transition(cluster("east", before, after, **east))


def handover(before=(WEB,), after=(), there=(), then=None, east=None, west=None, **options):
    """web goes from east to west. Unless told otherwise, all that east had moves as it is."""
    twins = [tuple((name, ref_of(before[0])) for name in ("east", "west"))]
    sides = ("east", before, after, east), ("west", there, before if then is None else then, west)
    return lambda: transition(
        *(cluster(*each, **(more or {})) for *each, more in sides), twins=twins, **options
    )


def told(**annotations):
    return marked(
        WEB, annotations={f"evenkeel.dev/{key.replace('_', '-')}": v for key, v in annotations.items()}
    )


def sized(replicas, workload=WEB):
    return with_field(workload, "spec.replicas", replicas)


def showing(workload, **status):
    whole, *pods = running(workload, "n")
    return [whole | {"status": whole["status"] | status}, *pods]


def to_new_pool(labels, *live_too, **spec):
    old, new = (deployment("web", nodeSelector={POOL: pool}, **spec) for pool in ("old", "new"))
    nodes = [node("n", labels={POOL: "old"}), node("m", labels=labels)]
    return edit([old], [new], nodes=nodes, runs=[running(old, "n"), *live_too])


def store(replicas, **spec):
    made = deployment("web", replicas) | {"kind": "StatefulSet"}
    return made | {"spec": made["spec"] | spec}


def sync(**spec):
    return custom("kustomize.toolkit.fluxcd.io/v1/Kustomization", "apps", **spec)


def shop(name, before, after, only_live=None):
    """A cluster that runs what `before` declares, but for the edits in `only_live`."""
    items = json.loads(live(list(before.values()), "kustomize"))["items"]
    by_name = {str(ref_of(each)).removeprefix("shop/"): each for each in items}
    runs = list(edited(by_name, only_live or {}).values())
    return cluster(name, [*before.values()], [*after.values()], nodes=runs[:2], runs=runs[2:])


def everyday(edits, given=None, only_live=None):
    before = edited(edited({}, SHOP), given or {})
    return transition(shop("east", before, edited(before, edits), only_live))


def in_one_commit(make):
    """The set-ups accept a gap, which the default settings do not."""
    case = make()
    return replace(
        case, config=case.config.model_copy(update={"review": transition().config.review})
    ).transition()


def unread():
    graph, changes = cluster("east", [WEB, config_map("c")], [sized(5)])
    return transition((replace(graph, state=None), changes))


def installed(*parts):
    marks = {"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}
    return [with_field(each, "metadata.labels", marks) for each in parts]


def upgrade(password):
    """An edit of a release's values, whose chart makes the Secret that its pods read."""
    web, secret = READS_A_SECRET, manifest("v1", "Secret", "web", stringData={"password": password})
    old, new = installed(web, secret), installed(with_field(web, "spec.template.spec.hostname", "a"), secret)
    revalued = with_field(RELEASE, "spec.values", {"hostname": "a"})
    east = cluster("east", [RELEASE], [revalued], runs=[READY, running(old[0], "n"), old[1]])
    return transition(east, charts={("east", ref_of(RELEASE)): ChartRenders(objects(*old), objects(*new))})


READS_A_SECRET = deployment("web", 2, containers=[container(envFrom=[{"secretRef": {"name": "web"}}])])
READY = RELEASE | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
NEW_IMAGE = {"Deployment/unused": {"APP.image": "unused:2"}}
MOUNTS_FILES = {"POD.volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "files"}}]}
ON_A_DISK = {
    "PersistentVolumeClaim/files": {"spec": {"accessModes": ["ReadWriteOnce"], "volumeName": "disk"}},
    "Deployment/unused": MOUNTS_FILES,
}
DISK = {"PersistentVolume/disk": {"metadata.namespace": None, "spec.csi.driver": "disk.example.com"}}
AT_ONE_ADDRESS = [WEB, service("web", type="LoadBalancer", loadBalancerIP="192.0.2.1")]
SCALED_AWAY = {
    "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
}
KEPT = objects(marked(WEB, annotations={"helm.sh/resource-policy": "keep"}))
RELEASED, THREE_STAY = deployment("web", 4, "200m"), budget("web", WEB_LABELS, minAvailable=3)
RECREATED = with_field(RELEASED, "spec.strategy", {"type": "Recreate"})
BALANCER = service("web", type="LoadBalancer")
PULLS = account("default", imagePullSecrets=[{"name": "registry"}])
PROMOTED = {"kargo.akuity.io/authorized-stage": "shop:prod"}
IN_TWO_REGIONS = [{"labels": {"region": name}} for name in ("eu", "us")]

WRITTEN = {
    "the pool has another architecture": to_new_pool({POOL: "new", "kubernetes.io/arch": "arm64"}),
    "the pool is of spot instances": to_new_pool(SPOT),
    "the pool lacks its agent": to_new_pool(
        {POOL: "new"}, daemon_set("agent", pod={"nodeSelector": {POOL: "old"}, **SOCKET}), **SOCKET
    ),
    "a rollout has no room for its extra pod": edit([deployment("web", 1, 9)], [deployment("web", 1, 10)]),
    "a new pod waits for the old one's disk": partial(everyday, NEW_IMAGE, ON_A_DISK, DISK),
    "an upgrade draws another password": partial(upgrade, RANDOM),
    "both copies ask for one address": handover(AT_ONE_ADDRESS, AT_ONE_ADDRESS),
    "the copy's Secret has gone": handover([READS_A_SECRET], there=[READS_A_SECRET]),
    "a rollout is paused": edit([WEB], [with_field(RELEASED, "spec.paused", True)]),
    "a rollout breaks a budget": edit([WEB, THREE_STAY], [RECREATED, THREE_STAY]),
    "a rollout undoes a hot fix": edit([WEB], [RELEASED], runs=running(app("web", 4, **env(FIX="1")), "n")),
    "it tolerates a new taint": edit([WEB], [deployment("web", 4, tolerations=[{"key": "pci"}])]),
    "an undeclared autoscaler sets the count": edit([WEB], [sized(6)], runs=[running(WEB, "n"), hpa(1, 9)]),
    "fewer replicas break a budget": edit([WEB, THREE_STAY], [sized(2), THREE_STAY]),
    "fewer members lose volumes and quorum": edit([store(3, **SCALED_AWAY)], [store(1, **SCALED_AWAY)]),
    "a sync waits for nothing": edit([sync()], [sync(dependsOn=[{"name": "absent"}])], runs=[]),
    "a release is installed anew": edit([RELEASE], [with_field(RELEASE, "spec.releaseName", "other")]),
    "a List leaves out the quota": edit(
        [WEB, quota({"pods": "9"})], [sized(5), quota({"pods": "9"})], runs=running(WEB, "n"), origin="list"
    ),
    "the cluster is unread": unread,
    "its autoscaler has no room": handover([deployment("web", 1, 9), hpa(1, 9)]),
    "its autoscaler cannot be listed": handover(
        east={"unreadable": {"HorizontalPodAutoscaler": "forbidden"}}
    ),
    "its autoscaler may go less far": handover([WEB, hpa(1, 30)], then=[WEB, hpa(1, 5)]),
    "its neighbour goes": handover(
        [deployment("web", affinity=beside("cache"))], there=[deployment("cache")]
    ),
    "only the target has a webhook": handover(west={"runs": [webhook("all.example.com")]}),
    "its rollout was aborted": handover(east={"runs": showing(WEB, abort=True)}),
    "its replicas are unready": handover(east={"runs": showing(WEB, readyReplicas=1)}),
    "Kargo promotes to the source": handover(
        [WEB, marked(custom("argoproj.io/v1alpha1/Application", "web"), annotations=PROMOTED)]
    ),
    "the other copy is not ready": handover(there=[WEB], west={"runs": showing(WEB, readyReplicas=0)}),
    "the other copy was patched": handover(there=[WEB], west={"runs": running(RELEASED, "n")}),
    "the other copy does not run": handover(
        after=[sized(2)], there=[WEB], then=[sized(6)], west={"runs": []}
    ),
    "its traffic has to follow": handover([WEB, BALANCER], [sized(2), BALANCER], [WEB], [sized(6)]),
    "it arrives with no replicas": handover(then=[sized(0)]),
    "it arrives with too few": handover(then=[sized(1)]),
    "it arrives with far smaller requests": handover(then=[deployment("web", 4, "10m")]),
    "it arrives with other settings": handover(then=[app("web", 4, **env(QUEUE="other"))]),
    "Helm keeps the old copy": handover(
        [RELEASE], charts={("east", ref_of(RELEASE)): ChartRenders(KEPT, {})}
    ),
    "its DNS record is taken": handover(both := [WEB, marked(service("web"), annotations=RECORD)], both),
    "it runs on while its data is copied": handover([told(data="copied")]),
    "a lost store may run on": handover([deployment("web", **CLAIM)], east={"is_lost": True}),
    "it asks not to be stopped": handover([marked(WEB, annotations={"karpenter.sh/do-not-disrupt": "true"})]),
    "its Service is not declared": handover(east={"runs": [running(WEB, "n"), service("web")]}),
    "its pull secret stays": handover(east={"runs": [running(WEB, "n"), PULLS]}),
    "an annotation is misspelt": handover([told(pinn="true")]),
    "it is pinned": handover([told(pin="true")]),
    "it may not run there": handover([told(cluster_selector="tier=gold")]),
    "its group is parted": handover(
        [told(group="a"), api := deployment("api", annotations={"evenkeel.dev/group": "a"})], [api]
    ),
    "it crosses a boundary": handover(settings=IN_TWO_REGIONS, policy={"boundaries": ["region"]}),
    "both clusters name one context": handover(settings=[{"context": "east"}] * 2),
}
HARMS = {
    **WRITTEN,
    **{name: partial(everyday, edits) for name, (_, edits) in COMMITS["harmful"].items()},
    **{
        name: partial(everyday, case["edit"], case.get("given"), case.get("live"))
        for name, case in EDITS.items()
        if "objects" in case
    },
    **{
        name: edit(flatten([stays, old]), flatten([stays, harmful]))
        for name, (_, stays, old, harmful, _) in NEIGHBOURS.items()
    },
    **{name: partial(in_one_commit, make) for name, make in SETUPS.items()},
}
