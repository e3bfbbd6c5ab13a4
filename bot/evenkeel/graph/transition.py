"""What a list of changes does to the clusters: the graphs afterwards, and the pods that stop and start.

It is worked out from the graphs and the changes alone, and holds nothing about who made them or why.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from evenkeel.graph.catalog import affinity_terms
from evenkeel.graph.cluster import NOWHERE, Graph
from evenkeel.graph.node_filters import NODE_FILTERS, node_affinity, node_selector, taints
from evenkeel.graph.ownership import (
    borrowers,
    helm_release_of,
    installed_by,
    is_kept_by_helm,
    live_count,
    number_in,
    pods_by_namespace,
    scaled_by,
    staying_pods,
    template_holder,
)
from evenkeel.graph.pairing import is_copy_of, pair_workloads
from evenkeel.graph.pods import (
    REQUIRED,
    containers_of,
    pod_labels,
    pod_request,
)
from evenkeel.graph.replicas import HPA, bounds_of, is_autoscaler, live_autoscalers
from evenkeel.model.cache import Cache, cached
from evenkeel.model.change import Change, Place, added_to, changes_between, removed_from
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    annotations_of,
    condition,
    dig,
    is_scalable,
    is_workload,
    labels_of,
    pod_spec,
    pod_template,
    ref_of,
    replicas_of,
    template_path,
    values_at,
    with_field,
    with_replicas,
)
from evenkeel.model.quantity import parse_quantity
from evenkeel.model.selectors import Selector, matches

_CHOOSE_NODES = ("nodeSelector", "nodeName", "affinity", "tolerations", "runtimeClassName")
_TAKE_ROOM = (
    *("topologySpreadConstraints", "hostNetwork", "schedulerName", "schedulingGates", "resourceClaims"),
    *("priorityClassName", "activeDeadlineSeconds"),
)

ByPlace = dict[Place, Change]
Twins = tuple[Place, Place]
"""Two copies of one workload, the one that gives up pods first."""


class ChartRenders(NamedTuple):
    """What a HelmRelease installs before and after the changes. Empty where the release is not there."""

    before: Objects | None
    after: Objects | None
    unread: str = ""
    """Why one of them is None."""


@dataclass(frozen=True, eq=False)
class Transition:
    graphs: Mapping[str, Graph]
    stages: Sequence[Sequence[Change]]
    """A stage takes effect only after the one before it. Within one, the clusters sync in any order."""
    config: Config
    now: datetime
    twins: Sequence[Twins] = ()
    """Copies that the names do not show to be copies, or of which only one changes."""
    charts: Mapping[Place, ChartRenders] = field(default_factory=dict)
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    @cached_property
    def _staged(self) -> dict[Place, tuple[int, Change]]:
        """Each change with its stage. What a chart installs changes with its release."""
        found = {each.key: (stage, each) for stage, changes in enumerate(self.stages) for each in changes}
        for (cluster, release), (old, new, _) in self.charts.items():
            if (cluster, release) in found and old is not None and new is not None:
                for each in changes_between(cluster, old, new):
                    if each.after or not is_kept_by_helm(old[each.ref]):
                        found[each.key] = found[cluster, release][0], each
        return found

    def stage_of(self, change: Change) -> int:
        """A workload that only its autoscaler changes is in the stage of the cluster's other changes."""
        key = change.key if change.key in self._staged else self.changes[change.cluster][0].key
        return self._staged[key][0]

    @property
    def all_changes(self) -> list[Change]:
        """Every change, also those on a hub or a management cluster, which have no graph."""
        return [each for _, each in self._staged.values()]

    @cached_property
    def changes(self) -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = {name: [] for name in self.graphs}
        for each in self.all_changes:
            found.get(each.cluster, []).append(each)
        return found

    @cached_property
    def added(self) -> dict[str, Objects]:
        return {name: added_to(self._effective(name), name) for name in self.graphs}

    @cached_property
    def removed(self) -> dict[str, Objects]:
        return {name: removed_from(self._effective(name), name) for name in self.graphs}

    def _effective(self, cluster: str) -> Iterator[Change]:
        return (each for each in self.changes[cluster] if not each.only_delivers)

    @cached_property
    def before(self) -> dict[str, Graph]:
        graphs = dict(self.graphs)
        for (cluster, _), chart in self.charts.items():
            graphs[cluster] = graphs[cluster].including(chart.before or {})
        return {
            name: graph.including({each.ref: each.before for each in self.changes[name] if each.before})
            for name, graph in graphs.items()
        }

    @cached_property
    def after(self) -> dict[str, Graph]:
        return {name: graph.apply(self.changes[name]) for name, graph in self.before.items()}

    def applied_to(self, graph: Graph) -> Graph:
        """The graph as a later transition finds it: changed, and with room promised to the new pods."""
        return graph.apply(self.changes.get(graph.name, ()), self.starting_on(graph.name))

    @cached
    def starting_on(self, cluster: str) -> list["Handover"]:
        return [each for each in self.handovers if each.target.name == cluster and each.needs_room]

    @cached_property
    def handovers(self) -> list["Handover"]:
        """One for each workload whose pods stop, start or are replaced."""
        stops, starts, replaced = self._pod_changes()
        found = [self._handover(*pair, stops, starts) for pair in self._pairs(stops, starts)]
        paired = {(each.source.name, ref_of(each.leaving)) for each in found}
        paired |= {(each.target.name, ref_of(each.arriving)) for each in found}
        found += (self._handover(key, key, replaced, replaced) for key in replaced)
        found += (self._handover(key, None, stops, {}) for key in stops if key not in paired)
        alone = (key for key in starts if key not in paired and key not in replaced)
        return found + [self._handover(None, key, {}, starts) for key in alone]

    @cached_property
    def first_handovers(self) -> dict[tuple[Graph, Graph], "Handover"]:
        """By source and target."""
        return {(each.source, each.target): each for each in reversed(self.handovers)}

    def _handover(self, old: Place | None, new: Place | None, stops: ByPlace, starts: ByPlace) -> "Handover":
        stop, start = stops.get(old) if old else None, starts.get(new) if new else None
        source, target = (self.after[each[0]] if each else NOWHERE for each in (old, new))
        leaving = stop.before if stop else old and source.was_declared(old[1])
        arriving = start.after if start else new and target.declared(new[1])
        leaving, arriving = leaving or arriving or {}, arriving or leaving or {}
        return Handover(self, leaving, arriving, source, target, stop, start)

    def _pairs(self, stops: ByPlace, starts: ByPlace) -> Iterator[Twins]:
        """The known twins, and then the workloads that stop on one cluster and start on another."""
        known = [
            (old, new)
            for old, new in self.twins
            if old[0] != new[0] and (old in stops or self.before[old[0]].declared(old[1]))
            if self.after[new[0]].declared(new[1])
        ]
        yield from known
        taken = {key for pair in known for key in pair}
        giving, taking = defaultdict[str, dict[Ref, Change]](dict), defaultdict[str, dict[Ref, Change]](dict)
        for changes, by_cluster in ((stops, giving), (starts, taking)):
            for key, change in changes.items():
                if key not in taken:
                    by_cluster[key[0]][key[1]] = change
        # A workload that keeps its name on one cluster is not taken for a renamed one on another.
        for keeps_name in (True, False):
            for source, target in permutations(sorted({*giving, *taking}), 2):
                ours, theirs = giving[source], taking[target]
                old = {ref: ours[ref].before or {} for ref in ours if ref in theirs or not keeps_name}
                new = {ref: each.after or {} for ref, each in theirs.items()}
                for ref, twin in pair_workloads(old, new).items():
                    is_whole = not ours[ref].after and not theirs[twin].before
                    if is_whole or is_copy_of(self.config, old[ref], new[twin], source, target):
                        del ours[ref], theirs[twin]
                        yield (source, ref), (target, twin)

    def _pod_changes(self) -> tuple[ByPlace, ByPlace, ByPlace]:
        """The workloads that lose pods, those that gain some, and those whose pods are replaced."""
        stops, starts, replaced = ByPlace(), ByPlace(), ByPlace()
        for change in self._workload_changes():
            if not change.before or not change.after:
                (starts if change.after else stops)[change.key] = change
                continue
            had, gets = _counts(self.before[change.cluster], self.after[change.cluster], change)
            is_resumed = _is_held(change.before) and not _is_held(change.after)
            is_replaced = is_resumed or _template(change.before) != _template(change.after)
            if had != gets and is_scalable(change.ref):
                old, new = with_replicas(change.before, had), with_replicas(change.after, gets)
                change = replace(change, before=old, after=new)
            for changes, applies in ((stops, gets < had), (starts, gets > had), (replaced, is_replaced)):
                if applies:
                    changes[change.key] = change
        return stops, starts, replaced

    def _workload_changes(self) -> Iterator[Change]:
        """A HelmRelease that comes or goes stands for what it installs. In any other, the parts count."""
        named = {key for pair in self.twins for key in pair}
        by_parts = {
            place
            for place, (old, new, _) in self.charts.items()
            if (old and new) or any((place[0], ref) in named for ref in (*(old or ()), *(new or ())))
        }
        for cluster in self.graphs:
            changed = {each.ref: each for each in self._effective(cluster)}
            changed |= {each.ref: each for each in self._with_borrowed_templates(cluster, changed)}
            for ref, each in changed.items():
                manifest = each.after or each.before or {}
                release = (cluster, helm_release_of(manifest))
                if is_workload(ref) or pod_template(manifest) or each.key in named:
                    if each.key not in by_parts and (release not in self.charts or release in by_parts):
                        yield each
                elif is_autoscaler(ref):
                    scaled = scaled_by(manifest)
                    if scaled not in changed and (workload := self.after[cluster].declared(scaled)):
                        yield Change(cluster, scaled, workload, workload)

    def _with_borrowed_templates(self, cluster: str, changed: Mapping[Ref, Change]) -> Iterator[Change]:
        """A new template in a Deployment replaces the pods of the Rollout that takes it from there."""
        before, after = self.before[cluster], self.after[cluster]
        for holder, change in changed.items():
            old, new = pod_template(change.before or {}), pod_template(change.after or {})
            if not old or not new or old == new:
                continue
            for ref, now in after.indexed(lambda catalog: catalog.owners, holder).items():
                if template_holder(now) and ref not in after.gone and (was := before.find(ref)):
                    path = template_path(now)
                    yield Change(cluster, ref, with_field(was, path, old), with_field(now, path, new))


