# Edits of shop.yaml, written as in commits.yaml. `given` is declared and runs already, and `live` is only on
# the cluster. `objects` names every rule that refuses or asks. Without it the edit is green.

share swapped for scratch:
  given: &share
    Deployment/worker:
      POD.volumes: [{name: v, nfs: {server: a, path: /x}}]
      APP.volumeMounts: [{name: v, mountPath: /v}]
  edit: {Deployment/worker: {POD.volumes.0: {name: v, emptyDir: {}}}}
  objects: data
another share: {given: *share, edit: {Deployment/worker: {POD.volumes.0.nfs.path: /y}}, objects: data}
volume renamed: {given: *share, edit: {Deployment/worker: {POD.volumes.0.name: w, APP.volumeMounts.0.name: w}}}
hostPath dropped:
  given: {Deployment/worker: {POD.volumes: [{name: v, hostPath: {path: /srv}}]}}
  edit: {Deployment/worker: {POD.volumes: null}}
  objects: data
mount dropped: {edit: {StatefulSet/db: {APP.volumeMounts: null}}, objects: data}
another subPath: {edit: {StatefulSet/db: {APP.volumeMounts.0.subPath: pg}}, objects: data}
another mountPath: {edit: {StatefulSet/db: {APP.volumeMounts.0.mountPath: /other}}, objects: data}
further mount: {edit: {StatefulSet/db: {APP.volumeMounts.+: {name: data, mountPath: /wal, subPath: wal}}}}
container renamed: {edit: {StatefulSet/db: {APP.name: main}}}
disposable claim goes with its mount:
  given: {PersistentVolumeClaim/data: {metadata.annotations: {evenkeel.dev/data: disposable}}}
  edit: {PersistentVolumeClaim/data: null, StatefulSet/db: {POD.volumes.0: {name: data, emptyDir: {}}}}
second user of a claim goes:
  given: {CronJob/report: {POD.volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}
  edit: {CronJob/report: null}
only user of a claim goes:
  given: {Deployment/api: {APP.env: null}}
  edit: {StatefulSet/db: null, Service/db: null}
  objects: data

target port of pods that list none:
  given: {Deployment/api: {APP.ports: null}, NetworkPolicy/api: null}
  edit: {Service/api: {spec.ports.0.targetPort: 8081}}
  objects: no-backend
target port spelt out: {given: {Deployment/api: {APP.ports: null}}, edit: {Service/api: {spec.ports.0.targetPort: 8080}}}
selector removed: {edit: {Service/web: {spec.selector: null}}, objects: no-backend}
selector that only new pods match:
  edit: {Service/web: {spec.selector.v: b}, Deployment/web: {spec.template.metadata.labels.v: b}}
  objects: no-backend
selector widened: {edit: {Service/api: {spec.selector.tier: null}}}
served app renamed: {edit: {Deployment/web: {metadata.name: front}}, objects: no-backend}
route turns to no pods:
  given: {Deployment/unused: {spec.replicas: 0}}
  edit: &turned {HTTPRoute/old: {spec.rules.0.backendRefs.0.name: unused}}
  objects: no-backend
route turns to crashing pods: {live: {Deployment/unused: {status.readyReplicas: 0}}, edit: *turned, objects: no-backend}
route turns to ready pods: {edit: *turned}
weight for no pods:
  given:
    Deployment/unused: {spec.replicas: 0}
    HTTPRoute/old: &idle {spec.rules.0.backendRefs.+: {name: unused, port: 80, weight: 0}}
  edit: {HTTPRoute/old: {spec.rules.0.backendRefs.1.weight: 50}}
  objects: no-backend
backend without weight: {given: {Deployment/unused: {spec.replicas: 0}}, edit: {HTTPRoute/old: *idle}}
path narrowed: {edit: &v2 {Ingress/web: {spec.rules.0.http.paths.0.path: /v2}}, objects: no-backend}
path widened: {given: *v2, edit: {Ingress/web: {spec.rules.0.http.paths.0.path: /}}}
match narrowed:
  given: {HTTPRoute/old: {spec.hostnames: [old.example.com]}}
  edit: {HTTPRoute/old: {spec.rules.0.matches: [{path: {value: /v2}}]}}
  objects: no-backend
another ingress class:
  given: {IngressClass/inner: {spec.controller: example.com/inner}}
  edit: {Ingress/web: {spec.ingressClassName: inner}}
  objects: no-backend
class moves from the annotation to the field:
  given: {Ingress/web: {spec.ingressClassName: null, metadata.annotations: {kubernetes.io/ingress.class: nginx}}}
  edit: {Ingress/web: {spec.ingressClassName: nginx, metadata.annotations: null}}
a host loses its TLS:
  given: &tls {Ingress/web: {spec.tls: [{hosts: [shop.example.com]}]}}
  edit: {Ingress/web: {spec.tls: null}}
  objects: no-backend
TLS gains a host: {given: *tls, edit: {Ingress/web: {spec.tls.0.hosts.+: www.example.com}}}
only a CronJob is left behind a Service:
  given:
    PodDisruptionBudget/web: null
    CronJob/nightly:
      spec.schedule: "0 3 * * *"
      spec.jobTemplate.spec.template:
        metadata: {labels: {app: web}}
        spec: {restartPolicy: Never, containers: [{name: app, image: "web:1"}]}
  edit: {Deployment/web: {spec.replicas: 0}}
  objects: no-backend
KEDA is paused at 0 behind a Service:
  given: &keda
    ScaledObject/api: {apiVersion: keda.sh/v1alpha1, spec: {scaleTargetRef: {name: api}, minReplicaCount: 2}}
  edit: {ScaledObject/api: {metadata.annotations: {autoscaling.keda.sh/paused-replicas: "0"}}}
  objects: no-backend
KEDA is paused where it is:
  given: *keda
  edit: {ScaledObject/api: {metadata.annotations: {autoscaling.keda.sh/paused-replicas: "2"}}}
another Gateway:
  given: &inner {Gateway/inner: {spec.gatewayClassName: edge}}
  edit: {HTTPRoute/old: {spec.parentRefs.0.name: inner}}
  objects: no-backend
further Gateway: {given: *inner, edit: {HTTPRoute/old: {spec.parentRefs.+: {name: inner}}}}
load balancer made public:
  given: &balancer
    Service/unused:
      spec: {type: LoadBalancer, loadBalancerIP: 192.0.2.1, selector: {app: unused}, ports: [{port: 80}]}
      metadata.annotations: {networking.gke.io/load-balancer-type: Internal}
  edit: {Service/unused: {metadata.annotations: null}}
  objects: no-backend
another address: {given: *balancer, edit: {Service/unused: {spec.loadBalancerIP: 192.0.2.2}}, objects: no-backend}
another outside port:
  {given: *balancer, edit: {Service/unused: {spec.ports.0: {port: 81, targetPort: 80}}}, objects: no-backend}
scrape scheme: {edit: {Service/web: {metadata.annotations: {prometheus.io/scheme: https}}}}
called port changes in a release:
  edit: {Service/api: &renumbered {spec.ports.0: {port: 80, targetPort: 8080}}, Deployment/web: {APP.image: "web:2"}}
  objects: no-backend
called port changes with its caller:
  edit: {Service/api: *renumbered, ConfigMap/web: {data.API: "http://api"}, Deployment/web: {APP.image: "web:2"}}
probe left on the old port:
  given: &probed {Deployment/web: {APP.readinessProbe.httpGet.port: 8080}}
  edit: {Deployment/web: {APP.ports.0.containerPort: 9090}}
  objects: no-backend
probe follows the port:
  {given: *probed, edit: {Deployment/web: {APP.ports.0.containerPort: 9090, APP.readinessProbe.httpGet.port: 9090}}}
listener on another port: {edit: {Gateway/edge: {spec.listeners.0.port: 8080}}, objects: no-backend}
further listener: {edit: {Gateway/edge: {spec.listeners.+: {name: https, port: 443, protocol: HTTPS}}}}
standby starts as the other stops:
  given:
    Deployment/standby:
      {spec.replicas: 0, spec.selector.matchLabels.app: unused, spec.template.metadata.labels.app: unused}
  edit: {Deployment/standby: {spec.replicas: 1}, Deployment/unused: {spec.replicas: 0}}
  objects: no-backend

app goes with its tight budget:
  given: {PodDisruptionBudget/unused: {spec: {minAvailable: 1, selector: {matchLabels: {app: unused}}}}}
  live: {PodDisruptionBudget/unused: {status.disruptionsAllowed: 0}}
  edit: {Deployment/unused: null, Service/unused: null, PodDisruptionBudget/unused: null}
singleton gets a second pod:
  given: &single {Deployment/unused: {metadata.annotations: {evenkeel.dev/singleton: "true"}}}
  edit: {Deployment/unused: {spec.replicas: 2}}
  objects: singleton
singleton released: {given: *single, edit: {Deployment/unused: {APP.image: "unused:2"}}}

count taken out: {given: {StatefulSet/db: {spec.replicas: 3}}, edit: {StatefulSet/db: {spec.replicas: null}}, objects: quorum}
count of one taken out: {given: {StatefulSet/db: {spec.replicas: 1}}, edit: {StatefulSet/db: {spec.replicas: null}}}
stopped under an autoscaler:
  given:
    Deployment/worker: {spec.replicas: 2}
    PodDisruptionBudget/worker: {spec: {minAvailable: 1, selector: {matchLabels: {app: worker}}}}
  edit: {Deployment/worker: {spec.replicas: 0}}
  objects: pdb
node affinity no longer holds:
  given:
    StatefulSet/db:
      POD.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
        - matchExpressions: [{key: disk, operator: Exists}]
  edit: &restart {StatefulSet/db: {APP.image: "db:2"}}
  objects: fit
nodes under pressure:
  live: {Node/n1: &full {status.conditions.+: {type: DiskPressure, status: "True"}}, Node/n2: *full}
  edit: *restart
  objects: fit
partner has gone:
  given: &near
    StatefulSet/db:
      POD.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: unused}}}
  live: {Pod/unused-0: null}
  edit: *restart
  objects: fit
