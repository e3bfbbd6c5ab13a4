# ruff: noqa
# fmt: off
from evenkeel.edit.fields import *  # moved
from evenkeel.edit.fields import add_copy as add_copy, remove_object as remove_object
