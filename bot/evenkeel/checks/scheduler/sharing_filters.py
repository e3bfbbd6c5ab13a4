"""The filters for what a node's pods share: its host ports and its volumes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from evenkeel.checks.scheduler.fit import (
    THE_NODE,
    UNBOUNDED,
    Claim,
    Fit,
    HostPort,
    Limit,
    Pods,
    host_ports,
    index_of,
    node_of,
)
from evenkeel.graph.node_filters import Reason
from evenkeel.graph.pods import (
    SHARED_ACCESS,
    ZONE,
    matches_a_term,
)
from evenkeel.model.cache import cached, grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, ref_of
from evenkeel.model.wording import listed


def free_ports(fit: Fit, pods: Pods, state: ClusterState) -> None:
    if not pods.ports:
        return
    in_use = _ports_by_node(state)
    numbers = listed(sorted({number for _, _, number in pods.ports}))
    reason = Reason(f"have host port {numbers} taken", "use a Service instead of a host port")
    for node in list(fit.slots):
        fit.cap(node, 0 if ports_clash(pods.ports, in_use.get(node, ())) else 1, reason)


def ports_clash(ours: Iterable[HostPort], theirs: Sequence[HostPort]) -> bool:
    same_port = ((one[0], other[0]) for one in ours for other in theirs if one[1:] == other[1:])
    return any(address == other or "0.0.0.0" in (address, other) for address, other in same_port)


@cached
def _ports_by_node(state: ClusterState) -> dict[str, list[HostPort]]:
    found: dict[str, list[HostPort]] = defaultdict(list)
    for pod in chain.from_iterable(index_of(state).residents.values()):
        if ports := host_ports(pod["spec"]):
            found[node_of(pod)] += ports
    return dict(found)


def topology(fit: Fit, pods: Pods, _: ClusterState) -> None:
    for claim in pods.claims:
        nodes, terms = fit.index.nodes, claim.node_terms
        reaching = {name for name in nodes if all(matches_a_term(each, nodes[name]) for each in terms)}
        fit.keep(reaching, Reason(f"cannot reach the volume of {claim.name}", "add nodes in its zone"))
        if claim.made_early:
            zones = grouped(reaching, lambda node: fit.index.domain(node, ZONE))
            fit.volume_zones += map(frozenset, zones.values())


def access_modes(fit: Fit, pods: Pods, _: ClusterState) -> None:
    """The scheduler would part pods that share a ReadWriteOnce volume, but some would hang."""
    for claim in pods.claims:
        if claim.per_pod or not claim.access or SHARED_ACCESS & set(claim.access):
            continue
        residents = fit.index.residents.get(pods.namespace, ())
        users = {node_of(pod) for pod in residents if claim.name in _claim_names(pod)}
        fix = "give each replica its own claim"
        if "ReadWriteOncePod" in claim.access:
            reason = Reason(f"cannot share the claim {claim.name}, which serves one pod", fix)
            one_domain = dict.fromkeys(fit.slots, claim.name)
            fit.add_limit(Limit(reason, one_domain, counts={claim.name: len(users)}))
        elif users:
            fit.keep(users, Reason(f"are not where the claim {claim.name} is attached", fix))
        else:
            fit.anchors.append(THE_NODE)


def attach_limits(fit: Fit, pods: Pods, state: ClusterState) -> None:
    """Attachments become one more resource, so that competitors compete for them like for any other."""
    for driver in sorted({claim.driver for claim in pods.claims} - {""}):
        if not (limits := _limits(state).get(driver)):
            continue
        fit.keep(limits, Reason(f"do not run the driver {driver}", f"install {driver} on them"))
        claims = [claim for claim in pods.claims if claim.driver == driver]
        each, name = sum(claim.per_pod for claim in claims), attachments_of(driver)
        reason = Reason(f"are at their limit of {driver} volumes", "add nodes")
        attached, free = _attached(state), dict(fit.free)
        for node in list(fit.slots):
            there = attached.get((node, driver), set())
            shared = sum(not claim.per_pod and claim.volume not in there for claim in claims)
            left = limits[node] - len(there) - shared
            if each:
                fit.cap(node, left // each, reason)
            elif shared and left < 0:
                fit.cap(node, 0, reason)
            free[node] = free[node] | {name: left}
        if each:
            fit.free, fit.need[name] = free, each
        else:
            fit.spare[name] = min((free[node][name] for node in fit.slots), default=0)


def attachments_of(driver: str) -> str:
    return f"attachments/{driver}"


def claims_of_live_pod(pod: Manifest, state: ClusterState) -> Iterator[Claim]:
    """Only as far as attach limits need them: with the driver, and the volume or else the claim's name."""
    for name in _claim_names(pod):
        namespace = ref_of(pod).namespace
        claim = state.get(Ref("PersistentVolumeClaim", namespace, name))
        volume = dig(claim, "spec", "volumeName", default="")
        storage_class = Ref("StorageClass", "", dig(claim, "spec", "storageClassName", default=""))
        driver = dig(state.get(Ref("PersistentVolume", "", volume)), "spec", "csi", "driver")
        if driver := driver or dig(state.get(storage_class), "provisioner"):
            yield Claim(name, per_pod=False, driver=str(driver), volume=volume or f"{namespace}/{name}")


def _claim_names(pod: Manifest) -> Iterator[str]:
    for volume in pod["spec"].get("volumes") or ():
        if "ephemeral" in volume:
            yield f"{pod['metadata'].get('name')}-{volume.get('name')}"
        elif "persistentVolumeClaim" in volume:
            yield dig(volume, "persistentVolumeClaim", "claimName", default="")


@cached
def _limits(state: ClusterState) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for node in index_of(state).nodes:
        for driver in dig(state.get(Ref("CSINode", "", node)), "spec", "drivers", default=()):
            found[driver.get("name")][node] = dig(driver, "allocatable", "count", default=UNBOUNDED)
    return dict(found)


@cached
def _attached(state: ClusterState) -> dict[tuple[str, str], set[str]]:
    """By node and driver. A volume stays attached for a while after its pod has gone."""
    found = defaultdict(set)
    for pod in chain.from_iterable(index_of(state).residents.values()):
        for claim in claims_of_live_pod(pod, state):
            found[node_of(pod), claim.driver].add(claim.volume)
    for attachment in state.of("VolumeAttachment"):
        spec = dig(attachment, "spec", default={})
        if volume := dig(spec, "source", "persistentVolumeName"):
            found[spec.get("nodeName"), spec.get("attacher")].add(volume)
    return dict(found)
