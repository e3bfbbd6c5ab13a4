"""What belongs to one cluster and does not follow a workload: its identity, its keys, and its API."""

import re
from collections.abc import Iterable

from evenkeel.checks.cluster import BINDINGS, ChangedCluster, Impact
from evenkeel.checks.facts import companions, crosses, empties, marks_of, relocates, sees_target, sees_values
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.checks.scheduler.arrivals import template_of
from evenkeel.checks.works.providers import BUILT_IN_ROLES
from evenkeel.graph.addons import addons_of, is_listed, is_system
from evenkeel.graph.cluster import NOWHERE, Graph
from evenkeel.graph.digests import digests_of
from evenkeel.graph.masking import ciphertext
from evenkeel.graph.pods import account_of
from evenkeel.graph.references import fields_of, named, needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    dig,
    entry_of,
    is_workload,
    pod_template,
    ref_of,
    values_at,
)
from evenkeel.model.wording import sorted_list

IDENTITIES = (
    "eks.amazonaws.com/role-arn",
    "iam.amazonaws.com/role",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
    "vault.hashicorp.com/role",
    "vault.security.banzaicloud.io/vault-role",
    "aadpodidbinding",
)
_NAMES_A_ROLE = re.compile(r"/.*(?:role|identity|client-id|service-account)(?:-name|-arn|-id)?$")
_POD_IDENTITY = "a token for pods.eks.amazonaws.com"
_SEALED, _SCOPE = "SealedSecret.bitnami.com", "sealedsecrets.bitnami.com/"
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


@handover_rule(crosses)
def identity(move: Handover) -> Remarks:
    """A cloud identity is granted to an account of one cluster, by a trust that is kept outside the repo."""
    source, target = move.source, move.target
    for part, twin in move.twins:
        account = account_of(part)
        if "ServiceAccount" in source.seen.unreadable and not source.find(account):
            text = f"{account} could not be read on {source.name}, and may carry a cloud identity."
            question = f"Will {move.ref} have the rights that it needs on {target.name}?"
            yield ask("identity-unseen", f"{text} {question}", str(account))
        here = _granted(pod_template(part), *source.versions(account))
        # EKS keeps an association outside the cluster, and only the pods show it.
        if not here and _has_pod_identity(source, part) and not _has_pod_identity(target, twin):
            here = {"EKS Pod Identity": ""}
        there = here | _granted(pod_template(twin), target.declared(account_of(twin)))
        # An identity that the target has already, or that its overlay changes, is somebody's work for it.
        new = here.keys() - _granted(target.running(account_of(twin)))
        if keys := sorted(key for key in new if there[key] == here[key]):
            text = f"{move.ref} has a cloud identity on {source.name} ({sorted_list(keys)}, as {account})."
            question = f"Will it be given the same rights on {target.name}?"
            yield ask("identity", f"{text} {question}", f"{account} {[(key, here[key]) for key in keys]}")


def _granted(*holders: Manifest | None) -> dict[str, str]:
    annotations = [marks_of(holder) for holder in holders if holder]
    found = {key: each[key] for each in annotations for key in IDENTITIES if key in each}
    for account in (each for each in holders if each and each.get("kind") == "ServiceAccount"):
        found |= {key: each for key, each in annotations_of(account).items() if _NAMES_A_ROLE.search(key)}
    # A token with an audience is for somebody outside, who trusts the cluster that signs it.
    volumes = (dig(holder, "spec", "volumes") for holder in holders)
    audiences = (value for each in volumes for key, value in fields_of(each) if key == "audience")
    return found | {f"a token for {each}": str(each) for each in audiences if each}


def _has_pod_identity(graph: Graph, workload: Manifest) -> bool:
    return _POD_IDENTITY in _granted(*graph.pods_of(workload)[:1])


def has_own_identity(graph: Graph, workload: Manifest) -> bool:
    """A cloud can grant rights to an account by its name alone, so any but the default one may have some."""
    account = account_of(workload)
    granted = _granted(*graph.versions(account), template_of(workload, graph))
    return account.name != "default" or not granted.keys().isdisjoint(IDENTITIES)


