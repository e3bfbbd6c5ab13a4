"""Finds the clusters that a file marks: Flux's bootstrap, a selector, or an app-of-apps chart's values."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from evenkeel.delivery.config_sync import BY_NAME
from evenkeel.delivery.nova import NAME_LABEL, annotated_clusters
from evenkeel.git.tree import Tree, inside, join, parent, relative
from evenkeel.model.objects import Manifest, annotations_of, dig, is_workload, ref_of, values_at
from evenkeel.onboarding.detect.found import NO_CLUSTER, FoundCluster
from evenkeel.onboarding.detect.search import (
    documents_mentioning,
    entry_points,
    manifests_mentioning,
)
from evenkeel.render.folders import reach
from evenkeel.render.manifests import is_sample

_FLUX = b"kustomize.toolkit.fluxcd.io/"
_VALUES = re.compile(
    r"(?:values[-./]|(?:envs?|environments|clusters)/)([^/]+?)(?:/values)?\.ya?ml|([^/]+)[-.]values\.ya?ml"
)
_OWN_REGISTRY = re.compile(r"oci://([^./:]+|[^/:]+\.localhost|127\.0\.0\.1|host\.docker\.internal)[:/]")
"""Only a throwaway cluster on a developer's machine, such as kind's, syncs from such a registry."""
_NOT_OF_A_CLUSTER = re.compile("common|shared|global|defaults?|example|sample|ci|secrets|schema")


def flux_roots(tree: Tree) -> dict[str, str]:
    """Each folder that Flux is bootstrapped from, with the evidence. A hub that runs no apps is left out."""
    syncs = [(file, each) for file, each in manifests_mentioning(tree, _FLUX) if _is_kustomization(each)]
    roots = dict((*_of_operators(tree), *_self_syncing(tree, syncs)))

    def only_serves_others(root: str) -> bool:
        own = [each for file, each in syncs if file in reach(tree, root) and _path(each) != root]
        is_a_hub = any(dig(each, "spec", "kubeConfig") for each in own)
        return is_a_hub and all("kubeConfig" in str(each) for each in own)

    return {
        root: evidence
        for root, evidence in sorted(roots.items())
        if posixpath.basename(root).lstrip("_") not in NO_CLUSTER and not only_serves_others(root)
    }


def _self_syncing(tree: Tree, syncs: list[tuple[str, Manifest]]) -> Iterator[tuple[str, str]]:
    """Bootstrapping leaves a Kustomization and its GitRepository in the very folder that they sync."""
    mentioned = manifests_mentioning(tree, b"GitRepository")
    sources = {file for file, each in mentioned if each["kind"] == "GitRepository"}
    for file, each in syncs:
        folder = _path(each)
        could_be = dig(each, "spec", "path") and not dig(each, "spec", "kubeConfig") and tree.is_dir(folder)
        is_first = dig(each, "metadata", "name") == "flux-system" or (file in sources and folder != ".")
        if could_be and is_first and file in reach(tree, folder):
            yield folder, f"Flux's bootstrap in {file}"
        elif file.endswith("/flux-system/gotk-sync.yaml"):
            yield parent(parent(file)), f"Flux's bootstrap in {file}"


def _of_operators(tree: Tree) -> Iterator[tuple[str, str]]:
    """A FluxInstance, or the values of the chart that makes one."""
    for file, each in documents_mentioning(tree, b"FluxInstance", b"instance:"):
        sync = dig(each, "spec", "sync") if dig(each, "kind") == "FluxInstance" else None
        sync = sync or dig(dig(each, "spec", "values", default=each), "instance", "sync")
        if isinstance(path := dig(sync, "path"), str) and not _OWN_REGISTRY.match(str(dig(sync, "url"))):
            pattern = posixpath.normpath(re.sub(r"\$\{.*?\}", "*", path).lstrip("/") or ".")
            yield from ((folder, f"the FluxInstance in {file}") for folder in tree.glob(pattern))


def _is_kustomization(manifest: Manifest) -> bool:
    return str(manifest["apiVersion"]).startswith(_FLUX.decode())


def _path(kustomization: Manifest) -> str:
    return posixpath.normpath(str(dig(kustomization, "spec", "path", default=".")).lstrip("/") or ".")


def selected_clusters(tree: Tree, *, with_workloads: bool) -> tuple[list[FoundCluster], set[str]]:
    """The clusters, and the folders that name them.

    A Nova policy picks workloads by label, so `with_workloads` adds every folder of workloads beside one.
    """
    manifests = list(manifests_mentioning(tree, b"elotl.co", BY_NAME.encode()))
    named = [(name, file) for file, each in manifests for name in _names(each) if not {"$", "{"} & set(name)]
    files = {file for _, file in named}
    if named and with_workloads and any(each["kind"] == "SchedulePolicy" for _, each in manifests):
        candidates = manifests_mentioning(tree, b"containers")
        files |= {file for file, each in candidates if is_workload(ref_of(each))}
    clusters = [FoundCluster(name, f"a selector in {file}") for name, file in dict(reversed(named)).items()]
    tops = set(entry_points(tree, files))
    return clusters, tops | {parent(file) for file in files.difference(*(reach(tree, top) for top in tops))}


def _names(manifest: Manifest) -> Iterator[str]:
    with suppress(AttributeError, TypeError):
        terms = values_at(manifest, "spec.clusterSelector.matchExpressions")
        names = [
            *annotated_clusters(manifest),
            *str(annotations_of(manifest).get(BY_NAME, "")).split(","),
            dig(manifest, "spec", "clusterSelector", "matchLabels", NAME_LABEL, default=""),
            *(name for term in terms if term.get("key") == NAME_LABEL for name in term.get("values")),
        ]
        yield from filter(None, (str(name).strip() for name in names))


def values_clusters(tree: Tree) -> list[FoundCluster]:
    """One cluster for each values file of the chart that has the most templates of Applications."""
    # Values cannot tell clusters apart in a template that reads none.
    templates = tree.mentioning(b"kind: Application") & tree.mentioning(b".Values")
    charts = [parent(file) for file in sorted(tree.named(("Chart.yaml",))) if not is_sample(file)]
    own = {
        chart: [tree.read(file) for file in templates if inside(file, join(chart, "templates"))]
        for chart in charts
    }
    ranked = sorted(filter(own.get, own), key=lambda chart: -len(own[chart]))
    found = (_of_chart(tree, chart, own[chart]) for chart in ranked)
    return next((clusters for clusters in found if len(clusters) > 1), [])


def _of_chart(tree: Tree, chart: str, templates: list[bytes]) -> list[FoundCluster]:
    """A file that a template names holds the values of one of its Applications, and not of a cluster."""
    matches = ((file, _VALUES.fullmatch(relative(file, chart))) for file in tree.files_under(chart))
    names = {found[1] or found[2]: file for file, found in matches if found}
    return [
        FoundCluster(name, f"the values file {file}", chart=chart, values=file, is_guess=True)
        for name, file in names.items()
        if not _NOT_OF_A_CLUSTER.fullmatch(name) and not any(file.encode() in text for text in templates)
    ]
