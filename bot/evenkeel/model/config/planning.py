"""The `planning` section."""

from evenkeel.model.base import Frozen


class PlanningSettings(Frozen):
    pass
