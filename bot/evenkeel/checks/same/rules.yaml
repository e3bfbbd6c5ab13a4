title: Is it the same workload?
about: What starts is compared with what stops, as the repo declares it and as it runs.
rules:
  version-changes:
    question: An image or a chart version differs on the target, or an edit takes an image's tag away.
  copies-differ:
    question: >-
      The target's copy differs from the source's in a command, a setting or another field of its pods, other
      than by the clusters' names. That includes their labels and annotations that may address a controller.
      Or its Services, routes, scalers or Roles differ or are missing, or what it reads is not as declared.
      Or a workload gets another name and other settings at once, as when a patch no longer matches it.
  field-dropped:
    question: A field is set on the source and not on the target.
  namesake-differs:
    question: The target has its own companion of that name, with other content.
  toleration:
    question: >-
      The new pods tolerate a taint that the old ones did not, and may land on nodes that are kept for others.
  fewer-replicas:
    question: The pods that stop are more than 1.5 times those that take over, and no autoscaler adds any.
    risk: The target runs fewer replicas, by less than that or with an autoscaler.
  cannot-scale:
    question: >-
      Its autoscaler may go over 1.5 times as far on the source as on the target. Or the target lacks the
      metrics API that it reads, or has no room for one more pod and nothing that adds nodes.
  names-source:
    question: >-
      A setting names the source cluster or one of its aliases, and the target's overlay does not change it.
  live-differs:
    question: >-
      The source's live object is neither as declared nor as the target gets it: any field of the pod spec,
      replicas, suspension, a schedule, Helm values, a ConfigMap's entries, a Secret's key names, an
      autoscaler's bounds, a Service's type or ports, a Role, a NetworkPolicy, or a stated field of a route or
      custom resource. What a HelmRelease installed is compared with its chart's render.
    more: >-
      Server defaults are no difference. Only images are quoted. A step that sets fields asks about any
      difference from the repo, on each cluster that it edits.
  cold-start:
    question: An autoscaled workload runs more than 1.5 times the pods that it would start with.
    risk: It runs more, by less than that.
  smaller-pods:
    question: >-
      Its live pods request over 1.5 times what they would get on the target, or a default there lowers a
      limit. Or the target's copy is declared with less than half of a request.
  left-behind:
    question: >-
      An autoscaler, a binding or a custom resource names or selects it on the source, does not move, and has
      no counterpart on the target. Or an edit gives it another ServiceAccount, which lacks a binding, a cloud
      identity or the pull secrets of the old one.
    risk: The same, for a budget, pod monitor or NetworkPolicy.
  bindings-unseen:
    question: >-
      It has its own ServiceAccount or a Service, and the source's role bindings or TargetGroupBindings could
      not be listed.
  not-injected:
    question: >-
      Its pods get a sidecar, a mesh, or variables or volumes from a webhook of the source, and nothing shows
      that the target does the same. Or an edit of its pods switches that off.
  namespace-differs:
    question: On one cluster only, its namespace has a label or annotation that may be meant for a controller.
