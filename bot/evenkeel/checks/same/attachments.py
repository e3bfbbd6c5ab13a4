"""Objects that serve or select a workload on only one of two clusters: autoscalers, bindings, policies."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import product

from evenkeel.checks.accepted.admission import is_admission_rule
from evenkeel.checks.cluster import BINDINGS, is_idle_scaler
from evenkeel.checks.facts import (
    companions,
    crosses,
    marks_of,
    old_services,
    relocates,
    replaces,
    sees_source,
    sees_target,
)
from evenkeel.checks.rule import Remarks, ask, ask_if_unlisted, handover_rule
from evenkeel.checks.works.identity import IDENTITIES
from evenkeel.checks.works.needs import pull_secrets
from evenkeel.checks.works.services import called_services
from evenkeel.graph.catalog import EXTENSIONS, is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import Reach, scope_of
from evenkeel.graph.digests import SERVICE_ENTRY
from evenkeel.graph.pods import account_of, pod_labels
from evenkeel.graph.references import is_entrance, is_route, named, pod_selector
from evenkeel.graph.replicas import HPA, is_autoscaler
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import kind_at
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Objects,
    Ref,
    dig,
    is_workload,
    labels_of,
    pod_spec,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_LOAD_BALANCER_BINDING = "TargetGroupBinding.elbv2.k8s.aws"
# These only watch, or deliver, or are followed by the rules on needs and on network policies.
_ASKED_ELSEWHERE = re.compile(
    r"^\w*(?:Monitor|Monitoring|Scrape|Probe|Dashboard|Gateway|SecretStore|ExternalSecret|ClusterwideNetworkPolicy"
    r"|AdminNetworkPolicy)\.|(?:fluxcd\.io|argoproj\.io|elotl\.co|open-cluster-management\.io|karpenter\.sh)$"
)
_ANYWHERE = ""
_GUARDS = ("DisruptionBudget", "NetworkPolicy")


@handover_rule(crosses)
def left_behind(move: Handover) -> Remarks:
    source, target = move.source, move.target
    behind = {ref for part, twin in move.twins for ref in _without_counterpart(move, part, twin)}
    # The workload runs as before without these.
    optional = {ref for ref in behind if is_monitor(ref) or ref.kind.endswith(_GUARDS)}
    fact = f"serves {move.ref} on {source.name} and does not follow it, and {target.name} has nothing like it"
    if needed := behind - optional:
        advice = "Declare it beside the workload, or confirm that it is not needed."
        yield ask("left-behind", f"{sorted_list(needed)} {fact}. {advice}", sorted_list(needed, most=1000))
    if optional:
        yield Remark("risk", "left-behind", f"{sorted_list(optional)} {fact}.")
    if old_services(move):
        question = f"Does none lead to {move.ref}?"
        yield from ask_if_unlisted("bindings-unseen", source, [_LOAD_BALANCER_BINDING], question)
    if accounts := [account for part in move.parts if (account := account_of(part)).name != "default"]:
        question = f"Does the repo grant {accounts[0]} all its rights?"
        yield from ask_if_unlisted("bindings-unseen", source, BINDINGS, question)


def _without_counterpart(move: Handover, part: Manifest, twin: Manifest) -> Iterator[Ref]:
    source, target, home = move.source, move.target, ref_of(part).namespace
    along = [each for each in (move.removed if move.is_first else ()) if each.group and not is_workload(each)]
    served = {each: move.on_target(each) for each in (*source.services_of(part), *along)}
    served[ref_of(part)] = ref_of(twin)
    served[Ref("Namespace", "", home)] = Ref("Namespace", "", ref_of(twin).namespace)
    served |= {account_of(part): account_of(twin)} if pod_template(part) else {}
    for route in (each for each in along if is_route(each)):
        parents = _gateways(source, route), _gateways(target, move.on_target(route))
        served |= dict(zip(*parents, strict=False))
    for here, there in served.items():
        ours = _purposes(source, here, move.removed)
        yield from (ref for ref in ours if ours[ref] not in _purposes(target, there).values())
    # The mesh's rules for the calls that it makes.
    callees = map(ref_of, called_services(source, part))
    serving = (ref for each in callees for ref in _purposes(source, each))
    routing = [ref for ref in serving if kind_at(ref.kind_key).steers_calls]
    entries = source.of_kinds(SERVICE_ENTRY).items()
    routing += (ref for ref, each in entries if ref.namespace == home and source.stays(ref, each))
    yield from (ref for ref in routing if not target.find(move.on_target(ref)))
    # Policies that only the target has are another rule's.
    kinds = {ref.kind for ref in target.selecting(twin)}
    for ref, policy in source.selecting(part).items():
        is_left = not source.declared(ref) and source.stays(ref, policy)
        # A policy for its whole namespace never follows, and the edit says so.
        is_missed = any((pod_selector(ref, policy) or {}).values())
        if ref.kind not in kinds and (is_left or is_missed):
            yield ref


def _gateways(graph: Graph, route: Ref) -> list[Ref]:
    parents = named(values_at(graph.find(route), "spec.parentRefs"), "Gateway", route.namespace)
    return [ref_of(each) for each in map(graph.resolve, parents) if each and each["kind"] == "Gateway"]


def _purposes(graph: Graph, served: Ref, going: Container[Ref] = ()) -> dict[Ref, object]:
    """What each object that is there for this one does, in a form that is equal for counterparts.

    Of those that go, only the ones in `going` count. Entrances and webhooks have questions of their own.
    """
    found: dict[Ref, object] = {}
    for ref, manifest, reference in graph.referrers(served, pods=False):
        is_elsewhere = ref.kind_key in (*EXTENSIONS, "Secret") or is_entrance(manifest)
        is_idle = is_idle_scaler(manifest) or ref.name.startswith("system:")
        is_counted = ref in going or graph.stays(ref, manifest)
        if reference.serves and is_counted and not is_elsewhere and not is_idle:
            granted = (ref.namespace, dig(manifest, "roleRef", "name")) if ref.kind in BINDINGS else None
            found[ref] = HPA if is_autoscaler(ref) else ref.kind, granted
    return found


@handover_rule(replaces, lambda move: account_of(move.leaving) != account_of(move.arriving))
def account_gives_as_much(move: Handover) -> Remarks:
    had = _given_by_account(move.transition.before[move.source.name], move.leaving)
    has = _given_by_account(move.target, move.arriving).values()
    if lost := sorted_list((name for name, purpose in had.items() if purpose not in has), most=1000):
        text = f"On {move.target.name}, {move.ref} would run as {account_of(move.arriving)}, and so lose"
        yield ask("left-behind", f"{text} {lost}. Can it do without?", lost)


def _given_by_account(graph: Graph, workload: Manifest) -> dict[str, object]:
    """Its bindings, cloud identity and pull secrets, each as `_purposes` gives it."""
    versions = graph.versions(account := account_of(workload))
    names = [key for each in versions for key in IDENTITIES if key in marks_of(each)]
    names += ["its pull secrets"] if pull_secrets(*versions, pod_spec(workload)) else []
    bound = {str(ref): purpose for ref, purpose in _purposes(graph, account).items()}
    return bound | {name: name for name in names}


@handover_rule(relocates, sees_source, sees_target)
def autoscaled_there(move: Handover) -> Remarks:
    """An autoscaler or the like may be left on the target from an earlier stay, with its old settings."""
    arriving = ref_of(move.arriving)
    theirs = {} if move.target.running(arriving) else _purposes(move.target, arriving)
    ours = [each for ref, each in _purposes(move.source, move.ref).items() if ref not in move.added]
    if names := sorted_list(ref for ref in theirs if ref not in move.added and theirs[ref] not in ours):
        text = f"On {move.target.name}, {names} would take over the scaling of {arriving}."
        yield ask("selector-overlaps", f"{text} Is that meant?", names)


@handover_rule(crosses, lambda move: move.arrives)
def served_there(move: Handover) -> Remarks:
    """A Service that has no pods on the target today would start to send the workload its traffic."""
    target, ours = move.target, {ref.name for ref in old_services(move)}
    theirs = (each for _, twin in move.twins for each in target.services_of(twin).items())
    idle = (ref for ref, service in theirs if target.backends_of(service) <= move.coming)
    if names := sorted_list(ref for ref in idle if ref.name not in ours and ref not in move.coming):
        text = f"On {target.name}, {names} would also select the pods of {ref_of(move.arriving)}."
        yield ask("selector-overlaps", f"{text} Is that meant?", names)


@handover_rule(crosses, sees_source, sees_target)
def selected_alike(move: Handover) -> Remarks:
    """An unknown kind that selects it may give it an address or an exception, or scale it down."""
    source, target = move.source, move.target
    along = [labels_of(each) for each in companions(move).values()]
    for part, twin in move.twins:
        ours, theirs = _selecting(source, part, along), _selecting(target, twin, along)
        shared = {ref.kind_key for ref in ours} & {ref.kind_key for ref in theirs}
        if behind := [ref for ref in ours if ref.kind_key not in shared and source.stays(ref, ours[ref])]:
            text = f"{sorted_list(behind)} applies to {ref_of(part)} on {source.name} and does not follow it,"
            text += f" and {target.name} has nothing like it. Can both do without?"
            yield ask("left-behind", text, sorted_list(behind, most=1000))
        new = [ref for ref in theirs if ref.kind_key not in shared and ref not in move.added]
        if new and not move.has_arrived:
            text = f"On {target.name}, unlike on {source.name}, {sorted_list(new)} would apply to"
            text += f" {ref_of(twin)}. Is that meant?"
            yield ask("selector-overlaps", text, sorted_list(new, most=1000))


def _selecting(graph: Graph, workload: Manifest, along: list[dict[str, str]]) -> Objects:
    home = ref_of(workload).namespace
    namespace, found = graph.namespace_labels(home), {}
    labelled = [pod_labels(workload) | {"io.kubernetes.pod.namespace": home}, labels_of(workload), *along]
    for catalog, place in product(graph.catalogs, (home, _ANYWHERE)):
        for manifest, (selectors, namespace_selectors) in _scoped(catalog.objects).get(place, ()):
            # Outside a namespace, a selector that does not say so may still be for namespaces.
            subjects = labelled if dig(manifest, "metadata", "namespace") else [*labelled, namespace]
            if all(
                not some or any(matches(*each) for each in product(some, labels))
                for some, labels in ((selectors, subjects), (namespace_selectors, [namespace]))
            ):
                found[ref_of(manifest)] = manifest
    return found


@cached
def _scoped(objects: ClusterState) -> dict[str, list[tuple[Manifest, Reach]]]:
    """By the namespace that they are confined to."""
    index = defaultdict(list)
    for key in (key for key in objects.objects if "." in key and not _ASKED_ELSEWHERE.search(key)):
        for manifest in objects.of(key):
            ref, scope = ref_of(manifest), scope_of(manifest)
            home = dig(manifest, "metadata", "namespace", default=_ANYWHERE)
            if any(scope) and not is_admission_rule(key) and not (home and pod_selector(ref, manifest)):
                index[_ANYWHERE if scope.namespace_selectors else home].append((manifest, scope))
    return dict(index)
