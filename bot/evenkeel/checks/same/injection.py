"""Sidecars and mesh membership come from the cluster, so the target must provide them too."""

import re
from collections.abc import Iterator

from evenkeel.checks.accepted.webhooks import MUTATING, webhooks_for
from evenkeel.checks.rule import crosses, handover_rule, relocates, sees_source
from evenkeel.checks.works.marks import OFF
from evenkeel.graph.ownership import pods_by_namespace, pods_of
from evenkeel.graph.pods import containers_of, pod_labels
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    annotations_of,
    dig,
    is_descriptive,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_OPT_IN = re.compile(r"inject|^istio\.io/(?:rev|dataplane-mode|use-waypoint)$")
_SET_BY_WEBHOOKS = ("dnsConfig", "hostAliases", "priorityClassName", "runtimeClassName", "schedulingGates")
# Another rule reads these, or each cluster generates its own.
_OWN_RULES = re.compile(
    r"inject|istio\.io/|pod-security|podSecurityLabelSync|^olm\.|cattle\.io/|^goldilocks|node-selector$"
    r"|^(?:security\.)?openshift\.io/(?:sa\.scc\.|description|display-name|requester|Minimally)"
)


@handover_rule(crosses, sees_source)
def still_injected(move: Handover) -> Iterator[Remark]:
    source, target = move.source.state, move.target.state
    if source is None or target is None:
        return
    for part, twin in move.twins:
        if not (template := pod_template(part)):
            continue
        home = move.source.namespace(ref_of(part).namespace)
        there = move.target.namespace(ref_of(twin).namespace)
        sidecars = _containers(source, part) - _names(template)
        if move.has_arrived and (running := _containers(target, twin)):
            lost = sidecars - running
        else:
            lost = sidecars if sidecars and not _has_injector(move, part, twin, sidecars) else set()
        if (
            not lost
            and (asked := _opt_ins(template) | _opt_ins(home))
            and not _has_injector(move, part, twin, set())
        ):
            lost = asked
        if not lost and not move.has_arrived:
            lost = _lost_mutations(move, part, twin)
        if not lost and not _opt_ins(there):
            lost = _opt_ins(home)
        lost = lost or _switches(labels_of(home)) - _switches(labels_of(there))
        if lost:
            yield Remark(
                "unknown",
                "not-injected",
                f"On {source.name}, the pods of {ref_of(part)} get {sorted_list(lost)} from the cluster, and "
                f"nothing shows that {target.name} does the same. Will they work without?",
                sorted_list(lost, most=1000),
            )


@handover_rule(relocates, sees_source)
def same_namespace_settings(move: Handover) -> Iterator[Remark]:
    """A namespace may have a controller put its workloads to sleep, or limit their cloud roles."""
    name = ref_of(move.arriving).namespace
    if move.target.state is None or not move.is_first or move.has_arrived:
        return
    home, there = move.source.namespace(move.ref.namespace), move.target.namespace(name)
    ours, theirs = (_switches(labels_of(each) | annotations_of(each)) for each in (home, there))
    # `still_injected` asks about the labels that the target lacks.
    if keys := sorted_list((ours ^ theirs) - _switches(labels_of(home))):
        text = f"The namespace {name} has {keys} on only one of {move.source.name} and {move.target.name}."
        yield Remark("unknown", "namespace-differs", f"{text} Will {move.ref} run the same?", keys)


def _webhooks(move: Handover, part: Manifest, twin: Manifest) -> tuple[dict[str, bool], dict[str, bool]]:
    """Those that may change its pods on each cluster, each with whether a label opts in to it."""
    source, target = move.source.state, move.target.state
    assert source and target
    ours, theirs = (
        dict(
            webhooks_for(state, objects.namespace_labels(ref_of(each).namespace), pod_labels(each), MUTATING)
        )
        for state, objects, each in ((source, move.source, part), (target, move.target, twin))
    )
    return ours, theirs


def _lost_mutations(move: Handover, part: Manifest, twin: Manifest) -> set[str]:
    """A webhook that sees every pod counts only where these pods differ from their template."""
    ours, theirs = _webhooks(move, part, twin)
    if not (missing := ours.keys() - theirs.keys()):
        return set()
    state = move.source.state
    assert state
    written = _mutable(pod_template(state.get(ref_of(part)) or part))
    is_changed = any(_mutable(pod) - written for pod in pods_of(state, part)[:1])
    return {f"changes by {name}" for name in missing if ours[name] or is_changed}


def _mutable(holder: Manifest | None) -> set[object]:
    """What webhooks add or rewrite. The API server adds a volume for the account's token by itself."""
    spec = dig(holder, "spec", default={})
    containers = containers_of(spec)
    volumes = (str(dig(each, "name")) for each in spec.get("volumes") or ())
    return {
        *(each.get("image") for each in containers),
        *(dig(variable, "name") for each in containers for variable in each.get("env") or ()),
        *(str(source) for each in containers for source in each.get("envFrom") or ()),
        *(name for name in volumes if not name.startswith("kube-api-access-")),
        *dig(spec, "nodeSelector", default={}).items(),
        *((field, str(spec[field])) for field in _SET_BY_WEBHOOKS if spec.get(field)),
    }


def _has_injector(move: Handover, part: Manifest, twin: Manifest, sidecars: set[str]) -> bool:
    target = move.target.state
    assert target
    ours, theirs = _webhooks(move, part, twin)
    if ours:
        return ours.keys() <= theirs.keys()
    # Without the source's webhooks, the target's other pods are the only evidence.
    neighbours = pods_by_namespace(target).get(ref_of(twin).namespace, ())
    return not sidecars or any(sidecars <= _names(pod) for pod in neighbours)


def _opt_ins(holder: Manifest) -> set[str]:
    marked = labels_of(holder) | annotations_of(holder)
    return {key for key, value in marked.items() if _OPT_IN.search(key) and str(value).lower() not in OFF}


def _switches(marks: dict[str, str]) -> set[str]:
    """Keys by which a namespace may ask some controller for something."""
    return {key for key in marks if not is_descriptive(key) and not _OWN_RULES.search(key)}


def _containers(state: ClusterState, workload: Manifest) -> set[str]:
    """Those of its live pods, but for any that the live template has and the repo lacks."""
    drifted = _names(pod_template(state.get(ref_of(workload)) or {})) - _names(pod_template(workload))
    return {name for pod in pods_of(state, workload) for name in _names(pod)} - drifted


def _names(holder: Manifest | None) -> set[str]:
    return {str(each.get("name")) for each in containers_of(dig(holder, "spec", default={}))}
