"""Names the manifest behind a crash, where a field has a type that no rule expects."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from evenkeel import delivery
from evenkeel.apiserver.schemas import faults
from evenkeel.apiserver.server import built_in, client_schema, is_built_in
from evenkeel.delivery.management import management_renders
from evenkeel.fleet.saved import explain
from evenkeel.git.tree import Tree
from evenkeel.graph.shapes import decode_objects
from evenkeel.model.config import Config
from evenkeel.model.errors import BadInput, EvenkeelError
from evenkeel.model.objects import Manifest, ref_of


@contextmanager
def naming_bad_manifests(tree: Tree, config: Config) -> Iterator[None]:
    """A manifest with a field of the wrong type is bad input, not a crash.

    kustomize does not check types. The manifests are searched only once something has tripped, so that one
    odd object does not stop the moves that never read it.
    """
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        problems = (each for cluster in (*config.clusters, None) for each in _problems(tree, config, cluster))
        if problem := next(problems, None):
            raise BadInput(problem) from None
        raise


def _problems(tree: Tree, config: Config, cluster: str | None) -> Iterator[str]:
    """Those of a cluster, or else of the folders in `management`."""
    with suppress(EvenkeelError):
        if cluster:
            given = [(each.folder, each.objects) for each in delivery.deliveries(tree, config, cluster)]
        else:
            given = list(management_renders(tree, config).items())
        for folder, objects in given:
            for ref, manifest in objects.items():
                yield from (f"{folder}: {ref}: {each}" for each in _wrong_types(manifest))


def _wrong_types(manifest: Manifest) -> Iterator[str]:
    """Our own shapes cover some custom kinds, and the API server's every field of a built-in one."""
    try:
        decode_objects(ref_of(manifest).kind_key, json.dumps([manifest], default=str).encode())
    except msgspec.ValidationError as error:
        yield explain(error)[1].lstrip(".: ")
    schemas = (built_in(manifest), client_schema(manifest)) if is_built_in(manifest) else ()
    found = (fault for each in schemas for fault in faults(manifest, each, shows_values=False))
    yield from (str(each) for each in found if "must be of type" in each.message)
