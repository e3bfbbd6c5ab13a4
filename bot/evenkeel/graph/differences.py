"""Where two renders of one object differ, and what that means to a reviewer. No Secret's value is shown."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product
from os.path import commonprefix
from typing import Any

from evenkeel.graph.masking import MASK, RANDOM, SECRET_KINDS, SecretValues
from evenkeel.graph.pairing import stem
from evenkeel.graph.pods import containers_by_name
from evenkeel.graph.references import named
from evenkeel.kinds.table import kind_at
from evenkeel.model.change import Change, Place
from evenkeel.model.decision import Effect, FieldChange, ObjectChange
from evenkeel.model.objects import Manifest, Ref, dig, pod_spec, pod_template, replicas_of, values_at
from evenkeel.model.wording import counted, sorted_list

_OPEN_IN_SECRETS = (("metadata", "name"), ("metadata", "namespace"), ("metadata", "labels"), ("type",))
_METADATA = ("name", "namespace", "labels", "annotations", "creationTimestamp")
_MAX_SHOWN = 120
_CHECKSUM = re.compile(r"(^|[./_-])(checksum([./_-]|$)|hash(/|$))", re.IGNORECASE)
_VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version")
_HOST_ACCESS = ("hostNetwork", "hostPID", "hostIPC")


@dataclass(frozen=True)
class Difference:
    path: tuple[str, ...]
    """Keys, and list items as `[name]` or `[index]`."""
    before: Any
    after: Any
    """None where the field is not set."""
    hidden: bool = False

    @property
    def field(self) -> str:
        return ".".join(self.path).replace(".[", "[")

    @property
    def is_metadata(self) -> bool:
        """Names, labels and annotations: what each cluster's overlay is expected to set for itself."""
        # Some kinds call their own settings `metadata`, as a KEDA trigger does.
        is_nested = any(key == "metadata" and inner in _METADATA for key, inner in pairwise(self.path))
        is_selector = "matchLabels" in self.path or self.path[:2] == ("spec", "selector")
        return self.path[:1] == ("metadata",) or is_nested or is_selector

    @property
    def is_version(self) -> bool:
        """A container's image, or a HelmRelease's chart version or image values."""
        if self.path[:2] == ("spec", "values"):
            return any(part.lower().endswith(("image", "tag")) for part in self.path)
        return self.path[-1] == "image" or self.path == ("spec", "chart", "spec", "version")

    def __str__(self) -> str:
        texts = [self._shown(self.before), self._shown(self.after)]
        if len(set(map(_shortened, texts))) < len(set(texts)):
            # They differ only in the part that would be cut out.
            start = len(commonprefix(texts)) - 20  # noqa: RUF071 (these are no paths)
            texts = [f"…{each[start:]}" for each in texts]
        return f"{self.field}: {' → '.join(map(_shortened, texts))}"

    def _shown(self, value: Any) -> str:
        if value is None or self.hidden or SecretValues().hide(self.path, value):
            return "unset" if value is None else MASK
        return json.dumps(value, ensure_ascii=False, default=str)


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else f"{text[:50]}…{text[50 - _MAX_SHOWN :]}"


def differences(before: Manifest, after: Manifest) -> list[Difference]:
    found = _unequal((), before, after)
    if before.get("kind") not in SECRET_KINDS:
        return list(found)
    return [
        replace(one, hidden=all(one.path[: len(top)] != top for top in _OPEN_IN_SECRETS)) for one in found
    ]


def unintended(before: Manifest, wanted: Manifest, found: Manifest) -> list[Difference]:
    """Where `found` is not what was wanted. A patch that removes a mapping's last key may leave it empty."""
    if not (wrong := differences(wanted, found)):
        return []
    parents = {one.path[:depth] for one in differences(before, wanted) for depth in range(len(one.path) + 1)}
    empty: tuple[Any, ...] = (None, {}, [])

    def is_same(one: Difference) -> bool:
        # A chart may write the quantity "3" without its quotes.
        is_quantity = "resources" in one.path and str(one.before) == str(one.after)
        return is_quantity or (one.path in parents and one.before in empty and one.after in empty)

    return [one for one in wrong if not is_same(one)]


