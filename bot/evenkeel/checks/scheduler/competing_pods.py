# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.context import *  # moved
from evenkeel.checks.scheduler.context import SCHEDULING_FIELDS as SCHEDULING_FIELDS, earlier_starts as earlier_starts, competing_pods as competing_pods, declared_ahead as declared_ahead