partner is there: {given: *near, edit: *restart}
label that its own spread counts:
  given:
    Deployment/web:
      spec.replicas: 3
      POD.topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 3
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {tier: front}}
  edit: {Deployment/web: {spec.template.metadata.labels.tier: front}}
  objects: fit
agent released beside a cordon: {live: {Node/n1: {spec.unschedulable: true}}, edit: {DaemonSet/agent: {APP.image: "agent:2"}}}

member with a local volume released:
  given: &member
    StorageClass/local: {provisioner: kubernetes.io/no-provisioner}
    StatefulSet/queue:
      spec.volumeClaimTemplates:
        - metadata: {name: log}
          spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  live: &bound
    PersistentVolumeClaim/log-queue-0: {spec.volumeName: disk-1}
    PersistentVolume/disk-1:
      spec.claimRef: {name: log-queue-0, namespace: shop}
      spec.nodeAffinity.required.nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]
  edit: {StatefulSet/queue: {APP.image: "queue:2"}}
member grows: {given: *member, live: *bound, edit: {StatefulSet/queue: {APP.resources.requests.memory: 1Gi}}}
member outgrows the node of its volume:
  {given: *member, live: *bound, edit: {StatefulSet/queue: {APP.resources.requests.memory: 16000Mi}}, objects: fit}
