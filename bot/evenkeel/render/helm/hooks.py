# ruff: noqa
# fmt: off
from evenkeel.render.helm.chart import *  # moved
from evenkeel.render.helm.chart import ON_DELETE as ON_DELETE, hook_events as hook_events, is_test as is_test
