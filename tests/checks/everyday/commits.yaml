# Each commit sets fields of objects in shop.yaml, makes those that are not there, and deletes what is null.
# POD is the pod's spec and APP its first container. A `+` appends, and `metadata.name` renames.
harmless:
  image: {Deployment/web: {APP.image: "example.com/web:2"}}
  image of a store: {StatefulSet/db: {APP.image: "example.com/db:2"}}
  image of a cron job: {CronJob/report: {APP.image: "example.com/report:2"}}
  image of an agent: {DaemonSet/agent: {APP.image: "example.com/agent:2"}}
  image with an autoscaler: {Deployment/worker: {APP.image: "example.com/worker:2"}}
  schedule: {CronJob/report: {spec.schedule: "0 4 * * *"}}
  more replicas: {Deployment/web: {spec.replicas: 4}}
  fewer replicas: {Deployment/api: {spec.replicas: 1}}
  more cpu: {Deployment/web: {APP.resources.requests.cpu: 200m}}
  less memory: {Deployment/web: {APP.resources.requests.memory: 100Mi}}
  a limit: {Deployment/web: {APP.resources.limits.memory: 512Mi}}
  labels:
    Deployment/web: {metadata.labels.team: a, spec.template.metadata.labels.team: a}
    Service/web: {metadata.labels.team: a}
    ServiceAccount/api: {metadata.labels.team: a}
  namespace label: {Namespace/shop: {metadata.labels.team: a}}
  annotation: {Ingress/web: {metadata.annotations: {nginx.ingress.kubernetes.io/proxy-body-size: 8m}}}
  variable: {Deployment/api: {APP.env.+: {name: LOG, value: debug}}}
  probe: {Deployment/web: {APP.readinessProbe.httpGet: {path: /ready, port: http}}}
  sidecar: {Deployment/web: {POD.containers.+: {name: log, image: "log:1", resources: {requests: {cpu: 10m}}}}}
  hardening: {Deployment/web: {APP.securityContext: {allowPrivilegeEscalation: false}}}
  setting: {ConfigMap/web: {data.MODE: slow}}
  unused key goes: {ConfigMap/web: {data.UNUSED: null}}
  unused ConfigMap goes: {ConfigMap/old: null}
  new key and its reader:
    ConfigMap/web: {data.NEW: x}
    Deployment/web: {APP.env.+: {name: NEW, valueFrom: {configMapKeyRef: {name: web, key: NEW}}}}
  optional Secret: {Deployment/web: {APP.envFrom: [{secretRef: {name: extra, optional: true}}]}}
  Secret renamed with its reader:
    Secret/db: {metadata.name: db2}
    Deployment/api: {APP.env.0.valueFrom.secretKeyRef.name: db2}
  new app:
    Deployment/blog: {POD.serviceAccountName: blog}
    ServiceAccount/blog: {}
    Service/blog: {spec: {selector: {app: blog}, ports: [{port: 80}]}}
    Ingress/blog:
      spec.ingressClassName: nginx
      spec.rules:
        - host: blog.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: blog, port: {number: 80}}}}]}
  new app in a new namespace: {Namespace/blog: {}, Deployment/blog/blog: {}}
  new cron job: {CronJob/clean: {spec.schedule: "0 5 * * *"}}
  unused app goes: {Deployment/unused: null, Service/unused: null}
  cron job goes: {CronJob/report: null}
  new route:
    Ingress/web: {spec.rules.0.http.paths.+: {path: /u, pathType: Prefix, backend: {service: {name: unused, port: {number: 80}}}}}
  new port: {Service/web: {spec.ports.+: {name: metrics, port: 9090}}}
  new Service: {Service/worker: {spec: {selector: {app: worker}, ports: [{port: 9090}]}}}
  port renamed everywhere: {Deployment/web: {APP.ports.0.name: web}, Service/web: {spec.ports.0.targetPort: web}}
  wider Role: {Role/api: {rules.0.verbs.+: watch}}
  wider NetworkPolicy: {NetworkPolicy/api: {spec.ingress.0.from.+: {podSelector: {matchLabels: {app: worker}}}}}
  larger quota: {ResourceQuota/shop: {spec.hard.pods: "50"}}
  higher autoscaler bound: {HorizontalPodAutoscaler/worker: {spec.maxReplicas: 6}}
  new budget: {PodDisruptionBudget/api: {spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}}}
  new autoscaler:
    Deployment/web: {spec.replicas: null}
    HorizontalPodAutoscaler/web:
      spec: {minReplicas: 2, maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
  version of a custom resource: {Widget/one: {spec.version: "2"}}
  new custom resource: {Widget/two: {spec.size: 2}}
  new binding:
    RoleBinding/view:
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
      subjects: [{kind: ServiceAccount, name: api, namespace: shop}]
  one more allowed caller:
    NetworkPolicy/more:
      spec: {podSelector: {matchLabels: {app: api}}, ingress: [{from: [{podSelector: {matchLabels: {app: worker}}}]}]}
  new call: {Deployment/worker: {APP.env: [{name: WEB, value: "http://web.shop.svc"}]}}
  issued certificate:
    Ingress/web: {metadata.annotations: {kubernetes.io/tls-acme: "true"}, spec.tls: [{secretName: web-tls}]}
  larger claim: {PersistentVolumeClaim/data: {spec.resources.requests.storage: 20Gi}}
  route to a Gateway:
    HTTPRoute/unused: {spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: unused, port: 80}]}]}}
  app renamed: {Deployment/worker: {metadata.name: jobs}, HorizontalPodAutoscaler/worker: {spec.scaleTargetRef.name: jobs}}
  toleration: {Deployment/web: {POD.tolerations: [{key: spot, operator: Exists}]}}
  spread:
    Deployment/web:
      POD.topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
  one-off job: {Job/migrate: {}}
  cron job paused: {CronJob/report: {spec.suspend: true}}
  password: {Secret/db: {stringData.password: battery-staple}}