further member without a volume: {given: *member, live: *bound, edit: {StatefulSet/queue: {spec.replicas: 2}}, objects: storage}
replicas share a disk: {edit: &second {StatefulSet/db: {spec.replicas: 2}}, objects: storage}
replicas share a disk on one node: {given: {StatefulSet/db: {POD.nodeSelector: {kubernetes.io/hostname: n1}}}, edit: *second}
replicas share a file system: {given: {PersistentVolumeClaim/data: {spec.accessModes: [ReadWriteMany]}}, edit: *second}
second user of a disk:
  edit: {CronJob/report: {POD.volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}
  objects: storage

privileged agent:
  given: &baseline {Namespace/shop: {metadata.labels: {pod-security.kubernetes.io/enforce: baseline}}}
  edit: {DaemonSet/agent: {APP.securityContext.privileged: true}}
  objects: pod-security
plain agent: {given: *baseline, edit: {DaemonSet/agent: {APP.image: "agent:2"}}}
pods older than their quota:
  given: &capped {ResourceQuota/shop: {spec.hard: {limits.memory: 15Gi}}}
  edit: &release {Deployment/web: {APP.image: "web:2"}}
  objects: quota
pods whose limits are filled in:
  {given: *capped, live: {Pod/web-0: {spec.containers.0.resources.limits.memory: 1Gi}}, edit: *release}
claim grows beyond the quota:
  given: &stored {ResourceQuota/shop: {spec.hard: {requests.storage: 15Gi, services.loadbalancers: "0"}}}
  live: &used {ResourceQuota/shop: {status.used: {requests.storage: 10Gi}}}
  edit: {PersistentVolumeClaim/data: {spec.resources.requests.storage: 20Gi}}
  objects: quota
claim grows within the quota:
  {given: *stored, live: *used, edit: {PersistentVolumeClaim/data: {spec.resources.requests.storage: 15Gi}}}
load balancer beyond the quota:
  given: *stored
  edit: {Service/worker: {spec: {type: LoadBalancer, selector: {app: worker}, ports: [{port: 80}]}}}
  objects: quota
node port taken:
  given: &port {Service/unused: {spec.type: NodePort, spec.ports.0.nodePort: 30001}}
  edit: {Service/worker: {spec: {type: NodePort, selector: {app: worker}, ports: [{port: 80, nodePort: 30001}]}}}
  objects: name-clash
further node port: {given: *port, edit: {Service/unused: {spec.ports.0.name: a, spec.ports.+: {name: b, port: 81, nodePort: 30002}}}}
agent without its Secret: {edit: {DaemonSet/agent: {APP.envFrom: [{secretRef: {name: absent}}]}}, objects: needs}
agent below the LimitRange:
  given: {LimitRange/sizes: {spec.limits: [{type: Container, min: {cpu: 80m}}]}}
  edit: {DaemonSet/agent: {APP.resources.requests.cpu: 50m}}
  objects: limit-range
size that is no quantity: {edit: {PersistentVolumeClaim/data: {spec.resources.requests.storage: 20GB}}, objects: schema}

sidecar blinds the autoscaler:
  given: &unlimited {ResourceQuota/shop: null}
  edit: &sidecar {Deployment/worker: {POD.containers.+: {name: log, image: "log:1"}}}
  objects: count-overruled
sidecar gets a default request:
  given: {<<: *unlimited, LimitRange/sizes: {spec.limits: [{type: Container, defaultRequest: {cpu: 10m}}]}}
  edit: *sidecar
autoscaler without a request:
  given: {<<: *unlimited, Deployment/worker: {APP.resources.requests.memory: null}}
  edit:
    HorizontalPodAutoscaler/worker:
      spec.metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 80}}}]
  objects: count-overruled
memory in millibytes:
  edit: {Deployment/web: {APP.resources: {requests: {cpu: 100m}, limits: {memory: 512m}}}}
  objects: never-starts
empty tag: {edit: {Deployment/web: {APP.image: "example.com/web:"}}, objects: never-starts}
capitals in the repository: {edit: {Deployment/web: {APP.image: "ghcr.io/Acme/web:1"}}, objects: never-starts}
registry with a port, and a digest:
  edit: {Deployment/web: {APP.image: "example.com:5000/a/b_c:V1.2-rc@sha256:0123456789abcdef0123456789abcdef"}}
root under runAsNonRoot:
  edit: {Deployment/web: {POD.securityContext.runAsNonRoot: true, APP.securityContext.runAsUser: 0}}
  objects: never-starts
new app that is paused: {edit: {Deployment/blog: {spec.paused: true}}, objects: never-starts}
image that is never pulled: {edit: {Deployment/web: {APP.imagePullPolicy: Never}}, objects: never-starts}
two containers on one port:
  edit:
    Deployment/web:
      POD.containers.+: {name: b, image: "b:1", resources: {requests: {cpu: 10m}}, ports: [{containerPort: 8080}]}
  objects: never-starts
unsafe sysctl:
  edit: &sysctl {Deployment/web: {POD.securityContext.sysctls: [{name: net.core.somaxconn, value: "1024"}]}}
  objects: node-bound
release with its sysctl: {given: *sysctl, edit: *release}
readiness gate: {edit: {Deployment/web: {POD.readinessGates: [{conditionType: example.com/x}]}}, objects: node-bound}
owner of another cluster:
  edit: {ConfigMap/web: {metadata.ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: old, uid: "1"}]}}
  objects: provider
member with a long name: {edit: {StatefulSet/a-name-of-fifty-three-characters-that-no-pod-can-bear: {}}, objects: schema}

new Service selects nothing: {edit: {Service/blog: {spec: {selector: {app: blgo}, ports: [{port: 80}]}}}, objects: no-backend}
new app on its port:
  edit:
    Deployment/blog: &blog {APP.ports: [{containerPort: 8080}]}
    Service/blog: {spec: {selector: {app: blog}, ports: [{port: 80, targetPort: 8080}]}}
new app on another port:
  edit: {Deployment/blog: *blog, Service/blog: &astray {spec: {selector: {app: blog}, ports: [{port: 80, targetPort: 9000}]}}}
  objects: no-backend
new app on a port that a setting gives:
  edit: {Deployment/blog: {<<: *blog, APP.args: ["--listen=:9000"]}, Service/blog: *astray}
new app on a port that it only calls:
  edit: {Deployment/blog: {<<: *blog, APP.args: ["--peer=example.com:9000"]}, Service/blog: *astray}
  objects: no-backend
new app on a port name that it lacks:
  edit: {Deployment/blog: *blog, Service/blog: {spec: {selector: {app: blog}, ports: [{port: 80, targetPort: http}]}}}
  objects: no-backend
new route to no pods:
  given: {Deployment/unused: {spec.replicas: 0}}
  edit: {HTTPRoute/new: {spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: unused, port: 80}]}]}}}
  objects: no-backend
new probe on another port: {edit: {Deployment/web: {APP.readinessProbe.httpGet.port: 80}}, objects: no-backend}
new probe on a port that a setting gives:
  edit: {Deployment/web: {APP.readinessProbe.httpGet.port: 8081, APP.env.+: {name: ADMIN_PORT, value: "8081"}}}
