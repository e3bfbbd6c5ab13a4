"""Edits that a controller will not follow: a sync that stalls or starts anew, a record that DNS ignores."""

import re

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import companions, crosses
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.graph.addresses import records_of
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.references import named, required_by_pods, route_kinds
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, ref_of, values_at
from evenkeel.model.wording import sorted_list


@cluster_rule()
def syncs_can_go_on(cluster: ChangedCluster) -> Impacts:
    """Of the syncs that come or go in a move, `delivery` asks this for each controller."""
    graph, is_move = cluster.graph, any(each.crosses for each in cluster.transition.handovers)
    for change in cluster.transition.changes[cluster.name]:
        if is_move and change.action != "change":
            continue
        for needed in sorted(_waits_for(change.after or {}) - _waits_for(change.before or {})):
            if (change.before or cluster.sees(needed.kind)) and not _is_there(cluster, change.ref, needed):
                text = f"On {cluster.name}, {change.ref} would wait for {needed}, which was not found."
                yield Impact(change.ref, ask("sync-stalls", f"{text} Is it there?", str(needed)))
            elif needed.kind == change.ref.kind and _leads_back(graph, change.ref, needed):
                text = f"On {cluster.name}, {change.ref} and {needed} would wait for each other."
                yield Impact(change.ref, ask("sync-stalls", f"{text} Is that meant?", f"circle {needed}"))
        # `still-used` asks about any other object that goes.
        others = graph.of_kinds(change.ref.kind_key) if change.only_delivers and not change.after else {}
        waiting = (ref for ref, each in others.items() if change.ref._replace(group="") in _waits_for(each))
        if names := sorted_list(ref for ref in waiting if ref not in graph.gone):
            text = f"On {cluster.name}, {names} would wait for {change.ref}, which goes. Is that meant?"
            yield Impact(change.ref, ask("sync-stalls", text, names))


def _waits_for(sync: Manifest) -> set[Ref]:
    ref, spec = ref_of(sync), sync.get("spec")
    if ref.kind_key in ("Application.argoproj.io", "ApplicationSet.argoproj.io"):
        projects = named(values_at(spec, "project", "template.spec.project"), "AppProject", "")
        return {each for each in projects if each.name != "default" and "{{" not in each.name}
    if ref.kind_key != "HelmRelease" and not ref.group.startswith(("kustomize.toolkit.", "source.toolkit.")):
        return set()
    inputs = (each for each in values_at(spec, "postBuild.substituteFrom") if not dig(each, "optional"))
    sources = values_at(spec, "sourceRef", "chartRef", "chart.spec.sourceRef")
    return {
        *named(dig(spec, "dependsOn"), ref.kind, ref.namespace),
        *named([*sources, *inputs], "", ref.namespace),
        *named(values_at(spec, "secretRef", "decryption.secretRef"), "Secret", ref.namespace),
        *named(dig(spec, "serviceAccountName"), "ServiceAccount", ref.namespace),
    }


def _leads_back(graph: Graph, sync: Ref, dependency: Ref) -> bool:
    """Flux does not detect a circle of `dependsOn`. Its members just never become ready."""
    reached = [dependency._replace(group=sync.group)]
    for each in reached:
        further = (one for one in _waits_for(graph.find(each) or {}) if one.kind == sync.kind)
        reached += {one._replace(group=sync.group) for one in further}.difference(reached)
    return sync in reached


def _is_there(cluster: ChangedCluster, sync: Ref, needed: Ref) -> bool:
    """A project may be in another namespace. What other syncs use is often made by hand, and is there."""
    if needed.kind == "AppProject":
        return any(each.name == needed.name for each in cluster.graph.of_kinds("AppProject.argoproj.io"))
    others = cluster.before.of_kinds(sync.kind_key) if needed.kind in ("Secret", "ConfigMap") else {}
    if any(needed in _waits_for(each) for each in others.values()):
        return needed not in cluster.graph.gone
    return cluster.will_have(needed)


