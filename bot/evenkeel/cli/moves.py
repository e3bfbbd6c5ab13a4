"""`check`, `diff`, `move`, `copy` and `migrate`."""

from functools import partial
from typing import Annotated

from evenkeel.cli.options import CommonFlags, Names, argument, flag, with_common_flags
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import MigrateRequest, MoveRequest

Workloads = Annotated[list[str], argument("NS/NAME", "NS/KIND/NAME where kinds share a name, NS/* for all.")]
Source = Annotated[str, flag("--from CLUSTER", "Where the workloads run now.")]
Replicas = Annotated[int | None, flag("--replicas N", "Shift only so many replicas.", min=1)]
Pool = Annotated[str | None, flag("--to-pool POOL", "Move to this node pool of the same cluster.")]
Staged = Annotated[
    bool | None, flag("--staged/--no-staged", "In stages, or in one commit, whatever `review.staged` says.")
]


@with_common_flags
def check(
    flags: CommonFlags,
    workloads: Workloads,
    source: Source,
    target: Annotated[str | None, flag("--to CLUSTER", "Where they would go.")] = None,
    replicas: Replicas = None,
    pool: Pool = None,
    staged: Staged = None,
) -> Decision:
    """Check that the target can host the workloads and the source can release them.

    It writes nothing, and names workloads as `move` does.
    """
    if target is None and pool is None:
        raise BadInput("Say where they would go, with --to or --to-pool.")
    return flags.preview(flags.request(MoveRequest))


@partial(with_common_flags, html=True)
def diff(
    flags: CommonFlags,
    base: Annotated[
        str | None, flag("--base REF", "What it is merged into. Left out, where it left the default branch.")
    ] = None,
    head: Annotated[str | None, flag("--head REF", "What is merged. Left out, the working tree.")] = None,
) -> Decision:
    """Show what merging a branch, or the working tree, does to each cluster, and judge it.

    It writes nothing, and needs no forge. The rules are those that judge evenkeel's own proposals.
    """
    from evenkeel.proposals import diffing

    return diffing.diff(flags.workspace(), base, head, flags.accepted).decision


@with_common_flags
def move(
    flags: CommonFlags,
    workloads: Workloads,
    source: Source,
    target: Annotated[str | None, flag("--to CLUSTER", "Where they go. Left out, the best cluster.")] = None,
    replicas: Replicas = None,
    pool: Pool = None,
    staged: Staged = None,
) -> Decision:
    """Check, edit, prove, and open one pull request.

    Name a workload as the source renders it. A manifest without a namespace is in `default`. Workloads named
    together move together or not at all. `'NS/*'` names every workload of a namespace, and anything else that
    runs there is a question. In a shift or a pool move, a HelmRelease's name stands for the one workload that
    it installs.

    Without `--to`, the 5 most promising clusters are tried, and the one with the best verdict and the most
    room is taken. Manifests are read from a commit, so uncommitted changes do not count.
    """
    return flags.submit(flags.request(MoveRequest))


@with_common_flags
def copy(
    flags: CommonFlags,
    workloads: Workloads,
    source: Source,
    target: Annotated[str, flag("--to CLUSTER", "The cluster that gets the copy.")],
) -> Decision:
    """Give another cluster a copy of the workloads, in one pull request.

    The source keeps its own. The copy is checked like a move, and brings the same companions. Data is not
    copied.
    """
    return flags.submit(flags.request(MoveRequest, copy=True))


@with_common_flags
def migrate(
    flags: CommonFlags,
    source: Annotated[str, flag("--from HUB", "The hub that manages the clusters now.")],
    target: Annotated[str, flag("--to HUB", "The hub that is to manage them.")],
    cluster: Annotated[Names, flag("--cluster NAME", "Move this managed cluster. Repeatable.")] = None,
    selector: Annotated[str | None, flag("--selector S", "Move the clusters with these labels.")] = None,
    count: Annotated[int | None, flag("--count N", "Move this many, the least critical first.")] = None,
    everything: Annotated[bool, flag("--all", "Empty the hub.")] = False,
    batch_size: Annotated[
        int | None, flag("--batch-size N", "The most clusters in one pull request.")
    ] = None,
    stage_timeout: Annotated[
        str | None, flag("--stage-timeout TIME", "How long each stage may take, such as 15m.")
    ] = None,
    placement: Annotated[
        bool, flag("--placement", "Write a Placement for the source hub instead of listing names.")
    ] = False,
) -> Decision:
    """Move managed clusters to another hub. With none chosen, even out the two hubs.

    Hubs are evened out by their share of `capacity`. Clusters named with `--cluster`, up to 300, move all or
    none. A selector reads `region=eu`, `environment in (dev,test)` or `!canary`. `--count` takes from the
    selector's clusters if there is one, and is red if fewer can move.

    The least critical clusters go first, then by name. Those that cannot move are listed as exclusions. The
    annotation `evenkeel.dev/pin: "true"` keeps a ManagedCluster where it is. `--batch-size` and
    `--stage-timeout` override the config.
    """
    clusters = sorted({name.strip() for typed in cluster or () for name in typed.split(",")})
    return flags.submit(flags.request(MigrateRequest, clusters=clusters))
