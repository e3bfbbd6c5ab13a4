"""Counts, lists and sizes, as the remarks about a target put them."""

from collections.abc import Iterable, Mapping

from evenkeel.model.quantity import show_amount


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sized(resources: Mapping[str, int]) -> str:
    return listed(show_amount(name, value) for name, value in sorted(resources.items()) if value) or "nothing"