def _template(workload: Manifest) -> object:
    """What decides its pods. Of a release whose chart is not read, that may be any field."""
    return workload.get("spec") if workload.get("kind") == "HelmRelease" else pod_template(workload)


def _is_held(workload: Manifest) -> bool:
    """Its template has not been used, and has to be judged when it is."""
    is_held = dig(workload, "spec", "paused") or dig(workload, "spec", "suspend")
    return bool(is_held and pod_template(workload))


def _counts(before: Graph, after: Graph, change: Change) -> tuple[int, int]:
    """How many pods the workload has, and how many it will have."""
    had, gets = (stated_count(each or {}) for each in (change.before, change.after))
    was, now = before.autoscaler_of(change.ref), after.autoscaler_of(change.ref)
    stated = had
    if had is None or was:
        running = running_count(before, change.before or {})
        had = running if running is not None else 1 if had is None else had
    if now is None:
        # A count that is taken out of the manifest falls back to its default.
        if gets is None and stated is not None and change.ref not in live_autoscalers(after.seen):
            gets = 1
        return had, had if gets == stated or gets is None else gets
    fixed = number_in(now, "fixed-replicas")
    if fixed is not None and fixed != number_in(was or {}, "fixed-replicas"):
        return had, fixed
    # An HPA leaves a workload with no replicas alone.
    is_stopped = (not had and not gets) or (gets == 0 and stated != 0)
    if is_stopped and ref_of(now).kind_key == HPA:
        return had, 0
    least, most = bounds_of(now)
    # Bounds that rise together expect more load, and so more pods than run today.
    rise = min(new - old for old, new in zip(bounds_of(was), (least, most), strict=True)) if was else 0
    return had, min(most, max(least, had + max(0, rise))) if was != now or gets != stated else had


