# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.node_filters import *  # moved
from evenkeel.checks.scheduler.node_filters import PRESSURES as PRESSURES, CORDON as CORDON, health as health, cordon as cordon, taints as taints, node_name as node_name, node_selector as node_selector, node_affinity as node_affinity, NODE_FILTERS as NODE_FILTERS, rules_key as rules_key, refusals as refusals, eligible_nodes as eligible_nodes, matches_a_term as matches_a_term, free_ports as free_ports, ports_clash as ports_clash
