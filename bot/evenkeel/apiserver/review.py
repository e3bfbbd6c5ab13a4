"""Puts one change through the server's steps in turn: validation, fields that cannot change, and policies."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from evenkeel.apiserver.definitions import crd_faults, empty_fields, policy_faults
from evenkeel.apiserver.formats import is_valid, quantity
from evenkeel.apiserver.kept import BINDING, POLICY, param_readers, param_values
from evenkeel.apiserver.policies import AdmissionRequest, denials
from evenkeel.apiserver.schemas import INT_OR_STRING, Fault, defaulted, faults, nodes, unknown_fields
from evenkeel.apiserver.server import (
    CRD,
    ApiServer,
    admitted,
    api_of,
    built_in,
    client_schema,
    is_built_in,
    made_by,
)
from evenkeel.graph.pods import containers_by_name
from evenkeel.model.change import Change
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    labels_of,
    pod_template,
    ref_of,
    replicas_of,
    values_at,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_HOLD_DATA = ("PersistentVolumeClaim", "PersistentVolume", CRD)
_MOST_SHOWN = 5
_ASKED = " Will it be accepted?"
_ADMIN_ACCESS = "resource.kubernetes.io/admin-access"
# A live read drops values in these, or the server adds to them, so only the repo tells what they were.
_NOT_READ = {"spec", "spec.template", "spec.csi", "parameters", "type"}
# Left out of an update, these keep the value that they have.
_STICKY = {"spec.clusterIP", "spec.loadBalancerClass"}
# The server or a controller sets these later, if the manifest does not.
_SET_LATER = {"spec.volumeName", "spec.storageClassName", "spec.nodeAffinity"}
_STORAGE = ("spec", "resources", "requests", "storage")
_PULL = "imagePullPolicy"
_FORCE = "kustomize.toolkit.fluxcd.io/force"
_KEEPS_NULL = "Server-side apply leaves a null where a field is empty and not left out"


def review(server: ApiServer, change: Change, precedent: Manifest | None = None) -> list[Remark]:
    """`precedent` is the copy on another cluster that a new object takes after."""
    try:
        return list(_remarks(server, change, precedent))
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, BadInput):
        # Schemas and policies may come from the same commit or from a file, and be malformed in any way.
        text = f"{change.ref}, or a schema or policy for it on {change.cluster}, is malformed."
        return [Remark("unknown", "schema", text + _ASKED, str(change.ref))]


def newly_refused(was: ApiServer, server: ApiServer, changed: Collection[Ref]) -> Iterator[Remark]:
    """The repo's other objects that a changed policy, parameter or CRD would refuse from now on."""
    kinds = {dig(server.get(ref), "spec", "names", "kind") for ref in changed if ref.kind_key == CRD}
    readers = param_readers({kind: server.of(kind) for kind in (POLICY, BINDING)})
    is_for_all = any(
        ref.kind in (POLICY, BINDING) or param_values(each, readers)
        for ref in changed
        if (each := server.get(ref))
    )
    found: dict[Ref, Remark] = {}
    for ref, each in server.declared() if kinds or is_for_all else ():
        again = Change(server.state.name, ref, None, each)
        if ref not in changed and (is_for_all or ref.kind in kinds) and (remarks := review(server, again)):
            known = review(was, again)
            found.update((ref, remark) for remark in remarks if remark not in known)
    if found:
        reason = next(iter(found.values())).text.removesuffix(_ASKED)
        text = f"After this change, {sorted_list(found)} may fail to be applied or restarted. {reason}"
        yield Remark("unknown", "newly-refused", f"{text} Is that meant?", sorted_list(found, most=1000))


def _remarks(server: ApiServer, change: Change, precedent: Manifest | None) -> Iterator[Remark]:
    ref, before, after, live = change.ref, change.before, change.after, server.state.get(change.ref)
    old = before and server.as_stored(before)
    if after is None:
        deleting = AdmissionRequest(old, None)
        yield from _remarks_on(server, "admission-policy", f"to delete {ref}", denials(server, deleting))
        return
    if missing := list(unserved(server, before, after)):
        yield from _remarks_on(server, "api", ref, missing)
        return
    # Only a live read shows that an object is missing now. A snapshot may be older than the object.
    is_unseen = not live and server.has_listed(ref.kind_key)
    if cause := before and not is_unseen and _why_recreated(before, after):
        yield from _replaced(change, cause)
    if is_hook(after) or (is_unseen and server.state.origin == "live"):
        old = live = None
    wrong = invalid(server, after, old, before or precedent)
    yield from _remarks_on(server, "schema", ref, wrong)
    if not all(each.doubt for each in wrong) or not (old or live or server.of(BINDING)):
        return
    new = updated(server, before if old else None, after)
    fixed = list(forbidden_updates(server, old, new)) if old or live else []
    if fixed and (change.is_forced or is_forced(new)):
        yield from () if cause else _replaced(change, fixed[0])
        old, live, fixed = None, None, []
    unsure = "It did not exist when the cluster was read" if is_unseen else ""
    yield from _remarks_on(
        server, "immutable", ref, (each._replace(doubt=each.doubt or unsure) for each in fixed)
    )
    yield from _policies(server, ref, AdmissionRequest(old or (live and new), new), old or {})


