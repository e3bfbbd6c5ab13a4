"""Whether the server would store a CRD or a policy: a sound schema, and CEL that compiles."""

import re
from collections.abc import Iterator
from types import NoneType
from typing import Any

from evenkeel.apiserver import schemas
from evenkeel.apiserver.cel import NotCompiled, result_type, rewritten, with_variables
from evenkeel.apiserver.formats import is_valid, regex
from evenkeel.apiserver.schemas import INT_OR_STRING, KEEPS_UNKNOWN, LIST_TYPE, RULES, Fault, Path
from evenkeel.model.objects import Manifest, dig, leaves

_LOOP = re.compile(r"(?<![\w.])([\w.]+)\.(?:all|exists|exists_one|filter|map)\((\w+),(?! *\w+,)")
_SAMPLES = {
    "integer": "1",
    "number": "1.0",
    "string": "'a'",
    "boolean": "true",
    "array": "[dyn(1)]",
    "object": "{'a': dyn(1)}",
}
_FORMATTED = {
    "byte": "b''",
    "duration": "duration('1s')",
    "date": "timestamp(0)",
    "date-time": "timestamp(0)",
}
_KEYWORDS: dict[tuple[type, ...], str] = {
    (str,): "type format title description pattern x-kubernetes-list-type x-kubernetes-map-type",
    (int,): "maxLength minLength maxItems minItems maxProperties minProperties",
    (int, float): "maximum minimum multipleOf",
    (bool,): f"exclusiveMaximum exclusiveMinimum uniqueItems nullable {INT_OR_STRING} {KEEPS_UNKNOWN}",
    (list,): f"enum required allOf anyOf oneOf x-kubernetes-list-map-keys {RULES}",
    (dict,): "properties items not",
    (dict, bool): "additionalProperties",
}
"""By the types that the server can read them as."""
_TYPES_OF = {key: (*types, NoneType) for types, keys in _KEYWORDS.items() for key in keys.split()}


def policy_faults(policy: Manifest) -> Iterator[Fault]:
    spec = policy["spec"]
    variables = spec.get("variables", [])
    for part, result in (("variables", ""), ("matchConditions", "bool"), ("validations", "bool")):
        for index, each in enumerate(spec.get(part, ())):
            for key in sorted(each.keys() & {"expression", "messageExpression"}):
                path, wanted = ("spec", part, index, key), result if key == "expression" else "string"
                known = {"variables": variables[:index], "validations": variables}.get(part, [])
                text = with_variables(each[key], known)
                if "paramKind" not in spec:
                    text = rewritten(text, r"params\b", lambda _: "params_without_a_paramKind")
                yield from _compiled(path, text, wanted, may_be_untyped=False)


def _compiled(path: Path, expression: str, wanted: str, may_be_untyped: bool) -> Iterator[Fault]:
    try:
        found = result_type(expression)
    except NotCompiled as error:
        is_sure = re.search(r"Syntax error|overload for '_|to '(variables|params)_", str(error))
        doubt = "" if is_sure else "The server may have functions that evenkeel lacks"
        yield Fault(path, f"compilation failed: {error}", doubt)
        return
    if wanted and found not in (None, wanted) and not (found == "dyn" and may_be_untyped):
        doubt = "The server may know its type" if found == "dyn" else ""
        yield Fault(path, f"must evaluate to {wanted} but got {found}", doubt)


def crd_faults(definition: Manifest) -> Iterator[Fault]:
    for index, version in enumerate(definition["spec"]["versions"]):
        path, schema = ("spec", "versions", index, "schema"), version["schema"]["openAPIV3Schema"]
        if schema.get("type", "object") != "object":
            yield Fault(path, "type: must be object at the root")
        yield from _schema_faults(schema, path, has_old=True)


def empty_fields(definition: Manifest) -> Iterator[Fault]:
    """Fields of a schema that are null, and so have no type. The stored form no longer shows them."""
    for path, value in leaves(definition):
        if value is None and path[-2:-1] == ("properties",):
            yield Fault(path, "type: Required value", "It may be a keyword of a field named `properties`")


