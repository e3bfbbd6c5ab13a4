"""Wording that the views share: titles, commit messages, verdicts, open questions and the next step.

Only `title` and `commit_message` give escaped text.
"""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Literal

from evenkeel.model.config.review import CONFIRMATIONS
from evenkeel.model.decision import Decision, ProposalStatus, Question
from evenkeel.model.wording import listed
from evenkeel.proposals.text import escape
from evenkeel.proposals.text.document import Badge

MAX_TITLE = 200
Form = Literal["terminal", "forge", "page", "report"]
"""Where it is read. A command is a flag in a terminal and a comment on a forge. A report takes none."""
PROCEED = Badge("✅", "Proceed", "green")
PARTIAL = Badge("⚠️", "Proceed, in part", "yellow")
NOTHING = Badge("✅", "Nothing to do", "green")
NOTHING_YET = Badge("⚠️", "Nothing to do yet", "yellow")
BLOCKED = Badge("⛔", "Blocked", "red")
ASKING = Badge("❓", "Needs input", "yellow")
_STATES = {
    "queued": Badge("⏳", "Queued", "neutral"),
    "merged": Badge("⏳", "Merged", "neutral"),
    "completed": Badge("✅", "Completed", "green"),
    "failed": Badge("⛔", "Failed", "red"),
    "canceled": Badge("🚫", "Canceled", "neutral"),
    "rolled_back": Badge("↩️", "Rolled back", "neutral"),
    "aborted": Badge("🚫", "Aborted", "neutral"),
    "closed": Badge("🚫", "Closed", "neutral"),
}
_MAX_IDS = 8
MAX_NAMED = 8


def is_failover(decision: Decision) -> bool:
    return decision.plan is not None and decision.plan.objective == "failover"


def headline(decision: Decision) -> str:
    """What the decision changes, in one line; empty where it changes nothing."""
    if decision.headline and is_failover(decision):
        return f"Failover: {decision.headline}"
    return decision.headline[:1].upper() + decision.headline[1:]


def reds(decision: Decision) -> list[str]:
    """Each after its rule, as a question is after its id."""
    rules = {each.text: f"`{each.rule}` " for each in decision.reds}
    return [rules.get(text, "") + text for text in decision.blockers]


def title(decision: Decision) -> str:
    text = escape.plain(headline(decision) or "Rebalance the fleet")
    return text if len(text) <= MAX_TITLE else text[: MAX_TITLE - 1] + "…"


def commit_message(decision: Decision) -> str:
    """Users' text never starts a line, so git cannot take it for a trailer."""
    facts = [
        *(proof.summary for proof in decision.proofs),
        *(f"Accepted {question.id}: {question.text}" for question in decision.accepted),
    ]

    def wrapped(start: str, text: str) -> str:
        return textwrap.fill(escape.plain(text), 72, initial_indent=start, subsequent_indent="  ")

    items = "\n".join(wrapped("- ", fact[:500]) for fact in facts)
    return (
        "\n\n".join(filter(None, (title(decision), wrapped("Why: ", decision.rationale[:2000]), items)))
        + "\n"
    )


def verdict_of_state(state: str, *, partial: bool = False, asking: bool = False) -> Badge:
    """`asking` is for a proposal that only open questions hold."""
    if state == "open":
        return PARTIAL if partial else PROCEED
    if state == "held":
        return ASKING if asking else BLOCKED
    if partial and state in ("queued", "merged", "completed"):
        return Badge("⚠️", f"{_STATES[state].word}, in part", "yellow")
    return _STATES[state]


def verdict_of(decision: Decision) -> Badge:
    """A refusal comes first, and then what has become of the proposal."""
    if decision.decision in ("blocked", "needs_input"):
        return BLOCKED if decision.decision == "blocked" else ASKING
    own, partial = own_status(decision), is_partial(decision)
    if own and own.state in _STATES:
        return verdict_of_state(own.state, partial=partial)
    if decision.decision == "proceed":
        return PARTIAL if partial else PROCEED
    return NOTHING_YET if partial else NOTHING


def is_partial(decision: Decision) -> bool:
    """Whether its plan leaves the objective unmet, or not known to be met."""
    return decision.plan is not None and not decision.plan.complete


def own_status(decision: Decision) -> ProposalStatus | None:
    """The latest status of the proposal that the decision is about."""
    return next((each for each in reversed(decision.proposals) if each.branch == decision.branch), None)


def next_step(
    state: str | None, questions: Sequence[str], form: Form, branch: str | None = None, *, local: bool = False
) -> str:
    """`state` is None where no proposal exists. `questions` are the ids of those whose answer would help."""
    ids = questions if len(questions) <= _MAX_IDS else ["ID"]
    flags = " ".join(f"--accept {each}" for each in ids)
    do = "Comment" if form == "forge" else "Run"

    def command(verb: str) -> str:
        typed = f"evenkeel {verb} {branch}{' --local' * local}"
        if verb == "accept":
            typed = f"{typed.replace(verb, 'recheck', 1)} {flags}"
            verb = " ".join([verb, *ids])
        return f"`/evenkeel {verb}`" if form == "forge" else f"`{typed}`"

    if form == "report":
        return ""
    match state:
        case None if questions and form != "forge":
            return f"To answer the open questions with yes, run it again with `{flags}`."
        case None | "held" if questions:
            return f"To answer the open questions with yes, {do.lower()} {command('accept')}."
        case "held":
            return f"{do} {command('recheck')} once that is mended, or {command('abort')} to close it."
        case "open":
            return (
                f"{do} {command('approve')} to check again and merge, or {command('abort')} to close it. "
                + (f"To move more, first {command('accept')}. " if questions else "")
                + (f"After the merge, {command('rollback')} undoes it." if form == "forge" else "")
            ).strip()
    return ""


def question_lines(questions: Iterable[Question], *, advise: bool = False) -> Iterator[str]:
    """What several questions of a rule say alike is said once. `advise` adds how to answer them for good."""
    groups: dict[str, list[Question]] = {}
    for question in questions:
        groups.setdefault(question.rule, []).append(question)
    for group in groups.values():
        sentences = [re.split(r"(?<=[.?]) ", each.text) for each in group]
        shared = list(
            takewhile(lambda alike: len(set(alike)) == 1, zip(*map(reversed, sentences), strict=False))
        )
        if len(group) > 1 and shared:
            yield " ".join(alike[0] for alike in reversed(shared))
            for each, own in zip(group, sentences, strict=True):
                yield f"  `{each.id}` {' '.join(own[: -len(shared)]) or listed(each.workloads)}"
        else:
            yield from (f"`{each.id}` {each.text}" for each in group)
        if advise and (entry := _standing_answer(group)):
            yield from ("  To answer for good, add this to `review.answers`:", f"  `- {entry}`")


def _standing_answer(group: Sequence[Question]) -> str:
    """An entry for `review.answers` that covers the group, in flow style. Empty where none is allowed."""
    if group[0].rule in CONFIRMATIONS:
        return ""
    scope = {}
    if all(each.workloads for each in group):
        refs = {ref for each in group for ref in each.workloads}
        scope["workloads"] = {
            f"{ref.namespace}/{ref.name if len(refs) <= MAX_NAMED else '*'}" for ref in refs
        }
    if all(each.clusters for each in group):
        scope["from"] = {each.clusters[0] for each in group if len(each.clusters) == 2}
        scope["to"] = {each.clusters[-1] for each in group}
    fields = "".join(f"{key}: {json.dumps(sorted(names))}, " for key, names in scope.items() if names)
    return f"{{rule: {group[0].rule}, {fields}reason: WHY}}"
