"""Draws a document as Markdown, within a forge's size limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evenkeel.model.decision import Decision
from evenkeel.proposals.text.document import Cell, Section, Share, View
from evenkeel.proposals.text.escape import fenced, indented, inline
from evenkeel.proposals.text.view import view_of

MAX_LENGTH = 60000
_SIZES = ((300, 2000), (100, 600), (40, 600), (20, 300), (5, 200), (1, 100))


def body(decision: Decision, *, local: bool = False, limit: int = MAX_LENGTH, commands: bool = True) -> str:
    """`commands` offers the next step: as a comment or, if `local`, as a command line."""
    return draw(view_of(decision, "report" if not commands else "terminal" if local else "forge"), limit)


def reply(decision: Decision) -> str:
    """The answer to a comment: the verdict and its reasons. The evidence is on the pull request."""
    return draw(view_of(decision, "forge", brief=True))


def draw(document: View, limit: int = MAX_LENGTH) -> str:
    top = heading(document)
    return f"{top}\n\n{evidence(document, limit - len(top) - 3)}".rstrip() + "\n"


def heading(document: View) -> str:
    """The verdict and the next step, which are never left out."""
    title = inline(replace(document, headline=document.headline[:300]).title)
    return _paragraphs(f"## {document.verdict.mark} {title}", inline(document.next_step))


def evidence(document: View, limit: int) -> str:
    """Lists and sentences are shortened until it fits."""
    for items, characters in _SIZES:
        if len(text := _paragraphs(*_Drawing(items, characters).blocks(document))) <= limit:
            return text
    return "The evidence is too long to show here."


@dataclass(frozen=True)
class _Drawing:
    """With at most `items` entries of a list, and `characters` of a sentence."""

    items: int
    characters: int

    def blocks(self, document: View) -> Iterator[str]:
        yield self.text(document.summary)
        most = self.items + 20
        for section in document.shown[:most]:
            content = _paragraphs(self.bullets(section), self.table(section), self.diff(section))
            title = self.text(section.heading)
            if section.folded:
                yield f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
            else:
                yield f"**{title}**\n\n{content}" if title else content
        yield _more(document.shown, most, "sections")

    def cut(self, text: str) -> str:
        return text if len(text) <= self.characters else text[: self.characters] + "…"

    def text(self, text: str) -> str:
        return inline(self.cut(text))

    def bullets(self, section: Section) -> str:
        if len(section.lines) == 1 and not section.heading:
            return self.text(section.lines[0])
        lines = [f"{'  ' * each.startswith('  ')}- {self.text(each)}" for each in section.lines[: self.items]]
        return "\n".join([*lines, "", _more(section.lines, self.items, "lines")]).strip()

    def table(self, section: Section) -> str:
        cells = [[*map(self.cell, each)] for each in section.rows[: self.items]]
        rows = [[*map(self.text, section.columns)], ["---"] * len(section.columns), *cells] if cells else []
        lines = (f"| {' | '.join(each)} |" for each in rows)
        return "\n".join([*lines, "", _more(section.rows, self.items, "rows")]).strip()

    def cell(self, cell: Cell) -> str:
        lines = cell[: self.items]
        return "<br>".join(
            f"`{each.bar}` {each}" if isinstance(each, Share) else self.text(str(each)) for each in lines
        )

    def diff(self, section: Section) -> str:
        most = self.items * 5
        lines = "\n".join(indented(self.cut(each.expandtabs())) for each in section.diff[:most])
        return f"{fenced(lines, 'diff')}\n\n{_more(section.diff, most, 'lines')}".strip() if lines else ""


def _more(entries: Sequence[object], shown: int, noun: str) -> str:
    return f"… and {len(entries) - shown} more {noun}, which do not fit here." if len(entries) > shown else ""


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
