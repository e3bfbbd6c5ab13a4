"""Webhooks and policy engines cannot be run from here. So the target's are compared with the source's."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from evenkeel.apiserver.policies import AdmissionRequest, is_matched
from evenkeel.apiserver.server import ApiServer, made_by
from evenkeel.checks.facts import arrives, new_parts, relocates, sees_source, starts, was_listed
from evenkeel.checks.rule import Remarks, ask, handover_rule, host_rule
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.pod_filters import live_namespace_labels
from evenkeel.graph.digests import are_different
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, ref_of
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed, sorted_list

MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
Labels = Mapping[str, str]
_POLICY_ENGINES = ("kyverno.io", "gatekeeper.sh", "kubewarden.io")
_ONLY_REPORTS = {"audit", "dryrun", "warn", "monitor"}
_MODE_FIELDS = ("validationFailureAction", "enforcementAction", "mode")


class PodHook(NamedTuple):
    """A webhook or a mutating policy that new pods pass."""

    mutates: bool
    is_injector: bool = False
    """It changes only the pods that a label opts in."""


def pod_hooks(state: ClusterState, namespace_labels: Labels, labels: Labels) -> dict[str, PodHook]:
    """By the words that name each."""
    found = {}
    for kind, hook in _webhooks(state):
        if _sees_new_pods(hook) and _selects(hook, namespace_labels, labels):
            is_opt_in = kind == MUTATING and not _selects(hook, {}, {})
            found[f"the webhook {hook.get('name')}"] = PodHook(kind == MUTATING, is_opt_in)
    for binding in state.of("MutatingAdmissionPolicyBinding"):
        if _selects(dig(binding, "spec", "matchResources", default={}), namespace_labels, labels):
            found[f"the policy {dig(binding, 'spec', 'policyName')}"] = PodHook(mutates=True)
    return found


def _webhooks(state: ClusterState) -> Iterator[tuple[str, Manifest]]:
    """The mutating ones come last, so that they count where both kinds have one name."""
    configurations = (*state.of(VALIDATING), *state.of(MUTATING))
    return ((each["kind"], hook) for each in configurations for hook in each.get("webhooks") or ())


def _sees_new_pods(hook: Manifest) -> bool:
    return any(
        {"pods", "*", "*/*"} & set(rule.get("resources") or ())
        and {"CREATE", "*"} & set(rule.get("operations") or ())
        and {"", "*"} & set(rule.get("apiGroups") or ())
        for rule in hook.get("rules") or ()
    )


def _selects(hook: Manifest, namespace_labels: Labels, labels: Labels) -> bool:
    in_namespace = matches(hook.get("namespaceSelector") or {}, namespace_labels)
    return in_namespace and matches(hook.get("objectSelector") or {}, labels)


@host_rule(arrives)
def new_webhooks(context: HostContext) -> Remarks:
    """One that can only refuse the pods does no harm while the source waits for them to be ready."""
    move, source, target = context.move, context.move.source, context.target
    target.consulted.update([MUTATING, VALIDATING] if move.may_pause else [MUTATING])
    if VALIDATING in target.state.unreadable and not move.may_pause:
        text = f"{VALIDATING} could not be listed on {target.name}, and may refuse {context.workload}."
        yield Remark("risk", "webhook", text)
    for pods in context.pods:
        hooks = pod_hooks(target.state, pods.namespace_labels, pods.labels)
        known = pod_hooks(source.seen, live_namespace_labels(source.seen, move.ref.namespace), pods.labels)
        new = sorted(hooks.keys() - known.keys())
        passes = f"On {target.name}, unlike on {source.name}, the pods of {pods.workload} pass through"
        if injectors := [name for name in new if hooks[name].is_injector]:
            text = f"{passes} {listed(injectors)}, which may add containers. Is there room for those too?"
            yield ask("webhook", text, " ".join(injectors))
        if others := [name for name in new if name not in injectors]:
            text = f"{passes} {listed(others)}, which may change or refuse them."
            if move.crosses and (move.may_pause or any(hooks[name].mutates for name in others)):
                yield ask("webhook", f"{text} Will they run the same?", f"other {others}")
            else:
                yield Remark("risk", "webhook", text)


@handover_rule(relocates, starts, lambda move: move.is_first)
def webhooks_answer(move: Handover) -> Remarks:
    """One that cannot be reached refuses all that it is asked about, unless it is told to ignore failures."""
    dead = (hook for _, hook in _webhooks(move.target.seen) if _is_dead(move, hook))
    if names := sorted_list(hook.get("name") for hook in dead if hook.get("rules") and _is_asked(move, hook)):
        text = f"On {move.target.name}, nothing serves the webhook {names}, which then refuses {move.ref}."
        yield ask("webhook", f"{text} Will it be back in time?", f"{names} down")


def _is_dead(move: Handover, hook: Manifest) -> bool:
    target, named = move.target, dig(hook, "clientConfig", "service")
    if not named or hook.get("failurePolicy") == "Ignore":
        return False
    if not (service := target.find(Ref("Service", str(dig(named, "namespace")), str(dig(named, "name"))))):
        return was_listed(target, "Service")
    has_pods = was_listed(target, "Deployment") and bool(dig(service, "spec", "selector"))
    return has_pods and (not target.serving(service) or target.is_down(service, move.coming))


def _is_asked(move: Handover, hook: Manifest) -> bool:
    server, arriving = ApiServer(move.target), (*new_parts(move), *move.added.values())
    objects = (made for each in arriving for made in (each, *made_by(server, each)))
    return any(is_matched(server, AdmissionRequest(None, each), hook) is not False for each in objects)


@handover_rule(relocates, starts, sees_source)
def same_policies(move: Handover) -> Remarks:
    """An engine keeps its rules in custom resources, so two clusters with one webhook may still differ."""
    source, target = move.source, move.target
    ours = _enforced(source.seen, move.ref.namespace)
    if new := new_policies(move, ours, _enforced(target.seen, ref_of(move.arriving).namespace)):
        names = sorted_list(f"{ref.kind}/{ref.name}" for ref in new)
        text = f"{target.name}, unlike {source.name}, enforces {names}. Does {move.ref} pass unchanged?"
        yield ask("admission-policy", text, sorted_list(new, most=1000))


def new_policies(move: Handover, ours: Iterable[Ref], theirs: Iterable[Ref]) -> list[Ref]:
    """Those of the target that the source lacks, or has with other rules under the same name."""
    namesakes = {(ref.kind_key, ref.name): ref for ref in ours}
    return [
        ref
        for ref in theirs
        if not (namesake := namesakes.get((ref.kind_key, ref.name)))
        or are_different(move.source.running(namesake), move.target.running(ref))
    ]


def is_admission_rule(kind_key: str) -> bool:
    kind, _, group = kind_key.partition(".")
    is_rule = kind.endswith("Policy") or group.startswith(("constraints.", "mutations."))
    return is_rule and group.endswith(_POLICY_ENGINES)


def _enforced(state: ClusterState, namespace: str) -> Iterator[Ref]:
    for key in filter(is_admission_rule, state.objects):
        for policy in state.of(key):
            modes = {str(dig(policy, "spec", field)).lower() for field in _MODE_FIELDS}
            if dig(policy, "metadata", "namespace") in (None, namespace) and not modes & _ONLY_REPORTS:
                yield ref_of(policy)