@cluster_rule()
def release_is_upgraded(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.modified.items():
        if ref.kind_key == "HelmRelease" and _identity(ref, old) != _identity(ref, new):
            text = f"On {cluster.name}, {ref} gets another release name or namespace. Flux then"
            text += " uninstalls it, with the claims in its chart, and installs it anew. Is that meant?"
            yield Impact(ref, ask("reinstall", text, f"{ref} {_identity(ref, new)}"))


def _identity(ref: Ref, release: Manifest) -> tuple[str, ...]:
    target = dig(release, "spec", "targetNamespace")
    name = dig(release, "spec", "releaseName") or (f"{target}-{ref.name}" if target else ref.name)
    return name, target or ref.namespace, dig(release, "spec", "storageNamespace") or ref.namespace


@cluster_rule()
def hooks_find_what_they_need(cluster: ChangedCluster) -> Impacts:
    """A sync waits for a hook or a wave to finish, before it makes what comes later."""
    for ref, workload in cluster.written.items():
        added = (each for each in required_by_pods(workload) if each in cluster.added)
        new = {each: _turn(cluster, cluster.added[each]) for each in added if not cluster.before.find(each)}
        if late := sorted_list(each for each, turn in new.items() if turn > _turn(cluster, workload)):
            text = f"On {cluster.name}, {ref} is applied before {late}, and cannot start without it."
            yield Impact(ref, ask("sync-stalls", f"{text} Does the sync go on even so?", f"{ref} {late}"))


def _turn(cluster: ChangedCluster, manifest: Manifest) -> tuple[int, int]:
    """Its phase, and its wave or weight within that. Argo CD runs Helm's hooks as its own."""
    marks = {key: str(value) for key, value in annotations_of(manifest).items()}
    hooks, wave = marks.get("helm.sh/hook", ""), marks.get("helm.sh/hook-weight", "")
    if release := helm_release_of(manifest):
        first = "pre-install" if release in cluster.added else "pre-upgrade"
    else:
        first, hooks = "pre-install|pre-upgrade|PreSync", marks.get("argocd.argoproj.io/hook", hooks)
        wave = marks.get("argocd.argoproj.io/sync-wave", wave)
    phase = 0 if re.search(first, hooks) else 1 if hooks in ("", "Sync") else 2
    return phase, int(wave) if re.fullmatch(r"-?\d{1,9}", wave) else 0


@handover_rule(crosses)
def gets_its_records(move: Handover) -> Remarks:
    source, target = move.source, move.target
    for ref, manifest in companions(move).items():
        if not (records := records_of(manifest)):
            continue
        if (used := _prefixes_in_use(target.seen)) and used.isdisjoint(records):
            text = (
                f"{ref} is annotated with {sorted_list(records)}, and what runs on {target.name} with "
                f"{sorted_list(used)}. external-dns reads only one prefix. Will it make the records there?"
            )
            yield ask("dns-record", text, f"{ref} prefix")
        # An instance leaves a record to its owner, which gives it up only when it sees the object go.
        old = (source.was_declared if source.is_lost else source.declared)(move.on_source(ref))
        if taken := sorted_list(name for name, _ in _record_keys(manifest) & _record_keys(old or {})):
            text = f"The record for {taken} belongs to the external-dns of {source.name}, so {ref} on"
            text += f" {target.name} gets none until it has a set identifier of its own."
            yield ask("dns-record", f"{text} Will you see to that?", f"{ref} identifier")


def _record_keys(manifest: Manifest) -> set[tuple[str, str]]:
    records = (each for each in records_of(manifest).values() if each.identifier)
    return {(name, each.identifier) for each in records for name in each.names}


@cached
def _prefixes_in_use(state: ClusterState) -> set[str]:
    objects = (each for kind in ("Service", *route_kinds()) for each in state.of(kind))
    return {prefix for each in objects for prefix in records_of(each)}
