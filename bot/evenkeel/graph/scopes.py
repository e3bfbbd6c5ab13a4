# ruff: noqa
# fmt: off
from evenkeel.graph.dependencies import *  # moved
from evenkeel.graph.dependencies import Reach as Reach, scope_of as scope_of
