"""Reads one running cluster: discovery, then every served kind in the table, a page at a time."""

import hashlib
import multiprocessing
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit

import msgspec

from evenkeel.apiserver.kept import BINDING, POLICY, built_in_schemas, param_readers, take_crd_schemas
from evenkeel.fleet.api import Api, Refused, Timeouts, Unreachable, connect
from evenkeel.fleet.kinds import optional_kinds, required_kinds
from evenkeel.fleet.scrub import drop_guesses, scrub, service_addresses
from evenkeel.fleet.shapes import decode_objects
from evenkeel.kinds.entries import Kind
from evenkeel.model.cache import Cache
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import BUILT_IN_GROUPS, Manifest

MAX_OBJECTS = 1_000_000
_REQUESTS_AT_ONCE = 4
_RESTARTS = 3
_OPTIONAL_PAGE = 100
# No plain JSON as a second choice: a server that cannot leave out a Secret's data must not send it.
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

_published = Cache(limit=200)

_Scrub = Callable[[Manifest, Kind], Manifest]


class _Continuation(msgspec.Struct):
    token: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct):
    items: msgspec.Raw
    metadata: _Continuation = msgspec.field(default_factory=_Continuation)


class _Version(msgspec.Struct):
    groupVersion: str


class _Release(msgspec.Struct):
    gitVersion: str


class _Group(msgspec.Struct):
    versions: list[_Version]
    """In the server's order of preference."""


class _Groups(msgspec.Struct):
    groups: list[_Group]


class _Resource(msgspec.Struct):
    name: str
    kind: str


class _Resources(msgspec.Struct):
    resources: list[_Resource] | None


class _OpenApiPath(msgspec.Struct):
    serverRelativeURL: str


class _OpenApiIndex(msgspec.Struct):
    paths: dict[str, _OpenApiPath]


class _OpenApi(msgspec.Struct):
    components: dict[str, dict[str, Manifest]]


def read_live(name: str, context: str, kubeconfig: Any, timeouts: Timeouts) -> ClusterState:
    """Raises `Unreachable`. A kind that the server refuses is recorded as unreadable."""
    taken_at = datetime.now(UTC)
    # Its threads are daemons, so neither a hanging credential plugin nor a slow server outlasts Ctrl-C.
    with ThreadPool(_REQUESTS_AT_ONCE) as pool:
        try:
            client = pool.apply_async(connect, (context, kubeconfig)).get(timeouts.reply)
        except multiprocessing.TimeoutError:
            raise Unreachable(f"its credential plugin gave no answer in {timeouts.reply:g} s") from None
        api = Api(client, timeouts)

        def each(function: Any, jobs: list[Any]) -> list[Any]:
            results = pool.imap(partial(function, api), jobs)
            return [results.next(api.time_left()) for _ in jobs]

        try:
            versions = each(_group_versions, ["/apis"])[0]
            served = dict(zip(versions, each(_kinds_served, versions), strict=True))
            if isinstance(served["v1"], str):
                raise Unreachable(f"discovery failed: {served['v1']}")
            wanted, unreadable = _choose_versions(served, required_kinds())
            # These come first, as they decide what is kept of environments and ConfigMaps.
            first = [job for job in wanted if job[0].key in ("Service", POLICY, BINDING)]
            rest = [job for job in wanted if job not in first]
            results = each(partial(_list_kind, clean=partial(scrub, services=())), first)
            early = {
                job[0].key: got for job, got in zip(first, results, strict=True) if isinstance(got, list)
            }
            services = service_addresses(early.get("Service", ()))
            clean = partial(scrub, services=services, readers=param_readers(early))
            results += each(partial(_list_kind, clean=clean), rest)
            found = {kind.key: result for (kind, _), result in zip(first + rest, results, strict=True)}
            definitions = found.get("CustomResourceDefinition")
            custom, _ = _choose_versions(
                served, optional_kinds(definitions if isinstance(definitions, list) else ())
            )
            results = each(partial(_list_kind, clean=clean), custom)
            # The role need not cover these. The pull request names those that were not read.
            found |= {
                job[0].key: items
                for job, items in zip(custom, results, strict=True)
                if isinstance(items, list)
            }
            release = each(_release, ["/version"])[0]
            hashed = each(_schema_paths, ["/openapi/v3"])[0]
            built_in = (_root(v)[1:] for v in versions if v.rpartition("/")[0] in BUILT_IN_GROUPS)
            published = each(_schemas, [hashed[root] for root in built_in if root in hashed])
        except multiprocessing.TimeoutError:
            raise Unreachable(f"reading it took more than {timeouts.cluster:g} s") from None
        finally:
            client.close()
    unreadable |= {key: reason for key, reason in found.items() if isinstance(reason, str)}
    objects = {key: items for key, items in found.items() if isinstance(items, list)}
    drop_guesses(objects)
    apis = {
        f"{version}/{kind}" for version, kinds in served.items() if isinstance(kinds, dict) for kind in kinds
    }
    schemas = {key: text for some in (*published, take_crd_schemas(objects)) for key, text in some.items()}
    return ClusterState(
        name, objects, taken_at, "live", unreadable, frozenset(apis), release, schemas=schemas
    )


