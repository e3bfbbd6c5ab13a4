# ruff: noqa
# fmt: off
from evenkeel.model.plan import *  # moved
from evenkeel.model.plan import MAX_NAMED_CLUSTERS as MAX_NAMED_CLUSTERS, MoveRequest as MoveRequest, MigrateRequest as MigrateRequest, Request as Request