def without_secrets(found: list[Difference], objects: Iterable[Manifest]) -> list[Difference]:
    secrets = SecretValues.of(objects)
    return [
        replace(one, hidden=True) if secrets.hide(one.path, [one.before, one.after]) else one for one in found
    ]


def quotes_a_secret(value: Any, objects: Iterable[Manifest]) -> bool:
    """A replacement or a variable can copy a Secret's value into any field."""
    escaped = frozenset(json.dumps(one)[1:-1] for one in SecretValues.of(objects).values)
    return SecretValues(escaped).are_quoted_in(json.dumps(value, default=str))


def _unequal(path: tuple[str, ...], before: Any, after: Any, hidden: bool = False) -> Iterator[Difference]:
    if before == after:
        return
    old, new = _fields(before), _fields(after)
    if old is None or new is None or not (old or new):
        yield Difference(path, before, after, hidden)
    elif old == new and isinstance(before, list):
        yield Difference((*path, "[order]"), [*old], [*new], hidden)
    else:
        # A chart's values may hold a whole Secret, and a sync a patch for one.
        is_secret = any("Secret" in values_at(each, "kind", "target.kind") for each in (old, new))
        for key in old | new:
            is_value = is_secret and key in ("data", "stringData", "patch")
            yield from _unequal((*path, key), old.get(key), new.get(key), hidden or is_value)


def _fields(value: Any) -> dict[str, Any] | None:
    """None for a value that is compared whole."""
    if value is None or isinstance(value, dict):
        return {str(key): item for key, item in (value or {}).items()}
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return None
    named = {f"[{item['name']}]": item for item in value if "name" in item}
    return named if len(named) == len(value) else {f"[{index}]": item for index, item in enumerate(value)}


def summarise(
    changes: Iterable[Change], secrets: Iterable[Manifest] = (), kept: Mapping[Place, str] | None = None
) -> tuple[ObjectChange, ...]:
    """The entries of a decision's `changes`, with noise left out and secrets masked.

    The Secrets among the changes always count. `kept` says why a removed object stays on its cluster.
    """
    changes = sorted(changes, key=lambda each: each.key)
    known = SecretValues.of([*secrets, *(side for each in changes for side in (each.before, each.after))])
    # A generator gives changed content a new name. The new object shows how it differs from the old.
    replaced = {(each.cluster, stem(each.ref)): each.before for each in changes if each.after is None}
    entries = []
    for each in changes:
        before = each.before or replaced.get((each.cluster, stem(each.ref)))
        entries.append(_entry(each, before, known, (kept or {}).get(each.key)))
    return tuple(entries)


def _entry(change: Change, before: Manifest | None, secrets: SecretValues, kept: str | None) -> ObjectChange:
    caused = [Effect("orphan", kept)] if kept else _effects(change)
    found = differences(before, change.after) if before and change.after else []
    noise = {*map(noise_in, found), "random values" if RANDOM in repr(change.after) else ""}
    return ObjectChange(
        cluster=change.cluster,
        object=change.ref,
        action="create" if change.before is None else "delete" if change.after is None else "update",
        fields=tuple(_field(one, secrets) for one in found if not noise_in(one)),
        effects=tuple(replace(each, text=secrets.redacted(each.text)) for each in caused),
        left_out=tuple(sorted(filter(None, noise))),
    )


def noise_in(one: Difference) -> str:
    """What kind of noise the field is, if any. A selector is never noise."""
    match one.path[-3:]:
        case ("metadata", "annotations", key) if _CHECKSUM.search(key):
            return "checksums"
        case ("metadata", "labels", key) if key in _VERSION_LABELS:
            return "version labels"
    return ""


def _field(one: Difference, secrets: SecretValues) -> FieldChange:
    hidden = one.hidden or secrets.hide(one.path, [one.before, one.after])

    def shown(value: Any) -> Any:
        if isinstance(value, str) and one.path[-1] == "image" and "containers" in one.path and not one.hidden:
            return secrets.redacted(value)
        if hidden and value is not None:
            return MASK
        return value.replace(RANDOM, "(random)") if isinstance(value, str) else value

    return FieldChange(path=one.field, before=shown(one.before), after=shown(one.after))


