"""What an edit in place changes about a workload's pods, beyond what its author may have meant."""

import re

from evenkeel.checks.allowed import singleton
from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.data.stores import holds_data
from evenkeel.checks.facts import replaces
from evenkeel.checks.rule import Impacts, Remarks, ask, cluster_rule, handover_rule
from evenkeel.graph.cluster_names import replace_names
from evenkeel.graph.differences import Difference, differences
from evenkeel.graph.masking import LOOKED_UP, RANDOM
from evenkeel.graph.ownership import helm_release_of
from evenkeel.graph.pairing import images_of, pair_workloads
from evenkeel.graph.pods import containers_by_name
from evenkeel.graph.references import keys_needed_by
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import grouped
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


@handover_rule(replaces)
def variables_stay_set(move: Handover) -> Remarks:
    """The kubelet leaves `$(NAME)` as it is written where no such variable is set."""
    old = containers_by_name(move.leaving)
    for name, new in containers_by_name(move.arriving).items():
        lost = set(values_at(old.get(name), "env.name")) - set(values_at(new, "env.name"))
        text = str(values_at(new, "command", "args", "env.value"))
        if not new.get("envFrom") and (names := sorted_list(each for each in lost if f"$({each})" in text)):
            text = f"On {move.target.name}, {move.ref} would still use {names}, which it no longer sets."
            yield ask("variable-unset", f"{text} Is that meant?", names)


@cluster_rule()
def renamed_copies_match(cluster: ChangedCluster) -> Impacts:
    """An overlay's patch finds its object by name, so a new name can lose it. A Job's name is a version."""
    alone = [each for each in cluster.handovers.values() if not each.crosses and each.ref.kind != "Job"]
    for alike in grouped(alone, lambda each: frozenset(images_of(each.leaving))).values():
        gone = {each.ref: each.leaving for each in alike if each.leaves}
        new = {each.ref: each.arriving for each in alike if each.arrives}
        for ref, twin in pair_workloads(gone, new).items():
            text = f"On {cluster.name}, {twin} takes the place of {ref}"
            if singleton(gone[ref]):
                question = f"{text}, a singleton, and may start before that stops. Is a short overlap safe?"
                yield Impact(twin, ask("singleton", question, f"renamed {ref}"))
            found = (each for each in differences(gone[ref], new[twin]) if each.before is not None)
            spelling = dict(zip(ref[1:3], twin[1:3], strict=True))
            # A new version often comes with a new name, and only data can be harmed by that.
            found = (each for each in found if not each.is_version or holds_data(gone[ref]))
            if fields := sorted_list(each.field for each in found if _is_setting(each, spelling)):
                question = f"{text}, and differs in {fields}. Is that meant, or does a patch no longer match?"
                yield Impact(twin, ask("copies-differ", question, f"{ref} {fields}"))


def _is_setting(one: Difference, spelling: dict[str, str]) -> bool:
    """What the workload refers to may be renamed with it."""
    is_name = one.after is not None and one.path[-1].lower().endswith("name")
    return not (one.is_metadata or is_name or replace_names(one.before, spelling) == one.after)
