"""Paths into plain data: reading and setting a field, and making one change to another version of the data.

A manifest or a patch is such a version of a rendered object: it holds some of the fields, and may order its
containers differently.
"""

from collections.abc import Iterator, Sequence
from typing import Any

Path = Sequence[str | int]
FieldPath = tuple[str | int, ...]
GONE: Any = object()
"""In place of a value: the field is not there."""


def value_at(data: Any, path: Path) -> Any:
    """`GONE` where the path leads nowhere."""
    for part in path:
        in_list = isinstance(data, list) and isinstance(part, int) and 0 <= part < len(data)
        if not in_list and not (isinstance(data, dict) and part in data):
            return GONE
        data = data[part]
    return data


def with_value(data: Any, path: Path, value: Any) -> Any:
    """A copy with `value` at `path`, or without that entry for `GONE`. May raise LookupError."""
    if not path:
        return value
    part, rest = path[0], path[1:]
    if data is None and isinstance(part, str):
        data = {}
    if not isinstance(data, dict) and value_at(data, [part]) is GONE:
        raise LookupError(part)
    copy = data.copy()
    if value is GONE and not rest:
        del copy[part]
    else:
        copy[part] = with_value(data.get(part) if isinstance(data, dict) else data[part], rest, value)
    return copy


def walk(data: Any, at: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Every value within the data, with its path. Each comes before those that it holds."""
    entries = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, value in entries:
        yield (*at, key), value
        yield from walk(value, (*at, key))


def pointer_to(path: Path) -> str:
    """The path as a JSON pointer, which is how a JSON patch names a field."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def parts_of(pointer: object) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in str(pointer).split("/")[1:]]


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def same(one: Any, other: Any) -> bool:
    """Stricter than `==`, for which 1, 1.0 and true are equal."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return repr(one) == repr(other)


def changed_fields(old: Any, new: Any, at: FieldPath = ()) -> Iterator[FieldPath]:
    """The deepest paths that differ. A list that gains or loses an item is one field."""
    if same(old, new):
        return
    parts: Any = ()
    if isinstance(old, dict) and isinstance(new, dict):
        parts = old | new
    elif isinstance(old, dict) and new is GONE:
        # Keys go one by one, so that those which a base gains later still reach the cluster. But a
        # mapping around a list, such as the one around nodeSelectorTerms, is not valid when empty.
        parts = () if any(isinstance(each, list) for each in old.values()) else old
    elif isinstance(old, list) and isinstance(new, list) and item_names(old) == item_names(new):
        parts = range(len(old)) if len(old) == len(new) else ()
    if not parts:
        yield at
    for part in parts:
        yield from changed_fields(value_at(old, [part]), value_at(new, [part]), (*at, part))


def item_names(items: Any) -> list[str]:
    """The names of a list's items. Empty unless each has a name of its own, as containers do."""
    if not isinstance(items, list):
        return []
    names = [str(each["name"]) for each in items if isinstance(each, dict) and "name" in each]
    return names if len(set(names)) == len(items) else []


def path_in(data: Any, old: Any, path: FieldPath) -> FieldPath:
    """Where `data` has the field that `old` has at `path`. The index of a missing item is -1."""
    found = []
    for part in path:
        own = part
        if isinstance(part, int) and (names := item_names(old)):
            theirs = item_names(data)
            own = theirs.index(names[part]) if names[part] in theirs else -1
        found.append(own)
        data, old = value_at(data, [own]), value_at(old, [part])
    return tuple(found)


def with_change(data: Any, old: Any, new: Any, path: FieldPath, *, is_patch: bool = False) -> Any:
    """`data` with one field changed as it is from `old` to `new`. Raises `LookupError` if it has no place."""
    own = path_in(data, old, path)
    held, was, value = value_at(data, own), value_at(old, path), value_at(new, path)
    if value is GONE and held is GONE:
        return data
    if all(isinstance(each, list) for each in (held, was, value)):
        value = _rebased_list(held, was, value)
    data = with_value(data, own, value)
    for depth in reversed(range(len(path)) if value is GONE else ()):
        if value_at(data, own[:depth]) == {} and (is_patch or value_at(new, path[:depth]) is GONE):
            data = with_value(data, own[:depth], GONE)
    return data


def rebased(data: Any, old: Any, new: Any) -> Any:
    """`data` with every change from `old` to `new`."""
    for path in changed_fields(old, new):
        data = with_change(data, old, new, path)
    return data


def _rebased_list(held: list[Any], old: list[Any], new: list[Any]) -> list[Any]:
    """Items that stay are kept as they are written, since the build may fill them in."""
    if len(held) == len(old):
        return [held[old.index(item)] if item in old else item for item in new]
    kept = [item for item in held if item in new or item not in old]
    return kept + [item for item in new if item not in old]
