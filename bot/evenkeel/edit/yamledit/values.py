# ruff: noqa
# fmt: off
from evenkeel.edit.values import *  # moved
from evenkeel.edit.values import Path as Path, FieldPath as FieldPath, GONE as GONE, value_at as value_at, with_value as with_value, walk as walk, pointer_to as pointer_to, parts_of as parts_of, plain as plain, same as same