call to another port: {edit: {ConfigMap/web: {data.API: "http://api:9090"}}, objects: no-backend}
call to any port of a headless Service: {edit: {Deployment/api: {APP.env.1.value: "db.shop.svc:5433"}}}
caller on the node's network: {edit: {Deployment/web: {POD.dnsPolicy: Default}}, objects: no-backend}
agent on the node's network: {edit: {DaemonSet/agent: {POD.dnsPolicy: Default}}}
pods leave the port that their policy opens:
  edit: &moved {Deployment/api: {APP.ports.0.containerPort: 9090}, Service/api: {spec.ports.0.targetPort: 9090}}
  objects: network-policy
policy follows the port: {edit: {<<: *moved, NetworkPolicy/api: {spec.ingress.0.ports.+: {port: 9090}}}}

another protocol: {edit: {Service/api: {spec.ports.0.protocol: UDP}}, objects: no-backend}
only local traffic: {edit: {Service/api: {spec.internalTrafficPolicy: Local}}, objects: no-backend}
no longer headless: {edit: {Service/db: {spec.clusterIP: null}}, objects: no-backend}
sessions become sticky: {edit: &sticky {Service/api: {spec.sessionAffinity: ClientIP}}}
sessions are no longer sticky: {given: *sticky, edit: {Service/api: {spec.sessionAffinity: null}}, objects: no-backend}
defaults spelt out:
  edit:
    Service/api: {spec.type: ClusterIP, spec.sessionAffinity: None, spec.internalTrafficPolicy: Cluster, spec.ports.0.protocol: TCP}
    HTTPRoute/old:
      spec.parentRefs.0: {name: edge, kind: Gateway, group: gateway.networking.k8s.io}
      spec.rules.0.matches: [{path: {type: PathPrefix, value: /}}]
      spec.rules.0.backendRefs.0.weight: 1
one of two paths made exact:
  given: &paths
    Ingress/web:
      spec.rules.0.http.paths.+: {path: /u, pathType: Prefix, backend: {service: {name: unused, port: {number: 80}}}}
  edit: {Ingress/web: {spec.rules.0.http.paths.1.pathType: Exact}}
  objects: no-backend
login taken off an entrance:
  given: {Ingress/web: {metadata.annotations: {nginx.ingress.kubernetes.io/auth-url: "https://login.example.com"}}}
  edit: {Ingress/web: {metadata.annotations: null}}
  objects: no-backend
DNS name given up:
  given: &record {Service/api: {metadata.annotations: &name {external-dns.alpha.kubernetes.io/hostname: api.example.com}}}
  edit: {Service/api: {metadata.annotations: null}}
  objects: no-backend
DNS name handed on: {given: *record, edit: {Service/api: {metadata.annotations: null}, Service/web: {metadata.annotations: *name}}}
match on a header: {edit: {HTTPRoute/old: {spec.rules.0.matches: [{headers: [{name: a, value: b}]}]}}, objects: no-backend}
further rule in front:
  edit:
    HTTPRoute/old:
      spec.rules:
        - {matches: [{method: POST}], backendRefs: [{name: unused, port: 80}]}
        - {backendRefs: [{name: web, port: 80}], timeouts: {request: 5s}}
any host becomes one: {edit: &host {HTTPRoute/old: {spec.hostnames: [old.example.com]}}, objects: no-backend}
further host: {given: *host, edit: {HTTPRoute/old: {spec.hostnames.+: www.example.com}}}
second route for a host:
  given: *host
  edit:
    HTTPRoute/new:
      spec: {parentRefs: [{name: edge}], hostnames: [old.example.com], rules: [{backendRefs: [{name: unused, port: 80}]}]}
  objects: host-taken
no backend keeps a weight: {edit: {HTTPRoute/old: {spec.rules.0.backendRefs.0.weight: 0}}, objects: no-backend}
listener for one host: {edit: {Gateway/edge: {spec.listeners.0.hostname: a.example.com}}, objects: no-backend}
listener of another protocol: {edit: {Gateway/edge: {spec.listeners.0.protocol: TCP}}, objects: no-backend}
Traefik rule for another host:
  given: &traefik
    IngressRoute/web:
      apiVersion: traefik.io/v1alpha1
      spec.routes: [{match: "Host(`a.example.com`)", services: [{name: web, port: 80}]}]
  edit: {IngressRoute/web: {spec.routes.0.match: "Host(`b.example.com`)"}}
  objects: no-backend
Traefik rule goes: {given: *traefik, edit: {IngressRoute/web: null}, objects: no-backend}
Traefik route renamed: {given: *traefik, edit: {IngressRoute/web: {metadata.name: front}}}
Istio route narrowed:
  given: &istio
    VirtualService/web: {apiVersion: networking.istio.io/v1, spec: {hosts: [web], http: [{route: [{destination: {host: web}}]}]}}
  edit: {VirtualService/web: {spec.http.0.match: [{uri: {prefix: /v2}}]}}
  objects: no-backend
Istio route tuned: {given: *istio, edit: {VirtualService/web: {spec.http.0.timeout: 5s, spec.http.0.retries.attempts: 2}}}

certificate loses a name:
  given: &certificate
    Certificate/web: {apiVersion: cert-manager.io/v1, spec: {secretName: tls, dnsNames: [shop.example.com]}}
  edit: {Certificate/web: {spec.dnsNames: [www.example.com]}}
  objects: still-used
certificate gains a name: {given: *certificate, edit: {Certificate/web: {spec.dnsNames.+: www.example.com}}}
members get other numbers: {edit: {StatefulSet/db: {spec.ordinals.start: 5}}, objects: still-used}
budget selects nothing: {edit: {PodDisruptionBudget/web: {spec.selector.matchLabels.app: wbe}}, objects: still-used}
policy selects nothing: {edit: {NetworkPolicy/api: {spec.podSelector.matchLabels.app: apii}}, objects: still-used}
pods leave their budget:
  given: &tiered
    Deployment/web: {spec.template.metadata.labels.tier: a}
    PodDisruptionBudget/web: {spec.selector.matchLabels: {tier: a}}
  edit: &retiered {Deployment/web: {spec.template.metadata.labels.tier: b}}
  objects: still-used
budget follows its pods: {given: *tiered, edit: {<<: *retiered, PodDisruptionBudget/web: {spec.selector.matchLabels.tier: b}}}
token taken from pods with rights: {edit: {Deployment/api: {POD.automountServiceAccountToken: false}}, objects: still-used}
token taken from pods without: {edit: {Deployment/web: {POD.automountServiceAccountToken: false}}}
endpoints of a Service go:
  given: {Service/legacy: {spec.ports: [{port: 80}]}, Endpoints/legacy: {subsets: [{addresses: [{ip: 192.0.2.1}]}]}}
  edit: {Endpoints/legacy: null}
  objects: still-used
