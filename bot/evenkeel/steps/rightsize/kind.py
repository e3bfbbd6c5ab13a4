"""The step that gives one workload new requests: its edit, its rollout, and its way back."""

import logging
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import containers_of
from evenkeel.graph.replicas import as_it_runs
from evenkeel.model.base import show_duration
from evenkeel.model.change import Change
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, dig, pod_spec
from evenkeel.model.quantity import amount
from evenkeel.model.reports import Resize, SizingReport
from evenkeel.model.steps import RolloutStep
from evenkeel.model.wording import sorted_list
from evenkeel.planning.rightsizing import (
    age_of,
    limit_questions,
    objection,
    oom_kills,
    request_of,
    with_resizes,
)
from evenkeel.proof.prove import RenderDiff
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import FieldKind
from evenkeel.steps.in_place import declared_in, reserved_by_rollout, rollout_progress, undo_rollout, view_of
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import clusters_in_title, names_in_title

log = logging.getLogger(__name__)


class ResizeStep(RolloutStep):
    kind: Literal["rightsize"] = "rightsize"
    resizes: tuple[Resize, ...] = Field(min_length=1)


def adopt(ws: Workspace, draft: Draft, step: ResizeStep, diff: RenderDiff) -> tuple[Draft, StepChanges]:
    made = step.resizes
    if step.withdrawal:
        # A rollback leaves a request that was set since, and does not list it.
        views = (view_of(ws, tree, step.cluster, step.workload) for tree in (diff.before, diff.after))
        old, new = (view.objects.get(step.workload, {}) for view in views)
        made = tuple(each for each in made if request_of(old, None, each) != request_of(new, None, each))
    else:
        draft = draft.with_remarks(limit_questions(made), step.workload, step.cluster)
    return draft.adding(Evidence(resizes=made)), StepChanges.in_place(step)


def reserved_by_resize(ws: Workspace, base: Tree, step: ResizeStep) -> StepChanges | None:
    """Room that it frees is not counted on before it is free."""
    if all(amount(each.resource, each.after) <= amount(each.resource, each.before) for each in step.resizes):
        return None
    view = view_of(ws, base, step.cluster, step.workload)
    return reserved_by_rollout(view, step, with_resizes(declared_in(view, step.workload), step.resizes))


def _changes(ws: Workspace, tree: Tree, step: ResizeStep) -> list[Change]:
    log.info("Checking the requests of %s on %s", step.workload, step.cluster)
    view = view_of(ws, tree, step.cluster, step.workload)
    current, state = declared_in(view, step.workload), view.state
    for index, each in enumerate(step.resizes):
        now = request_of(current, state, each)
        if now is None or amount(each.resource, now) != amount(each.resource, each.before):
            reason = f"it is no longer {each.before}"
        else:
            reason = objection(current, view, state, step.resizes[: index + 1])
        if reason:
            raise Refusal(
                f"On {step.cluster}, the {each.resource} request of {step.workload}, {each.container}, "
                f"cannot change: {reason}."
            )
    return [Change(step.cluster, step.workload, current, with_resizes(current, step.resizes))]


def describe(steps: Sequence[ResizeStep], evidence: Evidence) -> str:
    names = names_in_title(sorted({step.workload for step in steps}))
    verb = "restore the requests of" if all(step.withdrawal for step in steps) else "right-size"
    return f"{verb} {names} on {clusters_in_title(step.cluster for step in steps)}"


def observe(ws: Workspace, step: ResizeStep, merge: Merge) -> Progress:
    def requested(spec: Manifest, resize: Resize) -> int | None:
        own = next((each for each in containers_of(spec) if each.get("name") == resize.container), None)
        values = (dig(own, "resources", kind, resize.resource) for kind in ("requests", "limits"))
        return next((amount(resize.resource, value) for value in values if value), None)

    view = view_of(ws, merge.after, step.cluster, step.workload)
    workload = view.objects.get(step.workload, {})

    def is_new(spec: Manifest) -> bool:
        # Where the repo sets no request, admission may.
        return all(
            requested(pod_spec(workload), each) in (None, requested(spec, each)) for each in step.resizes
        )

    progress = rollout_progress(ws, step, merge, is_new, f"the requests of {step.workload}")
    pods = pods_of(view.state, as_it_runs(view.state, workload) or workload) if view.state else ()
    killed = sorted_list(oom_kills([pod for pod in pods if is_new(pod["spec"])]))
    if killed and progress.status != "skipped" and not step.withdrawal:
        text = f"With the new requests, {killed} on {step.cluster} was killed for lack of memory."
        return Progress("failed", text)
    if not progress.arrived:
        return progress
    # A container with a lower limit is seldom killed in its first minutes.
    watched = ws.config.review.verify_timeout / 2
    lowers_limit = any(each.resource == "memory" and each.limit and each.gained > 0 for each in step.resizes)
    ages = [ws.clock() - merge.merged_at] if merge.merged_at else []
    ages += sorted(age for pod in pods if (age := age_of(pod, ws.clock())) is not None)[-1:]
    if lowers_limit and not step.withdrawal and min(ages, default=watched) < watched:
        text = f"Ready. Its new pods are watched for OOM kills for {show_duration(watched)}."
        return Progress("waiting", text, arrived=True, is_holding=True)
    return Progress("completed", "Ready with the new requests.", arrived=True)


def _inverse(resize: Resize) -> Resize:
    back = {"before": resize.after, "after": resize.before, "limit": resize.limit and resize.before}
    return resize.model_copy(update={**back, "gained": -resize.gained})


KIND = FieldKind(
    step_type=ResizeStep,
    changes=_changes,
    adopt=adopt,
    observe=observe,
    undo=lambda ws, step, merge: undo_rollout(ws, step, merge, resizes=tuple(map(_inverse, step.resizes))),
    describe=describe,
    reserves=reserved_by_resize,
    needs_report=SizingReport,
)
