# ruff: noqa
# fmt: off
from evenkeel.edit.values import *  # moved
from evenkeel.edit.values import changed_fields as changed_fields, item_names as item_names, path_in as path_in, with_change as with_change, rebased as rebased
