# ruff: noqa
# fmt: off
from evenkeel.graph.shapes import *  # moved
from evenkeel.graph.shapes import decode_objects as decode_objects, is_cut_down as is_cut_down, pod_outline as pod_outline, shaped as shaped
