# The lists that a strategic merge patch merges, rather than replaces, in Kubernetes 1.21. That is the version
# whose schema is built into kustomize 5.0 to 5.8.
# A mapping holds fields. A list stands for a merged list: its merge keys, then the fields of its items, if any.
parts:
  - &metadata {finalizers: [], ownerReferences: [uid]}
  - &status {conditions: [type]}
  - &ephemeralContainer {env: [name], volumeDevices: [devicePath], volumeMounts: [mountPath]}
  - &container {<<: *ephemeralContainer, ports: [containerPort, protocol]}
  - &pod
    containers: [name, *container]
    initContainers: [name, *container]
    ephemeralContainers: [name, *ephemeralContainer]
    hostAliases: [ip]
    imagePullSecrets: [name]
    topologySpreadConstraints: [topologyKey, whenUnsatisfiable]
    volumes: [name, {ephemeral: {volumeClaimTemplate: {metadata: *metadata}}}]
  - &template {metadata: *metadata, spec: *pod}
shapes:
  - fields: {metadata: *metadata, spec: {template: *template}, status: *status}
    kinds: {v1: [ReplicationController], apps/v1: [DaemonSet, Deployment, ReplicaSet, StatefulSet], batch/v1: [Job]}
  - fields: {metadata: *metadata, spec: {jobTemplate: {metadata: *metadata, spec: {template: *template}}}}
    kinds: {batch/v1: [CronJob], batch/v1beta1: [CronJob]}
  - fields: {metadata: *metadata, spec: *pod, status: {conditions: [type], podIPs: [ip]}}
    kinds: {v1: [Pod]}
  - fields: {metadata: *metadata, template: *template}
    kinds: {v1: [PodTemplate]}
  - fields: {metadata: *metadata, spec: {ports: [port, protocol]}, status: *status}
    kinds: {v1: [Service]}
  - fields: {metadata: *metadata, secrets: [name]}
    kinds: {v1: [ServiceAccount]}
  - fields: {metadata: *metadata, spec: {podCIDRs: []}, status: {addresses: [type], conditions: [type]}}
    kinds: {v1: [Node]}
  - fields: {metadata: *metadata, conditions: [type]}
    kinds: {v1: [ComponentStatus]}
  - fields: {metadata: *metadata, spec: {drivers: [name]}}
    kinds: {storage.k8s.io/v1: [CSINode], storage.k8s.io/v1beta1: [CSINode]}
  # `data` holds another object. Without a schema of its own, it would be merged as that kind is.
  - fields: {metadata: *metadata, data: {}}
    kinds: {apps/v1: [ControllerRevision]}
  - fields: {metadata: *metadata, webhooks: [name]}
    kinds:
      admissionregistration.k8s.io/v1: &webhooks [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
      admissionregistration.k8s.io/v1beta1: *webhooks
  - fields: {metadata: *metadata, status: *status}
    kinds:
      v1: [Namespace, PersistentVolumeClaim]
      apiregistration.k8s.io/v1: [APIService]
      apiregistration.k8s.io/v1beta1: [APIService]
      policy/v1: [PodDisruptionBudget]
      policy/v1beta1: [PodDisruptionBudget]
  - fields: {metadata: *metadata}
    kinds:
      v1: [Binding, ConfigMap, Endpoints, Event, LimitRange, PersistentVolume, ResourceQuota, Secret]
      apiextensions.k8s.io/v1: [CustomResourceDefinition]
      apiextensions.k8s.io/v1beta1: [CustomResourceDefinition]
      authentication.k8s.io/v1: [TokenRequest, TokenReview]
      authentication.k8s.io/v1beta1: [TokenReview]
      authorization.k8s.io/v1: &reviews
        [LocalSubjectAccessReview, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview]
      authorization.k8s.io/v1beta1: *reviews
      autoscaling/v1: [HorizontalPodAutoscaler, Scale]
      autoscaling/v2beta1: [HorizontalPodAutoscaler]
      autoscaling/v2beta2: [HorizontalPodAutoscaler]
      certificates.k8s.io/v1: [CertificateSigningRequest]
      certificates.k8s.io/v1beta1: [CertificateSigningRequest]
      coordination.k8s.io/v1: [Lease]
      coordination.k8s.io/v1beta1: [Lease]
      discovery.k8s.io/v1: [EndpointSlice]
      discovery.k8s.io/v1beta1: [EndpointSlice]
      events.k8s.io/v1: [Event]
      events.k8s.io/v1beta1: [Event]
      extensions/v1beta1: [Ingress]
      flowcontrol.apiserver.k8s.io/v1beta1: [FlowSchema, PriorityLevelConfiguration]
      networking.k8s.io/v1: [Ingress, IngressClass, NetworkPolicy]
      networking.k8s.io/v1beta1: [Ingress, IngressClass]
      node.k8s.io/v1: [RuntimeClass]
      node.k8s.io/v1beta1: [RuntimeClass]
      policy/v1beta1: [Eviction, PodSecurityPolicy]
      rbac.authorization.k8s.io/v1: &roles [ClusterRole, ClusterRoleBinding, Role, RoleBinding]
      rbac.authorization.k8s.io/v1beta1: *roles
      scheduling.k8s.io/v1: [PriorityClass]
      scheduling.k8s.io/v1beta1: [PriorityClass]
      storage.k8s.io/v1: [CSIDriver, StorageClass, VolumeAttachment]
      storage.k8s.io/v1beta1: [CSIDriver, CSIStorageCapacity, StorageClass, VolumeAttachment]