def _why_recreated(before: Manifest, after: Manifest) -> str:
    """Why a sync deletes it first, although an update may be allowed. Empty if it does not."""
    if is_hook(after):
        return "" if is_hook(before) else "it becomes a hook"
    is_replaced = {"Force=true", "Replace=true"} <= _sync_options(after)
    return "it has the options Force and Replace" if is_replaced else ""


def _replaced(change: Change, fault: Fault | str) -> Iterator[Remark]:
    text = f"The sync will delete {change.ref} on {change.cluster} and create it again ({fault})."
    if change.ref.kind_key in _HOLD_DATA:
        yield Remark("unknown", "replaced", f"{text} May its data be lost?", str(change.ref))
    elif change.ref.kind_key == "Service":
        yield Remark("unknown", "replaced", f"{text} May it get another address?", str(change.ref))
    elif change.ref.kind_key != "Job" and pod_template(change.after or {}):
        yield Remark("unknown", "replaced", f"{text} May all its pods stop at once?", "pods")
    elif change.ref.kind_key != "Job":
        yield Remark("risk", "replaced", text)


def _policies(server: ApiServer, ref: Ref, request: AdmissionRequest, old: Manifest) -> Iterator[Remark]:
    if not server.of(BINDING):
        return
    new = request.subject
    requests = {str(ref): request if request.old else AdmissionRequest(None, admitted(server, new))}
    if pod_template(new) != pod_template(old) or (replicas_of(new) or 0) > (replicas_of(old) or 0):
        for each in made_by(server, new):
            name = "pods" if each["kind"] == "Pod" else each["kind"]
            requests[f"the {name} of {ref}"] = AdmissionRequest(None, admitted(server, each))
    said: set[Fault] = set()
    for subject, made in requests.items():
        denied = [fault for fault in denials(server, made) if fault not in said]
        said.update(denied)
        yield from _remarks_on(server, "admission-policy", subject, denied)


def _remarks_on(server: ApiServer, rule: str, subject: object, found: Iterable[Fault]) -> Iterator[Remark]:
    """Sure refusals make the questions beside them needless."""
    found, cluster = list(dict.fromkeys(found)), server.state.name
    if sure := [str(each).rstrip(".") for each in found if not each.doubt]:
        more = f"; and {len(sure) - _MOST_SHOWN} more" if len(sure) > _MOST_SHOWN else ""
        yield Remark("red", rule, f"{cluster} would refuse {subject}: {'; '.join(sure[:_MOST_SHOWN])}{more}.")
        return
    for each in found:
        text = f"{cluster} may refuse {subject}: {str(each).rstrip('.')}. {each.doubt}.{_ASKED}"
        yield Remark("unknown", rule, text, f"{subject} {each}")


def unserved(server: ApiServer, before: Manifest | None, after: Manifest) -> Iterator[Fault]:
    version, served = str(after.get("apiVersion")), server.serves(after)
    message = f'no matches for kind "{after.get("kind")}" in version "{version}"'
    if served is False:
        yield Fault((), f"{message}. Install its CRD there, or use a version that is served")
    # Most alpha and beta versions of built-in kinds have been removed.
    is_stable = is_built_in(after) and version.rpartition("/")[2] in ("v1", "v2")
    is_new = not before or api_of(before) != api_of(after)
    if served is None and is_new and not is_stable and server.graph.state and not server.is_in_use(after):
        yield Fault((), message, "The APIs of that cluster are not known")


