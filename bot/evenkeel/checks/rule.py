"""How a rule is defined. Defining one is enough: the judge runs it on every transition that it covers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import Handover
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

Remarks = Iterator[Remark]
Impacts = Iterator[Impact]
Covers = Callable[[Handover], object]
Card = Literal["host", "evacuation"] | None
HandoverCheck = TypeVar("HandoverCheck", bound=Callable[[Handover], Iterable[Remark]])
HostCheck = TypeVar("HostCheck", bound=Callable[[HostContext], Iterable[Remark]])
ClusterCheck = TypeVar("ClusterCheck", bound=Callable[[ChangedCluster], Iterable[Impact]])


@dataclass(frozen=True)
class Rule:
    check: Callable[[Any], Iterable[Any]]
    subject: type
    """What it is given: a `Handover`, the `HostContext` of one, or a `ChangedCluster`."""
    covers: tuple[Covers, ...] = ()
    """All must hold of a handover."""
    card: Card = None
    """Which of a workload's two cards shows its remarks."""

    def applies_to(self, move: Handover) -> bool:
        return self.subject is not ChangedCluster and all(holds(move) for holds in self.covers)


RULES: list[Rule] = []


def _registering(subject: type, covers: tuple[Covers, ...], card: Card) -> Callable[[Any], Any]:
    def register(check: Any) -> Any:
        RULES.append(Rule(check, subject, covers, card))
        return check

    return register


def handover_rule(*covers: Covers, card: Card = None) -> Callable[[HandoverCheck], HandoverCheck]:
    return _registering(Handover, covers, card)


def stop_rule(*covers: Covers) -> Callable[[HandoverCheck], HandoverCheck]:
    """About the pods that stop."""
    return _registering(Handover, (lambda move: move.stop, *covers), "evacuation")


def host_rule(*covers: Covers) -> Callable[[HostCheck], HostCheck]:
    """About the pods that take over, as their cluster would admit them."""
    return _registering(HostContext, covers, "host")


def cluster_rule(card: Card = None) -> Callable[[ClusterCheck], ClusterCheck]:
    """About all the changes to one cluster."""
    return _registering(ChangedCluster, (), card)


def ask(rule: str, text: str, key: str = "") -> Remark:
    """A question. An answer covers the facts in `key`, and is asked for again when those change."""
    return Remark("unknown", rule, text, key)


def refuse(rule: str, text: str, key: str = "") -> Remark:
    return Remark("red", rule, text, key)


def ask_if_unlisted(rule: str, graph: Graph, kinds: Iterable[str], question: str) -> Remarks:
    """For a rule that would find nothing if these kinds could not be listed."""
    if hidden := sorted_list(graph.seen.unreadable.keys() & set(kinds)):
        yield ask(rule, f"{hidden} could not be listed on {graph.name}. {question}", hidden)
