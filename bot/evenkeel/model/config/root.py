"""The top level of `evenkeel.yaml`, and how it is loaded."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from evenkeel.kinds.entries import ConfiguredKinds
from evenkeel.model.base import Duration, Frozen, OneOrMany, Percent
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config.clusters import (
    ClusterConfig,
    Folders,
    HelmSettings,
    HubConfig,
    KustomizeSettings,
    Name,
    OtherRepo,
    RepoName,
)
from evenkeel.model.config.forge import ForgeSettings
from evenkeel.model.config.planning import DriftSettings, MigrationSettings, PlanningSettings
from evenkeel.model.config.review import ReviewSettings
from evenkeel.model.documents import parse_settings, read_text
from evenkeel.model.errors import BadInput, nearest

FILE_NAME = "evenkeel.yaml"
MAX_BYTES = 4 * 2**20


def _kind(text: str) -> str:
    if not re.fullmatch(r"(?:\*|[A-Z][A-Za-z0-9]*)(?:\.[a-z0-9-]+)+", text):
        raise ValueError(
            f"{text[:60]!r} is not a kind with its group, such as Widget.example.com or *.example.com"
        )
    return text


def _workload_glob(text: str) -> str:
    parts = text.strip().split("/")
    if len(parts) != 2 or not all(parts):
        raise ValueError(f"{text[:60]!r} is not NS/NAME, or a glob such as velero/*")
    return text.strip()


class Policy(Frozen):
    reserve: Percent = Field(10, ge=0, lt=100)
    """Percent of the target's CPU and memory that stays free. 0 is allowed."""
    high: Percent = Field(80, gt=0, le=100)
    """Percent reserved above which a cluster or hub needs relief."""
    max_state_age: Duration = timedelta(hours=24)
    """Cluster state older than this is unknown."""
    max_report_age: Duration | None = None
    """An older report is refused, and so is a leeway report without `generated_at`. Unset, any age is
    read, since cluster state has the last word."""
    cross_region: bool = False
    """Whether moves may leave the source's `region` without a question."""
    mesh: bool = False
    """Whether Service names resolve across the fleet, so that parting callers is no question."""
    harmless_kinds: Annotated[tuple[Annotated[str, AfterValidator(_kind)], ...], OneOrMany] = ()
    """Custom kinds to prune or edit without a question: `Widget.example.com` or `*.example.com`."""
    addons: Annotated[tuple[Annotated[str, AfterValidator(_workload_glob)], ...], OneOrMany] = ()
    """Workloads that serve their own cluster, beside those that are detected: `NS/NAME`, or a glob such as
    `velero/*`. No plan moves them, or counts them as stranded."""
    boundaries: Annotated[tuple[str, ...], OneOrMany] = ("env", "environment")
    """Cluster labels that a move does not cross unasked, and a plan never. `environment` is read as `env`.
    A cluster without the label is on no side."""


@dataclass(frozen=True)
class _States:
    read: Callable[[str | None], ClusterState | None] | None = field(default=None, compare=False)


