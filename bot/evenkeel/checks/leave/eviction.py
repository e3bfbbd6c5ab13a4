"""Annotations with which owners tell autoscalers and deschedulers to leave their pods alone."""

from collections.abc import Iterator

from evenkeel.checks.scene import Scene
from evenkeel.model.objects import annotations_of, pod_template
from evenkeel.model.ownership import pods_of
from evenkeel.model.verdict import Remark

_KEEP_RUNNING = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-evict": "true",
    "karpenter.sh/do-not-disrupt": "true",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": None,
}


def eviction_marks(scene: Scene) -> Iterator[Remark]:
    case, state = scene.case, scene.case.source.state
    templates = [pod_template(part) or {} for part in scene.parts]
    for holder in (case.leaving, *templates, *(pods_of(state, case.leaving) if state else ())):
        annotations = annotations_of(holder)
        for key in sorted(annotations.keys() & _KEEP_RUNNING.keys()):
            value = str(annotations[key]).lower()
            if _KEEP_RUNNING[key] in (None, value):
                yield Remark(
                    "red",
                    "do-not-evict",
                    f"{scene.ref} asks not to be stopped on {case.source.name}, with {key}: {value[:20]!r}. "
                    "Its owner can remove the annotation.",
                )
