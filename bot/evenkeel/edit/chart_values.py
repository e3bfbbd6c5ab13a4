"""Finds by experiment which of a chart's values set some rendered fields.

That is the chart's own affair. So likely values are tried in turn, and one is kept if the render comes
nearer to what is wanted and changes in nothing else.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from evenkeel.edit.values import GONE, FieldPath, changed_fields, rebased, value_at, walk, with_value
from evenkeel.git.tree import Tree
from evenkeel.graph.differences import unintended
from evenkeel.model.config import Config
from evenkeel.model.documents import parse_yaml
from evenkeel.model.errors import Refusal
from evenkeel.model.objects import Manifest, Objects, Ref, dig
from evenkeel.render.helm.chart import Chart, InlineValues, Parameter
from evenkeel.render.helm.files import ChartFiles, mapping_in, merged, unpacked, value_texts
from evenkeel.render.helm.template import chart_files
from evenkeel.render.source import Source

Values = dict[FieldPath, Any]
"""New values by path. `GONE` unsets one."""

MAX_RENDERS_PER_FIELD = 30
_USED_VALUE = re.compile(rb"\.Values((?:\.\w+)+)")
_SUBCHART = re.compile(r"charts/([^/]+)(?:\.tgz|/Chart\.yaml)")
# These only lead to a field, and no value stands for one as a whole.
_STRUCTURE = ("spec", "template", "jobTemplate", "metadata", "containers", "initContainers")


def find_values(tree: Tree, config: Config, source: Source, chart: Chart, wanted: Objects) -> Values:
    """Values with which the chart renders these objects as given, and all others as now. Raises `Refusal`."""
    before = source.render(tree, config).objects
    files = chart_files(tree, source.path, chart, config)
    given: Any = {}
    for layer, text in value_texts(tree, chart, files):
        if not isinstance(layer, Parameter):
            given = merged(given, next(iter(parse_yaml(text, str(source))), None) or {})
        elif re.fullmatch(r"[\w.-]+", layer.name):
            given = merged(given, nested({tuple(layer.name.split(".")): text}))
    known = merged(_defaults(files, str(source)), given)

    def wrong_in(objects: Objects) -> set[tuple[Ref, tuple[str, ...]]]:
        pairs = ((ref, before.get(ref, {}), objects.get(ref, {})) for ref in {**before, **objects})
        return {(ref, e.path) for ref, old, now in pairs for e in unintended(old, wanted.get(ref, old), now)}

    found: Values = {}
    current = before
    while wrong := wrong_in(current):
        ref = min(wrong)[0]
        old, new = current[ref], wanted[ref]
        by_field = (_guesses(known, given, old, new, path) for path in changed_fields(old, new))
        guesses = (guess for own in by_field for guess in islice(own, MAX_RENDERS_PER_FIELD))
        for at, value in islice(guesses, 2 * MAX_RENDERS_PER_FIELD):
            tried = replace(source, chart=_with_values(chart, found | {at: value})).render(tree, config)
            if not tried.unread and wrong_in(tried.objects) < wrong:
                found[at], current = value, tried.objects
                break
        else:
            field = ".".join(min(wrong)[1]).replace(".[", "[")
            raise Refusal(
                f"No value of the chart {chart.remote or source.path} was found that sets {field} "
                f"of {ref.kind} {ref.name} and nothing else."
            )
    return found


def nested(values: Values) -> Any:
    """The values as a values file holds them, where null unsets one."""
    data: Any = {}
    for path, value in values.items():
        data = with_value(data, path, None if value is GONE else value)
    return data


def _with_values(chart: Chart, values: Values) -> Chart:
    names = {".".join(map(str, path)) for path in values}
    layers = (each for each in chart.values if not (isinstance(each, Parameter) and each.name in names))
    return replace(chart, values=(*layers, InlineValues.of(nested(values))))


def _defaults(files: ChartFiles, where: str, depth: int = 0) -> Any:
    """The chart's values and those of its subcharts. One that only a template names is null."""
    found: Any = {}
    for name, content in files.items():
        if name.startswith("templates/"):
            for used in _USED_VALUE.findall(content):
                found = _deeper(found, nested({tuple(used.decode().split(".")[1:]): None}))
        elif depth < 2 and (named := _SUBCHART.fullmatch(name)):
            folder = f"charts/{named[1]}/"
            loose = {path.removeprefix(folder): files[path] for path in files if path.startswith(folder)}
            inner = unpacked(content, where) if name.endswith(".tgz") else loose
            about, values = mapping_in(inner, "Chart.yaml", where), _defaults(inner, where, depth + 1)
            listed = dig(mapping_in(files, "Chart.yaml", where), "dependencies", default=())
            own = about.get("name")
            keys = [dig(each, "alias") or own for each in listed if dig(each, "name") == own] or [own]
            # A library's templates run with the values of the chart that uses it.
            found = _deeper(found, values if about.get("type") == "library" else dict.fromkeys(keys, values))
    return _deeper(found, mapping_in(files, "values.yaml", where))


