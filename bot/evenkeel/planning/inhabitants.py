"""Sorts what a cluster runs into add-ons, which stay, whole apps, and what no plan can move."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from evenkeel.delivery.links import links_of
from evenkeel.graph.addons import Addons, addons_of, is_listed, is_reached_from_outside, is_system
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import controller_of, helm_release_of, tracked_by
from evenkeel.graph.references import is_route, keys_needed_by
from evenkeel.kinds.table import keys_where
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Objects, Ref, is_workload, ref_of
from evenkeel.planning.context import PlanContext

Members = dict[Ref, Manifest]
"""Workloads that move together."""

_INCIDENTAL = ("ReplicaSet", "DaemonSet", "Job")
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

    def leftovers(self) -> Iterator[tuple[Ref, str]]:
        """What runs and is no candidate. Node agents and the system's own workloads are not listed."""
        source, declared, coverage = self.source, self.declared, self.context.coverage(self.source)
        undeclared = _undeclared(self.context.fleet.states[source], declared)
        for ref in sorted({*undeclared, *coverage.declared, *coverage.undeclared}):
            if ref.kind == "DaemonSet" and self._serves_outside(ref):
                yield ref, "It takes requests from outside, and a plan moves no DaemonSet."
            elif ref.kind == "DaemonSet" or is_system(ref) or (ref in declared and is_workload(ref)):
                continue
            elif reason := self.why_addon(ref):
                yield ref, reason
            elif ref in declared and ref.kind_key != _APPLICATION:
                yield ref, "An operator runs its pods, and a plan cannot tell how to move those."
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
    """Workloads that share a claim, a Service or a route, and without a mesh those that may call another."""
    graph, links = Graph.of("", None, declared), links_of(declared)
    sharing, with_secrets = defaultdict[Ref, list[Ref]](list), defaultdict[str, list[Ref]](list)
    for ref in sorted(moving):
        for each in links.companions.get(ref, ()):
            if each.kind in ("PersistentVolumeClaim", "Service"):
                for shared in (each, *filter(is_route, links.companions.get(each, ()))):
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
