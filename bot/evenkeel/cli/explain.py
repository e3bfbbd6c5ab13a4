"""`explain`, and the rules reference that it prints from each package's `rules.yaml`."""

import re
from pathlib import Path
from textwrap import fill
from typing import Annotated

from evenkeel.cli.options import argument
from evenkeel.model.base import Frozen
from evenkeel.model.documents import parse_settings, read_text
from evenkeel.model.errors import BadInput, nearest

PACKAGE = Path(__file__).parents[1]


class RuleEntry(Frozen):
    """When a rule gives each result."""

    red: str = ""
    question: str = ""
    risk: str = ""
    more: str = ""
    """How it judges, or what to do about it."""

    @property
    def paragraphs(self) -> list[str]:
        results = {"Red": self.red, "Question": self.question, "Risk": self.risk}
        said = [f"{result}: {when}" for result, when in results.items() if when]
        return said + self.more.splitlines()


class RuleTopic(Frozen):
    title: str
    about: str
    """What holds for all of its rules."""
    rules: dict[str, RuleEntry]


def rule_topics() -> dict[Path, RuleTopic]:
    files = sorted(PACKAGE.rglob("rules.yaml"))
    return {file: parse_settings(RuleTopic, read_text(file), str(file)) for file in files}


def rule_entries() -> dict[str, RuleEntry]:
    return {name: entry for topic in rule_topics().values() for name, entry in topic.rules.items()}


def explain(rules: Annotated[list[str], argument("RULE", "A rule, or a question's id.")]) -> None:
    """Print a rule's entry in the rules reference."""
    entries = rule_entries()
    names = dict.fromkeys(re.sub(r"-[0-9a-f]{8}$", "", each) for each in rules)
    for name in (name for name in names if name not in entries):
        raise BadInput(f"There is no rule {name[:60]!r}.{nearest(name, entries)}")
    for name in names:
        print(name)
        for paragraph in entries[name].paragraphs:
            print(fill(paragraph, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
