# ruff: noqa
# fmt: off
from evenkeel.planning.drift.findings import *  # moved
from evenkeel.planning.drift.findings import observed_drift as observed_drift
