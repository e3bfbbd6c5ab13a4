"""What an edit should do to the plain data. The edited text is held to this."""

from collections.abc import Iterator, Sequence
from typing import Any

Path = Sequence[str | int]
GONE: Any = object()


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
    for key, value in (
        data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    ):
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
