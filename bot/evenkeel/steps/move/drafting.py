"""Drafts one move: its proved edit or a prediction of it, its changes on each cluster, and its checks."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from evenkeel import delivery
from evenkeel.checks.cluster import ChangedCluster
from evenkeel.checks.data.stores import claims_of, has_copied_data, is_copied
from evenkeel.checks.decided import as_decided
from evenkeel.checks.judge import impacts
from evenkeel.checks.neighbours.overwrites import adopted
from evenkeel.checks.neighbours.removals import stands_apart
from evenkeel.checks.serving.continuity import harm_without_stages, stops_first
from evenkeel.delivery.placement import Relocation
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.addresses import records_of
from evenkeel.graph.references import hosts_of, is_entrance, route_kinds
from evenkeel.graph.transition import Handover, stated_count
from evenkeel.model.change import Change, added_to
from evenkeel.model.decision import Evidence, Proof
from evenkeel.model.errors import BadInput, Refusal
from evenkeel.model.objects import Objects, Ref, ref_of
from evenkeel.model.steps import MoveStep
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.planning.loads import loads_after
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import overlaid
from evenkeel.steps.judging import judged, transition_of
from evenkeel.steps.move.relocation import relocate
from evenkeel.steps.weights import Split, added_without_traffic, record_changes, splits_of, still_routed

log = logging.getLogger(__name__)

# What is kept may need something else, which shows only in the next edit.
MAX_ROUNDS = 4
# Each try renders two clusters, and a later target in the ranking is seldom better.
MAX_TARGETS_TRIED = 5


def edit_move(ws: Workspace, tree: Tree, step: MoveStep) -> tuple[Tree, Proof]:
    relocation = relocate(tree, ws.config, step)
    if step.traffic or step.source_lost:
        relocation = added_without_traffic(tree, relocation, ws.config, step)
    return relocation.tree, relocation.proof


def draft_move(ws: Workspace, draft: Draft, step: MoveStep) -> Draft:
    log.info("Checking %s: %s to %s", sorted_list(step.workloads), step.source, step.target)
    if step.stage != "remove" and not step.withdrawal:
        draft = draft.receiving_on(ws, step.target)
    elif step.stage == "both" and draft.previous and (why := draft.ledger.cordon(ws.config, step.target)):
        # A red would keep what has stopped from running anywhere.
        text = f"{why} Start {sorted_list(step.workloads)} there even so?"
        draft = draft.with_remarks([Remark("unknown", "cordoned", text)], step.target, about=step.workloads)
    try:
        return with_relocation(ws, draft, _keeping_claims(ws, draft, step))
    except Refusal as refusal:
        return judged(ws, draft.refusing(step, refusal), predicted_move(ws, draft, step))


def preview_move(ws: Workspace, draft: Draft, step: MoveStep) -> Draft:
    return judged(ws, draft.with_step(step), predicted_move(ws, draft, step))


def _keeping_claims(ws: Workspace, draft: Draft, step: MoveStep) -> MoveStep:
    """The claims of data that is copied, or that is on a lost cluster, stay declared on the source."""
    source = delivery.declared(draft.tree, ws.config, step.source)
    moving = (source[ref] for ref in step.workloads if ref in source)
    stores = (each for each in moving if step.source_lost or is_copied(each, source))
    claims = {ref for store in stores for ref in claims_of(store) if ref in source and not step.withdrawal}
    return step.model_copy(update={"kept": tuple(sorted({*step.kept, *claims}))})


def with_relocation(ws: Workspace, draft: Draft, step: MoveStep, podless: Collection[Ref] = ()) -> Draft:
    """The draft with the move's edit and its checks. Raises `Refusal` if there is no edit."""
    step, relocation, made = _sparing_neighbours(ws, draft, step, podless)
    draft = draft.with_remarks(_spared(step, relocation))
    for other in relocation.other_targets:
        draft = draft.adding(_if_scheduled_on(ws, draft, step, relocation, other))
    unshifted = list(weights_left(ws, draft, step, made))
    draft = judged(ws, draft.with_step(step).adding(Evidence(proofs=[relocation.proof])), made)
    moves = draft.transitions[-1].handovers
    remarks = [settled(each, moves[0]) if moves else each for each in relocation.remarks]
    remarks += _shared_hosts(moves[0], made) if moves and step.stage != "remove" else ()
    if draft.previous and step.stage == "remove" and not step.withdrawal:
        remarks += (each for move in moves for each in _raised_since(ws, draft.previous.first.after, move))
    return draft.with_remarks((*remarks, *unshifted), *step.cluster_names, about=[each.ref for each in moves])


