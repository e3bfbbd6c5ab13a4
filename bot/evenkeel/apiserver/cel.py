"""Evaluates CEL as the API server does, and tells a sure failure from what cannot be known here.

In the functions that Kubernetes adds, a quantity, an address or a URL is a map with one entry.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache, lru_cache
from ipaddress import ip_address, ip_interface
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from evenkeel.apiserver.formats import address, is_valid, quantity, regex

_EXTENSIONS = ("bindings", "lists", "optional", "sets", "strings", "two-var-comprehensions")
_VARIABLES = ("self", "oldSelf", "object", "oldObject", "params", "request", "namespaceObject")
_LITERAL = "|".join(
    rf"[rR]?{quote * 3}.*?{quote * 3}|[rR]{quote}.*?{quote}|{quote}(?:\\.|[^\\])*?{quote}" for quote in "'\""
)
_WHO_APPLIES = r"authorizer\b|request\s*\.\??(?:userInfo|options|uid)\b"

_NO_KEY = re.compile(r'Key not found in map : "(.*)"')
_SURE = re.compile(r"OUT_OF_RANGE|Index error|by zero|cannot convert|conversion failed")
_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_VALUE = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
NAMES = {
    "dns1123Label": _LABEL,
    "dns1123Subdomain": _DOMAIN,
    "dns1035Label": f"(?=[a-z]){_LABEL}",
    "qualifiedName": f"({_DOMAIN}/)?{_VALUE}",
    "labelValue": f"({_VALUE})?",
}
_VALIDATES = re.compile(rf"\bformat\.({'|'.join(NAMES)})\(\)\.validate\(([^()]*)\)")


class Fails(Exception):
    """The expression ends in an error on the server too."""


class Unknown(Exception):
    """What the server would make of the expression is not known. The text says why."""


class NotCompiled(Exception):
    pass


def rewritten(expression: str, pattern: str, replacement: Any) -> str:
    """`re.sub` for names outside of string literals and comments. `replacement` takes the matched text."""
    found = re.compile(rf"({_LITERAL}|//[^\n]*)|(?<![\w.])(?:{pattern})", re.DOTALL)
    return found.sub(lambda match: match[1] or replacement(match[0]), expression)


def with_variables(expression: str, variables: Sequence[Mapping[str, str]]) -> str:
    """The expression with the policy's variables that it uses bound around it, so that they stay lazy."""

    def flat(text: str) -> str:
        text = rewritten(text, r"has\(variables\.\w+\)", lambda _: "true")
        return rewritten(text, r"variables\s*\.\s*\w", lambda used: f"variables_{used[-1]}")

    expression = flat(expression)
    for variable in reversed(variables):
        if re.search(rf"\b{re.escape(name := 'variables_' + variable['name'])}\b", expression):
            expression = f"cel.bind({name}, {flat(variable['expression'])}\n, {expression}\n)"
    return expression


def time_value(value: datetime | timedelta) -> Any:
    """The library takes times only as protobuf messages."""
    from google.protobuf.duration_pb2 import Duration
    from google.protobuf.timestamp_pb2 import Timestamp

    seconds, fraction = divmod(value.timestamp() if isinstance(value, datetime) else value.total_seconds(), 1)
    kind = Timestamp if isinstance(value, datetime) else Duration
    return kind(seconds=int(seconds), nanos=int(fraction * 1e9))


def evaluate(expression: str, values: Mapping[str, Any], hidden: str = "") -> Any:
    """`hidden` is a pattern of further names whose values are not known. `a || b` holds if either does."""
    try:
        program, unknown_name = _program(expression, hidden)
        result = program.eval(data=values)
        value = result.plain_value()
    except (RuntimeError, TypeError):
        raise Unknown("evenkeel cannot evaluate its expression") from None
    if result.type().name() != "ERROR":
        return value
    if unknown_name:
        raise Unknown(f"it depends on {unknown_name}")
    if missing := _NO_KEY.search(value):
        raise Fails(f"no such key: {missing[1]}")
    if _SURE.search(value):
        raise Fails("a value is malformed or out of range")  # The library's text may quote a Secret.
    raise Unknown("evenkeel cannot evaluate its expression")


@lru_cache(maxsize=4096)
def _program(expression: str, hidden: str) -> tuple[Any, str]:
    used: list[str] = []

    def unbound(name: str) -> str:
        used.append(name)
        return "unbound.value"

    text = rewritten(expression, "|".join(filter(None, (_WHO_APPLIES, hidden))), unbound)
    return _compiled(text, is_checked=False), "".join(used[:1])


def result_type(expression: str) -> str | None:
    """Such as `bool`. None where the library cannot tell: it has no authorizer, nor a list's indexOf."""
    is_checked = not re.search(r"authorizer|[iI]ndexOf", expression)
    try:
        found = _compiled(expression, is_checked).return_type().name()
    except RuntimeError as error:
        problem = re.sub(r"^.*?<input>:\S+ | \(in container.*", "", str(error).partition("\n")[0])
        # Unlike the library, the server orders whole numbers and fractions together.
        if not re.search(r"'_[<>]=?_' applied to '\((int, double|double, int)", problem):
            raise NotCompiled(problem) from None
        return None
    return str(found).lower() if is_checked else None


def _compiled(expression: str, is_checked: bool) -> Any:
    # A function in Python cannot return an optional, as `validate` must.
    text = _VALIDATES.sub(r"optional.ofNonZeroValue(formatErrors('\1', \2))", expression)
    return _environment().compile(text, disable_check=not is_checked)


