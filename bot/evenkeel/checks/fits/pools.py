"""What ties a workload to its nodes, however much room others have: volumes, devices, labels, platform."""

from collections.abc import Iterable, Iterator
from itertools import product

from evenkeel.checks.data.stores import borrows_from_node, claims_of, mounting, stores_of, volumes_of
from evenkeel.checks.facts import needs_room, nodes_running, replaces, rolls_out, sees_target
from evenkeel.checks.rule import Remarks, ask, ask_if_unlisted, handover_rule, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import down_at_once
from evenkeel.checks.scheduler.context import HostContext, sees_room
from evenkeel.graph.cluster import Graph
from evenkeel.graph.node_filters import eligible_nodes, node_affinity, node_selector, rules_key
from evenkeel.graph.pods import (
    ON_EVERY_NODE,
    SHARED_ACCESS,
    ZONE,
    Resources,
    amounts,
    claim_names,
    matches_a_term,
    node_terms,
    pod_request,
)
from evenkeel.graph.pools import Pool, pools_of
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, owner_annotations
from evenkeel.model.cache import cached, grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, pod_spec, values_at
from evenkeel.model.selectors import expression_holds
from evenkeel.model.wording import counted, listed, sorted_list

_PLATFORM = {"kubernetes.io/arch": "architecture", "kubernetes.io/os": "operating system"}
_REPORTED_AS = {"kubernetes.io/arch": "architecture", "kubernetes.io/os": "operatingSystem"}


@handover_rule(replaces, sees_target, lambda move: move.changes_nodes, card="host")
def pool_suits_it(move: Handover) -> Remarks:
    graph, workload, settings = move.target, move.arriving, move.config.clusters.get(move.target.name)
    for pool in pools_of(graph.seen, settings.pool_label if settings else None).values():
        if not _chooses(workload, pool) or _chooses(move.leaving, pool):
            continue
        for rule, reason in (*_obstacles(graph, workload, pool), *_volumes(graph, workload, pool)):
            yield refuse(rule, f"{move.ref} cannot move to the pool {pool.name}: {reason}.")
        if any(claim_names(pod["spec"]) for pod in graph.pods_of(workload)):
            question = f"Can the volumes of {move.ref} be mounted in {pool.name}?"
            kinds = ("PersistentVolume", "PersistentVolumeClaim")
            yield from ask_if_unlisted("pool-volume", graph, kinds, question)


def _may_change_node(move: Handover) -> bool:
    return move.ref.kind != "DaemonSet" and bool(stores_of(move) and _other_nodes(move))


@cached
def _other_nodes(move: Handover) -> list[Manifest]:
    """Those that a new pod may start on, and that hold none of the running ones."""
    hosts = {dig(pod, "spec", "nodeName") for pod in move.target.pods_of(move.leaving)}
    nodes = eligible_nodes(pod_spec(move.arriving), move.target.seen) if hosts else ()
    return [each for each in nodes if each["metadata"]["name"] not in hosts]


@handover_rule(rolls_out, sees_target, _may_change_node)
def host_paths_follow_a_rollout(move: Handover) -> Remarks:
    """The scheduler knows nothing of a hostPath."""
    needed = (each.description for each in stores_of(move) if each.is_needed)
    if paths := sorted_list(each for each in needed if each.startswith("the hostPath")):
        text = f"The new pods of {move.ref} may start on other nodes of {move.target.name}, without {paths}."
        yield ask("data", f"{text} Can they do without its data?", f"on-node {paths}")


@handover_rule(rolls_out, sees_target, _may_change_node)
def claims_follow_a_rollout(move: Handover) -> Remarks:
    """The scheduler does not know where a claim is attached."""
    graph, count = move.target, len(move.target.pods_of(move.leaving))
    for ref in sorted(claims_of(move.arriving)) if down_at_once(move.arriving, count) < count else ():
        claim = graph.running(ref)
        bound = graph.running(Ref("PersistentVolume", "", str(dig(claim, "spec", "volumeName"))))
        terms = values_at(bound, "spec.nodeAffinity.required.nodeSelectorTerms")
        driver = graph.running(Ref("CSIDriver", "", str(dig(bound, "spec", "csi", "driver"))))
        attaches = dig(bound, "spec", "csi") and dig(driver, "spec", "attachRequired") is not False
        is_single = values_at(claim, "spec.accessModes") == ["ReadWriteOnce"] and attaches
        if is_single and any(not terms or matches_a_term(terms, node) for node in _other_nodes(move)):
            text = f"On {graph.name}, {ref} mounts on one node at a time, so a new pod of {move.ref} on"
            text += " another waits for the old one, and that for it. `Recreate` avoids that."
            yield ask("storage", f"{text} Go ahead as it is?", f"on-node {ref.name}")


