# What the API server does with its own kinds and does not publish: defaults, validation and fields that
# cannot change. Each kind is written as the schema of a CRD would be, with these additions:
#   x-message     replaces the wording of the schema's keywords
#   x-omit-empty  an empty value counts as absent
#   x-defaults    CEL for a default that depends on other fields: a list with the value, or an empty list
#   x-immutable   paths that an update may not change
#   x-doubt       why a rule's failure is not a sure refusal
# `rules` is short for x-kubernetes-validations, and `unique` for the keys of a list of type map. The type is
# implied by `properties`, `additionalProperties` and `items`. Fields that are not named pass.
parts:
  - &text {type: string}
  - &word {type: string, x-omit-empty: true}
  - &texts {items: *text}
  - &some {items: *text, minItems: 1}
  - &flag {type: boolean}
  - &switch {type: boolean, x-omit-empty: true}
  - &count {type: integer, minimum: 0}
  - &positive {type: integer, minimum: 1}
  - &id {type: integer, minimum: 0, maximum: 2147483647}
  - &mode {type: integer, minimum: 0, maximum: 511, x-message: must be a number between 0 and 0777 (octal)}
  - &port {type: integer, minimum: 1, maximum: 65535, x-message: "must be between 1 and 65535, inclusive"}
  - &portName
    type: string
    maxLength: 15
    pattern: ^([0-9]+-?)*[a-z](-?[a-z0-9])*$
    x-message: must be at most 15 lower case letters, digits and single hyphens, with at least one letter
  - &portOrName
    <<: [{type: [integer, string], minimum: 1, maximum: 65535}, *portName]
    x-message: must be between 1 and 65535, or the name of a port in at most 15 lower case characters
  - &protocol {<<: *word, enum: [TCP, UDP, SCTP], default: TCP}
  - &share {type: [integer, string], minimum: 0, pattern: "^[0-9]+%$", x-message: "must be a count, or a percentage such as 5%"}
  - &part {<<: *share, pattern: "^(100|[0-9]{1,2})%$", x-message: must be a count or a percentage up to 100%}
  - &label
    <<: *word
    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
    x-message: must be a lowercase RFC 1123 label of at most 63 alphanumeric characters or '-'
  - &serviceName
    <<: *label
    rules: [{rule: "!self.matches('^[0-9]')", message: must start with an alphabetic character, x-doubt: Newer servers allow a digit}]
  - &subdomain
    <<: *word
    maxLength: 253
    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
    x-message: must be a lowercase RFC 1123 subdomain of at most 253 alphanumeric characters, '-' or '.'
  - &key
    type: string
    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
    x-message: must be at most 63 alphanumeric characters, '-', '_' or '.', after an optional DNS prefix and '/'
  - &value
    type: string
    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
    x-message: a valid label must be at most 63 alphanumeric characters, '-', '_' or '.', and start and end with an alphanumeric character
  - &dataKey
    type: string
    maxLength: 253
    pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
    x-message: a valid config key must consist of alphanumeric characters, '-', '_' or '.'
  - &relative {<<: *word, not: {pattern: '^/|(^|/)\.\.(/|$)'}, x-message: must be a relative path without '..'}
  - &labels {propertyNames: *key, additionalProperties: *value, x-omit-empty: true}
  - &qualified {<<: *key, pattern: "^([A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"}
  - &kind {type: string, pattern: "^[A-Za-z]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$"}
  - &annotations
    propertyNames: *qualified
    additionalProperties: *text
    x-omit-empty: true
    rules: [{rule: "self.map(k, size(k) + size(bytes(self[k]))).sum() <= 262144", message: "Too long: may not be more than 262144 bytes"}]
  - &marks {labels: *labels, annotations: *annotations, namespace: *label}
  - &metadata {properties: {<<: *marks, name: *subdomain}}
  - &labelNamed {properties: {<<: *marks, name: *label}}
  - &segment {<<: *word, pattern: "^[^/%]*$", x-message: may not contain '/' or '%'}
  - &freelyNamed {properties: {<<: *marks, name: *segment}}
  - &size {type: [string, number], format: x-quantity, pattern: "^[^-]", x-message: "must be a quantity of 0 or more, such as 500m or 2Gi"}
  - &sizes {additionalProperties: *size, x-omit-empty: true}
  - &valuesFit
    rule: "(self.operator in ['Exists', 'DoesNotExist']) == (size(self.?values.orValue([])) == 0)"
    message: "`values` must be specified unless `operator` is 'Exists' or 'DoesNotExist', and only then"
  - &selector
    properties:
      matchLabels: *labels
      matchExpressions:
        x-omit-empty: true
        items:
          required: [key, operator]
          properties: {key: *key, operator: {enum: [In, NotIn, Exists, DoesNotExist]}, values: {items: *value}}
          rules: [*valuesFit]
  - &nodeTerm
    properties:
      matchExpressions:
        items:
          required: [key, operator]
          properties: {key: *key, operator: {enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]}, values: *texts}
          rules: [*valuesFit]
  - &weight {type: integer, minimum: 1, maximum: 100}
  - &podTerm {required: [topologyKey], properties: {topologyKey: *key, labelSelector: *selector, namespaceSelector: *selector}}
  - &podAffinity
    properties:
      requiredDuringSchedulingIgnoredDuringExecution: {items: *podTerm}
      preferredDuringSchedulingIgnoredDuringExecution:
        items: {required: [weight, podAffinityTerm], properties: {weight: *weight, podAffinityTerm: *podTerm}}
  - &handlers
    httpGet:
      required: [port]
      properties: {port: *portOrName, path: {<<: *word, default: /}, scheme: {<<: *word, enum: [HTTP, HTTPS], default: HTTP}}
    tcpSocket: {required: [port], properties: {port: *portOrName}}
    grpc: {required: [port], properties: {port: *port}}
    exec: {required: [command], properties: {command: *some}}
  - &oneHandler
    rule: "['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'].exists_one(k, k in self)"
    message: must specify exactly 1 handler type
  - &hook {properties: *handlers, rules: [*oneHandler]}
  - &probeFields
    <<: *handlers
    initialDelaySeconds: {<<: *count, x-omit-empty: true}
    timeoutSeconds: {<<: *count, x-omit-empty: true, default: 1}
    periodSeconds: {<<: *count, x-omit-empty: true, default: 10}
    successThreshold: {<<: *count, x-omit-empty: true, default: 1}
    failureThreshold: {<<: *count, x-omit-empty: true, default: 3}
  - &probe
    properties: *probeFields
    rules: [*oneHandler, {rule: self.successThreshold == 1, fieldPath: .successThreshold, message: must be 1}]
  - &resources
    properties:
      requests: &podSizes
        <<: *sizes
        propertyNames: {pattern: "^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$", x-message: must be a standard resource type or fully qualified}
      limits: *podSizes
    rules:
      - rule: >-
          self.?requests.orValue({}).all(k, v, !isQuantity(v) || !isQuantity(self.?limits[?k].orValue(''))
          || !quantity(v).isGreaterThan(quantity(self.limits[k])))
        fieldPath: .requests
        message: must be less than or equal to the limit
      - rule: "self.?requests.orValue({}).all(k, v, !k.matches('/|^hugepages-') || k.contains('kubernetes.io/') || self.?limits[?k].orValue('') == v)"
        fieldPath: .limits
        message: Limit must be set for non overcommitable resources, and equal the request
  - &keyRef {required: [name, key], properties: {name: *subdomain, key: *dataKey}}
  - &named {required: [name], properties: {name: *subdomain}}
  - &containerFields
    name: *label
    image: *word
    command: *texts
    args: *texts
    stdin: *switch
    tty: *switch
    imagePullPolicy: {<<: *word, enum: [Always, IfNotPresent, Never]}
    terminationMessagePath: {<<: *word, default: /dev/termination-log}
    terminationMessagePolicy: {<<: *word, enum: [File, FallbackToLogsOnError], default: File}
    resources: {<<: *resources, default: {}}
    livenessProbe: *probe
    startupProbe: *probe
    readinessProbe: {properties: *probeFields, rules: [*oneHandler]}
    lifecycle: {properties: {postStart: *hook, preStop: *hook}}
    ports:
      x-omit-empty: true
      items:
        required: [containerPort]
        properties: {name: {<<: *portName, x-omit-empty: true}, containerPort: *port, hostPort: {<<: *port, x-omit-empty: true}, protocol: *protocol}
      rules: [{rule: "self.all(p, !has(p.name) || self.exists_one(q, q.?name == p.?name))", message: "Duplicate value: the name of a port"}]
    env:
      x-omit-empty: true
      items:
        required: [name]
        properties:
          name: {type: string, pattern: "^[ -<>-~]+$", x-message: must consist only of printable ASCII characters other than '='}
          value: *word
          valueFrom:
            minProperties: 1
            maxProperties: 1
            x-message: must specify exactly one source
            properties:
              configMapKeyRef: *keyRef
              secretKeyRef: *keyRef
              fieldRef:
                required: [fieldPath]
                properties:
                  apiVersion: {default: v1}
                  fieldPath:
                    pattern: ^(metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])|spec\.(nodeName|host|serviceAccountName)|status\.(host|pod)IPs?)$
                    x-message: field label not supported
        rules: [{rule: "!has(self.value) || !has(self.valueFrom)", fieldPath: .valueFrom, message: may not be specified when `value` is not empty}]
    envFrom:
      items:
        properties: {configMapRef: *named, secretRef: *named}
        rules: [{rule: has(self.configMapRef) != has(self.secretRef), message: "must specify one of: `configMapRef` or `secretRef`"}]
    volumeMounts:
      x-omit-empty: true
      unique: [mountPath]
      items: {required: [name, mountPath], properties: {name: *word, mountPath: *word, subPath: *relative, readOnly: *switch}}
    securityContext:
      properties: &identity
        runAsUser: *id
        runAsGroup: *id
        fsGroup: *id
        runAsNonRoot: *flag
        privileged: *flag
        seccompProfile:
          required: [type]
          properties: {type: {enum: [Localhost, RuntimeDefault, Unconfined]}}
          rules: [{rule: "(self.type == 'Localhost') == has(self.localhostProfile)", message: localhostProfile goes with the type Localhost}]
      rules:
        - rule: "self.?allowPrivilegeEscalation.orValue(true) || !self.?privileged.orValue(false) && !('CAP_SYS_ADMIN' in self.?capabilities.?add.orValue([]))"
          message: cannot set `allowPrivilegeEscalation` to false and `privileged` to true
  - &container
    required: [name, image]
    properties: *containerFields
    x-defaults:
      imagePullPolicy: "[self.image.matches(':latest(@|$)') || !self.image.matches('@|:[^/]+$') ? 'Always' : 'IfNotPresent']"
  - &claimSpec
    required: [accessModes, resources]
    properties:
      accessModes: {minItems: 1, items: {enum: [ReadWriteOnce, ReadOnlyMany, ReadWriteMany, ReadWriteOncePod]}}
      volumeMode: {enum: [Block, Filesystem], default: Filesystem}
      storageClassName: {<<: *subdomain, x-omit-empty: false, pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"}
      volumeName: *word
      selector: *selector
      resources:
        required: [requests]
        properties: {requests: {required: [storage], properties: {storage: {<<: *size, not: {enum: ["0"]}, x-message: must be a quantity greater than zero}}}}
    rules: [{rule: "size(self.?accessModes.orValue([])) < 2 || !('ReadWriteOncePod' in self.accessModes)", message: may not use ReadWriteOncePod with other access modes}]
  - &files
    defaultMode: {<<: *mode, default: 420}
    items: {items: {required: [key, path], properties: {path: *relative, mode: *mode}}}
  - &podFields
    containers: {minItems: 1, items: *container}
    initContainers:
      x-omit-empty: true
      items:
        <<: *container
        rules:
          - rule: "self.?restartPolicy.orValue('') == 'Always' || !['lifecycle', 'livenessProbe', 'readinessProbe', 'startupProbe'].exists(k, k in self)"
            message: probes and lifecycle may not be set for init containers without restartPolicy=Always
    volumes:
      x-omit-empty: true
      unique: [name]
      items:
        required: [name]
        maxProperties: 2
        x-message: may not specify more than 1 volume type
        x-defaults: {emptyDir: "size(self) == 1 ? [{}] : []"}
        properties:
          name: *label
          emptyDir: {properties: {sizeLimit: *size}}
          configMap: {required: [name], properties: {<<: *files, name: *word}}
          secret: {required: [secretName], properties: {<<: *files, secretName: *word}}
          hostPath: {required: [path], properties: {path: *word, type: {default: ""}}}
          persistentVolumeClaim: {required: [claimName], properties: {claimName: *word, readOnly: *switch}}
          ephemeral: {required: [volumeClaimTemplate], properties: {volumeClaimTemplate: {properties: {spec: *claimSpec}}}}
    restartPolicy: {<<: *word, enum: [Always, OnFailure, Never], default: Always}
    dnsPolicy: {<<: *word, enum: [ClusterFirst, ClusterFirstWithHostNet, Default, None], default: ClusterFirst}
    schedulerName: {<<: *word, default: default-scheduler}
    terminationGracePeriodSeconds: {type: integer, default: 30}
    activeDeadlineSeconds: *positive
    securityContext: {properties: *identity, default: {}}
    hostNetwork: *switch
    hostPID: *switch
    hostIPC: *switch
    hostname: *label
    subdomain: *label
    nodeSelector: *labels
    serviceAccountName: *subdomain
    priorityClassName: *subdomain
    runtimeClassName: {<<: *subdomain, x-omit-empty: false}
    resources: *resources
    resourceClaims:
      unique: [name]
      items:
        required: [name]
        properties: {name: *label}
        rules: [{rule: has(self.resourceClaimName) != has(self.resourceClaimTemplateName), message: "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"}]
    tolerations:
      x-omit-empty: true
      items:
        properties: {key: {<<: *key, x-omit-empty: true}, operator: *word, value: {<<: *value, x-omit-empty: true}, effect: {<<: *word, enum: [NoSchedule, PreferNoSchedule, NoExecute]}}
        rules:
          - {rule: "self.?operator.orValue('') == 'Exists' ? !has(self.value) : has(self.key)", message: "operator must be Exists when `key` is empty, and `value` must be empty when it is"}
          - {rule: "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'", message: effect must be 'NoExecute' when `tolerationSeconds` is set}
    affinity:
      properties:
        podAffinity: *podAffinity
        podAntiAffinity: *podAffinity
        nodeAffinity:
          properties:
            requiredDuringSchedulingIgnoredDuringExecution: {required: [nodeSelectorTerms], properties: {nodeSelectorTerms: {minItems: 1, items: *nodeTerm}}}
            preferredDuringSchedulingIgnoredDuringExecution: {items: {required: [weight], properties: {weight: *weight, preference: *nodeTerm}}}
    topologySpreadConstraints:
      unique: [topologyKey, whenUnsatisfiable]
      items:
        required: [maxSkew, topologyKey, whenUnsatisfiable]
        properties: {maxSkew: *positive, minDomains: *positive, topologyKey: *word, whenUnsatisfiable: {enum: [DoNotSchedule, ScheduleAnyway]}, labelSelector: *selector}
        rules: [{rule: "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'", message: can only use minDomains if whenUnsatisfiable=DoNotSchedule}]
  - &pod
    required: [containers]
    properties: *podFields
    rules:
      - rule: "cel.bind(all, (self.?containers.orValue([]) + self.?initContainers.orValue([])).map(c, c.?name.orValue('')), all == all.distinct())"
        message: "Duplicate value: the name of a container"
      - rule: >-
          (self.?containers.orValue([]) + self.?initContainers.orValue([])).all(c,
          c.?resources.?claims.orValue([]).all(x, self.?resourceClaims.orValue([]).exists(y, y.?name == x.?name)))
        message: "Not found: a container's resources.claims must name one of resourceClaims"
      - rule: "self.dnsPolicy != 'None' || size(self.?dnsConfig.?nameservers.orValue([])) > 0"
        message: must provide `dnsConfig` with a nameserver when `dnsPolicy` is None
      - rule: "!has(self.hostNetwork) || self.containers.all(c, c.?ports.orValue([]).all(p, !has(p.hostPort) || p.hostPort == p.containerPort))"
        message: hostPort must match `containerPort` when `hostNetwork` is true
  - &template {required: [spec], properties: {metadata: {properties: *marks, default: {}}, spec: *pod}}
  - &mounted
    rule: >-
      (self.?template.?spec.?containers.orValue([]) + self.?template.?spec.?initContainers.orValue([])).all(c,
      c.?volumeMounts.orValue([]).all(m, self.template.spec.?volumes.orValue([]).exists(v, v.?name == m.?name)
      || self.?volumeClaimTemplates.orValue([]).exists(v, v.?metadata.?name == m.?name)))
    fieldPath: .template.spec.volumes
    message: "Not found: a container mounts a volume that the pod does not have"
  - &controller
    required: [selector, template]
    rules:
      - *mounted
      - {rule: "!has(self.selector) || size(self.selector) > 0", fieldPath: .selector, message: empty selector is invalid}
      - rule: >-
          cel.bind(labels, self.?template.?metadata.?labels.orValue({}),
          self.?selector.?matchLabels.orValue({}).all(k, v, labels[?k] == optional.of(v))
          && self.?selector.?matchExpressions.orValue([]).all(e, (e.operator in ['In', 'Exists'])
          == (e.key in labels && (e.operator.endsWith('In') ? labels[e.key] in e.?values.orValue([]) : true))))
        fieldPath: .template.metadata.labels
        message: "`selector` does not match template `labels`"
      - rule: "self.?template.?spec.?restartPolicy.orValue('Always') == 'Always' && !self.?template.?spec.?activeDeadlineSeconds.hasValue()"
        fieldPath: .template.spec
        message: restartPolicy must be "Always", and activeDeadlineSeconds is not supported
  - &controllerFields
    selector: *selector
    template: *template
    minReadySeconds: {<<: *count, x-omit-empty: true}
    revisionHistoryLimit: {<<: *count, default: 10}
  - &replicas {<<: *count, default: 1}
  - &rolls {rule: "self.type == 'RollingUpdate' || !has(self.rollingUpdate)", fieldPath: .rollingUpdate, message: may only be specified when `type` is 'RollingUpdate'}
  - &moves {rule: "!(self.maxSurge in [0, '0%'] && self.maxUnavailable in [0, '0%'])", fieldPath: .maxUnavailable, message: may not be 0 when `maxSurge` is 0}
  - &rollingUpdate {rollingUpdate: "self.type == 'RollingUpdate' ? [{}] : []"}
  - &job
    required: [template]
    x-defaults: {backoffLimit: "has(self.backoffLimitPerIndex) ? [] : [6]"}
    properties:
      template: *template
      parallelism: *count
      completions: *count
      backoffLimit: *count
      activeDeadlineSeconds: *count
      ttlSecondsAfterFinished: *count
      completionMode: {enum: [NonIndexed, Indexed], default: NonIndexed}
      suspend: {<<: *flag, default: false}
    rules:
      - *mounted
      - {rule: "!has(self.selector) || self.?manualSelector.orValue(false)", fieldPath: .selector, message: will be auto-generated, x-doubt: It may name only the labels that the server adds}
      - {rule: "self.?template.?spec.?restartPolicy.orValue('') != 'Always'", fieldPath: .template.spec.restartPolicy, message: 'Required value: valid values: "OnFailure", "Never"'}
      - {rule: "self.completionMode != 'Indexed' || has(self.completions) || !has(self.parallelism)", fieldPath: .completions, message: "Required value: when completion mode is Indexed"}
  - &frozen
    rule: "!oldSelf.?immutable.orValue(false) || ['immutable', 'data', 'binaryData', 'stringData'].all(k, self[?k] == oldSelf[?k])"
    fieldPath: .data
    message: field is immutable when `immutable` is set
  - &fits
    rule: "['data', 'stringData'].map(f, self[?f].orValue({}).transformList(k, v, size(bytes(v))).sum()).sum() <= 1048576"
    message: "Too long: may not be more than 1048576 bytes"
  - &backend
    properties:
      service:
        required: [name, port]
        properties: {name: *serviceName, port: {minProperties: 1, maxProperties: 1, x-message: needs a name or a number and not both, properties: {name: {<<: *portName, x-omit-empty: true}, number: {<<: *port, x-omit-empty: true}}}}
    rules: [{rule: has(self.service) != has(self.resource), message: needs either a service or a resource}]
  - &host {<<: *subdomain, pattern: '^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'}
  - &peers
    items:
      minProperties: 1
      properties:
        podSelector: *selector
        namespaceSelector: *selector
        ipBlock:
          required: [cidr]
          properties: {cidr: {type: string, format: cidr}}
          rules: [{rule: "self.?except.orValue([]).all(e, e != self.cidr && cidr(self.cidr).containsCIDR(e))", fieldPath: .except, message: must be a strict subset of `cidr`}]
      rules: [{rule: "!has(self.ipBlock) || size(self) == 1", message: may not specify both ipBlock and another peer}]
  - &traffic
    items:
      properties:
        from: *peers
        to: *peers
        ports:
          items:
            properties: {port: *portOrName, endPort: *port, protocol: {<<: *protocol, x-omit-empty: false}}
            rules: [{rule: "!has(self.endPort) || has(self.port) && type(self.port) == int && self.port <= self.endPort", fieldPath: .endPort, message: must be greater than or equal to a numeric `port`}]
  - &role
    properties:
      metadata: *freelyNamed
      rules:
        items:
          required: [verbs]
          properties: {verbs: *some, apiGroups: &list {<<: *texts, x-omit-empty: true}, resources: *list, nonResourceURLs: *list}
          rules: [{rule: "has(self.nonResourceURLs) ? !has(self.resources) && !has(self.apiGroups) : has(self.resources) && has(self.apiGroups)", message: "needs apiGroups and resources, or else nonResourceURLs"}]
  - &rbacGroup rbac.authorization.k8s.io
  - &binding
    required: [roleRef]
    x-immutable: [roleRef]
    properties:
      metadata: *freelyNamed
      roleRef: {required: [kind, name], properties: {apiGroup: {<<: *word, enum: [*rbacGroup], default: *rbacGroup}, kind: {enum: [Role, ClusterRole]}, name: *segment}}
      subjects:
        items:
          required: [kind, name]
          properties: {kind: {enum: [ServiceAccount, User, Group]}, name: *word, apiGroup: *word}
          rules:
            - {rule: "!has(self.apiGroup) || self.kind != 'ServiceAccount' && self.apiGroup == 'rbac.authorization.k8s.io'", fieldPath: .apiGroup, message: Unsupported value}
            - {rule: "self.kind != 'ServiceAccount' || self.?name.orValue('a').matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')", fieldPath: .name, message: must be a lowercase RFC 1123 subdomain}
  - &wildcards {<<: *some, rules: [{rule: "size(self) < 2 || !('*' in self)", message: "if '*' is present, must not specify other values"}]}
  - &resourceRules
    items:
      required: [apiGroups, apiVersions, operations, resources]
      properties:
        apiGroups: *wildcards
        apiVersions: {<<: *wildcards, items: &filled {type: string, minLength: 1}}
        resources: {<<: *some, items: *filled}
        operations: {<<: *wildcards, items: {enum: [CREATE, UPDATE, DELETE, CONNECT, "*"]}}
        scope: {enum: [Cluster, Namespaced, "*"]}
  - &matching {namespaceSelector: *selector, objectSelector: *selector, resourceRules: *resourceRules, excludeResourceRules: *resourceRules}
  - &expression {required: [name, expression], properties: {name: *key, expression: *word}}

kinds:
  "*": {properties: {metadata: *metadata}}
  Namespace: {properties: {metadata: *labelNamed}}
  APIService: {properties: {metadata: *freelyNamed}}
  Pod:
    required: [spec]
    properties: {spec: *pod}
    x-immutable: [spec]
  Deployment:
    required: [spec]
    x-immutable: [spec.selector]
    properties:
      spec:
        <<: *controller
        properties:
          <<: *controllerFields
          replicas: *replicas
          paused: *switch
          progressDeadlineSeconds: {<<: *positive, default: 600}
          strategy:
            default: {}
            x-defaults: *rollingUpdate
            properties:
              type: {<<: *word, enum: [Recreate, RollingUpdate], default: RollingUpdate}
              rollingUpdate: {properties: {maxSurge: {<<: *share, default: 25%}, maxUnavailable: {<<: *part, default: 25%}}, rules: [*moves]}
            rules: [*rolls]
    rules:
      - rule: "self.?spec.?progressDeadlineSeconds.orValue(600) > self.?spec.?minReadySeconds.orValue(0)"
        fieldPath: .spec.progressDeadlineSeconds
        message: must be greater than minReadySeconds
  ReplicaSet:
    x-immutable: [spec.selector]
    properties: {spec: {<<: *controller, properties: {selector: *selector, template: *template, replicas: *replicas}}}
  DaemonSet:
    required: [spec]
    x-immutable: [spec.selector]
    properties:
      spec:
        <<: *controller
        properties:
          <<: *controllerFields
          updateStrategy:
            default: {}
            x-defaults: *rollingUpdate
            properties:
              type: {<<: *word, enum: [OnDelete, RollingUpdate], default: RollingUpdate}
              rollingUpdate: {properties: {maxSurge: {<<: *part, default: 0}, maxUnavailable: {<<: *part, default: 1}}}
            rules:
              - rule: "self.type != 'RollingUpdate' || (self.rollingUpdate.maxSurge in [0, '0%']) != (self.rollingUpdate.maxUnavailable in [0, '0%'])"
                message: exactly one of maxSurge and maxUnavailable must be 0
  StatefulSet:
    required: [spec]
    x-immutable: [spec.selector, spec.serviceName, spec.podManagementPolicy, spec.volumeClaimTemplates]
    properties:
      metadata:
        properties:
          <<: *marks
          name:
            <<: *label
            rules: [{rule: size(self) <= 52, message: leaves no room for the revision in its pods' labels, x-doubt: Only its pods are refused}]
      spec:
        <<: *controller
        properties:
          <<: *controllerFields
          replicas: *replicas
          revisionHistoryLimit: {type: integer, default: 10}
          serviceName: *label
          podManagementPolicy: {<<: *word, enum: [OrderedReady, Parallel], default: OrderedReady}
          volumeClaimTemplates: {x-omit-empty: true, items: {required: [spec], properties: {metadata: {properties: *marks}, spec: *claimSpec}}}
          updateStrategy:
            default: {}
            properties: {type: {<<: *word, default: RollingUpdate}, rollingUpdate: {properties: {partition: *count}}}
            rules: [*rolls]
  Job:
    required: [spec]
    x-immutable: [spec.template, spec.selector, spec.completions, spec.completionMode, spec.podFailurePolicy, spec.backoffLimitPerIndex, spec.successPolicy, spec.managedBy]
    properties:
      metadata: {properties: {<<: *marks, name: {<<: *subdomain, maxLength: 63, x-message: must be a lowercase RFC 1123 subdomain of no more than 63 characters}}}
      spec: *job
  CronJob:
    required: [spec]
    properties:
      metadata: {properties: {<<: *marks, name: {<<: *subdomain, maxLength: 52, x-message: must be a lowercase RFC 1123 subdomain of no more than 52 characters}}}
      spec:
        required: [schedule, jobTemplate]
        properties:
          schedule: {type: string, format: x-schedule, x-message: must be a cron schedule of five fields and no time zone}
          timeZone: {type: string, format: x-time-zone, x-message: unknown time zone}
          concurrencyPolicy: {<<: *word, enum: [Allow, Forbid, Replace], default: Allow}
          suspend: {<<: *flag, default: false}
          startingDeadlineSeconds: *count
          successfulJobsHistoryLimit: {<<: *count, default: 3}
          failedJobsHistoryLimit: {<<: *count, default: 1}
          jobTemplate:
            required: [spec]
            properties: {spec: {<<: *job, x-defaults: {}}}
            rules: [{rule: "!self.?spec.?manualSelector.orValue(false)", fieldPath: .spec.manualSelector, message: "Unsupported value: true"}]
  Service:
    x-immutable: [spec.clusterIP, spec.loadBalancerClass]
    properties:
      metadata: {properties: {<<: *marks, name: *serviceName}}
      spec:
        default: {}
        x-defaults:
          externalTrafficPolicy: "self.type in ['NodePort', 'LoadBalancer'] ? ['Cluster'] : []"
          internalTrafficPolicy: "self.type == 'ExternalName' ? [] : ['Cluster']"
        properties:
          type: {<<: *word, enum: [ClusterIP, NodePort, LoadBalancer, ExternalName], default: ClusterIP}
          sessionAffinity: {<<: *word, enum: [ClientIP, None], default: None}
          externalTrafficPolicy: {<<: *word, enum: [Cluster, Local]}
          selector: *labels
          clusterIP: *word
          externalName: {<<: *subdomain, pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$'}
          externalIPs: {x-omit-empty: true, items: {type: string, format: x-ip}}
          loadBalancerSourceRanges: {x-omit-empty: true, items: *text}
          ports:
            x-omit-empty: true
            unique: [port, protocol]
            items:
              required: [port]
              x-defaults: {targetPort: "[self.port]"}
              properties: {name: *label, port: *port, targetPort: {<<: *portOrName, x-omit-empty: true}, nodePort: {<<: *port, x-omit-empty: true}, protocol: *protocol}
              rules:
                - rule: "!has(self.nodePort) || self.nodePort >= 30000 && self.nodePort <= 32767"
                  fieldPath: .nodePort
                  message: provided port is not in the valid range
                  x-doubt: The cluster may have another range than 30000-32767
            rules: [{rule: "size(self) == 1 || self.all(p, has(p.name) && self.exists_one(q, q.?name == p.?name))", message: each of several ports needs a name of its own}]
        rules:
          - {rule: "has(self.ports) || self.type == 'ExternalName' || self.?clusterIP.orValue('') == 'None'", fieldPath: .ports, message: Required value}
          - {rule: "self.type != 'ExternalName' || has(self.externalName) && !has(self.clusterIP)", message: an ExternalName service needs an externalName and no clusterIP}
          - {rule: "self.type != 'ClusterIP' || !self.?ports.orValue([]).exists(p, has(p.nodePort))", fieldPath: .ports, message: nodePort may not be used when `type` is 'ClusterIP'}
          - {rule: "self.?clusterIP.orValue('') != 'None' || self.type == 'ClusterIP'", fieldPath: .clusterIP, message: may only be 'None' when `type` is 'ClusterIP'}
          - {rule: "self.?clusterIP.orValue('None') == 'None' || isIP(self.clusterIP) || self.clusterIP.contains('${')", fieldPath: .clusterIP, message: must be a valid IP address}
          - {rule: "!has(self.externalTrafficPolicy) || self.type in ['NodePort', 'LoadBalancer'] || has(self.externalIPs)", fieldPath: .externalTrafficPolicy, message: may only be set for externally-accessible services}
          - {rule: "self.type == 'LoadBalancer' || !['loadBalancerSourceRanges', 'loadBalancerClass', 'allocateLoadBalancerNodePorts'].exists(k, k in self)", message: the fields of a load balancer may only be used when `type` is 'LoadBalancer'}
          - {rule: "self.?loadBalancerSourceRanges.orValue([]).all(r, isCIDR(r.trim()) || r.contains('${'))", fieldPath: .loadBalancerSourceRanges, message: must be a valid CIDR value}
  ConfigMap:
    properties:
      data: {propertyNames: *dataKey, additionalProperties: *text, x-omit-empty: true}
      binaryData: &binary {propertyNames: *dataKey, additionalProperties: {type: string, format: byte, x-message: illegal base64 data}, x-omit-empty: true}
      immutable: *flag
    rules: [*frozen, *fits]
  Secret:
    x-immutable: [type]
    properties:
      type: {<<: *word, default: Opaque}
      data: *binary
      stringData: {propertyNames: *dataKey, additionalProperties: *text, x-omit-empty: true}
      immutable: *flag
    rules:
      - *frozen
      - rule: >-
          {'kubernetes.io/tls': ['tls.crt', 'tls.key'], 'kubernetes.io/dockerconfigjson': ['.dockerconfigjson'],
          'kubernetes.io/ssh-auth': ['ssh-privatekey']}[?self.type].orValue([])
          .all(k, k in self.?data.orValue({}) || k in self.?stringData.orValue({}))
        fieldPath: .data
        message: "Required value: a key that the Secret's type needs"
  PersistentVolumeClaim:
    required: [spec]
    x-immutable: [spec.accessModes, spec.storageClassName, spec.volumeMode, spec.volumeName, spec.selector, spec.resources, spec.dataSource, spec.dataSourceRef]
    properties: {spec: *claimSpec}
  PersistentVolume:
    x-immutable: [spec.csi, spec.nfs, spec.hostPath, spec.local, spec.iscsi, spec.volumeMode, spec.nodeAffinity]
    properties: {spec: {required: [accessModes, capacity], properties: {capacity: *sizes, volumeMode: {default: Filesystem}}}}
  StorageClass:
    required: [provisioner]
    x-immutable: [provisioner, parameters, reclaimPolicy, volumeBindingMode]
    properties:
      provisioner: *qualified
      parameters: {additionalProperties: *text, x-omit-empty: true}
      reclaimPolicy: {enum: [Delete, Retain], default: Delete}
      volumeBindingMode: {enum: [Immediate, WaitForFirstConsumer], default: Immediate}
  CSIDriver: {x-immutable: [spec.attachRequired, spec.volumeLifecycleModes], properties: {spec: {properties: {attachRequired: {default: true}, volumeLifecycleModes: {default: [Persistent]}}}}}
  VolumeAttributesClass: {x-immutable: [driverName, parameters]}
  PriorityClass:
    x-immutable: [value, preemptionPolicy]
    properties: {value: {type: integer, default: 0}, preemptionPolicy: {default: PreemptLowerPriority}}
    rules: [{rule: "self.value <= 1000000000 || self.metadata.name.startsWith('system-')", fieldPath: .value, message: maximum allowed value of a user defined priority is 1000000000}]
  RuntimeClass: {required: [handler], x-immutable: [handler]}
  IngressClass: {x-immutable: [spec.controller]}
  ResourceClaim: {x-immutable: [spec]}
  ResourceClaimTemplate: {x-immutable: [spec]}
  ResourceQuota: {x-immutable: [spec.scopes], properties: {spec: {properties: {hard: *sizes}}}}
  Role: *role
  ClusterRole: *role
  RoleBinding: *binding
  ClusterRoleBinding:
    <<: *binding
    rules:
      - {rule: "self.?roleRef.?kind.orValue('') != 'Role'", fieldPath: .roleRef.kind, message: 'Unsupported value: "Role"'}
      - {rule: "self.?subjects.orValue([]).all(s, s.kind != 'ServiceAccount' || s.?namespace.orValue('') != '')", fieldPath: .subjects, message: "Required value: the namespace of a ServiceAccount"}
  Ingress:
    required: [spec]
    properties:
      spec:
        properties:
          ingressClassName: {<<: *subdomain, x-omit-empty: false}
          defaultBackend: *backend
          tls: {items: {properties: {hosts: {items: *host}, secretName: *subdomain}}}
          rules:
            x-omit-empty: true
            items:
              properties:
                host: *host
                http:
                  required: [paths]
                  properties:
                    paths:
                      minItems: 1
                      items:
                        required: [pathType, backend]
                        properties: {pathType: {enum: [Exact, Prefix, ImplementationSpecific]}, path: *word, backend: *backend}
                        rules:
                          - {rule: "has(self.path) ? self.path.matches('^(/|[$][{])') : self.?pathType.orValue('') == 'ImplementationSpecific'", fieldPath: .path, message: must be an absolute path}
                          - {rule: "self.?pathType.orValue('') == 'ImplementationSpecific' || !self.?path.orValue('').matches('//|/[.][.]?(/|$)|%2[fF]')", fieldPath: .path, message: "must not contain '//', '/./', '/../' or '%2f'"}
              rules: [{rule: "!isIP(self.?host.orValue(''))", fieldPath: .host, message: "must be a DNS name, not an IP address"}]
        rules: [{rule: has(self.rules) || has(self.defaultBackend), message: either `defaultBackend` or `rules` must be specified}]
  NetworkPolicy:
    properties: {spec: {properties: {podSelector: *selector, policyTypes: {maxItems: 2, items: {enum: [Ingress, Egress]}}, ingress: *traffic, egress: *traffic}}}
  PodDisruptionBudget:
    properties:
      metadata: *freelyNamed
      spec:
        properties: {selector: *selector, minAvailable: *part, maxUnavailable: *part}
        rules: [{rule: "!has(self.minAvailable) || !has(self.maxUnavailable)", message: minAvailable and maxUnavailable cannot be both set}]
  HorizontalPodAutoscaler:
    required: [spec]
    properties:
      spec:
        required: [scaleTargetRef, maxReplicas]
        properties:
          scaleTargetRef:
            required: [kind, name]
            properties: {kind: *segment, name: *segment}
            rules:
              - rule: "self.?kind.orValue('') == 'ReplicationController' || self.?apiVersion.orValue('').matches('^[^/]+/[^/]*$')"
                fieldPath: .apiVersion
                message: apiVersion must specify API group
                x-doubt: Servers before 1.34 accept that
          minReplicas: *replicas
          maxReplicas: *positive
          metrics:
            items:
              required: [type]
              properties:
                type: {enum: [Resource, ContainerResource, Pods, Object, External]}
                resource:
                  required: [name, target]
                  properties: &resourceMetric
                    name: *word
                    target:
                      <<: &target
                        required: [type]
                        properties: {type: {enum: [Utilization, Value, AverageValue]}, averageUtilization: *positive, averageValue: *size, value: *size}
                      rules: [{rule: has(self.averageUtilization) != has(self.averageValue), message: must set either a target raw value or a target utilization}]
                containerResource: {required: [name, container, target], properties: {<<: *resourceMetric, container: *label}}
                pods: &customMetric {required: [metric, target], properties: {metric: {required: [name], properties: {name: *segment}}, target: *target}}
                object: *customMetric
                external: *customMetric
              rules: [{rule: "!has(self.type) || self.exists(k, k.lowerAscii() == self.type.lowerAscii())", message: must populate information for the given metric source}]
        rules:
          - {rule: "self.?maxReplicas.orValue(self.minReplicas) >= self.minReplicas", fieldPath: .maxReplicas, message: must be greater than or equal to `minReplicas`}
          - {rule: self.minReplicas != 0, fieldPath: .minReplicas, message: must be greater than or equal to 1, x-doubt: The cluster may have the feature HPAScaleToZero}
  ValidatingAdmissionPolicy:
    required: [spec]
    properties:
      spec:
        required: [matchConstraints]
        properties:
          failurePolicy: {enum: [Fail, Ignore]}
          paramKind: {required: [apiVersion, kind], properties: {apiVersion: {type: string, pattern: "^([-a-z0-9.]+/)?[a-z]([-a-z0-9]{0,61}[a-z0-9])?$"}, kind: *kind}}
          matchConstraints: {required: [resourceRules], properties: {<<: *matching, resourceRules: {<<: *resourceRules, x-omit-empty: true}}}
          matchConditions: {unique: [name], items: *expression}
          variables: {unique: [name], items: {<<: *expression, properties: {name: {type: string, pattern: "^[_a-zA-Z][_a-zA-Z0-9]*$"}, expression: *word}}}
          validations:
            x-omit-empty: true
            items:
              required: [expression]
              properties:
                expression: *word
                messageExpression: *word
                message: {<<: *word, pattern: '^\s*\S.*\s*$', x-message: must not be blank or contain line breaks}
                reason: {enum: [Forbidden, Invalid, RequestEntityTooLarge]}
        rules: [{rule: has(self.validations) || has(self.auditAnnotations), message: validations or auditAnnotations must contain at least one item}]
  ValidatingAdmissionPolicyBinding:
    required: [spec]
    properties:
      spec:
        required: [policyName, validationActions]
        properties:
          policyName: *subdomain
          matchResources: {properties: *matching}
          validationActions:
            minItems: 1
            x-kubernetes-list-type: set
            items: {enum: [Deny, Warn, Audit]}
            rules: [{rule: "!('Deny' in self && 'Warn' in self)", message: must not contain both Deny and Warn}]
          paramRef:
            required: [parameterNotFoundAction]
            properties: {name: *segment, selector: *selector, parameterNotFoundAction: {enum: [Allow, Deny]}}
            rules: [{rule: has(self.name) != has(self.selector), message: needs either a name or a selector}]
  CustomResourceDefinition:
    required: [spec]
    x-immutable: [spec.scope, spec.names.kind]
    properties:
      spec:
        required: [group, names, scope, versions]
        properties:
          group: *subdomain
          scope: {enum: [Cluster, Namespaced]}
          names: {required: [kind, plural], properties: {kind: *kind, plural: *label, singular: *label, shortNames: {items: *label}}}
          versions:
            unique: [name]
            items: {required: [name, schema], properties: {name: *label, served: {<<: *flag, default: false}, storage: {<<: *flag, default: false}, schema: {type: object, required: [openAPIV3Schema]}}}
    rules:
      - {rule: "self.metadata.name == self.spec.names.plural + '.' + self.spec.group", fieldPath: .metadata.name, message: must be spec.names.plural+"."+spec.group}
      - {rule: "self.spec.versions.exists_one(v, v.storage)", fieldPath: .spec.versions, message: must have exactly one version marked as storage version}
      - rule: "!self.spec.group.matches('(^|[.])(k8s|kubernetes)[.]io$') || 'api-approved.kubernetes.io' in self.metadata.?annotations.orValue({})"
        message: protected groups must have approval annotation "api-approved.kubernetes.io"

  # Whole groups, which an aggregated server answers for. It allows names that a CRD would not.
  user.openshift.io: &aggregated {properties: {metadata: *freelyNamed}}
  authorization.openshift.io: *aggregated
  oauth.openshift.io: *aggregated
  image.openshift.io: *aggregated
