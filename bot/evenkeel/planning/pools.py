"""A plan over the node pools of one cluster. Each pool stands where a cluster does in other plans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache

from evenkeel.checks.scheduler.node_groups import growth_of
from evenkeel.graph.node_filters import eligible_nodes
from evenkeel.graph.ownership import installed_by
from evenkeel.graph.pods import Resources, holds_room, tolerates
from evenkeel.graph.pools import Pool, pools_of
from evenkeel.model.cluster import ClusterState, Fleet
from evenkeel.model.errors import BadInput, nearest
from evenkeel.model.objects import Manifest, Objects, Ref, dig, pod_spec, ref_of
from evenkeel.model.steps import PoolStep, Step
from evenkeel.planning.context import PlanContext
from evenkeel.planning.coverage import coverage_of
from evenkeel.planning.loads import is_replaced_elsewhere, totals_of
from evenkeel.planning.problem import Unit


@dataclass(frozen=True)
class PoolContext(PlanContext):
    cluster: str = ""
    pools: Mapping[str, Pool] = field(default_factory=dict)
    """By `CLUSTER/POOL`, which is a pool's name throughout the plan."""
    whole: ClusterState = field(kw_only=True)
    """The cluster, with the nodes of all its pools."""

    def region(self, cluster: str) -> str | None:
        return None

    def step_for(self, unit: Unit, target: str) -> Step:
        return PoolStep(cluster=self.cluster, workload=unit.workloads[0], pool=self.pools[target].name)

    def cluster_of(self, source: str) -> str:
        return self.cluster

    def growth(self, target: str, resources: set[str]) -> Resources:
        return growth_of(self.whole, resources, self.pools[target].name)

    def concerns(self, source: str, workload: Ref) -> bool:
        running = self.coverage(source)
        has_pods = workload in running.declared or workload in running.undeclared
        return (has_pods or self._needs(source, workload)) and self.spec.covers(workload.namespace)

    def _needs(self, source: str, workload: Ref) -> bool:
        """For a drain, whether its next pods could run only in this pool, as those of a nightly job may."""
        spec = pod_spec(self.declared([source])[source].get(workload, {}))
        nodes = eligible_nodes(spec, self.whole) if spec and self.spec.objective == "drain" else ()
        return bool(nodes) and all(self.fleet.states[source].get(ref_of(node)) for node in nodes)

    def targets_for(self, workload: Manifest, allowed: frozenset[str]) -> frozenset[str]:
        """A taint sets a pool aside. It takes others only where no pool is open to them, and has no GPUs."""
        tolerations = pod_spec(workload).get("tolerations") or ()

        def is_open(name: str) -> bool:
            return all(any(tolerates(one, taint) for one in tolerations) for taint in self.pools[name].taints)

        def is_plain(name: str) -> bool:
            return totals_of(self.fleet.states[name]).capacity.keys() <= {"cpu", "memory"}

        return frozenset(filter(is_open, allowed)) or frozenset(filter(is_plain, allowed))


def by_pool(context: PlanContext) -> PlanContext:
    """`context` is about one cluster. Unchanged where that could not be read."""
    spec, [cluster] = context.spec, context.spec.named
    if (state := context.fleet.states.get(cluster)) is None:
        return context
    pools = {
        f"{cluster}/{name}": pool
        for name, pool in pools_of(state, context.config.cluster(cluster).pool_label).items()
    }
    named = _matching(pools, spec.pools, cluster)
    # Several pools are the whole scope of `balance` and `consolidate`. One is the pool to take work from.
    is_scope = spec.objective != "drain" and len(named) > 1
    states = {name: _only(state, name, pools[name]) for name in (named if is_scope else pools)}

    @cache
    def workloads() -> Objects:
        """Each of a release's workloads has its own choice of pool."""
        declared = context.declared([cluster])[cluster]
        releases = [ref for ref in declared if ref.kind == "HelmRelease"]
        installed = {ref_of(each): each for ref in releases for each in installed_by(state, ref)}
        return {ref: each for ref, each in declared.items() if ref.kind != "HelmRelease"} | installed

    return PoolContext(
        context.config,
        replace(spec, clusters=tuple(states), named=() if is_scope else named),
        Fleet(states),
        context.now,
        lambda names: dict.fromkeys(names, workloads()),
        context.ledger,
        usage=lambda _: context.usage(cluster),
        coverage=cache(lambda name: coverage_of(states[name], workloads())),
        cluster=cluster,
        pools=pools,
        whole=state,
    )


def emptied_nodes(pool: ClusterState, moved: Sequence[Unit]) -> list[str]:
    """The nodes that these moves leave with no pods but the nodes' own."""
    going = {ref_of(pod) for unit in moved for pod in unit.pods}
    pods = [pod for pod in pool.of("Pod") if is_replaced_elsewhere(pod)]
    staying = {pod["spec"]["nodeName"] for pod in pods if ref_of(pod) not in going}
    return sorted({pod["spec"]["nodeName"] for pod in pods} - staying)


def _matching(pools: Mapping[str, Pool], patterns: Sequence[str], cluster: str) -> tuple[str, ...]:
    names = [pool.name for pool in pools.values()]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            hint = nearest(pattern, names) or f" No node names its pool. Set `clusters.{cluster}.pool_label`."
            raise BadInput(f"{cluster} has no node pool {pattern!r}.{hint}")
    return tuple(key for key, pool in pools.items() if any(fnmatchcase(pool.name, each) for each in patterns))


def _only(state: ClusterState, name: str, pool: Pool) -> ClusterState:
    nodes = {node["metadata"]["name"] for node in pool.nodes}
    pods = [pod for pod in state.of("Pod") if dig(pod, "spec", "nodeName") in nodes and holds_room(pod)]
    return replace(state, name=name, objects={**state.objects, "Node": pool.nodes, "Pod": pods})
