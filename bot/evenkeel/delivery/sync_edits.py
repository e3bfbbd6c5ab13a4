"""What a person's edit makes the syncs do, where the listed clusters' objects do not show it.

evenkeel's own edits need none of this: their preflight asks about the syncs that they touch, or refuses.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from evenkeel.delivery.desired import declared, deliveries
from evenkeel.delivery.flux_edits import changed_keys, of_flux_build, of_unread_values, of_unread_variables
from evenkeel.delivery.management import MANAGEMENT, management_objects
from evenkeel.delivery.moves.preflight import checks_of
from evenkeel.delivery.placement import Delivery
from evenkeel.delivery.sync_side import UNCHECKED, Side
from evenkeel.delivery.syncs.argocd.application import ARGO_CD
from evenkeel.delivery.syncs.argocd.fields import KNOWN_FIELDS, sync_options
from evenkeel.delivery.syncs.discovery import feeds, found_on, sync_files, syncs_to
from evenkeel.delivery.syncs.fields import changed_unsettled, effect_clause
from evenkeel.delivery.syncs.flux.fields import FLUX_FIELDS
from evenkeel.delivery.syncs.flux.variables import variable_sources
from evenkeel.delivery.syncs.projects import created_namespace, why_forbidden
from evenkeel.delivery.syncs.sync import Feed, Sync
from evenkeel.delivery.this_repo import repo_name
from evenkeel.delivery.unfollowed import edited_unclaimed, unfollowed, without_deployer
from evenkeel.git.tree import Tree, inside
from evenkeel.model.cache import cached
from evenkeel.model.change import Change, changes_between
from evenkeel.model.config import FILE_NAME, Config
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, Ref, dig, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.manifests import MANIFEST_ENDINGS, documents, is_manifest, positioned

_OF_CONTROLLERS = ("Application", "ApplicationSet", "AppProject", "Kustomization", "GitRepository")
_ARGO_API = "argoproj.io/v1alpha1"
_WITH_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition")


def beyond_renders(
    before: Tree, after: Tree, config: Config, changes: Sequence[Change]
) -> tuple[list[Change], list[Remark]]:
    """Further changes, and questions. `changes` are those that the renders show."""
    edited, found = after.changes_since(before).keys(), list[Change]()
    updates = ((each.before or {}, each.after) for each in changes if each.after)
    remarks = [each for update in updates for each in _of_fields(*update)]
    remarks += _of_unlisted_files(before, after, config, changes)
    remarks += (*_of_data_on_the_hub(changes), *_of_unfollowed_syncs(before, after, config))
    keys = dict(changed_keys(changes))
    remarks += of_unread_values(after, config, keys)
    may_edit_a_project = not (sync_files(before) | sync_files(after)).isdisjoint(edited)
    for cluster in (None, *config.clusters):
        olds, news = (_by_sync(tree, config, cluster) for tree in (before, after))
        for key in olds | news:
            old, new = Side(before, config, olds.get(key, ())), Side(after, config, news.get(key, ()))
            if old.feeds and new.feeds:
                remarks += _of_declaration(old.syncs[0], new.syncs[0])
                remarks += of_unread_variables(new, keys)
            is_touched = old.declaration != new.declaration or old.reads(edited) or new.reads(edited)
            is_touched = is_touched or (may_edit_a_project and old.project != new.project)
            # `unread_reached` asks about what is unread.
            if not is_touched or old.is_unread or new.is_unread:
                continue
            remarks += _of_revisions(old, new, cluster)
            remarks += _of_ignored_application(old, new)
            remarks += _of_lost_objects(old, new, cluster)
            remarks += _of_project(old, new) if cluster else ()
            remarks += of_flux_build(old, new, edited)
            remarks += _of_rivals(old, new, cluster) if cluster else _of_unlisted_cluster(old, new)
            found += _namespace_changes(old, new, cluster) if cluster else ()
    return list({each.key: each for each in found}.values()), list(dict.fromkeys(remarks))


def _by_sync(tree: Tree, config: Config, cluster: str | None) -> dict[tuple[Ref, str], list[Feed]]:
    """The cluster's feeds, unread ones too, by their sync and the controller that runs it."""
    unlisted = (each for each in syncs_to(tree, config, cluster) if each.source.unread or not cluster)
    found: dict[tuple[Ref, str], list[Feed]] = {}
    for feed in (*(feeds(tree, config, cluster) if cluster else ()), *(Feed(e.folder, e) for e in unlisted)):
        if feed.sync:
            found.setdefault((feed.sync.ref, feed.sync.host or ""), []).append(feed)
    return found


