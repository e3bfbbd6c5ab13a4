"""What ties a workload to its nodes, so that it cannot move to another pool however much room that has."""

from collections.abc import Iterator, Sequence

from evenkeel.checks.data.stores import borrows_from_node, volumes_of
from evenkeel.checks.rule import handover_rule, replaces, sees_target
from evenkeel.checks.scheduler.arrivals import down_at_once
from evenkeel.checks.scheduler.node_filters import matches_a_term, node_affinity, node_selector
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import SHARED_ACCESS, ZONE, amounts, claim_names, node_terms, pod_request
from evenkeel.graph.pools import Pool, pools_of
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, owner_annotations
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_PLATFORM = {"kubernetes.io/arch": "architecture", "kubernetes.io/os": "operating system"}
_ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage")


@handover_rule(replaces, sees_target, lambda move: move.changes_nodes, card="host")
def pool_suits_it(move: Handover) -> Iterator[Remark]:
    state, settings = move.target.state, move.config.clusters.get(move.target.name)
    assert state
    for pool in pools_of(state, settings.pool_label if settings else None).values():
        if _chooses(move.arriving, pool) and not _chooses(move.leaving, pool):
            yield from _obstacles(move.arriving, pool, state)


def _chooses(workload: Manifest, pool: Pool) -> bool:
    spec = dig(pod_template(workload), "spec", default={})
    terms = [each for term in node_terms(spec) for each in term.get("matchExpressions") or ()]
    return any(
        dig(spec, "nodeSelector", key) == pool.name
        or {"key": key, "operator": "In", "values": [pool.name]} in terms
        for key in pool.keys_naming_it()
    )


def _obstacles(workload: Manifest, pool: Pool, state: ClusterState) -> list[Remark]:
    ref, spec = ref_of(workload), dig(pod_template(workload), "spec", default={})
    pods = pods_of(state, workload)
    found = [*_owner(workload), *_volumes(workload, pods, pool, state), *_platform(spec, pods, pool, state)]
    if pool.nodes:
        found += (*_devices(spec, pool), *_labels(spec, pool))
    where = f"{ref} cannot move to the pool {pool.name}"
    unseen = sorted({"PersistentVolume", "PersistentVolumeClaim"} & state.unreadable.keys())
    text = f"{sorted_list(unseen)} could not be listed. Can the volumes of {ref} be mounted in {pool.name}?"
    return [
        *(Remark("red", rule, f"{where}: {reason}.") for rule, reason in dict.fromkeys(found)),
        *(
            [Remark("unknown", "pool-volume", text)]
            if unseen and any(claim_names(pod["spec"]) for pod in pods)
            else []
        ),
    ]


def _owner(workload: Manifest) -> Iterator[tuple[str, str]]:
    if owner_annotations(workload).pin == "true":
        yield "pinned", f"it is pinned by {PREFIX}pin"
    if name := dig(pod_template(workload), "spec", "nodeName"):
        yield "pinned", f"it names the node {name}"


def _volumes(
    workload: Manifest, pods: Sequence[Manifest], pool: Pool, state: ClusterState
) -> Iterator[tuple[str, str]]:
    for volume in volumes_of(workload) if not owner_annotations(workload).data else ():
        if "hostPath" in volume and not borrows_from_node(workload, volume):
            yield "pool-volume", f"it keeps data on its nodes, in {dig(volume, 'hostPath', 'path')}"
    shared = claim_names(dig(pod_template(workload), "spec", default={}))
    for name in sorted(shared.union(*(claim_names(pod["spec"]) for pod in pods))):
        claim = state.get(Ref("PersistentVolumeClaim", ref_of(workload).namespace, name))
        volume_name = str(dig(claim, "spec", "volumeName"))
        terms = dig(
            state.get(Ref("PersistentVolume", "", volume_name)),
            "spec",
            "nodeAffinity",
            "required",
            "nodeSelectorTerms",
        )
        if terms and pool.nodes and not any(matches_a_term(terms, node) for node in pool.nodes):
            wanted = [each for term in terms for each in term.get("matchExpressions") or ()]
            zones = [value for each in wanted if "zone" in each["key"] for value in each.get("values") or ()]
            place = (
                f"in the zone {sorted_list(zones)}, where the pool has no node"
                if zones
                else "local to its node"
            )
            yield "pool-volume", f"the volume of its claim {name} is {place}"
        elif claim and name in shared and _waits_for_itself(workload, claim, len(pods)):
            wait = "so the new pods would wait for the old ones, and those for them"
            yield "pool-volume", f"its claim {name} mounts on one node at a time, {wait}. Use `Recreate`"


def _waits_for_itself(workload: Manifest, claim: Manifest, pods: int) -> bool:
    return down_at_once(workload, pods) < pods and SHARED_ACCESS.isdisjoint(
        dig(claim, "spec", "accessModes", default=())
    )


def _devices(spec: Manifest, pool: Pool) -> Iterator[tuple[str, str]]:
    offered = {
        name
        for node in pool.nodes
        for name, count in amounts(dig(node, "status", "allocatable")).items()
        if count
    }
    wanted = {
        name for field in ("requests", "limits") for name, count in pod_request(spec, field).items() if count
    }
    if lacking := wanted.difference(offered, _ON_EVERY_NODE):
        yield "pool-device", f"none of its nodes has {sorted_list(lacking)}"


def _platform(
    spec: Manifest, pods: Sequence[Manifest], pool: Pool, state: ClusterState
) -> Iterator[tuple[str, str]]:
    """Its images are known to run where they run now, and where the workload says that they do."""
    hosts = [state.get(Ref("Node", "", str(dig(pod, "spec", "nodeName")))) for pod in pods]
    expressions = [each for term in node_terms(spec) for each in term.get("matchExpressions") or ()]
    others = [node for node in state.of("Node") if node not in pool.nodes] if not any(hosts) else []
    for key, noun in _PLATFORM.items():
        if dig(spec, "nodeSelector", key) or any(each["key"] == key for each in expressions):
            continue
        known = {labels_of(node).get(key) for node in (*hosts, *others) if node} - {None}
        if known and (new := pool.values_of(key) - known):
            yield (
                "pool-platform",
                (
                    f"the pool's {noun} is {sorted_list(new)}, and its images are only known to run on "
                    f"{sorted_list(known)}. If they run on both, say so with a node affinity on {key}"
                ),
            )


def _labels(spec: Manifest, pool: Pool) -> Iterator[tuple[str, str]]:
    if any(not node_selector(spec, node) and not node_affinity(spec, node) for node in pool.nodes):
        return
    selected = [
        {"key": key, "operator": "In", "values": [value]}
        for key, value in (spec.get("nodeSelector") or {}).items()
    ]
    wanted = [*selected, *(each for term in node_terms(spec) for each in term.get("matchExpressions") or ())]
    unmet = [
        each
        for each in wanted
        if not any(matches_a_term([{"matchExpressions": [each]}], node) for node in pool.nodes)
    ]
    nouns = {**_PLATFORM, ZONE: "zone"}
    needs = [
        " ".join([nouns.get(each["key"], each["key"]), each["operator"], *(each.get("values") or ())])
        for each in unmet
    ]
    yield (
        "pool-labels",
        f"it requires {sorted_list(needs) or 'several labels'}, and no node there has it",
    )