def _sparing_neighbours(
    ws: Workspace, draft: Draft, step: MoveStep, podless: Collection[Ref]
) -> tuple[MoveStep, Relocation, StepChanges]:
    """Keeps and leaves out objects where that spares a neighbour, so that nobody has to be asked.

    Where the layout allows no such edit, the last one stands, and the checks ask about it.
    """

    def edited(step: MoveStep) -> tuple[MoveStep, Relocation, StepChanges]:
        relocation = relocate(draft.tree, ws.config, step)
        if step.source_lost or (step.withdrawal and step.stage == "add"):
            relocation = added_without_traffic(draft.tree, relocation, ws.config, step)
        running = tuple(pair for pair in relocation.workloads if ref_of(pair[0]) not in podless)
        relocation = replace(relocation, workloads=running)
        return step, relocation, move_changes(ws, draft, step, relocation)

    step, relocation, made = edited(step)
    # What a chart installs is not in the repo, so no edit can single it out.
    declared = delivery.declared(draft.tree, ws.config, step.source).keys()
    for _ in range(MAX_ROUNDS):
        moves = (transition := transition_of(ws, draft, made)).handovers
        avoidable = [(cluster.name, each.ref) for cluster, _, each in impacts(transition) if each.avoidable]
        keep = {ref for cluster, ref in avoidable if cluster == step.source}
        arriving = (ref for cluster, ref in avoidable if cluster == step.target)
        leave_out = {moves[0].on_source(ref) if moves else ref for ref in arriving}
        if step.stage != "remove" and not step.withdrawal:
            there = adopted(ChangedCluster(transition, step.target)) & relocation.added.keys()
            step = step.model_copy(update={"adopted": tuple(sorted(there))})
        kept, left_out = {*step.kept, *keep & declared}, {*step.left_out, *leave_out & declared}
        wider = step.model_copy(update={"kept": tuple(sorted(kept)), "left_out": tuple(sorted(left_out))})
        if wider == step:
            break
        try:
            step, relocation, made = edited(wider)
        except Refusal:
            break
    return step, relocation, made


def _if_scheduled_on(
    ws: Workspace, draft: Draft, step: MoveStep, relocation: Relocation, other: str
) -> Evidence:
    """The objections to another cluster that a scheduler may choose in place of the target."""
    changes = [
        replace(each, cluster=other) if each.cluster == step.target else each for each in relocation.changes
    ]
    step, relocation = step.model_copy(update={"target": other}), replace(relocation, changes=tuple(changes))
    made = move_changes(ws, draft, step, relocation)
    found = judged(ws, replace(draft, evidence=Evidence()), made).evidence
    return Evidence(blockers=found.blockers, questions=found.questions, accepted=found.accepted)


def weights_left(ws: Workspace, draft: Draft, step: MoveStep, made: StepChanges) -> Iterator[Remark]:
    """A route may go on pointing at the copy that stops. Where shifts come first, the removal asks."""
    if step.stage == "add" or made.first == step.target or step.source_lost or not made.edited:
        return
    if routes := still_routed(draft.tree, made.edited, ws.config, step, [old for (_, old), _ in made.twins]):
        text = (
            f"{routes} still sends traffic to {sorted_list(step.workloads)} on {step.source}. Only stages "
            "shift it, and only in a rule with a backend for each cluster. Will you change it yourself?"
        )
        yield Remark("unknown", "traffic-weights", text, routes)


def _raised_since(ws: Workspace, reviewed: Tree, move: Handover) -> Iterator[Remark]:
    """A slightly smaller copy is only a risk, as its size was reviewed. A count raised since was not."""
    now, gets = stated_count(move.leaving), stated_count(move.arriving)
    if not (move.crosses and now and gets and gets < now):
        return
    then = stated_count(delivery.declared(reviewed, ws.config, move.source.name).get(move.ref, move.leaving))
    if then and then < now:
        text = (
            f"Later commits raised {move.ref} on {move.source.name} from {then} to {now} pods, "
            f"and {move.target.name} has {gets}. Raise that too, or confirm that it is enough."
        )
        yield Remark("unknown", "later-change", text, f"{move.ref} {now} {gets}")


