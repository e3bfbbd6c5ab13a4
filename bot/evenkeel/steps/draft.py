"""A proposal in the making: the edited tree, the steps behind it, and the evidence. It writes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evenkeel.checks.decided import Decided
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.generated import generated_edits
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster import Graph
from evenkeel.graph.transition import Handover, Transition, Twins
from evenkeel.model.cache import Cache
from evenkeel.model.change import Change, Place
from evenkeel.model.config.review import CONFIRMATIONS, StandingAnswer
from evenkeel.model.decision import Blocker, Decision, Evidence, Question
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Ledger
from evenkeel.model.objects import Ref
from evenkeel.model.plan import PlanSummary
from evenkeel.model.steps import Stage, Step
from evenkeel.model.verdict import Remark
from evenkeel.planning.context import PlanSpec
from evenkeel.planning.policies import Allowance
from evenkeel.steps.merge import Merge
from evenkeel.steps.registry import kind_of, kinds


@dataclass(frozen=True)
class StepChanges:
    """What one or more steps do to the clusters."""

    changes: Sequence[Change] = ()
    edited: Tree | None = None
    """None where the changes are predicted and no edit was made. That is good for choosing, not for a PR."""
    twins: Mapping[Twins, Step] = field(default_factory=dict)
    """The copies between which each step hands pods over. In place, both are the same."""
    first: str = ""
    """The cluster whose changes take effect before the others', where they are merged in stages."""
    later: Sequence[Change] = ()
    """Predicted changes of a stage that is still to be proposed, so that none begins that cannot end."""
    idle: frozenset[Place] = frozenset()
    """Entrances whose traffic is shifted away before their pods stop."""
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @classmethod
    def in_place(cls, step: Step, changes: Sequence[Change] = ()) -> "StepChanges":
        """For a step whose workloads stay on their cluster. `changes` are those that it predicts."""
        return cls(changes, twins={(place, place): step for place in step.subjects})

    def __add__(self, more: "StepChanges") -> "StepChanges":
        twins, later = {**self.twins, **more.twins}, (*self.later, *more.later)
        return replace(self, twins=twins, later=later, idle=self.idle | more.idle)


