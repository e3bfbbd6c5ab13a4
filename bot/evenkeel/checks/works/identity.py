"""What belongs to one cluster and does not follow a workload: its identity, its keys, and its API."""

import re
from collections.abc import Iterator

from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.checks.works.providers import BUILT_IN_ROLES
from evenkeel.graph.addons import addons_of
from evenkeel.graph.masking import ciphertext
from evenkeel.graph.pods import account_of
from evenkeel.graph.references import fields_of, named, needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    is_workload,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_ON_ITS_OWN_BEHALF = {"get", "use"}
# An application writes these to elect a leader, to report, or to check its callers.
_HOUSEKEEPING = {"events", "leases", "tokenreviews", "subjectaccessreviews"}
_GRANTS_LITTLE = re.compile(
    r"^system:(?:auth-delegator$|image-puller$|openshift:scc:)|authentication-reader$"
)
_LOCKS = {"configmaps", "endpoints"}
_LOGS_IN_AS_THE_CLUSTER = {
    *("kubernetes", "jwt", "serviceAccountRef", "workloadIdentity"),
    *("useVMManagedIdentity", "usePodIdentity", "clientID", "roleName"),
}


IDENTITIES = (
    "eks.amazonaws.com/role-arn",
    "iam.amazonaws.com/role",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
    "vault.hashicorp.com/role",
    "aadpodidbinding",
)


@handover_rule(relocates)
def identity(move: Handover) -> Iterator[Remark]:
    """A cloud identity is granted to an account of one cluster, by a trust that is kept outside the repo."""
    is_hidden = move.source.state is not None and "ServiceAccount" in move.source.state.unreadable
    for part, arriving in move.twins:
        account = account_of(part)
        if is_hidden and not move.source.find(account):
            text = f"{account} could not be read on {move.source.name}, and may carry a cloud identity."
            question = f"Will {move.ref} have the rights that it needs on {move.target.name}?"
            yield Remark("unknown", "identity-unseen", f"{text} {question}", str(account))
        declared_there = move.target.declared(account_of(arriving))
        here = _granted(pod_template(part), *move.source.versions(account))
        there = _granted(pod_template(arriving), declared_there)
        running_there = _granted(move.target.running(account_of(arriving)))
        # An identity that the target has already, or that its overlay changes, is somebody's work for it.
        if keys := [
            key for key in here if key not in running_there and there.get(key, here[key]) == here[key]
        ]:
            yield Remark(
                "unknown",
                "identity",
                f"{move.ref} has a cloud identity on {move.source.name} "
                f"({sorted_list(keys)}, as {account}). "
                f"Will it be given the same rights on {move.target.name}?",
                f"{account} {[(key, here[key]) for key in sorted(keys)]}",
            )


def _granted(*holders: Manifest | None) -> dict[str, str]:
    annotations = [labels_of(holder) | annotations_of(holder) for holder in holders if holder]
    found = {key: each[key] for each in annotations for key in IDENTITIES if key in each}
    # A token with an audience is for somebody outside, who trusts the cluster that signs it.
    volumes = (dig(holder, "spec", "volumes") for holder in holders)
    audiences = (value for each in volumes for key, value in fields_of(each) if key == "audience")
    return found | {f"a token for {each}": str(each) for each in audiences if each}


@handover_rule(relocates)
def sealed(move: Handover) -> Iterator[Remark]:
    """An encrypted secret opens only where the key is, and the key may belong to the source."""
    locked = []
    for ref, manifest in move.added.items():
        if not (encrypted := ciphertext(manifest)):
            continue
        original = move.source.find(ref) or move.source.find(ref._replace(namespace=move.ref.namespace))
        if ciphertext(original or {}) not in (None, encrypted):
            continue  # It was encrypted anew for the target.
        others = (other for each, other in move.added.items() if is_workload(each))
        if _uses(move.arriving, ref.name) or (
            move.is_first and not any(_uses(other, ref.name) for other in others)
        ):
            locked.append(ref)
    if locked:
        yield Remark(
            "unknown",
            "sealed",
            f"{move.ref} takes along {sorted_list(locked)}, encrypted as for {move.source.name}. "
            f"Does {move.target.name} have the key?",
            sorted_list(locked, most=1000),
        )


