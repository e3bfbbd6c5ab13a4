"""What else a prune would take: a Namespace's contents, a claim that others mount, a CRD's objects."""

from collections.abc import Iterator

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.data.stores import HOW_TO_MARK, claims_of
from evenkeel.checks.rule import cluster_rule
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import controller_of, helm_release_of, owner_of, owners_of, pods_by_namespace
from evenkeel.graph.references import produced_by
from evenkeel.model.annotations import owner_annotations
from evenkeel.model.objects import Manifest, Ref, dig, is_harmless, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_CONTENTS = ("PersistentVolumeClaim", "Service", "Ingress", "ConfigMap", "Secret")
_RUNNERS = ("Pod", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
_IN_EVERY_NAMESPACE = ("kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert")


@cluster_rule("evacuation")
def prune(cluster: ChangedCluster) -> Iterator[Impact]:
    for ref, manifest in cluster.removed.items():
        remarks: list[Remark] = []
        if ref.kind_key == "Namespace":
            remarks = [*_namespace(cluster, ref), *_unseen(cluster, ref, (*_RUNNERS, *_CONTENTS))]
        elif ref.kind_key == "PersistentVolumeClaim":
            remarks = [*_claim(cluster, ref, manifest), *_unseen(cluster, ref, _RUNNERS)]
        elif ref.kind_key == "CustomResourceDefinition":
            text = f"Pruning {ref} deletes all such objects on {cluster.name}. Are there none?"
            remarks = [Remark("unknown", "prune-crd", text, str(ref))]
        yield from (Impact(ref, each) for each in remarks)


def _unseen(cluster: ChangedCluster, ref: Ref, kinds: tuple[str, ...]) -> Iterator[Remark]:
    source = cluster.graph
    if source.state is None or any(kind in source.state.unreadable for kind in kinds):
        text = f"The edit deletes {ref} from {source.name}, and who else uses it there could not be read."
        yield Remark("unknown", "prune-unseen", text, str(ref))


def _namespace(cluster: ChangedCluster, namespace: Ref) -> Iterator[Remark]:
    source, gone = cluster.graph, cluster.graph.gone
    declared = source.gather(lambda catalog: dict(catalog.of_kinds(*catalog.objects.objects)), live=False)
    others = {
        *source.selected(namespace.name, {}),
        *(ref for ref in declared if ref.namespace == namespace.name),
    }
    undeclared = {
        ref
        for kind in (
            *_CONTENTS,
            *(key for key in (source.state.objects if source.state else ()) if "." in key),
        )
        for live in (source.state.of(kind) if source.state else ())
        if (ref := ref_of(live)).namespace == namespace.name
        and ref not in gone
        and not _follows(cluster, live)
    }
    others |= {ref for ref in undeclared if ref.kind == "PersistentVolumeClaim"}
    if others := others - gone:
        yield Remark(
            "red",
            "prune-namespace",
            f"The edit deletes {namespace} from {source.name}, and with it {sorted_list(others)}. "
            "Declare the Namespace apart from the workload, so that it stays.",
        )
    elif undeclared:
        yield Remark(
            "unknown",
            "prune-namespace",
            f"The edit deletes {namespace} from {source.name}, and with it {sorted_list(undeclared)}, "
            "which the repo does not declare. Can they be lost?",
            sorted_list(undeclared, most=1000),
        )


def _follows(cluster: ChangedCluster, live: Manifest) -> bool:
    """Whether the object is made by something else or holds nothing, and so is no loss of its own."""
    ref = ref_of(live)
    if ref.kind == "PersistentVolumeClaim":
        made_for = ref.name.rpartition("-")[0]
        return any(
            made_for == f"{dig(template, 'metadata', 'name')}-{dig(workload, 'metadata', 'name')}"
            for workload in filter(None, map(cluster.graph.find, cluster.graph.gone))
            for template in dig(workload, "spec", "volumeClaimTemplates", default=())
        )
    if any(produced_by(*each) == ref for each in cluster.removed.items()):
        return True
    if ref.group and (
        is_harmless(ref, cluster.config.policy.harmless_kinds) or not dig(live, "metadata", "namespace")
    ):
        return True
    return (
        ref.name in _IN_EVERY_NAMESPACE
        or bool(controller_of(live))
        or helm_release_of(live) in cluster.removed
    )


def mounting(graph: Graph, claim: Ref) -> dict[Ref, Manifest]:
    """The workloads that mount a claim, as declared or as their pods run. Some may be about to go."""
    users = {
        ref: each for ref, each in graph.selected(claim.namespace, {}).items() if claim in claims_of(each)
    }
    if state := graph.state:
        for pod in pods_by_namespace(state).get(claim.namespace, ()):
            if claim in claims_of(pod) and graph.gone.isdisjoint(owners_of(state, pod)):
                users[owner_of(state, pod)] = pod
    return users


def _claim(cluster: ChangedCluster, claim: Ref, manifest: Manifest) -> Iterator[Remark]:
    source, users = cluster.graph, mounting(cluster.graph, claim).keys()
    if staying := users - source.gone:
        yield Remark(
            "red",
            "prune-claim",
            f"The edit deletes {claim} from {source.name}, but {sorted_list(staying)} would stay and "
            "mount it. Move them together, or keep the claim on the source.",
        )
    elif not users and not owner_annotations(manifest).data:
        yield Remark(
            "red",
            "prune-claim",
            f"The edit deletes {claim} from {source.name}, which can destroy its data. "
            f"If that is fine, annotate the claim with {HOW_TO_MARK}.",
        )
