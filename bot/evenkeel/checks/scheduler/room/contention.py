# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.contention import *  # moved
from evenkeel.checks.scheduler.contention import MAX_TRIALS as MAX_TRIALS, Contention as Contention, repelling_keys as repelling_keys
