"""Each add-on has sample objects, with what evenkeel `finds` in them and what a snapshot `keeps`.

The word hunter2 stands where a credential may be. The add-ons' own schemas come from a clone of
github.com/datreeio/CRDs-catalog that CRD_CATALOG names. The tests that need it skip without it.
"""

import json
import os
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
import yaml

from evenkeel.fleet.snapshot import encode_snapshot, load_state
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.ownership import scaled_by
from evenkeel.graph.references import (
    hosts_of,
    is_entrance,
    produced_by,
    selector_of,
    served_by,
    services_behind,
)
from evenkeel.graph.replicas import bounds_of, is_autoscaler, readiness
from evenkeel.kinds.entries import BUILT_IN_GROUPS, Meaning
from evenkeel.kinds.table import addons, annotations_meaning, table
from evenkeel.model.objects import (
    annotations_of,
    dig,
    entry_of,
    is_harmless,
    is_workload,
    pod_template,
    ref_of,
    replicas_of,
)
from tests.builders.clusters import kubectl_list, manifest, state
from tests.builders.repos import shared_data

FILES = sorted(Path(__file__).with_name("samples").glob("*.yaml"))
each_sample = pytest.mark.parametrize(
    "sample",
    [
        pytest.param(sample, id=f"{file.stem}: {sample['kind']}")
        for file in FILES
        for sample in yaml.safe_load(file.read_bytes())
    ],
)


def object_of(sample):
    fields = {key: sample[key] for key in ("annotations", "spec", "status") if key in sample}
    return manifest(sample["apiVersion"], sample["kind"], "it", **fields)


def short(ref):
    return str(ref).removeprefix("shop/")


def facts(live):
    ref, marks = ref_of(live), annotations_of(live)
    backends, secret = services_behind(live), produced_by(ref, live)
    selectors = {of: selector_of(ref, live, of) for of in ("Pod", "Service")}
    found = {
        "cluster_wide": not ref.namespace,
        "workload": is_workload(ref),
        "images": [each["image"] for each in dig(pod_template(live), "spec", "containers", default=())],
        "ready": ref.kind != "CronJob" and readiness("east", state("east", live), live).arrived,
        "serves": sorted(map(short, set(served_by(ref, live)) - backends)),
        "selects": {of: selector for of, selector in selectors.items() if selector is not None},
        "scales": entry_of(live).scales and short(scaled_by(live)),
        "bounds": is_autoscaler(ref) and list(bounds_of(live)),
        "entrance": is_entrance(live),
        "hosts": hosts_of(live),
        "leads_to": sorted(map(short, backends)),
        "produces": secret and short(secret),
        "prunable": bool(ref.group) and is_harmless(ref, ()),
        "meanings": {
            each: marks[key]
            for each in get_args(Meaning)
            for key in annotations_meaning(each)
            if key in marks
        },
    }
    counted = {} if replicas_of(live) is None else {"replicas": replicas_of(live)}
    return {name: value for name, value in found.items() if value} | counted


def test_every_addon_has_samples():
    assert [file.stem for file in FILES] == list(addons())


@each_sample
def test_what_is_found(sample):
    live, expected = object_of(sample), dict(sample.get("finds", {}))
    # The others are guesses, which count only where an object has that name.
    assert set(expected.pop("needs", ())) <= set(map(short, dependencies_of(live)))
    assert facts(live) == expected


@each_sample
def test_a_snapshot_keeps_the_facts_and_no_credential(sample, tmp_path):
    live, file = object_of(sample), tmp_path / "east.json"
    file.write_text(kubectl_list(live))
    file.write_bytes(encode_snapshot(load_state(file, "east")))
    kept = load_state(file, "east").get(ref_of(live))

    assert b"hunter2" not in file.read_bytes()
    # What a policy or a rule targets is kept among its references, as a digest.
    assert facts(kept) | {"serves": ()} == facts(live) | {"serves": ()}
    for path, value in sample.get("keeps", {}).items():
        assert reduce(getitem, path.split("."), kept) == value


def schemas(group, kind, version="*"):
    if group in BUILT_IN_GROUPS:
        return []
    if not (catalog := os.environ.get("CRD_CATALOG")):
        pytest.skip("CRD_CATALOG names no clone of the catalog.")
    return [
        json.loads(file.read_bytes()) for file in Path(catalog, group).glob(f"{kind.lower()}_{version}.json")
    ]


def test_the_samples_pass_their_crds():
    checked = 0
    for sample in (each for file in FILES for each in yaml.safe_load(file.read_bytes())):
        group, _, version = sample["apiVersion"].rpartition("/")
        for schema in schemas(group, sample["kind"], version):
            jsonschema.Draft4Validator(schema).validate(object_of(sample))
            checked += 1
    assert checked > 40


def paths_in(kind):
    yield from (kind.pod_template, kind.replicas, kind.produces, kind.ready.replicas, kind.ready.wanted)
    yield from (*kind.keep, *kind.omit, *kind.compare, *kind.needs, *kind.serves)
    if kind.selects:
        yield kind.selects.selector
    if kind.scales:
        yield from (kind.scales.target, kind.scales.min, kind.scales.max)
    # Kinds of route share their guards, and not all have every field.
    if kind.guards and not kind.routes:
        yield from (*kind.guards.fields, *kind.guards.but, *kind.guards.may_add)
    if kind.routes:
        yield from (*kind.routes.backends, *kind.routes.hosts, *kind.routes.weighted, kind.routes.parents)


def has_field(schema, path):
    for name in path.split("."):
        schema = schema.get("items", schema)
        if "properties" not in schema:
            return schema.get("type", "object") == "object"
        if (schema := schema["properties"].get(name)) is None:
            return False
    return True


def test_every_path_of_an_entry_is_a_field_of_its_crd():
    known = [(kind, found) for kind in table().kinds.values() if (found := schemas(kind.group, kind.name))]
    wrong = [
        (kind.key, path)
        for kind, versions in known
        for path in filter(None, paths_in(kind))
        if not path.startswith("metadata.") and not any(has_field(each, path) for each in versions)
    ]
    assert wrong == []
    assert len(known) > 90


def test_scopes_and_plurals_are_those_of_the_crds():
    files = shared_data("crds").rglob("*.yaml")
    specs = [
        crd["spec"] for file in files for crd in yaml.load_all(file.read_bytes(), yaml.CSafeLoader) if crd
    ]
    entries = [(table().find(each["names"]["kind"], f"{each['group']}/v1"), each) for each in specs]
    listed = [(kind, spec) for kind, spec in entries if kind.addon]
    assert len(listed) > 10
    for kind, spec in listed:
        assert (kind.scope, kind.plural) == (spec["scope"], spec["names"]["plural"])