the cluster's DNS is edited:
  given: {Namespace/kube-system: {}, ConfigMap/kube-system/coredns: {data.Corefile: a}}
  edit: {ConfigMap/kube-system/coredns: {data.Corefile: b}}
  objects: reaches-others
claim made read-only: {edit: {StatefulSet/db: {POD.volumes.0.persistentVolumeClaim.readOnly: true}}, objects: data}
next major PostgreSQL:
  given: &postgres {StatefulSet/db: {APP.image: "postgres:15.4"}}
  edit: {StatefulSet/db: {APP.image: "postgres:16.1"}}
  objects: data
next minor PostgreSQL: {given: *postgres, edit: {StatefulSet/db: {APP.image: "postgres:15.5"}}}
PostgreSQL client in a sidecar:
  given: {StatefulSet/db: {POD.containers.+: {name: backup, image: "postgres:15", resources: {requests: {cpu: 10m}}}}}
  edit: {StatefulSet/db: {POD.containers.1.image: "postgres:16"}}

listener no longer admits a route's host:
  given: *host
  edit: {Gateway/edge: {spec.listeners.0.hostname: "*.example.org"}}
  objects: no-backend provider
HTTPS listener goes:
  given: {Gateway/edge: {spec.listeners.+: {name: https, port: 443, protocol: HTTPS, hostname: a.example.com}}}
  edit: {Gateway/edge: {spec.listeners: [{name: http, port: 80, protocol: HTTP}]}}
  objects: no-backend
target port that the pods only call:
  given: {Deployment/web: {APP.env.+: {name: API_PORT, value: "80"}}}
  edit: {Service/web: {spec.ports.0.targetPort: null}}
  objects: no-backend
target port that comes with its setting:
  edit: {Deployment/web: {APP.env.+: {name: PORT, value: "9000"}}, Service/web: {spec.ports.0.targetPort: 9000}}
target port written as in an Ingress: {edit: {Service/web: {spec.ports.0.targetPort: {name: http}}}, objects: schema}
route for any host loses its path: {edit: {HTTPRoute/old: {spec.rules.0.matches: [{path: {value: /v2}}]}}, objects: no-backend}
one of two rules loses its weight:
  given: {HTTPRoute/old: {spec.rules.+: {matches: [{path: {value: /u}}], backendRefs: [{name: unused, port: 80}]}}}
  edit: {HTTPRoute/old: {spec.rules.1.backendRefs.0.weight: 0}}
  objects: no-backend
Istio rule hidden by a new first one:
  given: *istio
  edit: {VirtualService/web: {spec.http: [{directResponse: {status: 503}}, {route: [{destination: {host: web}}]}]}}
  objects: no-backend
Istio route for another host: {given: *istio, edit: {VirtualService/web: {spec.hosts: [wbe]}}, objects: no-backend}
load balancer without known pods gets another port:
  given: {Service/db-outside: {spec: {type: LoadBalancer, ports: [{port: 5432}]}}}
  edit: {Service/db-outside: {spec.ports.0.port: 5433}}
  objects: no-backend
Ingress leaves the default class:
  given: &classless
    IngressClass/nginx: {metadata.annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
    IngressClass/inner: {spec.controller: example.com/inner}
    Ingress/web: {spec.ingressClassName: null}
  edit: {Ingress/web: {spec.ingressClassName: inner}}
  objects: no-backend
Ingress names the default class: {given: *classless, edit: {Ingress/web: {spec.ingressClassName: nginx}}}
canary of an Ingress:
  edit:
    Ingress/canary:
      metadata.annotations: {nginx.ingress.kubernetes.io/canary: "true"}
      spec.ingressClassName: nginx
      spec.rules:
        - host: shop.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: unused, port: {number: 80}}}}]}
mistyped host in a database URL:
  given: &dsn {ConfigMap/web: {data.API: "postgres://db:5432/shop"}}
  edit: {ConfigMap/web: {data.API: "postgres://dbb:5432/shop"}}
  objects: no-backend
database leaves the cluster: {given: *dsn, edit: {ConfigMap/web: {data.API: "postgres://db.example.com:5432/shop"}}}
call to the implied port: {edit: {ConfigMap/web: {data.API: "http://api"}}, objects: no-backend}
Service for an operator's new pods:
  edit:
    Widget/pg: {spec.size: 2}
    Service/pg: {spec: {selector: {example.com/widget: pg}, ports: [{port: 5432}]}}
Service for one member:
  edit: {Service/db-0: {spec: {selector: {app: db, statefulset.kubernetes.io/pod-name: db-0}, ports: [{port: 5432}]}}}
webhook on a port that is not listed:
  edit:
    Deployment/blog: {APP.ports: [{containerPort: 8081, name: health}]}
    Service/blog: {spec: {selector: {app: blog}, ports: [{port: 443, targetPort: 9443}]}}
fields that a new chart version adds:
  edit: {Service/web: {spec.ports.0.appProtocol: http, spec.ipFamilies: [IPv4], spec.publishNotReadyAddresses: true}}

claim becomes a hook:
  edit: {PersistentVolumeClaim/data: {metadata.annotations: {helm.sh/hook: pre-upgrade}}}
  objects: replaced
claim is replaced at every sync:
  edit: {PersistentVolumeClaim/data: {metadata.annotations: {argocd.argoproj.io/sync-options: "Force=true,Replace=true"}}}
  objects: replaced
hook needs what comes after it:
  edit:
    Job/migrate: &hook {metadata.annotations: &first {argocd.argoproj.io/hook: PreSync}, APP.envFrom: [{configMapRef: {name: new}}]}
    ConfigMap/new: {data.a: b}
  objects: sync-stalls
hook needs another hook: {edit: {Job/migrate: *hook, ConfigMap/new: {data.a: b, metadata.annotations: *first}}}
hook needs what is there: {given: {ConfigMap/new: {data.a: b}}, edit: {Job/migrate: *hook, ConfigMap/new: {data.a: c}}}
image loses its tag: {edit: {Deployment/web: {APP.image: "example.com:5000/shop"}}, objects: version-changes}
autoscaler names a group that is gone:
  edit: {HorizontalPodAutoscaler/worker: {spec.scaleTargetRef.apiVersion: extensions/v1beta1}}
  objects: count-overruled
