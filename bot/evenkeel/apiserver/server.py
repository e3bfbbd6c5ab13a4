"""One cluster's API server after a change: its objects, its APIs, their schemas, and what it adds to pods."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files

import yaml

from evenkeel.apiserver.schemas import LIST_TYPE, RULES, defaulted
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import default_sizes
from evenkeel.kinds.table import plural_of
from evenkeel.model.cache import Cache
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    BUILT_IN_GROUPS,
    Manifest,
    Ref,
    dig,
    group_of,
    labels_of,
    pod_template,
    ref_of,
    with_field,
)

CRD = "CustomResourceDefinition"
_TOKEN = "kube-api-access-abcde"
_TOKEN_MOUNT = {
    "name": _TOKEN,
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
    "readOnly": True,
}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
    {"configMap": {"name": "kube-root-ca.crt"}},
    {"downwardAPI": {}},
]
# A policy may look at a name, so what a controller makes is named as the controller would name it.
_SUFFIXES = {"Deployment": "7d9c5b6f48", "StatefulSet": "0", "CronJob": "29000000"}
_RANDOM_SUFFIX = "x7k2p"


@dataclass(frozen=True, eq=False)
class ApiServer:
    graph: Graph
    """With the change applied."""
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    @cached_property
    def state(self) -> ClusterState:
        """A cluster that was not read is like a kubectl List with nothing in it."""
        return self.graph.state or ClusterState(self.graph.name, {}, origin="list")

    def get(self, ref: Ref) -> Manifest | None:
        """What runs comes before what the repo has, unless the change writes it."""
        found = self.graph.written(ref) or self.state.get(ref) or self.graph.in_base(ref)
        return None if ref in self.graph.gone else found

    def of(self, kind_key: str) -> list[Manifest]:
        return self.cache.get(kind_key, lambda: [*filter(None, map(self.get, self.graph.of_kinds(kind_key)))])

    def declared(self) -> Iterator[tuple[Ref, Manifest]]:
        """What the repo gave the cluster before the change."""
        return (pair for each in self.graph.base for pair in each.of_kinds(*each.objects.objects))

    @cached_property
    def _definitions(self) -> dict[tuple[str, str], Ref]:
        """By group and kind, with those that the change deletes."""
        specs = ((ref, each.get("spec")) for ref, each in self.graph.of_kinds(CRD).items())
        return {(str(dig(spec, "group")), str(dig(spec, "names", "kind"))): ref for ref, spec in specs}

    def definition(self, manifest: Manifest) -> Manifest | None:
        """The CRD of a custom resource."""
        found = None if is_built_in(manifest) else self._definitions.get(_kind_of(manifest))
        return self.get(found) if found else None

    def has_listed(self, kind_key: str) -> bool:
        """Whether an object of this kind that the state lacks is known not to exist."""
        return kind_key in self.state.objects and not self.state.assumed_empty(kind_key)

    def plural(self, manifest: Manifest) -> str:
        return str(dig(self.definition(manifest), "spec", "names", "plural") or plural_of(manifest["kind"]))

    def namespace(self, manifest: Manifest) -> str:
        """The object's namespace, or the empty string if it is cluster-scoped."""
        is_cluster_wide = dig(self.definition(manifest), "spec", "scope") == "Cluster"
        return "" if is_cluster_wide else ref_of(manifest).namespace

    def serves(self, manifest: Manifest) -> bool | None:
        """Whether the cluster serves the object's API version and kind. None if its APIs are not known."""
        if not is_built_in(manifest) and (found := self._definitions.get(_kind_of(manifest))):
            return found not in self.graph.gone and bool(dig(_version(self.get(found), manifest), "served"))
        if self.state.apis is None:
            is_missing = not is_built_in(manifest) and self.has_listed(CRD) and not self.is_in_use(manifest)
            return False if is_missing else None
        # Discovery of its group may be what failed.
        is_hidden = ref_of(manifest).kind_key in self.state.unreadable
        return api_of(manifest) in self.state.apis or (None if is_hidden else False)

    def is_in_use(self, manifest: Manifest) -> bool:
        """Where a List has no CRDs at all, anything of that API that the repo gave the cluster counts too."""
        others = list(self.state.of(ref_of(manifest).kind_key))
        if not is_built_in(manifest) and not self.has_listed(CRD):
            others += (each for ref, each in self.declared() if not self.graph.written(ref))
        return any(each.get("apiVersion") == manifest.get("apiVersion") for each in others)

    def schema(self, manifest: Manifest) -> Manifest | None:
        """The cluster's own. For a built-in kind it holds little more than the fields and their types."""
        own = dig(_version(self.definition(manifest), manifest), "schema", "openAPIV3Schema")
        api, stored = api_of(manifest), self.state.schemas
        if isinstance(own, dict) or api not in stored:
            return own if isinstance(own, dict) else None
        return self.state.cache.get(("schema", api), lambda: _resolved(api, stored, {}))

    def as_stored(self, manifest: Manifest) -> Manifest:
        """The object with the server's defaults, and without the status, which a sync does not set."""
        schema = built_in(manifest) if is_built_in(manifest) else self.schema(manifest) or {}
        plain = {key: value for key, value in manifest.items() if key not in ("status", "sops", "evenkeel")}
        stored: Manifest = defaulted(json.loads(json.dumps(plain, default=str)), schema)
        return stored


