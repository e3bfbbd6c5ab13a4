title: Envoy Gateway
kinds:
  SecurityPolicy.gateway.envoyproxy.io: {guards: {but: spec.cors}, prune: safe}
  BackendTrafficPolicy.gateway.envoyproxy.io: {prune: safe}
  HTTPRouteFilter.gateway.envoyproxy.io: {guards: {but: spec.directResponse.body}, prune: safe}
  ClientTrafficPolicy.gateway.envoyproxy.io:
    guards: {fields: [spec.tls, spec.enableProxyProtocol, spec.proxyProtocol, spec.clientIPDetection, spec.path]}
    prune: safe
