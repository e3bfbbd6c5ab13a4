title: Does it take effect?
about: A merged edit must start or replace the pods that it says it does.
rules:
  arrived:
    red: In a staged move, the copy on the target is not ready, or a release lacks one of its workloads.
    question: That copy is a custom resource, whose readiness is not known.
  arrives-stopped:
    question: The target's render has no replicas, or is suspended or paused.
  never-starts:
    question: >-
      An edit gives a container an image name that is no valid reference, a memory limit below 1Mi (`512m` for
      `512Mi`), `runAsUser: 0` under `runAsNonRoot`, `imagePullPolicy: Never`, or the port of another container.
      Or it uses a claim against its `volumeMode`, or a new Deployment is paused.
  copy-absent:
    question: Replicas shift to a copy that the repo gives the target, and that does not run there.
  copy-unready:
    question: Replicas shift to a copy that has fewer than half of its pods ready. In a failover it is a risk.
  rollout-manual:
    question: >-
      A change in place would not roll out by itself: the workload is paused, partitioned or `OnDelete`.
    more: >-
      So is a Rollout that waits for a person to promote it, a workload whose Canary is suspended, and an ordered
      StatefulSet with a pod that is not ready.
  count-overruled:
    question: >-
      Another controller decides the count: a paused KEDA scaler, a Flagger Canary, a Rollout that takes the
      Deployment's template, a downscaler, an autoscaler that the repo does not declare, or the workload's
      owner. Or an object of an unknown kind names the workload as its target. Or an edit leaves an HPA
      without a request that its utilization target needs, or points it at what it cannot scale.
    more: Lift the pause or edit the owner first. List an unknown scaler under `kinds`, and its bounds are edited.
  downscaled:
    question: >-
      A downscaler on the target would stop the workload at other hours than on the source. Its default
      schedule is seen only while it has something asleep.
  not-promoted:
    question: >-
      The declared version was aborted, failed or has not been promoted, by Argo Rollouts or Flagger. A new
      cluster would start it at full size.
  promoted-by:
    question: A Kargo Stage promotes to the Application that the workload leaves.
  dns-record:
    question: >-
      An arriving object has the external-dns set identifier of a copy that stays or is lost, or another
      annotation prefix than the target's objects have.
    more: A staged move and a failover give a weighted record an identifier of its own.
  sync-stalls:
    question: >-
      A sync or release names a source, a dependency, a Secret, an account or an Argo CD project that was not
      found, or that goes. Or a new `dependsOn` closes a circle. Or a hook or an earlier wave needs an object that
      the sync makes later.
  reinstall:
    question: A HelmRelease gets a chart of another name, another release name or another namespace, so Flux uninstalls it and installs it anew.
