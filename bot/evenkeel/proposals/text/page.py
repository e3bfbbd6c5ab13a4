"""`--output html`: one page that fetches nothing, with load as bars and moves as a flow diagram.

Every plain `str` is escaped; only `Html` goes in as it is.
"""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from evenkeel.model.wording import counted
from evenkeel.proposals.text.document import Cell, Section, Share, View
from evenkeel.proposals.text.escape import indented, printable

_LONGEST_UNBROKEN = 28
_MOST_ROUTES = 25
_LONGEST_LABEL = 28
_ROW, _LEFT, _RIGHT, _WIDTH = 28, 250, 650, 900
_DIFF_LINES = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class Html:
    markup: str
    sort_key: float | None = None
    """As a table's cell, what it is sorted by, if not its text."""


Content = Html | str


def element(tag: str, /, *content: Content, **attributes: object) -> Html:
    """`class_` is `class`, and `stroke_width` is `stroke-width`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(printable(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    inner = "".join(each.markup if isinstance(each, Html) else _text(each, tag) for each in content)
    return Html(f"<{tag}{written}>{inner}</{tag}>")


def _text(text: str, tag: str) -> str:
    """`title` and SVG's `text` can hold no element."""
    code = r"\1" if tag in ("title", "text") else r"<code>\1</code>"
    return re.sub("`([^`]+)`", code, escape(printable(text)))


def number(value: float | None, unit: str = "") -> Html:
    return Html("", -1) if value is None else Html(escape(f"{value:,g}{unit}"), value)


def section(heading: str, *content: Content) -> Html:
    """A section with a heading, or nothing if it has no content."""
    filled = [each for each in content if each not in ("", Html(""))]
    return element("section", element("h2", heading) if heading else "", *filled) if filled else Html("")


def bullets(lines: Iterable[str]) -> Html:
    items = [element("li", line, class_="inner" if line.startswith("  ") else None) for line in lines]
    return element("ul", *items) if items else Html("")


def table(titles: Sequence[str], rows: Iterable[Sequence[Content]]) -> Html:
    def cell(title: str, content: Content) -> Html:
        text = re.sub("<[^>]*>", "", content.markup) if isinstance(content, Html) else content
        style = "short" if len(text) <= _LONGEST_UNBROKEN else None
        key = content.sort_key if isinstance(content, Html) else None
        return element("td", content, class_=style, data_title=title, data_key=key)

    body = [element("tr", *map(cell, titles, row)) for row in rows]
    head = element("tr", *(element("th", element("button", title), scope="col") for title in titles))
    whole = element("table", element("thead", head), element("tbody", *body))
    return element("div", whole, class_="table") if body else Html("")


def page(title: str, summary: str, *sections: Html, tone: str = "neutral") -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    search = '<input type="search" placeholder="Filter the tables" aria-label="Filter the tables">'
    header = element("header", element("h1", title), Html(search), class_=tone)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', f'evenkeel: {title}').markup}\n<style>{style}</style></head>\n"
        f"<body>{header.markup}\n{element('main', element('p', summary), *sections).markup}\n"
        f"<script>{script}</script></body></html>\n"
    )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def bar(percent: float, label: str) -> Html:
    return share_bar(Share(percent, percent), label)


def share_bar(share: Share, label: str = "") -> Html:
    """The part that comes or goes is pale, and a tick marks the limit."""
    low, high = sorted(round(min(100, max(0, each)), 1) for each in (share.before, share.after))
    parts = [
        element("rect", width=100, y=2, height=10, class_="track"),
        element("rect", width=high, y=2, height=10, class_="pale"),
        element("rect", width=low, y=2, height=10),
    ]
    if share.limit is not None:
        parts.append(element("rect", x=min(99, share.limit), width=1.5, height=14, class_="limit"))
    picture = element("svg", *parts, viewBox="0 0 100 14", class_="bar", aria_hidden="true")
    whole = element("span", picture, label or str(share), class_="share" + " over" * share.is_over)
    return Html(whole.markup, share.after)


def flows(moves: Iterable[tuple[str, str]]) -> Html:
    """A diagram of the moves between clusters. The more moves, the thicker the line."""
    routes = Counter(moves)
    if not (drawn := dict(routes.most_common(_MOST_ROUTES))):
        return Html("")
    sources, targets = (list(dict.fromkeys(route[end] for route in sorted(drawn))) for end in (0, 1))
    height, most = _ROW * (max(len(sources), len(targets)) + 1), max(drawn.values())

    def y(names: list[str], name: str) -> int:
        return round(_ROW + (height - _ROW) * (names.index(name) + 0.5) / len(names))

    def label(names: list[str], name: str, end: int) -> Html:
        count = sum(size for route, size in drawn.items() if route[end] == name)
        short = name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}"
        place = {"x": _RIGHT + 8} if end else {"x": _LEFT - 8, "text_anchor": "end"}
        return element("text", f"{short} ({count})", y=y(names, name) + 4, **place)

    middle = (_LEFT + _RIGHT) // 2
    lines = (
        element(
            "path",
            element("title", f"{source} → {target}: {counted(count, 'move')}"),
            d=f"M{_LEFT} {y(sources, source)}C{middle} {y(sources, source)} "
            f"{middle} {y(targets, target)} {_RIGHT} {y(targets, target)}",
            stroke_width=round(2 + 14 * count / max(most, 4)),
        )
        for (source, target), count in drawn.items()
    )
    picture = element(
        "svg",
        element("text", "From", x=_LEFT - 8, y=16, text_anchor="end", class_="title"),
        element("text", "To", x=_RIGHT + 8, y=16, class_="title"),
        *lines,
        *(label(sources, name, 0) for name in sources),
        *(label(targets, name, 1) for name in targets),
        viewBox=f"0 0 {_WIDTH} {height}",
        class_="flows",
        role="img",
        aria_label="Moves between clusters",
    )
    caption = f"The {_MOST_ROUTES} busiest of {len(routes):,} routes. The table has every move."
    return element("figure", picture, element("figcaption", caption) if len(routes) > len(drawn) else "")


def draw(document: View) -> str:
    """A page has room, so nothing is folded."""
    sections = [_section(each) for each in document.sections if each.size]
    next_step = [element("p", document.next_step, class_="next")] if document.next_step else []
    return page(document.title, document.summary, *next_step, *sections, tone=document.verdict.tone)


def _section(shown: Section) -> Html:
    lines = [
        element("div", Html(escape(indented(line.expandtabs()))), class_=_DIFF_LINES.get(line[:1]))
        for line in shown.diff
    ]
    limits = {line.limit for each in shown.rows for cell in each for line in cell if isinstance(line, Share)}
    return section(
        shown.heading,
        element("p", *shown.lines) if len(shown.lines) == 1 else bullets(shown.lines),
        flows(shown.routes),
        table(shown.columns, ([*map(_cell, each)] for each in shown.rows)),
        *(element("small", f"The tick marks the limit, {each:g}%.") for each in limits if each),
        element("div", *lines, class_="diff") if lines else "",
    )


def _cell(cell: Cell) -> Html:
    if len(cell) == 1 and isinstance(cell[0], Share):
        return share_bar(cell[0])
    return Html("".join(element("div", str(line)).markup for line in cell))
