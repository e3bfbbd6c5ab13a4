# ruff: noqa
# fmt: off
from evenkeel.apiserver.server import *  # moved
from evenkeel.apiserver.server import made_by as made_by, admitted as admitted