def _requirements(spec: Manifest) -> list[Manifest]:
    """The node selector and every term of the required node affinity, as match expressions."""
    selected = dig(spec, "nodeSelector", default={}).items()
    terms = (each for term in node_terms(spec) for each in values_at(term, "matchExpressions"))
    return [*({"key": key, "operator": "In", "values": [value]} for key, value in selected), *terms]


def _chooses(workload: Manifest, pool: Pool) -> bool:
    choices = ({"key": key, "operator": "In", "values": [pool.name]} for key in pool.keys_naming_it())
    return any(each in _requirements(pod_spec(workload)) for each in choices)


def _obstacles(graph: Graph, workload: Manifest, pool: Pool) -> Iterator[tuple[str, str]]:
    """Each as a rule and a reason."""
    spec, required = pod_spec(workload), _requirements(pod_spec(workload))
    if owner_annotations(workload).pin == "true":
        yield "pinned", f"it is pinned by {PREFIX}pin"
    if name := spec.get("nodeName"):
        yield "pinned", f"it names the node {name}"
    # Its images are known to run where they run now, and where the workload says that they do.
    others = (node for node in graph.seen.of("Node") if node not in pool.nodes)
    hosts = nodes_running(graph, workload) or [*others]
    for key in sorted(_PLATFORM.keys() - {each["key"] for each in required}):
        known = {_platform(node, key) for node in hosts} - {""}
        if known and (new := sorted_list(pool.values_of(key) - known)):
            text = f"the pool's {_PLATFORM[key]} is {new}, and its images are only known to run on"
            text += f" {sorted_list(known)}. If they run on both, say so with a node affinity on {key}"
            yield "pool-platform", text
    if not pool.nodes:
        return
    offered = (amounts(dig(node, "status", "allocatable")) for node in pool.nodes)
    wanted = (pod_request(spec, field) for field in ("requests", "limits"))
    if lacking := sorted_list(_devices(wanted) - _devices(offered)):
        yield "pool-device", f"none of its nodes has {lacking}"
    if all(node_selector(spec, node) or node_affinity(spec, node) for node in pool.nodes):
        nouns = {**_PLATFORM, ZONE: "zone"}
        unmet = sorted_list(
            " ".join([nouns.get(each["key"]) or each["key"], each["operator"], *values_at(each, "values")])
            for each in required
            if not any(expression_holds(each, labels_of(node)) for node in pool.nodes)
        )
        yield "pool-labels", f"it requires {unmet or 'several labels'}, and no node there has it"


def _devices(resources: Iterable[Resources]) -> set[str]:
    return {name for each in resources for name, count in each.items() if count}.difference(ON_EVERY_NODE)


def _volumes(graph: Graph, workload: Manifest, pool: Pool) -> Iterator[tuple[str, str]]:
    for volume in volumes_of(workload) if not owner_annotations(workload).data else ():
        if "hostPath" in volume and not borrows_from_node(workload, volume):
            yield "pool-volume", f"it keeps data on its nodes, in {dig(volume, 'hostPath', 'path')}"
    pods, shared = graph.pods_of(workload), claims_of(workload)
    # Old and new pods hold these at the same time, unless all old ones stop first.
    contested = shared if down_at_once(workload, len(pods)) < len(pods) else ()
    for ref in sorted(shared.union(*map(claims_of, pods))):
        claim = graph.running(ref)
        bound = graph.running(Ref("PersistentVolume", "", str(dig(claim, "spec", "volumeName"))))
        terms = values_at(bound, "spec.nodeAffinity.required.nodeSelectorTerms")
        if terms and pool.nodes and not any(matches_a_term(terms, node) for node in pool.nodes):
            zonal = (e for term in terms for e in values_at(term, "matchExpressions") if "zone" in e["key"])
            zones = sorted_list(zone for each in zonal for zone in values_at(each, "values"))
            place = f"in the zone {zones}, where the pool has no node" if zones else "local to its node"
            yield "pool-volume", f"the volume of its claim {ref.name} is {place}"
        elif claim and ref in contested and SHARED_ACCESS.isdisjoint(values_at(claim, "spec.accessModes")):
            wait = "so the new pods would wait for the old ones, and those for them"
            yield "pool-volume", f"its claim {ref.name} mounts on one node at a time, {wait}. Use `Recreate`"