class Config(Frozen):
    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
    """Always 1. Beside it, only one of `clusters` and `hubs` is required. An unknown key is an error."""
    clusters: dict[Name, ClusterConfig] = Field(default_factory=dict)
    """The clusters that run workloads, by name."""
    management: Folders = ()
    """The folders that are applied to Nova, Argo CD, a Flux hub or the Global Hub, in the forms of
    `overlay`. `NAME:folder` is a folder of a repo under `repos`."""
    repos: dict[RepoName, OtherRepo] = Field(default_factory=dict)
    """Other repos that hold the fleet's Applications, manifests or charts. They are only read."""
    management_cluster: ClusterConfig | None = None
    """The `context` or `snapshot` of that control plane: to follow Nova's label or a migration's phase,
    and to read the Applications of a generator that asks another system."""
    hubs: dict[Name, HubConfig] = Field(default_factory=dict)
    """The hubs of a Global Hub, named as it names them."""
    kinds: ConfiguredKinds = Field(default_factory=dict)
    """What evenkeel should know of further kinds, by name and API group, as `Herd.apps.example.com`. See
    [the guide](../guides/kinds.md)."""
    policy: Policy = Field(default_factory=Policy)
    kustomize: KustomizeSettings = Field(default_factory=KustomizeSettings)
    helm: HelmSettings = Field(default_factory=HelmSettings)
    drift: DriftSettings = Field(default_factory=DriftSettings)
    planning: PlanningSettings = Field(default_factory=PlanningSettings)
    migration: MigrationSettings = Field(default_factory=MigrationSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    forge: ForgeSettings = Field(default_factory=ForgeSettings)
    _states: _States = PrivateAttr(default=_States())
    _broken: frozenset[str] = PrivateAttr(default=frozenset())

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_are_absent(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}

    @model_validator(mode="after")
    def _has_a_fleet(self) -> Self:
        if not self.clusters and not self.hubs:
            raise ValueError("name at least one cluster under `clusters`, or one hub under `hubs`")
        return self

    @model_validator(mode="after")
    def _builds_skip_snapshots(self) -> Self:
        sources = (*self.clusters.values(), *self.hubs.values(), self.management_cluster)
        paths = (posixpath.normpath(each.snapshot) for each in sources if each and each.snapshot)
        object.__setattr__(self, "kustomize", self.kustomize.skipping(frozenset(paths)))
        return self

    def __hash__(self) -> int:
        """Cheap, since a config is part of many cache keys."""
        return hash((self.management, len(self.clusters)))

    def with_states(self, read: Callable[[str | None], ClusterState | None]) -> Self:
        """An equal config that can read its clusters. A chart may depend on their version and APIs."""
        config = self.model_copy()
        config._states = _States(read)
        return config

    @property
    def broken(self) -> frozenset[str]:
        """Folders of `overlay` that are known not to render. They are unread, and no error."""
        return self._broken

    def with_broken(self, folders: Iterable[str]) -> Self:
        config = self.model_copy()
        config._broken = frozenset(folders)
        return config

    def state_of(self, cluster: str | None) -> ClusterState | None:
        """For None, that of `management_cluster`."""
        return self._states.read(cluster) if self._states.read and cluster in (None, *self.clusters) else None

    @model_validator(mode="after")
    def _answers_name_its_clusters(self) -> Self:
        known = [*self.clusters, *self.hubs]
        for name in (name for each in self.review.answers for name in (*each.sources, *each.targets)):
            if not fnmatch.filter(known, name):
                raise ValueError(f"review.answers: no cluster is called {name!r}.{nearest(name, known)}")
        return self

    def cluster(self, name: str) -> ClusterConfig:
        if name not in self.clusters:
            raise BadInput(f"{FILE_NAME}: `clusters` has no {name!r}.{nearest(name, self.clusters)}")
        return self.clusters[name]

    def boundary_labels(self, cluster: str) -> dict[str, str]:
        """Its labels that are in `policy.boundaries`. `environment` is another spelling of `env`."""
        labels = self.clusters[cluster].labels if cluster in self.clusters else {}
        found = (key for key in self.policy.boundaries if key in labels)
        return {"env" if key == "environment" and "env" not in labels else key: labels[key] for key in found}

    def boundary_between(self, one: str, other: str) -> str | None:
        """A label of `policy.boundaries` that both clusters carry, with different values."""
        ours, theirs = self.boundary_labels(one), self.boundary_labels(other)
        return next((key for key in ours if theirs.get(key, ours[key]) != ours[key]), None)

    def hub(self, name: str) -> HubConfig:
        if name not in self.hubs:
            raise BadInput(f"{FILE_NAME}: `hubs` has no {name!r}.{nearest(name, self.hubs)}")
        return self.hubs[name]


def parse_config(text: str, where: str = FILE_NAME) -> Config:
    return parse_settings(Config, text, where)


def load_config(path: Path) -> Config:
    if not path.exists():
        raise BadInput(f"{path}: no such file. Run `evenkeel init` to write one, or pass --config.")
    return parse_config(read_text(path, MAX_BYTES), str(path))
