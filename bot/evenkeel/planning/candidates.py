"""Sorts what a cluster runs into add-ons, the units that a plan may move, and what must stay and why.

This is what the owners, the ledger and a plan's limits say, before any check has run.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from evenkeel.checks.allowed import group_of, pinned
from evenkeel.checks.data.stores import data_bytes
from evenkeel.checks.fits.unknowns import embeds_containers
from evenkeel.delivery.links import links_of
from evenkeel.graph.addons import Addons, addons_of, is_listed, is_reached_from_outside, is_system
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import controller_of, helm_release_of, installed_by, pods_of, tracked_by
from evenkeel.graph.pods import Resources, add_into, pod_request
from evenkeel.graph.references import fields_of, hosts_of, is_route, keys_needed_by
from evenkeel.graph.replicas import scale_of
from evenkeel.kinds.table import keys_where, kind_at
from evenkeel.model.base import show_duration
from evenkeel.model.cache import grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.decision import Exclusion
from evenkeel.model.ledger import PastMove
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    is_harmless,
    is_scalable,
    is_workload,
    pod_template,
    ref_of,
    replicas_of,
)
from evenkeel.model.quantity import show_amount
from evenkeel.model.steps import Step
from evenkeel.model.wording import listed
from evenkeel.planning.context import PlanContext, PodUsage
from evenkeel.planning.loads import balanced, reserved_by, summed, totals_of
from evenkeel.planning.problem import WORKLOADS, Unit

Members = dict[Ref, Manifest]
"""Workloads that move together."""

_INCIDENTAL = ("ReplicaSet", "DaemonSet", "Job")
_SIZES = frozenset({"instances", "replicas", "size", "nodeSets", "image", "storage"})
"""A custom resource with such a field is taken to run pods."""
_OPERATED = "An operator runs its pods, and a plan cannot tell how to move those."
_APPLICATION = "Application.argoproj.io"


@dataclass(frozen=True)
class Inhabitants:
    """What one source runs and what the repo declares for it."""

    context: PlanContext
    source: str
    declared: Objects

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.source, self.context.fleet.states[self.source], self.declared)

    @cached_property
    def addons(self) -> Addons:
        states = self.context.fleet.states
        if states[self.source].objects:
            return addons_of(self.graph)
        # Nothing is left of a lost cluster's state, so a peer's shows what the same charts install.
        peer = next((states[name] for name in self.context.peers(self.source) if name in states), None)
        return addons_of(Graph(self.source, peer, self.graph.base))

    def why_addon(self, ref: Ref) -> str:
        """Empty for an app. Between the pools of one cluster, add-ons move like any other workload."""
        if self.context.spec.pools:
            return ""
        if is_listed(ref, self.context.config.policy.addons):
            why = "is in `policy.addons`"
        elif is_system(ref):
            why = "is in a system namespace"
        elif ref.kind_key == _APPLICATION:
            parts = [each for each, live in self.graph.live.workloads.items() if tracked_by(live) == ref.name]
            others = [each for each in parts if each.kind not in ("DaemonSet", "Job")]
            why = "deploys only add-ons" if parts and all(map(self.why_addon, others)) else ""
        else:
            why = self.addons.reasons.get(ref, "")
        return why and f"It {why}, so it stays with its cluster as an add-on."

    def _serves_outside(self, daemon_set: Ref) -> bool:
        if self.context.spec.pools or self.why_addon(daemon_set):
            return False
        manifest = self.graph.find(daemon_set)
        return manifest is not None and is_reached_from_outside(self.graph, manifest)

    def _unseen_workloads(self) -> set[Ref]:
        """Custom resources that may run pods, though none is seen: they are idle, or the cluster is lost."""
        if self.context.spec.pools or not self.context.spec.takes_everything:
            return set()
        context, is_unseen = self.context, not self.graph.seen.objects
        found = {
            ref
            for ref, each in self.declared.items()
            if ref.group and not kind_at(ref.kind_key).addon and not is_workload(ref)
            if embeds_containers(each) or (is_unseen and _SIZES & {key for key, _ in fields_of(each)})
            if not is_harmless(ref, context.config.policy.harmless_kinds) and not self.why_addon(ref)
        }
        if found:
            peers = context.declared(
                [each for each in context.peers(self.source) if each not in context.spec.lost]
            )
            found.difference_update(*peers.values(), *links_of(self.declared).companions.values())
        return found

    def leftovers(self) -> Iterator[tuple[Ref, str]]:
        """What runs and is no candidate. Node agents and the system's own workloads are not listed."""
        source, declared, coverage = self.source, self.declared, self.context.coverage(self.source)
        undeclared = _undeclared(self.context.fleet.states[source], declared)
        yield from ((ref, _OPERATED) for ref in sorted(self._unseen_workloads() - {*coverage.declared}))
        for ref in sorted({*undeclared, *coverage.declared, *coverage.undeclared}):
            if ref.kind == "DaemonSet" and self._serves_outside(ref):
                yield ref, "It takes requests from outside, and a plan moves no DaemonSet."
            elif ref.kind == "DaemonSet" or is_system(ref) or (ref in declared and is_workload(ref)):
                continue
            elif reason := self.why_addon(ref):
                yield ref, reason
            elif ref in declared and ref.kind_key != _APPLICATION:
                yield ref, _OPERATED
            elif ref in coverage.declared:
                yield ref, f"It has pods on {source}, and what it deploys could not be rendered."
            else:
                absent = f"It runs on {source}, but the repo does not declare it there."
                yield ref, self.context.why_left_alone(ref) or absent


