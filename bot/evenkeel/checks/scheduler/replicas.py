# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.arrivals import *  # moved
from evenkeel.checks.scheduler.arrivals import pod_count as pod_count, running_replicas as running_replicas, autoscaler_of as autoscaler_of, rolls_by_itself as rolls_by_itself, down_at_once as down_at_once, surge_of as surge_of, whole as whole
