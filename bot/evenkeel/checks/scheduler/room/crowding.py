# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.bounds import *  # moved
from evenkeel.checks.scheduler.bounds import crowded_out as crowded_out
