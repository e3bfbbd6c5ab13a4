"""What a workload's owner allows, through annotations, and what the fleet's regions allow."""

from evenkeel.checks.facts import crosses
from evenkeel.checks.rule import Remarks, ask, handover_rule, refuse
from evenkeel.graph.transition import Handover
from evenkeel.model.annotations import PREFIX, mistakes_in, owner_annotations
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest
from evenkeel.model.selectors import matches, parse_selector
from evenkeel.model.wording import sorted_list


def pinned(manifest: Manifest) -> bool:
    return owner_annotations(manifest).pin == "true"


def singleton(manifest: Manifest) -> bool:
    return owner_annotations(manifest).singleton == "true"


def group_of(manifest: Manifest) -> str | None:
    return owner_annotations(manifest).group


def allows_cluster(manifest: Manifest, config: Config, cluster: str) -> bool:
    selector = owner_annotations(manifest).cluster_selector
    return selector is None or matches(parse_selector(selector), cluster_labels(config, cluster))


def cluster_labels(config: Config, cluster: str) -> dict[str, str]:
    return config.clusters[cluster].labels if cluster in config.clusters else {}


@handover_rule(crosses)
def annotations_are_valid(move: Handover) -> Remarks:
    for key, problem in mistakes_in(move.leaving).items():
        text = f"{key} on {move.ref} has no effect: {problem} Correct it, or accept to move without it."
        yield ask("annotation", text, f"{key} {problem}")


@handover_rule(crosses, lambda move: move.stop)
def is_not_pinned(move: Handover) -> Remarks:
    if pinned(move.leaving) or pinned(move.source.running(move.ref) or {}):
        text = f"{move.ref} is pinned to {move.source.name} by {PREFIX}pin."
        yield refuse("pinned", f"{text} Its owner can remove the annotation.")


@handover_rule(crosses)
def cluster_is_allowed(move: Handover) -> Remarks:
    if not allows_cluster(move.leaving, move.config, move.target.name):
        others = (name for name in move.config.clusters if name != move.source.name)
        allowed = sorted_list(name for name in others if allows_cluster(move.leaving, move.config, name))
        wanted = f"{owner_annotations(move.leaving).cluster_selector} ({PREFIX}cluster-selector)"
        text = f"{move.ref} may run only on clusters labelled {wanted}, and {move.target.name} is not."
        advice = f"Try {allowed}." if allowed else "No other cluster in the config is."
        yield refuse("cluster-selector", f"{text} {advice}")


@handover_rule(crosses, lambda move: group_of(move.leaving) and (move.leaves or move.arrives))
def group_stays_together(move: Handover) -> Remarks:
    source, group = move.source, str(group_of(move.leaving))
    members = source.indexed(lambda catalog: catalog.groups, group, live=False).keys()
    copied = () if move.stop else (each.ref for each in move.transition.handovers if each.arrives)
    if behind := sorted_list(members - {move.ref, *copied} - source.gone):
        text = f"{move.ref} is in the group {group} ({PREFIX}group), and {behind} would stay"
        yield refuse("group", f"{text} on {source.name}. Move the whole group in one command.")


@handover_rule(crosses)
def region_is_kept(move: Handover) -> Remarks:
    here = cluster_labels(move.config, move.source.name).get("region")
    there = cluster_labels(move.config, move.target.name).get("region")
    if here and there and here != there and not move.config.policy.cross_region:
        text = (
            f"{move.ref} would leave the region {here} for {there}, which may change latency, cost and "
            "where data is processed. May it? `policy.cross_region` allows this for every move."
        )
        yield ask("region", text, f"{here} {there}")


@handover_rule(crosses)
def boundary_is_kept(move: Handover) -> Remarks:
    source, target = move.source.name, move.target.name
    if label := move.config.boundary_between(source, target):
        here, there = (move.config.boundary_labels(each)[label] for each in (source, target))
        text = f"{move.ref} would go from {label}={here} on {source} to {label}={there} on {target}"
        question = f"{text}, across `policy.boundaries`. Is that intended?"
        yield ask("boundary", question, f"{label} {here} {there}")
