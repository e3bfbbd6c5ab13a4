# ruff: noqa
# fmt: off
from evenkeel.planning.loads import *  # moved
from evenkeel.planning.loads import shares as shares, in_plain_units as in_plain_units, plain_amount as plain_amount
