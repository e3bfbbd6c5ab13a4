"""The `review` section: who may approve, and how a proposal is merged and verified."""

from evenkeel.model.base import Frozen


class ReviewSettings(Frozen):
    staged: bool = False
    """Add to the target in one PR, and remove from the source in a second."""
