"""How many pods get a node in any order of placement, whom they crowd out, and why the others get none."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from evenkeel.checks.scheduler.contention import Contention, PodGroup, PodGroups, repelling_keys
from evenkeel.checks.scheduler.fit import Fit, Limit, Slots
from evenkeel.graph.node_filters import Reason
from evenkeel.graph.pods import Resources, raise_to
from evenkeel.model.cache import cached
from evenkeel.model.objects import Ref
from evenkeel.model.wording import counted, sized

# Nodes looked at in one search: about half a second.
MAX_STEPS = 300_000

Placed = tuple[int, ...]
SINGULAR = {
    "are": "is",
    "have": "has",
    "do": "does",
    "carry": "carries",
    "cannot": "cannot",
    "would": "would",
}
APART = Reason("are apart from the first replica, which the others must follow", "make room beside it")


def at_least(fit: Fit, contention: Contention, wanted: int) -> int:
    """It stops trying for a better bound once it has reached `wanted`."""
    zones = [{node: fit.slots[node] for node in zone if node in fit.slots} for zone in fit.volume_zones]
    return min(_from_any_start(fit, slots, contention, wanted) for slots in zones or [fit.slots])


def at_most(fit: Fit, slots: Slots) -> int:
    return max((_most_within(fit.limits, group) for group in anchored_groups(fit, slots)), default=0)


def anchored_groups(fit: Fit, slots: Slots) -> list[Slots]:
    """The sets of nodes to which the first pod could tie the rest."""
    if not fit.anchors:
        return [slots]
    groups: dict[object, Slots] = defaultdict(dict)
    for node, count in slots.items():
        groups[tuple(fit.index.domain(node, key) for key in fit.anchors)][node] = count
    open_now = _clamped(slots, fit.limits)
    return [group for group in groups.values() if not open_now.keys().isdisjoint(group)]


def _from_any_start(fit: Fit, slots: Slots, contention: Contention, wanted: int) -> int:
    if not fit.anchors:
        return _least_within(fit.limits, slots, contention, wanted)
    first = min(1, _least_within(fit.limits, slots, contention, 1))
    if wanted <= 1 or not first:
        return first
    each_start = (_least_within(fit.limits, one, contention, wanted) for one in anchored_groups(fit, slots))
    return max(1, min(each_start))


def _least_within(limits: Sequence[Limit], slots: Slots, contention: Contention, wanted: int) -> int:
    """Floors only rise. So one limit is followed exactly, and the others are held at today's floor."""
    if not limits:
        return contention.kept(slots, wanted)
    best = contention.kept(_clamped(slots, limits), wanted)
    if not all(limit.is_per_node for limit in limits):
        best = min(best, 1)
    for followed in limits:
        others = [limit for limit in limits if limit is not followed]
        if best < wanted and all(limit.is_per_node for limit in others):
            by_domain: dict[str | None, Slots] = defaultdict(dict)
            for node, count in _clamped(slots, others).items():
                by_domain[followed.domain_of.get(node)][node] = count
            room = {key: contention.kept(part, wanted) for key, part in by_domain.items() if key is not None}
            best = max(best, followed.takes(room) + contention.kept(by_domain[None], wanted))
    return best


def _most_within(limits: Sequence[Limit], slots: Slots) -> int:
    most = sum(slots.values())
    for limit in limits:
        room: Counter[str] = Counter()
        for node in slots.keys() & limit.domain_of.keys():
            room[limit.domain_of[node]] += slots[node]
        most = min(most, limit.takes(room) + sum(slots.values()) - room.total())
    return most


def _clamped(slots: Slots, limits: Sequence[Limit]) -> Slots:
    for limit in limits:
        slots = limit.clamp(slots, limit.first_ceiling)
    return slots


