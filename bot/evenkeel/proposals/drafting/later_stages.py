# ruff: noqa
# fmt: off
from evenkeel.proposals.drafting.stages import *  # moved
from evenkeel.proposals.drafting.stages import edit_digest as edit_digest, needs_a_person as needs_a_person
