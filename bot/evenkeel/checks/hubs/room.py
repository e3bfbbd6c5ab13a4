"""Whether the target hub has room: for the whole move, so that none begins that could not end."""

from collections.abc import Iterator

from evenkeel.checks.hubs.case import HubCase
from evenkeel.model.verdict import Remark


def capacity(case: HubCase) -> Iterator[Remark]:
    step, target, high = case.step, case.target, case.config.policy.high
    limit = case.config.hub(target.name).capacity
    if limit is None:
        text = f"The config gives {target.name} no `capacity`. Can it hold these clusters too?"
        yield Remark("unknown", "hub-capacity-unset", text)
        return
    coming, held = len(step.clusters) + (step.rest.count if step.rest else 0), len(target.clusters)
    free = limit - held - case.promised
    if coming > free:
        promised = f", {case.promised} more are promised to it," if case.promised else ""
        yield Remark(
            "red",
            "hub-capacity",
            f"{target.name} holds {held} of {limit} clusters{promised} and has room for {max(free, 0)}, "
            f"not {coming}. Move fewer with --count, or choose another hub.",
        )
    elif (share := 100 * (limit - free + coming) / limit) > high:
        text = f"{target.name} ends at {share:.0f}% of its capacity, above policy.high ({high:g}%)."
        yield Remark("risk", "hub-high", text)


def node_load(case: HubCase) -> Iterator[Remark]:
    hub, high = case.target, case.config.policy.high
    if hub.state is None:
        return
    if hidden := [kind for kind in ("Node", "Pod") if kind in hub.state.unreadable]:
        text = f"{' and '.join(hidden)} could not be listed on {hub.name}. Can its nodes take more load?"
        yield Remark("unknown", "hub-load-unknown", text)
    elif hub.state.assumed_empty("Node"):
        yield Remark(
            "risk", "hub-load-assumed", f"The List of {hub.name} has no Node: its load is not checked."
        )
    elif not hub.node_load:
        text = f"{hub.name} shows no node that is ready and schedulable. Can it take more load?"
        yield Remark("unknown", "hub-no-nodes", text)
    else:
        shares = ", ".join(f"{hub.node_load.get(each, 0):.0f}% of {each}" for each in ("cpu", "memory"))
        text = f"The nodes of {hub.name} have {shares} reserved"
        if max(hub.node_load.get(each, 0) for each in ("cpu", "memory")) <= high:
            assumed = "; its List has no Pod" if hub.state.assumed_empty("Pod") else ""
            yield Remark("note", "hub-load", f"{text}{assumed}.")
        elif case.step.is_return:
            # That load may be why the clusters left. It must not bar their way back.
            yield Remark("risk", "hub-load", f"{text}, above policy.high ({high:g}%).")
        else:
            yield Remark("red", "hub-load", f"{text}, above policy.high ({high:g}%). Add nodes first.")
