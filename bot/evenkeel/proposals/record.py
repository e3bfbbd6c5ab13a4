"""What is stored about a proposal, so that any later run can carry it on. Fields are added, never renamed.

Nothing here is signed. Whoever reads a record checks it against the repo before acting on it.
"""

import base64
import logging
import operator
import re
import zlib
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeVar

from pydantic import AwareDatetime, ConfigDict, Field

from evenkeel.model.base import Frozen, Subject
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import Load, PlanRequest, Request
from evenkeel.model.steps import Step
from evenkeel.steps.registry import kinds

BRANCH_PREFIX = "evenkeel/"
MAX_QUESTIONS = 100
MAX_SENTENCE = 400
WHOLE_CLUSTER = ("drain", "failover", "restore")
"""The objectives that want every workload in their scope moved."""

State = Literal[
    "open", "held", "queued", "merged", "completed", "failed", "canceled", "rolled_back", "aborted", "closed"
]
IntentKind = Literal["request", "stage", "batch", "rollback"]
MoveStatus = Literal["waiting", "completed", "skipped", "failed", "canceled", "rolled_back"]
ObjectId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
ProposalId = Annotated[str, Field(pattern=r"^proposal-[0-9a-f]{8}$")]


if TYPE_CHECKING:
    StoredStep = Step
else:
    StoredStep = Annotated[reduce(operator.or_, kinds()), Field(discriminator="kind")]
log = logging.getLogger(__name__)
MAX_PACKED = 40_000
MAX_UNPACKED = 2**20
TRAILER = "Evenkeel-Record:"
# A squashed commit may indent the messages that it gathers.
_TRAILER = re.compile(rf"^[ \t]{{0,8}}{TRAILER} ([A-Za-z0-9+/=]+)[ \t\r]*$", re.MULTILINE)
_MARKER = "<!-- evenkeel:record "
Kept = TypeVar("Kept", bound="Stored")


class Stored(Frozen):
    # The CLI, the Action and the App may be of different releases.
    model_config = ConfigDict(extra="ignore")


class Intent(Stored):
    """Why a proposal exists. At most one is open for each intent."""

    kind: IntentKind = "request"
    request: Request
    """What was first asked for. Second stages, later batches and rollbacks inherit it."""
    parent: ProposalId | None = None
    """The proposal that this one continues or undoes."""
    moves: tuple[str, ...] = ()
    """Ids of the parent's moves that it concerns."""
    part: str = Field("", exclude_if=operator.not_)
    """The namespace or the owners, where `review.split_by` has split the wave."""

    @property
    def policy(self) -> str | None:
        return self.request.policy if isinstance(self.request, PlanRequest) else None


class Record(Stored):
    """The trailer of a proposal's commit."""

    format: Literal["evenkeel.record/v1"] = Field("evenkeel.record/v1", alias="schema")
    id: ProposalId
    branch: str = Field(pattern=r"^evenkeel/[a-z0-9-]{1,100}$")
    base_branch: str
    base: ObjectId
    tree: ObjectId
    """With `base`, it tells evenkeel's own commit from one that a person amended."""
    title: str
    intent: Intent
    steps: tuple[StoredStep, ...]
    along: dict[str, tuple[Subject, ...]] = Field(default_factory=dict)
    """Workloads that a step takes along unasked, by the step's first id."""
    arrivals: dict[str, Subject] = Field(default_factory=dict)
    """Each workload's name on its target, by move id."""
    answers: dict[str, str] = Field(default_factory=dict)
    """Who accepted each question, by its id."""
    requester: str | None = None
    objective: str | None = None
    reported: bool = False
    """It came from report files, which are not stored."""
    evidence: tuple[str, ...] = ()
    """Digests of the facts that the reviewer was shown."""

    def in_full(self, step: Step) -> Step:
        """The step, naming every workload that it moves."""
        return step.including(self.along.get(step.ids[0], ()))


class OpenQuestion(Stored):
    id: str
    text: str


def open_questions(decision: Decision) -> tuple[OpenQuestion, ...]:
    """Its own and those inside its plan, shortened for storing."""
    asked = decision.open_questions[:MAX_QUESTIONS]
    return tuple(OpenQuestion(id=each.id, text=each.text[:MAX_SENTENCE]) for each in asked)


