"""Which kinds are read from a cluster, and the least RBAC that allows it."""

import re
from collections.abc import Iterable
from typing import get_args

from evenkeel.kinds.entries import Kind, Purpose
from evenkeel.kinds.table import key_of, kind_at, kinds_where
from evenkeel.model.cache import grouped
from evenkeel.model.objects import Manifest, dig

# One object for each pod, image or request. They record what happened, and depend on nothing.
_RECORDS = re.compile(r"(?:Report|Endpoint|EndpointSlice|Identity|Event|Request|Run|Revision|Backup)$")


def required_kinds() -> list[Kind]:
    """A cluster that serves one of these and refuses to list it leaves a question."""
    return kinds_where(lambda kind: kind.read)


def optional_kinds(definitions: Iterable[Manifest]) -> list[Kind]:
    """The others that the CRDs define. They are read where the role allows it."""
    names = ((dig(each, "spec", "names", "kind"), dig(each, "spec", "group")) for each in definitions)
    kinds = (kind_at(key_of(name, group)) for name, group in names if name and group)
    return [kind for kind in kinds if not kind.read and not _RECORDS.search(kind.name)]


def kinds_by_purpose() -> dict[Purpose, list[Kind]]:
    return {each: [kind for kind in required_kinds() if kind.read == each] for each in get_args(Purpose)}


def rbac_rules() -> list[Manifest]:
    """The `rules` of a ClusterRole that can list the required kinds, and do nothing else."""
    return [
        {"apiGroups": [group], "resources": sorted(kind.plural for kind in kinds), "verbs": ["list"]}
        for group, kinds in sorted(grouped(required_kinds(), lambda kind: kind.group).items())
    ]