def invalid(
    server: ApiServer, after: Manifest, old: Manifest | None, precedent: Manifest | None
) -> list[Fault]:
    """Its faults, but for those that it shares with `precedent`, a version that a cluster has accepted."""
    found = _faults(server, after, old, is_proven=after == precedent)
    if "sops" in after:
        found = [each for each in found if each.path[:1] not in (("data",), ("stringData",))]
    if found and precedent:
        known = faults(
            server.as_stored(precedent), built_in(precedent), shows_values=precedent["kind"] != "Secret"
        )
        doubted = (each for each in _faults(server, precedent, None) if each.doubt)
        # That it was accepted shows nothing about a schema that changes along with it.
        is_tried = old and not ((crd := server.definition(after)) and server.graph.written(ref_of(crd)))
        known += [each for each in doubted if is_tried or each.doubt == _KEEPS_NULL]
        found = [each for each in found if each not in known]
    return found


def _faults(server: ApiServer, after: Manifest, old: Manifest | None, is_proven: bool = False) -> list[Fault]:
    new, shows_values = server.as_stored(after), after["kind"] != "Secret"
    found = [] if is_proven else faults(new, built_in(new), old, shows_values=shows_values)
    found += () if is_proven else _built_in_nulls(after, old)
    schema = server.schema(new)
    # The client is slow to load, and has nothing to add if every field is one of the common ones.
    if not schema and not is_proven and is_built_in(new) and any(unknown_fields(new, built_in(new))):
        schema = client_schema(new)
    if schema:
        places, was = {each.path for each in found}, old and defaulted(old, schema)
        published = faults(defaulted(new, schema), schema, was, shows_values=shows_values)
        if is_built_in(new):
            published = [_loosely(each) for each in published if each.path not in places]
        else:
            published += _nulls(after, schema, was)
        found += (*published, *unknown_fields(new, schema))
    further = {CRD: crd_faults, POLICY: policy_faults}.get(ref_of(new).kind_key)
    if further and all(each.doubt for each in found):
        found += (*further(new), *empty_fields(after))
    return found if old else [*found, *_admin_access(server, new)]


def _loosely(fault: Fault) -> Fault:
    is_loose = fault.message.startswith(("Required", "Duplicate"))
    return fault._replace(doubt="Not every server and client insists on that") if is_loose else fault


def _nulls(after: Manifest, schema: Manifest, old: Manifest | None) -> Iterator[Fault]:
    for each in nodes(after, schema, old):
        kind = "integer or string" if each.schema.get(INT_OR_STRING) else each.schema.get("type")
        is_null = each.value is None or (each.value == {} and each.old not in (None, {}))
        if is_null and kind and not each.schema.get("nullable") and "default" not in each.schema:
            yield Fault(each.path, f"must be of type {kind}", _KEEPS_NULL)


def _built_in_nulls(after: Manifest, old: Manifest | None) -> Iterator[Fault]:
    """Most nulls count as absent. One that empties a part leaves that part, and a null limit is 0."""
    for each in nodes(after, built_in(after), old):
        if each.value is None and each.old and "required" in each.schema:
            yield Fault(each.path, "Required value", _KEEPS_NULL)
        elif each.path[-1:] == ("resources",) and isinstance(limits := dig(each.value, "limits"), dict):
            for name in (name for name in limits if limits[name] is None):
                if dig(each.value, "requests", name):
                    yield Fault((*each.path, "limits", name), "is 0, and so below the request", _KEEPS_NULL)


def _admin_access(server: ApiServer, new: Manifest) -> Iterator[Fault]:
    paths = (f"{spec}.devices.requests.exactly.adminAccess" for spec in ("spec", "spec.spec"))
    if is_built_in(new) and any(values_at(new, *paths)):
        namespace = server.get(Ref("Namespace", "", ref_of(new).namespace))
        if labels_of(namespace or {}).get(_ADMIN_ACCESS) != "true":
            message = f"admin access to devices requires the `{_ADMIN_ACCESS}: true` label on the namespace"
            yield Fault((), message, "" if namespace else "The namespace was not read")


def is_hook(manifest: Manifest) -> bool:
    """Helm and Argo CD delete a hook before they create it again."""
    annotations = annotations_of(manifest)
    return "helm.sh/hook" in annotations or annotations.get("argocd.argoproj.io/hook", "Skip") != "Skip"


def is_forced(manifest: Manifest) -> bool:
    """Argo CD's `Replace=true` by itself is an update, which the server refuses all the same."""
    marks = labels_of(manifest) | annotations_of(manifest)
    return "Force=true" in _sync_options(manifest) or str(marks.get(_FORCE)).lower() == "enabled"


def _sync_options(manifest: Manifest) -> set[str]:
    options = str(annotations_of(manifest).get("argocd.argoproj.io/sync-options"))
    return {each.strip() for each in options.split(",")}


