title: External Secrets
kinds:
  ExternalSecret.external-secrets.io:
    produces: spec.target.name
    guards: {fields: spec.target.creationPolicy, defaults: {spec.target.creationPolicy: Owner}}
    prune: safe
    read: &read keys, stores, issuers and Gateways
  SecretStore.external-secrets.io:
    <<: &store {guards: {but: [spec.refreshInterval, spec.retrySettings]}, read: *read, keep: spec.conditions}
    prune: safe
  ClusterSecretStore.external-secrets.io: {<<: *store, scope: Cluster, stays: true}
fields:
  secretStoreRef: {needs: SecretStore, moves: true}
  storeRef: {needs: SecretStore, moves: true}
