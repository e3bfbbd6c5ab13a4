# ruff: noqa
# fmt: off
from evenkeel.model.config.clusters import *  # moved
from evenkeel.model.config.clusters import KustomizeSettings as KustomizeSettings, HelmSettings as HelmSettings
