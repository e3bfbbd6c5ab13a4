# ruff: noqa
# fmt: off
from evenkeel.model.objects import *  # moved
from evenkeel.model.objects import is_harmless as is_harmless, is_descriptive as is_descriptive
