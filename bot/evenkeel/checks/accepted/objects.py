"""What the API server will say to the objects of a transition, and whether their names are free."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from evenkeel.apiserver.kept import BINDING, POLICY
from evenkeel.apiserver.review import newly_refused, review
from evenkeel.apiserver.server import ApiServer
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import (
    arrives,
    companions,
    new_objects,
    new_parts,
    relocates,
    sees_target,
    starts,
    without_companions,
)
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.checks.scheduler.context import HostContext, earlier_starts
from evenkeel.checks.scheduler.target import Target, stays_on_hub
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import SUMMARY, digests_of
from evenkeel.graph.ownership import is_remote_release
from evenkeel.graph.references import fields_of
from evenkeel.graph.shapes import faults_in
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, pod_template, ref_of, values_at
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed, sorted_list

_SHARED_KINDS = ("Namespace", "ServiceAccount", "CustomResourceDefinition")
_SIDECAR = "initContainers.restartPolicy"
_SINCE = {
    "timeZone": 25,
    "podFailurePolicy": 26,
    **dict.fromkeys(("minDomains", "matchLabelKeys", "unhealthyPodEvictionPolicy"), 27),
    **dict.fromkeys((_SIDECAR, "backoffLimitPerIndex"), 29),
    **dict.fromkeys(("appArmorProfile", "sleep"), 30),
    **dict.fromkeys(("mismatchLabelKeys", "trafficDistribution", "successPolicy"), 31),
    **dict.fromkeys(("hostUsers", "resizePolicy", "supplementalGroupsPolicy"), 33),
}
"""The minor version from which each field is on by default. An older server drops or refuses it."""


@cluster_rule(card="host")
def objects_are_accepted(cluster: ChangedCluster) -> Impacts:
    if cluster.graph.is_lost:
        return
    server, graphs = ApiServer(cluster.graph), cluster.transition.before.values()
    changes = cluster.transition.changes[cluster.name]
    if any(is_remote_release(each.after or each.before or {}) for each in changes):
        changes = [each for each in changes if not stays_on_hub(each.ref, each.after or each.before or {})]
    for change in changes:
        copies = (each.declared(change.ref) for each in graphs if each.running(change.ref))
        for remark in review(server, change, next(filter(None, copies), None)):
            # The controller that reads a sync has brought its CRD, whether or not a List shows it.
            if not (change.only_delivers and remark.rule == "api" and server.state.apis is None):
                yield Impact(change.ref, remark)
    written = [each.ref for each in changes if each.after]
    for remark in newly_refused(ApiServer(cluster.before), server, written):
        yield Impact(written[0], remark)
    if written and (hidden := [kind for kind in (POLICY, BINDING) if kind in server.state.unreadable]):
        text = f"{listed(hidden)} could not be listed on {cluster.name}. Do its policies allow the change?"
        yield Impact(written[0], ask("admission-policy", text, "unreadable"))


def malformed(move: Handover) -> Remarks:
    """The judge asks this first, so that every other rule can rely on the shape of a pod template."""
    is_chart = move.installs is not None and move.ref.kind == "HelmRelease"
    cause = f"the values of {ref_of(move.arriving)}" if is_chart else "the manifest"
    for part in new_parts(move) if is_chart else [move.arriving]:
        template = template_of(part, move.target)
        if template and is_workload(ref_of(part)) and (faults := faults_in(template, part)):
            text = f"{move.target.name} would refuse {ref_of(part)} as invalid: {listed(faults, most=3)}."
            yield refuse("invalid-pod", f"{text} Correct {cause}.")


@host_rule(starts)
def pods_are_admitted(context: HostContext) -> Remarks:
    return (remark for pods in context.pods for remark in pods.remarks)


@handover_rule(relocates, sees_target)
def fields_are_known(move: Handover) -> Remarks:
    source, target = _minor_version(move.source), _minor_version(move.target)
    if not target or 0 < source <= target:
        return
    built_in = (each for each in (*new_parts(move), *companions(move).values()) if not ref_of(each).group)
    if names := sorted_list(key for each in built_in for key in _fields(each) if _SINCE.get(key, 0) > target):
        text = f"{move.ref} uses {names}, which Kubernetes 1.{target} on {move.target.name} does not have."
        yield ask("api", f"{text} Will it work without?", names)


def _minor_version(graph: Graph) -> int:
    return int(found[1]) if (found := re.match(r"v?1\.(\d{1,3})", graph.seen.version or "")) else 0


def _fields(manifest: Manifest) -> Iterator[str]:
    if manifest.get("kind") != "HelmRelease":
        yield from (key for key, _ in fields_of(manifest.get("spec")))
    starters = dig(pod_template(manifest), "spec", "initContainers", default=())
    yield from (_SIDECAR for each in starters if dig(each, "restartPolicy"))


@handover_rule(relocates, sees_target)
def address_families(move: Handover) -> Remarks:
    """The families of a cluster's Services show which it has."""
    needed = _families(each for ref, each in companions(move).items() if ref.kind_key == "Service")
    served = _families(move.target.seen.of("Service") if needed else ())
    if served and (names := sorted_list(needed - served)):
        text = f"A Service of {move.ref} needs {names}, and none on {move.target.name} has such an address."
        yield ask("api", f"{text} Does that cluster offer them?", names)