autoscaler of a DaemonSet:
  edit: {HorizontalPodAutoscaler/worker: {spec.scaleTargetRef: {apiVersion: apps/v1, kind: DaemonSet, name: agent}}}
  objects: count-overruled reaches-others

renamed app loses its patch:
  given: {Deployment/tools/wiki: {spec.replicas: 3, APP.env: [{name: DB, value: prod.example.com}]}}
  edit: {Deployment/tools/wiki: {metadata.name: docs, spec.replicas: 1, APP.env: null}}
  objects: copies-differ
renamed app keeps its settings:
  given: {Deployment/tools/wiki: {APP.env: [{name: SELF, value: wiki}]}}
  edit: {Deployment/tools/wiki: {metadata.name: docs, APP.image: "wiki:2", APP.env.0.value: docs}}
singleton renamed:
  given: &lone {Deployment/tools/wiki: {metadata.annotations: {evenkeel.dev/singleton: "true"}, spec.strategy.type: Recreate}}
  edit: {Deployment/tools/wiki: {metadata.name: docs}}
  objects: singleton
singleton gets a rolling update: {given: *lone, edit: {Deployment/tools/wiki: {spec.strategy: null}}, objects: singleton}
pods opt out of the mesh:
  given: {Namespace/shop: {metadata.labels.istio-injection: enabled}}
  edit: &out {Deployment/web: {spec.template.metadata.annotations: {sidecar.istio.io/inject: "false"}}}
  objects: not-injected
pods opt out where there is no mesh: {edit: *out}
pods lose their injector:
  given: {Deployment/web: {spec.template.metadata.annotations: {linkerd.io/inject: enabled}}}
  edit: {Deployment/web: {spec.template.metadata.annotations: null}}
  objects: not-injected
caller with a resolver of its own:
  edit: {Deployment/web: {POD.dnsPolicy: None, POD.dnsConfig: {nameservers: [192.0.2.53]}}}
  objects: no-backend
caller with a resolver on its node:
  edit: {Deployment/web: {POD.dnsPolicy: None, POD.dnsConfig: {nameservers: [192.0.2.53], searches: [shop.svc.cluster.local]}}}
mounted settings emptied:
  given: &mounted
    ConfigMap/old: {data.c: d}
    Deployment/worker: {POD.volumes: [{name: v, configMap: {name: old}}], APP.volumeMounts: [{name: v, mountPath: /etc/a}]}
  edit: {ConfigMap/old: {data: null}}
  objects: needs-key
one mounted setting goes: {given: *mounted, edit: {ConfigMap/old: {data.c: null}}}
variable goes and is still used:
  given: {Deployment/web: {APP.args: ["--mode=$(MODE)"]}}
  edit: {Deployment/web: {APP.env.0: {name: OTHER, value: a}}}
  objects: variable-unset
partner gets other labels:
  given: &its_near
    Deployment/unused: {spec.template.metadata.labels.tier: cache}
    Deployment/worker:
      POD.nodeSelector: {kubernetes.io/hostname: n1}
      POD.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {tier: cache}}}]
  edit: {Deployment/unused: {spec.template.metadata.labels.tier: null}}
  objects: followers
partner goes where its follower cannot:
  given: *its_near
  edit: &away {Deployment/unused: {POD.nodeSelector: {kubernetes.io/hostname: n2}}}
  objects: followers
partner goes where its follower is: {given: *its_near, edit: {Deployment/unused: {POD.nodeSelector: {kubernetes.io/hostname: n1}}}}
local Service leaves its caller's nodes:
  given:
    Service/unused: {spec.internalTrafficPolicy: Local}
    Deployment/worker: {APP.env: [{name: CACHE, value: "http://unused:80"}]}
  edit: *away
  objects: followers
pull secret taken from the same image:
  given: &pulls {Deployment/web: {POD.imagePullSecrets: [{name: db}]}}
  edit: {Deployment/web: {POD.imagePullSecrets: null}}
  objects: pull-secret
pull secret goes with its registry: {given: *pulls, edit: {Deployment/web: {POD.imagePullSecrets: null, APP.image: "web:2"}}}
older MySQL:
  given: &mysql {StatefulSet/db: {APP.image: "mysql:8.4.1", APP.args: [--datadir=/data/db]}}
  edit: {StatefulSet/db: {APP.image: "mysql:8.0.30"}}
  objects: data
newer MySQL: {given: *mysql, edit: {StatefulSet/db: {APP.image: "mysql:9.1"}}}
older patch of MySQL: {given: *mysql, edit: {StatefulSet/db: {APP.image: "mysql:8.4.0"}}}
another folder on the volume: {given: *mysql, edit: {StatefulSet/db: {APP.args: [--datadir=/data/new]}}, objects: data}
another user on the volume: {edit: {StatefulSet/db: {POD.securityContext: {runAsUser: 1234}}}, objects: data}
another user with a group for the volume: {edit: {StatefulSet/db: {POD.securityContext: {runAsUser: 1234, fsGroup: 1234}}}}
Istio route for a host that its Gateway lacks:
  given: &served
    Gateway/mesh-edge: {apiVersion: networking.istio.io/v1, spec.servers: [{hosts: ["./*.example.com"]}]}
  edit:
    VirtualService/new: &virtual
      apiVersion: networking.istio.io/v1
      spec: {hosts: [a.example.org], gateways: [mesh-edge], http: [{route: [{destination: {host: unused}}]}]}
  objects: api provider reaches-others
Istio route for a host of its Gateway:
  given: *served
  edit: {VirtualService/new: {<<: *virtual, spec.hosts: [a.example.com]}}
  objects: api reaches-others

cron job resumed without its Secret:
  given: {CronJob/report: {spec.suspend: true, APP.envFrom: [{secretRef: {name: gone}}]}}
  edit: &resumed {CronJob/report: {spec.suspend: false}}
  objects: needs
cron job resumed: {given: {CronJob/report: {spec.suspend: true}}, edit: *resumed}
paused rollout goes on without its Secret:
  given: {Deployment/web: {spec.paused: true, APP.envFrom: [{secretRef: {name: gone}}]}}
  edit: {Deployment/web: {spec.paused: null}}
  objects: needs
