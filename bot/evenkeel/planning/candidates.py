"""Which workloads of a cluster a plan may consider at all, as units, and why the others are left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenkeel.checks import owner
from evenkeel.model.base import show_duration
from evenkeel.model.case import Objects
from evenkeel.model.cluster import ClusterState
from evenkeel.model.decision import Exclusion
from evenkeel.model.ledger import PastMove
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, pod_template
from evenkeel.model.ownership import helm_release_of, owner_of, pods_of
from evenkeel.model.quantity import show_amount
from evenkeel.model.resources import Resources, add_into, holds_room, pod_request
from evenkeel.model.steps import MoveStep, Step
from evenkeel.planning.loads import balanced, reserved_by, totals_of
from evenkeel.planning.situation import PodUsage, Situation
from evenkeel.planning.solving.problem import WORKLOADS, Unit


@dataclass(frozen=True)
class Candidates:
    units: tuple[Unit, ...]
    """The least disruptive first."""
    exclusions: tuple[Exclusion, ...]
    held: int
    """Workloads in scope that would have to leave for the cluster to be empty, and may not."""


def pods_by_owner(state: ClusterState) -> dict[Ref, list[Manifest]]:
    """One pass over the pods, where `pods_of` would make one for each workload. Use `state.derived`."""
    owners: dict[tuple[object, ...], Ref] = {}
    index = defaultdict(list)
    for pod in filter(holds_room, state.of("Pod")):
        metadata = pod["metadata"]
        parent = (metadata.get("ownerReferences") or [{"name": metadata["name"]}])[0]
        key = (metadata.get("namespace"), parent.get("kind"), parent.get("name"))
        if key not in owners:
            top = owner_of(state, pod)
            owners[key] = helm_release_of(state.get(top) or {}) or top
        index[owners[key]].append(pod)
    return dict(index)


def live_pods(state: ClusterState, ref: Ref, manifest: Manifest | None = None) -> Sequence[Manifest]:
    manifest = manifest or state.get(ref)
    return state.derived(pods_by_owner).get(ref) or (pods_of(state, manifest) if manifest else ())


def moves_in(steps: Sequence[Step]) -> list[MoveStep]:
    return [step for step in steps if isinstance(step, MoveStep)]


def latest_moves(history: Sequence[PastMove]) -> dict[tuple[str, Ref], PastMove]:
    """The last move that brought each workload to each cluster, by its name there."""
    done = sorted(
        (move for move in history if move.status not in ("skipped", "canceled")), key=lambda m: m.merged_at
    )
    return {(move.target, move.arrived_as or move.workload): move for move in done}


def candidates_of(situation: Situation, source: str, declared: Objects) -> Candidates:
    state, brief = situation.fleet.states[source], situation.brief
    emptying = brief.objective in ("drain", "consolidate")
    rules = _Rules(situation, source)
    usage = situation.usage(source)
    ranked, exclusions, held = [], [], 0
    for members in _groups(declared):
        if not any(brief.covers(ref.namespace) for ref in members):
            continue
        if passing := rules.needs_no_move(members, emptying):
            exclusions += [Exclusion(workload=ref, reason=passing, cluster=source) for ref in members]
            continue
        pods = {ref: live_pods(state, ref, manifest) for ref, manifest in members.items()}
        unit = _unit(state, source, members, pods, rules.targets(members))
        if reason := rules.objection(unit, members):
            exclusions += [Exclusion(workload=ref, reason=reason, cluster=source) for ref in members]
            held += unit.cost
        else:
            ranked.append((_disruption(state, unit, pods, usage), unit))
    exclusions += [
        Exclusion(
            workload=ref,
            reason=f"It runs on {source}, but the repo does not declare it there.",
            cluster=source,
        )
        for ref in sorted(state.derived(pods_by_owner))
        if ref not in declared
        and ref.kind not in ("DaemonSet", "Node", "Pod")
        and not ref.namespace.startswith("kube-")
        and brief.covers(ref.namespace)
    ]
    ranked.sort(key=lambda pair: pair[0])
    return Candidates(tuple(unit for _, unit in ranked), tuple(exclusions), held)


def _groups(declared: Objects) -> list[dict[Ref, Manifest]]:
    groups: defaultdict[object, dict[Ref, Manifest]] = defaultdict(dict)
    for ref in sorted(ref for ref in declared if is_workload(ref) and ref.kind != "DaemonSet"):
        groups[owner.group_of(declared[ref]) or ref][ref] = declared[ref]
    return list(groups.values())


def _unit(
    state: ClusterState,
    source: str,
    members: Mapping[Ref, Manifest],
    pods: Mapping[Ref, Sequence[Manifest]],
    targets: frozenset[str],
) -> Unit:
    frees: Resources = {WORKLOADS: len(members)}
    needs: Resources = {}
    for ref, manifest in members.items():
        add_into(frees, reserved_by(state, pods[ref]))
        # Live pods show what admission added. The checks give the exact figure for each target.
        for pod in pods[ref]:
            add_into(needs, pod_request(pod["spec"]))
        if not pods[ref] and (template := pod_template(manifest)):
            replicas = dig(manifest, "spec", "replicas")
            add_into(needs, pod_request(template["spec"]), replicas if isinstance(replicas, int) else 1)
    data = sum(owner.data_bytes(manifest, state) for manifest in members.values())
    return Unit(source, tuple(members), frees, balanced(needs), targets, data)


def _disruption(
    state: ClusterState, unit: Unit, pods: Mapping[Ref, Sequence[Manifest]], usage: PodUsage
) -> tuple[object, ...]:
    """Least data first; then the busiest, whose leaving the cluster feels most; then the smallest."""
    capacity = totals_of(state).capacity

    def share(resources: Resources) -> float:
        return max((resources.get(name, 0) / total for name, total in capacity.items()), default=0)

    used: Resources = {}
    for ref, own in pods.items() if usage else ():
        for pod in own:
            add_into(used, usage.get((ref.namespace, pod["metadata"]["name"]), {}))
    return unit.data_bytes, -share(used), share(unit.frees), sum(map(len, pods.values())), unit.workloads


class _Rules:
    """What the owners, the ledger and the limits say about one source's workloads."""

    def __init__(self, situation: Situation, source: str) -> None:
        self.situation, self.source = situation, source
        self.neighbours = frozenset(situation.neighbours(source))
        ledger, since = situation.ledger, situation.now - situation.brief.cooldown
        self.promised = _leaving(ledger.promised, source)
        self.refused = _leaving(ledger.refused, source)
        recent = [move for move in ledger.history if move.merged_at > since]
        self.arrivals = {ref: move for (on, ref), move in latest_moves(recent).items() if on == source}
        self.left: defaultdict[Ref, set[str]] = defaultdict(set)
        for move in recent:
            for name in {move.workload, move.arrived_as or move.workload}:
                self.left[name].add(move.source)

    def needs_no_move(self, members: Mapping[Ref, Manifest], emptying: bool) -> str:
        states = self.situation.fleet.states
        for ref in members:
            if ref in self.promised:
                return f"Another proposal already moves it to {self.promised[ref]}."
        others = (state for name, state in states.items() if name != self.source)
        if emptying and len(states) > 1 and all(live_pods(s, ref) for s in others for ref in members):
            return "Every cluster in scope runs its own copy."
        return ""

    def targets(self, members: Mapping[Ref, Manifest]) -> frozenset[str]:
        config, allowed = self.situation.config, self.neighbours
        for ref, manifest in members.items():
            if any(key.startswith("evenkeel.dev/") for key in dig(manifest, "metadata", "annotations") or ()):
                allowed = frozenset(name for name in allowed if owner.allows_cluster(manifest, config, name))
            if ref in self.left:
                allowed -= self.left[ref]
        return allowed

    def objection(self, unit: Unit, members: Mapping[Ref, Manifest]) -> str:
        brief = self.situation.brief
        cooldown = show_duration(brief.cooldown)
        for ref, manifest in members.items():
            it = "It" if len(members) == 1 else f"It moves with its group, and {ref}"
            if owner.pinned(manifest):
                return f"{it} is pinned by its owner."
            if not brief.covers(ref.namespace):
                return f"{it} is outside the plan's namespaces."
            if ref in self.refused:
                return f"{it} had a move to {self.refused[ref]} aborted or rolled back. `evenkeel move` can still move it."
            if ref in self.arrivals and brief.objective != "drain":
                return f"{it} arrived on {self.arrivals[ref].merged_at:%Y-%m-%d}, within the cooldown of {cooldown}."
        if not self.neighbours:
            region = self.situation.region(self.source)
            return f"No other cluster is in scope{f' and in the region {region}' if region else ''}."
        if not unit.targets:
            cause = (
                f", or it left them within the cooldown of {cooldown}" if self.left.keys() & members else ""
            )
            return f"Its owner allows none of the other clusters in scope{cause}."
        if brief.policy and unit.cost > brief.moves_per_wave:
            return (
                f"Its group has {unit.cost} workloads, and the policy allows {brief.moves_per_wave} at once."
            )
        if brief.data_per_wave is not None and unit.data_bytes > brief.data_per_wave:
            claimed, limit = (show_amount("storage", size) for size in (unit.data_bytes, brief.data_per_wave))
            return f"It claims {claimed}, and the policy allows {limit} in a wave."
        return ""


def _leaving(steps: Sequence[Step], source: str) -> dict[Ref, str]:
    return {ref: step.target for step in moves_in(steps) if step.source == source for ref in step.workloads}
