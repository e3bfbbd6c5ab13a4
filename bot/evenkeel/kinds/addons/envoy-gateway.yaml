title: Envoy Gateway
kinds:
  SecurityPolicy.gateway.envoyproxy.io: {guards: {but: spec.cors}, prune: safe}
  BackendTrafficPolicy.gateway.envoyproxy.io: {prune: safe}
  HTTPRouteFilter.gateway.envoyproxy.io: {guards: {}, prune: safe}
