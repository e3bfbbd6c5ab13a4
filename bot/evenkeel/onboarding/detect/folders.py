"""Guesses clusters from a repo's folders, where no controller names them.

Only a folder with Kubernetes objects behind it can be a cluster. Two such folders are different clusters if
the kubeconfig knows their names, or if both declare the same workload, which one cluster cannot hold twice.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from glob import escape
from itertools import groupby
from statistics import median

from evenkeel.git.tree import Tree, inside, join, parent, relative
from evenkeel.graph.cluster_names import REGION
from evenkeel.model.cache import cached, grouped
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Ref, is_workload
from evenkeel.onboarding.detect.found import BASES, NO_CLUSTER, FoundCluster, environment_in, short_names
from evenkeel.render.folders import reach
from evenkeel.render.manifests import (
    KUSTOMIZATION_NAMES,
    MANIFEST_ENDINGS,
    applied_in,
    is_sample,
    kustomization,
    kustomization_file,
)

_OVERLAYS = ("overlays", "overlay", "envs", "env", "environments")
_FEW_APPS = 4
_SYNCS = ("Kustomization", "Application", "ApplicationSet")
_LISTS = ("clusters", *_OVERLAYS)
# Many tools outside Kubernetes write `apiVersion` and `kind` too.
_KNOWN_GROUPS = (".k8s.io", ".fluxcd.io", "argoproj.io")


@dataclass(frozen=True)
class Folders:
    tree: Tree
    is_known: Callable[[str], bool]
    """Whether the kubeconfig has a cluster of that name."""

    def by_convention(self) -> list[FoundCluster]:
        """Finds clusters in `clusters/NAME`, or else in `APP/overlays/NAME`, or else in `ENV/REGION`."""
        barred = {*_LISTS, *BASES, "test", "charts"}
        outer = sorted(e for e in holding_objects(self.tree) if barred.isdisjoint(parent(e).split("/")))
        return (
            self._overlays({each: self._members(each) for each in outer if _name(each) == "clusters"})
            or self._overlays({each: self._members(each) for each in outer if _name(each) in _OVERLAYS})
            or self._overlays(grouped(filter(self._is_an_environment, outer), parent))
        )

    def by_content(self) -> list[FoundCluster]:
        """Finds the topmost sibling folders that are different clusters, whatever their parent is named."""
        for _, groups in groupby(sorted(holding_objects(self.tree), key=_depth), _depth):
            if found := self._overlays({each: self._distinct(each) for each in groups}):
                return found
        return []

    def beside(self, roots: Iterable[str]) -> list[FoundCluster]:
        """The folders of each list of clusters, such as `clusters/`, in which one of `roots` is."""
        groups = {parent(root) for root in roots if _name(parent(root)) in _LISTS}
        return [each for group in sorted(groups) for each in self._overlays({group: self._members(group)})]

    def _members(self, folder: str) -> list[str]:
        holding, children = holding_objects(self.tree), self.tree.children(folder)
        return [each for each in children if each in holding and _name(each) not in NO_CLUSTER]

    def _distinct(self, group: str) -> list[str]:
        """Those of its subfolders that are shown to be different clusters."""
        members = self._members(group)
        if len(known := [each for each in members if self.is_known(posixpath.basename(each))]) > 1:
            return known
        # Unrelated apps may share a template from elsewhere, so only files within the group count.
        files = {each: {file for file in reach(self.tree, each) if inside(file, group)} for each in members}
        included = {file for each in members for file in files[each] if not inside(file, each)}
        roots = (each for each in members if not any(inside(file, each) for file in included))
        held = {each: _workloads(self.tree, each, files[each]) for each in roots}
        counts = Counter(ref for own in held.values() for ref in own)
        return [each for each, own in held.items() if any(counts[ref] > 1 for ref in own)]

    def _is_an_environment(self, folder: str) -> bool:
        """As in `prod/eu-west-1` and `prod/eu/cluster`."""
        members = self._members(folder) if environment_in(_name(folder)) else []
        return bool(members) and all(
            REGION.fullmatch(_name(each)) or join(each, "cluster") in self._members(each) for each in members
        )

    def _overlays(self, groups: dict[str, list[str]]) -> list[FoundCluster]:
        """A group is a folder with its members. With one group for each app, a cluster gets a glob."""
        by_depth: dict[int, dict[str, list[str]]] = defaultdict(dict)
        for group, members in groups.items():
            if found := [relative(each, group) for member in members for each in self._clusters_at(member)]:
                by_depth[_depth(group)][group] = found
        if not by_depth:
            return []
        shape = self._without_rendered_copy(max(by_depth.values(), key=len))
        uses = Counter(tail for found in shape.values() for tail in found)
        # The names of clusters recur from app to app. Where most names do not, those are variants of an app.
        are_variants = len(shape) > _FEW_APPS and median(uses.values()) == 1
        tails = sorted(tail for tail in uses if uses[tail] > 1 or not are_variants)
        names = short_names([tail.removesuffix("/cluster") for tail in tails])
        tails.sort(key=_depth, reverse=True)
        by_name = grouped(tails, lambda tail: names[tail.removesuffix("/cluster")])
        clusters, top = [], _wildcard(list(shape))
        for name, own in by_name.items():
            overlay = tuple(join(top, escape(tail) if len(shape) > 1 else tail) for tail in own)
            evidence = f"the name of the folder {overlay[0]}"
            clusters.append(FoundCluster(name, evidence, overlay, is_guess=not self.is_known(name)))
        return clusters

    def _without_rendered_copy(self, shape: dict[str, list[str]]) -> dict[str, list[str]]:
        """Leave out `config/clusters` where `config-src/clusters` has a kustomization for each of them."""
        built = {
            group: tails
            for group, tails in shape.items()
            if _name(group) == "clusters"
            and all(kustomization_file(self.tree, join(group, e)) for e in tails)
        }
        return built if len(built) == 1 and all(each in built.values() for each in shape.values()) else shape

    def _clusters_at(self, folder: str) -> Iterator[str]:
        """The folder itself, or the clusters in it if it is a region, an environment or another list."""
        members = self._members(folder)
        has_files = any(path.endswith(MANIFEST_ENDINGS) for path in self.tree.children(folder))
        is_root = kustomization_file(self.tree, folder) or self.is_known(posixpath.basename(folder))
        # Below an app's own overlays there are no more apps.
        group = parent(folder)
        is_of_app = _name(group) in _OVERLAYS and _name(parent(group)) not in (".", "clusters")
        has_clusters = not has_files and (any(map(self._is_marked, members)) or self._distinct(folder))
        is_list = is_of_app or has_clusters or _name(folder) in _LISTS or self._is_an_environment(folder)
        if (inner := join(folder, "cluster")) in members and self._is_an_environment(parent(folder)):
            yield folder if kustomization_file(self.tree, folder) else inner
        elif members and is_list and not is_root:
            yield from (each for member in members for each in self._clusters_at(member))
        else:
            yield folder

    def _is_marked(self, folder: str) -> bool:
        return self.is_known(posixpath.basename(folder)) or self.tree.is_dir(join(folder, "flux-system"))


@cached
def holding_objects(tree: Tree) -> frozenset[str]:
    """The folders with a kustomization or a Kubernetes object in or below them."""
    found = {"."}
    for path in sorted(tree.named(KUSTOMIZATION_NAMES) | tree.mentioning(b"apiVersion")):
        if parent(path) in found or is_sample(path) or "/templates/" in path:
            continue
        groups = (ref.group for ref in _declared(tree, path))
        if path.endswith(KUSTOMIZATION_NAMES) or any(not e or e.endswith(_KNOWN_GROUPS) for e in groups):
            while (path := parent(path)) not in found:
                found.add(path)
    return frozenset(found)


def _declared(tree: Tree, file: str) -> list[Ref]:
    with suppress(BadInput):
        return [ref for ref, _ in applied_in(tree, file)] if file.endswith(MANIFEST_ENDINGS) else []
    return []


def _workloads(tree: Tree, folder: str, files: Iterable[str]) -> set[Ref]:
    """The workloads and syncs in these files, in the namespace that the folder's kustomization gives them."""
    namespace = None
    with suppress(BadInput):
        namespace = (own := kustomization_file(tree, folder)) and kustomization(tree, own).get("namespace")
    refs = (ref for file in files for ref in _declared(tree, file) if is_workload(ref) or ref.kind in _SYNCS)
    # Unrelated apps each have a hook named `migrate`.
    return {ref._replace(namespace=str(namespace or ref.namespace)) for ref in refs if ref.kind != "Job"}


def _wildcard(groups: list[str]) -> str:
    if len(groups) == 1:
        return groups[0]
    columns = zip(*(group.split("/") for group in groups), strict=True)
    return "/".join(escape(column[0]) if len(set(column)) == 1 else "*" for column in columns)


def _name(folder: str) -> str:
    return posixpath.basename(folder).lower().lstrip("_")


def _depth(folder: str) -> int:
    return 0 if folder == "." else folder.count("/") + 1
