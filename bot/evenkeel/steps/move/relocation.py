"""One move, from names to a proved edit: its scope, its placements' edits, and the proof of each."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from evenkeel.checks.cluster import NAMESPACE_WIDE
from evenkeel.checks.effect.pods import is_stopped
from evenkeel.checks.same.copies import is_unset
from evenkeel.delivery.desired import declared, deliveries, render_ahead, unread_sources
from evenkeel.delivery.links import broken_links, companions, links_of, still_used
from evenkeel.delivery.management import MANAGEMENT, management_objects, overlay_folders, require_management
from evenkeel.delivery.moves.flux import release_order
from evenkeel.delivery.nova import why_left_alone
from evenkeel.delivery.other_repos import in_order
from evenkeel.delivery.overlay import placement as overlay
from evenkeel.delivery.placement import MoveEdit, MoveScope, Relocation
from evenkeel.delivery.registry import PLACEMENTS
from evenkeel.edit.file_modes import with_modes_kept
from evenkeel.edit.fragments import traced
from evenkeel.git.tree import Tree, parent
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.differences import differences, without_secrets
from evenkeel.graph.ownership import template_holder
from evenkeel.graph.pairing import earlier_copies, pair, pair_workloads
from evenkeel.graph.references import is_route
from evenkeel.kinds.table import kind_at
from evenkeel.model.change import Change, StepIntent, added_to, removed_from
from evenkeel.model.config import Config
from evenkeel.model.decision import Proof
from evenkeel.model.errors import BadInput, Refusal, nearest
from evenkeel.model.objects import Manifest, Objects, Ref, bare_object, is_workload, ref_of
from evenkeel.model.steps import MoveStep, Stage
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, sorted_list
from evenkeel.proof.prove import compare, prove
from evenkeel.render.folders import reach
from evenkeel.render.manifests import RenderError

_SWITCHED_ON_BY_VALUES = ("PodDisruptionBudget", "HorizontalPodAutoscaler", "ServiceMonitor", "PodMonitor")


@dataclass(frozen=True)
class MoveSpec:
    """What an edit is said to move. Objects are named as the source renders them."""

    source: str
    target: str
    stage: Stage
    workloads: frozenset[Ref]
    leaving: frozenset[Ref]
    shared: frozenset[Ref]
    placement_objects: frozenset[Ref] = frozenset()
    """Objects that say where others run. They may change anywhere: their effect is what is proved."""
    renamed: Mapping[Ref, Ref] = field(default_factory=dict)
    """Names on the target, as far as they are known. The rest are worked out."""
    optional: frozenset[Ref] = frozenset()
    """Companions that the edit may leave as they are."""

    @property
    def carried(self) -> frozenset[Ref]:
        return (self.leaving | self.shared) - self.placement_objects


def twins_of(move: MoveSpec, source: Objects, target: Objects, changes: Sequence[Change]) -> dict[Ref, Ref]:
    """Each carried object's name on the target. `source` and `target` are the renders before the edit."""
    added, workloads = added_to(changes, move.target), {ref: source[ref] for ref in move.workloads}
    if move.stage == "remove":
        added = dict(earlier_copies(move.workloads, source, target))
    added = {ref: each for ref, each in added.items() if ref not in move.placement_objects}
    twins = pair_workloads(workloads, added, move.renamed)
    return pair(twins, move.carried - move.workloads, added, target, move.renamed)


def move_intent(
    move: MoveSpec,
    twins: Mapping[Ref, Ref],
    source: Objects,
    target: Objects,
    changes: Sequence[Change],
    extras: Collection[Ref] = (),
) -> StepIntent:
    """`extras` are objects that only the target's copy has."""
    removed, added = removed_from(changes, move.source), added_to(changes, move.target)
    left, arrived, parts = [], [], []
    if move.stage != "add":
        # A companion that both clusters already get, as from a base common to the fleet, may stay.
        common = {ref for ref in move.carried - move.workloads if twins.get(ref) in target}
        going = (move.leaving & move.carried) - ((common | move.optional) - removed.keys())
        left = [Change(move.source, ref, source[ref], None) for ref in sorted(going)]
        parts.append(f"{counted(len(left), 'object')} left {move.source}")
    if move.stage != "remove":
        lost = (ref for ref in sorted(move.carried - twins.keys() - move.optional) if ref.kind != "Namespace")
        coming = {twin: added[twin] for twin in (*twins.values(), *extras) if twin in added}
        coming |= {ref: source[ref] for ref in lost}
        arrived = [Change(move.target, ref, None, each) for ref, each in coming.items()]
        parts.append(f"{counted(len(arrived), 'object')} reached {move.target}")
    allowed = frozenset(each.key for each in changes if each.ref in move.placement_objects)
    names = sorted_list(f"{ref.namespace}/{ref.name}" for ref in move.workloads)
    return StepIntent(f"for {names}, {', '.join(parts)}", (*left, *arrived), allowed)


