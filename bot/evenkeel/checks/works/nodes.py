"""What a pod expects of its nodes, and the scheduler ignores: their set-up, devices, agents and kind."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from evenkeel.checks.accepted.pod_security import SYSCTLS, security_settings
from evenkeel.checks.data.stores import borrows_from_node, volumes_of
from evenkeel.checks.facts import new_parts, nodes_running, relocates, replaces, sees_target, starts
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.checks.scheduler.fit import host_ports
from evenkeel.checks.works.identity import has_own_identity
from evenkeel.graph.cluster import Graph
from evenkeel.graph.node_filters import eligible_nodes, node_affinity, node_selector
from evenkeel.graph.pods import pod_request
from evenkeel.graph.pools import is_virtual
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    labels_of,
    pod_spec,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_GRANTS_IDENTITY = re.compile(r"identity|kube2iam|kiam|\bnmi\b")
_USER_RANGE = "openshift.io/sa.scc.uid-range"
_NODE_ADDRESS = ("status.hostIP", "status.hostIPs", "spec.nodeName")
_ONLY_WATCHED = ("/", "/var", "/run", "/var/run", "/var/lib")
_METADATA_SERVER = "iam.gke.io/gke-metadata-server-enabled"
_NO_LOAD_BALANCER = "node.kubernetes.io/exclude-from-external-load-balancers"
_SPOT = {
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}
_SET_UP = {
    "seccompProfile.localhostProfile": "the profile",
    "appArmorProfile.localhostProfile": "the profile",
    "windowsOptions.gmsaCredentialSpecName": "the credential spec",
    "seLinuxOptions.type": "the SELinux type",
}
"""The fields of a security context that name something on the node."""


@handover_rule(lambda move: relocates(move) or not move.crosses, starts)
def nodes_are_set_up(move: Handover) -> Remarks:
    """Only other pods that use the same can show that."""
    needed = {each for twin in new_parts(move) for each in _expectations(twin)}
    needed = needed.difference(*map(_expectations, () if move.crosses or move.arrives else move.parts))
    running = move.target.live.workloads.values() if needed else ()
    ready = (each for each in running if dig(each, "status", "readyReplicas"))
    if names := sorted_list(needed.difference(*map(_expectations, ready))):
        text = f"{move.ref} needs {names}, which nothing that runs on {move.target.name} has."
        yield ask("node-bound", f"{text} Is that cluster set up for it?", names)


def _expectations(workload: Manifest) -> Iterator[str]:
    spec = pod_spec(workload)
    for path, what in _SET_UP.items():
        yield from (f"{what} {name}" for name in security_settings(spec, path) if name)
    yield from (f"the sysctl {name}" for name in {*security_settings(spec, "sysctls.name")} - SYSCTLS.keys())
    for key, value in annotations_of(pod_template(workload) or {}).items():
        if "security" in key and str(value).startswith("localhost/"):
            yield f"the profile {value.removeprefix('localhost/')}"
    yield from (f"the readiness gate {name}" for name in values_at(spec, "readinessGates.conditionType"))
    servers = values_at(spec, "dnsConfig.nameservers")
    yield from (f"the name server {each}" for each in servers if str(each).startswith("169.254."))


def _leaves_its_nodes(move: Handover) -> bool:
    if not move.replaces or not move.changes_nodes:
        return relocates(move)
    spec, hosts = pod_spec(move.arriving), nodes_running(move.source, move.leaving)
    return any(node_selector(spec, node) or node_affinity(spec, node) for node in hosts)


@handover_rule(starts, _leaves_its_nodes)
def works_on_the_node(move: Handover) -> Remarks:
    """Such a pod is there for its node's network, processes or devices. `exposure` asks about host ports."""
    for twin in new_parts(move):
        spec = pod_spec(twin)
        used = [*filter(spec.get, ("hostPID", "hostIPC"))]
        used += ["hostNetwork"] if spec.get("hostNetwork") and not host_ports(spec) else []
        used += ["host ports"] if move.replaces and host_ports(spec) else []
        used += ["privileged"] if any(values_at(spec, "containers.securityContext.privileged")) else []
        if names := sorted_list(used):
            text = f"{ref_of(twin)} reaches into its node ({names}). Do its new nodes on {move.target.name}"
            yield ask("node-bound", f"{text} have what it finds there today?", names)


