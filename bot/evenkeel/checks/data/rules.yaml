title: Is any data lost?
about: A prune deletes without evicting, so Kubernetes protects nothing here.
rules:
  data:
    red: >-
      It has claims, a writable hostPath, or a disk or share. Or its data is marked `copied`, and a claim
      would be deleted with the workload.
    question: >-
      New pods no longer mount such a volume, or mount it read-only or at another `mountPath` or `subPath`. Or
      they run another major version of PostgreSQL on it, an older version of another database, or as another user
      without an `fsGroup`. Or a variable or an argument no longer names a path on it. Or a rollout may put them on a
      node without their hostPath.
    risk: The same, once marked with `evenkeel.dev/data`.
    more: >-
      `emptyDir` and ephemeral volumes are only noted. A workload may be deleted while others go on mounting
      its claim.
  stateful:
    question: It is a StatefulSet without volumes, and is not marked with `evenkeel.dev/data`.
  quorum:
    question: A StatefulSet is scaled down. Not asked if it has an autoscaler, or its data is `disposable`.
    risk: A person's own edit that keeps a majority of the members.
  data-unseen:
    question: It has no pod template, and nothing that it installed was found.
  data-written:
    question: >-
      A store that has run on one cluster starts again on another, where its data is older. There is no
      standing answer.
  prune-namespace:
    red: The edit deletes a Namespace that holds other things.
    question: Those are only undeclared Services, Ingresses, ConfigMaps or Secrets.
  prune-claim:
    red: The edit deletes a claim that others mount, or an unused one that is not marked.
  prune-crd:
    red: A CRD goes, by itself or with a release, and objects of its kind stay.
    question: A CRD goes, and such objects may exist.
  prune-unseen:
    question: The edit deletes something whose users could not be read.