@handover_rule(relocates, sees_values)
def borrowed_account(move: Handover) -> Remarks:
    """The target's account of that name is not one made for this workload, if others run as it."""
    for part, twin in move.twins:
        account = account_of(twin)
        ours = digests_of(move.source.find(account_of(part)) or {})
        theirs = digests_of(move.target.find(account) or {})
        places = {f"annotations.{key}" for key in IDENTITIES} & ours.keys() & theirs.keys()
        differs = account not in move.added and any(ours[place] != theirs[place] for place in places)
        referrers = move.target.referrers(account) if differs else ()
        if users := {each.ref for each in referrers if pod_template(each.manifest)} - move.coming:
            text = f"On {move.target.name}, {account} has the cloud identity of {sorted_list(users)}."
            yield ask("other-identity", f"{text} Is that right for {move.ref}?", f"{account} {sorted(users)}")


@handover_rule(relocates)
def sealed(move: Handover) -> Remarks:
    """An encrypted secret opens only where the key is, and the key may belong to the source."""
    locked = []
    for ref, manifest in move.added.items():
        if not (encrypted := ciphertext(manifest)):
            continue
        original = move.source.find(ref) or move.source.find(ref._replace(namespace=move.ref.namespace))
        is_as_before = ciphertext(original or {}) in (None, encrypted)
        # One that no workload uses is asked about with the first.
        is_used = (_uses(other, ref.name) for each, other in move.added.items() if is_workload(each))
        if is_as_before and (_uses(move.arriving, ref.name) or (move.is_first and not any(is_used))):
            locked.append(ref)
    if locked:
        text = f"{move.ref} takes along {sorted_list(locked)}, encrypted as for {move.source.name}."
        yield ask("sealed", f"{text} Does {move.target.name} have the key?", sorted_list(locked, most=1000))


@cluster_rule()
def sealed_for_its_name(cluster: ChangedCluster) -> Impacts:
    """A value is sealed for one name in one namespace, unless an annotation widens that."""
    for ref, new in cluster.written.items():
        marks = annotations_of(new) if ref.kind_key == _SEALED else None
        if marks is None or marks.get(f"{_SCOPE}cluster-wide") == "true":
            continue
        is_wide, values = marks.get(f"{_SCOPE}namespace-wide") == "true", _sealed_values(new)
        values -= _sealed_values(cluster.before.declared(ref))
        for other, old in cluster.before.of_kinds(_SEALED, live=False).items():
            if values & _sealed_values(old) and not (is_wide and other.namespace == ref.namespace):
                text = f"On {cluster.name}, {ref} has a value that was sealed for {other}. Will it open?"
                yield Impact(ref, ask("sealed", text, f"{ref} {other}"))


def _sealed_values(manifest: Manifest | None) -> set[str]:
    return {str(value) for _, value in fields_of(dig(manifest, "spec", "encryptedData"))}


def _uses(workload: Manifest, secret: str) -> bool:
    return any((each.kind, each.name) == ("Secret", secret) for each in needed_by(ref_of(workload), workload))


@handover_rule(relocates, sees_target)
def secrets_are_the_same(move: Handover) -> Remarks:
    if names := sorted_list(ref for ref, each in companions(move).items() if _generates(ref, each)):
        text = f"On {move.target.name}, {names} makes a new key or password. Can the old one go?"
        yield ask("regenerated", text, names)
    for ref, store in companions(move).items():
        fields = fields_of(store) if ref.kind in ("SecretStore", "VaultAuth", "SecretProviderClass") else ()
        logs_in = any(key in _LOGS_IN_AS_THE_CLUSTER for key, _ in fields)
        # A store that the target's overlay changes is somebody's work for it.
        if logs_in and dig(move.source.find(move.on_source(ref)), "spec") in (None, store.get("spec")):
            text = f"{ref} logs in with an identity of its cluster. Does the vault trust {move.target.name}?"
            yield ask("identity", text, str(ref))


