"""The fields of a pod template as of Kubernetes 1.34, with the types of those that the checks read.

Rendered templates are validated against it, and live pods are cut down to its typed fields. A field that
is not listed may decide scheduling in a way that nothing here models.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evenkeel.graph.pods import PREFERRED, REQUIRED
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig
from evenkeel.model.quantity import parse_quantity

# A schema is a type, `[item]`, a set of allowed words, or a mapping in which `*` stands for any other key.
# A live pod drops the fields that are `ANY`, and keeps those that are `Any` without a check.
ANY, QUANTITY = object, "a quantity"
_TYPE_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a mapping"}


class Mandatory(NamedTuple):
    """A field that every live object has."""

    schema: Any


def _each(names: str, schema: Any = ANY) -> dict[str, Any]:
    return dict.fromkeys(names.split(), schema)


def _open(**fields: Any) -> dict[str, Any]:
    return {"*": ANY, **fields}


def _expressions(*operators: str) -> list[Any]:
    allowed = {"In", "NotIn", "Exists", "DoesNotExist", *operators}
    return [{"key": Mandatory(str), "operator": Mandatory(allowed), "values": [str]}]


_LABELS = {"*": str}
_SIZES = {"*": QUANTITY}
RESOURCES = {"requests": _SIZES, "limits": _SIZES, "claims": [dict]}
SELECTOR = {"matchLabels": _LABELS, "matchExpressions": _expressions()}
NODE_SELECTOR = {"nodeSelectorTerms": [_each("matchExpressions matchFields", _expressions("Gt", "Lt"))]}
CLAIM_SPEC = _open(
    accessModes=[str], resources=RESOURCES, selector=SELECTOR, storageClassName=str, volumeName=str
)
_CLAIM = _open(metadata=_open(name=str, labels=_LABELS, annotations=dict), spec=CLAIM_SPEC)
_POD_TERM = {
    "topologyKey": Mandatory(str),
    **_each("labelSelector namespaceSelector", SELECTOR),
    **_each("namespaces matchLabelKeys mismatchLabelKeys", [str]),
}
_SECURITY = _open(capabilities={"add": [str], "drop": [str]}, sysctls=[_open(name=str)])
_CONTAINER = {
    **_each("imagePullPolicy workingDir volumeMounts resizePolicy restartPolicyRules"),
    **_each("livenessProbe readinessProbe startupProbe lifecycle"),
    **_each("terminationMessagePath terminationMessagePolicy stdin stdinOnce tty"),
    **_each("name image restartPolicy", str),
    **_each("command args", list),
    **_each("envFrom volumeDevices", [dict]),
    "env": [{"name": str, "value": Any, "valueFrom": dict}],
    "resources": RESOURCES,
    "ports": [{"name": str, "containerPort": int, "hostPort": int, "hostIP": str, "protocol": str}],
    "securityContext": _SECURITY,
}
_CONFIG_MAP = _open(name=str, items=[dict])
_VOLUME = {
    **_each("emptyDir secret downwardAPI hostPath nfs csi image"),
    "name": str,
    "configMap": _CONFIG_MAP,
    "projected": _open(sources=[_open(configMap=_CONFIG_MAP)]),
    "persistentVolumeClaim": _open(claimName=str),
    "ephemeral": {"volumeClaimTemplate": _CLAIM},
}
POD = {
    **_each("terminationGracePeriodSeconds dnsPolicy ephemeralContainers serviceAccount"),
    **_each("automountServiceAccountToken shareProcessNamespace"),
    "dnsConfig": dict,
    "hostAliases": [dict],
    **_each("hostname hostnameOverride subdomain setHostnameAsFQDN enableServiceLinks readinessGates"),
    **_each("serviceAccountName nodeName schedulerName priorityClassName runtimeClassName", str),
    **_each("restartPolicy preemptionPolicy", str),
    **_each("hostNetwork hostPID hostIPC hostUsers", bool),
    **_each("priority activeDeadlineSeconds", int),
    **_each("schedulingGates resourceClaims imagePullSecrets", [dict]),
    **_each("containers initContainers", [_CONTAINER]),
    "volumes": [_VOLUME],
    "os": dict,
    "securityContext": _SECURITY,
    "resources": RESOURCES,
    "overhead": _SIZES,
    "nodeSelector": _LABELS,
    "tolerations": [{**_each("key operator value effect", str), "tolerationSeconds": int}],
    "affinity": {
        "nodeAffinity": {REQUIRED: NODE_SELECTOR, PREFERRED: [dict]},
        **_each("podAffinity podAntiAffinity", {REQUIRED: [_POD_TERM], PREFERRED: [dict]}),
    },
    "topologySpreadConstraints": [
        {
            "topologyKey": str,
            "labelSelector": SELECTOR,
            "matchLabelKeys": [str],
            **_each("maxSkew minDomains", int),
            "whenUnsatisfiable": {"DoNotSchedule", "ScheduleAnyway"},
            **_each("nodeAffinityPolicy nodeTaintsPolicy", {"Honor", "Ignore"}),
        }
    ],
}
TEMPLATE = _open(metadata=_open(labels=_LABELS, annotations=dict), spec=POD)
WORKLOAD_SPEC = _open(
    replicas=int, parallelism=int, completions=int, selector=SELECTOR, volumeClaimTemplates=[_CLAIM]
)


def faults_in(template: Manifest, workload: Manifest) -> list[str]:
    """Such as `spec.containers[0].ports must be a list`."""
    found = [*_violations(template, TEMPLATE, ""), *_violations(dig(workload, "spec"), WORKLOAD_SPEC, "spec")]
    faults = [f"{path} must be {expected}" for path, expected in found if expected]
    return faults or list(_contradictions(template["spec"]))


def _contradictions(spec: Manifest) -> Iterator[str]:
    for index, constraint in enumerate(spec.get("topologySpreadConstraints") or ()):
        path = f"spec.topologySpreadConstraints[{index}]"
        if not constraint.get("topologyKey") or (constraint.get("maxSkew") or 0) < 1:
            yield f"{path} needs a topologyKey, and a maxSkew of 1 or more"
        if constraint.get("minDomains") and constraint.get("whenUnsatisfiable") == "ScheduleAnyway":
            yield f"{path}.minDomains only goes with DoNotSchedule"


def unknown_fields(template: Manifest) -> list[str]:
    return [path for path, expected in _violations(template, TEMPLATE, "") if not expected]


def _violations(value: Any, shape: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each place with what it should hold; with nothing, where the field is not known."""
    if isinstance(shape, Mandatory):
        shape = shape.schema
    if shape is ANY or shape is Any or (value is None and shape is not QUANTITY and not path.endswith("]")):
        return
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, inner in value.items():
            inner_shape = shape.get(key, shape.get("*"))
            if inner_shape is None:
                yield f"{path}.{key}".lstrip("."), ""
            elif inner_shape is not ANY:
                yield from _violations(inner, inner_shape, f"{path}.{key}".lstrip("."))
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _violations(item, shape[0], f"{path}[{index}]")
    elif isinstance(shape, set):
        if str(value) not in shape:
            yield path, f"one of {', '.join(sorted(shape))}"
    elif shape is QUANTITY:
        if not _is_size(value):
            yield path, QUANTITY
    elif type(value) is not (expected := shape if isinstance(shape, type) else type(shape)):
        yield path, _TYPE_NAMES[expected]


def _is_size(value: object) -> bool:
    try:
        return parse_quantity(value) >= 0
    except BadInput:
        return False
