title: Gateway API
kinds:
  HTTPRoute.gateway.networking.k8s.io:
    <<: &filtered
      prune: safe
      read: calls and exposure
      whole: true
      omit: [spec.rules.filters, spec.rules.matches, spec.rules.backendRefs.filters]
      guards: &guards
        but:
          - spec.rules.name
          - spec.rules.timeouts
          - spec.rules.retry
          - spec.rules.filters.requestHeaderModifier
          - spec.rules.filters.responseHeaderModifier
        may_add: [spec.rules, spec.rules.filters, spec.rules.sessionPersistence]
        entries_by: spec.rules.matches.path.value
        defaults:
          spec.parentRefs.group: gateway.networking.k8s.io
          spec.parentRefs.kind: Gateway
          spec.rules.matches: [{}]
          spec.rules.matches.path.type: PathPrefix
          spec.rules.matches.path.value: /
    routes:
      <<: &attached {parents: spec.parentRefs, inner_parents: [Service], weighted: spec.rules.backendRefs}
      hosts: spec.hostnames
      backends:
        - spec.rules.backendRefs
        - spec.rules.filters.requestMirror.backendRef
        - spec.rules.filters.externalAuth.backendRef
        - spec.rules.backendRefs.filters.requestMirror.backendRef
        - spec.rules.backendRefs.filters.externalAuth.backendRef
  GRPCRoute.gateway.networking.k8s.io:
    <<: *filtered
    routes:
      <<: *attached
      hosts: spec.hostnames
      backends:
        - spec.rules.backendRefs
        - spec.rules.filters.requestMirror.backendRef
        - spec.rules.backendRefs.filters.requestMirror.backendRef
  TLSRoute.gateway.networking.k8s.io:
    <<: &plain {prune: safe, read: calls and exposure, keep: spec, guards: *guards}
    routes: {<<: *attached, backends: spec.rules.backendRefs, hosts: spec.hostnames}
  TCPRoute.gateway.networking.k8s.io: &stream
    <<: *plain
    routes: {<<: *attached, backends: spec.rules.backendRefs}
  UDPRoute.gateway.networking.k8s.io: *stream
  Gateway.gateway.networking.k8s.io:
    ready: {condition: Programmed}
    stays: true
    guards:
      but:
        - spec.listeners.name
        - spec.listeners.allowedRoutes
        - spec.listeners.tls.certificateRefs
        - spec.infrastructure.labels
      defaults: {spec.listeners.tls.mode: Terminate}
    read: keys, stores, issuers and Gateways
    keep: [spec.listeners.name, spec.listeners.hostname, spec.listeners.allowedRoutes, status.addresses]
  GatewayClass.gateway.networking.k8s.io: {scope: Cluster, ready: {condition: Accepted}}
  ReferenceGrant.gateway.networking.k8s.io: {guards: {}, prune: safe}
  BackendTLSPolicy.gateway.networking.k8s.io: {guards: {}, prune: safe}
fields:
  parentRefs: {needs: Gateway}
  gatewayClassName: {needs: GatewayClass}
  certificateRefs: {needs: Secret, moves: true}
  backendRef: {needs: Service}
  backendRefs: {needs: Service}
