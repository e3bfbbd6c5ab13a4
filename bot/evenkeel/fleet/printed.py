"""Reads what kubectl prints: a List in JSON or YAML, several Lists in a row, or `cluster-info dump`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from evenkeel.apiserver.kept import take_crd_schemas
from evenkeel.fleet.kinds import required_kinds
from evenkeel.fleet.saved import naming_faults, objects_of
from evenkeel.fleet.scrub import scrub
from evenkeel.kinds.table import kind_at, table
from evenkeel.model.cluster import ClusterState
from evenkeel.model.documents import parse_json, parse_yaml, read_bytes
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig, ref_of

MAX_BYTES = 4 * 2**30
EXPECTED = (
    "is neither a snapshot from `evenkeel snapshot` nor the output of `kubectl get -o json` or `-o yaml`"
)
_DUMPED = ("Node", "Service", "DaemonSet", "Deployment", "ReplicaSet", "Pod")
_LOG = re.compile(r"^==== START (logs for [^\r\n]*)\r?\n.*?==== END \1", re.M | re.S)


class _Name(msgspec.Struct, frozen=True, gc=False):
    name: str
    namespace: str | None = None


class _Head(msgspec.Struct, gc=False):
    apiVersion: str
    kind: str
    metadata: _Name


def state_of_list(array: msgspec.Raw, where: str, name: str, unreadable: dict[str, str]) -> ClusterState:
    with naming_faults(f"{where}: items"):
        heads = msgspec.json.decode(array, type=list[_Head])
    items, kind_of = msgspec.json.decode(array, type=list[msgspec.Raw]), table().find
    # By name, since `kubectl get all,pods` prints each pod twice.
    positions = defaultdict[str, dict[_Name, int]](dict)
    for position, head in enumerate(heads):
        positions[kind_of(head.kind, head.apiVersion).key][head.metadata] = position
    objects = {}
    for key, held in positions.items():
        text = msgspec.json.encode([items[position] for position in held.values()])
        objects[key] = objects_of(key, text, where, "items", list(held.values()))
    if "Secret" in objects:
        # An annotation may repeat a Secret's values.
        objects["Secret"] = [scrub(each, kind_at("Secret"), ()) for each in objects["Secret"]]
    taken_at = max(_heartbeats(objects.get("Node", ()), where), default=None)
    return ClusterState(name, objects, taken_at, "list", unreadable, schemas=take_crd_schemas(objects))


def _heartbeats(nodes: Iterable[Manifest], where: str) -> Iterator[datetime]:
    for node in nodes:
        conditions = dig(node, "status", "conditions", default=())
        for text in filter(None, (each.get("lastHeartbeatTime") for each in conditions)):
            try:
                time = datetime.fromisoformat(text)
            except ValueError:
                raise BadInput(
                    f"{where}: Node {ref_of(node).name}: lastHeartbeatTime is not a time."
                ) from None
            yield time if time.tzinfo else time.replace(tzinfo=UTC)


def as_one_list(path: Path, content: bytes | None) -> tuple[bytes, dict[str, str]]:
    """The JSON, and why each unknown kind is so. `content` is None for the folder of a dump."""
    if content is None:
        files = chain(*map(path.glob, ("nodes.json", "nodes.yaml", "*/*.json", "*/*.yaml")))
        # A link must not lead to a file that the config could not name.
        inside = sorted(each for each in files if each.resolve().is_relative_to(path.resolve()))
        lists = [one for each in inside for one in _documents(read_bytes(each, MAX_BYTES), str(each))]
    else:
        lists = _documents(content, str(path))
    try:
        if len(lists) == 1 and "schema" in lists[0]:
            return msgspec.json.encode(lists[0]), {}  # A snapshot that was saved as UTF-16.
        # In YAML `kind` follows the items, so a file that was cut short lacks it.
        if not lists or not all(each.get("kind", "").endswith("List") for each in lists):
            raise BadInput(f"{path}: {EXPECTED}, or it is truncated.")
        items = [
            {"apiVersion": each["apiVersion"], "kind": each["kind"].removesuffix("List"), **item}
            for each in lists
            if each["kind"] != "EventList"
            for item in each["items"] or ()
        ]
        return msgspec.json.encode({"items": items}), _left_out(lists)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise BadInput(f"{path}: {EXPECTED}.") from None


def _documents(content: bytes, where: str) -> list[Any]:
    # A dump holds the logs of every pod, and those may be any bytes.
    text = content.decode(json.detect_encoding(content), "replace")
    text = _LOG.sub(lambda log: "\n" * log[0].count("\n"), text)
    if text.lstrip()[:1] not in "{[":
        return parse_yaml(text, where)
    parts = re.split(r"(?m)(?<=^\})\s*^(?=\{)", text)
    return [_json(each, f"{where}, List {n}" if n > 1 else where) for n, each in enumerate(parts, 1)]


def _json(text: str, where: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        parse_json(text, where, any_size=True)  # Slower, but its error names the line.
        raise BadInput(f"{where}: is not plain JSON: it holds NaN, Infinity or a broken escape.") from None


def _left_out(lists: list[Any]) -> dict[str, str]:
    """The kinds that a dump does not show. They are unknown, not empty."""
    if not any(each["kind"] == "NodeList" for each in lists):
        return {}
    given = {*_DUMPED, *(item.get("kind") for each in lists for item in each["items"] or ())}
    reason = "`kubectl cluster-info dump` leaves it out"
    unknown = {kind.key: reason for kind in required_kinds() if kind.name not in given}
    # A dump does not name its namespaces. Every cluster has four, and two of them have no pods.
    pods = [each["items"] for each in lists if each["kind"] == "PodList"]
    if len(pods) < 4 or sum(not each for each in pods) < 2:
        unknown |= dict.fromkeys(_DUMPED[1:], "the dump was made without --all-namespaces")
    return unknown
