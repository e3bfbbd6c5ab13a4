title: Envoy Gateway
kinds:
  SecurityPolicy.gateway.envoyproxy.io: {guards: {but: spec.cors}, prune: safe}
  BackendTrafficPolicy.gateway.envoyproxy.io:
    guards: {fields: [spec.faultInjection, spec.healthCheck, spec.proxyProtocol]}
    prune: safe
  HTTPRouteFilter.gateway.envoyproxy.io: {guards: {but: spec.directResponse.body}, prune: safe}
  ClientTrafficPolicy.gateway.envoyproxy.io:
    guards: {fields: [spec.tls, spec.enableProxyProtocol, spec.proxyProtocol, spec.clientIPDetection, spec.path]}
    prune: safe
