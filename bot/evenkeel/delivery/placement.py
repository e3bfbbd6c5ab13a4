"""What a cluster is given, what a move carries, and the edits that may make it. The proof picks the edit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evenkeel.delivery.syncs.discovery import feeds
from evenkeel.delivery.syncs.sync import Feed, Sync
from evenkeel.edit.values import FieldPath
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster_names import swapped
from evenkeel.graph.references import is_route
from evenkeel.model.change import Change
from evenkeel.model.config import Config
from evenkeel.model.decision import Proof
from evenkeel.model.objects import Manifest, Objects, Ref, is_workload, ref_of
from evenkeel.model.steps import Stage
from evenkeel.model.verdict import Remark
from evenkeel.render.folders import render


@dataclass(frozen=True, kw_only=True)
class Delivery(Feed):
    """A source with the objects that it puts on a cluster."""

    placement: str
    objects: Objects
    """As the cluster gets them."""
    via: Manifest | None = None
    """The Application, Kustomization or policy that sends them, where there is one."""
    origins: Mapping[Ref, Ref] = field(default_factory=dict)
    """Each object's name in the folder's own render, where `via` changes its namespace or name."""
    unread: str = ""
    """Why the objects are not known."""
    is_choice: bool = False
    """A scheduler picks one cluster among several, each of which has this delivery."""

    @property
    def label(self) -> str:
        """What asks for the source, such as `Application argocd/vault`, or else its folder."""
        ref = self.via and ref_of(self.via)
        return f"{ref.kind} {ref.namespace}/{ref.name}" if ref else self.folder

    @property
    def place(self) -> tuple[str, FieldPath]:
        """Tells one source from the others on a cluster, whatever it points at."""
        return self.label, self.sync.path_field if self.sync else ()


@dataclass(frozen=True)
class MoveScope:
    """What a move carries, named as the source renders it, and the repo in which it is made."""

    config: Config
    before: Tree
    after: Tree
    """The repo with as much of the edit as has been made. At first it is `before`."""
    source: str
    target: str
    workloads: frozenset[Ref] = frozenset()
    leaving: frozenset[Ref] = frozenset()
    """The workloads, and the companions that nothing else on the source uses."""
    shared: frozenset[Ref] = frozenset()
    """Companions that the target needs and the source keeps."""
    deliveries: tuple[Delivery, ...] = ()
    """The source's deliveries that hold any of these."""
    stage: Stage = "both"
    kept: tuple[Ref, ...] = ()
    left_out: tuple[Ref, ...] = ()
    """Both as on `MoveStep`. `leaving` and `shared` already reflect them."""

    @property
    def homes(self) -> list[Delivery]:
        """The deliveries that hold one of the workloads."""
        return [each for each in self.deliveries if not self.workloads.isdisjoint(each.objects)]

    @property
    def adds(self) -> bool:
        return self.stage != "remove"

    @property
    def removes(self) -> bool:
        return self.stage != "add"

    def swapped(self, value: Any) -> Any:
        """The value as it would read for the target."""
        return swapped(self.config, value, self.source, self.target)

    def built(self, tree: Tree, folder: str) -> Objects:
        return render(tree, folder, self.config.kustomize) if tree.is_dir(folder) else {}

    def parts(self, tree: Tree, cluster: str, sync: Sync) -> list[Feed]:
        """The sources that the cluster gets from the Application or Kustomization with this sync's name."""
        return [each for each in feeds(tree, self.config, cluster) if each.sync and each.sync.ref == sync.ref]

    @property
    def old_syncs(self) -> list[Sync]:
        """The source's syncs that hold anything in the scope."""
        return [each.sync.at(each.folder) for each in self.deliveries if each.sync]


@dataclass(frozen=True)
class MoveEdit:
    tree: Tree
    remarks: tuple[Remark, ...] = ()
    along: frozenset[Ref] = frozenset()
    """Objects outside the scope that the edit moves too, because they share a folder, a group or a policy."""
    copied: frozenset[Ref] = frozenset()
    """Further objects that the edit gives to the target and leaves on the source."""
    placement_objects: frozenset[Ref] = frozenset()
    """The Applications, Kustomizations and policies that the edit adds, changes or removes."""
    other_targets: tuple[str, ...] = ()
    renamed: Mapping[Ref, Ref] = field(default_factory=dict)
    """Each object's name on the target, where the placement knows it."""

    def then(self, later: "MoveEdit") -> "MoveEdit":
        """Both edits, where `later` was made on this one's tree."""
        return MoveEdit(
            later.tree,
            (*self.remarks, *later.remarks),
            self.along | later.along,
            self.copied | later.copied,
            self.placement_objects | later.placement_objects,
            (*self.other_targets, *later.other_targets),
            {**self.renamed, **later.renamed},
        )


@dataclass(frozen=True)
class Relocation:
    """A move that rendering has proved."""

    tree: Tree
    workloads: tuple[tuple[Manifest, Manifest], ...]
    """Every workload that moves, asked for or not: as the source renders it, and as the target will."""
    removed: Objects
    added: Objects
    proof: Proof
    remarks: tuple[Remark, ...] = ()
    other_targets: tuple[str, ...] = ()
    """Further clusters that the scheduler in charge may choose. Each is checked too."""
    changes: tuple[Change, ...] = ()
    """All that the edit changes, on any cluster."""


def is_active(ref: Ref) -> bool:
    """Whether a copy that is left behind would go on running, or taking traffic."""
    return is_workload(ref) or is_route(ref)
