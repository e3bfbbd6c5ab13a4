# ruff: noqa
# fmt: off
from evenkeel.planning.drift.advice import *  # moved
from evenkeel.planning.drift.advice import obstacle as obstacle