def lasting_kinds() -> list[str]:
    """The kinds of workload that matter while they have no pod, such as a CronJob between its runs."""
    return keys_where(lambda kind: kind.workload and kind.pod_template and kind.key not in _INCIDENTAL)


def _undeclared(state: ClusterState, declared: Objects) -> Iterator[Ref]:
    for kind in lasting_kinds():
        for live in state.of(kind):
            ref = helm_release_of(live) or ref_of(live)
            if ref not in declared and ref_of(live) not in declared and not controller_of(live):
                yield ref


def whole_apps(groups: list[Members], declared: Objects, *, mesh: bool) -> list[Members]:
    """Joins the groups that the graph does not show to be independent."""
    members_of = {ref: members for members in groups for ref in members}
    for tied in _ties(set(members_of), declared, mesh):
        for one, other in pairwise(tied):
            if members_of[one] is not members_of[other]:
                smaller, larger = sorted((members_of[one], members_of[other]), key=len)
                larger.update(smaller)
                members_of.update(dict.fromkeys(smaller, larger))
    firsts = (ref for ref, members in members_of.items() if ref == next(iter(members)))
    return [dict(sorted(members_of[ref].items())) for ref in firsts]


def _ties(moving: set[Ref], declared: Objects, mesh: bool) -> Iterator[list[Ref]]:
    """Workloads that share a claim, Service, route or host, and without a mesh those that may call one."""
    graph, links = Graph.of("", None, declared), links_of(declared)
    sharing, with_secrets = defaultdict[Ref, list[Ref]](list), defaultdict[str, list[Ref]](list)
    for ref in sorted(moving):
        for each in links.companions.get(ref, ()):
            if each.kind in ("PersistentVolumeClaim", "Service"):
                routes = list(filter(is_route, links.companions.get(each, ())))
                # A DNS name leads to one cluster, whichever routes serve its paths.
                hosts = (Ref("host", "", host) for route in routes for host in hosts_of(declared[route]))
                for shared in (each, *routes, *hosts):
                    sharing[shared].append(ref)
        if any(each.kind == "Secret" for each, _ in keys_needed_by(declared[ref])):
            with_secrets[ref.namespace].append(ref)
    yield from sharing.values()
    for service in () if mesh else (each for each in sharing if each.kind == "Service"):
        if callers := graph.callers(service) - {*sharing[service]}:
            yield [*sharing[service], *sorted(callers & moving)]
        elif not graph.routes_to(service):
            # Something uses the Service, and an address in a Secret cannot be seen.
            yield [*sharing[service], *with_secrets[service.namespace]]


