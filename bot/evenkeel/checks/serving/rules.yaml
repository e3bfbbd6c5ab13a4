title: Does it keep serving?
about: >-
  These look at the worst moment of a change. The clusters sync in any order, and only stages give one. A
  HelmRelease is judged by the workloads that it installs.
rules:
  gap:
    question: >-
      One commit stops the last pods behind a Service, and the clusters sync in any order. Or a budget wants a
      pod kept, and none may run for a while. Or a workload with a Service stops first, as a singleton does.
    risk: >-
      One commit, with `review.staged: false` or `--no-staged`.
    more: >-
      By default such a move goes in stages and adds first, which has no gap. A Service that is headless or only serves metrics counts where
      something is seen to call it.
  outage:
    question: A rollout stops every pod behind a Service before it starts one.
  restart:
    risk: A change in place replaces the pods.
  no-backend:
    question: >-
      A changed selector, label, name, port or count leaves a Service without pods, if only until new ones are
      ready, or a route, a caller or a probe without its port. Or a new Service selects no pod, or a port that
      they lack. Or a route turns to a Service without a ready pod, or a setting names a Service or port that is
      not there. Or a field of a Service, route or Gateway changes that is not known to be safe, as backends,
      timeouts and further entries are. Or a host, a path, a DNS name or a Service's outside
      address is no longer served, even if its app goes too. Or an autoscaler may newly take a called Service to no pods.
  pdb:
    red: A PodDisruptionBudget over its pods allows no disruption now, or a shift leaves too few pods for it.
    question: A rollout takes more pods at once than a budget allows.
    more: >-
      A budget such as `minAvailable: 1` over one replica does not block a staged move that adds first, while
      all its pods are healthy.
  pdb-shared:
    red: The pods that stay, after this and earlier moves, fall short of a shared budget.
  rollout:
    red: >-
      A rollout or a Helm upgrade is in progress. Or a change in place needs one extra pod, for which there is
      no room or quota.
    question: There may be no room for that pod.
  unready:
    red: Replicas are not ready.
    risk: They only wait for a node.
  running-job:
    red: A run is in progress.
  job-repeats:
    question: A finished Job would run again.
  do-not-evict:
    red: >-
      It carries `safe-to-evict: "false"`, `do-not-evict`, `do-not-disrupt` (until its duration, if it has
      one, has passed) or `prefer-no-eviction`.
  singleton:
    red: A shift would run a singleton on two clusters.
    question: >-
      One commit may start a singleton on the target before it stops on the source. A staged move stops it
      first. Or a CronJob may be due while both clusters have it. Or an edit gives a singleton a second pod,
      another name, a rollout with an overlap, or a second cluster on the same side of `policy.boundaries`.
    risk: >-
      That CronJob, with `review.staged: false` or `--no-staged`.
  second-copy:
    question: >-
      A singleton, a StatefulSet or a workload with data fails over, while the lost cluster may still be
      running it. Its claims stay declared there.
  exposure:
    question: >-
      An Ingress, route, load balancer, node port, host port or external IP leads to it, or an annotation
      publishes its Service. Not asked if a staged move shifts its weights.
  newly-exposed:
    question: It is internal today, and a route or a load balancer on the target would publish it.
  exposure-unseen:
    question: RBAC hides the routes to its Services.
  traffic-share:
    question: >-
      An entrance or a caller uses the Service of the pods whose replicas shift, or the source keeps no pod or
      is not seen in full. The question says how the target's share of the traffic must change.
    risk: >-
      The same where nothing is seen to use the Service. With `policy.mesh` too, unless an entrance or a route
      would be left without pods.
  traffic-moved:
    question: >-
      A stage removes an entrance that has no weights. The question shows the target's address, and has no
      standing answer.
  api-extension:
    question: A webhook configuration, APIService or CRD conversion names its Service.
