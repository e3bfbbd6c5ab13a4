"""What is particular to a chart's objects when they leave one cluster and arrive on another."""

from collections.abc import Iterator

from evenkeel.graph.masking import RANDOM
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Objects
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list
from evenkeel.render.helm.chart import ON_DELETE, hook_events
from evenkeel.render.helm.template import random_fields


def chart_remarks(move: Handover) -> Iterator[Remark]:
    yield from _on_arrival(move.added, move.target.name)
    # Argo CD has hooks of its own too, and is asked about both kinds where its syncs are checked.
    if any(ref.kind == "HelmRelease" for ref in move.removed):
        yield from _on_departure(move.removed, move.source.name)


def _on_arrival(added: Objects, target: str) -> Iterator[Remark]:
    """A random name, label or checksum matters to nothing outside the release. Any other value may."""
    restless = []
    for ref, manifest in sorted(added.items()):
        paths = list(random_fields(manifest))
        shown = str(ref).replace(RANDOM, "…")
        if fields := [".".join(map(str, path)) for path in paths if "metadata" not in path]:
            text = (
                f"The chart draws {sorted_list(fields)} of {shown} at random, so {target} gets new values. "
                "Whatever was encrypted, signed or shared with the old ones will stop working. "
                "Set them in the values, or accept this if nothing depends on them."
            )
            yield Remark("unknown", "drawn-anew", text, f"{shown} {fields}")
        elif paths:
            restless.append(shown)
    if restless:
        text = f"A name or an annotation of {sorted_list(restless)} is random, and was left out of the proof."
        yield Remark("note", "random-metadata", text)


def _on_departure(removed: Objects, source: str) -> Iterator[Remark]:
    hooks = (
        ref for ref, each in removed.items() if ref.kind in ("Job", "Pod") and hook_events(each) & ON_DELETE
    )
    if names := sorted_list(hooks):
        text = (
            f"Deleting the release on {source} runs its hook {names}, which may clean up what the new copy "
            "needs. Is that safe?"
        )
        yield Remark("unknown", "delete-hook", text, names)
