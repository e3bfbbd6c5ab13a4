# ruff: noqa
# fmt: off
from evenkeel.checks.seen import *  # moved
from evenkeel.checks.seen import staleness as staleness
