import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.model.errors import BadInput
from evenkeel.model.selectors import matches, parse_selector

LABELS = {"region": "eu", "tier": "gold", "empty": ""}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", True),
        ("region=eu", True),
        (" region == eu , tier ", True),
        ("region!=eu", False),
        ("zone!=a", True),
        ("tier in (gold, silver),!canary", True),
        ("tier notin(gold)", False),
        ("empty=", True),
        ("!region", False),
    ],
)
def test_typed_selectors_match_as_in_kubectl(typed, expected):
    assert matches(parse_selector(typed), LABELS) is expected


@pytest.mark.parametrize("typed", ["region=eu,", "=eu", "a in (b", "!a=b", "a=b c=d", "a in (b c)", "a=é"])
def test_a_mistyped_selector_is_refused(typed):
    with pytest.raises(BadInput, match="Cannot read the selector"):
        parse_selector(typed)


def test_a_null_selector_matches_nothing_and_an_empty_one_everything():
    assert not matches(None, LABELS)
    assert matches({}, LABELS)


words = st.text("abin1", min_size=1, max_size=3)


@given(st.dictionaries(words, words, max_size=4), st.dictionaries(words, words, max_size=4))
def test_equality_terms_agree_with_match_labels(wanted, labels):
    typed = ",".join(f"{key}={value}" for key, value in wanted.items())
    assert matches(parse_selector(typed), labels) == (wanted.items() <= labels.items())


@given(st.lists(st.sampled_from([*"ab=!(), \n", " in ", " notin "]), max_size=12).map("".join) | st.text())
def test_any_text_is_a_usable_selector_or_a_clear_error(typed):
    with contextlib.suppress(BadInput):
        assert all(term["key"] in typed for term in parse_selector(typed)["matchExpressions"])
