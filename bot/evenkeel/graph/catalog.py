"""Indexes over one set of objects, declared or live. Each is built when it is first asked for."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec

from evenkeel.graph.addresses import Address, addresses_in, cluster_ip, mentions
from evenkeel.graph.dependencies import Reference, name_digest, references_of
from evenkeel.graph.digests import SUMMARY
from evenkeel.graph.ownership import controller_of, owner_of, scaled_by, siblings_in, template_holder
from evenkeel.graph.pods import REQUIRED, holds_room, is_terminating, pod_labels
from evenkeel.graph.references import fields_of, named, produced_by, route_kinds, selector_of, services_behind
from evenkeel.kinds.table import keys_where, kind_at, kinds_where
from evenkeel.model.annotations import owner_annotations
from evenkeel.model.cache import cached, grouped
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    condition,
    dig,
    entry_of,
    pod_spec,
    ref_of,
    values_at,
    workload_kinds,
)
from evenkeel.model.selectors import Selector, is_selector, matches

Key = TypeVar("Key", bound=Hashable)
ByKey = dict[Key, dict[Ref, Manifest]]

EXTENSIONS = {
    "MutatingWebhookConfiguration": ("webhooks",),
    "ValidatingWebhookConfiguration": ("webhooks",),
    "APIService": ("spec",),
    "CustomResourceDefinition": ("spec", "conversion"),
}
"""The kinds by which the API server calls a Service, each with the field under which that is named."""

_SEARCHES_PER_INDEX = 64
_FEW = 2


class Referrer(NamedTuple):
    ref: Ref
    manifest: Manifest
    reference: Reference


class _Searchable:
    """Finding an object's references is slow. So its text is searched first, until an index would pay."""

    def __init__(self, objects: Iterable[tuple[Ref, Manifest]]) -> None:
        self._objects = list(objects)
        self._references: dict[Ref, set[Reference]] = {}
        self._texts: list[tuple[bytes, bool]] | None = None
        self._searches = 0

    def naming(self, ref: Ref, also_in: str | None) -> Sequence[Referrer]:
        """The references to this name, of any kind. Objects in the namespace `also_in` may only imply it."""
        digest = name_digest(ref.name)
        self._searches += 1
        if self._searches > _SEARCHES_PER_INDEX or len(self._objects) <= _FEW:
            return self._by_digest.get(digest, ())
        self._texts = texts = self._texts or [_text_of(manifest) for _, manifest in self._objects]
        wanted = ref.name.encode(errors="replace").lower(), digest.encode()
        return [
            Referrer(other, manifest, reference)
            for (other, manifest), (text, is_stored) in zip(self._objects, texts, strict=True)
            if wanted[is_stored] in text or other.namespace == also_in
            for reference in self._references_of(manifest)
            if reference.name_digest == digest
        ]

    @cached_property
    def _by_digest(self) -> dict[str, list[Referrer]]:
        found = [Referrer(ref, each, one) for ref, each in self._objects for one in self._references_of(each)]
        self._texts, self._references = None, {}
        return grouped(found, lambda each: each.reference.name_digest)

    def _references_of(self, manifest: Manifest) -> set[Reference]:
        if (found := self._references.get(key := ref_of(manifest))) is None:
            found = self._references[key] = references_of(manifest)
        return found


@cached
def _one_pod_of_each(state: ClusterState, namespace: str) -> _Searchable:
    """A pod may use more than its template says, through a webhook or an older revision."""
    return _Searchable((owner_of(state, pods[0]), pods[0]) for pods in siblings_in(state, namespace).values())


def _text_of(manifest: Manifest) -> tuple[bytes, bool]:
    """The text to search, and whether it is that of stored references, which have digests for names."""
    stored = dig(manifest, SUMMARY, "references")
    content = manifest if stored is None else stored
    try:
        text = msgspec.json.encode(content)
    except (TypeError, ValueError):  # YAML allows values that JSON does not.
        text = repr(content).encode(errors="replace")
    return text.lower(), stored is not None


def _means(reference: Reference, ref: Ref) -> bool:
    if reference.kind != ref.kind:
        return not reference.kind and reference.namespace == ref.namespace
    # A custom resource without a namespace is filed under `default`, and may belong to the whole cluster.
    is_cluster_wide = not ref.namespace or (bool(ref.group) and ref.namespace == "default")
    return is_cluster_wide or reference.namespace in (ref.namespace, "")


