# ruff: noqa
# fmt: off
from evenkeel.planning.drift.findings import *  # moved
from evenkeel.planning.drift.findings import Scan as Scan, is_meaningless as is_meaningless, reported_drift as reported_drift
