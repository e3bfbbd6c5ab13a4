"""A setting that names the source cluster will be wrong on the target, or was meant to stay as it is."""

from collections.abc import Iterator

from evenkeel.checks.rule import crosses, handover_rule
from evenkeel.graph.addresses import settings_of
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster_names import all_names, find_names, names_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_SHORTEST_NAME = 3


@handover_rule(crosses)
def cluster_names(move: Handover) -> Iterator[Remark]:
    ours = {name.lower() for name in names_of(move.config, move.source.name) if len(name) >= _SHORTEST_NAME}
    known = {name.lower() for name in (*ours, move.target.name, *all_names(move.config))}
    places = [
        setting.place
        for setting in settings_of(move.arriving, lambda ref: move.target.find(ref) or move.source.find(ref))
        if any(word[0] in ours for word in find_names(setting.text.lower(), known))
    ]
    if places:
        yield Remark(
            "unknown",
            "names-source",
            f"On {move.target.name}, {move.ref} would still name {move.source.name} in "
            f"{sorted_list(places)}. Is that right? If not, patch the value in the target's overlay.",
            sorted_list(places, most=1000),
        )
