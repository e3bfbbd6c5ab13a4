# ruff: noqa
# fmt: off
from evenkeel.checks.data.stores import *  # moved
from evenkeel.checks.data.stores import is_copied as is_copied, has_copied_data as has_copied_data, claims_from_templates as claims_from_templates
