"""Anything that a cluster is given: a kustomization, a plain folder, a chart, or something unreadable.

A source that cannot be rendered still has input files, so that the proof can tell when an edit touches it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.objects import Objects, Ref
from evenkeel.render.folders import reach, render
from evenkeel.render.helm.chart import Chart
from evenkeel.render.helm.files import files_read
from evenkeel.render.helm.template import render_chart
from evenkeel.render.manifests import SourceUnread
from evenkeel.render.process import in_parallel


@dataclass(frozen=True)
class Render:
    objects: Objects = field(default_factory=dict)
    unread: str = ""
    """Why the source's objects are not known."""
    origins: Mapping[Ref, Ref] = field(default_factory=dict)
    """Where a sync renames objects, each one's name in the source's own render."""


@dataclass(frozen=True)
class Source:
    path: str
    """A folder of the repo. Empty for a source that is elsewhere."""
    chart: Chart | None = None
    unread: str = ""
    """Why evenkeel cannot render it, where that is known beforehand: a plugin builds it, say."""
    name: str = field(default="", compare=False)
    """What asks for it, such as `Application argocd/vault`."""

    def __str__(self) -> str:
        return self.name or self.path or str(self.chart and self.chart.remote)

    def files(self, tree: Tree) -> frozenset[str]:
        """The files that its render can read."""
        if self.chart and not self.unread:
            return files_read(tree, self.path, self.chart)
        files = reach(tree, self.path) if self.path else frozenset()
        if self.unread:
            paths = (self.path, *(self.chart.value_paths if self.chart else ()))
            files = files.union(*(tree.files_under(path) for path in paths if path))
        return files

    def render(self, tree: Tree, config: Config) -> Render:
        """The source's objects. A folder that does not build raises `RenderError`; such a chart is unread."""

        def attempt() -> Render:
            try:
                if self.chart:
                    return Render(render_chart(tree, self.path, self.chart, config))
                return Render(render(tree, self.path, config.kustomize))
            except SourceUnread as reason:
                return Render(unread=str(reason))

        return Render(unread=self.unread) if self.unread else tree.cache.get((self, config), attempt)


def render_sources(jobs: Iterable[tuple[Tree, Source]], config: Config) -> list[Render]:
    return in_parallel([partial(source.render, tree, config) for tree, source in jobs])
