# ruff: noqa
# fmt: off
from evenkeel.graph.addresses import *  # moved
from evenkeel.graph.addresses import Setting as Setting, settings_of as settings_of, mentions as mentions
