# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.charges import *  # moved
from evenkeel.checks.scheduler.charges import MUST_BE_STATED as MUST_BE_STATED, charge_of_pod as charge_of_pod, charge_of_object as charge_of_object, unstated as unstated, in_scope as in_scope