@handover_rule(relocates, sees_target)
def user_is_in_range(move: Handover) -> Remarks:
    """OpenShift gives each namespace of each cluster a range of its own, and refuses a user outside it."""
    for part, twin in move.twins:
        ours, theirs = _user_range(move.source, part), _user_range(move.target, twin)
        ids = (each for key in ("runAsUser", "fsGroup") for each in security_settings(pod_spec(twin), key))
        if ours and (outside := sorted_list(each for each in ids if each in ours and each not in theirs)):
            text = f"{move.ref} runs as {outside}, from its namespace's range on {move.source.name}."
            yield ask("node-bound", f"{text} Will {move.target.name} admit that?", outside)


def _user_range(graph: Graph, workload: Manifest) -> range:
    namespace = graph.running(Ref("Namespace", "", ref_of(workload).namespace)) or {}
    start, _, size = annotations_of(namespace).get(_USER_RANGE, "").partition("/")
    return range(int(start), int(start) + int(size)) if start.isdecimal() and size.isdecimal() else range(0)


@handover_rule(lambda move: move.changes_nodes, card="evacuation")
def devices(move: Handover) -> Remarks:
    """Hardware and files of the old nodes, which the new ones may not have."""
    specs = [pod_spec(part) for part in move.parts]
    volumes = (each for part in move.parts for each in volumes_of(part) if borrows_from_node(part, each))
    paths = [str(dig(each, "hostPath", "path")) for each in volumes]
    following = [agent for agent, follows in _daemon_sets(move) if follows] if paths and move.replaces else []
    tied = [f"the hostPath {path}" for path in paths if not any(_mounts(each, path) for each in following)]
    claims = (name for spec in specs for name in values_at(spec, "resourceClaims.resourceClaimName"))
    if tied := tied + [f"the ResourceClaim {name}" for name in claims]:
        there = "its new nodes" if move.replaces else f"the nodes of {move.target.name}"
        text = f"{move.ref} uses {sorted_list(tied)} on the nodes of {move.source.name}."
        yield ask("node-bound", f"{text} Do {there} offer the same?", sorted_list(tied, most=100))
    # The scheduler counts these, so others like them were found.
    resources = (name for spec in specs for name in pod_request(spec) | pod_request(spec, "limits"))
    if move.crosses and move.stop and (names := sorted_list(name for name in resources if "/" in name)):
        text = f"{move.ref} gives up its {names} on {move.source.name}, and what it holds on them."
        yield Remark("risk", "devices", text)


@handover_rule(relocates, sees_target, lambda move: any(map(_reads_node_address, new_parts(move))))
def node_agents(move: Handover) -> Remarks:
    ours, theirs = _agents_by_port(move.source), _agents_by_port(move.target)
    if missing := sorted_list(ours[port] for port in ours.keys() - theirs.keys()):
        text = f"{move.ref} is given its node's address, and {move.target.name} has no agent like {missing}."
        yield ask("node-agent", f"{text} Does it do without?", missing)


def _agents_by_port(graph: Graph) -> dict[int, Ref]:
    """DaemonSets by the ports that they open on each node. Those of the system differ between providers."""
    agents = ((ref, each) for ref, each in graph.live.of_kinds("DaemonSet") if ref.namespace != "kube-system")
    return {port: ref for ref, each in agents for _, _, port in host_ports(pod_spec(each))}


def _reads_node_address(workload: Manifest) -> bool:
    variables = values_at(pod_spec(workload), "initContainers.env", "containers.env")
    return any(dig(each, "valueFrom", "fieldRef", "fieldPath") in _NODE_ADDRESS for each in variables)


