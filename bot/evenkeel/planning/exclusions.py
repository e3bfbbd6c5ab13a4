"""Why each workload that a plan looked at stays, and which answers would let a stuck cluster go on."""

from collections.abc import Iterator, Mapping

from evenkeel.graph.pods import Resources
from evenkeel.model.decision import Evidence, Exclusion, Question
from evenkeel.model.wording import counted, listed, sized
from evenkeel.planning.context import PlanContext
from evenkeel.planning.loads import fits
from evenkeel.planning.problem import WORKLOADS, Unit, cost_of, helps
from evenkeel.planning.search.checker import Verdict
from evenkeel.planning.search.state import Search
from evenkeel.planning.sentences import ceiling
from evenkeel.planning.solver import cover

MAX_UNITS_ASKED_ABOUT = 5
MAX_UNNEEDED_CHECKED = 500


def exclusions_of(search: Search) -> Evidence:
    """Candidates that were not needed are left out, unless their source could not release them either."""
    is_consolidation = search.context.spec.objective == "consolidate"
    sources = dict.fromkeys((*search.excess, *(search.left_alone if is_consolidation else ())))
    reasons = {unit: why for source in sources for unit, why in _staying(search, source)}
    # The target makes no difference, and one that the plan uses is rendered already.
    in_use = {choice.unit.source: choice.target for choice in search.choices if choice.unit.source in sources}
    seen = {unit.candidate for unit in search.chosen()} | search.refusals.passed | reasons.keys()
    unneeded = [unit for name in in_use for unit in search.units[name] if unit not in seen]
    unneeded = [] if search.context.spec.lost else unneeded
    for unit in unneeded[:MAX_UNNEEDED_CHECKED]:
        if held := search.checker.held_by_source(search.context.step_for(unit, in_use[unit.source])):
            reasons[unit] = " ".join(held)
    exclusions: list[Exclusion] = []
    for source in sources:
        for unit in filter(reasons.__contains__, search.units[source]):
            closest = _closest(verdicts)[1] if (verdicts := search.refusals.of(unit)) else Verdict()
            asked = () if closest.blockers else closest.questions
            for ref in unit.workloads:
                exclusions += [Exclusion(workload=ref, reason=reasons[unit], cluster=source, questions=asked)]
        exclusions += search.candidates[source].exclusions
    unchecked = cost_of(unneeded[MAX_UNNEEDED_CHECKED:])
    note = f"The exclusions do not cover {counted(unchecked, 'further workload')} that the plan never needed."
    return Evidence(exclusions=tuple(exclusions), notes=[note] if unchecked else [])


def _staying(search: Search, source: str) -> Iterator[tuple[Unit, str]]:
    left = search.left_of(search.excess).get(source, {})
    for unit in search.unchosen(source):
        wanted = helps(unit, left)
        if unit.part_of:
            if WORKLOADS in left:
                rest = f"the last {counted(unit.replicas, 'replica')} of {unit.part_of.replicas}"
                yield unit.part_of, f"No cluster can take {rest}, for which it needs {sized(unit.needs)}."
        elif search.refusals.of(unit) and (wanted or unit not in search.refusals.passed):
            yield unit, _objections(search.refusals.of(unit))
        elif source in search.excess:
            room, least = search.room if wanted else search.first_room, unit.part(min(1, unit.replicas))
            if not any(name in unit.targets and fits(least.needs, room[name]) for name in search.targets):
                yield unit, _no_room(search.context, unit)


def best_questions(search: Search, source: str, left: Resources) -> list[Question]:
    """Those of the fewest workloads that would do the most, among the ones that only questions hold back."""
    refused = filter(search.refusals.of, search.units[source])
    asking = {unit: _closest(search.refusals.of(unit))[1] for unit in refused}
    units, _ = cover([unit for unit, verdict in asking.items() if not verdict.blockers], left)
    return [question for unit in units[:MAX_UNITS_ASKED_ABOUT] for question in asking[unit].questions]


def _closest(verdicts: Mapping[str, Verdict]) -> tuple[str, Verdict]:
    return min(verdicts.items(), key=lambda pair: (len(pair[1].blockers), len(pair[1].questions)))


def _objections(verdicts: Mapping[str, Verdict]) -> str:
    target, verdict = _closest(verdicts)
    if verdict.anywhere:
        return " ".join(verdict.blockers)
    others = f" {counted(len(verdicts) - 1, 'other cluster')} did no better." if len(verdicts) > 1 else ""
    if verdict.blockers:
        return f"It cannot move to {target}. {' '.join(verdict.blockers)}{others}"
    asked = " ".join(f"{question.text} (--accept {question.id})" for question in verdict.questions)
    return f"A move to {target} needs an answer. {asked}{others}"


def _no_room(context: PlanContext, unit: Unit) -> str:
    readable = sorted(unit.targets & context.fleet.states.keys())
    if not readable:
        unread = f" {listed(sorted(unit.targets))} could not be read." if unit.targets else ""
        return f"No cluster is open to it.{unread}"
    where = f"{ceiling(context.spec)} on {listed(readable)}"
    return f"It needs {sized(unit.needs)}, for which there is no room{where}."
