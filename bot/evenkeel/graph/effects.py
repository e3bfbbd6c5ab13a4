# ruff: noqa
# fmt: off
from evenkeel.graph.differences import *  # moved
from evenkeel.graph.differences import effects as effects, rights_gained as rights_gained
