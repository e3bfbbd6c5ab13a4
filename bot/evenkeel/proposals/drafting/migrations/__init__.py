"""Moving managed clusters between hubs: on request or in a plan, batch by batch, and back."""

from evenkeel.proposals.drafting.migrations.planned import draft_hubs, is_about_hubs
from evenkeel.proposals.drafting.migrations.progress import following_migration, observe_migration
from evenkeel.proposals.drafting.migrations.requested import draft_migrate
from evenkeel.proposals.drafting.migrations.step import draft_migration
from evenkeel.proposals.drafting.migrations.way_back import undo_migration

__all__ = [
    "draft_hubs",
    "draft_migrate",
    "draft_migration",
    "following_migration",
    "is_about_hubs",
    "observe_migration",
    "undo_migration",
]
