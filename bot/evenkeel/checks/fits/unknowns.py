"""What these checks cannot model is asked about, so that it never passes unseen."""

import re

from evenkeel.checks.facts import arrives, crosses, needs_room, new_objects, new_parts, starts
from evenkeel.checks.rule import (
    Remarks,
    ask,
    ask_if_unlisted,
    handover_rule,
    host_rule,
)
from evenkeel.checks.scheduler.arrivals import autoscaler_of
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.pod_filters import selects
from evenkeel.graph.cluster import Graph
from evenkeel.graph.differences import differences
from evenkeel.graph.ownership import owner_of
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.references import fields_of
from evenkeel.graph.replicas import HPA
from evenkeel.graph.shapes import unknown_fields
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    dig,
    entry_of,
    is_workload,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, listed, sorted_list

_HOLD_CONTAINERS = ("containers", "container", "script", "steps")


@host_rule(starts)
def pods_are_known(context: HostContext) -> Remarks:
    move, target, workload = context.move, context.target, context.workload
    if workload.kind == "HelmRelease" and move.replaces:
        text = f"{workload} changes on {target.name}, and its chart is not rendered ({move.chart.unread})."
        yield ask("helm-release", f"{text} Will its new pods fit and work?", _settings(move))
    elif workload.kind == "HelmRelease" and move.installs is None:
        yield from _release(context)
    elif move.needs_room:
        judged = _counted(context)
        yield from (_unplaced(ref, target.name) for ref in map(ref_of, new_parts(move)) if ref not in judged)
    for ref, manifest in new_objects(context).items():
        is_custom = ref.group and ref != workload and not is_workload(ref)
        if is_custom and (ref in _custom_owners(move.source.seen) or embeds_containers(manifest)):
            yield _unplaced(ref, target.name)


def _counted(context: HostContext) -> set[Ref]:
    return {pods.workload for pods in context.pods if not entry_of(pods.manifest).uncounted}


def _release(context: HostContext) -> Remarks:
    move, source, target, workload = context.move, context.move.source, context.target.name, context.workload
    if not (judged := _counted(context)):
        text = f"{workload} can only be judged from its live pods, and none were found on {source.name}."
        yield ask("helm-release", f"{text} Can {target} host the chart?")
        return
    count = counted(sum(pods.replicas for pods in context.pods), "live pod")
    text = f"{workload} is judged from its {count} on {source.name}. The chart is not rendered"
    text += f" ({move.chart.unread})" if move.chart.unread else ""
    yield ask("helm-release", f"{text}. Does {target} have all else that it needs?", "unread")
    yield from (_unplaced(ref, target) for ref in map(ref_of, move.parts) if ref not in judged)
    old, new = (dig(each, "spec", default={}) for each in (move.leaving, move.arriving))
    if any(old.get(key) != new.get(key) for key in {*old, *new} - {"kubeConfig"}):
        text = f"{workload} has other settings on {target} than those behind its live pods."
        yield ask("helm-release", f"{text} Do its pods stay the same size and number?", _settings(move))


def _settings(move: Handover) -> str:
    """The fields that differ, without their values, which may be secret."""
    fields = [one.field for one in differences(move.leaving, move.arriving) if not one.is_metadata]
    return f"settings {fields}"


def _unplaced(ref: Ref, cluster: str) -> Remark:
    text = f"{ref} runs pods whose number or size evenkeel cannot work out."
    return ask("unmodelled", f"{text} Does {cluster} have room for them?", str(ref))


@cached
def _custom_owners(state: ClusterState) -> set[Ref]:
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")
    live = (each for kind in kinds for each in state.of(kind))
    owned = (each for each in live if "." in " ".join(values_at(each, "metadata.ownerReferences.apiVersion")))
    return {owner_of(state, each) for each in owned}


def embeds_containers(manifest: Manifest) -> bool:
    """Also as a workflow does: one for each step, or in a template that it names."""
    for key, value in fields_of(manifest.get("spec")):
        holders = value if isinstance(value, list) else [value]
        if key == "workflowSpec" or (key in _HOLD_CONTAINERS and any(dig(each, "image") for each in holders)):
            return True
    return False


@host_rule(needs_room)
def scheduling_is_modelled(context: HostContext) -> Remarks:
    for pods in context.pods:
        spec = pods.spec
        scheduler = spec.get("schedulerName") or "default-scheduler"
        operators = {each.get("operator") or "Equal" for each in spec.get("tolerations") or ()}
        fields = sorted({re.sub(r"\[\d+\]", "[]", path) for path in unknown_fields({"spec": spec})})
        features = {
            f"the scheduler {scheduler}": scheduler != "default-scheduler",
            "scheduling gates": spec.get("schedulingGates"),
            "resource claims": spec.get("resourceClaims"),
            "a toleration operator other than Equal or Exists": operators - {"Equal", "Exists"},
            **{f"the field {field}": True for field in fields},
        }
        if used := [feature for feature, is_used in features.items() if is_used]:
            text = f"{pods.workload} uses {listed(used)}, which evenkeel cannot judge."
            yield ask("unmodelled", f"{text} Will {context.target.name} run its pods?", repr(used))


@handover_rule(arrives, crosses, card="host")
def replicas_are_known(move: Handover) -> Remarks:
    if move.ref.kind not in ("Job", "CronJob", "Pod") and not autoscaler_of(move):
        text = f"So {ref_of(move.arriving)} is counted with its declared replicas."
        advice = "Grant `list` there, or confirm that no autoscaler raises them."
        yield from ask_if_unlisted("replicas-unseen", move.source, [HPA], f"{text} {advice}")


@host_rule(needs_room)
def neighbours_stay(context: HostContext) -> Remarks:
    """The pods that satisfy an affinity today may be those that another move takes away."""
    graph = context.move.target
    for pods in (pods for pods in context.pods if pods.affinity_terms):
        context.target.consulted.add("Namespace")
        if names := sorted_list(
            ref
            for ref in graph.gone
            if pod_template(gone := graph.find(ref) or {})
            if all(is_selected(graph, term, pods.namespace, gone) for term in pods.affinity_terms)
        ):
            text = f"{pods.workload} must run near {names}, which another move takes from {graph.name}."
            yield ask("order", f"{text} Do other pods there satisfy its affinity?", names)


def is_selected(graph: Graph, term: Manifest, home: str, workload: Manifest) -> bool:
    """Whether an affinity term of a pod in the namespace `home` means this workload's pods."""
    return selects(term, home, graph.namespace_labels(ref_of(workload).namespace), pod_labels(workload))
