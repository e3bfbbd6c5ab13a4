"""The format of the table's files. The config's `kinds` holds entries of the same format."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_K8S_GROUPS = (
    "admissionregistration apiextensions apiregistration certificates coordination discovery events "
    "flowcontrol.apiserver networking node rbac.authorization resource scheduling storage"
)
BUILT_IN_GROUPS = frozenset(
    {"", "apps", "autoscaling", "batch", "extensions", "policy"}
    | {f"{group}.k8s.io" for group in _K8S_GROUPS.split()}
)


def _field_path(text: str) -> str:
    if not re.fullmatch(r"\.?[\w-]+(?:\.[\w-]+){0,19}", text, re.ASCII):
        raise ValueError(f"{text[:60]!r} is not field names joined by dots, such as spec.routes.services")
    return text.removeprefix(".")


def _in_spec(path: str) -> str:
    if not path.startswith("spec."):
        raise ValueError(f"{path!r} is not under `spec`")
    return path


FieldPath = Annotated[str, AfterValidator(_field_path)]
"""Field names joined by dots. A list on the way stands for each of its items."""
SpecPath = Annotated[FieldPath, AfterValidator(_in_spec)]
FieldPaths = Annotated[
    tuple[FieldPath, ...],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]
    ),
]
KindName = Annotated[str, Field(pattern=r"^[A-Z][A-Za-z0-9]*$")]
Purpose = Literal[
    "room, budgets and drift",
    "admission",
    "storage",
    "calls and exposure",
    "keys, stores, issuers and Gateways",
    "network policies",
    "bindings, autoscalers and monitors that stay behind",
    "hubs and generated Applications",
]
Meaning = Literal[
    "fixed-replicas",
    "paused",
    "scale-in-paused",
    "scale-out-paused",
    "replicas-before-downscaling",
    "downscaling-schedule",
    "downscaling-exempt",
    "promoted-by",
]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)


class Ready(_Data):
    replicas: FieldPath | None = None
    """The count of ready pods, such as `status.readyReplicas`. Without it, the ready pods of a workload
    with `replicas` are counted, and for any other kind `condition` decides."""
    wanted: FieldPath | None = None
    """The count that it must reach, if that is not the entry's `replicas`."""
    condition: str = "Ready"
    """The type of the status condition that must be true."""


class Selects(_Data):
    selector: FieldPath | None = None
    """Where the label selector is."""
    of: Literal["Pod", "Service"] = "Pod"
    """What it picks."""
    plain: bool = False
    """It is a plain mapping of labels, without `matchLabels`."""
    when_absent: Literal["all", "none"] = "none"
    """What an object without the selector picks."""
    monitors: bool = False
    """It only collects metrics, so what it picks works without it."""


class Scales(_Data):
    target: FieldPath
    """Where it names the workload whose replica count it sets."""
    min: FieldPath | None = None
    """Where its lower bound is. With both bounds, it is an autoscaler that evenkeel can edit."""
    max: FieldPath | None = None
    """Where its upper bound is."""
    defaults: tuple[int, int] = (1, 1)
    """The bounds where the object states none."""
    runs_as: str | None = None
    """It keeps the target at 0, and runs the pods in a copy whose name has this suffix."""

    @model_validator(mode="after")
    def _has_two_bounds_or_none(self) -> Self:
        if (self.min or self.max) and (not self.min or not self.max or self.min == self.max):
            raise ValueError("`min` and `max` go together, and name two different fields")
        return self


class Routes(_Data):
    backends: FieldPaths
    """Where it names Services: each as a name, a host name, or a mapping with `name` and `namespace`."""
    hosts: FieldPaths = ()
    """Where the host names that it serves are."""
    entrance: bool = True
    """Whether callers outside the cluster come through it. For a route that names `parents`, those decide."""
    parents: FieldPath | None = None
    """Where it names what it attaches to."""
    inner_parents: tuple[str, ...] = ()
    """The names or kinds of parents that carry only calls inside the cluster."""
    weighted: FieldPaths = ()
    """The lists of backends that share traffic by their `weight`."""
    default_weight: int = Field(1, ge=0)
    """Of a backend that states none."""


class Guards(_Data):
    """Fields on which others rely, so that an edit of them is asked about. A list may gain entries."""

    fields: FieldPaths = ("spec",)
    but: FieldPaths = ()
    """Those among them that only tune, or that a rule judges, as one does a route's backends."""
    may_add: FieldPaths = ()
    """Those that are safe to set for the first time."""
    entries_by: FieldPaths = ()
    """Those that tell a list's entries apart, where a rule asks about an entry that goes."""
    defaults: dict[FieldPath, Any] = Field(default_factory=dict)