class Candidates(NamedTuple):
    units: tuple[Unit, ...]
    """The least disruptive first."""
    exclusions: tuple[Exclusion, ...]
    held: tuple[Ref, ...]
    """Workloads that the objective is about, and that may not move."""


class Eligibility:
    """For the workloads of one source. Each reason is empty where it does not apply."""

    def __init__(self, there: Inhabitants) -> None:
        context, source = there.context, there.source
        self.there, self.context, self.source, self.spec = there, context, source, context.spec
        self.peers = frozenset(context.peers(source))
        self.allowed_targets = frozenset(filter(context.receives, self.peers))
        ledger = context.ledger
        self.promised = self._leaving(ledger.promised)
        self.refused = self._leaving(ledger.refused)
        shifts = (each for step in ledger.promised for each in step.transfers if each.source == source)
        self.shifting = grouped((each for each in shifts if each.replicas), lambda each: each.workload)
        self.state, self.is_restore = context.fleet.states[source], self.spec.objective == "restore"
        homes = homes_of(context) if self.is_restore else {}
        self.homes = {ref: move for (on, ref), move in homes.items() if on == source}
        since = context.now - self.spec.cooldown
        recent = [move for move in ledger.history if self.spec.cooldown and move.merged_at > since]
        cluster = context.cluster_of(source)
        made = _arrivals([move for move in recent if move.status != "skipped"])
        self.arrived = {ref: move for (on, ref), move in made.items() if on == cluster}
        self.left: defaultdict[Ref, set[str]] = defaultdict(set)
        for move in recent:
            for name in {move.workload, move.arrived_as or move.workload}:
                self.left[name].add(move.source)

    def _leaving(self, steps: Sequence[Step]) -> dict[Ref, str]:
        if self.spec.pools:
            cluster = self.context.cluster_of(self.source)
            return {ref: pool for step in steps for ref, pool in step.pools_entered(cluster).items()}
        transfers = (each for step in steps for each in step.transfers)
        return {each.workload: each.target for each in transfers if each.source == self.source}

    def concerns(self, ref: Ref) -> bool:
        return (ref in self.homes or not self.is_restore) and self.context.concerns(self.source, ref)

    def needs_no_move(self, members: Members) -> str:
        for ref in members:
            if ref in self.promised and not self._stays_in_part(members[ref]):
                return f"Another proposal already moves it to {self.promised[ref]}."
        if all(map(self._was_shifted_away, members.values())):
            return "It has no replicas here, and runs on another cluster."
        reasons = [self.there.why_addon(ref) for ref in members]
        return reasons[0] if all(reasons) else ""

    def _stays_in_part(self, workload: Manifest) -> bool:
        """Whether the plan is to empty the source, and other proposals shift only some of its replicas."""
        leaving = sum(each.replicas for each in self.shifting.get(ref_of(workload), ()))
        return self.spec.takes_everything and 0 < leaving < (replicas_of(workload) or 0)

    def _was_shifted_away(self, workload: Manifest) -> bool:
        if replicas_of(workload) != 0 or self.spec.pools:
            return False
        states, is_asleep = self.context.fleet.states, self.there.graph.autoscaler_of(ref_of(workload))
        running = [name for name in self.context.copies_of(workload) if pods_of(states[name], workload)]
        return bool(running) and self.source not in running and not is_asleep

    def targets(self, members: Members) -> frozenset[str]:
        allowed = self.allowed_targets
        for ref, manifest in members.items():
            allowed = self.context.targets_for(manifest, allowed)
            if ref in self.homes:
                allowed &= {self.homes[ref].source}
            if ref in self.left:
                allowed -= self.left[ref]
        return allowed

    def objection(self, unit: Unit, members: Members) -> str:
        for ref, manifest in members.items():
            if held := self._held(ref, manifest):
                return f"It {held}" if len(members) == 1 else f"It moves with its group, and {ref} {held}"
        return self._nowhere(unit) or self._past_limits(unit)

    def _held(self, ref: Ref, manifest: Manifest) -> str:
        if pinned(manifest):
            return "is pinned by its owner."
        if ref in self.homes and self.homes[ref].status == "skipped":
            return "was changed by a later commit before its move was verified. Use `evenkeel move` for it."
        if self._stays_in_part(manifest):
            return f"has replicas on their way to {self.promised[ref]}. The others can follow after that."
        if not self.spec.covers(ref.namespace):
            return "is outside the plan's namespaces."
        if ref in self.refused and not self.spec.lost:
            target = self.refused[ref]
            return f"had a move to {target} aborted or rolled back. `evenkeel move` can still move it."
        if ref in self.arrived and self.spec.objective != "drain":
            last = self.arrived[ref]
            verb, day = "was changed" if last.source == last.target else "arrived", last.merged_at.date()
            return f"{verb} on {day}, within the cooldown of {show_duration(self.spec.cooldown)}."
        return ""

    def _nowhere(self, unit: Unit) -> str:
        if unit.targets:
            return ""
        if self.peers and not self.allowed_targets:
            cordons = (self.context.ledger.cordon(self.context.config, name) for name in sorted(self.peers))
            return " ".join(islice(filter(None, cordons), 3)) or "It may go to none of the clusters in --to."
        if self.spec.pools:
            return "No other pool is open to it."
        if not self.peers:
            region = self.context.region(self.source)
            labels = self.context.config.boundary_labels(self.source)
            limits = [f"in the region {region}"] * bool(region) + [f"in {k}={v}" for k, v in labels.items()]
            return f"No other cluster is {listed(['in scope', *limits])}."
        if self.is_restore:
            return "Its region, its owner, its group or the cooldown keeps it from where it was drained."
        cooling = ", but for those that it left within the cooldown" * bool(self.left.keys() & unit.workloads)
        return f"Its owner allows none of the other clusters in scope{cooling}."

    def _past_limits(self, unit: Unit) -> str:
        most, data = self.spec.moves_per_wave, self.spec.data_per_wave
        if self.spec.policy and unit.cost > most:
            return f"Its group has {unit.cost} workloads, and the policy allows {most} at once."
        if data is not None and unit.data_bytes > data:
            claimed, limit = (show_amount("storage", size) for size in (unit.data_bytes, data))
            return f"It claims {claimed}, and the policy allows {limit} in a wave."
        return ""


