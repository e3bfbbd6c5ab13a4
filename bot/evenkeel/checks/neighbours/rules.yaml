title: Who else is affected?
about: >-
  The repo shows only part of a cluster. These rules hold every change against what runs, declared or not,
  built-in or custom.

  A move avoids them where it can, and says so as the risk `spared`. An edit that repoints a whole Application
  or Kustomization cannot single out one object, so there the question stands.
rules:
  still-used:
    question: >-
      Something that stays names, or is selected by, an object that is deleted. That includes what a
      HelmRelease uninstalls, a Secret whose ExternalSecret goes or writes another, and a Service that loses
      its last pods. Or a role, a binding or an unmounted token takes rights from a workload that keeps its
      image. Or a budget or policy no longer selects pods that it did. Or an edit changes a StatefulSet's first
      ordinal, a CRD's conversion or who creates an ExternalSecret's Secret, or takes a name from a Certificate.
      Or it changes a secret store, an issuer, a grant, a route's middleware or policy, a Service's endpoints, or what
      becomes of a released volume.
    more: >-
      A reference is a known field, a field named like one (`secretName`, `serviceRef`), a `kind` with a
      `name`, or a Service's address in a custom resource or an annotation.
  followers:
    question: >-
      A workload that stays has a required pod affinity to it, which nothing satisfies once its pods have gone, or
      have other labels or nodes. Or it leaves the nodes of those that call it under `internalTrafficPolicy: Local`.
  prune-along:
    question: Deleting an object also deletes a Namespace, claim or volume.
  unknown-kind:
    question: The edit deletes a custom resource, whose operator may then delete data or a cloud resource.
    more: >-
      Only harmless kinds go without a question: monitors, routes, mesh and network policies, certificates,
      secret sources and Flux sources, each in its own API group. The config's `kinds:` describes more.
  unchecked-along:
    question: A custom resource that may run pods or hold data moves to another cluster.
    more: Harmless kinds are as for `unknown-kind`.
  unknown-edit:
    question: >-
      An edit changes a custom resource of an unknown kind, beyond its version, metrics, timeouts and containers'
      settings. Or it changes a label or annotation on which a controller may act, or takes one from pods. Or it adds
      a custom resource of an unknown kind without a namespace.
    more: >-
      A controller may act on a key whose value is a switch such as `true`, and on any key of Kubernetes, a cloud, a
      known add-on or a project with CRDs on the cluster. Keys that only tune, such as timeouts and buffers, are safe.
  reaches-others:
    question: >-
      A policy, quota, LimitRange, budget, Service or binding would apply to other pods, or a webhook or
      default class to the whole cluster. Or the workload would repel a CronJob's pods. Or an edited policy,
      quota or LimitRange may allow less, or a budget would allow no disruption. Or an edit changes a
      webhook, policy or node pool of the whole cluster, or which class is the default.
    more: >-
      An edit in place is not asked about if NetworkPolicies together allow all that they did, a quota only
      grows, or one workload gets its first budget or autoscaler.
  host-taken:
    question: An Ingress or a Gateway's route would take the host and path of another.
  selector-overlaps:
    question: >-
      Another's Service, a second budget, or a custom resource that the source has nothing like, would select
      or scale the arriving or relabelled pods. Or an arriving Service would select others too.
  overwrites:
    question: >-
      The edit replaces a live CRD or changes a shared ServiceAccount or Namespace, or a release takes over an
      object that is there. Or a certificate or the like would write a Secret that has another source.
  spared:
    risk: >-
      A companion that a live neighbour needs stays on the source too. Or a Namespace or CRD that the target
      has already is left out, as is a quota or LimitRange that would land on other pods, unless the
      LimitRange sets the workload's own size.
    more: What the target had before is recorded, and a rollback leaves it there.
