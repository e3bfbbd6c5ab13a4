"""Holds a value against an OpenAPI schema as the server does: defaults, keywords and then CEL rules."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from evenkeel.apiserver.cel import Fails, Unknown, evaluate, time_value
from evenkeel.apiserver.formats import FORMATS, canonical_quantity, is_valid, regex
from evenkeel.model.objects import Manifest, dig

RULES = "x-kubernetes-validations"
LIST_TYPE = "x-kubernetes-list-type"
KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
EMBEDDED = "x-kubernetes-embedded-resource"
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_MESSAGES = {
    "enum": "Unsupported value: {value}: supported values: {limit}",
    "pattern": "Invalid value: {value}: should match {limit}",
    "format": "Invalid value: {value}: must be of type {limit}",
    "minimum": "Invalid value: {value}: should be greater than {or_equal}{limit}",
    "maximum": "Invalid value: {value}: should be less than {or_equal}{limit}",
    "multipleOf": "Invalid value: {value}: should be a multiple of {limit}",
    "minLength": "Invalid value: {value}: should be at least {limit} chars long",
    "maxLength": "Too long: may not be more than {limit} bytes",
    "minItems": "Invalid value: should have at least {limit} items",
    "minProperties": "Invalid value: should have at least {limit} properties",
    **dict.fromkeys(("maxItems", "maxProperties"), "Too many: must have at most {limit} items"),
    "anyOf": "Invalid value: must validate at least one schema (anyOf)",
    "oneOf": "Invalid value: must validate one and only one schema (oneOf)",
    "not": "Invalid value: must not validate the schema (not)",
}
_CEL_WORD = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace"
    "|return|var|void|while"
)

Path = tuple[str | int, ...]


class Fault(NamedTuple):
    path: Path
    message: str
    doubt: str = ""
    """Why the server may accept it after all. Empty for a sure refusal."""

    def __str__(self) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return ": ".join(filter(None, (place.removeprefix("."), self.message)))


class SchemaNode(NamedTuple):
    path: Path
    schema: Manifest
    value: Any
    old: Any
    """What was in its place. The items of a list have a place only if the list is a map."""
    is_unchanged: bool


def schema_of(key: str, schema: Manifest) -> Manifest | None:
    """The schema of one key of a mapping, if it has one."""
    found = (schema.get("properties") or {}).get(key, schema.get("additionalProperties"))
    return found if isinstance(found, dict) else {KEEPS_UNKNOWN: True} if found else None


def defaulted(value: Any, schema: Manifest) -> Any:
    """A copy without nulls and with the schema's defaults."""
    if isinstance(value, list):
        return [defaulted(item, schema.get("items") or {}) for item in value]
    if schema.get("format") == "x-quantity" and is_valid(canonical_quantity, value):
        return canonical_quantity(value)
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    fields = schema.get("properties") or {}
    stated = {
        key: each
        for key, each in value.items()
        if (each is not None or (schema_of(key, schema) or {}).get("nullable"))
        and not _is_omitted(each, fields.get(key, {}))
    }
    defaults = {key: each["default"] for key, each in fields.items() if "default" in each}
    result = {key: defaulted(each, schema_of(key, schema) or {}) for key, each in (defaults | stated).items()}
    for key, expression in schema.get("x-defaults", {}).items():
        with suppress(Fails, Unknown):
            if key not in result and (derived := evaluate(expression, {"self": result})):
                result[key] = defaulted(derived[0], fields.get(key, {}))
    return result


def _is_omitted(value: Any, schema: Manifest) -> bool:
    return bool(schema.get("x-omit-empty") and not value and _TYPES[type(value)] in schema["type"])


def nodes(
    value: Any, schema: Manifest, old: Any = None, path: Path = (), same: bool = False
) -> Iterator[SchemaNode]:
    same = same or (old is not None and value == old and _is_comparable(value, schema))
    yield SchemaNode(path, schema, value, old, same)
    if isinstance(value, dict):
        for key, each in value.items():
            if (inner := schema_of(key, schema)) is not None:
                yield from nodes(each, inner, dig(old, key), (*path, key), same)
    elif isinstance(value, list) and "items" in schema:
        is_map = schema.get(LIST_TYPE) == "map" and isinstance(old, list)
        earlier = {_identity(each, schema): each for each in old} if is_map else {}
        for index, each in enumerate(value):
            was = earlier.get(_identity(each, schema)) if earlier else None
            yield from nodes(each, schema["items"], was, (*path, index), same)


