title: cert-manager
kinds:
  Certificate.cert-manager.io:
    produces: spec.secretName
    guards:
      fields: [spec.dnsNames, spec.ipAddresses, spec.issuerRef.name]
      may_add: [spec.dnsNames, spec.ipAddresses]
    prune: safe
    read: &read keys, stores, issuers and Gateways
  Issuer.cert-manager.io: {guards: &issues {but: spec.acme.email}, prune: safe, read: *read}
  ClusterIssuer.cert-manager.io: {scope: Cluster, guards: *issues, stays: true, read: *read}
annotations:
  cert-manager.io/issuer: {needs: Issuer, moves: true}
  cert-manager.io/cluster-issuer: {needs: ClusterIssuer}
  cert-manager.io/inject-ca-from: {needs: Certificate}
  cert-manager.io/inject-ca-from-secret: {needs: Secret}
fields:
  issuerRef: {needs: Issuer, moves: true}
