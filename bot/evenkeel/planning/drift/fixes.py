# ruff: noqa
# fmt: off
from evenkeel.planning.drift.templates import *  # moved
from evenkeel.planning.drift.templates import DONE as DONE, fix_risks as fix_risks, rewriter as rewriter