def _effects(change: Change) -> Iterator[Effect]:
    """What the change means to a reviewer: new images, pods that restart, rights that widen."""
    before, after = change.before or {}, change.after or {}
    old = containers_by_name(before)
    for name, container in containers_by_name(after).items():
        was, image = dig(old, name, "image"), container.get("image")
        if image and image != was:
            yield Effect("image", f"{was} → {image}" if was else str(image))
    yield from (Effect("pods", text) for text in _pods(change.ref, before, after))
    yield from (Effect("rights", text) for text in rights_gained(change.ref.kind, before, after))


def _pods(ref: Ref, before: Manifest, after: Manifest) -> Iterator[str]:
    if ref.kind == "ReplicaSet" or not kind_at(ref.kind_key).keeps_running:
        return
    old, new = (replicas_of(each) if each else 0 for each in (before, after))
    # Without `replicas`, the nodes or an autoscaler set the count.
    if old is None or new is None:
        if not (before and after):
            yield "starts its pods" if after else "stops its pods"
        elif _is_rolled(before, after):
            yield "restarts its pods"
        return
    if min(old, new) and _is_rolled(before, after):
        yield f"restarts {counted(min(old, new), 'pod')}"
    if old != new:
        yield f"{'starts' if new > old else 'stops'} {counted(abs(new - old), 'pod')}"


def _is_rolled(before: Manifest, after: Manifest) -> bool:
    waits = dig(after, "spec", "updateStrategy", "type") == "OnDelete" or dig(after, "spec", "paused")
    return not waits and pod_template(before) != pod_template(after)


def rights_gained(kind: str, before: Manifest, after: Manifest) -> Iterator[str]:
    if kind in ("Role", "ClusterRole"):
        held = _grants(before)
        verbs: dict[str, set[str]] = {}
        for group, resource, verb, name in sorted(_grants(after)):
            wider = product((group, "*"), (resource, "*"), (verb, "*"), (name, ""))
            if held.isdisjoint(wider):
                what = ".".join(filter(None, (resource, group))) + (f" named {name}" if name else "")
                verbs.setdefault(what, set()).add(verb)
        yield from (f"allows {sorted_list(some, 10)} on {what}" for what, some in verbs.items())
    elif kind in ("RoleBinding", "ClusterRoleBinding"):
        yield from sorted(_bindings(after) - _bindings(before))
    else:
        yield from sorted(_privileges(after) - _privileges(before))


def _grants(role: Manifest) -> set[tuple[str, ...]]:
    return {
        tuple(map(str, grant))
        for rule in values_at(role, "rules")
        for grant in product(
            values_at(rule, "apiGroups") or [""],
            values_at(rule, "resources", "nonResourceURLs"),
            values_at(rule, "verbs"),
            values_at(rule, "resourceNames") or [""],
        )
    }


def _bindings(binding: Manifest) -> set[str]:
    role = f"{dig(binding, 'roleRef', 'kind')} {dig(binding, 'roleRef', 'name')}"
    subjects = named(binding.get("subjects"), "", "")
    return {f"gives {role} to {each.kind} {each._replace(kind='')}" for each in subjects}


def _privileges(manifest: Manifest) -> set[str]:
    spec = pod_spec(manifest)
    found = {f"uses {key}" for key in _HOST_ACCESS if spec.get(key)}
    found |= {f"mounts the node's {path}" for path in values_at(spec, "volumes.hostPath.path") if path}
    for name, container in containers_by_name(manifest).items():
        context = container.get("securityContext")
        found |= {f"gives {name} the capability {each}" for each in values_at(context, "capabilities.add")}
        if dig(context, "privileged"):
            found.add(f"runs {name} privileged")
        if dig(context, "runAsUser", default=dig(spec, "securityContext", "runAsUser")) == 0:
            found.add(f"runs {name} as root")
    return found
