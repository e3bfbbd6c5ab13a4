"""Shared objects that an edit replaces: a ServiceAccount's role, a Namespace's labels, a CRD."""

from evenkeel.checks.cluster import CRD, ChangedCluster, Impact
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.graph.digests import digests_of
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.references import fields_of, produced_by
from evenkeel.model.objects import Manifest, Ref, dig, is_descriptive, labels_of, values_at
from evenkeel.model.wording import sorted_list

_SELECT_NAMESPACES = (
    *("NetworkPolicy", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicyBinding"),
)
_ONLY_WARNS = ("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/audit")


@cluster_rule()
def replaces_shared_settings(cluster: ChangedCluster) -> Impacts:
    for ref, (old, new) in cluster.applied.items():
        if ref.kind_key not in ("ServiceAccount", "Namespace"):
            continue
        before, after, is_namespace = _settings(old), _settings(new), ref.kind == "Namespace"
        # Applying a new object leaves the fields that others set.
        places = after.keys() | before.keys() if ref in cluster.modified else after.keys()
        changed = {place for place in places if before.get(place) != after.get(place)}
        if ref in cluster.modified and not cluster.takes_over:
            changed = {place for place in changed if not _is_idle_label(cluster, place)}
        if not changed:
            continue
        users = sorted_list(cluster.bystanders(ref.name) if is_namespace else cluster.users_of(ref))
        if users or (ref in cluster.added and changed & before.keys()):
            whom = f", which {users} also {'runs in' if is_namespace else 'uses'}" if users else ""
            text = f"The edit changes {sorted_list(changed)} of {ref} on {cluster.name}{whom}. May it?"
            yield Impact(ref, ask("overwrites", text, f"{ref} {sorted(changed)}"), avoidable=is_namespace)


def _settings(manifest: Manifest) -> dict[str, object]:
    """Without what only describes it. A label with no domain, such as `istio-injection`, may be selected."""
    found: dict[str, object] = dict(digests_of(manifest) if manifest else {})
    if manifest.get("kind") == "Namespace":
        found |= {f"labels.{key}": value for key, value in labels_of(manifest).items()}
    for field in ("imagePullSecrets", "automountServiceAccountToken"):
        found |= {} if (value := dig(manifest, field)) is None else {field: value}
    qualified = ((place, place.partition(".")[2]) for place in found if "/" in place)
    idle = {place for place, key in qualified if is_descriptive(key) or key.startswith(_ONLY_WARNS)}
    return {place: value for place, value in found.items() if place not in idle}


def _is_idle_label(cluster: ChangedCluster, place: str) -> bool:
    """A label without a domain, such as `team`, that no selector of namespaces on the cluster looks for."""
    field, _, key = place.partition(".")
    if field != "labels" or "/" in key or "inject" in key or cluster.graph.state is None:
        return False
    selecting = cluster.graph.of_kinds(*_SELECT_NAMESPACES) | cluster.graph.custom_resources(bool)
    fields = (each for manifest in selecting.values() for each in fields_of(manifest))
    return not any("namespace" in str(name).lower() and repr(key) in repr(value) for name, value in fields)


@cluster_rule()
def replaces_a_namesake(cluster: ChangedCluster) -> Impacts:
    """A CRD's schema is not compared, and an older one would drop fields from stored objects."""
    for ref, new in cluster.added.items():
        live, there = cluster.graph.running(ref), f"{cluster.name} already has {ref}"
        if live and ref.kind_key == CRD:
            text = f"{there}, which may be of another version. May the edit replace it?"
            yield Impact(ref, ask("overwrites", text, str(ref)), avoidable=True)
        elif live and (release := helm_release_of(new)) not in (None, helm_release_of(live)):
            text = f"{there}, which {release} installs too. May it take that over?"
            yield Impact(ref, ask("overwrites", text, str(ref)))


@cluster_rule()
def secret_has_one_writer(cluster: ChangedCluster) -> Impacts:
    """An ExternalSecret can be told to add its keys to those of another writer."""
    graph = cluster.graph
    for ref, (old, new) in cluster.applied.items():
        secret, merges = (
            produced_by(ref, new),
            dig(new, "spec", "target", "creationPolicy") in ("Merge", "None"),
        )
        if secret and not merges and not (old and produced_by(ref, old) == secret):
            others = graph.indexed(lambda catalog: catalog.producers, secret, live=False).keys() - {ref}
            others |= {secret} if values_at(graph.declared(secret), "data", "stringData") else set()
            if names := sorted_list(others - graph.gone):
                text = f"On {cluster.name}, {ref} would write {secret}, whose values come from {names}."
                yield Impact(ref, ask("overwrites", f"{text} May it?", f"{ref} {names}"))


def adopted(cluster: ChangedCluster) -> frozenset[Ref]:
    """What the cluster has already, and a revert of the edit would therefore wrongly delete."""
    inhabited = (ref for ref in cluster.added if ref.kind_key == "Namespace" and cluster.bystanders(ref.name))
    return frozenset((*filter(cluster.graph.running, cluster.added), *inhabited))