def stated_count(workload: Manifest) -> int | None:
    count = replicas_of(workload)
    parallelism = dig(workload, "spec", "parallelism")
    return parallelism if count is None and isinstance(parallelism, int) else count


def running_count(graph: Graph, workload: Manifest) -> int | None:
    """What the live workload asks for, or else how many pods it has. None where it was not seen."""
    # That a Rollout has scaled it to 0 is no difference from the repo.
    if (ref := ref_of(workload)) in borrowers(graph.seen):
        return 1 if (stated := replicas_of(workload)) is None else stated
    if (count := live_count(graph.seen, ref)) is not None:
        return count
    return len(staying_pods(graph.seen, workload)) or None


@dataclass(frozen=True, eq=False)
class Handover:
    """Pods stop in one place, and their like start or run in another, or in the same one.

    Pods that take over from none have the source `NOWHERE`, and those that none take over from have that
    target. `leaving` and `arriving` are then the same.
    """

    transition: Transition
    leaving: Manifest
    """The workload as the source had it."""
    arriving: Manifest
    """The workload as the target will have it."""
    source: Graph
    target: Graph
    """Both with the changes applied."""
    stop: Change | None
    start: Change | None
    """None where the copy on that side stays as it is."""
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    @property
    def config(self) -> Config:
        return self.transition.config

    @cached_property
    def ref(self) -> Ref:
        return ref_of(self.leaving)

    @property
    def crosses(self) -> bool:
        """It is between two clusters."""
        return self.source is not self.target and NOWHERE not in (self.source, self.target)

    @property
    def replaces(self) -> bool:
        """A rollout replaces the pods on their own cluster."""
        return self.source is self.target

    @property
    def leaves(self) -> bool:
        """The source's copy is deleted."""
        return self.stop is not None and self.stop.after is None

    @property
    def arrives(self) -> bool:
        """The target gets a copy that it did not have."""
        return self.start is not None and self.start.before is None

    @property
    def has_arrived(self) -> bool:
        """The target's copy is to take over as it is."""
        return self.crosses and self.start is None

    @property
    def remaining(self) -> int | None:
        """How many pods the source keeps. None where it keeps all, or a rollout replaces them."""
        if self.stop is None or self.replaces:
            return None
        return stated_count(self.stop.after) or 0 if self.stop.after else 0

    @property
    def had(self) -> int:
        """How many pods the target's copy had before."""
        before = self.start.before if self.start else self.arriving
        return 0 if not before else 1 if (count := stated_count(before)) is None else count

    @property
    def may_pause(self) -> bool:
        """The old pods may be gone before the new ones are ready."""
        stop, start, stage_of = self.stop, self.start, self.transition.stage_of
        return self.crosses and bool(stop and start and stage_of(stop) <= stage_of(start))

    @property
    def may_overlap(self) -> bool:
        """The new pods may run while the old ones still do."""
        stop, start, stage_of = self.stop, self.start, self.transition.stage_of
        return self.crosses and bool(start and (not stop or stage_of(start) <= stage_of(stop)))

    @cached_property
    def changes_nodes(self) -> bool:
        """The new pods may land on nodes that the old ones could not."""
        old, new = pod_spec(self.leaving), pod_spec(self.arriving)
        return self.crosses or (self.replaces and any(old.get(key) != new.get(key) for key in _CHOOSE_NODES))

    @cached_property
    def needs_room(self) -> bool:
        """False for pods that fit wherever those did that they replace."""
        if self.start is None or not self.replaces:
            return self.start is not None
        old, new = pod_spec(self.leaving), pod_spec(self.arriving)
        sizes = ((pod_request(old, kind), pod_request(new, kind)) for kind in ("requests", "limits"))
        return (
            self.changes_nodes
            or (stated_count(self.arriving) or 0) > self.had
            or any(size > was.get(name, 0) for was, now in sizes for name, size in now.items())
            or _footprint(self.leaving) != _footprint(self.arriving)
            or _is_newly_repelled(self.target.seen, pod_labels(self.leaving), pod_labels(self.arriving))
            or not _can_return(self.source, self.leaving)
        )

    @property
    def added(self) -> Objects:
        """All that the transition newly declares on the target."""
        return self.transition.added.get(self.target.name, {})

    @property
    def removed(self) -> Objects:
        """All that the transition deletes from the source."""
        return self.transition.removed.get(self.source.name, {})

    @property
    def is_first(self) -> bool:
        """Whether it is the first between these two clusters. What concerns them all is said only there."""
        return self is self.transition.first_handovers[self.source, self.target]

    @property
    def uninstalls(self) -> Objects | None:
        """For a HelmRelease, the source's render of its chart. None where that is unread."""
        chart = self.transition.charts.get((self.source.name, self.ref))
        return chart.before if chart else None

    @property
    def chart(self) -> ChartRenders:
        unread = ChartRenders(None, None)
        return self.transition.charts.get((self.target.name, ref_of(self.arriving)), unread)

    @property
    def installs(self) -> Objects | None:
        """For a HelmRelease, the target's render of its chart. None where that is unread."""
        return self.chart.after

    @cached_property
    def twins(self) -> list[tuple[Manifest, Manifest]]:
        """What holds the pod templates, as the source has it and as the target will."""
        if self.ref.kind != "HelmRelease":
            return [(self.leaving, self.arriving)]
        ours = {**_installed_workloads(self.uninstalls), **self._live_parts}
        if self.installs is None:
            found = [(each, each) for each in ours.values()]
        else:
            theirs = _installed_workloads(self.installs)
            # Another namespace or release name renames them all, and keeps their order.
            unpaired = sorted(ours.keys() - theirs.keys())
            for ref in sorted(theirs.keys() - ours.keys()):
                if old := next((each for each in unpaired if each.kind == ref.kind), None):
                    unpaired.remove(old)
                    ours[ref] = ours[old]
            found = [(ours.get(ref, each), each) for ref, each in theirs.items()]
        return found if found or self.source.state else [(self.leaving, self.arriving)]

    @cached_property
    def _live_parts(self) -> dict[Ref, Manifest]:
        return {ref_of(each): each for each in installed_by(self.source.seen, self.ref)}

    @cached_property
    def parts(self) -> list[Manifest]:
        """The source's side of `twins`, with any workload that only its live release has."""
        return list(({ref_of(part): part for part, _ in self.twins} | self._live_parts).values())

    @property
    def going(self) -> frozenset[Ref]:
        """What the transition takes from the source, with what its releases installed."""
        is_changed = self.transition.changes.get(self.source.name)
        return self.source.top.deleted if is_changed and self.source.top else frozenset()

    @cached_property
    def coming(self) -> frozenset[Ref]:
        return frozenset((*self.added, ref_of(self.arriving), *(ref_of(twin) for _, twin in self.twins)))

    def on_target(self, ref: Ref) -> Ref:
        """The target's overlay may put the workload, and what is beside it, in another namespace."""
        is_beside = ref.namespace == self.ref.namespace
        return ref._replace(namespace=ref_of(self.arriving).namespace) if is_beside else ref

    def on_source(self, ref: Ref) -> Ref:
        is_beside = ref.namespace == ref_of(self.arriving).namespace
        return ref._replace(namespace=self.ref.namespace) if is_beside else ref

    def of_part(self, old: Manifest, new: Manifest) -> "Handover":
        """The same for one workload of a release."""
        return replace(self, leaving=old, arriving=new)


