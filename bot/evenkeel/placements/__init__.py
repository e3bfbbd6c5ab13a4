"""The ways in which a repo says where a workload runs. It returns edits and writes nothing."""

from evenkeel.placements.companionship import companions
from evenkeel.placements.nova import is_scheduled_by_nova, scheduled_on
from evenkeel.placements.relocation import nameable, relocate, why_left_alone
from evenkeel.placements.survey import (
    changed_objects,
    declared,
    declared_on_each,
    deliveries,
    implied,
    render_ahead,
)

__all__ = [
    "changed_objects",
    "companions",
    "declared",
    "declared_on_each",
    "deliveries",
    "implied",
    "is_scheduled_by_nova",
    "nameable",
    "relocate",
    "render_ahead",
    "scheduled_on",
    "why_left_alone",
]
