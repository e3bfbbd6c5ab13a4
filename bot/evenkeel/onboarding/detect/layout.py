"""Ranks the evidence for a repo's clusters: what the controllers are told first, and folder names last."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from evenkeel.delivery.syncs.argocd.application import IN_CLUSTER
from evenkeel.git.tree import Tree, inside, is_glob, parent
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import dig
from evenkeel.onboarding.detect import hubs
from evenkeel.onboarding.detect.folders import Folders
from evenkeel.onboarding.detect.found import FoundCluster, named_by_folder
from evenkeel.onboarding.detect.hubs import FoundHub, selected_labels
from evenkeel.onboarding.detect.markers import flux_roots, selected_clusters, values_clusters
from evenkeel.onboarding.detect.search import fewest_folders, is_for_a_tool, other_tools
from evenkeel.render.folders import reach

_HUB = "It is the cluster that Argo CD runs on. Delete it to keep workloads off it."
_LONE = "These Applications do not name their cluster. If they are applied to several, split its `overlay`."
_NONE = (
    "Found no clusters: no bootstrap of Flux, no destination of Argo CD, Nova or Config Sync, and no folder "
    "of Kubernetes objects such as clusters/NAME or APP/overlays/NAME. Write evenkeel.yaml by hand, starting "
    "from:\nversion: 1\nclusters: {NAME: {overlay: FOLDER, context: CONTEXT}}"
)


@dataclass(frozen=True)
class Layout:
    clusters: list[FoundCluster]
    management: list[str]
    selected: list[tuple[str, str]]
    """The labels that Argo CD's cluster generators ask for."""


def find_layout(tree: Tree, is_context: Callable[[str], bool]) -> Layout:
    """`is_context` says whether the kubeconfig has a cluster of that name."""
    folders, all_hubs = Folders(tree, is_context), hubs.read_hubs(tree)
    by_name = [
        e for e in folders.by_convention() if not any(is_for_a_tool(tree, f) for f in _folders(tree, e))
    ]
    local = [hub for hub in all_hubs if hub.declares and not hub.serves_others and hub.folder != "."]
    own = {each: f"the Application that syncs {each} itself" for each in _argo_roots(tree, local)}
    central = [hub for hub in all_hubs if hub.folder not in own]
    clusters = named_by_folder(flux_roots(tree) | own)
    taken = [each.overlay[0] for each in clusters]
    # A folder beside a bootstrapped one may be a cluster that was bootstrapped in another way.
    siblings = (each for each in folders.beside(taken) if not any(inside(e, each.overlay[0]) for e in taken))
    clusters = _joined(clusters, list(siblings))

    if len(clusters) == len(own) == 1 and not any(hub.serves_others for hub in central):
        clusters = [_one_cluster(tree, all_hubs, clusters[0].found_by)]
    if served := hubs.clusters_of(tree, central):
        central = hubs.with_clusters(tree, central, served)
        if hubs.are_alternatives(central):
            served = [hubs.with_own_hubs(tree, central, each) for each in served]
            central = [hub for hub in central if any(hub.folder in each.management for each in served)]
        else:
            served = _joined(list(_with_folders(tree, served, by_name, central)), _hubs_own(central))
        clusters = _joined(clusters, served)
    else:
        clusters = (
            clusters
            or [_unless_synced(each, central) for each in values_clusters(tree)]
            or named_by_folder(_parallel(local))
            or ([] if any(_are_namespaces(tree, by_name, hub) for hub in local) else by_name)
        )
        has_roots = any(each.values and not each.chart for each in clusters)
        central = [hub for hub in central if has_roots or (hub.serves_others and hub.folder != ".")]

    marked, homes = selected_clusters(tree, with_workloads=not clusters)
    clusters = _joined(clusters, marked) or _last_guess(folders, local)
    clusters = sorted((_under_own_name(each, local) for each in clusters), key=lambda each: each.name)
    tops = (top for each in clusters for top in _folders(tree, each) if homes)
    roots = {hub.folder for hub in central} | (homes - {parent(f) for top in tops for f in reach(tree, top)})
    specs = (each.get("spec") for hub in all_hubs for each in hub.application_sets)
    return Layout(
        clusters,
        sorted(roots) if any(each.management for each in clusters) else fewest_folders(tree, roots),
        [pair for spec in specs for pair in selected_labels(spec).items()],
    )


def _argo_roots(tree: Tree, local: Collection[FoundHub]) -> list[str]:
    """The folders that sync themselves, one for each cluster.

    Two that sync each other are on one cluster. One that syncs nothing else is an app with its own
    Application, unless it stands beside the others or is all that there is.
    """
    roots: list[FoundHub] = []
    for hub in (each for each in local if each.syncs(tree, each.folder)):
        if not any(each.syncs(tree, hub.folder) and hub.syncs(tree, each.folder) for each in roots):
            roots.append(hub)
    homes = {parent(hub.folder) for hub in roots if len({sync.ref for sync in hub.view.syncs}) > 1}
    return [hub.folder for hub in roots if not homes or parent(hub.folder) in homes]


def _are_namespaces(tree: Tree, guesses: Collection[FoundCluster], hub: FoundHub) -> bool:
    """Whether one folder of Applications sends each of the guessed clusters to namespaces of its own."""
    tops = [_folders(tree, each) for each in guesses if each.is_guess]
    synced = (
        [sync for sync in hub.view.syncs if any(inside(sync.folder, top) for top in own)] for own in tops
    )
    names = [{dig(sync.manifest, "spec", "destination", "namespace") for sync in own} for own in synced]
    return len(guesses) == len(names) > 1 and all(names) and len(set().union(*names)) == sum(map(len, names))


