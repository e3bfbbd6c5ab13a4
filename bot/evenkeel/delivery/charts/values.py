"""Writes new values into one of a release's layers: a file, an Application's settings, or a mapping."""

from collections.abc import Iterator
from typing import Any

from evenkeel.edit.chart_values import Values
from evenkeel.edit.values import GONE, value_at, with_value
from evenkeel.edit.yamledit.file import YamlFile
from evenkeel.git.tree import Tree, join
from evenkeel.model.objects import Manifest
from evenkeel.render.helm.chart import Chart, ValuesFile


def in_values_files(tree: Tree, folder: str, chart: Chart, values: Values) -> Iterator[Tree]:
    """The values written into each values file in turn, from the last. The chart's own is never edited."""
    layers = (each for each in reversed(chart.values) if isinstance(each, ValuesFile) and not each.in_chart)
    for path in (tree.resolve(each.path) or each.path for each in layers):
        for removes in ways_to_unset(values) if path != join(folder, "values.yaml") else ():
            text = tree.read(path) if tree.is_file(path) else b""
            yield tree.edited({path: _text_with(text, path, values, removes=removes)})


def helm_with(helm: Manifest, values: Values, *, removes: bool) -> Manifest:
    """An Application's `helm` with each value in its parameter, or else in its inline values."""
    named = {".".join(map(str, path)): value for path, value in values.items()}
    if parameters := helm.get("parameters"):
        kept = (each for each in parameters if named.get(each["name"]) is not GONE)
        helm = helm | {
            "parameters": [
                each | {"value": str(named[each["name"]])} if each["name"] in named else each for each in kept
            ]
        }
    given = {each["name"] for each in parameters or ()}
    if not (rest := {path: value for path, value in values.items() if ".".join(map(str, path)) not in given}):
        return helm
    if helm.get("valuesObject") is None and helm.get("values"):
        return helm | {
            "values": _text_with(str(helm["values"]).encode(), "helm.values", rest, removes=removes).decode()
        }
    data = with_values(helm.get("valuesObject") or {}, rest, removes=removes)
    return helm | {"valuesObject": data} if data or helm.get("valuesObject") else helm


def with_values(data: Any, values: Values, *, removes: bool) -> Any:
    """A value is unset by removing it, with the parents that this empties, or else by a null."""
    for path, value in values.items():
        if value is not GONE or not removes:
            data = with_value(data, path, None if value is GONE else value)
            continue
        for depth in range(len(path), 0, -1):
            held = value_at(data, path[:depth])
            if held is GONE or (depth < len(path) and held):
                break
            data = with_value(data, path[:depth], GONE)
    return data


def ways_to_unset(values: Values) -> tuple[bool, ...]:
    """Removing is neater, and a null is needed where an earlier layer has the value too."""
    return (True, False) if any(each is GONE for each in values.values()) else (True,)


def _text_with(text: bytes, where: str, values: Values, *, removes: bool) -> bytes:
    file = YamlFile.parse(text, where)
    new = with_values(file.documents[file.main] or {}, values, removes=removes)
    return file.update(file.main, (), new).content
