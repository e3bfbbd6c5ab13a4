"""How far a merged fix has come. It is complete once the new pods are ready, and in more than one zone."""

from evenkeel.model.drift import FixStep
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import dig
from evenkeel.planning.drift.survey import survey
from evenkeel.planning.drift.templates import zone_constraints
from evenkeel.proposals.drafting.progress import readiness
from evenkeel.proposals.workspace import Workspace
from evenkeel.repo.tree import Tree


def observe_fix(ws: Workspace, step: FixStep, before: Tree, after: Tree) -> Progress:
    name, state = f"{step.workload} on {step.cluster}", ws.clusters([step.cluster]).states.get(step.cluster)
    if state is None or {"Node", "Pod", step.workload.kind_key} & state.unreadable.keys():
        return Progress("waiting", f"{step.cluster} cannot be read.")
    if (live := state.get(step.workload)) is None:
        return Progress("waiting", f"{step.workload} is not on {step.cluster}.")
    seen = survey(live, state)
    if not (zone_constraints(seen.spec) if step.fix == "spread" else not seen.is_pinned):
        return Progress("waiting", f"The fix has not reached {name} yet.")
    if not (ready := readiness(step.cluster, state, step.workload)).arrived:
        return ready
    if seen.is_rolling_out or seen.pending:
        return Progress("waiting", f"{name} is rolling out, with {seen.pending} of its pods Pending.")
    zones = ", ".join(f"{count} in {zone}" for zone, count in sorted(seen.running.items()))
    if len(seen.running) < min(2, dig(live, "spec", "replicas", default=1)):
        return Progress(
            "waiting", f"{name} has the fix, but its pods are not spread: {zones or 'none runs'}."
        )
    return Progress("completed", f"{name} is ready, with {zones or 'no pods'}.", arrived=True)
