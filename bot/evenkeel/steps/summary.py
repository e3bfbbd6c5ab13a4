"""What every draft ends with: the load on each cluster before and after, and the objects that change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenkeel.delivery.charts.releases import changed_releases, release_objects
from evenkeel.delivery.desired import declared, deliveries
from evenkeel.delivery.moves.preflight import checks_of
from evenkeel.fleet.workspace import Workspace
from evenkeel.graph.ownership import is_kept_by_helm
from evenkeel.graph.summary import summarise
from evenkeel.graph.transition import Transition
from evenkeel.model.change import Change, Place, changes_between
from evenkeel.model.evidence import Evidence
from evenkeel.model.objects import Manifest
from evenkeel.planning.loads import loads_after
from evenkeel.steps.draft import Draft


def summed_up(ws: Workspace, draft: Draft) -> Draft:
    """Loads that the planner has given already stand."""
    shown, high = {load.cluster for load in draft.evidence.loads}, ws.config.policy.high
    loads = loads_after(draft.handovers)
    pushed_over = [
        f"{load.cluster} ends at {share:.0f}% of {resource} reserved, above policy.high ({high:g}%)."
        for load in loads
        for resource, share in load.after.items()
        if share > max(high, load.before.get(resource, 0))
    ]
    changes = _net_changes(draft.transitions)
    changes += [one for each in changes for one in _of_release(ws, draft, each)]
    kept = {each.key: _why_kept(ws, draft, each) for each in changes if not each.after}
    evidence = replace(draft.evidence, changes=summarise(changes, _secrets(ws, draft, changes), kept))
    more = Evidence(loads=[load for load in loads if load.cluster not in shown], risks=pushed_over)
    return replace(draft, evidence=evidence + more)


def _secrets(ws: Workspace, draft: Draft, changes: Sequence[Change]) -> Iterator[Manifest]:
    """Those of the touched clusters, and all that a changed release installs, its unchanged Secrets too."""
    graphs = (graph for each in draft.transitions for graph in each.before.values())
    for base in {each for graph in graphs for each in graph.base}:
        yield from base.objects.of("Secret")
    updated = {each.cluster for each in changes if each.action == "change"}
    for place in changed_releases(draft.base, draft.tree, ws.config, updated):
        yield from release_objects(draft.tree, ws.config, *place).objects.values()


def _net_changes(transitions: Sequence[Transition]) -> list[Change]:
    """Of an object that several steps change, the first version and the last."""
    found: dict[Place, Change] = {}
    for transition in transitions:
        predicted = {each.key for each in transition.stages[-1]}
        for each in (each for each in transition.all_changes if each.key not in predicted):
            found[each.key] = replace(each, before=found[each.key].before) if each.key in found else each
    return [each for each in found.values() if each.before != each.after]


def _of_release(ws: Workspace, draft: Draft, change: Change) -> list[Change]:
    """What comes or goes with a HelmRelease. What a changed one installs differently is known already."""
    if change.ref.kind_key != "HelmRelease" or change.action == "change":
        return []
    tree = draft.tree if change.after else draft.base
    if change.cluster not in ws.config.clusters or change.ref not in declared(
        tree, ws.config, change.cluster
    ):
        return []
    objects = release_objects(tree, ws.config, *change.key).objects
    return changes_between(change.cluster, *(({}, objects) if change.after else (objects, {})))


def _why_kept(ws: Workspace, draft: Draft, change: Change) -> str:
    """Why an object that leaves the repo would stay on the cluster, as far as the repo's own syncs show."""
    if change.cluster not in ws.config.clusters or change.before is None:
        return ""
    old, new = (deliveries(tree, ws.config, change.cluster) for tree in (draft.base, draft.tree))
    delivery = next((each for each in old if change.ref in each.objects), None)
    if delivery is None:
        return "Helm is told to keep it" if is_kept_by_helm(change.before) else ""
    if (sync := delivery.sync) is None:
        return ""
    is_deleted = all(not each.sync or each.sync.ref != sync.ref for each in new)
    reason = sync.keeps_if_deleted if is_deleted else sync.keeps_removed
    if not reason and checks_of(sync).is_protected(change.before, is_deleted):
        reason = "an annotation forbids it"
    return f"{sync.ref} will not delete it, as {reason}" if reason else ""
