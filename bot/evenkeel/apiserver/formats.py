"""Reads the kinds of text that schemas and CEL know. Each reader raises `ValueError` for any other text."""

import base64
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_interface
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from evenkeel.model.errors import BadInput
from evenkeel.model.quantity import SUFFIXES, parse_quantity

_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86400,
    "w": 604800,
}
_CRON_FIELDS = (
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "sun mon tue wed thu fri sat"),
)


def is_valid(read: Callable[[Any], Any], value: Any) -> bool:
    try:
        read(value)
    except ValueError:
        return False
    return True


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("malformed")


@lru_cache(maxsize=4096)
def regex(pattern: str) -> Any:
    """Compiles a pattern in Go's syntax, with Go's linear running time."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError("not a regular expression") from None


def quantity(value: object) -> Fraction:
    try:
        return parse_quantity(value)
    except BadInput:
        raise ValueError("not a quantity") from None


def canonical_quantity(value: object) -> str:
    """The quantity as the server writes it back: `0.5` is `500m`, and `1024Mi` is `1Gi`."""
    size = quantity(value)
    is_binary = str(value).endswith("i")
    units = (
        (key, unit) for key, unit in reversed(SUFFIXES.items()) if unit <= 1 or ("i" in key) == is_binary
    )
    whole = (f"{size / unit}{suffix}" for suffix, unit in units if (size / unit).denominator == 1)
    return next(whole, str(value)) if size else "0"


def address(text: str) -> IPv4Address | IPv6Address:
    found = ip_address(text)
    _require("%" not in text and not getattr(found, "ipv4_mapped", None))
    return found


def duration(text: str) -> timedelta:
    parts = re.findall(r"(\d{1,9}(?:\.\d+)?)\s*(ns|us|µs|ms|[smhdw])", text)
    _require(parts or text == "0")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    _require(seconds < 2**63 / 1e9)
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


def timestamp(text: str) -> datetime:
    _require((found := datetime.fromisoformat(text.upper())).tzinfo and "T" in text.upper())
    return found


def _schedule(text: str) -> None:
    if re.fullmatch(r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every ([\d.]+[a-zµ]+)+)", text):
        return
    for field, (least, most, names) in zip(text.lower().split(), _CRON_FIELDS, strict=True):
        numbers = {name: str(number) for number, name in enumerate(names.split(), least)}
        for term in filter(None, field.split(",")):
            span, has_step, step = term.partition("/")
            ends = [] if span in ("*", "?") else [int(numbers.get(end, end)) for end in span.split("-")]
            _require(len(ends) <= 2 and [least, *ends, most] == sorted([least, *ends, most]))
            _require(not has_step or int(step) > 0)


def _time_zone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError("not a time zone") from None


FORMATS: dict[str, Callable[[str], Any]] = {
    "byte": lambda text: base64.b64decode(re.sub("[\r\n]", "", text), validate=True),
    "cidr": lambda text: _require("/" in text and ip_interface(text)),
    "date": lambda text: timestamp(f"{text}T00:00:00Z"),
    "date-time": timestamp,
    "duration": duration,
    "email": lambda text: _require(re.search(r"[^@\s]@[^@\s]", text)),
    "hostname": lambda text: _require(len(text) < 256 and re.fullmatch(r"[^\W_][-.\w]*", text)),
    "ipv4": IPv4Address,
    "ipv6": IPv6Address,
    "uri": lambda text: _require(text.startswith("/") or urlsplit(text).scheme),
    "uuid": UUID,
    "k8s-short-name": lambda text: _require(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text)),
    # Only the schemas of built-in kinds have these.
    "x-ip": address,
    "x-quantity": quantity,
    "x-schedule": _schedule,
    "x-time-zone": _time_zone,
}
"""By a schema's `format`. Like the server, we pass over a format that is not listed."""