def _uses(workload: Manifest, secret: str) -> bool:
    return any((each.kind, each.name) == ("Secret", secret) for each in needed_by(ref_of(workload), workload))


@handover_rule(relocates, sees_target)
def controls_the_cluster(move: Handover) -> Iterator[Remark]:
    """A controller stops serving the source, and acts on the target. What it starts there is not judged."""
    bindings = {
        each.ref: each.manifest
        for part in move.parts
        for each in move.source.referrers(account_of(part), pods=False)
        if each.ref.kind in ("ClusterRoleBinding", "RoleBinding")
    }
    roles = {
        ref: role for ref, each in bindings.items() for role in named(each.get("roleRef"), "", ref.namespace)
    }
    if not (names := sorted_list(role for ref, role in roles.items() if _reaches_beyond(move, ref, role))):
        return
    rights = f"may watch, start or change other objects of {move.source.name} ({names})"
    text = f"{move.ref} {rights}, like a controller."
    if move.stop:
        question = f"Can that cluster do without it, and may it act on {move.target.name}?"
        yield Remark("unknown", "controller", f"{text} {question}", names)
    # Each cluster needs its own controller of a class or a CRD. Two of another kind may share DNS records.
    elif not any(move.ref in each for each in addons_of(move.source).providers.values()):
        question = f"Can a second one act on {move.target.name}, and not fight over things outside?"
        yield Remark("unknown", "controller", f"{text} {question}", f"{names} twice")


@handover_rule(relocates, sees_target)
def secrets_are_the_same(move: Handover) -> Iterator[Remark]:
    new = {ref: each for ref, each in move.added.items() if move.is_first}
    if names := sorted_list(ref for ref, each in new.items() if _generates(ref, each)):
        text = f"On {move.target.name}, {names} makes a new key or password. Can the old one go?"
        yield Remark("unknown", "regenerated", text, names)
    stores = (ref for ref in new if ref.kind in ("SecretStore", "VaultAuth", "SecretProviderClass"))
    for ref in (
        ref for ref in stores if any(key in _LOGS_IN_AS_THE_CLUSTER for key, _ in fields_of(new[ref]))
    ):
        # A store that the target's overlay changes is somebody's work for it.
        if dig(move.source.find(move.on_source(ref)), "spec") in (None, new[ref].get("spec")):
            text = f"{ref} logs in with an identity of its cluster. Does the vault trust {move.target.name}?"
            yield Remark("unknown", "identity", text, str(ref))


def _reaches_beyond(move: Handover, binding: Ref, role: Ref) -> bool:
    """In its own namespace an application may read its settings, find its peers and hold a lock."""
    rules = [
        rule
        for rule in dig(move.source.find(role), "rules", default=())
        if set(dig(rule, "verbs", default=())) - _ON_ITS_OWN_BEHALF
        and set(dig(rule, "resources", default=())) - _HOUSEKEEPING
    ]
    if binding.namespace != move.ref.namespace:
        is_unseen = move.source.find(role) is None and not _GRANTS_LITTLE.search(role.name)
        return bool(rules) or is_unseen or role.name in BUILT_IN_ROLES
    if role.name in set(BUILT_IN_ROLES) - {"view"} or any(map(_writes, rules)):
        return True
    groups = {str(group) for rule in rules for group in dig(rule, "apiGroups", default=())}
    watched = move.source.custom_resources(lambda key: key.partition(".")[2] in groups)
    return any(
        ref.namespace == binding.namespace and move.source.stays(ref, each) for ref, each in watched.items()
    )


def _writes(rule: Manifest) -> bool:
    resources = set(dig(rule, "resources", default=())) - _HOUSEKEEPING - _LOCKS
    return bool(resources and set(dig(rule, "verbs", default=())) - _ON_ITS_OWN_BEHALF - {"list", "watch"})


def _generates(ref: Ref, manifest: Manifest) -> bool:
    """A generated token is short-lived, and nothing keeps it."""
    if ref.kind == "ExternalSecret":
        kinds = (dig(value, "kind") for key, value in fields_of(manifest) if key == "generatorRef")
        return any(not str(kind).endswith("Token") for kind in kinds)
    is_filled = ref.kind == "Secret" and any("secret-generator" in key for key in annotations_of(manifest))
    return is_filled or (ref.kind == "Certificate" and bool(dig(manifest, "spec", "isCA")))