def prove_move(tree: Tree, config: Config, scope: MoveScope, candidate: MoveEdit) -> tuple[Relocation, bool]:
    """The relocation, and whether another edit might be closer to the source. Raises `Refusal`."""
    source = declared(tree, config, scope.source)
    move = _expected(source, scope, candidate)
    diff = compare(tree, candidate.tree, config)
    target = declared(tree, config, scope.target)
    target, changes = _as_scheduled(move, scope, candidate, target, diff.changes)
    twins = twins_of(move, source, target, changes)
    extras = _only_with_the_targets_values(scope, twins, added_to(changes, scope.target))
    try:
        intent = move_intent(move, twins, source, target, changes, extras)
        proved = prove(replace(diff, changes=changes), intent)
    except Refusal as refusal:
        causes = _newly_unread(tree, candidate.tree, config, (scope.source, scope.target))
        unpaired = _from_other_syncs(scope, move.carried - twins.keys()) if scope.adds else ()
        raise Refusal(" ".join((str(refusal), *causes, *unpaired))) from None
    removed, added = removed_from(intent.required, scope.source), added_to(intent.required, scope.target)
    after = declared(candidate.tree, config, scope.target)
    for ref, user in still_used(source, {*removed, *(candidate.placement_objects & source.keys())}):
        if ref not in candidate.placement_objects:
            raise Refusal(f"The edit would take {ref} from {scope.source}, where {user} still needs it.")
    for ref, companion in broken_links(source, after, twins):
        if twins[companion] in added and twins[ref] in added:
            raise Refusal(f"On {scope.target}, {ref} and {companion} would no longer refer to each other.")
    proof, has_doubts = compare_copies(move, twins, source, target, added, proved.proof)
    namespaces = list(_missing_namespaces(move, twins, added))
    state = config.state_of(scope.target) if namespaces else None
    unseen = [each for each in namespaces if not (state and state.get(Ref("Namespace", "", each.key)))]
    ordered = sorted(move.workloads, key=lambda ref: (ref not in scope.workloads, ref))
    texts = (f"With the values of {scope.target}, the chart also makes {ref}." for ref in extras)
    effects = [Remark("risk", "side-effect", text) for text in texts]
    effects += _side_effects(scope, move, source, removed)
    effects += release_order(replace(scope, after=candidate.tree), removed, added)
    if scope.stage != "remove":
        effects += _policies_left_behind(scope, source, after, twins)
    pairs = tuple((source[ref], after[twins[ref]] if ref in twins else source[ref]) for ref in ordered)
    remarks = tuple(dict.fromkeys((*candidate.remarks, *proved.remarks, *unseen, *effects)))
    others = candidate.other_targets
    relocation = Relocation(candidate.tree, pairs, removed, added, proof, remarks, others, changes)
    return relocation, has_doubts or bool(namespaces)


def _only_with_the_targets_values(scope: MoveScope, twins: Mapping[Ref, Ref], added: Objects) -> list[Ref]:
    """A chart may add a budget or a monitor where a cluster's shared values ask for one."""
    new = {ref for ref in added.keys() - twins.values() if ref.kind in _SWITCHED_ON_BY_VALUES}
    if not new or not any(each.source.chart for each in scope.homes):
        return []
    own, _ = companions(added, [twins[ref] for ref in scope.workloads if twins.get(ref) in added])
    return sorted(new & own)


def _newly_unread(before: Tree, after: Tree, config: Config, clusters: Sequence[str]) -> Iterator[str]:
    """A chart that fails with the target's values only looks as if it held nothing."""
    for cluster in clusters:
        known = {each.label for each in unread_sources(before, config, cluster)}
        for each in unread_sources(after, config, cluster):
            if each.label not in known:
                yield f"On {cluster}, {each.label} could not be read: {each.unread.rstrip('.')}."


def _from_other_syncs(scope: MoveScope, unpaired: frozenset[Ref]) -> Iterator[str]:
    """A companion in another app's sync cannot come alone, unless the target has a folder like that one."""
    if unpaired.isdisjoint(scope.workloads):
        for each in (each for each in scope.deliveries if each.via and each not in scope.homes):
            if names := sorted_list(ref for ref in unpaired & each.objects.keys() if ref.kind != "Namespace"):
                yield f"{names} comes from {each.label}. Declare it for {scope.target} first."


