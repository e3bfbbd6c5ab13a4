"""What a pod spec says about zones, and the two fixes as functions from one pod spec to another.

The fixes also take the part of a pod spec that a patch holds, so that it can be edited where it is written.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from evenkeel.graph.pods import PREFERRED, REQUIRED, ZONE, node_terms, pod_labels
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config.planning import DriftSettings
from evenkeel.model.decision import Fix
from evenkeel.model.objects import Manifest, dig, entry_of, pod_spec, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.planning.drift.zones import ZONE_KEYS, zones_of

DONE = {"unpin": "The zone pin is lifted", "spread": "A spread constraint on the zone is added"}
_MATCH_LABEL_KEYS_SINCE = 27

_TERMS = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def zone_constraints(spec: Manifest) -> list[Manifest]:
    constraints = spec.get("topologySpreadConstraints") or ()
    return [each for each in constraints if dig(each, "topologyKey") in ZONE_KEYS]


def asks_to_spread(spec: Manifest) -> bool:
    anti_affinity = dig(spec, "affinity", "podAntiAffinity")
    terms = [
        *dig(anti_affinity, REQUIRED, default=()),
        *(dig(each, "podAffinityTerm") for each in dig(anti_affinity, PREFERRED, default=())),
    ]
    return bool(zone_constraints(spec)) or any(dig(term, "topologyKey") in ZONE_KEYS for term in terms)


def must_follow_pods(spec: Manifest) -> bool:
    return bool(dig(spec, "affinity", "podAffinity", REQUIRED))


def prefers_a_place(spec: Manifest) -> bool:
    """A preference for a zone, or for other pods' company, which the scheduler weighs against a spread."""
    preferences = dig(spec, "affinity", "nodeAffinity", PREFERRED, default=())
    expressions = [e for each in preferences for e in dig(each, "preference", "matchExpressions", default=())]
    return any(map(_is_pin, expressions)) or bool(dig(spec, "affinity", "podAffinity", PREFERRED))


def rewriter(
    fix: Fix, workload: Manifest, state: ClusterState, settings: DriftSettings
) -> Callable[[Manifest], Manifest]:
    label = _revision_label(workload) if _knows_match_label_keys(state) else None
    if fix == "spread":
        selector = dig(workload, "spec", "selector") or {"matchLabels": pod_labels(workload)}
        return partial(with_zone_spread, selector=selector, revision_label=label)
    unpinned = partial(without_zone_pin, zones=zones_of(state).census)
    if label and settings.match_label_keys:
        return lambda spec: _with_spread_by_revision(unpinned(spec), label)
    return unpinned


def fix_risks(fixed: Manifest, cluster: str) -> Iterator[Remark]:
    spec, name = pod_spec(fixed), f"{ref_of(fixed)} on {cluster}"
    if _revision_label(fixed) and any(map(_counts_old_pods, zone_constraints(spec))):
        text = (
            f"The spread constraint of {name} also counts old pods during a rollout, so the new ones may "
            "crowd into another zone. From Kubernetes 1.27 matchLabelKeys prevents that: "
            "with drift.match_label_keys set to true, this fix adds it."
        )
        yield Remark("risk", "drift", text)
    if prefers_a_place(spec):
        yield Remark("risk", "drift", f"{name} keeps a preferred affinity, which may outweigh the spread.")


def _knows_match_label_keys(state: ClusterState) -> bool:
    """The API server is never older than its newest kubelet."""
    versions = (dig(node, "status", "nodeInfo", "kubeletVersion", default="") for node in state.of("Node"))
    minors = [int(found[1]) for version in versions if (found := re.match(r"v1\.(\d{1,3})", version))]
    return max(minors, default=_MATCH_LABEL_KEYS_SINCE) >= _MATCH_LABEL_KEYS_SINCE


def _revision_label(workload: Manifest) -> str | None:
    """What tells old pods from new ones, where both run side by side during a rollout."""
    kind = entry_of(workload)
    return next(iter(kind.revision_labels), None) if kind.surges else None


def without_zone_pin(spec: Manifest, zones: Collection[str]) -> Manifest:
    """`zones` are those that a pin is widened to where it cannot be removed."""
    for key in ZONE_KEYS:
        if dig(spec, "nodeSelector", key) is not None:
            spec = _replaced(spec, ("nodeSelector", key), None)
    terms = node_terms(spec)
    freed = [_term_without_pin(term) for term in terms]
    if freed == terms:
        return spec
    if not any(freed):
        return _replaced(spec, _TERMS, None)
    # Terms are alternatives, and an empty one matches no node: dropping it would narrow the choice.
    widened = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": sorted(zones)}]}
    return _replaced(spec, _TERMS, [new or (old and widened) for old, new in zip(terms, freed, strict=True)])


def with_zone_spread(spec: Manifest, selector: Manifest, revision_label: str | None) -> Manifest:
    """A soft constraint: while a zone is full or down, pods still run in the others."""
    constraint = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": selector,
    }
    if revision_label:
        # Without it the old pods count during the rollout, and the new ones crowd into the other zone.
        constraint["matchLabelKeys"] = [revision_label]
    return {**spec, "topologySpreadConstraints": [constraint]}


def _counts_old_pods(constraint: Manifest) -> bool:
    return bool(constraint.get("labelSelector")) and not constraint.get("matchLabelKeys")


def _with_spread_by_revision(spec: Manifest, revision_label: str) -> Manifest:
    if not (lacking := list(filter(_counts_old_pods, zone_constraints(spec)))):
        return spec
    constraints = [
        {**each, "matchLabelKeys": [revision_label]} if each in lacking else each
        for each in spec["topologySpreadConstraints"]
    ]
    return {**spec, "topologySpreadConstraints": constraints}


def _is_pin(expression: Any) -> bool:
    return dig(expression, "key") in ZONE_KEYS and dig(expression, "operator") in ("In", "NotIn")


def _term_without_pin(term: Manifest) -> Manifest:
    expressions = dig(term, "matchExpressions", default=[])
    kept = [each for each in expressions if not _is_pin(each)]
    return term if kept == expressions else _replaced(term, ("matchExpressions",), kept or None)


def _replaced(mapping: Manifest, path: tuple[str, ...], value: Any) -> Manifest:
    """A copy with `value` at `path`. None removes the key, with the parents that this leaves empty."""
    key, *rest = path
    if rest:
        value = _replaced(mapping.get(key) or {}, tuple(rest), value) or None
    return {name: held for name, held in (mapping | {key: value}).items() if name != key or held is not None}
