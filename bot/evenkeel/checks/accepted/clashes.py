"""Names and node ports that are taken on the target. Applying over an object would change somebody else's."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from evenkeel.checks.rule import arrives, host_rule
from evenkeel.checks.scheduler.context import HostContext, earlier_starts
from evenkeel.checks.scheduler.target import Target
from evenkeel.graph.digests import SUMMARY, digests_of
from evenkeel.model.objects import Manifest, Ref, dig, is_workload, ref_of
from evenkeel.model.verdict import Remark

SHARED_KINDS = ("Namespace", "ServiceAccount", "CustomResourceDefinition")


@host_rule(arrives)
def names_are_free(context: HostContext) -> Iterator[Remark]:
    move, target = context.move, context.target
    for ref, new in target.added.items():
        is_anothers = is_workload(ref) and ref != context.workload
        if ref.kind in SHARED_KINDS or is_anothers or not (live := target.live(ref) or _pod_of(ref, target)):
            continue
        content = {
            key: value for key, value in new.items() if key not in ("apiVersion", "metadata", "status")
        }
        there = f"{target.name} already has {ref}"
        if not is_workload(ref) and ref.kind != "Secret" and _has_content(live, new, content):
            yield Remark(
                "note", "name-clash", f"{there}, with the same content. The repo will now manage it."
            )
        elif is_workload(ref) or ref.kind == "Service":
            yield Remark(
                "red",
                "name-clash",
                f"{there}, which the move would replace. Remove or rename one of them.",
                "live",
            )
        else:
            yield Remark(
                "unknown", "name-clash", f"{there}, which may differ. May the move overwrite it?", str(ref)
            )
    namesakes = (layer.starts_by_workload.get(context.workload, ()) for layer in move.target.layers)
    for other in chain.from_iterable(namesakes):
        if other.arrives and other.source.name != move.source.name:
            text = f"Another move brings {context.workload} to {target.name}, from {other.source.name}."
            yield Remark("red", "name-clash", f"{text} Abort one of the two.")


@host_rule(arrives)
def node_ports_are_free(context: HostContext) -> Iterator[Remark]:
    target = context.target
    for ref, new in target.added.items():
        if ref.kind_key != "Service" or not (ports := _node_ports(new)):
            continue
        target.consulted.add("Service")
        promised = [each for move in earlier_starts(context.move) for each in move.added.values()]
        for other in (*target.state.of("Service"), *promised):
            if (taken := ports & _node_ports(other)) and ref_of(other) != ref:
                text = f"{ref} asks for node port {min(taken)}, which {ref_of(other)} holds on {target.name}."
                yield Remark("red", "name-clash", f"{text} Choose another, or leave `nodePort` out.")


def _pod_of(ref: Ref, target: Target) -> Manifest | None:
    """A kubectl List may show a workload only by its pods."""
    is_left_out = is_workload(ref) and target.state.assumed_empty(ref.kind)
    return target.graph.live.workloads.get(ref) if is_left_out else None


def _node_ports(service: Manifest) -> set[str]:
    ports = dig(service, "spec", "ports", default=()) if service.get("kind") == "Service" else ()
    return {str(number) for port in ports if (number := dig(port, "nodePort"))}


def _has_content(live: Manifest, new: Manifest, content: Manifest) -> bool:
    """Of a ConfigMap that was read from a cluster, only digests are left."""
    if new.get("kind") == "ConfigMap" and SUMMARY in live:
        return digests_of(new).items() <= digests_of(live).items()
    return _is_part_of(content, live)


def _is_part_of(declared: Any, live: Any) -> bool:
    """The API server adds defaults, so a live object may say more than the same one in the repo."""
    if isinstance(declared, dict) and isinstance(live, dict):
        return all(_is_part_of(value, live.get(key)) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        return len(declared) == len(live) and all(map(_is_part_of, declared, live))
    return bool(declared == live)
