"""Finds what goes with a workload: which declared objects name or select each other, and which are shared."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from evenkeel.graph.catalog import Catalog
from evenkeel.graph.references import bound_namespaces, needed_by, pod_selector, produced_by, served_by
from evenkeel.kinds.table import table
from evenkeel.model.cache import Declared, cached
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, dig, is_workload, labels_of, pod_template, ref_of
from evenkeel.model.selectors import matches

_Named = dict[Ref, tuple[Manifest, list[tuple[Ref, Ref]]]]
_FOR_ALL_PODS = ("ResourceQuota", "LimitRange")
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


@cached
def links_of(objects: Objects) -> Links:
    links, catalog = Links(), Catalog(objects)
    # A move leaves most objects as they were, so what each names is kept from one edit to the next.
    known: _Named = objects.shared_cache.get(links_of, dict) if isinstance(objects, Declared) else {}
    # References give no group. Where both exist, one means Kubernetes' own kind.
    plain = ((ref._replace(group=""), ref) for ref in objects if ref.group)
    declared = {without_group: ref for without_group, ref in plain if without_group not in objects}
    bindings = defaultdict(list)
    try:
        for ref, manifest in objects.items():
            if ref not in known or known[ref][0] != manifest:
                known[ref] = manifest, list(_by_name(ref, manifest))
            for holder, companion in known[ref][1]:
                links.link(declared.get(holder, holder), declared.get(companion, companion))
            _note_what_stays(links, ref, manifest)
            for namespace in bound_namespaces(ref, manifest):
                bindings[namespace].append(ref)
                links.permanent.add(ref)
        for ref, manifest in objects.items():
            for companion in _by_labels(catalog, ref, manifest, bindings[ref.namespace]):
                if companion not in links.namespace_wide:
                    links.link(ref, companion)
    except (AttributeError, TypeError):
        problem = "its labels, its annotations or a selector are not in Kubernetes' form"
        raise BadInput(f"{ref}: {problem}.") from None
    except BadInput as error:
        raise BadInput(f"{ref}: {error}") from None
    links.permanent.update(ref for ref, by in links.held_by.items() if {each.kind for each in by} == {"Role"})
    return links


def _by_name(ref: Ref, manifest: Manifest) -> Iterator[tuple[Ref, Ref]]:
    """Each holder and companion that the object links by naming one of them."""
    yield from ((ref, other) for other in needed_by(ref_of(manifest), manifest))
    yield from ((other, ref) for other in served_by(ref_of(manifest), manifest))
    if secret := produced_by(ref, manifest):
        yield secret, ref


def _note_what_stays(links: Links, ref: Ref, manifest: Manifest) -> None:
    if isinstance(selector := pod_selector(ref, manifest), dict):
        matches(selector, {})  # The catalog would skip one that is malformed.
    if (isinstance(selector, dict) and not any(selector.values())) or ref.kind in _FOR_ALL_PODS:
        links.namespace_wide.add(ref)
    if (ref.kind, ref.name) == ("ServiceAccount", "default"):
        links.permanent.add(ref)
    elif ref.kind_key in _APPLIED_WITH_AN_ACCOUNT and (name := dig(manifest, "spec", "serviceAccountName")):
        links.permanent.add(Ref("ServiceAccount", ref.namespace, str(name)))


def _by_labels(catalog: Catalog, ref: Ref, manifest: Manifest, bindings: list[Ref]) -> Iterator[Ref]:
    """What selects the object or its pods. `bindings` are those for every account of its namespace."""
    if template := pod_template(manifest):
        yield from (*catalog.selecting(ref.namespace, labels_of(template)), *bindings)
    elif ref.kind_key == "Service":
        yield from catalog.selecting(ref.namespace, labels_of(manifest), "Service")
    elif ref.kind_key == "HelmRelease":
        # The chart is not rendered. By convention its Service and its pods are named for the release.
        name = str(dig(manifest, "spec", "releaseName", default=ref.name))
        service = Ref("Service", str(dig(manifest, "spec", "targetNamespace", default=ref.namespace)), name)
        yield from [service] if service not in catalog.declared else []
        chart = str(dig(manifest, "spec", "chart", "spec", "chart", default=name))
        labels = {"app.kubernetes.io/instance": name, "app.kubernetes.io/name": chart}
        yield from (*catalog.selecting(ref.namespace, labels), *bindings)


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
            users = sorted(each for each in holders & needed if each in objects and each not in leaving)
        yield from ((ref, user) for user in users[:1])


def broken_links(source: Objects, target: Objects, copies: Mapping[Ref, Ref]) -> Iterator[tuple[Ref, Ref]]:
    """Pairs that name or select each other on the source, and whose copies on the target do not."""
    before = links_of(source)
    after = links_of({ref: target[ref] for ref in copies.values() if ref in target})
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
