title: Argo CD
kinds:
  Application.argoproj.io:
    sync: true
    read: hubs and generated Applications
    keep:
      - spec.project
      - spec.destination
      - spec.syncPolicy
      - spec.source.repoURL
      - spec.source.path
      - spec.source.targetRevision
      - spec.source.chart
      - spec.source.ref
      - spec.source.plugin.name
      - spec.source.helm.releaseName
      - spec.source.helm.valueFiles
      - spec.source.directory.recurse
      - spec.source.kustomize.namespace
      - spec.sources.repoURL
      - spec.sources.path
      - spec.sources.targetRevision
      - spec.sources.chart
      - spec.sources.ref
      - spec.sources.plugin.name
      - spec.sources.helm.releaseName
      - spec.sources.helm.valueFiles
      - spec.sources.directory.recurse
      - spec.sources.kustomize.namespace
  AppProject.argoproj.io:
    # `argo-project` asks where a project no longer allows one of its Applications.
    guards: {fields: [spec.syncWindows, spec.signatureKeys, spec.destinationServiceAccounts]}
  ApplicationSet.argoproj.io:
    sync: true
    read: hubs and generated Applications
    keep:
      - spec.goTemplate
      - spec.syncPolicy
      - spec.generators.git.repoURL
      - spec.generators.git.revision
      - spec.generators.git.directories
      - spec.template.metadata.name
      - spec.template.spec.project
      - spec.template.spec.destination
      - spec.template.spec.syncPolicy
      - spec.template.spec.source.repoURL
      - spec.template.spec.source.path
      - spec.template.spec.source.targetRevision
