"""The objects that belong to a copy of a workload, and so are compared with it."""

from collections.abc import Iterator

from evenkeel.checks.cluster import BINDINGS
from evenkeel.graph.cluster import Graph
from evenkeel.graph.references import named, needed_by, services_behind
from evenkeel.kinds.table import kind_at
from evenkeel.model.objects import Manifest, Objects, Ref, is_workload, pod_spec, ref_of


def with_companions(graph: Graph, workloads: Objects) -> dict[Ref, Manifest]:
    """What the workloads read, what makes that, and what serves them, as far as the repo declares those."""
    found = dict(workloads)
    pending = [*found.values()]
    for manifest in pending:
        needed = list(needed_by(ref_of(manifest), manifest))
        others = [*needed, *map(ref_of, filter(None, map(graph.producer_of, needed)))]
        for ref in (*others, *graph.services_of(manifest), *_serving(graph, manifest, found)):
            if ref not in found and not is_workload(ref) and (declared := graph.was_declared(ref)):
                found[ref] = declared
                # What those need, such as a certificate for a route's host, is each cluster's own.
                pending += [] if serves(ref) else [declared]
    return found


def _serving(graph: Graph, served: Manifest, found: Objects) -> Iterator[Ref]:
    """Its scalers, a binding's role, a mesh's rules, and the routes that lead nowhere else."""
    yield from filter(serves, graph.selecting(served) if pod_spec(served) else ())
    for ref, manifest, reference in graph.referrers(ref_of(served), pods=False):
        if reference.serves and ref.kind in BINDINGS:
            yield from named(manifest.get("roleRef"), "Role", ref.namespace)
        elif reference.serves and serves(ref) and services_behind(manifest) <= found.keys():
            yield ref


def serves(ref: Ref) -> bool:
    kind = kind_at(ref.kind_key)
    is_mesh_policy = kind.selects and ref.group.endswith((".istio.io", ".linkerd.io"))
    return bool(kind.scales or kind.steers_calls or kind.routes or is_mesh_policy) or ref.kind_key == "Role"
