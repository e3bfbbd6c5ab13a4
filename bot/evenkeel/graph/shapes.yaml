# The types of the fields that the checks read, as of Kubernetes 1.34.
#
# A shape is one of:
#   text, int, bool, list, mapping, quantity, count (3 or 25%), "int or list"
#   any            kept as it is
#   unread         known, and read by nothing here; a live pod drops it
#   A|B            one of these words
#   [shape]        a list; with several shapes, a list of just so many items
#   {names: shape} a mapping. A key may hold several names. `name!` must be there, and `*` is any other key.
#
# A field of a pod that is not listed may decide scheduling in a way that nothing here models.

parts:
  - &labels {"*": text}
  - &sizes {"*": quantity}
  - &resources {requests limits: *sizes, claims: [mapping]}
  - &selector
    matchLabels: *labels
    matchExpressions: [{key!: text, operator!: In|NotIn|Exists|DoesNotExist, values: [text]}]
  - &node_selector
    nodeSelectorTerms:
      - matchExpressions matchFields: [{key!: text, operator!: In|NotIn|Exists|DoesNotExist|Gt|Lt, values: [text]}]
  - &claim_spec
    "*": unread
    accessModes: [text]
    resources: *resources
    selector: *selector
    storageClassName volumeName: text
  - &claim {"*": unread, metadata: {"*": unread, name: text, labels: *labels, annotations: mapping}, spec: *claim_spec}
  - &security {"*": unread, capabilities: {add drop: [text]}, sysctls: [{"*": unread, name: text}]}
  - &config_map {"*": unread, name: text, items: [mapping]}
  - &conditions [{type status reason message lastHeartbeatTime lastTransitionTime: text}]
  - &terminated {reason finishedAt: text, exitCode: int}

