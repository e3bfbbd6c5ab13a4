"""A label or annotation that is not known to be descriptive asks some controller for something."""

import re
from collections.abc import Iterator
from functools import lru_cache

from evenkeel.checks.cluster import ROLES
from evenkeel.checks.facts import companions, marks_of, new_parts, relocates, sees_source, sees_target, starts
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.ownership import controller_of
from evenkeel.graph.references import fields_of, named
from evenkeel.graph.transition import Handover
from evenkeel.kinds.entries import BUILT_IN_GROUPS
from evenkeel.kinds.table import Table, known_annotations, table
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    condition,
    dig,
    group_of,
    is_descriptive,
    is_harmless,
    pod_template,
    ref_of,
)
from evenkeel.model.wording import sorted_list

OFF = ("false", "disabled", "none")
_SWITCHES = (*OFF, "true", "enabled", "on", "off")
_READINESS = ("Ready", "Active", "Available", "Programmed")
_NAME = re.compile(r"(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.-]*)")
# Many projects share each of these, and are told apart by one more label.
_SHARED_DOMAINS = (
    *("k8s.io", "x-k8s.io", "kubernetes.io", "openshift.io", "cncf.io", "coreos.com"),
    *("google.com", "gke.io", "amazonaws.com", "k8s.aws", "azure.com", "github.com"),
)


@handover_rule(relocates, sees_target)
def named_objects_exist(move: Handover) -> Remarks:
    """A value may name a custom resource, as `kueue.x-k8s.io/queue-name` names a queue."""
    source, target, home = move.source, move.target, move.ref.namespace
    holders = (*_holders(move), {"metadata": {"labels": source.namespace_labels(home)}})
    values = (value for each in holders for value in switched_on(each).values())
    names = {(space or home, name) for value in values for space, name in _NAME.findall(value)}
    found = [each for place in sorted(names - {(home, move.ref.name)}) for each in _named(source, *place)]
    found += (each for holder in holders for each in _named_by_fields(move, holder))
    for ref, manifest in {ref_of(each): each for each in found}.items():
        there = move.on_target(ref)
        is_unready = any(condition(target.running(there) or {}, each) == "False" for each in _READINESS)
        if source.stays(ref, manifest) and (is_unready or not target.find(there)):
            text = f"{move.ref} names {ref}, which {'is not ready' if is_unready else 'was not found'}"
            yield ask("provider", f"{text} on {target.name}. Will it work there?", str(ref))


def _named_by_fields(move: Handover, holder: Manifest) -> Iterator[Manifest]:
    """A field such as `vaultAuthRef` is named for a kind. `providers` follows those that are known."""
    for rule in holder.get("rules") or () if holder.get("kind") in ROLES else ():
        for name in dig(rule, "resourceNames", default=()):
            found = _named(move.source, move.ref.namespace, str(name))
            yield from (each for each in found if group_of(each) in dig(rule, "apiGroups", default=()))
    if group_of(holder) in BUILT_IN_GROUPS or holder.get("kind") == "HelmRelease":
        return
    known = {(each.kind, each.name) for each in dependencies_of(holder)}
    for key, value in fields_of(holder.get("spec")):
        for ref in named(value, "", move.ref.namespace):
            for each in _named(move.source, ref.namespace, ref.name):
                is_meant = each["kind"].lower() in key.lower() or key.endswith(("Ref", "Refs"))
                if is_meant and ref.kind in ("", each["kind"]) and (each["kind"], ref.name) not in known:
                    yield each


@handover_rule(relocates, starts, sees_source)
def controllers_answer(move: Handover) -> Remarks:
    """The domain of a key tells whose it is. That project's settings may be in the namespace, unnamed."""
    source, target = move.source, move.target
    missing = _projects(source.seen) - _projects(target.seen) if _projects(target.seen) else set()
    for key in sorted({key for each in _holders(move) for key in switched_on(each)}):
        if (project := _project(key)) in missing:
            text = f"{move.ref} is marked with {key}, and {target.name} has no CRD of {project}."
            yield ask("provider", f"{text} Will it work without that controller?", project)
    for part, twin in move.twins:
        for project in sorted(set(map(_project, switched_on(pod_template(twin) or {})))):
            theirs = {ref.kind for ref in _settings_of(target, project, ref_of(twin).namespace)}
            ours = _settings_of(source, project, ref_of(part).namespace)
            if names := sorted_list(ref for ref in ours if ref.kind not in theirs):
                text = f"The pods of {ref_of(part)} use {project}, and {target.name} has nothing like"
                yield ask("provider", f"{text} {names}. Will they work there?", names)


def is_instruction(graph: Graph, key: str, value: str) -> bool:
    """A switch is, and so is any key of a project that has a controller. A team's own keys only describe."""
    is_of_a_project = _project(key) in _known_projects(table()) or _project(key) in _projects(graph.seen)
    is_shared = key.partition("/")[0].endswith(_SHARED_DOMAINS)
    return not is_descriptive(key) and (is_of_a_project or is_shared or value.lower() in _SWITCHES)


@lru_cache(maxsize=1)
def _known_projects(kinds: Table) -> set[str]:
    return set(map(_project, (*(kind.group for kind in kinds.kinds.values()), *known_annotations())))


def _holders(move: Handover) -> list[Manifest]:
    along = (each for ref, each in companions(move).items() if ref.kind != "Namespace")
    return [*new_parts(move), *filter(None, map(pod_template, new_parts(move))), *along]


def switched_on(holder: Manifest) -> dict[str, str]:
    """Its labels and annotations, but for those that only describe it, or that are off."""
    marks = marks_of(holder).items()
    return {key: str(value) for key, value in marks if not is_descriptive(key) and value not in OFF}


def _project(key: str) -> str:
    """The domain of the project that owns an API group, or the key of a label or annotation."""
    labels = key.partition("/")[0].split(".")
    return ".".join(labels[-3:] if ".".join(labels[-2:]) in _SHARED_DOMAINS else labels[-2:])


@cached
def _projects(state: ClusterState) -> set[str]:
    return {_project(str(dig(each, "spec", "group"))) for each in state.of("CustomResourceDefinition")}


def _settings_of(graph: Graph, project: str, namespace: str) -> Iterator[Ref]:
    """Those of a harmless kind say whom they are for, and other rules follow that."""
    for ref, each in graph.custom_resources(lambda key: _project(key.partition(".")[2]) == project).items():
        is_setting = not is_harmless(ref, ()) and not controller_of(each)
        if ref.namespace == namespace and is_setting and graph.stays(ref, each):
            yield ref


def _named(graph: Graph, namespace: str, name: str) -> Iterator[Manifest]:
    found = graph.indexed(lambda catalog: catalog.custom_by_name, name).values()
    return (each for each in found if dig(each, "metadata", "namespace", default=namespace) == namespace)
