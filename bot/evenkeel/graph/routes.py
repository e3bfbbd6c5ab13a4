# ruff: noqa
# fmt: off
from evenkeel.graph.references import *  # moved
from evenkeel.graph.references import route_kinds as route_kinds, is_route as is_route, is_entrance as is_entrance, hosts_of as hosts_of, services_behind as services_behind
