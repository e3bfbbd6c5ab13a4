# ruff: noqa
# fmt: off
from evenkeel.graph.ownership import *  # moved
from evenkeel.graph.ownership import scaled_by as scaled_by, template_holder as template_holder, primaries as primaries, borrowers as borrowers, live_count as live_count, marked as marked, number_in as number_in
