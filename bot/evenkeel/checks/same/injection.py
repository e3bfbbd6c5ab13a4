"""Sidecars and mesh membership come from the cluster, so the target must provide them too."""

import re
from collections.abc import Iterator

from evenkeel.checks.accepted.admission import PodHook, pod_hooks
from evenkeel.checks.facts import (
    crosses,
    marks_of,
    pods_in,
    relocates,
    replaces,
    sees_source,
    sees_target,
    starts,
)
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.checks.works.marks import OFF
from evenkeel.graph.cluster import Graph
from evenkeel.graph.pods import containers_by_name, containers_of, pod_labels
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, dig, is_descriptive, pod_spec, pod_template, ref_of, values_at
from evenkeel.model.wording import sorted_list

OPT_IN = re.compile(r"inject|^istio\.io/(?:rev|dataplane-mode|use-waypoint)$")
_SET_BY_WEBHOOKS = ("dnsConfig", "hostAliases", "priorityClassName", "runtimeClassName", "schedulingGates")
# Another rule reads these, or each cluster generates its own.
_OWN_RULES = re.compile(
    r"inject|istio\.io/|pod-security|podSecurityLabelSync|^olm\.|cattle\.io/|^goldilocks|node-selector$"
    r"|^(?:security\.)?openshift\.io/(?:sa\.scc\.|description|display-name|requester|Minimally)"
)


@handover_rule(crosses, sees_source, sees_target)
def still_injected(move: Handover) -> Remarks:
    for part, twin in move.twins:
        if pod_template(part) and (lost := next(filter(None, _not_injected(move, part, twin)), None)):
            text = f"On {move.source.name}, the pods of {ref_of(part)} get {sorted_list(lost)} from the"
            text += f" cluster, and nothing shows that {move.target.name} does the same."
            yield ask("not-injected", f"{text} Will they work without?", sorted_list(lost, most=1000))


@handover_rule(replaces)
def stays_injected(move: Handover) -> Remarks:
    """A pod's own label or annotation outranks that of its namespace."""
    old, new = (marks_of(pod_template(each) or {}) for each in (move.leaving, move.arriving))
    had, has = (_opt_ins(pod_template(each) or {}) for each in (move.leaving, move.arriving))
    switched_off = {key for key in new.keys() - old.keys() - has if OPT_IN.search(key)}
    is_inherited = switched_off and _opt_ins(move.target.namespace(move.ref.namespace))
    if keys := sorted_list((() if has else had) or (switched_off if is_inherited else ())):
        text = f"On {move.target.name}, the pods of {move.ref} would no longer get what {keys} injects."
        yield ask("not-injected", f"{text} Will they work without?", keys)


def _not_injected(move: Handover, part: Manifest, twin: Manifest) -> Iterator[set[str]]:
    """What the pods may lose, by each kind of evidence in turn. The first is the most telling."""
    source, target, home, there = move.source, move.target, ref_of(part).namespace, ref_of(twin).namespace
    ours, theirs = _mutating_hooks(source, part), _mutating_hooks(target, twin)
    missing = ours.keys() - theirs.keys()
    sidecars = _running_containers(source, part).difference(containers_by_name(part))
    if move.has_arrived and (running := _running_containers(target, twin)):
        yield sidecars - running
    # Without the source's webhooks, the target's other pods are the only evidence.
    elif sidecars and (missing if ours else not _runs_beside_some(target, there, sidecars)):
        yield sidecars
    if missing:
        yield _opt_ins(pod_template(part) or {}) | _opt_ins(source.namespace(home))
    if missing and not move.has_arrived:
        # A webhook that sees every pod counts only where these pods differ from their template.
        written = _mutable(pod_spec(source.running(ref_of(part)) or part))
        is_changed = any(_mutable(pod["spec"]) - written for pod in source.pods_of(part)[:1])
        yield {f"changes by {name}" for name in missing if ours[name].is_injector or is_changed}
    if not _opt_ins(target.namespace(there)):
        yield _opt_ins(source.namespace(home))
    yield _switches(source.namespace_labels(home)) - _switches(target.namespace_labels(there))


@handover_rule(relocates, sees_source, starts, lambda move: move.is_first)
def same_namespace_settings(move: Handover) -> Remarks:
    """A namespace may have a controller put its workloads to sleep, or limit their cloud roles."""
    source, target = move.source, move.target
    home, there = move.ref.namespace, ref_of(move.arriving).namespace
    ours, theirs = (_switches(marks_of(each)) for each in (source.namespace(home), target.namespace(there)))
    # `still_injected` asks about the labels that the target lacks.
    if keys := sorted_list((ours ^ theirs) - _switches(source.namespace_labels(home))):
        text = f"The namespace {there} has {keys} on only one of {source.name} and {target.name}."
        yield ask("namespace-differs", f"{text} Will {move.ref} run the same?", keys)


def _mutating_hooks(graph: Graph, workload: Manifest) -> dict[str, PodHook]:
    hooks = pod_hooks(graph.seen, graph.namespace_labels(ref_of(workload).namespace), pod_labels(workload))
    return {name: hook for name, hook in hooks.items() if hook.mutates}


def _mutable(spec: Manifest) -> set[object]:
    """What webhooks add or rewrite. The API server adds a volume for the account's token by itself."""
    settings = (values_at(each, "image", "env.name", "envFrom") for each in containers_of(spec))
    return {
        *(str(each) for some in settings for each in some),
        *(name for name in values_at(spec, "volumes.name") if not str(name).startswith("kube-api-access-")),
        *dig(spec, "nodeSelector", default={}).items(),
        *((field, str(spec[field])) for field in _SET_BY_WEBHOOKS if spec.get(field)),
    }


def _runs_beside_some(graph: Graph, namespace: str, sidecars: set[str]) -> bool:
    return any(sidecars <= containers_by_name(pod).keys() for pod in pods_in(graph, namespace))


def _opt_ins(holder: Manifest) -> set[str]:
    marks = marks_of(holder).items()
    return {key for key, value in marks if OPT_IN.search(key) and str(value).lower() not in OFF}


def _switches(marks: dict[str, str]) -> set[str]:
    """Keys by which a namespace may ask some controller for something."""
    return {key for key in marks if not is_descriptive(key) and not _OWN_RULES.search(key)}


def _running_containers(graph: Graph, workload: Manifest) -> set[str]:
    """Those of its live pods, but for any that the live template has and the repo lacks."""
    drifted = containers_by_name(graph.running(ref_of(workload))).keys() - containers_by_name(workload)
    return {name for pod in graph.pods_of(workload) for name in containers_by_name(pod)} - drifted
