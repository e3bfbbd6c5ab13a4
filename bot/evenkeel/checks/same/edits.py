"""What an edit in place changes about a workload's pods, beyond what its author may have meant."""

import re

from evenkeel.checks.facts import replaces
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.graph.masking import LOOKED_UP, RANDOM
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.pairing import images_of
from evenkeel.graph.references import keys_needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import pod_spec, values_at
from evenkeel.model.wording import sorted_list

_TAG = re.compile(r"[:@][^/]*$|\$\{")


@handover_rule(replaces)
def images_keep_their_tags(move: Handover) -> Remarks:
    """That is how it shows when an overlay's pin no longer matches the name in its base."""
    old, new = images_of(move.leaving), images_of(move.arriving)
    tagged = (name for name in old.keys() & new.keys() if _TAG.search(old[name]))
    if names := sorted_list(new[name] for name in tagged if not _TAG.search(new[name])):
        text = f"On {move.target.name}, {move.ref} would run {names} without a tag, and so the latest."
        yield ask("version-changes", f"{text} Is that intended?", names)


def _is_upgraded(move: Handover) -> bool:
    return (move.target.name, helm_release_of(move.arriving)) in move.transition.charts


@handover_rule(replaces, _is_upgraded)
def secrets_stay(move: Handover) -> Remarks:
    """Any edit of a release's values is an upgrade, in which its chart draws random values again."""
    secrets = {ref for ref, _ in keys_needed_by(move.arriving) if ref.kind == "Secret"}
    texts = {ref: repr(move.target.declared(ref)) for ref in secrets if ref not in move.added}
    drawn = (ref for ref, text in texts.items() if RANDOM in text and LOOKED_UP not in text)
    if names := sorted_list(drawn):
        text = f"The chart of {move.ref} draws {names} at random, so its new pods on {move.target.name}"
        text += " may get another value. Can they work with that?"
        yield ask("drawn-anew", text, f"upgrade {names}")


@handover_rule(replaces)
def same_tolerations(move: Handover) -> Remarks:
    """A taint sets nodes aside, and only the workload's owner knows whether it belongs there."""
    old, new = (values_at(pod_spec(each), "tolerations") for each in (move.leaving, move.arriving))
    if added := [each for each in new if each not in old]:
        taints = sorted_list(each.get("key") for each in added)
        text = f"{move.ref} on {move.source.name} would newly tolerate the taint {taints}."
        key = str([sorted(each.items()) for each in added])
        yield ask("toleration", f"{text} May it run on the nodes that have it?", key)
