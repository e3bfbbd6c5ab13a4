"""The one table of what is read from a cluster, and the least RBAC that allows it."""

from collections import defaultdict
from typing import NamedTuple

from evenkeel.model.objects import Manifest, ref_of


class Kind(NamedTuple):
    group: str
    name: str
    plural: str
    names_only: bool = False
    """Only metadata is asked for: enough to tell that an object of this name exists."""
    omit: tuple[str, ...] = ()
    """Dotted paths of fields that may hold credentials. No check reads them."""
    page: int = 500
    """Objects asked for at once; fewer where each may be a megabyte."""

    @property
    def key(self) -> str:
        return ref_of({"apiVersion": f"{self.group}/v1", "kind": self.name}).kind_key


_OCM = "open-cluster-management.io"
_WEBHOOK_SECRETS = tuple(f"webhooks.clientConfig.{field}" for field in ("url", "caBundle", "service.path"))
_ROUTE_SECRETS = ("spec.rules.filters", "spec.rules.matches", "spec.rules.backendRefs.filters")

KINDS = (
    # Room, and who holds it.
    Kind("", "Node", "nodes"),
    Kind("", "Pod", "pods"),
    Kind("apps", "Deployment", "deployments"),
    Kind("apps", "StatefulSet", "statefulsets"),
    Kind("apps", "ReplicaSet", "replicasets"),
    Kind("apps", "DaemonSet", "daemonsets"),
    Kind("batch", "Job", "jobs"),
    Kind("batch", "CronJob", "cronjobs"),
    Kind(
        "argoproj.io",
        "Rollout",
        "rollouts",
        omit=(
            *("spec.strategy.canary.steps", "spec.strategy.canary.analysis"),
            *(f"spec.strategy.blueGreen.{when}PromotionAnalysis" for when in ("pre", "post")),
        ),
    ),
    Kind("helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", omit=("spec.values", "spec.postRenderers")),
    Kind("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    Kind("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
    Kind("karpenter.sh", "NodePool", "nodepools"),
    # Admission.
    Kind("", "Namespace", "namespaces"),
    Kind("", "LimitRange", "limitranges"),
    Kind("", "ResourceQuota", "resourcequotas"),
    Kind("", "ServiceAccount", "serviceaccounts"),
    Kind("", "ConfigMap", "configmaps", page=200),
    Kind("", "Secret", "secrets", names_only=True),
    Kind("scheduling.k8s.io", "PriorityClass", "priorityclasses"),
    Kind("node.k8s.io", "RuntimeClass", "runtimeclasses"),
    Kind("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", page=50),
    *(
        Kind("admissionregistration.k8s.io", name, plural, omit=_WEBHOOK_SECRETS)
        for name, plural in (
            ("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
            ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
        )
    ),
    # Storage.
    Kind("", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Kind(
        "",
        "PersistentVolume",
        "persistentvolumes",
        omit=("spec.csi.volumeAttributes", "spec.flexVolume.options", "spec.mountOptions"),
    ),
    Kind("storage.k8s.io", "StorageClass", "storageclasses", omit=("parameters", "mountOptions")),
    Kind("storage.k8s.io", "CSINode", "csinodes"),
    Kind("storage.k8s.io", "CSIDriver", "csidrivers"),
    Kind("storage.k8s.io", "CSIStorageCapacity", "csistoragecapacities"),
    Kind("storage.k8s.io", "VolumeAttachment", "volumeattachments", omit=("spec.source.inlineVolumeSpec",)),
    # Traffic.
    Kind("", "Service", "services"),
    Kind("networking.k8s.io", "Ingress", "ingresses"),
    Kind("networking.k8s.io", "IngressClass", "ingressclasses"),
    Kind("gateway.networking.k8s.io", "HTTPRoute", "httproutes", omit=_ROUTE_SECRETS),
    Kind("gateway.networking.k8s.io", "GRPCRoute", "grpcroutes", omit=_ROUTE_SECRETS),
    Kind("gateway.networking.k8s.io", "Gateway", "gateways", names_only=True),
    Kind("route.openshift.io", "Route", "routes", omit=("spec.tls", "spec.httpHeaders")),
    Kind("multicluster.x-k8s.io", "ServiceExport", "serviceexports", names_only=True),
    Kind("net.gke.io", "ServiceExport", "serviceexports", names_only=True),
    # Companions, so that a name that is taken shows.
    *(
        Kind(group, name, plural, names_only=True)
        for group, name, plural in (
            ("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
            ("rbac.authorization.k8s.io", "Role", "roles"),
            ("rbac.authorization.k8s.io", "RoleBinding", "rolebindings"),
            ("rbac.authorization.k8s.io", "ClusterRole", "clusterroles"),
            ("rbac.authorization.k8s.io", "ClusterRoleBinding", "clusterrolebindings"),
            ("monitoring.coreos.com", "ServiceMonitor", "servicemonitors"),
            ("monitoring.coreos.com", "PodMonitor", "podmonitors"),
            ("networking.istio.io", "VirtualService", "virtualservices"),
            ("networking.istio.io", "DestinationRule", "destinationrules"),
            ("autoscaling.k8s.io", "VerticalPodAutoscaler", "verticalpodautoscalers"),
            ("keda.sh", "ScaledObject", "scaledobjects"),
            ("cert-manager.io", "Certificate", "certificates"),
            ("bitnami.com", "SealedSecret", "sealedsecrets"),
            ("external-secrets.io", "ExternalSecret", "externalsecrets"),
        )
    ),
    # Hubs.
    Kind(f"cluster.{_OCM}", "ManagedCluster", "managedclusters", omit=("spec.managedClusterClientConfigs",)),
    Kind(f"cluster.{_OCM}", "ManagedClusterSetBinding", "managedclustersetbindings"),
    Kind(f"cluster.{_OCM}", "Placement", "placements"),
    Kind(f"cluster.{_OCM}", "PlacementDecision", "placementdecisions"),
    Kind(f"policy.{_OCM}", "Policy", "policies", omit=("spec.policy-templates", "status.details")),
    Kind(f"global-hub.{_OCM}", "ManagedClusterMigration", "managedclustermigrations"),
)

BY_KEY = {kind.key: kind for kind in KINDS}


def rbac_rules() -> list[Manifest]:
    """The `rules` of a ClusterRole that can read every kind in the table, and do nothing else."""
    by_group = defaultdict(list)
    for kind in KINDS:
        by_group[kind.group].append(kind.plural)
    return [
        {"apiGroups": [group], "resources": sorted(plurals), "verbs": ["list"]}
        for group, plurals in sorted(by_group.items())
    ]
