"""Cluster state in a file: reads `evenkeel.snapshot/v1` or what kubectl prints, and writes the former."""

import codecs
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import msgspec
from pydantic import AwareDatetime, ConfigDict, Field

from evenkeel.apiserver.kept import param_readers
from evenkeel.fleet.printed import EXPECTED, MAX_BYTES, as_one_list, state_of_list
from evenkeel.fleet.saved import NOT_JSON, objects_of
from evenkeel.fleet.scrub import drop_guesses, scrub, service_addresses
from evenkeel.kinds.table import kind_at
from evenkeel.model.base import Frozen
from evenkeel.model.cluster import ClusterState
from evenkeel.model.documents import read_bytes, validate
from evenkeel.model.errors import BadInput, OutsideFailure

_FORMAT = "evenkeel.snapshot/v1"
# The values stay text, since most objects are parsed late or never.
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Snapshot(Frozen):
    """What `evenkeel snapshot` read from one cluster."""

    model_config = ConfigDict(extra="ignore")

    format: Literal["evenkeel.snapshot/v1"] = Field(alias="schema")
    cluster: str
    """Its name in the config."""
    taken_at: AwareDatetime | None
    from_list: bool = False
    """Made from a kubectl List, so a kind without objects may not have been asked for."""
    apis: tuple[str, ...] | None = None
    """Served kinds, as `apps/v1/Deployment`."""
    version: str | None = None
    """Of Kubernetes, as `v1.34.1`."""
    has_digests: bool = False
    """Under `evenkeel`, objects carry digests of dropped values, their references and key names."""
    unreadable: dict[str, str] = Field(default_factory=dict)
    """Kinds that could not be listed, each with the reason."""
    schemas: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """OpenAPI schemas without descriptions: of each kind as `apps/v1/Deployment`, and of shared parts."""
    objects: dict[str, list[dict[str, Any]]]
    """By kind, as `Pod`, or with the group for custom resources, as `HTTPRoute.gateway.networking.k8s.io`."""


def load_state(path: Path, name: str, aliases: tuple[str, ...] = ()) -> ClusterState:
    content = None if path.is_dir() else read_bytes(path, MAX_BYTES).removeprefix(codecs.BOM_UTF8)
    unreadable: dict[str, str] = {}
    try:
        try:
            top = _fields_of(content or b"")
        except NOT_JSON:
            # Any other form is slower to read. Where the file is broken, this way names the line.
            listed, unreadable = as_one_list(path, content)
            top = _fields_of(listed)
        if "schema" in top:
            return _from_snapshot(top, str(path), name, aliases)
        if "items" in top:
            return state_of_list(top["items"], str(path), name, unreadable)
    except NOT_JSON:
        pass
    raise BadInput(f"{path}: {EXPECTED}.")


def _from_snapshot(
    top: dict[str, msgspec.Raw], where: str, name: str, aliases: tuple[str, ...]
) -> ClusterState:
    if (schema := msgspec.json.decode(top["schema"])) != _FORMAT:
        raise BadInput(f"{where}: schema: {str(schema)[:60]!r} is not known. This release reads {_FORMAT}.")
    parts = {key: _fields_of(top[key]) for key in ("objects", "schemas") if key in top}
    small = {key: msgspec.json.decode(b"{}" if key in parts else raw) for key, raw in top.items()}
    header = validate(Snapshot, small, where)
    if header.cluster not in (name, *aliases):
        raise BadInput(
            f"{where}: is a snapshot of {header.cluster!r}, but the config gives it for {name!r}. "
            f"Run `evenkeel snapshot {name}`, or list {header.cluster!r} under the cluster's `aliases`."
        )
    return ClusterState(
        name,
        {key: objects_of(key, array, where, f"objects.{key}") for key, array in parts["objects"].items()},
        origin="list" if header.from_list else "snapshot",
        apis=None if header.apis is None else frozenset(header.apis),
        schemas={key: sys.intern(bytes(raw).decode()) for key, raw in parts.get("schemas", {}).items()},
        **header.model_dump(include={"taken_at", "unreadable", "version", "has_digests"}),
    )


def encode_snapshot(state: ClusterState) -> bytes:
    header = Snapshot(
        format="evenkeel.snapshot/v1",
        cluster=state.name,
        taken_at=state.taken_at,
        from_list=state.origin == "list",
        apis=None if state.apis is None else tuple(sorted(state.apis)),
        version=state.version,
        has_digests=state.has_digests,
        unreadable=dict(state.unreadable),
        objects={},
    )
    objects = {key: list(some) for key, some in state.objects.items()}
    if state.origin == "list":
        # A List is as kubectl printed it. Scrubbing changes objects, so it gets copies.
        services, readers = service_addresses(objects.get("Service", ())), param_readers(objects)
        for key, some in msgspec.json.decode(msgspec.json.encode(objects)).items():
            objects[key] = [scrub(each, kind_at(key), services, readers) for each in some]
        drop_guesses(objects)
    body = {"schemas": {key: msgspec.Raw(text) for key, text in state.schemas.items()}, "objects": objects}
    return msgspec.json.encode(header.model_dump(mode="json") | body) + b"\n"


def write_snapshot(state: ClusterState, path: Path) -> None:
    """The file is replaced whole or not at all, and only its owner can read it."""
    content = encode_snapshot(state)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise BadInput(f"{path}: is not a plain file, so a snapshot cannot replace it.")
        with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".snapshot-") as folder:
            descriptor, unfinished = tempfile.mkstemp(dir=folder)
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            os.replace(unfinished, path.resolve())
    except OSError as error:
        raise OutsideFailure(f"{path}: cannot be written: {error.strerror}.") from None