def updated(server: ApiServer, before: Manifest | None, after: Manifest) -> Manifest:
    """The object as it is stored after an update, which keeps an earlier image's default pull policy."""
    new = server.as_stored(after)
    versions = before, after, before and server.as_stored(before), new
    stated, wanted, old, result = map(containers_by_name, versions)
    for name in result.keys() & old.keys() if is_built_in(new) else ():
        if not any(dig(each, name, _PULL) for each in (stated, wanted)):
            result[name][_PULL] = old[name].get(_PULL)
    return new


def forbidden_updates(server: ApiServer, before: Manifest | None, after: Manifest) -> Iterator[Fault]:
    """What runs is the witness, so it is no fault to take back a change that the server refused."""
    ref = ref_of(after)
    running = server.state.get(ref)
    live = running and server.as_stored(running)
    for place in built_in(after).get("x-immutable", ()):
        path = tuple(place.split("."))
        declared, seen, new = (_compared(dig(each, *path), ref.kind) for each in (before, live, after))
        is_seen = live is not None and place not in _NOT_READ and (seen is not None or before is None)
        old = seen if is_seen else declared
        if new == old or (new == declared if before else new is None or not is_seen):
            continue
        if not (new is None and place in _STICKY) and not (old is None and place in _SET_LATER):
            yield Fault(path, "field is immutable", _why_allowed(ref, place, old, before or after, after))
    if ref.kind_key == "PersistentVolumeClaim":
        yield from _resize(server, before, after, running)
    if ref.kind_key == CRD:
        storing = [one["name"] for one in values_at(running or before, "spec.versions") if one.get("storage")]
        stored = dig(running, "status", "storedVersions") or storing
        for name in sorted(set(stored) - {each["name"] for each in after["spec"]["versions"]}):
            message = f'Invalid value: "{name}": must appear in spec.versions'
            yield Fault(("status", "storedVersions"), message)
    was, now = (dig(each, "spec", "strategy", "type") for each in (live or before, after))
    if ref.kind_key == "Deployment" and before and was != now == "Recreate":
        doubt = "Server-side apply keeps the defaults of the old strategy, and other clients drop them"
        message = "may not be specified when strategy `type` is 'Recreate'"
        yield Fault(("spec", "strategy", "rollingUpdate"), message, doubt)


def _why_allowed(ref: Ref, place: str, old: Any, before: Manifest, after: Manifest) -> str:
    """Why the server may let this field change after all. Empty if it surely will not."""
    if ref.kind == "Job" and place == "spec.template" and dig(before, "spec", "suspend"):
        return "A suspended Job may change where it runs and, on newer servers, its resources"
    if place == "spec.completions" and dig(after, "spec", "completionMode") == "Indexed":
        return "An indexed Job may change it together with its parallelism"
    if ref.kind == "Service" and old is None:
        return "It may be the value that the Service has"
    return "Newer servers can be set to allow it" if place == "spec.nodeAffinity" else ""


def _compared(value: Any, kind: str) -> Any:
    """Without empty values, those that the server adds, and those that may change, such as a pod's images."""
    if isinstance(value, list):
        return [_compared(each, kind) for each in value] or None
    if not isinstance(value, dict):
        return value
    ignored = {
        "Pod": ("image", "tolerations", "activeDeadlineSeconds"),
        "StatefulSet": ("apiVersion", "kind", "status"),
        "PersistentVolumeClaim": ("storage",),
    }
    inner = {key: _compared(each, kind) for key, each in value.items() if key not in ignored.get(kind, ())}
    return {key: each for key, each in inner.items() if each is not None} or None


def _resize(
    server: ApiServer, before: Manifest | None, after: Manifest, live: Manifest | None
) -> Iterator[Fault]:
    sizes = [dig(each, *_STORAGE) for each in (before or live, live or before, after)]
    if not all(is_valid(quantity, each) for each in sizes):
        return
    declared, old, new = map(quantity, sizes)
    if new == old or (before and new == declared):
        return
    storage_class = server.get(Ref("StorageClass", "", str(dig(live or after, "spec", "storageClassName"))))
    if dig(live, "status", "phase", default="Bound") != "Bound":
        yield Fault(_STORAGE, "spec is immutable after creation except resources.requests for bound claims")
    elif new < old and new <= quantity(dig(live, "status", "capacity", "storage", default=old)):
        yield Fault(_STORAGE, "field can not be less than previous value")
    elif new > old and not dig(storage_class, "allowVolumeExpansion"):
        message = "the storageclass that provisions the pvc must support resize"
        is_known = storage_class or (live and server.has_listed("StorageClass"))
        yield Fault(_STORAGE, message, "" if is_known else "Its StorageClass is not known")
