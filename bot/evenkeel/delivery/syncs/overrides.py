# ruff: noqa
# fmt: off
from evenkeel.delivery.syncs.sync import *  # moved
from evenkeel.delivery.syncs.sync import image_pin as image_pin, own_kustomization as own_kustomization, build_with as build_with, transformed as transformed
