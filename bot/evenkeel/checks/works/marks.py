"""A label or annotation that is not known to be descriptive asks some controller for something."""

import re
from collections.abc import Iterator

from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import dependencies_of
from evenkeel.graph.ownership import controller_of
from evenkeel.graph.references import fields_of, named
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import (
    Manifest,
    Ref,
    annotations_of,
    condition,
    dig,
    group_of,
    is_descriptive,
    is_harmless,
    labels_of,
    pod_template,
    ref_of,
)
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

OFF = ("false", "disabled", "none")
_READINESS = ("Ready", "Active", "Available", "Programmed")
_NAME = re.compile(r"(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.-]*)")
# Many projects share each of these, and are told apart by one more label.
_SHARED_DOMAINS = (
    *("k8s.io", "x-k8s.io", "kubernetes.io", "openshift.io", "cncf.io", "coreos.com"),
    *("google.com", "gke.io", "amazonaws.com", "k8s.aws", "azure.com", "github.com"),
)


@handover_rule(relocates, sees_target)
def named_objects_exist(move: Handover) -> Iterator[Remark]:
    """A value may name a custom resource, as `kueue.x-k8s.io/queue-name` names a queue."""
    home = move.ref.namespace
    holders = (*_holders(move), {"metadata": {"labels": move.source.namespace_labels(home)}})
    values = (value for each in holders for value in _marks(each).values())
    names = {(space or home, name) for value in values for space, name in _NAME.findall(value)}
    found = [
        each for place in sorted(names - {(home, move.ref.name)}) for each in _named(move.source, *place)
    ]
    found += (each for holder in holders for each in _named_by_fields(move, holder))
    for ref, manifest in {ref_of(each): each for each in found}.items():
        if move.source.stays(ref, manifest) and (problem := _problem(move, move.on_target(ref))):
            text = f"{move.ref} names {ref}, which {problem} on {move.target.name}."
            yield Remark("unknown", "provider", f"{text} Will it work there?", str(ref))


def _problem(move: Handover, ref: Ref) -> str:
    if not move.target.find(ref):
        return "was not found"
    live = move.target.running(ref) or {}
    return "is not ready" if any(condition(live, each) == "False" for each in _READINESS) else ""


def _named_by_fields(move: Handover, holder: Manifest) -> Iterator[Manifest]:
    """A field such as `vaultAuthRef` is named for a kind. `providers` follows those that are known."""
    for rule in holder.get("rules") or () if holder.get("kind") in ("Role", "ClusterRole") else ():
        for name in dig(rule, "resourceNames", default=()):
            found = _named(move.source, move.ref.namespace, str(name))
            yield from (each for each in found if group_of(each) in dig(rule, "apiGroups", default=()))
    if not (ref_of(holder).group or holder.get("kind") == "Rollout"):
        return
    known = {(each.kind, each.name) for each in dependencies_of(holder)}
    for key, value in fields_of(holder.get("spec")):
        for ref in named(value, "", move.ref.namespace):
            for each in _named(move.source, ref.namespace, ref.name):
                is_meant = each["kind"].lower() in str(key).lower() or str(key).endswith(("Ref", "Refs"))
                if is_meant and ref.kind in ("", each["kind"]) and (each["kind"], ref.name) not in known:
                    yield each


@handover_rule(relocates, sees_target)
def controllers_answer(move: Handover) -> Iterator[Remark]:
    """The domain of a key tells whose it is. That project's settings may be in the namespace, unnamed."""
    source, target = move.source.state, move.target.state
    if source is None or target is None or move.has_arrived:
        return
    for key in sorted({key for each in _holders(move) for key in _marks(each)}):
        project = _project(key.partition("/")[0])
        if project in _projects(source) and _projects(target) and project not in _projects(target):
            text = f"{move.ref} is marked with {key}, and {target.name} has no CRD of {project}."
            yield Remark("unknown", "provider", f"{text} Will it work without that controller?", project)
    for part, twin in move.twins:
        for project in sorted({_project(key.partition("/")[0]) for key in _marks(pod_template(twin) or {})}):
            theirs = {ref.kind for ref in _settings_of(move.target, project, ref_of(twin).namespace)}
            ours = _settings_of(move.source, project, ref_of(part).namespace)
            if names := sorted_list(ref for ref in ours if ref.kind not in theirs):
                text = (
                    f"The pods of {ref_of(part)} use {project}, and {target.name} has nothing like {names}."
                )
                yield Remark("unknown", "provider", f"{text} Will they work there?", names)


def _holders(move: Handover) -> list[Manifest]:
    twins = [twin for _, twin in move.twins]
    along = (each for ref, each in move.added.items() if move.is_first and ref.kind != "Namespace")
    return [*twins, *filter(None, map(pod_template, twins)), *along]


def _marks(holder: Manifest) -> dict[str, str]:
    marks = (labels_of(holder) | annotations_of(holder)).items()
    return {key: str(value) for key, value in marks if not is_descriptive(str(key)) and value not in OFF}


def _project(domain: str) -> str:
    labels = domain.split(".")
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