def _of_fields(old: Manifest, new: Manifest) -> Iterator[Remark]:
    """Of a new object, only the fields that nobody knows, such as one that is misspelt."""
    ref = ref_of(new)
    fields = changed_unsettled(KNOWN_FIELDS, old, new) | changed_unsettled(FLUX_FIELDS, old, new)
    was, now = (repo_name(dig(each, "spec", "url")) for each in (old, new))
    if ref.kind == "GitRepository" and was != now:
        fields["spec.url"] = "names another repo"
    if [{"Force=true", "Replace=true"} <= {*sync_options(each)} for each in (old, new)] == [False, True]:
        fields["spec.syncPolicy.syncOptions"] = "deletes each object before it applies it, claims too"
    for name, effect in fields.items():
        if old or not effect:
            text = f"The edit changes `{name}` of {ref}, {effect_clause(effect)}. Is that safe?"
            yield Remark("unknown", "sync-field", text, f"{ref} {name}")


def _of_unlisted_files(
    before: Tree, after: Tree, config: Config, changes: Sequence[Change]
) -> Iterator[Remark]:
    """Half a move: an object leaves one cluster, and its file lies in another's folder without effect."""
    arriving = {(each.ref.kind, each.ref.name) for each in changes if each.after}
    leaving = {(each.ref.kind, each.ref.name): each for each in changes if not each.after}
    new = (each for each in after.changes_since(before) if after.is_file(each) and not before.exists(each))
    for path in sorted(each for each in new if leaving and each.endswith(MANIFEST_ENDINGS)):
        homes = [name for name, own in config.clusters.items() if any(inside(path, e) for e in own.overlay)]
        with suppress(BadInput):
            refs = [ref_of(each) for _, each in positioned(documents(after, path)) if is_manifest(each)]
            lost = (leaving.get(key) for ref in refs if (key := (ref.kind, ref.name)) not in arriving)
            elsewhere = (each.ref for each in lost if each and each.cluster not in homes)
            if homes and (names := sorted_list(elsewhere)):
                text = f"The edit deletes {names}, and nothing on {homes[0]} reads {path}. Is that meant?"
                yield Remark("unknown", "sync-held", text, f"{path} {names}")


def _of_declaration(old: Sync, new: Sync) -> Iterator[Remark]:
    if old.manifest != new.manifest:
        yield from _of_fields(old.manifest, new.manifest)
    if new.is_generated and old.written.get("spec") != new.written.get("spec"):
        yield from _of_fields(old.written, new.written)
        # Such an Application is read from the cluster, which does not have the edit yet.
        if any(each.kind == "live" for each in new.generators):
            text = f"The edit changes {new.owner}, which has a generator that only Argo CD can run."
            yield Remark("unknown", "sync-unreadable", f"{text} {UNCHECKED}", str(new.owner))


def _of_revisions(old: Side, new: Side, cluster: str | None) -> Iterator[Remark]:
    was, now = (
        sorted_list({pin for each in side.syncs for pin in each.pins}) or "the default branch"
        for side in (old, new)
    )
    # A new sync may follow what the others do.
    others = () if old.feeds or was == now else syncs_to(old.tree, old.config, cluster)
    if new.feeds and was != now and not any(each.pins == new.syncs[0].pins for each in others):
        owner = new.syncs[0].owner
        text = f"{owner} would deploy {now} in place of {was}. evenkeel renders only the default branch."
        yield Remark("unknown", "revision-changed", f"{text} {UNCHECKED}", f"{owner} {was} {now}")


