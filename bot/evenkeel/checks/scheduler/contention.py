"""Other pods that want the same nodes. Nobody knows where they will land, so both extremes are worked out.

A drain has thousands of them, in a few sizes, so they are counted by likeness.
"""

import heapq
import itertools
import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from evenkeel.checks.scheduler.fit import THE_NODE, Fit, Pods, Slots, slots_in
from evenkeel.checks.scheduler.pod_filters import selects
from evenkeel.checks.scheduler.sharing_filters import attachments_of, ports_clash
from evenkeel.graph.pods import Resources, add_into
from evenkeel.model.cache import grouped
from evenkeel.model.selectors import matches

MAX_TRIALS = 5_000


@dataclass(frozen=True, eq=False)
class PodGroup:
    pods: Pods
    fit: Fit
    is_pending: bool = False

    @cached_property
    def count(self) -> int:
        """Pods that fit nowhere take no room."""
        return min(self.pods.count, sum(self.fit.reach.values()))

    @cached_property
    def need(self) -> Resources:
        shared = Counter(attachments_of(c.driver) for c in self.pods.claims if c.driver and not c.per_pod)
        return dict(Counter(self.fit.need) + shared) if shared else self.fit.need

    @cached_property
    def likeness(self) -> Hashable:
        """Equal for groups that take the same room from the same nodes."""
        return self.fit, frozenset(self.need.items()), self.pods.count, self.pods.has_rules, self.is_pending


Alike = list[tuple[PodGroup, int]]
"""One group of each likeness, and how many share it."""


class _Part:
    def __init__(self, groups: Iterable[PodGroup]) -> None:
        self.groups = list(groups)
        self.repelling = [each for each in self.groups if each.pods.anti_affinity_terms]
        self.by_likeness = grouped(self.groups, lambda each: each.likeness)


@dataclass(frozen=True, eq=False)
class PodGroups:
    """Joining two, or leaving one group out, takes no longer for many groups than for few."""

    _parts: tuple[_Part, ...] = ()
    _left_out: PodGroup | None = None

    @classmethod
    def of(cls, groups: Iterable[PodGroup]) -> "PodGroups":
        return cls((part,) if (part := _Part(groups)).groups else ())

    def __add__(self, more: "PodGroups") -> "PodGroups":
        assert not (self._left_out or more._left_out)
        return PodGroups(self._parts + more._parts) if self and more else self or more

    def without(self, member: PodGroup) -> "PodGroups":
        assert not self._left_out
        return PodGroups(self._parts, member)

    def __len__(self) -> int:
        return sum(len(part.groups) for part in self._parts) - bool(self._left_out)

    def __iter__(self) -> Iterator[PodGroup]:
        return self._among(part.groups for part in self._parts)

    def repelling(self) -> Iterator[PodGroup]:
        """The pod groups that have a required anti-affinity."""
        return self._among(part.repelling for part in self._parts)

    def like(self, group: PodGroup) -> Iterator[PodGroup]:
        return self._among(part.by_likeness.get(group.likeness, ()) for part in self._parts)

    @cached_property
    def alike(self) -> Alike:
        samples: dict[Hashable, PodGroup] = {}
        numbers = {self._left_out.likeness: -1} if self._left_out else {}
        for part in self._parts:
            for likeness, groups in part.by_likeness.items():
                samples[likeness], numbers[likeness] = groups[0], numbers.get(likeness, 0) + len(groups)
        return [(sample, numbers[likeness]) for likeness, sample in samples.items() if numbers[likeness]]

    def _among(self, lists: Iterable[Iterable[PodGroup]]) -> Iterator[PodGroup]:
        return (each for each in chain.from_iterable(lists) if each is not self._left_out)


