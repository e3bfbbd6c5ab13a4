"""Finds what goes with a workload: which declared objects name or select each other, and which are shared."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evenkeel.graph.references import (
    bound_namespaces,
    needed_by,
    pod_selector,
    produced_by,
    selector_of,
    served_by,
)
from evenkeel.kinds.table import table
from evenkeel.model.cache import Declared, cached
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, dig, is_workload, labels_of, pod_template, ref_of
from evenkeel.model.selectors import matches

_APPLIED_WITH_AN_ACCOUNT = ("HelmRelease", "Kustomization.kustomize.toolkit.fluxcd.io")


@dataclass
class Links:
    """A ref may be one that the repo does not declare, such as the Secret that an ExternalSecret makes."""

    companions: dict[Ref, set[Ref]] = field(default_factory=lambda: defaultdict(set))
    """What comes along with an object: what it needs, and what serves it."""
    held_by: dict[Ref, set[Ref]] = field(default_factory=lambda: defaultdict(set))
    """The reverse: an object has to stay while any of these does."""
    namespace_wide: set[Ref] = field(default_factory=set)
    """Quotas, and policies for every pod. They belong to their namespace and to no workload."""
    permanent: set[Ref] = field(default_factory=set)
    """Never removed from a cluster: default accounts, the one that Flux needs to uninstall or prune,
    bindings for a whole namespace, and what only a Role names, since others may read that too."""

    def link(self, holder: Ref, companion: Ref) -> None:
        if holder != companion and not is_workload(companion) and companion.kind not in table().staying:
            self.companions[holder].add(companion)
            self.held_by[companion].add(holder)


class _Named(NamedTuple):
    manifest: Manifest
    needed: tuple[Ref, ...]
    served: tuple[Ref, ...]


class _LabelIndex:
    def __init__(self) -> None:
        self._labels: dict[Ref, dict[str, str]] = {}
        self._having: dict[tuple[str | None, ...], list[Ref]] = defaultdict(list)

    def add(self, ref: Ref, labels: dict[str, str]) -> None:
        self._labels[ref] = labels
        for namespace in (ref.namespace, None):
            self._having[(namespace,)].append(ref)
            for key, value in labels.items():
                self._having[namespace, str(key), str(value)].append(ref)

    def select(self, namespace: str | None, selector: Any) -> Iterator[Ref]:
        terms = [(key, [value]) for key, value in dig(selector, "matchLabels", default={}).items()]
        for term in dig(selector, "matchExpressions", default=()):
            terms += [(term.get("key"), term.get("values") or [])] if term.get("operator") == "In" else []
        options = [
            [self._having[namespace, str(key), str(value)] for value in values] for key, values in terms
        ]
        fewest = min(options, key=lambda lists: sum(map(len, lists)), default=[self._having[(namespace,)]])
        return (ref for refs in fewest for ref in refs if matches(selector, self._labels[ref]))


@cached
def links_of(objects: Objects) -> Links:
    links, pods, services = Links(), _LabelIndex(), _LabelIndex()
    known: dict[Ref, _Named] = objects.shared_cache.get(_Named, dict) if isinstance(objects, Declared) else {}
    # References give no group. Where both exist, one means Kubernetes' own kind.
    plain = ((ref._replace(group=""), ref) for ref in objects if ref.group)
    declared = {without_group: ref for without_group, ref in plain if without_group not in objects}
    try:
        for ref, manifest in objects.items():
            if template := pod_template(manifest):
                pods.add(ref, labels_of(template))
            elif ref.kind_key == "Service":
                services.add(ref, labels_of(manifest))
            elif ref.kind_key == "HelmRelease":
                _add_release(ref, manifest, objects, links, pods)
        for ref, manifest in objects.items():
            _link_by_name(ref, _named_by(ref, manifest, known), declared, links)
            _link_by_selector(ref, manifest, pods, services, links)
        links.permanent |= {
            ref for ref, holders in links.held_by.items() if all(each.kind == "Role" for each in holders)
        }
    except (AttributeError, TypeError):
        raise BadInput(
            f"{ref}: its labels, its annotations or a selector are not in Kubernetes' form."
        ) from None
    except BadInput as error:
        raise BadInput(f"{ref}: {error}") from None
    return links


def _named_by(ref: Ref, manifest: Manifest, known: dict[Ref, _Named]) -> _Named:
    """A move leaves most objects as they were, so `known` holds the answers for their last version."""
    if (named := known.get(ref)) is None or named.manifest != manifest:
        own = ref_of(manifest)
        named = known[ref] = _Named(manifest, (*needed_by(own, manifest),), (*served_by(own, manifest),))
    return named


def _link_by_name(ref: Ref, named: _Named, declared: dict[Ref, Ref], links: Links) -> None:
    manifest, needed, served = named
    for other in needed:
        links.link(ref, declared.get(other, other))
    for other in served:
        links.link(declared.get(other, other), ref)
    if secret := produced_by(ref, manifest):
        links.link(secret, ref)
    if (ref.kind, ref.name) == ("ServiceAccount", "default"):
        links.permanent.add(ref)
    elif ref.kind_key in _APPLIED_WITH_AN_ACCOUNT and (
        account := dig(manifest, "spec", "serviceAccountName")
    ):
        links.permanent.add(Ref("ServiceAccount", ref.namespace, str(account)))


def _link_by_selector(
    ref: Ref, manifest: Manifest, pods: _LabelIndex, services: _LabelIndex, links: Links
) -> None:
    for namespace in bound_namespaces(ref, manifest):
        links.permanent.add(ref)
        for workload in pods.select(namespace, {}):
            links.link(workload, ref)
    selector = pod_selector(ref, manifest)
    picks_all = isinstance(selector, dict) and not any(selector.values())
    if picks_all or ref.kind in ("ResourceQuota", "LimitRange"):
        links.namespace_wide.add(ref)
    elif isinstance(selector, dict):
        for other in _selected(pods, ref, manifest, selector):
            links.link(other, ref)
    elif (of_services := selector_of(ref, manifest, "Service")) is not None:
        for other in _selected(services, ref, manifest, of_services):
            links.link(other, ref)


def _selected(index: _LabelIndex, ref: Ref, manifest: Manifest, selector: Any) -> Iterator[Ref]:
    scope = dig(manifest, "spec", "namespaceSelector")
    for namespace in [None] if dig(scope, "any") else dig(scope, "matchNames") or [ref.namespace]:
        yield from index.select(namespace, selector)


def _add_release(ref: Ref, manifest: Manifest, objects: Objects, links: Links, pods: _LabelIndex) -> None:
    """The chart is not rendered. By convention its Service and its pods are named for the release."""
    name = str(dig(manifest, "spec", "releaseName", default=ref.name))
    service = Ref("Service", str(dig(manifest, "spec", "targetNamespace", default=ref.namespace)), name)
    if service not in objects:
        links.link(ref, service)
    chart = str(dig(manifest, "spec", "chart", "spec", "chart", default=name))
    pods.add(ref, {"app.kubernetes.io/instance": name, "app.kubernetes.io/name": chart})


def companions(
    objects: Objects, workloads: Iterable[Ref], needed: Collection[Ref] = ()
) -> tuple[frozenset[Ref], frozenset[Ref]]:
    """What leaves, the workloads included, and what is shared: given to the target and kept on the source.

    A Namespace is always shared, since pruning it would delete what the repo does not show.
    `needed` is what something outside the repo uses on the source.
    """
    links, moving = links_of(objects), set(workloads)
    carried = _closure(links, (*moving, *needed))
    held = (ref for ref in carried - moving if not links.held_by[ref] <= carried or ref in links.permanent)
    kept = _closure(links, (*held, *needed)) - moving
    namespaces = {Ref("Namespace", "", ref.namespace) for ref in carried if ref in objects}
    leaving = frozenset(ref for ref in carried - kept if ref in objects)
    return leaving, frozenset(ref for ref in kept | namespaces if ref in objects)


def still_used(objects: Objects, leaving: Collection[Ref]) -> Iterator[tuple[Ref, Ref]]:
    """Each leaving object that a staying one depends on, paired with that one."""
    links = links_of(objects)
    staying = [ref for ref in objects if ref not in leaving]
    needed = _closure(links, (ref for ref in staying if is_workload(ref) or not links.held_by.get(ref)))
    by_namespace = {ref.namespace: ref for ref in sorted(staying, key=is_workload)}
    for ref in sorted(leaving):
        if ref.kind == "Namespace":
            users = [by_namespace[ref.name]] if ref.name in by_namespace else []
        elif ref in links.namespace_wide:
            users = [user for user in [by_namespace.get(ref.namespace)] if user and is_workload(user)]
        else:
            holders = links.held_by.get(ref, set())
            # For a Secret that an operator produces, look at who uses that Secret.
            holders = holders.union(*(links.held_by.get(each, ()) for each in holders if each not in objects))
            users = sorted(
                each for each in holders if each in needed and each in objects and each not in leaving
            )
        yield from ((ref, user) for user in users[:1])


def broken_links(source: Objects, target: Objects, copies: Mapping[Ref, Ref]) -> Iterator[tuple[Ref, Ref]]:
    """Pairs that name or select each other on the source, and whose copies on the target do not."""
    before, after = links_of(source), links_of(target)
    for ref, copy in sorted(copies.items()):
        for companion in sorted(before.companions.get(ref, ())):
            if companion in copies and copies[companion] not in after.companions.get(copy, ()):
                yield ref, companion


def _closure(links: Links, start: Iterable[Ref]) -> set[Ref]:
    found = set(start)
    pending = list(found)
    while pending:
        more = links.companions.get(pending.pop(), set()) - found
        found |= more
        pending += more
    return found