def _is_newly_repelled(state: ClusterState, old: dict[str, str], new: dict[str, str]) -> bool:
    """Whether the new labels, unlike the old ones, match the anti-affinity of a pod that runs."""
    return old != new and any(matches(each, new) and not matches(each, old) for each in _repelled(state))


@cached
def _repelled(state: ClusterState) -> list[Selector | None]:
    rules = (dig(pod, "spec", "affinity", "podAntiAffinity", REQUIRED, default=()) for pod in state.of("Pod"))
    selectors = (term.get("labelSelector") for terms in rules for term in terms)
    return list({repr(each): each for each in selectors}.values())


def _can_return(graph: Graph, workload: Manifest) -> bool:
    """The scheduler judges a pod only once. Since then its node, neighbours or quota may have changed."""
    namespace = ref_of(workload).namespace
    hosts = [(pod, node) for pod in graph.pods_of(workload) if (node := _node_of(graph, pod))]
    # A DaemonSet's pods tolerate a cordon and pressure.
    filters = (taints, node_selector, node_affinity) if workload.get("kind") == "DaemonSet" else NODE_FILTERS
    for pod, node in hosts:
        if condition(node, "Ready") != "True" or any(refuses(pod["spec"], node) for refuses in filters):
            return False
    for term in affinity_terms(workload) if hosts else ():
        pods, key = pods_by_namespace(graph.seen), term.get("topologyKey", "")
        names = term.get("namespaces") or [namespace] if term.get("namespaceSelector") is None else pods
        nearby = (pod for name in names for pod in pods.get(name, ()))
        partners = (pod for pod in nearby if matches(term.get("labelSelector"), labels_of(pod)))
        domains = {labels_of(_node_of(graph, pod)).get(key) for pod in partners}
        if any(labels_of(node).get(key) not in domains for _, node in hosts):
            return False
    return not any(
        parse_quantity(dig(quota, "status", "used", name, default=0)) > parse_quantity(most)
        for quota in graph.live.in_namespace("ResourceQuota", namespace).values()
        for name, most in dig(quota, "spec", "hard", default={}).items()
    )


