# ruff: noqa
# fmt: off
from evenkeel.model.reports import *  # moved
from evenkeel.model.reports import Reading as Reading, CapacityReport as CapacityReport
