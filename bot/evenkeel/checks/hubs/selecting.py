"""What a Placement would select on the source hub today. It has to be the batch, no more and no less."""

from collections.abc import Iterator

from evenkeel.checks.hubs.case import Hub, HubCase
from evenkeel.model.migration import CLUSTER_GROUP
from evenkeel.model.objects import dig, labels_of, ref_of
from evenkeel.model.selectors import matches, parse_selector
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_BINDING = f"ManagedClusterSetBinding.{CLUSTER_GROUP}"
_SET_LABEL = f"{CLUSTER_GROUP}/clusterset"
# Every hub has this set, and it holds all clusters.
_GLOBAL_SET = "global"


def matching(hub: Hub, selector: str) -> set[str]:
    wanted = parse_selector(selector)
    return {name for name, cluster in hub.clusters.items() if matches(wanted, labels_of(cluster))}


def placement_selects_the_batch(case: HubCase) -> Iterator[Remark]:
    step, hub, namespace = case.step, case.source, case.config.migration.agent_namespace
    if step.placement is None:
        return
    yield Remark(
        "risk",
        "placement-late",
        "A Placement is resolved when the migration runs, so what moves can differ from this list, and a "
        f"rollback brings back only this list. The migration fails if {hub.name} lacks it then.",
    )
    if hub.state is None:
        return
    batch, selected = set(step.clusters), matching(hub, step.placement)
    if extra := selected - batch:
        yield Remark("red", "placement-differs", f"The Placement would also select {sorted_list(extra)}.")
    if missed := batch - selected:
        names = sorted_list(missed)
        text = f"The Placement would not select {names}. To select by name it needs the label `name`."
        yield Remark("red", "placement-differs", text)
    if tainted := [name for name in batch & selected if _repels_placements(hub, name)]:
        yield Remark(
            "red", "placement-taints", f"Taints keep the Placement from selecting {sorted_list(tainted)}."
        )
    if _BINDING in hub.state.unreadable:
        text = f"Cluster set bindings could not be listed on {hub.name}. Are the sets bound to {namespace}?"
        yield Remark("unknown", "bindings-unreadable", text)
        return
    bindings = [each for each in hub.state.of(_BINDING) if ref_of(each).namespace == namespace]
    bound = {str(dig(each, "spec", "clusterSet")) for each in bindings}
    outside = [
        name for name in batch & selected if labels_of(hub.clusters[name]).get(_SET_LABEL) not in bound
    ]
    if outside and _GLOBAL_SET not in bound:
        yield Remark(
            "red",
            "placement-unbound",
            f"No cluster set that is bound to {namespace} on {hub.name} holds {sorted_list(outside)}. "
            "Add a ManagedClusterSetBinding there, or leave out --placement.",
        )


def _repels_placements(hub: Hub, name: str) -> bool:
    taints = dig(hub.clusters[name], "spec", "taints")
    return isinstance(taints, list) and any(dig(each, "effect") != "PreferNoSelect" for each in taints)
