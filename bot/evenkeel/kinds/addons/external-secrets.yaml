title: External Secrets
kinds:
  ExternalSecret.external-secrets.io:
    produces: spec.target.name
    guards: {fields: spec.target.creationPolicy, defaults: {spec.target.creationPolicy: Owner}}
    prune: safe
    read: &read keys, stores, issuers and Gateways
  SecretStore.external-secrets.io: {prune: safe, read: *read, keep: spec.conditions}
  ClusterSecretStore.external-secrets.io: {scope: Cluster, stays: true, read: *read, keep: spec.conditions}
fields:
  secretStoreRef: {needs: SecretStore, moves: true}
  storeRef: {needs: SecretStore, moves: true}