def worst_and_best(fit: Fit, wanted: int) -> tuple[int, int] | None:
    """The fewest and the most pods, up to `wanted`, that any order places. None for too many orders."""
    ends: set[int] = set()
    steps = 0
    for group in anchored_groups(fit, fit.slots):
        places = _places(fit.limits, group, wanted)
        layer = {(0,) * len(places)}
        for count in range(wanted):
            steps += len(layer) * (len(places) + sum(len(limit.counts) for limit in fit.limits))
            if steps > MAX_STEPS:
                return None
            following = [set(_next(fit.limits, places, placed)) for placed in layer]
            if not all(following):
                ends.add(count)
            if not (layer := set().union(*following)):
                break
        else:
            ends.add(wanted)
    return min(ends, default=0), max(ends, default=0)


def _places(limits: Sequence[Limit], slots: Slots, wanted: int) -> list[tuple[str, int, object]]:
    """A node, its slots and its likeness, for each set of nodes that share all their domains."""
    for limit in limits:
        if limit.floats:
            highest_floor = (sum(limit.counts.values()) + wanted) // len(limit.counts)
            slots = limit.clamp(slots, highest_floor + limit.skew)
    merged: dict[object, tuple[str, int]] = {}
    for node, count in slots.items():
        domains = tuple(limit.domain_of.get(node) for limit in limits)
        merged[domains] = (node, min(wanted, count + merged.get(domains, (node, 0))[1]))

    def likeness(node: str, count: int) -> object:
        domains = ((limit, limit.domain_of.get(node, "")) for limit in limits)
        return count, *(limit.counts.get(name) if limit.is_per_node else name for limit, name in domains)

    return [(node, count, likeness(node, count)) for node, count in merged.values()]


def _next(
    limits: Sequence[Limit], places: Sequence[tuple[str, int, object]], placed: Placed
) -> Iterator[Placed]:
    full = set()
    for limit in limits:
        added: Counter[str] = Counter()
        for (node, _, _), count in zip(places, placed, strict=True):
            if node in limit.domain_of:
                added[limit.domain_of[node]] += count
        ceiling = limit.ceiling(added)
        closed = {name for name, count in added.items() if limit.counts.get(name, 0) + count >= ceiling}
        full |= {node for node, _, _ in places if limit.domain_of.get(node) in closed}
    tried = set()
    for position, ((node, slots, likeness), count) in enumerate(zip(places, placed, strict=True)):
        # Of nodes that are alike and equally filled, the first stands for all.
        if count < slots and node not in full and (likeness, count) not in tried:
            tried.add((likeness, count))
            yield (*placed[:position], count + 1, *placed[position + 1 :])


def crowded_out(own: Sequence[PodGroup], competitors: PodGroups, along: Container[Ref]) -> list[PodGroup]:
    """The pod groups that are sure of room without `own`, and not with it, except those in `along`.

    A drain has thousands, so pods of one size share an answer, and a safe size vouches for smaller ones.
    """
    everyone = PodGroups.of(own) + competitors
    repelling = [each.pods for each in everyone.repelling()]

    def is_plain(competitor: PodGroup) -> bool:
        pods = competitor.pods
        return not pods.has_rules and not any(repelling_keys(pods, each) for each in repelling)

    def is_sure(competitor: PodGroup, against: PodGroups) -> bool:
        contention = Contention(competitor, against.without(competitor))
        return at_least(competitor.fit, contention, competitor.pods.count) >= competitor.pods.count

    def like(sample: PodGroup) -> Iterator[PodGroup]:
        return (each for each in competitors.like(sample) if each.pods.workload not in along)

    samples = [each for each, _ in competitors.alike if not each.is_pending]
    crowded: set[PodGroup] = set()
    safe: list[PodGroup] = []
    for sample in sorted(samples, key=_pod_size, reverse=True):
        if all(_is_easier(sample, each) for each in own) or any(_is_easier(sample, each) for each in safe):
            continue
        if (competitor := next(filter(is_plain, like(sample)), None)) is None:
            continue
        if is_sure(competitor, everyone):
            safe += [competitor] if competitor.pods.count else []
        elif is_sure(competitor, competitors):
            crowded.update(filter(is_plain, like(sample)))
    for sample in (each for each in samples if repelling or each.pods.has_rules):
        particular = (each for each in like(sample) if not is_plain(each))
        crowded.update(one for one in particular if not is_sure(one, everyone) and is_sure(one, competitors))
    return [competitor for competitor in competitors if competitor in crowded] if crowded else []


