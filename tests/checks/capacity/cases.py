"""A move from `east` to `west`, for tests that ask only whether `west` can host it."""

from evenkeel.graph.cluster import Graph
from evenkeel.model.config import Config
from evenkeel.model.objects import ref_of
from tests.builders.clusters import flatten, manifest, namespace, state
from tests.builders.moves import Scenario, assess

HOST = "kubernetes.io/hostname"


def by_ref(*objects):
    return {ref_of(each): each for each in flatten(objects)}


def move(workload, *target, brings=(), declared=(), source=(), reserve=0, seen=None, **fields):
    """`target` and `source` are live objects. `seen` has the target state's other fields."""
    config = Config(version=1, clusters={"east": {}, "west": {}}, policy={"reserve": reserve})
    added = by_ref(workload, brings)
    if not any(each["kind"] == "Namespace" for each in flatten(target)) and not seen:
        target = (*target, namespace())
    west = Graph.of("west", state("west", *target, **(seen or {})), by_ref(declared) | added)
    east = Graph.of("east", state("east", source))
    return Scenario(workload, workload, east, west, config, added, added, **fields)


def card(workload, *target, **options):
    return assess(move(workload, *target, **options)).can_host


def verdict(workload, *target, **options):
    return card(workload, *target, **options).can_host


def apart(app, key=HOST, kind="podAntiAffinity"):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def beside(app, key=HOST):
    return apart(app, key, "podAffinity")


def spread(key, skew=1, app="web"):
    selector = {"matchLabels": {"app": app}}
    return {
        "topologyKey": key,
        "maxSkew": skew,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector,
    }


def quota(hard):
    return manifest("v1", "ResourceQuota", "quota", spec={"hard": hard})


def said(result):
    return " ".join(result.constraints + result.evidence)
