"""What the starting pods name and their cluster must have: a namespace, objects, keys and images.

Of a Secret, only names are looked at.
"""

import re
from collections.abc import Iterator

from evenkeel.apiserver.review import is_hook
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import (
    arrives,
    crosses,
    new_objects,
    new_parts,
    relocates,
    sees_source,
    sees_target,
    starts,
    was_listed,
)
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule, host_rule, refuse
from evenkeel.checks.scheduler.arrivals import live_pods
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.fit import index_of
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import keys_of
from evenkeel.graph.pairing import images_of
from evenkeel.graph.pods import account_of, containers_of, is_terminating
from evenkeel.graph.references import keys_needed_by, named, required_by_pods, secrets_written_by
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import keys_where
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, is_harmless, pod_spec, pod_template, ref_of, values_at
from evenkeel.model.wording import sorted_list

ALWAYS_THERE = {
    *(("Namespace", name) for name in ("default", "kube-system", "kube-public", "kube-node-lease")),
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
}
_LOCAL_REGISTRY = re.compile(r"(?:localhost|127\.[\d.]+|[^/:]+\.svc(?:\.[^/:]+)?)(?::\d+)?/")


@host_rule(arrives)
def namespaces_exist(context: HostContext) -> Remarks:
    target = context.target
    names = {ref.namespace for ref in new_objects(context)}
    if not dig(context.move.arriving, "spec", "install", "createNamespace"):
        names |= {pods.namespace for pods in context.pods}
    for name in sorted(names - {""}):
        live = target.state.get(ref := Ref("Namespace", "", name)) or {}
        if dig(live, "status", "phase") == "Terminating" or is_terminating(live):
            text = f"Namespace {name} on {target.name} is being deleted. Wait until it is gone."
            yield refuse("needs", text)
        elif not _has(target, ref) and not _is_inhabited(target.state, name):
            yield from target.lacks("needs", "Namespace", f"namespace {name}", "Declare it for that cluster.")


@cluster_rule()
def objects_have_a_namespace(cluster: ChangedCluster) -> Impacts:
    """Where a workload comes too, `namespaces_exist` says this."""
    moves = cluster.handovers.values()
    if not cluster.sees("Namespace") or any(each.arrives and each.target is cluster.graph for each in moves):
        return
    for name, ref in {each.namespace: each for each in cluster.added if each.namespace}.items():
        is_there = ("Namespace", name) in ALWAYS_THERE or cluster.will_have(Ref("Namespace", "", name))
        if not is_there and not _is_inhabited(cluster.graph.seen, name):
            text = f"{cluster.name} has no namespace {name} for {ref}. Will something else create it?"
            yield Impact(ref, ask("provider", text, f"namespace {name}"))


def _is_inhabited(state: ClusterState, namespace: str) -> bool:
    """A kubectl List may leave out the Namespace of the objects that it holds."""
    return namespace in index_of(state).residents or namespace in _other_namespaces(state)


@cached
def _other_namespaces(state: ClusterState) -> set[str]:
    kinds = state.objects.keys() - {"Pod"}
    return {dig(each, "metadata", "namespace") for kind in kinds for each in state.of(kind)}


@host_rule(starts)
def references_exist(context: HostContext) -> Remarks:
    move, target, source = context.move, context.target, context.move.source.seen
    needs: dict[Ref, Ref] = {}
    # An unread chart may bring its own accounts and configuration.
    for pods in () if context.workload.kind == "HelmRelease" and move.installs is None else context.pods:
        # The workload's own template leaves out injected sidecars.
        as_pod = {"kind": "Pod", "metadata": {"namespace": pods.namespace}, "spec": pods.spec}
        required = required_by_pods(pods.manifest if pod_template(pods.manifest) else as_pod)
        needs |= dict.fromkeys(required, pods.workload)
        for entry in pods.spec.get("imagePullSecrets") or ():
            ref = Ref("Secret", pods.namespace, str(entry.get("name")))
            # A pull secret that the source lacks too is one that the image does without.
            is_new = move.replaces and entry not in values_at(pod_spec(move.leaving), "imagePullSecrets")
            if is_new or source.get(ref) or not source.of("Secret"):
                needs[ref] = pods.workload
    for ref, manifest in new_objects(context).items():
        if ref.kind == "Ingress" and (name := dig(manifest, "spec", "ingressClassName")):
            needs[Ref("IngressClass", "", str(name))] = ref
    # Where a List has nothing of a kind, pods that run with the same need show that it is met.
    is_running = not move.arrives and live_pods(target.state, move.arriving)
    witness = move.leaving if move.replaces else move.arriving
    pulls = named(pod_spec(witness).get("imagePullSecrets"), "Secret", ref_of(witness).namespace)
    met = {*required_by_pods(witness), *pulls} if is_running else set()
    for ref, user in needs.items():
        is_witnessed = ref in met and target.state.assumed_empty(ref.kind) and ref not in move.target.gone
        if not is_witnessed and not _has(target, ref):
            what = f"{ref.kind} {'/'.join(filter(None, (ref.namespace, ref.name)))}, which {user} needs"
            advice = "Create it there, or declare it for that cluster."
            if makers := sorted_list(_possible_makers(move, ref)):
                text = f"{target.name} has no {what}. Will {makers} create it?"
                yield ask("provider", text, f"{ref} from {makers}")
            else:
                yield from target.lacks("needs", ref.kind, what, advice)


