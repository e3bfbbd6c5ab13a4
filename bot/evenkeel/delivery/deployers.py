"""Who deploys the folders that an edit changes, where the config and the repo's own syncs do not say.

The renders take the config's word for what a cluster is given. A sync that is only on a cluster or in another
repo, a file of another tool, or a tool's mark on the running workload may say otherwise.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from posixpath import basename

from evenkeel.delivery.desired import deliveries, unread_sources
from evenkeel.delivery.management import overlay_folders
from evenkeel.delivery.moves.handover import not_deleted, not_synced, sync_held
from evenkeel.delivery.overlay.placement import NAME
from evenkeel.delivery.syncs.argocd.fields import is_overlooked
from evenkeel.delivery.syncs.discovery import deploying, feeds, found_on, live_syncs, sync_files
from evenkeel.delivery.syncs.flux.kustomization import FLUX
from evenkeel.delivery.syncs.sync import Sync
from evenkeel.git.tree import Tree, inside, join, parent, root_of
from evenkeel.graph.cluster_names import swapped
from evenkeel.model.change import Change
from evenkeel.model.config import FILE_NAME, Config
from evenkeel.model.documents import COMMENT, decode
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, Objects, annotations_of, dig, is_workload, labels_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.manifests import MANIFEST_ENDINGS, in_utf_16

# The labels and annotations that a tool puts on what it deploys. Fleet goes through Helm, so it is first.
_TOOLS = {
    "objectset.rio.cattle.io/hash": "Rancher Fleet",
    "objectset.rio.cattle.io/id": "Rancher Fleet",
    "karmada.io/managed": "Karmada",
    "resourcetemplate.karmada.io/uid": "Karmada",
    "tanka.dev/environment": "Tanka",
    "kapp.k14s.io/app": "kapp",
    "meta.helm.sh/release-name": "Helm",
}
_CONTROLLERS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
}
_MANAGED_BY = "app.kubernetes.io/managed-by"
_NOT_A_TOOL = re.compile(r"kustomize|configmanagement\.gke\.io|argo-?cd|flux", re.IGNORECASE)

_DEPLOYS_NOTHING = re.compile(
    r"(?:\.(?:md|mdx|rst|adoc|txt|html|svg)|OWNERS|/\.gitattributes)$"
    r"|/(?:\.\w+ignore|\.sops|\.secrets|\.yamllint|\.?renovate\w*|dependabot|labeler|\.pre-commit-config)(?:\.\w+)?$"
)
_DEPLOYED = (*MANIFEST_ENDINGS, "Kustomization", ".env", ".properties", "sonnet", ".gotmpl", ".cue")
_MOST_READ = 1000
# A word with a slash or a dot in it, or the value of a key such as `dir`.
_PATH = re.compile(
    r"""(?:dir|path|folder)\w{0,9}["']? ?[:=] *["']?([\w.-]+)(?![\w./-])|([\w$./-]+)""", re.IGNORECASE
)


def deployer_questions(before: Tree, after: Tree, config: Config, changes: Sequence[Change]) -> list[Remark]:
    clusters = [name for name in config.clusters if any(each.cluster == name for each in changes)]
    remarks = list(_still_named(before, after, config, clusters))
    for cluster in clusters:
        own = [each for each in changes if each.cluster == cluster]
        remarks += _of_new_folders(before, after, config, cluster)
        remarks += _of_running_syncs(before, after, config, own)
        remarks += _of_unread_namesakes(after, config, own)
        remarks += _of_other_tools(before, after, config, own)
    return list(dict.fromkeys(remarks))


def _still_named(before: Tree, after: Tree, config: Config, clusters: list[str]) -> Iterator[Remark]:
    """A question for each sync or file that names a folder or a file which the edit removes."""
    gone = set()
    removed = (path for path in after.changes_since(before) if not after.is_file(path))
    for path in (each for each in removed if each.endswith(_DEPLOYED)):
        while not after.is_dir(parent(path)):
            path = parent(path)
        gone.add(path)
    if not gone:
        return
    old, new = (live_syncs(before, tree, config, clusters) for tree in (before, after))
    # In `after`, a missing folder can pass for one of another repo. So only a set's own word counts there.
    made = {(each.host, each.ref) for each in new}
    syncs = [each for each in old if not each.is_generated or (each.host, each.ref) in made]
    syncs += (each for each in found_on(after, config, None).syncs if root_of(each.home) != ".")
    named: dict[str, set[str]] = {}
    for sync in syncs:
        where = f"in {sync.home}" if sync.home != "." else f"on {sync.host or 'the management cluster'}"
        for path in (sync.folder, *(sync.source.chart.value_paths if sync.source.chart else ())):
            if before.exists(path) and not after.exists(path):
                named.setdefault(f"{sync.ref} {where}", set()).add(path)
    for file, path in _naming(after, config, gone):
        named.setdefault(file, set()).add(path)
    for who, paths in sorted(named.items()):
        text = (
            f"{who} names {sorted_list(paths)}, which the edit removes. It would fail, and either leave the "
            "old copy running or delete it early. Will you change it too?"
        )
        yield Remark("unknown", "folder-in-use", text, f"{who} {sorted(paths)}")


