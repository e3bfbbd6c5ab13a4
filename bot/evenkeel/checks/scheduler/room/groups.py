# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.contention import *  # moved
from evenkeel.checks.scheduler.contention import PodGroup as PodGroup, Alike as Alike, PodGroups as PodGroups
