# ruff: noqa
# fmt: off
from evenkeel.proof.prove import *  # moved
from evenkeel.proof.prove import RenderDiff as RenderDiff, compare as compare
