"""What a kind of step provides. The life cycle of a proposal knows steps only through this.

A kind is a subclass of `model.steps.Step`, and a `StepKind` named `KIND` in a module that the registry lists.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.change import StepIntent
from evenkeel.model.cluster import ClusterState
from evenkeel.model.decision import Evidence, Proof
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Ref
from evenkeel.model.steps import Step, TransferStep
from evenkeel.model.wording import few
from evenkeel.proof.prove import RenderDiff
from evenkeel.reports.reader import Report
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.merge import Merge
from evenkeel.steps.registry import kind_of

S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class Undo:
    """How to take back a merged step."""

    revert: bool = True
    """Whether reverting the commit does it. If not, or if the revert conflicts, `steps` do."""
    steps: tuple[Step, ...] = ()
    restore: Callable[[Tree], Tree] | None = None
    """Makes the edit from git history, where `steps` cannot make it from today's tree."""
    wait: str = ""
    """Why nothing can be done yet. The other fields then do not count."""


@dataclass(frozen=True)
class Deadline:
    """A merged step fails if it is not done after `timeout`, in `states` that were read after that time."""

    timeout: timedelta
    states: Sequence[ClusterState | None]


def require_configured(step: Step, configured: Iterable[str]) -> None:
    if gone := set(step.cluster_names).difference(configured):
        raise Refusal(f"{', '.join(sorted(gone))} is no longer in the config.")


def cluster_deadline(ws: Workspace, step: Step) -> Deadline:
    require_configured(step, ws.config.clusters)
    names = [name for name in step.cluster_names if name != step.lost_cluster]
    states = ws.clusters(names).states
    return Deadline(ws.config.review.verify_timeout, [states.get(name) for name in names])


@dataclass(frozen=True, kw_only=True)
class StepKind(Generic[S]):
    step_type: type[S]
    edit: Callable[[Workspace, Tree, S], tuple[Tree, Proof]]
    """Make the edit, and prove that it does what the step intends. Raises `Refusal`."""
    intent: Callable[[Workspace, S, RenderDiff], StepIntent]
    """State which changes it needs and allows of an edit, which may be a revert or a person's own."""
    draft: Callable[[Workspace, Draft, S], Draft]
    """Add the step to a draft: its edit, its proof and its checks. A refusal becomes a blocker."""
    observe: Callable[[Workspace, S, Merge], Progress]
    """Say whether the merged step is done. What cannot be read is never done."""
    undo: Callable[[Workspace, S, Merge], Undo]
    """Give the way back."""
    describe: Callable[[Sequence[S], Evidence], str]
    """This kind's part of a title, in lower case."""

    deadline: Callable[[Workspace, S], Deadline] = cluster_deadline
    """Raises `Refusal` if the step's clusters have left the config."""
    adopt: Callable[[Workspace, Draft, S, RenderDiff], tuple[Draft, StepChanges]] = (
        lambda ws, draft, step, diff: (draft, StepChanges())
    )
    """For an edit that is already made: say what the changes alone do not show, such as which copies pair."""
    preview: Callable[[Workspace, Draft, S], Draft] = lambda ws, draft, step: kind_of(step).draft(
        ws, draft, step
    )
    """Like `draft`, for a planner: a kind may leave out the edit, and check what it expects of it."""
    reserves: Callable[[Workspace, Tree, S], StepChanges | None] | None = None
    """What it will do once it is merged, for which other proposals must leave room."""
    first_stage: Callable[[Workspace, Draft, S], Draft] = lambda ws, draft, step: draft
    """In a draft of the whole step, replace it with its first stage. The tree is edited afterwards."""
    next_stage: Callable[[S, bool], Step | None] = lambda step, is_first: None
    """What continues a stage once it is done. It may be of another kind, and has the same ids."""
    follow_up: Callable[[Workspace, S], Sequence[Step]] = lambda ws, step: ()
    """New steps that are due once this one is done, such as the next batch."""
    needs_a_person: bool = False
    """No policy merges it unattended."""
    needs_report: type[Report] | None = None
    """The report without which a plan would not find the step again."""


def names_in_title(workloads: Iterable[Ref], noun: str = "workload") -> str:
    return few([f"{ref.namespace}/{ref.name}".lstrip("/") for ref in workloads], noun)


def clusters_in_title(names: Iterable[str]) -> str:
    return few(sorted(set(names)), "cluster")


def transfer_title(verb: str, what: str, steps: Sequence[TransferStep]) -> str:
    source = clusters_in_title(step.source for step in steps)
    target = clusters_in_title(step.target for step in steps)
    if all(step.stage == "add" for step in steps):
        return f"add {what} to {target}"
    if all(step.stage == "remove" for step in steps):
        return f"remove {what} from {source}"
    return f"{verb} {what} from {source} to {target}"