def candidates_of(context: PlanContext, source: str, declared: Objects) -> Candidates:
    there = Inhabitants(context, source, declared)
    rules, owners_groups = Eligibility(there), defaultdict[object, Members](dict)
    for ref in sorted(ref for ref in declared if is_workload(ref) and ref.kind != "DaemonSet"):
        owners_groups[group_of(declared[ref]) or ref][ref] = declared[ref]
    groups: list[Members] = []
    shifts: dict[tuple[Ref, ...], Unit] = {}
    reasons: dict[Ref, str] = {}
    for members in (each for each in owners_groups.values() if any(map(rules.concerns, each))):
        if reason := rules.needs_no_move(members):
            reasons |= dict.fromkeys(members, reason)
        elif shift := _shift(rules, members):
            shifts[tuple(members)] = shift
        else:
            groups.append(members)
    if context.spec.takes_everything and not context.spec.pools:
        groups = whole_apps(groups, declared, mesh=context.config.policy.mesh)
    usage, ranked, held = context.usage(source), [], list[Ref]()
    for members in (*groups, *({ref: declared[ref] for ref in refs} for refs in shifts)):
        unit = _unit(rules, members, rules.targets(members))
        if reason := rules.objection(unit, members):
            reasons |= dict.fromkeys(members, reason)
            held += unit.workloads
            continue
        disruption = _disruption(rules.state, unit, usage)
        if shift := shifts.get(unit.workloads):
            elsewhere = unit.targets - shift.targets
            unit = replace(shift, whole=replace(unit, targets=elsewhere) if elsewhere else None)
        ranked.append((disruption, unit))
    for ref, reason in there.leftovers():
        if rules.concerns(ref):
            reasons[ref] = reason
            held += [] if there.why_addon(ref) else [ref]
    ranked.sort(key=lambda pair: pair[0])
    exclusions = (Exclusion(workload=ref, reason=reason, cluster=source) for ref, reason in reasons.items())
    return Candidates(tuple(unit for _, unit in ranked), tuple(exclusions), tuple(held))


