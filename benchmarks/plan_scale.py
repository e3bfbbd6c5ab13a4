"""Planning 50,000 workloads on 200 clusters, beside `json.loads` of their snapshots and a tenth of the work.

Each workload is a Deployment with its ReplicaSet, Service and one to three pods, with the fields that an
API server fills in. A fifth of the clusters are above `policy.high`. Times are CPU seconds.

  planning     reading every snapshot, choosing, and the full checks of every move in every wave
  rendering    reading the manifests of the clusters that the plan looks at (plain folders of JSON)
  first wave   editing, proving and checking again the up to 25 moves of the pull request

The targets are for planning. The baseline parses one snapshot at a time and keeps nothing.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from evenkeel import placements
from evenkeel.fleet.snapshot import encode_snapshot
from evenkeel.model.plan import PlanRequest
from evenkeel.proposals.drafting import base_tree, plans
from evenkeel.proposals.drafting.draft import Draft
from evenkeel.proposals.workspace import open_workspace
from tests.builders.clusters import manifest, namespace, node, service, state
from tests.builders.repos import write_files

WORKLOADS_PER_CLUSTER = 250
NAMESPACES = [f"team-{index}" for index in range(10)]
THEN = "2026-01-05T09:30:00Z"


def declared_workload(dice, name, space):
    labels = {"app": name, "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": space}
    cpu, memory = (
        dice.choice((100, 250, 250, 500, 500, 1000, 2000)),
        dice.choice((256, 512, 1024, 2048, 4096)),
    )
    main = {
        "name": "server",
        "image": f"example.com/{space}/{name}:1.{dice.randrange(40)}.0",
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": key, "value": value} for key, value in (("PORT", "8080"), ("LOG_LEVEL", "info"))],
        "resources": {
            "requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"},
            "limits": {"memory": f"{memory}Mi"},
        },
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
        "securityContext": {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True},
    }
    template = {"metadata": {"labels": labels}, "spec": {"containers": [main]}}
    spec = {"replicas": dice.randint(1, 3), "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, space, labels, spec=spec)


def stored(dice, each, owner=None, **fields):
    metadata = {"uid": str(uuid.UUID(int=dice.getrandbits(128))), "creationTimestamp": THEN, "generation": 1}
    if owner:
        identity = {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True, **identity}
        ]
    return {**each, "metadata": each["metadata"] | metadata, **fields}


def conditions(*types):
    return [{"type": each, "status": "True", "lastTransitionTime": THEN} for each in types]


def live_objects(dice, workload, node_names):
    name, space, spec = workload["metadata"]["name"], workload["metadata"]["namespace"], workload["spec"]
    counts = dict.fromkeys(
        ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas"), spec["replicas"]
    )
    status = {"observedGeneration": 1, **counts}
    top = stored(dice, workload, status=status | {"conditions": conditions("Available", "Progressing")})
    digest = f"{dice.getrandbits(40):010x}"
    labels = spec["template"]["metadata"]["labels"] | {"pod-template-hash": digest}
    replica_set = stored(
        dice,
        manifest("apps/v1", "ReplicaSet", f"{name}-{digest}", space, labels, spec=spec),
        top,
        status=status,
    )
    yield from (top, replica_set, stored(dice, service(name, space, type="ClusterIP", clusterIP="192.0.2.1")))
    for index in range(spec["replicas"]):
        admitted = spec["template"]["spec"] | {
            "nodeName": next(node_names),
            "serviceAccountName": "default",
            "schedulerName": "default-scheduler",
            "restartPolicy": "Always",
            "priority": 0,
            "tolerations": [
                {
                    "key": f"node.kubernetes.io/{key}",
                    "operator": "Exists",
                    "effect": "NoExecute",
                    "tolerationSeconds": 300,
                }
                for key in ("not-ready", "unreachable")
            ],
        }
        running = {
            "phase": "Running",
            "startTime": THEN,
            "conditions": conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
            "containerStatuses": [{"name": "server", "ready": True, "restartCount": 0}],
        }
        pod = manifest("v1", "Pod", f"{name}-{digest}-{index}", space, labels, spec=admitted, status=running)
        yield stored(dice, pod, replica_set)


def write_fleet(root, clusters):
    config = {"version": 1, "clusters": {}}
    (root / "state").mkdir()
    for index in range(clusters):
        dice, name = random.Random(index), f"cluster-{index:03}"
        workloads = [
            declared_workload(dice, f"app-{index}-{number}", dice.choice(NAMESPACES))
            for number in range(WORKLOADS_PER_CLUSTER)
        ]
        requests = (
            w["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] for w in workloads
        )
        cpu = sum(
            int(each["cpu"][:-1]) * w["spec"]["replicas"] for each, w in zip(requests, workloads, strict=True)
        )
        level = dice.uniform(0.84, 0.94) if index % 5 == 0 else dice.uniform(0.5, 0.75)
        nodes = [node(f"{name}-{n}", 16, "64Gi", f"zone-{n % 3}") for n in range(round(cpu / level / 16000))]
        names = iter([each["metadata"]["name"] for each in nodes] * 100)
        spaces = [(namespace(each), manifest("v1", "ServiceAccount", "default", each)) for each in NAMESPACES]
        live = [list(live_objects(dice, each, names)) for each in workloads]
        # As a List, it is cut down on saving just as a live read is.
        read = state(name, nodes, spaces, live, taken_at=datetime.now(UTC), origin="list")
        snapshot = json.loads(encode_snapshot(read)) | {"from_list": False}
        (root / "state" / f"{name}.json").write_text(json.dumps(snapshot, separators=(",", ":")))
        for each in workloads:
            app, space = each["metadata"]["name"], each["metadata"]["namespace"]
            files = {f"{app}.json": each, f"{app}-service.json": service(app, space)}
            write_files(
                root / "clusters" / name, {path: json.dumps(one, indent=2) for path, one in files.items()}
            )
        config["clusters"][name] = {"overlay": f"clusters/{name}", "snapshot": f"state/{name}.json"}
    write_files(root, {"evenkeel.yaml": config})


def cpu_seconds():
    return sum(os.times()[:4])


def measure(root):
    """One whole plan, with a stopwatch around the parts that are not planning."""
    figures = {"json.loads": 0.0, "bytes": 0, "rendering": 0.0}
    for path in sorted((root / "state").iterdir()):
        content, start = path.read_bytes(), cpu_seconds()
        parsed = json.loads(content)
        figures["json.loads"] += cpu_seconds() - start
        figures["bytes"] += len(content)
        del parsed
    declared, draft_wave, rendered = placements.declared, plans._draft_wave, set()

    def timed_declared(tree, config, cluster):
        if cluster in rendered:
            return declared(tree, config, cluster)
        rendered.add(cluster)
        start = time.thread_time()
        objects = declared(tree, config, cluster)
        figures["rendering"] += time.thread_time() - start
        return objects

    def timed_wave(*arguments):
        start = cpu_seconds()
        drafted = draft_wave(*arguments)
        figures["first wave"] = figures.get("first wave", 0) + cpu_seconds() - start
        return drafted

    start = cpu_seconds()
    ws = open_workspace(root)
    tree = base_tree(ws)
    figures["rendering"] += cpu_seconds() - start
    with patch.object(placements, "declared", timed_declared), patch.object(plans, "_draft_wave", timed_wave):
        decision = plans.draft_plan(ws, Draft.on(tree), PlanRequest(), []).decision
    figures["whole"] = cpu_seconds() - start
    assert decision.decision == "proceed" and decision.plan.complete, decision.rationale
    return figures | {
        "planning": figures["whole"] - figures["rendering"] - figures["first wave"],
        "moves": decision.plan.moves,
        "bound": decision.plan.bound,
        "rendered": len(rendered),
        "gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main():
    if sys.argv[1:]:
        print(json.dumps(measure(Path(sys.argv[1]))))
        return
    runs = []
    for clusters in (20, 200):
        with tempfile.TemporaryDirectory() as root:
            write_fleet(Path(root), clusters)
            run = json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, root]))
        runs.append(run)
        print(
            f"{clusters * WORKLOADS_PER_CLUSTER:,} workloads on {clusters} clusters, "
            f"{run['bytes'] / 2**20:.0f} MiB of snapshots, {run['rendered']} clusters rendered: "
            f"{run['moves']} moves (bound {run['bound']}), peak {run['gib']:.2f} GiB"
        )
        for part in ("json.loads", "planning", "rendering", "first wave", "whole"):
            print(f"  {part:12}{run[part]:7.2f} s {run[part] / run['json.loads']:6.2f}x", flush=True)
    small, large = runs
    targets = (
        ("planning / json.loads", large["planning"] / large["json.loads"], 3),
        ("peak GiB", large["gib"], 2),
        ("time for ten times the work", large["planning"] / small["planning"], 12),
    )
    for name, figure, most in targets:
        print(f"{name}: {figure:.2f} (at most {most}: {'yes' if figure <= most else 'NO'})")
    sys.exit(any(figure > most for _, figure, most in targets))


if __name__ == "__main__":
    main()