class Catalog:
    def __init__(self, source: ClusterState | Objects, beside: "Catalog | None" = None) -> None:
        """`beside` holds the ConfigMaps that these workloads read and that are not in `source`."""
        self.declared: Objects = {} if isinstance(source, ClusterState) else source
        self._source, self._beside = source, beside
        self._calls: dict[Ref, frozenset[Address]] = {}

    @cached_property
    def objects(self) -> ClusterState:
        """Declared objects are filed like live ones, so that the same functions read both."""
        if isinstance(self._source, ClusterState):
            return self._source
        by_kind = defaultdict(list)
        for ref, manifest in self.declared.items():
            by_kind[ref.kind_key].append(manifest)
        return ClusterState("", by_kind)

    def of_kinds(self, *keys: str) -> Iterator[tuple[Ref, Manifest]]:
        return ((ref_of(each), each) for key in keys for each in self.objects.of(key))

    def in_namespace(self, kind_key: str, namespace: str) -> Objects:
        def index() -> ByKey[str]:
            return _index(self.of_kinds(kind_key), lambda ref, _: [ref.namespace])

        return self.objects.cache.get(("by namespace", kind_key), index).get(namespace, {})

    @cached_property
    def kind_keys(self) -> dict[str, list[str]]:
        """For each name of a kind, the `Ref.kind_key` of every API group that has such a kind."""
        return grouped(self.objects.objects, lambda key: key.partition(".")[0])

    @cached_property
    def custom_kinds(self) -> list[str]:
        return [key for key in self.objects.objects if "." in key]

    @cached_property
    def custom_by_name(self) -> ByKey[str]:
        return _index(self.of_kinds(*self.custom_kinds), lambda ref, _: [ref.name])

    @cached_property
    def workloads(self) -> dict[Ref, Manifest]:
        """All that runs pods, once each: a Deployment, and not also its ReplicaSets and pods."""
        found: dict[Ref, Manifest] = {}
        kinds = workload_kinds()
        names = {kind.partition(".")[0] for kind in kinds}
        for ref, manifest in self.of_kinds(*kinds):
            owner = controller_of(manifest)
            if not (owner and owner.get("kind") in names) and not _finished(manifest):
                # An operator's pods go by the name of its custom resource.
                found[owner_of(self.objects, manifest) if owner and ref.kind == "Pod" else ref] = manifest
        return found | self._known_by_their_pods()

    def _known_by_their_pods(self) -> dict[Ref, Manifest]:
        """A kubectl List may hold pods without their workloads. One pod then stands for each."""
        state = self.objects
        kinds = kinds_where(lambda kind: kind.keeps_running and kind.key != "ReplicaSet")
        if not any(kind.key in state.unreadable or state.assumed_empty(kind.key) for kind in kinds):
            return {}
        siblings = {
            (pod["metadata"].get("namespace"), owner.get("kind"), owner.get("name")): pod
            for pod in state.of("Pod")
            if (owner := controller_of(pod)) and holds_room(pod) and not is_terminating(pod)
        }
        owners = {owner_of(state, pod): pod for pod in siblings.values()}
        names = {kind.name for kind in kinds}
        return {ref: pod for ref, pod in owners.items() if ref.kind in names and not state.get(ref)}

    @cached_property
    def with_pod_affinity(self) -> Objects:
        return {ref: each for ref, each in self.workloads.items() if affinity_terms(each)}

    @cached_property
    def replica_sets(self) -> Objects:
        """The ReplicaSets without an owner, which adopt any pod that they select."""
        return {ref: each for ref, each in self.workloads.items() if ref.kind == "ReplicaSet"}

    @cached_property
    def groups(self) -> ByKey[str]:
        return _index(self.workloads.items(), lambda _, each: [owner_annotations(each).group])

    @cached_property
    def _by_pod_label(self) -> ByKey[tuple[str, ...]]:
        return _index(self.workloads.items(), lambda ref, each: _label_keys(ref.namespace, pod_labels(each)))

    def selected(self, namespace: str, selector: Selector) -> Objects:
        """The workloads whose pods match."""
        keys = _label_keys(namespace, selector.get("matchLabels") or {})
        fewest = min((self._by_pod_label.get(key, {}) for key in keys), key=len)
        return {ref: each for ref, each in fewest.items() if matches(selector, pod_labels(each))}

    @cached_property
    def _selectors(self) -> ByKey[tuple[str, ...]]:
        """By what they pick, the namespace (empty for any), and one label that they need, if there is one."""

        def keys(ref: Ref, manifest: Manifest) -> Iterator[tuple[str, ...]]:
            scope = dig(manifest, "spec", "namespaceSelector")
            namespaces = [""] if dig(scope, "any") else values_at(scope, "matchNames") or [ref.namespace]
            for of in ("Pod", "Service"):
                if is_selector(selector := selector_of(ref, manifest, of)):
                    labels = selector.get("matchLabels") or {}
                    first = [str(part) for part in next(iter(labels.items()), ())]
                    yield from ((of, str(each), *first) for each in namespaces)

        kinds = (key for key in self.objects.objects if "." in key or kind_at(key).selects)
        return _index(self.of_kinds(*kinds), keys)

    def selecting(self, namespace: str, labels: dict[str, str], of: str = "Pod") -> Objects:
        """The Services, policies, budgets and monitors that select a pod, or a Service, with these labels."""
        keys = (*_label_keys(namespace, labels), *_label_keys("", labels)) if self._selectors else ()
        return {
            ref: manifest
            for key in keys
            for ref, manifest in self._selectors.get((of, *key), {}).items()
            if matches(selector_of(ref, manifest, of), labels)
        }

    def referrers(self, ref: Ref, *, pods: bool = True) -> list[Referrer]:
        """The objects that refer to this one. Without `pods`, workloads and pods are left out."""
        sets = [self._all_but_workloads]
        if pods:
            sets += (self._searchable_workloads, _one_pod_of_each(self.objects, ref.namespace))
        # A pod that names no account has the default one.
        is_implied = pods and (ref.kind, ref.name) == ("ServiceAccount", "default")
        found = (one for each in sets for one in each.naming(ref, ref.namespace if is_implied else None))
        return [each for each in found if each.ref != ref and _means(each.reference, ref)]

    @cached_property
    def _searchable_workloads(self) -> _Searchable:
        return _Searchable(self.workloads.items())

    @cached_property
    def _all_but_workloads(self) -> _Searchable:
        with_pods = set(workload_kinds()) - {"HelmRelease"}
        return _Searchable(self.of_kinds(*self.objects.objects.keys() - with_pods - {"Node"}))

    @cached_property
    def producers(self) -> ByKey[Ref]:
        """By Secret, the objects from which an operator writes it."""
        kinds = keys_where(lambda kind: kind.produces)
        return _index(self.of_kinds(*kinds), lambda ref, each: [produced_by(ref, each)])

    @cached_property
    def autoscalers(self) -> ByKey[Ref]:
        """The autoscalers, by the workload that each scales."""
        kinds = keys_where(lambda kind: kind.scales and kind.scales.max)
        return _index(self.of_kinds(*kinds), lambda _, each: [scaled_by(each)])

    @cached_property
    def owners(self) -> ByKey[Ref]:
        """What runs a workload's pods in its place, such as a Canary, by that workload."""
        kinds = keys_where(lambda kind: kind.template_from or (kind.scales and not kind.scales.max))
        return _index(
            self.of_kinds(*kinds),
            lambda _, each: [scaled_by(each) if entry_of(each).scales else template_holder(each)],
        )

    def calls(self, workload: Ref) -> frozenset[Address]:
        """The addresses in the workload's settings, whether or not a Service has them."""
        if workload not in self._calls:
            self._calls[workload] = mentions(self.workloads[workload], self._config_map)
        return self._calls[workload]

    def _config_map(self, ref: Ref) -> Manifest | None:
        return self.objects.get(ref) or (self._beside.objects.get(ref) if self._beside else None)

    @cached_property
    def callers(self) -> ByKey[Address]:
        return _index(self.workloads.items(), lambda ref, _: self.calls(ref))

    @cached_property
    def aliases(self) -> dict[Address, list[Address]]:
        """By Service, its cluster IP and the ExternalName Services that may stand for it."""
        found = defaultdict(list)
        for ref, service in self.of_kinds("Service"):
            if number := cluster_ip(service):
                found[address_of(ref)].append(number)
            for address in stands_for(service):
                found[address].append(address_of(ref))
        return dict(found)

    @cached_property
    def routes(self) -> ByKey[Ref]:
        """The routes, by each Service that they lead to."""
        return _index(self.of_kinds(*route_kinds()), lambda _, each: services_behind(each))

    @cached_property
    def extensions(self) -> ByKey[Ref]:
        """Webhooks and aggregated APIs, by the Service that the API server calls."""

        def services(ref: Ref, manifest: Manifest) -> Iterator[Ref]:
            for key, value in fields_of(dig(manifest, *EXTENSIONS[ref.kind])):
                yield from named(value, "Service", "default") if key == "service" else ()

        return _index(self.of_kinds(*EXTENSIONS), services)


