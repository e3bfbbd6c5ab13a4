import pytest

from evenkeel.edit.yamledit.merging import with_lists_joined
from evenkeel.model.errors import Refusal


@pytest.mark.parametrize(
    ("merged", "joined"),
    [
        (b"a:\n- 1\na:\n- 2 # why\n", b"a:\n- 1\n- 2 # why\n"),
        (b"a:\n  - 1\nb: x\na:\n- 2\n- 3\nc: y\n", b"a:\n  - 1\n  - 2\n  - 3\nb: x\nc: y\n"),
        (b"a:\r\n- 1\r\na: [2]\r\nb: x\r\n", b"a:\r\n- 1\r\n- 2\r\nb: x\r\n"),
        (b"a:\n- 1\na:\n- 2", b"a:\n- 1\n- 2\n"),
        (b"{{ if .a }}\na: 1\n{{ else }}\na: 2\n{{ end }}\n",) * 2,
    ],
)
def test_lists_that_a_merge_gives_one_key_become_one(merged, joined):
    assert with_lists_joined(merged, b"a: [1]\n", "f") == joined


@pytest.mark.parametrize("merged", [b"a: 1\na: 2\n", b"a: 1\na: [2]\n", b"a:\n  b: [1]\n  b: [2]\n"])
def test_any_other_repeated_key_is_refused_unless_it_was_there(merged):
    with pytest.raises(Refusal, match="would be given twice"):
        with_lists_joined(merged, b"a: 1\n", "f")
    assert with_lists_joined(merged, merged, "f") == merged
