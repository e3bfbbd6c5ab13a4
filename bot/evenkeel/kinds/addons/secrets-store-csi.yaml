title: Secrets Store CSI Driver
kinds:
  SecretProviderClass.secrets-store.csi.x-k8s.io:
    guards: {fields: [spec.provider, spec.secretObjects], may_add: spec.secretObjects}
    prune: safe
fields:
  secretProviderClass: {needs: SecretProviderClass, moves: true}
