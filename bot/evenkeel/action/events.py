# ruff: noqa
# fmt: off
from evenkeel.action.inputs import *  # moved
from evenkeel.action.inputs import WorkflowEvent as WorkflowEvent, parse_event as parse_event
