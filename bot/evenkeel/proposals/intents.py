"""Who asked for what, when two runs ask for the same thing, and what their branch is called."""

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from evenkeel.model.decision import Decision
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.model.verdict import stable_id
from evenkeel.proposals.record import BRANCH_PREFIX, Intent

Answers = Mapping[str, str]
"""Who accepted each question, by its id."""


def same(one: Intent, other: Intent) -> bool:
    """A move keeps its proposal when its target changes, and a plan when its moves do."""
    if _key(one) != _key(other):
        return False
    pairs = zip(_workloads(one), _workloads(other), strict=True)
    return all(not kind or not other_kind or kind == other_kind for (*_, kind), (*_, other_kind) in pairs)


def branch_for(intent: Intent, taken: Collection[str]) -> str:
    """Runs that race choose the same name, so that only one of them gets to push it."""
    words = "-".join(re.findall(r"[a-z0-9]+", describe(intent).lower()))[:50].strip("-")
    stem = BRANCH_PREFIX + stable_id(words, *_key(intent))[:-2]
    names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
    return next(name for name in names if name not in taken)


def describe(intent: Intent) -> str:
    request = intent.request
    if isinstance(request, MoveRequest):
        names = ", ".join(f"{namespace}/{name}" for namespace, name, _ in _workloads(intent))
        asked = f"{'copy' if request.is_copy else 'move'} {names} from {request.source}"
    elif isinstance(request, PlanRequest):
        asked = f"policy {request.policy}" if request.policy else f"plan {request.objective}"
        asked += f" for {intent.part}" if intent.part else ""
    else:
        asked = f"migrate {request.source} to {request.target}"
    opening = {"request": "", "stage": "finish ", "batch": "continue ", "rollback": "roll back "}
    return opening[intent.kind] + asked


def title(intent: Intent) -> str:
    """Longer than `describe`, which branches are named after and so cannot change."""
    request = intent.request
    if isinstance(request, MoveRequest) and (place := request.target or request.pool):
        return f"{describe(intent)} to {place}"
    if isinstance(request, PlanRequest) and request.clusters:
        return f"{describe(intent)} of {', '.join(request.clusters)}"
    return describe(intent)


def _key(intent: Intent) -> tuple[object, ...]:
    request = intent.request
    if intent.parent:
        return intent.kind, intent.parent
    if isinstance(request, MoveRequest):
        names = [workload[:2] for workload in _workloads(intent)]
        return (request.kind, request.source, names, *([request.target] if request.is_copy else []))
    if isinstance(request, PlanRequest):
        # Leaving out defaults keeps the key when a later release adds a field.
        asked = request.policy or request.model_dump_json(exclude_defaults=True)
        return request.kind, asked, *filter(None, [intent.part])
    return request.kind, request.source, request.target


def _workloads(intent: Intent) -> list[tuple[str, str, str]]:
    """Namespace, name, and the kind where it was typed."""
    names = intent.request.workloads if isinstance(intent.request, MoveRequest) else ()
    typed = (name.strip().lower().split("/") for name in names)
    return sorted({(parts[0], parts[-1], "".join(parts[1:-1])) for parts in typed})


@dataclass(frozen=True)
class Submission:
    """An intent, with who asked for it and what has been answered."""

    intent: Intent
    answers: Answers = field(default_factory=dict)
    requester: str | None = None
    reported: bool = False

    def used_in(self, decision: Decision) -> dict[str, str]:
        """Who answered each question. A standing answer is not stored, so that the config can end it."""
        given = (each.id for each in decision.accepted if not each.standing_answer)
        # A workload that a plan leaves out may need several answers, or move in a later wave.
        is_plan = isinstance(self.intent.request, PlanRequest) and not self.intent.parent
        used = {question: self.answers.get(question, "") for question in given}
        return {**self.answers, **used} if is_plan else used


@dataclass(frozen=True)
class Invocation:
    """A command about one proposal."""

    verb: str
    actor: str | None = None
    """Defaults to the owner of the token."""
    accepted: tuple[str, ...] = ()
    moves: tuple[str, ...] = ()
    commit: str | None = None
    """The commit that was reviewed."""
    comment_id: int | None = None
    dry_run: bool = False

    @property
    def answers(self) -> dict[str, str]:
        return dict.fromkeys(self.accepted, self.actor or "")
