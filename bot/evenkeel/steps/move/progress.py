"""How far a merged move has come, and whether requests can reach it. What cannot be read is never done."""

from collections.abc import Iterable, Iterator, Sequence

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.addresses import records_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import installed_by, pods_of
from evenkeel.graph.references import is_entrance, services_behind
from evenkeel.graph.replicas import readiness
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    condition,
    dig,
    is_workload,
    ref_of,
    replicas_of,
    values_at,
)
from evenkeel.model.steps import MoveStep
from evenkeel.steps.draft import Draft
from evenkeel.steps.in_place import chart_objects
from evenkeel.steps.judging import graph_of
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.relocation import arrivals_of

_GATEWAY_API = "gateway.networking.k8s.io"


def observe_merged(ws: Workspace, step: MoveStep, merge: Merge) -> Progress:
    if reason := _overtaken(ws, step, merge):
        return Progress("skipped", reason)
    # A snapshot from before the copy started would show it as gone.
    state = ws.state_of(step.source) if step.withdrawal and step.stage == "remove" else None
    taken_at = state.taken_at if state and state.origin != "live" else None
    if taken_at and merge.merged_at and taken_at < merge.merged_at:
        return Progress("waiting", f"The snapshot of {step.source} is from before the merge.")
    progress = observe_move(ws, step, starting_tree(step, merge))
    if step.stage == "add" and progress.status == "completed":
        pairs = zip(step.ids, step.workloads, strict=True)
        arrivals = {merge.arrivals.get(*each) for each in pairs}
        arrivals.update(step.traffic.arrivals if step.traffic else ())
        if faults := " ".join(unreachable(ws, merge.today, step, sorted(arrivals))):
            return Progress("waiting", faults, arrived=True)
    return progress


def observe_move(ws: Workspace, step: MoveStep, before: Tree) -> Progress:
    arrivals, targets = arrivals_of(before, ws.config, step)
    leaves = step.stage != "add" and not step.source_lost
    fleet = ws.clusters([step.source, *targets] if leaves else targets)
    # Of the clusters that a scheduler may choose, the one that has come furthest counts.
    order = ("completed", "failed", "waiting")
    seen = ([readiness(name, fleet.states.get(name), each) for name in targets] for each in arrivals.values())
    reached = [min(some, key=lambda progress: order.index(progress.status)) for some in seen]
    arrived = all(progress.arrived for progress in reached)
    lingering = (_lingers(ws, before, step.source, ref) for ref in arrivals if leaves)
    # The stage that only removes says nothing of the target: a singleton stops before it starts there.
    pending = [] if step.stage == "remove" else [progress for progress in reached if not progress.arrived]
    if failed := [progress.detail for progress in pending if progress.status == "failed"]:
        return Progress("failed", " ".join(failed))
    unsettled = _nova_lags(ws, before, map(ref_of, arrivals.values()), targets)
    if waiting := [*(progress.detail for progress in pending), *filter(None, lingering), *unsettled]:
        return Progress("waiting", " ".join(waiting), arrived)
    if step.stage == "remove":
        return Progress("completed", f"Gone from {step.source}.", arrived)
    gone = f" and gone from {step.source}" if leaves else ""
    return Progress("completed", f"Ready on {step.target}{gone}.", arrived)


def _overtaken(ws: Workspace, step: MoveStep, merge: Merge) -> str:
    """Why the repo does not, or no longer, declare the move."""
    on_source, on_target = (delivery.declared(merge.today, ws.config, name) for name in step.cluster_names)
    for workload, move in zip(step.workloads, step.ids, strict=True):
        if step.stage != "add" and workload not in delivery.declared(merge.before, ws.config, step.source):
            return f"The merge did not take {workload} off {step.source}."
        if step.stage != "add" and workload in on_source:
            return f"The repo declares {workload} on {step.source} again."
        if step.stage != "remove" and (twin := merge.arrivals.get(move, workload)) not in on_target:
            return f"The repo does not declare {workload} on {step.target} any more."
        is_stopped = step.stage != "remove" and replicas_of(on_target[twin]) == 0
        if is_stopped and replicas_of(delivery.declared(merge.after, ws.config, step.target).get(twin)) != 0:
            return f"A later commit took all replicas from {workload} on {step.target}."
    return ""


def starting_tree(step: MoveStep, merge: Merge) -> Tree:
    """The last tree in which the source declared the workloads. They may have stopped stages ago."""
    return (merge.first if step.stage == "add" else merge).before


def _nova_lags(ws: Workspace, tree: Tree, workloads: Iterable[Ref], targets: list[str]) -> Iterator[str]:
    if ws.config.management_cluster is None:
        return
    for ref in (ref for ref in workloads if delivery.is_scheduled_by_nova(tree, ws.config, ref)):
        if (control_plane := ws.management()) is None:
            yield "Nova's control plane cannot be read."
        elif (cluster := delivery.scheduled_on(control_plane, ws.config, ref)) not in targets:
            yield f"Nova's label puts {ref} on {cluster or 'no cluster'}."


