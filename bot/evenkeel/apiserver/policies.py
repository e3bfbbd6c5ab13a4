"""ValidatingAdmissionPolicies: which of them see a request, and whether they deny it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evenkeel.apiserver.cel import Fails, Unknown, evaluate, with_variables
from evenkeel.apiserver.kept import BINDING, POLICY, is_named_by, param_paths
from evenkeel.apiserver.schemas import Fault
from evenkeel.apiserver.server import ApiServer
from evenkeel.graph.digests import SUMMARY
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, group_of, labels_of, ref_of, values_at
from evenkeel.model.selectors import matches

# The server fills these in, with values that we do not work out.
_FILLED_IN = re.compile(
    r"key: (uid|creationTimestamp|generation|resourceVersion|managedFields|status|clusterIPs?"
    r"|ipFamil\w+|nodePort|priority|preemptionPolicy|storageClassName|ingressClassName|finalizers|policyTypes|metrics"
    r"|completions|parallelism)$"
)
_ANNOTATIONS = r"namespaceObject\s*\.\??metadata\s*\.\??annotations"


class AdmissionRequest(NamedTuple):
    old: Manifest | None
    new: Manifest | None

    @property
    def subject(self) -> Manifest:
        return self.new or self.old or {}

    @property
    def operation(self) -> str:
        return "CREATE" if self.old is None else "DELETE" if self.new is None else "UPDATE"


def is_matched(server: ApiServer, request: AdmissionRequest, match: Manifest) -> bool | None:
    """Whether a webhook, policy or binding covers the request. None if that depends on unread labels."""
    rules = match.get("resourceRules") or match.get("rules")
    is_exact = match.get("matchPolicy") == "Exact"
    if (
        (rules and not any(_covers(server, request, rule, is_exact) for rule in rules))
        or any(_covers(server, request, rule, is_exact) for rule in match.get("excludeResourceRules") or ())
        or not any(matches(match.get("objectSelector") or {}, labels_of(each)) for each in request if each)
    ):
        return False
    selector = match.get("namespaceSelector") or {}
    is_namespace = ref_of(request.subject).kind_key == "Namespace"
    if not selector or not (is_namespace or server.namespace(request.subject)):
        return True
    name = ref_of(request.subject).name if is_namespace else server.namespace(request.subject)
    namespace = request.subject if is_namespace else server.get(Ref("Namespace", "", name))
    keys = {*(selector.get("matchLabels") or ()), *values_at(selector, "matchExpressions.key")}
    if not namespace and not server.has_listed("Namespace") and keys - {"kubernetes.io/metadata.name"}:
        return None
    return matches(selector, server.graph.namespace_labels(name) | labels_of(namespace or {}))


def _covers(server: ApiServer, request: AdmissionRequest, rule: Manifest, is_exact: bool) -> bool:
    subject = request.subject
    version = str(subject["apiVersion"]).rpartition("/")[2]
    group, resource = group_of(subject), server.plural(subject)
    stated = {"operations": request.operation, "apiGroups": group, "resources": resource}
    versions = {version} if is_exact else _versions(server, subject) | {version}
    return (
        all({value, "*", "*/*", f"{value}/*"} & set(rule.get(key) or "*") for key, value in stated.items())
        and bool({*versions, "*"} & set(rule.get("apiVersions") or "*"))
        and rule.get("scope", "*") in ("*", "Namespaced" if server.namespace(subject) else "Cluster")
        and ref_of(subject).name in (rule.get("resourceNames") or [ref_of(subject).name])
    )


def _versions(server: ApiServer, subject: Manifest) -> set[str]:
    """A rule for another version of the kind covers it too."""
    versions = values_at(server.definition(subject), "spec.versions.name")
    return {"v1", "v2"} if subject["kind"] == "HorizontalPodAutoscaler" else set(versions)


def denials(server: ApiServer, request: AdmissionRequest) -> Iterator[Fault]:
    if ref_of(request.subject).kind in (POLICY, BINDING):
        return
    for binding in server.of(BINDING):
        name = str(dig(binding, "spec", "policyName"))
        policy = server.get(Ref(POLICY, "", name))
        if not policy or not dig(policy, "spec", "matchConstraints", "resourceRules"):
            continue
        if "Deny" not in dig(binding, "spec", "validationActions", default=()):
            continue
        places = (policy["spec"]["matchConstraints"], dig(binding, "spec", "matchResources", default={}))
        if False in (matched := [is_matched(server, request, each) for each in places]):
            continue
        title = f"{POLICY} '{name}' with binding '{ref_of(binding).name}'"
        for message, doubt in _outcomes(server, request, policy, binding):
            doubt = doubt or ("The labels of its namespace were not read" if None in matched else "")
            doubt = doubt or _mutation(server, request)
            yield Fault((), f"{title} denied request: {message}", doubt)


def _outcomes(
    server: ApiServer, request: AdmissionRequest, policy: Manifest, binding: Manifest
) -> Iterator[tuple[str, str]]:
    """Each reason to deny, with the doubt about it."""
    spec = policy["spec"]
    if not any(_covers(server, request, rule, True) for rule in spec["matchConstraints"]["resourceRules"]):
        yield "any of its rules", "It sees the object in another API version"
        return
    if not spec.keys() & {"validations", "auditAnnotations"}:
        yield "any of its rules", "The state does not hold them"
    values, hidden = _values(server, request)
    try:
        for params in _params(server, request, policy, dig(binding, "spec", "paramRef")):
            unseen = "|".join(filter(None, (hidden, r"params\b" if params == {} else "")))
            yield from _validated(spec, values | {"params": params}, unseen)
    except Fails as error:
        if spec.get("failurePolicy") != "Ignore":
            yield str(error), ""


def _validated(spec: Manifest, values: Manifest, hidden: str) -> Iterator[tuple[str, str]]:
    subject = values["object"] or values["oldObject"]
    may_quote = "Secret" not in (subject["kind"], dig(spec, "paramKind", "kind"))

    def value_of(expression: str) -> Any:
        return evaluate(with_variables(expression, spec.get("variables") or ()), values, hidden)

    def failure(expression: str, error: Fails) -> list[tuple[str, str]]:
        cause = error if may_quote else "its values are not shown"
        doubt = "The server may fill that field in" if _FILLED_IN.search(str(error)) else ""
        message = f"expression '{' '.join(expression.split())}' resulted in error: {cause}"
        return [(message, doubt)] if doubt or spec.get("failurePolicy") != "Ignore" else []

    exemption, broken = "", None
    for condition in spec.get("matchConditions") or ():
        try:
            if value_of(condition["expression"]) is False:
                return
        except Fails as error:
            broken = failure(condition["expression"], error)
        except Unknown as reason:
            exemption = f"Its condition {condition.get('name')} may exempt this, but {reason}"
    if broken is not None:
        yield from ((message, doubt or exemption) for message, doubt in broken)
        return
    for validation in spec.get("validations") or ():
        expression = validation["expression"]
        message = validation.get("message") or f"failed expression: {' '.join(expression.split())}"
        try:
            if value_of(expression) is not True:
                with suppress(Fails, Unknown):
                    if may_quote and validation.get("messageExpression"):
                        message = value_of(validation["messageExpression"]) or message
                yield str(message).strip(), exemption
        except Fails as error:
            yield from ((message, doubt or exemption) for message, doubt in failure(expression, error))
        except Unknown as reason:
            yield message, f"That is not sure, as {reason}"


def _values(server: ApiServer, request: AdmissionRequest) -> tuple[Manifest, str]:
    """The variables of CEL, and a pattern for the parts of them that were not read."""
    subject, name = request.subject, server.namespace(request.subject)
    api = {"group": group_of(subject), "version": subject["apiVersion"].rpartition("/")[2]}
    kind, resource = api | {"kind": subject["kind"]}, api | {"resource": server.plural(subject)}
    attributes = {"kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource}
    attributes |= {"name": ref_of(subject).name, "operation": request.operation, "dryRun": False}  # type: ignore[dict-item]
    place = {"namespace": name} if name else {}
    old, new = (each and each | {"metadata": each["metadata"] | place} for each in request)
    values = {"object": new, "oldObject": old, "request": attributes | place, "namespaceObject": None}
    if not name:
        return values, ""
    ref = Ref("Namespace", "", name)
    found = _whole(server, ref) or server.get(ref)
    if not found and not server.has_listed("Namespace"):
        return values, r"namespaceObject\b"
    labels = server.graph.namespace_labels(name)
    metadata = dig(found, "metadata", default={}) | {"name": name, "labels": labels}
    is_scrubbed = not _whole(server, ref) and "" in annotations_of(found or {}).values()
    return values | {"namespaceObject": {"metadata": metadata}}, _ANNOTATIONS if is_scrubbed else ""


def _whole(server: ApiServer, ref: Ref) -> Manifest | None:
    """The object, unless only a live read has it, which drops the values that may be credentials."""
    found = server.get(ref)
    is_scrubbed = found is server.state.get(ref) and (
        server.state.origin != "list" or SUMMARY in (found or ()) or ref.kind == "Secret"
    )
    return None if is_scrubbed else found


def _params(
    server: ApiServer, request: AdmissionRequest, policy: Manifest, reference: Manifest | None
) -> list[Manifest | None]:
    """An empty mapping stands for one whose values are not known."""
    kind = dig(policy, "spec", "paramKind")
    if kind and server.serves(kind) is False:
        raise Fails("failed to configure policy: failed to find resource referenced by paramKind")
    if not kind or not reference:
        return [None]
    namespace = reference.get("namespace") or server.namespace(request.subject)
    key = ref_of(kind).kind_key
    nearby = (each for each in server.of(key) if server.namespace(each) in ("", namespace))
    found = [each for each in nearby if is_named_by(reference, each)]
    if not found and not server.has_listed(key):
        return [{}]
    if not found and reference.get("parameterNotFoundAction") != "Allow":
        raise Fails("no params found for policy binding with `Deny` parameterNotFoundAction")
    return [_param(server, each, policy) for each in found]


def _param(server: ApiServer, manifest: Manifest, policy: Manifest) -> Manifest:
    ref = ref_of(manifest)
    kept = {tuple(path): text for path, text in dig(manifest, SUMMARY, "params", default=())}
    paths = [tuple(path) for path in param_paths(policy)]
    if _whole(server, ref) or not kept.keys() >= set(paths):
        whole = _whole(server, ref) or server.graph.in_base(ref)
        return server.as_stored(whole) if whole else {}
    rebuilt: Manifest = {"kind": ref.kind}
    for path in sorted(paths, key=len, reverse=True):
        holder = rebuilt
        for key in path[:-1]:
            holder = holder.setdefault(key, {})
        if (value := json.loads(kept[path])) is not None:
            holder[path[-1]] = value
    return rebuilt


def _mutation(server: ApiServer, request: AdmissionRequest) -> str:
    """Policies see an object after these have changed it."""
    hooks = [
        (hook.get("name"), hook)
        for each in server.of("MutatingWebhookConfiguration")
        for hook in each.get("webhooks") or ()
        if hook.get("rules")
    ]
    hooks += [
        (ref_of(each).name, dig(each, "spec", "matchResources", default={}))
        for each in server.of("MutatingAdmissionPolicyBinding")
    ]
    names = (name for name, match in hooks if request.new and is_matched(server, request, match) is not False)
    return next((f"{name} may change the object first" for name in names), "")