def _last_guess(folders: Folders, local: list[FoundHub]) -> list[FoundCluster]:
    """Sibling folders, unless they may be the apps of one Argo CD, or of another tool."""
    tools = other_tools(folders.tree)
    found = [] if tools else folders.by_content()
    if found and (not local or all(any(inside(hub.folder, e.overlay[0]) for hub in local) for e in found)):
        return found
    if not local:
        raise BadInput(" ".join([*tools, _NONE]))
    lone = _one_cluster(folders.tree, local, f"the Applications in {local[0].folder}")
    return [replace(lone, doubt=_LONE, is_guess=True)]


def _parallel(local: Collection[FoundHub]) -> dict[str, str]:
    """The folders that declare a sync of the same name, which one cluster cannot hold twice."""
    synced = {sync.folder for hub in local for sync in hub.view.syncs} - {"", "."}
    local = [hub for hub in local if not any(inside(hub.folder, folder) for folder in synced)]
    # A folder is read with its subfolders, so one around another would seem to repeat that one's syncs.
    local = [hub for hub in local if not any(e is not hub and inside(e.folder, hub.folder) for e in local)]
    counts = Counter(ref for hub in local for ref in hub.declares)
    return {
        hub.folder: f"its own {ref.kind} {ref.name}, in {hub.folder}"
        for hub in local
        if (ref := min((ref for ref in hub.declares if counts[ref] > 1), default=None))
    }


def _one_cluster(tree: Tree, all_hubs: Collection[FoundHub], found_by: str) -> FoundCluster:
    """The cluster of a lone Argo CD, which gets every Application."""
    folders = fewest_folders(tree, {hub.folder for hub in all_hubs})
    return FoundCluster(IN_CLUSTER.name, found_by, tuple(folders))


def _under_own_name(cluster: FoundCluster, local: Collection[FoundHub]) -> FoundCluster:
    """The cluster, known also by the name that its own Argo CD gives it."""
    names = [hub.own_name for hub in local if hub.own_name and hub.folder in cluster.overlay]
    if names and cluster.name in (names[0], IN_CLUSTER.name):
        return replace(cluster, name=names[0])
    return replace(cluster, aliases=(*cluster.aliases, *names[:1]))


def _with_folders(
    tree: Tree,
    served: Collection[FoundCluster],
    by_name: Collection[FoundCluster],
    central: Collection[FoundHub],
) -> Iterator[FoundCluster]:
    """Give a destination the folders that only it is synced from."""
    syncs = [sync for hub in central for sync in hub.view.syncs if sync.cluster and sync.folder]
    left, unclaimed = {each.name: each for each in served}, []

    def destinations(top: str) -> set[str]:
        return {str(sync.cluster) for sync in syncs if inside(sync.folder, top)}

    synced = [[destinations(top) for top in _folders(tree, each)] for each in by_name]
    claims = Counter(name for own in synced for name in set().union(*own))
    for each, own in zip(by_name, synced, strict=True):
        names, is_whole = list(set().union(*own)), not is_glob(each.overlay[0])
        if not names and is_whole:
            unclaimed.append(each)
        # A glob must not claim apps that no Application deploys.
        elif len(names) == 1 and claims[names[0]] == 1 and all(own) and names[0] in left:
            cluster = left.pop(names[0])
            name, alias = (each.name, cluster.name) if is_whole else (cluster.name, each.name)
            aliases = (*cluster.aliases, alias) if alias != name else cluster.aliases
            yield replace(cluster, name=name, overlay=each.overlay, aliases=aliases)
    if len(left) < len(served):
        yield from (each for each in unclaimed if each.name not in left)
    yield from left.values()


def _hubs_own(central: Collection[FoundHub]) -> list[FoundCluster]:
    """Argo CD's own cluster, if it is given more than other Applications."""
    homes = {sync.home for hub in central for sync in hub.view.syncs}
    name = max((hub.own_name for hub in central), default="")
    for sync in (sync for hub in central for sync in hub.view.syncs):
        is_for_hub = sync.cluster == name or not (sync.cluster or sync.is_generated)
        if sync.is_local and is_for_hub and sync.folder not in homes and sync.ref.kind == "Application":
            evidence = f"the destination of the Application {sync.ref.name}"
            own = FoundCluster(IN_CLUSTER.name, evidence, doubt=_HUB)
            return [replace(own, name=name, server=IN_CLUSTER.server, aliases=(own.name,)) if name else own]
    return []


def _unless_synced(cluster: FoundCluster, central: Collection[FoundHub]) -> FoundCluster:
    """The config need not name the chart where an Application in the repo does."""
    file = posixpath.basename(cluster.values)
    roots = (sync for hub in central for sync in hub.view.syncs if sync.folder == cluster.chart)
    return replace(cluster, chart="") if any(file in str(sync.manifest) for sync in roots) else cluster


def _joined(clusters: list[FoundCluster], more: Collection[FoundCluster]) -> list[FoundCluster]:
    names = {name for each in clusters for name in (each.name, *each.aliases)}
    return [*clusters, *(each for each in more if each.name not in names)]


def _folders(tree: Tree, cluster: FoundCluster) -> list[str]:
    return [folder for pattern in cluster.overlay for folder in tree.glob(pattern)]