class KindEntry(_Data):
    scope: Literal["Namespaced", "Cluster"] = "Namespaced"
    """As in its CRD."""
    pod_template: SpecPath | None = None
    """Where the `metadata` and `spec` of its pods are."""
    replicas: SpecPath | None = None
    """Where its count is."""
    workload: bool | None = None
    """Whether it can be named in a move. Unset, every kind with a `pod_template` can."""
    ready: Ready = Field(default_factory=Ready)
    needs: dict[FieldPath, KindName] = Field(default_factory=dict)
    """Fields that name an object which it needs, each with that object's kind. Fields with the usual names,
    such as `secretRef`, are found without this."""
    serves: dict[FieldPath, KindName] = Field(default_factory=dict)
    """Fields that name an object which it is there for, and moves with, each with that object's kind."""
    selects: Selects | None = None
    scales: Scales | None = None
    routes: Routes | None = None
    produces: FieldPath | None = None
    """Where it names the Secret that it writes. Without a value there, the Secret has the object's name."""
    compare: FieldPaths = ()
    """Fields in which the running object must agree with the repo."""
    prune: Literal["safe", "ask"] = "ask"
    """`safe` if deleting it takes nothing with it that cannot be made again, such as data."""
    read: Purpose | None = None
    """Set it to get a question where a cluster refuses to list the kind, as you do for any workload, route or
    scaler. It says which checks need the kind."""
    keep: FieldPaths = ()
    """Fields that a snapshot keeps, beside the metadata and the fields that this entry names. Any other field
    may hold a credential."""


class Kind(KindEntry):
    """An entry in the table. The further fields are for built-in entries only."""

    name: str = ""
    group: str = ""
    key: str = ""
    """As `Ref.kind_key`."""
    plural: str = ""
    """For the ClusterRole. Unset, the regular plural in lower case."""
    addon: str = ""
    """The title of its file. Empty for a kind that only the config lists."""
    template_from: FieldPath | None = None
    """Where it may name a workload whose pod template it uses in place of its own."""
    makes: str = ""
    """The kind through which its controller makes pods, as a Deployment does through a ReplicaSet."""
    revision_labels: tuple[str, ...] = ()
    """Labels that its controller gives to pods, with another value for each revision or run."""
    batch: bool = False
    """Its pods run to completion."""
    uncounted: bool = False
    """The nodes or its triggers decide how many pods it has."""
    editable: bool = False
    """evenkeel may edit its pod template in place, to resize it or to change its nodes."""
    guards: Guards | None = None
    """Unset, a route has all of `spec` guarded, and any other kind nothing."""
    whole: bool = False
    """A snapshot keeps every field but those in `omit`."""
    omit: FieldPaths = ()
    names_only: bool = False
    """Only metadata is asked for: enough to tell that an object of this name exists."""
    page: int = 500
    """Objects asked for at once; fewer where each may be a megabyte."""
    opaque: bool = False
    """Its fields hold data or patterns, and name no other object."""
    stays: bool = False
    """It serves the whole cluster, so it never moves along with a workload."""
    steers_calls: bool = False
    """A mesh applies it to the calls that pods make to the Service which it names."""
    sync: bool = False
    """It delivers other objects, so the names in it are of what it deploys and not of what it needs."""

    @property
    def keeps_running(self) -> bool:
        """Whether it is a workload that keeps pods of its template running."""
        return bool(self.workload and self.pod_template and not self.batch)

    @property
    def surges(self) -> bool:
        """Whether a rollout may run new pods beside the old ones, which takes a second ReplicaSet."""
        return self.makes == "ReplicaSet"


class Key(_Data):
    """An annotation, or a field of this name in any object."""

    needs: str | None = None
    """The kind of the objects that its value names. Empty for the kind of the object that has it."""
    moves: bool = False
    """Whether those move along with the object."""
    means: Meaning | None = None
    """What rules know an annotation as. A snapshot keeps the value of such an annotation."""


class Addon(_Data):
    title: str
    kinds: dict[str, Kind] = Field(default_factory=dict)
    """By name and API group, as `Deployment.apps`."""
    annotations: dict[str, Key] = Field(default_factory=dict)
    fields: dict[str, Key] = Field(default_factory=dict)


def _custom_kind(text: str) -> str:
    if not re.fullmatch(r"[A-Z][A-Za-z0-9]*(?:\.[a-z0-9-]+)+", text):
        raise ValueError(f"{text[:60]!r} is not a kind with its API group, such as Herd.apps.example.com")
    if text.partition(".")[2] in BUILT_IN_GROUPS:
        raise ValueError(f"{text} is one of Kubernetes' own kinds, which the config cannot change")
    return text


ConfiguredKinds = dict[Annotated[str, AfterValidator(_custom_kind)], KindEntry]
