"""Whether a custom resource that stays in a moved workload's folder has anything to do with it."""

import re

from evenkeel.graph.dependencies import scope_of
from evenkeel.graph.ownership import owned_by, owners_of, pods_by_namespace
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, is_harmless, pod_template


def stands_apart(move: Handover, ref: Ref) -> bool:
    """It is live, owns and selects nothing, and neither names nor is named by what moves."""
    state, manifest = move.source.state, move.source.declared(ref) or {}
    if state is None or state.origin == "list" or not state.get(ref) or is_harmless(ref, ()):
        return False
    pods = pods_by_namespace(state).get(ref.namespace, ())
    if (
        pod_template(manifest)
        or any(owned_by(state, ref))
        or any(ref in owners_of(state, pod) for pod in pods)
    ):
        return False
    return not any(scope_of(manifest)) and not any(
        _names(manifest, other) or _names(each, ref) for other, each in move.added.items()
    )


def _names(manifest: Manifest, ref: Ref) -> bool:
    metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
    return bool(
        re.search(rf"(?<![a-z0-9]){re.escape(ref.name)}(?![a-z0-9])", repr(manifest | {"metadata": metadata}))
    )
