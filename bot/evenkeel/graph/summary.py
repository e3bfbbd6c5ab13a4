# ruff: noqa
# fmt: off
from evenkeel.graph.differences import *  # moved
from evenkeel.graph.differences import summarise as summarise
