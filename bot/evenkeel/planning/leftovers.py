# ruff: noqa
# fmt: off
from evenkeel.planning.inhabitants import *  # moved
from evenkeel.planning.inhabitants import Inhabitants as Inhabitants
