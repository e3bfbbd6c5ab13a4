"""Webhooks and mutating policies cannot be run from here. Those that only the target has are pointed out."""

from collections.abc import Iterator, Mapping

from evenkeel.checks.rule import arrives, host_rule
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.checks.scheduler.pod_filters import live_namespace_labels
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, dig
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed

MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"


@host_rule(arrives)
def new_webhooks(context: HostContext) -> Iterator[Remark]:
    """One that can only refuse the pods does no harm while the source waits for them to be ready."""
    move, source, target = context.move, context.move.source, context.target
    target.consulted.update([MUTATING, VALIDATING] if move.may_pause else [MUTATING])
    if VALIDATING in target.state.unreadable and not move.may_pause:
        text = f"{VALIDATING} could not be listed on {target.name}, and may refuse {context.workload}."
        yield Remark("risk", "webhook", text)
    for pods in context.pods:
        if not (hooks := dict(webhooks_for(target.state, pods.namespace_labels, pods.labels))):
            continue
        if source.state:
            home = live_namespace_labels(source.state, move.ref.namespace)
            known = dict(webhooks_for(source.state, home, pods.labels))
            hooks = {name: is_injector for name, is_injector in hooks.items() if name not in known}
        passes = f"On {target.name}, unlike on {source.name}, the pods of {pods.workload} pass through"
        if injectors := sorted(name for name, is_injector in hooks.items() if is_injector):
            text = f"{passes} {listed(injectors)}, which may add containers. Is there room for those too?"
            yield Remark("unknown", "webhook", text, " ".join(injectors))
        if others := sorted(hooks.keys() - set(injectors)):
            mutating = dict(webhooks_for(target.state, pods.namespace_labels, pods.labels, MUTATING))
            text = f"{passes} {listed(others)}, which may change or refuse them."
            if move.crosses and (move.may_pause or mutating.keys() & others):
                yield Remark("unknown", "webhook", f"{text} Will they run the same?", f"other {others}")
            else:
                yield Remark("risk", "webhook", text)


def webhooks_for(
    state: ClusterState, namespace_labels: Mapping[str, str], labels: Mapping[str, str], only: str = ""
) -> Iterator[tuple[str, bool]]:
    """Each with whether it looks like an injector: it changes only the pods that a label opts in."""
    for kind in [only] if only else (MUTATING, VALIDATING):
        for configuration in state.of(kind):
            for hook in configuration.get("webhooks") or ():
                if _sees_new_pods(hook) and _selects(hook, namespace_labels, labels):
                    yield f"the webhook {hook.get('name')}", kind == MUTATING and not _selects(hook, {}, {})
    for binding in state.of("MutatingAdmissionPolicyBinding") if only in ("", MUTATING) else ():
        if _selects(dig(binding, "spec", "matchResources", default={}), namespace_labels, labels):
            yield f"the policy {dig(binding, 'spec', 'policyName')}", False


def _sees_new_pods(hook: Manifest) -> bool:
    return any(
        {"pods", "*", "*/*"} & set(rule.get("resources") or ())
        and {"CREATE", "*"} & set(rule.get("operations") or ())
        and {"", "*"} & set(rule.get("apiGroups") or ())
        for rule in hook.get("rules") or ()
    )


def _selects(hook: Manifest, namespace_labels: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    in_namespace = matches(hook.get("namespaceSelector") or {}, namespace_labels)
    return in_namespace and matches(hook.get("objectSelector") or {}, labels)
