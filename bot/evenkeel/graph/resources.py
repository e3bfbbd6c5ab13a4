# ruff: noqa
# fmt: off
from evenkeel.graph.pods import *  # moved
from evenkeel.graph.pods import Resources as Resources, amounts as amounts, add_into as add_into, raise_to as raise_to, containers_of as containers_of, pod_request as pod_request, held_by as held_by, holds_room as holds_room