def _expected(source: Objects, scope: MoveScope, candidate: MoveEdit) -> MoveSpec:
    along, copied = (frozenset(refs & source.keys()) for refs in (candidate.along, candidate.copied))
    workloads = scope.workloads | {ref for ref in along if is_workload(ref)}
    if doubled := [ref for ref in copied if is_workload(ref)]:
        raise Refusal(f"The edit would run {sorted_list(doubled)} on both clusters.")
    for ref in (ref for ref in source if kind_at(ref.kind_key).template_from):
        template = template_holder(source[ref])
        if template in source and (ref in workloads) != (template in workloads):
            raise Refusal(f"{ref} takes its pod template from {template}. Move the two together.")
    leaving, shared = companions(source, workloads, scope.kept)
    leaving = (leaving | along) - copied
    shared = (shared.difference(scope.left_out) | copied) - leaving
    move = MoveSpec(scope.source, scope.target, scope.stage, workloads, leaving, shared)
    return replace(move, placement_objects=candidate.placement_objects, renamed=candidate.renamed)


def _as_scheduled(
    move: MoveSpec, scope: MoveScope, candidate: MoveEdit, target: Objects, changes: Sequence[Change]
) -> tuple[Objects, tuple[Change, ...]]:
    """The target's render and the changes, as they come about where a scheduler passes objects on.

    It may choose among clusters. An object is then declared on each of them, and runs only on the source.
    """
    carried = move.leaving | move.shared
    choices = (each for each in scope.deliveries if each.is_choice)
    chosen = {ref for each in choices for ref in each.objects if ref in move.leaving}
    arrivals = {ref: target[ref] for ref in chosen & target.keys()}
    kept = []
    for each in changes:
        if each.cluster == MANAGEMENT:
            # An object that carries its own placement is edited there, and proved where it is delivered.
            is_real = each.ref not in carried and each.ref not in candidate.renamed.values()
        elif each.cluster == move.target and each.ref in arrivals:
            is_real, arrivals[each.ref] = not each.after, each.after or {}
        elif each.cluster in (move.source, move.target) or each.ref not in carried:
            is_real = True
        elif each.action == "remove":
            is_real = each.ref not in chosen
        else:
            is_real = each.action == "change" or each.cluster not in candidate.other_targets
        kept += [each] if is_real else []
    kept += (Change(move.target, ref, None, each) for ref, each in arrivals.items() if each)
    return {ref: each for ref, each in target.items() if ref not in chosen}, tuple(kept)


def _side_effects(scope: MoveScope, move: MoveSpec, source: Objects, removed: Objects) -> Iterator[Remark]:
    if unasked := move.workloads - scope.workloads:
        text = f"{sorted_list(unasked)} moves too: it is placed together with {sorted_list(scope.workloads)}."
        yield Remark("risk", "moves-along", text)
    for name in (ref.name for ref in removed if ref.kind == "Namespace"):
        text = f"The namespace {name} leaves {scope.source}. Pruning it deletes all that it holds"
        yield Remark("risk", "namespace-leaves", f"{text}, declared or not.")
    for route in (ref for ref in sorted(move.shared) if is_route(ref)):
        if backends := links_of(source).held_by[route] & move.leaving:
            text = (
                f"{route} serves other workloads too, so both clusters get it as it is. "
                f"On {scope.source} its rules for {sorted_list(backends)} will lead nowhere, "
                f"and on {scope.target} the others may."
            )
            question = f"{text} Will each request still reach its backend?"
            yield Remark("unknown", "route-split", question, f"{route} {sorted(backends)}")


def _policies_left_behind(
    scope: MoveScope, source: Objects, after: Objects, twins: Mapping[Ref, Ref]
) -> Iterator[Remark]:
    spaces = {ref.namespace: twins[ref].namespace for ref in scope.workloads}
    covered = {(ref.kind, ref.namespace) for ref in links_of(after).namespace_wide}
    for ref in sorted(ref for ref in links_of(source).namespace_wide if ref.kind not in NAMESPACE_WIDE):
        if ref.namespace in spaces and (ref.kind, spaces[ref.namespace]) not in covered:
            text = (
                f"{ref} covers its whole namespace, so it does not follow, and {scope.target} declares none"
            )
            # Without it no token is checked, so a policy that asks for one refuses every request.
            if ref.kind == "RequestAuthentication":
                yield Remark("unknown", "left-behind", f"{text} like it. Can its pods do without?", str(ref))
            elif not is_monitor(ref):
                yield Remark("risk", "policy-stays", f"{text} like it.")


