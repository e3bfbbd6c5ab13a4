import pytest
import yaml

from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import BadInput

TEXT = """
plain: [1, "1", 1.5, '1.5', yes, "yes", null, "null", 0x1F, 010, 1e3, .inf, ~, "", !!str 7, !!int "7"]
base: &base {name: &name web, replicas: 2}
merged: {<<: *base, copy: *name}
1: |
  block
"""


def test_values_are_those_of_the_plain_safe_loader_and_keys_are_text():
    assert repr(parse_yaml(TEXT, "file")) == repr([yaml.safe_load(TEXT)]).replace(" 1: ", " '1': ")
    assert parse_yaml("{on: a, 80: b}", "file") == [{"true": "a", "80": "b"}]


def test_an_alias_means_the_last_anchor_of_its_name():
    text = "a: &n one\nb: *n\nc: &n {two: 2}\nd: *n\n"
    assert parse_yaml(text, "f") == [{"a": "one", "b": "one", "c": {"two": 2}, "d": {"two": 2}}]
    with pytest.raises(BadInput, match="line 5"):
        parse_yaml(text + "e: *missing", "f")
