"""Shared objects that an edit replaces: a ServiceAccount's role, a Namespace's labels, a CRD."""

from collections.abc import Iterator

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import cluster_rule
from evenkeel.graph.digests import digests_of
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.references import fields_of
from evenkeel.model.objects import Manifest, Ref, dig, is_descriptive, labels_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_SELECT_NAMESPACES = (
    *("NetworkPolicy", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicyBinding"),
)
_ONLY_WARNS = ("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/audit")


@cluster_rule()
def replaces_shared_settings(cluster: ChangedCluster) -> Iterator[Impact]:
    pairs = {ref: (cluster.live(ref) or {}, new) for ref, new in cluster.added.items()}
    for ref, (old, new) in (*pairs.items(), *cluster.modified.items()):
        if ref.kind_key not in ("ServiceAccount", "Namespace"):
            continue
        before, after = _settings(old), _settings(new)
        # Applying a new object leaves the fields that others set.
        places = after.keys() | before.keys() if ref in cluster.modified else after.keys()
        changed = {place for place in places if before.get(place) != after.get(place)}
        if ref in cluster.modified and not cluster.takes_over:
            changed = {place for place in changed if not _is_idle_label(cluster, place)}
        if not changed:
            continue
        users = set(cluster.bystanders(ref.name)) if ref.kind == "Namespace" else cluster.users_of(ref)
        if users or (ref in cluster.added and changed & before.keys()):
            whom = f", which {sorted_list(users)} also {'runs in' if ref.kind == 'Namespace' else 'uses'}"
            text = (
                f"The edit changes {sorted_list(changed)} of {ref} on {cluster.name}{whom if users else ''}. "
                "May it?"
            )
            remark = Remark("unknown", "overwrites", text, f"{ref} {sorted(changed)}")
            yield Impact(ref, remark, ref.kind == "Namespace")


@cluster_rule()
def replaces_a_crd(cluster: ChangedCluster) -> Iterator[Impact]:
    """Its schema is not read, so an older one that would drop fields from stored objects cannot be told."""
    for ref in cluster.added:
        if ref.kind_key == "CustomResourceDefinition" and cluster.live(ref):
            text = (
                f"{cluster.name} already has {ref}, which may be of another version. May the edit replace it?"
            )
            yield Impact(ref, Remark("unknown", "overwrites", text, str(ref)), True)


@cluster_rule()
def release_meets_a_namesake(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, part in cluster.added.items():
        release, live = helm_release_of(part), cluster.live(ref)
        if release and live and helm_release_of(live) != release and ref.kind != "CustomResourceDefinition":
            text = f"{cluster.name} already has {ref}, which {release} installs too. May it take that over?"
            yield Impact(ref, Remark("unknown", "overwrites", text, str(ref)))


def adopted(cluster: ChangedCluster) -> frozenset[Ref]:
    """What the cluster has already, and a revert of the edit would therefore wrongly delete."""
    return frozenset(
        ref
        for ref in cluster.added
        if cluster.live(ref) or (ref.kind_key == "Namespace" and cluster.bystanders(ref.name))
    )


def _settings(manifest: Manifest) -> dict[str, object]:
    found: dict[str, object] = dict(digests_of(manifest))
    if manifest.get("kind") == "Namespace":
        found |= {f"labels.{key}": value for key, value in labels_of(manifest).items()}
    for field in ("imagePullSecrets", "automountServiceAccountToken"):
        found |= {} if (value := dig(manifest, field)) is None else {field: value}
    return {place: value for place, value in found.items() if _matters(place.partition(".")[2])}


def _is_idle_label(cluster: ChangedCluster, place: str) -> bool:
    """A label without a domain, such as `team`, that no selector of namespaces on the cluster looks for."""
    field, _, key = place.partition(".")
    if field != "labels" or "/" in key or "inject" in key or cluster.graph.state is None:
        return False
    selecting = cluster.graph.of_kinds(*_SELECT_NAMESPACES) | cluster.graph.custom_resources(bool)
    fields = (each for manifest in selecting.values() for each in fields_of(manifest))
    return not any("namespace" in str(name).lower() and repr(key) in repr(value) for name, value in fields)


def _matters(key: str) -> bool:
    """A label without a domain, such as `istio-injection`, may be what a selector looks for."""
    return "/" not in key or not (is_descriptive(key) or key.startswith(_ONLY_WARNS))
