title: Traefik
kinds:
  IngressRoute.traefik.io: &route
    # Its hosts are inside `match`, which may also hold a header's secret value.
    routes: {backends: spec.routes.services, weighted: spec.routes.services}
    needs: {spec.tls.options: TLSOption}
    guards: {but: spec.tls.secretName, may_add: spec.routes.middlewares, defaults: {spec.routes.kind: Rule}}
    prune: safe
    read: calls and exposure
  IngressRouteTCP.traefik.io: *route
  IngressRouteUDP.traefik.io: &datagrams {<<: *route, needs: {}}
  TraefikService.traefik.io:
    routes:
      backends: [spec.weighted.services, spec.mirroring, spec.mirroring.mirrors, spec.highestRandomWeight.services]
      weighted: spec.weighted.services
    prune: safe
    read: calls and exposure
  Middleware.traefik.io: &middleware
    guards: {but: [spec.headers, spec.compress, spec.buffering, spec.retry, spec.rateLimit, spec.inFlightReq]}
    prune: safe
  # The group before Traefik 3.
  IngressRoute.traefik.containo.us: *route
  IngressRouteTCP.traefik.containo.us: *route
  IngressRouteUDP.traefik.containo.us: *datagrams
  TraefikService.traefik.containo.us:
    routes:
      backends: [spec.weighted.services, spec.mirroring, spec.mirroring.mirrors]
      weighted: spec.weighted.services
    prune: safe
    read: calls and exposure
  Middleware.traefik.containo.us: *middleware
fields:
  middlewares: {needs: Middleware, moves: true}
  users: {needs: Secret}
