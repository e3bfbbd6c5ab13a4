# ruff: noqa
# fmt: off
from evenkeel.model.reports import *  # moved
from evenkeel.model.reports import Resource as Resource, RESOURCES as RESOURCES, Recommendation as Recommendation, SizingReport as SizingReport, Resize as Resize
