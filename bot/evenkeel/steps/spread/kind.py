"""A zone fix: confirmed against the repo and the cluster, and done once its pods are in several zones."""

import logging
import operator
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.replicas import as_it_runs, readiness
from evenkeel.model.change import Change
from evenkeel.model.cluster import ClusterState
from evenkeel.model.decision import Evidence, Finding, Fix
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, pod_spec, replicas_of, with_pod_spec
from evenkeel.model.reports import LeewayReport
from evenkeel.model.steps import WorkloadStep
from evenkeel.model.verdict import stable_id
from evenkeel.planning.drift.advice import NO_SPREAD, PIN, Advice, advise, obstacle
from evenkeel.planning.drift.survey import survey
from evenkeel.planning.drift.templates import DONE, fix_risks, rewriter, zone_constraints
from evenkeel.planning.drift.zones import zones_of
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import FieldKind, edit_fields, judged_edit
from evenkeel.steps.in_place import placement_progress, state_of, undo_rollout, view_of
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import names_in_title

log = logging.getLogger(__name__)


class FixStep(WorkloadStep):
    kind: Literal["fix"] = "fix"
    fix: Fix
    withdrawal: bool = Field(False, exclude_if=operator.not_)

    @property
    def ids(self) -> tuple[str, ...]:
        return (stable_id("fix", self.workload, self.cluster, self.fix),)


def draft_fix(ws: Workspace, draft: Draft, step: FixStep) -> Draft:
    """A recorded fix, made again on today's base and cluster. What stands in its way is a blocker."""
    cluster, workload = step.cluster, step.workload
    try:
        drafted, response = take_fix(ws, draft, step)
    except Refusal as refusal:
        return draft.refusing(step, f"{workload} on {cluster} cannot be fixed: {str(refusal).rstrip('.')}.")
    view = view_of(ws, draft.tree, cluster, workload)
    seen, zones = survey(view.objects[workload], state_of(view)), len(zones_of(state_of(view)).usable)
    cause = PIN if step.fix == "unpin" else NO_SPREAD
    advice = advise(cluster, workload, cause, running=seen.running, pending=seen.pending, usable_zones=zones)
    return drafted.adding(Evidence(findings=[answered(advice, "edit", response)]))


def answered(advice: Advice, action: str, response: str) -> Finding:
    return advice.finding.model_copy(update={"action": action, "response": response})


def take_fix(ws: Workspace, draft: Draft, step: FixStep) -> tuple[Draft, str]:
    """The draft with the edit and its remarks, and what was done. Raises `Refusal` where no edit is right."""
    log.info("Checking the zone fix for %s on %s", step.workload, step.cluster)
    [change] = _changes(ws, draft.tree, step)
    proved = edit_fields(draft.tree, ws.config, [change])
    response = f"{DONE[step.fix]}, in {' and '.join(proved.diff.after.changes_since(draft.tree))}."
    draft = draft.with_remarks(fix_risks(change.after or {}, step.cluster), step.workload, step.cluster)
    return judged_edit(ws, draft, step, proved), response


def _changes(ws: Workspace, tree: Tree, step: FixStep) -> list[Change]:
    view = view_of(ws, tree, step.cluster, step.workload)
    state, current, live = state_of(view), view.objects.get(step.workload), view.running(step.workload)
    if current is None:
        raise Refusal(f"the repo does not declare {step.workload} on {step.cluster}")
    if reason := obstacle(step.fix, survey(current, state)):
        raise Refusal(f"as the repo declares it, {reason}")
    if live and (reason := obstacle(step.fix, survey(live, state))):
        raise Refusal(f"in the cluster, {reason}")
    fixed = with_pod_spec(current, rewriter(step.fix, current, state, ws.config.drift)(pod_spec(current)))
    if fixed == current:
        raise Refusal(f"the repo's {step.workload} on {step.cluster} has nothing to change")
    # The constraint is soft, so the pods would still schedule: all in the zone that they are in now.
    if not survey(fixed, state).has_room_elsewhere:
        raise Refusal("no other zone has room for one of its pods, so add nodes first")
    return [Change(step.cluster, step.workload, current, fixed)]


def observe(ws: Workspace, step: FixStep, merge: Merge) -> Progress:
    progress = placement_progress(ws, step, merge)
    return progress if step.withdrawal or progress.status == "skipped" else observe_fix(ws, step, merge.after)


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
        text = f"{name} has the fix, but its pods are not spread: {zones or 'none runs'}."
        return Progress("waiting", text)
    return Progress("completed", f"{name} is ready, with {zones or 'no pods'}.", arrived=True)


def _from_its_pods(ws: Workspace, step: FixStep, after: Tree, state: ClusterState) -> Manifest | None:
    """For a List without the workload's kind. A pod shows which template has reached the cluster."""
    declared = delivery.declared_with(after, ws.config, step.cluster, step.workload).get(step.workload)
    if not declared or not (live := as_it_runs(state, declared)):
        return None
    running = {key: value for key, value in pods_of(state, live)[0]["spec"].items() if key != "nodeName"}
    return with_pod_spec(live, running)


def describe(steps: Sequence[FixStep], evidence: Evidence) -> str:
    names = names_in_title(step.workload for step in steps)
    return f"take back the zone fix of {names}" if steps[0].withdrawal else f"spread {names} over zones"


KIND = FieldKind(
    step_type=FixStep,
    changes=_changes,
    adopt=lambda ws, draft, step, diff: (draft, StepChanges.in_place(step)),
    draft=draft_fix,
    observe=observe,
    undo=undo_rollout,
    describe=describe,
    needs_report=LeewayReport,
)