# The first entry of each is a word that a red or a question must hold.
harmful:
  missing Secret: [absent, {Deployment/web: {APP.envFrom: [{secretRef: {name: absent}}]}}]
  missing key: [absent, {Deployment/api: {APP.env.0.valueFrom.secretKeyRef.key: absent}}]
  missing ConfigMap volume: [absent, {Deployment/web: {POD.volumes: [{name: v, configMap: {name: absent}}]}}]
  missing account: [absent, {Deployment/web: {POD.serviceAccountName: absent}}]
  missing priority class: [absent, {Deployment/web: {POD.priorityClassName: absent}}]
  missing pull secret: [absent, {Deployment/web: {POD.imagePullSecrets: [{name: absent}]}}]
  missing claim: [absent, {StatefulSet/db: {POD.volumes.0.persistentVolumeClaim.claimName: absent}}]
  missing Secret of a cron job: [absent, {CronJob/report: {APP.envFrom: [{secretRef: {name: absent}}]}}]
  missing ingress class: [absent, {Ingress/web: {spec.ingressClassName: absent}}]
  missing certificate: [absent, {Ingress/web: {spec.tls: [{hosts: [shop.example.com], secretName: absent}]}}]
  missing backend: [absent, {Ingress/web: {spec.rules.0.http.paths.0.backend.service.name: absent}}]
  missing backend port: ["81", {Ingress/web: {spec.rules.0.http.paths.0.backend.service.port: {number: 81}}}]
  missing storage class:
    - absent
    - PersistentVolumeClaim/more:
        spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      Deployment/worker: {POD.volumes: [{name: v, persistentVolumeClaim: {claimName: more}}]}
  missing namespace: [absent, {Deployment/absent/blog: {}}]
  missing namespace of a setting: [absent, {ConfigMap/absent/blog: {}}]
  missing autoscaler target: [absent, {HorizontalPodAutoscaler/worker: {spec.scaleTargetRef.name: absent}}]
  missing callee: [absent, {Deployment/api: {APP.env.1.value: "absent.shop.svc:5432"}}]
  missing probe port: [absent, {Deployment/web: {APP.readinessProbe.httpGet: {path: /, port: absent}}}]
  missing volume: [volume, {Deployment/web: {APP.volumeMounts: [{name: absent, mountPath: /a}]}}]
  no such nodes: [absent, {Deployment/web: {POD.nodeSelector: {pool: absent}}}]
  routed Service renamed: [web, {Service/web: {metadata.name: front}}]
  called Service renamed: [api, {Service/api: {metadata.name: back}}]
  routed port renamed: [http, {Service/web: {spec.ports.0.name: web}}]
  container port renamed: [http, {Deployment/web: {APP.ports.0.name: web}}]
  target port renamed: [absent, {Service/web: {spec.ports.0.targetPort: absent}}]
  container port renumbered: ["8080", {Deployment/api: {APP.ports.0.containerPort: 9090}}]
  called port renumbered: ["8080", {Service/api: {spec.ports.0: {port: 80, targetPort: 8080}}}]
  ConfigMap renamed: [web, {ConfigMap/web: {metadata.name: front}}]
  key goes: [MODE, {ConfigMap/web: {data.MODE: null}}]
  Secret goes: [db, {Secret/db: null}]
  Secret goes in a release: [db, {Secret/db: null, Deployment/api: {APP.image: "example.com/api:2"}}]
  account goes: [api, {ServiceAccount/api: null}]
  class goes: [high, {PriorityClass/high: null}]
  ingress class goes: [nginx, {IngressClass/nginx: null}]
  narrower Role: [Role, {Role/api: {rules.0.verbs: [get]}}]
  Role goes: [Role, {Role/api: null}]
  binding goes: [RoleBinding, {RoleBinding/api: null}]
  binding loses its account: [RoleBinding, {RoleBinding/api: {subjects.0.name: other}}]
  narrower NetworkPolicy: [NetworkPolicy, {NetworkPolicy/api: {spec.ingress.0.from.0.podSelector.matchLabels.app: x}}]
  NetworkPolicy on another port: [NetworkPolicy, {NetworkPolicy/api: {spec.ingress.0.ports.0.port: 81}}]
  deny all: [NetworkPolicy, {NetworkPolicy/deny: {spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}}]
  namespace goes: [tools, {Namespace/tools: null}]
  claim goes: [data, {PersistentVolumeClaim/data: null}]
  store goes: [data, {PersistentVolumeClaim/data: null, StatefulSet/db: null}]
  store loses its claim: [data, {StatefulSet/db: {POD.volumes.0: {name: data, emptyDir: {}}}}]
  smaller claim: [storage, {PersistentVolumeClaim/data: {spec.resources.requests.storage: 5Gi}}]
  CRD goes: [widgets, {CustomResourceDefinition/widgets.example.com: null}]
  selector: [selector, {Deployment/web: {spec.selector.matchLabels.v: a, spec.template.metadata.labels.v: a}}]
  Service selects nothing: [web, {Service/web: {spec.selector.app: front}}]
  pods leave their Service: [api, {Deployment/api: {spec.template.metadata.labels.tier: other}}]
  pods join a Service: [Service, {Deployment/blog: {spec.template.metadata.labels.app: web, spec.selector.matchLabels.app: web}}]
  no replicas behind a route: [web, {Deployment/web: {spec.replicas: 0}}]
  no replicas behind a call: [api, {Deployment/api: {spec.replicas: 0}}]
  routed app goes: [web, {Deployment/web: null}]
  called app goes: [api, {Deployment/api: null, Service/api: null}]
  app goes with its route:
    - shop.example.com
    - {Deployment/web: null, Service/web: null, Ingress/web: null, HTTPRoute/old: null, PodDisruptionBudget/web: null}
  route goes: [Ingress, {Ingress/web: null}]
  host changes: [shop.example.com, {Ingress/web: {spec.rules.0.host: shpo.example.com}}]
  host taken twice:
    - Ingress
    - Ingress/other:
        spec.ingressClassName: nginx
        spec.rules:
          - host: shop.example.com
            http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: unused, port: {number: 80}}}}]}
  smaller quota: [ResourceQuota, {ResourceQuota/shop: {spec.hard.pods: "3"}}]
  beyond the quota: [quota, {Deployment/web: {spec.replicas: 40}}]
  larger than a node: [memory, {Deployment/web: {APP.resources.requests.memory: 100Gi}}]
  request above limit: [limit, {Deployment/web: {APP.resources.limits.memory: 64Mi}}]
  budget blocks drains: [Budget, {PodDisruptionBudget/web: {spec.maxUnavailable: 0}}]
  stricter pod security: [security, {Namespace/shop: {metadata.labels: {pod-security.kubernetes.io/enforce: restricted}}}]
  label that a policy selects: [env, {Namespace/tools: {metadata.labels.env: null}}]
  caller is not admitted: [NetworkPolicy, {Deployment/worker: {APP.env: [{name: API, value: "http://api:8080"}]}}]
  mistyped address: [apii, {ConfigMap/web: {data.API: "http://apii:8080"}}]
  missing Gateway: [absent, {HTTPRoute/web: {spec: {parentRefs: [{name: absent}]}}}]
  Gateway refuses the route: [accept, {HTTPRoute/tools/wiki: {spec: {parentRefs: [{name: edge, namespace: shop}]}}}]
  new route to nothing:
    [absent, {HTTPRoute/web: {spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: absent, port: 80}]}]}}}]
  missing Role: [absent, {RoleBinding/b: {roleRef: {kind: Role, name: absent}, subjects: [{kind: User, name: ann}]}}]
  Service made public: [type, {Service/api: {spec.type: LoadBalancer}}]
  second budget: [Budget, {PodDisruptionBudget/b: {spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}}]
  second autoscaler:
    [worker, {HorizontalPodAutoscaler/b: {spec: {maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: worker}}}}]
  autoscaler beyond the quota: [quota, {HorizontalPodAutoscaler/worker: {spec.minReplicas: 40, spec.maxReplicas: 50}}]
  Secret key goes: [password, {Secret/db: {stringData: {pass: x}}}]
  storage class goes: [disk, {StorageClass/disk: null}]
  claim renamed: [data, {PersistentVolumeClaim/data: {metadata.name: d2}, StatefulSet/db: {POD.volumes.0.persistentVolumeClaim.claimName: d2}}]
  field of a custom resource: [spec.size, {Widget/one: {spec.size: 2}}]
  custom resource goes: [Widget, {Widget/one: null}]
  store scaled to nothing: [db, {StatefulSet/db: {spec.replicas: 0}}]
  bad schedule: [schedule, {CronJob/report: {spec.schedule: "61 3 * *"}}]
  unserved API: [v1beta1, {CronJob/report: {apiVersion: batch/v1beta1}}]
  misspelt field: [replica, {Deployment/web: {spec.replica: 3}}]
