"""The `migration` section."""

from evenkeel.model.base import Frozen


class MigrationSettings(Frozen):
    pass
