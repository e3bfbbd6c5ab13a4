# ruff: noqa
# fmt: off
from evenkeel.proposals.drafting.from_intent import *  # moved
from evenkeel.proposals.drafting.from_intent import draft_part as draft_part, is_split as is_split, steps_by_part as steps_by_part
