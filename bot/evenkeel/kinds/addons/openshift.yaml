title: OpenShift
kinds:
  Route.route.openshift.io:
    routes: {backends: [spec.to, spec.alternateBackends], hosts: spec.host}
    guards: {but: [spec.tls.certificate, spec.tls.key], defaults: {spec.wildcardPolicy: None}}
    prune: safe
    read: calls and exposure
    whole: true
    omit: [spec.tls, spec.httpHeaders]
  # Listed for its scope, which is not that of Karpenter's NodePool.
  NodePool.hypershift.openshift.io: {}
fields:
  externalCertificate: {needs: Secret, moves: true}
