"""Service names resolve inside one cluster, so a move must not part a caller from what it calls."""

from collections.abc import Iterator, Mapping
from functools import partial

from evenkeel.checks.rule import crosses, handover_rule, relocates
from evenkeel.graph.addresses import BY_IP, Address, addresses_in, mentions, settings_of
from evenkeel.graph.catalog import address_of, stands_for
from evenkeel.graph.cluster import Graph
from evenkeel.graph.digests import SUMMARY, digests_of
from evenkeel.graph.ownership import controller_of, helm_release_of
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import keys_where
from evenkeel.model.objects import Manifest, Ref, dig, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_EXPORT_GROUPS = ("multicluster.x-k8s.io", "net.gke.io")
_LARGEST_GROUP = 15


@handover_rule(crosses)
def split_calls(move: Handover) -> Iterator[Remark]:
    source, target = move.source.name, move.target.name
    problems = []
    if left := _callers_left_behind(move):
        callers = sorted_list(caller for each in left.values() for caller in each)
        problems.append(("callers", left, f"is called by {callers} on {source}, through {_names(left)}"))
    if lost := _services_left_behind(move):
        problems.append(("callees", lost, f"calls {_names(lost)}, which nothing serves on {target}"))
    for rule, split, problem in problems:
        if move.config.policy.mesh:
            yield Remark("note", rule, f"{move.ref} {problem}. Those calls will cross the mesh.")
            continue
        is_exported = all(_exported(move.target if split is left else move.source, each) for each in split)
        advice = " An exported Service answers only to its clusterset.local name." if is_exported else ""
        yield Remark(
            "unknown",
            rule,
            f"{move.ref} {problem}. Service names do not resolve across clusters.{advice} "
            f"Can those calls still get through after the move to {target}?{_suggestion(move)}",
            repr(sorted((str(address), sorted(map(str, refs))) for address, refs in split.items())),
        )
    if move.source.state and relocates(move) and not move.config.policy.mesh:
        kinds = keys_where(lambda kind: kind.workload and kind.pod_template and kind.key != "ReplicaSet")
        hidden = sorted_list(
            kind for kind in ("Service", "ConfigMap", *kinds) if kind in move.source.state.unreadable
        )
        if hidden:
            text = f"{hidden} could not be listed on {source}, so calls to and from {move.ref} may be missed."
            yield Remark("unknown", "calls-unseen", text, hidden)


def _callers_left_behind(move: Handover) -> dict[Address, set[Ref]]:
    view, left = move.source, {}
    for part in move.parts:
        for ref, service in view.services_of(part).items():
            still_served = ref not in view.gone and view.serving(service)
            if not still_served and (callers := view.callers(ref) - view.gone - {ref_of(part)}):
                left[address_of(ref)] = callers
    return left


def _services_left_behind(move: Handover) -> dict[Address, set[Ref]]:
    """The target's overlay may rename things, so the addresses are those of its render."""
    source, target = move.source, move.target
    arriving = move.arriving
    addresses = set(mentions(arriving, lambda ref: target.find(ref) or source.find(ref)))
    # A snapshot keeps only the names of its own cluster's Services, so the source's equal entries tell more.
    for each in settings_of(arriving, partial(_equal_on_source, move)):
        addresses |= addresses_in(each.text, ref_of(arriving).namespace, each.key)
    if move.ref.kind == "HelmRelease":
        graph = source if move.installs is None else target
        addresses.update(*(mentions(twin, graph.find) for _, twin in move.twins))
    addresses.update(*[stands_for(target.service(address)) for address in addresses])
    namespace, lost = ref_of(arriving).namespace, {}
    for address in addresses:
        service = source.service(address)
        if not service and address.namespace == namespace:
            service = source.service(Address(move.ref.namespace, address.name))
        if _served(target, address):
            continue
        if not service:
            if _may_be_left_out(move, address):
                lost[address] = set[Ref]()
            continue
        # A release makes its own Services anew.
        if helm_release_of(service) not in move.going:
            lost[address] = source.backends_of(service)
    return lost


def _equal_on_source(move: Handover, config_map: Ref) -> Manifest:
    ours, theirs = move.source.find(move.on_source(config_map)) or {}, move.target.find(config_map) or {}
    same = digests_of(ours).items() & digests_of(theirs).items() if SUMMARY in theirs else set()
    return {
        "data": {key: dig(ours, "data", key) for key in (place.removeprefix("data.") for place, _ in same)}
    }


def _may_be_left_out(move: Handover, address: Address) -> bool:
    """Where a kubectl List holds no Services, a name that ends in `.svc` is taken at its word."""
    state = move.source.state
    if state is None or not state.assumed_empty("Service") or address == ("default", "kubernetes"):
        return False
    if address.namespace == BY_IP:
        return False
    settings = settings_of(move.arriving, lambda ref: move.target.find(ref) or move.source.find(ref))
    return any(str(address) in each.text.lower() for each in settings)


@handover_rule(relocates)
def undeclared_services(move: Handover) -> Iterator[Remark]:
    """The repo cannot move a Service that it does not declare. An operator or a chart makes its own anew."""
    behind = [
        ref
        for ref, service in move.source.services_of(move.leaving).items()
        if not move.source.was_declared(ref)
        and not (controller_of(service) or helm_release_of(service) or move.target.find(ref))
    ]
    if behind:
        names = sorted_list(behind)
        text = f"The repo does not declare {names}, which selects {move.ref} on {move.source.name}."
        question = f"{move.target.name} will have no such Service. Can its callers do without?"
        yield Remark("unknown", "undeclared-service", f"{text} {question}", str(sorted(behind)))


def _served(view: Graph, address: Address) -> bool:
    service = view.service(address)
    if service is None or ref_of(service) in view.gone:
        return False
    return not dig(service, "spec", "selector") or view.serving(service)


def _exported(view: Graph, address: Address) -> bool:
    return any(view.find(Ref("ServiceExport", *address, group)) for group in _EXPORT_GROUPS)


def _names(split: Mapping[Address, object]) -> str:
    return f"the Service{'s' if len(split) > 1 else ''} {sorted_list('/'.join(address) for address in split)}"


def _suggestion(move: Handover) -> str:
    """All that is tied to the workload by calls, in either direction."""
    view, group, queue = move.source, {move.ref}, [move.ref, *map(ref_of, move.parts)]
    while queue:
        ref = queue.pop()
        for index in (each for each in view.catalogs if ref in each.workloads):
            services = filter(None, map(view.service, index.calls(ref)))
            near = set().union(
                *map(view.backends_of, services), *map(view.callers, view.services_of(index.workloads[ref]))
            )
            queue += (new := {each for each in near - group if each in move.going or each not in view.gone})
            group |= new
            if len(group) > _LARGEST_GROUP:
                return f" More than {_LARGEST_GROUP} workloads are tied to it by calls."
    others = group - move.going
    return f" Or move it together with {sorted_list(others, _LARGEST_GROUP)}." if others else ""
