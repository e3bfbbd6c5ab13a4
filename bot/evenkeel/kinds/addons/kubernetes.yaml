title: Kubernetes
kinds:
  Deployment.apps:
    <<: &replicated
      pod_template: spec.template
      replicas: spec.replicas
      ready: {replicas: status.readyReplicas}
      read: &room room, budgets and drift
      whole: true
    makes: ReplicaSet
    revision_labels: [pod-template-hash]
    editable: true
    compare: spec.paused
  StatefulSet.apps:
    <<: *replicated
    revision_labels: [controller-revision-hash]
    editable: true
    # Pods with other numbers have other addresses, and other claims.
    guards: {fields: spec.ordinals.start}
  ReplicaSet.apps: *replicated
  DaemonSet.apps:
    pod_template: spec.template
    ready: {replicas: status.numberReady, wanted: status.desiredNumberScheduled}
    uncounted: true
    read: *room
    whole: true
  Job.batch: &job
    pod_template: spec.template
    revision_labels: [controller-uid, batch.kubernetes.io/controller-uid]
    batch: true
    compare: spec.suspend
    read: *room
    whole: true
  CronJob.batch:
    <<: *job
    pod_template: spec.jobTemplate.spec.template
    makes: Job
    editable: true
    compare: [spec.suspend, spec.schedule, spec.timeZone, spec.concurrencyPolicy]
  Pod: {workload: true, read: *room, whole: true}
  Node: {scope: Cluster, read: *room, whole: true}
  HorizontalPodAutoscaler.autoscaling:
    scales: {target: spec.scaleTargetRef, min: spec.minReplicas, max: spec.maxReplicas}
    compare: [spec.minReplicas, spec.maxReplicas]
    read: *room
    whole: true
  PodDisruptionBudget.policy: {selects: {selector: spec.selector}, read: *room, whole: true}

  Namespace: {scope: Cluster, stays: true, compare: metadata.annotations, read: admission, whole: true}
  LimitRange: {read: admission, whole: true}
  ResourceQuota: {read: admission, whole: true}
  ServiceAccount: {compare: metadata.annotations, read: admission, whole: true}
  PriorityClass.scheduling.k8s.io: &admits {scope: Cluster, read: admission, whole: true}
  RuntimeClass.node.k8s.io: *admits
  CustomResourceDefinition.apiextensions.k8s.io:
    <<: *admits
    opaque: true
    page: 50
    guards:
      fields: spec.conversion
      but: [spec.conversion.webhook.clientConfig.caBundle]
      defaults: {spec.conversion.strategy: None}
  MutatingWebhookConfiguration.admissionregistration.k8s.io: &webhooks
    <<: *admits
    serves: {webhooks.clientConfig.service: Service}
    omit: [webhooks.clientConfig.url, webhooks.clientConfig.caBundle, webhooks.clientConfig.service.path]
  ValidatingWebhookConfiguration.admissionregistration.k8s.io: *webhooks
  ValidatingAdmissionPolicy.admissionregistration.k8s.io: *admits
  ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io: *admits
  MutatingAdmissionPolicy.admissionregistration.k8s.io: {scope: Cluster}
  MutatingAdmissionPolicyBinding.admissionregistration.k8s.io: *admits

  PersistentVolumeClaim: {needs: {spec.volumeName: PersistentVolume}, read: storage, whole: true}
  PersistentVolume:
    <<: &stores {scope: Cluster, read: storage, whole: true}
    guards:
      fields: [spec.persistentVolumeReclaimPolicy, spec.claimRef]
      defaults: {spec.persistentVolumeReclaimPolicy: Retain}
    omit: [spec.csi.volumeAttributes, spec.flexVolume.options, spec.mountOptions]
  StorageClass.storage.k8s.io: {<<: *stores, omit: [parameters, mountOptions]}
  CSINode.storage.k8s.io: *stores
  CSIDriver.storage.k8s.io: *stores
  CSIStorageCapacity.storage.k8s.io: {read: storage, whole: true}
  VolumeAttachment.storage.k8s.io: {<<: *stores, omit: spec.source.inlineVolumeSpec}

  Service:
    selects: {selector: spec.selector, plain: true}
    compare: [spec.type, spec.selector, spec.externalName, spec.loadBalancerSourceRanges]
    guards:
      but:
        - spec.selector
        - spec.ports.name
        - spec.ports.targetPort
        - spec.trafficDistribution
        - spec.sessionAffinityConfig
        - spec.allocateLoadBalancerNodePorts
      may_add:
        - spec.ports
        - spec.ports.nodePort
        - spec.ports.appProtocol
        - spec.externalIPs
        - spec.sessionAffinity
        - spec.ipFamilyPolicy
        - spec.publishNotReadyAddresses
      entries_by: spec.ports.port
      defaults:
        spec.internalTrafficPolicy: Cluster
        spec.externalTrafficPolicy: Cluster
        spec.sessionAffinity: None
        spec.ipFamilyPolicy: SingleStack
        spec.ipFamilies: [IPv4]
    read: &calls calls and exposure
    whole: true
  Endpoints: {guards: {fields: subsets}}
  EndpointSlice.discovery.k8s.io: {guards: {fields: [endpoints, ports]}}
  Ingress.networking.k8s.io:
    routes:
      backends:
        - spec.defaultBackend.service
        - spec.rules.http.paths.backend.service
        # As v1beta1 wrote them.
        - spec.backend.serviceName
        - spec.rules.http.paths.backend.serviceName
      hosts: spec.rules.host
    guards:
      but: [spec.ingressClassName, spec.tls.secretName]
      may_add: [spec.tls, spec.rules]
      entries_by: spec.rules.http.paths.path
      defaults: {spec.rules.http.paths.path: /}
    read: *calls
    whole: true
  IngressClass.networking.k8s.io: {scope: Cluster, guards: {fields: spec.parameters}, read: *calls, whole: true}
  APIService.apiregistration.k8s.io:
    scope: Cluster
    serves: {spec.service: Service}
    read: *calls
    keep: spec.service
  NetworkPolicy.networking.k8s.io:
    selects: {selector: spec.podSelector, when_absent: all}
    compare: [spec.podSelector, spec.ingress, spec.egress]
    read: network policies
    whole: true

  ConfigMap: {opaque: true, read: &keys "keys, stores, issuers and Gateways", whole: true, page: 200}
  Secret: {opaque: true, read: *keys, names_only: true}

  Role.rbac.authorization.k8s.io:
    opaque: true
    compare: rules
    read: &bindings bindings, autoscalers and monitors that stay behind
    keep: rules
  ClusterRole.rbac.authorization.k8s.io:
    scope: Cluster
    opaque: true
    guards: {fields: aggregationRule}
    read: *bindings
    keep: rules
  RoleBinding.rbac.authorization.k8s.io: &binding {compare: subjects, read: *bindings, keep: [subjects, roleRef]}
  ClusterRoleBinding.rbac.authorization.k8s.io: {<<: *binding, scope: Cluster}
annotations:
  kubernetes.io/ingress.class: {needs: IngressClass}
fields:
  claimName: {needs: PersistentVolumeClaim, moves: true}
  resourceClaimName: {needs: ResourceClaim, moves: true}
  resourceClaimTemplateName: {needs: ResourceClaimTemplate, moves: true}
  serviceName: {needs: Service, moves: true}
  priorityClassName: {needs: PriorityClass}
  runtimeClassName: {needs: RuntimeClass}
  storageClassName: {needs: StorageClass}
  ingressClassName: {needs: IngressClass}
  paramRef: {needs: ConfigMap}
  describedObject: {needs: ""}
  service: {needs: Service}
  services: {needs: Service}
