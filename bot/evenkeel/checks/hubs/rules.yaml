title: Can the hub take these clusters?
about: These judge a migration between hubs.
rules:
  cluster-refused:
    red: >-
      A named or reviewed cluster is not on the source, is on the target already, is not available or is being
      deleted. Or it is the local cluster, Hosted, or a hub.
    more: Where it was not named, such a cluster is only excluded.
  cannot-migrate:
    red: >-
      A named cluster cannot move, fewer can than `--count` asks, or none of those that a later batch has
      left.
  hub-unknown:
    red: The Global Hub does not have one of the two as a hub. Name hubs in the config as it does.
  hub-unavailable:
    red: One of the two hubs is not available.
  migration-running:
    red: Another migration at either hub has not ended.
  migration-promised:
    red: Another migration at either hub is proposed.
  migration-exists:
    red: The Global Hub has a migration of that name already.
  migration-unsynced:
    question: A migration in the repo is not on the Global Hub.
  batch-order:
    red: The batch before this one has not arrived.
  cleanup-failed:
    question: The batch before this one is Completed, but the controller could not clean up after it.
  hub-capacity:
    red: The whole move, with its later batches, exceeds the target's `capacity`.
  hub-capacity-unset:
    question: The target has no `capacity` in the config.
  no-room:
    red: A plan has to move clusters off a hub, and no other has room for one that can leave.
  hub-load:
    red: The target's nodes have more than `policy.high` of CPU or memory reserved.
    risk: The same, in a rollback.
  hub-load-unknown:
    question: The target's Nodes or Pods could not be listed.
  hub-no-nodes:
    question: The target shows no node that is ready and schedulable.
  hub-high:
    risk: The target ends above `policy.high` of its `capacity`.
  critical:
    risk: A cluster that moves matches `migration.critical`.
  not-compliant:
    risk: A cluster that moves is not compliant now.
  policy-missing:
    question: A policy governs a cluster on the source, and is missing or disabled on the target.
    more: Policies are compared by namespace and name, not by content.
  placement-missing:
    question: >-
      A Placement selects a cluster on the source, and the target has none of that name. Argo CD and subscriptions
      deploy by Placements.
  policy-differs:
    question: A policy that governs a cluster has `remediationAction` `enforce` on only one of the two hubs.
  policies-unreadable:
    question: A hub's policies could not be listed, or a kubectl List has none for clusters that run the add-on.
  placement-differs:
    red: The Placement would not select exactly the batch.
  placement-taints:
    red: Taints keep the Placement from selecting a cluster.
  placement-unbound:
    red: No cluster set that is bound to `migration.agent_namespace` holds a cluster.
  bindings-unreadable:
    question: The bindings of cluster sets could not be listed.
  hub-unscanned:
    question: A hub could not be read.
  hub-unread:
    red: No clusters can be chosen without reading a hub. Name them with `--cluster`.
  hub-stale:
    question: A hub's state is older than `policy.max_state_age`.
  global-hub-unscanned:
    question: The Global Hub could not be read.
