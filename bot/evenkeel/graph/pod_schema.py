# ruff: noqa
# fmt: off
from evenkeel.graph.shapes import *  # moved
from evenkeel.graph.shapes import faults_in as faults_in, unknown_fields as unknown_fields