def is_built_in(manifest: Manifest) -> bool:
    return group_of(manifest) in BUILT_IN_GROUPS


def _kind_of(manifest: Manifest) -> tuple[str, str]:
    return group_of(manifest), str(manifest.get("kind"))


def api_of(manifest: Manifest) -> str:
    return f"{manifest.get('apiVersion')}/{manifest.get('kind')}"


def _version(definition: Manifest | None, manifest: Manifest) -> Manifest | None:
    name = str(manifest.get("apiVersion")).rpartition("/")[2]
    versions = dig(definition, "spec", "versions", default=())
    return next(({"served": True, **each} for each in versions if dig(each, "name") == name), None)


def _resolved(name: str, stored: Mapping[str, str], done: dict[str, Manifest]) -> Manifest:
    """With each `$ref` replaced by what it names. The schema of schemas comes to hold itself."""

    def inner(part: Manifest) -> Manifest:
        return _resolved(part["$ref"], stored, done) if isinstance(part.get("$ref"), str) else part

    if name not in done:
        done[name] = {}
        done[name].update(json.loads(stored[name], object_hook=inner))
    return done[name]


def client_schema(manifest: Manifest) -> Manifest:
    """The fields of a built-in kind as the Kubernetes client knows them, for a state without schemas."""
    return _model(f"{str(manifest['apiVersion']).rpartition('/')[2].title()}{manifest['kind']}")


@cache
def _model(name: str) -> Manifest:
    from kubernetes import client

    if name.lower().startswith("list["):
        return {"type": "array", "items": _model(name[5:-1])}
    model = getattr(client, name, None) if name.startswith("V") and "JSONSchema" not in name else None
    if model is None:
        return {"int": {"type": "integer"}, "bool": {"type": "boolean"}}.get(name, {})
    fields = {model.attribute_map[key]: each for key, each in model.openapi_types.items()}
    properties = {key: {} if key == "status" else _model(each) for key, each in fields.items()}
    return {"type": "object", "properties": properties}


def built_in(manifest: Manifest) -> Manifest:
    """The rules that the server does not publish. Of a custom kind, they cover the metadata."""
    kinds = _built_in()
    return kinds.get(str(manifest.get("kind")) if is_built_in(manifest) else group_of(manifest), kinds["*"])


@cache
def _built_in() -> dict[str, Manifest]:
    text = files(__package__).joinpath("built_in.yaml").read_text(encoding="utf-8")
    kinds = yaml.load(text, yaml.CSafeLoader)["kinds"]
    common = kinds["*"]["properties"]
    return {
        kind: _expanded(each | {"properties": common | each.get("properties", {})})
        for kind, each in kinds.items()
    }


