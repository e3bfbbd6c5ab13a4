import base64
import json
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.model.errors import BadInput
from evenkeel.model.steps import ids_of
from evenkeel.proposals.record import (
    MAX_UNPACKED,
    Dashboard,
    Entry,
    Record,
    from_marker,
    from_trailer,
    marker,
    unpack,
    with_trailer,
)

FORMATS = Path(__file__).parent.parent / "formats"
RECORD = from_trailer((FORMATS / "record-v1.commit.txt").read_text())
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def packed(content):
    return base64.b64encode(zlib.compress(content)).decode()


def test_the_first_versions_are_still_read():
    entry = from_marker(Entry, (FORMATS / "entry-v1.pull-request.md").read_text())
    assert (entry.record, entry.standing.state) == (RECORD, "completed")
    assert (str(RECORD.steps[0].workloads[0]), RECORD.intent.request.source) == (
        "shop/Deployment/web",
        "east",
    )
    assert tuple(entry.standing.moves) == ids_of(*RECORD.steps)
    (waiting,) = from_marker(Dashboard, (FORMATS / "dashboard-v1.issue.md").read_text()).waiting
    assert waiting.intent.request.workloads == ("shop/cart",)


def test_a_later_field_is_ignored_and_a_later_version_is_not_read():
    data = RECORD.model_dump(mode="json")
    assert unpack(Record, packed(json.dumps(data | {"later": 1}).encode())) == RECORD
    assert unpack(Record, packed(json.dumps(data | {"schema": "evenkeel.record/v2"}).encode())) is None


@given(st.text(), st.text())
def test_no_text_around_or_inside_a_record_changes_it(around, inside):
    record = RECORD.model_copy(update={"title": inside})
    forged = with_trailer(around, RECORD) + marker(RECORD)
    assert from_trailer(with_trailer(forged, record).replace("\n", "\r\n    ")) == record
    assert from_marker(Record, forged + marker(record)) == record


@given(st.sampled_from(sorted(RECORD.model_dump())), json_values, st.binary(), st.text())
def test_damage_gives_a_valid_record_or_none(field, value, noise, word):
    damaged = json.dumps(RECORD.model_dump(mode="json") | {field: value}).encode()
    record = unpack(Record, packed(damaged))
    assert record is None or (record.branch, record.base) == (RECORD.branch, RECORD.base)
    assert unpack(Record, packed(noise)) is None
    assert unpack(Record, word) is None


def test_a_record_past_the_limits_is_neither_read_nor_written():
    huge = RECORD.model_copy(update={"title": "x" * MAX_UNPACKED})
    assert unpack(Record, packed(huge.model_dump_json().encode())) is None
    assert unpack(Record, packed(b"[" * 500_000)) is None
    with pytest.raises(BadInput, match="too large"):
        marker(huge)
