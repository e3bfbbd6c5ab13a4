# ruff: noqa
# fmt: off
from evenkeel.model.decision import *  # moved
from evenkeel.model.decision import Evidence as Evidence
