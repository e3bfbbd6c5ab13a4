"""A generated fleet: a git repo with a folder of workloads for each cluster, and a snapshot of each.

A workload is a Deployment with one ReplicaSet, a Service and one to three pods. The live objects have the
fields that a 1.34 API server and its controllers give them, and a pod's status as a kubelet documents it.
Pods are dealt to nodes in turn, which leaves a few skewed.
"""

import json
import random
import uuid
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial

import yaml

from benchmarks.live_read import POD_CONDITIONS, stamp, token_volume
from evenkeel.fleet.snapshot import encode_snapshot
from evenkeel.graph.shapes import decode_objects
from evenkeel.model.cluster import ClusterState
from tests.builders.clusters import manifest, namespace, node, service, state
from tests.builders.repos import git, git_repo, kustomization, write_files

NAMESPACES = [f"team-{index}" for index in range(10)]
REVISION = {"deployment.kubernetes.io/revision": "1"}
CONTAINER_DEFAULTS = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "imagePullPolicy": "IfNotPresent",
}
TEMPLATE_DEFAULTS = {
    "restartPolicy": "Always",
    "terminationGracePeriodSeconds": 30,
    "dnsPolicy": "ClusterFirst",
    "securityContext": {},
    "schedulerName": "default-scheduler",
}
DEPLOYMENT_DEFAULTS = {
    "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}},
    "revisionHistoryLimit": 10,
    "progressDeadlineSeconds": 600,
}
SERVICE_DEFAULTS = {
    "type": "ClusterIP",
    "clusterIP": "192.0.2.1",
    "clusterIPs": ["192.0.2.1"],
    "sessionAffinity": "None",
    "ipFamilies": ["IPv4"],
    "ipFamilyPolicy": "SingleStack",
    "internalTrafficPolicy": "Cluster",
}
ADMITTED = {
    "serviceAccountName": "default",
    "priority": 0,
    "preemptionPolicy": "PreemptLowerPriority",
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


def declared_workload(dice, name, space):
    labels = {"app": name, "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": space}
    cpu = dice.choice((100, 250, 250, 500, 500, 1000, 2000))
    memory = dice.choice((256, 512, 1024, 2048, 4096))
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


def some_time(dice):
    return stamp(dice.randrange(10**6))


def stored(dice, each, owner=None, annotations=None, **fields):
    metadata = {
        "uid": str(uuid.UUID(int=dice.getrandbits(128))),
        "resourceVersion": str(dice.randrange(10**8)),
        "creationTimestamp": some_time(dice),
        "generation": 1,
    } | ({"annotations": annotations} if annotations else {})
    if owner:
        identity = {"apiVersion": "apps/v1", "kind": owner["kind"]}
        identity |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata["ownerReferences"] = [identity | {"controller": True, "blockOwnerDeletion": True}]
    return {**each, "metadata": each["metadata"] | metadata, **fields}


def live_pod(dice, replica_set, spec, node_name):
    metadata, started, (main,) = replica_set["metadata"], some_time(dice), spec["containers"]
    report = {
        "name": main["name"],
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": started}},
        "resources": main["resources"],
        "allocatedResources": main["resources"]["requests"],
    }
    status = {
        "phase": "Running",
        "startTime": started,
        "conditions": [
            {"type": each, "status": "True", "lastTransitionTime": started} for each in POD_CONDITIONS
        ],
        "containerStatuses": [report],
    }
    suffix = dice.getrandbits(20)
    spec = spec | ADMITTED | {"nodeName": node_name, "volumes": [token_volume(suffix)]}
    name = f"{metadata['name']}-{suffix:05x}"
    pod = manifest("v1", "Pod", name, metadata["namespace"], metadata["labels"], spec=spec, status=status)
    return stored(dice, pod, replica_set)


def live_objects(dice, workload, node_names):
    name, space, spec = workload["metadata"]["name"], workload["metadata"]["namespace"], workload["spec"]
    template, replicas, digest = spec["template"], spec["replicas"], f"{dice.getrandbits(40):010x}"
    pod_spec = {"containers": [template["spec"]["containers"][0] | CONTAINER_DEFAULTS]} | TEMPLATE_DEFAULTS
    spec = spec | {"template": template | {"spec": pod_spec}}
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas) | {
        "observedGeneration": 1
    }
    times = dict.fromkeys(("lastUpdateTime", "lastTransitionTime"), some_time(dice))
    conditions = [
        {"type": kind, "status": "True", **times, "reason": reason, "message": message}
        for kind, reason, message in (
            ("Available", "MinimumReplicasAvailable", "Deployment has minimum availability."),
            (
                "Progressing",
                "NewReplicaSetAvailable",
                f'ReplicaSet "{name}-{digest}" has successfully progressed.',
            ),
        )
    ]
    status = counts | {"updatedReplicas": replicas, "conditions": conditions}
    top = stored(dice, workload, None, REVISION, spec=spec | DEPLOYMENT_DEFAULTS, status=status)
    hashed = {"pod-template-hash": digest}
    sizes = {"desired-replicas": replicas, "max-replicas": replicas + 1}
    replica_set = stored(
        dice,
        manifest("apps/v1", "ReplicaSet", f"{name}-{digest}", space, template["metadata"]["labels"] | hashed),
        top,
        REVISION | {f"deployment.kubernetes.io/{key}": str(value) for key, value in sizes.items()},
        spec=spec | {"selector": {"matchLabels": {"app": name} | hashed}},
        status=counts | {"fullyLabeledReplicas": replicas},
    )
    front = stored(dice, service(name, space, **SERVICE_DEFAULTS), status={"loadBalancer": {}})
    pods = [live_pod(dice, replica_set, pod_spec, next(node_names)) for _ in range(replicas)]
    return [top, replica_set, front, *pods]


