"""A Kustomization's `postBuild` variables, and an object with them substituted.

The syntax is a subset of bash's: `$$` is a dollar sign, `$VARIABLE` is plain text, and `:+` and `:?` give a
default just as `:-` does. A Secret's values are never read, so a variable that a Secret may set stays as
written. Any other that is not set becomes empty, as Flux before 2.9 makes it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import yaml

from evenkeel.graph.masking import sops_ciphertext
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, annotations_of, dig, labels_of, ref_of
from evenkeel.render.manifests import RenderError

_START = re.compile(r"\$[${]")
_HEAD = re.compile(r"\$\{(?:#(\w+)(?=\})|(\w+)(:[-=?+]?|=|,,?(?=\})|\^\^?(?=\})|/[/#%]?|##?|%%?|(?=\})))")
_BRACE = re.compile(r"\$\{|\}")
_DEFAULTS = ("=", ":=", ":-", ":?", ":+")
_LENGTH = "length"
_MAX_NESTING = 20
_OPT_OUT = "kustomize.toolkit.fluxcd.io/substitute"
Outcome = Literal["literal", "set", "secret", "unknown", "default", "empty"]
"""What becomes of an expression. It is `unknown` where an input that the repo does not show may set it."""


class Expression(NamedTuple):
    text: str
    """As written."""
    name: str = ""
    """Empty for `$$`, and for text that Flux cannot parse."""
    operator: str = ""
    argument: str = ""

    @property
    def has_default(self) -> bool:
        return self.operator in _DEFAULTS


def expressions_in(value: Any) -> Iterator[Expression]:
    """Every expression in the value's keys and strings, those within another's argument too."""
    if isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from expressions_in(each)
    for part in _parts(value) if isinstance(value, str) else ():
        if isinstance(part, Expression):
            yield part
            yield from expressions_in(part.argument) if "${" in part.argument else ()


def expand(text: str, value_of: Callable[[str], str | None]) -> str:
    """Where a variable's value is None, its expression gives its default or stays as written."""
    if "$" not in text:
        return text
    return "".join(part if isinstance(part, str) else _evaluate(part, value_of) for part in _parts(text))


def _parts(text: str) -> Iterator[str | Expression]:
    at = 0
    while start := _START.search(text, at):
        yield text[at : start.start()]
        expression = _parse(text, start.start())
        yield expression
        at = start.start() + len(expression.text)
    yield text[at:]


def _parse(text: str, at: int) -> Expression:
    depth = 1
    if head := _HEAD.match(text, at):
        for brace in _BRACE.finditer(text, head.end()):
            depth += -1 if brace[0] == "}" else 1
            if depth > _MAX_NESTING:
                break
            if not depth:
                written, argument = text[at : brace.end()], text[head.end() : brace.start()]
                if head[1]:
                    return Expression(written, head[1], _LENGTH)
                if _is_complete(head[3], argument):
                    return Expression(written, head[2], head[3], argument)
                break
    return Expression(text[at : at + 2])


def _is_complete(operator: str, argument: str) -> bool:
    if operator.startswith("/"):
        return "/" in argument.replace("\\/", "_")[1:]
    return bool(argument) or operator not in (":", "#", "##", "%", "%%")


def _evaluate(expression: Expression, value_of: Callable[[str], str | None]) -> str:
    text, name, operator, argument = expression
    if not name:
        return "$" if text == "$$" else text
    value = value_of(name)
    # Within an argument, `$$` is not an escape.
    argument = "$$".join(expand(piece, value_of) for piece in argument.split("$$"))
    if expression.has_default:
        return value or argument
    if value is None:
        return text
    match operator[:1]:
        case "," | "^":
            size = len(value) if len(operator) == 2 else 1
            return (value[:size].lower() if operator[0] == "," else value[:size].upper()) + value[size:]
        case ":":
            return _substring(value, argument)
        case "/":
            return _replaced(value, operator, argument)
        case "#" | "%":
            return _trimmed(value, operator, argument)
    return str(len(value.encode())) if operator == _LENGTH else value


def _substring(value: str, argument: str) -> str:
    if not (numbers := re.fullmatch(r"([-+]?\d{1,18})(?::+(\d{1,18}))?", argument)):
        return value
    rest = value[int(numbers[1]) :]
    return rest[: int(numbers[2])] if numbers[2] else rest


