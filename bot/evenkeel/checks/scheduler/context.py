"""The pods that a handover starts, set against their cluster: what the rules about hosting share.

They compete with Pending pods, and with those that this or an earlier change starts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from evenkeel.checks.scheduler.arrivals import arrivals, held_already, live_pods
from evenkeel.checks.scheduler.contention import Contention, PodGroup, PodGroups
from evenkeel.checks.scheduler.fit import Pods, index_of
from evenkeel.checks.scheduler.pod_filters import fit_of, live_namespace_labels
from evenkeel.checks.scheduler.sharing_filters import claims_of_live_pod
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.cluster import ChangeLayer
from evenkeel.graph.ownership import number_in, without_pods_of
from evenkeel.graph.pods import is_terminating, pod_request
from evenkeel.graph.transition import Handover, Transition
from evenkeel.model.cache import cached, grouped
from evenkeel.model.change import Change
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, is_scalable, labels_of, ref_of, with_replicas

SCHEDULING_FIELDS = ("tolerations", "nodeSelector", "affinity", "topologySpreadConstraints", "hostNetwork")


@dataclass(frozen=True)
class HostContext:
    move: Handover
    before_rollout: bool = False
    """Pods that are replaced still hold their room. Otherwise the cluster is as their rollout leaves it."""

    @cached_property
    def target(self) -> Target:
        move, state = self.move, self.move.target.state
        if state is None or self.before_rollout or not (move.replaces and move.needs_room):
            return Target(move)
        return Target(move, move.transition.cache.get(state, lambda: _without_old_pods(move, state)))

    @cached_property
    def workload(self) -> Ref:
        return ref_of(self.move.arriving)

    @cached_property
    def pods(self) -> Sequence[Pods]:
        return arrivals(self.move, self.target)

    @cached_property
    def own(self) -> Sequence[PodGroup]:
        return [PodGroup(pods, fit_of(pods, self.target.state)) for pods in self.pods]

    @cached_property
    def competitors(self) -> PodGroups:
        move, state, own = self.move, self.target.state, self.workload
        pending = _pending(state)
        if waiting := [pod for pod in held_already(move, self.target) if not dig(pod, "spec", "nodeName")]:
            pending = _as_groups([pod for pod in index_of(state).pending if pod not in waiting], state)
        along = {ref_of(each.arriving): each for each in move.transition.starting_on(self.target.name)}
        layers = [layer for layer in reversed(move.target.layers) if layer.starts]
        workloads = [*(layer.starts_by_workload.keys() for layer in layers), {own, *along}]
        # Where no workload comes twice, each layer's promises stand as they are.
        if all(one.isdisjoint(other) for one, other in combinations(workloads, 2)):
            earlier = [_promised_by(layer, state) for layer in layers]
        else:
            earlier, along = [], {ref_of(each.arriving): each for each in earlier_starts(move)} | along
        return sum(earlier, pending + _promised((each for ref, each in along.items() if ref != own), state))

    @cached_property
    def contentions(self) -> Sequence[Contention]:
        return [Contention(own, self.against(own)) for own in self.own]

    def against(self, one: PodGroup) -> PodGroups:
        """All that competes with one of the workload's own sets of pods."""
        return PodGroups.of(other for other in self.own if other is not one) + self.competitors


def sees_room(move: Handover) -> bool:
    state = move.target.state
    return state is not None and not state.unreadable.keys() & {"Node", "Pod"}


def _without_old_pods(move: Handover, state: ClusterState) -> ClusterState:
    """The cluster without the pods that rollouts replace, and without the quota usage that counted them."""
    replaced = [each for each in move.transition.starting_on(move.target.name) if each.replaces]
    state = without_pods_of(state, (each.leaving for each in replaced))
    namespaces = {each.ref.namespace for each in replaced}
    quotas = [
        {**each, "status": {}} if ref_of(each).namespace in namespaces else each
        for each in state.of("ResourceQuota")
    ]
    return replace(state, objects={**state.objects, "ResourceQuota": quotas})


def earlier_starts(move: Handover) -> Iterator[Handover]:
    """The earlier handovers that start pods on the same target. Pods that leave free nothing yet."""
    return (each for layer in reversed(move.target.layers) for each in layer.starts)


def declared_ahead(move: Handover, target: Target) -> list[PodGroup]:
    """Pods that the target's state does not show yet: of workloads that are only declared, or asleep."""
    state, graph = target.state, move.target

    def missing() -> list[PodGroup]:
        changes = [
            Change(graph.name, ref, None, manifest)
            for ref, manifest in graph.base[0].workloads.items()
            if is_scalable(ref) and ref.kind_key not in state.unreadable and not state.get(ref)
        ]
        changes += (
            Change(graph.name, ref, None, with_replicas(live, awake))
            for ref, live in graph.live.workloads.items()
            if is_scalable(ref) and (awake := number_in(live, "replicas-before-downscaling"))
        )
        unchanged = {graph.name: replace(graph, top=None)}
        transition = Transition(unchanged, [changes], move.config, move.transition.now)
        return list(_promised(transition.handovers, state))

    ahead = state.remembered(("declared ahead", graph.base[0]), missing)
    return [each for each in ahead if not graph.written(ref := each.pods.workload) and ref not in graph.gone]


@cached
def _promised_by(layer: ChangeLayer, state: ClusterState) -> PodGroups:
    """A later start of one workload counts the replicas of an earlier one too."""
    return _promised((moves[-1] for moves in layer.starts_by_workload.values()), state)


def _promised(moves: Iterable[Handover], state: ClusterState) -> PodGroups:
    return PodGroups.of(each for move in moves for each in _still_to_come(move, state))


@cached
def _still_to_come(move: Handover, state: ClusterState) -> list[PodGroup]:
    """Pods that the move has made already are counted as residents or as Pending."""
    competitors = []
    for pods in arrivals(move, Target(move, state)):
        made = 0 if move.replaces else sum(not is_terminating(pod) for pod in live_pods(state, pods.manifest))
        if pods.replicas > made:
            competitors.append(PodGroup(replace(pods, count=pods.replicas - made), fit_of(pods, state)))
    return competitors


@cached
def _pending(state: ClusterState) -> PodGroups:
    return _as_groups(index_of(state).pending, state)


def _as_groups(pending: list[Manifest], state: ClusterState) -> PodGroups:
    def likeness(pod: Manifest) -> str:
        spec = pod["spec"]
        ports = [container.get("ports") for container in spec.get("containers") or ()]
        drivers = [claim.driver for claim in claims_of_live_pod(pod, state)]
        rules = [spec.get(field) for field in SCHEDULING_FIELDS]
        return repr((ref_of(pod).namespace, labels_of(pod), pod_request(spec), ports, drivers, rules))

    competitors = []
    for first, *rest in grouped(pending, likeness).values():
        ref, count = ref_of(first), len(rest) + 1
        namespace = live_namespace_labels(state, ref.namespace)
        pods = Pods(ref, labels_of(first), namespace, first["spec"], count, count, first)
        claims = tuple(claims_of_live_pod(first, state))
        competitors.append(PodGroup(replace(pods, claims=claims), fit_of(pods, state), is_pending=True))
    return PodGroups.of(competitors)
