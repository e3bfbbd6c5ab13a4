title: Will the edit take effect?
about: >-
  Applications and Kustomizations are looked for in the whole repo, for overlay moves too, and one that points
  at a folder that moved changes with it. Those that only the clusters show are read too. Where neither holds
  one, only the marks on the objects say whether they are pruned.
rules:
  sync-held:
    question: The target's sync would not apply the edit.
    more: >-
      Argo CD: the Application, or the one above it, is manual, follows another revision, is marked
      `skip-reconcile`, or has a sync window. Nobody knows when a pull request will be merged, so a window
      counts whatever its schedule, unless it always allows. `diff` also asks about an Application with another
      `apiVersion`, or in another namespace than all the others.

      Flux: the Kustomization or its source is suspended, follows another branch, a tag or a commit, or is an
      OCI artifact. Or it depends on a suspended Kustomization. Or an arriving object has `reconcile: disabled`
      or `ssa: Ignore`. Or, on the cluster, it has been suspended by hand or fails to build or apply. Or its
      folder gains a YAML file that is no object, or a chart in git is edited without a new version.
  not-pruned:
    question: >-
      The old copy would stay. Fix that in an earlier commit, or accept and delete it by hand. The source's
      sync is held as in `sync-held`, or:
    more: >-
      Argo CD: it lacks `prune`, the finalizer or `allowEmpty`; or `Prune=false`, `Delete=false`,
      `helm.sh/resource-policy: keep` or the set's `syncPolicy` keeps the copy. Or all that leaves is marked
      `IgnoreExtraneous`, so that no sync starts.

      Flux: it lacks `prune: true`, the workload has `prune: disabled`, or an annotation keeps Helm from
      deleting it. Or its account or kubeconfig, or that of a HelmRelease, is deleted with it. Or another
      Kustomization applied it last.

      Config Sync: the object is marked `deletion: detach` or `managed: disabled`.
  sync-pruning:
    question: >-
      The old copy goes only when its sync is deleted, and neither the repo nor a cluster shows what applies
      that sync. Put the root in the repo, or give `management_cluster`.
    risk: Only Deployments, Rollouts or HelmReleases move, so a copy that stays is only more replicas.
  image-updater:
    question: >-
      Argo CD Image Updater watches the source's Application, and not the target's. Or Flux's image automation
      updates the source's file, and would not update the target's.
  not-synced:
    question: >-
      Nothing is seen to sync the target's folder, although folders like it have syncs of their own or are
      named in another tool's file.
  folder-in-use:
    question: >-
      The edit removes or renames a folder or file that is still named: by a sync that only a cluster or
      another repo shows, or by a file such as `fleet.yaml` or a deploy script.
  other-tool:
    question: >-
      The running workload has the marks of a tool that evenkeel does not follow, such as Rancher Fleet,
      Karmada, Tanka or Helm run by hand. Or its folder goes, and the sync that tracks it is nowhere to be seen.
  other-repo:
    red: >-
      The edit needs a change in a repo under `repos`. It shows that diff and the order, and waits until the
      change is there.
    risk: The other repo only has to drop the old copy, after this proposal. It shows that diff.
  sync-ignores:
    question: >-
      The sync would ignore a changed field, by `ignoreDifferences` in the Application or in `argocd-cm`, by
      Flux's `ssa` or `reconcile` annotation, or by Config Sync's `mutation: ignore`.
    more: >-
      A rule with `managedFieldsManagers` may cover any field. For `kube-controller-manager` it covers the replicas.
  sync-field:
    question: >-
      A sync, or an object that moves, has a field, annotation or sync option of its controller that evenkeel
      does not know, or whose effect it cannot predict.
    more: >-
      Examples are Argo CD's `signatureKeys`, and in Flux `verify` on a GitRepository, `ignore` on a
      Kustomization, `readyExpr`, `preserveValues` and a shard.
  source-unread:
    question: >-
      The edit reaches a source that cannot be rendered, such as the chart of a HelmRelease that
      changes, or a plain folder that holds a git submodule. Or the target has such a source that is named for
      the workload. Or the edit changes a Secret from which a sync takes variables or values.
      `evenkeel inventory` gives the reason.
  revision-changed:
    question: >-
      A sync of this repo gets another tag, commit or branch. evenkeel renders only the default branch, so it
      cannot show what that changes.
  cluster-unlisted:
    question: >-
      The edit changes what a sync deploys to a cluster that the config does not list, which may be the hub.
      List that cluster, with its `server`, or give a standing answer.
  chart-replaced:
    question: >-
      A release or an Application gets another chart or chart repository, and one of the two is not rendered.
      A new version is only `source-unread`.
  sync-unreadable:
    question: >-
      The edit reaches a sync that cannot be read, such as the fixed part of the `path` of an ApplicationSet
      that is unread, fails, or gives two Applications one name. Or it reaches a path that a Flux ResourceSet, or
      the values of the chart `argocd-apps`, name. Or no known source reads an edited file, but a running sync, an
      Application that nothing lists, or the values of an unread chart name its folder. Add that folder to `overlay`,
      or its sync's to `management`.
  deployer-unknown:
    question: >-
      The edit changes manifests, a chart or a values file that no known source reads. Add their folder to
      `overlay`, list the repo that deploys them under `repos`, or give a standing answer.
    more: >-
      New files are not asked about. Nor are those that a deployed kustomization above them leaves out,
      a base or a chart that nothing uses beside one that is deployed, or those in a hidden folder or one such as `docs`, `examples` or `tests`.
  placed-twice:
    question: Two placements put the workload on the source.
    more: >-
      Accept it to change both, or take the one that does not apply out of the repo or the config. Where the
      two are Nova's annotation and a policy, accepting changes the annotation alone.
  declared-twice:
    question: Argo CD or Flux may delete an object that another source also declares there.
    more: >-
      In a person's edit, a sync that prunes is renamed or hands objects to another, or two syncs would
      overwrite each other's object.
  delete-hook:
    question: >-
      Deleting it on the source runs a `PreDelete` or `PostDelete` hook of Argo CD, or a `pre-delete` or
      `post-delete` Job of Helm.
  argo-project:
    question: The AppProject is not in the repo, or what it allows is not known.
    more: >-
      Where it does not allow the target, a namespace, a repo or a kind, the edit is refused. A kind that it does
      not list, and that the source gets under the same project, is asked about: a global project may allow it.
      A person's edit that the project forbids is asked about too.
  argo-destination:
    question: The target's address is not in the repo or the config. Give the cluster a `server`.
  variable-unset:
    question: >-
      A Flux variable would lose its value, fall back to its default, or be substituted only on the target.
      One from an undeclared Secret is not asked about if the target already uses it. Or a container
      still uses `$(NAME)`, and no longer sets it.
  not-decrypted:
    question: A SOPS-encrypted object arrives in a Kustomization without `decryption`.
  flux-input:
    question: >-
      A new Kustomization or HelmRelease needs a source, kubeconfig, ConfigMap, Secret or account that
      neither the repo nor the target shows.
  flux-dependent:
    question: Something has `dependsOn` or a health check on what leaves or is renamed.
  flux-dependency:
    question: What arrives depends on something that the target lacks, or that is not ready there.
    more: On a hub, it depends on something that deploys to the source.
  drawn-anew:
    question: >-
      A chart gives the target a random value of its own, such as a password. Or an edit of a release's values
      may draw a Secret of its pods again. Random names and annotations are only noted.
  values-side-effect:
    question: >-
      The value that switches the app also changes another object, such as a list of the cluster's apps.
  setting-stays:
    question: >-
      A replacement, a patch that acted on nothing else, or a sync's patch that singles the workload out could
      not follow, and the target has none in its place.
    risk: A patch for the whole source cluster acted on the workload, and does not follow.
  values-patched:
    risk: >-
      A new patch on the target holds fields at the source's values, for example after a copy of a base was
      edited.
  written-out:
    question: The target gets rendered manifests that hold the source cluster's settings.
    risk: It gets the rendered manifests. Generated and SOPS-encrypted Secrets are never written out.
  overlay-included:
    question: A kustomization outside the config includes the source's overlay, and loses the workload too.
  left-in-folder:
    question: >-
      Something in the workload's folder stays behind, such as a custom resource that may run pods or hold
      data.
    risk: >-
      It is a live custom resource that owns and selects nothing, and neither names nor is named by what
      moves.
  arrives-altered:
    question: >-
      An arriving object differs from the source's in a way that no setting explains, as with a plugin.