def _lingers(ws: Workspace, before: Tree, cluster: str, ref: Ref) -> str:
    state = ws.state_of(cluster)
    if state is None or {ref.kind_key, "Pod"} & state.unreadable.keys():
        return f"{cluster} cannot be read."
    # Pods that are still stopping outlive their workload, so only the chart says that they are the release's.
    parts = [
        each for part, each in chart_objects(before, ws.config, cluster, ref).items() if is_workload(part)
    ]
    parts += filter(None, [delivery.declared(before, ws.config, cluster).get(ref)])
    if state.get(ref) or any(pods_of(state, each) for each in parts):
        return f"{ref} is still on {cluster}."
    return ""


def unreachable(ws: Workspace, tree: Tree, move: MoveStep, arrivals: Sequence[Ref]) -> Iterator[str]:
    """Some controllers publish no address, so the target has to show only what the source shows."""
    source, target = (graph_of(ws, Draft.on(tree), name) for name in move.cluster_names)
    if (state := target.state) is None:
        return
    if not _broken_scalers(source, move.workloads):
        yield from (f"{each} is not ready on {target.name}." for each in _broken_scalers(target, arrivals))
    ours = _entrances(source, move.workloads)
    for ref, entrance in _entrances(target, arrivals).items():
        where = f"{ref} on {target.name}"
        peers = [each for each in ours if each.kind == ref.kind and source.running(each)]
        # external-dns makes no record without an address, unless an annotation names its target.
        is_weighted = ref.kind in ("Ingress", "Service") and any(
            each.weight is not None and f"{prefix}target" not in annotations_of(entrance)
            for prefix, each in records_of(entrance).items()
        )
        if not target.running(ref):
            if is_weighted or peers or not state.assumed_empty(ref.kind_key):
                yield f"{where} is not seen yet."
            continue
        needs_address = is_weighted or any(_has_address(source, each) for each in peers)
        if needs_address and not _has_address(target, ref):
            yield f"{where} has no address yet."
        if any(_is_accepted(source, each) for each in peers) and not _is_accepted(target, ref):
            yield f"{where} is not accepted by a Gateway."
        for name in values_at(entrance, "spec.tls.secretName"):
            secret = Ref("Secret", ref.namespace, str(name))
            if not _has_certificate(target, secret, source):
                yield f"{where} has no ready certificate in {secret}."
        for backend in sorted(services_behind(entrance)):
            # A route that is shared also names the Services of workloads that stay behind.
            is_due = target.declared(backend) or (source.running(backend) and not source.declared(backend))
            if is_due and not target.running(backend) and not state.assumed_empty("Service"):
                yield f"{where} leads to {backend}, which is not there."


def _parts(graph: Graph, workloads: Iterable[Ref]) -> Iterator[Manifest]:
    for workload in filter(None, map(graph.find, workloads)):
        yield from installed_by(graph.seen, ref_of(workload)) or [workload]


def _broken_scalers(graph: Graph, workloads: Iterable[Ref]) -> list[Ref]:
    """Where KEDA cannot reach a trigger, the workload looks ready at any size, even with no pod."""
    found = (
        graph.indexed(lambda catalog: catalog.autoscalers, ref_of(one)) for one in _parts(graph, workloads)
    )
    return [ref for some in found for ref in some if condition(graph.running(ref) or {}, "Ready") == "False"]


def _entrances(graph: Graph, workloads: Iterable[Ref]) -> dict[Ref, Manifest]:
    """The load balancers and routes that lead to them. Only those get an address of their own."""
    found: dict[Ref, Manifest] = {}
    for part in _parts(graph, workloads):
        for ref, service in graph.services_of(part).items():
            found |= {ref: service} if dig(service, "spec", "type") == "LoadBalancer" else {}
            found |= {route: each for route, each in graph.routes_to(ref).items() if is_entrance(each)}
    return found


def _is_accepted(graph: Graph, route: Ref) -> bool:
    parents = values_at(graph.running(route), "status.parents")
    return any(condition({"status": each}, "Accepted") == "True" for each in parents)


def _has_address(graph: Graph, entrance: Ref) -> bool:
    live = graph.running(entrance)
    gateways = (
        Ref("Gateway", dig(each, "namespace", default=entrance.namespace), dig(each, "name"), _GATEWAY_API)
        for each in dig(live, "spec", "parentRefs", default=())
    )
    through = (dig(graph.running(each), "status", "addresses") for each in gateways)
    return bool(dig(live, "status", "loadBalancer", "ingress")) or any(through)


def _has_certificate(target: Graph, secret: Ref, source: Graph) -> bool:
    if certificates := _certificates(target, secret):
        return all(condition(target.running(each) or {}, "Ready") == "True" for each in certificates)
    return bool(target.running(secret)) or not (source.running(secret) or _certificates(source, secret))


def _certificates(graph: Graph, secret: Ref) -> list[Ref]:
    return [
        ref
        for ref, each in graph.of_kinds("Certificate.cert-manager.io").items()
        if (ref.namespace, dig(each, "spec", "secretName")) == (secret.namespace, secret.name)
    ]
