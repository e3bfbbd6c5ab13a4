"""New values as YAML text, indented and quoted as the text around them is."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

_UNPRINTABLE = re.compile(
    r"[^\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff]"
)
# Not possessive: before Python 3.11.5, such a repeat keeps a character whose lookahead has failed.
_PLAIN = re.compile(r"(?!---|\.\.\.)(?:[\w./$(]|-(?=\S))(?:[^\s:#]|:(?=\S)|(?<=\S)#| (?=\S))*")
# Go's parser, which kustomize and Kubernetes use, reads more as numbers and booleans than PyYAML does.
_TYPED_IN_GO = re.compile(
    r"(?i)[yn]|[-+]?(?:0[xob][0-9a-f_]+|[0-9_.]+(?:e[-+]?[0-9]+)?)|\d{4}-\d\d?-\d\d?(?:[t ].*)?"
)
_RESOLVER = yaml.resolver.Resolver()


@dataclass(frozen=True)
class Style:
    indent: int = 2
    dash_offset: int = 2
    """How far a list's dashes stand to the right of its key."""
    literals: bool = True
    """Whether text of several lines is written as a `|` block."""


def scalar(value: Any, quote: str = "", *, in_flow: bool = False) -> str:
    if not isinstance(value, str):
        return yaml.safe_dump(value).partition("\n")[0]
    if not _UNPRINTABLE.search(value):
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        if quote != '"' and _can_be_plain(value, in_flow):
            return value
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def flow(value: Any, quote: str = "", key_quote: str = "") -> str:
    if isinstance(value, dict):
        pairs = (f"{flow(key, key_quote)}: {flow(item, key_quote, key_quote)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(flow(item, quote, key_quote) for item in value) + "]"
    return scalar(value, quote, in_flow=True)


def after_key(value: Any, at: int, style: Style, quote: str = "") -> str:
    """What follows the colon of a key in column `at`, without the last line break."""
    if value and isinstance(value, dict | list):
        inner = at + (style.indent if isinstance(value, dict) else style.dash_offset)
        return "\n" + " " * inner + block(value, inner, style)
    return " " + _leaf(value, at + style.indent, style, quote)


def after_dash(value: Any, at: int, style: Style, quote: str = "") -> str:
    """What follows a dash in column `at`."""
    if value and isinstance(value, dict | list):
        return " " + block(value, at + 2, style)
    return " " + _leaf(value, at + 2, style, quote)


def block(value: Any, at: int, style: Style) -> str:
    """A value whose first character will stand in column `at`."""
    if value and isinstance(value, dict):
        lines = [f"{scalar(key)}:{after_key(item, at, style)}" for key, item in value.items()]
    elif value and isinstance(value, list):
        lines = [f"-{after_dash(item, at, style)}" for item in value]
    else:
        lines = [flow(value)]
    return ("\n" + " " * at).join(lines)


def literal(value: Any, at: int) -> str | None:
    """Text as a `|` block whose lines start in column `at`, where that keeps every character."""
    if not isinstance(value, str) or _UNPRINTABLE.search(value.replace("\n", "").replace("\t", "")):
        return None
    lines = value.removesuffix("\n").split("\n")
    if not lines[0][:1].strip() or not lines[-1].strip():
        return None
    header = "|" if value.endswith("\n") else "|-"
    return "\n".join([header, *(" " * at + line if line else "" for line in lines)])


def _leaf(value: Any, at: int, style: Style, quote: str) -> str:
    if isinstance(value, dict | list):
        return flow(value)
    has_lines = isinstance(value, str) and "\n" in value
    return (has_lines and style.literals and literal(value, at)) or scalar(value, quote)


def _can_be_plain(value: str, in_flow: bool) -> bool:
    if not _PLAIN.fullmatch(value) or _TYPED_IN_GO.fullmatch(value):
        return False
    if in_flow and re.search(r"[,\[\]{}?]", value):
        return False
    tag: str = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
    return tag.endswith(":str")