def _index(
    objects: Iterable[tuple[Ref, Manifest]], keys_of: Callable[[Ref, Manifest], Iterable[Key | None]]
) -> ByKey[Key]:
    index: ByKey[Key] = defaultdict(dict)
    for ref, manifest in objects:
        for key in keys_of(ref, manifest):
            if key is not None:
                index[key][ref] = manifest
    return dict(index)


def _label_keys(namespace: str, labels: dict[str, str]) -> list[tuple[str, ...]]:
    """The namespace alone, and then with each label."""
    return [(namespace,), *((namespace, str(key), str(value)) for key, value in labels.items())]


def _finished(manifest: Manifest) -> bool:
    if manifest.get("kind") == "Job":
        return "True" in (condition(manifest, "Complete"), condition(manifest, "Failed"))
    return manifest.get("kind") == "Pod" and not holds_room(manifest)


def affinity_terms(workload: Manifest) -> list[Manifest]:
    """The terms of the workload's required pod affinity."""
    terms = dig(pod_spec(workload), "affinity", "podAffinity", REQUIRED, default=())
    return [term for term in terms if isinstance(term, dict)]


def address_of(service: Ref) -> Address:
    return Address(service.namespace, service.name)


def stands_for(service: Manifest | None) -> frozenset[Address]:
    """The Services that an ExternalName Service may lead to."""
    return addresses_in(str(dig(service, "spec", "externalName", default="")), "")


def is_monitor(ref: Ref) -> bool:
    selects = kind_at(ref.kind_key).selects
    return selects is not None and selects.monitors
