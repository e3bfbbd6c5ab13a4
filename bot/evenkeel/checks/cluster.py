"""All that a transition does to one cluster, and the lookups that the rules about it share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import helm_release_of, is_kept_by_helm, owned_by, parts_of_release
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.references import (
    bound_namespaces,
    pod_selector,
    secrets_written_by,
    served_by,
    services_behind,
)
from evenkeel.graph.transition import Handover, Transition
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_harmless,
    is_workload,
    ref_of,
    values_at,
)
from evenkeel.model.selectors import Selector, is_selector
from evenkeel.model.verdict import Remark

CRD = "CustomResourceDefinition"
BINDINGS = ("RoleBinding", "ClusterRoleBinding")
ROLES = ("Role", "ClusterRole")
NAMESPACE_WIDE = ("LimitRange", "ResourceQuota")


class Impact(NamedTuple):
    ref: Ref
    """The changed object that causes it."""
    remark: Remark
    avoidable: bool = False
    """A move is safe if it leaves this object alone: in place on the source, or off the target."""


class LostObject(NamedTuple):
    cause: Ref
    """What the edit deletes: this object, its owner or its release. Or what no longer writes it."""
    ref: Ref
    manifest: Manifest


@dataclass(frozen=True)
class ChangedCluster:
    transition: Transition
    name: str

    @property
    def before(self) -> Graph:
        return self.transition.before[self.name]

    @property
    def graph(self) -> Graph:
        """The cluster's graph with the changes applied."""
        return self.transition.after[self.name]

    @property
    def removed(self) -> Objects:
        return self.transition.removed[self.name]

    @cached_property
    def added(self) -> Objects:
        """A chart that was not rendered will install here what it installed on the cluster that it leaves."""
        unread = (move for move in self.arrivals if move.ref.kind == "HelmRelease" and move.installs is None)
        installed = (each for move in unread for each in parts_of_release(move.source.seen, move.ref))
        return {**{ref_of(each): each for each in installed}, **self.transition.added[self.name]}

    @cached_property
    def modified(self) -> dict[Ref, tuple[Manifest, Manifest]]:
        changes = (each for each in self.transition.changes[self.name] if not each.only_delivers)
        return {each.ref: (each.before, each.after) for each in changes if each.before and each.after}

    @cached_property
    def applied(self) -> dict[Ref, tuple[Manifest, Manifest]]:
        """Like `modified`, with the added objects too. Their old version is the live one, or is empty."""
        return {ref: (self.graph.running(ref) or {}, new) for ref, new in self.added.items()} | self.modified

    @cached_property
    def written(self) -> Objects:
        """All that is added or modified, as it will be."""
        return {ref: new for ref, (_, new) in self.applied.items()}

    @cached_property
    def relabelled(self) -> dict[Ref, Manifest]:
        """The modified workloads whose pods get other labels, as they will be."""
        return {ref: new for ref, (old, new) in self.modified.items() if pod_labels(old) != pod_labels(new)}

    @cached_property
    def handovers(self) -> dict[Ref, Handover]:
        """Those that stop or start pods here, by the workload's name on either side."""
        here = [each for each in self.transition.handovers if self.graph in (each.source, each.target)]
        return {ref: each for each in reversed(here) for ref in (each.ref, ref_of(each.arriving))}

    @cached_property
    def crossings(self) -> list[Handover]:
        """The handovers between this cluster and another."""
        moves = self.transition.handovers
        return [each for each in moves if each.crosses and self.graph in (each.source, each.target)]

    @cached_property
    def takes_over(self) -> bool:
        """Work comes here from another cluster."""
        return any(each.target is self.graph for each in self.crossings)

    @cached_property
    def in_place(self) -> Objects:
        """What is written here, but for what takes over from another cluster, and is compared with that."""
        moves = [each for each in self.crossings if each.target is self.graph]
        pods = {ref_of(twin) for each in moves for twin in (each.arriving, *(new for _, new in each.twins))}
        sources = {each.source.name: each for each in moves}.values()
        return {
            ref: new
            for ref, new in self.written.items()
            if ref not in pods
            if ref in self.modified
            or is_workload(ref)
            or not any(_has_original(each, ref) for each in sources)
        }

    @cached_property
    def arrivals(self) -> list[Handover]:
        """The workloads that come here from another cluster."""
        return [each for each in self.crossings if each.arrives and each.target is self.graph]

    @cached_property
    def handed_over(self) -> set[Ref]:
        """The workloads whose pods another cluster takes over."""
        moves = (each for each in self.crossings if each.source is self.graph)
        return {ref for each in moves for ref in (each.ref, *map(ref_of, each.parts))}

    @cached_property
    def lost(self) -> list[LostObject]:
        """Each object that goes or stops working."""
        found = [each for ref, manifest in self.removed.items() for each in self._lost_with(ref, manifest)]
        for ref, (old, new) in self.modified.items():
            unwritten = set(secrets_written_by(ref, old)).difference(secrets_written_by(ref, new))
            found += (LostObject(ref, each, {}) for each in sorted(unwritten) if not self._is_supplied(each))
        return found

    def _is_supplied(self, secret: Ref) -> bool:
        return bool(self.graph.declared(secret) or self.graph.producer_of(secret))

    def _lost_with(self, ref: Ref, manifest: Manifest) -> Iterator[LostObject]:
        graph, release = self.graph, helm_release_of(manifest)
        cause = release if release and release in self.removed else ref
        live = parts_of_release(graph.seen, ref) if ref.kind_key == "HelmRelease" else ()
        parts = (each for each in live if _is_uninstalled(each) and ref_of(each) not in self.removed)
        for each in (manifest, *parts, *owned_by(graph.seen, ref)):
            yield LostObject(cause, ref_of(each), each)
            secrets = secrets_written_by(ref_of(each), each)
            yield from (LostObject(cause, secret, {}) for secret in secrets if not graph.declared(secret))
        for service in graph.services_of(manifest).values():
            is_deleted = ref_of(service) in self.removed or helm_release_of(service) == cause
            if not is_deleted and not graph.serving(service):
                yield LostObject(cause, ref_of(service), service)

    def sees(self, kind: str) -> bool:
        """Whether the kind was listed on the cluster, so that an object that is not found is missing."""
        state, keys = self.graph.seen, self.graph.live.kind_keys.get(kind, ())
        return not state.unreadable.keys() & {kind, *keys} and any(map(state.of, keys))

    def will_have(self, ref: Ref) -> bool:
        """An operator, or a chart that was not rendered, names what it makes after the object that asks."""
        found = self.graph.resolve(ref) or self.graph.producer_of(ref)
        if found and ref_of(found) not in self.graph.gone:
            return True
        return any(each.name in ref.name for each in self.unforeseen_makers)

    @cached_property
    def unforeseen_makers(self) -> list[Ref]:
        """The new custom resources and unread charts, which may make objects that no render shows."""
        makers = (each for each in self.added if each.kind == "HelmRelease" or not is_harmless(each, ()))
        charts = ((each, self.transition.charts.get((self.name, each))) for each in makers)
        return [each for each, chart in charts if chart is None or chart.after is None]

    def users_of(self, ref: Ref, *, serving: bool = False, pods: bool = True) -> set[Ref]:
        """The bystanders that need the object. With `serving`, also those that are there for it."""
        return {
            each.ref
            for each in self.graph.referrers(ref, pods=pods)
            if (serving or not each.reference.serves) and self._is_bystander(each.ref, each.manifest)
        }

    def bystanders(self, namespace: str, selector: Selector | None = None) -> dict[Ref, Manifest]:
        """The workloads of a namespace that are there before the edit and after it."""
        found = self.graph.selected(namespace, selector or {})
        return {ref: each for ref, each in found.items() if self._is_bystander(ref, each)}

    def governed_by(self, ref: Ref, manifest: Manifest) -> set[Ref]:
        """The bystanders whose pods the object selects, limits, scales or gives rights to."""
        if is_idle_scaler(manifest):
            return set()
        selector = {} if ref.kind_key in NAMESPACE_WIDE else pod_selector(ref, manifest)
        found = set(self.bystanders(ref.namespace, selector) if is_selector(selector) else ())
        found.update(*map(self.bystanders, bound_namespaces(ref, manifest)))
        for served in served_by(ref, manifest):
            if served.kind == "ServiceAccount":
                found |= self.users_of(served)
            elif is_workload(served) or shapes_requests(ref, manifest):
                found |= self._bystanders_behind(served)
        return found

    def _bystanders_behind(self, ref: Ref) -> set[Ref]:
        """The workload itself, or those that get the requests of a Service, a route or a Gateway."""
        target = self.graph.resolve(ref) or {}
        if is_workload(ref):
            return {ref} if target and self._is_bystander(ref, target) else set()
        attached = self.users_of(ref_of(target), pods=False) if target and ref.kind == "Gateway" else ()
        routes = (target, *filter(None, map(self.graph.find, attached)))
        names = {ref, *(name for each in routes for name in services_behind(each))}
        services = filter(None, (self.graph.find(name) for name in names if name.kind == "Service"))
        backends = (each for service in services for each in self.graph.backends_of(service))
        return {each for each in backends if self._is_bystander(each, self.graph.workload(each))}

    def _is_bystander(self, ref: Ref, manifest: Manifest) -> bool:
        return ref not in self.added and self.graph.stays(ref, manifest)


def shapes_requests(ref: Ref, manifest: Manifest) -> bool:
    """Whether a custom resource may decide who reaches the Service, route or Gateway that it targets."""
    kind = kind_at(ref.kind_key)
    is_guarded = kind.guards and values_at(manifest, *kind.guards.fields)
    return kind.steers_calls or bool(ref.group and not kind.routes and (is_guarded or not kind.addon))


def _has_original(move: Handover, ref: Ref) -> bool:
    """The target's overlay may give a copy another name, so what leaves counts if it is of the same kind."""
    return bool(move.source.find(move.on_source(ref))) or any(each.kind == ref.kind for each in move.going)


def is_idle_scaler(manifest: Manifest) -> bool:
    """A VPA that is off only recommends."""
    return bool(dig(manifest, "spec", "updatePolicy", "updateMode") == "Off")


def _is_uninstalled(live: Manifest) -> bool:
    """Helm leaves what is marked to be kept, and the CRDs in `crds/`, which it does not annotate."""
    is_tracked = live.get("kind") != CRD or "meta.helm.sh/release-name" in annotations_of(live)
    return is_tracked and not is_kept_by_helm(live)
