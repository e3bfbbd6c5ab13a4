# ruff: noqa
# fmt: off
from evenkeel.checks.neighbours.removals import *  # moved
from evenkeel.checks.neighbours.removals import stands_apart as stands_apart
