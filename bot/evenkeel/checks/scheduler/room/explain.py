# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.bounds import *  # moved
from evenkeel.checks.scheduler.bounds import SINGULAR as SINGULAR, APART as APART, shortage as shortage
