# ruff: noqa
# fmt: off
from evenkeel.steps.move.proving import MoveSpec as MoveSpec
