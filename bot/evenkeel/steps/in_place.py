"""What the steps that change a workload in place have in common: finding it, its edit, and the way back."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from evenkeel import delivery
from evenkeel.edit.merge import changed_fields, path_in, with_change
from evenkeel.edit.yamledit.values import same, value_at
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.graph.ownership import helm_release_of, pods_of
from evenkeel.graph.readiness import readiness
from evenkeel.graph.transition import Twins
from evenkeel.graph.view import ClusterView
from evenkeel.kinds.table import kind_at
from evenkeel.model.change import Change, StepIntent
from evenkeel.model.cluster import ClusterState
from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from evenkeel.model.evidence import Evidence
from evenkeel.model.ledger import Progress
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.steps import Step
from evenkeel.model.wording import counted
from evenkeel.proof.diff import RenderDiff
from evenkeel.proof.prove import Proved
from evenkeel.steps.draft import Draft, StepChanges
from evenkeel.steps.fields import edit_fields, field_intent
from evenkeel.steps.judging import judged
from evenkeel.steps.merge import Merge


def is_editable(kind_key: str) -> bool:
    """Whether a step may give such a workload a new pod template. It may for a kind of the config."""
    kind = kind_at(kind_key)
    return kind.editable or bool(kind.workload and kind.pod_template and not kind.addon)


def view_of(ws: Workspace, tree: Tree, cluster: str, workload: Ref) -> ClusterView:
    fleet = ws.clusters([cluster])
    objects = delivery.declared_with(tree, ws.config, cluster, workload)
    return ClusterView(cluster, fleet.states.get(cluster), objects, fleet.unscanned.get(cluster, ""))


def declared_in(view: ClusterView, workload: Ref) -> Manifest:
    if workload not in view.declared:
        release = helm_release_of((view.state.get(workload) if view.state else None) or {})
        if release in view.declared:
            raise Refusal(
                f"{workload} comes from {release} on {view.name}, whose chart could not be read or does not "
                "render it. `evenkeel inventory` says why."
            )
        raise Refusal(f"The repo does not declare {workload} on {view.name}.")
    return view.declared[workload]


def state_of(view: ClusterView) -> ClusterState:
    if view.state is None:
        raise Refusal(f"{view.name} cannot be read ({view.unscanned.rstrip('.')}).")
    return view.state


def judged_edit(
    ws: Workspace, draft: Draft, step: Step, proved: Proved, twins: Iterable[Twins] = ()
) -> Draft:
    """The draft with the step, its proved edit, and the judge's remarks on that."""
    draft = draft.with_step(step).adding(Evidence(proofs=[proved.proof]))
    made = StepChanges(proved.diff.changes, proved.diff.after, dict.fromkeys(twins, step))
    return judged(ws, draft.with_remarks(proved.remarks, *step.cluster_names), made)


def in_place(step: Step, changes: Sequence[Change] = ()) -> StepChanges:
    """The changes of a step whose workloads stay on their cluster. `changes` are those that it predicts."""
    return StepChanges(changes, twins={(place, place): step for place in step.subjects})


def way_back_intent(diff: RenderDiff, keys: Iterable[tuple[str, Ref]]) -> StepIntent:
    """A rollback restores whatever these objects were, which only git knows."""
    own = set(keys)
    return field_intent([each for each in diff.changes if each.key in own])


def restored(config: Config, merge: Merge, keys: Iterable[tuple[str, Ref]], today: Tree) -> Tree:
    """`today` with the fields that the merge changed in these objects set back, and later changes kept."""
    changes = []
    for cluster, ref in keys:
        old, new, now = (
            delivery.declared_with(tree, config, cluster, ref).get(ref)
            for tree in (merge.before, merge.after, today)
        )
        if old == new:
            continue
        if not (old and new and now):
            raise Refusal(f"Later commits removed what {merge.name} changed in {ref} on {cluster}.")
        wanted = now
        for path in changed_fields(new, old):
            held, merged = value_at(now, path_in(now, new, path)), value_at(new, path)
            # A list goes back item by item, which keeps those that were added since.
            is_list = all(isinstance(each, list) for each in (held, merged, value_at(old, path)))
            if same(held, merged) or (is_list and all(each in held for each in merged)):
                with suppress(LookupError):
                    wanted = with_change(wanted, new, old, path)
        changes += [Change(cluster, ref, now, wanted)] if wanted != now else []
    if not changes:
        raise Refusal(f"Later commits replaced all that {merge.name} set, and a rollback would undo them.")
    return edit_fields(today, config, changes).diff.after


def rollout_progress(view: ClusterView, workload: Manifest, is_new: Callable[[Manifest], bool]) -> Progress:
    """Done once the workload is ready and every pod's spec `is_new`."""
    ref, state = ref_of(workload), view.state
    if state is None or {"Pod", ref.kind_key} & state.unreadable.keys():
        return Progress("waiting", f"{view.name} cannot be read.")
    if (live := state.get(ref)) and not is_new(dig(pod_template(live), "spec", default={})):
        return Progress("waiting", f"The change has not reached {ref} on {view.name} yet.")
    if not (ready := readiness(view.name, state, workload)).arrived:
        return ready
    # The pods of a Job that began earlier run to their end.
    pods = pods_of(state, workload) if ref.kind != "CronJob" else ()
    if old := sum(not is_new(pod["spec"]) for pod in pods):
        return Progress(
            "waiting", f"{ref} on {view.name} is rolling out, with {counted(old, 'old pod')} left."
        )
    return ready
