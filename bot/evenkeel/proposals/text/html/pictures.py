# ruff: noqa
# fmt: off
from evenkeel.proposals.text.page import *  # moved
from evenkeel.proposals.text.page import bar as bar, share_bar as share_bar, flows as flows, draw as draw