def _is_comparable(value: Any, schema: Manifest) -> bool:
    """The server never takes a mapping for unchanged if it holds a field that no schema describes."""
    if isinstance(value, list) and schema.get(LIST_TYPE) == "map":
        return all(_is_comparable(each, schema.get("items") or {}) for each in value)
    for key, each in value.items() if isinstance(value, dict) else ():
        inner = schema_of(key, schema)
        if inner is None and schema.get(KEEPS_UNKNOWN):
            return False
        if inner is not None and not _is_comparable(each, inner):
            return False
    return True


def _identity(item: Any, schema: Manifest) -> str:
    keys = schema.get("x-kubernetes-list-map-keys") if isinstance(item, dict) else None
    return json.dumps({key: item.get(key) for key in keys} if keys else item, sort_keys=True)


def unknown_fields(value: Any, schema: Manifest) -> Iterator[Fault]:
    doubt = "Server-side apply refuses that, and other clients drop the field"
    for node in nodes(value, schema):
        is_bare_metadata = node.path[-1:] == ("metadata",) and not node.schema.get("properties")
        is_open = node.schema.get(KEEPS_UNKNOWN) or is_bare_metadata
        if isinstance(node.value, dict) and node.schema.get("type") == "object" and not is_open:
            implied = ("apiVersion", "kind", "metadata") if not node.path or node.schema.get(EMBEDDED) else ()
            for key in node.value:
                if key not in implied and schema_of(key, node.schema) is None:
                    yield Fault((*node.path, key), "field not declared in schema", doubt)


def faults(value: Any, schema: Manifest, old: Any = None, *, shows_values: bool = True) -> list[Fault]:
    """Both values must be `defaulted`. A part that has not changed may go on breaking a rule (ratcheting)."""
    places = {node.path: node for node in nodes(value, schema, old)}
    errors = list(_validator()(schema).iter_errors(value))
    errors = [error for error in errors if error.validator == "type"] or errors
    found = [
        fault
        for error in errors
        if not ((node := places.get(tuple(error.path))) and node.is_unchanged)
        for fault in _worded(error, shows_values)
    ]
    # The rules take the types and the required fields for granted.
    if all(each.doubt for each in found):
        for node in places.values():
            found += (*_duplicates(node), *_broken_rules(node, shows_values))
    return list(dict.fromkeys(found))


def _worded(error: Any, shows_values: bool) -> Iterator[Fault]:
    path, keyword, value = tuple(error.path), error.validator, error.instance
    if keyword == "required":
        missing = (key for key in error.validator_value if key not in value)
        yield from (Fault((*path, key), "Required value", error.schema.get("x-doubt", "")) for key in missing)
        return
    if keyword == "type":
        message = f'Invalid value: "{_TYPES.get(type(value), "null")}": must be of type {error.message}'
    else:
        own = error.schema.get("x-message")
        form = f"Invalid value: {{value}}: {own}" if own else _MESSAGES.get(keyword, "Invalid value")
        message = form.format(
            value=json.dumps(value)[:80] if shows_values and not isinstance(value, dict | list) else "…",
            limit=json.dumps(error.validator_value).strip("[]").replace('"x-', '"'),
            or_equal="" if error.schema.get(f"exclusive{keyword.title()}") else "or equal to ",
        )
    doubt = "Some kinds take a null for an empty value" if value is None else ""
    if isinstance(value, str) and "${" in value:
        doubt = "It holds a variable that may be filled in"
    yield Fault(path, message, doubt)


def _duplicates(node: SchemaNode) -> Iterator[Fault]:
    must_be_unique = node.schema.get(LIST_TYPE) in ("map", "set")
    if must_be_unique and isinstance(node.value, list) and not node.is_unchanged:
        counts = Counter(_identity(each, node.schema) for each in node.value)
        for identity in (identity for identity, count in counts.items() if count > 1):
            yield Fault(node.path, f"Duplicate value: {identity[:80]}", node.schema.get("x-doubt", ""))