def _of_ignored_application(old: Side, new: Side) -> Iterator[Remark]:
    """Argo CD has one API version, and by default reads only its own namespace."""
    if not new.feeds or (sync := new.syncs[0]).controller is not ARGO_CD:
        return
    others = (each for each in found_on(old.tree, old.config, sync.host).syncs if each.controller is ARGO_CD)
    known = {(each.written.get("apiVersion"), each.owner.namespace) for each in others}
    version, namespace = sync.written.get("apiVersion"), dig(sync.written, "metadata", "namespace")
    if version not in (_ARGO_API, *(each for each, _ in known)):
        fault = f"has the apiVersion {version}"
    elif known and namespace and namespace not in {each for _, each in known}:
        fault = f"is the first in the namespace {namespace}"
    else:
        return
    yield Remark(
        "unknown", "sync-held", f"{sync.owner} {fault}. Will Argo CD read it?", f"{sync.owner} {fault}"
    )


def _of_lost_objects(old: Side, new: Side, cluster: str | None) -> Iterator[Remark]:
    """A sync prunes what it loses, although another one has it. A new name makes another sync."""
    if not old.feeds:
        return
    sync, tree, config = old.syncs[0], new.tree, new.config
    # An Application goes with the ApplicationSet that made it.
    is_deleted = not new.feeds or (sync.is_generated and sync.owner != new.syncs[0].owner)
    lost = old.objects.keys() - (() if is_deleted else new.objects.keys())
    if not (lost and (cluster or sync.is_local)) or (
        sync.keeps_if_deleted if is_deleted else sync.keeps_removed
    ):
        return
    staying = declared(tree, config, cluster) if cluster else found_on(tree, config, None).objects
    is_protected, where = checks_of(sync).is_protected, cluster or MANAGEMENT
    if pruned := [ref for ref in lost if ref in staying and not is_protected(old.objects[ref], is_deleted)]:
        text = (
            f"{sync.ref} may delete {sorted_list(pruned)} from {where}, although the repo still declares "
            "that there. Turn its pruning off in an earlier commit, or any data goes too. Go ahead as it is?"
        )
        yield Remark("unknown", "declared-twice", text, f"{sync.ref} {where} {sorted(pruned)}")


def _of_rivals(old: Side, new: Side, cluster: str) -> Iterator[Remark]:
    """Where two syncs declare one object, the cluster's objects hold only one of the versions."""
    if not (edited := {ref: each for ref, each in new.objects.items() if each != old.objects.get(ref)}):
        return
    own, (was, now) = new.syncs[0].ref, (declared(side.tree, side.config, cluster) for side in (old, new))

    def clashes(ref: Ref, theirs: Manifest) -> bool:
        # Each sync may add labels of its own, so metadata counts only where its change is hidden.
        is_hidden = ref in old.objects and was.get(ref) == now.get(ref)
        ignored: Manifest = {} if is_hidden else {"metadata": None}
        return edited[ref] | ignored != theirs | ignored

    for other in _overlapping(new.tree, new.config, cluster):
        shared = edited.keys() & other.objects.keys()
        clashing = [ref for ref in shared if clashes(ref, other.objects[ref])]
        if clashing and other.sync and other.sync.ref != own:
            both = " and ".join(sorted(map(str, (other.sync.ref, own))))
            text = f"{both} would overwrite each other's {sorted_list(clashing)} on {cluster}. Is that meant?"
            yield Remark("unknown", "declared-twice", text, f"{both} {sorted(clashing)} {cluster}")


