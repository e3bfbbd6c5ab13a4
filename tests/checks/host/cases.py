"""A move from `east` to `west`, for tests that ask only whether `west` can host it."""

from evenkeel.checks.host import can_host
from evenkeel.model.case import Case, Side
from evenkeel.model.config import Config
from evenkeel.model.objects import ref_of
from tests.builders.clusters import NOW, flatten, namespace, state


def by_ref(*objects):
    return {ref_of(each): each for each in flatten(objects)}


def move(workload, *target, brings=(), declared=(), source=(), reserve=0, seen=None, **fields):
    """`target` and `source` are live objects. `seen` has the target state's other fields."""
    config = Config(version=1, clusters={"east": {}, "west": {}}, policy={"reserve": reserve})
    added = by_ref(workload, brings)
    if not any(each["kind"] == "Namespace" for each in flatten(target)) and not seen:
        target = (*target, namespace())
    west = Side("west", state("west", *target, **(seen or {})), by_ref(declared) | added)
    east = Side("east", state("east", source))
    return Case(workload, workload, east, west, config, NOW, added, added, **fields)


def card(workload, *target, **options):
    return can_host(move(workload, *target, **options))[0]


def verdict(workload, *target, **options):
    return card(workload, *target, **options).can_host
