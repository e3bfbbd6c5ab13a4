# ruff: noqa
# fmt: off
from evenkeel.graph.addresses import *  # moved
from evenkeel.graph.addresses import DnsRecord as DnsRecord, records_of as records_of
