# ruff: noqa
# fmt: off
from evenkeel.proposals.commands.pull_requests import *  # moved
from evenkeel.proposals.commands.pull_requests import is_missing as is_missing, pass_without_config as pass_without_config
