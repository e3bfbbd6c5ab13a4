# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.fit import *  # moved
from evenkeel.checks.scheduler.fit import THE_NODE as THE_NODE, DEFAULT_POD_LIMIT as DEFAULT_POD_LIMIT, Index as Index, node_of as node_of, index_of as index_of
