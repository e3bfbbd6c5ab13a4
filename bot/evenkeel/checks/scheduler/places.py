# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.arrivals import *  # moved
from evenkeel.checks.scheduler.arrivals import shape_of as shape_of, places_for as places_for, demand as demand
