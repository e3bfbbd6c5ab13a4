# ruff: noqa
# fmt: off
from evenkeel.graph.replicas import *  # moved
from evenkeel.graph.replicas import readiness as readiness, as_it_runs as as_it_runs, has_seen_its_spec as has_seen_its_spec, count_revisions as count_revisions
