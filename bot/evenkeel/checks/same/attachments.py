"""Objects that serve the workload on the source and do not follow it: autoscalers, bindings, policies."""

from collections.abc import Iterator

from evenkeel.checks.cluster import MESH_ROUTING
from evenkeel.checks.rule import crosses, handover_rule, relocates, sees_source
from evenkeel.checks.works.services import called_services
from evenkeel.graph.catalog import EXTENSIONS, is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import SERVICE_ENTRY
from evenkeel.graph.pods import account_of
from evenkeel.graph.references import is_entrance
from evenkeel.graph.replicas import HPA, is_autoscaler
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_LOAD_BALANCER_BINDING = "TargetGroupBinding.elbv2.k8s.aws"
_BINDINGS = ("RoleBinding", "ClusterRoleBinding")


@handover_rule(crosses, sees_source)
def left_behind(move: Handover) -> Iterator[Remark]:
    behind: set[Ref] = set()
    for part, twin in move.twins:
        pairs = [(ref_of(part), ref_of(twin))]
        pairs += [(account_of(part), account_of(twin))] if pod_template(part) else []
        pairs += [
            (Ref("Namespace", "", ref_of(part).namespace), Ref("Namespace", "", ref_of(twin).namespace))
        ]
        services = move.source.services_of(part)
        companions = (each for each in move.removed if move.is_first and each.group and not is_workload(each))
        for ref, there in (*pairs, *((each, move.on_target(each)) for each in (*services, *companions))):
            theirs = {_purpose(*each) for each in _serving(move.target, there).items()}
            ours = _serving(move.source, ref).items()
            behind |= {each for each, manifest in ours if _purpose(each, manifest) not in theirs}
        behind |= _mesh_routing(move, part)
        # Policies that only the target has are another rule's.
        kinds = {each.kind for each in move.target.selecting(twin)}
        live = move.source.selecting(part).items()
        behind |= {
            each
            for each, manifest in live
            if each.kind not in kinds and not move.source.declared(each) and move.source.stays(each, manifest)
        }
    # The workload runs as before without these.
    optional = {
        each
        for each in behind
        if is_monitor(each) or each.kind.endswith(("DisruptionBudget", "NetworkPolicy"))
    }
    for refs in filter(None, (behind - optional, optional)):
        text = (
            f"{sorted_list(refs)} serves {move.ref} on {move.source.name} and does not follow it, "
            f"and {move.target.name} has nothing like it."
        )
        if refs is optional:
            yield Remark("risk", "left-behind", text)
        else:
            question = f"{text} Declare it beside the workload, or confirm that it is not needed."
            yield Remark("unknown", "left-behind", question, sorted_list(refs, most=1000))
    yield from _bindings_unseen(move)


@handover_rule(relocates, sees_source)
def autoscaled_there(move: Handover) -> Iterator[Remark]:
    """An autoscaler or the like may be left on the target from an earlier stay, with its old settings."""
    arriving = ref_of(move.arriving)
    if move.target.state is None or move.target.state.get(arriving):
        return
    ours = {
        _purpose(ref, each) for ref, each in _serving(move.source, move.ref).items() if ref not in move.added
    }
    serving = _serving(move.target, arriving).items()
    if theirs := [ref for ref, each in serving if ref not in move.added and _purpose(ref, each) not in ours]:
        text = f"On {move.target.name}, {sorted_list(theirs)} would take over the scaling of {arriving}."
        yield Remark("unknown", "selector-overlaps", f"{text} Is that meant?", sorted_list(theirs))


@handover_rule(crosses, lambda move: move.arrives)
def served_there(move: Handover) -> Iterator[Remark]:
    """A Service that has no pods on the target today would start to send the workload its traffic."""
    ours = {ref.name for part in move.parts for ref in move.source.services_of(part)}
    theirs = (each for _, twin in move.twins for each in move.target.services_of(twin).items())
    if names := sorted_list(
        ref
        for ref, each in theirs
        if ref.name not in ours and ref not in move.coming and move.target.backends_of(each) <= move.coming
    ):
        text = f"On {move.target.name}, {names} would also select the pods of {ref_of(move.arriving)}."
        yield Remark("unknown", "selector-overlaps", f"{text} Is that meant?", names)


def _mesh_routing(move: Handover, workload: Manifest) -> set[Ref]:
    """Rules for the calls that it makes, which the target has not."""
    services = map(ref_of, called_services(move.source, workload))
    found = {ref: each for service in services for ref, each in _serving(move.source, service).items()}
    entries = move.source.of_kinds(SERVICE_ENTRY).values()
    found = {ref: each for ref, each in found.items() if ref.kind in MESH_ROUTING}
    found |= {ref_of(each): each for each in entries if ref_of(each).namespace == ref_of(workload).namespace}
    return {
        ref
        for ref, each in found.items()
        if move.source.stays(ref, each) and not move.target.find(move.on_target(ref))
    }


def _serving(objects: Graph, ref: Ref) -> dict[Ref, Manifest]:
    """Routes from outside and webhooks have questions of their own. A VPA that is off only recommends."""
    return {
        each.ref: each.manifest
        for each in objects.referrers(ref, pods=False)
        if each.reference.serves
        and objects.stays(each.ref, each.manifest)
        and each.ref.kind_key not in EXTENSIONS
        and not is_entrance(each.manifest)
        and dig(each.manifest, "spec", "updatePolicy", "updateMode") != "Off"
        and each.ref.kind != "Secret"
        and not each.ref.name.startswith("system:")
    }


def _purpose(ref: Ref, manifest: Manifest) -> object:
    if ref.kind in _BINDINGS:
        return ref.kind, ref.namespace if ref.kind == "RoleBinding" else "", dig(manifest, "roleRef", "name")
    return HPA if is_autoscaler(ref) else ref.kind


def _bindings_unseen(move: Handover) -> Iterator[Remark]:
    state = move.source.state
    accounts = [account for part in move.parts if (account := account_of(part)).name != "default"]
    if state and _LOAD_BALANCER_BINDING in state.unreadable and any(map(move.source.services_of, move.parts)):
        text = f"TargetGroupBinding could not be listed on {state.name}. Does none lead to {move.ref}?"
        yield Remark("unknown", "bindings-unseen", text, _LOAD_BALANCER_BINDING)
    if state and accounts and (hidden := sorted_list(state.unreadable.keys() & set(_BINDINGS))):
        text = (
            f"{hidden} could not be listed on {state.name}. Does the repo grant {accounts[0]} all its rights?"
        )
        yield Remark("unknown", "bindings-unseen", text, hidden)
