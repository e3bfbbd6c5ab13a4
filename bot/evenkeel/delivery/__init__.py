"""The ways in which a repo says where a workload runs. It returns edits and writes nothing."""

from evenkeel.delivery.charts.releases import declared_with
from evenkeel.delivery.desired import (
    changed_objects,
    declared,
    declared_on_each,
    deliveries,
    implied,
    render_ahead,
    sources,
    unread_sources,
)
from evenkeel.delivery.links import companions
from evenkeel.delivery.nova import is_scheduled_by_nova, scheduled_on
from evenkeel.delivery.syncs.unread import unread_reached

__all__ = [
    "changed_objects",
    "companions",
    "declared",
    "declared_on_each",
    "declared_with",
    "deliveries",
    "implied",
    "is_scheduled_by_nova",
    "render_ahead",
    "scheduled_on",
    "sources",
    "unread_reached",
    "unread_sources",
]
