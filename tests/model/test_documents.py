import yaml

from evenkeel.model.documents import parse_yaml

TEXT = """
plain: [1, "1", 1.5, '1.5', yes, "yes", null, "null", 0x1F, 010, 1e3, .inf, ~, "", !!str 7, !!int "7"]
base: &base {name: &name web, replicas: 2}
merged: {<<: *base, copy: *name}
1: |
  block
"""


def test_values_are_those_of_the_plain_safe_loader():
    assert repr(parse_yaml(TEXT, "file")) == repr([yaml.safe_load(TEXT)])
