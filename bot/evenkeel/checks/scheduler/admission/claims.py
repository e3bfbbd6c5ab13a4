# ruff: noqa
# fmt: off
from evenkeel.checks.scheduler.claims import *  # moved
from evenkeel.checks.scheduler.claims import NO_PROVISIONER as NO_PROVISIONER, DEFAULT_CLASS as DEFAULT_CLASS, TOPOLOGY_LABELS as TOPOLOGY_LABELS, resolve_claims as resolve_claims, claim_templates as claim_templates, shared_claim_names as shared_claim_names, class_of as class_of
