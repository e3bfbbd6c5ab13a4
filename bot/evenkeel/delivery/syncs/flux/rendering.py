# ruff: noqa
# fmt: off
from evenkeel.delivery.syncs.flux.kustomization import *  # moved
from evenkeel.delivery.syncs.flux.kustomization import render_sync as render_sync, build as build, settings_of as settings_of, with_metadata as with_metadata
