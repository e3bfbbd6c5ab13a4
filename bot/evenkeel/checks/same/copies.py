"""The two copies of a handover as the repo declares them, with their companions, field by field."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evenkeel.checks.allowed import cluster_labels
from evenkeel.checks.facts import crosses, marks_of
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.checks.same.companions import serves, with_companions
from evenkeel.checks.same.entrances import annotated_alike, by_path, changes_routing
from evenkeel.checks.works.calls import arriving_settings
from evenkeel.checks.works.identity import IDENTITIES
from evenkeel.graph.cluster_names import all_names, find_names, names_of, replace_names, replacements
from evenkeel.graph.differences import Difference, differences, noise_in, rights_gained, without_secrets
from evenkeel.graph.digests import is_default
from evenkeel.graph.masking import MASK
from evenkeel.graph.pairing import pair, stem
from evenkeel.graph.pods import ON_EVERY_NODE
from evenkeel.graph.references import is_route
from evenkeel.graph.transition import Handover
from evenkeel.kinds.table import kind_at
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import (
    Manifest,
    Ref,
    is_descriptive,
    pod_spec,
    ref_of,
    values_at,
)
from evenkeel.model.quantity import parse_quantity
from evenkeel.model.wording import sorted_list

# These are each cluster's own business, and other rules judge them: where pods go, and how many there are.
_LOCAL_FIELDS = {
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName"),
    *("storageClassName", "ingressClassName", "parentRefs", "imagePullSecrets", "clusterIP", "nodePort"),
    *("replicas", "strategy", "updateStrategy", "revisionHistoryLimit", "parallelism", "suspend", "paused"),
    *("requests", "encryptedData", "sops"),
    *("weight", "localityLbSetting"),
}
_TUNES_A_TRIGGER = re.compile(r"address|threshold|value|length|count", re.IGNORECASE)
_OF_A_RELEASE = ("chart", "chartRef")
_OF_AN_UNREAD_RELEASE = (*_OF_A_RELEASE, "values", "valuesFrom", "postRenderers")
_LOGIN = re.compile(r"auth|role|identity|serviceAccount|\.ca[A-Z]")
_SHORTEST_NAME = 3


@handover_rule(crosses)
def copies_match(move: Handover) -> Remarks:
    ours, workloads = {move.ref: move.leaving}, {move.ref: ref_of(move.arriving)}
    is_rendered = move.uninstalls is not None and move.installs is not None
    for part, new in move.twins if is_rendered else ():
        if rendered := (move.uninstalls or {}).get(ref_of(part)):
            ours[ref_of(part)], workloads[ref_of(part)] = rendered, ref_of(new)
    theirs = {twin: move.target.was_declared(twin) or {} for twin in workloads.values()}
    ours, theirs = with_companions(move.source, ours), with_companions(move.target, theirs)
    twins = pair(workloads, ours.keys() - workloads.keys(), theirs, ())
    secrets = [each for side in (ours, theirs) for ref, each in side.items() if ref.kind == "Secret"]
    spellings = _spellings(move, twins)
    # `providers_work` looks for what comes with a new copy.
    unpaired = (ref for ref in ours.keys() - twins.keys() if ref.kind == "Role" and not move.arrives)
    if roles := sorted_list(ref for ref in unpaired if not move.target.find(move.on_target(ref))):
        text = f"{move.ref} has the rights of {roles}, which {move.target.name} lacks."
        yield ask("copies-differ", f"{text} May it take over without?", roles)
    for ref, twin in sorted(twins.items()):
        if ref.kind == "Role" and not any(rights_gained(ref.kind, theirs[twin], ours[ref])):
            continue
        yield from annotated_alike(move, ours[ref], theirs[twin], spellings)
        found = differences(by_path(ours[ref]), by_path(theirs[twin]))
        found = [one for one in found if _counts(ours[ref], one, is_rendered)]
        found = [one for one in found if not _is_respelled(ref, one, spellings)]
        settings = (one.path[-1] for one in found if _is_pod_setting(one, ours[ref], theirs[twin]))
        if marks := sorted_list(settings, most=1000):
            text = f"The pods of {twin} on {move.target.name} differ from the source's in {marks}."
            yield ask("copies-differ", f"{text} May they take over as they are?", f"{ref} {marks}")
        found = without_secrets([one for one in found if not _is_local(one)], secrets)
        # A later stage must ask the same, and cannot tell what the target had before the first.
        if found and move.arrives and twin not in move.added and not serves(ref):
            fields = sorted_list(one.field for one in found)
            text = f"{move.target.name} has its own {stem(ref)}, which differs in {fields}."
            yield ask("namesake-differs", f"{text} Will the workload work with that one?", _key(ref, found))
        else:
            yield from _on_twin(move, ref, twin, found)


def _spellings(move: Handover, twins: Mapping[Ref, Ref]) -> list[dict[str, str]]:
    """How the target spells the source's words: its name, its labels, and the names of objects."""
    config, source, target = move.config, move.source.name, move.target.name
    here, there = cluster_labels(config, source), cluster_labels(config, target)
    names = replacements(config, source, target)
    labels = {value: there[key] for key, value in here.items() if key in there} | names
    renamed = {old: new for ref, twin in twins.items() for old, new in zip(ref[1:3], twin[1:3], strict=True)}
    return [names, labels, renamed, renamed | labels]