def _naming(tree: Tree, config: Config, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each file that names one of the paths, with that path. Syncs, snapshots and prose do not count."""
    ends = {"/".join(path.split("/")[-2:]) for path in paths} | {f"../{basename(path)}" for path in paths}
    files = {file for top in set(map(parent, paths)) for file in tree.children(top) if tree.is_file(file)}
    files |= _holding(tree, sorted(end.encode(errors="replace") for end in ends)) | in_utf_16(tree)
    files -= {FILE_NAME, *sync_files(tree), *(file for path in paths for file in tree.files_under(path))}
    for file in config.kustomize.without_snapshots(files):
        with suppress(BadInput):
            text = "" if _DEPLOYS_NOTHING.search(f"/{file}") else decode(tree.read(file), file)
            if likely := [path for path in paths if basename(path) in text]:
                meant = set(_paths_in(file, text))
                yield from ((file, path) for path in likely if any(inside(each, path) for each in meant))


def _holding(tree: Tree, ends: Sequence[bytes]) -> frozenset[str]:
    """git reads the whole repo for each text. A search for the folders alone serves all edits in them."""
    files = tree.mentioning(*sorted({b"".join(end.partition(b"/")[:2]) for end in ends}))
    if len(files) <= _MOST_READ:
        with suppress(BadInput):
            return frozenset(file for file in files if any(end in tree.read(file) for end in ends))
    return tree.mentioning(*ends)


def _paths_in(file: str, text: str) -> Iterator[str]:
    """All that its words may mean, from the file's folder or from the repo's root."""
    for value, word in set(_PATH.findall(COMMENT.sub("", text))):
        if word.startswith(("$", "/")) or "//" in word:
            # After a variable, as in `$ROOT/apps/web`, or after a repo's address.
            word = word.rpartition("//")[2] if "//" in word else word.partition("/")[2]
            yield from [join(".", word)] if "/" in word else []
        elif value or "/" in word or "." in word:
            yield from (join(parent(file), value or word), join(".", value or word))


def _of_new_folders(before: Tree, after: Tree, config: Config, cluster: str) -> Iterator[Remark]:
    """A glob is trusted to pick a new folder up, unless folders like it are seen to be named one by one."""
    for feed in feeds(after, config, cluster):
        if feed.sync or feed.chart or before.is_dir(feed.folder):
            continue
        twins = {name: swapped(config, feed.folder, cluster, name) for name in config.clusters}
        twins = {name: each for name, each in twins.items() if each in overlay_folders(before, config, name)}
        clusters = [cluster, *twins]
        if deploying(after, live_syncs(before, after, config, clusters), feed.folder, cluster):
            continue
        live = live_syncs(before, before, config, clusters)
        is_synced = any(
            each.sync or deploying(before, live, each.folder, name)
            for name in clusters
            for each in feeds(before, config, name)
            if each.is_overlay and (name == cluster or each.folder == twins[name])
        )
        is_named = bool(twins) and any(_naming(before, config, twins.values()))
        if (is_synced or is_named) and not any(_naming(after, config, [feed.folder])):
            yield not_synced(feed.folder, cluster)


def _of_running_syncs(before: Tree, after: Tree, config: Config, changes: list[Change]) -> Iterator[Remark]:
    """Whether the syncs would apply one cluster's changes, and prune, going by how they run there."""
    cluster = changes[0].cluster
    live = cache(partial(live_syncs, before, after, config, [cluster]))
    for tree, is_leaving in ((before, True), (after, False)):
        wanted = [each for each in changes if (each.after is None) == is_leaving]
        for delivery in deliveries(tree, config, cluster) if wanted else ():
            own, reasons = [each for each in wanted if each.ref in delivery.objects], []
            if own and delivery.sync and delivery.sync.controller is FLUX:
                reasons = [(delivery.sync, next(_flux_obstacles(config, delivery.sync, own), ""))]
            elif delivery.sync and is_leaving and any(is_workload(each.ref) for each in own):
                reason = _stays_synced(after, config, cluster, delivery.sync, delivery.objects)
                reasons = [(delivery.sync, reason)]
            elif own and delivery.placement == NAME and not delivery.sync:
                syncs = deploying(after, live(), delivery.folder, cluster)
                reasons = [(each, _keeps(after, config, each) if is_leaving else each.held) for each in syncs]
            for sync, reason in (pair for pair in reasons if pair[1]):
                leaves = f"what leaves {cluster}"
                yield not_deleted(sync, leaves, reason) if is_leaving else sync_held(sync, cluster, reason)


def _stays_synced(tree: Tree, config: Config, cluster: str, sync: Sync, had: Objects) -> str:
    """Argo CD starts a sync, and so prunes, only when the Application is out of sync."""
    if sync.keeps_removed or sync.held or not any(map(is_overlooked, had.values())):
        return ""
    later = [each for each in deliveries(tree, config, cluster) if each.sync and each.sync.ref == sync.ref]
    has = {ref: one for each in later for ref, one in each.objects.items()}
    gone = (each for ref, each in had.items() if ref not in has)
    is_synced = later and all(map(is_overlooked, gone)) and all(had.get(ref) == has[ref] for ref in has)
    return "all of that is marked `IgnoreExtraneous`, so no sync starts" if is_synced else ""


def _keeps(tree: Tree, config: Config, sync: Sync) -> str:
    """Why the sync would keep what has left its source."""
    is_emptied = not sync.render(tree, config).objects
    return sync.keeps_removed or sync.held or (sync.keeps_if_emptied if is_emptied else "")


def _flux_obstacles(config: Config, sync: Sync, changes: list[Change]) -> Iterator[str]:
    """Why a Kustomization that the repo declares would not make these changes."""
    host, state = config.state_of(sync.host), config.state_of(changes[0].cluster)
    live, workloads = host and host.get(sync.ref), [each for each in changes if is_workload(each.ref)]
    # `flux suspend` holds until `flux resume`, unless the repo sets the field.
    if dig(live, "spec", "suspend") and dig(sync.manifest, "spec", "suspend") is None:
        yield "it has been suspended on the cluster"
    # Flux applies, then prunes, then checks health. An edit of fields may be the repair.
    children = [each for each in changes if each.ref.kind == "Kustomization"]
    if any(each.action != "change" for each in (*workloads, *children)):
        for each in dig(live, "status", "conditions", default=()):
            is_failing = (each.get("type"), each.get("status")) == ("Ready", "False")
            if is_failing and each.get("reason") != "HealthCheckFailed":
                yield f"it is not Ready ({each.get('reason') or 'no reason given'})"
    # Flux deletes only what still has the label of the Kustomization that prunes.
    for ref in (each.ref for each in workloads if not each.after):
        owner = labels_of((state and state.get(ref)) or {}).get("kustomize.toolkit.fluxcd.io/name")
        if owner not in (None, sync.ref.name):
            yield f"{ref} is labelled as applied by the Kustomization {owner}"


def _of_unread_namesakes(tree: Tree, config: Config, changes: list[Change]) -> Iterator[Remark]:
    """A source that cannot be rendered, and is named for an arriving workload, may deploy it already."""
    cluster = changes[0].cluster
    arriving = [each.ref for each in changes if not each.before and is_workload(each.ref)]
    for source in unread_sources(tree, config, cluster) if arriving else ():
        words = f"-{source.label.rpartition('/')[2]}-{source.folder.replace('/', '-')}-"
        if names := sorted_list(ref for ref in arriving if f"-{ref.name}-" in words):
            text = (
                f"{source.label} on {cluster} cannot be rendered: {source.unread.rstrip('.')}. "
                f"If it deploys {names} too, the two would overwrite each other. Is that safe?"
            )
            yield Remark("unknown", "source-unread", text, f"{source.label} {names}")


def _of_other_tools(before: Tree, after: Tree, config: Config, changes: list[Change]) -> Iterator[Remark]:
    """A workload that leaves, and whose running copy has the mark of a tool that evenkeel does not follow."""
    leaving = [each for each in changes if not each.after and is_workload(each.ref)]
    if not leaving or not (state := config.state_of(cluster := changes[0].cluster)):
        return
    for delivery in deliveries(before, config, cluster):
        for ref in (each.ref for each in leaving if each.ref in delivery.objects):
            marks = _marks(state.get(ref) or {})
            added = {key: marks[key] for key in marks.keys() - _marks(delivery.objects[ref]).keys()}
            tools = [tool for key, tool in _TOOLS.items() if key in added]
            tools += [each for each in [added.get(_MANAGED_BY)] if each and not _NOT_A_TOOL.match(each)]
            if delivery.source.chart:
                tools = [tool for tool in tools if tool != "Helm"]
            if not delivery.via and not after.is_dir(delivery.folder):
                live = live_syncs(before, before, config, [cluster])
                is_seen = deploying(before, live, delivery.folder, cluster)
                tools += [tool for key, tool in _CONTROLLERS.items() if key in added and not is_seen]
            if tools:
                text = (
                    f"{tools[0]} deploys {ref} on {cluster}, by settings that evenkeel cannot see. "
                    "Will it follow this edit, and delete the old copy?"
                )
                yield Remark("unknown", "other-tool", text, f"{ref} {tools[0]}")


def _marks(manifest: Manifest) -> dict[str, str]:
    return {**annotations_of(manifest), **labels_of(manifest)}
