"""Drafts one fix: confirm it against the repo and the cluster, edit, prove, and check the rollout."""

import logging
from typing import Literal

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.base import Subject
from evenkeel.model.change import Change, StepIntent
from evenkeel.model.cluster import ClusterState
from evenkeel.model.decision import Fix
from evenkeel.model.errors import Refusal
from evenkeel.model.evidence import Evidence
from evenkeel.model.objects import Ref, with_pod_spec
from evenkeel.model.steps import Step, workload_claim
from evenkeel.model.verdict import stable_id
from evenkeel.planning.drift.advice import NO_SPREAD, PIN, advise
from evenkeel.planning.drift.confirm import obstacle
from evenkeel.planning.drift.fixes import DONE, fix_risks, rewriter
from evenkeel.planning.drift.survey import survey
from evenkeel.planning.drift.templates import pod_spec
from evenkeel.planning.drift.zones import zones_of
from evenkeel.proof.diff import RenderDiff
from evenkeel.proof.prove import Proved
from evenkeel.steps.draft import Draft
from evenkeel.steps.fields import edit_fields, field_intent
from evenkeel.steps.in_place import in_place, judged_edit

log = logging.getLogger(__name__)


class FixStep(Step):
    kind: Literal["fix"] = "fix"
    cluster: str
    workload: Subject
    fix: Fix

    @property
    def ids(self) -> tuple[str, ...]:
        return (stable_id("fix", self.workload, self.cluster, self.fix),)

    @property
    def cluster_names(self) -> tuple[str, ...]:
        return (self.cluster,)

    @property
    def claims(self) -> set[str]:
        return {workload_claim(self.workload, self.cluster)}

    @property
    def subjects(self) -> tuple[tuple[str, Ref], ...]:
        return ((self.cluster, self.workload),)


def fix_intent(ws: Workspace, step: FixStep, diff: RenderDiff) -> StepIntent:
    return field_intent([_change(ws, diff.before, step)])


def edit_fix(ws: Workspace, tree: Tree, step: FixStep) -> Proved:
    return edit_fields(tree, ws.config, [_change(ws, tree, step)])


def draft_fix(ws: Workspace, draft: Draft, step: FixStep) -> Draft:
    """A recorded fix, made again on today's base and cluster. What stands in its way is a blocker."""
    try:
        drafted, response = take_fix(ws, draft, step)
    except Refusal as refusal:
        blocker = f"{step.workload} on {step.cluster} cannot be fixed: {str(refusal).rstrip('.')}."
        return draft.refusing(step, blocker)
    state = _state(ws, step.cluster)
    seen = survey(
        delivery.declared_with(draft.tree, ws.config, step.cluster, step.workload)[step.workload], state
    )
    cause = PIN if step.fix == "unpin" else NO_SPREAD
    usable = len(zones_of(state).usable)
    advice = advise(
        step.cluster, step.workload, cause, running=seen.running, pending=seen.pending, usable_zones=usable
    )
    return drafted.adding(
        Evidence(findings=[advice.finding.model_copy(update={"action": "edit", "response": response})])
    )


def take_fix(ws: Workspace, draft: Draft, step: FixStep) -> tuple[Draft, str]:
    """The draft with the edit and its remarks, and what was done. Raises `Refusal` where no edit is right."""
    log.info("Checking the zone fix for %s on %s", step.workload, step.cluster)
    state, change = _state(ws, step.cluster), _change(ws, draft.tree, step)
    updated = change.after or {}
    proved = edit_fields(draft.tree, ws.config, [change])
    tree = proved.diff.after
    # The constraint is soft, so the pods would still schedule: all in the zone that they are in now.
    if not survey(updated, state).has_room_elsewhere:
        raise Refusal("no other zone has room for one of its pods, so add nodes first")
    response = f"{DONE[step.fix]}, in {' and '.join(tree.changes_since(draft.tree))}."
    draft = draft.with_remarks(fix_risks(updated, step.cluster), step.workload, step.cluster)
    return judged_edit(ws, draft, step, proved, in_place(step).twins), response


def _change(ws: Workspace, tree: Tree, step: FixStep) -> Change:
    state = _state(ws, step.cluster)
    current = delivery.declared_with(tree, ws.config, step.cluster, step.workload).get(step.workload)
    if current is None:
        raise Refusal(f"the repo does not declare {step.workload} on {step.cluster}")
    if reason := obstacle(step.fix, survey(current, state)):
        raise Refusal(f"as the repo declares it, {reason}")
    live = state.get(step.workload)
    if live and (reason := obstacle(step.fix, survey(live, state))):
        raise Refusal(f"in the cluster, {reason}")
    spec = rewriter(step.fix, current, state, ws.config.drift)(pod_spec(current))
    if spec == pod_spec(current):
        raise Refusal(f"the repo's {step.workload} on {step.cluster} has nothing to change")
    return Change(step.cluster, step.workload, current, with_pod_spec(current, spec))


def _state(ws: Workspace, cluster: str) -> ClusterState:
    fleet = ws.clusters([cluster])
    if cluster not in fleet.states:
        raise Refusal(f"{cluster} cannot be read ({fleet.unscanned[cluster].rstrip('.')})")
    return fleet.states[cluster]
