# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.fit import *  # moved
from evenkeel.checks.scheduler.fit import HostPort as HostPort, Claim as Claim, Pods as Pods, required_terms as required_terms, host_ports as host_ports, healthy as healthy
