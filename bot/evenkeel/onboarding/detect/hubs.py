"""Finds the clusters that a central Argo CD or a Flux hub deploys to, and the folders that it is given."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from evenkeel.delivery.syncs.argocd.application import IN_CLUSTER, registered_clusters
from evenkeel.delivery.syncs.argocd.expansion import generators_in
from evenkeel.delivery.syncs.discovery import ControllerView, covers, found_on
from evenkeel.delivery.syncs.flux import kustomization as flux
from evenkeel.delivery.syncs.sync import Sync
from evenkeel.git.tree import Tree, join
from evenkeel.model.config.clusters import ClusterConfig
from evenkeel.model.objects import Manifest, Ref, dig, ref_of, values_at
from evenkeel.onboarding.detect.folders import holding_objects
from evenkeel.onboarding.detect.found import NO_CLUSTER, FoundCluster
from evenkeel.onboarding.detect.search import NO_FETCH, entry_points, manifests_mentioning
from evenkeel.render.manifests import kustomization_file

_PLACE_LABELS = ("env", "environment", "region")
_NAME_KEYS = ("name", "nameNormalized")
_TAG = re.compile(r"\{\{.*?\}\}")
_NAME_TAG = re.compile(r"\{\{\s*\.?name(?:Normalized)?\s*\}\}")


@dataclass(frozen=True)
class FoundHub:
    """A folder that is applied to a controller, with all that it leads to."""

    folder: str
    view: ControllerView
    own_name: str = ""
    """The name that its Argo CD gives the cluster that it runs on, if that is not `in-cluster`."""

    @property
    def application_sets(self) -> list[Manifest]:
        return [each for ref, each in self.view.objects.items() if ref.kind == "ApplicationSet"]

    @property
    def serves_others(self) -> bool:
        selects = any(map(_selects_clusters, self.application_sets))
        return selects or any(sync.path_field and not sync.is_local for sync in self.view.syncs)

    @property
    def declares(self) -> set[Ref]:
        """The syncs in its own folder that deploy to its own cluster."""
        return {sync.owner for sync in self.view.syncs if sync.home == self.folder and sync.is_local}

    def syncs(self, tree: Tree, folder: str) -> bool:
        if folder != "." and any(sync.folder == folder for sync in self.view.syncs):
            return True
        own = kustomization_file(tree, folder)
        syncs = (sync for sync in self.view.syncs if sync.folder != "." and not sync.source.unread)
        return any(covers(tree, sync, folder) or own in sync.files(tree) for sync in syncs)


def read_hubs(tree: Tree) -> list[FoundHub]:
    """Their kustomizations are built, with nothing fetched. One that another syncs to itself is left out."""
    files = {
        file
        for file, each in manifests_mentioning(tree, b"argoproj.io/", b"kubeConfig")
        if each["kind"] in ("Application", "ApplicationSet")
        or dig(each, "spec", "kubeConfig")
        or registered_clusters(NO_FETCH, {ref_of(each): each})
    }
    hubs = [_read(tree, folder) for folder in entry_points(tree, files)]
    # Applications at the repo's top are applied by hand. As a folder, the top would be the whole repo.
    hubs = [hub for hub in hubs if hub.folder != "." or len(hubs) == 1]

    def is_within(hub: FoundHub, other: FoundHub) -> bool:
        return any(sync.is_local and sync.folder == hub.folder for sync in other.view.syncs)

    hubs = [
        hub for hub in hubs if not any(is_within(hub, each) and not is_within(each, hub) for each in hubs)
    ]
    # Where an Argo CD manages its own folder, what it does not lead to is not in use.
    closures = [(hub, _led_to(tree, hub, hubs)) for hub in hubs]
    used = {each for hub, led_to in closures if hub.serves_others and hub.folder in led_to for each in led_to}
    is_argo = any(
        ref.group == "argoproj.io" for hub in hubs if hub.folder in used for ref in hub.view.objects
    )
    secrets = [hub for hub in hubs if not hub.view.syncs and not hub.application_sets]
    return [hub for hub in hubs if hub.folder in used or hub in secrets] if is_argo else hubs


def clusters_of(tree: Tree, hubs: Collection[FoundHub]) -> list[FoundCluster]:
    """The clusters that the hubs' Secrets, destinations and generators name, each once."""
    objects = {ref: each for hub in hubs for ref, each in hub.view.objects.items()}
    secrets = [each for each in registered_clusters(NO_FETCH, objects) if each.server != IN_CLUSTER.server]
    names = {each.server: each.name for each in secrets if each.server}
    appsets = [each for hub in hubs for each in hub.application_sets]
    found = []
    for each in secrets:
        if each.secret:
            evidence = f"Argo CD's cluster Secret {each.secret.name}"
            labels = {key: text for key, text in each.labels.items() if key in _PLACE_LABELS}
            found.append(FoundCluster(each.name, evidence, server=each.server, labels=labels))
    found += [each for hub in hubs for sync in hub.view.syncs for each in _destination(sync, names)]
    found += [each for appset in appsets for each in _merged_clusters(appset)]
    if not found:
        found += [each for appset in appsets for each in _templated_clusters(tree, appset)]
    return _merged(each for each in found if not {"$", "{", "<"} & set(each.name))


