title: Vault's secret operators
kinds:
  VaultStaticSecret.secrets.hashicorp.com: {produces: spec.destination.name, prune: safe}
  VaultDynamicSecret.secrets.hashicorp.com: {produces: spec.destination.name, prune: safe}
  VaultAuth.secrets.hashicorp.com: {guards: {}, prune: safe}
  VaultSecret.ricoberger.de: {produces: metadata.name, prune: safe}