def snapshot_of(dice, name, workloads, level):
    cpu = sum(
        int(spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"][:-1]) * spec["replicas"]
        for spec in (each["spec"] for each in workloads)
    )
    nodes = [node(f"{name}-{n}", 16, "64Gi", f"zone-{n % 3}") for n in range(round(cpu / level / 16000))]
    names = iter([each["metadata"]["name"] for each in nodes] * 100)
    spaces = [(namespace(each), manifest("v1", "ServiceAccount", "default", each)) for each in NAMESPACES]
    served = state(name, nodes, spaces, [live_objects(dice, each, names) for each in workloads]).objects
    # Decoded and then saved as a List, the objects are cut down just as those of a live read are.
    read = {kind: decode_objects(kind, json.dumps(objects).encode()) for kind, objects in served.items()}
    snapshot = json.loads(encode_snapshot(ClusterState(name, read, datetime.now(UTC), "list")))
    return json.dumps(snapshot | {"from_list": False}, separators=(",", ":"))


def files_of(workloads, *, kustomized):
    files = {}
    for each in workloads:
        app = each["metadata"]["name"]
        front = service(app, each["metadata"]["namespace"])
        if kustomized:
            documents = json.loads(json.dumps([each, front]))  # Or the labels would be an alias.
            files[f"{app}.yaml"] = yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False)
        else:
            files[f"{app}.json"] = json.dumps(each, indent=2).encode()
            files[f"{app}-service.json"] = json.dumps(front, indent=2).encode()
    return files | ({"kustomization.yaml": kustomization(*files)} if kustomized else {})


def write_cluster(root, kustomized, size, index, level):
    dice, name = random.Random(index), f"cluster-{index:03}"
    workloads = [
        declared_workload(dice, f"app-{index}-{number}", dice.choice(NAMESPACES)) for number in range(size)
    ]
    level = dice.uniform(*level)
    (snapshot := root / "state" / f"{name}.json").write_text(snapshot_of(dice, name, workloads, level))
    write_files(root / "repo" / "clusters" / name, files_of(workloads, kustomized=kustomized))
    return name, {"overlay": f"clusters/{name}", "snapshot": str(snapshot)}


def write_fleet(root, levels, size=250, *, kustomized=False):
    """Into `root/state` and `root/repo`. `levels` has a range for the reserved share of each cluster."""
    (root / "state").mkdir(parents=True)
    with ProcessPoolExecutor() as pool:
        listed = dict(pool.map(partial(write_cluster, root, kustomized, size), range(len(levels)), levels))
    repo = git_repo(root / "repo", {"evenkeel.yaml": {"version": 1, "clusters": listed}})
    git(repo, "repack", "-adq")  # As in a clone.