def compare_copies(
    move: MoveSpec, twins: Mapping[Ref, Ref], source: Objects, target: Objects, added: Objects, proof: Proof
) -> tuple[Proof, bool]:
    """The proof with the differences, one field each, and whether another edit might avoid a grave one."""
    secrets = [each for side in (source, target, added) for ref, each in side.items() if ref.kind == "Secret"]
    found = {
        ref: without_secrets(differences(source[ref], added.get(twin) or target[twin]), secrets)
        for ref, twin in sorted(twins.items())
    }
    is_grave = move.stage != "remove" and any(
        not one.is_metadata
        and (twins[ref] not in added or one.is_version or is_stopped(ref, one) or is_unset(one))
        for ref, each in found.items()
        for one in each
    )
    lost = move.carried - twins.keys() if move.stage != "remove" else frozenset()
    kept = move.shared if move.stage == "add" else move.carried - set(proof.left)
    fields = tuple(f"{ref}: {one}" for ref, each in found.items() for one in each)
    return proof.model_copy(update={"shared": tuple(sorted(kept - lost)), "differences": fields}), is_grave


def _missing_namespaces(move: MoveSpec, twins: Mapping[Ref, Ref], added: Objects) -> Iterator[Remark]:
    for name in sorted({ref.name for ref in move.carried - twins.keys()} & {ref.namespace for ref in added}):
        text = f"The repo declares the namespace {name} on {move.source} and not on {move.target}."
        yield Remark("unknown", "namespace-undeclared", f"{text} Is it there?", name)


MAX_EDITS = 12


def relocate(tree: Tree, config: Config, step: MoveStep) -> Relocation:
    """The first edit that is proved without a doubt about the result, or else the first that is proved."""
    scope = _scope(tree, config, step)
    doubtful: list[Relocation] = []
    reasons: list[str] = []
    try:
        for candidate in islice(_with_modes_first(scope, _edits(tree, _parts(scope), reasons)), MAX_EDITS):
            try:
                relocation, has_doubts = prove_move(tree, config, scope, candidate)
            except Refusal as refusal:
                reasons.append(str(refusal))
            except BadInput as error:
                reasons.append(f"After the edit, {error}")
            else:
                relocation = replace(relocation, remarks=(*_placed_twice(scope), *relocation.remarks))
                if not has_doubts:
                    return relocation
                doubtful.append(relocation)
    except RenderError as error:
        reasons.append(f"After the edit, {error}")
    if doubtful:
        return doubtful[0]
    why = " ".join(list(dict.fromkeys(reasons))[:2]) or "No edit was found that would move it."
    raise Refusal(f"{sorted_list(scope.workloads)} cannot move from {step.source} to {step.target}. {why}")


def arrivals_of(tree: Tree, config: Config, step: MoveStep) -> tuple[dict[Ref, Manifest], list[str]]:
    """Each workload as the target gets it, and the clusters where it may land."""
    asked = {ref: bare_object(ref) for ref in step.workloads}
    try:
        relocation = relocate(tree, config, step)
    except Refusal:
        return asked, [step.target]
    names = {ref_of(leaving): arriving for leaving, arriving in relocation.workloads}
    return asked | names, [step.target, *relocation.other_targets]


def nameable(tree: Tree, config: Config, cluster: str) -> Objects:
    """What a person may ask to move: what the cluster gets, and what a refusal has something to say about."""
    hub = management_objects(tree, config)
    unplaced = {ref: hub[ref] for ref in hub if is_workload(ref) and why_left_alone(tree, config, ref)}
    return {**unplaced, **declared(tree, config, cluster)}


