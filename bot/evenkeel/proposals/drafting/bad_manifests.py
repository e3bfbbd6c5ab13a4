"""Names the manifest behind a crash, where a field has a type that no rule expects."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from evenkeel import delivery
from evenkeel.fleet.saved import explain
from evenkeel.git.tree import Tree
from evenkeel.graph.shapes import decode_objects
from evenkeel.model.config import Config
from evenkeel.model.errors import BadInput, EvenkeelError


@contextmanager
def naming_bad_manifests(tree: Tree, config: Config) -> Iterator[None]:
    """A manifest with a field of the wrong type is bad input, not a crash.

    kustomize does not check types. The manifests are searched only once something has tripped, so that one
    odd object does not stop the moves that never read it.
    """
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        problems = (each for cluster in config.clusters for each in _problems(tree, config, cluster))
        if problem := next(problems, None):
            raise BadInput(problem) from None
        raise


def _problems(tree: Tree, config: Config, cluster: str) -> Iterator[str]:
    with suppress(EvenkeelError):
        for given in delivery.deliveries(tree, config, cluster):
            for ref, manifest in given.objects.items():
                try:
                    decode_objects(ref.kind_key, json.dumps([manifest], default=str).encode())
                except msgspec.ValidationError as error:
                    yield f"{given.folder}: {ref}: {explain(error)[1].lstrip('.: ')}"