def _shared_hosts(move: Handover, made: StepChanges) -> Iterator[Remark]:
    """A DNS record steers all requests for its name, and not only the paths of the route that has it."""
    source, target = move.source, move.target
    records = (each for _, ref in made.idle for each in records_of(source.find(ref) or {}).values())
    names = {name for each in records if each.weight for name in each.names}
    for ref, route in sorted(source.of_kinds(*route_kinds()).items()) if names else ():
        is_left = is_entrance(route) and source.stays(ref, route) and not target.find(move.on_target(ref))
        if is_left and (hosts := sorted_list(names.intersection(hosts_of(route)))):
            text = f"{ref} serves {hosts} too, and stays on {source.name}. The DNS weights also send its"
            text += f" requests to {target.name}, which lacks it. Will they be served there?"
            yield Remark("unknown", "shared-host", text, f"{ref} {hosts}")


def best_move(ws: Workspace, draft: Draft, workloads: Sequence[Ref], source: str, reason: str = "") -> Draft:
    """Move to the cluster with the best verdict and, among equals, the most room left."""
    targets = [name for name in ws.config.clusters if name != source]
    if not targets:
        raise BadInput(f"{source} is the only cluster in the config, so there is nowhere to move to.")
    # Any other cluster is tried only to say why it will not do.
    targets = [name for name in targets if not draft.ledger.cordon(ws.config, name)] or targets
    targets = [name for name in targets if not ws.config.boundary_between(source, name)] or targets
    fleet = ws.clusters(ws.config.clusters)
    moving = tuple(workloads)
    steps = [MoveStep(workloads=moving, source=source, target=name, reason=reason) for name in targets]

    def rank(step: MoveStep) -> tuple[bool, bool, float, str]:
        seen = preview_move(ws, replace(draft, evidence=Evidence()), step)
        room = fullest_share(seen.transitions[-1].handovers, step.target)
        return bool(seen.evidence.blockers), bool(seen.evidence.questions), room, step.target

    tried = []
    for step in sorted(steps, key=rank)[:MAX_TARGETS_TRIED]:
        tried.append(draft_move(ws, draft, step))
        if tried[-1].objections_since(draft).is_green:
            break
    best = min(tried, key=lambda each: (len(each.evidence.blockers), len(each.evidence.questions)))
    return best.adding(Evidence(unscanned=[*fleet.unscanned]))


def fullest_share(moves: Sequence[Handover], cluster: str) -> float:
    """The percentage of the cluster's scarcest resource that is reserved after the moves."""
    loads = (load.after for load in loads_after(moves) if load.cluster == cluster)
    return max((share for load in loads for share in load.values()), default=float("inf"))


def settled(remark: Remark, move: Handover) -> Remark:
    """The edit asks about all that it leaves in the folder. The cluster may have the answer."""
    if remark.rule == "route-split":
        return as_decided([remark], move, ())[0]
    if remark.rule != "left-in-folder":
        return remark
    declared = move.source.gather(lambda layer: dict(layer.of_kinds(*layer.objects.objects)), live=False)
    left = [ref for ref in declared if repr(ref) in remark.key and ref not in move.source.gone]
    if not left or not all(stands_apart(move, ref) for ref in left):
        return remark
    text = f"{sorted_list(left)} stays on {move.source.name}, where nothing ties it to what moves."
    return Remark("risk", remark.rule, text)


def _spared(step: MoveStep, relocation: Relocation) -> list[Remark]:
    kept = [ref for ref in step.kept if ref not in relocation.removed and step.stage != "add"]
    left_out = [ref for ref in step.left_out if ref not in relocation.added and step.stage != "remove"]
    texts = {
        f"{sorted_list(kept)} stays on {step.source} too, where others need it or had it before.": kept,
        f"{sorted_list(left_out)} is not given to {step.target}, where it would change what runs.": left_out,
    }
    return [Remark("risk", "spared", text) for text, refs in texts.items() if refs]


def move_changes(ws: Workspace, draft: Draft, step: MoveStep, relocation: Relocation) -> StepChanges:
    moved = {(step.source, ref) for ref in relocation.removed}
    moved |= {(step.target, ref) for ref in relocation.added}
    changes = [replace(each, only_delivers=each.key not in moved) for each in relocation.changes]
    twins = step.twins((ref_of(old), ref_of(new)) for old, new in relocation.workloads)
    return in_stages(ws, draft, step, StepChanges(changes, relocation.tree, twins))


