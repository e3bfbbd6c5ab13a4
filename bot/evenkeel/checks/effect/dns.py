"""Whether external-dns on the target will give an arriving object its records."""

from collections.abc import Iterator

from evenkeel.checks.rule import crosses, handover_rule
from evenkeel.graph.addresses import records_of
from evenkeel.graph.references import route_kinds
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list


@handover_rule(crosses, lambda move: move.is_first)
def gets_its_records(move: Handover) -> Iterator[Remark]:
    source, target = move.source, move.target
    for ref, manifest in move.added.items():
        if not (records := records_of(manifest)):
            continue
        used = _prefixes_in_use(target.state) if target.state else set()
        if used and used.isdisjoint(records):
            text = (
                f"{ref} is annotated with {sorted_list(records)}, and what runs on {target.name} with "
                f"{sorted_list(used)}. external-dns reads only one prefix. Will it make the records there?"
            )
            yield Remark("unknown", "dns-record", text, f"{ref} prefix")
        # An instance leaves a record to its owner, which gives it up only when it sees the object go.
        old = move.on_source(ref)
        held = records_of((source.was_declared(old) if source.is_lost else source.declared(old)) or {})
        keys = {(name, each.identifier) for each in held.values() for name in each.names}
        if taken := sorted_list(
            name
            for each in records.values()
            for name in each.names
            if (name, each.identifier) in keys and each.identifier
        ):
            text = (
                f"The record for {taken} belongs to the external-dns of {source.name}, so {ref} on "
                f"{target.name} gets none until it has a set identifier of its own. Will you see to that?"
            )
            yield Remark("unknown", "dns-record", text, f"{ref} identifier")


@cached
def _prefixes_in_use(state: ClusterState) -> set[str]:
    return {
        prefix
        for kind in ("Service", *route_kinds())
        for each in state.of(kind)
        for prefix in records_of(each)
    }
