title: KEDA
kinds:
  ScaledObject.keda.sh:
    scales: {target: spec.scaleTargetRef, min: spec.minReplicaCount, max: spec.maxReplicaCount, defaults: [0, 100]}
    compare: [spec.minReplicaCount, spec.maxReplicaCount, metadata.annotations]
    prune: safe
    read: &read bindings, autoscalers and monitors that stay behind
    keep: spec.idleReplicaCount
  ScaledJob.keda.sh:
    pod_template: spec.jobTargetRef.template
    batch: true
    uncounted: true
    read: *read
    keep: [spec.minReplicaCount, spec.maxReplicaCount, spec.jobTargetRef.parallelism]
  TriggerAuthentication.keda.sh: {prune: safe}
  ClusterTriggerAuthentication.keda.sh: {scope: Cluster, stays: true}
annotations:
  autoscaling.keda.sh/paused-replicas: {means: fixed-replicas}
  autoscaling.keda.sh/paused: {means: paused}
  autoscaling.keda.sh/paused-scale-in: {means: scale-in-paused}
  autoscaling.keda.sh/paused-scale-out: {means: scale-out-paused}
fields:
  authenticationRef: {needs: TriggerAuthentication, moves: true}
