"""Where a cluster's manifests are, how they are rendered, and how its state is read."""

import posixpath
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, field_validator, model_validator

from evenkeel.model.base import Duration, Frozen, IsSelector, OneOrMany

SelectorText = Annotated[str, Field(max_length=4096, pattern=r"\S"), IsSelector]
Name = Annotated[str, Field(min_length=1, max_length=253, pattern=r"^[^\x00-\x1f\x7f]+$")]
RepoName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]


def _inside_repo(folder: str) -> str:
    normal = posixpath.normpath(folder.strip().replace("\\", "/"))
    if not folder.strip() or normal.startswith("/") or normal.split("/")[0] == "..":
        raise ValueError(f"{folder!r} must be a path inside the repo, from its root")
    return normal


Folder = Annotated[str, AfterValidator(_inside_repo)]
Folders = Annotated[tuple[Folder, ...], OneOrMany]


class StateSource(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    context: str | None = None
    """A context in `$KUBECONFIG` or `~/.kube/config`, whose credential plugin is run. Or `in-cluster`, for
    the pod's own service account."""
    snapshot: str | None = None
    """A file from `evenkeel snapshot`, or a kubectl List. A relative path starts at the repo's root. With
    neither this nor `context`, the cluster is unscanned."""
    labels: dict[str, str] = Field(default_factory=dict)
    """For scopes and selectors. Planned moves stay inside a `region`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.context and self.snapshot:
            raise ValueError("give `context` or `snapshot`, not both")
        return self


class Price(Frozen):
    """For a month of reservation, in any one currency."""

    cpu: float = Field(ge=0)
    """Of one CPU, reserved for a month, in any one currency."""
    memory_gib: float = Field(ge=0)
    """Of one GiB, likewise."""


class RootChart(Frozen):
    path: Folder
    """The chart's folder."""
    values: Folders = ()
    """This cluster's values files, from the repo's root. A later one wins."""
    release: str = "root"
    """The release's name."""
    namespace: str = "default"
    """The release's namespace."""


class ClusterConfig(StateSource):
    overlay: Folders = ()
    """What the cluster is given: a folder, a glob such as `*/overlays/prod-east` (`**` spans folders), or
    a list of these. A folder must be committed, if only with `resources: []`. A glob may match nothing. A
    cluster that is reached through `management` needs none."""
    chart: RootChart | None = None
    """A chart of the repo that is applied to this cluster, such as one that emits its Applications."""
    aliases: tuple[str, ...] = ()
    """Other names of this cluster, in reports and in Argo CD, Flux or Nova."""
    server: str | None = None
    """The API address by which Argo CD knows this cluster. evenkeel never connects to it."""
    management: Folders = ()
    """Where `management` holds several Argo CDs, the folders of those that know this cluster."""
    pool_label: str | None = Field(None, min_length=1)
    """The node label that names a pool. Unset, that of GKE, EKS, AKS or Karpenter."""
    cordoned: bool | None = None
    """Whether it receives nothing but rollbacks. Unset, a drain or a failover cordons it from that
    proposal on, until a `restore` is merged or `review.memory` has passed. A drain of some namespaces or
    of a pool does not."""
    price: Price | None = None
    """Of the targets whose free room is within 5 points, a plan prefers the cheapest. It shows the change
    in cost where every cluster that changes has a price."""


class HubConfig(StateSource):
    capacity: int | None = Field(None, gt=0)
    """How many ManagedClusters the hub can hold, its local cluster included."""
    takes: SelectorText | None = None
    """The managed clusters that belong here, by their labels: `region=eu`, or `workload in (ai,hpc)`."""
    retiring: bool = False
    """Whether plans are to empty the hub."""
    overlay: Folder | None = None
    """The folder that is applied to the hub itself. Only a Placement needs it."""


def _git_address(url: str) -> str:
    if not re.fullmatch(r"(?:(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:)\S+", url := url.strip()):
        raise ValueError("must be a git address, such as https://git.example.com/acme/apps.git")
    return url


class OtherRepo(Frozen):
    url: Annotated[str, AfterValidator(_git_address)]
    """The address by which syncs name the repo. Its SSH and HTTPS forms both match."""
    path: str | None = Field(None, min_length=1)
    """A clone to read, from this repo's root. Without it the repo is fetched, with your git credentials."""
    _refusal: str = PrivateAttr(default="")

    @property
    def refusal(self) -> str:
        """Why this run may not read the repo; empty if it may."""
        return self._refusal

    def withheld(self, reason: str) -> Self:
        repo = self.model_copy()
        repo._refusal = reason
        return repo


class KustomizeSettings(Frozen):
    flags: tuple[str, ...] = ()
    """Passed to `kustomize build` as they are. `--enable-exec`, `--enable-alpha-plugins` and
    `--helm-command` run programs that the repo chooses, and `--load-restrictor` lets it read any file."""
    timeout: Duration = timedelta(minutes=2)
    """How long one build may take."""
    remote_bases: bool = True
    """With `false`, no base, file or chart is fetched. A source that needs one is then unread, as when a
    fetch fails."""
    only_charts_from: Annotated[tuple[str, ...], OneOrMany] | None = None
    """Fetch nothing but charts, and only from under these addresses, such as `oci://ghcr.io/acme`."""
    _snapshots: tuple[str, ...] = PrivateAttr(default=())

    def without_snapshots(self, paths: Iterable[str]) -> list[str]:
        """Saved cluster state, in a file or a folder, looks like manifests and declares nothing."""
        snapshots = self._snapshots
        return [path for path in paths if not f"{path}/".startswith(snapshots)]

    def skipping(self, snapshots: frozenset[str]) -> Self:
        settings = self.model_copy()
        settings._snapshots = tuple(f"{path}/" for path in sorted(snapshots))
        return settings

    @property
    def may_fetch_anything(self) -> bool:
        return self.remote_bases and self.only_charts_from is None

    def may_fetch_chart(self, address: str) -> bool:
        if not self.remote_bases or self.only_charts_from is None:
            return self.remote_bases
        is_plain = re.fullmatch(r"[\w.:/+~-]+", address) and ".." not in address
        return bool(is_plain) and any(
            f"{address}/".startswith(f"{each.rstrip('/')}/") for each in self.only_charts_from
        )

    @field_validator("flags")
    @classmethod
    def _keep_the_output(cls, flags: tuple[str, ...]) -> tuple[str, ...]:
        for flag in flags:
            if flag.startswith(("-o", "--output")) or flag in ("-h", "--help"):
                raise ValueError(f"{flag!r} cannot be used: evenkeel reads the build from standard output")
        return flags


class HelmSettings(Frozen):
    timeout: Duration = timedelta(minutes=2)
    """How long one render or one fetch may take."""