def _is_pod_setting(one: Difference, *workloads: Manifest) -> bool:
    """A label or annotation that pods read, or by which they ask a controller for secrets or the like.

    What an overlay puts on all its objects is on the workload too. `identity` asks about a cloud role.
    """
    key = one.path[-1]
    is_on_pods = one.path[-4:-2] == ("template", "metadata") and pod_spec(workloads[0])
    is_idle = any(key in marks_of(each) for each in workloads) or is_descriptive(key) or noise_in(one)
    is_read = f"['{key}']" in str(values_at(pod_spec(workloads[0]), "containers.env.valueFrom"))
    return bool(is_on_pods) and (is_read or not (is_idle or key in IDENTITIES))


def _is_local(one: Difference) -> bool:
    # A key of a ConfigMap or a Secret may have any name.
    fields = () if one.path[0] in ("data", "stringData", "binaryData") else one.path
    # Without `Recreate`, the next release would run two versions side by side.
    is_needed = is_unset(one) or _is_device(one) or one.before == "Recreate"
    return one.is_metadata or bool(_LOCAL_FIELDS.intersection(fields) and not is_needed)


def _is_device(one: Difference) -> bool:
    """A pod gets a GPU or the like only if it asks for it."""
    return one.path[-3:-2] == ("resources",) and one.path[-1] not in ON_EVERY_NODE


def _is_respelled(ref: Ref, one: Difference, spellings: list[dict[str, str]]) -> bool:
    before, after = _plain(ref, one, one.before), _plain(ref, one, one.after)
    return any(replace_names(before, each) == after for each in spellings)


def _plain(ref: Ref, one: Difference, value: Any) -> Any:
    if ref.kind == "Secret" and one.path[0] == "data":
        with suppress(ValueError, TypeError):
            return base64.b64decode(value).decode()
    return value


def _counts(manifest: Manifest, one: Difference, is_rendered: bool) -> bool:
    """A rendered chart speaks for its values. A higher limit and a stated default take nothing away."""
    if is_route(ref := ref_of(manifest)):
        return changes_routing(one)
    if ref.kind.endswith(("SecretStore", "VaultAuth")):
        # Each cluster logs in to the vault as itself.
        return "provider" in one.path and not _LOGIN.search(one.field)
    if kind_at(ref.kind_key).scales:
        return "triggers" in one.path and not _TUNES_A_TRIGGER.search(one.path[-1])
    if ref.kind == "HelmRelease":
        return not set(one.path[1:2]).isdisjoint(_OF_A_RELEASE if is_rendered else _OF_AN_UNREAD_RELEASE)
    if one.path[-3:-1] == ("resources", "limits") and not _is_device(one):
        with suppress(BadInput):
            return one.after is not None and parse_quantity(one.after) < parse_quantity(one.before)
    is_stated_once = None in (one.before, one.after) and one.path[0] == "spec" and not ref.group
    return not (is_stated_once and is_default(manifest, one.path[-1], one.before or one.after))


def is_unset(one: Difference) -> bool:
    """Whether a variable is filled in on one cluster and left as it is written on the other."""
    return "${" in str(one.after) and "${" not in str(one.before)


def _on_twin(move: Handover, ref: Ref, twin: Ref, found: list[Difference]) -> Remarks:
    source, target = move.source.name, move.target.name
    dropped, others = [], []
    for one in found:
        if one.is_version:
            text = f"{ref} would run another version on {target} ({one}). Is that intended?"
            yield ask("version-changes", text, _key(ref, [one]))
        elif is_unset(one):
            text = f"{ref} uses a variable that the repo does not set for {target} ({one}). Is it set there?"
            yield ask("variable-unset", text, f"{stem(ref)} {one.field}")
        elif one.after is None:
            dropped.append(one.field)
        else:
            others.append(one)
    if dropped:
        text = f"On {target}, {stem(twin)} will not have {sorted_list(dropped)}. Does it work without?"
        yield ask("field-dropped", text, f"{stem(ref)} {dropped}")
    if others:
        text = f"{stem(twin)} on {target} is not the same as on {source}: {sorted_list(others, most=4)}."
        yield ask("copies-differ", f"{text} May it take over as it is?", _key(ref, others))


def _key(ref: Ref, found: list[Difference]) -> str:
    """With whole values, but none that is hidden: a short secret could be guessed from a question's id."""
    values = (one.field if MASK in str(one) else (one.field, one.before, one.after) for one in found)
    return f"{stem(ref)} {sorted(map(str, values))}"


@handover_rule(crosses)
def cluster_names(move: Handover) -> Remarks:
    """A setting that names the source cluster will be wrong on the target, or was meant to stay as it is."""
    ours = {name.lower() for name in names_of(move.config, move.source.name) if len(name) >= _SHORTEST_NAME}
    known = {name.lower() for name in (*ours, move.target.name, *all_names(move.config))}
    texts = ((each.place, each.text.lower()) for each in arriving_settings(move))
    if places := [place for place, text in texts for word in find_names(text, known) if word[0] in ours]:
        text = f"On {move.target.name}, {move.ref} would still name {move.source.name} in"
        text += f" {sorted_list(places)}. Is that right? If not, patch the value in the target's overlay."
        yield ask("names-source", text, sorted_list(places, most=1000))
