"""What is worked out from a mapping, once. A mapping has no hash, so it is known by its identity."""

from collections.abc import Callable
from typing import TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


def by_identity(build: Callable[[Given], Result], kept: int) -> Callable[[Given], Result]:
    """`build`, remembering up to `kept` results. What it is given must not change afterwards."""
    # Each mapping is kept beside its result, so that its id is not used again.
    known: dict[int, tuple[Given, Result]] = {}

    def remembered(given: Given) -> Result:
        if (found := known.get(id(given))) is None:
            if len(known) >= kept:
                known.clear()
            found = known[id(given)] = given, build(given)
        return found[1]

    return remembered
