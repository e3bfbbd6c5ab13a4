"""Indexes of a set of objects, built once. A mapping has no hash, so the set is known by its identity."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from evenkeel.model.case import Objects

T = TypeVar("T")


class _Same:
    """The cache keeps the mapping alive, so its id is not used again."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    def __hash__(self) -> int:
        return id(self.objects)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.objects is self.objects


def by_identity(build: Callable[[Objects], T], kept: int) -> Callable[[Objects], T]:
    """`build`, remembering its last `kept` results. The objects must not change afterwards."""
    cached: Callable[[_Same], T] = lru_cache(maxsize=kept)(lambda key: build(key.objects))
    return lambda objects: cached(_Same(objects))
