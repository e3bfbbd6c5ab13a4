title: Cilium
kinds:
  CiliumNetworkPolicy.cilium.io:
    # One with `specs` has several selectors, and is taken to select every pod.
    selects: {selector: spec.endpointSelector, when_absent: all}
    prune: safe
    read: network policies
  CiliumClusterwideNetworkPolicy.cilium.io: {scope: Cluster, read: network policies}