def _schema_faults(schema: Any, path: Path, has_old: bool) -> list[Fault]:
    """`has_old` is false within a list whose items cannot be paired with the old ones."""
    if not isinstance(schema, dict):
        return [Fault(path, "must be a schema")]
    if mistyped := [key for key, types in _TYPES_OF.items() if type(schema.get(key)) not in types]:
        return [Fault((*path, key), "has the wrong type") for key in mistyped]
    found = [Fault(path, message) for message in _flaws(schema)]
    for key, inner in (schema.get("properties") or {}).items():
        found += _schema_faults(inner, (*path, key), has_old)
    if isinstance(values := schema.get("additionalProperties"), dict):
        found += _schema_faults(values, (*path, "*"), has_old)
    if (item := schema.get("items")) is not None:
        found += _schema_faults(item, (*path, "items"), has_old and schema.get(LIST_TYPE) == "map")
    for index, rule in enumerate(schema.get(RULES) or ()):
        found += _rule_faults(str(rule.get("rule")), schema, (*path, RULES, index), has_old)
    if not found and "default" in schema:
        default = schemas.defaulted(schema["default"], schema)
        wrong = (*schemas.faults(default, schema), *schemas.unknown_fields(default, schema))
        found += (each._replace(path=(*path, "default", *each.path)) for each in wrong)
    return found


def _flaws(schema: Manifest) -> Iterator[str]:
    kind, item, list_type = schema.get("type"), schema.get("items"), schema.get(LIST_TYPE)
    keys = schema.get("x-kubernetes-list-map-keys") or ()
    if kind not in _SAMPLES and (kind or not (schema.get(INT_OR_STRING) or schema.get(KEEPS_UNKNOWN))):
        yield f"type: must be one of {', '.join(_SAMPLES)}"
    if kind == "array" and not isinstance(item, dict):
        yield "items: must be specified"
    if schema.get("properties") and schema.get("additionalProperties", True) is not True:
        yield "additionalProperties and properties are mutual exclusive"
    if schema.get("uniqueItems") or schema.keys() & {"$ref", "definitions", "patternProperties"}:
        yield "uniqueItems, $ref, definitions and patternProperties are not supported"
    if schema.get(KEEPS_UNKNOWN) is False:
        yield f"{KEEPS_UNKNOWN}: must be true or undefined"
    if not is_valid(regex, str(schema.get("pattern", ""))):
        yield "pattern: must be a valid regular expression"
    if list_type is not None and (kind != "array" or list_type not in ("atomic", "set", "map")):
        yield f"{LIST_TYPE}: must be atomic, set or map, and on an array"
    if (list_type == "map") != bool(keys) or len(set(keys)) < len(keys):
        yield "x-kubernetes-list-map-keys: a list of type map, and no other, needs distinct keys"
    if list_type == "map" and dig(item, "type") != "object":
        yield "items.type: must be object in a list of type map"
    is_atomic = dig(item, "type") != "object" or dig(item, "x-kubernetes-map-type") == "atomic"
    if list_type == "set" and not is_atomic:
        yield "items: must be atomic in a list of type set"
    for key in keys:
        field = dig(item, "properties", key, default={})
        is_set = key in dig(item, "required", default=()) or "default" in field
        if not field or not is_set or field.get("type") in ("array", "object"):
            yield f"{key} is a key of the list, so it must be a scalar that is required or has a default"


def _rule_faults(rule: str, schema: Manifest, path: Path, has_old: bool) -> Iterator[Fault]:
    """Each field that the rule names is replaced by a value of its type, for the compiler to check."""
    roots, missing = {"self": schema}, []

    def field(chain: str) -> Manifest:
        """The schema of one of the type's fields, or an empty one if it is not known."""
        root, *names = chain.split(".")
        inner = roots.get(root, {})
        for name in names:
            fields = inner.get("properties") or {}
            key = next((key for key in fields if name in (key, schemas.escaped(key))), name)
            if not inner or name == "metadata" or (name in ("apiVersion", "kind") and key not in fields):
                return {}
            found = schemas.schema_of(key, inner) if inner.get("type", "object") == "object" else None
            if found is None:
                missing.append(name)
            inner = found or {}
        return inner

    def sample(text: str) -> str:
        found = field(text.removeprefix("has(").strip())
        of_format = _FORMATTED.get(found.get("format", "")) if found.get("type") == "string" else None
        value = of_format or _SAMPLES.get(found.get("type", ""))
        return text if text.startswith("has(") or "null" in rule or not value else f"({value})"

    for chain, name in _LOOP.findall(rule):
        if len(re.findall(rf"\(\s*{name}\s*,", rule)) == 1:
            roots[name] = field(chain).get("items") or {}
    step = r"\.\w+\b(?!\()"
    typed = rewritten(rule, rf"(?:has\(\s*)?(?:self\b|(?:{'|'.join(roots)})(?={step}))(?:{step})*", sample)
    yield from (Fault(path, f"compilation failed: undefined field '{name}'") for name in missing)
    if "oldSelf" in rule and not has_old:
        yield Fault(path, "oldSelf cannot be used on the uncorrelatable portion of the schema")
    yield from _compiled(path, typed, "bool", may_be_untyped=True)
