# ruff: noqa
# fmt: off
from evenkeel.proposals.text.phrases import *  # moved
from evenkeel.proposals.text.phrases import Form as Form, PROCEED as PROCEED, PARTIAL as PARTIAL, NOTHING as NOTHING, NOTHING_YET as NOTHING_YET, BLOCKED as BLOCKED, ASKING as ASKING, MAX_NAMED as MAX_NAMED, verdict_of_state as verdict_of_state, verdict_of as verdict_of, is_partial as is_partial, own_status as own_status, next_step as next_step, question_lines as question_lines
