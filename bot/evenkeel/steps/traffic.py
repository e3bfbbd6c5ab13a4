"""A shift of a staged move's traffic to its target, with weights that the repo already holds.

It is done once the weights have been live for their TTL, with the target ready and the guard met.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from string import Template

from evenkeel import delivery
from evenkeel.fleet.api import MALFORMED
from evenkeel.fleet.usage import query_prometheus
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import live_count
from evenkeel.graph.replicas import declared_autoscalers, readiness
from evenkeel.model.base import show_duration
from evenkeel.model.change import Change
from evenkeel.model.config.review import TrafficGuard
from evenkeel.model.decision import Evidence
from evenkeel.model.errors import OutsideFailure, Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Ref
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.proof.prove import RenderDiff
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import FieldKind, edit_of, field_intent
from evenkeel.steps.judging import graph_of
from evenkeel.steps.merge import Merge
from evenkeel.steps.move.drafting import draft_move
from evenkeel.steps.move.kind import TrafficStep, stage_after
from evenkeel.steps.move.progress import unreachable
from evenkeel.steps.protocol import Deadline, Undo, cluster_deadline, names_in_title
from evenkeel.steps.weights import in_words, not_live, shifted, weight_changes

# The removal asks these, since the shifts before it are what answers them.
_ABOUT_TRAFFIC = ("traffic-moved", "traffic-weights")


def traffic_changes(ws: Workspace, tree: Tree, step: TrafficStep) -> list[Change]:
    return weight_changes(tree, ws.config, shifted(step.splits(tree, ws.config), step.percent))


def _changes(ws: Workspace, tree: Tree, step: TrafficStep) -> list[Change]:
    if changes := traffic_changes(ws, tree, step):
        return changes
    raise Refusal(
        f"The repo has no weights of {sorted_list(step.move.workloads)} that would change for "
        f"{step.percent}% on {step.move.target}. If they were set by hand, put them back or abort the move."
    )


def adopt(ws: Workspace, draft: Draft, step: TrafficStep, diff: RenderDiff) -> tuple[Draft, StepChanges]:
    draft = _checked(ws, draft, step) if step.percent else _checked_way_back(ws, draft, step)
    notes = []
    if step.plan.ttl:
        notes.append(f"Clients may go by the old weights for {show_duration(step.plan.ttl)}.")
    if step.percent and not ws.config.review.traffic_guard:
        notes.append(f"No `review.traffic_guard` is set, so only readiness on {step.move.target} is watched.")
    rationale = in_words(shifted(step.splits(diff.before, ws.config), step.percent))
    return draft.adding(Evidence(rationale=rationale, notes=notes)), StepChanges()


def _checked(ws: Workspace, draft: Draft, step: TrafficStep) -> Draft:
    """The removal is checked at each shift, since a release can reach one copy between two stages."""
    ahead = draft_move(ws, replace(draft, evidence=Evidence()), step.move).evidence
    questions, accepted = (
        [each for each in asked if each.rule not in _ABOUT_TRAFFIC]
        for asked in (ahead.questions, ahead.accepted)
    )
    for split in (each for each in step.splits(draft.tree, ws.config) if each.backends):
        graph, (old, new) = graph_of(ws, draft, split.target.cluster), split.backends
        # Where neither is a Service, the route names its backends in another way.
        if graph.find(old) and not (graph.running(new) if graph.running(old) else graph.find(new)):
            text = f"{split.target.ref} leads to {new}, which {graph.name} lacks."
            draft = draft.blocked("traffic-weights", text)
    return draft.adding(
        Evidence(blockers=ahead.blockers, questions=questions, accepted=accepted, unscanned=ahead.unscanned)
    )


def _checked_way_back(ws: Workspace, draft: Draft, step: TrafficStep) -> Draft:
    source = step.move.source
    declared = delivery.declared(draft.tree, ws.config, source)
    state, there = ws.state_of(source), ws.state_of(step.move.target)
    if gone := sorted_list(ref for ref in step.plan.workloads if ref not in declared):
        return draft.blocked("no-way-back", f"{source} no longer declares {gone}, so it cannot take traffic.")
    seen = []
    for old, new in zip(step.plan.workloads, step.plan.arrivals, strict=True):
        # An autoscaler has shrunk the copy without traffic. One with no replicas is ready, and serves nobody.
        busy = live_count(there, new) if there and old in declared_autoscalers(declared) else None
        needed = max(1, math.ceil((busy or 0) / 2)) if new in step.plan.serving else 0
        seen.append(readiness(source, state, declared[old], needed))
    if unready := " ".join(each.detail for each in seen if not each.arrived):
        remark = Remark("unknown", "traffic-back", f"{unready} Send all traffic back to it even so?")
        return draft.with_remarks([remark], step.move.target, source, about=step.move.workloads)
    return draft


def undo_traffic(ws: Workspace, step: TrafficStep, merge: Merge) -> Undo:
    """Sends all the traffic back at once, whichever shift this was."""
    back = step.model_copy(update={"percent": 0})
    if not step.splits(merge.today, ws.config):
        return Undo(wait=f"The repo no longer has weights for {sorted_list(step.move.workloads)}.")
    return Undo(revert=False, steps=(back,), restore=lambda tree: _weights_back(ws, back, merge, tree))


def _weights_back(ws: Workspace, back: TrafficStep, merge: Merge, today: Tree) -> Tree:
    """Reverting the shifts restores the text too. It is used where it changes only these weights."""
    wanted = {each.key for each in traffic_changes(ws, today, back)}
    tree: Tree | None = today
    while wanted and tree and merge.previous:
        tree, merge = merge.reverted(ws.config, tree), merge.previous
    if tree and not traffic_changes(ws, tree, back):
        changed = {each.key for each in delivery.changed_objects(today, tree, ws.config)}
        if changed == wanted:
            return tree
    return edit_of(ws, today, back).diff.after


def describe(steps: Sequence[TrafficStep], evidence: Evidence) -> str:
    groups: dict[tuple[int, str], list[Ref]] = {}
    for step in steps:
        key = (step.percent, step.move.target) if step.percent else (100, step.move.source)
        groups.setdefault(key, []).extend(step.move.workloads)
    return "; ".join(
        f"send {percent}% of the traffic of {names_in_title(workloads)} to {cluster}"
        for (percent, cluster), workloads in groups.items()
    )


def observe_traffic(ws: Workspace, step: TrafficStep, merge: Merge) -> Progress:
    splits = [step.splits(tree, ws.config) for tree in (merge.after, merge.today)]
    merged, today = ([weight for each in some for weight in (each.source, each.target)] for some in splits)
    if not today or [each.value for each in merged] != [each.value for each in today]:
        return Progress("skipped", "The weights in the repo have changed since.")
    if lagging := not_live(ws, today):
        return Progress("waiting", lagging)
    # On the way back, the health of the target's copy no longer matters.
    health = _health(ws, step, merge) if step.percent else ()
    if troubles := [each for each in health if each.status != "completed"]:
        failed = any(each.status == "failed" for each in troubles)
        return Progress("failed" if failed else "waiting", " ".join(each.detail for each in troubles))
    live = f"The weights for {step.percent}% on {step.move.target} are live."
    guard = ws.config.review.traffic_guard
    ttl = max(step.plan.ttl, *(each.ttl for each in splits[0]))
    hold = max(ttl, guard.hold if guard and step.percent else timedelta())
    if hold and merge.seen.get(step.ids[0], ws.clock()) + hold > ws.clock():
        return Progress("waiting", f"{live} They have to hold for {show_duration(hold)}.", is_holding=True)
    return Progress("completed", live)


def deadline(ws: Workspace, step: TrafficStep) -> Deadline:
    """The time for which the weights have to hold is extra, so that a scale-up in it is not late."""
    usual, guard = cluster_deadline(ws, step), ws.config.review.traffic_guard
    return replace(usual, timeout=usual.timeout + max(step.plan.ttl, guard.hold if guard else timedelta()))


def _health(ws: Workspace, step: TrafficStep, merge: Merge) -> Iterator[Progress]:
    target, guard = step.move.target, ws.config.review.traffic_guard
    declared = delivery.declared(merge.today, ws.config, target)
    for ref in step.plan.arrivals:
        gone = Progress("failed", f"The repo does not declare {ref} on {target} any more.")
        yield readiness(target, ws.state_of(target), declared[ref]) if ref in declared else gone
    for fault in unreachable(ws, merge.today, step.move, step.plan.arrivals):
        yield Progress("waiting", fault)
    yield from (_guarded(ws, guard, target, ref) for ref in step.plan.serving if guard)


def _guarded(ws: Workspace, guard: TrafficGuard, cluster: str, workload: Ref) -> Progress:
    names = {"cluster": cluster, "namespace": workload.namespace, "workload": workload.name}
    escaped = {key: json.dumps(name)[1:-1] for key, name in names.items()}
    query = Template(guard.query).safe_substitute(escaped)
    try:
        rows = query_prometheus(guard.prometheus, query, ws.clock())
        values = [value for row in rows if not math.isnan(value := float(row["value"][1]))]
    except OutsideFailure as failure:
        return Progress("waiting", f"The traffic guard could not ask Prometheus: {failure}.")
    except MALFORMED:
        return Progress("waiting", "The traffic guard's query has to give an instant vector.")
    if not values:
        return Progress("waiting", f"The traffic guard's query has no value for {workload} on {cluster}.")
    if max(values) > guard.max:
        text = f"The traffic guard gives {max(values):.3g} for {workload} on {cluster}, above {guard.max:g}."
        return Progress("failed", text)
    return Progress("completed", "")


KIND = FieldKind(
    step_type=TrafficStep,
    changes=_changes,
    intent=lambda ws, step, diff: field_intent(traffic_changes(ws, diff.before, step)),
    adopt=adopt,
    observe=observe_traffic,
    deadline=deadline,
    undo=undo_traffic,
    describe=describe,
    next_stage=lambda step, is_first: stage_after(step.move, step.plan, step.percent),
)
