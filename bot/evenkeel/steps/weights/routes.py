"""Routes that have one weighted backend for each cluster.

A backend stands for a Service on a cluster if it is named for both: `web-east`, `web.east.example.com`, the
subset `east` of `web`, or an ExternalName Service that leads to such a name.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from evenkeel.edit.merge import FieldPath
from evenkeel.graph.routes import hosts_of, is_route, services_behind
from evenkeel.kinds.table import kind_at
from evenkeel.model.cluster_names import all_names, cluster_named, find_names
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Objects, Ref, dig
from evenkeel.model.steps import MoveStep
from evenkeel.steps.weights.splits import Split, Weight, default_weight


@dataclass(frozen=True)
class _Backend:
    weight: Weight
    namespace: str
    names: tuple[str, ...]


def route_splits(
    config: Config, move: MoveStep, leaving: Collection[Ref], source: Objects, cluster: str, objects: Objects
) -> Iterator[Split]:
    """The splits in the routes among `objects`, which `cluster` gets. A route that moves has none."""
    services = sorted(ref for ref in leaving if ref.kind_key == "Service")
    for ref, route in objects.items():
        if not is_route(ref) or (cluster == move.source and ref in leaving):
            continue
        for backends in _backend_lists(cluster, ref, route, objects):
            for service in services:
                ours, theirs = (
                    [each for each in backends if _stands_for(config, each, service, name, source)]
                    for name in move.cluster_names
                )
                if len(ours) != 1 or len(theirs) != 1:
                    continue
                if total := ours[0].weight.value + theirs[0].weight.value:
                    # Weights such as 1 and 0 are too coarse, and can be scaled if no other backend has any.
                    alone = total == sum(each.weight.value for each in backends)
                    served = json.dumps([route["spec"], ours[0].names], default=str)
                    doors = [each for each in leaving if _is_behind(source[each], served)]
                    scaled = max(total, 100) if alone else total
                    named = tuple(Ref("Service", each.namespace, each.names[0]) for each in (*ours, *theirs))
                    steered = frozenset((service, *doors))
                    yield Split(ours[0].weight, theirs[0].weight, scaled, steered, backends=named)


def routes_to_source(
    config: Config, move: MoveStep, services: Collection[Ref], source: Objects, cluster: str, objects: Objects
) -> Iterator[Ref]:
    """The routes with any rule that sends traffic to the source's copy of one of these Services."""
    for ref, route in ((ref, each) for ref, each in objects.items() if is_route(ref)):
        lists = list(_backend_lists(cluster, ref, route, objects))
        # Istio gives a lone destination all the traffic, and by default no weight.
        taking = [
            each
            for one in lists
            for each in one
            if each.weight.value or (len(one) == 1 and not default_weight(ref))
        ]
        taking += (
            _backend(Weight(cluster, ref, (), 1), {"namespace": each.namespace, "name": each.name}, objects)
            for each in services_behind(route)
            if not lists
        )
        if any(_stands_for(config, each, one, move.source, source) for each in taking for one in services):
            yield ref


def _backend_lists(cluster: str, ref: Ref, route: Manifest, objects: Objects) -> Iterator[list[_Backend]]:
    routes = kind_at(ref.kind_key).routes
    for dotted in routes.weighted if routes else ():
        for path, listed in _lists_at(route, dotted.split("."), ()):
            weights = [dig(each, "weight", default=default_weight(ref)) for each in listed]
            if all(isinstance(value, int) for value in weights):
                yield [
                    _backend(Weight(cluster, ref, (*path, index, "weight"), value), each, objects)
                    for index, (each, value) in enumerate(zip(listed, weights, strict=True))
                ]


def _lists_at(value: Any, keys: list[str], place: FieldPath) -> Iterator[tuple[FieldPath, list[Any]]]:
    if isinstance(value, list) and not keys:
        yield place, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _lists_at(item, keys, (*place, index))
    elif isinstance(value, dict) and keys:
        yield from _lists_at(value.get(keys[0]), keys[1:], (*place, keys[0]))


def _backend(weight: Weight, written: Manifest, objects: Objects) -> _Backend:
    namespace = str(dig(written, "namespace", default=weight.ref.namespace))
    name = str(dig(written, "name") or dig(written, "destination", "host"))
    if subset := dig(written, "destination", "subset"):
        return _Backend(weight, namespace, (f"{name}.{subset}",))
    leads_to = dig(objects.get(Ref("Service", namespace, name)), "spec", "externalName")
    return _Backend(weight, namespace, (name, str(leads_to)) if leads_to else (name,))


def _stands_for(config: Config, backend: _Backend, service: Ref, cluster: str, source: Objects) -> bool:
    for name in backend.names:
        found = find_names(name, all_names(config))
        if {cluster_named(config, each[0]) for each in found} != {cluster}:
            continue
        rest = f"{name[: found[0].start()]}{name[found[0].end() :]}".strip("-.")
        label, *domain = (each.strip("-") for each in re.sub("--+", "-", rest).split("."))
        if label in (f"{service.name}-{service.namespace}", f"{service.namespace}-{service.name}"):
            return True
        if label == service.name:
            namesakes = {
                ref.namespace for ref in source if ref._replace(namespace=service.namespace) == service
            }
            named = namesakes.intersection(domain) or namesakes & {backend.namespace} or namesakes
            return named == {service.namespace}
    return False


def _is_behind(manifest: Manifest, served: str) -> bool:
    """Whether it is a route on the source all of whose hosts the weighted route serves, or leads to."""
    hosts = hosts_of(manifest)
    return bool(hosts) and all(
        re.search(rf"(?<![\w.-]){re.escape(host)}(?![\w.-])", served) for host in hosts
    )
