title: Does it fit?
about: >-
  The rules are those of Kubernetes 1.34. They cover Deployments, StatefulSets, ReplicaSets, Jobs, CronJobs,
  Argo Rollouts and bare Pods, as the target will render them.

  The card's `confidence` is `medium` with one of these, and `low` with two or with an unknown verdict: the
  state has no age, a kubectl List has no pods, a HelmRelease is judged from its live pods, or the target has
  an admission webhook or policy that the source lacks. Otherwise it is `high`.
rules:
  fit:
    red: >-
      A replica finds no node. Counted are health, cordons, taints, selectors (the namespace's too), node
      affinity, every resource, host ports, pod affinity and anti-affinity, hard topology spread, and each
      volume's zone, access mode and attach limit. The message counts nodes by reason, and says what would
      make room.
    more: >-
      Replicas are `replicas`, or a Job's `parallelism`. With an HPA or a KEDA ScaledObject, or without
      `replicas`, they are the largest of that, the live count and the autoscaler's minimum.

      A pod's request is taken after defaults from limits and LimitRanges, with init containers, pod-level
      resources and RuntimeClass overhead. Containers that the source's live pods have beyond their template
      count on the target too.

      Preemption, and room that another move will free, are not room. Room for an HPA's maximum and for a
      rolling update is shown, and never blocks a move.
  order:
    question: >-
      The order of scheduling decides whether every replica fits, or another move takes away the pods that it
      must run near.
    more: >-
      Green means that every replica fits in any order. On a nearly full cluster, evenkeel may ask although
      every order would work.
  promised:
    red: >-
      Pending pods, earlier moves or open proposals need the room. A Pending pod that fits on no node holds
      none.
    question: >-
      It depends on where those land, or this move could crowd one out. Or the room is needed by workloads
      that the target declares and does not run yet, or that a downscaler has put to sleep.
  reserve:
    red: >-
      Less than `policy.reserve` of the allocatable CPU or memory of all healthy, uncordoned, real nodes would stay
      free.
    risk: The same, in a rollback.
  autoscaler:
    question: >-
      Room is short, and an autoscaler might add nodes. A plan counts on such room only for what fits nowhere
      else, and says how much it relies on.
    more: >-
      A Karpenter NodePool may add up to its `limits`, for pods that tolerate its taints and fit its
      `requirements`. It is taken to have a machine large enough for any one pod, with any device that its
      limits leave out. One with `replicas`, or that is not Ready, adds nothing. EKS Auto Mode counts as
      Karpenter. GKE Autopilot and node auto-provisioning, known by their nodes' names, have no limits that can
      be read. The cluster autoscaler may
      add up to each group's maximum in the ConfigMap `cluster-autoscaler-status`, as copies of a node of the
      pool whose name is part of the group's, in the group's zone.

      A shortage beyond those limits is red. Where they cannot be read, a shortage is still this question, and
      a plan counts no such room.
  storage:
    red: A claim, class or volume is missing or cannot be used.
    question: >-
      The zone is chosen before scheduling, or volumes are node-local, cloned or capacity-tracked. Or an edit
      has pods share a ReadWriteOnce claim, and nothing keeps them on one node. An old and a new pod of a
      rolling update do that too.
  old-claims:
    question: The target still has claims that the StatefulSet would adopt, with whatever data they hold.
  platform:
    red: Only nodes with another operating system suit it.
    question: It could land on another architecture or operating system.
  pool-volume:
    red: >-
      It has a local or `hostPath` volume, or one in a zone where the pool has no node. Or a claim mounts on
      one node at a time, and the old pods do not all stop first.
    question: Its volumes could not be listed.
  pool-device:
    red: No node of the pool has a device that it requests.
  pool-platform:
    red: The pool has another architecture or operating system, which the workload's affinity does not name.
  pool-labels:
    red: It requires a zone or another label that the pool lacks.
  unmodelled:
    question: >-
      It has a custom scheduler, scheduling gates, resource claims or an unknown pod field. Or it is a
      DaemonSet, or a custom resource that runs pods.
  helm-release:
    question: A HelmRelease's chart could not be read, so what it installs is not known.
    more: A release with `kubeConfig` needs no Flux on the target.
  replicas-unseen:
    question: HPAs could not be listed on the source, so the declared replicas are counted.