@handover_rule(sees_target, lambda move: move.has_arrived and move.stop)
def copy_can_restart(move: Handover) -> Remarks:
    """Pods run on without a Secret or an account that has gone, until their next start."""
    graph = move.target
    twins = new_parts(move) if move.ref.kind != "HelmRelease" or move.installs else ()
    # What a hook needs is deleted after its run, and a CSI driver writes its Secret only for a running pod.
    for twin in (each for each in twins if not is_hook(each)):
        is_synced = values_at(pod_spec(twin), "volumes.csi") and not graph.pods_of(twin)
        needed = (ref for ref in required_by_pods(twin) if (ref.kind, ref.name) not in ALWAYS_THERE)
        written = (ref for ref in needed if not (is_synced and ref.kind == "Secret"))
        listed = (ref for ref in written if was_listed(graph, ref.kind) and not graph.producer_of(ref))
        if names := sorted_list(ref for ref in listed if ref in graph.gone or not graph.running(ref)):
            text = f"{graph.name} has no {names}, so the pods of {ref_of(twin)} there could not start again."
            yield refuse("needs", f"{text} Create it there, or declare it for that cluster.")


def _possible_makers(move: Handover, needed: Ref) -> Iterator[Ref]:
    """An operator or an unread chart that comes with the edit may write a Secret or ConfigMap."""
    for ref, each in move.added.items() if needed.kind in ("Secret", "ConfigMap") else ():
        chart = move.transition.charts.get((move.target.name, ref))
        is_unread = ref.kind == "HelmRelease" and (chart is None or chart.after is None)
        is_opaque = is_unread or not (is_harmless(ref, ()) or pod_template(each))
        is_named = needed.name.startswith(ref.name) or repr(needed.name) in repr(each)
        if is_opaque and is_named and ref.namespace == needed.namespace:
            yield ref


def _has(target: Target, ref: Ref) -> bool:
    if (ref.kind, ref.name) in ALWAYS_THERE or target.get(ref):
        return True
    writers = target.brought(*keys_where(lambda kind: kind.produces or kind.name == "SecretProviderClass"))
    return any(ref in secrets_written_by(ref_of(each), each) for each in writers)


@handover_rule(sees_target, lambda move: move.start or move.crosses)
def keys_exist(move: Handover) -> Remarks:
    for _, workload in move.twins:
        needed = [(ref, key) for ref, key in keys_needed_by(workload) if key]
        for holder in dict.fromkeys(ref for ref, _ in needed):
            keys = known_keys(move.target, holder)
            if keys is None or not (missing := {key for ref, key in needed if ref == holder} - keys):
                continue
            text = f"{holder} on {move.target.name} has no key {sorted_list(missing)}"
            text += f", which {ref_of(workload)} needs to start."
            # A live Secret's keys are known from its managed fields, and a controller may fill a new one.
            if holder.kind == "ConfigMap" or (move.target.seen.origin == "list" and holder not in move.added):
                yield refuse("needs-key", f"{text} Add it there.")
            else:
                yield ask("needs-key", f"{text} Will it?", f"{holder} {sorted(missing)}")


@handover_rule(crosses, sees_target)
def same_keys(move: Handover) -> Remarks:
    """A pod starts without a key that is optional, or that it gets along with all others, and fails later."""
    for _, workload in move.twins:
        for holder in sorted({ref for ref, key in keys_needed_by(workload) if not key}):
            original = move.on_source(holder)
            # Another rule compares what the repo declares on both.
            if move.target.declared(holder) and move.source.was_declared(original):
                continue
            ours, theirs = known_keys(move.source, original), known_keys(move.target, holder)
            if ours and theirs is not None and (missing := ours - theirs):
                text = f"{holder} on {move.target.name} lacks {sorted_list(missing)}, which it has on"
                question = f"{text} {move.source.name}. Does {ref_of(workload)} work without?"
                yield ask("needs-key", question, f"{holder} {sorted(missing)}")


