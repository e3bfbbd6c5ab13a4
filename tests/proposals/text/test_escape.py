import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evenkeel.proposals.text import escape

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"@#|`*_[]()<>\\&~!-\n\r a1",
    *("@org/team", "fixes #1", "GH-2", "https://example.com/o/r/issues/3", "www.example.com", "&#64;x"),
    *("<!-- evenkeel", "-->", "<img src=x>", "```", "\n/evenkeel approve", "\x1b[2J", "1. ", "[skip ci]"),
]
outside_text = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(outside_text)
def test_text_in_a_table_cell_stays_one_cell_of_text(text):
    rendered = MARKDOWN.render(f"| a | b |\n|---|---|\n| {escape.inline(text)} | end |\n")
    assert "<td>end</td>" in rendered
    assert set(re.findall(r"<(\w+|!)", rendered)) <= {"table", "thead", "tbody", "tr", "th", "td", "code"}
    assert not re.search(r"@\w|[#!]\d|GH-\d|://|www\.|<!--", html.unescape(rendered))


@given(outside_text)
def test_a_fence_cannot_be_closed_from_inside(text):
    tokens = MARKDOWN.parse(escape.fenced(text) + "\n\nafter")
    assert [token.type for token in tokens] == ["fence", "paragraph_open", "inline", "paragraph_close"]


@given(outside_text)
def test_commit_text_is_one_inert_line(text):
    assert not re.search(r"[\n\r\x1b]|@\w|#\d|\[skip ci\]", escape.plain(text))


@pytest.mark.parametrize("text", ["shop/web-1 fits 3 of 5 replicas (60%).", "Set `prune: true` on SHOP_URL."])
def test_ordinary_sentences_are_left_alone(text):
    assert escape.inline(text) == text
