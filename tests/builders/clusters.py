"""Small builders of Kubernetes objects and cluster state, so that a test reads as its scenario."""

import itertools
import json
from collections import defaultdict
from datetime import UTC, datetime

from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import pod_template, ref_of

NOW = datetime(2026, 10, 19, 12, 5, tzinfo=UTC)
ZONE = "topology.kubernetes.io/zone"


def manifest(api_version, kind, name, namespace="shop", labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def node(name, cpu="4", memory="16Gi", zone=None, labels=None, allocatable=None, ready=True, **spec):
    room = {"cpu": str(cpu), "memory": memory, "pods": "110", **(allocatable or {})}
    own = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    labels = own | ({ZONE: zone} if zone else {}) | (labels or {})
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return manifest("v1", "Node", name, None, labels, spec=spec, status=status)


def namespace(name="shop", labels=None):
    return manifest("v1", "Namespace", name, None, {"kubernetes.io/metadata.name": name, **(labels or {})})


def container(name="app", cpu="100m", memory="128Mi", **fields):
    requests = {"cpu": str(cpu), "memory": memory}
    return {"name": name, "image": f"example.com/{name}:1.0", "resources": {"requests": requests}, **fields}


def deployment(name, replicas=1, cpu="100m", memory="128Mi", namespace="shop", annotations=None, **pod_spec):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container(name, cpu, memory)], **pod_spec},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, {"app": name}, annotations, spec=spec)


def service(name, namespace="shop", **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}], **spec}
    return manifest("v1", "Service", name, namespace, spec=spec)


def pod(name, on=None, cpu="100m", memory="128Mi", namespace="shop", labels=None, **spec):
    """Running and ready on the node `on`; Pending without one."""
    spec = {"containers": [container("app", cpu, memory)], **({"nodeName": on} if on else {}), **spec}
    status = {
        "phase": "Running" if on else "Pending",
        "conditions": [{"type": "Ready", "status": str(bool(on))}],
    }
    return manifest("v1", "Pod", name, namespace, labels, spec=spec, status=status)


def running(workload, *node_names):
    """The workload as a healthy cluster shows it: its live object, and pods dealt over the nodes in turn."""
    ref, template = ref_of(workload), pod_template(workload)
    count = workload["spec"].get("replicas", 1)
    counts = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
    live = {
        **workload,
        "metadata": {**workload["metadata"], "namespace": ref.namespace, "generation": 1},
        "status": {"observedGeneration": 1, **dict.fromkeys(counts, count)},
    }
    owner = {"apiVersion": workload["apiVersion"], "kind": ref.kind, "name": ref.name, "controller": True}
    pods = []
    for index, on in zip(range(count), itertools.cycle(node_names)):
        labels = template.get("metadata", {}).get("labels")
        made = pod(f"{ref.name}-{index}", on, namespace=ref.namespace, labels=labels, **template["spec"])
        made["metadata"]["ownerReferences"] = [owner]
        pods.append(made)
    return [live, *pods]


def flatten(objects):
    return [
        each for item in objects for each in (flatten(item) if isinstance(item, list | tuple) else [item])
    ]


def state(name, *objects, **fields):
    """Cluster state from objects, or lists of them."""
    by_kind = defaultdict(list)
    for each in flatten(objects):
        by_kind[ref_of(each).kind_key].append(each)
    return ClusterState(name, dict(by_kind), **{"taken_at": NOW, **fields})


def kubectl_list(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": flatten(objects)})
