# Only `list`, and only the kinds that the checks read. A test keeps this in step with the code.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel-reader
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [bitnami.com]
    resources: [sealedsecrets]
    verbs: [list]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [list]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, managedclustersetbindings, placementdecisions, placements]
    verbs: [list]
  - apiGroups: [external-secrets.io]
    resources: [externalsecrets]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, grpcroutes, httproutes]
    verbs: [list]
  - apiGroups: [global-hub.open-cluster-management.io]
    resources: [managedclustermigrations]
    verbs: [list]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors, servicemonitors]
    verbs: [list]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports]
    verbs: [list]
  - apiGroups: [net.gke.io]
    resources: [serviceexports]
    verbs: [list]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules, virtualservices]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, networkpolicies]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policies]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list]
  # For `planning.usage.metrics_api`.
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  # evenkeel asks only for names, but RBAC cannot grant names without values. Without this rule,
  # whether a Secret exists on the target becomes a question for a person.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
