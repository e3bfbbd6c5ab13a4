"""What the starting pods name and their cluster must have. Of a Secret, only names are looked at."""

from collections.abc import Iterator

from evenkeel.checks.rule import arrives, crosses, handover_rule, host_rule, sees_target, starts
from evenkeel.checks.scheduler.arrivals import live_pods
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.fit import Pods, index_of
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import keys_of
from evenkeel.graph.references import (
    keys_needed_by,
    required_by_pods,
    secrets_written_by,
)
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import keys_where
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

ALWAYS_THERE = {
    *(("Namespace", name) for name in ("default", "kube-system", "kube-public", "kube-node-lease")),
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
}


@host_rule(arrives)
def namespaces_exist(context: HostContext) -> Iterator[Remark]:
    target = context.target
    names = {ref.namespace for ref in target.added}
    if not dig(context.move.arriving, "spec", "install", "createNamespace"):
        names |= {pods.namespace for pods in context.pods}
    for name in sorted(names - {""}):
        ref = Ref("Namespace", "", name)
        live = target.state.get(ref)
        if dig(live, "status", "phase") == "Terminating" or dig(live, "metadata", "deletionTimestamp"):
            yield Remark(
                "red", "needs", f"Namespace {name} on {target.name} is being deleted. Wait until it is gone."
            )
        elif not _has(target, ref) and not is_inhabited(target.state, name):
            yield from target.lacks("needs", "Namespace", f"namespace {name}", "Declare it for that cluster.")


@host_rule(starts)
def references_exist(context: HostContext) -> Iterator[Remark]:
    target, source = context.target, context.move.source.state
    needs: dict[Ref, Ref] = {}
    # An unread chart may bring its own accounts and configuration.
    is_unread = context.workload.kind == "HelmRelease" and context.move.installs is None
    for pods in () if is_unread else context.pods:
        needs |= dict.fromkeys(required_by_pods(_with_template(pods)), pods.workload)
        for entry in pods.spec.get("imagePullSecrets") or ():
            ref = Ref("Secret", pods.namespace, str(entry.get("name")))
            # A pull secret that the source lacks too is one that the image does without.
            is_new = context.move.replaces and entry not in _pull_secrets(context.move.leaving)
            if is_new or not source or source.get(ref) or not source.of("Secret"):
                needs[ref] = pods.workload
    for ref, manifest in target.added.items():
        if ref.kind == "Ingress" and (name := dig(manifest, "spec", "ingressClassName")):
            needs[Ref("IngressClass", "", str(name))] = ref
    # Where a List has nothing of a kind, pods that run with the same need show that it is met.
    running = [] if context.move.arrives else live_pods(target.state, context.move.arriving)
    met = set(required_by_pods(context.move.leaving if context.move.replaces else context.move.arriving))
    for ref, user in needs.items():
        is_witnessed = (
            running
            and ref in met
            and target.state.assumed_empty(ref.kind)
            and ref not in context.move.target.gone
        )
        if not is_witnessed and not _has(target, ref):
            what = f"{ref.kind} {'/'.join(filter(None, (ref.namespace, ref.name)))}, which {user} needs"
            yield from target.lacks(
                "needs", ref.kind, what, "Create it there, or declare it for that cluster."
            )


def _pull_secrets(workload: Manifest) -> list[Manifest]:
    return list(dig(pod_template(workload), "spec", "imagePullSecrets", default=()))


def _with_template(pods: Pods) -> Manifest:
    """Without injected sidecars, where the workload has a template of its own."""
    borrowed = {"kind": "Pod", "metadata": {"namespace": pods.namespace}, "spec": pods.spec}
    return pods.manifest if pod_template(pods.manifest) else borrowed


def _has(target: Target, ref: Ref) -> bool:
    if (ref.kind, ref.name) in ALWAYS_THERE or target.get(ref):
        return True
    return ref.kind == "Secret" and ref in _secrets_to_be_made(target)


def _secrets_to_be_made(target: Target) -> Iterator[Ref]:
    kinds = keys_where(lambda kind: kind.produces or kind.name == "SecretProviderClass")
    return (ref for each in target.brought(*kinds) for ref in secrets_written_by(ref_of(each), each))


def is_inhabited(state: ClusterState, namespace: str) -> bool:
    """A kubectl List may leave out the Namespace of the objects that it holds."""
    return namespace in index_of(state).residents or namespace in _other_namespaces(state)


@cached
def _other_namespaces(state: ClusterState) -> set[str]:
    kinds = state.objects.keys() - {"Pod"}
    return {dig(each, "metadata", "namespace") for kind in kinds for each in state.of(kind)}


@handover_rule(sees_target, lambda move: move.start or move.crosses)
def keys_exist(move: Handover) -> Iterator[Remark]:
    for _, workload in move.twins:
        needed = [(ref, key) for ref, key in keys_needed_by(workload) if key]
        for holder in dict.fromkeys(ref for ref, _ in needed):
            keys = known_keys(move.target, holder)
            if keys is None or not (missing := {key for ref, key in needed if ref == holder} - keys):
                continue
            text = (
                f"{holder} on {move.target.name} has no key {sorted_list(missing)}, "
                f"which {ref_of(workload)} needs to start."
            )
            # A live Secret's keys are known from its managed fields, and a controller may fill a new one.
            is_listed = move.target.state is not None and move.target.state.origin == "list"
            if holder.kind == "ConfigMap" or (is_listed and holder not in move.added):
                yield Remark("red", "needs-key", f"{text} Add it there.")
            else:
                yield Remark("unknown", "needs-key", f"{text} Will it?", f"{holder} {sorted(missing)}")


@handover_rule(crosses, sees_target)
def same_keys(move: Handover) -> Iterator[Remark]:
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
                yield Remark("unknown", "needs-key", question, f"{holder} {sorted(missing)}")


def known_keys(objects: Graph, ref: Ref) -> set[str] | None:
    """The keys of a ConfigMap or Secret. None if it is missing, or may have keys that were not seen."""
    # Applying a changed object removes the keys that it no longer has.
    versions = (
        [written] if (written := objects.written(ref)) and objects.in_base(ref) else objects.versions(ref)
    )
    found = [keys_of(each) for each in versions]
    if producer := objects.producer_of(ref):
        produced = _produced_keys(producer)
        found = [*found, produced] if produced is not None or not found else found
    known = [keys for keys in found if keys is not None]
    return set[str]().union(*known) if known else None


def _produced_keys(producer: Manifest) -> set[str] | None:
    spec = producer.get("spec")
    if sealed := dig(spec, "encryptedData"):
        return {*sealed, *dig(spec, "template", "data", default=())}
    is_plain = not dig(spec, "dataFrom") and not dig(spec, "target", "template")
    if producer.get("kind") == "ExternalSecret" and is_plain and dig(spec, "data"):
        return {str(dig(each, "secretKey")) for each in dig(spec, "data")}
    return None
