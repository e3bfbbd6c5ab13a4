"""Finds and checks the moves in an edit that is already made: a revert, or a person's own pull request."""

from collections import defaultdict
from dataclasses import replace

from evenkeel import placements
from evenkeel.model.decision import Proof
from evenkeel.model.objects import Manifest, Ref, is_workload, pod_template
from evenkeel.model.steps import MoveStep
from evenkeel.placements.placement import Relocation
from evenkeel.proposals.drafting.draft import Draft
from evenkeel.proposals.drafting.moves import take_relocation
from evenkeel.proposals.workspace import Workspace
from evenkeel.repo.tree import Tree

Objects = dict[Ref, Manifest]


def draft_found(ws: Workspace, draft: Draft, edited: Tree, *, withdrawal: bool = False) -> Draft:
    """A draft whose tree is `edited`, with a step for each workload that changes cluster.

    Nothing is refused for changing other objects: such changes are listed as risks.
    """
    changed = placements.changed_objects(draft.tree, edited, ws.config)
    removed: dict[str, Objects] = defaultdict(dict)
    added: dict[str, Objects] = defaultdict(dict)
    for cluster, changes in changed.items():
        for ref, (before, after) in changes.items():
            if before and not after:
                removed[cluster][ref] = before
            elif after and not before:
                added[cluster][ref] = after

    explained: set[tuple[str, Ref]] = set()
    for (source, target), pairs in _pair_up(ws, removed, added).items():
        step = MoveStep(workloads=tuple(pairs), source=source, target=target, withdrawal=withdrawal)
        left, arrived = removed[source], added[target]
        proof = Proof(
            summary=f"Rendered before and after: {len(left)} objects left {source}, "
            f"and {len(arrived)} reached {target}.",
            left=tuple(sorted(left)),
            arrived=tuple(sorted(arrived)),
        )
        workloads = tuple((left[old], arrived[new]) for old, new in pairs.items())
        draft = take_relocation(ws, draft, step, Relocation(edited, workloads, left, arrived, proof))
        before = placements.declared(draft.base, ws.config, source)
        after = placements.declared(edited, ws.config, target)
        going, kept = placements.companions(before, pairs)
        coming = frozenset().union(*placements.companions(after, pairs.values()))
        explained |= {(source, ref) for ref in going} | {(target, ref) for ref in coming}
        draft = draft.adding(
            risks=[f"{ref} leaves {source}, where others use it." for ref in kept if ref in left]
        )

    others = [
        f"The edit also {'changes' if old and new else 'adds' if new else 'removes'} {ref} on {cluster}."
        for cluster, changes in changed.items()
        for ref, (old, new) in sorted(changes.items())
        if (cluster, ref) not in explained or (old and new)
    ]
    return replace(draft.adding(risks=others), tree=edited)


def _pair_up(
    ws: Workspace, removed: dict[str, Objects], added: dict[str, Objects]
) -> dict[tuple[str, str], dict[Ref, Ref]]:
    """Match each workload that left with one that arrived. An overlay may change its namespace or affix."""

    def workloads(by_cluster: dict[str, Objects]) -> list[tuple[str, Ref]]:
        return [
            (cluster, ref)
            for cluster, objects in sorted(by_cluster.items())
            for ref, manifest in sorted(objects.items())
            if cluster in ws.config.clusters and (is_workload(ref) or pod_template(manifest))
        ]

    def images(manifest: Manifest) -> list[str]:
        template = pod_template(manifest)
        return [str(each.get("image")) for each in template["spec"]["containers"]] if template else []

    departures, arrivals = workloads(removed), workloads(added)
    pairs: dict[tuple[str, str], dict[Ref, Ref]] = defaultdict(dict)
    for likeness in (
        lambda ref, _: ref,
        lambda ref, _: (ref.kind, ref.name),
        lambda ref, manifest: (ref.kind, *(images(manifest) or [ref.name])),
    ):
        waiting = defaultdict(list)
        for target, new in arrivals:
            waiting[likeness(new, added[target][new])].append((target, new))
        unmatched = []
        for source, old in departures:
            alike = waiting[likeness(old, removed[source][old])]
            if match := next((arrival for arrival in alike if arrival[0] != source), None):
                alike.remove(match)
                pairs[source, match[0]][old] = match[1]
            else:
                unmatched.append((source, old))
        departures, arrivals = unmatched, [arrival for alike in waiting.values() for arrival in alike]
    return pairs
