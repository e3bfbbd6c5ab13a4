"""Which object on the target is which object from the source.

The target's overlay may change the namespace, add a prefix or a suffix, and give a generated ConfigMap
another hash. The workloads are paired first, and show how the others will be renamed.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from evenkeel.graph.cluster_names import names_of, replace_names, swapped
from evenkeel.model.cache import grouped
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Objects, Ref, dig, is_workload, pod_spec, ref_of

_HASH = re.compile(r"-[2456789bcdfghkmt]{10}$")


def stem(ref: Ref) -> Ref:
    """The object's name without the hash that kustomize's generators append."""
    return ref._replace(name=_HASH.sub("", ref.name)) if ref.kind in ("ConfigMap", "Secret") else ref


def pair_workloads(
    leaving: Objects, arrived: Objects, told: Mapping[Ref, Ref] | None = None
) -> dict[Ref, Ref]:
    """Each leaving workload's copy among those that arrived, if any is alike. `told` holds known pairs."""
    free = set(arrived)
    twins = _take_same({ref: [*_hint(ref, told), ref] for ref in sorted(leaving)}, free)

    def resemblance(ref: Ref, other: Ref) -> float:
        ours, theirs = images_of(leaving[ref]), images_of(arrived[other])
        has_same_images = bool(ours) and [*ours.values()] == [*theirs.values()]
        is_named_alike = ref.name in other.name or other.name in ref.name or likeness(ref, other) > 0.5
        has_same_containers = bool(ours.keys() & theirs.keys()) or ours == theirs
        is_twin = ref.name == other.name or has_same_images or (is_named_alike and has_same_containers)
        return likeness(ref, other) + 0.1 + 0.1 * has_same_images if is_twin else 0

    return twins | _take_closest(leaving.keys() - twins.keys(), free, resemblance)


def pair(
    workloads: Mapping[Ref, Ref],
    others: Collection[Ref],
    added: Collection[Ref],
    existing: Collection[Ref],
    told: Mapping[Ref, Ref] | None = None,
) -> dict[Ref, Ref]:
    """The paired workloads, and their companions. A companion's twin may be one that the target had."""
    twins, free = dict(workloads), set(added).difference(workloads.values())
    renames = sorted({_rename(*both) for both in twins.items()})
    guesses = {ref: [*_hint(ref, told), *_renamed(stem(ref), renames), stem(ref)] for ref in sorted(others)}
    twins |= _take_same(guesses, free)
    known = {stem(ref): ref for ref in existing}
    for ref in guesses.keys() - twins.keys():
        if found := next((known[guess] for guess in guesses[ref] if guess in known), None):
            twins[ref] = found
    # A guess that hit an old object must not leave the newcomer of the same kind unexplained.
    twins |= _take_closest(guesses.keys() - twins.keys(), free, likeness)
    matched_old = [ref for ref in guesses if twins.get(ref) in existing]
    return twins | _take_closest(matched_old, free, likeness, least=0.6)


def earlier_copies(workloads: Collection[Ref], source: Objects, target: Objects) -> Objects:
    """What the target has that may be a copy of one of these. One that only shares an image is not."""
    return {
        ref: each
        for ref, each in target.items()
        if is_workload(ref)
        if any(ref.name == own.name or (ref not in source and likeness(own, ref) > 0.5) for own in workloads)
    }


def is_copy_of(config: Config, workload: Manifest, other: Manifest, source: str, target: str) -> bool:
    """Whether two clusters' workloads are one: by name or by selector, but for the clusters' own names."""
    ours, theirs = ref_of(workload), ref_of(other)
    selector, twin_selector = (dig(each, "spec", "selector") for each in (workload, other))
    names = [
        re.sub("-+", "-", replace_names(ref.name, dict.fromkeys(names_of(config, cluster), ""))).strip("-")
        for ref, cluster in ((ours, source), (theirs, target))
    ]
    selects_alike = selector and twin_selector in (selector, swapped(config, selector, source, target))
    return ours.name == theirs.name or names[0] == names[1] or bool(selects_alike)


def likeness(one: Ref, other: Ref) -> float:
    ratio = SequenceMatcher(None, stem(one).name, stem(other).name).ratio()
    return ratio + 0.01 * (one.namespace == other.namespace)


def _hint(ref: Ref, told: Mapping[Ref, Ref] | None) -> list[Ref]:
    twin = (told or {}).get(ref)
    return [stem(twin)] if twin and twin.kind_key == ref.kind_key else []


def images_of(workload: Manifest) -> dict[str, str]:
    """The workload's images, by the name of the container."""
    containers = pod_spec(workload).get("containers", ())
    return {str(dig(each, "name")): str(dig(each, "image")) for each in containers}


def _take_same(guesses: dict[Ref, list[Ref]], free: set[Ref]) -> dict[Ref, Ref]:
    by_stem, twins = {stem(ref): ref for ref in free}, {}
    for ref, names in guesses.items():
        if found := next((by_stem.pop(name) for name in names if name in by_stem), None):
            twins[ref] = found
            free.remove(found)
    return twins


def _take_closest(
    refs: Iterable[Ref], free: set[Ref], score_of: Callable[[Ref, Ref], float], least: float = 0.1
) -> dict[Ref, Ref]:
    by_kind = grouped(free, lambda ref: ref.kind_key)
    scored = [(score_of(ref, other), ref, other) for ref in refs for other in by_kind.get(ref.kind_key, ())]
    twins = {}
    for score, ref, other in sorted(scored, reverse=True):
        if score >= least and ref not in twins and other in free:
            twins[ref] = other
            free.remove(other)
    return twins


def _rename(old: Ref, new: Ref) -> tuple[str, ...]:
    at_old, at_new, size = SequenceMatcher(None, old.name, new.name).find_longest_match()
    affixes = old.name[:at_old], new.name[:at_new], old.name[at_old + size :], new.name[at_new + size :]
    return old.namespace, new.namespace, *affixes


def _renamed(ref: Ref, renames: Iterable[tuple[str, ...]]) -> Iterator[Ref]:
    for old_space, new_space, old_prefix, new_prefix, old_suffix, new_suffix in renames:
        if ref.kind == "Namespace":
            yield ref._replace(name=new_space if ref.name == old_space else ref.name)
            continue
        moved = ref._replace(namespace=new_space) if ref.namespace == old_space else ref
        core = ref.name.removeprefix(old_prefix).removesuffix(old_suffix)
        yield moved._replace(name=new_prefix + core + new_suffix)
        yield moved