def _pod_size(competitor: PodGroup) -> tuple[int, int, int]:
    return len(competitor.need), competitor.need.get("cpu", 0), competitor.need.get("memory", 0)


def _is_easier(competitor: PodGroup, other: PodGroup) -> bool:
    """A smaller pod that can go wherever the other can is safe whenever that is: it could take its place."""
    return (
        not other.pods.anti_affinity_terms
        and all(value <= other.need.get(name, 0) for name, value in competitor.need.items())
        and _goes_wherever(competitor.fit, other.fit)
    )


@cached
def _goes_wherever(fit: Fit, other: Fit) -> bool:
    return other.reach.keys() <= fit.slots.keys()


def shortage(fit: Fit, missing: int) -> str:
    if not fit.index.nodes:
        return "it has no nodes. Add some, or check that its state lists them."
    reasons = _final_reasons(fit)
    tally = Counter(reasons.values()).most_common()
    clauses = [_clause(count, reason, first=not index) for index, (reason, count) in enumerate(tally[:6])]
    if rest := sum(count for _, count in tally[6:]):
        clauses.append(f"{rest:,} more for other reasons")
    fixes = [reason.fix for reason, _ in tally if not reason.resource][:2]
    if full := [node for node, reason in reasons.items() if reason.resource]:
        fixes.insert(0, _room_to_free(fit, full, missing))
    advice = ", or ".join([*dict.fromkeys(fixes), "try another cluster"])
    return f"{', '.join(clauses)}. {advice[0].upper()}{advice[1:]}."


def _final_reasons(fit: Fit) -> dict[str, Reason]:
    """Fill the nodes in one possible order. Those with slots to spare were stopped by a limit."""
    left = dict(max(anchored_groups(fit, fit.slots), key=lambda one: sum(one.values()), default=fit.slots))
    reasons = fit.reasons | dict.fromkeys(fit.slots.keys() - left.keys(), APART)
    added = {limit: Counter[str]() for limit in fit.limits}
    is_filling = bool(added)
    while is_filling:
        is_filling = False
        ceilings = {limit: limit.ceiling(added[limit]) for limit in added}
        for node in list(left):
            domains = [(limit, limit.domain_of[node]) for limit in added if node in limit.domain_of]
            for limit, name in domains:
                if limit.counts.get(name, 0) + added[limit][name] >= ceilings[limit]:
                    reasons[node] = limit.reason
                    break
            else:
                is_filling = True
                for limit, name in domains:
                    added[limit][name] += 1
                left[node] -= 1
                if not left[node] or not domains:
                    del left[node]
                    reasons[node] = fit.reasons.get(node, APART)
    return dict(sorted(reasons.items()))


def _clause(count: int, reason: Reason, *, first: bool) -> str:
    verb, _, rest = reason.text.partition(" ")
    if count == 1:
        verb, rest = SINGULAR.get(verb, f"{verb}s"), rest.replace("at their", "at its")
    return f"{counted(count, 'node') if first else f'{count:,}'} {verb} {rest}"


def _room_to_free(fit: Fit, full: list[str], missing: int) -> str:
    gaps = []
    for node in full:
        pods = fit.slots.get(node, 0) + 1
        gap = {name: pods * value - fit.free[node].get(name, 0) for name, value in fit.need.items()}
        if all(pods * value <= fit.index.allocatable[node].get(name, 0) for name, value in fit.need.items()):
            gaps.append({name: value for name, value in gap.items() if value > 0})
    if len(gaps) < missing:
        size = sized({name: value for name, value in fit.need.items() if name != "pods"})
        return f"add nodes with room for {counted(missing, 'more pod')} of {size}"
    gaps.sort(key=lambda gap: sum(value / fit.need[name] for name, value in gap.items()))
    largest: Resources = {}
    for gap in gaps[:missing]:
        raise_to(largest, gap)
    return f"free {sized(largest)} on {'each of ' if missing > 1 else ''}{counted(missing, 'node')}"
