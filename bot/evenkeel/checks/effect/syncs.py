"""Edits that a controller will not follow: a sync that stalls or starts anew, a record that DNS ignores."""

from pathlib import PurePosixPath

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import companions, crosses
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.graph.addresses import records_of
from evenkeel.graph.references import named, route_kinds
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, ref_of, values_at
from evenkeel.model.wording import sorted_list


@cluster_rule()
def syncs_can_go_on(cluster: ChangedCluster) -> Impacts:
    """For a move, `delivery` asks this of each controller."""
    is_move = any(each.crosses for each in cluster.transition.handovers)
    for change in () if is_move else cluster.transition.changes[cluster.name]:
        for needed in sorted(_waits_for(change.after or {}) - _waits_for(change.before or {})):
            if (change.before or cluster.sees(needed.kind)) and not _is_there(cluster, needed):
                text = f"On {cluster.name}, {change.ref} would wait for {needed}, which was not found."
                yield Impact(change.ref, ask("sync-stalls", f"{text} Is it there?", str(needed)))


def _waits_for(sync: Manifest) -> set[Ref]:
    ref, spec = ref_of(sync), sync.get("spec")
    if ref.kind_key == "Application.argoproj.io":
        return {each for each in named(dig(spec, "project"), "AppProject", "") if each.name != "default"}
    if ref.kind_key not in ("HelmRelease", "Kustomization.kustomize.toolkit.fluxcd.io"):
        return set()
    sources = values_at(spec, "sourceRef", "chartRef", "chart.spec.sourceRef")
    return {*named(dig(spec, "dependsOn"), ref.kind, ref.namespace), *named(sources, "", ref.namespace)}


def _is_there(cluster: ChangedCluster, needed: Ref) -> bool:
    """A project is in Argo CD's own namespace, which need not be the Application's."""
    if needed.kind == "AppProject":
        return any(each.name == needed.name for each in cluster.graph.of_kinds("AppProject.argoproj.io"))
    return cluster.will_have(needed)


@cluster_rule()
def release_is_upgraded(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.modified.items():
        parts = (
            zip(_identity(ref, old), _identity(ref, new), strict=True) if ref.kind == "HelmRelease" else ()
        )
        if any(was and now and was != now for was, now in parts):
            text = f"On {cluster.name}, {ref} gets another chart, release name or namespace. Flux then"
            text += " uninstalls it, with the claims in its chart, and installs it anew. Is that meant?"
            yield Impact(ref, ask("reinstall", text, f"{ref} {_identity(ref, new)}"))


def _identity(ref: Ref, release: Manifest) -> tuple[str, ...]:
    """The chart's name is empty for a `chartRef`."""
    target = dig(release, "spec", "targetNamespace")
    name = dig(release, "spec", "releaseName") or (f"{target}-{ref.name}" if target else ref.name)
    chart = PurePosixPath(str(dig(release, "spec", "chart", "spec", "chart", default=""))).name
    return name, target or ref.namespace, dig(release, "spec", "storageNamespace") or ref.namespace, chart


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
