"""What a pod expects that its nodes were set up for. Only other pods that use it can show that."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from evenkeel.checks.accepted.pod_security import SYSCTLS
from evenkeel.checks.data.stores import borrows_from_node, volumes_of
from evenkeel.checks.rule import handover_rule, relocates, replaces, sees_target
from evenkeel.checks.scheduler.fit import host_ports
from evenkeel.checks.scheduler.node_filters import eligible_nodes
from evenkeel.checks.works.node_traits import has_own_identity
from evenkeel.checks.works.surroundings import reads_node_address
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_GRANTS_IDENTITY = re.compile(r"identity|kube2iam|kiam|\bnmi\b")
_USER_RANGE = "openshift.io/sa.scc.uid-range"


@handover_rule(relocates, sees_target)
def nodes_are_set_up(move: Handover) -> Iterator[Remark]:
    if move.has_arrived or not (needed := {each for _, twin in move.twins for each in _expectations(twin)}):
        return
    running = move.target.live.workloads.values()
    ready = (each for each in running if dig(each, "status", "readyReplicas"))
    if names := sorted_list(needed - {each for workload in ready for each in _expectations(workload)}):
        text = f"{move.ref} needs {names}, which nothing that runs on {move.target.name} has."
        yield Remark("unknown", "node-bound", f"{text} Is that cluster set up for it?", names)


@handover_rule(relocates, sees_target)
def works_on_the_node(move: Handover) -> Iterator[Remark]:
    """Such a pod is there for its node's network, processes or devices. Host ports are an entrance."""
    for _, twin in move.twins if not move.has_arrived else ():
        spec = dig(pod_template(twin), "spec", default={})
        used = [
            field
            for field in ("hostNetwork", "hostPID", "hostIPC")
            if spec.get(field) and not host_ports(spec)
        ]
        used += [
            "privileged"
            for each in spec.get("containers") or ()
            if dig(each, "securityContext", "privileged")
        ]
        if names := sorted_list(used):
            text = f"{ref_of(twin)} reaches into its node ({names}). Do the nodes of {move.target.name}"
            yield Remark("unknown", "node-bound", f"{text} have what it finds there today?", names)


@handover_rule(relocates, sees_target)
def user_is_in_range(move: Handover) -> Iterator[Remark]:
    """OpenShift gives each namespace of each cluster a range of its own, and refuses a user outside it."""
    for part, twin in move.twins:
        ours, theirs = (
            _user_range(objects.running(Ref("Namespace", "", ref_of(each).namespace)))
            for objects, each in ((move.source, part), (move.target, twin))
        )
        ids = (each.get(field) for each in _security_contexts(twin) for field in ("runAsUser", "fsGroup"))
        if ours and (outside := sorted_list(each for each in ids if each in ours and each not in theirs)):
            text = f"{move.ref} runs as {outside}, from its namespace's range on {move.source.name}."
            yield Remark("unknown", "node-bound", f"{text} Will {move.target.name} admit that?", outside)


def _user_range(namespace: Manifest | None) -> range:
    start, _, size = annotations_of(namespace or {}).get(_USER_RANGE, "").partition("/")
    return range(int(start), int(start) + int(size)) if start.isdecimal() and size.isdecimal() else range(0)


def _security_contexts(workload: Manifest) -> list[Manifest]:
    spec = dig(pod_template(workload), "spec", default={})
    return [context for each in (spec, *containers_of(spec)) if (context := each.get("securityContext"))]


def _expectations(workload: Manifest) -> Iterator[str]:
    template = pod_template(workload) or {}
    for context in _security_contexts(workload):
        for field in ("seccompProfile", "appArmorProfile"):
            if profile := dig(context, field, "localhostProfile"):
                yield f"the profile {profile}"
        names = (dig(each, "name") for each in context.get("sysctls") or ())
        yield from (f"the sysctl {name}" for name in names if name not in SYSCTLS)
        if account := dig(context, "windowsOptions", "gmsaCredentialSpecName"):
            yield f"the credential spec {account}"
        if kind := dig(context, "seLinuxOptions", "type"):
            yield f"the SELinux type {kind}"
    for key, value in annotations_of(template).items():
        if "security" in key and str(value).startswith("localhost/"):
            yield f"the profile {value.removeprefix('localhost/')}"
    for gate in dig(template, "spec", "readinessGates", default=()):
        yield f"the readiness gate {dig(gate, 'conditionType')}"
    for server in dig(template, "spec", "dnsConfig", "nameservers", default=()):
        if str(server).startswith("169.254."):
            yield f"the name server {server}"


