"""A move to another node pool: rewrites the pod's choice of nodes, proves that, and follows the rollout."""

import logging
from collections.abc import Sequence
from functools import partial

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.pools import on_pool, pools_of
from evenkeel.kinds.table import kind_at
from evenkeel.model.change import Change
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import pod_template
from evenkeel.model.steps import PoolStep
from evenkeel.steps import in_place
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import FieldKind, draft_edit, edit_of
from evenkeel.steps.judging import judged
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import clusters_in_title, names_in_title

log = logging.getLogger(__name__)


def draft_pool(ws: Workspace, draft: Draft, step: PoolStep, *, edits: bool = True) -> Draft:
    log.info("Checking %s: to the pool %s of %s", step.workload, step.pool, step.cluster)
    try:
        [change] = _changes(ws, draft.tree, step)
    except Refusal as refusal:
        return draft.refusing(step, refusal)
    if change.before == change.after:
        return draft.adding(Evidence(notes=[f"{step.workload} is on the pool {step.pool} already."]))
    if edits:
        return draft_edit(edit_of, ws, draft, step)
    return judged(ws, draft.with_step(step), StepChanges.in_place(step, [change]))


def reserved_by_pool(ws: Workspace, base: Tree, step: PoolStep) -> StepChanges | None:
    if step.withdrawal:
        return None
    [change] = _changes(ws, base, step)
    return in_place.reserved_by_rollout(in_place.view_of(ws, base, *change.key), step, change.after or {})


def _changes(ws: Workspace, tree: Tree, step: PoolStep) -> list[Change]:
    view = in_place.view_of(ws, tree, step.cluster, step.workload)
    current = in_place.declared_in(view, step.workload)
    if not kind_at(step.workload.kind_key).editable or not pod_template(current):
        raise Refusal(f"{step.workload} has no pod template that a rollout could take to another pool.")
    pools = pools_of(in_place.state_of(view), ws.config.cluster(view.name).pool_label)
    if step.pool not in pools:
        raise Refusal(f"{step.cluster} shows no node pool {step.pool}.")
    return [Change(step.cluster, step.workload, current, on_pool(current, pools, step.pool))]


def describe(steps: Sequence[PoolStep], evidence: Evidence) -> str:
    names = names_in_title(step.workload for step in steps)
    cluster, pools = clusters_in_title(step.cluster for step in steps), {step.pool for step in steps}
    if all(step.withdrawal for step in steps):
        return f"move {names} back to the earlier nodes of {cluster}"
    where = f"the pool {steps[0].pool}" if len(pools) == 1 else f"{len(pools)} pools"
    return f"move {names} to {where} of {cluster}"


def observe(ws: Workspace, step: PoolStep, merge: Merge) -> Progress:
    progress = in_place.placement_progress(ws, step, merge)
    place = f"in the pool {step.pool}" if step.pool else "on its earlier nodes"
    return Progress("completed", f"Ready {place}.", arrived=True) if progress.arrived else progress


KIND = FieldKind(
    step_type=PoolStep,
    changes=_changes,
    adopt=lambda ws, draft, step, diff: (draft, StepChanges.in_place(step)),
    draft=draft_pool,
    preview=partial(draft_pool, edits=False),
    observe=observe,
    undo=lambda ws, step, merge: in_place.undo_rollout(
        ws, step, merge, pool="", reason=f"Takes back the move to the pool {step.pool}."
    ),
    describe=describe,
    reserves=reserved_by_pool,
)
