# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.pod_filters import *  # moved
from evenkeel.checks.scheduler.pod_filters import NAMESPACE_NAME as NAMESPACE_NAME, Repeller as Repeller, repelled_by_residents as repelled_by_residents, anti_affinity as anti_affinity, affinity as affinity, attracts as attracts, selects as selects, repellers_of as repellers_of, live_namespace_labels as live_namespace_labels