def _generates(ref: Ref, manifest: Manifest) -> bool:
    """A generated token is short-lived, and nothing keeps it."""
    if ref.kind == "ExternalSecret":
        kinds = (dig(value, "kind") for key, value in fields_of(manifest) if key == "generatorRef")
        return any(not str(kind).endswith("Token") for kind in kinds)
    is_filled = ref.kind == "Secret" and any("secret-generator" in key for key in annotations_of(manifest))
    return is_filled or (ref.kind == "Certificate" and bool(dig(manifest, "spec", "isCA")))


def _ends(move: Handover) -> bool:
    """Its last pod stops, and no new workload takes over its account, as a renamed one would."""
    if move.target is not NOWHERE or not empties(move) or entry_of(move.leaving).batch:
        return False
    new = move.transition.added[move.source.name].values()
    return {*map(account_of, move.parts)}.isdisjoint(account_of(each) for each in new if pod_template(each))


@handover_rule(lambda move: (relocates(move) and sees_target(move)) or _ends(move))
def controls_the_cluster(move: Handover) -> Remarks:
    """A controller stops serving the source, and acts on the target. What it starts there is not judged."""
    source, target = move.source, move.target
    naming = (each for part in move.parts for each in source.referrers(account_of(part), pods=False))
    bindings = ((ref, each.get("roleRef")) for ref, each, _ in naming if ref.kind in BINDINGS)
    roles = ((ref, role) for ref, bound in bindings for role in named(bound, "", ref.namespace))
    if not (names := sorted_list(role for ref, role in roles if _reaches_beyond(move, ref, role))):
        is_agent = any(part.get("kind") == "DaemonSet" for part in move.parts)
        is_addon = is_agent or is_system(move.ref) or is_listed(move.ref, move.config.policy.addons)
        if is_addon and not move.crosses:
            text = f"{move.ref} is an add-on of {source.name}, so pods may rely on it without naming it."
            yield ask("controller", f"{text} Can that cluster do without it?", "add-on")
        return
    text = f"{move.ref} may watch, start or change other objects of {source.name} ({names})"
    text += ", like a controller."
    if not move.crosses:
        yield ask("controller", f"{text} Can that cluster do without it?", names)
    elif move.stop:
        question = f"Can that cluster do without it, and may it act on {target.name}?"
        yield ask("controller", f"{text} {question}", names)
    # Each cluster needs its own controller of a class or a CRD. Two of another kind may share DNS records.
    elif not any(move.ref in each for each in addons_of(source).providers.values()):
        question = f"Can a second one act on {target.name}, and not fight over things outside?"
        yield ask("controller", f"{text} {question}", f"{names} twice")


def _reaches_beyond(move: Handover, binding: Ref, role: Ref) -> bool:
    """In its own namespace an application may read its settings, find its peers and hold a lock."""
    source = move.source
    rules = [each for each in values_at(source.find(role), "rules") if _allows(each)]
    if binding.namespace != move.ref.namespace:
        is_unseen = source.find(role) is None and not _GRANTS_LITTLE.search(role.name)
        return bool(rules) or is_unseen or role.name in BUILT_IN_ROLES
    writes = any(_allows(each, {"list", "watch"}, _LOCKS) for each in rules)
    if writes or role.name in set(BUILT_IN_ROLES) - {"view"}:
        return True
    groups = {str(group) for rule in rules for group in values_at(rule, "apiGroups")}
    watched = source.custom_resources(lambda key: key.partition(".")[2] in groups)
    return any(ref.namespace == binding.namespace and source.stays(ref, watched[ref]) for ref in watched)


def _allows(rule: Manifest, verbs: Iterable[str] = (), resources: Iterable[str] = ()) -> bool:
    """Whether a role's rule allows more than any application needs, and than these verbs and resources."""
    more_verbs = set(values_at(rule, "verbs")).difference(_ON_ITS_OWN_BEHALF, verbs)
    return bool(more_verbs and set(values_at(rule, "resources")).difference(_HOUSEKEEPING, resources))