def predicted_move(ws: Workspace, draft: Draft, step: MoveStep) -> StepChanges:
    """The changes that a move is expected to make, if the target renders it as the source does."""
    source, target = (delivery.declared(draft.tree, ws.config, name) for name in step.cluster_names)
    workloads = [ref for ref in step.workloads if ref in source]
    changes = predicted_changes(step, source, target, workloads)
    if step.source_lost:
        records = record_changes(ws.config, step, source, added_to(changes, step.target))
        changes = overlaid(changes, records.values())
    return in_stages(ws, draft, step, StepChanges(changes, None, step.twins((ref, ref) for ref in workloads)))


def predicted_changes(
    step: MoveStep, source: Objects, target: Objects, workloads: Sequence[Ref]
) -> list[Change]:
    leaving, shared = delivery.companions(source, workloads)
    going = sorted(leaving) if step.stage != "add" else []
    coming = [ref for ref in sorted(leaving | shared) if ref not in target] if step.stage != "remove" else []
    return [
        *(Change(step.source, ref, source[ref], None) for ref in going),
        *(Change(step.target, ref, None, source[ref]) for ref in coming),
    ]


def reserved_by_move(ws: Workspace, base: Tree, step: MoveStep) -> StepChanges | None:
    """Once a workload is on the target, its pods hold or await the room themselves."""
    state = ws.state_of(step.target)
    if step.stage == "remove" or (state and all(map(state.get, step.workloads))):
        return None
    try:
        return move_changes(ws, Draft.on(base), step, relocate(base, ws.config, step))
    except Refusal:
        # Merged already, or overtaken by other commits: the claim is whatever either side declares.
        source, target = (delivery.declared(base, ws.config, name) for name in step.cluster_names)
        known = {ref: each for ref in step.workloads if (each := target.get(ref) or source.get(ref))}
        changes = [Change(step.source, ref, each, None) for ref, each in known.items()]
        changes += (Change(step.target, ref, None, each) for ref, each in known.items())
        return StepChanges(changes, None, step.twins((ref, ref) for ref in known))


def in_stages(ws: Workspace, draft: Draft, step: MoveStep, made: StepChanges) -> StepChanges:
    """Adds to `made` which cluster changes first, and the entrances whose traffic is shifted away."""
    workloads = [old for (_, old), _ in made.twins]
    if not workloads:
        return made
    first = "" if step.stage == "remove" else first_cluster(ws, draft, made, step.source, step.target)
    if step.stage != "remove" and first != step.target:
        return replace(made, first=first) if first else made
    source, target = (delivery.declared(draft.tree, ws.config, name) for name in step.cluster_names)
    splits = splits_in(ws, draft, step, workloads, added_to(made.changes, step.target))
    if step.stage == "remove":
        # What stops before it starts elsewhere is on the target only after a later stage.
        absent = [old for (_, old), (_, new) in made.twins if new not in target]
        later = predicted_changes(step.at_stage("add"), source, target, absent)
        made, splits = replace(made, later=later), [each for each in splits if not each.source.value]
    else:
        made = replace(made, first=step.target)
    return replace(made, idle=frozenset((step.source, ref) for each in splits for ref in each.entrances))


def first_cluster(ws: Workspace, draft: Draft, made: StepChanges, source: str, target: str) -> str:
    """The cluster that changes in the first stage. Empty where one commit does it all."""
    if not (draft.staged or draft.staged_if_needed):
        return ""
    moves = [each for each in transition_of(ws, draft, made).handovers if each.crosses]
    if not draft.staged and (
        not any(map(harm_without_stages, moves))
        # A store is stopped only on request, and Nova has no stages.
        or any(map(has_copied_data, moves))
        or any(delivery.is_scheduled_by_nova(draft.tree, ws.config, each.ref) for each in moves)
    ):
        return ""
    return source if stops_first(moves) else target


def splits_in(
    ws: Workspace, draft: Draft, step: MoveStep, workloads: Sequence[Ref], added: Objects
) -> list[Split]:
    """The move's traffic splits, read on the base: the draft's earlier steps have shifted nothing yet."""
    if step.stage == "remove":
        return splits_of(draft.base, ws.config, step, workloads)
    # A new DNS record begins at 0, so beside a record with weight 0 there is nothing to shift.
    splits = splits_of(draft.base, ws.config, step, workloads, added)
    return [each for each in splits if each.source.value or not each.source.is_annotation]
