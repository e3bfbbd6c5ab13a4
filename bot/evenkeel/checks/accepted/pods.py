"""Whether the API server takes a pod template, and the pods that are made from it."""

from collections.abc import Iterator

from evenkeel.checks.rule import host_rule, starts
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.graph.shapes import faults_in
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import is_workload, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed


def malformed(move: Handover) -> Iterator[Remark]:
    """The judge asks this first, so that every other rule can rely on the shape of a pod template."""
    is_chart = move.installs is not None and move.ref.kind == "HelmRelease"
    for part in [twin for _, twin in move.twins] if is_chart else [move.arriving]:
        template = template_of(part, move.target)
        if template and is_workload(ref_of(part)) and (faults := faults_in(template, part)):
            text = f"{move.target.name} would refuse {ref_of(part)} as invalid: {listed(faults, most=3)}."
            advice = (
                f"Correct the values of {ref_of(move.arriving)}." if is_chart else "Correct the manifest."
            )
            yield Remark("red", "invalid-pod", f"{text} {advice}")


@host_rule(starts)
def pods_are_admitted(context: HostContext) -> Iterator[Remark]:
    return (remark for pods in context.pods for remark in pods.remarks)
