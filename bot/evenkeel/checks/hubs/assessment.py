"""Judges one migration: what the controller would refuse, the target's room, and the batch before it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from evenkeel.checks.hubs.case import (
    MANAGED_CLUSTER,
    MIGRATION,
    POLICY,
    Hub,
    HubCase,
    Phase,
    is_available,
    migrations_on,
    phase_of,
)
from evenkeel.checks.seen import staleness
from evenkeel.model.config import Config
from evenkeel.model.migration import CLUSTER_GROUP, Batch, cluster_ref
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, labels_of, ref_of, values_at
from evenkeel.model.selectors import matches, parse_selector
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_DEPLOY_MODE = "import.open-cluster-management.io/klusterlet-deploy-mode"
_IS_HUB = "addon.open-cluster-management.io/on-multicluster-hub"
_BINDING = f"ManagedClusterSetBinding.{CLUSTER_GROUP}"
_PLACEMENT, _DECISION = f"Placement.{CLUSTER_GROUP}", f"PlacementDecision.{CLUSTER_GROUP}"
_SET_LABEL = f"{CLUSTER_GROUP}/clusterset"
# Every hub has this set, and it holds all clusters.
_GLOBAL_SET = "global"


def why_never(cluster: Manifest) -> str:
    """Why the cluster cannot be migrated at any time."""
    if _is_local(cluster):
        return "it is the hub's own local cluster"
    if annotations_of(cluster).get(_DEPLOY_MODE) == "Hosted":
        return "its klusterlet runs in Hosted mode"
    return "it is itself a hub" if _is_hub(cluster) else ""


def why_refused(name: str, source: Hub, target: Hub) -> str:
    cluster = source.clusters.get(name)
    if cluster and (reason := why_never(cluster)):
        return reason
    if name in target.clusters:
        return f"it is already on {target.name}"
    if cluster is None:
        return f"it is not on {source.name}" if source.state else ""
    if dig(cluster, "metadata", "deletionTimestamp"):
        return "it is being deleted"
    return "" if is_available(cluster) else "it is not available"


def refused_clusters(case: HubCase) -> Iterator[Remark]:
    by_reason = defaultdict(list)
    for name in case.step.clusters:
        if reason := why_refused(name, case.source, case.target):
            by_reason[reason].append(name)
    for reason, names in by_reason.items():
        yield Remark("red", "cluster-refused", f"The controller would refuse {sorted_list(names)}: {reason}.")


def hubs_available(case: HubCase) -> Iterator[Remark]:
    state, hubs = case.global_hub, (case.source, case.target)
    if state is None or {MANAGED_CLUSTER, MIGRATION} & state.unreadable.keys():
        yield _global_hub_unseen(case)
        for hub in hubs:
            if any(_is_local(each) and not is_available(each) for each in hub.clusters.values()):
                text = f"{hub.name} reports its own cluster as not available."
                yield Remark("red", "hub-unavailable", text)
        return
    for hub in hubs:
        if (entry := state.get(cluster_ref(hub.name))) is None:
            text = f"The Global Hub has no ManagedCluster {hub.name}. Use the hub's name there under `hubs`."
            yield Remark("red", "hub-unknown", text)
        elif not is_available(entry):
            yield Remark("red", "hub-unavailable", f"The Global Hub reports {hub.name} as not available.")
        elif not (_is_hub(entry) or _is_local(entry)):
            yield Remark("red", "hub-unknown", f"The Global Hub does not know {hub.name} as a hub.")


def queue(case: HubCase) -> Iterator[Remark]:
    """Migrations run one at a time, and nothing checks the hubs again between two of them."""
    step = case.step
    for name, other in migrations_on(case.global_hub, case.config).items():
        ends = {dig(other, "spec", "from"), dig(other, "spec", "to")}
        if name == step.name:
            yield Remark("red", "migration-exists", f"The Global Hub already has a migration named {name}.")
        elif dig(other, "status", "phase") in ("Completed", "Failed"):
            continue
        elif ends & {step.source, step.target}:
            text = f"The migration {name} has not ended, and it changes these hubs. Wait for it."
            yield Remark("red", "migration-running", text)
        else:
            yield Remark("note", "migration-queued", f"It will wait for {name}, between other hubs.")


def _global_hub_unseen(case: HubCase) -> Remark:
    unknown = "whether it has both hubs as available, and whether another migration runs"
    if case.config.management_cluster:
        text = f"The Global Hub could not be read, so it is not known {unknown}."
        return Remark("unknown", "global-hub-unscanned", text)
    return Remark(
        "risk",
        "global-hub-unset",
        f"The config has no `management_cluster`, so the Global Hub was not asked {unknown}. "
        "Without it no phase can be read: later batches and a rollback wait until it is set.",
    )


def _is_local(cluster: Manifest) -> bool:
    return labels_of(cluster).get("local-cluster") == "true"


def _is_hub(cluster: Manifest) -> bool:
    return annotations_of(cluster).get(_IS_HUB) == "true"


def matching(hub: Hub, selector: str) -> set[str]:
    wanted = parse_selector(selector)
    return {name for name, cluster in hub.clusters.items() if matches(wanted, labels_of(cluster))}


def placement_differs(case: HubCase) -> Iterator[Remark]:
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
    chosen = {name: hub.clusters[name] for name in batch & selected}
    if tainted := [name for name, each in chosen.items() if _repels_placements(each)]:
        text = f"Taints keep the Placement from selecting {sorted_list(tainted)}."
        yield Remark("red", "placement-taints", text)
    if _BINDING in hub.state.unreadable:
        text = f"Cluster set bindings could not be listed on {hub.name}. Are the sets bound to {namespace}?"
        yield Remark("unknown", "bindings-unreadable", text)
        return
    bindings = [each for each in hub.state.of(_BINDING) if ref_of(each).namespace == namespace]
    bound = {str(dig(each, "spec", "clusterSet")) for each in bindings}
    outside = [name for name, each in chosen.items() if labels_of(each).get(_SET_LABEL) not in bound]
    if outside and _GLOBAL_SET not in bound:
        yield Remark(
            "red",
            "placement-unbound",
            f"No cluster set that is bound to {namespace} on {hub.name} holds {sorted_list(outside)}. "
            "Add a ManagedClusterSetBinding there, or leave out --placement.",
        )


def _repels_placements(cluster: Manifest) -> bool:
    taints = dig(cluster, "spec", "taints")
    return isinstance(taints, list) and any(dig(each, "effect") != "PreferNoSelect" for each in taints)


_POLICY_ADDON = "feature.open-cluster-management.io/addon-governance-policy-framework"


def assess_migration(case: HubCase) -> Iterator[Remark]:
    for hub in (case.source, case.target):
        yield from hub_seen(hub, case.config, case.now)
    if case.global_hub:
        name = "the Global Hub"
        yield from staleness("hub", name, case.global_hub, case.config, case.now, name)
    for rule in (hubs_available, refused_clusters, queue, _capacity, _node_load, carried_over):
        yield from rule(case)
    yield from placement_differs(case)
    yield from placements_carried_over(case)
    yield from _last_batch_arrived(case)


def hub_seen(hub: Hub, config: Config, now: datetime) -> Iterator[Remark]:
    if hub.state is None:
        text = f"{hub.name} could not be read ({hub.unscanned}), so its managed clusters are not known."
        yield Remark("unknown", "hub-unscanned", text, hub.name)
        return
    yield from staleness("hub", hub.name, hub.state, config, now, hub.name)
    if hub.state.assumed_empty(MANAGED_CLUSTER):
        text = f"The List of {hub.name} has no ManagedCluster; it was assumed that there are none."
        yield Remark("note", "hub-assumed", text)


def _capacity(case: HubCase) -> Iterator[Remark]:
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


def _node_load(case: HubCase) -> Iterator[Remark]:
    hub, high = case.target, case.config.policy.high
    if hub.state is None:
        return
    if hidden := [kind for kind in ("Node", "Pod") if kind in hub.state.unreadable]:
        text = f"{' and '.join(hidden)} could not be listed on {hub.name}. Can its nodes take more load?"
        yield Remark("unknown", "hub-load-unknown", text)
    elif hub.state.assumed_empty("Node"):
        text = f"The List of {hub.name} has no Node: its load is not checked."
        yield Remark("risk", "hub-load-assumed", text)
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


def carried_over(case: HubCase) -> Iterator[Remark]:
    """Governance policies do not travel with a cluster, so the target hub must have them first."""
    source, target, clusters = case.source, case.target, case.step.clusters
    before, after = source.governance, target.governance
    for hub in (source, target):
        if hub.state and not hub.governance:
            text = f"Policies could not be listed on {hub.name}. Has {target.name} all that govern these?"
            yield Remark("unknown", "policies-unreadable", text, hub.name)
    if source.state and source.state.assumed_empty(POLICY):
        text = f"The List of {source.name} has no Policy"
        if any(_POLICY_ADDON in labels_of(source.clusters.get(name, {})) for name in clusters):
            text += f", though these clusters run the policy add-on. Has {target.name} all that govern them?"
            yield Remark("unknown", "policies-unreadable", text, source.name)
        else:
            yield Remark("note", "policies-assumed", f"{text}, and none of these runs the policy add-on.")
    if not before or not after:
        return
    for policy in sorted(before.reach(clusters).keys() - after.policies.keys()):
        governed = sorted_list(name for name in clusters if policy in before.verdicts.get(name, {}))
        yield Remark(
            "unknown",
            "policy-missing",
            f"The policy {policy} governs {governed} on {source.name}, and is missing or disabled on "
            f"{target.name}. Apply it there first, or accept that they go without it.",
            policy,
        )
    for policy in sorted(before.reach(clusters).keys() & after.policies.keys()):
        if before.policies.get(policy, after.policies[policy]) != after.policies[policy]:
            hub = target if after.policies[policy] else source
            text = f"The policy {policy} is enforced on {hub.name} alone. May that change for these clusters?"
            yield Remark("unknown", "policy-differs", text, f"{policy} {hub.name}")
    if violations := before.violations(clusters):
        text = f"Not compliant now: {sorted_list(violations)}. The batch counts as done only once they are."
        yield Remark("risk", "not-compliant", text)


def placements_carried_over(case: HubCase) -> Iterator[Remark]:
    """Argo CD and subscriptions deploy by Placements. `carried_over` speaks for those beside a policy."""
    source, target = case.source.state, case.target.state
    if source is None or target is None:
        return
    if _DECISION in source.unreadable or _PLACEMENT in target.unreadable:
        text = f"Placements could not be listed. Has {target.name} all that deploy to these clusters?"
        yield Remark("unknown", "placement-missing", text)
        return
    skipped = {case.config.migration.agent_namespace, *(ref_of(each).namespace for each in source.of(POLICY))}
    used = {
        Ref(
            "Placement",
            ref_of(each).namespace,
            labels_of(each).get(f"{CLUSTER_GROUP}/placement", ""),
            CLUSTER_GROUP,
        )
        for each in source.of(_DECISION)
        if set(values_at(each, "status.decisions.clusterName")).intersection(case.step.clusters)
    }
    if missing := sorted(ref for ref in used if ref.namespace not in skipped and not target.get(ref)):
        text = f"{sorted_list(missing)} selects these clusters on {source.name}, and {target.name} lacks it."
        text += " What is deployed by it may be deleted from them, or no longer updated. Is that safe?"
        yield Remark("unknown", "placement-missing", text, str(missing))


def why_not_settled(batch: Batch, phase: Phase, source: Hub, hub: Hub) -> str:
    """Why the migration is not done. Empty once its clusters are on `hub` alone, available and compliant."""
    if phase.cleanup_failed and source.state is None:
        return f"{source.name} cannot be read."
    if phase.cleanup_failed and (left := [name for name in batch.clusters if name in source.clusters]):
        return f"Still to be removed from {source.name} by hand: {sorted_list(left)}."
    if hub.state is None:
        return f"{hub.name} cannot be read."
    if missing := [name for name in batch.clusters if name not in hub.clusters]:
        return f"Not on {hub.name}: {sorted_list(missing)}."
    if down := [name for name in batch.clusters if not is_available(hub.clusters[name])]:
        return f"Not available on {hub.name}: {sorted_list(down)}."
    if (governance := hub.governance) is None:
        return f"The policies of {hub.name} cannot be read."
    if violations := governance.violations(batch.clusters):
        return f"Not compliant on {hub.name}: {sorted_list(violations)}."
    reach = governance.reach(batch.clusters)
    if late := [policy for policy, count in batch.policies.items() if reach[policy] < count]:
        names = sorted_list(late)
        return f"On {hub.name}, these policies have not reached all the clusters they governed: {names}."
    return ""


def _last_batch_arrived(case: HubCase) -> Iterator[Remark]:
    """Asked again at every approval. Nobody can answer for it, since the next batch has no other guard."""
    if (last := case.step.after) is None:
        return
    phase = phase_of(last.name, case.global_hub, case.config)
    is_completed = phase.stage == "completed"
    if reason := why_not_settled(last, phase, case.source, case.target) if is_completed else phase.text:
        yield Remark("red", "batch-order", f"The batch before this one has not arrived. {reason}")
    elif phase.cleanup_failed:
        yield Remark("unknown", "cleanup-failed", f"{phase.text} Have both hubs been cleaned up?", last.name)
    else:
        text = f"{last.name} is Completed, and its clusters are available and compliant."
        yield Remark("note", "batch-order", text)
