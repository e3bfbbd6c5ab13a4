title: Will the cluster accept it?
about: These follow the API server and its admission plugins.
rules:
  api:
    red: The cluster does not serve an object's kind or version.
    question: >-
      It is a beta version or a custom kind that the cluster's kubectl List does not show. Or it uses a field
      that the target's older Kubernetes lacks, or an address family that no Service there has.
  schema:
    red: >-
      An object breaks its schema, a CEL rule of its CRD, or the validation of its built-in kind. See
      [what the API server will say](../how-it-works/api-server.md).
    question: It has a field that the schema lacks, or a rule cannot be evaluated.
  immutable:
    red: A field that cannot change does, such as a selector or a claim template, or a claim shrinks.
    question: The refusal depends on the client, on the server's settings, or on an object that was not seen.
  replaced:
    question: >-
      A forced sync deletes and creates a workload, Service, claim, volume or CRD, to change such a field.
      Or one of those becomes a hook, or has both `Force=true` and `Replace=true`.
    risk: It does so with another object.
  newly-refused:
    question: A changed policy, parameter or CRD would refuse other objects of the repo, or their pods.
  invalid-pod:
    red: The pod template is invalid, by itself or with the namespace's defaults.
  limit-range:
    red: A LimitRange refuses the pod.
    question: Several LimitRanges disagree on a default. The largest is counted.
  pod-security:
    red: The namespace's Pod Security level refuses the pod.
  node-selector:
    red: The pod's node selector contradicts that of its namespace or RuntimeClass.
  runtime-class:
    red: The pod sets another overhead than its RuntimeClass.
  quota:
    red: >-
      Requests, limits, storage or object counts exceed a quota in scope, or a container omits what one caps.
  webhook:
    question: >-
      The pods would pass a webhook or a mutating policy that they do not pass on the source. Or nothing serves
      a webhook of the target that must admit what arrives.
    risk: That webhook can only refuse them, and the source keeps its pods until they are ready.
  admission-policy:
    red: A ValidatingAdmissionPolicy denies an object, its deletion, or the pods that it makes.
    question: >-
      Such a policy cannot be listed or evaluated. Or the target enforces a policy of Kyverno, Gatekeeper or
      Kubewarden that the source lacks or has in another form.
  name-clash:
    red: >-
      The workload, a different Service of that name, or a node port is there already, or another proposal
      brings it.
    question: Another object of that name is there, and may differ. Or the node port's holder goes in the same edit.
