# ruff: noqa
# fmt: off
from evenkeel.render.helm.template import *  # moved
from evenkeel.render.helm.template import steadied as steadied, random_fields as random_fields
