title: Is it allowed, and was enough seen?
about: An owner steers a workload with the `evenkeel.dev/` annotations in the config reference.
rules:
  pinned:
    red: It has `evenkeel.dev/pin`. In a pool move, also if it names its node.
  cluster-selector:
    red: The target's `labels` in the config do not match its `evenkeel.dev/cluster-selector`.
  group:
    red: Part of its `evenkeel.dev/group` would stay behind.
  annotation:
    question: A key or value meant for evenkeel is misspelt, or is on the pod template or among the labels.
  region:
    question: The two clusters have different `region` labels, and `policy.cross_region` is not set.
  boundary:
    question: The two clusters differ in a label of `policy.boundaries`.
  cordoned:
    red: >-
      The target has `cordoned: true`, or was drained or failed over. A rollback may still go there.
    question: The same, for a later stage that would start what has stopped already.
  target-unscanned:
    question: The target could not be read.
  target-unreadable:
    question: >-
      A kind that the move depends on could not be listed on the target. Grant `list` on the kind that it
      names.
  target-stale:
    question: The target's state is older than `policy.max_state_age`.
  source-unscanned:
    question: The source could not be read.
  source-unreadable:
    question: A kind could not be listed on the source. Grant `list` on the kind that it names.
  source-stale:
    question: The source's state is older than `policy.max_state_age`.
  list-incomplete:
    question: >-
      A kubectl List lacks a kind that could change this verdict, though the repo declares such objects for
      the cluster, or its workloads have pods.
    more: >-
      Those kinds are pods, quotas and LimitRanges where pods start; network policies, webhooks and policy
      bindings where they come from another cluster; and budgets, HPAs and routes where they leave, if the
      workload has none in the repo. Where nothing shows that a kind has objects, it counts as empty.
  same-state:
    question: The source and the target name one `context` or `snapshot`.
    risk: The same, where its pods are not in that state.
  source-healthy:
    question: >-
      Most nodes of the cluster that is said to be lost are ready, in state newer than `policy.max_state_age`.
  not-running:
    risk: The workload is declared, but was not found on the source.
