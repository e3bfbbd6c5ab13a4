"""What the steps that give a workload a new pod template have in common: finding it, and its rollout."""

from collections.abc import Callable
from functools import partial

from evenkeel import delivery
from evenkeel.delivery.releases import release_objects
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import helm_release_of, pods_of
from evenkeel.graph.pods import node_terms
from evenkeel.graph.replicas import as_it_runs, readiness
from evenkeel.model.change import Change
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, Objects, Ref, bare_object, dig, pod_spec, values_at
from evenkeel.model.steps import WorkloadStep
from evenkeel.model.wording import counted
from evenkeel.steps.draft import StepChanges
from evenkeel.steps.fields import restored
from evenkeel.steps.merge import Merge
from evenkeel.steps.protocol import Undo


def view_of(ws: Workspace, tree: Tree, cluster: str, workload: Ref) -> Graph:
    """The cluster as the tree declares it, with the chart that installs the workload."""
    fleet = ws.clusters([cluster])
    objects = delivery.declared_with(tree, ws.config, cluster, workload)
    return Graph.of(cluster, fleet.states.get(cluster), objects, fleet.unscanned.get(cluster, ""))


def chart_objects(tree: Tree, config: Config, cluster: str, ref: Ref) -> Objects:
    """What a HelmRelease installs. Empty for any other kind, or if the chart cannot be read."""
    return release_objects(tree, config, cluster, ref).objects if ref.kind_key == "HelmRelease" else {}


def declared_in(view: Graph, workload: Ref) -> Manifest:
    if workload in view.objects:
        return view.objects[workload]
    if (release := helm_release_of(view.running(workload) or {})) in view.objects:
        raise Refusal(
            f"{workload} comes from {release} on {view.name}, whose chart could not be read or does not "
            "render it. `evenkeel inventory` says why."
        )
    raise Refusal(f"The repo does not declare {workload} on {view.name}.")


def state_of(view: Graph) -> ClusterState:
    if view.state is None:
        raise Refusal(f"{view.name} cannot be read ({view.unscanned.rstrip('.')}).")
    return view.state


def declared_spec(ws: Workspace, tree: Tree, step: WorkloadStep) -> Manifest:
    return pod_spec(view_of(ws, tree, step.cluster, step.workload).objects.get(step.workload, {}))


def reserved_by_rollout(view: Graph, step: WorkloadStep, wanted: Manifest) -> StepChanges:
    """Once it is merged, the base has the new template already, and the pods still have to get it."""
    current = view.objects[step.workload]
    old = view.running(step.workload) if current == wanted else None
    return StepChanges.in_place(step, [Change(step.cluster, step.workload, old or current, wanted)])


def rollout_progress(
    ws: Workspace, step: WorkloadStep, merge: Merge, is_new: Callable[[Manifest], bool], what: str
) -> Progress:
    """Done once the workload is ready and every pod's spec `is_new`. `what` names the fields it sets."""
    ref, name = step.workload, f"{step.workload} on {step.cluster}"
    if not (now := declared_spec(ws, merge.today, step)) or not is_new(now):
        return Progress("skipped", f"A later commit changed {what} on {step.cluster}.")
    view = view_of(ws, merge.after, step.cluster, ref)
    workload, state = view.objects.get(ref) or bare_object(ref), view.state
    if state is None or {"Pod", ref.kind_key} & state.unreadable.keys():
        return Progress("waiting", f"{view.name} cannot be read.")
    if (live := state.get(ref)) and not is_new(pod_spec(live)):
        return Progress("waiting", f"The change has not reached {name} yet.")
    ready = readiness(view.name, state, workload)
    # The pods of a Job that began earlier run to their end.
    is_due = ready.arrived and ref.kind != "CronJob"
    pods = pods_of(state, as_it_runs(state, workload) or workload) if is_due else ()
    if old := sum(not is_new(pod["spec"]) for pod in pods):
        return Progress("waiting", f"{name} is rolling out, with {counted(old, 'old pod')} left.")
    return ready


def placement_progress(ws: Workspace, step: WorkloadStep, merge: Merge) -> Progress:
    """The progress of a rollout that changes where the pods may run."""
    old, new = (declared_spec(ws, tree, step) for tree in (merge.before, merge.after))
    # Admission may add rules of its own, so only those that the repo writes are compared.
    keys = {*dig(old, "nodeSelector", default={}), *dig(new, "nodeSelector", default={})}
    edited = [rules for rules in (node_terms, _spread_keys) if rules(old) != rules(new)]

    def is_new(spec: Manifest) -> bool:
        selects_alike = all(dig(spec, "nodeSelector", key) == dig(new, "nodeSelector", key) for key in keys)
        return selects_alike and all(rules(spec) == rules(new) for rules in edited)

    return rollout_progress(ws, step, merge, is_new, f"where {step.workload} runs")


def _spread_keys(spec: Manifest) -> set[str]:
    return set(values_at(spec, "topologySpreadConstraints.topologyKey"))


def undo_rollout(ws: Workspace, step: WorkloadStep, merge: Merge, **inverse: object) -> Undo:
    back = step.model_copy(update={"withdrawal": True, **inverse})
    return Undo(steps=(back,), restore=partial(restored, ws.config, merge, step.subjects))