container with the served port goes:
  given:
    Deployment/unused:
      POD.containers.+: {name: proxy, image: "proxy:1", ports: [{containerPort: 80}], resources: {requests: {cpu: 10m}}}
  edit: {Deployment/unused: {POD.containers.1: null}}
  objects: no-backend
autoscaler measures a container that is not there:
  edit:
    HorizontalPodAutoscaler/worker:
      spec.metrics:
        - type: ContainerResource
          containerResource: {name: cpu, container: gone, target: {type: Utilization, averageUtilization: 50}}
  objects: count-overruled
renamed store gets another version:
  given: {StatefulSet/db: {APP.image: "postgres:15"}, Service/db: null, Deployment/api: {APP.env: null}}
  edit: {StatefulSet/db: {metadata.name: db16, APP.image: "postgres:16"}}
  objects: copies-differ
scratch mounted over data:
  edit: {StatefulSet/db: {POD.volumes.+: {name: e, emptyDir: {}}, APP.volumeMounts.+: {name: e, mountPath: /data/pg}}}
  objects: data
file that no longer parses:
  given: &files {ConfigMap/old: {data: {a.json: '{"a": 1}', b.yaml: "a: {{ b }} c"}}}
  edit: {ConfigMap/old: {data: {a.json: '{"a": 1,,', b.yaml: "a: {{ b }} c"}}}
  objects: bad-file
files that are templates: {given: *files, edit: {ConfigMap/old: {data: {a.json: '{"a": ${A}}', b.yaml: "a: {{ b }} d"}}}}
password taken for a certificate:
  edit: {Ingress/web: {spec.tls: [{hosts: [shop.example.com], secretName: db}]}}
  objects: needs-key
new route to pods that admit nobody:
  given: {NetworkPolicy/closed: {spec.podSelector.matchLabels: {app: unused}}}
  edit: {HTTPRoute/old: {spec.rules.0.backendRefs.0.name: unused}}
  objects: network-policy

operator's database loses members:
  given: &operated {Cluster/orders: {apiVersion: postgresql.cnpg.io/v1, spec: {instances: 3, imageName: "pg:16.1"}}}
  edit: {Cluster/orders: {spec.instances: 1}}
  objects: unknown-edit
operator's database gets a release: {given: *operated, edit: {Cluster/orders: {spec.imageName: "pg:16.2"}}}
certificate written over a password:
  given: &issued
    Issuer/own: {apiVersion: cert-manager.io/v1, spec.selfSigned: {}}
    Certificate/a: {apiVersion: cert-manager.io/v1, spec: {secretName: tls, issuerRef: {name: own}}}
  edit: {Certificate/a: {spec.secretName: db}}
  objects: overwrites
two certificates in one Secret:
  given: *issued
  edit: {Certificate/b: {apiVersion: cert-manager.io/v1, spec: {secretName: tls, issuerRef: {name: own}}}}
  objects: overwrites
certificate renamed: {given: *issued, edit: {Certificate/a: {metadata.name: b}}}
pods leave their subset:
  given: &subset
    Deployment/unused: {spec.template.metadata.labels.version: v1}
    DestinationRule/unused:
      {apiVersion: networking.istio.io/v1, spec: {host: unused, subsets: [{name: stable, labels: {version: v1}}]}}
    VirtualService/unused:
      apiVersion: networking.istio.io/v1
      spec: {hosts: [unused], http: [{route: [{destination: {host: unused, subset: stable}}]}]}
  edit: {Deployment/unused: {spec.template.metadata.labels.version: v2}}
  objects: provider
pods of a subset get a release: {given: *subset, edit: {Deployment/unused: {APP.image: "unused:2"}}}
offered settings get another hash:
  given: {ConfigMap/shared-h5f7k8m2t4: &offered {data.a: b, metadata.annotations: {example.com/replicate-to: tools}}}
  edit: {ConfigMap/shared-h5f7k8m2t4: null, ConfigMap/shared-bbf7k8m2t4: {<<: *offered, data.a: c}}
budget renamed: {edit: {PodDisruptionBudget/web: {metadata.name: front}}}
policy renamed: {edit: {NetworkPolicy/api: {metadata.name: back}}}
binding renamed: {edit: {RoleBinding/api: {metadata.name: back}}}
autoscaler renamed: {edit: {HorizontalPodAutoscaler/worker: {metadata.name: jobs}}}
binding renamed with another role:
  edit: {RoleBinding/api: {metadata.name: back, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}}
  objects: still-used
block claim is mounted as a file system:
  given: &raw_disk
    PersistentVolumeClaim/raw: {spec: {volumeMode: Block, accessModes: [ReadWriteMany], volumeName: raw}}
  live: &is_bound {PersistentVolume/raw: {metadata.namespace: null, spec.csi.driver: disk.example.com}}
  edit:
    Deployment/unused:
      POD.volumes: [{name: raw, persistentVolumeClaim: {claimName: raw}}]
      APP.volumeMounts: [{name: raw, mountPath: /raw}]
  objects: never-starts
block claim is used as a device:
  given: *raw_disk
  live: *is_bound
  edit:
    Deployment/unused:
      POD.volumes: [{name: raw, persistentVolumeClaim: {claimName: raw}}]
      APP.volumeDevices: [{name: raw, devicePath: /dev/raw}]
cloud resource gets another region:
  given: {Instance/db: {apiVersion: rds.example.com/v1, spec.forProvider.region: east}}
  edit: {Instance/db: {spec.forProvider.region: west}}
  objects: unknown-edit
plugin is switched off outside its spec:
  given: {KongPlugin/login: {apiVersion: configuration.konghq.com/v1, plugin: key-auth}}
  edit: {KongPlugin/login: {disabled: true}}
  objects: unknown-edit
operator's database is put to sleep:
  given: *operated
  edit: {Cluster/orders: {metadata.annotations: {cnpg.io/hibernation: "on"}}}
  objects: unknown-edit
entrance redirects every request:
  edit: {Ingress/web: {metadata.annotations: {nginx.ingress.kubernetes.io/permanent-redirect: "https://example.org"}}}
  objects: unknown-edit
entrance loses its middleware:
  given: {Ingress/web: {metadata.annotations: {traefik.ingress.kubernetes.io/router.middlewares: shop-login@kubernetescrd}}}
  edit: {Ingress/web: {metadata.annotations: null}}
  objects: no-backend
