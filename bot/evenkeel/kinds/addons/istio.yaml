title: Istio
kinds:
  VirtualService.networking.istio.io:
    routes:
      backends:
        - spec.http.route.destination.host
        - spec.http.mirror.host
        - spec.http.mirrors.destination.host
        - spec.tcp.route.destination.host
        - spec.tls.route.destination.host
      hosts: spec.hosts
      entrance: false
      parents: spec.gateways
      inner_parents: [mesh]
      weighted: [spec.http.route, spec.tcp.route, spec.tls.route]
      default_weight: 0
    needs: {spec.http.delegate: VirtualService}
    guards:
      but:
        - spec.http.route
        - spec.tcp.route
        - spec.tls.route
        - spec.http.name
        - spec.http.timeout
        - spec.http.retries
        - spec.http.headers
        - spec.http.mirrorPercentage
        - spec.http.corsPolicy
    steers_calls: true
    prune: safe
    read: calls and exposure
    keep: [spec.http.route.destination, spec.tcp.route.destination, spec.tls.route.destination]
  DestinationRule.networking.istio.io:
    serves: {spec.host: Service}
    guards: {fields: [spec.host, spec.exportTo, spec.trafficPolicy.tls, spec.trafficPolicy.portLevelSettings]}
    steers_calls: true
    prune: safe
    read: bindings, autoscalers and monitors that stay behind
  Gateway.networking.istio.io:
    stays: true
    guards: {but: [spec.servers.name, spec.servers.port.name]}
    read: keys, stores, issuers and Gateways
    keep: spec.servers.hosts
  ServiceEntry.networking.istio.io: {guards: {}, prune: safe}
  Sidecar.networking.istio.io:
    selects: &workloads {selector: spec.workloadSelector.labels, plain: true, when_absent: all}
    prune: safe
  EnvoyFilter.networking.istio.io: {selects: *workloads}
  AuthorizationPolicy.security.istio.io: &policy
    selects: &pods {selector: spec.selector, when_absent: all}
    prune: safe
    read: network policies
  PeerAuthentication.security.istio.io: *policy
  RequestAuthentication.security.istio.io: {selects: *pods, prune: safe}
fields:
  credentialName: {needs: Secret, moves: true}
