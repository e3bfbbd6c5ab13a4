# In the form of commits.yaml. `moves` goes with the worker, and both clusters have `stays`. `east` edits what the
# source has, `west` what the target has already, and `copy` what arrives there.
the same entrance:
  moves: &served
    Service/worker: &service {spec: {selector: {app: worker}, ports: [{port: 80}]}}
    Ingress/worker:
      spec.ingressClassName: nginx
      spec.rules:
        - host: worker.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: worker, port: {number: 80}}}}]}
entrance without its client certificates:
  moves: *served
  east: {Ingress/worker: {metadata.annotations: {nginx.ingress.kubernetes.io/auth-tls-verify-client: "on"}}}
  copy: &bare {Ingress/worker: {metadata.annotations: null}}
  objects: copies-differ
entrance without its team's note:
  moves: *served
  east: {Ingress/worker: {metadata.annotations: {acme.example/owner: a}}}
  copy: *bare
entrance in the target's own subnets:
  moves: *served
  east: {Ingress/worker: {metadata.annotations: {alb.ingress.kubernetes.io/subnets: a}}}
  copy: {Ingress/worker: {metadata.annotations: {alb.ingress.kubernetes.io/subnets: b}}}
entrance that redirects:
  moves: *served
  copy: {Ingress/worker: {metadata.annotations: {nginx.ingress.kubernetes.io/permanent-redirect: "https://example.org"}}}
  objects: copies-differ
entrance without TLS:
  moves: *served
  east: &tls {Ingress/worker: {spec.tls: [{hosts: [worker.example.com]}]}}
  copy: {Ingress/worker: {spec.tls: null}}
  objects: field-dropped
entrance that gains TLS: {moves: *served, copy: *tls}
route whose policy loses its login:
  moves:
    Service/worker: *service
    HTTPRoute/worker:
      spec: {parentRefs: [{name: edge}], hostnames: [worker.example.com], rules: [{backendRefs: [{name: worker, port: 80}]}]}
    SecurityPolicy/login:
      apiVersion: gateway.envoyproxy.io/v1alpha1
      spec.targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: worker}]
      spec.jwt.providers: [{name: a}]
  copy: {SecurityPolicy/login: {spec.jwt: null}}
  objects: field-dropped
store that leads to another vault:
  moves: &reads
    ExternalSecret/token: {apiVersion: external-secrets.io/v1, spec.secretStoreRef: {name: vault, kind: ClusterSecretStore}}
    Deployment/worker: {APP.envFrom: [{secretRef: {name: token}}]}
  stays: &store
    ClusterSecretStore/vault:
      apiVersion: external-secrets.io/v1
      metadata.namespace: null
      spec.provider.vault: {path: prod, auth: {kubernetes: {mountPath: a}}}
  west: {ClusterSecretStore/vault: {spec.provider.vault.path: test}}
  objects: namesake-differs
store with the target's own login:
  moves: *reads
  stays: *store
  west: {ClusterSecretStore/vault: {spec.provider.vault.auth.kubernetes.mountPath: b}}
mounted secrets of another vault:
  moves:
    Deployment/worker:
      POD.volumes: [{name: keys, csi: {driver: secrets-store.csi.k8s.io, volumeAttributes: {secretProviderClass: keys}}}]
  stays:
    CSIDriver/secrets-store.csi.k8s.io: {apiVersion: storage.k8s.io/v1, metadata.namespace: null}
    SecretProviderClass/keys:
      apiVersion: secrets-store.csi.x-k8s.io/v1
      metadata.namespace: shop
      spec.parameters.keyvaultName: prod
  west: {SecretProviderClass/keys: {spec.parameters.keyvaultName: test}}
  objects: namesake-differs
entrance whose class is another controller's:
  moves: *served
  east: {Ingress/worker: {metadata.annotations: {nginx.ingress.kubernetes.io/auth-url: "https://login.example.com"}}}
  west: &traefik {IngressClass/nginx: {spec.controller: traefik.io/ingress-controller}}
  objects: copies-differ
plain entrance under another controller: {moves: *served, west: *traefik}
binding that goes along:
  moves: &bound
    Deployment/worker: {POD.serviceAccountName: worker}
    ServiceAccount/worker: {}
    RoleBinding/worker:
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: api}
      subjects: [{kind: ServiceAccount, name: worker, namespace: shop}]
binding that names another namespace there:
  moves: *bound
  copy: {RoleBinding/worker: {subjects.0.namespace: tools}}
  objects: left-behind
Gateway with the same login:
  moves: &routed
    Service/worker: *service
    HTTPRoute/worker:
      spec: {parentRefs: [{name: edge}], hostnames: [worker.example.com], rules: [{backendRefs: [{name: worker, port: 80}]}]}
  stays: &login
    SecurityPolicy/login:
      apiVersion: gateway.envoyproxy.io/v1alpha1
      spec: {targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}], oidc: {clientID: a}}
Gateway without its login: {moves: *routed, stays: *login, west: {SecurityPolicy/login: null}, objects: left-behind}
Traefik rule for the target's own host:
  moves: &matched
    Service/worker: *service
    IngressRoute/worker:
      apiVersion: traefik.io/v1alpha1
      spec.routes: [{match: "Host(`a`) && PathPrefix(`/`)", kind: Rule, services: [{name: worker, port: 80}]}]
  copy: {IngressRoute/worker: {spec.routes.0.match: "Host(`b`) && PathPrefix(`/`)"}}
Traefik rule for another path:
  moves: *matched
  copy: {IngressRoute/worker: {spec.routes.0.match: "Host(`a`) && PathPrefix(`/v2`)"}}
  objects: copies-differ
Istio route for another path:
  moves:
    Service/worker: *service
    VirtualService/worker:
      apiVersion: networking.istio.io/v1
      spec: {hosts: [worker], http: [{match: [{uri: {prefix: /}}], route: [{destination: {host: worker}}]}]}
  copy: {VirtualService/worker: {spec.http.0.match.0.uri.prefix: /v2}}
  objects: copies-differ
route that ends TLS elsewhere:
  moves:
    Service/worker: *service
    Route/worker:
      apiVersion: route.openshift.io/v1
      spec: {host: worker.example.com, to: {kind: Service, name: worker}, tls: {termination: passthrough}}
  copy: {Route/worker: {spec.tls.termination: edge}}
  objects: copies-differ
policy that allows less there:
  moves:
    CiliumNetworkPolicy/worker:
      apiVersion: cilium.io/v2
      spec: {endpointSelector: {matchLabels: {app: worker}}, egress: [{toEntities: [world]}]}
  copy: {CiliumNetworkPolicy/worker: {spec.egress.0.toEntities: [host]}}
  objects: copies-differ
label that the pods read:
  moves:
    Deployment/worker:
      spec.template.metadata.labels.queue: eu
      APP.env: [{name: QUEUE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['queue']"}}}]
  copy: {Deployment/worker: {spec.template.metadata.labels.queue: us}}
  objects: copies-differ
role in a cloud that is not known:
  moves:
    ServiceAccount/worker: {metadata.annotations: {cloud.example.org/role-name: reader}}
    Deployment/worker: {POD.serviceAccountName: worker}
  objects: identity
companion of another kind that admits other callers:
  moves: {ConfigMap/gate: {data.a: b}, Deployment/worker: {APP.envFrom: [{configMapRef: {name: gate}}]}}
  copy: {ConfigMap/gate: {metadata.annotations: {acme.example/source-ranges: 0.0.0.0/0}}}
  objects: copies-differ