def _broken_rules(node: SchemaNode, shows_values: bool) -> Iterator[Fault]:
    for rule in node.schema.get(RULES) or () if node.value is not None else ():
        text, is_optional = rule["rule"], rule.get("optionalOldSelf")
        if (node.old is None and not is_optional) if "oldSelf" in text else node.is_unchanged:
            continue
        values = {"self": _typed(node.value, node.schema), "oldSelf": _typed(node.old, node.schema)}
        old = "optional.none()" if node.old is None else "optional.of(oldSelf)"
        around = f"cel.bind(oldSelf, {old}, %s\n)" if is_optional else "%s"
        path = (*node.path, *filter(None, rule.get("fieldPath", "").split(".")))
        try:
            if evaluate(around % text, values) is True:
                continue
            message = rule.get("message") or f"failed rule: {' '.join(text.split())}"
            with suppress(Fails, Unknown):
                if shows_values and rule.get("messageExpression"):
                    message = evaluate(around % rule["messageExpression"], values) or message
            yield Fault(path, str(message), rule.get("x-doubt", ""))
        except Fails as error:
            yield Fault(path, f"{error} evaluating rule: {rule.get('message') or text}")
        except Unknown as reason:
            yield Fault(path, f"the rule {rule.get('message') or text!r}", f"Here {reason}")


def escaped(key: str) -> str:
    """A property's name in CEL."""
    for character, name in (("__", "underscores"), (".", "dot"), ("-", "dash"), ("/", "slash")):
        key = key.replace(character, f"__{name}__")
    return f"__{key}__" if _CEL_WORD.fullmatch(key) else key


def _typed(value: Any, schema: Manifest) -> Any:
    """The value as the rules of a CRD see it."""
    if isinstance(value, dict):
        typed = {key: _typed(each, schema_of(key, schema) or {}) for key, each in value.items()}
        fields = typed.keys() & (schema.get("properties") or ())
        typed |= {escaped(key): typed[key] for key in fields}
        return {key: each for key, each in typed.items() if each is not None or key not in fields}
    if isinstance(value, list):
        return [_typed(each, schema.get("items") or {}) for each in value]
    if isinstance(value, str) and schema.get("format") in ("byte", "date", "date-time", "duration"):
        with suppress(ValueError):
            read = FORMATS[schema["format"]](value)
            return read if isinstance(read, bytes) else time_value(read)
    return float(value) if schema.get("type") == "number" and isinstance(value, int) else value


@cache
def _validator() -> Any:
    from jsonschema import Draft4Validator, Draft6Validator, ValidationError, validators

    def has_type(validator: Any, wanted: Any, value: Any, schema: Manifest) -> Iterator[Any]:
        names = wanted if isinstance(wanted, list) else [wanted]
        bits = {"int32": 31}.get(schema.get("format", ""), 63)
        if not any(validator.is_type(value, name) for name in names):
            if value is not None or not schema.get("nullable"):
                yield ValidationError(",".join(names))
        elif wanted == "integer" and not -(2**bits) <= value < 2**bits:
            yield ValidationError(f"int{bits + 1}")

    def int_or_string(validator: Any, is_on: bool, value: Any, schema: Manifest) -> Iterator[Any]:
        for error in has_type(validator, ["integer", "string"], value, schema) if is_on else ():
            yield ValidationError(error.message, validator="type")

    def matches(_: Any, pattern: str, value: Any, __: Manifest) -> Iterator[Any]:
        if isinstance(value, str) and not regex(pattern).search(value):
            yield ValidationError("")

    def has_format(_: Any, name: str, value: Any, __: Manifest) -> Iterator[Any]:
        if isinstance(value, str) and name in FORMATS and not is_valid(FORMATS[name], value):
            yield ValidationError("")

    keywords = {"type": has_type, INT_OR_STRING: int_or_string, "pattern": matches, "format": has_format}
    keywords["propertyNames"] = Draft6Validator.VALIDATORS["propertyNames"]
    return validators.extend(Draft4Validator, keywords)
