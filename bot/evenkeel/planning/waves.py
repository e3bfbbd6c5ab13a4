"""Cuts the checked moves into waves, in the order of their checks. Each wave is one pull request."""

from collections.abc import Sequence

from evenkeel.planning.searching.search import Choice
from evenkeel.planning.situation import Brief


def cut_into_waves(choices: Sequence[Choice], brief: Brief, first_wave: int) -> list[list[Choice]]:
    """A group is never split, so a wave holds at least one unit whatever its size."""
    waves: list[list[Choice]] = []
    moves = data = 0
    for choice in choices:
        moves, data = moves + choice.unit.cost, data + choice.unit.data_bytes
        limit = first_wave if len(waves) == 1 else brief.moves_per_wave
        too_much_data = brief.data_per_wave is not None and data > brief.data_per_wave
        if not waves or choice.waits or moves > limit or too_much_data:
            waves.append([])
            moves, data = choice.unit.cost, choice.unit.data_bytes
        waves[-1].append(choice)
    return waves
