"""What a person's edit does to a Flux build and its variables, where the render does not show it."""

from collections.abc import Iterator, Mapping, Sequence, Set

from evenkeel.delivery.desired import declared
from evenkeel.delivery.management import MANAGEMENT
from evenkeel.delivery.releases import SECRET_VALUE, release_objects
from evenkeel.delivery.sync_side import UNCHECKED, Side
from evenkeel.delivery.syncs.flux import kustomization as flux
from evenkeel.delivery.syncs.flux.variables import Outcome, Variables, expressions_in, variable_sources
from evenkeel.git.tree import Tree
from evenkeel.graph.pairing import stem
from evenkeel.graph.references import produced_by
from evenkeel.kinds.table import kind_at
from evenkeel.model.change import Change, Place
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Ref, dig, values_at
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.folders import reach
from evenkeel.render.inputs import inputs_of
from evenkeel.render.manifests import documents, is_manifest, kustomization_file, positioned


def of_flux_build(old: Side, new: Side, edited: Set[str]) -> Iterator[Remark]:
    """What makes a Kustomization fail, although its folder renders."""
    if not new.feeds or (sync := new.syncs[0]).controller is not flux.FLUX:
        return
    plain, _ = inputs_of(new.tree, new.feeds[0].folder).members or ([], [])
    files = {path for path in plain if path in edited and not path.endswith(".json")}
    for path in sorted(files - sync.options["artifact"].lacks(new.tree, files)) if files else ():
        if not all(is_manifest(each) for _, each in positioned(documents(new.tree, path))):
            text = f"{sync.ref} will apply nothing: Flux fails on {path}, which is no Kubernetes object."
            yield Remark("unknown", "sync-held", f"{text} Go ahead?", f"{sync.ref} {path}")
    for find, fault in ((_without_namespace, "gives no namespace to"), (_not_in_artifact, "does not get")):
        if names := sorted_list(find(new) - find(old)):
            text = f"{sync.ref} will apply nothing: it {fault} {names}. Go ahead?"
            yield Remark("unknown", "sync-held", text, f"{sync.ref} {names}")
    was, now = _outcomes(old), _outcomes(new)
    lost = (key for key, each in now.items() if each == "empty" or (each == "literal" and key in was))
    newly = (name for ref, name in lost if was.get((ref, name)) not in ("empty", now[ref, name]))
    if names := sorted_list(newly):
        text = f"{sync.ref} would not set {names}, which its objects use. Is that meant?"
        yield Remark("unknown", "variable-unset", text, f"{sync.ref} {names}")
    if (encrypted := _left_encrypted(new)) and not _left_encrypted(old):
        text = f"{sync.ref} has no `decryption`, so it would fail on {encrypted} or apply it encrypted."
        yield Remark("unknown", "not-decrypted", f"{text} Go ahead?", f"{sync.ref} {encrypted}")


def _without_namespace(side: Side) -> set[Ref]:
    """Unlike kubectl, Flux has no default. A kind that is not in the table may have no namespace at all."""
    known = (ref for ref in side.objects if ref.namespace and kind_at(ref.kind_key).addon)
    return {ref for ref in known if not dig(side.objects[ref], "metadata", "namespace")}


def _not_in_artifact(side: Side) -> set[str]:
    """The files that a kustomization names. An ignored file of a plain folder is merely left out."""
    if not side.feeds or side.syncs[0].controller is not flux.FLUX:
        return set()
    sync = side.syncs[0]
    named = reach(side.tree, sync.folder) if kustomization_file(side.tree, sync.folder) else set()
    return set(sync.options["artifact"].lacks(side.tree, filter(side.tree.is_file, named)))


def _outcomes(side: Side) -> dict[tuple[Ref, str], Outcome]:
    """What becomes of each variable, in each object that uses it."""
    if not side.feeds or not isinstance(variables := side.syncs[0].options.get("variables"), Variables):
        return {}
    return {
        (stem(ref), expression.name): variables.outcome(expression, each)
        for ref, each in flux.build(side.tree, side.config, side.syncs[0]).objects.items()
        for expression in expressions_in(each)
        if expression.name
    }


def _left_encrypted(side: Side) -> str:
    if any(dig(each.manifest, "spec", "decryption") for each in side.syncs):
        return ""
    # An operator decrypts its own kind, such as a SopsSecret, and a pod may decrypt a file that it mounts.
    return sorted_list(ref for ref, each in side.objects.items() if not ref.group and "sops" in each)


def changed_keys(changes: Sequence[Change]) -> Iterator[tuple[Place, set[str]]]:
    """Each Secret or ConfigMap with the keys that get another value."""

    def values(manifest: Manifest) -> Manifest:
        parts = values_at(manifest, "data", "stringData", "spec.encryptedData")
        return {key: value for each in parts if isinstance(each, dict) for key, value in each.items()}

    for each in changes:
        if each.before and each.after and (old := values(each.before)):
            ref = produced_by(each.ref, each.after) or each.ref
            yield (
                (each.cluster, ref),
                {key for key, new in values(each.after).items() if old.get(key, new) != new},
            )


def of_unread_variables(new: Side, keys: Mapping[Place, set[str]]) -> Iterator[Remark]:
    """A Secret's values are never read, so the objects that take a variable from it render as before."""
    sync = new.syncs[0]
    if not isinstance(variables := sync.options.get("variables"), Variables):
        return
    places = ((sync.host or MANAGEMENT, ref) for ref, _ in variable_sources(sync.manifest))
    names = {name for place in places for name in keys.get(place, ()) if variables.value_of(name) is None}
    if not names or new.is_unread:
        return
    # A new password in a Secret is no news.
    users = sorted_list(
        ref
        for ref, each in flux.build(new.tree, new.config, sync).objects.items()
        if ref.kind != "Secret" and variables.apply_to(each)
        if any(expression.name in names for expression in expressions_in(each))
    )
    if users:
        text = f"The edit changes a variable that evenkeel does not read, and {sync.ref} puts it into"
        text += f" {users}. {UNCHECKED}"
        yield Remark("unknown", "source-unread", text, f"{sync.ref} {users} {sorted(names)}")


def of_unread_values(tree: Tree, config: Config, keys: Mapping[Place, set[str]]) -> Iterator[Remark]:
    """The same holds for a value that a release takes from a Secret with `targetPath`."""
    for (cluster, secret), names in keys.items():
        is_read = secret.kind == "Secret" and names and cluster in config.clusters
        for ref, release in declared(tree, config, cluster).items() if is_read else ():
            is_beside = ref.kind_key == "HelmRelease" and ref.namespace == secret.namespace
            sources = values_at(release, "spec.valuesFrom") if is_beside else ()
            own = (each for each in sources if dig(each, "name") == secret.name and dig(each, "targetPath"))
            if any((each.get("valuesKey") or "values.yaml") in names for each in own):
                parts = release_objects(tree, config, cluster, ref).objects.items()
                if users := sorted_list(
                    one for one, each in parts if one.kind != "Secret" and SECRET_VALUE in repr(each)
                ):
                    text = f"The edit changes a value of {secret}, and {ref} puts it into {users}."
                    yield Remark(
                        "unknown", "source-unread", f"{text} {UNCHECKED}", f"{ref} {cluster} {sorted(names)}"
                    )