class Contention:
    """One set of pods against its competitors."""

    def __init__(self, own: PodGroup, competitors: PodGroups) -> None:
        self.pods, self.fit = own.pods, own.fit
        scarce = {
            name
            for name, spare in own.fit.spare.items()
            if spare < sum(competitor.count * competitor.need.get(name, 0) for competitor in competitors)
        }
        suspects = competitors if own.pods.has_rules or scarce else competitors.repelling()
        # A competitor in one of these domains may close it to the pods.
        self.conflicting = {
            competitor: keys
            for competitor in suspects
            if competitor.count and (keys := _closing_keys(own.pods, competitor, scarce))
        }
        samples = (each for each, _ in competitors.alike)
        apart = {each.likeness for each in samples if not (each.count and _reaches(each, own.fit.slots))}
        near = (each for each in competitors if each.likeness not in apart or each in self.conflicting)
        self.competitors = PodGroups.of(near) if apart else competitors

    def kept(self, slots: Slots, enough: int) -> int:
        """How many of these slots are left when the competitors land as badly as they can."""
        total = sum(slots.values())
        if not self.competitors or not total:
            return total
        # All that these can cost is in the domains that they close.
        counted = set()
        for competitor, keys in self.conflicting.items():
            total -= sum(self._closed(slots, competitor, key) for key in keys)
            if any(all(self.fit.index.domain(node, key) for node in slots) for key in keys):
                counted.add(competitor)
        others = self.competitors
        if counted:
            others = PodGroups.of(each for each in others if each not in counted)
        near = [(each, number) for each, number in others.alike if _reaches(each, slots)]
        best = 0
        for loss in (self._loss_by_pod, self._loss_by_weight, self._loss_by_node, self._loss_by_trial):
            if (best := max(best, total - loss(slots, near))) >= enough:
                break
        return best

    def _closed(self, slots: Slots, competitor: PodGroup, key: str) -> int:
        domain = self.fit.index.domain
        reachable = {domain(node, key) for node in competitor.fit.reach} - {None}
        sizes: Counter[str | None] = Counter()
        for node, count in slots.items():
            if domain(node, key) in reachable:
                sizes[domain(node, key)] += count
        return sum(heapq.nlargest(competitor.count, sizes.values()))

    def _loss_by_pod(self, _: Slots, near: Alike) -> int:
        """Each competitor costs its size in slots, rounded up. Tight where they are few or as large."""
        need = self.fit.need.items()
        return sum(
            number * each.count * max(-(-each.need.get(name, 0) // value) for name, value in need)
            for each, number in near
        )

    def _loss_by_weight(self, slots: Slots, near: Alike) -> int:
        """The competitors' total weight buys the cheapest slots. Tight where they are many and small.

        A weight is the largest share of the nodes' free resources. The price of a node's slots is concave,
        so its first slot and a straight line to its last one never overstate it.
        """
        if slots is not self.fit.slots:
            scale, offers = self._prices(slots)
        else:
            scale, offers = self.fit.cache.get("prices", lambda: self._prices(slots))
        budget = sum(
            number * each.count * max(each.need.get(name, 0) / total for name, total in scale.items())
            for each, number in near
        )
        # Rounding must not save a slot that is lost by a hair.
        loss, budget = 0, budget * (1 + 1e-12)
        for price, count in offers:
            bought = min(count, int(budget / price)) if price > 0 else count
            loss, budget = loss + bought, budget - bought * price
            if bought < count:
                break
        return loss

    def _prices(self, slots: Slots) -> tuple[Resources, list[tuple[float, int]]]:
        """The nodes' free resources, and their slots by price, the cheapest first."""
        need, free = self.fit.need, self.fit.free
        scale = {name: max(1, sum(free[node].get(name, 0) for node in slots)) for name in need}

        def price(node: str, left: int) -> float:
            return min((free[node].get(name, 0) - (left + 1) * need[name] + 1) / scale[name] for name in need)

        offers = []
        for node, count in slots.items():
            everything = price(node, 0)
            first = min(price(node, count - 1), everything / count)
            offers.append((first, 1))
            if count > 1:
                offers.append(((everything - first) / (count - 1), count - 1))
        return scale, sorted(offers)

    def _loss_by_node(self, slots: Slots, near: Alike) -> int:
        """Every node gets all the competitors that could land on it. Tight where they have little choice."""
        loss = 0
        for node, count in slots.items():
            room = dict(self.fit.free[node])
            for each, number in near:
                add_into(room, each.need, -number * min(each.count, each.fit.reach.get(node, 0)))
            loss += max(0, count - slots_in(room, self.fit.need))
        return loss

    def _loss_by_trial(self, slots: Slots, near: Alike) -> int:
        """Every way to deal the competitors out over the nodes. Exact, so it is tried where there are few."""
        competitors = [each for each, number in near for _ in range(number)]
        ways = math.prod(competitor.count + 1 for competitor in competitors)
        if ways * ways * len(slots) > MAX_TRIALS:
            return sum(slots.values())
        worst = {tuple(competitor.count for competitor in competitors): 0}
        for node, count in slots.items():
            before = dict(worst)
            choices = (range(min(each.count, each.fit.reach.get(node, 0)) + 1) for each in competitors)
            for share in itertools.product(*choices):
                room = dict(self.fit.free[node])
                for competitor, pods in zip(competitors, share, strict=True):
                    add_into(room, competitor.need, -pods)
                here = count - slots_in(room, self.fit.need)
                for waiting, loss in before.items() if here > 0 else ():
                    if min(left := tuple(map(operator.sub, waiting, share)), default=0) >= 0:
                        worst[left] = max(worst.get(left, 0), loss + here)
        return max(worst.values())

    def slots_at_best(self) -> Slots:
        """The slots once each competitor, the largest first, has taken the node where it costs the fewest."""
        slots, free = dict(self.fit.slots), dict(self.fit.free)
        for each in sorted(self.competitors, key=lambda one: (-one.need.get("cpu", 0), len(one.fit.reach))):
            self._place_gently(each, slots, free)
        return {node: count for node, count in slots.items() if count}

    def _place_gently(self, competitor: PodGroup, slots: Slots, free: dict[str, Resources]) -> None:
        keys, domain = repelling_keys(self.pods, competitor.pods), self.fit.index.domain
        need = {name: competitor.need[name] for name in ("pods", *competitor.pods.request)}

        def offer(node: str, taken: int) -> tuple[int, int, str, int]:
            after = {name: value - competitor.need.get(name, 0) for name, value in free[node].items()}
            left = 0 if any(domain(node, key) for key in keys) else slots_in(after, self.fit.need)
            return max(0, slots.get(node, 0) - left), slots_in(after, need), node, taken

        offers = sorted(offer(node, 0) for node in competitor.fit.reach if slots_in(free[node], need))
        for _ in range(competitor.count):
            if not offers:
                return
            loss, more, node, taken = heapq.heappop(offers)
            free[node] = {name: value - competitor.need.get(name, 0) for name, value in free[node].items()}
            slots[node] = max(0, slots.get(node, 0) - loss)
            for key in keys - {THE_NODE}:
                if (closed := domain(node, key)) is not None:
                    slots.update({other: 0 for other in slots if domain(other, key) == closed})
            if more and taken + 1 < competitor.fit.reach[node]:
                heapq.heappush(offers, offer(node, taken + 1))


def _reaches(competitor: PodGroup, slots: Slots) -> bool:
    return not competitor.fit.reach.keys().isdisjoint(slots.keys())


def repelling_keys(ours: Pods, theirs: Pods) -> set[str]:
    keys = {THE_NODE} if ours.ports and ports_clash(ours.ports, theirs.ports) else set()
    for one, other in ((ours, theirs), (theirs, ours)):
        for term in one.anti_affinity_terms:
            if selects(term, one.namespace, other.namespace_labels, other.labels):
                keys.add(term.get("topologyKey", ""))
    return keys


def _closing_keys(ours: Pods, competitor: PodGroup, scarce: set[str]) -> set[str]:
    """The topology keys under which a competitor may repel the pods, tip their spread or use up a node."""
    theirs = competitor.pods
    keys = repelling_keys(ours, theirs)
    for constraint in ours.spread:
        if ours.namespace == theirs.namespace and matches(constraint.get("labelSelector"), theirs.labels):
            keys.add(constraint.get("topologyKey", ""))
    return keys | {THE_NODE} if scarce and scarce & competitor.need.keys() else keys