def with_clusters(tree: Tree, hubs: Iterable[FoundHub], clusters: Iterable[FoundCluster]) -> list[FoundHub]:
    """The hubs read again, now that their cluster generators have clusters to select."""
    known = {each.name: ClusterConfig(server=each.server, labels=dict(each.labels)) for each in clusters}
    return [_read(tree, hub.folder, known) for hub in hubs]


def are_alternatives(hubs: Collection[FoundHub]) -> bool:
    """Whether they are several Argo CD instances: one could not hold two ApplicationSets of a name."""
    names = [name for hub in hubs for name in _set_names(hub)]
    return len(set(names)) < len(names)


def with_own_hubs(tree: Tree, hubs: Collection[FoundHub], cluster: FoundCluster) -> FoundCluster:
    """Where there are several Argo CDs, gives the cluster those whose paths for it exist."""

    def fit(hub: FoundHub) -> tuple[int, int]:
        folders = [sync.folder for sync in hub.view.syncs if sync.cluster == cluster.name and sync.folder]
        own = [folder for folder in folders if cluster.name in folder.split("/")]
        found, missing = sum(map(tree.is_dir, own)), sum(not tree.is_dir(each) for each in folders)
        return found - missing if own else -len(folders) - 1, len(folders)

    chosen: list[FoundHub] = []
    for hub in sorted([each for each in hubs if fit(each)[1]] or hubs, key=fit, reverse=True):
        if not chosen or (fit(hub)[0] > 0 and not any(_are_copies(hub, each) for each in chosen)):
            chosen.append(hub)
    own = [each for each in clusters_of(tree, chosen) if each.name == cluster.name]
    return replace(
        own[0] if own and not cluster.is_guess else cluster,
        management=tuple(hub.folder for hub in chosen),
        doubt="The repo has several Argo CD instances. Check that `management` names the ones that serve it.",
    )


def _read(tree: Tree, folder: str, clusters: Mapping[str, ClusterConfig] | None = None) -> FoundHub:
    def view(known: Mapping[str, ClusterConfig]) -> ControllerView:
        return found_on(tree, NO_FETCH.model_copy(update={"management": (folder,), "clusters": known}), None)

    hub = FoundHub(folder, view(clusters or {}))
    if not (name := _own_name(tree, hub)):
        return hub
    return FoundHub(folder, view({**(clusters or {}), name: ClusterConfig(server=IN_CLUSTER.server)}), name)


def _own_name(tree: Tree, hub: FoundHub) -> str:
    """From a cluster Secret with the local address, or else from where more Applications are sent."""
    names = {each.name for each in registered_clusters(NO_FETCH, hub.view.objects) if each.is_local}
    if not names and not any(sync.is_local for sync in hub.view.syncs):
        files = tree.mentioning(b"kind: Application")
        roots = (sync for sync in hub.view.syncs if not sync.source.unread and files & sync.files(tree))
        names = {str(dig(sync.manifest, "spec", "destination", "name", default="")) for sync in roots}
    return names.pop() if len(names) == 1 and IN_CLUSTER.name not in names else ""


def _led_to(tree: Tree, start: FoundHub, hubs: Collection[FoundHub]) -> set[str]:
    found: set[str] = set()
    pending = [start]
    while pending:
        hub = pending.pop()
        new = [each for each in hubs if each.folder not in found and hub.syncs(tree, each.folder)]
        pending += new
        found.update(each.folder for each in new)
    return found


def _selects_clusters(appset: Manifest) -> bool:
    return bool(list(generators_in(appset.get("spec"), "clusters")))


def _set_names(hub: FoundHub) -> set[str]:
    return {ref_of(each).name for each in hub.application_sets}


def _are_copies(hub: FoundHub, other: FoundHub) -> bool:
    """Copies serve different clusters. Two that share only a few names may serve the same one."""
    fewer, more = sorted(map(_set_names, (hub, other)), key=len)
    return 2 * len(fewer & more) > len(fewer)