@handover_rule(replaces, sees_target, lambda move: move.changes_nodes)
def agents_follow(move: Handover) -> Remarks:
    """A pod reaches a DaemonSet through its node's address, a folder, a volume driver or its identity."""
    workload = move.arriving
    drivers = values_at(pod_spec(workload), "volumes.csi.driver")

    def is_used(agent: Manifest) -> bool:
        return bool(
            (_reads_node_address(workload) and host_ports(pod_spec(agent)))
            or any(_mounts(agent, path) for path in _host_paths(workload))
            or any(str(driver) in path for driver in drivers for path in _host_paths(agent))
            or (_GRANTS_IDENTITY.search(ref_of(agent).name) and has_own_identity(move.target, workload))
        )

    staying = (agent for agent, follows in _daemon_sets(move) if not follows)
    if names := sorted_list(map(ref_of, filter(is_used, staying))):
        text = f"{move.ref} uses {names} on its nodes today, and that does not run on all of its new nodes."
        yield ask("node-agent", f"{text} Does it do without?", names)


def _daemon_sets(move: Handover) -> list[tuple[Manifest, bool]]:
    """Those on the old pods' nodes, each with whether it suits all nodes of the new ones."""

    def nodes_of(workload: Manifest) -> set[str]:
        return {ref_of(node).name for node in eligible_nodes(pod_spec(workload), move.target.seen)}

    old = {ref_of(node).name for node in nodes_running(move.target, move.leaving)} or nodes_of(move.leaving)
    new, agents = nodes_of(move.arriving), move.target.of_kinds("DaemonSet").values()
    return [(each, bool(new) and new <= its) for each in agents if old & (its := nodes_of(each))]


def _host_paths(workload: Manifest) -> list[str]:
    return [str(path) for path in values_at(pod_spec(workload), "volumes.hostPath.path") if path]


def _mounts(agent: Manifest, path: str) -> bool:
    """Whether it has a folder above or below the path. One that mounts all of `/var` only watches that."""
    pairs = (sorted((PurePosixPath(each), PurePosixPath(path))) for each in _host_paths(agent))
    return any(inner.is_relative_to(outer) and str(outer) not in _ONLY_WATCHED for outer, inner in pairs)


@handover_rule(starts, lambda move: move.changes_nodes)
def nodes_are_alike(move: Handover) -> Remarks:
    source, target = move.source, move.target
    for part, twin in move.twins:
        old_spec, new_spec = dig(template_of(part, source), "spec"), dig(template_of(twin, target), "spec")
        for has, effect in _traits(move, twin) if old_spec and new_spec else ():
            # Most clusters have no such node, and are not searched again.
            if _any_node(target.seen, has) and any(map(has, eligible_nodes(new_spec, target.seen))):
                hosts = nodes_running(source, part) or eligible_nodes(old_spec, source.seen)
                if hosts and not any(map(has, hosts)):
                    text = f"{ref_of(twin)} could newly land on nodes of {target.name} that {effect}."
                    yield ask("node-differs", f"{text} Does it work there?", effect)


def _traits(move: Handover, workload: Manifest) -> Iterator[tuple[Callable[[Manifest], bool], str]]:
    """What a node may have that matters to this workload, and what follows from it."""
    yield is_virtual, "are virtual, with no DaemonSets and few kinds of volume"
    if move.replaces:
        yield _is_spot, "are spot instances, which the cloud may take back at any time"
        yield _has_metadata, "run GKE's metadata server, so that it no longer acts as its node's account"
    if has_own_identity(move.target, workload):
        yield _lacks_metadata, "do not run GKE's metadata server, which grants its Google identity"
    if names := sorted_list(
        ref
        for ref, each in move.target.services_of(workload).items()
        if values_at(each, "spec.type", "spec.externalTrafficPolicy") == ["LoadBalancer", "Local"]
    ):
        yield _is_excluded, f"are excluded from load balancers, while {names} sends only to nodes that run it"


@cached
def _any_node(state: ClusterState, has: Callable[[Manifest], bool]) -> bool:
    return any(map(has, state.of("Node")))


def _is_spot(node: Manifest) -> bool:
    return not _SPOT.isdisjoint(labels_of(node).items())


def _has_metadata(node: Manifest) -> bool:
    return labels_of(node).get(_METADATA_SERVER) == "true"


def _lacks_metadata(node: Manifest) -> bool:
    return "cloud.google.com/gke-nodepool" in labels_of(node) and not _has_metadata(node)


def _is_excluded(node: Manifest) -> bool:
    return _NO_LOAD_BALANCER in labels_of(node)