@cache
def _environment() -> Any:
    from cel_expr_python import cel

    overloads: dict[str, list[Any]] = {}
    for signature, function in FUNCTIONS.items():
        name, *types = signature.split()
        parameters = [getattr(cel.Type, each.upper()) for each in types]
        result = cel.Type.BOOL if re.match(r"(ip)?\.?(is|contains)", name) else cel.Type.DYN
        overload = cel.Overload(signature, result, parameters, name.startswith("."), function)
        overloads.setdefault(name.removeprefix("."), []).append(overload)
    functions = [cel.FunctionDecl(name, each) for name, each in overloads.items()]
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: {[{'name': name} for name in _EXTENSIONS]}"),
        variables=dict.fromkeys(_VARIABLES, cel.Type.DYN),
        extensions=[cel.CelExtension("kubernetes", functions)],
    )


def _quantity(value: Any) -> dict[str, str]:
    return {"quantity": str(value)}


def _size(value: Any) -> Fraction:
    return Fraction(value["quantity"] if isinstance(value, dict) else value)


def _integer(value: Any) -> int:
    if _size(value).denominator != 1 or abs(_size(value)) >= 2**63:
        raise ValueError("not an integer")
    return int(_size(value))


def _sign(number: Fraction) -> int:
    return (number > 0) - (number < 0)


def _ip(value: Any) -> Any:
    return ip_address(value["ip"]) if isinstance(value, dict) else address(value)


def _cidr(value: Any) -> Any:
    host, length = (value["cidr"] if isinstance(value, dict) else value).split("/")
    return ip_interface(f"{address(host)}/{int(length)}")


def _contains(outer: Any, inner: Any) -> bool:
    return _cidr(outer).version == inner.version and bool(inner.network.subnet_of(_cidr(outer).network))


def _url(value: Any) -> SplitResult:
    text = value["url"] if isinstance(value, dict) else value
    parts = urlsplit(text)
    if not (parts.scheme or text.startswith("/")) or " " in parts.netloc or (parts.port or 0) < 0:
        raise ValueError("not an absolute URL or path")
    return parts


def _matches(text: str, pattern: str) -> list[str]:
    return [each.group() for each in regex(pattern).finditer(text)]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity string": lambda text: _quantity(quantity(text)),
    "isQuantity string": lambda text: is_valid(quantity, text),
    ".isInteger map": lambda value: is_valid(_integer, value),
    ".asInteger map": _integer,
    ".asApproximateFloat map": lambda value: float(_size(value)),
    "sign map": lambda value: _sign(_size(value)),
    ".compareTo map map": lambda one, other: _sign(_size(one) - _size(other)),
    ".isGreaterThan map map": lambda one, other: _size(one) > _size(other),
    ".isLessThan map map": lambda one, other: _size(one) < _size(other),
    **dict.fromkeys((".add map map", ".add map int"), lambda a, b: _quantity(_size(a) + _size(b))),
    **dict.fromkeys((".sub map map", ".sub map int"), lambda a, b: _quantity(_size(a) - _size(b))),
    ".find string string": lambda text, pattern: "".join(_matches(text, pattern)[:1]),
    ".findAll string string": _matches,
    ".findAll string string int": lambda text, pattern, n: _matches(text, pattern)[: None if n < 0 else n],
    ".isSorted list": lambda items: items == sorted(items),
    ".sum list": lambda items: sum(items[1:], items[0]) if items else 0,
    ".min list": min,
    ".max list": max,
    "formatErrors string string": lambda name, text: (
        [] if re.fullmatch(NAMES[name], text) else [f"not a {name}"]
    ),
    "url string": lambda text: {"url": _url(text).geturl()},
    "isURL string": lambda text: is_valid(_url, text),
    ".getScheme map": lambda url: _url(url).scheme,
    ".getHost map": lambda url: _url(url).netloc.rpartition("@")[2],
    ".getHostname map": lambda url: _url(url).hostname or "",
    ".getPort map": lambda url: str(_url(url).port or ""),
    ".getEscapedPath map": lambda url: _url(url).path.replace(" ", "%20"),
    ".getQuery map": lambda url: parse_qs(_url(url).query, keep_blank_values=True),
    "ip string": lambda text: {"ip": str(_ip(text))},
    "isIP string": lambda text: is_valid(_ip, text),
    "ip.isCanonical string": lambda text: str(_ip(text)) == text,
    ".family map": lambda ip: _ip(ip).version,
    ".isLoopback map": lambda ip: _ip(ip).is_loopback,
    ".isUnspecified map": lambda ip: _ip(ip).is_unspecified,
    "cidr string": lambda text: {"cidr": str(_cidr(text))},
    "isCIDR string": lambda text: is_valid(_cidr, text),
    ".ip map": lambda cidr: {"ip": str(_cidr(cidr).ip)},
    ".masked map": lambda cidr: {"cidr": str(_cidr(cidr).network)},
    ".prefixLength map": lambda cidr: _cidr(cidr).network.prefixlen,
    **dict.fromkeys(
        (".containsIP map map", ".containsIP map string"), lambda a, b: _contains(a, ip_interface(_ip(b)))
    ),
    **dict.fromkeys(
        (".containsCIDR map map", ".containsCIDR map string"), lambda a, b: _contains(a, _cidr(b))
    ),
}
"""By name and parameter types. A name with a leading dot is a method of its first parameter."""