class Standing(Stored):
    """The part that changes without a new commit."""

    state: State = "open"
    detail: str = ""
    head: ObjectId | None = None
    """The commit that the evidence is about."""
    after_comment: int = 0
    """The newest comment when `head` was published. Only a later one can approve it."""
    since: AwareDatetime | None = None
    """When it was merged or closed."""
    moves: dict[str, MoveStatus] = Field(default_factory=dict)
    seen: dict[str, AwareDatetime] = Field(default_factory=dict, exclude_if=operator.not_)
    """Since when each step has been seen in effect, by its first id."""
    labels: tuple[str, ...] = Field((), exclude_if=operator.not_)
    reviewers: tuple[str, ...] = Field((), exclude_if=operator.not_)
    """With `labels`, those that the forge has been asked for."""
    partial: bool = Field(False, exclude_if=operator.not_)
    """Its plan leaves the objective unmet."""
    asking: bool = Field(False, exclude_if=operator.not_)
    """Only questions hold it."""
    questions: tuple[OpenQuestion, ...] = Field((), exclude_if=operator.not_)
    answers: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    """Those given while it is held. The next commit records them."""

    def showing(self, evidence: Decision) -> Self:
        """With what the heading and the dashboard need to know of the evidence."""
        # A proposal that cannot be planned again is as partial as it was.
        partial = not evidence.plan.complete if evidence.plan else self.partial
        asking, questions = evidence.decision == "needs_input", open_questions(evidence)
        return self.model_copy(update={"partial": partial, "asking": asking, "questions": questions})


class Entry(Stored):
    """Kept at the end of the pull request's body, or under `refs/evenkeel/` without a forge."""

    format: Literal["evenkeel.entry/v1"] = Field("evenkeel.entry/v1", alias="schema")
    record: Record
    standing: Standing


class Waiting(Stored):
    """Something that was asked for, and opened no pull request."""

    intent: Intent
    title: str
    since: AwareDatetime
    blockers: tuple[str, ...] = ()
    questions: tuple[OpenQuestion, ...] = ()
    answers: dict[str, str] = Field(default_factory=dict)
    requester: str | None = None
    reported: bool = False


class Receipt(Stored):
    """What came of a request whose sender gets no reply, such as one sent to the App's routes."""

    at: AwareDatetime
    text: str
    url: str | None = None


class Dashboard(Stored):
    """Kept at the end of the dashboard issue's body."""

    format: Literal["evenkeel.dashboard/v1"] = Field("evenkeel.dashboard/v1", alias="schema")
    waiting: tuple[Waiting, ...] = ()
    loads: tuple[Load, ...] = ()
    coverage: dict[str, float] = Field(default_factory=dict)
    """By cluster, the percent of running pods whose workload the repo declares."""
    read_at: dict[str, AwareDatetime] = Field(default_factory=dict, exclude_if=operator.not_)
    """By cluster, the time of the state that its load is from."""
    outcomes: dict[str, Receipt] = Field(default_factory=dict, exclude_if=operator.not_)
    """By what was asked for, the latest outcome."""
    measured: AwareDatetime | None = None
    """When the load of every cluster was last read."""
    losses: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    """By cluster, what its loss would do."""
    recommendations: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By cluster."""


def pack(stored: Stored) -> str:
    """As one word, which can neither mention anybody nor end the HTML comment that holds it."""
    content = stored.model_dump_json().encode()
    word = base64.b64encode(zlib.compress(content, 9)).decode()
    if len(word) > MAX_PACKED or len(content) > MAX_UNPACKED:
        raise BadInput("The proposal is too large for one pull request to record. Move fewer things at once.")
    return word


def unpack(model: type[Kept], word: str) -> Kept | None:
    """Decodes a packed record. Returns None for anything that is not one of a known version."""
    if len(word) > MAX_PACKED:
        return None
    try:
        return model.model_validate_json(
            zlib.decompressobj().decompress(base64.b64decode(word), MAX_UNPACKED)
        )
    except (ValueError, zlib.error):
        log.warning("Ignoring a record that is damaged, or from a later release of evenkeel.")
        return None


def with_trailer(message: str, record: Record) -> str:
    return f"{message.rstrip()}\n\n{TRAILER} {pack(record)}\n"


def from_trailer(message: str) -> Record | None:
    words = _TRAILER.findall(message)
    return unpack(Record, words[-1]) if words else None


def marker(stored: Stored) -> str:
    return f"{_MARKER}{pack(stored)} -->"


def from_marker(model: type[Kept], body: str) -> Kept | None:
    """The last marker counts: evenkeel writes its own after all other text."""
    _, found, rest = body.rpartition(_MARKER)
    return unpack(model, rest.partition(" -->")[0]) if found else None


def without_marker(body: str) -> str:
    before, found, rest = body.rpartition(_MARKER)
    return (before.rstrip() + rest.partition(" -->")[2]).rstrip() if found else body