def _expanded(short: Manifest) -> Manifest:
    """The shorthand of `built_in.yaml` as a schema."""
    schema = dict(short)
    for keyword, implied in (("items", "array"), ("additionalProperties", "object")):
        if keyword in schema:
            schema |= {keyword: _expanded(schema[keyword]), "type": implied}
    if "properties" in schema:
        fields = {key: _expanded(each) for key, each in short["properties"].items()}
        schema |= {"properties": fields, "type": "object"}
    if "unique" in schema:
        schema |= {LIST_TYPE: "map", "x-kubernetes-list-map-keys": schema.pop("unique")}
    schema[RULES] = schema.pop("rules", ())
    return schema


def made_by(server: ApiServer, workload: Manifest) -> Iterator[Manifest]:
    """A Deployment's ReplicaSet or a CronJob's Job, and then one pod."""
    kind, spec, template = ref_of(workload).kind_key, workload.get("spec"), pod_template(workload)
    if not spec or not template or kind == "Pod" or spec.get("replicas") == 0:
        return
    if kind == "Deployment":
        labels = labels_of(template) | {"pod-template-hash": _SUFFIXES["Deployment"]}
        inner = {key: spec.get(key) for key in ("replicas", "selector")}
        inner["template"] = with_field(template, "metadata.labels", labels)
        child = _child(workload, "apps/v1", "ReplicaSet", {"metadata": {"labels": labels}, "spec": inner})
    elif kind == "CronJob":
        child = _child(workload, "batch/v1", "Job", spec["jobTemplate"])
    else:
        claims = [
            {"name": dig(each, "metadata", "name"), "persistentVolumeClaim": {"claimName": "claim"}}
            for each in spec.get("volumeClaimTemplates") or ()
        ]
        volumes = [*claims, *(template["spec"].get("volumes") or ())]
        child = _child(workload, "v1", "Pod", with_field(template, "spec.volumes", volumes))
    child = server.as_stored(child)
    yield child
    yield from made_by(server, child)


def _child(owner: Manifest, api_version: str, kind: str, template: Manifest) -> Manifest:
    ref = ref_of(owner)
    reference = {"apiVersion": owner["apiVersion"], "kind": ref.kind, "name": ref.name, "controller": True}
    name = f"{ref.name}-{_SUFFIXES.get(ref.kind, _RANDOM_SUFFIX)}"
    names = {"name": name, "generateName": f"{ref.name}-", "namespace": ref.namespace}
    metadata = dig(template, "metadata", default={}) | names | {"ownerReferences": [reference]}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": template["spec"]}


def admitted(server: ApiServer, pod: Manifest) -> Manifest:
    """The pod as policies see it, once the server has added sizes, an account's token and tolerations."""
    if ref_of(pod).kind_key != "Pod":
        return pod
    pod = server.as_stored(pod)
    spec, ref = pod["spec"], ref_of(pod)
    offers = [default_sizes(one) for one in server.of("LimitRange") if ref_of(one).namespace == ref.namespace]
    name = spec.setdefault("serviceAccountName", spec.get("serviceAccount") or "default")
    account = server.get(ref._replace(kind="ServiceAccount", name=name)) or {}
    has_token = spec.get("automountServiceAccountToken", account.get("automountServiceAccountToken", True))
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        resources = container["resources"]
        limits = resources.get("limits", {})
        requests = limits | resources.get("requests", {})
        for each in offers:
            limits, requests = each["limits"] | limits, each["requests"] | requests
        resources |= {"limits": limits, "requests": requests}
        if has_token:
            container.setdefault("volumeMounts", []).append(_TOKEN_MOUNT)
    if has_token:
        spec.setdefault("volumes", []).append({"name": _TOKEN, "projected": {"sources": _TOKEN_SOURCES}})
    spec.setdefault("enableServiceLinks", True)
    spec.setdefault("imagePullSecrets", account.get("imagePullSecrets"))
    for taint in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"):
        toleration = {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        spec.setdefault("tolerations", []).append(toleration)
    return server.as_stored(pod)
