"""PodDisruptionBudgets. Kubernetes enforces them for evictions only, so for a prune this rule has to."""

from collections.abc import Iterator, Sequence

from evenkeel.checks.rule import leaves, replaces, stop_rule
from evenkeel.checks.scheduler.arrivals import down_at_once, rolls_by_itself
from evenkeel.checks.scheduler.fit import healthy
from evenkeel.graph.ownership import owner_of, owners_of, pods_by_namespace, pods_of
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, ref_of, replicas_of
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark, magnitude
from evenkeel.model.wording import sorted_list


@stop_rule(leaves)
def budgets(move: Handover) -> Iterator[Remark]:
    state = move.source.state
    if state is None:
        return
    own = pods_of(state, move.leaving)
    for ref, budget in _covering(move, state, own).items():
        covered = _covered(state, budget)
        where = f"{ref} on {move.source.name}"
        # The target's copy is ready before these stop, so a budget that is merely tight is kept.
        is_replaced = move.crosses and not move.may_pause and all(map(healthy, covered))
        if _allowed(state, budget, covered) < 1 and not (is_replaced and covered):
            yield Remark(
                "red",
                "pdb",
                f"{where} allows no disruption of {move.ref} now: {sum(map(healthy, covered))} of "
                f"{len(covered)} pods are healthy, with {_terms(budget)}. "
                "Add replicas, loosen the budget, or move it with --staged.",
            )
            continue
        ours, gone = set(map(ref_of, own)), move.source.gone
        staying = [
            pod
            for pod in covered
            if ref_of(pod) not in ours and gone.isdisjoint([ref_of(pod), *owners_of(state, pod)])
        ]
        left, needed = sum(map(healthy, staying)), _needed(state, budget, staying)
        if staying and left < needed:
            yield Remark(
                "red",
                "pdb-shared",
                f"{where} also covers {sorted_list(owner_of(state, pod) for pod in staying)}. "
                f"Without {move.ref}, {left} healthy pods remain and it needs {needed}. "
                "Move them too, or split the budget.",
            )
        elif own and move.may_pause and move.may_overlap:
            text = f"All pods of {move.ref} stop at once on {move.source.name}, as a prune ignores {ref}."
            yield Remark(
                "unknown", "gap", f"{text} Going in stages has them ready on the target first.", str(ref)
            )


@stop_rule(lambda move: not move.leaves and not move.replaces)
def budgets_after_scale_down(move: Handover) -> Iterator[Remark]:
    """A ReplicaSet deletes its surplus pods without evicting them, the unready ones first."""
    replicas = move.remaining or 0
    if (state := move.source.state) is None:
        return
    own = pods_of(state, move.leaving)
    lost = max(0, sum(map(healthy, own)) - replicas)
    for ref, budget in _covering(move, state, own).items():
        covered = _covered(state, budget)
        left = sum(map(healthy, covered)) - lost
        needed = _needed(state, budget, covered, fewer=max(0, len(own) - replicas))
        text = f"With {move.ref} scaled to {replicas}, {ref} on {state.name} has {left} healthy pods"
        if left < needed:
            yield Remark(
                "red", "pdb", f"{text} and needs {needed}. Keep more replicas, or loosen the budget."
            )
        elif left == needed and left:
            yield Remark("risk", "pdb", f"{text} and allows no disruption, so node drains will wait.")


@stop_rule(replaces)
def budgets_during_rollout(move: Handover) -> Iterator[Remark]:
    """A rollout deletes pods without evicting them too. Each release does the same, so this only asks."""
    if (
        (state := move.source.state) is None
        or move.ref.kind == "CronJob"
        or not rolls_by_itself(move.arriving)
    ):
        return
    own = pods_of(state, move.leaving)
    down = down_at_once(move.arriving, len(own))
    for ref, budget in _covering(move, state, own).items():
        covered = _covered(state, budget)
        left, needed = max(0, sum(map(healthy, covered)) - down), _needed(state, budget, covered)
        if down and left < needed:
            text = (
                f"While {move.ref} rolls out, {ref} on {state.name} may have {left} healthy pods and needs "
                f"{needed}. Let the rollout take fewer at once, or confirm that it may dip that far."
            )
            yield Remark("unknown", "pdb", text, f"rollout {ref} {magnitude(left)} {magnitude(needed)}")


def _covered(state: ClusterState, budget: Manifest) -> list[Manifest]:
    pods = pods_by_namespace(state).get(ref_of(budget).namespace, ())
    return [pod for pod in pods if matches(dig(budget, "spec", "selector"), labels_of(pod))]


def _covering(move: Handover, state: ClusterState, pods: Sequence[Manifest]) -> dict[Ref, Manifest]:
    """Budgets that select the workload's pods. A live one stands for an unchanged declared one."""
    graph, found = move.source, {}
    for member in (*pods, *move.parts) if pods or state.assumed_empty("Pod") else ():
        for ref in (each for each in graph.selecting(member) if each.kind_key == "PodDisruptionBudget"):
            budget = graph.written(ref) or graph.running(ref) or graph.in_base(ref) or {}
            # Without pods there is only the word of a live budget's status to go by.
            if pods or budget.get("status"):
                found[ref] = budget
    return found


def _allowed(state: ClusterState, budget: Manifest, covered: list[Manifest]) -> int:
    generation = dig(budget, "metadata", "generation", default=0)
    stated = dig(budget, "status", "disruptionsAllowed")
    if stated is not None and dig(budget, "status", "observedGeneration", default=generation) >= generation:
        return int(stated)
    return sum(map(healthy, covered)) - _needed(state, budget, covered)


def _needed(state: ClusterState, budget: Manifest, pods: list[Manifest], fewer: int = 0) -> int:
    """Healthy pods that the budget wants, as the disruption controller counts: from the owners' scale."""
    counts: dict[Ref, int] = {}
    for pod in pods:
        owner = owner_of(state, pod)
        counts[owner] = counts.get(owner, 0) + 1
    stated = {owner: replicas_of(state.get(owner)) for owner in counts}
    expected = sum(counts[owner] if count is None else count for owner, count in stated.items())
    expected -= fewer
    if (most := dig(budget, "spec", "maxUnavailable")) is not None:
        return max(0, int(expected - _scaled(most, expected, budget)))
    return _scaled(dig(budget, "spec", "minAvailable", default=0), expected, budget)


def _scaled(value: object, total: int, budget: Manifest) -> int:
    number = str(value).removesuffix("%")
    if not number.isdecimal():
        raise BadInput(f"{ref_of(budget)}: {str(value)[:40]!r} is neither a count nor a percentage.")
    return -(-int(number) * total // 100) if str(value).endswith("%") else int(number)


def _terms(budget: Manifest) -> str:
    fields = ("minAvailable", "maxUnavailable")
    stated = [f"{field} {value}" for field in fields if (value := dig(budget, "spec", field)) is not None]
    return stated[0] if stated else "no limit stated"
