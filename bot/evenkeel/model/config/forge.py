"""The `forge` section: where pull requests are opened, when the git remote does not say."""

from evenkeel.model.base import Frozen


class ForgeSettings(Frozen):
    pass
