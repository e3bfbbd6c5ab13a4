# ruff: noqa
# fmt: off
from evenkeel.delivery.syncs.discovery import *  # moved
from evenkeel.delivery.syncs.discovery import live_syncs as live_syncs, deploying as deploying
