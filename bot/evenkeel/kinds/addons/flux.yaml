title: Flux
kinds:
  HelmRelease.helm.toolkit.fluxcd.io:
    workload: true
    compare: [spec.suspend, spec.values, spec.valuesFrom]
    read: room, budgets and drift
    whole: true
    omit: [spec.values, spec.postRenderers]
  Kustomization.kustomize.toolkit.fluxcd.io:
    sync: true
    read: &read hubs and generated Applications
    keep:
      - spec.path
      - spec.sourceRef
      - spec.prune
      - spec.suspend
      - spec.deletionPolicy
      - spec.kubeConfig
      - spec.serviceAccountName
      - status.conditions.reason
  HelmRepository.source.toolkit.fluxcd.io: {prune: safe}
  GitRepository.source.toolkit.fluxcd.io: {prune: safe, read: *read, keep: [spec.url, spec.ref, spec.suspend]}
  OCIRepository.source.toolkit.fluxcd.io: {prune: safe}
  HelmChart.source.toolkit.fluxcd.io: {prune: safe}
  Bucket.source.toolkit.fluxcd.io: {prune: safe}
  ImageRepository.image.toolkit.fluxcd.io: {prune: safe}
  ImagePolicy.image.toolkit.fluxcd.io: {prune: safe}
  ImageUpdateAutomation.image.toolkit.fluxcd.io: {prune: safe}
  Receiver.notification.toolkit.fluxcd.io: {prune: safe}
  Alert.notification.toolkit.fluxcd.io: {prune: safe}
  Provider.notification.toolkit.fluxcd.io: {prune: safe}
fields:
  dependsOn: {needs: ""}