def _root(version: str) -> str:
    return f"/apis/{version}" if "/" in version else f"/api/{version}"


def _group_versions(api: Api, path: str) -> list[str]:
    try:
        groups = msgspec.json.decode(api.get(path), type=_Groups).groups
    except Refused as error:
        raise Unreachable(f"discovery failed: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreachable("its address does not answer as a Kubernetes API server") from None
    return ["v1", *(version.groupVersion for group in groups for version in group.versions)]


def _release(api: Api, path: str) -> str | None:
    try:
        return msgspec.json.decode(api.get(path), type=_Release).gitVersion
    except (Refused, Unreachable, msgspec.DecodeError):
        return None


def _schema_paths(api: Api, index: str) -> dict[str, str]:
    """Any user may read them. Without them, only the commonest fields are checked."""
    try:
        listed = msgspec.json.decode(api.get(index), type=_OpenApiIndex).paths
    except (Refused, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}
    return {root: f"{index}/{root}?{urlsplit(each.serverRelativeURL).query}" for root, each in listed.items()}


def _schemas(api: Api, path: str) -> dict[str, str]:
    """The path holds a hash of the document, so clusters of one release share a single download."""

    def read() -> dict[str, str]:
        return built_in_schemas(msgspec.json.decode(api.get(path), type=_OpenApi).components["schemas"])

    try:
        return _published.get(path, read, size=1) if "hash=" in path else read()
    except (Refused, msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError):
        return {}


def _kinds_served(api: Api, version: str) -> dict[str, str] | str:
    """The plural of each kind in one group and version, or why they are not known."""
    try:
        resources = msgspec.json.decode(api.get(_root(version)), type=_Resources).resources
    except Refused as error:
        return str(error)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return "the server's reply is malformed"
    return {resource.kind: resource.name for resource in resources or () if "/" not in resource.name}


def _choose_versions(
    served: dict[str, dict[str, str] | str], table: Iterable[Kind]
) -> tuple[list[tuple[Kind, str]], dict[str, str]]:
    wanted, unreadable = [], {}
    for kind in table:
        in_group = {
            version: kinds for version, kinds in served.items() if version.rpartition("/")[0] == kind.group
        }
        offered = [
            (kind.model_copy(update={"plural": kinds[kind.name]}), version)
            for version, kinds in in_group.items()
            if isinstance(kinds, dict) and kind.name in kinds
        ]
        if offered:
            wanted.append(offered[0])
        elif failures := [reason for reason in in_group.values() if isinstance(reason, str)]:
            unreadable[kind.key] = f"discovery failed: {failures[0]}"
    return wanted, unreadable


def _list_kind(api: Api, job: tuple[Kind, str], clean: _Scrub) -> list[Manifest] | str:
    """All of the kind's objects, or why they cannot be had. Never a part of them."""
    restarts = 0
    while True:
        try:
            return _read_pages(api, *job, clean)
        except Refused as error:
            if error.status != 410 or restarts == _RESTARTS:
                return str(error)
            restarts += 1
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return "the server's reply is malformed"


def _read_pages(api: Api, kind: Kind, version: str, clean: _Scrub) -> list[Manifest] | str:
    accept = _METADATA_ONLY if kind.names_only else "application/json"
    query: dict[str, object] = {"limit": kind.page if kind.read else _OPTIONAL_PAGE}
    objects: list[Manifest] = []
    seen: dict[bytes, Any] = {}
    while True:
        page = msgspec.json.decode(api.get(f"{_root(version)}/{kind.plural}", query, accept), type=_Page)
        for item in decode_objects(kind.key, page.items) if page.items != msgspec.Raw(b"null") else ():
            item["apiVersion"], item["kind"] = version, kind.name
            objects.append(_share_repeats(clean(item, kind), seen))
        if len(objects) > MAX_OBJECTS:
            return f"there are more than the limit of {MAX_OBJECTS:,}"
        if not page.metadata.token:
            return objects
        query["continue"] = page.metadata.token


def _share_repeats(manifest: Manifest, seen: dict[bytes, Any]) -> Manifest:
    """Replicas repeat most of one another. Holding each repeated part once more than halves the memory."""

    def shared(value: Any) -> Any:
        return seen.setdefault(hashlib.blake2b(msgspec.json.encode(value), digest_size=16).digest(), value)

    if manifest["kind"] != "Pod":
        return manifest
    for section in (manifest["metadata"], manifest["spec"], manifest.get("status") or {}):
        for field, value in section.items():
            if field in ("volumes", "conditions") and value:
                # One name or time in these differs from pod to pod; the rest does not.
                section[field] = [{key: shared(part) for key, part in entry.items()} for entry in value]
            elif field not in ("name", "uid"):
                section[field] = shared(value)
    return manifest