def _node_of(graph: Graph, pod: Manifest) -> Manifest:
    return graph.running(Ref("Node", "", dig(pod, "spec", "nodeName", default=""))) or {}


def _footprint(workload: Manifest) -> object:
    """Beside its size and its choice of nodes, what decides whether a pod is placed and within quota."""
    spec = pod_spec(workload)
    spreads = values_at(spec, "topologySpreadConstraints")
    rules = [each for each in spreads if dig(each, "whenUnsatisfiable") != "ScheduleAnyway"]
    counted = [
        matches(dig(each, "labelSelector"), pod_labels(workload)) for each in rules + affinity_terms(workload)
    ]
    ports = [
        (port.get("hostIP"), port.get("protocol") or "TCP", port.get("hostPort") or port.get("containerPort"))
        for each in containers_of(spec)
        for port in each.get("ports") or ()
        if port.get("hostPort") or spec.get("hostNetwork")
    ]
    claims = [each for each in spec.get("volumes") or () if {"persistentVolumeClaim", "ephemeral"} & {*each}]
    # A LimitRange sizes what a container leaves open.
    stated = [
        [sorted(dig(each, "resources", kind, default=())) for kind in ("requests", "limits")]
        for each in containers_of(spec)
    ]
    return [spec.get(key) for key in _TAKE_ROOM], ports, claims, stated, counted


def _installed_workloads(chart: Objects | None) -> dict[Ref, Manifest]:
    """A chart's workloads, without the hooks that an installation does not run."""
    return {
        ref: each
        for ref, each in (chart or {}).items()
        if is_workload(ref) and "install" in annotations_of(each).get("helm.sh/hook", "install")
    }