def _families(services: Iterable[Manifest]) -> set[str]:
    stated = {one for each in services for one in values_at(each, "spec.ipFamilies", "spec.ipFamilyPolicy")}
    return {each for each in ("IPv4", "IPv6") if stated & {each, "RequireDualStack"}}


@host_rule(arrives)
def names_are_free(context: HostContext) -> Remarks:
    """Applying over an object that is there would change somebody else's."""
    move, target = context.move, context.target
    for ref, new in new_objects(context).items():
        is_anothers = is_workload(ref) and ref != context.workload
        if ref.kind in _SHARED_KINDS or is_anothers or not (live := target.live(ref) or _pod_of(ref, target)):
            continue
        there = f"{target.name} already has {ref}"
        if not is_workload(ref) and ref.kind != "Secret" and _has_content(live, new):
            text = f"{there}, with the same content. The repo will now manage it."
            yield Remark("note", "name-clash", text)
        elif is_workload(ref) or ref.kind == "Service":
            text = f"{there}, which the move would replace. Remove or rename one of them."
            yield refuse("name-clash", text, "live")
        else:
            yield ask("name-clash", f"{there}, which may differ. May the move overwrite it?", str(ref))
    for layer in move.target.layers:
        for other in layer.starts_by_workload.get(context.workload, ()):
            if other.arrives and other.source.name != move.source.name:
                text = f"Another move brings {context.workload} to {target.name}, from {other.source.name}."
                yield refuse("name-clash", f"{text} Abort one of the two.")


def _pod_of(ref: Ref, target: Target) -> Manifest | None:
    """A kubectl List may show a workload only by its pods."""
    is_left_out = is_workload(ref) and target.state.assumed_empty(ref.kind)
    return target.graph.live.workloads.get(ref) if is_left_out else None


def _has_content(live: Manifest, new: Manifest) -> bool:
    """Of a ConfigMap that was read from a cluster, only digests are left."""
    if new.get("kind") == "ConfigMap" and SUMMARY in live:
        return digests_of(new).items() <= digests_of(live).items()
    content = new.keys() - {"apiVersion", "metadata", "status"}
    return all(_is_part_of(new[key], live.get(key)) for key in content)


def _is_part_of(declared: Any, live: Any) -> bool:
    """The API server adds defaults, so a live object may say more than the same one in the repo."""
    if isinstance(declared, dict) and isinstance(live, dict):
        return all(_is_part_of(value, live.get(key)) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        return len(declared) == len(live) and all(map(_is_part_of, declared, live))
    return bool(declared == live)


@host_rule(arrives)
def node_ports_are_free(context: HostContext) -> Remarks:
    target = context.target
    for ref, new in new_objects(context).items():
        if ref.kind_key != "Service" or not (ports := _node_ports(new)):
            continue
        target.consulted.add("Service")
        promised = [each for move in earlier_starts(context.move) for each in move.added.values()]
        yield from _port_clashes(target.name, ref, ports, (*target.state.of("Service"), *promised))


@cluster_rule()
def edited_node_ports_are_free(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in without_companions(cluster).items():
        if ports := _node_ports(new) - _node_ports(old):
            others = (*cluster.graph.seen.of("Service"), *cluster.written.values())
            clashes = _port_clashes(cluster.name, ref, ports, others, cluster.removed)
            yield from (Impact(ref, each) for each in clashes)


def _port_clashes(
    cluster: str, ref: Ref, ports: set[str], others: Iterable[Manifest], going: Container[Ref] = ()
) -> Remarks:
    for other in others:
        if (taken := ports & _node_ports(other)) and ref_of(other) != ref:
            text = f"{ref} asks for node port {min(taken)}, which {ref_of(other)} holds on {cluster}."
            if ref_of(other) in going:
                yield ask("name-clash", f"{text} Will the sync delete that first?", f"{ref} node port")
            else:
                yield refuse("name-clash", f"{text} Choose another, or leave `nodePort` out.")


def _node_ports(service: Manifest) -> set[str]:
    ports = values_at(service, "spec.ports.nodePort") if service.get("kind") == "Service" else ()
    return {str(port) for port in ports if port}