@cluster_rule()
def mounted_keys_exist(cluster: ChangedCluster) -> Impacts:
    """For a `subPath` that names no key, the kubelet mounts an empty folder in place of the file."""
    for cause in cluster.in_place:
        is_config = cause.kind_key in ("ConfigMap", "Secret") and cause in cluster.modified
        for ref in sorted(cluster.users_of(cause)) if is_config else [cause]:
            if keys := sorted_list(_unmountable(cluster.graph, ref) - _unmountable(cluster.before, ref)):
                text = f"On {cluster.name}, {ref} would mount {keys} by `subPath`, and find no such key."
                yield Impact(cause, ask("needs-key", f"{text} Does it work without?", f"{ref} {keys}"))


def _unmountable(graph: Graph, ref: Ref) -> set[str]:
    spec, missing = pod_spec(graph.find(ref) or {}), set[str]()
    mounts = values_at(spec, "initContainers.volumeMounts", "containers.volumeMounts")
    for volume in values_at(spec, "volumes"):
        own = (each for each in mounts if dig(each, "name") == dig(volume, "name"))
        files = {str(each["subPath"]) for each in own if dig(each, "subPath")}
        if not files or values_at(volume, "configMap.items", "secret.items"):
            continue
        for kind, path in (("ConfigMap", "configMap.name"), ("Secret", "secret.secretName")):
            for holder in named(values_at(volume, path), kind, ref.namespace):
                missing |= files - (known_keys(graph, holder) or files)
    return missing


def known_keys(graph: Graph, ref: Ref) -> set[str] | None:
    """The keys of a ConfigMap or Secret. None if it is missing, or may have keys that were not seen."""
    # Applying a changed object removes the keys that it no longer has.
    written = graph.in_base(ref) and graph.written(ref)
    found = [keys_of(each) for each in ([written] if written else graph.versions(ref))]
    known = [keys for keys in (*found, produced_keys(graph.producer_of(ref) or {})) if keys is not None]
    return set[str]().union(*known) if known else None


def produced_keys(producer: Manifest) -> set[str] | None:
    spec = producer.get("spec")
    if sealed := dig(spec, "encryptedData"):
        return {*sealed, *dig(spec, "template", "data", default=())}
    is_plain = not dig(spec, "dataFrom") and not dig(spec, "target", "template")
    if producer.get("kind") == "ExternalSecret" and is_plain and dig(spec, "data"):
        return {str(dig(each, "secretKey")) for each in dig(spec, "data")}
    return None


def _may_lose_pull_secret(move: Handover) -> bool:
    """An edit in place that brings other images may need none."""
    has_same_images = move.replaces and images_of(move.leaving) == images_of(move.arriving)
    return relocates(move) or (has_same_images and bool(pull_secrets(pod_spec(move.leaving))))


@handover_rule(_may_lose_pull_secret, starts, sees_source)
def images_can_be_pulled(move: Handover) -> Remarks:
    """A ServiceAccount's pull secret is often set in the cluster only."""
    source, target = move.source, move.target
    for part, twin in move.twins:
        if not pod_template(twin) or pull_secrets(pod_spec(twin)):
            continue
        account, running = account_of(twin), (pod["spec"] for pod in source.pods_of(part)[:1])
        ours = sorted_list(pull_secrets(*source.versions(account_of(part)), *running))
        theirs = (Ref("Secret", account.namespace, name) for name in pull_secrets(*target.versions(account)))
        is_hidden = "Secret" in target.seen.unreadable
        if ours and not any(is_hidden or target.find(each) or target.producer_of(each) for each in theirs):
            text = (
                f"On {source.name}, {ref_of(part)} pulls its images with the Secret {ours}. "
                f"On {target.name}, {account} gives it none that exists. Can the nodes there pull without?"
            )
            yield ask("pull-secret", text, ours)


def pull_secrets(*holders: Manifest) -> set[str]:
    """OpenShift makes a `-dockercfg-` Secret for every account, on every cluster."""
    names = (str(name) for each in holders for name in values_at(each, "imagePullSecrets.name"))
    return {name for name in names if "-dockercfg-" not in name}


@handover_rule(relocates, starts)
def registry_is_shared(move: Handover) -> Remarks:
    for _, twin in move.twins:
        if local := sorted_list(
            each.get("image")
            for each in containers_of(pod_spec(twin))
            if each.get("imagePullPolicy") == "Never" or _LOCAL_REGISTRY.match(str(each.get("image")))
        ):
            text = f"{local} comes from inside the cluster. Does {move.target.name} have it?"
            yield ask("local-image", text, local)