@dataclass(frozen=True)
class Draft:
    base: Tree
    tree: Tree
    accepted: frozenset[str] = frozenset()
    """Ids of the questions that a person answered."""
    ledger: Ledger = field(default_factory=Ledger)
    steps: tuple[Step, ...] = ()
    transitions: tuple[Transition, ...] = ()
    """What its steps do to the clusters, in turn."""
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    """The clusters as those transitions leave them."""
    evidence: Evidence = field(default_factory=Evidence)
    previous: Merge | None = None
    """The stage that this draft continues."""
    staged: bool = False
    """Its steps will be cut into stages, or are later stages."""
    staged_if_needed: bool = False
    """Only those steps will be that one commit could harm."""
    accepts_gap: bool = False
    """One commit was asked for."""
    changed_since: frozenset[Decided] = frozenset()
    """What later commits have changed, of what a rollback takes back."""
    standing_answers: Sequence[StandingAnswer] = ()
    cache: Cache = field(default_factory=Cache, repr=False, compare=False)
    """For what follows from the base and the ledger. Drafts that are made from this one share it."""

    @classmethod
    def on(cls, base: Tree, accepted: Iterable[str] = (), ledger: Ledger | None = None) -> "Draft":
        return cls(base, base, frozenset(accepted), ledger or Ledger())

    @property
    def decision(self) -> Decision:
        """A revert may have no step, and a step may need no edit: the tree says whether there is work."""
        parts = [
            kind.describe(steps, self.evidence)
            for kind in (kinds().values() if self.steps else ())
            if (steps := [step for step in self.steps if kind_of(step) is kind])
        ]
        has_work = bool(self.tree.changes_since(self.base))
        evidence = self.evidence + Evidence(risks=generated_edits(self.base, self.tree))
        return evidence.decision(has_work=has_work, headline="; ".join(filter(None, parts)))

    @property
    def along(self) -> dict[str, tuple[Ref, ...]]:
        """The workloads that each step takes unasked, by its first id. They are listed after its own."""
        first_ids = {move: step.ids[0] for step in self.steps for move in step.ids}
        taken: dict[str, tuple[Ref, ...]] = {}
        owner = ""
        for move in self.evidence.moves:
            owner = first_ids.get(move.id, owner)
            if move.id not in first_ids:
                taken[owner] = (*taken.get(owner, ()), move.workload)
        return taken

    @property
    def handovers(self) -> list[Handover]:
        return [each for transition in self.transitions for each in transition.handovers]

    def is_in_stages(self, step: Step) -> bool:
        """Whether the step was judged as one whose pods stop and start in different stages."""
        own = (each for each in self.handovers if (each.source.name, each.ref) in step.subjects)
        return self.staged or any(each.stop and each.may_pause != each.may_overlap for each in own)

    def objections_since(self, earlier: "Draft") -> Evidence:
        return self.evidence.objections_since(earlier.evidence)

    def reasons_since(self, earlier: "Draft") -> str:
        """The new blockers, or else the new questions with their ids. Empty if there are none."""
        new = self.objections_since(earlier)
        asked = [f"{each.text} (To go ahead: --accept {each.id})" for each in new.questions]
        return " ".join([each.text for each in new.blockers] or asked)

    def adding(self, more: Evidence) -> "Draft":
        return replace(self, evidence=self.evidence + more)

    def with_rationale(self, *sentences: str) -> "Draft":
        """Continue the rationale."""
        return self.adding(Evidence(rationale=" ".join(filter(None, sentences))))

    def blocked(self, rule: str, *texts: str) -> "Draft":
        return self.adding(Evidence(blockers=[Blocker(rule, text) for text in texts]))

    def refusing(self, step: Step, reason: Refusal | str) -> "Draft":
        """The draft with the step, blocked because its edit cannot be made."""
        return self.blocked("edit-refused", str(reason)).with_step(step)

    def held(self, spec: PlanSpec, allowed: Allowance) -> "Draft":
        """The draft of a policy that may start nothing now, with the reason."""
        plan = PlanSummary(objective=spec.objective, policy=spec.policy, complete=False)
        draft = self.adding(Evidence(rationale=allowed.hold, plan=plan))
        return draft.blocked("policy-halted", allowed.hold) if allowed.halted else draft

    def receiving_on(self, ws: Workspace, cluster: str) -> "Draft":
        """The draft, blocked if the cluster is cordoned and so may receive nothing."""
        return self.blocked("cordoned", *filter(None, [self.ledger.cordon(ws.config, cluster)]))

    def with_edit(self, step: Step, tree: Tree) -> "Draft":
        return replace(self.with_step(step), tree=tree)

    def with_step(self, step: Step) -> "Draft":
        return replace(self, steps=(*self.steps, step))

    def restaged(self, whole: Step, stage: Step, shown: Stage) -> "Draft":
        """The draft with `stage` in place of `whole`, and that step's moves shown as half a move."""
        ids = whole.including(self.along.get(whole.ids[0], ())).ids
        moves = (
            each.model_copy(update={"stage": shown} if each.id in ids else {}) for each in self.evidence.moves
        )
        steps = tuple(stage if step.ids == whole.ids else step for step in self.steps)
        return replace(self, steps=steps, evidence=replace(self.evidence, moves=tuple(moves)))

    def with_remarks(self, remarks: Iterable[Remark], *scope: object, about: Sequence[Ref] = ()) -> "Draft":
        """File remarks as blockers, questions, risks and notes.

        `scope` is the object and the clusters that a question's id is made from. `about` names its workloads
        where the scope does not.
        """
        found = list(remarks)
        workloads = tuple(about) or tuple(each for each in scope if isinstance(each, Ref))
        clusters = tuple(each for each in scope if isinstance(each, str))
        asked, answered = [], []
        for each in (each for each in found if each.level == "unknown"):
            question = Question(
                id=each.question_id(*scope), text=each.text, workloads=workloads, clusters=clusters
            )
            # An id is made from its facts, so the same id for a drain the other way means that they hold.
            who = self.ledger.drain_answers.get(each.question_id(*scope[:-2], *reversed(scope[-2:])))
            if who and each.rule not in CONFIRMATIONS:
                reason = f"{who} accepted this for the drain."
                answered.append(question.model_copy(update={"standing_answer": reason}))
            else:
                asked.append(question)
        blockers = [Blocker(each.rule, each.text) for each in found if each.level == "red"]
        risks, notes = ([each.text for each in found if each.level == level] for level in ("risk", "note"))
        return self.asking(*asked).adding(
            Evidence(accepted=answered, blockers=blockers, risks=risks, notes=notes)
        )

    def asking(self, *questions: Question) -> "Draft":
        """File each question as open, or as answered by a person or by the config."""
        still_open, accepted = [], []
        for each in questions:
            standing = (
                one for one in self.standing_answers if one.covers(each.rule, each.workloads, each.clusters)
            )
            if each.id in self.accepted:
                accepted.append(each)
            elif answer := next(standing, None):
                accepted.append(each.model_copy(update={"standing_answer": answer.reason}))
            else:
                still_open.append(each)
        return self.adding(Evidence(questions=still_open, accepted=accepted)) if questions else self
