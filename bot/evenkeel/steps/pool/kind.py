"""A move to another node pool: rewrites the pod's choice of nodes, proves that, and follows the rollout."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.pod_specs import node_terms
from evenkeel.graph.pools import Pool, on_pool, pools_of
from evenkeel.graph.view import ClusterView
from evenkeel.model.change import Change, StepIntent
from evenkeel.model.errors import Refusal
from evenkeel.model.evidence import Evidence
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, dig, pod_template
from evenkeel.model.steps import PoolStep
from evenkeel.model.wording import few
from evenkeel.proof.diff import RenderDiff
from evenkeel.proof.prove import Proved
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import edit_fields, field_intent
from evenkeel.steps.in_place import (
    declared_in,
    in_place,
    is_editable,
    judged_edit,
    restored,
    rollout_progress,
    state_of,
    view_of,
    way_back_intent,
)
from evenkeel.steps.judging import judged
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import StepKind, Undo

log = logging.getLogger(__name__)


def edit_pool(ws: Workspace, tree: Tree, step: PoolStep) -> Proved:
    return edit_fields(tree, ws.config, [_change(ws, tree, step)])


def pool_intent(ws: Workspace, step: PoolStep, diff: RenderDiff) -> StepIntent:
    if step.withdrawal:
        return way_back_intent(diff, [(step.cluster, step.workload)])
    return field_intent([_change(ws, diff.before, step)])


def draft_pool(ws: Workspace, draft: Draft, step: PoolStep, *, edits: bool = True) -> Draft:
    log.info("Checking %s: to the pool %s of %s", step.workload, step.pool, step.cluster)
    try:
        change = _change(ws, draft.tree, step)
        if change.before == change.after:
            return draft.adding(Evidence(notes=[f"{step.workload} is on the pool {step.pool} already."]))
        if not edits:
            return judged(ws, draft.with_step(step), in_place(step, [change]))
        return judged_edit(
            ws, draft, step, edit_fields(draft.tree, ws.config, [change]), in_place(step).twins
        )
    except Refusal as refusal:
        return draft.refusing(step, refusal)


def reserved_by_pool(ws: Workspace, base: Tree, step: PoolStep) -> StepChanges | None:
    if step.withdrawal:
        return None
    change = _change(ws, base, step)
    # Once it is merged, the base has the new choice of nodes already, and the pods still have to follow it.
    running = view_of(ws, base, step.cluster, step.workload).state
    old = running and running.get(step.workload) if change.before == change.after else None
    return in_place(step, [replace(change, before=old or change.before)])


def _change(ws: Workspace, tree: Tree, step: PoolStep) -> Change:
    view = view_of(ws, tree, step.cluster, step.workload)
    current = declared_in(view, step.workload)
    if not is_editable(step.workload.kind_key) or not dig(pod_template(current), "spec"):
        raise Refusal(f"{step.workload} has no pod template that a rollout could take to another pool.")
    pools = _pools(ws, view)
    if step.pool not in pools:
        raise Refusal(f"{step.cluster} shows no node pool {step.pool}.")
    return Change(step.cluster, step.workload, current, on_pool(current, pools, step.pool))


def _pools(ws: Workspace, view: ClusterView) -> dict[str, Pool]:
    return pools_of(state_of(view), ws.config.cluster(view.name).pool_label)


def describe(steps: Sequence[PoolStep], evidence: Evidence) -> str:
    names = few([f"{step.workload.namespace}/{step.workload.name}" for step in steps], "workload")
    cluster = few(sorted({step.cluster for step in steps}), "cluster")
    if all(step.withdrawal for step in steps):
        return f"move {names} back to the earlier nodes of {cluster}"
    pools = sorted({step.pool for step in steps})
    return (
        f"move {names} to {f'the pool {pools[0]}' if len(pools) == 1 else f'{len(pools)} pools'} of {cluster}"
    )


def observe(ws: Workspace, step: PoolStep, merge: Merge) -> Progress:
    views = [
        view_of(ws, tree, step.cluster, step.workload) for tree in (merge.before, merge.after, merge.today)
    ]
    old, new, now = (
        dig(pod_template(view.declared.get(step.workload, {})), "spec", default={}) for view in views
    )
    # Admission may add selectors of its own, so only those that the repo writes are compared.
    keys = {*dig(old, "nodeSelector", default={}), *dig(new, "nodeSelector", default={})}

    def is_new(spec: Manifest) -> bool:
        selects_alike = all(dig(spec, "nodeSelector", key) == dig(new, "nodeSelector", key) for key in keys)
        return selects_alike and (node_terms(spec) == node_terms(new) or node_terms(old) == node_terms(new))

    if not now or not is_new(now):
        return Progress("skipped", f"A later commit changed where {step.workload} runs on {step.cluster}.")
    progress = rollout_progress(views[1], views[1].declared[step.workload], is_new)
    place = f"in the pool {step.pool}" if step.pool else "on its earlier nodes"
    return Progress("completed", f"Ready {place}.", arrived=True) if progress.arrived else progress


def undo(ws: Workspace, step: PoolStep, merge: Merge) -> Undo:
    reason = f"Takes back the move to the pool {step.pool}."
    inverse = step.model_copy(update={"pool": "", "withdrawal": True, "reason": reason})
    return Undo(
        steps=(inverse,), restore=partial(restored, ws.config, merge, [(step.cluster, step.workload)])
    )


KIND = StepKind(
    step_type=PoolStep,
    edit=lambda ws, tree, step: edit_pool(ws, tree, step).edit,
    intent=pool_intent,
    adopt=lambda ws, draft, step, diff: (draft, in_place(step)),
    draft=draft_pool,
    preview=partial(draft_pool, edits=False),
    observe=observe,
    undo=undo,
    describe=describe,
    reserves=reserved_by_pool,
)
