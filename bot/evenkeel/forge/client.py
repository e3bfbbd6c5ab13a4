# ruff: noqa
# fmt: off
from evenkeel.forge.interface import *  # moved
from evenkeel.forge.interface import Forge as Forge, forge_class as forge_class, if_allowed as if_allowed
