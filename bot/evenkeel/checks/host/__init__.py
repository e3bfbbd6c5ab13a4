"""Can the target host it? The way from manifest to bound pod, as Kubernetes 1.34 goes it.

`admission` makes the pod, `filters` find its nodes, `room` counts what fits in any order of scheduling, and
`rules` turn all that into remarks. Only the default scheduler's hard filters are modelled, never its scores.
"""

from evenkeel.checks.host.arrivals import arrivals
from evenkeel.checks.host.card import can_host
from evenkeel.checks.host.filters.nodes import eligible_nodes
from evenkeel.checks.host.places import places_for, shape_of
from evenkeel.checks.host.replicas import replicas_of
from evenkeel.checks.host.rollout import can_roll_out
from evenkeel.checks.host.target import Target
from evenkeel.model.case import Case
from evenkeel.model.resources import Resources, add_into

__all__ = ["can_host", "can_roll_out", "demand", "eligible_nodes", "places_for", "replicas_of", "shape_of"]


def demand(case: Case) -> Resources:
    """What all replicas request, as the target would admit them."""
    total: Resources = {}
    for pods in arrivals(case, Target(case)):
        add_into(total, pods.request, pods.replicas)
    return total
