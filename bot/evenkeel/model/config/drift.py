"""The `drift` section."""

from evenkeel.model.base import Frozen


class DriftSettings(Frozen):
    pass
