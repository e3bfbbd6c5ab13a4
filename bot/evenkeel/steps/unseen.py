"""Sets what the repo declares for a cluster against what runs there, and against what could not be read."""

from evenkeel import delivery
from evenkeel.delivery.placement import Delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import helm_release_of, owner_of
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.objects import Ref, dig, ref_of, workload_kinds
from evenkeel.model.wording import counted, listed
from evenkeel.planning.coverage import Coverage, coverage_of

_MOST_NAMED = 3


def coverage_on(tree: Tree, config: Config, cluster: str, state: ClusterState) -> Coverage:
    """A source that fails to render declares nothing, so this does not raise."""
    sources = delivery.sources(tree, config, cluster)
    declared = {ref: manifest for source in sources for ref, manifest in source.objects.items()}
    return coverage_of(state, declared, filter(None, map(unread_application, sources)))


def unread_application(source: Delivery) -> Ref | None:
    """An Application whose chart could not be read stands for whatever the chart installs."""
    is_chart = source.unread and source.source.chart
    return ref_of(source.via) if is_chart and source.via and source.via["kind"] == "Application" else None


def unread_on(tree: Tree, config: Config, cluster: str) -> list[Delivery]:
    """The cluster's unread sources, and those on the hub that may lead to any cluster."""
    anywhere = (
        each for each in delivery.unread_sources(tree, config, None) if each.sync and not each.sync.path_field
    )
    return [*delivery.unread_sources(tree, config, cluster), *anywhere]


def whereabouts(ws: Workspace, tree: Tree, cluster: str, namespace: str, name: str) -> list[str]:
    """Sentences on an undeclared workload: what runs under its name, and which source may hold it."""
    state = ws.state_of(cluster)
    refs = (Ref(key.partition(".")[0], namespace, name, key.partition(".")[2]) for key in workload_kinds())
    live = [each for ref in refs if state and (each := state.get(ref))]
    words, sentences = {namespace, name}, []
    if state and live:
        ref, coverage = ref_of(live[0]), coverage_on(tree, ws.config, cluster, state)
        owner = helm_release_of(live[0]) or owner_of(state, live[0])
        if owner == ref:
            pods = coverage.undeclared.get(ref)
            size = f", with {counted(pods, 'pod')}" if pods else ""
            sentences.append(f"A {ref.kind} of that name runs there{size}.")
        elif owner in delivery.declared(tree, ws.config, cluster):
            return [f"The {ref.kind} of that name comes from {owner}. Name that instead."]
        else:
            sentences.append(f"A {ref.kind} of that name runs there, and belongs to {owner}.")
    unread = unread_on(tree, ws.config, cluster)
    likely = [each for each in unread if not words.isdisjoint(_words_of(each))]
    sentences += [
        f"{each.label} may hold it, and was not read: {each.unread.splitlines()[0].rstrip('.')}."
        for each in likely[:_MOST_NAMED]
    ]
    if unread and not likely:
        labels = listed(dict.fromkeys(each.label for each in unread), _MOST_NAMED + 1)
        sentences.append(f"It may be in a source that was not read: {labels}.")
    advice = f"`evenkeel inventory --cluster {cluster}` lists what is seen and unseen."
    return [*sentences, advice] if sentences else []


def _words_of(source: Delivery) -> set[str]:
    paths = (("spec", "destination", "namespace"), ("spec", "targetNamespace"), ("metadata", "name"))
    return {*source.folder.split("/"), *(str(dig(source.via, *path)) for path in paths)}
