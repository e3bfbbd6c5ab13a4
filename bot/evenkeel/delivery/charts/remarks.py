# ruff: noqa
# fmt: off
from evenkeel.delivery.charts.releases import *  # moved
from evenkeel.delivery.charts.releases import chart_remarks as chart_remarks
