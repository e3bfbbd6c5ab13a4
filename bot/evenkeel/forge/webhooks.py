# ruff: noqa
# fmt: off
from evenkeel.forge.replies import *  # moved
from evenkeel.forge.replies import EVENTS as EVENTS, is_signed as is_signed, read_webhook as read_webhook
