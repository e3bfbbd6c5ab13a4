title: Will it still work?
about: Each need is followed to its end on the target. A plain stateless app raises none of these.
rules:
  needs:
    red: >-
      A namespace, ServiceAccount, ConfigMap, Secret, or priority, runtime or ingress class is neither live
      nor declared. Or the namespace is being deleted. Or such a Secret would come from a store or issuer
      that the target is seen to lack.
    more: >-
      The namespace `default`, each namespace's `default` ServiceAccount, and any namespace that holds an
      object count as present, even where a kubectl List leaves them out.
  needs-key:
    red: >-
      A ConfigMap or Secret lacks a key without which a pod surely cannot start, or an edit takes such a key
      away.
    question: >-
      The target's ConfigMap or Secret may lack a key that a pod reads by name, or lacks one that the source's
      has. Or an ExternalSecret or SealedSecret no longer writes such a key, or a `subPath` newly names none.
      Or a ConfigMap or Secret that a pod reads whole loses all its keys. Or an Ingress names a Secret that
      holds no certificate.
  bad-file:
    question: A `.json` or `.yaml` file in a ConfigMap was valid, and no longer is.
  provider:
    question: >-
      A secret store, issuer or Gateway is missing, is not ready, or does not accept the namespace or host. Or
      a controller that its labels or annotations address, or anything else that it names, exists on the
      source only. Or an edit names a missing middleware, subset or the like, or a Service of another
      namespace without a ReferenceGrant. Or a missing Secret may come from an operator or an unread chart.
      Or a manifest states `ownerReferences`.
    more: A workload may do without a route or a certificate, so what only those lack is no red.
  pull-secret:
    question: >-
      Its ServiceAccount gives it a pull secret on the source, and none on the target. Or an edit takes away
      the pull secret, and keeps the images.
  local-image:
    question: Its image comes from a registry inside the cluster, or is never pulled.
  callers:
    question: >-
      A workload that stays calls its Service. Not asked if `policy.mesh` is set, or if the caller uses the
      `clusterset.local` name of an exported Service. The question names the workloads that could move together.
    more: >-
      Calls are found in environment values, arguments, ConfigMaps and Helm values, declared or live:
      `api:80`, `http://api`, `api.shop.svc`, `--host api`, `API_HOST=api`, and through ExternalName Services.
      An address in a Secret, in an image, or built at run time is not found. Tie such workloads with
      `evenkeel.dev/group`.
  callees:
    question: >-
      It calls a Service that nothing serves on the target. Not asked if `policy.mesh` is set.
      Also asked if the target's Service is not ready, is no longer headless, or leads to another image.
    more: Calls are found as for `callers`.
  calls-unseen:
    question: RBAC hides a kind that may hold a caller. Not asked if `policy.mesh` is set.
  undeclared-service:
    question: A live Service selects it, which the repo does not declare and the target lacks.
  other-data:
    question: >-
      It calls, directly or through others, a Service that the target has too, with volumes, a StatefulSet, a
      database, a broker or other endpoints behind it.
    more: >-
      `evenkeel.dev/data` on that workload settles it.
  other-ports:
    question: The target's Service of that name lacks a port.
  network-policy:
    question: >-
      The target's NetworkPolicies allow it less than the source's, or keep it from a Service that it calls.
      Or a Cilium, Calico or Istio policy applies only there, or has other rules there.
      Or an allow list covers the addresses of the source's pods, nodes or API server, and not the target's.
      Or a namespace lacks the label by which a policy allows it, or new pod labels lose what was allowed.
      Or a route newly leads to pods whose policies open none of its ports.
  dns:
    question: >-
      It names a host that only the source has a rule for: in CoreDNS or kube-dns, a ServiceEntry or a
      ServiceImport.
  fixed-address:
    question: >-
      Its Service has a fixed cluster IP, or it dials one of the source. Or a copy asks for a reserved address
      of a load balancer that the source keeps.
  identity:
    question: >-
      It has an AWS, Google, Azure or Vault identity by annotation, by a token's audience or by EKS Pod
      Identity, and the target has none of its own. Or its secret store logs in with an identity of the cluster.
  other-identity:
    question: The target's ServiceAccount of that name has the cloud identity of other workloads.
  identity-unseen:
    question: RBAC hides its ServiceAccount, and the repo does not declare it.
  sealed:
    question: >-
      A SealedSecret or SOPS file moves with it, and the target's copy is not encrypted anew. Or a
      SealedSecret has a value that was sealed for another name or namespace.
  regenerated:
    question: The target makes a new key or password for it, from a generator or as a CA's Certificate.
  controller:
    question: >-
      It may list or change objects outside its namespace. Or inside, it may read custom resources that stay,
      or write anything but ConfigMaps, Endpoints, Leases and Events. It would stop serving the source, and
      act on the target. A copy is asked about only if it is behind no class, webhook or CRD. Also asked
      if it is deleted or scaled to 0, as is any DaemonSet, system workload or entry of `policy.addons`.
  node-bound:
    question: >-
      It uses a node's device, socket, read-only path, network or processes, or a named ResourceClaim, or is
      privileged. Or it needs a local security profile, an unsafe sysctl, a readiness gate or a link-local
      name server that nothing on the target has, or a user outside the range of its OpenShift namespace.
  node-differs:
    question: >-
      It could land on a kind of node that it does not run on today: a virtual one, one without GKE's metadata
      server while it has an account of its own, or one that is excluded from its `Local` load balancer. Within
      one cluster, also a spot node or one that has that server.
  node-agent:
    question: >-
      It is given its node's address, and the target lacks a DaemonSet's host port that the source has.
      Or a DaemonSet that gives it a folder, a volume driver or its identity does not run on its new nodes.
  devices:
    risk: It holds GPUs or other counted devices.
