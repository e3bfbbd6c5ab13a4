"""A zone fix once it is merged: done when its new pods are ready in several zones, and undone by a revert."""

from collections.abc import Sequence

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.readiness import as_it_runs, readiness
from evenkeel.model.cluster import ClusterState
from evenkeel.model.evidence import Evidence
from evenkeel.model.ledger import Progress
from evenkeel.model.leeway import LeewayReport
from evenkeel.model.objects import Manifest, replicas_of, with_pod_spec
from evenkeel.model.wording import few
from evenkeel.planning.drift.survey import survey
from evenkeel.planning.drift.templates import zone_constraints
from evenkeel.steps.protocol import StepKind, Undo
from evenkeel.steps.spread.step import FixStep, draft_fix, edit_fix, fix_intent


def observe_fix(ws: Workspace, step: FixStep, after: Tree) -> Progress:
    name, state = f"{step.workload} on {step.cluster}", ws.state_of(step.cluster)
    if state is None or {"Node", "Pod", step.workload.kind_key} & state.unreadable.keys():
        return Progress("waiting", f"{step.cluster} cannot be read.")
    if (live := state.get(step.workload) or _from_its_pods(ws, step, after, state)) is None:
        return Progress("waiting", f"{step.workload} is not on {step.cluster}.")
    seen = survey(live, state)
    if not (zone_constraints(seen.spec) if step.fix == "spread" else not seen.is_pinned):
        return Progress("waiting", f"The fix has not reached {name} yet.")
    if not (ready := readiness(step.cluster, state, live)).arrived:
        return ready
    if seen.is_rolling_out or seen.pending:
        return Progress("waiting", f"{name} is rolling out, with {seen.pending} of its pods Pending.")
    zones = ", ".join(f"{count} in {zone}" for zone, count in sorted(seen.running.items()))
    if len(seen.running) < min(2, 1 if (count := replicas_of(live)) is None else count):
        return Progress(
            "waiting", f"{name} has the fix, but its pods are not spread: {zones or 'none runs'}."
        )
    return Progress("completed", f"{name} is ready, with {zones or 'no pods'}.", arrived=True)


def _from_its_pods(ws: Workspace, step: FixStep, after: Tree, state: ClusterState) -> Manifest | None:
    """For a List without the workload's kind. A pod shows which template has reached the cluster."""
    declared = delivery.declared_with(after, ws.config, step.cluster, step.workload).get(step.workload)
    if not declared or not (live := as_it_runs(state, declared)):
        return None
    running = {key: value for key, value in pods_of(state, live)[0]["spec"].items() if key != "nodeName"}
    return with_pod_spec(live, running)


def describe(steps: Sequence[FixStep], evidence: Evidence) -> str:
    names = [f"{step.workload.namespace}/{step.workload.name}" for step in steps]
    return f"spread {few(names, 'workload')} over zones"


KIND = StepKind(
    step_type=FixStep,
    edit=lambda ws, tree, step: edit_fix(ws, tree, step).edit,
    intent=fix_intent,
    draft=draft_fix,
    observe=lambda ws, step, merge: observe_fix(ws, step, merge.after),
    undo=lambda ws, step, merge: Undo(),
    describe=describe,
    needs_report=LeewayReport,
)
