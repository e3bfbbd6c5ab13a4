"""The objects that belong to a copy of a workload, and so are compared with it."""

from collections.abc import Iterator

from evenkeel.checks.cluster import BINDINGS, shapes_requests
from evenkeel.graph.catalog import is_monitor
from evenkeel.graph.cluster import Graph
from evenkeel.graph.references import named, needed_by, services_behind
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import Manifest, Objects, Ref, entry_of, is_workload, pod_spec, ref_of


def with_companions(graph: Graph, workloads: Objects) -> dict[Ref, Manifest]:
    """What the workloads read, what makes that, and what serves them, as far as the repo declares those."""
    found = dict(workloads)
    pending = [*found.values()]
    for manifest in pending:
        # What a route or the like needs, such as a certificate for its host, is each cluster's own.
        needed = [] if serves(ref_of(manifest)) else list(needed_by(ref_of(manifest), manifest))
        # Few references name a group, so a store or an issuer is found by its kind.
        guarded = (each for each in map(graph.resolve, needed) if each and entry_of(each).guards)
        others = map(ref_of, filter(None, (*map(graph.producer_of, needed), *guarded)))
        for ref in (*needed, *others, *graph.services_of(manifest), *_serving(graph, manifest, found)):
            if ref not in found and not is_workload(ref) and (declared := graph.was_declared(ref)):
                found[ref] = declared
                pending.append(declared)
    return found


def _serving(graph: Graph, served: Manifest, found: Objects) -> Iterator[Ref]:
    """Its scalers, a binding's role, policies, and the routes that lead nowhere else."""
    yield from filter(serves, graph.selecting(served) if pod_spec(served) else ())
    for ref, manifest, reference in graph.referrers(ref_of(served), pods=False):
        is_policy_or_route = serves(ref) or shapes_requests(ref, manifest)
        if reference.serves and ref.kind in BINDINGS:
            yield from named(manifest.get("roleRef"), "Role", ref.namespace)
        elif reference.serves and is_policy_or_route and services_behind(manifest) <= found.keys():
            yield ref


def serves(ref: Ref) -> bool:
    kind = kind_at(ref.kind_key)
    is_policy = ref.group and kind.selects and not is_monitor(ref)
    return bool(kind.scales or kind.steers_calls or kind.routes or is_policy) or ref.kind_key == "Role"
