title: Multi-Cluster Services
kinds:
  ServiceExport.multicluster.x-k8s.io:
    # Callers in other clusters rely on its being there.
    guards: {fields: metadata.name}
    serves: {metadata.name: Service}
    prune: safe
    read: calls and exposure
    names_only: true