@handover_rule(lambda move: move.changes_nodes, card="evacuation")
def devices(move: Handover) -> Iterator[Remark]:
    """Hardware and files of the old nodes, which the new ones may not have."""
    specs = [dig(pod_template(part), "spec", default={}) for part in move.parts]
    volumes = ((part, volume) for part in move.parts for volume in volumes_of(part) if "hostPath" in volume)
    paths = [
        str(dig(volume, "hostPath", "path")) for part, volume in volumes if borrows_from_node(part, volume)
    ]
    tied = [f"the hostPath {path}" for path in paths if not (move.replaces and _agent_follows(move, path))]
    claims = (dig(claim, "resourceClaimName") for spec in specs for claim in spec.get("resourceClaims") or ())
    tied += [f"the ResourceClaim {name}" for name in claims if name]
    there = "its new nodes" if move.replaces else f"the nodes of {move.target.name}"
    if tied:
        text = f"{move.ref} uses {sorted_list(tied)} on the nodes of {move.source.name}."
        yield Remark(
            "unknown", "node-bound", f"{text} Do {there} offer the same?", sorted_list(tied, most=100)
        )
    # The scheduler counts these, so others like them were found.
    counted = [
        name
        for spec in specs
        for container in containers_of(spec)
        for field in ("requests", "limits")
        for name in dig(container, "resources", field, default=())
        if "/" in name
    ]
    if counted and move.crosses and move.stop:
        names = sorted_list(counted)
        text = f"{move.ref} gives up its {names} on {move.source.name}, and what it holds on them."
        yield Remark("risk", "devices", text)


@handover_rule(replaces, sees_target, lambda move: move.changes_nodes)
def agents_follow(move: Handover) -> Iterator[Remark]:
    """A pod reaches a DaemonSet through its node's address, a folder, a volume driver or its identity."""
    spec = dig(pod_template(move.arriving), "spec", default={})
    paths = _host_paths(move.arriving)
    drivers = {str(dig(each, "csi", "driver")) for each in volumes_of(move.arriving) if "csi" in each}

    def is_used(agent: Manifest) -> bool:
        its = _host_paths(agent)
        return bool(
            (reads_node_address(spec) and host_ports(dig(pod_template(agent), "spec", default={})))
            or any(_share_a_folder(ours, theirs) for ours in paths for theirs in its)
            or any(driver in path for driver in drivers for path in its)
            or (_GRANTS_IDENTITY.search(ref_of(agent).name) and has_own_identity(move.target, move.arriving))
        )

    agents = _agents(move)
    if names := sorted_list(
        ref for ref, (agent, follows) in agents.items() if not follows and is_used(agent)
    ):
        text = f"{move.ref} uses {names} on its nodes today, and that does not run on all of its new nodes."
        yield Remark("unknown", "node-agent", f"{text} Does it do without?", names)


def _agents(move: Handover) -> dict[Ref, tuple[Manifest, bool]]:
    """The DaemonSets on the old pods' nodes, each with whether it suits all nodes of the new ones."""
    state = move.target.state
    if state is None:
        return {}

    def nodes_of(workload: Manifest) -> set[str]:
        spec = dig(pod_template(workload), "spec", default={})
        return {ref_of(node).name for node in eligible_nodes(spec, state)}

    old = {dig(pod, "spec", "nodeName") for pod in pods_of(state, move.leaving)} or nodes_of(move.leaving)
    new, agents = nodes_of(move.arriving), move.target.of_kinds("DaemonSet").items()
    return {ref: (each, bool(new) and new <= its) for ref, each in agents if old & (its := nodes_of(each))}


def _agent_follows(move: Handover, path: str) -> bool:
    sharing = (
        follows
        for agent, follows in _agents(move).values()
        if any(_share_a_folder(path, each) for each in _host_paths(agent))
    )
    return any(sharing)


def _host_paths(workload: Manifest) -> list[str]:
    return [str(path) for each in volumes_of(workload) if (path := dig(each, "hostPath", "path"))]


def _share_a_folder(one: str, other: str) -> bool:
    """An agent that mounts `/`, `/var` or `/var/run` only watches what is there."""
    shorter, longer = sorted((PurePosixPath(one), PurePosixPath(other)), key=lambda path: len(path.parts))
    return longer.is_relative_to(shorter) and str(shorter) not in (
        "/",
        "/var",
        "/run",
        "/var/run",
        "/var/lib",
    )
