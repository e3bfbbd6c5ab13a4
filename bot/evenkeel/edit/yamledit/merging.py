"""Mends a merge of lines in which both sides added the same key. Kustomize would read only the last."""

import yaml

from evenkeel.edit.values import value_at
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.model.documents import decode, nodes_of, parse_yaml, repeated_keys
from evenkeel.model.errors import BadInput, Refusal


def with_lists_joined(merged: bytes, ours: bytes, where: str) -> bytes:
    """Joins the top-level lists that the merge gave one key. Raises `Refusal` for any other new repeat."""
    had = len(_repeats(ours, where))
    while len(repeats := _repeats(merged, where)) > had:
        key, value = repeats[0]
        start, lines = key.start_mark.line, merged.splitlines(keepends=True)
        end = value.end_mark.line + bool(value.end_mark.column)
        refusal = Refusal(f"{where}, line {start + 1}: {key.value!r} would be given twice.")
        if key.start_mark.column or not isinstance(value, yaml.SequenceNode):
            raise refusal
        second = YamlFile.parse(b"".join(lines[start:end]), where)
        rest = YamlFile.parse(b"".join(lines[:start] + lines[end:]), where)
        if len(rest.filled) > 1 or not isinstance(value_at(rest.documents[rest.main], [key.value]), list):
            raise refusal
        for index in range(len(value.value)):
            rest = rest.copy_item(rest.main, (key.value,), second, 0, (key.value, index))
        merged = rest.content
    return merged


def _repeats(content: bytes, where: str) -> list[tuple[yaml.Node, yaml.Node]]:
    try:
        parse_yaml(text := decode(content, where), where)
    except BadInput:  # Such as a chart's template.
        return []
    return [each for root in nodes_of(text) for each in repeated_keys(root)]
