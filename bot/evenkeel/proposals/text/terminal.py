"""Draws a document as text, for a terminal or a log."""

import re
from collections.abc import Iterator

from evenkeel.model.decision import Decision
from evenkeel.proposals.text.document import Cell, Section, Share
from evenkeel.proposals.text.escape import indented
from evenkeel.proposals.text.view import view_of

MAX_LISTED = 40
_WIDTH = 120
_STYLES = {"green": "1;32", "yellow": "1;33", "red": "1;31", "neutral": "1", "+": "32", "-": "31", "@": "36"}


def summary(decision: Decision, *, brief: bool = False, colour: bool = False) -> str:
    """Nothing can be folded here. The next step comes last, where the prompt returns."""

    def styled(text: str, style: str = "neutral") -> str:
        shown = indented(text)
        return f"\x1b[{_STYLES[style]}m{shown}\x1b[0m" if colour and shown and style in _STYLES else shown

    def block(section: Section) -> Iterator[str]:
        lines = [*map(_bare, section.lines[:MAX_LISTED]), *_table(section)]
        if (more := max(len(section.lines), len(section.rows)) - MAX_LISTED) > 0:
            lines.append(f"… and {more} more; --output json has all")
        yield from filter(None, [styled(section.heading)])
        yield from (indented("  " * bool(section.heading) + line) for line in lines)
        yield from (styled(line.expandtabs(), line[:1]) for line in section.diff)

    view = view_of(decision, "terminal", brief=brief)
    top = [styled(view.title, view.verdict.tone), *filter(None, [indented(view.summary)])]
    blocks = [top, *([*block(each)] for each in view.sections if each.size), [styled(view.next_step)]]
    return "\n\n".join("\n".join(lines) for lines in blocks if any(lines)) + "\n"


def _bare(line: str) -> str:
    """A line that is all code is there to be copied."""
    return re.sub(r"^( *)`([^`]*)`$", r"\1\2", line)


def _table(section: Section) -> Iterator[str]:
    """In columns where that fits, and else one row below the other."""
    rows = [[_cell(cell) for cell in each] for each in section.rows[:MAX_LISTED]]
    widths = [max(map(len, column)) for column in zip(section.columns, *rows, strict=True)]
    if rows and sum(widths) < _WIDTH and all(len(cell) < 2 for each in section.rows for cell in each):
        for each in (section.columns, *rows):
            yield "  ".join(cell.ljust(width) for cell, width in zip(each, widths, strict=True))
        return
    for first, *others in section.rows[:MAX_LISTED]:
        yield _cell(first)
        for title, cell in zip(section.columns[1:], others, strict=True):
            yield f"  {title}{'' if title.endswith('?') else ':'} {_cell(cell[:1])}"
            yield from (f"    {_cell([line])}" for line in cell[1:])


def _cell(cell: Cell) -> str:
    return "  ".join(
        f"{line.bar} {line}" if isinstance(line, Share) else _bare(getattr(line, "word", str(line)))
        for line in cell
    )