def _scope(tree: Tree, config: Config, step: MoveStep) -> MoveScope:
    config.cluster(step.source), config.cluster(step.target)
    if step.source == step.target:
        raise BadInput(f"{step.source} is both the source and the target.")
    require_management(tree, config)
    render_ahead([tree], config, [step.source, step.target])
    source, target = declared(tree, config, step.source), declared(tree, config, step.target)
    for ref in step.workloads:
        if reason := why_left_alone(tree, config, ref):
            raise Refusal(reason)
        if ref not in source:
            hint = nearest(str(ref), (str(other) for other in source if is_workload(other)))
            raise Refusal(f"The repo does not declare {ref} on {step.source}.{hint}")
    leaving, shared = companions(source, step.workloads, step.kept)
    shared -= {*step.left_out}
    carried, delivered = leaving | shared, deliveries(tree, config, step.source)
    holders = tuple(each for each in delivered if not carried.isdisjoint(each.objects))
    # Where a scheduler may choose either cluster, the workload is declared on both and can still move.
    settled = {ref for each in holders if not each.is_choice for ref in each.objects}
    workloads = frozenset(step.workloads)
    if step.stage != "remove" and (there := sorted_list(workloads & settled & target.keys())):
        raise Refusal(f"The repo already declares {there} on {step.target}; a move would merge two copies.")
    scope = MoveScope(config, tree, tree, step.source, step.target, workloads, leaving, shared, holders)
    scope = replace(scope, stage=step.stage, kept=step.kept, left_out=step.left_out)
    common = _from_common_bases(tree, config, scope)
    return replace(scope, leaving=leaving - common, shared=shared | common)


def _from_common_bases(tree: Tree, config: Config, scope: MoveScope) -> frozenset[Ref]:
    """Companions that both clusters get from one file, outside the workload's own folder."""
    on_both = (scope.leaving - scope.workloads) & declared(tree, config, scope.target).keys()
    overlays = (each for each in deliveries(tree, config, scope.target) if each.placement == overlay.NAME)
    theirs = {file for each in overlays for file in reach(tree, each.folder)} if on_both else set()
    if not theirs or all(theirs.isdisjoint(reach(tree, each.folder)) for each in scope.deliveries):
        return frozenset()
    files = {}
    for each in scope.deliveries:
        for ref in (on_both | scope.workloads) & each.objects.keys():
            origin = each.origins.get(ref, ref)
            item = None if each.source.chart else traced(tree, config, each.folder).get(origin)
            files[ref] = (item and item.entry.file) or ""
    homes = {parent(files[ref]) for ref in scope.workloads}
    return frozenset(ref for ref in on_both if parent(files[ref]) not in homes and files[ref] in theirs)


def _parts(scope: MoveScope) -> list[MoveScope]:
    """The scope by placement, the workloads' first. A placement with nothing to do has no part."""
    target, parts = declared(scope.before, scope.config, scope.target), []
    for name in dict.fromkeys(each.placement for each in scope.deliveries):
        own = tuple(each for each in scope.deliveries if each.placement == name)
        refs = {ref for each in own for ref in each.objects}
        workloads, leaving, shared = (each & refs for each in (scope.workloads, scope.leaving, scope.shared))
        part = replace(scope, workloads=workloads, leaving=leaving, shared=shared, deliveries=own)
        if part.leaving or (scope.adds and not part.shared <= target.keys()):
            parts.append(part)
    return sorted(parts, key=lambda part: not part.workloads)


def _edits(tree: Tree, parts: Sequence[MoveScope], reasons: list[str]) -> Iterator[MoveEdit]:
    """Each part's edit on top of the one before. A part without a workload may turn out to need none."""
    if not parts:
        yield MoveEdit(tree)
        return
    part = replace(parts[0], before=tree, after=tree)
    try:
        for candidate in in_order(PLACEMENTS[part.deliveries[0].placement], part):
            yield from map(candidate.then, _edits(candidate.tree, parts[1:], reasons))
    except Refusal as refusal:
        reasons.insert(0, str(refusal))
    if not part.workloads:
        yield from _edits(tree, parts[1:], reasons)


def _with_modes_first(scope: MoveScope, edits: Iterator[MoveEdit]) -> Iterator[MoveEdit]:
    """A copy stands in for a link only where the target cannot be rendered with the link."""
    leaving = overlay_folders(scope.before, scope.config, scope.source)
    for edit in edits:
        if (kept := with_modes_kept(scope.before, edit.tree, leaving)) is not edit.tree:
            yield replace(edit, tree=kept)
        yield edit


def _placed_twice(scope: MoveScope) -> Iterator[Remark]:
    for ref in sorted(scope.workloads):
        holders = (each for each in scope.deliveries if ref in each.objects)
        ways = {f"{ref_of(each.via) if each.via else each.placement} (in {each.folder})" for each in holders}
        if len(ways) > 1:
            both = " and by ".join(sorted(ways))
            text = (
                f"{ref} is placed on {scope.source} by {both}. Which applies? Accept this to change both, "
                "or take the one that does not apply out of the repo or out of evenkeel.yaml."
            )
            yield Remark("unknown", "placed-twice", text, f"{ref} {sorted(ways)}")