@cached
def _overlapping(tree: Tree, config: Config, cluster: str) -> list[Delivery]:
    """The deliveries that share an object with another."""
    found = deliveries(tree, config, cluster)
    counts = Counter(ref for each in found for ref in each.objects)
    return [each for each in found if any(counts[ref] > 1 for ref in each.objects)]


def _of_unlisted_cluster(old: Side, new: Side) -> Iterator[Remark]:
    sync = (new.syncs or old.syncs)[0]
    changed = {each.ref for each in changes_between("", old.objects, new.objects)}
    for side in (old, new) if sync.is_local else ():
        shown = _shown_of_the_hub(side.tree, side.config)
        changed = {ref for ref in changed if (ref.kind, ref.name) not in shown}
    if changed:
        text = (
            f"The edit changes {sorted_list(changed)}, which {sync.ref} deploys to "
            f"{'the hub' if sync.is_local else 'a cluster'}, and {FILE_NAME} does not list that. {UNCHECKED}"
        )
        yield Remark("unknown", "cluster-unlisted", text, f"{sync.ref} {sorted(changed)}")


def _of_data_on_the_hub(changes: Sequence[Change]) -> Iterator[Remark]:
    """The rules judge only clusters, so they do not see what `management` itself loses."""
    judged = {each.ref for each in changes if each.cluster != MANAGEMENT}
    deleted = {each.ref for each in changes if not each.after and each.ref.kind in _WITH_DATA}
    if lost := sorted(deleted - judged):
        text = f"The edit deletes {sorted_list(lost)} from the hub, and any data with it. Is that meant?"
        yield Remark("unknown", "cluster-unlisted", text, str(lost))


def _of_unfollowed_syncs(before: Tree, after: Tree, config: Config) -> Iterator[Remark]:
    unclaimed = edited_unclaimed(before, after, config)
    found = list(unfollowed(before, after, config, unclaimed))
    unexplained = unclaimed.difference(*(each.files for each in found))
    if paths := sorted(without_deployer(before, config, unexplained)):
        text = f"No cluster of the config is known to get {sorted_list(paths, most=3)}, but another repo or"
        yield Remark("unknown", "deployer-unknown", f"{text} tool may deploy that. {UNCHECKED}", str(paths))
    for who, folder, _ in found:
        text = f"{who} may deploy {folder} by a sync that evenkeel does not follow from the config."
        yield Remark("unknown", "sync-unreadable", f"{text} {UNCHECKED}", f"{who} {folder}")


@cached
def _shown_of_the_hub(tree: Tree, config: Config) -> set[tuple[str, str]]:
    """The kinds and names of what is among the changes, itself or by what the controllers make of it."""
    view = found_on(tree, config, None)
    variables = {ref for each in view.syncs if each.options for ref, _ in variable_sources(each.manifest)}
    read = (ref for ref in view.objects if ref.kind in _OF_CONTROLLERS or ref in variables)
    return {(ref.kind, ref.name) for ref in (*read, *management_objects(tree, config))}


def _of_project(old: Side, new: Side) -> Iterator[Remark]:
    """One that runs although its project seems to forbid it has rights that the repo does not show."""

    def refusal(side: Side) -> str:
        return why_forbidden(side.tree, side.config, side.syncs[0], side.objects) if side.project else ""

    if (reason := refusal(new)) and not refusal(old):
        yield Remark("unknown", "argo-project", f"{reason} Or does another project allow it?", reason)


def _namespace_changes(old: Side, new: Side, cluster: str) -> Iterator[Change]:
    """What an Application's `managedNamespaceMetadata` does to a namespace that no source declares."""

    def made(side: Side) -> Objects:
        found = (each for sync in side.syncs[:1] for each in created_namespace(side.tree, side.config, sync))
        return {ref_of(each): each for each in found}

    for change in changes_between(cluster, made(old), made(new)):
        if change.action == "change" and change.ref not in declared(new.tree, new.config, cluster):
            yield change