entrance stops renewing its certificate:
  given: {Ingress/web: {metadata.annotations: {kubernetes.io/tls-acme: "true"}}}
  edit: {Ingress/web: {metadata.annotations: null}}
  objects: unknown-edit
entrance waits longer: {edit: {Ingress/web: {metadata.annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: "90"}}}}
team's own annotation:
  given: {Ingress/web: {metadata.annotations: {acme.example/owner: a}}}
  edit: {Ingress/web: {metadata.annotations: {acme.example/owner: b}}}
Service leaves a private network:
  given: {Service/api: {metadata.annotations: {tailscale.com/expose: "true"}}}
  edit: {Service/api: {metadata.annotations: null}}
  objects: unknown-edit
pods get a runtime: {edit: &dapr {Deployment/web: {spec.template.metadata.annotations: {dapr.io/enabled: "true"}}}}
pods lose their runtime:
  given: *dapr
  edit: {Deployment/web: {spec.template.metadata.annotations: {dapr.io/enabled: "false"}}}
  objects: unknown-edit
middleware admits fewer:
  given: &allowing {Middleware/a: {apiVersion: traefik.io/v1alpha1, spec.ipAllowList.sourceRange: [10.0.0.0/8]}}
  edit: {Middleware/a: {spec.ipAllowList.sourceRange: [192.0.2.0/24]}}
  objects: still-used
middleware admits more: {given: *allowing, edit: {Middleware/a: {spec.ipAllowList.sourceRange.+: 192.0.2.0/24}}}
store leads to another vault:
  given: {SecretStore/a: {apiVersion: external-secrets.io/v1, spec.provider.vault.server: "https://a.example.com"}}
  edit: {SecretStore/a: {spec.provider.vault.server: "https://b.example.com"}}
  objects: still-used
route gets a login:
  edit: &login
    SecurityPolicy/a:
      apiVersion: gateway.envoyproxy.io/v1alpha1
      spec.targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: old}]
      spec.authorization.defaultAction: Deny
  objects: api reaches-others
route loses its login: {given: *login, edit: {SecurityPolicy/a: null}, objects: still-used}
Gateway gets a policy of an unknown kind:
  edit: {Widget/two: {spec.targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]}}
  objects: reaches-others
volume would be deleted with its claim:
  given:
    PersistentVolume/files:
      metadata.namespace: null
      spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: a}}
  edit: {PersistentVolume/files: {spec.persistentVolumeReclaimPolicy: Delete}}
  objects: still-used
endpoints are emptied:
  given: {Endpoints/outside: {subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}}
  edit: {Endpoints/outside: {subsets: null}}
  objects: still-used
called app may idle at no pods:
  given: &scaled
    ScaledObject/web: {apiVersion: keda.sh/v1alpha1, spec: {scaleTargetRef: {name: web}, minReplicaCount: 2, maxReplicaCount: 4}}
  edit: {ScaledObject/web: {spec.minReplicaCount: 0}}
  objects: no-backend
called app gets an idle count: {given: *scaled, edit: {ScaledObject/web: {spec.idleReplicaCount: 0}}, objects: no-backend}
uncalled app may idle at no pods:
  given: *scaled
  edit: {ScaledObject/unused: {apiVersion: keda.sh/v1alpha1, spec: {scaleTargetRef: {name: unused}, maxReplicaCount: 4}}}
node agent goes: {edit: {DaemonSet/agent: null}, objects: controller}
the cluster's DNS goes:
  given: {Namespace/kube-system: {}, Deployment/kube-system/coredns: {}}
  edit: {Deployment/kube-system/coredns: null}
  objects: controller
operator's container gets another argument:
  given: {Widget/one: {spec.containers: [{name: a, image: "a:1"}]}}
  edit: {Widget/one: {spec.containers.0.args: [--verbose]}}
Gateway waits longer for clients:
  given: &clients
    ClientTrafficPolicy/a:
      apiVersion: gateway.envoyproxy.io/v1alpha1
      spec.targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  edit: {ClientTrafficPolicy/a: {spec.timeout.http.idleTimeout: 5m}}
Gateway expects the PROXY protocol:
  given: *clients
  edit: {ClientTrafficPolicy/a: {spec.enableProxyProtocol: true}}
  objects: reaches-others still-used
whole mesh gets strict:
  given:
    Namespace/istio-system: {}
    PeerAuthentication/istio-system/default: {apiVersion: security.istio.io/v1, spec.mtls.mode: PERMISSIVE}
  edit: {PeerAuthentication/istio-system/default: {spec.mtls.mode: STRICT}}
  objects: reaches-others
unknown kind for all nodes:
  edit: {MachineConfig/workers: {apiVersion: machineconfiguration.openshift.io/v1, metadata.namespace: null}}
  objects: api unknown-edit
program listens on another port:
  given: {Deployment/api: {APP.args: [--port=8080]}}
  edit: {Deployment/api: {APP.args: [--port=9090]}}
  objects: no-backend
program's settings name another port:
  given: {ConfigMap/old: {data.PORT: "8080"}, Deployment/api: {APP.envFrom: [{configMapRef: {name: old}}]}}
  edit: {ConfigMap/old: {data.PORT: "9090"}}
  objects: no-backend
program stops naming its default port: {given: {Deployment/api: {APP.args: [--port=8080]}}, edit: {Deployment/api: {APP.args: null}}}
claim gets a time to live: {edit: {PersistentVolumeClaim/data: {metadata.labels: {cleanup.kyverno.io/ttl: 1h}}}, objects: unknown-edit}
Service is no longer exported:
  given: {ServiceExport/api: {apiVersion: multicluster.x-k8s.io/v1alpha1}}
  edit: {ServiceExport/api: null}
  objects: still-used
Rollout takes another's Service:
  given:
    Rollout/blog:
      apiVersion: argoproj.io/v1alpha1
      spec.selector.matchLabels.app: blog
      spec.template: {metadata: {labels: {app: blog}}, spec: {containers: [{name: blog, image: "blog:1"}]}}
  edit: {Rollout/blog: {spec.strategy.blueGreen.activeService: api}}
  objects: still-used
middleware without its users:
  given: *allowing
  edit: {Middleware/b: {apiVersion: traefik.io/v1alpha1, spec.basicAuth.secret: absent}}
  objects: provider
