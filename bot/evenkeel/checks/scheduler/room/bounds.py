# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.bounds import *  # moved
from evenkeel.checks.scheduler.bounds import MAX_STEPS as MAX_STEPS, Placed as Placed, at_least as at_least, at_most as at_most, anchored_groups as anchored_groups, worst_and_best as worst_and_best
