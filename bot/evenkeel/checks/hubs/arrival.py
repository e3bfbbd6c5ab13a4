"""Whether a batch has arrived: Completed, with its clusters available and compliant on the target."""

from collections.abc import Iterator

from evenkeel.checks.hubs.case import Hub, HubCase, is_available
from evenkeel.checks.hubs.phases import phase_of
from evenkeel.checks.hubs.policies import governance_of
from evenkeel.model.migration import Batch
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list


def why_not_settled(batch: Batch, hub: Hub) -> str:
    """Empty once all the clusters are on the hub, available and compliant."""
    if hub.state is None:
        return f"{hub.name} cannot be read."
    if missing := [name for name in batch.clusters if name not in hub.clusters]:
        return f"Not on {hub.name}: {sorted_list(missing)}."
    if down := [name for name in batch.clusters if not is_available(hub.clusters[name])]:
        return f"Not available on {hub.name}: {sorted_list(down)}."
    if (governance := governance_of(hub)) is None:
        return f"The policies of {hub.name} cannot be read."
    if violations := governance.violations(batch.clusters):
        return f"Not compliant on {hub.name}: {sorted_list(violations)}."
    reach = governance.reach(batch.clusters)
    if late := [policy for policy, count in batch.policies.items() if reach[policy] < count]:
        names = sorted_list(late)
        return f"On {hub.name}, these policies have not reached all the clusters they governed: {names}."
    return ""


def last_batch_arrived(case: HubCase) -> Iterator[Remark]:
    """Asked again at every approval. Nobody can answer for it, since the next batch has no other guard."""
    if (last := case.step.after) is None:
        return
    phase = phase_of(last.name, case.global_hub, case.config)
    if reason := (why_not_settled(last, case.target) if phase.stage == "completed" else phase.text):
        yield Remark("red", "batch-order", f"The batch before this one has not arrived. {reason}")
    else:
        text = f"{last.name} is Completed, and its clusters are available and compliant."
        yield Remark("note", "batch-order", text)