def _unit(rules: Eligibility, members: Members, targets: frozenset[str]) -> Unit:
    state, pods, needs = rules.state, list[Manifest](), Resources()
    for manifest in members.values():
        pods += (own := pods_of(state, manifest))
        # Live pods show what admission added. The checks give the exact figure for each target.
        add_into(needs, summed(pod_request(pod["spec"]) for pod in own))
        if not own and (template := pod_template(manifest)):
            replicas = replicas_of(manifest)
            add_into(needs, pod_request(template["spec"]), 1 if replicas is None else replicas)
    frees = {WORKLOADS: len(members)} | reserved_by(state, pods)
    data = sum(data_bytes(manifest, state) for manifest in members.values())
    return Unit(rules.source, tuple(members), frees, balanced(needs), targets, data, tuple(pods))


def _shift(rules: Eligibility, members: Members) -> Unit | None:
    """The replicas that a workload can hand to its copies on other clusters, if it has any."""
    if len(members) > 1 or rules.spec.pools:
        return None
    [(ref, workload)] = members.items()
    if ref.kind == "HelmRelease" and len(installed := installed_by(rules.state, ref)) == 1:
        ref, workload = ref_of(installed[0]), installed[0]
    if not is_scalable(ref):
        return None
    restored = rules.homes[ref].replicas if ref in rules.homes else 0
    copies = rules.allowed_targets if restored else rules.context.copies_of(workload) - {rules.source}
    if not copies or not (targets := rules.targets(members) & copies):
        return None
    replicas = scale_of(workload, rules.there.declared, rules.state).replicas
    # Relief leaves one replica, so that the cluster keeps its copy.
    most = min(restored or replicas, replicas) if rules.spec.takes_everything else replicas - 1
    if most < 1:
        return None
    whole = _unit(rules, {ref: workload}, targets)
    each = replace(whole, replicas=len(whole.pods) or replicas).part(1)
    frees, needs = ({name: value * most for name, value in one.items()} for one in (each.frees, each.needs))
    return replace(whole, frees=frees | {WORKLOADS: 1}, needs=needs, data_bytes=0, pods=(), replicas=most)


def _disruption(state: ClusterState, unit: Unit, usage: PodUsage) -> tuple[int, float, float, int, object]:
    """Least data first; then the busiest, whose leaving the cluster feels most; then the smallest."""
    capacity = totals_of(state).capacity

    def share(resources: Resources) -> float:
        return max((resources.get(name, 0) / total for name, total in capacity.items()), default=0)

    pods = map(ref_of, unit.pods if usage else ())
    used = summed(usage.get((pod.namespace, pod.name), {}) for pod in pods)
    return unit.data_bytes, -share(used), share(unit.frees), len(unit.pods), unit.workloads


def _arrivals(history: Sequence[PastMove]) -> dict[tuple[str, Ref], PastMove]:
    """The last move that brought each workload to each cluster, by its name there."""
    in_order = sorted(history, key=lambda move: move.merged_at)
    return {(move.target, move.arrived_as or move.workload): move for move in in_order}


def homes_of(context: PlanContext) -> dict[tuple[str, Ref], PastMove]:
    """By cluster and workload, the drain or failover that brought it there, unless another move has since."""
    spec = context.spec
    # New requests or another node pool leave a workload on the cluster where it was.
    between_clusters = [move for move in context.ledger.history if move.source != move.target]
    return {
        place: move
        for place, move in _arrivals(between_clusters).items()
        if move.objective in ("drain", "failover")
        and move.status in ("completed", "skipped")
        and move.source in (spec.named or spec.clusters)
    }
