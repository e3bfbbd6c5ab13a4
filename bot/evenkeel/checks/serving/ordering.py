# ruff: noqa
# fmt: off
from evenkeel.checks.serving.continuity import *  # moved
from evenkeel.checks.serving.continuity import stops_first as stops_first, harm_without_stages as harm_without_stages
