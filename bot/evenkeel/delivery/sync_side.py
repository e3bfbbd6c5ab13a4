"""A sync on one side of a person's edit, with what it renders there."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from evenkeel.delivery.syncs.flux import kustomization as flux
from evenkeel.delivery.syncs.projects import project_of
from evenkeel.delivery.syncs.sync import Feed, Sync
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Objects
from evenkeel.render.source import Render

UNCHECKED = "What changes there is unchecked. Is that safe?"


@dataclass(frozen=True)
class Side:
    """One Application or Kustomization, before or after the edit. Without feeds it is not declared."""

    tree: Tree
    config: Config
    feeds: Sequence[Feed]

    @property
    def syncs(self) -> list[Sync]:
        return [each.sync for each in self.feeds if each.sync]

    @property
    def declaration(self) -> object:
        return self.feeds, [each.owner for each in self.syncs]

    @cached_property
    def renders(self) -> list[Render]:
        return [each.render(self.tree, self.config) for each in self.feeds]

    @property
    def is_unread(self) -> bool:
        return any(each.unread for each in self.renders)

    @property
    def project(self) -> Manifest | None:
        is_argo = self.feeds and self.syncs[0].controller is not flux.FLUX
        return project_of(self.tree, self.config, self.syncs[0]) if is_argo else None

    @cached_property
    def objects(self) -> Objects:
        return {ref: one for each in self.renders for ref, one in each.objects.items()}

    def reads(self, files: Set[str]) -> bool:
        return any(not each.files(self.tree).isdisjoint(files) for each in self.feeds)
