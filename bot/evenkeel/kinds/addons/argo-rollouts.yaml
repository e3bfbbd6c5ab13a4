title: Argo Rollouts
kinds:
  Rollout.argoproj.io:
    pod_template: spec.template
    template_from: spec.workloadRef
    replicas: spec.replicas
    ready: {replicas: status.readyReplicas}
    makes: ReplicaSet
    revision_labels: [rollouts-pod-template-hash]
    editable: true
    compare: spec.paused
    # The controller rewrites the selectors of these Services, and stops where one is missing.
    guards:
      fields:
        - spec.strategy.blueGreen.activeService
        - spec.strategy.blueGreen.previewService
        - spec.strategy.canary.stableService
        - spec.strategy.canary.canaryService
        - spec.strategy.canary.trafficRouting
    read: room, budgets and drift
    # So `spec.workloadRef`, `status.abort` and `status.pauseConditions` are kept.
    whole: true
    # The arguments of an analysis, a plugin's settings and a header route may hold tokens.
    omit:
      - spec.strategy.canary.steps.analysis
      - spec.strategy.canary.steps.experiment
      - spec.strategy.canary.steps.plugin
      - spec.strategy.canary.steps.setHeaderRoute
      - spec.strategy.canary.steps.setMirrorRoute
      - spec.strategy.canary.analysis
      - spec.strategy.blueGreen.prePromotionAnalysis
      - spec.strategy.blueGreen.postPromotionAnalysis
  AnalysisTemplate.argoproj.io: {prune: safe}
  ClusterAnalysisTemplate.argoproj.io:
    scope: Cluster
    stays: true
    read: keys, stores, issuers and Gateways
fields:
  workloadRef: {needs: Deployment}
  templateName: {needs: AnalysisTemplate, moves: true}
  # Stands for a `templateName` beside `clusterScope: true`.
  clusterTemplateName: {needs: ClusterAnalysisTemplate}
  activeService: {needs: Service, moves: true}
  previewService: {needs: Service, moves: true}
  stableService: {needs: Service, moves: true}
  canaryService: {needs: Service, moves: true}
