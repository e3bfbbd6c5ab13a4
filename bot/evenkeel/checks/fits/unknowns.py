"""What these checks cannot model is asked about, so that it never passes unseen."""

import re
from collections.abc import Iterator
from typing import Any

from evenkeel.checks.rule import arrives, crosses, host_rule, needs_room, starts
from evenkeel.checks.scheduler.arrivals import autoscaler_of, template_of
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.pod_filters import selects
from evenkeel.graph.differences import differences
from evenkeel.graph.ownership import installed_by, owner_of
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.replicas import HPA
from evenkeel.graph.shapes import faults_in, unknown_fields
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Ref, dig, is_workload, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, listed, sorted_list


@host_rule(starts)
def pods_are_known(context: HostContext) -> Iterator[Remark]:
    move, target, workload = context.move, context.target, context.workload
    if workload.kind == "HelmRelease" and move.replaces:
        text = f"{workload} changes on {target.name}, and its chart is not rendered ({move.chart.unread})."
        yield Remark("unknown", "helm-release", f"{text} Will its new pods fit and work?", _settings(move))
    elif workload.kind == "HelmRelease" and move.installs is None:
        yield from _release(context)
    elif move.needs_room:
        judged = {pods.workload for pods in context.pods}
        for part in (twin for _, twin in move.twins if ref_of(twin) not in judged):
            template = template_of(part, move.target)
            if not (template and is_workload(ref_of(part)) and faults_in(template, part)):
                yield _unplaced(ref_of(part), target.name)
    source = move.source.state
    for ref, manifest in target.added.items():
        if ref.group and ref != workload and not is_workload(ref):
            owns_pods = source is not None and ref in _custom_owners(source)
            if owns_pods or _embeds_containers(manifest.get("spec")):
                yield _unplaced(ref, target.name)


@host_rule(needs_room)
def scheduling_is_modelled(context: HostContext) -> Iterator[Remark]:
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
            yield Remark(
                "unknown", "unmodelled", f"{text} Will {context.target.name} run its pods?", repr(used)
            )


@host_rule(arrives, crosses)
def replicas_are_known(context: HostContext) -> Iterator[Remark]:
    source, workload = context.move.source, context.workload
    is_hidden = source.state is not None and HPA in source.state.unreadable
    if is_hidden and workload.kind not in ("Job", "CronJob", "Pod") and not autoscaler_of(context.move):
        yield Remark(
            "unknown",
            "replicas-unseen",
            f"{HPA} could not be listed on {source.name}, so {workload} is counted with its declared "
            "replicas. Grant `list` there, or confirm that no autoscaler raises them.",
        )


@host_rule(needs_room)
def neighbours_stay(context: HostContext) -> Iterator[Remark]:
    """The pods that satisfy an affinity today may be those that another move takes away."""
    target, graph = context.target, context.move.target
    for pods in (pods for pods in context.pods if pods.affinity_terms):
        leaving = [
            ref
            for ref in graph.gone
            if pod_template(gone := graph.find(ref) or {})
            and all(
                selects(term, pods.namespace, target.namespace_labels(ref.namespace), pod_labels(gone))
                for term in pods.affinity_terms
            )
        ]
        if leaving:
            names = sorted_list(leaving)
            text = f"{pods.workload} must run near {names}, which another move takes from {target.name}."
            yield Remark("unknown", "order", f"{text} Do other pods there satisfy its affinity?", names)


def _settings(move: Handover) -> str:
    """The fields that differ, without their values, which may be secret."""
    return (
        f"settings {[one.field for one in differences(move.leaving, move.arriving) if not one.is_metadata]}"
    )


def _release(context: HostContext) -> Iterator[Remark]:
    source, workload = context.move.source, context.workload
    if not context.pods or source.state is None:
        text = f"{workload} can only be judged from its live pods, and none were found on {source.name}."
        yield Remark("unknown", "helm-release", f"{text} Can {context.target.name} host the chart?")
        return
    count = counted(sum(pods.replicas for pods in context.pods), "live pod")
    text = f"{workload} is judged from its {count} on {source.name}. The chart is not rendered"
    text += f" ({context.move.chart.unread})" if context.move.chart.unread else ""
    question = f"{text}. Does {context.target.name} have all else that it needs?"
    yield Remark("unknown", "helm-release", question, "unread")
    judged = {pods.workload for pods in context.pods}
    for ref in map(ref_of, installed_by(source.state, ref_of(context.move.leaving))):
        if ref not in judged:
            yield _unplaced(ref, context.target.name)
    before, after = (
        dig(release, "spec", default={}) | {"kubeConfig": None}
        for release in (context.move.leaving, context.move.arriving)
    )
    if before != after:
        text = f"{workload} has other settings on {context.target.name} than those behind its live pods."
        yield Remark(
            "unknown",
            "helm-release",
            f"{text} Do its pods stay the same size and number?",
            _settings(context.move),
        )


def _unplaced(ref: Ref, cluster: str) -> Remark:
    text = (
        f"{ref} runs pods whose number or size evenkeel cannot work out. Does {cluster} have room for them?"
    )
    return Remark("unknown", "unmodelled", text, str(ref))


@cached
def _custom_owners(state: ClusterState) -> set[Ref]:
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")
    owned = (
        each
        for kind in kinds
        for each in state.of(kind)
        if any("." in owner.get("apiVersion", "") for owner in each["metadata"].get("ownerReferences") or ())
    )
    return {owner_of(state, each) for each in owned}


def _embeds_containers(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_embeds_containers, value))
    if not isinstance(value, dict):
        return False
    containers = value.get("containers")
    runs_an_image = isinstance(containers, list) and any(dig(each, "image") for each in containers)
    return runs_an_image or any(map(_embeds_containers, value.values()))
