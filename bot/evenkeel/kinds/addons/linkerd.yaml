title: Linkerd
kinds:
  HTTPRoute.policy.linkerd.io:
    routes:
      backends:
        - spec.rules.backendRefs
        - spec.rules.filters.requestMirror.backendRef
        - spec.rules.backendRefs.filters.requestMirror.backendRef
      hosts: spec.hostnames
      entrance: false
    prune: safe
  Server.policy.linkerd.io: {selects: {selector: spec.podSelector}, prune: safe}
  ServerAuthorization.policy.linkerd.io: {guards: {}, prune: safe}
  # It has no selector. Its target may be a whole namespace, so it is taken to apply to every pod there.
  AuthorizationPolicy.policy.linkerd.io: {selects: {when_absent: all}, prune: safe}
  ServiceProfile.linkerd.io: {prune: safe}