def _destination(sync: Sync, names: Mapping[str, str]) -> Iterator[FoundCluster]:
    """`names` are by server."""
    if sync.is_local or not sync.path_field:
        return
    if sync.ref.kind_key == flux.KIND:
        secret = re.sub(r"-?kubeconfig-?", "", flux.kubeconfig_of(sync.manifest).name)
        named = sync.ref.namespace if secret in ("", "cluster") else secret
        yield FoundCluster(named, f"the `kubeConfig` of the Kustomization {sync.ref.name}")
        return
    name, server = (dig(sync.manifest, "spec", "destination", key) for key in ("name", "server"))
    server = server if isinstance(server, str) and "://" in server else None
    elements = _elements_in(sync.written.get("spec"))
    element = next((each for each in elements if server and server in each.values()), {})
    name = name or names.get(server or "") or element.get("cluster") or element.get("clusterName")
    evidence = f"the destination of the {sync.owner.kind} {sync.owner.name}"
    if name := name or _host_name(server or ""):
        yield FoundCluster(str(name), evidence, server=None if re.search(r"[@{]", server or "") else server)


def _host_name(server: str) -> str:
    try:
        host = urlsplit(server).hostname or ""
    except ValueError:
        return ""
    return host if re.fullmatch(r"[\d.:]+", host) else host.removeprefix("api.").partition(".")[0]


def _merged(found: Iterable[FoundCluster]) -> list[FoundCluster]:
    merged: dict[str, FoundCluster] = {}
    for each in found:
        first = merged.setdefault(each.name, each)
        labels = {**each.labels, **first.labels}
        merged[each.name] = replace(first, server=first.server or each.server, labels=labels)
    return list(merged.values())


def _elements_in(value: Any) -> list[dict[str, Any]]:
    elements = (each for options in generators_in(value, "list") for each in values_at(options, "elements"))
    return [each for each in elements if isinstance(each, dict)]


def selected_labels(value: Any) -> dict[str, str]:
    """The labels that its cluster generators ask for, but for the one that every cluster Secret has."""
    wanted = (dig(options, "selector", "matchLabels") for options in generators_in(value, "clusters"))
    labels = {str(key): str(text) for each in wanted if isinstance(each, dict) for key, text in each.items()}
    return {key: text for key, text in labels.items() if "secret-type" not in key and "{{" not in text}


def _merged_clusters(appset: Manifest) -> Iterator[FoundCluster]:
    """A list that is merged over a cluster generator names clusters, which that generator must select."""
    for merge in generators_in(appset.get("spec"), "merge"):
        keys = [key for key in _NAME_KEYS if key in dig(merge, "mergeKeys", default=())]
        if keys and list(generators_in(merge, "clusters")):
            evidence = f"an element of the ApplicationSet {ref_of(appset).name}"
            for name in filter(None, (each.get(keys[0]) for each in _elements_in(merge))):
                yield FoundCluster(str(name), evidence, labels=selected_labels(merge))


def _templated_clusters(tree: Tree, appset: Manifest) -> Iterator[FoundCluster]:
    """The names for which a path such as `clusters/{{name}}` or `values-{{name}}.yaml` exists."""
    spec = appset.get("spec")
    if not _selects_clusters(appset) or any("name" in each for each in _elements_in(spec)):
        return
    for template in filter(_NAME_TAG.search, _paths(dig(spec, "template", "spec", default={}))):
        if not _TAG.sub("", template).strip("/"):
            continue  # It would match every folder.
        around = ("[^/]+".join(map(re.escape, _TAG.split(each))) for each in _NAME_TAG.split(template))
        pattern = re.compile("([^/]+)".join(around) + ("$" if template.endswith((".yaml", ".yml")) else "/"))
        for found in filter(None, map(pattern.match, sorted(tree.paths()))):
            is_folder = found[0].endswith("/") and not tree.is_file(join(found[0], "Chart.yaml"))
            if found[1] not in NO_CLUSTER and (not is_folder or found[0][:-1] in holding_objects(tree)):
                evidence = f"{found[0]}, which the ApplicationSet {ref_of(appset).name} reads for it"
                yield FoundCluster(found[1], evidence, labels=selected_labels(spec), is_guess=True)


def _paths(application: Any) -> Iterator[str]:
    for source in values_at(application, "source", "sources"):
        yield (folder := posixpath.normpath(str(dig(source, "path", default="."))))
        for file in map(str, values_at(source, "helm.valueFiles")):
            yield file.partition("/")[2] if file.startswith(("$", "/")) else join(folder, file)
