# ruff: noqa
# fmt: off
from evenkeel.graph.replicas import *  # moved
from evenkeel.graph.replicas import HPA as HPA, Scale as Scale, scale_of as scale_of, is_autoscaler as is_autoscaler, bounds_of as bounds_of, with_bounds as with_bounds, declared_autoscalers as declared_autoscalers, live_autoscalers as live_autoscalers
