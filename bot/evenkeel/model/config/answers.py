# ruff: noqa
# fmt: off
from evenkeel.model.config.review import *  # moved
from evenkeel.model.config.review import CONFIRMATIONS as CONFIRMATIONS, StandingAnswer as StandingAnswer