def _replaced(value: str, operator: str, argument: str) -> str:
    old, *rest = (re.sub(r"\\([/\\])", r"\1", each) for each in re.split(r"(?<!\\)/+", argument, maxsplit=1))
    new = "".join(rest)
    if operator == "/#":
        return new + value.removeprefix(old) if new and value.startswith(old) else value
    if operator == "/%":
        return value.removesuffix(old) + new if new and value.endswith(old) else value
    return value.replace(old, new, -1 if operator == "//" else 1)


def _trimmed(value: str, operator: str, pattern: str) -> str:
    sizes = range(1, len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut, rest = (value[:size], value[size:]) if operator[0] == "#" else (value[-size:], value[:-size])
        if fnmatchcase(cut, pattern):
            return rest
    return value


@dataclass(frozen=True)
class Variables:
    values: Mapping[str, str | None] = field(default_factory=dict)
    """None for a value that a Secret holds."""
    unread: tuple[Ref, ...] = ()
    """The ConfigMaps and Secrets whose keys the repo does not show."""
    always: bool = False

    def apply_to(self, manifest: Manifest) -> bool:
        """Without any variable, Flux leaves even defaults as written."""
        opts_out = "disabled" in (labels_of(manifest).get(_OPT_OUT), annotations_of(manifest).get(_OPT_OUT))
        return bool(self.values or self.unread or self.always) and not opts_out

    def value_of(self, name: str) -> str | None:
        return self.values.get(name, None if self.unread else "")

    def outcome(self, expression: Expression, manifest: Manifest) -> Outcome:
        if not self.apply_to(manifest):
            return "literal"
        if expression.name in self.values:
            return "secret" if self.values[expression.name] is None else "set"
        if expression.name and self.unread:
            return "unknown"
        return "default" if expression.has_default else "empty"


def variable_sources(kustomization: Manifest) -> Iterator[tuple[Ref, bool]]:
    """Each `substituteFrom` entry, and whether it is optional."""
    for each in dig(kustomization, "spec", "postBuild", "substituteFrom", default=()):
        ref = Ref(str(dig(each, "kind")), ref_of(kustomization).namespace, str(dig(each, "name")))
        yield ref, dig(each, "optional") is True


def variables_of(kustomization: Manifest, objects: Objects) -> Variables:
    values: dict[str, str | None] = {}
    unread = []
    for ref, _ in variable_sources(kustomization):
        if (found := objects.get(ref)) is None:
            unread.append(ref)
        elif ref.kind == "Secret" or sops_ciphertext(found):
            for key in ("data", "stringData"):
                values |= dict.fromkeys(dig(found, key, default={}))
        else:
            values |= _as_text(dig(found, "data", default={}))
    post_build = dig(kustomization, "spec", "postBuild", default={})
    values |= _as_text(dig(post_build, "substitute", default={}))
    return Variables(values, tuple(unread), dig(post_build, "substituteStrategy") == "Always")


def substituted(manifest: Manifest, variables: Variables) -> Manifest:
    try:
        return _in_value(manifest, variables.value_of) if variables.apply_to(manifest) else manifest
    except BadInput:
        raise RenderError(
            f"{ref_of(manifest)} is no longer YAML once Flux substitutes its variables."
        ) from None


def _as_text(values: Mapping[str, Any]) -> dict[str, str | None]:
    return {name: str(value).replace("\n", "") for name, value in values.items() if value is not None}


def _in_value(value: Any, value_of: Callable[[str], str | None]) -> Any:
    if isinstance(value, dict):
        return {expand(key, value_of): _in_value(each, value_of) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_value(each, value_of) for each in value]
    if not isinstance(value, str) or (text := expand(value, value_of)) == value:
        return value
    return _as_flux_reads(value, text)


@lru_cache(maxsize=4096)
def _as_flux_reads(written: str, text: str) -> Any:
    """Flux substitutes in the YAML text. What stands there without quotes may become a number, or nothing."""
    is_plain = "\n" not in written and yaml.safe_dump(written, allow_unicode=True)[0] not in "'\""
    return parse_yaml(f"value: {text}", "")[0]["value"] if is_plain else text
