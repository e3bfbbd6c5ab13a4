"""What a cluster's state keeps for this package: schemas without prose, and policies' parameters."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from evenkeel.apiserver.schemas import KEEPS_UNKNOWN, LIST_TYPE
from evenkeel.model.objects import Manifest, dig, labels_of, ref_of, values_at
from evenkeel.model.selectors import matches

POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
_PROSE = ("description", "example", "externalDocs", "title")
_STEP = r"""\s*(?:\.\??(\w+)\b(?!\s*\()|\[\??['"]([^'"]*)['"]\])"""

Readers = Sequence[tuple[Manifest, Manifest]]
"""Each `paramRef` of a binding that denies, with its policy."""


def _text(schema: Any) -> str:
    """Clusters repeat one another's schemas, so each text is held once."""
    return sys.intern(json.dumps(schema, separators=(",", ":")))


def take_crd_schemas(objects: Mapping[str, Sequence[Manifest]]) -> dict[str, str]:
    """Moves them out of the CRDs, which are read far more often."""
    found = {}
    for spec in (each.get("spec") or {} for each in objects.get("CustomResourceDefinition", ())):
        for version in dig(spec, "versions", default=()):
            if schema := dig(version.pop("schema", None), "openAPIV3Schema"):
                api = f"{spec.get('group')}/{version.get('name')}/{dig(spec, 'names', 'kind')}"
                found[api] = _text(_without_prose(schema))
    return found


def _without_prose(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in _PROSE}
    kept |= {key: _without_prose(kept[key]) for key in kept.keys() & {"items", "additionalProperties"}}
    if isinstance(fields := kept.get("properties"), dict):
        kept["properties"] = {key: _without_prose(each) for key, each in fields.items()}
    return kept


def built_in_schemas(components: Mapping[str, Manifest]) -> dict[str, str]:
    """The schemas in one document of `/openapi/v3`: each kind by its API, and the parts that they name."""
    found: dict[str, str] = {}

    def small(schema: Manifest) -> Manifest:
        if name := (schema.get("allOf") or [schema])[0].get("$ref", "").rpartition("/")[2]:
            if (short := name.removeprefix("io.k8s.")) not in found:
                found[short] = ""
                marks = {"format": "x-quantity"} if name.endswith(".Quantity") else {}
                found[short] = _text(small(components[name]) | marks)
            return {"$ref": short}
        kept: Manifest = {key: schema[key] for key in ("type", "format", "enum", "required") if key in schema}
        if "oneOf" in schema:
            kept["type"] = [each["type"] for each in schema["oneOf"]]
        if "properties" in schema:
            fields = schema["properties"].items()
            kept["properties"] = {key: {} if key == "status" else small(each) for key, each in fields}
        elif schema.get("type") == "object" and "additionalProperties" not in schema:
            kept[KEEPS_UNKNOWN] = True
        if schema.get(LIST_TYPE) in ("map", "set"):
            kept |= {key: value for key, value in schema.items() if key.startswith("x-kubernetes-list-")}
        return kept | {key: small(schema[key]) for key in ("items", "additionalProperties") if key in schema}

    for name, schema in components.items():
        for kind in schema.get("x-kubernetes-group-version-kind", ()):
            if not name.startswith("io.k8s.apimachinery") and not name.endswith("List"):
                found[f"{kind['group']}/{kind['version']}/{kind['kind']}".lstrip("/")] = _text(small(schema))
    return found


def param_paths(policy: Manifest) -> list[list[str]]:
    """The fields of its parameter that a policy reads."""
    parts = values_at(policy, "spec.matchConditions", "spec.variables", "spec.validations")
    text = "\n".join(str(one) for each in parts for one in values_at(each, "expression", "messageExpression"))
    chains = re.findall(rf"(?<![\w.])params\b(?!\s*[!=]=\s*null)((?:{_STEP})*)", text)
    return [["".join(step) for step in re.findall(_STEP, chain)] for chain, *_ in chains]


def is_named_by(reference: Manifest, manifest: Manifest) -> bool:
    """Whether a binding's `paramRef` names or selects the object, leaving the namespace aside."""
    if reference.get("name"):
        return bool(reference["name"] == ref_of(manifest).name)
    return matches(reference.get("selector"), labels_of(manifest))


def param_readers(objects: Mapping[str, Sequence[Manifest]]) -> Readers:
    """The values of a Secret are never kept."""
    found = []
    policies = {ref_of(each).name: each for each in objects.get(POLICY, ())}
    for spec in (each.get("spec") or {} for each in objects.get(BINDING, ())):
        policy = policies.get(dig(spec, "policyName"), {})
        has_params = dig(policy, "spec", "paramKind", "kind") not in (None, "Secret")
        if has_params and dig(spec, "paramRef") and "Deny" in dig(spec, "validationActions", default=()):
            found.append((spec["paramRef"], policy))
    return found


def param_values(manifest: Manifest, readers: Readers) -> list[tuple[list[str], str]]:
    """Each field that a policy reads of this object, with its value as JSON."""
    return [
        (path, json.dumps(dig(manifest, *path)))
        for reference, policy in readers
        if dig(policy, "spec", "paramKind", "kind") == manifest["kind"]
        and reference.get("namespace") in (None, "", dig(manifest, "metadata", "namespace"))
        and is_named_by(reference, manifest)
        for path in param_paths(policy)
        # Whole, these may hold the last applied configuration.
        if path not in ([], ["metadata"], ["metadata", "annotations"])
    ]