template: &template
  "*": unread
  metadata: {"*": unread, labels: *labels, annotations: mapping}
  spec: &pod
    terminationGracePeriodSeconds dnsPolicy ephemeralContainers serviceAccount: unread
    automountServiceAccountToken shareProcessNamespace enableServiceLinks readinessGates: unread
    hostname hostnameOverride subdomain setHostnameAsFQDN: unread
    serviceAccountName nodeName schedulerName priorityClassName runtimeClassName: text
    restartPolicy preemptionPolicy: text
    hostNetwork hostPID hostIPC hostUsers: bool
    priority activeDeadlineSeconds: int
    dnsConfig os: mapping
    hostAliases schedulingGates resourceClaims imagePullSecrets: [mapping]
    containers initContainers:
      - imagePullPolicy workingDir volumeMounts resizePolicy restartPolicyRules: unread
        livenessProbe readinessProbe startupProbe lifecycle: unread
        terminationMessagePath terminationMessagePolicy stdin stdinOnce tty: unread
        name image restartPolicy: text
        command args: list
        envFrom volumeDevices: [mapping]
        env: [{name: text, value: any, valueFrom: mapping}]
        resources: *resources
        ports: [{name hostIP protocol: text, containerPort hostPort: int}]
        securityContext: *security
    volumes:
      - emptyDir secret downwardAPI hostPath nfs csi image: unread
        name: text
        configMap: *config_map
        projected: {"*": unread, sources: [{"*": unread, configMap: *config_map}]}
        persistentVolumeClaim: {"*": unread, claimName: text}
        ephemeral: {volumeClaimTemplate: *claim}
    securityContext: *security
    resources: *resources
    overhead: *sizes
    nodeSelector: *labels
    tolerations: [{key operator value effect: text, tolerationSeconds: int}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: *node_selector
        preferredDuringSchedulingIgnoredDuringExecution: [mapping]
      podAffinity podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey!: text
            labelSelector namespaceSelector: *selector
            namespaces matchLabelKeys mismatchLabelKeys: [text]
        preferredDuringSchedulingIgnoredDuringExecution: [mapping]
    topologySpreadConstraints:
      - topologyKey: text
        labelSelector: *selector
        matchLabelKeys: [text]
        maxSkew minDomains: int
        whenUnsatisfiable: DoNotSchedule|ScheduleAnyway
        nodeAffinityPolicy nodeTaintsPolicy: Honor|Ignore

# Beside the template.
workload_spec: &workload_spec
  "*": unread
  replicas parallelism completions: int
  selector: *selector
  volumeClaimTemplates: [*claim]

# What every object has.
object:
  apiVersion kind: text
  metadata!: &metadata
    name!: text
    namespace uid creationTimestamp deletionTimestamp: text
    labels annotations: *labels
    generation: int
    ownerReferences: [{kind! name! apiVersion uid: text, controller: bool}]
  # What a snapshot keeps in place of dropped values.
  evenkeel:
    digests leaves: *labels
    spec: text
    references: [[text, text, text, bool]]
    keys domains: [text]
    params: [[[text], text]]
    scope: [[mapping], [mapping]]

# These lose every field that is not named.
cut_down:
  Pod:
    # It keeps volumes of every source, since one that is not listed may hold data.
    spec!: {<<: *pod, volumes: [mapping]}
    status:
      phase reason message nominatedNodeName startTime resize: text
      containerStatuses initContainerStatuses:
        - name: text
          ready: bool
          restartCount: int
          state: {waiting: {reason: text}, terminated: *terminated}
          lastState: {terminated: *terminated}
          resources: *resources
          allocatedResources: *sizes
      # Without their times, most pods can share one list.
      conditions: [{type status reason message: text}]
      resources: *resources
      allocatedResources: *sizes
      nodeAllocatableResourceClaimStatuses:
        - containers: [text]
          mapping: [{name!: text, quantity: quantity}]
          overhead: [{name!: text, perPod perContainer: quantity}]
  Node:
    spec: {unschedulable: bool, providerID podCIDR: text, podCIDRs: [text], taints: [{key! value effect: text}]}
    status:
      allocatable capacity: *sizes
      conditions: *conditions
      nodeInfo: {architecture operatingSystem kubeletVersion: text}
      addresses: [{type address: text}]
      volumesAttached: [mapping]
  Secret:
    metadata!: {<<: *metadata, managedFields: [{fieldsV1: {"*": mapping}}]}
    type: text
    data stringData: mapping
  CustomResourceDefinition:
    spec:
      group scope: text
      names: mapping
      versions: [{name: text, served storage: bool, schema: mapping}]
      conversion: {webhook: {clientConfig: {service: {name namespace: text}}}}
    status: {storedVersions: [text]}

# These are checked, and kept whole, like all that follow.
kinds:
  Ingress HTTPRoute.gateway.networking.k8s.io GRPCRoute.gateway.networking.k8s.io:
    spec: {rules: [{matches: [mapping]}], parentRefs: [mapping], hostnames: [text]}
  Gateway.gateway.networking.k8s.io: {spec: {listeners: [mapping]}, status: {conditions: *conditions}}
  DestinationRule.networking.istio.io: {spec: {subsets: [{labels: mapping}]}, status: {conditions: *conditions}}
  MutatingWebhookConfiguration ValidatingWebhookConfiguration:
    webhooks:
      - &matched
        namespaceSelector objectSelector: *selector
        rules resourceRules: [{apiGroups operations resources: [text]}]
  ValidatingAdmissionPolicy: {spec: {matchConstraints: *matched}}
  ValidatingAdmissionPolicyBinding: {spec: {matchResources: *matched, validationActions: [text]}}
  NetworkPolicy:
    spec:
      podSelector: *selector
      policyTypes: [text]
      ingress: [{from: &peers [{podSelector namespaceSelector: *selector}]}]
      egress: [{to: *peers}]
  ServiceAccount: {imagePullSecrets: [mapping]}
  Role: {rules: [{resources resourceNames: [text]}]}
  RoleBinding ClusterRoleBinding: {subjects: [mapping], roleRef: mapping}
  ConfigMap: {data binaryData: *labels}
  Service: {spec: {selector: *labels, type: text, ports: [mapping], externalIPs: [text]}}
  PodDisruptionBudget:
    spec: {selector: *selector, minAvailable maxUnavailable: count}
    status: {disruptionsAllowed observedGeneration: int}
  HorizontalPodAutoscaler: {spec: {minReplicas maxReplicas: int, scaleTargetRef: *labels}}
  ResourceQuota:
    spec: {hard: *sizes, scopes: [text], scopeSelector: {matchExpressions: [mapping]}}
    status: {hard used: *sizes}
  LimitRange: {spec: {limits: [{type: text, min max default defaultRequest maxLimitRequestRatio: *sizes}]}}
  PersistentVolumeClaim: {spec: *claim_spec, status: {capacity: *sizes}}
  PersistentVolume: {spec: {capacity: *sizes, nodeAffinity: {required: *node_selector}, claimRef: mapping}}
  StorageClass: {provisioner: text, allowedTopologies: [mapping]}
  CSINode: {spec: {drivers: [{name: text, allocatable: {count: int}}]}}
  PriorityClass: {value: int, globalDefault: bool}
  RuntimeClass: {overhead: {podFixed: *sizes}, scheduling: {nodeSelector: *labels, tolerations: [mapping]}}

# A workload that is stored without an API group.
workload:
  spec: {<<: *workload_spec, template: *template, jobTemplate: {spec: {template: *template}}}
  status:
    replicas readyReplicas availableReplicas updatedReplicas succeeded failed: int
    active: int or list
    conditions: *conditions

# Any other kind. If the table gives it a pod template, that takes the place of `spec`.
other: {spec: mapping, status: {conditions: *conditions}}