@host_rule(needs_room, sees_room)
def claim_can_be_shared(context: HostContext) -> Remarks:
    """The scheduler does not keep the users of a ReadWriteOnce claim together. Those elsewhere hang."""
    move, state = context.move, context.move.target.seen
    for pods, claim in ((each, claim) for each in context.pods for claim in each.claims):
        ref = Ref("PersistentVolumeClaim", pods.namespace, claim.name)
        is_new = move.arrives or ref not in claims_of(move.leaving) or move.had <= 1 < pods.replicas
        if claim.per_pod or claim.access != ("ReadWriteOnce",) or not is_new or pods.affinity_terms:
            continue
        # Workloads that move have shared the claim before, and a job that copies its data runs first.
        others = set() if move.crosses else mounting(move.target, ref).keys() - {pods.workload}
        is_shared = pods.replicas > 1 or others - move.target.gone
        attaches = dig(state.get(Ref("CSIDriver", "", claim.driver)), "spec", "attachRequired") is not False
        nodes = eligible_nodes(pods.spec, state)
        reaching = sum(all(matches_a_term(terms, node) for terms in claim.node_terms) for node in nodes)
        if is_shared and attaches and reaching > 1:
            text = f"On {move.target.name}, {ref} mounts on one node at a time, and nothing keeps the pods of"
            text += f" {pods.workload} on the same node as its other users. Will they start?"
            yield ask("storage", text, f"{claim.name} shared")


@host_rule(needs_room, sees_room)
def platform_is_known(context: HostContext) -> Remarks:
    """The scheduler does not read images. A pod may land on a platform that it has never run on."""
    for own, key in product(context.own, _PLATFORM):
        if not (proven := _proven(context.move, own.pods.spec, key)):
            continue
        platforms, slots = _nodes_by_platform(context.target.state, key), own.fit.slots.keys()
        foreign = {name: len(platforms[name] & slots) for name in platforms.keys() - proven}
        count, names = sum(foreign.values()), listed(sorted(name for name in foreign if foreign[name]))
        text = f"{own.pods.workload} is only known to run on {listed(sorted(proven))}, but could land on"
        text += f" {counted(count, f'{names} node')} of {context.target.name}."
        if key.endswith("/os") and 0 < count == len(slots):
            yield refuse("platform", f"{text} No other node suits it. Try another cluster.")
        elif count:
            question = f"Are its images built for {names}? If not, select {key} in the pod."
            yield ask("platform", f"{text} {question}", names)


def _proven(move: Handover, spec: Manifest, key: str) -> set[str]:
    """What the manifest names, or else what the pods run on now, or else could run on. Empty if not known."""
    naming = (each for each in _requirements(spec) if (each.get("key"), each.get("operator")) == (key, "In"))
    named = {str(value) for each in naming for value in values_at(each, "values")}
    if key.endswith("/os") and (name := dig(spec, "os", "name")):
        return {str(name)}
    if found := named or {_platform(node, key) for node in nodes_running(move.source, move.leaving)} - {""}:
        return found
    state, what = move.source.seen, ("eligible platforms", key, rules_key(spec))
    return state.remembered(what, lambda: {_platform(n, key) for n in eligible_nodes(spec, state)} - {""})


@cached
def _nodes_by_platform(state: ClusterState, key: str) -> dict[str, set[str]]:
    found = grouped(state.of("Node"), lambda node: _platform(node, key))
    return {name: {node["metadata"]["name"] for node in nodes} for name, nodes in found.items() if name}


def _platform(node: Manifest, key: str) -> str:
    return str(labels_of(node).get(key) or dig(node, "status", "nodeInfo", _REPORTED_AS[key], default=""))
