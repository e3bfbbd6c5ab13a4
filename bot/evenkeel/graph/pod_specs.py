# ruff: noqa
# fmt: off
from evenkeel.graph.pods import *  # moved
from evenkeel.graph.pods import REQUIRED as REQUIRED, PREFERRED as PREFERRED, ZONE as ZONE, REGION as REGION, SHARED_ACCESS as SHARED_ACCESS, claim_names as claim_names, node_terms as node_terms, tolerates as tolerates, account_name as account_name, account_of as account_of