def _deeper(base: Any, later: Any) -> Any:
    """Merged, but a null does not hide what is known below it."""
    if isinstance(base, dict) and isinstance(later, dict):
        return base | {key: _deeper(base.get(key), value) for key, value in later.items()}
    return base if later is None else later


def _guesses(
    known: Any, given: Any, old: Manifest, new: Manifest, path: FieldPath
) -> Iterator[tuple[FieldPath, Any]]:
    """Values that may set the field or something that holds it, the likeliest first."""
    items = (value_at(old, path[: depth + 1]) for depth, part in enumerate(path) if isinstance(part, int))
    names = [str(name).lower() for each in (dig(old, "metadata"), *items) if (name := dig(each, "name"))]
    words = {word for name in names for word in (name, *re.split(r"[-_.]", name))}
    anchors = [depth for depth, part in enumerate(path) if isinstance(part, str) and part not in _STRUCTURE]
    ranked: list[tuple[float, FieldPath, Any]] = []
    for depth in anchors:
        key, rest = str(path[depth]), path[depth + 1 :]
        was, wanted = value_at(old, path[: depth + 1]), value_at(new, path[: depth + 1])
        places = {at: _resemblance(str(at[-1]), key) for at in _paths(known)}
        if depth == anchors[0]:
            # A chart that walks its values takes keys that its defaults do not show.
            parents = (at for at in ((), *_paths(given)) if isinstance(value_at(given, at), dict))
            places = {(*at, key): 0.5 for at in parents} | places
        for at, resemblance in places.items():
            held = value_at(known, at)
            is_same = was not in (GONE, None, {}, []) and str(held) == str(was)
            if not (resemblance or (is_same and not rest)):
                continue
            # What comes before a value's name should agree with what comes before the field's.
            context = sum(str(part).lower() in words or part in path[:depth] for part in at[:-1])
            is_other = held not in (GONE, None, {}, [], "") and not is_same and not isinstance(held, dict)
            is_given = value_at(given, at) is not GONE
            score = resemblance + 3 * is_same + context + is_given - 2 * is_other - len(at) / 4
            inner = tuple(takewhile(lambda part: isinstance(part, str), rest))
            if inner and (held in (GONE, None) or isinstance(held, dict)):
                parts = (value_at(each, inner) for each in (held, was, wanted))
                ranked.append((score, (*at, *inner), _like(*parts)))
            # Some charts fill in a preset while a value is empty, so it has to be given whole.
            if not inner or held in (GONE, None, {}):
                ranked.append((score - 0.1, at, _like(held, was, wanted)))
    seen = set()
    for _, at, value in sorted(ranked, key=lambda each: -each[0]):
        if (at, repr(value)) not in seen:
            seen.add((at, repr(value)))
            yield at, value


def _paths(values: Any) -> Iterator[FieldPath]:
    """The paths that lead through mappings alone."""
    return (at for at, _ in walk(values) if all(isinstance(key, str) for key in at))


def _resemblance(name: str, key: str) -> float:
    """`replicaCount` and `replicas` are alike, and `minReplicas` and `maxReplicas` are not."""
    ours, theirs = (
        {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", each)} - {"count"}
        for each in (name, key)
    )
    return 3 if ours == theirs else 1.5 if ours and theirs and (ours <= theirs or theirs <= ours) else 0


def _like(held: Any, was: Any, wanted: Any) -> Any:
    """The value to write. Items that the chart adds to a list by itself stay out of it."""
    if all(isinstance(each, list) for each in (held, was, wanted)):
        with suppress(LookupError):
            return rebased(held, was, wanted)
    return wanted
